//! Wasted transfers, from events alone.
//!
//! Events do not show what the host wrote or which bytes a kernel touched. So any kernel is taken to read and write
//! everything, and only transfers of exactly the same host bytes are compared.

use super::{Case, Tally};
use crate::totals::slot;
use accscope_findings::{IdleTransfer, IdleTransferSign as Waste};
use accscope_trace::{Catalog, Direction, Event, EventKind, Finding, MapAction, NameId, Route, Site, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Bounds the memory of a run that never moves the same bytes twice.
const REMEMBERED_RANGES: usize = 1 << 16;
/// One or two trips are usually phases of the program, with host work between them.
const HABITUAL_ROUND_TRIPS: u64 = 3;

/// The last transfer of some host bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Last {
    direction: Direction,
    site: SiteId,
    variable: NameId,
    event: u64,
    bytes: u64,
    ns: u64,
    epoch: u64,
    uploads: u64,
    unmapped: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SiteTraits {
    /// Its device side is an address that the events do not show.
    copies_by_address: bool,
    /// It hands device addresses to code that leaves no events, such as MPI.
    lends_addresses: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Transfers {
    /// Counts the events that may have read or written any device data.
    epoch: u64,
    uploads: u64,
    /// By first host byte.
    last: FxHashMap<u64, Last>,
    traits: Vec<Option<SiteTraits>>,
    wasted: Tally<Waste>,
}

impl Transfers {
    fn traits(&mut self, site: SiteId, catalog: &Catalog) -> SiteTraits {
        *slot(&mut self.traits, site.0 as usize).get_or_insert_with(|| {
            let construct = catalog.site(site).construct.to_lowercase();
            SiteTraits {
                copies_by_address: construct.contains("memcpy") || construct.contains("cublas"),
                lends_addresses: construct == "host_data",
            }
        })
    }

    #[inline]
    pub fn add(&mut self, event: &Event, index: u64, catalog: &Catalog) {
        match event.kind {
            EventKind::Launch { .. } => self.epoch += 1,
            EventKind::Begin | EventKind::End if self.traits(event.site, catalog).lends_addresses => self.epoch += 1,
            EventKind::Transfer { route: Route::Internal | Route::Managed, .. } => {}
            EventKind::Transfer { device, direction, variable, host_address, bytes, .. } => {
                let crosses = matches!(direction, Direction::HostToDevice | Direction::DeviceToHost);
                if !crosses || host_address == 0 || self.traits(event.site, catalog).copies_by_address {
                    self.epoch += 1;
                    return;
                }
                self.uploads += u64::from(direction == Direction::HostToDevice);
                let (site, ns, epoch, uploads) = (event.site, device.duration(), self.epoch, self.uploads);
                let now = Last { direction, site, variable, event: index, bytes, ns, epoch, uploads, unmapped: false };
                if self.last.len() == REMEMBERED_RANGES {
                    self.last.clear();
                }
                if let Some(before) = self.last.insert(host_address, now).filter(|before| before.bytes == bytes) {
                    self.compare(&before, &now);
                }
            }
            EventKind::Map { action: MapAction::Delete, host_address, .. } => {
                if let Some(last) = self.last.get_mut(&host_address).filter(|last| !last.unmapped) {
                    last.unmapped = true;
                    // A download of any part of it would have been a use, so only a quiet device counts.
                    if last.direction == Direction::HostToDevice && last.epoch == self.epoch {
                        let key = (Waste::Unread, last.site, last.variable);
                        self.wasted.add(key, event.site, last.event, last.bytes, last.ns);
                    }
                }
            }
            _ => {}
        }
    }

    fn compare(&mut self, before: &Last, now: &Last) {
        use Direction::{DeviceToHost, HostToDevice};
        let undisturbed = before.epoch == now.epoch && !before.unmapped;
        let mut blame = |waste, guilty: &Last, other: &Last, bytes, ns| {
            self.wasted.add((waste, guilty.site, guilty.variable), other.site, guilty.event, bytes, ns);
        };
        match (before.direction, now.direction) {
            (HostToDevice, HostToDevice) if undisturbed => blame(Waste::Overwritten, before, now, now.bytes, before.ns),
            (HostToDevice, DeviceToHost) if undisturbed => blame(Waste::Unchanged, now, before, now.bytes, now.ns),
            (DeviceToHost, DeviceToHost) if undisturbed && before.uploads == now.uploads => {
                blame(Waste::Unchanged, now, before, now.bytes, now.ns);
            }
            (DeviceToHost, HostToDevice) if before.unmapped => {
                blame(Waste::RoundTrip, now, before, now.bytes.saturating_mul(2), now.ns.saturating_add(before.ns));
            }
            _ => {}
        }
    }

    pub fn findings(&self, catalog: &Catalog) -> Vec<Finding> {
        let is_waste = |Case { pattern, name, repeats, .. }: &Case<Waste>| {
            *pattern != Waste::RoundTrip
                || repeats.count >= HABITUAL_ROUND_TRIPS && !is_reduced(name, catalog.site(repeats.earlier), catalog)
        };
        let finding = |case: Case<Waste>| {
            let transfer =
                IdleTransfer { sign: case.pattern, name: case.name, at: case.at.clone(), other: case.earlier.clone() };
            Finding { wasted_bytes: case.repeats.bytes, wasted_ns: case.repeats.ns, ..case.counted(transfer) }
        };
        self.wasted.cases(catalog).into_iter().filter(is_waste).map(finding).collect()
    }
}

/// The result of a reduction comes back because the host wants it, so its trips are no waste.
fn is_reduced(variable: &str, site: &Site, catalog: &Catalog) -> bool {
    let lines = catalog.source(&site.file).unwrap_or_default().lines().zip(1..);
    let written = lines.filter(|(_, line)| (site.line..=site.end_line.max(site.line)).contains(line));
    let clauses = written.map(|(text, _)| text).chain(site.implied.iter().map(|implied| implied.clause.as_str()));
    let text = String::from_iter(clauses.flat_map(str::split_whitespace)).to_lowercase();
    let mut lists = text.split("reduction(").skip(1).filter_map(|rest| rest.split(')').next()?.split_once(':'));
    lists.any(|(_, names)| names.split(',').any(|name| name.eq_ignore_ascii_case(variable)))
}
