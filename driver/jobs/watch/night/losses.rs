//! The stalls and waits of a log, and how much of a request they cover. Times are in nanoseconds since 1970.

use latfloor::statistics::sorting::Sorting;
use std::collections::BTreeSet;

/// Threads that were held together come free one after another, and a stall ends with the last.
const ENDS_TOGETHER_NS: i64 = 20_000_000;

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

    /// The time that the machine took.
    pub fn machines_ns(&self) -> f64 {
        self.share(false) * self.span_ns() as f64
    }

    /// The share of its span that the service's own threads took, or else the machine.
    pub fn share(&self, is_own: bool) -> f64 {
        let chosen = self.shares.iter().filter(|it| it.is_own == is_own);
        chosen.map(|it| f64::from(it.share)).sum()
    }
}

/// A time that goes to one loss, which is given by its position.
struct Stretch {
    from_ns: i64,
    to_ns: i64,
    loss: usize,
}

/// Time in which several threads were held counts once, for the loss that says the most about it: one that fills its
/// span before one that is spread over it, and then the shorter. The result is in order.
fn stretches(losses: &[Loss], is_own: bool) -> Vec<Stretch> {
    let mut edges = Vec::new();
    for (position, loss) in losses
        .iter()
        .enumerate()
        .filter(|(_, loss)| loss.share(is_own) > 0.0)
    {
        edges.extend([(loss.from_ns, position), (loss.to_ns, position)]);
    }
    edges.order_by_key(|(ns, _)| *ns);

    let mut stretches = Vec::new();
    let mut open = BTreeSet::new();
    let mut from_ns = 0;
    for (to_ns, position) in edges {
        if let Some(&(_, _, loss)) = open.first().filter(|_| to_ns > from_ns) {
            stretches.push(Stretch {
                from_ns,
                to_ns,
                loss,
            });
        }
        from_ns = to_ns;
        let loss = &losses[position];
        let rank = (
            -(loss.share(is_own) * 3.0).min(2.0) as i8,
            loss.span_ns(),
            position,
        );
        if !open.remove(&rank) {
            open.insert(rank);
        }
    }
    stretches
}

pub struct Losses {
    /// In the order of their ends.
    pub all: Vec<Loss>,
    machines: Vec<Stretch>,
    own: Vec<Stretch>,
}

impl Losses {
    pub fn new(mut all: Vec<Loss>) -> Self {
        all.order_by_key(|loss| loss.to_ns);
        Self {
            machines: stretches(&all, false),
            own: stretches(&all, true),
            all,
        }
    }

    /// The machine's losses in that time, or else the service's own, in order and each with its part of the time.
    pub fn within(
        &self,
        from_ns: i64,
        to_ns: i64,
        is_own: bool,
    ) -> impl Iterator<Item = (&Loss, f64)> {
        let all = if is_own { &self.own } else { &self.machines };
        let later = all[all.partition_point(|it| it.to_ns <= from_ns)..].iter();
        let touching = later.take_while(move |it| it.from_ns < to_ns);
        touching.map(move |it| {
            (
                &self.all[it.loss],
                (it.to_ns.min(to_ns) - it.from_ns.max(from_ns)) as f64,
            )
        })
    }

    /// Those of them that can have held up a request of that time.
    pub fn covering(
        &self,
        from_ns: i64,
        to_ns: i64,
        is_own: bool,
    ) -> impl Iterator<Item = (&Loss, f64)> {
        let within = self.within(from_ns, to_ns, is_own);
        within.filter(move |(loss, _)| !loss.is_unbroken || loss.to_ns - ENDS_TOGETHER_NS < to_ns)
    }
}
