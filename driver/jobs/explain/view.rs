//! What each remedy saved, what it costs, and how to keep it.

use super::remedies::{Experiment, NotTried, Remedy, Saving};
use crate::figure::verdict::Verdict;
use crate::jobs::compare::CaseChange;
use crate::jobs::compare::caution_words::presence;
use crate::jobs::compare::inputs::Presence;
use crate::jobs::compare::view::{bare_verdict, figure, name, ratio};
use crate::jobs::summary::finding_words::settings::loopback_action;
use crate::jobs::summary::finding_words::{Advice, Worded};
use crate::jobs::summary::findings::evidence::LoopbackSetting;
use crate::jobs::summary::findings::settings::on_loopback;
use latfloor::record::Host;
use latfloor::term::document::{Cell, Document, Row, Table, Tone};
use latfloor::term::summary::machine;

fn cpu(experiment: &Experiment) -> usize {
    let placement = experiment
        .records
        .last()
        .and_then(|record| record.placement);
    placement.map_or(0, |placement| placement.cpu)
}

pub fn title(experiment: &Experiment) -> String {
    let what = match experiment.name {
        Remedy::Slack => "no timer slack".into(),
        Remedy::Awake => "a spinner of idle priority on the CPUs".into(),
        Remedy::Netns => "an empty network namespace".into(),
        Remedy::Cpu if experiment.records.is_empty() => "the quietest other CPU".into(),
        Remedy::Cpu => format!("the quietest other CPU, which is CPU {}", cpu(experiment)),
        Remedy::Local => "both ends on one CPU".into(),
    };
    format!("{}: {what}", experiment.name)
}

pub fn why_not_tried(why: &NotTried) -> &str {
    match why {
        NotTried::Impossible(reason) => reason,
        NotTried::NotStarted => "the run was interrupted",
        NotTried::Unfinished => "it was interrupted",
    }
}

fn keep_awake(host: &Host) -> String {
    let polling = if host.arch == "aarch64" {
        "nohlt"
    } else {
        "idle=poll"
    };
    let milder = match host.idle_driver.as_str() {
        "intel_idle" => Some("intel_idle.max_cstate=1"),
        "acpi_idle" => Some("processor.max_cstate=1"),
        "haltpoll" => Some("haltpoll.guest_halt_poll_ns=2000000"),
        _ => None,
    };
    let milder = milder.map(|parameter| format!(", or for part of the gain with {parameter}"));
    format!("boot with {polling}{}", milder.unwrap_or_default())
}

/// How to undo each setting that may be slowing loopback. The experiment can't tell them apart.
fn spare_loopback(candidates: &[LoopbackSetting]) -> String {
    let step = |setting: &LoopbackSetting| match setting {
        LoopbackSetting::Firewall { .. } => {
            "accept loopback in the firewall's first rule, with iptables -I INPUT -i lo -j ACCEPT and \
             iptables -I OUTPUT -o lo -j ACCEPT, or in nftables with iif lo accept and oif lo accept"
        }
        LoopbackSetting::ConnectionTracking => "iptables -t raw -I OUTPUT -o lo -j NOTRACK",
        LoopbackSetting::PacketSteering => "write 0 to /sys/class/net/lo/queues/rx-0/rps_cpus",
        LoopbackSetting::UnknownFirewall => {
            "run this as root, which can see whether there is a firewall"
        }
    };
    match Vec::from_iter(candidates.iter().map(step)).join("; ") {
        none if none.is_empty() => "no firewall or packet steering was seen, so look for a packet \
                                    capture, a tc qdisc on lo, or a sysctl under net"
            .into(),
        steps => steps,
    }
}

/// What to do, how to make it permanent, and what it costs.
fn remedy(experiment: &Experiment, host: &Host) -> (String, String, &'static str) {
    let cpu = cpu(experiment);
    let affinity = format!("CPUAffinity={cpu} in the service's unit, or taskset -c {cpu}");
    match experiment.name {
        Remedy::Slack => (
            "Drop the timer slack".into(),
            "TimerSlackNSec=1 in the service's unit, or prctl(PR_SET_TIMERSLACK, 1)".into(),
            "timers no longer share their wake-ups, which takes more power",
        ),
        Remedy::Awake => (
            "Keep the CPUs awake".into(),
            keep_awake(host),
            "the CPUs are always busy, which takes power, a guest's CPU credits and some of a \
             sibling's speed",
        ),
        Remedy::Netns => {
            let candidates = on_loopback(
                experiment
                    .records
                    .first()
                    .map_or(host, |baseline| &baseline.host),
            );
            (
                loopback_action(&candidates).into(),
                spare_loopback(&candidates),
                "loopback loses whatever those settings did for it",
            )
        }
        Remedy::Cpu => (
            format!("Run on CPU {cpu}"),
            affinity,
            "the work can no longer move to a free CPU",
        ),
        Remedy::Local => (
            "Put both ends on one CPU".into(),
            affinity,
            "the two can no longer work at the same time",
        ),
    }
}

fn tails(experiment: &Experiment, best: Saving) -> String {
    let describe = |case: &CaseChange| {
        let quantity = case.kind.tail();
        let tail = case.tail.as_ref()?;
        Some(format!(
            "{} from {} to {}",
            name(quantity),
            figure(quantity, tail.a),
            figure(quantity, tail.b)
        ))
    };
    let mut text = match describe(best.case) {
        _ if best.quantity != best.case.lead() => String::new(),
        Some(tail) => format!(" It changes the {tail}."),
        None => " Its tail had too few samples.".into(),
    };
    for case in experiment.cases().filter(|case| case.regressed()) {
        let is_tail = case
            .tail
            .as_ref()
            .is_some_and(|tail| tail.verdict == Verdict::Slower);
        text += &match describe(case).filter(|_| is_tail) {
            Some(tail) => format!(" It makes the tail of {} worse: the {tail}.", case.name.id),
            None => format!(" It makes {} slower.", case.name.id),
        };
    }
    text
}

/// A finding for each remedy that helped, in the order of `experiments`.
pub fn findings(host: &Host, experiments: &[Experiment]) -> Vec<Worded> {
    let word = |experiment: &Experiment| {
        let best = experiment.best()?;
        let [before, after, saved] =
            [best.change.a, best.change.b, best.amount()].map(|value| figure(best.quantity, value));
        let (action, permanent, cost) = remedy(experiment, host);
        let evidence = format!(
            "That saves {saved} in {}: its {} goes from {before} to {after}.{} The drawback is that {cost}. \
 To make it permanent: {permanent}.",
            best.case.name.id,
            name(best.quantity),
            tails(experiment, best)
        );
        Some(Advice::measured(action, evidence).worded(experiment.name.into(), best.ns()))
    };
    experiments.iter().filter_map(word).collect()
}

fn row(case: &CaseChange) -> Vec<Cell> {
    let change = case.leading();
    let mut cells: Vec<Cell> = vec![
        case.name.id.as_str().into(),
        Tone::Quiet.cell(name(case.lead())),
        figure(case.lead(), change.a).into(),
        figure(case.lead(), change.b).into(),
        bare_verdict(change),
    ];
    if let Some(tail) = &case.tail {
        cells.extend([
            tail.ratio.map_or("-".into(), ratio).into(),
            bare_verdict(tail),
        ]);
    }
    cells
}

fn why_no_advice(experiments: &[Experiment]) -> &'static str {
    let mut cases = experiments.iter().flat_map(Experiment::cases).peekable();
    if cases.peek().is_none() {
        "No remedy could be tried. The table gives the reason for each."
    } else if cases.any(|case| case.leading().was_judged()) {
        "None of the remedies that were tried was seen to help."
    } else {
        "There were too few rounds to tell whether any remedy helps. Give more with --rounds."
    }
}

pub fn describe(host: &Host, experiments: &[Experiment]) -> Document {
    let mut table = Table::new(
        "Each remedy, measured in turns with the machine as it is",
        &[
            "case",
            "figure?",
            ">without",
            ">with",
            "verdict",
            ">tail",
            "its verdict",
        ],
    );
    for experiment in experiments {
        table.rows.push(Row::Group(title(experiment)));
        table
            .rows
            .extend(experiment.cases().map(|case| Row::Cells(row(case))));
        table.rows.extend(experiment.reason.as_ref().map(|reason| {
            Row::Remark("not tried".into(), Tone::Quiet.cell(why_not_tried(reason)))
        }));
        for case in experiment
            .comparison
            .iter()
            .flat_map(|comparison| &comparison.unmatched)
        {
            let why = if matches!(case.a, Presence::Measured) {
                &case.b
            } else {
                &case.a
            };
            table.rows.push(Row::Remark(
                case.name.id.clone(),
                Tone::Quiet.cell(presence(why)),
            ));
        }
    }

    let mut document = Document::default();
    document.facts([("machine", machine(host))]);

    document.table(table);
    document.paragraph(Tone::Quiet.cell(
        "The tail is the p99, or for jitter/gaps the rate of stalls. Sleeps last 2 ms unless \
         --set says otherwise.",
    ));

    let findings = findings(host, experiments);
    let mut answer = Document::default();
    if findings.is_empty() {
        answer.paragraph(Tone::Strong.cell(why_no_advice(experiments)));
    }
    answer.list(
        "What would help, the largest saving first",
        findings.into_iter().map(|finding| finding.message),
    );
    document.lead_with(answer);
    document
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::{case, record};

    #[test]
    fn the_advice_on_loopback_names_only_what_is_in_effect() {
        let advice = |rules: &str, steering: &str| {
            let mut baseline = record([case("tcp/local", &[20e3; 8])]);
            let settings = [("netfilter_rules", rules), ("packet_steering", steering)];
            baseline.host.settings = settings
                .map(|(key, value)| (key.into(), value.into()))
                .into();
            let tried = record([case("tcp/local", &[5e3; 8])]);
            let experiment = Experiment::judge(Remedy::Netns, baseline, tried, 5.0);
            let message = findings(&Host::default(), &[experiment]).remove(0).message;
            (message.contains("iptables"), message.contains("rps_cpus"))
        };
        assert_eq!(
            [
                advice("0", "on"),
                advice("40", "off"),
                advice("40", "on"),
                advice("0", "off")
            ],
            [(false, true), (true, false), (true, true), (false, false)]
        );
    }

    #[test]
    fn nothing_is_said_of_remedies_that_were_not_tried() {
        let refused = Experiment::refused(Remedy::Cpu, NotTried::Impossible("one CPU".into()));
        assert!(why_no_advice(&[refused]).contains("could be tried"));
    }
}
