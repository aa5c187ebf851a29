//! Replays the present table and the program's own device blocks, to find what was never released.

use super::uses::Use;
use super::{Case, Tally};
use crate::Ranges;
use accscope_findings::{Leak, Leaked};
use accscope_trace::{Catalog, Event, EventKind, Finding, MapAction, NameId, Purpose, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cell::{RefCell, RefMut};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Origin {
    site: SiteId,
    variable: NameId,
    event: u64,
    bytes: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Mapping {
    origin: Origin,
    structured: u32,
    uses: RefCell<Vec<Use>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Mappings {
    present: Ranges<Mapping>,
    /// By device address.
    blocks: FxHashMap<u64, Origin>,
    /// The last launch that used the heap, and its index.
    heap: Option<(Event, u64)>,
}

impl Mappings {
    #[inline]
    pub fn add(&mut self, event: &Event, index: u64, catalog: &Catalog) {
        let origin = |variable, bytes| Origin { site: event.site, variable, event: index, bytes };
        match event.kind {
            EventKind::Map { host_address: 0, .. } => {}
            EventKind::Map { action: MapAction::Create, variable, host_address, bytes, structured, .. } => {
                let mapping = Mapping { origin: origin(variable, bytes), structured, uses: RefCell::default() };
                self.present.insert(host_address, bytes, mapping);
            }
            EventKind::Map { action: MapAction::Delete, host_address, .. } => {
                self.present.remove_holding(host_address);
            }
            EventKind::Allocate { purpose: Purpose::Explicit, variable, address, bytes, .. } if address != 0 => {
                self.blocks.insert(address, origin(variable, bytes));
            }
            EventKind::Free { purpose: Purpose::Explicit, address, .. } => {
                self.blocks.remove(&address);
            }
            EventKind::Launch { detail, .. } => {
                let heap = &catalog.launch(detail).heap;
                if heap.calls > 0 || heap.frees > 0 {
                    self.heap = Some((*event, index));
                }
            }
            _ => {}
        }
    }

    /// The recent uses of the mapping that holds `address`.
    pub fn uses(&self, address: u64) -> Option<RefMut<'_, Vec<Use>>> {
        self.present.holding(address).map(|mapping| mapping.uses.borrow_mut())
    }

    pub fn leaks(&self, catalog: &Catalog) -> Vec<Finding> {
        if !catalog.is_complete() {
            return Vec::new();
        }
        // `declare` data lives as long as the program, and `exit` inside a data region leaves no chance to unmap.
        let is_leak = |mapping: &&Mapping| {
            mapping.structured == 0 && !catalog.site(mapping.origin.site).construct.starts_with("declare")
        };
        let mappings = self.present.values().filter(is_leak).map(|mapping| (true, &mapping.origin));
        let mut tally = Tally::default();
        for (is_mapping, origin) in mappings.chain(self.blocks.values().map(|origin| (false, origin))) {
            tally.add((is_mapping, origin.site, origin.variable), origin.site, origin.event, origin.bytes, 0);
        }
        let leak = |case: Case<bool>| {
            let what = if case.pattern { Leaked::Mapping } else { Leaked::Block };
            case.counted(Leak { what, name: case.name.into(), bytes: case.repeats.bytes, at: case.at.clone() })
        };
        let mut leaks: Vec<_> = tally.cases(catalog).into_iter().map(leak).collect();
        leaks.extend(self.heap_leak(catalog));
        leaks
    }

    fn heap_leak(&self, catalog: &Catalog) -> Option<Finding> {
        let (event, index) = self.heap?;
        let EventKind::Launch { detail, .. } = event.kind else { return None };
        let (bytes, at) = (catalog.launch(detail).heap.live_bytes, catalog.site(event.site).location());
        let leak = Leak { what: Leaked::HeapBytes, name: String::new(), bytes, at };
        (bytes > 0).then(|| Finding { site: Some(event.site), event: index, count: 1, ..leak.into() })
    }
}
