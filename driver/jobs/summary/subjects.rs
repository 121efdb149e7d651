//! A record's cases in the order in which they are shown.

use latfloor::record::{Case, Implementation, Record};

/// A case as shown, and the C reference that goes beside it.
pub struct ShownCase<'a> {
    /// That of its probe.
    pub subject: &'a str,
    pub case: &'a Case,
    pub reference: Option<&'a Case>,
}

/// The cases of one subject stand together.
pub fn by_subject(record: &Record) -> Vec<ShownCase<'_>> {
    let mut lines: Vec<ShownCase> = Vec::new();
    for case in &record.cases {
        let reference = match case.implementation {
            Implementation::Rust => record.case(&case.id, Implementation::C),
            Implementation::C if record.case(&case.id, Implementation::Rust).is_some() => continue,
            Implementation::C => None,
        };
        let mut probes = record.probes.iter();
        let probe = probes.find(|probe| probe.name == case.probe() && !probe.subject.is_empty());
        let subject = probe.map_or("Other", |probe| &probe.subject);

        let last_alike = lines.iter().rposition(|line| line.subject == subject);
        let place = last_alike.map_or(lines.len(), |last| last + 1);
        lines.insert(
            place,
            ShownCase {
                subject,
                case,
                reference,
            },
        );
    }
    lines
}
