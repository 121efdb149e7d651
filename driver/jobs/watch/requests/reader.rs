//! From a file's lines to its requests. The first lines decide how all are read.

use super::durations::DurationField;
use super::fields::{Columns, Fields};
use super::layouts::Layout;
use super::options::{LoggedAt, Options};
use super::written::Written;
use crate::refusal::Checked;
use crate::store::text;
use latfloor::term::text::shorten;
use std::borrow::Cow;
use std::path::Path;

const LINES_SAMPLED: usize = 1000;
const MOST_LINES_BEFORE_A_TIME: u64 = 10_000;
const BYTES_SAMPLED: usize = 1 << 20;
pub(super) const SECOND_NS: i64 = 1_000_000_000;

/// It was logged at some moment from `ns` until one `resolution_ns` later.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Request {
    /// Since 1970.
    pub ns: i64,
    pub resolution_ns: i64,
    pub duration_ns: Option<i64>,
    pub logged_at: LoggedAt,
}

/// How a file was read.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// Where the durations came from.
    pub duration: Option<String>,
    /// A field that may hold them, but has no unit or is in few lines.
    pub unused_field: Option<String>,
    pub logged_at: LoggedAt,
    /// For each thing that lines lacked, how many did, and the first of them.
    pub skipped: Vec<(&'static str, u64, usize)>,
}

impl Reading {
    fn skip(&mut self, lack: &'static str, lines: u64, first: usize) {
        match self.skipped.iter_mut().find(|(known, ..)| *known == lack) {
            Some((_, count, _)) => *count += lines,
            None => self
                .skipped
                .extend((lines > 0).then_some((lack, lines, first))),
        }
    }
}

/// Without a terminal's colours, and with ordinary spaces.
fn plain(text: &str) -> Cow<'_, str> {
    const OTHER_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];
    if text.is_ascii() && !text.contains('\u{1b}') {
        return text.into();
    }
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or_default().to_owned();
    let uncoloured = parts.fold(first, |line, part| {
        line + part.split_once('m').map_or(part, |(_, rest)| rest)
    });
    uncoloured.replace(OTHER_SPACES, " ").into()
}

pub(super) const NO_TIME: &str = "no time in the file's layout";

/// A line with a time, and the lines after it that have none.
#[derive(Default)]
struct Entry {
    number: usize,
    request: Option<Request>,
    further_lines: u64,
    /// Whether those are a part of it, as a stack trace is.
    owns_them: bool,
}

#[derive(Default)]
struct Format<'a> {
    layout: Option<Layout<'a>>,
    columns: Option<Columns>,
    duration: Option<DurationField>,
    /// The most that any time has. Many programs leave out the zeros at the end.
    decimals: usize,
    /// Whether those are always zeros, so that the clock has only seconds.
    is_padded: bool,
}

struct Reader<'a, Take> {
    options: &'a Options,
    watched: (i64, i64),
    take: Take,
    sample: Vec<(usize, String)>,
    format: Format<'a>,
    entry: Entry,
    reading: Reading,
    requests: u64,
}

impl<'a, Take: FnMut(Request)> Reader<'a, Take> {
    /// A bare number within a line is a Unix time only if it is one of about the time that was watched.
    fn is_plausible(&self) -> impl Fn(&Written) -> bool + use<Take> {
        const DAY_NS: i64 = 86_400 * SECOND_NS;
        let (from_ns, to_ns) = self.watched;
        move |written| matches!(written.moment(None, (0, 0)), Ok(Some(ns)) if from_ns - DAY_NS < ns && ns - DAY_NS < to_ns)
    }

    /// Takes a table's heading out of the sample.
    fn choose_format(&mut self, sample: &mut Vec<(usize, String)>) -> Checked {
        let is_plausible = self.is_plausible();
        let given = self.options.time_format.as_deref().map(Layout::given);
        let layout_of = |line: &Fields| match given {
            Some(given) => given.read(line, &is_plausible).map(|_| given),
            None => Layout::of(line, &is_plausible),
        };
        let has_time = |(_, text): &(usize, String)| layout_of(&Fields::new(text, None)).is_some();
        let heading = sample.windows(2).find(|pair| has_time(&pair[1]));
        let heading = heading.filter(|pair| !has_time(&pair[0]) && !pair[1].1.starts_with('{'));
        let columns = heading.and_then(|pair| Columns::of(&pair[0].1, &pair[1].1));
        if let Some(heading) = heading.filter(|_| columns.is_some()).map(|pair| pair[0].0) {
            sample.retain(|(number, _)| *number != heading);
        }

        let lines = Vec::from_iter(
            sample
                .iter()
                .map(|(_, text)| Fields::new(text, columns.as_ref())),
        );
        let Some(layout) = Layout::commonest(lines.iter().filter_map(layout_of)) else {
            return Ok(());
        };
        if given.is_none() && layout.leaves_the_day_in_doubt() {
            return Err(
                "its times have no date, or one whose day and month could be either way round; \
                        give --time-format, such as '%d/%m/%Y %H:%M:%S'"
                    .into(),
            );
        }
        let times = Vec::from_iter(
            lines
                .iter()
                .filter_map(|line| layout.read(line, &is_plausible)),
        );

        let mut duration = self.options.duration.clone();
        let enough = match self.options.slower_than {
            Some(_) => 1,
            None => times.len().div_ceil(5),
        };
        let likeliest = duration
            .is_none()
            .then(|| DurationField::likeliest(&lines, enough));
        match likeliest.transpose()?.flatten() {
            Some((field, true)) => duration = Some(field),
            other => self.reading.unused_field = other.map(|(field, _)| field.name),
        }
        if duration.is_none() && self.options.slower_than.is_some() {
            let advice = match &self.reading.unused_field {
                Some(field) => format!("such as {field}:s or {field}:ms"),
                None => {
                    "with the word before the duration, or last, and :s or :ms if it has no unit"
                        .into()
                }
            };
            return Err(format!(
                "--slower-than needs durations, and no usual field has one with a unit; give --duration, {advice}"
            ));
        }

        let usual = if layout.is_of_the_start() {
            LoggedAt::Start
        } else {
            LoggedAt::End
        };
        self.reading.logged_at = self.options.logged_at.unwrap_or(usual);
        self.reading.duration = duration.as_ref().map(DurationField::to_string);
        self.format = Format {
            layout: Some(layout),
            is_padded: times.len() >= 20 && times.iter().all(Written::is_a_whole_second),
            decimals: times
                .iter()
                .map(|written| written.decimals)
                .max()
                .unwrap_or(0),
            duration,
            columns,
        };
        Ok(())
    }

    fn end_entry(&mut self, next: Entry) {
        let entry = std::mem::replace(&mut self.entry, next);
        if !entry.owns_them {
            self.reading
                .skip(NO_TIME, entry.further_lines, entry.number + 1);
        }
        match entry.request {
            Some(request) if request.duration_ns.is_none() && self.format.duration.is_some() => {
                self.reading.skip("no duration", 1, entry.number);
            }
            Some(request) => {
                self.requests += 1;
                (self.take)(request);
            }
            None => {}
        }
    }

    fn read_line(&mut self, number: usize, text: &str) -> Checked {
        let Format {
            layout,
            columns,
            duration,
            decimals,
            is_padded,
        } = &self.format;
        let line = Fields::new(text, columns.as_ref());
        let duration_ns = duration
            .as_ref()
            .map_or(Ok(None), |field| field.read(&line))?;
        let Some(written) = layout.and_then(|layout| layout.read(&line, &self.is_plausible()))
        else {
            self.entry.further_lines += 1;
            if let Some(request) = &mut self.entry.request {
                // A line that is whole by itself is another request, whose time is damaged.
                let gives_duration =
                    line.named.is_empty() && request.duration_ns.is_none() && duration_ns.is_some();
                request.duration_ns = request
                    .duration_ns
                    .or(duration_ns.filter(|_| gives_duration));
                self.entry.owns_them |= gives_duration || text.starts_with([' ', '\t']);
            }
            return Ok(());
        };

        let resolution_ns = match written.decimals {
            0 if !written.has_seconds() => 60 * SECOND_NS,
            0 => SECOND_NS,
            _ if *is_padded && written.is_a_whole_second() => SECOND_NS,
            own => SECOND_NS / 10_i64.pow(own.max(*decimals).min(3) as u32),
        };
        let ns = written.moment(self.options.zone.as_ref(), self.watched)?;
        self.reading.skip(
            "a time that a change of the clocks leaves in doubt",
            ns.is_none().into(),
            number,
        );
        let logged_at = self.reading.logged_at;
        let request = ns.map(|ns| Request {
            ns,
            resolution_ns,
            duration_ns,
            logged_at,
        });
        self.end_entry(Entry {
            number,
            request,
            ..Entry::default()
        });
        Ok(())
    }

    fn add(&mut self, number: usize, text: &str) -> Checked {
        self.read_line(number, text)
            .map_err(|why| format!("line {number} ({}): {why}", shorten(text, 60)))
    }

    fn read_sample(&mut self) -> Checked {
        let mut sample = std::mem::take(&mut self.sample);
        self.choose_format(&mut sample)?;
        sample
            .iter()
            .try_for_each(|(number, text)| self.add(*number, text))
    }

    fn read_file(mut self, path: &Path) -> Checked<Reading> {
        let mut bytes_sampled = 0;
        let cut = text::each_line(path, |number, text| {
            let text = &*plain(text);
            if self.format.layout.is_some() {
                return self.add(number, text);
            }
            if self.entry.further_lines >= MOST_LINES_BEFORE_A_TIME {
                return Err(format!("up to line {number}, {}", self.has_no_time()));
            }
            if text.trim_matches('\0').contains('\0') {
                return Err(
                    "it is not text; unpack it, unless it is in gzip format, or save it as UTF-8"
                        .into(),
                );
            }
            if number == 1 && (matches!(text, "[" | "{") || text.starts_with("[{")) {
                return Err("it is JSON without a line for each request; jq -c '.[]' makes that of an array, and jq -c . of objects".into());
            }
            bytes_sampled += text.len();
            self.sample.push((number, text.into()));
            if self.sample.len() >= LINES_SAMPLED || bytes_sampled >= BYTES_SAMPLED {
                bytes_sampled = 0;
                self.read_sample()?;
            }
            Ok(())
        })?;
        if let Some(line) = cut {
            return Err(format!("it is cut short at line {line}"));
        }
        if self.format.layout.is_none() {
            self.read_sample()?;
        }
        if self.format.layout.is_none() && self.entry.further_lines > 0 {
            return Err(self.has_no_time());
        }

        self.end_entry(Entry::default());
        match &self.format.duration {
            Some(field) if self.requests == 0 => Err(format!(
                "no line has a duration in {field}; if that has no unit of its own, add one, as in --duration {0}:s or {0}:ms",
                field.name
            )),
            _ => Ok(self.reading),
        }
    }

    fn has_no_time(&self) -> String {
        match &self.options.time_format {
            Some(format) => format!("no line has a time of the form '{format}'"),
            None => "no line has a time in a layout that latfloor knows; give --time-format, such as '%d/%m/%Y %H:%M:%S'".into(),
        }
    }
}

/// Hands over each request. `watched` is from when until when the watch ran, which tells a missing year.
pub fn read(
    path: &Path,
    options: &Options,
    watched: (i64, i64),
    take: impl FnMut(Request),
) -> Checked<Reading> {
    let reader = Reader {
        options,
        watched,
        take,
        sample: Vec::new(),
        format: Format::default(),
        entry: Entry::default(),
        reading: Reading::default(),
        requests: 0,
    };
    reader
        .read_file(path)
        .map_err(|why| format!("--events: can't read {}: {why}", path.display()))
}
