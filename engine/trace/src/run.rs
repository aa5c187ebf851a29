//! Facts about a whole run.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// Times are modelled.
    #[default]
    Sim,
    Cuda,
    Imported,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    /// The version of accscope that wrote the trace.
    pub producer: String,
    pub device: DeviceKind,
    pub device_name: String,
    pub multiprocessors: u32,
    pub memory_bytes: u64,
    pub heap_bytes: u64,
    /// What to call this run beside others; empty for the file's name.
    pub label: String,
    pub command: Vec<String>,
    pub process_id: u32,
    pub rank: Option<u32>,
    /// The `--set` values in force.
    pub settings: BTreeMap<String, String>,
    /// The text of the machine profile that timed a simulated run.
    pub machine_profile: String,
    pub started_unix_ns: u64,
    /// What an imported capture does not hold, by its name in the JSON report. It is shown as unknown, not as zero.
    pub unknown: Vec<String>,
    /// An imported capture that was exported from a simulated run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_simulated: bool,
}

impl RunInfo {
    pub fn is_modelled(&self) -> bool {
        self.device == DeviceKind::Sim || self.was_simulated
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    /// Why the program did not end normally, in words that follow "the program".
    pub abnormal: Option<String>,
    /// The end of the run, on the events' clock.
    pub elapsed_ns: u64,
    /// The measured time in the program's own host code that the run's clock leaves out: all of it on the simulator, and
    /// on a GPU what comes before the first call.
    pub host_compute_ns: u64,
    /// A hash of the program's standard output, where it was captured.
    pub output_hash: Option<u64>,
    /// That output, or as much of it as a trace keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Excerpt>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Excerpt {
    pub text: String,
    /// `text` is only the start.
    pub is_cut: bool,
}
