//! `accscope setup`.

use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  accscope setup && accscope doctor

It fetches the system's own packages, on Debian or Ubuntu, and unpacks them into ~/.local/share/accscope/compilers.
accscope then prefers them to any other GCC. To undo it, delete that folder.";

/// Get GCC and its NVIDIA back end, with no root
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    Ok(if accscope_driver::unpack_compilers()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
