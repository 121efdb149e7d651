//! The time of one load that depends on the last, at each level of the memory system.

mod chain;
mod loops;

use chain::{Chain, LINE};
use latfloor::harness::parse;
use latfloor::harness::warnings::MISSED_LEVEL;
use latfloor::prelude::*;
use latfloor::system::files::Root;
use latfloor::system::host::cache_bytes;
use latfloor::system::pages::{Region, no_huge_pages};

const CACHED_BATCH: u64 = 1000;
const UNCACHED_BATCH: u64 = 100;
/// Several times what any TLB covers with small pages.
const DRAM_BYTES: usize = 64 << 20;
const DRAM_SPACING: usize = 1024;

fn node(bench: &mut Bench) -> Result<Option<u64>> {
    let node = bench.option::<Option<u64>>("node")?;
    if let Some(node) = node {
        bench.setting("node", node);
    }
    Ok(node)
}

fn touched(bench: &mut Bench, region: Region) -> Result<Region> {
    if let Some(node) = node(bench)? {
        region.bind_to_node(node)?;
    }
    region.touch();
    Ok(region)
}

fn sample_cached(bench: &mut Bench, bytes: usize) -> Result<Chain> {
    bench.setting("size", bytes);
    let mut chain = Chain::new(touched(bench, Region::of_small_pages(bytes)?)?, bytes, LINE);
    chain.warm();
    bench
        .batch(CACHED_BATCH)
        .sample(|| chain.time(CACHED_BATCH))?;
    Ok(chain)
}

/// The ticks of one load, in the best of a few batches. A neighbour can only slow the others.
fn best(chain: &mut Chain, is_flushed: bool) -> Result<f64> {
    let loads = if is_flushed {
        UNCACHED_BATCH
    } else {
        CACHED_BATCH
    };
    let mut least = Ticks::MAX;
    for _ in 0..8 {
        least = least.min(if is_flushed {
            chain.time_and_flush(loads)?
        } else {
            chain.time(loads)?
        });
    }
    Ok(least as f64 / loads as f64)
}

fn best_at(bytes: usize) -> Result<f64> {
    let mut chain = Chain::new(Region::of_small_pages(bytes)?, bytes, LINE);
    chain.warm();
    best(&mut chain, false)
}

fn from_memory() -> Result<f64> {
    let bytes = 256 << 10;
    let mut chain = Chain::new(Region::of_small_pages(bytes)?, bytes, 4 * LINE);
    chain.flush_all();
    best(&mut chain, true)
}

/// A working set well inside a level, and well outside the one before, by the kernel's sizes.
fn working_set(cpu: usize, level: u32) -> Result<usize> {
    let size = |level| {
        let unknown = || {
            Stop::Unsupported(format!(
                "the kernel names no level {level} cache; use chase with --size"
            ))
        };
        cache_bytes(&Root::system(), cpu, level)
            .filter(|bytes| *bytes >= 4096)
            .ok_or_else(unknown)
    };
    Ok(match level {
        1 => size(1)? / 2,
        _ => (size(level)? / 2).min(4 * size(level - 1)?),
    })
}

/// A guest's cache sizes can be false, so the figure is checked against the levels on either side.
fn cache<const LEVEL: u32>(bench: &mut Bench) -> Result {
    let cpu = bench.cpu(On::SameCpu)?;
    let mut chain = sample_cached(bench, working_set(cpu, LEVEL)?)?;
    // The work that ends the sampling has pushed some of the chain out.
    chain.warm();
    let ours = best(&mut chain, false)?;

    let first_level = best_at(2048)?;
    let is_too_slow = match LEVEL {
        1 => ours > 1.7 * first_level,
        // A second level takes 2 to 5 times as long as the first, and a third at least 8 times.
        2 => ours > 6.0 * first_level,
        _ => ours > 0.7 * from_memory()?,
    };
    let like = if is_too_slow {
        "the next level"
    } else if LEVEL > 1 && ours < 1.3 * best_at(working_set(cpu, LEVEL - 1)?)? {
        "the level before"
    } else {
        return Ok(());
    };
    let message = format!(
        "this test missed the cache level that it is meant for, and took about as long as {like}. A guest's cache \
         sizes can be false, and others share the caches; see the real ones with \
         latfloor sweep --over memory.size=4K..256M."
    );
    bench.warn(MISSED_LEVEL, &message);
    Ok(())
}

/// Each line is flushed once it has been used, so no cache of any size can hold it.
fn dram(bench: &mut Bench, region: Region) -> Result {
    bench.setting("size", DRAM_BYTES);
    let region = touched(bench, region)?;
    if !region.has_whole_pages() {
        return Err(no_huge_pages());
    }

    let mut chain = Chain::new(region, DRAM_BYTES, DRAM_SPACING);
    chain.flush_all();
    bench
        .batch(UNCACHED_BATCH)
        .sample(|| chain.time_and_flush(UNCACHED_BATCH))
}

fn chase(bench: &mut Bench) -> Result {
    let bytes = bench.option::<u64>("size")?;
    sample_cached(bench, bytes as usize).map(drop)
}

fn main() -> ExitCode {
    let case = |name, about, measure, moved_by| {
        CaseSpec::new(name, "load", about, measure)
            .moved_by(moved_by)
            .with_reference()
    };
    let size = |text: &str| parse::size(text, &(256..=1 << 40));
    let node = |text: &str| match text {
        "any" => Ok(None),
        _ => parse::count(text, &(0..=1023)).map(Some),
    };
    let core = "the core's frequency";

    Probe::new("memory", "Processes and memory", "One dependent load")
        .option(
            ["size", "SIZE"],
            Some("1M"),
            "The working set of chase",
            size,
        )
        .only_for(&["chase"])
        .takes_memory(1)
        .option(
            ["node", "N"],
            Some("any"),
            "The NUMA node to take the memory from",
            node,
        )
        .case(case(
            "l1",
            "a load from the first-level cache",
            cache::<1>,
            core,
        ))
        .case(case(
            "l2",
            "a load from the second-level cache",
            cache::<2>,
            core,
        ))
        .case(
            case(
                "l3",
                "a load from the third-level cache",
                cache::<3>,
                "the interconnect, and other users of the cache",
            )
            .varies_with(unseen::SHARED_MEMORY),
        )
        .case(
            case(
                "dram",
                "a load from memory, in 64 MiB of small pages",
                |bench| dram(bench, Region::of_small_pages(DRAM_BYTES)?),
                "the memory, the TLB and nested paging",
            )
            .varies_with(unseen::SHARED_MEMORY),
        )
        .case(
            case(
                "dram-huge",
                "the same in huge pages",
                |bench| dram(bench, Region::of_huge_pages(DRAM_BYTES)?),
                "the memory, and the host's size of page",
            )
            .varies_with(unseen::SHARED_MEMORY),
        )
        .case(
            case(
                "chase",
                "a load in a working set of --size",
                chase,
                "the level that the working set fits in",
            )
            .varies_with(unseen::SHARED_MEMORY),
        )
        .main()
}
