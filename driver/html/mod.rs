//! Self-contained pages: no script, and nothing fetched.

mod axis;
mod chart;
pub mod comparison;
pub mod fleet;
pub mod record;

use latfloor::term::document::{Block, Cell, Document, Row, Table, Tone};

/// Every piece of text from a record goes through here.
fn escape(text: &str) -> String {
    html_escape::encode_quoted_attribute(&latfloor::term::text::printable(text)).into()
}

fn element(tag: &str, cell: &Cell, attributes: &str) -> String {
    let class = match cell.tone {
        Tone::Plain => "",
        Tone::Quiet => " class=quiet",
        Tone::Strong => " class=strong",
        Tone::Good => " class=good",
        Tone::Bad => " class=bad",
    };
    format!("<{tag}{class}{attributes}>{}</{tag}>", escape(&cell.text))
}

fn table(table: &Table) -> String {
    let cells = |tag, cells: &[Cell]| -> String {
        cells
            .iter()
            .zip(&table.columns)
            .map(|(cell, (_, right))| element(tag, cell, if *right { "" } else { " data-left" }))
            .collect()
    };
    let titles: Vec<Cell> = table
        .columns
        .iter()
        .map(|(title, _)| title.into())
        .collect();
    let row = |row: &Row| match row {
        Row::Cells(row) => format!("<tr>{}\n", cells("td", row)),
        Row::Group(title) => format!(
            "<tr><th data-left colspan={}>{}</th>\n",
            titles.len(),
            escape(title)
        ),
        Row::Remark(first, remark) => format!(
            "<tr>{}{}\n",
            cells("td", &[first.into()]),
            element(
                "td",
                remark,
                &format!(" data-left colspan={}", titles.len() - 1)
            )
        ),
    };
    format!(
        "<div class=scroll tabindex=0><table><thead><tr>{}<tbody>{}</table></div>",
        cells("th", &titles),
        table.rows.iter().map(row).collect::<String>()
    )
}

fn render(document: &Document) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("<h2>{}</h2>", escape(text)),
        Block::Paragraph(cell) => element("p", cell, ""),
        Block::Bullets(points) => {
            format!(
                "<ul>{}</ul>",
                points
                    .iter()
                    .map(|point| format!("<li>{}", escape(point)))
                    .collect::<String>()
            )
        }
        Block::Facts(facts) => format!(
            "<dl>{}</dl>",
            facts
                .iter()
                .map(|(name, value)| format!("<dt>{}<dd>{}", escape(name), escape(value)))
                .collect::<String>()
        ),
        Block::Table(rows) => table(rows),
    };
    document.0.iter().map(block).collect::<Vec<_>>().join("\n")
}

fn page(title: &str, subtitle: &str, body: &str) -> String {
    let title = escape(title);
    let subtitle = escape(subtitle);
    let style = include_str!("style.css");
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width,initial-scale=1\">\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n\
         <link rel=icon href=\"data:,\"><title>{title}: {subtitle}</title>\n<style>{style}</style>\n\
         <main><h1>{title}</h1><p class=lead>{subtitle}</p>\n{body}\n<footer>Made by latfloor {}</footer></main></html>\n",
        env!("CARGO_PKG_VERSION"),
    )
}
