//! What a program's system calls, switches, faults and new processes cost: their counts, times a
//! machine's floors.

pub mod counting;
pub mod floors;
pub mod prices;
mod view;
