//! `latfloor boots start`.

use super::step;
use crate::commands::showing::Showing;
use crate::jobs::boots::booting::{guest, preflight};
use crate::jobs::boots::folder::{Folder, Guest, Terms, Way};
use crate::jobs::boots::parameters::{ALL_OFF, command_line, has, key};
use crate::jobs::boots::step::unsupported;
use crate::machine::mitigations::running::worth_a_boot;
use crate::measure::session::Session;
use crate::refusal::Checked;
use crate::store::save;
use clap::Args;
use latfloor::harness::parse;
use latfloor::system::exit::Exit;
use latfloor::system::{files::Root, host};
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
    boots: u32,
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

fn boot_count(text: &str) -> Checked<u32> {
    Ok(parse::count(text, &(1..=1000))? as u32)
}

fn parameters(text: &str) -> Checked<String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let takes_over =
        |word: &&str| *word == "--" || word.starts_with("init=") || word.starts_with("rdinit=");
    if text.len() > 400 || text.contains('"') || words.iter().any(takes_over) {
        return Err("give at most 400 characters, without init=, rdinit=, -- or quotes".into());
    }
    Ok(words.join(" "))
}

fn image(text: &str) -> Checked<PathBuf> {
    let path = Path::new(text)
        .canonicalize()
        .ok()
        .filter(|path| path.is_file());
    path.ok_or("give a kernel image that exists".into())
}

/// The way of booting that the arguments ask for. The error says why it is impossible here.
fn way(arguments: &Arguments) -> Checked<Way> {
    if let Some(kernel) = arguments.guest.clone() {
        let guest = Guest {
            kernel,
            b_kernel: arguments.b_guest.clone(),
            kvm: arguments.kvm,
        };
        return guest::check(&guest).map(|()| Way::Guest(guest));
    }

    let way = if arguments.kexec {
        Way::Kexec(preflight::check(
            &Root::system(),
            &preflight::resolved(&arguments.folder),
        )?)
    } else {
        Way::ByHand
    };
    if arguments.b.is_none()
        && !has(&command_line(), ALL_OFF)
        && worth_a_boot(&host::read(0)).is_empty()
    {
        return Err(
            "the kernel reports no mitigation that a boot could turn off; name other parameters \
             with --b"
                .into(),
        );
    }
    Ok(way)
}

fn warn_of_ignored_options(run: &[String]) {
    let mut ignored = vec![
        "--out",
        "--results",
        "--page",
        "--json",
        "--markdown",
        "--html",
    ];
    ignored.retain(|option| run.iter().any(|word| key(word) == *option));
    if !ignored.is_empty() {
        term::note(&format!(
            "warning: a campaign ignores {} after the --. It keeps its records in its own folder, \
             and latfloor boots report takes --json, --markdown and --html.",
            ignored.join(" and ")
        ));
    }
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let is_guest = arguments.guest.is_some();
    let is_unattended = arguments.kexec || is_guest;
    let mut run = arguments.run.clone();
    if is_guest && run.is_empty() {
        run.push("--quick".into());
    }
    let mut measuring = step::parse_run(&run)?;
    warn_of_ignored_options(&run);

    let own_probes = measuring.own_cases.probes();
    if is_unattended && let Some(probe) = own_probes.first() {
        let lack = match arguments.guest {
            Some(_) => "a guest has none of your programs and files",
            None => "a --kexec boot has no users, no services and only the root file system",
        };
        return Err(format!(
            "this campaign can't carry your --{probe} into its boots, because {lack}; leave out --guest and --kexec, and reboot by hand"
        ));
    }
    if is_guest {
        // Only the guest can tell whether it has these CPUs.
        (measuring.conditions.cpu, measuring.conditions.peer_cpu) = (None, None);
    }
    measuring.own_cases.check(false)?;
    Session::new(&measuring.request(), &[measuring.configuration("")?])?;
    arguments.showing.check(&[])?;
    if !is_guest && arguments.b.as_deref() == Some(arguments.a.as_deref().unwrap_or_default()) {
        return Err("--a and --b are the same, so no boot could be told from another".into());
    }

    if is_unattended && measuring.budget >= Some(arguments.patience) {
        return Err(
            "a boot that took all of --budget would count as hung; raise --patience".into(),
        );
    }
    let began_with = if is_guest {
        String::new()
    } else {
        command_line()
    };
    if let Some(b) = arguments.b.as_ref().filter(|_| arguments.kexec)
        && b.split(' ').all(|word| has(&began_with, word))
    {
        return Err(format!(
            "this machine boots with {b} already, and --kexec can only add parameters"
        ));
    }

    let way = match way(arguments) {
        Ok(way) => way,
        Err(reason) => return Ok(unsupported(&reason)),
    };
    let mut working_folder = std::env::current_dir().unwrap_or_default();
    if arguments.kexec {
        // The folder that we are in may lie on a disk which those boots don't mount.
        working_folder = preflight::resolved(&arguments.folder);
        preflight::check_settings(&measuring.set)?;
    }

    let terms = Terms {
        a: arguments.a.clone(),
        b: arguments.b.clone(),
        each: arguments.each,
        boots: arguments.boots,
        way,
        began_with,
        arguments: run,
        working_folder,
        patience_s: arguments.patience.as_secs().max(1),
        cancelled: false,
    };
    // The terms hold the arguments of the user's own code, which may be secret.
    let mode = if own_probes.is_empty() {
        save::FOR_ALL
    } else {
        save::FOR_THE_OWNER
    };
    let folder = Folder::create(&arguments.folder, terms, mode)?;
    step::execute(&folder, &arguments.showing, arguments.yes)
}
