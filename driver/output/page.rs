//! Self-contained pages: no script, and nothing fetched.

use latfloor::term::document::Document;
use latfloor::term::text::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub fn plain_page(title: &str, subtitle: &str, document: &Document) -> String {
    page(title, subtitle, super::html::render(document))
}

/// The templates escape markup. Control characters in a record's text are dealt with here.
pub fn page(title: &str, subtitle: &str, body: Markup) -> String {
    let content = html! {
        title { (title) ": " (subtitle) }
        main {
            h1 { (title) }
            p.lead { (super::html::prose(subtitle)) }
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
