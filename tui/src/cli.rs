//! The command line. Each command's arguments are in its own file under `commands`.

use crate::commands::{Cli, Command};
use accscope_driver::Identity;
use clap::Parser;
use std::ffi::OsString;
use std::path::PathBuf;

pub fn parse() -> anyhow::Result<Command> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let called = PathBuf::from(words.first().cloned().unwrap_or_default());
    let name = called.file_name().unwrap_or_default().to_string_lossy();
    if let Some((tool, identity)) = Identity::called(&name) {
        return Ok(Command::compiler(tool, identity, words.split_off(1)));
    }
    if accscope_driver::is_mpi_wrapper(&name) {
        return Err(accscope_driver::run_mpi_wrapper(&called, &words[1..]).into());
    }
    // For these probes CMake drops the second word of `accscope cc` or `accscope fc`.
    if words.get(1).is_some_and(|flag| flag == "-E" || flag == "-print-sysroot") {
        words.insert(1, "cc".into());
    }
    if words.get(1).is_some_and(|command| ["run", "compare", "fix"].iter().any(|it| command == it)) {
        words = crate::run_options::mark_compiler_flags(words)?;
    }
    Ok(Cli::parse_from(words).command)
}
