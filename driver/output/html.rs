//! A document as HTML.

use latfloor::term::document::{Block, Cell, Column, Document, Row, Table, Tone};
use latfloor::term::text::words;
use maud::{Markup, PreEscaped, html};

pub fn class(cell: &Cell) -> Option<&'static str> {
    match cell.tone {
        Tone::Plain => None,
        Tone::Quiet => Some("quiet"),
        Tone::Strong => Some("strong"),
        Tone::Good => Some("good"),
        Tone::Bad => Some("bad"),
    }
}

/// Keeps a browser from breaking a line between a number and its unit, or inside a name such as `wake/pipe-cross`.
pub fn prose(text: &str) -> Markup {
    const LONGEST_KEPT_WHOLE: usize = 30;
    html! {
        @for (position, word) in words(text).iter().enumerate() {
            @if position > 0 { " " }
            @if word.contains([' ', '-', '/']) && word.len() <= LONGEST_KEPT_WHOLE { span.whole { (word) } } @else { (word) }
        }
    }
}

fn row(row: &Row, columns: &[Column]) -> Markup {
    html! {
        tr {
            @match row {
                Row::Cells(cells) => {
                    @for (cell, column) in cells.iter().zip(columns) {
                        td class=[class(cell)] data-left[!column.is_aligned_right] {
                            @if cell.text.contains(" to ") { (prose(&cell.text)) } @else { (cell.text) }
                        }
                    }
                }
                Row::Group(title) => { th data-left colspan=(columns.len()) { (title) } }
                Row::Remark(first, remark) => {
                    td data-left { (first) }
                    td class=[class(remark)] data-left colspan=(columns.len() - 1) { (remark.text) }
                }
            }
        }
    }
}

pub fn table(table: &Table) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table {
                caption { (prose(&table.title)) }
                thead {
                    tr {
                        @for column in &table.columns { th data-left[!column.is_aligned_right] { (column.title) } }
                    }
                }
                tbody { @for each in &table.rows { (row(each, &table.columns)) } }
            }
        }
        @if !table.legend.is_empty() { p.legend-text { (prose(&table.legend)) } }
    }
}

pub fn render(document: &Document) -> Markup {
    html! {
        @for block in &document.0 {
            @match block {
                Block::Heading(text) => { h2 { (prose(text)) } }
                Block::Paragraph(cell) => { p class=[class(cell)] { (prose(&cell.text)) } }
                Block::Bullets(points) => { ul { @for point in points { li { (prose(point)) } } } }
                Block::Facts(facts) => {
                    dl { @for (name, value) in facts { dt { (name) } dd { (prose(value)) } } }
                }
                Block::Chart(markup) => { (PreEscaped(markup)) }
                Block::Table(rows) => { (table(rows)) }
                Block::Command(line) => { pre.scroll tabindex="0" { code { (line) } } }
                Block::Lead(answer) => { section.answer { (render(answer)) } }
            }
        }
    }
}
