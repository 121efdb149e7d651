//! Running the binaries in a scratch folder.

use latfloor::system::files::{Root, field};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde_json::Value;
use std::fs::File;
use std::io::{PipeReader, PipeWriter};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
/// For a run of the driver that only has to work.
pub const BRIEF: &str = "--rounds 1 --time 3ms";

pub fn binaries() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_latfloor")).parent().unwrap()
}

pub fn references() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| {
        let folder = format!("{SCRATCH}/references");
        assert!(
            Command::new("make")
                .args([
                    "-s",
                    "-j2",
                    "-C",
                    &format!("{ROOT}/c-reference"),
                    &format!("BIN={folder}")
                ])
                .status()
                .unwrap()
                .success()
        );
        folder
    })
}

/// Runs a script once, however many tests want the path that it prints.
fn made_once(path: &'static OnceLock<String>, script: &str, argument: &str) -> &'static str {
    path.get_or_init(|| {
        let made = Command::new(format!("{ROOT}/scripts/{script}"))
            .arg(argument)
            .env("CARGO_TARGET_DIR", format!("{ROOT}/target/static"))
            .output()
            .unwrap();
        assert!(
            made.status.success(),
            "{}",
            String::from_utf8_lossy(&made.stderr)
        );
        String::from_utf8(made.stdout).unwrap().trim().into()
    })
}

/// The folder of the static build, which is made where `.ci/run` makes it.
pub fn static_suite() -> &'static str {
    static FOLDER: OnceLock<String> = OnceLock::new();
    made_once(&FOLDER, "dist.sh", std::env::consts::ARCH)
}

pub fn guest_kernel() -> &'static str {
    static IMAGE: OnceLock<String> = OnceLock::new();
    made_once(&IMAGE, "fetch-kernel.sh", &format!("{SCRATCH}/kernel"))
}

/// A folder to work in, and a lock: probes pin themselves to the same CPUs, so tests take turns.
pub struct Lab {
    folder: tempfile::TempDir,
    _turn: File,
}

pub struct Ran {
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
}

impl Lab {
    pub fn new() -> Self {
        Self::locked_by(File::lock)
    }

    /// For a long test that builds or emulates, and doesn't mind another such test beside it.
    pub fn sharing_the_cpus() -> Self {
        Self::locked_by(File::lock_shared)
    }

    fn locked_by(lock: fn(&File) -> std::io::Result<()>) -> Self {
        let turn = File::create(format!("{SCRATCH}/turn")).unwrap();
        lock(&turn).unwrap();
        Self {
            folder: tempfile::tempdir_in(SCRATCH).unwrap(),
            _turn: turn,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A shell line with the probes and references on its path, and `$ROOT`, `$BIN`, `$REFS` and
    /// `$FIXTURES` set.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        let path = format!(
            "{}:{}:{}",
            binaries().display(),
            references(),
            std::env::var("PATH").unwrap()
        );
        command
            .args(["-c", line])
            .current_dir(self.folder.path())
            .env("PATH", path)
            .env_remove("COLUMNS")
            // A probe would otherwise wait for seconds whenever this machine has a neighbour.
            .env("LATFLOOR_WAIT", "none")
            .env("BIN", binaries());
        // No test can load a kernel into this machine or restart it, whatever it runs. A user
        // without the right to drop the capability does not have it.
        let disarm = || {
            let _ = remove_capability_from_bounding_set(CapabilitySet::SYS_BOOT);
            // A shell makes its background jobs ignore this, and the tests may be one.
            // SAFETY: the default action runs no code of ours.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(disarm) };

        command.envs([
            ("ROOT", ROOT),
            ("REFS", references()),
            ("FIXTURES", FIXTURES),
            ("SCRATCH", SCRATCH),
            ("TMPDIR", SCRATCH),
        ]);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn start(&self, line: &str) -> Child {
        self.command(&format!("exec {line}")).spawn().unwrap()
    }

    pub fn run(&self, line: &str) -> Ran {
        finish(self.command(line).spawn().unwrap())
    }

    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).expect(0).json()
    }

    pub fn read(&self, name: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write_text(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn write(&self, name: &str, value: &Value) {
        self.write_text(name, value.to_string());
    }

    /// Makes `suite/` a copy of the build in which one probe runs `script` in place of a round.
    pub fn sabotage(&self, probe: &str, script: &str) {
        self.run(&format!(
            "mkdir -p suite && cp $BIN/latfloor suite && ln -s $BIN/lat-* suite && rm \
             suite/{probe}"
        ))
        .expect(0);
        let path = self.path(&format!("suite/{probe}"));
        std::fs::write(
            &path,
            format!(
                "#!/bin/sh\ncase \"$*\" in *--list*) exec \"$BIN/{probe}\" \"$@\";; \
                 esac\n{script}\n"
            ),
        )
        .unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Compiles one of `tests/tools`, into this folder.
    pub fn build_tool(&self, name: &str) {
        self.run(&format!(
            "cc -O2 -Wall -Wextra -Werror -pthread -o {name} $ROOT/tests/tools/{name}.c"
        ))
        .expect(0);
    }

    /// Compiles the functions for `--call`, as `mine.so`.
    pub fn build_functions(&self) {
        self.run("cc -O2 -Wall -Wextra -Werror -shared -fPIC -pthread -o mine.so $ROOT/tests/tools/functions.c")
            .expect(0);
    }

    /// Runs `line` while `background` runs.
    pub fn run_beside(&self, background: &str, line: &str) -> Ran {
        let other = self.start(background);
        let ran = self.run(line);
        end(other);
        ran
    }

    /// The live processes that were started in this folder.
    pub fn processes(&self) -> Vec<i32> {
        let ours = |pid: &i32| {
            std::fs::read_link(format!("/proc/{pid}/cwd"))
                .is_ok_and(|folder| folder.starts_with(self.folder.path()))
        };
        let mut pids: Vec<i32> = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(ours)
            .collect();
        pids.sort_unstable();
        pids
    }

    pub fn assert_no_process_is_left(&self) {
        eventually("every process ends", || self.processes().is_empty());
    }
}

/// A test that fails would otherwise leave its background work to disturb the tests that follow.
impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for pid in self.processes() {
                signal(pid, libc::SIGKILL);
            }
        }
    }
}

pub fn end(mut background: Child) {
    background.kill().unwrap();
    background.wait().unwrap();
}

/// The ends of a pipe that has no room for another byte.
pub fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, writer) = std::io::pipe().unwrap();
    let size = rustix::pipe::fcntl_getpipe_size(&writer).unwrap();
    rustix::io::write(&writer, &vec![0; size]).unwrap();
    (reader, writer)
}

/// Waits until a process has run for 250 ms or slept 60 times, which no set-up or warm-up takes.
pub fn await_sampling(lab: &Lab) {
    let is_sampling = |pid: &i32| {
        let read = |file| Root::system().text(&format!("proc/{pid}/{file}"));
        let status = read("status")?;
        let sleeps: u64 = field(&status, "voluntary_ctxt_switches")?.parse().ok()?;
        let ran_ns: u64 = read("schedstat")?.split(' ').next()?.parse().ok()?;
        let is_driver = field(&status, "Name")? == "latfloor";
        Some(!is_driver && (sleeps > 60 || ran_ns > 250_000_000))
    };
    eventually("it is sampling", || {
        lab.processes()
            .iter()
            .any(|pid| is_sampling(pid) == Some(true))
    });
}

pub fn finish(child: Child) -> Ran {
    let ended = child.wait_with_output().unwrap();
    let [output, errors] =
        [ended.stdout, ended.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ran {
        status: ended.status.code(),
        output,
        errors,
    }
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            Some(status),
            "{}\n{}",
            self.errors,
            self.output.chars().take(20_000).collect::<String>()
        );
        assert!(!self.errors.contains("panicked"), "{}", self.errors);
        self
    }

    /// Asserts that either stream has the words, however they were wrapped. It is for a live run whose
    /// text is the subject. Text that is always the same belongs in a golden file.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let said = format!("{} {}", self.output, self.errors);
        assert!(
            said.split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .contains(words),
            "no '{words}' in:\n{said}"
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.output).unwrap()
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(20),
            "waited in vain until {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(pid: impl TryInto<i32>, signal: i32) {
    latfloor::system::process::send_signal(pid.try_into().ok().unwrap(), signal);
}

/// Stops a process for at least this long. A signal takes effect only once its thread runs, which may be much later.
pub fn pause(process: &Child, length: Duration) {
    let is_stopped = || {
        let status = Root::system().text(&format!("proc/{}/status", process.id()));
        field(&status.unwrap(), "State").is_some_and(|state| state.starts_with('T'))
    };

    signal(process.id(), libc::SIGSTOP);
    eventually("it stops", is_stopped);
    std::thread::sleep(length);
    signal(process.id(), libc::SIGCONT);
}

/// A list that must not be empty, since anything is true of all the items of an empty one.
#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    let items = items_if_any(value);
    assert!(!items.is_empty(), "the list is empty");
    items
}

#[track_caller]
pub fn items_if_any(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
pub fn case<'a>(record: &'a Value, id: &str, implementation: &str) -> &'a Value {
    items(&record["cases"])
        .iter()
        .find(|case| case["id"] == id && case["impl"] == implementation)
        .unwrap()
}

pub fn codes(list: &Value) -> Vec<&str> {
    items_if_any(list)
        .iter()
        .map(|entry| entry["code"].as_str().unwrap())
        .collect()
}

/// Asserts that a record or a comparison has a warning with this code.
#[track_caller]
pub fn assert_warns(output: &Value, code: &str) {
    warning(output, code);
}

#[track_caller]
pub fn warning<'a>(output: &'a Value, code: &str) -> &'a Value {
    let warnings = &output["warnings"];
    let found = items_if_any(warnings)
        .iter()
        .find(|each| each["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {warnings}"))
}

/// Asserts that a sentence in JSON has the words, where no code tells one reason from another.
#[track_caller]
pub fn assert_mentions(sentence: &Value, words: &str) {
    let has_them = sentence.as_str().is_some_and(|text| text.contains(words));
    assert!(has_them, "no '{words}' in {sentence}");
}

/// What a comparison says that A and B have for one setting.
#[track_caller]
pub fn difference<'a>(comparison: &'a Value, key: &str) -> [&'a Value; 2] {
    let differences = &comparison["host_differences"];
    let found = items(differences).iter().find(|each| each["key"] == key);
    let found = found.unwrap_or_else(|| panic!("no {key} in {differences}"));
    [&found["a"], &found["b"]]
}

/// Asserts that every implementation of a case is unsupported, for this reason and with no figure.
#[track_caller]
pub fn assert_unsupported(record: &Value, id: &str, words: &str) {
    let cases: Vec<&Value> = items(&record["cases"])
        .iter()
        .filter(|case| case["id"] == id)
        .collect();
    let explained = |case: &&Value| {
        case["status"] == "unsupported"
            && case["ns"].is_null()
            && case["reason"].as_str().unwrap().contains(words)
    };
    assert!(
        !cases.is_empty() && cases.iter().all(explained),
        "{id}: {cases:?}"
    );
}

/// Whether a case, or one of its rounds, was rightly refused because other tasks had its CPU or other guests its cache.
/// A test that runs every case must allow for that, since the host may be busy.
pub fn was_crowded_out(case: &Value) -> bool {
    let case = case.to_string();
    [
        "other tasks took the CPU",
        "most yields did not switch",
        "most herds were incomplete",
        "too slow to be hits",
    ]
    .iter()
    .any(|words| case.contains(words))
}

/// Asserts that a run's first case failed, for this reason and with no figure.
#[track_caller]
pub fn assert_failed(ran: Ran, words: &str) {
    let record = ran.expect(1).json();
    let case = &record["cases"][0];
    assert!(case["status"] == "failed" && case["ns"].is_null(), "{case}");
    assert!(case["reason"].as_str().unwrap().contains(words), "{case}");
}

pub fn fixture() -> Value {
    serde_json::from_slice(&std::fs::read(format!("{FIXTURES}/format-1.json")).unwrap()).unwrap()
}

/// The fixture, with every round of one probe's cases multiplied.
pub fn slowed(probe: &str, factor: f64) -> Value {
    let mut record = fixture();
    for case in record["cases"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .filter(|case| case["id"].as_str().unwrap().starts_with(probe))
    {
        let mut scale = |ns: &mut Value| {
            ns.as_object_mut()
                .unwrap()
                .values_mut()
                .filter(|ns| ns.is_number())
                .for_each(|ns| *ns = (number(ns) * factor).into())
        };
        scale(&mut case["ns"]);
        case["rounds"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .map(|round| &mut round["ns"])
            .for_each(&mut scale);
    }
    record
}

/// A cgroup of our own, in either version, which is removed when this is dropped.
pub struct Cgroup {
    pub path: PathBuf,
    pub is_version_1: bool,
}

impl Cgroup {
    pub fn new(controller: &str) -> Self {
        let memberships = Root::system().text("proc/self/cgroup").unwrap();
        let marker = format!(":{controller}:");
        let own = memberships
            .lines()
            .find_map(|line| Some(line.split_once(&marker)?.1));
        let name = format!("latfloor-test-{}", std::process::id());
        let path = PathBuf::from(match own {
            Some(own) => format!("/sys/fs/cgroup/{controller}{own}/{name}"),
            None => format!("/sys/fs/cgroup/{name}"),
        });
        std::fs::create_dir_all(path.join("inner")).unwrap();
        Self {
            path,
            is_version_1: own.is_some(),
        }
    }

    /// One whose tasks get the CPUs before all others, so that a busy machine is nearly calm for them.
    pub fn favoured() -> Self {
        let cgroup = Self::new("cpu");
        cgroup.set([("cpu.shares", "262144"), ("cpu.weight", "10000")]);
        cgroup
    }

    /// Writes one of two files, by the version.
    pub fn set(&self, [in_version_1, in_version_2]: [(&str, &str); 2]) {
        let (file, value) = if self.is_version_1 {
            in_version_1
        } else {
            in_version_2
        };
        std::fs::write(self.path.join(file), value).unwrap();
    }

    /// A line that moves its shell to a child of this cgroup, and then runs `line`.
    pub fn around(&self, line: &str) -> String {
        format!(
            "echo $$ >{}/inner/cgroup.procs && {line}",
            self.path.display()
        )
    }

    /// The same, as words to put before a command.
    pub fn wrapper(&self) -> String {
        format!("sh -c '{}' -", self.around("exec \"$@\""))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Only a test that has failed leaves members, and they would keep the cgroup from being removed.
        let members = || std::fs::read_to_string(self.path.join("inner/cgroup.procs"));
        for pid in members().unwrap_or_default().lines() {
            signal(pid.parse::<i32>().unwrap(), libc::SIGKILL);
            std::thread::sleep(Duration::from_millis(100));
        }
        let _ = std::fs::remove_dir(self.path.join("inner"));
        let _ = std::fs::remove_dir(&self.path);
    }
}
