//! Tests that run the real binaries. Those that need extra tools are ignored; `.ci/run` installs
//! them and runs all.

mod advice;
mod boots;
mod c_layers;
mod causes;
mod circles;
mod comparing;
mod cost;
mod death;
mod difficult;
mod emulated;
mod floors;
mod golden;
mod harmless;
mod installing;
mod interrupting;
mod keeping;
mod layers;
mod limits;
mod manual;
mod misled;
mod nights;
mod own_commands;
mod own_functions;
mod probes;
mod promises;
mod recorded;
mod reporting;
mod running;
mod scaling;
mod summary;
mod support;
mod watch_logs;
mod watch_service;
mod watching;
mod which_is_faster;
