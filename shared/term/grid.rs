//! A table on a terminal. One that is too wide closes its gaps, then leaves out its optional
//! columns, and then goes on in a second line. No figure is ever split.

use super::document::{Cell, Row, Table, Tone};
use super::screen::Screen;
use super::text::{printable, width, wrap};

const MARGIN: usize = 2;
const MARGIN_OF_A_SECOND_LINE: usize = 6;
/// The last column counts as at most this wide when optional columns are chosen, so that a few long
/// texts do not cost every row a figure.
const ROOM_FOR_LAST_TEXT: usize = 20;

struct Layout {
    /// The width of every column, whether it is shown or not.
    widths: Vec<usize>,
    shown: Vec<usize>,
    gap: usize,
}

impl Layout {
    fn new(table: &Table, room: usize) -> Self {
        let mut widths: Vec<usize> = table
            .columns
            .iter()
            .map(|column| width(&printable(&column.title)))
            .collect();
        for row in &table.rows {
            match row {
                Row::Cells(cells) => {
                    for (most, cell) in widths.iter_mut().zip(cells) {
                        *most = width(&printable(&cell.text)).max(*most);
                    }
                }
                Row::Remark(first, _) => widths[0] = width(&printable(first)).max(widths[0]),
                Row::Group(_) => {}
            }
        }

        let mut layout = Self {
            shown: (0..widths.len()).collect(),
            widths,
            gap: 2,
        };
        let overhang = match table.columns.last().zip(layout.widths.last()) {
            Some((last, width)) if !last.is_aligned_right && !last.is_optional => {
                width.saturating_sub(ROOM_FOR_LAST_TEXT)
            }
            _ => 0,
        };
        if layout.width() > room {
            layout.gap = 1;
        }
        while layout.width() > room + overhang
            && let Some(last) = layout
                .shown
                .iter()
                .rposition(|index| table.columns[*index].is_optional)
        {
            layout.shown.remove(last);
        }
        layout
    }

    fn width(&self) -> usize {
        let with_gaps = self
            .shown
            .iter()
            .map(|index| self.widths[*index] + self.gap);
        MARGIN + with_gaps.sum::<usize>() - self.gap
    }

    fn draw_cells(&self, table: &Table, cells: &[Cell], screen: &mut Screen) {
        let mut line = String::new();
        let mut used = 0;
        for &index in self.shown.iter().filter(|index| **index < cells.len()) {
            let Cell { text, tone } = &cells[index];
            let text = printable(text);
            let padding = self.widths[index] - width(&text);
            let (before, after) = if table.columns[index].is_aligned_right {
                (padding, 0)
            } else {
                (0, padding)
            };

            let mut gap = if used == 0 { MARGIN } else { self.gap };
            if used > 0 && !text.is_empty() && used + gap + before + width(&text) > screen.columns {
                screen.line(&std::mem::take(&mut line));
                used = 0;
                gap = MARGIN_OF_A_SECOND_LINE;
            }
            if used == 0 && gap + before + width(&text) > screen.columns {
                for part in wrap(&text, screen.columns - gap) {
                    screen.line(&(" ".repeat(gap) + &screen.paint(&part, *tone)));
                }
                continue;
            }

            line += &(" ".repeat(gap + before) + &screen.paint(&text, *tone) + &" ".repeat(after));
            used += gap + self.widths[index];
        }
        if used > 0 {
            screen.line(&line);
        }
    }
}

pub fn draw(table: &Table, screen: &mut Screen) {
    let layout = Layout::new(table, screen.columns);
    screen.prose(&table.title, Tone::Strong);
    if table.rows.iter().any(|row| matches!(row, Row::Cells(_))) {
        let titles: Vec<Cell> = table
            .columns
            .iter()
            .map(|column| Tone::Quiet.cell(&column.title))
            .collect();
        layout.draw_cells(table, &titles, screen);
    }

    for row in &table.rows {
        match row {
            Row::Group(title) => screen.prose(title, Tone::Strong),
            Row::Remark(first, remark) => screen.hanging(
                &format!("  {first}"),
                layout.widths[0] + 4,
                &remark.text,
                remark.tone,
            ),
            Row::Cells(cells) => layout.draw_cells(table, cells, screen),
        }
    }

    if !table.legend.is_empty() {
        screen.prose(&table.legend, Tone::Quiet);
    }
    let hidden = (0..table.columns.len()).filter(|index| !layout.shown.contains(index));
    let hidden: Vec<&str> = hidden
        .map(|index| table.columns[index].title.as_str())
        .collect();
    if !hidden.is_empty() {
        screen.prose(
            &format!("Left out at this width: {}.", hidden.join(", ")),
            Tone::Quiet,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::term::document::Document;

    fn drawn(columns: usize) -> String {
        let mut table = Table::new(
            "Title",
            &["case", ">floor", ">cycles?", ">p99", ">max", "verdict"],
        );
        table.row([
            "a/rather-long-name",
            "1.00 µs",
            "1,644,879",
            "12.5 ms",
            "103 ms",
            "within the threshold",
        ]);
        let mut document = Document::default();
        document.table(table);
        document.render(Screen::plain(columns))
    }

    #[test]
    fn a_table_fits_every_width_and_splits_no_figure() {
        for columns in 40..100 {
            let text = drawn(columns);
            assert!(text.lines().all(|line| width(line) <= columns), "{text}");
            for whole in ["1.00 µs", "12.5 ms", "103 ms", "within the threshold"] {
                assert!(text.contains(whole), "{text}");
            }
            assert_ne!(
                text.contains("1,644,879"),
                text.contains("Left out at this width: cycles")
            );
        }
    }

    #[test]
    fn a_column_is_left_out_before_a_row_is_broken() {
        assert!(drawn(74).contains("1,644,879"));
        assert!(drawn(73).contains("1.00 µs 12.5 ms 103 ms within the threshold"));
    }
}
