//! The `latfloor` tool: it runs the probes, and reads, compares and shows their records.

mod analyse;
mod commands;
mod figure;
mod measure;
mod present;
mod refusal;
#[cfg(test)]
mod specimen;
mod store;

fn main() -> std::process::ExitCode {
    latfloor::system::inherited::reset();
    let exit = commands::execute().unwrap_or_else(|message| latfloor::term::refuse(&message));
    exit.into()
}
