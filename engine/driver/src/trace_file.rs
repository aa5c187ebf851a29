//! The places of a run's traces. Its processes write there directly, so that the traces survive even if accscope is
//! killed with them. What was there before is kept under a second name until the new trace is safe.

use crate::error::{Cannot, Error, Result};
use crate::files::{self, renamed};
use accscope_trace::{Ending, Enrolled, FileKind, Roster, RunInfo, Writer};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The most that a running program asks of the disk at a time.
const NEEDED_BYTES: usize = (1 << 20) + (64 << 10);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Tells when a running program has begun its trace.
#[derive(Clone, Debug)]
pub struct TraceWatch {
    path: PathBuf,
    earlier: Option<(u64, i64, i64)>,
}

fn identity(path: &Path) -> Option<(u64, i64, i64)> {
    path.metadata().ok().map(|file| (file.ino(), file.mtime(), file.mtime_nsec()))
}

impl TraceWatch {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_begun(&self) -> bool {
        identity(&self.path).is_some_and(|now| Some(now) != self.earlier)
    }
}

pub(crate) struct TraceFiles {
    pub watch: TraceWatch,
    pub roster: Roster,
}

fn has_room(path: &Path) -> io::Result<()> {
    if !files::folder_of(path).is_dir() {
        return Err(io::Error::other("there is no such folder"));
    }
    let probe = tempfile::tempfile_in(files::folder_of(path));
    // The library's error would name the temporary file.
    probe.map_err(|error| io::Error::from(error.kind()))?.write_all(&vec![0; NEEDED_BYTES])
}

/// Fails if a trace could not be written at `path`, or would replace another kind of file.
pub(crate) fn check(path: &Path) -> Result<()> {
    has_room(path)
        .and_then(|()| accscope_trace::temporary_beside(path, FileKind::TRACE))
        .map(drop)
        .cannot("write", path)
}

impl TraceFiles {
    pub fn reserve(path: &Path) -> Result<TraceFiles> {
        let path = path.canonicalize().or_else(|_| files::absolute(path))?;
        let roster = Roster::beside(&path).cannot("write", &path)?;
        Ok(TraceFiles { watch: TraceWatch { earlier: identity(&path), path }, roster })
    }

    /// Those of the run's processes, once they are written. The program has ended, but one that it started may not have.
    pub fn written(&self, program_id: u32) -> Result<Vec<Enrolled>> {
        loop {
            let traces = self.roster.traces()?;
            let is_at_work = |trace: &Enrolled| trace.run.process_id != program_id && trace.is_being_written();
            if !traces.iter().any(is_at_work) || crate::signals::check().is_err() {
                return Ok(traces);
            }
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }

    /// For a run that began no trace.
    pub fn write_without_events(&self, run: &RunInfo, ending: &Ending) -> Result<()> {
        let path = &self.watch.path;
        has_room(path).cannot("write", path)?;
        let mut writer = Writer::packed(path, run)?;
        writer.ending(ending)?;
        Ok(writer.close()?)
    }
}

/// Compresses a process's trace. `amend` completes the ending.
pub(crate) fn finish(trace: &Enrolled, amend: impl FnOnce(Option<Ending>, u64) -> Ending) -> Result<()> {
    let path = &trace.path;
    let has_ending = || {
        accscope_trace::Reader::open(path).is_ok_and(|mut reader| {
            reader.by_ref().for_each(drop);
            reader.catalog().ending.is_some()
        })
    };
    let packed = match has_room(path).cannot("write", path) {
        Err(full) if !has_ending() => Err(full),
        _ => accscope_analysis::pack(path, accscope_analysis::PART_EVENTS, amend).map_err(Error::from),
    };
    packed.map_err(|error| {
        let partial = renamed(path, "", ".partial");
        let restore = |earlier| std::fs::rename(path, &partial).and_then(|()| std::fs::rename(earlier, path));
        Error::Refused(match trace.earlier.as_ref().map(restore) {
            Some(Ok(())) => format!("{error}; it is unchanged, and what was recorded is in {}", partial.display()),
            _ => format!("{error}; it holds what was recorded until then"),
        })
    })
}
