//! The core-to-core latency of every two CPUs.

use latfloor::prelude::*;

fn main() -> ExitCode {
    let pairs = CaseSpec::new(
        "pairs",
        "hand-over, one way",
        "a cache line handed between every two CPUs, as a matrix",
        |bench| bench.between_each_pair(),
    );

    Probe::new("cores", "Processes and memory", "From core to core")
        .cpus_option("The CPUs to pair [default: all, and in latfloor run a dozen]")
        .case(
            pairs
                .moved_by("what the two CPUs share: a core, a cache, a socket or nothing")
                .pairs_of_cpus()
                .varies_with(unseen::CACHE_LINES)
                .weight(2),
        )
        .main()
}
