//! The longest delays on a time axis, in a lane for each CPU or for each cause.

use crate::output::axis::{Axis, percent};
use crate::output::ladder;
use latfloor::record::{Case, CpuStalls, Gap, Stalls};
use latfloor::statistics::sorting::grouped;
use latfloor::term::causes::{split, title};
use latfloor::term::units::{time, time_or_dash};
use maud::{Markup, html};

const MOST_CPUS_ALL_SHOWN: usize = 16;

/// Where a delay's mark goes, and how tall it is.
struct Scales {
    x: Axis,
    height: Axis,
    threshold_ns: f64,
}

impl Scales {
    fn mark(&self, observed_s: f64, length_ns: f64, tooltip: String) -> Markup {
        let class = if length_ns > self.threshold_ns {
            "stall"
        } else {
            "delay"
        };
        let at = percent(self.x.at(observed_s * 1e9));
        let top = percent(75.0 - 0.7 * self.height.at(length_ns));
        html! { line class=(class) x1=(at) x2=(at) y1=(top) y2="95%" { title { (tooltip) } } }
    }
}

/// The worst delays of each CPU, so that those that coincide line up.
pub fn by_cpu(stalls: &Stalls) -> Markup {
    let scales = Scales {
        x: Axis::elapsed(stalls.observed_ns),
        height: Axis::log_time(stalls.worst.iter().map(|stall| stall.length_ns), 1),
        threshold_ns: stalls.threshold_ns,
    };
    let lane = |cpu: &CpuStalls| {
        let worst = Vec::from_iter(stalls.worst.iter().filter(|stall| stall.cpu == cpu.cpu));
        let is_shown = stalls.per_cpu.len() <= MOST_CPUS_ALL_SHOWN || !worst.is_empty();
        let marks = html! {
            @for stall in worst { (scales.mark(stall.observed_s, stall.length_ns, time(stall.length_ns))) }
        };
        let longest = ladder::figures([time_or_dash(cpu.ns.max)]);
        is_shown.then(|| ladder::rung(format!("CPU {}", cpu.cpu), &scales.x, marks, longest))
    };

    html! {
        div.ladder.lanes {
            (ladder::heading("Time watched", &scales.x, &["longest"]))
            @for lane in stalls.per_cpu.iter().filter_map(lane) { (lane) }
        }
        p.quiet {
            "The " (stalls.worst.len()) " longest samples, with the rounds laid end to end. "
            "Taller is longer, and a thick mark is a stall above " span.whole { (time(stalls.threshold_ns)) } "."
        }
    }
}

/// Who took the time, during the search for causes.
pub fn by_cause(case: &Case) -> Option<Markup> {
    let cause_report = case
        .cause_report()
        .filter(|cause_report| !cause_report.explained.is_empty())?;
    let scales = Scales {
        x: Axis::elapsed(cause_report.causes_observed_ns),
        height: Axis::log_time(cause_report.explained.iter().map(|gap| gap.length_ns), 1),
        threshold_ns: case.stalls.as_ref()?.threshold_ns,
    };

    // A gap goes in the row of its largest part.
    let place = |gap: &&Gap| Some((gap.cpu, gap.parts.first()?.culprit.clone()));
    let mut lanes = Vec::new();
    for (place, gaps) in grouped(&cause_report.explained, place) {
        let (cpu, culprit) = place?;
        let name = format!("CPU {cpu}: {}", title(&culprit));
        let marks = html! { @for gap in &gaps { (scales.mark(gap.observed_s, gap.length_ns, split(gap))) } };
        let longest = ladder::figures([time(gaps[0].length_ns)]);
        lanes.push(ladder::rung(name, &scales.x, marks, longest));
    }

    Some(html! {
        div.ladder.lanes.causes {
            (ladder::heading("The longest gaps", &scales.x, &["longest"]))
            @for lane in lanes { (lane) }
        }
    })
}
