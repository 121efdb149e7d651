//! A record's cases in the order in which they are shown.

use latfloor::record::{Case, Implementation, Record};
use latfloor::statistics::sorting::grouped;

/// A case as shown, and the C reference that goes beside it.
pub struct ShownCase<'a> {
    /// That of its probe.
    pub subject: &'a str,
    pub case: &'a Case,
    pub reference: Option<&'a Case>,
}

/// The cases of one subject stand together.
pub fn by_subject(record: &Record) -> Vec<ShownCase<'_>> {
    let mut lines = Vec::new();
    for case in &record.cases {
        let reference = match case.implementation {
            Implementation::Rust => record.case(&case.id, Implementation::C),
            Implementation::C if record.case(&case.id, Implementation::Rust).is_some() => continue,
            Implementation::C => None,
        };
        let mut probes = record.probes.iter();
        let probe = probes.find(|probe| probe.name == case.probe() && !probe.subject.is_empty());
        let subject = probe.map_or("Other", |probe| &probe.subject);
        lines.push(ShownCase {
            subject,
            case,
            reference,
        });
    }
    let groups = grouped(lines, |line| line.subject).into_iter();
    groups.flat_map(|(_, lines)| lines).collect()
}
