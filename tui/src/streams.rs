//! Standard output and error. `println!` would panic on a full disk, so Clippy keeps it out of this binary.

use anyhow::Context;
use std::io::Write;

/// A result, which the user must not be left to think was written.
pub fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    std::io::stdout().write_all(text.as_ref()).context("cannot write to standard output")
}

/// For standard error, where a failure has no one to be told to. Colour is taken out where it is not wanted.
pub fn tell(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn tell_line(line: impl std::fmt::Display) {
    tell(&format!("{line}\n"));
}
