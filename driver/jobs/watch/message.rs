//! What the watchers tell the collector. It goes through a pipe, because a thread of idle priority can lose its CPU
//! for long, and must hold no lock that the collector needs. All times are on `CLOCK_MONOTONIC`.

use latfloor::stalls::delay::Delay;
use std::io::{PipeReader, PipeWriter, Read, Write};

const FIELDS: usize = 9;
/// A pipe keeps so small a write in one piece.
const BYTES: usize = FIELDS * size_of::<i64>();

#[derive(Debug, Clone, Copy, PartialEq, strum::FromRepr)]
pub enum News {
    /// The delay may be empty, and then only says when the next is due.
    Delay,
    Offline,
    Online,
    SyncFailed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub news: News,
    /// Its `cpu` says who sends it. It holds no trace.
    pub delay: Delay,
    /// When the sender next wants its CPU or its disk. For `SyncFailed` it is the number of the error.
    pub due_ns: i64,
}

impl Message {
    pub fn without_delay(news: News, cpu: usize, due_ns: i64) -> Self {
        let delay = Delay::new(cpu, 0, 0);
        Self {
            news,
            delay,
            due_ns,
        }
    }

    /// Returns false if the watch has ended.
    pub fn send(&self, mut pipe: &PipeWriter) -> bool {
        let Self {
            news,
            delay,
            due_ns,
        } = self;
        let fields: [i64; FIELDS] = [
            *news as i64,
            *due_ns,
            delay.cpu as i64,
            delay.from_ns,
            delay.to_ns,
            delay.late_ns,
            delay.waited_ns.unwrap_or(-1),
            delay.stopped_ns,
            delay.paging_ns,
        ];
        pipe.write_all(fields.map(i64::to_ne_bytes).as_flattened())
            .is_ok()
    }

    fn decode(bytes: &[u8; BYTES]) -> Option<Self> {
        let fields: [[u8; 8]; FIELDS] = bytes.as_chunks().0.try_into().ok()?;
        let [
            news,
            due_ns,
            cpu,
            from_ns,
            to_ns,
            late_ns,
            waited_ns,
            stopped_ns,
            paging_ns,
        ] = fields.map(i64::from_ne_bytes);
        let delay = Delay {
            late_ns,
            waited_ns: (waited_ns >= 0).then_some(waited_ns),
            stopped_ns,
            paging_ns,
            ..Delay::new(cpu as usize, from_ns, to_ns)
        };
        Some(Self {
            news: News::from_repr(news as usize)?,
            delay,
            due_ns,
        })
    }

    /// All that is in the pipe. It does not wait.
    pub fn receive(mut pipe: &PipeReader) -> Vec<Self> {
        let waiting = rustix::io::ioctl_fionread(pipe).unwrap_or(0) as usize;
        let mut messages = vec![[0; BYTES]; waiting / BYTES];
        if pipe.read_exact(messages.as_flattened_mut()).is_err() {
            return Vec::new();
        }
        messages.iter().filter_map(Self::decode).collect()
    }
}
