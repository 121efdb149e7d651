//! `latfloor boots start`.

use super::report::unsupported;
use super::state::command_line;
use super::{measure, step};
use crate::commands::showing::Showing;
use crate::jobs::boots::booting::{guest, preflight};
use crate::jobs::boots::folder::{Folder, Guest, Terms, Way};
use crate::machine::mitigations::running::{Running, running};
use crate::measure::session::Session;
use crate::refusal::Checked;
use clap::Args;
use latfloor::harness::parse;
use latfloor::system::exit::Exit;
use latfloor::system::files::Root;
use latfloor::system::host;
use latfloor::term;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Args)]
pub struct Arguments {
    /// A folder for the campaign
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Also turn off each active mitigation in turn
    #[arg(long, conflicts_with_all = ["a", "b", "b_guest"])]
    each: bool,
    /// The baseline's kernel parameters [default: none]
    #[arg(long, value_name = "PARAMETERS", value_parser = parameters)]
    a: Option<String>,
    /// The other side's [default: mitigations=off]
    #[arg(long, value_name = "PARAMETERS", value_parser = parameters)]
    b: Option<String>,
    /// How many boots each configuration gets; an interval over boots takes three
    #[arg(long, value_name = "N", default_value = "5", value_parser = boot_count)]
    boots: u64,
    /// Boot this kernel image under QEMU
    #[arg(long, value_name = "KERNEL", value_parser = image)]
    guest: Option<PathBuf>,
    /// Another image for side B
    #[arg(long, value_name = "KERNEL", value_parser = image, requires = "guest")]
    b_guest: Option<PathBuf>,
    /// Give the guest the real CPU, and not software emulation
    #[arg(long, requires = "guest")]
    kvm: bool,
    /// Restart this machine, unattended, until the campaign is over
    #[arg(long, conflicts_with_all = ["guest", "a"])]
    kexec: bool,
    /// With --kexec, restart the machine without asking
    #[arg(long)]
    yes: bool,
    /// How long an unattended boot may measure before it counts as hung
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse::measuring_time)]
    patience: Duration,
    #[command(flatten)]
    showing: Showing,
    /// The arguments of latfloor run [default: none, and with --guest --quick]
    #[arg(last = true, value_name = "ARGUMENT")]
    run: Vec<String>,
}

fn boot_count(text: &str) -> Result<u64, String> {
    parse::count(text, &(1..=1000))
}

fn parameters(text: &str) -> Result<String, String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let takes_over =
        |word: &&str| *word == "--" || word.starts_with("init=") || word.starts_with("rdinit=");
    if text.len() > 400 || text.contains('"') || words.iter().any(takes_over) {
        return Err("give at most 400 characters, without init=, rdinit=, -- or quotes".into());
    }
    Ok(words.join(" "))
}

fn image(text: &str) -> Result<PathBuf, String> {
    let path = Path::new(text)
        .canonicalize()
        .ok()
        .filter(|path| path.is_file());
    path.ok_or("give a kernel image that exists".into())
}

/// The path that a folder has, or will have once it is made.
fn resolved(folder: &Path) -> PathBuf {
    let folder = std::path::absolute(folder).unwrap_or(folder.into());
    let resolve = |existing: &Path| {
        Some(
            existing
                .canonicalize()
                .ok()?
                .join(folder.strip_prefix(existing).ok()?),
        )
    };
    folder
        .ancestors()
        .find_map(resolve)
        .unwrap_or(folder.clone())
}

/// The way of booting that the arguments ask for. The error says why it is impossible here.
fn way(arguments: &Arguments) -> Result<Way, String> {
    if let Some(kernel) = arguments.guest.clone() {
        let guest = Guest {
            kernel,
            b_kernel: arguments.b_guest.clone(),
            kvm: arguments.kvm,
        };
        return guest::check(&guest).map(|()| Way::Guest(guest));
    }

    let way = if arguments.kexec {
        let kexec = preflight::check(&Root::system(), &resolved(&arguments.folder));
        Way::Kexec(kexec.map_err(|reasons| format!("--kexec is refused: {}", reasons.join("; ")))?)
    } else {
        Way::ByHand
    };
    let is_off_already = command_line().contains("mitigations=off");
    if arguments.b.is_none()
        && !is_off_already
        && !running(&host::read(0)).iter().any(Running::is_worth_a_boot)
    {
        return Err(
            "the kernel reports no mitigation that a boot could turn off; name other parameters \
             with --b"
                .into(),
        );
    }
    Ok(way)
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let is_quick = arguments.run.is_empty() && arguments.guest.is_some();
    let run = if is_quick {
        vec!["--quick".into()]
    } else {
        arguments.run.clone()
    };
    let mut measuring = measure::parse(&run)?;
    let ignored = measure::ignored_options(&run)?;
    if !ignored.is_empty() {
        term::note(&format!(
            "warning: a campaign ignores {} after the --. It keeps its records in its own folder, \
             and latfloor boots report takes --json, --markdown and --html.",
            ignored.join(" and ")
        ));
    }
    if let Some(probe) = measuring.own_cases.probes().first()
        && (arguments.kexec || arguments.guest.is_some())
    {
        let lack = match arguments.guest {
            Some(_) => "a guest has none of your programs and files",
            None => "a --kexec boot has no users, no services and only the root file system",
        };
        return Err(format!(
            "this campaign can't carry your --{probe} into its boots, because {lack}; leave out --guest and --kexec, and reboot by hand"
        ));
    }
    if arguments.guest.is_some() {
        // Only the guest can tell whether it has these CPUs.
        (measuring.conditions.cpu, measuring.conditions.peer_cpu) = (None, None);
    }
    measuring.own_cases.check(false)?;
    Session::new(&measuring.request(), &[measuring.configuration("")?])?;
    arguments.showing.check(&[])?;
    if arguments.guest.is_none()
        && arguments.b.as_deref() == Some(arguments.a.as_deref().unwrap_or_default())
    {
        return Err("--a and --b are the same, so no boot could be told from another".into());
    }

    let is_unattended = arguments.kexec || arguments.guest.is_some();
    if is_unattended && measuring.budget >= Some(arguments.patience) {
        return Err(
            "a boot that took all of --budget would count as hung; raise --patience".into(),
        );
    }
    let began_with = match arguments.guest {
        Some(_) => String::new(),
        None => command_line(),
    };
    let is_present = |word| began_with.split(' ').any(|had| had == word);
    if let Some(b) = arguments.b.as_ref().filter(|_| arguments.kexec)
        && b.split(' ').all(is_present)
    {
        return Err(format!(
            "this machine boots with {b} already, and --kexec can only add parameters"
        ));
    }

    let way = match way(arguments) {
        Ok(way) => way,
        Err(reason) => return Ok(unsupported(&reason)),
    };
    // A kexec boot mounts only the root file system. A folder on another disk would be an empty
    // mount point there, and the wrong disk would be measured.
    let mut working_folder = std::env::current_dir().unwrap_or_default();
    if arguments.kexec {
        working_folder = resolved(&arguments.folder);
        let is_out_of_reach = |folder: &&str| {
            !folder.starts_with('/')
                || !preflight::is_on_root_disk(&Root::system(), &resolved(Path::new(folder)))
        };
        if let Some(folder) = measuring
            .set
            .iter()
            .filter_map(|setting| Some(setting.split_once(".dir=")?.1))
            .find(is_out_of_reach)
        {
            return Err(format!(
                "with --kexec, {folder} must be an absolute path on the root file system"
            ));
        }
    }

    let terms = Terms {
        a: arguments.a.clone(),
        b: arguments.b.clone(),
        each: arguments.each,
        boots: arguments.boots as u32,
        way,
        began_with,
        arguments: run,
        working_folder,
        patience_s: arguments.patience.as_secs().max(1),
        cancelled: false,
    };
    let folder = Folder::create(&arguments.folder, terms)?;
    step::execute(&folder, &arguments.showing, arguments.yes)
}
