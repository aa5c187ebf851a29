//! The `accscope` binary: commands and screens.

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod cli;
mod commands;
mod conversion;

mod progress;
mod run_options;
mod running;
mod strategies;
mod streams;
mod trials;
mod vary;

use accscope_driver::Error;
use std::process::ExitCode;

/// A build or a check failed.
const FAILED: u8 = 1;
/// accscope could not do what was asked.
const TROUBLE: u8 = 2;

fn main() -> ExitCode {
    accscope::system::set_output_signals();
    cli::parse().and_then(commands::Command::run).unwrap_or_else(|error| ExitCode::from(complain(&error)))
}

/// Prints the error, and returns the exit status for it.
fn complain(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        // With no context to add, a compiler's messages stand alone, as editors and build tools expect them.
        Some(Error::Build(messages)) if error.chain().len() == 1 => streams::tell_line(messages.trim_end()),
        _ => streams::tell_line(format!("accscope: {error:#}")),
    }
    exit_status(error)
}

fn exit_status(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        Some(Error::Build(_)) => FAILED,
        Some(Error::Interrupted(signal)) => 128 + *signal as u8,
        _ => TROUBLE,
    }
}
