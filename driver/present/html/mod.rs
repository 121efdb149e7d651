//! Self-contained pages: no script, and nothing fetched.

mod axis;
pub mod campaign;
mod causes;
mod chart;
pub mod comparison;
mod document;
pub mod experiments;
pub mod fleet;
pub mod history;
mod ladder;
pub mod limits;
mod matrix;
pub mod night;
pub mod record;
mod sweep;
mod witnesses;

use latfloor::term::document::Document;
use latfloor::term::text::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// A page with no charts.
pub fn plain_page(title: &str, subtitle: &str, document: &Document) -> String {
    page(title, subtitle, document::render(document))
}

/// The templates escape markup. Control characters in a record's text are dealt with here.
fn page(title: &str, subtitle: &str, body: Markup) -> String {
    let content = html! {
        title { (title) ": " (subtitle) }
        main {
            h1 { (title) }
            p.lead { (document::prose(subtitle)) }
            (body)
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
