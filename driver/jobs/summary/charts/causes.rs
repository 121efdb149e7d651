//! Who took the time, on the time axis of the search for causes.

use crate::output::axis::{Axis, percent};
use crate::output::ladder;
use latfloor::record::{Case, Culprit, Gap};
use latfloor::term::causes::{split, title};
use latfloor::term::units::time;
use maud::{Markup, html};

pub fn chart(case: &Case) -> Option<Markup> {
    let cause_report = case
        .cause_report()
        .filter(|cause_report| !cause_report.explained.is_empty())?;
    let threshold_ns = case.stalls.as_ref()?.threshold_ns;
    let x = Axis::elapsed(cause_report.causes_observed_ns);
    let height = Axis::log_time(cause_report.explained.iter().map(|gap| gap.length_ns), 1);

    // A gap goes in the row of its largest part.
    let mut lanes: Vec<((usize, &Culprit), Vec<&Gap>)> = Vec::new();
    for gap in &cause_report.explained {
        let key = (gap.cpu, &gap.parts.first()?.culprit);
        match lanes.iter_mut().find(|(listed, _)| *listed == key) {
            Some((_, gaps)) => gaps.push(gap),
            None => lanes.push((key, vec![gap])),
        }
    }

    let mark = |gap: &Gap| {
        let class = if gap.length_ns > threshold_ns {
            "stall"
        } else {
            "delay"
        };
        let at = percent(x.at(gap.observed_s * 1e9));
        let top = percent(75.0 - 0.7 * height.at(gap.length_ns));
        html! { line class=(class) x1=(at) x2=(at) y1=(top) y2="95%" { title { (split(gap)) } } }
    };
    let lane = |((cpu, culprit), gaps): &((usize, &Culprit), Vec<&Gap>)| {
        let name = format!("CPU {cpu}: {}", title(culprit));
        let marks = html! { @for gap in gaps { (mark(gap)) } };
        ladder::rung(name, &x, marks, ladder::figures([time(gaps[0].length_ns)]))
    };

    Some(html! {
        div.ladder.lanes.causes {
            (ladder::heading("The longest gaps", &x, &["longest"]))
            @for each in &lanes { (lane(each)) }
        }
    })
}
