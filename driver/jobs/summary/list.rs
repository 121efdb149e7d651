//! The list of cases.

use latfloor::harness::catalogue::Catalogue;
use latfloor::term::document::{Document, Row, Table};

pub fn describe(catalogues: &[Catalogue]) -> Document {
    let mut table = Table::new("Cases", &["case"]);
    for catalogue in catalogues {
        table.rows.push(Row::Group(format!(
            "lat-{}: {}",
            catalogue.probe.name, catalogue.probe.about
        )));
        for case in &catalogue.cases {
            let reference = if case.reference.is_some() { " [C]" } else { "" };
            table.rows.push(Row::Remark(
                case.id.clone(),
                format!("{}{reference}", case.about).into(),
            ));
        }
    }
    let mut document = Document::default();
    document.table(table);
    document.paragraph("[C] marks the cases that have a C reference.");
    document
}
