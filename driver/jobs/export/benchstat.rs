//! Go's benchmark format.

use super::records::plain_name;
use latfloor::record::Record;

/// benchstat makes a table for each set of configuration lines, so only what two runs of one
/// machine share goes there.
pub const HEAD: &str = "goos: linux\npkg: latfloor\n";

pub fn lines(record: &Record) -> String {
    let mut text = String::new();
    for case in record.cases.iter().filter(|case| case.figures().is_some()) {
        // A name that ends in -10 would be read as run with GOMAXPROCS=10, so the implementation
        // comes last.
        let name = format!(
            "BenchmarkLatfloor/{}/impl={}",
            plain_name(&case.id),
            case.implementation
        );
        for round in case.rounds.iter().filter(|round| round.samples > 0) {
            let Some(p50) = round.ns.p50 else { continue };
            let tail = round
                .ns
                .p99
                .map(|p99| format!(" {p99} p99-ns/op"))
                .unwrap_or_default();

            text += &format!(
                "{name} {} {p50} ns/op{tail}\n",
                round.samples.saturating_mul(case.batch)
            );
        }
        for round in case.floor.iter().flat_map(|floor| &floor.rounds) {
            text += &format!("{name} 1 {} floor-ns/op\n", round.ns);
        }
    }
    text
}
