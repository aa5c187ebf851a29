//! Device and host time by source line, and the arrays that kernels keep on the heap.

use crate::totals::grow;
use crate::{CallPath, Region};
use accscope_timing::Profile;
use accscope_trace::{Catalog, LineWork, Location, Work};
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) const SECTOR_BYTES: u64 = 32;

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub location: Location,
    /// On the device: a kernel's statement, or a directive's copies and launches. A GPU tells no more than the kernel.
    pub time_ns: u64,
    /// The part of that which is copies.
    pub copy_ns: u64,
    /// In host code, measured.
    pub host_ns: u64,
    pub work: Work,
}

/// Arrays that one line of a kernel takes from the device heap.
#[derive(Clone, Debug)]
pub struct HeapArray {
    pub names: Vec<String>,
    pub location: Location,
    pub calls: u64,
    pub largest_request: u64,
}

impl Line {
    /// What its loads and stores move between the multiprocessors and the caches.
    pub fn bytes(&self) -> u64 {
        self.work.load_sectors.saturating_add(self.work.store_sectors).saturating_mul(SECTOR_BYTES)
    }

    /// The share of those that the lanes asked for.
    pub fn coalescing(&self) -> Option<f64> {
        (self.bytes() > 0).then(|| (self.work.requested_bytes as f64 / self.bytes() as f64).min(1.0))
    }

    pub fn kernel_ns(&self) -> u64 {
        self.time_ns.saturating_sub(self.copy_ns)
    }

    pub fn idle_lanes(&self) -> Option<f64> {
        (self.work.instructions > 0).then(|| (1.0 - self.work.working_lanes() / 32.0).max(0.0))
    }

    fn add(&mut self, other: &Line) {
        grow(&mut self.time_ns, other.time_ns);
        grow(&mut self.copy_ns, other.copy_ns);
        grow(&mut self.host_ns, other.host_ns);
        self.work = self.work.combined(&other.work, u64::saturating_add);
    }
}

/// One for each place, the costliest on the device first.
pub(crate) fn merged(lines: impl IntoIterator<Item = Line>) -> Vec<Line> {
    let mut by_place: BTreeMap<Location, Line> = BTreeMap::new();
    for line in lines.into_iter().filter(|line| !line.location.file.is_empty()) {
        by_place.entry(line.location.clone()).or_default().add(&line);
    }
    let lines = by_place.into_iter().map(|(location, line)| Line { location, ..line });
    let mut lines = Vec::from_iter(lines.filter(|line| line.time_ns > 0 || line.host_ns > 0));
    lines.sort_by_key(|line| Reverse(line.time_ns));
    lines
}

/// It also gives each kernel its heap arrays.
pub(crate) fn of_run(regions: &mut [Region], paths: &[CallPath], catalog: &Catalog, profile: &Profile) -> Vec<Line> {
    let mut counted: BTreeMap<_, Vec<LineWork>> = BTreeMap::new();
    for kernel in &catalog.lines.kernels {
        counted.entry((kernel.site, kernel.name.as_str())).or_default().extend_from_slice(&kernel.lines);
    }
    let mut all = Vec::new();
    for Region { id, site, counters, kernels, .. } in regions {
        let time_ns = counters.transfer_ns().saturating_add(counters.copy_ns);
        all.push(Line { location: site.location(), time_ns, copy_ns: time_ns, ..Line::default() });
        for kernel in kernels {
            let own = Location { line: if kernel.line == 0 { site.line } else { kernel.line }, ..site.location() };
            let lines = counted.get(&(*id, kernel.name.as_str())).map_or(&[][..], Vec::as_slice);
            let mut left_ns = kernel.ns;
            for (line, share) in lines.iter().zip(profile.line_shares(&kernel.detail, lines)) {
                let location = line.location.clone().unwrap_or_else(|| own.clone());
                let time_ns = left_ns.min((kernel.ns as f64 * share) as u64);
                left_ns -= time_ns;
                if line.mallocs > 0 {
                    let (names, calls, largest_request) = (line.arrays.clone(), line.mallocs, line.largest_request);
                    kernel.heap_arrays.push(HeapArray { names, location: location.clone(), calls, largest_request });
                }
                all.push(Line { location, time_ns, work: line.work, ..Line::default() });
            }
            all.push(Line { location: own, time_ns: left_ns, ..Line::default() });
        }
    }
    let on_host = paths.iter().filter_map(|path| Some((path.frames.first()?, path.cost.host_ns)));
    all.extend(on_host.map(|(frame, host_ns)| Line { location: frame.location.clone(), host_ns, ..Line::default() }));
    merged(all)
}
