//! The prices of mitigations.

use crate::analyse::mitigations::{Price, RebootOnly};
use latfloor::record::Host;
use latfloor::term::document::Document;

pub fn heading(price: &Price) -> String {
    format!("The price of {}", price.name)
}

pub fn reboot_only(host: &Host, entries: &[RebootOnly]) -> Document {
    let mut document = Document::default();
    document.heading(
        "Active mitigations that only a reboot can price, and the boot parameter that turns each \
         off",
    );
    if entries.is_empty() {
        document.paragraph(if host.vulnerabilities.is_empty() {
            "Unknown: the kernel's list can't be read."
        } else {
            "None."
        });
    } else {
        document.facts(entries.iter().flat_map(|entry| {
            [
                (entry.name.clone(), entry.parameter.clone()),
                (String::new(), format!("now: {}", entry.status)),
            ]
        }));
        document.paragraph(
            "Some mitigations stand in for others, and stay on while another needs them; \
             mitigations=off turns off all.",
        );
    }
    document
}

pub fn describe(host: &Host, prices: &[Price], entries: &[RebootOnly]) -> Document {
    let mut document = Document::default();
    document.facts([("machine", latfloor::term::summary::machine(host))]);
    for price in prices {
        document.heading(heading(price));
        if let Some(reason) = &price.reason {
            document.paragraph(format!("Not measured: {reason}."));
        }
        if let Some(comparison) = &price.comparison {
            document.append(super::comparison::describe(comparison));
        }
    }
    document.append(reboot_only(host, entries));
    if prices.len() > 1 {
        document.list(
            "In short",
            prices.iter().filter_map(|price| {
                Some(format!(
                    "{}: {}",
                    price.name,
                    price.comparison.as_ref()?.summary
                ))
            }),
        );
    }
    document
}
