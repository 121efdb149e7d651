//! The `latfloor` tool: it runs the probes, and reads, compares and shows their records.

mod commands;
mod figure;
mod jobs;
mod machine;
mod measure;
mod output;
mod refusal;
#[cfg(test)]
mod specimen;
mod store;

fn main() -> std::process::ExitCode {
    latfloor::system::inherited::reset();
    let exit = commands::execute().unwrap_or_else(|message| latfloor::term::refuse(&message));
    exit.into()
}
