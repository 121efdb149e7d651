//! A fleet's groups and outliers, in words.

use super::{FEWEST_HOSTS, FiguresByCase, Fleet, HostGroup, Member, charts, grids};
use crate::jobs::compare::view::listed;
use crate::machine::facts::Facts;
use crate::output::report::{Form, Report};
use latfloor::record::Kind;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Document, Tone};
use latfloor::term::units::{number, plural, some_of};

const OUTLIERS_LISTED: usize = 30;

/// "Slower in ..." and "Faster in ...", each starting with the ratio that is furthest from 1. `than` completes both.
fn ratios(figures: &FiguresByCase, than: &str) -> String {
    let mut figures = Vec::from_iter(figures);
    figures.order_by_number(|(_, ratio)| -ratio.ln().abs());

    let mut text = String::new();
    for (word, is_slower) in [("Slower", true), ("Faster", false)] {
        let side = figures
            .iter()
            .filter(|(_, ratio)| (**ratio > 1.0) == is_slower);
        if let Some(sizes) =
            listed(side.map(|(title, ratio)| format!("{title} {}×", number(**ratio))))
        {
            text += &format!(" {word}{than} in {sizes}.");
        }
    }
    text
}

fn facts(facts: &Facts) -> Option<String> {
    // These explain the most, and many others follow from them.
    const FIRST: [&str; 5] = [
        "cpu",
        "kernel",
        "hypervisor",
        "microcode",
        "vulnerabilities",
    ];
    let mut all = Vec::from_iter(facts);
    all.order_by_key(|(key, _)| {
        FIRST
            .iter()
            .take_while(|first| !key.starts_with(*first))
            .count()
    });
    listed(
        all.iter()
            .map(|(key, value)| format!("{key} is \"{value}\"")),
    )
}

fn outlier(host: &Member, fleet: &Fleet) -> String {
    let mut figures = host.outliers.clone();
    for case in &fleet.cases {
        // A tail is not listed when the whole case is already an outlier.
        if let Some(ratio) = host.tail_outliers.get(&case.id)
            && !host.outliers.contains_key(&case.id)
        {
            let tail = if case.kind == Kind::Latency {
                "p99"
            } else {
                "time lost"
            };
            figures.insert(format!("{} {tail}", case.id), *ratio);
        }
    }

    let mut text = format!("{}:", host.name);
    if !host.failed.is_empty() {
        text += &format!(" {} failed.", some_of(&host.failed));
    }
    text += &ratios(&figures, "");
    text.extend(facts(&host.own_facts).map(|facts| format!(" Only on this host, {facts}.")));
    text
}

fn group((number, group): (usize, &HostGroup)) -> String {
    let facts = match facts(&group.facts) {
        Some(facts) => &format!("On these hosts, {facts}"),
        None => "No recorded fact sets it apart",
    };
    format!(
        "Group {number}, with {}: {}. {facts}.{}",
        plural(group.hosts.len() as u64, "host"),
        some_of(&group.hosts),
        ratios(&group.differences, " than group 1")
    )
}

fn overview(fleet: &Fleet) -> Document {
    let (slower, faster): (Vec<&Member>, Vec<&Member>) = fleet
        .hosts
        .iter()
        .filter(|host| host.stands_out())
        .partition(|host| host.is_worse());
    let mut verdict = format!(
        "This fleet has {}",
        plural(fleet.hosts.len() as u64, "host")
    );
    if !fleet.groups.is_empty() {
        verdict += &format!(", which fall into {} groups", fleet.groups.len());
    }
    verdict += &match slower.len() + faster.len() {
        _ if fleet.hosts.len() < FEWEST_HOSTS => {
            ". That is too few for one to stand out; use --brief or latfloor compare.".into()
        }
        0 => ". None stands out from those like it.".into(),
        _ => format!(
            ". Some stand out: {} slower than the others, and {} only faster.",
            slower.len(),
            faster.len()
        ),
    };

    if let [only] = &fleet.hosts[..] {
        verdict = format!(
            "These records are {} of one machine, in one boot. Use --brief for its headline figures, and latfloor history to \
             follow it over time.",
            plural(only.runs as u64, "run")
        );
    }

    let mut document = Document::default();
    document.paragraph(Tone::Strong.cell(verdict));
    document.list("Groups", (1..).zip(&fleet.groups).map(group));
    let median = if fleet.groups.is_empty() {
        "the fleet's median"
    } else {
        "their group's median"
    };
    for (word, hosts) in [("Slower", slower), ("Faster", faster)] {
        let more = hosts
            .get(OUTLIERS_LISTED..)
            .filter(|rest| !rest.is_empty())
            .map(|rest| format!("and {} more, which --json lists", rest.len()));
        document.list(
            &format!("{word} than {median}"),
            hosts
                .iter()
                .take(OUTLIERS_LISTED)
                .map(|host| outlier(host, fleet))
                .chain(more),
        );
    }
    document.list("Left out", fleet.skipped.clone());
    document
}

impl Report for Fleet {
    fn title(&self) -> (&'static str, String) {
        let hosts = plural(self.hosts.len() as u64, "host");
        ("Latency floor of a fleet", hosts)
    }

    fn document(&self, form: Form) -> Document {
        let mut document = Document::led_by(overview(self));
        grids::hosts_and_cases(self, &mut document, form);
        if !self.groups.is_empty() {
            document.table(grids::group_medians(self));
        }
        if form.has_charts() {
            document.chart(charts::ranges(self));
        }
        document
    }
}
