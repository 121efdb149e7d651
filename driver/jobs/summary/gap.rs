//! The widest gap between a run and the reference machines, and what the records offer as its reason.

use super::headlines::Headline;
use super::reference::{Range, ReferenceMachine, paid_mitigations};
use crate::figure::Figure;
use crate::figure::cases::CaseFigures;
use crate::figure::change::Change;
use crate::figure::lookup::HEADLINES;
use crate::figure::thresholds::Criteria;
use crate::machine::mitigations::words::title;
use crate::output::text::with_and;
use latfloor::record::{Host, Quantity, Record, differ};
use latfloor::term::units::time;

/// A smaller difference is not worth a sentence.
const WIDE_PERCENT_OF_FLOORS: f64 = 30.0;
/// The references do not say how much of a neighbour they had, which alone can make a typical time half as long again.
const WIDE_PERCENT_OF_P50S: f64 = 100.0;

/// Those that the slower of this host and the nearest reference runs, and the faster does not.
fn mitigations(host: &Host, nearest: &ReferenceMachine, is_slower: bool) -> Option<String> {
    let own = paid_mitigations(host);
    let (slower, faster, who) = if is_slower {
        let who = "This machine runs CPU mitigations that the nearest reference lacks";
        (&own, &nearest.mitigations, who)
    } else {
        let who = "The nearest reference runs CPU mitigations that this machine lacks";
        (&nearest.mitigations, &own, who)
    };

    let extra = slower.iter().filter(|each| !faster.contains(each));
    let titles = Vec::from_iter(extra.copied().map(title));
    (!titles.is_empty() && !host.vulnerabilities.is_empty())
        .then(|| format!(" {who}, which may be why: {}.", with_and(&titles)))
}

/// It is no reason if any machine across the gap has the same one.
fn idle_driver(host: &Host, range: &Range) -> Option<String> {
    let own = &host.idle_driver;
    let mut machines = range.machines.iter();
    machines
        .all(|machine| differ(own, &machine.idle_driver))
        .then(|| format!(" The idle driver here ({own}) may be why."))
}

/// The factor by which a case lies outside the range of machines of some `kind`, and that in words. `None`
/// unless the gap is wide. A floor is held only against floors, and a typical time against typical times.
fn gap(
    record: &Record,
    headline: &Headline,
    machines: &[&ReferenceMachine],
    kind: &str,
) -> Option<(f64, String)> {
    let case = headline.case;
    let figures = CaseFigures::of_run(record, case);
    let range_of = |figure: &Figure| Range::by(figure.quantity, case, machines.iter().copied());
    let floor = figures.floors().first().copied();
    let mut candidates = floor.into_iter().chain(figures.get(Quantity::P50));
    let (figure, range) = candidates.find_map(|figure| Some((figure, range_of(figure)?)))?;

    let ns = figure.value();
    let is_slower = ns > range.high;
    let (nearest, direction) = match is_slower {
        true => (range.machines.last()?, "slower"),
        false => (range.machines.first().filter(|_| ns < range.low)?, "faster"),
    };
    let theirs = nearest.figure(&figure.identity, figure.quantity)?;
    let (basis, threshold_percent) = match figure.quantity {
        Quantity::Floor if figure.is_firm() => ("floor is", WIDE_PERCENT_OF_FLOORS),
        Quantity::Floor => ("floor is very roughly", WIDE_PERCENT_OF_FLOORS),
        _ => ("typical time is", WIDE_PERCENT_OF_P50S),
    };
    let criteria = Criteria {
        threshold_percent,
        same_setup: false,
        ..Criteria::BETWEEN_MACHINES
    };
    let verdict = Change::between(theirs, figure, criteria).verdict_among(HEADLINES.len());

    let mut text = format!(
        "\"{}\" differs most, and is {direction} here. Its {basis} {}, against {} on {}{kind}.",
        headline.name,
        time(ns),
        range.ends(),
        range.counted(),
    );
    text.extend(match case.id.as_str() {
        "getpid/syscall" | "yield/process" => mitigations(&record.host, nearest, is_slower),
        "wake/idle" | "sleep/default" | "tcp/blocking" => idle_driver(&record.host, &range),
        _ => None,
    });
    let factor = (ns / range.high).max(range.low / ns);
    verdict.is_change().then_some((factor, text))
}

/// References that are like this host, and may be this very host, are judged apart from the others. In one range
/// with them, they would hide all that sets its kind of machine apart.
pub fn widest(
    record: &Record,
    headlines: &[Headline],
    machines: &[ReferenceMachine],
) -> Option<String> {
    let is_alike = |machine: &&ReferenceMachine| machine.is_like(&record.host);
    let (alike, others): (Vec<_>, Vec<_>) = machines.iter().partition(is_alike);

    let mut gaps = Vec::new();
    for headline in headlines {
        let Some(in_table) = &headline.range else {
            continue;
        };
        let has_alike = in_table.machines.iter().any(is_alike);
        let other_kinds = if has_alike { " of other kinds" } else { "" };
        gaps.extend(gap(record, headline, &alike, " of the same kind"));
        gaps.extend(gap(record, headline, &others, other_kinds));
    }
    let (_, text) = gaps.into_iter().max_by(|(a, _), (b, _)| a.total_cmp(b))?;
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::super::headlines;
    use super::*;
    use crate::specimen::{case, floor, record};
    use latfloor::record::Case;

    fn run(cpu: &str, idle_driver: &str, [getpid, tcp]: [f64; 2]) -> Record {
        let with_floor = |(id, ns)| Case {
            floor: Some(floor(ns, None)),
            ..case(id, &[ns; 10])
        };
        let mut run = record([("getpid/syscall", getpid), ("tcp/blocking", tcp)].map(with_floor));
        run.host.cpu = cpu.into();
        run.host.idle_driver = idle_driver.into();
        run
    }

    fn compared(ours: &Record, references: &[&Record]) -> String {
        let machine = |run: &&Record| ReferenceMachine::of_run(run);
        let machines = Vec::from_iter(references.iter().map(machine));
        widest(ours, &headlines::of(ours, &machines), &machines).unwrap_or_default()
    }

    #[test]
    fn only_the_widest_gap_is_named_and_only_if_it_is_wide() {
        let references = [
            &run("a", "none", [100.0, 200.0]),
            &run("b", "none", [400.0, 300.0]),
        ];
        let of = |floors| compared(&run("ours", "none", floors), &references);

        assert!(of([60.0, 600.0]).contains("loopback\" differs most, and is slower"));
        assert!(of([40.0, 600.0]).contains("System call\" differs most, and is faster"));
        assert_eq!(of([390.0, 380.0]), "");
    }

    #[test]
    fn an_idle_driver_is_no_reason_if_a_faster_machine_has_it_too() {
        let ours = run("ours", "haltpoll", [100.0, 600.0]);
        let [other, same] = ["none", "haltpoll"].map(|driver| run("a", driver, [100.0, 200.0]));

        assert!(compared(&ours, &[&other]).contains("idle driver here (haltpoll)"));
        assert!(compared(&ours, &[&same, &other]).ends_with("on 2 reference machines."));
    }

    #[test]
    fn a_machine_of_the_same_kind_hides_no_gap_and_can_show_one() {
        let ours = run("ours", "none", [100.0, 600.0]);
        let other = run("a", "none", [100.0, 300.0]);
        let earlier = run("ours", "none", [25.0, 600.0]);

        assert!(
            compared(&ours, &[&ours, &other])
                .contains("300 ns on 1 reference machine of other kinds")
        );
        assert!(
            compared(&ours, &[&earlier, &other])
                .ends_with("25.0 ns on 1 reference machine of the same kind.")
        );
        assert_eq!(compared(&ours, &[&ours]), "");
    }

    #[test]
    fn an_unsure_or_missing_floor_is_not_stated_as_a_firm_one() {
        let reference = run("a", "none", [100.0, 200.0]);
        let with_floor_up_to = |high: Option<f64>, ns| {
            let mut ours = run("ours", "none", [100.0, ns]);
            ours.cases[1].floor = high.map(|high| latfloor::record::Floor {
                high: Some(high),
                ..floor(ns, None)
            });
            compared(&ours, &[&reference])
        };

        assert!(with_floor_up_to(Some(1200.0), 600.0).contains("floor is very roughly 600 ns"));
        assert!(with_floor_up_to(None, 600.0).contains("typical time is 600 ns"));
        assert_eq!(with_floor_up_to(None, 350.0), "");
    }
}
