//! The launches of one loop or statement, summed.

use crate::totals::grow;
use accscope_timing::Profile;
use accscope_trace::{Catalog, LaunchDetail, LaunchId, RunInfo, Schedule};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub name: String,
    pub line: u32,
    pub launches: u64,
    pub ns: u64,
    /// Of the launch that took the most time, as are `bound`, `occupancy` and `detail`.
    pub schedule: Schedule,
    /// What limits it, by the timing model.
    pub bound: Option<String>,
    /// The share of the device's threads that it keeps resident.
    pub occupancy: Option<f64>,
    pub occupancy_limit: Option<String>,
    /// For each thread: an estimate on the simulator, and 0 where it is not known.
    pub registers: u32,
    pub heap_arrays: Vec<crate::HeapArray>,
    pub detail: LaunchDetail,
    pub device_mallocs: u64,
    pub heap_failures: u64,
    pub heap_peak_bytes: u64,
    /// A `heap-size` that serves every launch, with the allocator's overhead.
    pub heap_needed_bytes: u64,
    pub scratch_peak_bytes: u64,
    pub first_event: u64,
}

/// Equal launches from one site.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Launches {
    pub count: u64,
    pub ns: u64,
    pub first_event: u64,
}

/// The profile that timed the run. A measured run has none, and needs only the allocator's rules from the default.
pub(crate) fn profile_of(run: &RunInfo) -> Profile {
    let default = || Profile::load(&accscope_settings::Settings::default().machine);
    Profile::parse(&run.machine_profile).or_else(|_| default()).expect("the default profile is built in")
}

/// One kernel for each name and line, in order of first launch.
pub(crate) fn group(mut launches: Vec<(LaunchId, Launches)>, catalog: &Catalog, profile: &Profile) -> Vec<Kernel> {
    launches.sort_by_key(|(id, launches)| (std::cmp::Reverse(launches.ns), *id));
    let mut kernels: Vec<Kernel> = Vec::new();
    let mut slots = rustc_hash::FxHashMap::default();
    for (id, launches) in launches {
        let detail = catalog.launch(id);
        let slot = *slots.entry((detail.name.as_str(), detail.line)).or_insert_with(|| {
            let modelled = (detail.work.is_some() || detail.library.is_some()).then(|| profile.kernel(detail));
            kernels.push(Kernel {
                bound: modelled.map(|time| time.bound.name().into()),
                occupancy: modelled.map(|time| time.occupancy),
                occupancy_limit: modelled.filter(|_| detail.work.is_some()).map(|time| time.occupancy_limit.into()),
                registers: modelled.map_or(detail.registers, |time| time.registers),
                name: detail.name.clone(),
                line: detail.line,
                schedule: detail.schedule,
                detail: detail.clone(),
                first_event: launches.first_event,
                ..Kernel::default()
            });
            kernels.len() - 1
        });
        let kernel = &mut kernels[slot];
        kernel.launches += launches.count;
        grow(&mut kernel.ns, launches.ns);
        grow(&mut kernel.device_mallocs, detail.heap.calls.saturating_mul(launches.count));
        grow(&mut kernel.heap_failures, detail.heap.failures.saturating_mul(launches.count));
        kernel.heap_peak_bytes = kernel.heap_peak_bytes.max(detail.heap.peak_bytes);
        kernel.heap_needed_bytes = kernel.heap_needed_bytes.max(profile.heap_size_needed(detail));
        kernel.scratch_peak_bytes = kernel.scratch_peak_bytes.max(detail.scratch_bytes);
        kernel.first_event = kernel.first_event.min(launches.first_event);
    }
    kernels.sort_by_key(|kernel| kernel.first_event);
    kernels
}
