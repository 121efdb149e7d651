//! The next step of a campaign, for each way to boot.

use super::booting::{guest, kexec, preflight};
use super::configuration::{NOT_UNDONE_BY_KEXEC, survives_kexec};
use super::folder::{Folder, Guest, Kexec, command};
use super::parameters::command_line;
use super::plan::Campaign;
use super::recognising::save;
use super::unattended::BOOT_WAS_LOST;
use crate::measure::request::{Effort, Request};
use crate::measure::suite::programs;
use crate::refusal::Checked;
use latfloor::record::Record;
use latfloor::system::exit::Exit;
use latfloor::system::files::Root;
use latfloor::system::{host, signals};
use latfloor::term::{self, units::plural};
use std::io::IsTerminal;

const SECONDS_TO_BOOT: u64 = 30;

/// Says why this machine can't carry out the campaign.
pub fn unsupported(reason: &str) -> Exit {
    term::fail(reason);
    Exit::NothingSupported
}

pub fn by_hand(
    folder: &Folder,
    campaign: &Campaign,
    measure: impl Fn() -> Checked<Record>,
) -> Checked<Exit> {
    let host = host::read(0);
    if campaign.has_measured(&host) {
        term::note("This boot has been measured already.");
        return Ok(Exit::Measured);
    }
    if let Err(why) = campaign.recognise(&host, &command_line()) {
        return Ok(term::fail(&format!("this boot was not measured: {why}")));
    }

    let record = measure()?;
    let saved = save(folder, &record, &command_line());
    Ok(Exit::of(&record).or(saved.map_or_else(|why| term::fail(&why), |()| Exit::Measured)))
}

/// `request` is what each boot will measure.
pub fn in_guests(folder: &Folder, guest: &Guest, request: &Request) -> Checked<Exit> {
    if let Err(reason) = guest::check(guest) {
        return Ok(unsupported(&reason));
    }
    let work = guest::prepare(folder, &programs(request.references.as_deref())?)?;
    signals::catch_interruptions();

    let mut exit = Exit::Measured;
    while !Folder::open(&folder.path)?.terms.cancelled {
        let campaign = Campaign::read(folder)?;
        let Some(next) = campaign.next() else { break };
        term::note(&format!(
            "Booting {}, with {} to go",
            next.name,
            plural(campaign.to_come().len() as u64, "boot")
        ));

        let measured = guest::measure(work.path(), guest, next, folder.terms.patience_s);
        match measured.and_then(|record| save(folder, &record, &next.parameters).map(|()| record)) {
            Ok(record) => exit = exit.or(Exit::of(&record)),
            Err(why) => return Ok(term::fail(&why).unless_interrupted()),
        }
    }
    Ok(exit)
}

fn announce(folder: &Folder, campaign: &Campaign, request: &Request) {
    let mut boots = campaign.to_come().len();
    if campaign.baseline().is_none() {
        // The number of boots depends on the baseline's mitigations. No baseline has been measured
        // yet, so the running kernel stands in for it.
        let this_boot = Record {
            host: host::read(0),
            ..Record::default()
        };
        let records = [(campaign.configurations[0].name.clone(), vec![this_boot])];
        boots = Campaign::here(&folder.terms, records.into())
            .to_come()
            .len()
            + 1;
    }

    let usual_s = match request.effort {
        Effort::Quick => 10,
        Effort::Usual => 60,
        Effort::Thorough => 600,
    };
    // With --rounds or --time the length of a run is unknown, and only --patience limits it.
    let (measuring_s, bound) = match request.budget {
        _ if request.fixes_rounds() => (folder.terms.patience_s, "up to "),
        Some(budget) => (budget.as_secs(), ""),
        None => (usual_s, ""),
    };
    let each_s = SECONDS_TO_BOOT + measuring_s;
    // One more restart brings back the ordinary system.
    term::note(&format!(
        "This stops every service and session now, and restarts the machine {} by kexec, which \
         may take {bound}{}.",
        plural(boots as u64 + 1, "time"),
        plural((boots as u64 * each_s).div_ceil(60), "minute")
    ));
    term::note("Until the last restart nothing but latfloor runs, and there is no network.");
    term::note(
        "The boot loader is left alone, so the machine comes back as it is now, also after a \
         failure or a reset.",
    );
    if !survives_kexec(&host::read(0)).is_empty() {
        term::note(&format!("This CPU's {NOT_UNDONE_BY_KEXEC}."));
    }
    term::note(&format!("Then run: {}", command("report", &folder.path)));
}

fn is_confirmed() -> Checked<bool> {
    if !std::io::stdin().is_terminal() {
        return Err("there is no terminal to ask on; give --yes".into());
    }
    term::note("Type yes to go on.");
    let mut answer = String::new();
    Ok(std::io::stdin().read_line(&mut answer).is_ok() && answer.trim() == "yes")
}

pub fn by_kexec(
    folder: &Folder,
    campaign: &Campaign,
    planned: &Kexec,
    request: &Request,
    yes: bool,
) -> Checked<Exit> {
    match preflight::check(&Root::system(), &folder.path) {
        Ok(now) if now == *planned => {}
        Ok(_) => {
            return Ok(unsupported(
                "--kexec is refused: the kernel or its command line is not the one that the \
                 campaign began with",
            ));
        }
        Err(reason) => return Ok(unsupported(&reason)),
    }
    announce(folder, campaign, request);
    if !yes && !is_confirmed()? {
        return Ok(term::fail("nothing was restarted"));
    }

    let parameters = campaign.next().map_or("", |next| &next.parameters);
    let begun = kexec::install(folder, &programs(request.references.as_deref())?)
        .and_then(|()| folder.note_trouble(BOOT_WAS_LOST))
        .and_then(|()| kexec::load_for_measuring(folder, planned, parameters))
        .and_then(|()| kexec::leave_the_running_system());
    let Err(why) = begun else {
        return Ok(Exit::Measured);
    };

    // This replaces the note that was left in case the machine never came back.
    let _ = folder.note_trouble(&format!("the machine was not restarted, because {why}"));
    Ok(term::fail(&why))
}
