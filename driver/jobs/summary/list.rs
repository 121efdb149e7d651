//! The list of cases.

use crate::output::report::{Form, Report};
use latfloor::harness::catalogue::Catalogue;
use latfloor::term::document::{Document, Table};

impl Report for Vec<Catalogue> {
    fn title(&self) -> (&'static str, String) {
        ("Cases", String::new())
    }

    fn document(&self, _: Form) -> Document {
        let mut table = Table::new("Cases", &["case"]);
        for Catalogue { probe, cases, .. } in self {
            table.group(format!("lat-{}: {}", probe.name, probe.about));
            for case in cases {
                let reference = if case.reference.is_some() { " [C]" } else { "" };
                table.remark(&case.id, case.about.clone() + reference);
            }
        }

        let mut document = Document::default();
        document.table(table);
        document.paragraph("[C] marks the cases that have a C reference.");
        document
    }
}
