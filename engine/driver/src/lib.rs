//! Builds and runs programs.
//!
//! Each source goes through GCC's preprocessor, the front end, and GCC again (`compile`); objects are linked against
//! the runtime (`link`). [`Driver::compile`] does this as a compiler would, and [`Driver::build`] does it in the cache.
//! [`Driver::start`] runs a program and leaves a trace. No step goes through a shell.

mod archives;
mod arguments;
mod build;
mod cache;
mod compile;
mod compiler;
mod cuda_limits;
mod error;
mod explain;
mod files;
mod folder_copy;
mod forwarders;
mod identity;
mod job;
mod launch;
mod line_markers;
mod link;
mod linker_inputs;
mod links;
mod module_order;
mod object;
mod output;
#[expect(unsafe_code)]
mod process;
mod project;
mod ranks;
mod schedules;
#[expect(unsafe_code)]
mod signals;
mod source;
mod stamps;
mod statics;
mod support;
mod support_files;
mod toolkit;
mod trace_file;
mod unpacked;
mod unresolved;
mod wide_reals;
mod wrapper;

pub use arguments::{expand_response_files, is_long_flag, takes_next_word};
pub use build::Program;
pub use compiler::{Compiler, KNOWN_GCC_VERSIONS, Tool};
pub use error::{Error, Result};
pub use files::find_on_path;
pub use folder_copy::FolderCopy;
pub use identity::Identity;
pub use job::{Job, Outcome};
pub use launch::Running;
pub use links::{is_mpi_wrapper, make_links, run_mpi_wrapper};
pub use project::ProjectBuild;
pub use source::is_source;
pub use trace_file::TraceWatch;
pub use unpacked::unpack_compilers;

use accscope_settings::{Memory, Settings, Switch};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The library that programs load.
#[derive(Clone, Copy)]
pub struct Runtime {
    pub library: &'static [u8],
    /// A hash of it, which names its folder in the cache.
    pub digest: &'static str,
}

pub struct Driver {
    runtime: Runtime,
    cache: cache::Cache,
    support_sources: OnceLock<PathBuf>,
}

/// The simulator follows the host's accesses for its checks, and to migrate managed pages. `verify` does so anywhere.
fn watches_host(settings: &Settings, on_cuda: bool) -> bool {
    settings.verify == Switch::On || (settings.checks == Switch::On || settings.memory != Memory::Separate) && !on_cuda
}

impl Driver {
    pub fn new(runtime: Runtime) -> Result<Driver> {
        Ok(Driver { runtime, cache: cache::Cache::open()?, support_sources: OnceLock::new() })
    }

    pub fn cache_folder(&self) -> &Path {
        self.cache.root()
    }

    /// Where traces go that the user gave no place. They are kept for a week.
    pub fn trace_folder(&self) -> Result<PathBuf> {
        self.cache.trim();
        self.cache.area(cache::Area::Traces)
    }

    /// Builds and runs a job, as one of a series: Ctrl-C is an error, and the build's warnings are not shown.
    pub fn run(&self, job: &Job) -> Result<Outcome> {
        job.check_trace()?;
        let outcome = self.start(&self.build(job)?, job)?.wait()?;
        signals::check().map(|()| outcome)
    }
}
