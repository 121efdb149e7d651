//! Self-contained pages: no script, and nothing fetched.

use super::html::{prose, render};
use super::report::{Form, Report};
use latfloor::term::text::printable;
use maud::{DOCTYPE, PreEscaped, html};

/// The templates escape markup. Control characters in a record's text are dealt with here.
pub fn of(report: &impl Report) -> String {
    let (title, subtitle) = report.title();
    let content = html! {
        title { (title) ": " (subtitle) }
        main {
            h1 { (title) }
            p.lead { (prose(&subtitle)) }
            (render(&report.document(Form::Page)))
            footer { "Made by latfloor " (env!("CARGO_PKG_VERSION")) }
        }
    };
    let policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width,initial-scale=1";
            meta http-equiv="Content-Security-Policy" content=(policy);
            link rel="icon" href="data:,";
            style { (PreEscaped(include_str!("style.css"))) }
            (PreEscaped(printable(&content.into_string())))
        }
    };
    page.into_string() + "\n"
}
