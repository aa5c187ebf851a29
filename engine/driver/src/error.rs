//! Why a program could not be built or run.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The compiler's or the front end's messages, with colour.
    #[error("the build failed:\n{}", anstream::adapter::strip_str(.0.trim_end()))]
    Build(String),
    #[error("{problem}; fix it with: {fix}")]
    Missing { problem: String, fix: String },
    #[error("{0}")]
    Refused(String),
    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("interrupted by {}", signal_name(*.0))]
    Interrupted(i32),
    #[error(transparent)]
    Setting(#[from] accscope_settings::Error),
    #[error(transparent)]
    Trace(#[from] accscope_trace::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Every result. One source's errors do not stop the others, so that a build shows all of them.
pub(crate) fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut failures) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(Error::Build(messages)) => failures.push(messages),
            Err(other) => return Err(other),
        }
    }
    if failures.is_empty() { Ok(values) } else { Err(Error::Build(failures.concat())) }
}

pub(crate) trait Cannot<T> {
    /// Words a failure as "cannot `action` `path`".
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> Cannot<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::File { action, path: path.as_ref().to_owned(), cause })
    }
}

pub(crate) fn signal_name(signal: i32) -> String {
    let known = match signal {
        libc::SIGABRT => "SIGABRT",
        libc::SIGALRM => "SIGALRM",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGHUP => "SIGHUP",
        libc::SIGILL => "SIGILL",
        libc::SIGINT => "SIGINT",
        libc::SIGKILL => "SIGKILL",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGQUIT => "SIGQUIT",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTERM => "SIGTERM",
        libc::SIGXCPU => "SIGXCPU",
        libc::SIGXFSZ => "SIGXFSZ",
        _ => return format!("signal {signal}"),
    };
    known.into()
}
