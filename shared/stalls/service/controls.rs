//! What a followed process's cgroups can do to it: throttle it, or freeze it.

use crate::stalls::counters::KEPT_FOR_NS;
use crate::system::cgroup::{self, Throttling};
use crate::system::files::Root;
use crate::system::kept_file::KeptFile;
use std::collections::VecDeque;

/// How old the quota's counter may be when a wait begins.
const READ_EVERY_NS: i64 = 100_000_000;

/// Those of all processes that are in the same cgroups.
#[derive(Default)]
pub struct Controls {
    /// The file's name, and the file.
    quota: Option<(String, KeptFile)>,
    /// When it was read and what it said, the oldest first.
    throttled_ns: VecDeque<(i64, i64)>,
    freezers: Vec<KeptFile>,
    /// When they were read, and whether any was freezing.
    frozen: (i64, bool),
}

impl Controls {
    /// A quota may be set at any time, so this is done again and again.
    pub fn find(&mut self, root: &Root, pid: u32) {
        let open = |file: &String| KeptFile::open(root.path(file));
        let process = pid.to_string();
        self.freezers = Vec::from_iter(cgroup::freezers(root, &process).iter().filter_map(open));

        let file = Throttling::file_of(root, &process);
        if file.as_ref() != self.quota.as_ref().map(|(known, _)| known) {
            self.quota = file.and_then(|file| Some((file.clone(), open(&file)?)));
            self.throttled_ns.clear();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.quota.is_none() && self.freezers.is_empty()
    }

    pub fn is_frozen(&mut self, now_ns: i64) -> bool {
        if self.frozen.0 != now_ns {
            let says_so = |file: &KeptFile| file.read(|text| Some(cgroup::is_frozen(text)));
            self.frozen = (
                now_ns,
                self.freezers.iter().any(|it| says_so(it) == Some(true)),
            );
        }
        self.frozen.1
    }

    /// Reads the quota's counter, if a wait has just ended or the last reading is old.
    pub fn read_quota(&mut self, now_ns: i64, after_a_wait: bool) {
        let age_ns = self
            .throttled_ns
            .back()
            .map_or(i64::MAX, |(at_ns, _)| now_ns - at_ns);
        if age_ns == 0 || age_ns < READ_EVERY_NS && !after_a_wait {
            return;
        }
        let ms = self
            .quota
            .as_ref()
            .and_then(|(_, file)| file.read(cgroup::throttled_ms));
        self.throttled_ns
            .extend(ms.map(|ms| (now_ns, (ms * 1e6) as i64)));
        while self
            .throttled_ns
            .get(1)
            .is_some_and(|(at_ns, _)| *at_ns < now_ns - KEPT_FOR_NS)
        {
            self.throttled_ns.pop_front();
        }
    }

    /// The most of the time since then that it can have been throttled for. The counter grows when a throttling ends.
    pub fn throttled_since(&self, from_ns: i64) -> i64 {
        let readings = self.throttled_ns.iter().rev();
        let steps = readings.clone().zip(readings.skip(1));
        let since = steps.take_while(|((at_ns, _), _)| *at_ns > from_ns);
        since
            .map(|((at_ns, after_ns), (_, before_ns))| (after_ns - before_ns).min(at_ns - from_ns))
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_throttling_that_ended_as_a_wait_began_does_not_explain_that() {
        let controls = Controls {
            throttled_ns: [(0, 500), (100, 570), (125, 570)].into(),
            ..Controls::default()
        };
        assert_eq!(
            [28, 98, 110].map(|from| controls.throttled_since(from)),
            [70, 2, 0]
        );
    }
}
