//! What each remedy saved, what it costs, and how to keep it.

use super::remedies::{Experiment, Remedy, amount, rank};
use crate::figure::verdict::Verdict;
use crate::jobs::compare::view::{bare_verdict, figure, name, ratio};
use crate::jobs::compare::{CaseChange, FigureChange, MEASURED};
use crate::jobs::summary::findings::{Finding, loopback::Loopback};
use crate::output::report::{Form, Report};
use latfloor::record::{Host, Quantity, Record};
use latfloor::term::document::{Cell, Document, Table, Tone};
use latfloor::term::summary::machine;
use maud::html;
use serde::Serialize;

#[derive(Serialize)]
pub struct Experiments {
    /// The largest saving first.
    pub experiments: Vec<Experiment>,
    /// One for each remedy that helped.
    findings: Vec<Finding>,
    #[serde(skip)]
    host: Host,
}

fn cpu(tried: &Record) -> usize {
    tried.placement.map_or(0, |placement| placement.cpu)
}

fn title(experiment: &Experiment) -> String {
    let what = match experiment.name {
        Remedy::Slack => "no timer slack".into(),
        Remedy::Awake => "a spinner of idle priority on the CPUs".into(),
        Remedy::Netns => "an empty network namespace".into(),
        Remedy::Cpu => match &experiment.comparison {
            Some(comparison) => format!(
                "the quietest other CPU, which is CPU {}",
                cpu(&comparison.records[1][0])
            ),
            None => "the quietest other CPU".into(),
        },
        Remedy::Local => "both ends on one CPU".into(),
    };
    format!("{}: {what}", experiment.name)
}

fn keep_awake(host: &Host) -> String {
    let polling = if host.arch == "aarch64" {
        "nohlt"
    } else {
        "idle=poll"
    };
    let milder = match host.idle_driver.as_str() {
        "intel_idle" => "intel_idle.max_cstate=1",
        "acpi_idle" => "processor.max_cstate=1",
        "haltpoll" => "haltpoll.guest_halt_poll_ns=2000000",
        _ => return format!("boot with {polling}"),
    };
    format!("boot with {polling}, or for part of the gain with {milder}")
}

/// What to do, how to make it permanent, and what it costs.
fn advice(remedy: Remedy, [baseline, tried]: [&Record; 2]) -> (String, String, &'static str) {
    let cpu = cpu(tried);
    let affinity = format!("CPUAffinity={cpu} in the service's unit, or taskset -c {cpu}");
    match remedy {
        Remedy::Slack => (
            "Drop the timer slack".into(),
            "TimerSlackNSec=1 in the service's unit, or prctl(PR_SET_TIMERSLACK, 1)".into(),
            "timers no longer share their wake-ups, which takes more power",
        ),
        Remedy::Awake => (
            "Keep the CPUs awake".into(),
            keep_awake(&baseline.host),
            "the CPUs are always busy, which takes power, a guest's CPU credits and some of a \
             sibling's speed",
        ),
        Remedy::Netns => {
            let loopback = Loopback::of(&baseline.host);
            (
                loopback.action().into(),
                loopback.remedies(),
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

fn tails(experiment: &Experiment, best: &FigureChange) -> String {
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
            Some(tail) => format!(" It makes the tail of {} worse: the {tail}.", case.id),
            None => format!(" It makes {} slower.", case.id),
        };
    }
    text
}

/// `None` unless the remedy helped.
fn finding(experiment: &Experiment) -> Option<Finding> {
    let best = experiment.best()?;
    let records = experiment
        .comparison
        .as_ref()?
        .records
        .each_ref()
        .map(|side| &side[0]);
    let [before, after, saved] =
        [best.change.a, best.change.b, amount(&best)].map(|value| figure(best.quantity, value));
    let (action, permanent, cost) = advice(experiment.name, records);
    let evidence = format!(
        "That saves {saved} in {}: its {} goes from {before} to {after}.{} The drawback is that {cost}. \
         To make it permanent: {permanent}.",
        best.case.id,
        name(best.quantity),
        tails(experiment, &best)
    );

    // A saving in a tail or in interruptions is not one on each operation.
    let effect_ns = matches!(best.quantity, Quantity::Floor | Quantity::P50).then(|| amount(&best));
    Some(Finding::new(&experiment.name.to_string(), &action, &evidence).with_effect(effect_ns))
}

fn row(case: &CaseChange) -> Vec<Cell> {
    let change = case.leading();
    let mut cells: Vec<Cell> = vec![
        case.id.as_str().into(),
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

fn table(experiments: &[Experiment]) -> Table {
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
        table.group(title(experiment));
        for case in experiment.cases() {
            table.row(row(case));
        }

        let mut remark = |name: &str, why| table.remark(name, Tone::Quiet.cell(why));
        if let Some(reason) = &experiment.reason {
            remark("not tried", reason);
        }
        for case in experiment
            .comparison
            .iter()
            .flat_map(|comparison| &comparison.unmatched)
        {
            remark(&case.id, if case.a == MEASURED { &case.b } else { &case.a });
        }
    }
    table
}

impl Experiments {
    pub fn new(host: Host, mut experiments: Vec<Experiment>) -> Self {
        rank(&mut experiments);
        Self {
            findings: experiments.iter().filter_map(finding).collect(),
            experiments,
            host,
        }
    }
}

impl Report for Experiments {
    fn title(&self) -> (&'static str, String) {
        ("What would help", machine(&self.host))
    }

    fn document(&self, form: Form) -> Document {
        let mut answer = Document::default();
        if self.findings.is_empty() {
            answer.paragraph(Tone::Strong.cell(why_no_advice(&self.experiments)));
        }
        let messages = self
            .findings
            .iter()
            .map(|finding| finding.notice.message.clone());
        answer.list("What would help, the largest saving first", messages);

        let mut document = Document::led_by(answer);
        // A page has it under its title.
        if form != Form::Page {
            document.facts([("machine", machine(&self.host))]);
        }
        document.table(table(&self.experiments));
        document.paragraph(Tone::Quiet.cell(
            "The tail is the p99, or for jitter/gaps the rate of stalls. Sleeps last 2 ms unless \
             --set says otherwise.",
        ));
        // Only a page has room for each experiment's own comparison.
        for experiment in self.experiments.iter().filter(|_| form == Form::Page) {
            if let Some(comparison) = &experiment.comparison {
                document.chart(html! { h2.part { (title(experiment)) } });
                document.append(comparison.document(form));
            }
        }
        document
    }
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
            let message = finding(&experiment).unwrap().notice.message;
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
        let refused = Experiment::refused(Remedy::Cpu, "one CPU");
        assert!(why_no_advice(&[refused]).contains("could be tried"));
    }
}
