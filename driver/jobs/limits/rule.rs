//! Reading a rule, such as `4 * wake/idle.p99 + 2 * tcp/blocking.p99 < 1ms`.

use crate::refusal::Checked;
use latfloor::harness::parse;
use serde::Serialize;

const FIGURES: &str = "floor, p50, p90, p99, p99.9, max, stall_rate, time_lost";

/// What a term takes of its case. A percentile is that of all samples.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis {
    Floor,
    /// A percentile, given as the share of the samples that lie below it.
    Percentile(f64),
    Max,
    StallRate,
    TimeLost,
}

impl Basis {
    /// Whether it is about the slow operations, which an average of many would hide.
    pub fn is_of_tail(&self) -> bool {
        !matches!(self, Self::Floor | Self::Percentile(..0.51))
    }
}

/// The unit of a limit. The two rates are per CPU.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum LimitUnit {
    #[serde(rename = "ns")]
    Ns,
    #[serde(rename = "stalls/s")]
    StallsASecond,
    #[serde(rename = "ns/s")]
    NsASecond,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub factor: f64,
    pub id: String,
    pub basis: Basis,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub text: String,
    pub terms: Vec<Term>,
    pub limit: f64,
    pub unit: LimitUnit,
    /// Whether a figure may equal the limit.
    pub is_inclusive: bool,
}

/// `p99.9` may be written `p999`, as in a record.
fn percentile(name: &str) -> Option<f64> {
    let number = name.strip_prefix('p')?;
    let digits = match number.split_once('.') {
        Some((whole, fraction)) if whole.len() == 2 => format!("{whole}{fraction}"),
        None if number.len() == 2 || number.starts_with("99") => number.into(),
        _ => return None,
    };
    let is_plain = digits.len() <= 6 && digits.bytes().all(|byte| byte.is_ascii_digit());
    format!("0.{digits}")
        .parse()
        .ok()
        .filter(|share| is_plain && *share >= 0.5)
}

impl Basis {
    fn parse(name: &str) -> Checked<Self> {
        match name {
            "floor" => Ok(Self::Floor),
            "max" => Ok(Self::Max),
            "stall_rate" | "stalls" => Ok(Self::StallRate),
            "time_lost" => Ok(Self::TimeLost),
            _ => percentile(name).map(Self::Percentile).ok_or(format!(
                "there is no figure '{name}'; choose from {FIGURES}"
            )),
        }
    }

    pub fn unit(self) -> LimitUnit {
        match self {
            Self::Floor | Self::Percentile(_) | Self::Max => LimitUnit::Ns,
            Self::StallRate => LimitUnit::StallsASecond,
            Self::TimeLost => LimitUnit::NsASecond,
        }
    }
}

fn positive(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|number| (1e-9..=1e12).contains(number))
}

fn term(text: &str) -> Checked<Term> {
    let (factor, figure) = match text.split_once('*') {
        None => (Some(1.0), text),
        Some((left, right)) if left.contains('/') => (positive(right), left),
        Some((left, right)) => (positive(left), right),
    };
    let factor = factor.ok_or(format!(
        "'{}' must multiply one figure by a number above 0",
        text.trim()
    ))?;

    let figure = figure.trim();
    // A program's name may hold dots, and so may a percentile.
    let at_each_dot = || {
        figure
            .match_indices('.')
            .map(|(dot, _)| (&figure[..dot], &figure[dot + 1..]))
    };
    let named = at_each_dot().find(|(_, name)| Basis::parse(name).is_ok());
    let (id, name) = named.or(at_each_dot().next()).ok_or(format!(
        "'{figure}' is no figure; write a case, a dot, and one of {FIGURES}"
    ))?;
    Ok(Term {
        factor,
        id: id.into(),
        basis: Basis::parse(name)?,
    })
}

fn limit(text: &str, unit: LimitUnit) -> Checked<f64> {
    let before = |suffix| text.strip_suffix(suffix).and_then(positive);
    match unit {
        LimitUnit::Ns => {
            // A bare `m` is refused, as it would be a slip for milliseconds.
            let ns = parse::nanoseconds(text.strip_prefix('+').unwrap_or(text))
                .filter(|ns| *ns > 0.0 && ns.is_finite() && !text.ends_with('m'));
            ns.ok_or("a time above 0, with a unit: ns, us, ms or s")
        }
        LimitUnit::StallsASecond => {
            before("/s").ok_or("a number above 0, with the unit /s, as in 2/s")
        }
        LimitUnit::NsASecond => before("%")
            .map(|percent| percent * 1e7)
            .ok_or("a share above 0, with the unit %, as in 0.5%"),
    }
    .map_err(|choices| format!("the limit '{text}' must be {choices}"))
}

impl Rule {
    pub fn parse(text: &str) -> Checked<Self> {
        let (sum, bound) = text
            .split_once('<')
            .ok_or("write it as CASE.FIGURE < LIMIT, such as fsync/append.p99 < 10ms")?;
        // Two plus signs together are part of a name, as in command/g++.
        let marked = sum.replace("++", "\0");
        let terms = marked
            .split('+')
            .map(|text| term(&text.replace('\0', "++")));
        let terms: Vec<Term> = terms.collect::<Checked<_>>()?;
        let unit = terms[0].basis.unit();
        if terms.iter().any(|term| term.basis.unit() != unit) {
            return Err("times, stall_rate and time_lost can't be added to each other".into());
        }

        Ok(Self {
            text: text.trim().into(),
            limit: limit(bound.strip_prefix('=').unwrap_or(bound).trim(), unit)?,
            is_inclusive: bound.starts_with('='),
            terms,
            unit,
        })
    }

    pub fn has_tail(&self) -> bool {
        self.terms.iter().any(|term| term.basis.is_of_tail())
    }

    /// Whether it stands for several operations in a row.
    pub fn is_a_sum(&self) -> bool {
        self.unit == LimitUnit::Ns && (self.terms.len() > 1 || self.terms[0].factor > 1.0)
    }

    /// For a sum: the least share of such paths that stay within it, however their steps depend on each
    /// other. Each step may exceed its own percentile, and at worst no two do so together.
    pub fn share_covered(&self) -> Option<f64> {
        let exceeding = |term: &Term| {
            let share = match term.basis {
                Basis::Percentile(share) => 1.0 - share,
                Basis::Max => 0.0,
                _ => 1.0,
            };
            term.factor.ceil() * share
        };
        self.is_a_sum()
            .then(|| (1.0 - self.terms.iter().map(exceeding).sum::<f64>()).max(0.0))
    }

    pub fn allows(&self, value: f64) -> bool {
        value < self.limit || self.is_inclusive && value == self.limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_units_and_percentiles_are_read() {
        let rule =
            Rule::parse("4*wake/idle.p99.9 + tcp/local.p999 * 0.5+poll/poll-10.floor<=1.5 ms")
                .unwrap();
        let terms = Vec::from_iter(
            rule.terms
                .iter()
                .map(|term| (term.factor, &*term.id, term.basis)),
        );
        assert_eq!(
            terms,
            [
                (4.0, "wake/idle", Basis::Percentile(0.999)),
                (0.5, "tcp/local", Basis::Percentile(0.999)),
                (1.0, "poll/poll-10", Basis::Floor)
            ]
        );
        assert!(rule.allows(1.5e6) && !rule.allows(1.6e6));

        for (text, limit) in [
            ("a/b.floor < 0.45ns", 0.45),
            ("a/b.max < 20µs", 2e4),
            ("a/b.max < 2ms500usec", 2.5e6),
            ("a/b.stall_rate < 2/s", 2.0),
            ("a/b.time_lost < 0.5 %", 5e6),
        ] {
            let rule = Rule::parse(text).unwrap();
            assert!(rule.limit == limit && !rule.allows(limit), "{text}");
        }
    }

    #[test]
    fn a_programs_name_may_hold_dots_and_plus_signs() {
        let rule = Rule::parse("command/python3.12.p99.9 + command/g++.max < 1s").unwrap();
        assert_eq!(
            Vec::from_iter(rule.terms.iter().map(|term| &*term.id)),
            ["command/python3.12", "command/g++"]
        );
    }

    #[test]
    fn a_sum_covers_what_its_steps_leave_at_worst() {
        let percent =
            |text| Some((Rule::parse(text).unwrap().share_covered()? * 1e4).round() / 100.0);
        assert_eq!(
            percent("4 * a/b.p99 + a/c.p99.9 + a/d.max < 1s"),
            Some(95.9)
        );
        assert_eq!(percent("3 * a/b.p50 < 1s"), Some(0.0));
        assert_eq!(percent("a/b.p99 < 1s"), None);
    }

    #[test]
    fn a_mistake_is_named_with_the_choices() {
        for (text, words) in [
            ("a/b.p99 < 10", "ns, us, ms"),
            ("a/b.p99 < 10m", "ns, us, ms"),
            ("a/b.p99 < -1ms", "above 0"),
            ("a/b.p99 < 1/s", "ns, us, ms"),
            ("a/b.p99 > 1ms", "CASE.FIGURE < LIMIT"),
            ("a/b.p100 < 1ms", "choose from floor"),
            ("a/b.p5 < 1ms", "choose from floor"),
            ("a/b < 1ms", "is no figure"),
            ("a/b.p99 + < 1ms", "is no figure"),
            ("a/b.p99 * a/b.p50 < 1ms", "by a number"),
            ("-2 * a/b.p99 < 1ms", "by a number"),
            ("a/b.stall_rate < 2", "/s"),
            ("a/b.time_lost < 1ms", "%"),
            ("a/b.time_lost + a/b.max < 1%", "can't be added"),
        ] {
            assert!(Rule::parse(text).unwrap_err().contains(words), "{text}");
        }
    }
}
