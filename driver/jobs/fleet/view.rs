//! A fleet.

use super::{FEWEST_HOSTS, FiguresByCase, Fleet, FleetCase, HostGroup, Member};
use crate::figure::series::SeriesBasis;
use crate::machine::facts::Facts;
use crate::output::json;
use latfloor::record::Kind;
use latfloor::statistics::sorting::Sorting;
use latfloor::term::document::{Cell, Column, Document, Table, Tone};
use latfloor::term::summary::{machine, mitigated};
use latfloor::term::text::bounded_name;
use latfloor::term::units::{number, plural, some_of, time, time_or_dash};

const HOSTS_IN_GRID: usize = 6;
const OUTLIERS_LISTED: usize = 30;

/// What was done to the run on purpose, which may be why it stands out.
fn conditions(member: &Member) -> Vec<String> {
    let load = member
        .load
        .as_ref()
        .map(|load| format!("beside a {load} load"));
    let mitigations = mitigated(&member.host).map(|on| format!("with {on} mitigated"));
    load.into_iter().chain(mitigations).collect()
}

fn machine_and_conditions(member: &Member) -> String {
    let mut parts = vec![machine(&member.host)];
    parts.extend(conditions(member));
    parts.join(", ")
}

pub fn as_json(fleet: &Fleet) -> String {
    let mut object = serde_json::json!(fleet);
    object["skipped"] =
        crate::output::left_out::describe(&fleet.unreadable, &fleet.excluded).into();
    for (position, member) in fleet.hosts.iter().enumerate() {
        let entry = &mut object["hosts"][position];
        entry["machine"] = machine(&member.host).into();
        entry["conditions"] = conditions(member).into();
    }
    json::line(&object)
}

pub fn cell(host: &Member, case: &FleetCase) -> Cell {
    let id = &case.id;
    let figures = match case.basis {
        SeriesBasis::Floor => &host.floor,
        SeriesBasis::P50 | SeriesBasis::TimeLost => &host.p50,
    };
    match (figures.get(id), host.outliers.get(id)) {
        (Some(ns), Some(ratio)) if *ratio > 1.0 => Tone::Bad.cell(format!("▲ {}", time(*ns))),
        (Some(ns), Some(_)) => Tone::Good.cell(format!("▼ {}", time(*ns))),
        (Some(ns), None) => time(*ns).into(),
        (None, _) if host.failed.iter().any(|failed| failed == id) => Tone::Bad.cell("failed"),
        (None, outlier) => match host.p50.get(id) {
            Some(ns) if outlier > Some(&1.0) => Tone::Bad.cell(format!("▲ ({})", time(*ns))),
            Some(ns) => Tone::Quiet.cell(format!("({})", time(*ns))),
            None => "-".into(),
        },
    }
}

fn basis(fleet: &Fleet) -> String {
    let by_p50 = fleet
        .cases
        .iter()
        .filter(|case| case.basis == SeriesBasis::P50);
    let by_p50: Vec<String> = by_p50.map(|case| case.id.clone()).collect();
    if by_p50.len() == fleet.cases.len() {
        return "p50s".into();
    }

    let mut text = "floors, which are medians with the CPU core to itself".to_owned();
    if !by_p50.is_empty() {
        text += &format!(", but p50s for {}", some_of(&by_p50));
    }
    text + ". Where a host lacks the floor, its p50 stands in brackets, and is compared with the others' \
            p50s"
}

/// Formats the ratios, starting with the one that is furthest from 1.
fn ratios(mut figures: Vec<(String, f64)>) -> Vec<String> {
    figures.order_by(|(_, a), (_, b)| b.ln().abs().total_cmp(&a.ln().abs()));
    figures
        .into_iter()
        .map(|(title, ratio)| format!("{title} {}×", number(ratio)))
        .collect()
}

fn facts(facts: &Facts) -> String {
    // These explain the most, and many others follow from them.
    const FIRST: [&str; 5] = [
        "cpu",
        "kernel",
        "hypervisor",
        "microcode",
        "vulnerabilities",
    ];
    let mut all: Vec<(&String, &String)> = facts.iter().collect();
    all.order_by_key(|(key, _)| {
        FIRST
            .iter()
            .position(|first| key.starts_with(first))
            .unwrap_or(FIRST.len())
    });
    some_of(&Vec::from_iter(
        all.iter()
            .map(|(key, value)| format!("{key} is \"{value}\"")),
    ))
}

fn titled(figures: &FiguresByCase) -> Vec<(String, f64)> {
    figures.clone().into_iter().collect()
}

fn outlier(host: &Member, fleet: &Fleet) -> String {
    let mut figures = titled(&host.outliers);
    // A tail is not listed when the whole case is already an outlier.
    for (id, ratio) in host
        .tail_outliers
        .iter()
        .filter(|(id, _)| !host.outliers.contains_key(*id))
    {
        let is_time_lost = fleet
            .cases
            .iter()
            .any(|case| case.id == *id && case.kind == Kind::Interruptions);
        figures.push((
            format!("{id} {}", if is_time_lost { "time lost" } else { "p99" }),
            *ratio,
        ));
    }
    let (slower, faster): (Vec<_>, Vec<_>) =
        figures.into_iter().partition(|(_, ratio)| *ratio > 1.0);
    let mut worse: Vec<String> = host
        .failed
        .iter()
        .map(|id| format!("{id} failed"))
        .collect();
    worse.extend(ratios(slower));

    let sides = [worse, ratios(faster)].map(|side| some_of(&side));
    let sides: Vec<String> = sides.into_iter().filter(|side| !side.is_empty()).collect();
    let mut text = format!("{}: {}.", host.name, sides.join("; but faster in "));
    if !host.own_facts.is_empty() {
        text += &format!(" Only on this host, {}.", facts(&host.own_facts));
    }
    text
}

fn group((number, group): (usize, &HostGroup)) -> String {
    let mut text = format!(
        "Group {number}, with {}: {}.",
        plural(group.hosts.len() as u64, "host"),
        some_of(&group.hosts)
    );
    text += &if group.facts.is_empty() {
        " No recorded fact sets it apart.".into()
    } else {
        format!(" On these hosts, {}.", facts(&group.facts))
    };

    let (slower, faster): (Vec<_>, Vec<_>) = titled(&group.differences)
        .into_iter()
        .partition(|(_, ratio)| *ratio > 1.0);
    for (word, figures) in [("Slower", slower), ("Faster", faster)]
        .into_iter()
        .filter(|(_, figures)| !figures.is_empty())
    {
        text += &format!(" {word} than group 1 in {}.", some_of(&ratios(figures)));
    }
    text
}

pub fn overview(fleet: &Fleet) -> Document {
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
            ". That is too few for one to stand out; use latfloor compare.".into()
        }
        0 => ". None stands out from those like it.".into(),
        _ => format!(
            ". Some stand out: {} slower than the others, and {} only faster.",
            slower.len(),
            faster.len()
        ),
    };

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
    document.list(
        "Left out",
        crate::output::left_out::describe(&fleet.unreadable, &fleet.excluded),
    );
    document
}

pub fn legend(fleet: &Fleet) -> Document {
    let mut document = Document::default();
    document.paragraph(Tone::Quiet.cell(format!(
        "Figures are {}; ▲ marks a slow outlier, and ▼ a fast one.",
        basis(fleet)
    )));
    document
}

/// Empty for a fleet without groups.
pub fn group_medians(fleet: &Fleet) -> Document {
    let mut table = Table::new(
        "Each group's median floor, or p50 where a fifth of the hosts lack one",
        &["case"],
    );
    table.columns.extend(
        (1..=fleet.groups.len()).map(|number| Column::of_figures(&format!("group {number}"))),
    );
    for case in &fleet.cases {
        let median = |group: &HostGroup| {
            let text = time_or_dash(group.medians.get(&case.id).copied());
            match group.differences.get(&case.id) {
                Some(ratio) if *ratio > 1.0 => Tone::Bad.cell(text),
                Some(_) => Tone::Good.cell(text),
                None => text.into(),
            }
        };
        table.row(
            [bounded_name(&case.id).into()]
                .into_iter()
                .chain(fleet.groups.iter().map(median)),
        );
    }

    let mut document = Document::default();
    if !fleet.groups.is_empty() {
        document.table(table);
    }
    document
}

/// Paths are shown only on the terminal, because the other formats are often posted in public.
pub fn describe(fleet: &Fleet, with_paths: bool) -> Document {
    const ALWAYS_SHOWN: usize = 2;
    let shown = &fleet.hosts[..fleet.hosts.len().min(HOSTS_IN_GRID)];
    let mut grid = Table::new("Cases against hosts", &["case", ">median"]);
    for (position, host) in shown.iter().enumerate() {
        grid.columns.push(Column {
            is_optional: position >= ALWAYS_SHOWN,
            ..Column::of_figures(&bounded_name(&host.name))
        });
    }
    for case in &fleet.cases {
        let first = [
            bounded_name(&case.id).into(),
            Tone::Strong.cell(time(case.median)),
        ];
        grid.row(
            first
                .into_iter()
                .chain(shown.iter().map(|host| cell(host, case))),
        );
    }

    let introduce = |host: &Member| {
        let mut text = machine_and_conditions(host);
        text.extend(host.group.map(|number| format!("; group {number}")));
        text.extend((with_paths && host.was_renamed).then(|| format!("; in {}", host.file)));
        (host.name.clone(), text)
    };
    let mut document = Document::default();
    document.lead_with(overview(fleet));
    document.facts(shown.iter().map(introduce));
    document.table(grid);
    document.append(legend(fleet));
    if shown.len() < fleet.hosts.len() {
        document.paragraph(Tone::Quiet.cell(format!(
            "These are the {HOSTS_IN_GRID} most unusual hosts; --html and --json have all."
        )));
    }
    document.append(group_medians(fleet));
    document
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::specimen::record;
    use std::path::Path;

    #[test]
    fn a_load_or_a_mitigation_is_shown_beside_the_machine() {
        let mut loaded = record([]);
        assert!(conditions(&Member::new(Path::new("quiet"), loaded.clone())).is_empty());
        loaded.run.get_or_insert_default().load = Some("cpu".into());
        loaded
            .host
            .process
            .speculation
            .insert("store-bypass".into(), "on".into());
        let setting = machine_and_conditions(&Member::new(Path::new("loaded"), loaded));
        assert!(
            setting.ends_with(", beside a cpu load, with store-bypass mitigated"),
            "{setting}"
        );
    }
}
