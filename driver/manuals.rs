//! Man pages and shell completions, made from the same descriptions as `--help`.

use crate::Outcome;
use crate::suite::Suite;
use clap::CommandFactory;
use clap_complete::Shell;
use latfloor::exit::Exit;
use std::path::Path;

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

pub fn write(folder: &Path) -> Outcome {
    let catalogues = Suite::new(None, None)?.catalogues()?;
    let mut commands = catalogues
        .iter()
        .map(latfloor::harness::cli::command)
        .chain([crate::cli::Cli::command()]);
    let written = commands.try_for_each(|command| write_for(command, folder));
    Ok(written.map_or_else(
        |error| latfloor::term::fail(&format!("can't write into {}: {error}", folder.display())),
        |()| Exit::Measured,
    ))
}
