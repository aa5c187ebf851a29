//! GCC in the user's own folder, for those who cannot install packages. Once it is there, it is preferred.

use crate::error::{Cannot, Error, Result};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

fn folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(".local/share")))?.join("accscope/compilers"))
}

pub(crate) fn commands() -> Option<PathBuf> {
    Some(folder()?.join("bin")).filter(|it| it.is_dir())
}

/// The unpacked program, or else the name to look for on the PATH.
pub(crate) fn program(name: &str) -> PathBuf {
    commands().map(|it| it.join(name)).filter(|it| it.exists()).unwrap_or(name.into())
}

pub fn unpack_compilers() -> Result<ExitStatus> {
    let folder = folder().ok_or(Error::Refused("there is no folder for the compilers; set HOME".into()))?;
    Command::new("sh")
        .args(["-c", include_str!("../unpack-compilers.sh"), "setup"])
        .arg(folder)
        .status()
        .cannot("run", "sh")
}
