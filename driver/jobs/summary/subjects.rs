//! A record's cases in the order in which they are shown.

use latfloor::record::{Case, Implementation, Record};

/// A case as shown, and the C reference that goes beside it.
pub struct ShownCase<'a> {
    pub case: &'a Case,
    pub reference: Option<&'a Case>,
}

/// Groups the cases by the subject of their probe.
pub fn by_subject(record: &Record) -> Vec<(&str, Vec<ShownCase<'_>>)> {
    let mut subjects: Vec<(&str, Vec<ShownCase>)> = Vec::new();
    for case in &record.cases {
        let is_reference = case.implementation == Implementation::C;
        if is_reference && record.case(&case.id, Implementation::Rust).is_some() {
            continue;
        }
        let line = ShownCase {
            case,
            reference: record
                .case(&case.id, Implementation::C)
                .filter(|_| !is_reference),
        };
        let probe = record
            .probes
            .iter()
            .find(|probe| probe.name == case.probe() && !probe.subject.is_empty());
        let subject = probe.map_or("Other", |probe| &probe.subject);
        match subjects.iter_mut().find(|(listed, _)| *listed == subject) {
            Some((_, lines)) => lines.push(line),
            None => subjects.push((subject, vec![line])),
        }
    }
    subjects
}
