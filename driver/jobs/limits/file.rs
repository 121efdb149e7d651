//! Reading a limits file.

use crate::refusal::Checked;
use crate::store::text;
use std::ops::Range;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const MOST_BYTES: usize = 128 << 10;

/// A rule or an option, and where the user wrote it.
pub struct Declaration {
    pub text: String,
    pub place: String,
}

/// What the file says, before its rules and options are checked against the probes.
#[derive(Default)]
pub struct Written {
    pub rules: Vec<Declaration>,
    /// Each as `PROBE.OPTION=VALUE`.
    pub options: Vec<Declaration>,
}

struct LimitsFile<'a> {
    name: &'a str,
    text: &'a str,
}

impl LimitsFile<'_> {
    /// The name of the file, with the number and the text of the line, to begin a message.
    fn place(&self, span: Range<usize>) -> String {
        let before = self.text.get(..span.start).unwrap_or(self.text);
        let index = before.matches('\n').count();
        let line = self.text.lines().nth(index).unwrap_or_default().trim();
        format!(
            "{}, line {} ({})",
            self.name,
            index + 1,
            latfloor::term::text::shorten(line, 120)
        )
    }

    fn fault<T>(&self, span: Range<usize>, why: &str) -> Checked<T> {
        Err(format!("{}: {why}", self.place(span)))
    }

    /// A character that was lost in decoding does no harm in a comment, but here it is needed.
    fn declaration(&self, text: String, span: Range<usize>) -> Checked<Declaration> {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return self.fault(
                span,
                "a character here is not UTF-8; save the file as UTF-8, or write us for µs",
            );
        }
        Ok(Declaration {
            text,
            place: self.place(span),
        })
    }

    fn rules(&self, value: &Spanned<DeValue>) -> Checked<Vec<Declaration>> {
        let rule = |item: &Spanned<DeValue>| match item.get_ref() {
            DeValue::String(text) => self.declaration(text.to_string(), item.span()),
            _ => self.fault(item.span(), "max must be a list of rules in quotes"),
        };
        match value.get_ref() {
            DeValue::Array(items) => items.iter().map(rule).collect(),
            _ => Ok(vec![rule(value)?]),
        }
    }

    /// `name` is the keys that lead to `value`, with dots between.
    fn options(
        &self,
        name: &str,
        value: &Spanned<DeValue>,
        found: &mut Vec<Declaration>,
    ) -> Checked {
        let text = match value.get_ref() {
            DeValue::Table(table) => {
                for (key, value) in table {
                    let name = format!("{name}.{}", key.get_ref());
                    self.options(name.trim_start_matches('.'), value, found)?;
                }
                return Ok(());
            }
            DeValue::String(text) if name.contains('.') => text.to_string(),
            DeValue::Integer(number) if name.contains('.') => number.to_string(),
            _ => {
                return self.fault(
                    value.span(),
                    "under [set], write PROBE.OPTION = VALUE, such as fsync.size = 2300",
                );
            }
        };
        found.push(self.declaration(format!("{name}={text}"), value.span())?);
        Ok(())
    }

    fn parse(&self) -> Checked<Written> {
        let table = DeTable::parse(self.text).or_else(|error| {
            let mut why = format!("it is not TOML: {}", error.message());
            // Text that is copied from a web page brings these, and they look like ordinary spaces.
            if self.text.contains('\u{a0}') {
                why += "; the file has no-break spaces, which TOML does not take for spaces";
            }
            self.fault(error.span().unwrap_or_default(), &why)
        })?;
        let mut written = Written::default();
        for (key, value) in table.get_ref() {
            match key.get_ref().as_ref() {
                "max" => written.rules = self.rules(value)?,
                "set" => self.options("", value, &mut written.options)?,
                other => {
                    return self.fault(
                        key.span(),
                        &format!("there is no key '{other}'; choose from max, set"),
                    );
                }
            }
        }

        if written.rules.is_empty() {
            return Err(format!(
                "{} has no rule; write max = [\"fsync/append.p99 < 10ms\"], above any [set]",
                self.name
            ));
        }
        Ok(written)
    }
}

pub fn read(path: &Path) -> Checked<Written> {
    let name = path.to_string_lossy();
    let unreadable = |why: String| format!("can't read {name}: {why}");
    let bytes = text::bytes_of(path).map_err(unreadable)?;
    if bytes.len() > MOST_BYTES {
        return Err(unreadable("it is larger than the limit of 128 KiB".into()));
    }
    let text = text::decode(&bytes);
    text::refuse_zero_bytes(&text).map_err(unreadable)?;

    let file = LimitsFile {
        name: &name,
        text: &text,
    };
    file.parse()
}
