//! Cost by source line, over a whole run: counted inside kernels, and sampled in host code.

use crate::{Location, Site, SiteId, StackId, Work};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lines {
    /// Only the simulator counts them.
    pub kernels: Vec<KernelLines>,
    /// The device routines that they ran, each with its loops' schedules.
    pub routines: Vec<Site>,
    /// The processor time of the program's own code, measured, by where it was.
    pub host: Vec<(StackId, u64)>,
}

/// All the launches of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelLines {
    pub site: SiteId,
    /// As its launches have it.
    pub name: String,
    pub lines: Vec<LineWork>,
}

/// A library's work counts for the line that calls it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LineWork {
    /// `None` for code that no line asked for.
    pub location: Option<Location>,
    /// The counts that add up: no footprints, longest chains or cache sample.
    pub work: Work,
    pub mallocs: u64,
    pub largest_request: u64,
    /// The arrays that it allocates.
    pub arrays: Vec<String>,
}

impl Lines {
    pub fn append(&mut self, mut other: Lines) {
        self.kernels.append(&mut other.kernels);
        self.routines.append(&mut other.routines);
        self.host.append(&mut other.host);
    }
}
