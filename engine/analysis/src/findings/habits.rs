//! Advice on what the host does over and over: allocating, moving small pieces, and waiting.

use super::advice::is_worth_saying;
use super::{Case, Tally};
use crate::Report;
use serde::{Deserialize, Serialize};

use crate::totals::{grow, share_of, slot};
use accscope_findings::Advice;
use accscope_trace::{Catalog, Direction, Event, EventKind, Finding, Purpose, QueueId, Route, SiteId};

const HABITUAL_ALLOCATIONS: u64 = 8;
/// So many are worth a note even where the pool makes them cheap: other runtimes may have none.
const CEASELESS_ALLOCATIONS: u64 = 48;
/// Below this size a transfer costs its latency, whatever it holds.
const TINY_BYTES: u64 = 4 << 10;
const MANY_TRANSFERS: u64 = 64;
const MANY_SYNCS: u64 = 16;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Freed {
    blocks: u64,
    site: SiteId,
    last_ns: u64,
    /// Its block is one that followed a free, so an upload into it is a repeat too.
    reallocated_at: Option<SiteId>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Run {
    first_event: u64,
    count: u64,
    bytes: u64,
    ns: u64,
}

impl Run {
    fn add(&mut self, event: u64, bytes: u64, ns: u64) {
        if self.count == 0 {
            self.first_event = event;
        }
        self.count += 1;
        grow(&mut self.bytes, bytes);
        grow(&mut self.ns, ns);
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
enum Synchrony {
    #[default]
    Other,
    /// `gap` is the time that a queue would have hidden.
    Launched {
        site: SiteId,
        gap: u64,
    },
    Waited {
        site: SiteId,
        event: u64,
        gap: u64,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Habits {
    /// By name.
    freed: Vec<Freed>,
    reallocations: Tally<()>,
    /// By site.
    tiny: Vec<Run>,
    /// By site: those of `tiny` that are the runtime's own bytes, nearly all of them attached pointers.
    internal: Vec<Run>,
    needless_syncs: Vec<Run>,
    synchrony: Synchrony,
}

impl Habits {
    #[inline]
    pub fn add(&mut self, event: &Event, index: u64, cost: u64) {
        match event.kind {
            EventKind::Free { purpose: Purpose::Mapping | Purpose::Explicit, variable, .. } => {
                let freed = slot(&mut self.freed, variable.0 as usize);
                *freed = Freed { blocks: freed.blocks + 1, site: event.site, last_ns: cost, reallocated_at: None };
            }
            EventKind::Allocate { purpose: Purpose::Mapping | Purpose::Explicit, variable, .. } => {
                let freed = slot(&mut self.freed, variable.0 as usize);
                if freed.blocks > 0 {
                    freed.blocks -= 1;
                    freed.reallocated_at = Some(event.site);
                    let ns = cost.saturating_add(freed.last_ns);
                    self.reallocations.add(((), event.site, variable), freed.site, index, 0, ns);
                }
            }
            EventKind::Transfer { direction, route, variable, bytes, .. } => {
                let crosses = matches!(direction, Direction::HostToDevice | Direction::DeviceToHost);
                if crosses && route != Route::Managed && bytes < TINY_BYTES {
                    slot(&mut self.tiny, event.site.0 as usize).add(index, bytes, cost);
                    if route == Route::Internal {
                        slot(&mut self.internal, event.site.0 as usize).add(index, bytes, cost);
                    }
                }
                if direction == Direction::HostToDevice
                    && route != Route::Internal
                    && self.freed.get(variable.0 as usize).is_some_and(|freed| freed.reallocated_at == Some(event.site))
                    && let Some(repeats) = self.reallocations.0.get_mut(&((), event.site, variable))
                {
                    grow(&mut repeats.bytes, bytes);
                    grow(&mut repeats.ns, cost);
                }
                // The host needs a download, and may change the source of an upload.
                self.synchrony = Synchrony::Other;
            }
            EventKind::Launch { device, .. } => {
                if let Synchrony::Waited { site, event, gap } = self.synchrony {
                    slot(&mut self.needless_syncs, site.0 as usize).add(event, 0, gap);
                }
                let gap = cost.saturating_sub(device.duration().max(event.host.duration()));
                self.synchrony = match event.queue {
                    QueueId::SYNC => Synchrony::Launched { site: event.site, gap },
                    _ => Synchrony::Other,
                };
            }
            EventKind::Wait { implicit, .. } => {
                self.synchrony = match self.synchrony {
                    Synchrony::Launched { site, gap } if implicit => {
                        Synchrony::Waited { site, event: index, gap: gap.saturating_add(cost) }
                    }
                    _ => Synchrony::Other,
                };
            }
            _ => {}
        }
    }

    pub fn advice(&self, report: &Report, catalog: &Catalog) -> Vec<Finding> {
        let mut notes = self.tiny_transfers(report, catalog);
        notes.extend(self.avoidable_syncs(catalog));
        notes.retain(|note| is_worth_saying(note.wasted_ns, report));
        notes.extend(self.repeated_allocations(report, catalog));
        notes
    }

    fn repeated_allocations(&self, report: &Report, catalog: &Catalog) -> Vec<Finding> {
        let is_habit = |Case { repeats, .. }: &Case<()>| {
            repeats.count
                >= if is_worth_saying(repeats.ns, report) { HABITUAL_ALLOCATIONS } else { CEASELESS_ALLOCATIONS }
        };
        let note = |case: Case<()>| {
            let advice = Advice::Reallocated {
                name: case.name,
                times: case.repeats.count,
                uploaded_bytes: case.repeats.bytes,
                freed_at: case.earlier.clone(),
                is_call: catalog.site(case.site).construct.to_lowercase().contains("alloc"),
            };
            Finding { count: 1, wasted_ns: case.repeats.ns, ..case.counted(advice.at(&case.at)) }
        };
        self.reallocations.cases(catalog).into_iter().filter(is_habit).map(note).collect()
    }

    fn tiny_transfers(&self, report: &Report, catalog: &Catalog) -> Vec<Finding> {
        let note = |region: &crate::Region| {
            let tiny = self.tiny.get(region.id.0 as usize).filter(|tiny| tiny.count >= MANY_TRANSFERS)?;
            // One result a kernel, such as a reduction's, is as few as there can be.
            if tiny.count <= 2 * region.counters.launches
                && region.site.implied.iter().all(|implied| !implied.clause.starts_with("copy"))
            {
                return None;
            }
            let small = region.variables.iter().filter(|variable| {
                variable.moved_bytes() < TINY_BYTES.saturating_mul(variable.uploads + variable.downloads)
            });
            let variable = small.max_by_key(|variable| variable.uploads + variable.downloads);
            let name = variable.map_or("", |variable| &variable.name);
            // The count is the program's own, as in the report's tables.
            let pointers = self.internal.get(region.id.0 as usize).copied().unwrap_or_default();
            let (count, bytes) = (tiny.count - pointers.count, tiny.bytes - pointers.bytes);
            let advice = match pointers.count > 2 * count {
                true => Advice::SinglePointers { name, count: pointers.count },
                false => Advice::TinyTransfers { name, count, bytes },
            };
            Some(note_at(advice, region.id, tiny, share_of(tiny.ns, tiny.count - 1, tiny.count), catalog))
        };
        report.regions.iter().filter_map(note).collect()
    }

    /// One note for the whole program, since the regions must all move to one queue together.
    fn avoidable_syncs(&self, catalog: &Catalog) -> Option<Finding> {
        let sites = || self.needless_syncs.iter().zip(0..).filter(|(run, _)| run.count > 0);
        let (count, ns) =
            sites().fold((0, 0u64), |(count, ns), (run, _)| (count + run.count, ns.saturating_add(run.ns)));
        let (worst, site) = sites().min_by_key(|(run, _)| std::cmp::Reverse(run.ns))?;
        let advice = Advice::AvoidableSyncs { count, other_regions: sites().count() as u64 - 1 };
        (count >= MANY_SYNCS).then(|| note_at(advice, SiteId(site), worst, ns, catalog))
    }
}

fn note_at(advice: Advice, site: SiteId, run: &Run, wasted_ns: u64, catalog: &Catalog) -> Finding {
    Finding {
        site: Some(site),
        event: run.first_event,
        count: 1,
        wasted_ns,
        ..advice.at(&catalog.site(site).location())
    }
}
