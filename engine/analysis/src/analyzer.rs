//! The one pass over the events.

use crate::calls::Calls;
use crate::clock::Clock;
use crate::distribution::Durations;
use crate::findings::{self, Watchers};
use crate::first_use::ByFirstUse;
use crate::kernels::{self, Launches};
use crate::totals::{grow, slot};
use crate::{Counters, Distribution, Region, Report, Variable};
use accscope_timing::Profile;
use accscope_trace::{
    Catalog, DeviceKind, Direction, Event, EventKind, LaunchId, MapAction, NameId, Purpose, Route, SiteId, Span,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// Builds a [`Report`] from events in their order. Its memory grows with the sites, names and live mappings only.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Analyzer {
    events: u64,
    clock: Clock,
    sites: Vec<SiteTally>,
    /// By thread: the calls that have begun, each with its cost so far.
    open_calls: Vec<Vec<(SiteId, u64)>>,
    /// By name.
    transfer_latency: Vec<Durations>,
    /// By name: the bytes in its blocks.
    held_bytes: Vec<u64>,
    memory_bytes: u64,
    memory_peak_bytes: u64,
    /// By device.
    watchers: Vec<Watchers>,
    calls: Calls,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct SiteTally {
    calls: u64,
    counters: Counters,
    latency: Durations,
    variables: ByFirstUse<NameId, Variable>,
    scratch: ByFirstUse<NameId, u64>,
    launches: ByFirstUse<LaunchId, Launches>,
    /// Its events that came outside any call, and cannot be counted as one.
    loose_events: u64,
}

impl SiteTally {
    #[inline(always)]
    fn variable(&mut self, name: NameId) -> &mut Variable {
        self.variables.entry(name, Variable::default)
    }

    fn transfer(&mut self, name: NameId, direction: Direction, bytes: u64, device: Span) {
        let variable = self.variable(name);
        grow(&mut variable.transfer_ns, device.duration());
        if direction == Direction::HostToDevice {
            variable.uploads += 1;
            grow(&mut variable.h2d_bytes, bytes);
            self.counters.uploads += 1;
            grow(&mut self.counters.h2d_bytes, bytes);
            grow(&mut self.counters.upload_ns, device.duration());
        } else {
            variable.downloads += 1;
            grow(&mut variable.d2h_bytes, bytes);
            self.counters.downloads += 1;
            grow(&mut self.counters.d2h_bytes, bytes);
            grow(&mut self.counters.download_ns, device.duration());
        }
    }

    fn region(&self, id: SiteId, catalog: &Catalog, profile: &Profile) -> Region {
        let kernels = kernels::group(self.launches.entries.clone(), catalog, profile);
        let mut counters = self.counters;
        for kernel in &kernels {
            counters.add(&Counters {
                launches: kernel.launches,
                kernel_ns: kernel.ns,
                device_mallocs: kernel.device_mallocs,
                heap_failures: kernel.heap_failures,
                heap_peak_bytes: kernel.heap_peak_bytes,
                scratch_peak_bytes: kernel.scratch_peak_bytes,
                ..Counters::default()
            });
        }
        let named =
            |(name, variable): &(NameId, Variable)| Variable { name: catalog.name(*name).into(), ..variable.clone() };
        Region {
            id,
            site: catalog.site(id).clone(),
            calls: self.calls.max(1),
            counters,
            latency: self.latency.distribution(),
            // A reduction's last launch is one gang, and may still outlast a short loop.
            schedule: kernels
                .iter()
                .min_by_key(|kernel| (kernel.schedule.gangs <= 1, Reverse(kernel.ns)))
                .map(|kernel| kernel.schedule),
            kernels,
            variables: by_spelling(self.variables.entries.iter().map(named)),
            scratch: self.scratch.entries.iter().map(|&(name, bytes)| (catalog.name(name).into(), bytes)).collect(),
        }
    }
}

/// Several of a trace's names may be spelled alike.
fn by_spelling(parts: impl Iterator<Item = Variable>) -> Vec<Variable> {
    let (mut variables, mut places): (Vec<Variable>, _) = (Vec::new(), FxHashMap::default());
    for part in parts {
        let place = *places.entry(part.name.clone()).or_insert(variables.len());
        match variables.get_mut(place) {
            Some(known) => {
                known.add(&part);
                known.latency =
                    std::cmp::max_by_key(std::mem::take(&mut known.latency), part.latency, Distribution::count);
            }
            None => variables.push(part),
        }
    }
    variables
}

impl Analyzer {
    /// `catalog` must define the events' ids, as a reader's does.
    pub fn extend(&mut self, events: &[Event], catalog: &Catalog) {
        for event in events {
            let (device, event) = &catalog.on_own_device(event);
            let cost = self.clock.cost(event, *device);
            self.count_call(event, cost);
            self.count_work(event);
            self.calls.add(event, self.events, cost);
            slot(&mut self.watchers, *device).add(event, self.events, cost, catalog);
            self.events += 1;
        }
    }

    pub fn add(&mut self, event: &Event, catalog: &Catalog) {
        self.extend(std::slice::from_ref(event), catalog);
    }

    fn count_call(&mut self, event: &Event, cost: u64) {
        let tally = slot(&mut self.sites, event.site.0 as usize);
        grow(&mut tally.counters.time_ns, cost);
        let open = slot(&mut self.open_calls, usize::from(event.thread));
        if let EventKind::Begin = event.kind {
            tally.calls += 1;
            open.push((event.site, cost));
            return;
        }
        // A construct's own events come while it is innermost, or nearly so.
        let depth = open.iter().rev().take(8).position(|(site, _)| *site == event.site);
        match (depth.map(|depth| open.len() - 1 - depth), event.kind) {
            (Some(index), EventKind::End) => tally.latency.record(open.remove(index).1.saturating_add(cost)),
            (Some(index), _) => grow(&mut open[index].1, cost),
            (None, EventKind::Map { .. } | EventKind::Order { .. } | EventKind::Wait { implicit: true, .. }) => {
                tally.loose_events += 1;
            }
            (None, EventKind::End | EventKind::RangeBegin { .. } | EventKind::RangeEnd | EventKind::Call { .. }) => {}
            (None, _) => {
                tally.calls += 1;
                tally.latency.record(cost);
            }
        }
    }

    fn count_work(&mut self, event: &Event) {
        let tally = &mut self.sites[event.site.0 as usize];
        match event.kind {
            EventKind::Map { action: MapAction::Attach | MapAction::Detach, .. } => {}
            EventKind::Map { variable, bytes, .. } => {
                let variable = tally.variable(variable);
                variable.bytes = variable.bytes.max(bytes);
            }
            EventKind::Allocate { purpose, variable, bytes, .. } => {
                grow(&mut tally.counters.allocation_ns, event.host.duration());
                grow(&mut self.memory_bytes, bytes);
                self.memory_peak_bytes = self.memory_peak_bytes.max(self.memory_bytes);
                if matches!(purpose, Purpose::Mapping | Purpose::Explicit) {
                    tally.counters.allocations += 1;
                    let held = slot(&mut self.held_bytes, variable.0 as usize);
                    grow(held, bytes);
                    let held = *held;
                    let variable = tally.variable(variable);
                    variable.allocations += 1;
                    variable.bytes = variable.bytes.max(held);
                } else if purpose == Purpose::Scratch {
                    let most = tally.scratch.entry(variable, || 0);
                    *most = bytes.max(*most);
                }
            }
            EventKind::Free { bytes, variable, purpose, .. } => {
                if matches!(purpose, Purpose::Mapping | Purpose::Explicit) {
                    let held = slot(&mut self.held_bytes, variable.0 as usize);
                    *held = held.saturating_sub(bytes);
                }
                grow(&mut tally.counters.allocation_ns, event.host.duration());
                self.memory_bytes = self.memory_bytes.saturating_sub(bytes);
            }
            EventKind::Transfer { device, route: Route::Internal, .. }
            | EventKind::Transfer { device, direction: Direction::DeviceToDevice | Direction::Fill, .. } => {
                grow(&mut tally.counters.copy_ns, device.duration());
            }
            EventKind::Transfer { device, direction, variable, bytes, .. } => {
                tally.transfer(variable, direction, bytes, device);
                slot(&mut self.transfer_latency, variable.0 as usize).record(device.duration());
            }
            EventKind::Launch { device, detail } => {
                let first = || Launches { first_event: self.events, ..Launches::default() };
                let launches = tally.launches.entry(detail, first);
                launches.count += 1;
                grow(&mut launches.ns, device.duration());
            }
            EventKind::Wait { .. } => {
                tally.counters.syncs += 1;
                grow(&mut tally.counters.wait_ns, event.host.duration());
            }
            _ => {}
        }
    }

    /// The report on the events so far. More may be added afterwards.
    pub fn report(&self, catalog: &Catalog) -> Report {
        let profile = kernels::profile_of(&catalog.run);
        let ran = self.sites.iter().zip(0..).filter(|(tally, _)| tally.calls + tally.loose_events > 0);
        let mut regions: Vec<Region> = ran.map(|(tally, id)| tally.region(SiteId(id), catalog, &profile)).collect();
        regions.sort_by(|a, b| (&a.site.file, a.site.line, a.id).cmp(&(&b.site.file, b.site.line, b.id)));
        let mut totals = Counters::default();
        regions.iter().for_each(|region| totals.add(&region.counters));
        let rank = catalog.run.rank.map_or(String::new(), |rank| format!("rank {rank}"));
        let call_paths = self.calls.paths(catalog);
        let lines = crate::lines::of_run(&mut regions, &call_paths, catalog, &profile);
        let elapsed_ns = catalog.ending.as_ref().map_or(0, |ending| ending.elapsed_ns).max(self.clock.last_ns);
        let idle_ns = elapsed_ns.saturating_sub(self.clock.active_ns()).saturating_sub(self.clock.setup_ns);
        let unclocked_ns = catalog.ending.as_ref().map_or(0, |ending| ending.host_compute_ns);
        let mut report = Report {
            label: format!("{} {rank}", catalog.run.label).trim().into(),
            run: catalog.run.clone(),
            ending: catalog.ending.clone(),
            damage: catalog.damage.clone(),
            complete: catalog.is_complete(),
            events: self.events,
            elapsed_ns,
            host_ns: unclocked_ns.saturating_add(if catalog.run.device == DeviceKind::Cuda { idle_ns } else { 0 }),
            active_ns: self.clock.active_ns(),
            setup_ns: self.clock.setup_ns,
            memory_peak_bytes: self.memory_peak_bytes,
            totals,
            regions,
            variables: self.variables(catalog),
            lines,
            routines: catalog.lines.routines.clone(),
            call_paths,
            findings: Vec::new(),
            suppressed: Vec::new(),
            sources: catalog.sources.clone(),
        };
        let mut of_later_devices = Vec::new();
        for watchers in self.watchers.iter().skip(1) {
            findings::attach(&mut report, watchers, catalog);
            of_later_devices.append(&mut report.findings);
            report.suppressed.clear();
        }
        findings::attach(&mut report, self.watchers.first().unwrap_or(&Watchers::default()), catalog);
        for finding in of_later_devices {
            if report.findings.iter().all(|known| known.identity() != finding.identity()) {
                let at = report.findings.partition_point(|known| known.severity() >= finding.severity());
                report.findings.insert(at, finding);
            }
        }
        report.findings.iter_mut().for_each(|finding| self.calls.complete(finding, catalog));
        report
    }

    fn variables(&self, catalog: &Catalog) -> Vec<Variable> {
        let mut by_name: std::collections::BTreeMap<NameId, Variable> = Default::default();
        for (name, part) in self.sites.iter().flat_map(|tally| &tally.variables.entries) {
            let whole = by_name.entry(*name).or_insert_with(|| Variable {
                name: catalog.name(*name).into(),
                latency: self.transfer_latency.get(name.0 as usize).map(Durations::distribution).unwrap_or_default(),
                ..Variable::default()
            });
            whole.add(part);
        }
        let mut variables = by_spelling(by_name.into_values());
        variables.sort_by(|a, b| (b.moved_bytes(), b.bytes, &a.name).cmp(&(a.moved_bytes(), a.bytes, &b.name)));
        variables
    }
}
