//! The stalls and waits of a log, and how much of a request they cover. Times are in nanoseconds since 1970.

use latfloor::statistics::sorting::Sorting;

/// Threads that were held together come free one after another, and a stall ends with the last.
const ENDS_TOGETHER_NS: i64 = 20_000_000;
/// So many that end after a request are looked at, for they may have begun within it.
const LATER_ONES: usize = 8;

/// One cause's part in a loss.
#[derive(Debug, Clone, Copy, Default)]
pub struct Share {
    /// The `id` of its total.
    pub culprit: u32,
    /// Whether it is a part of the service, and so not the machine.
    pub is_own: bool,
    /// Of the time from the loss's start to its end.
    pub share: f32,
}

#[derive(Debug, Clone, Copy)]
pub struct Loss {
    pub from_ns: i64,
    pub to_ns: i64,
    /// Whether its thread could not run at all until its end. A request that ended earlier was then not that thread's.
    pub is_unbroken: bool,
    /// The largest first.
    pub shares: [Share; 3],
}

impl Loss {
    pub fn new((from_ns, to_ns): (i64, i64), is_unbroken: bool, mut shares: Vec<Share>) -> Self {
        shares.order_by_number(|it| -f64::from(it.share));
        Self {
            from_ns,
            to_ns,
            is_unbroken,
            shares: std::array::from_fn(|rank| shares.get(rank).copied().unwrap_or_default()),
        }
    }

    pub fn span_ns(&self) -> i64 {
        self.to_ns - self.from_ns
    }

    /// The share of its span that the service's own threads took, or else the machine.
    pub fn share(&self, is_own: bool) -> f64 {
        let chosen = self.shares.iter().filter(|it| it.is_own == is_own);
        chosen.map(|it| f64::from(it.share)).sum()
    }
}

/// In the order of their ends.
pub struct Losses(pub Vec<Loss>);

impl Losses {
    pub fn new(mut losses: Vec<Loss>) -> Self {
        losses.order_by_key(|loss| loss.to_ns);
        Self(losses)
    }

    /// Those that touch that time, the latest first.
    pub fn touching(&self, from_ns: i64, to_ns: i64) -> impl Iterator<Item = &Loss> {
        let later = &self.0[self.0.partition_point(|loss| loss.to_ns <= from_ns)..];
        let within = later.iter().take_while(|loss| loss.to_ns <= to_ns).count();
        let near = &later[..later.len().min(within + LATER_ONES)];
        near.iter().rev().filter(move |loss| loss.from_ns < to_ns)
    }

    /// Those that can have held up a request of that time, each with its part of the request. Time in which several
    /// threads were held counts once.
    pub fn covering(&self, from_ns: i64, to_ns: i64) -> impl Iterator<Item = (&Loss, f64)> {
        // Waits that are spread over a long time lie around the stalls in it, and must not hide those.
        let mut uncovered_until_ns = [to_ns; 2];
        let may_have_held =
            move |loss: &&Loss| !loss.is_unbroken || loss.to_ns - ENDS_TOGETHER_NS < to_ns;
        self.touching(from_ns, to_ns)
            .filter(may_have_held)
            .map(move |loss| {
                let until_ns = &mut uncovered_until_ns[usize::from(loss.is_unbroken)];
                let covered_ns = loss.to_ns.min(*until_ns) - loss.from_ns.max(from_ns);
                *until_ns = loss.from_ns.min(*until_ns);
                (loss, covered_ns.max(0) as f64)
            })
    }
}
