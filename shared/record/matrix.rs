//! A figure for every two CPUs.

use super::rounded;
use crate::statistics::order::median;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Matrix {
    pub cpus: Vec<usize>,
    /// A row and a column for each of the CPUs.
    pub ns: Vec<Vec<Option<f64>>>,
    pub kernel: Sharing,
}

/// For each CPU, the first one that it shares a thing with, as the kernel says. Empty if unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sharing {
    pub core: Vec<usize>,
    /// The last level.
    pub cache: Vec<usize>,
    pub socket: Vec<usize>,
}

impl Matrix {
    pub fn at(&self, row: usize, column: usize) -> Option<f64> {
        self.ns
            .get(row)?
            .get(column)
            .copied()?
            .filter(|ns| *ns > 0.0)
    }

    pub fn is_square(&self) -> bool {
        self.ns.len() == self.cpus.len() && self.ns.iter().all(|row| row.len() == self.cpus.len())
    }

    /// Each pair's median over the rounds.
    pub fn typical(rounds: &[Self]) -> Option<Self> {
        let mut typical = rounds.first()?.clone();
        for (row, cells) in typical.ns.iter_mut().enumerate() {
            for (column, cell) in cells.iter_mut().enumerate() {
                *cell =
                    median(rounds.iter().filter_map(|round| round.at(row, column))).map(rounded);
            }
        }
        Some(typical)
    }
}
