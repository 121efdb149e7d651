//! Finding the probes and the references, and asking the probes what they can do.

use super::process;
use crate::refusal::Checked;
use crate::store::selection::PROBES_OF_OWN_CASES;
use latfloor::error::Stop;
use latfloor::harness::catalogue::Catalogue;
use latfloor::record::PROTOCOL;
use latfloor::system::command_line::{self, CommandLine, SHELL};
use latfloor::system::{inherited, network};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// In the order that they are run and shown.
pub const PROBES: &[&str] = &[
    "getpid",
    "clock",
    "vmexit",
    "mitigation",
    "coroutine",
    "setjmp",
    "yield",
    "wake",
    "signal",
    "sleep",
    "jitter",
    "exec",
    "fault",
    "memory",
    "cores",
    "printf",
    "tcp",
    "socket",
    "uring",
    "poll",
    "file",
    "fsync",
];

pub fn all_probes() -> impl Iterator<Item = &'static str> {
    PROBES_OF_OWN_CASES
        .into_iter()
        .chain(PROBES.iter().copied())
}

/// One build of the probes, and the command that they run under.
#[derive(Clone, Default)]
pub struct Suite {
    folder: PathBuf,
    wrapper: Option<CommandLine>,
    is_another_build: bool,
    has_empty_network: bool,
}

pub fn check_probe(name: &str) -> Checked {
    if all_probes().any(|probe| probe == name) {
        return Ok(());
    }
    Err(format!(
        "there is no probe '{name}'; give a command of your own with --command, or choose from {}",
        PROBES.join(", ")
    ))
}

fn own_folder() -> PathBuf {
    let program = std::env::current_exe().unwrap_or_else(|_| {
        // Without /proc, look where the shell did.
        let name = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let search_path = std::env::var_os("PATH")
            .filter(|_| name.components().count() == 1)
            .unwrap_or_default();
        std::env::split_paths(&search_path)
            .map(|folder| folder.join(&name))
            .find(|path| path.is_file())
            .unwrap_or(name)
    });
    Path::new(".").join(program.parent().unwrap_or(Path::new("")))
}

/// The tool, the probes and the references, as another boot needs them.
pub fn programs(references: Option<&Path>) -> Checked<Vec<PathBuf>> {
    let mut programs = vec![own_folder().join("latfloor")];
    programs.extend(all_probes().map(|probe| own_folder().join(format!("lat-{probe}"))));
    if let Some(folder) = find_references(references)? {
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let references =
            files.filter(|file| file.file_name().to_string_lossy().starts_with("ref-"));
        programs.extend(references.map(|file| file.path()));
    }
    programs.retain(|program| program.is_file());
    Ok(programs)
}

fn of_another_release(programs: &str, folder: &Path) -> String {
    format!(
        "the {programs} in {} belong to another release of latfloor, and this one can't run them; \
         build them again, or to compare two releases, save a run with each and give the two to latfloor compare",
        folder.display()
    )
}

/// Whether the folder's references are of this release. `None` if it has none.
fn has_own_references(folder: &Path) -> Option<bool> {
    let mut references = PROBES
        .iter()
        .map(|probe| folder.join(format!("ref-{probe}")));
    let mut command = Command::new(references.find(|path| path.is_file())?);
    command.args(["--raw", "--list"]);

    // A reference that does not work gets to say so in its round.
    let ending = process::run(command, process::patience(Duration::ZERO));
    let listed = ending.ok().filter(|ending| ending.status.success());
    Some(listed.is_none_or(|ending| {
        process::json::<Catalogue>(&ending)
            .is_some_and(|listing| listing.protocol == Some(PROTOCOL))
    }))
}

/// Beside the tool, as in a tarball, or in the checkout that it was built in.
pub fn find_references(named: Option<&Path>) -> Checked<Option<PathBuf>> {
    let Some(named) = named else {
        let candidates = [own_folder(), own_folder().join("../../c-reference/bin")];
        return Ok(candidates
            .into_iter()
            .find(|folder| has_own_references(folder) == Some(true)));
    };

    let folder = [named.join("bin"), named.into()]
        .into_iter()
        .find(|folder| folder.is_dir())
        .ok_or_else(|| format!("--references: {} is not a folder", named.display()))?;
    if has_own_references(&folder) == Some(false) {
        return Err(of_another_release("references", &folder));
    }
    Ok(Some(folder))
}

/// With the shell, the probe and its arguments come after the whole text.
pub fn read_wrapper(option: &str, text: &str, may_use_shell: bool) -> Checked<CommandLine> {
    let role = format!("the command of {option}");
    match CommandLine::read(&role, text, false) {
        Err(_) if may_use_shell => {
            let script = format!("{} \"$@\"", text.trim());
            Ok(CommandLine {
                words: [SHELL, "-c", &script, "sh"].map(String::from).into(),
                ..CommandLine::read(&role, text, true)?
            })
        }
        read => read,
    }
}

impl Suite {
    pub fn new(folder: Option<&Path>, wrapper: Option<CommandLine>) -> Checked<Self> {
        let suite = Self {
            folder: folder.map_or_else(own_folder, Into::into),
            is_another_build: folder.is_some(),
            has_empty_network: false,
            wrapper,
        };
        let Some(probe) = PROBES.iter().find(|probe| suite.program(probe).is_file()) else {
            return Err(format!(
                "there are no probes (lat-getpid and the rest) in {}",
                suite.folder.display()
            ));
        };

        // Listing refuses the probes of another release before an option that they lack does.
        if (suite.is_another_build || suite.wrapper.is_some())
            && let Err(stop) = suite.catalogue(probe, &[])?
            && let Some(wrapper) = &suite.wrapper
        {
            return Err(format!(
                "the wrapper '{}' can't run a probe: {}",
                wrapper.words.join(" "),
                stop.reason()
            ));
        }
        Ok(suite)
    }

    fn program(&self, probe: &str) -> PathBuf {
        self.folder.join(format!("lat-{probe}"))
    }

    /// The same, with each probe in a network namespace of its own. The error says why not.
    pub fn in_empty_network(mut self) -> Result<Self, String> {
        self.has_empty_network = true;
        match self.catalogue("tcp", &[])? {
            Ok(_) => Ok(self),
            Err(stop) => Err(format!(
                "there is no network namespace to be had ({}); it takes root, or user namespaces",
                stop.reason()
            )),
        }
    }

    /// Another build may lack a probe. In the tool's own, a missing probe is a failure.
    pub fn lacks(&self, probe: &str) -> bool {
        self.is_another_build && !self.program(probe).exists()
    }

    pub fn wrapper(&self) -> Option<&CommandLine> {
        self.wrapper.as_ref()
    }

    /// Tells one other build from another, without the path, which a record must not hold.
    pub fn folder_digest(&self) -> Option<String> {
        let folder = self
            .folder
            .canonicalize()
            .ok()
            .filter(|_| self.is_another_build)?;
        Some(command_line::digest(&folder.to_string_lossy()))
    }

    pub fn command(&self, probe: &str) -> Command {
        let mut command = Command::new(self.program(probe));
        if let Some(wrapper) = &self.wrapper {
            command = Command::new(&wrapper.words[0]);
            command.args(&wrapper.words[1..]).arg(self.program(probe));
        }
        if PROBES_OF_OWN_CASES.contains(&probe) {
            inherited::restore_for(&mut command);
        }
        if self.has_empty_network {
            // SAFETY: the function is async-signal-safe.
            unsafe { command.pre_exec(network::enter_empty_namespace) };
        }
        command
    }

    /// The outer error is an argument that the probe refuses, or a probe of another release. The inner one is a probe
    /// that does not work.
    pub fn catalogue(&self, probe: &str, arguments: &[String]) -> Checked<Result<Catalogue, Stop>> {
        let mut command = self.command(probe);
        command.args(["--list", "--json"]).args(arguments);
        let ending = match process::run(command, process::patience(Duration::ZERO)) {
            Ok(ending) => ending,
            Err(stop) => return Ok(Err(stop)),
        };
        if ending.status.code() == Some(2)
            && let Some(refusal) = ending.errors.strip_prefix("error: ")
        {
            return Err(refusal.lines().next().unwrap_or_default().into());
        }

        let Some(mut catalogue) = process::json::<Catalogue>(&ending) else {
            return Ok(Err(process::explain(&ending)));
        };
        if catalogue.protocol.take() != Some(PROTOCOL) {
            return Err(of_another_release("probes", &self.folder));
        }
        Ok(Ok(catalogue))
    }

    /// With no arguments, where a probe that does not work is a refusal too.
    pub fn plain_catalogue(&self, probe: &str) -> Checked<Catalogue> {
        check_probe(probe)?;
        self.catalogue(probe, &[])?
            .map_err(|stop| format!("lat-{probe}: {}", stop.reason()))
    }

    pub fn catalogues<'a>(&self, probes: impl Iterator<Item = &'a str>) -> Checked<Vec<Catalogue>> {
        probes.map(|probe| self.plain_catalogue(probe)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn the_probes_are_those_that_cargo_builds() {
        let mut built = BTreeSet::new();
        for line in include_str!("../../Cargo.toml").lines() {
            if let Some(name) = line.strip_prefix("name = \"lat-") {
                built.insert(name.trim_end_matches('"'));
            }
        }
        assert_eq!(built, all_probes().collect());
        assert_eq!(built.len(), all_probes().count());
    }
}
