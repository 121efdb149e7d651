//! Passing what the collector observes to the screen, the log, the metrics and the user's command.

use super::collector::Collector;
use super::hook::Hook;
use super::lines::{Header, Line, Stall};
use super::metrics::Metrics;
use super::outlet::Outlet;
use super::parts::Parts;
use crate::store::date::long_time;
use latfloor::system::exit::Exit;
use latfloor::system::signals;
use latfloor::term;
use latfloor::term::units::plural;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// It is this precisely that the end of the command for a stall is known.
const WAIT_BESIDE_A_COMMAND: Duration = Duration::from_millis(10);
/// The command for the last stall may be saving a trace, and gets this long to finish.
const TIME_FOR_LAST_COMMAND: Duration = Duration::from_secs(60);

/// Standard output. It has a descriptor of its own, so that a write that blocks holds no lock.
pub fn screen(mut form: impl FnMut(&Line) -> String + Send + 'static) -> io::Result<Outlet> {
    let mut file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    Outlet::start(Box::new(move |line| file.write_all(form(line).as_bytes())))
}

/// A write would tell too, but the next stall may be hours away.
fn has_lost_its_reader() -> bool {
    let output = io::stdout();
    let mut polled = [PollFd::new(&output, PollFlags::empty())];
    let _ = poll(&mut polled, Some(&Timespec::default()));
    polled[0]
        .revents()
        .intersects(PollFlags::ERR | PollFlags::HUP)
}

#[derive(Default)]
pub struct Reporter {
    pub screen: Option<Outlet>,
    pub is_json: bool,
    pub log: Option<Outlet>,
    pub metrics: Option<Metrics>,
    pub hook: Option<Hook>,
    pub stop_after: Option<u64>,
    /// Whether anything is written elsewhere than to standard output.
    pub has_other_use: bool,
    pub parts: Parts,
    pub watched_ns: u64,
    pub stalls: u64,
    pub longest: Option<Stall>,
}

impl Reporter {
    fn write(&mut self, line: &Line) {
        if let (Line::Missed(_), Some(metrics)) = (line, &mut self.metrics) {
            metrics.missed += 1;
        }
        for outlet in self.screen.iter().chain(&self.log) {
            outlet.send(line);
        }
    }

    fn has_enough_stalls(&self) -> bool {
        self.stop_after.is_some_and(|most| self.stalls >= most)
    }

    fn count(&mut self, part: Stall) {
        let whole = self.parts.add(&part);
        let is_new = !whole.continued;
        if is_new && self.has_enough_stalls() {
            self.parts.unfinished.retain(|(stall, _)| *stall != whole);
            return;
        }
        self.stalls += u64::from(is_new);
        if let Some(metrics) = &mut self.metrics {
            metrics.add(&part, &whole);
        }
        if !part.is_in_storm {
            self.write(&Line::Stall(part.clone()));
            if let Some(hook) = self.hook.as_mut().filter(|_| is_new) {
                hook.run(&part);
            }
        }
        if self
            .longest
            .as_ref()
            .is_none_or(|longest| longest.length_ns < whole.length_ns)
        {
            self.longest = Some(whole);
        }
    }

    fn pass_on(&mut self, lines: Vec<Line>) {
        for line in lines {
            if let Line::Interval(interval) = &line {
                self.watched_ns += interval.length_ns;
            }
            match line {
                Line::Stall(part) => self.count(part),
                other => self.write(&other),
            }
        }
        if let Some(hook) = &mut self.hook {
            hook.poll();
            for trouble in std::mem::take(&mut hook.troubles) {
                self.write(&trouble);
            }
        }
        if let Some(metrics) = &mut self.metrics {
            metrics.update_file();
        }
    }

    /// Goes on for `length`, or until there is a reason to stop, and then closes every output.
    pub fn follow(mut self, mut collector: Collector, header: Header, length: Duration) -> Exit {
        let began = Instant::now();
        self.write(&Line::Watch(header.into()));
        while began.elapsed() < length
            && signals::interruption().is_none()
            && !self.has_enough_stalls()
            && !collector.is_done()
            && (self.has_other_use || !has_lost_its_reader())
        {
            let left = length.saturating_sub(began.elapsed());
            let command = self.hook.as_ref().and_then(Hook::running);
            collector.evidence.note_command(command);
            let longest = command.map_or(LONGEST_WAIT, |_| WAIT_BESIDE_A_COMMAND);
            self.pass_on(collector.collect(left.min(longest)));
        }
        self.pass_on(collector.finish());

        if let Some(hook) = &mut self.hook {
            hook.finish(signals::interruption().map_or(TIME_FOR_LAST_COMMAND, |_| LONGEST_WAIT));
            self.pass_on(Vec::new());
        }

        let exit = match signals::interruption() {
            _ if self.has_enough_stalls() => Exit::Regression,
            Some(signal) => Exit::Interrupted { signal },
            None => Exit::Measured,
        };
        exit.or(self.close())
    }

    /// Flushes every output, and says which of them lost its last lines.
    fn close(self) -> Exit {
        let mut exit = Exit::Measured;
        if let Some(Err(why)) = self.log.map(Outlet::finish) {
            exit = term::fail(&format!("the log lacks its last lines: {why}"));
        }
        if let Some(Err(why)) = self.metrics.map(Metrics::finish) {
            exit = term::fail(&why);
        }
        match self.screen.map(Outlet::finish) {
            Some(Err(why)) => term::fail(&format!("the output lacks its last lines: {why}")),
            Some(Ok(())) if !self.is_json => {
                let mut closing = format!(
                    "\nThe watch saw {} in {}.",
                    plural(self.stalls, "stall"),
                    long_time(self.watched_ns as f64)
                );
                if let Some(stall) = self.longest {
                    let length = long_time(stall.length_ns as f64);
                    closing += &format!(" The longest was {length}, at {}.", stall.start);
                }
                exit.or(term::print(&(closing + "\n")))
            }
            _ => exit,
        }
    }
}
