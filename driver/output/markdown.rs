//! A document as GitHub-flavoured Markdown.

use latfloor::term::document::{Block, Cell, Document, Row, Table, Tone};
use latfloor::term::text::printable;

const MOST_ROWS_UNFOLDED: usize = 15;

/// Keeps text from becoming markup, HTML, a link or a mention.
fn escape(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::new();
    let text = text.trim_start();
    let mut previous = ' ';
    for (position, c) in text.char_indices() {
        let next = text[position + c.len_utf8()..]
            .chars()
            .next()
            .unwrap_or(' ');
        let starts_list = next == ' '
            && position + 1 < text.len()
            && (position == 0 && "+-".contains(c)
                || ".)".contains(c) && text[..position].bytes().all(|byte| byte.is_ascii_digit()));
        let starts_link = c == ':' && next == '/' || c == '.' && text[..position].ends_with("www");
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '@' => escaped += "@&#8203;",
            '_' if previous.is_alphanumeric() && next.is_alphanumeric() => escaped.push(c),
            _ if starts_list || starts_link || "\\`*_[]|~#$!".contains(c) => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
        previous = c;
    }
    escaped
}

fn styled(cell: &Cell) -> String {
    let stands_out =
        matches!(cell.tone, Tone::Strong | Tone::Good | Tone::Bad) && !cell.text.trim().is_empty();
    if stands_out {
        format!("**{}**", escape(cell.text.trim()))
    } else {
        escape(&cell.text)
    }
}

fn table(table: &Table) -> String {
    let line = |mut cells: Vec<String>| {
        cells.resize(table.columns.len(), String::new());
        format!("| {} |\n", cells.join(" | "))
    };
    let mut text = line(
        table
            .columns
            .iter()
            .map(|column| escape(&column.title))
            .collect(),
    );
    text += &line(
        table
            .columns
            .iter()
            .map(|column| {
                if column.is_aligned_right {
                    "--:"
                } else {
                    "---"
                }
                .into()
            })
            .collect(),
    );
    for row in &table.rows {
        text += &line(match row {
            Row::Group(title) => vec![styled(&Tone::Strong.cell(title))],
            Row::Cells(cells) => cells.iter().map(styled).collect(),
            Row::Remark(first, remark) => vec![escape(first), styled(remark)],
        });
    }
    text
}

fn titled_table(rows: &Table) -> String {
    if rows.rows.len() <= MOST_ROWS_UNFOLDED {
        return format!("### {}\n\n{}", escape(&rows.title), table(rows));
    }
    // Inside its tag the title is HTML, where a backslash escapes nothing.
    let title = maud::html! { (printable(&rows.title)) }
        .into_string()
        .replace('@', "@&#8203;");
    format!(
        "<details>\n<summary>{title}</summary>\n\n{}\n</details>\n",
        table(rows)
    )
}

/// A fact with no name goes on from the one before.
fn facts(facts: &[(String, String)]) -> String {
    let mut bullets: Vec<String> = Vec::new();
    for (name, value) in facts {
        match bullets.last_mut().filter(|_| name.is_empty()) {
            Some(bullet) => *bullet += &format!("; {}", escape(value)),
            None => bullets.push(format!(
                "- {} {}",
                styled(&Tone::Strong.cell(name)),
                escape(value)
            )),
        }
    }
    bullets.into_iter().map(|bullet| bullet + "\n").collect()
}

pub fn render(document: &Document) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("### {}\n", escape(text)),
        Block::Paragraph(cell) => styled(cell) + "\n",
        Block::Bullets(points) => points
            .iter()
            .map(|point| format!("- {}\n", escape(point)))
            .collect(),
        Block::Facts(all) => facts(all),
        Block::Table(rows) if rows.legend.is_empty() => titled_table(rows),
        Block::Table(rows) => format!("{}\n{}\n", titled_table(rows), escape(&rows.legend)),
        Block::Command(line) => format!("    {}\n", printable(line)),
        Block::Lead(answer) => render(answer),
        Block::Chart(_) => String::new(),
    };
    let mut text = String::new();
    for next in document.0.iter().map(block) {
        // Two lists in a row would run together as one.
        let follows_a_list = text
            .lines()
            .last()
            .is_some_and(|line: &str| line.starts_with("- "));
        if follows_a_list && next.starts_with("- ") {
            text += "\n---\n";
        }
        if !text.is_empty() {
            text.push('\n');
        }
        text += &next;
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_stays_text() {
        assert_eq!(
            super::escape("- a|b <i> [x](http://y) *z* tsx_async\n"),
            r"\- a\|b &lt;i&gt; \[x\](http\://y) \*z\* tsx_async\\n"
        );
    }
}
