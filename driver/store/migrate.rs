//! Filling in what a record from an earlier release leaves to be inferred.

use latfloor::record::{Kind, Record};

pub fn bring_up_to_date(record: &mut Record) {
    for case in &mut record.cases {
        // The first release did not save the kind of a case. In its records, only a case that
        // measures interruptions has `lost_ns`.
        let mut per_cpu = case.stalls.iter().flat_map(|stalls| &stalls.per_cpu);
        if per_cpu.any(|cpu| cpu.lost_ns.is_some()) {
            case.kind = Kind::Interruptions;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_releases_interruptions_get_their_kind() {
        let mut record: Record = serde_json::from_str(crate::specimen::REAL).unwrap();
        bring_up_to_date(&mut record);
        record.cases.retain(|case| case.kind != Kind::Latency);
        let ids: Vec<&str> = record.cases.iter().map(|case| &*case.id).collect();
        assert_eq!(ids, ["jitter/gaps"]);
    }
}
