//! The pairs of CPUs that a matrix has a latency for.

use crate::record::Matrix;
use crate::statistics::order::median;

/// Only two threads of one core hand over a cache line this fast.
pub const ONE_CORE_NS: f64 = 15.0;

#[derive(Debug, Clone, Copy)]
pub struct CpuPair {
    pub row: usize,
    pub column: usize,
    pub ns: f64,
}

/// Lists each measured pair once.
pub fn all(matrix: &Matrix) -> Vec<CpuPair> {
    let count = matrix.cpus.len();
    let mut pairs = Vec::new();
    for row in 0..count {
        for column in row + 1..count {
            if let Some(ns) = matrix.at(row, column) {
                pairs.push(CpuPair { row, column, ns });
            }
        }
    }
    pairs
}

/// The fastest pair whose CPUs are on different cores, both by the kernel and by their latency.
pub fn fastest_on_two_cores(matrix: &Matrix) -> Option<CpuPair> {
    let core = |position| matrix.kernel.core.get(position);
    let has_two_cores = |pair: &CpuPair| {
        pair.ns > ONE_CORE_NS && (core(pair.row).is_none() || core(pair.row) != core(pair.column))
    };
    all(matrix)
        .into_iter()
        .filter(has_two_cores)
        .min_by(|a, b| a.ns.total_cmp(&b.ns))
}

/// The median latency from one set of CPUs to another.
pub fn median_between(matrix: &Matrix, rows: &[usize], columns: &[usize]) -> Option<f64> {
    let mut latencies = Vec::new();
    for &row in rows {
        latencies.extend(columns.iter().filter_map(|column| matrix.at(row, *column)));
    }
    median(latencies)
}
