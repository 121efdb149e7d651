//! A document on a terminal.

use super::document::{Block, Document, Tone};
use super::grid;
use super::screen::Screen;
use super::text::{printable, width};

impl Document {
    pub fn for_terminal(&self) -> String {
        self.render(Screen::of_standard_output())
    }

    pub(super) fn render(&self, mut screen: Screen) -> String {
        self.draw(&mut screen);
        screen.text
    }

    fn draw(&self, screen: &mut Screen) {
        let goes_last = |block: &&Block| screen.is_terminal && matches!(block, Block::Lead(_));
        let (last, first): (Vec<_>, Vec<_>) = self.0.iter().partition(goes_last);

        let mut needs_gap = false;
        for block in first.into_iter().chain(last) {
            if needs_gap {
                screen.line("");
            }
            needs_gap = !matches!(block, Block::Heading(_));

            match block {
                Block::Heading(text) => screen.prose(text, Tone::Strong),
                Block::Paragraph(cell) => screen.prose(&cell.text, cell.tone),
                Block::Bullets(points) => {
                    for point in points {
                        screen.hanging("- ", 2, point, Tone::Plain);
                    }
                }
                Block::Facts(facts) => {
                    let widest = facts.iter().map(|(name, _)| width(&printable(name))).max();
                    for (name, value) in facts {
                        screen.hanging(name, widest.unwrap_or(0) + 2, value, Tone::Plain);
                    }
                }
                Block::Command(line) => screen.line(&format!("  {}", printable(line))),
                Block::Table(table) => grid::draw(table, screen),
                Block::Lead(answer) => answer.draw(screen),
                Block::Chart(_) => {}
            }
        }
    }
}
