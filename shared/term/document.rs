//! The content of an output, apart from its format. Each renderer escapes the text itself, so that
//! no view has to remember to.

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Quiet,
    Strong,
    Good,
    Bad,
}

#[derive(Debug, Clone, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

impl Tone {
    pub fn cell(self, text: impl Into<String>) -> Cell {
        Cell {
            text: text.into(),
            tone: self,
        }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Tone::Plain.cell(text)
    }
}

#[derive(Debug, Clone)]
pub enum Row {
    Group(String),
    Cells(Vec<Cell>),
    /// A first cell, and a sentence across the other columns.
    Remark(String, Cell),
}

#[derive(Debug, Clone)]
pub struct Column {
    pub title: String,
    pub is_aligned_right: bool,
    /// Whether a narrow terminal may do without it.
    pub is_optional: bool,
}

impl Column {
    pub fn of_figures(title: &str) -> Self {
        Self {
            title: title.into(),
            is_aligned_right: true,
            is_optional: false,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Table {
    pub title: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// How to read it, which goes right below it.
    pub legend: String,
}

impl Table {
    /// A column that starts with `>` is aligned right, and one that ends in `?` is optional.
    pub fn new(title: impl Into<String>, columns: &[&str]) -> Self {
        let column = |marked: &&str| Column {
            title: marked.trim_start_matches('>').trim_end_matches('?').into(),
            is_aligned_right: marked.starts_with('>'),
            is_optional: marked.ends_with('?'),
        };
        Self {
            title: title.into(),
            columns: columns.iter().map(column).collect(),
            rows: Vec::new(),
            legend: String::new(),
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows
            .push(Row::Cells(cells.into_iter().map(Into::into).collect()));
    }

    pub fn group(&mut self, title: impl Into<String>) {
        self.rows.push(Row::Group(title.into()));
    }

    pub fn remark(&mut self, first: impl Into<String>, sentence: impl Into<Cell>) {
        self.rows.push(Row::Remark(first.into(), sentence.into()));
    }
}

#[derive(Debug, Clone)]
pub enum Block {
    Heading(String),
    Paragraph(Cell),
    Bullets(Vec<String>),
    Facts(Vec<(String, String)>),
    Table(Table),
    /// A line for a shell. It is never wrapped, so that it can be pasted.
    Command(String),
    /// The main result. It comes first in a file or a page, but last on a terminal, where the end
    /// of the output is what stays in view.
    Lead(Document),
    /// Markup, which only a page shows.
    Chart(String),
}

#[derive(Debug, Clone, Default)]
pub struct Document(pub Vec<Block>);

impl Document {
    pub fn led_by(answer: Self) -> Self {
        Self(vec![Block::Lead(answer)])
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Block::Heading(text.into()));
    }

    pub fn paragraph(&mut self, text: impl Into<Cell>) {
        self.0.push(Block::Paragraph(text.into()));
    }

    /// A heading and its points, if there are any.
    pub fn list(&mut self, heading: &str, points: impl IntoIterator<Item = String>) {
        let points: Vec<String> = points.into_iter().collect();
        if !points.is_empty() {
            self.heading(heading);
            self.0.push(Block::Bullets(points));
        }
    }

    /// Names and their values, if there are any.
    pub fn facts(
        &mut self,
        facts: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) {
        let owned = facts
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        let facts = Vec::from_iter(owned);
        if !facts.is_empty() {
            self.0.push(Block::Facts(facts));
        }
    }

    pub fn command(&mut self, line: impl Into<String>) {
        self.0.push(Block::Command(line.into()));
    }

    /// A table, if it has any rows.
    pub fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.0.push(Block::Table(table));
        }
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// `markup` is not escaped again, so it must come from a template.
    pub fn chart(&mut self, markup: impl Into<String>) {
        self.0.push(Block::Chart(markup.into()));
    }
}
