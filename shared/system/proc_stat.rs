//! `/proc/stat`: how each CPU has spent its time since boot, and the machine's totals.

use super::files::{Root, field};

/// The file at one moment. Where it can't be read, every answer is `None`.
#[derive(Default)]
pub struct ProcStat(pub String);

/// These move in steps of 10 ms.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CpuTimes {
    /// In tasks and in interrupts.
    pub busy_ms: f64,
    pub in_interrupts_ms: f64,
    /// It ran no task, because it was idle or stolen.
    pub unused_ms: f64,
    /// `None` if that has never been any, which is how a hypervisor that reports none looks.
    pub steal_ms: Option<f64>,
}

impl ProcStat {
    pub fn read(root: &Root) -> Self {
        Self(root.text("proc/stat").unwrap_or_default())
    }

    pub fn cpu(&self, cpu: usize) -> Option<CpuTimes> {
        self.times(&format!("cpu{cpu}"))
    }

    /// The line `cpu` has the sum of all CPUs.
    pub fn times(&self, line: &str) -> Option<CpuTimes> {
        let ms_per_tick = 1e3 / rustix::param::clock_ticks_per_second() as f64;
        let mut columns = [0.0; 8];
        for (ms, ticks) in columns.iter_mut().zip(field(&self.0, line)?.split(' ')) {
            *ms = ticks.parse::<u64>().ok()? as f64 * ms_per_tick;
        }

        let [user, nice, system, idle, waiting, hard, soft, stolen] = columns;
        Some(CpuTimes {
            busy_ms: user + nice + system + hard + soft,
            in_interrupts_ms: hard + soft,
            unused_ms: idle + waiting + stolen,
            steal_ms: (stolen > 0.0).then_some(stolen),
        })
    }

    pub fn cpu_count(&self) -> usize {
        self.0.matches("\ncpu").count()
    }

    /// The first number of a line, such as `ctxt` for context switches or `intr` for interrupts.
    pub fn total(&self, line: &str) -> Option<u64> {
        field(&self.0, line)?.split(' ').next()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_added_up_and_steal_that_was_never_reported_is_unknown() {
        let lines = [
            "cpu  6 2 9 17 16 32 64 128 0 0",
            "cpu0 5 0 5 9 0 0 0 0 0 0",
            "cpu10 1 2 4 8 16 32 64 128 0 0",
            "intr 900 1 899",
            "ctxt 77",
        ];
        let stat = ProcStat(lines.join("\n"));
        let expected = CpuTimes {
            busy_ms: 1030.0,
            in_interrupts_ms: 960.0,
            unused_ms: 1520.0,
            steal_ms: Some(1280.0),
        };

        assert_eq!([stat.cpu(10), stat.cpu(1)], [Some(expected), None]);
        assert_eq!(stat.cpu(0).unwrap().steal_ms, None);
        assert_eq!(stat.times("cpu").unwrap().busy_ms, 1130.0);
        assert_eq!(stat.cpu_count(), 2);
        assert_eq!(
            ["intr", "ctxt"].map(|line| stat.total(line)),
            [Some(900), Some(77)]
        );
    }
}
