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
        let goes_last = |block: &&Block| screen.is_terminal && matches!(block, Block::Lead(_));
        let (last, mut blocks): (Vec<&Block>, Vec<&Block>) = self.0.iter().partition(goes_last);
        blocks.extend(last);

        draw_blocks(&blocks, &mut screen);
        screen.into_text()
    }
}

fn draw_blocks(blocks: &[&Block], screen: &mut Screen) {
    for (index, block) in blocks.iter().enumerate() {
        if index > 0 && !matches!(blocks[index - 1], Block::Heading(_)) {
            screen.line("");
        }
        match block {
            Block::Heading(text) => screen.hanging("", 0, text, Tone::Strong),
            Block::Paragraph(cell) => screen.hanging("", 0, &cell.text, cell.tone),
            Block::Bullets(points) => {
                for point in points {
                    screen.hanging("- ", 2, point, Tone::Plain);
                }
            }
            Block::Facts(facts) => {
                let indent = indent_after(facts.iter().map(|(name, _)| name));
                for (name, value) in facts {
                    screen.hanging(name, indent, value, Tone::Plain);
                }
            }
            Block::Command(line) => screen.line(&format!("  {}", printable(line))),
            Block::Table(table) => grid::draw(table, screen),
            Block::Lead(answer) => draw_blocks(&Vec::from_iter(&answer.0), screen),
            Block::Chart(_) => {}
        }
    }
}

fn indent_after<'a>(names: impl Iterator<Item = &'a String>) -> usize {
    names.map(|name| width(&printable(name))).max().unwrap_or(0) + 2
}
