//! Counting the system calls, switches, faults and new processes of other programs.

pub mod activity;
pub mod command;
mod counter;
mod overhead;
mod ptrace;
mod replay;
pub mod running;
