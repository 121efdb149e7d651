//! Was it the machine, and who? The fields that are not skipped are the keys of `events` in `report --json`.

use crate::jobs::watch::lines::{Header, Priority};
use crate::jobs::watch::requests::Reading;
use crate::store::date::long_time;
use latfloor::record::CauseKind;
use latfloor::term::document::{Document, Tone};
use latfloor::term::units::{count, plural, thousands, time};
use serde::Serialize;

pub const SIGNIFICANT: f64 = 0.01;
/// Fewer coincidences than this show nothing, however rare the stalls.
const LEAST_BURSTS: u64 = 3;
/// The shares of the requests from which it was the machine, and up to which it was not.
const MOST: f64 = 0.75;
const FEW: f64 = 0.1;
const CULPRITS_SHOWN: usize = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Machine,
    Partly,
    NotMachine,
    #[default]
    Unknown,
}

/// How much of the truth the logs can hold.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Coverage {
    #[default]
    Whole,
    /// Some of the service's threads or cgroups could not be seen.
    Partial,
    /// They are of several machines, or only some are of a service.
    Mixed,
}

/// A cause, with the requests in which it took more time than any other.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Holder {
    pub kind: CauseKind,
    pub name: String,
    pub events: u64,
    pub lost_ns: u64,
    /// That of its total.
    #[serde(skip)]
    pub id: u32,
}

/// A request or a stall in the chart.
#[derive(Debug, Clone, Copy)]
pub struct Dot {
    pub ns: i64,
    /// 0 if it is unknown.
    pub length_ns: i64,
    pub culprit: Option<u32>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Events {
    pub verdict: Verdict,
    pub reason: &'static str,
    pub count: u64,
    /// Those at times for which the log has no stalls one by one. They count in nothing below.
    pub unwatched: u64,
    pub in_stall: u64,
    pub behind_own_threads: u64,
    /// The others of which the machine may have taken much, though that can't be shown.
    pub in_doubt: u64,
    pub by_chance: f64,
    /// The chance of so many bursts or more in stalls, if the two had nothing to do with each other.
    pub p: f64,
    /// The one with the most requests first.
    pub culprits: Vec<Holder>,
    pub skipped_lines: u64,
    /// The requests that were left out for being fast.
    pub faster: u64,

    #[serde(skip)]
    pub slower_than_ns: i64,
    #[serde(skip)]
    pub were_picked: bool,
    /// Requests that end at about one moment, or in one stall, are one piece of evidence.
    #[serde(skip)]
    pub bursts: u64,
    #[serde(skip)]
    pub bursts_in_stall: u64,
    #[serde(skip)]
    pub share_at_other_end: f64,
    /// Whether much of the service ran in threads too brief for their waits to be read.
    #[serde(skip)]
    pub misses_waits: bool,
    /// Whether the thread that was held must have served most of the requests.
    #[serde(skip)]
    pub has_one_thread: bool,
    #[serde(skip)]
    pub fitting_shift_ns: Option<i64>,
    /// Those whose times are whole seconds.
    #[serde(skip)]
    pub coarse: u64,
    /// The sums of the logarithms of the durations: of the others, and of those that are `in_stall`.
    #[serde(skip)]
    pub log_durations: [f64; 2],
    #[serde(skip)]
    pub reading: Reading,
    #[serde(skip)]
    pub requests_drawn: Vec<Dot>,
    #[serde(skip)]
    pub stalls_drawn: Vec<Dot>,
}

impl Events {
    pub fn watched(&self) -> u64 {
        self.count - self.unwatched
    }

    fn has_durations(&self) -> bool {
        self.reading.duration.is_some()
    }

    fn is_coarse(&self) -> bool {
        2 * self.coarse > self.watched()
    }

    /// A watch's own threads also wait for the service, and can't tell it from another program.
    fn may_be_the_service(&self, header: &Header) -> bool {
        let mut of_programs = self
            .culprits
            .iter()
            .filter(|it| it.kind == CauseKind::Task)
            .map(|it| it.events);
        match header.priority {
            _ if !header.followed.is_empty() => false,
            Priority::Idle => 2 * of_programs.sum::<u64>() >= self.in_stall,
            Priority::Normal => {
                of_programs.any(|events| events as f64 >= MOST * self.in_stall as f64)
            }
        }
    }

    /// Whether the requests that the machine held up are so much slower than the rest that those may be the usual ones.
    fn may_hold_fast_requests(&self) -> bool {
        let [others, held] = self.log_durations;
        let gap = held / self.in_stall as f64 - others / (self.watched() - self.in_stall) as f64;
        !self.were_picked && gap > 2_f64.ln()
    }

    /// By how much the file's times seem to be off, if stalls explain few requests as they stand.
    fn suspected_shift_ns(&self) -> Option<i64> {
        let are_few = (self.in_stall as f64) < MOST / 2.0 * self.watched() as f64;
        self.fitting_shift_ns.filter(|_| are_few)
    }

    /// The verdict, and the sentence that gives it.
    pub fn judge(&self, header: &Header, coverage: Coverage) -> (Verdict, &'static str) {
        use Verdict::{Machine, NotMachine, Partly, Unknown};
        let share_of = |requests: u64| requests as f64 / self.watched() as f64;
        let share = share_of(self.in_stall);
        let chance = self.by_chance / self.watched() as f64;
        let possible_share = share_of(self.in_stall + self.in_doubt);
        let is_followed = !header.followed.is_empty();
        let main_kind = self.culprits.first().map(|culprit| culprit.kind);

        // A stall of the service itself within a request is a cause, and any other only a coincidence until it is
        // repeated. But a thread in the background may be held for much of the time, other than by what holds all threads.
        let is_beyond_chance = self.p < SIGNIFICANT && self.bursts_in_stall >= LEAST_BURSTS;
        let is_direct = self.has_durations()
            && !self.is_coarse()
            && (is_followed || main_kind == Some(CauseKind::Stopped))
            && (matches!(main_kind, Some(CauseKind::Stopped | CauseKind::Throttled))
                || self.has_one_thread
                || 2.0 * chance < share);
        let proven_share = match (is_direct, is_beyond_chance) {
            (true, _) => share,
            (false, true) => (share - chance) / (1.0 - chance),
            (false, false) => 0.0,
        };
        let most_in_doubt = if self.has_durations() {
            1.0 - MOST
        } else {
            FEW
        };
        let is_cleared = is_followed && share <= FEW && possible_share <= most_in_doubt;
        let fits_other_end = self.share_at_other_end >= MOST.max(share.max(chance) + 0.25);

        match proven_share {
            _ if self.count == 0 => (Unknown, "The file of events has no slow request."),
            _ if self.watched() == 0 => (
                Unknown,
                "None of your requests is from the time that was watched. Check their dates and their time zone.",
            ),
            _ if coverage == Coverage::Mixed => (
                Unknown,
                "These logs can't be held against one file of requests. Report each watch by itself.",
            ),
            FEW.. if !is_direct && self.may_be_the_service(header) => (
                Unknown,
                "Your slow requests came with stalls, but the program behind those may be your own service.",
            ),
            MOST.. if 4 * self.bursts_in_stall >= self.bursts => (Machine, "It was the machine."),
            _ if self.has_durations() && fits_other_end => (
                Unknown,
                "Stalls would explain your slow requests if the times in the file marked the other end of each. Try --logged-at start, or end.",
            ),
            _ if self.suspected_shift_ns().is_some() => (
                Unknown,
                "Stalls would explain your slow requests if all their times were moved by the same amount.",
            ),
            _ if proven_share > FEW => (Partly, "It was partly the machine."),
            _ if self.may_hold_fast_requests() => (
                Unknown,
                "Stalls came with the slowest of your requests, but the file seems to hold fast ones too. Say which are slow with --slower-than.",
            ),
            _ if is_cleared && self.misses_waits => (
                Unknown,
                "Few or none of your slow requests came with a stall, but the watch misses the waits of the service's short-lived threads or processes, and so can't rule out the machine.",
            ),
            _ if is_cleared && coverage == Coverage::Whole => {
                (NotMachine, "It was not the machine.")
            }
            _ if chance > 0.5 => (
                Unknown,
                "Stalls were so frequent that most requests would meet one anyway, so they can't be shown to explain the slow ones.",
            ),
            _ if is_followed && self.has_durations() && share <= FEW && !is_cleared => (
                Unknown,
                "The machine took a part of many of your slow requests: too little to explain them, but too much to rule it out.",
            ),
            _ if share > FEW => (
                Unknown,
                "Too few of your slow requests came with a stall, at different times, to rule out chance.",
            ),
            _ => (
                Unknown,
                "Few or none of your slow requests came with a stall, but this watch and this file can't rule out the machine.",
            ),
        }
    }

    /// `names` are those of the culprits, in order.
    fn who(&self, names: &[String]) -> String {
        let mut parts = Vec::from_iter(
            names
                .iter()
                .zip(&self.culprits)
                .take(CULPRITS_SHOWN)
                .map(|(name, it)| (name.as_str(), it.events)),
        );
        let others: u64 = self
            .culprits
            .iter()
            .skip(CULPRITS_SHOWN)
            .map(|it| it.events)
            .sum();
        parts.extend((others > 0).then_some(("other causes", others)));

        let is_proven = self.verdict != Verdict::Unknown && self.has_durations();
        let mut text = format!("Of {}, ", plural(self.watched(), "slow request"));
        if !is_proven {
            text += &format!(
                "{} came with a stall, where {} would by chance",
                thousands(self.in_stall),
                count(self.by_chance)
            );
        } else if parts.is_empty() {
            text += "the machine held up none";
        }
        for (rank, (name, events)) in parts.iter().enumerate() {
            let events = thousands(*events);
            let and = if rank + 1 == parts.len() { "and " } else { "" };
            text += &match (rank, is_proven) {
                (0, true) => format!("{name} held up {events}"),
                (0, false) => format!(": {events} with {name}"),
                (_, true) => format!(", {and}{name} held up {events}"),
                (_, false) => format!(", {and}{events} with {name}"),
            };
        }
        text + "."
    }

    fn findings(&self, names: &[String], is_followed: bool) -> String {
        let mut sentences = vec![self.who(names)];
        if self.behind_own_threads > 0 {
            sentences.push(format!(
                "In {} the service waited for its own threads.",
                thousands(self.behind_own_threads)
            ));
        }
        if self.in_doubt > 0 && is_followed && self.has_durations() {
            sentences.push(format!(
                "In {} of the others the machine may have taken over a quarter of the time, but can't be shown to have taken 40 %.",
                thousands(self.in_doubt)
            ));
        }
        let rest = self.watched() - self.in_stall - self.behind_own_threads - self.in_doubt;
        let is_sure = self.verdict != Verdict::Unknown && !self.misses_waits;
        if rest > 0 && is_followed && self.has_durations() && is_sure {
            sentences.push(format!(
                "In {} the machine took little or no time, which leaves the service's own code and what the watch can't \
                 see: waits for its locks or for other servers, and delays on the way to it.",
                thousands(rest)
            ));
        }
        if 2 * self.bursts_in_stall < self.in_stall {
            sentences.push(format!(
                "The requests with a stall came in bursts, at {}.",
                plural(self.bursts_in_stall, "moment")
            ));
        }
        sentences.join(" ")
    }

    fn what_would_settle_it(&self, is_followed: bool) -> Vec<String> {
        let mut steps = Vec::new();
        if let Some(ns) = self.suspected_shift_ns() {
            steps.push(format!(
                "Check the zone, and that both logs go by one clock. The requests would fit if they were about {} {}.",
                long_time(ns.abs() as f64),
                if ns < 0 { "earlier" } else { "later" }
            ));
        }
        if !is_followed {
            steps.push("Watch with --pid and your service's PID. Only that sees its own waits, its quota and its freezes.".into());
        }
        steps.extend(match &self.reading.unused_field {
            _ if self.has_durations() => None,
            Some(field) => Some(format!("If the field '{field}' is a request's duration, give it with its unit, as in --duration {field}:ms.")),
            None => Some("Log each request's duration, or name its field with --duration. A request that ends long after its stall is not matched without it.".into()),
        });
        if self.is_coarse() {
            steps.push("Log times to the millisecond. With whole seconds, a stall anywhere in that second counts.".into());
        }
        steps
    }

    /// How the file was read, and what was left out.
    fn account(&self) -> String {
        let mut sentences = Vec::new();
        if let Some(field) = &self.reading.duration {
            let end = self.reading.logged_at;
            sentences.push(format!(
                "Durations are from {field}, and a line's time is taken as its request's {end}."
            ));
            let advice = if self.were_picked {
                ""
            } else {
                "; --slower-than sets that limit"
            };
            sentences.push(format!(
                "It leaves out {} of up to {}{advice}.",
                plural(self.faster, "request"),
                time(self.slower_than_ns as f64)
            ));
        } else if self.count == 0 && self.reading.skipped.is_empty() {
            sentences.push("The file is empty.".into());
        } else {
            sentences.push(
                "Each line with a time is taken as a slow request, of unknown duration.".into(),
            );
        }
        if self.unwatched > 0 {
            sentences.push(format!(
                "It leaves out {} from times when the watch was not running, or had too many stalls to list.",
                plural(self.unwatched, "request")
            ));
        }
        for (lack, lines, first) in &self.reading.skipped {
            sentences.push(format!(
                "It skipped {} with {lack}; the first is line {first}.",
                plural(*lines, "line")
            ));
        }
        sentences.join(" ")
    }

    pub fn describe(&self, document: &mut Document, names: &[String], is_followed: bool) {
        document.paragraph(Tone::Strong.cell(self.reason));
        if self.watched() > 0 {
            document.paragraph(self.findings(names, is_followed));
            document.list(
                "What would settle it",
                self.what_would_settle_it(is_followed),
            );
        }
        document.paragraph(Tone::Quiet.cell(self.account()));
    }
}
