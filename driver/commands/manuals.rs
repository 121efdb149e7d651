//! Man pages and shell completions, made from the same descriptions as `--help`.

use crate::measure::suite::{Suite, all_probes};
use crate::refusal::Checked;
use clap::Args;
use clap_complete::Shell;
use latfloor::system::exit::Exit;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Arguments {
    folder: PathBuf,
}

fn write_for(mut command: clap::Command, folder: &Path) -> std::io::Result<()> {
    let pages = folder.join("man/man1");
    let name = command.get_name().to_owned();
    std::fs::create_dir_all(&pages)?;
    clap_mangen::generate_to(command.clone(), pages)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        let completions = folder.join(format!("completions/{shell}"));
        std::fs::create_dir_all(&completions)?;
        clap_complete::generate_to(shell, &mut command, &name, completions)?;
    }
    Ok(())
}

pub fn execute(arguments: &Arguments, tool: clap::Command) -> Checked<Exit> {
    let folder = &arguments.folder;
    let catalogues = Suite::new(None, None)?.catalogues(all_probes())?;
    let probes = catalogues.iter().map(latfloor::harness::cli::command);
    for command in probes.chain([tool]) {
        if let Err(error) = write_for(command, folder) {
            return Ok(latfloor::term::fail(&format!(
                "can't write into {}: {error}",
                folder.display()
            )));
        }
    }
    Ok(Exit::Measured)
}
