//! The charts of a watch's log.

use super::summary::{Mark, Night, Percentiles};
use super::verdict::{Dot, Events};
use crate::output::axis::Axis;
use crate::output::{chart, ladder};
use latfloor::statistics::order::median;
use latfloor::term::units::time_or_dash;
use maud::{Markup, html};
use std::collections::BTreeMap;

/// So many culprits get a colour each, and the rest share one.
const COLOURS: usize = 5;
/// Each lane shows the longest stall in each of so many slots of time, which bounds the page's size.
const SLOTS: usize = 400;
const MOST_SLOTS_IN_ALL: usize = 80_000;

fn key(colour: usize, name: &str) -> Markup {
    html! { span { svg.key aria-hidden="true" { line class={ "marks cause-" (colour) } x2="26" y1="6" y2="6" {} } (name) } }
}

fn colour(night: &Night, culprit: u32) -> usize {
    let mut coloured = night.culprits.iter().take(COLOURS);
    coloured
        .position(|total| total.id == culprit)
        .unwrap_or(COLOURS)
}

fn legend(night: &Night) -> Markup {
    html! {
        p.legend {
            @for (colour, total) in night.culprits.iter().take(COLOURS).enumerate() { (key(colour, &total.title())) }
            @if night.culprits.len() > COLOURS { (key(COLOURS, "others")) }
        }
    }
}

/// A path for each colour.
fn coloured(class: &str, paths: &[String]) -> Markup {
    html! {
        svg viewBox="0 0 100 100" preserveAspectRatio="none" {
            @for (colour, path) in paths.iter().enumerate().filter(|(_, path)| !path.is_empty()) {
                path class={ (class) " cause-" (colour) } d=(path) {}
            }
        }
    }
}

fn requests(night: &Night, events: &Events, x: &Axis) -> Markup {
    let all = events.requests_drawn.iter().chain(&events.stalls_drawn);
    let y = Axis::log_time(
        all.filter(|dot| dot.length_ns > 0)
            .map(|dot| dot.length_ns as f64)
            .chain([1e6]),
        6,
    );
    let place = |dot: &Dot| {
        let top = if dot.length_ns > 0 {
            100.0 - y.at(dot.length_ns as f64)
        } else {
            0.0
        };
        format!("M{} {top:.1}", x.at(dot.ns as f64))
    };
    // The last colour is for a request that no stall explains.
    let draw = |class, dots: &[Dot], stroke| {
        let mut paths: [String; COLOURS + 2] = Default::default();
        for dot in dots {
            paths[dot.culprit.map_or(COLOURS + 1, |id| colour(night, id))] +=
                &(place(dot) + stroke);
        }
        coloured(class, &paths)
    };
    let marks = [
        draw("marks", &events.stalls_drawn, "V100"),
        draw("marks requests", &events.requests_drawn, "h0"),
    ];

    html! {
        h2 { "Your slow requests, and the stalls" }
        (legend(night))
        div.curves.tall { (chart::figure("How long each took, by the time of day (UTC)", x, &y, marks.into_iter())) }
        p.quiet {
            "Each line is the time lost in a stall or in a run of short waits, and each dot a request, in the colour of what held it up. A small black or white dot is a "
            "request that the machine does not explain. One of unknown duration lies at the top. Where many are close together, only some are drawn."
        }
    }
}

fn slot_of(x: &Axis, ns: i64, slots: usize) -> usize {
    (((ns as f64 - x.low) / (x.high - x.low) * slots as f64) as usize).min(slots - 1)
}

fn lanes(night: &Night, x: &Axis) -> Markup {
    let slots = SLOTS
        .min(MOST_SLOTS_IN_ALL / night.cpus.len().max(1))
        .max(1);
    let mut lanes: BTreeMap<Option<u16>, BTreeMap<usize, &Mark>> = BTreeMap::new();
    lanes.extend(
        night
            .cpus
            .iter()
            .map(|cpu| (Some(*cpu as u16), BTreeMap::new())),
    );
    for mark in &night.marks {
        let longest = lanes
            .entry(mark.cpu)
            .or_default()
            .entry(slot_of(x, mark.start_ns, slots))
            .or_insert(mark);
        if mark.length_ns > longest.length_ns {
            *longest = mark;
        }
    }

    let height = Axis::log_time(night.marks.iter().map(|mark| mark.length_ns as f64), 1);

    let lane = |(cpu, marks): (&Option<u16>, &BTreeMap<usize, &Mark>)| {
        let mut paths: [String; COLOURS + 1] = Default::default();
        for mark in marks.values() {
            let top = 75.0 - 0.7 * height.at(mark.length_ns as f64);
            paths[colour(night, mark.culprit)] +=
                &format!("M{} 95V{top:.0}", x.at(mark.start_ns as f64));
        }
        let longest = marks
            .values()
            .map(|mark| mark.length_ns as f64)
            .reduce(f64::max);
        let elsewhere = if night.is_of_a_service() {
            "elsewhere"
        } else {
            "disk"
        };
        let name = cpu.map_or(elsewhere.into(), |cpu| format!("CPU {cpu}"));
        ladder::rung(
            name,
            x,
            coloured("marks", &paths),
            ladder::figures([time_or_dash(longest)]),
        )
    };

    html! {
        h2 { "Each CPU's stalls" }
        (legend(night))
        div.ladder.lanes {
            (ladder::heading("Time (UTC)", x, &["longest"]))
            @for each in &lanes { (lane(each)) }
        }
        p.quiet {
            "Each mark is a stall, in the colour of its largest cause. Taller is longer. Where several are "
            "close together, only the longest is drawn."
        }
    }
}

fn percentiles(night: &Night, x: &Axis) -> Markup {
    let mut slots: BTreeMap<usize, Vec<&Percentiles>> = BTreeMap::new();
    for interval in &night.percentiles {
        let slot = slot_of(x, interval.start_ns, SLOTS);
        slots.entry(slot).or_default().push(interval);
    }
    let mut points = Vec::new();
    for intervals in slots.values() {
        let each = || intervals.iter();
        let figures = [
            each().map(|one| one.max_ns).fold(1.0, f64::max),
            each().map(|one| one.p99_ns).fold(1.0, f64::max),
            median(each().map(|one| one.p50_ns)).unwrap_or(0.0).max(1.0),
        ];
        points.push((x.at(intervals[0].start_ns as f64), figures));
    }

    let y = Axis::log_time(points.iter().flat_map(|(_, figures)| *figures), 5);
    let curve = |series: usize| {
        let points = points
            .iter()
            .map(|(at, figures)| (*at, y.at(figures[series])));
        chart::curve(&format!("cause-{series}"), points)
    };

    html! {
        h2 { "How late the threads were" }
        p.legend {
            (key(0, "the longest delay on any CPU"))
            (key(1, "the 99th percentile on the worst CPU"))
            (key(2, "the median"))
        }
        div.curves { (chart::figure("The delay of each wake-up, minute by minute (UTC)", x, &y, (0..3).map(curve))) }
    }
}

pub fn draw(night: &Night) -> Markup {
    let (from_ns, to_ns) = night.watched.extent().unwrap_or_default();
    let x = Axis::time_of_day(from_ns as f64, (to_ns as f64).max(from_ns as f64 + 1e9));
    html! {
        @if let Some(events) = night.events.as_ref().filter(|it| it.watched() > 0) { (requests(night, events, &x)) }
        (lanes(night, &x))
        @if night.percentiles.len() > 1 { (percentiles(night, &x)) }
    }
}
