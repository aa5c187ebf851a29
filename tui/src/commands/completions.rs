//! `accscope completions`.

use clap::CommandFactory;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  accscope completions bash > ~/.local/share/bash-completion/completions/accscope
  accscope completions zsh > ~/.zfunc/_accscope
  accscope completions fish > ~/.config/fish/completions/accscope.fish";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "accscope", &mut script);
    crate::streams::print(script)?;
    Ok(ExitCode::SUCCESS)
}
