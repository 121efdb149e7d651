//! A watch's log: JSON Lines, which are only ever appended.

use super::lines::{FORMAT, Header, Line};
use super::outlet::Destination;
use crate::refusal::{Checked, cannot, newer_format};
use crate::store::logs::is_log;
use crate::store::save::is_stream;
use crate::store::{date, text};
use latfloor::term::{self, units::plural};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const BEGINNING: &str = r#"{"type":"watch","format":"#;

/// Whether the paths are logs. They are either all logs, or none is.
pub fn are_logs(paths: &[PathBuf]) -> Checked<bool> {
    let (logs, others): (Vec<&PathBuf>, Vec<&PathBuf>) =
        paths.iter().partition(|path| is_log(path));
    // Rotation leaves an empty log behind.
    let is_empty = |path: &&PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0)
    };
    match logs
        .first()
        .zip(others.into_iter().find(|path| !is_empty(path)))
    {
        Some((log, other)) => Err(format!(
            "{} is a watch's log and {} is not; give either logs or records",
            log.display(),
            other.display()
        )),
        None => Ok(!logs.is_empty()),
    }
}

#[derive(serde::Deserialize)]
struct Outline<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    format: Option<u64>,
}

/// The outer error is a line that is damaged. `None` is for a kind of line from a later release.
fn parse(text: &str) -> serde_json::Result<Checked<Option<Line>>> {
    let outline: Outline = serde_json::from_str(text)?;
    Ok(Ok(Some(match (&*outline.kind, outline.format) {
        ("watch", Some(newer)) if newer > FORMAT.into() => {
            return Ok(Err(newer_format(newer, FORMAT.into())));
        }
        ("watch", _) => Line::Watch(serde_json::from_str(text)?),
        ("stall", _) => Line::Stall(serde_json::from_str(text)?),
        ("storm", _) => Line::Storm(serde_json::from_str(text)?),
        ("waits", _) => Line::Waits(serde_json::from_str(text)?),
        ("interval", _) => Line::Interval(serde_json::from_str(text)?),
        ("missed", _) => Line::Missed(serde_json::from_str(text)?),
        _ => return Ok(Ok(None)),
    })))
}

/// Hands over each line. One that is damaged, as the last is after a crash, is left out with a warning.
/// Returns how many were.
pub fn read(path: &Path, mut take: impl FnMut(Line) -> Checked) -> Checked<u64> {
    let mut damaged = 0;
    let mut first_damaged = None;
    let read = text::each_line(path, |number, text| match parse(text.trim_start()) {
        Ok(line) => line?
            .map_or(Ok(()), &mut take)
            .map_err(|why| format!("line {number}: {why}")),
        Err(_) => {
            damaged += 1;
            first_damaged.get_or_insert(number);
            // Another log may have been joined to the end of one that was cut short.
            match text.rfind(BEGINNING).map(|start| parse(&text[start..])) {
                Some(Ok(header)) => header?.map_or(Ok(()), &mut take),
                _ => Ok(()),
            }
        }
    });
    if let Some(number) = read.map_err(|why| format!("can't read {}: {why}", path.display()))? {
        damaged += 1;
        first_damaged.get_or_insert(number);
    }

    if let Some(number) = first_damaged {
        term::note(&format!(
            "warning: left out {} of {}, cut short or damaged; the first is line {number}",
            plural(damaged, "line"),
            path.display()
        ));
    }
    Ok(damaged)
}

/// A log that is being written. It follows its path when the file is moved away or emptied.
struct LogFile {
    path: PathBuf,
    file: File,
    /// Each new file begins with this again.
    header: Option<Box<Header>>,
}

/// The log holds the names of programs, so others may not read it.
fn open_for_appending(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o640)
        .open(path)
}

/// A watch begins every file with its header, even if it got no further than this.
fn begins_as_a_log(path: &Path) -> bool {
    let mut head = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(BEGINNING.len() as u64).read_to_end(&mut head));
    read.is_err() || BEGINNING.as_bytes().starts_with(&head)
}

pub fn open(path: &Path) -> Checked<Destination> {
    if is_stream(path) {
        // Opening a FIFO waits for its reader, so that is left to the outlet's thread.
        let path = path.to_owned();
        let mut stream = None;
        return Ok(Box::new(move |line| {
            let file = match &mut stream {
                Some(file) => file,
                None => stream.insert(File::options().append(true).open(&path)?),
            };
            file.write_all(line.to_json().as_bytes())
        }));
    }
    let mut log = LogFile::open(path)?;
    Ok(Box::new(move |line| log.append(line)))
}

impl LogFile {
    fn open(path: &Path) -> Checked<Self> {
        let ending = path.extension().unwrap_or_default();
        if ["gz", "xz", "zst", "bz2", "zip"]
            .iter()
            .any(|packed| ending.eq_ignore_ascii_case(packed))
        {
            return Err(format!(
                "{} is named as a compressed file, and a watch writes plain text; name another file",
                path.display()
            ));
        }
        if !begins_as_a_log(path) {
            return Err(format!(
                "{} exists, and is not a log that a watch can add to; name another file",
                path.display()
            ));
        }
        let file = open_for_appending(path).map_err(cannot("write", path))?;
        Ok(Self {
            path: std::path::absolute(path).unwrap_or(path.into()),
            file,
            header: None,
        })
    }

    fn follow_rotation(&mut self) -> io::Result<()> {
        let ours = self.file.metadata()?;
        let is_ours =
            |named: std::fs::Metadata| (named.dev(), named.ino()) == (ours.dev(), ours.ino());
        if !self.path.metadata().is_ok_and(is_ours) {
            self.file = open_for_appending(&self.path)?;
        }
        Ok(())
    }

    /// Writes the line whole, or not at all.
    fn append(&mut self, line: &Line) -> io::Result<()> {
        self.follow_rotation()?;
        let state = self.file.metadata()?;
        let mut text = line.to_json();
        if let Line::Watch(header) = line {
            self.header = Some(header.clone());
        } else if let Some(header) = self.header.clone().filter(|_| state.len() == 0) {
            text.insert_str(0, &Line::Watch(header).to_json());
        }

        let told_until = match line {
            Line::Stall(stall) => Some(stall.start.clone()),
            Line::Interval(it) => {
                date::ns_since_1970(&it.start).map(|ns| date::utc(ns + it.length_ns as i64, 3))
            }
            _ => None,
        };
        if let Some(header) = self.header.as_mut().filter(|_| told_until.is_some()) {
            header.resumed = told_until;
        }

        // An earlier watch may have been killed in the middle of a line.
        let mut last = [b'\n'];
        if state.len() > 0
            && self.file.read_exact_at(&mut last, state.len() - 1).is_ok()
            && last != [b'\n']
        {
            text.insert(0, '\n');
        }
        self.file.write_all(text.as_bytes()).inspect_err(|_| {
            let _ = self.file.set_len(state.len());
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::watch::lines::Stall;

    fn kinds(path: &Path) -> (String, u64) {
        let mut kinds = String::new();
        let note = |line| {
            kinds.push(if matches!(line, Line::Watch(_)) {
                'w'
            } else {
                's'
            });
            Ok(())
        };
        let damaged = read(path, note).unwrap();
        (kinds, damaged)
    }

    #[test]
    fn a_log_goes_on_after_a_cut_line_a_move_and_a_truncation() {
        let folder = tempfile::tempdir().unwrap();
        let [path, moved] = ["log", "log.1"].map(|name| folder.path().join(name));
        std::fs::write(&path, r#"{"type":"watch","format":1,"sta"#).unwrap();
        let stall = Line::Stall(Stall::default());

        let mut log = LogFile::open(&path).unwrap();
        log.append(&Line::Watch(Box::default())).unwrap();
        log.append(&stall).unwrap();
        std::fs::rename(&path, &moved).unwrap();
        log.append(&stall).unwrap();
        assert_eq!(
            [kinds(&moved), kinds(&path)],
            [("ws".into(), 1), ("ws".into(), 0)]
        );

        std::fs::write(&path, "").unwrap();
        log.append(&stall).unwrap();
        assert_eq!(kinds(&path), ("ws".into(), 0));
    }

    #[test]
    fn a_later_kind_of_line_is_passed_over_and_a_later_format_refused() {
        assert_eq!(parse(r#"{"type":"weather"}"#).unwrap(), Ok(None));
        assert!(
            parse(r#"{"type":"watch","format":2}"#)
                .unwrap()
                .unwrap_err()
                .contains("newer")
        );
    }
}
