//! The present table as it stood after any event.
//!
//! Each mapping keeps its own checkpoints, one for every event that touched it. Seeking is then a binary search for
//! each visible row, in either direction, and costs no more for a deep copy of a million objects than for three arrays.

use accscope_analysis::{Ranges, slot};
use accscope_trace::{Direction, Event, EventKind, MapAction, NameId, QueueId, Route};

const BLOCK: usize = 256;
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Checkpoint {
    /// The last event that set the reference counts.
    counts: u32,
    /// The last that created, copied or may have written the data.
    data: u32,
}

struct Mapping {
    created: u32,
    deleted: u32,
    checkpoints: Vec<Checkpoint>,
}

impl Mapping {
    fn after(&self, event: usize) -> Checkpoint {
        let seen = self.checkpoints.partition_point(|point| point.counts.max(point.data) as usize <= event);
        self.checkpoints[..seen].last().copied().unwrap_or(Checkpoint { counts: self.created, data: self.created })
    }

    fn latest(&self) -> Checkpoint {
        self.checkpoints.last().copied().unwrap_or(Checkpoint { counts: self.created, data: self.created })
    }
}

/// Which copy is newer, as far as events tell. They show neither the host's writes nor which arrays a kernel writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Newer {
    /// Nothing has been put in the device copy.
    Host,
    Neither,
    /// As `Neither`, but a kernel that does not name it has run since, and could have reached it through a pointer.
    MaybeNeither,
    /// The last copy covered only a part.
    Partly,
    /// A kernel has had it since the last copy.
    MaybeDevice,
    Device,
    /// It was last used in an earlier part of the run.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub variable: NameId,
    pub bytes: u64,
    pub structured: u32,
    pub dynamic: u32,
    pub newer: Newer,
    /// The event that `newer` follows from.
    pub because: usize,
    /// Tells its device.
    pub queue: QueueId,
}

#[derive(Default)]
pub struct PresentHistory {
    /// In order of creation.
    mappings: Vec<Mapping>,
    /// For each block of mappings: how many are still present, and when the last of the others went.
    blocks: Vec<(u32, u32)>,
    /// By device, the mappings that are present after the last event.
    live: Vec<Ranges<u32>>,
    /// For each thread, the mappings that its current directive named.
    named: Vec<Vec<u32>>,
    launches: Vec<u32>,
    /// How many events are from earlier parts.
    inherited: u32,
}

impl PresentHistory {
    fn delete(&mut self, mapping: u32, number: u32) {
        self.mappings[mapping as usize].deleted = number;
        let block = &mut self.blocks[mapping as usize / BLOCK];
        *block = (block.0 - 1, number);
    }

    fn touch_data(mapping: &mut Mapping, number: u32) {
        mapping.checkpoints.push(Checkpoint { data: number, ..mapping.latest() });
    }

    pub(super) fn end_inheritance(&mut self, events: u32) {
        self.inherited = events;
        self.named.clear();
    }

    pub(super) fn add(&mut self, number: u32, event: &Event, device: usize) {
        let thread = usize::from(event.thread);
        match event.kind {
            EventKind::Begin | EventKind::End => slot(&mut self.named, thread).clear(),
            EventKind::Map { action: MapAction::Create, host_address, bytes, .. } => {
                let mapping = self.mappings.len() as u32;
                self.mappings.push(Mapping { created: number, deleted: NEVER, checkpoints: Vec::new() });
                self.blocks.resize(self.mappings.len().div_ceil(BLOCK), (0, 0));
                self.blocks[mapping as usize / BLOCK].0 += 1;
                slot(&mut self.named, thread).push(mapping);
                if let Some(older) = slot(&mut self.live, device).insert(host_address, bytes, mapping) {
                    self.delete(older, number);
                }
            }
            EventKind::Map { action: MapAction::Delete, host_address, .. } => {
                if let Some(mapping) = slot(&mut self.live, device).remove_holding(host_address) {
                    self.delete(mapping, number);
                }
            }
            EventKind::Map { action: action @ (MapAction::Retain | MapAction::Release), host_address, .. } => {
                let Some(&id) = slot(&mut self.live, device).holding(host_address) else { return };
                let mapping = &mut self.mappings[id as usize];
                mapping.checkpoints.push(Checkpoint { counts: number, ..mapping.latest() });
                if action == MapAction::Retain {
                    slot(&mut self.named, thread).push(id);
                }
            }
            EventKind::Transfer { host_address, route, .. } if route != Route::Internal => {
                if let Some(&mapping) = slot(&mut self.live, device).holding(host_address) {
                    Self::touch_data(&mut self.mappings[mapping as usize], number);
                }
            }
            EventKind::Launch { .. } => {
                self.launches.push(number);
                for mapping in slot(&mut self.named, thread).drain(..) {
                    Self::touch_data(&mut self.mappings[mapping as usize], number);
                }
            }
            _ => {}
        }
    }

    fn present_after(&self, event: usize) -> impl Iterator<Item = &Mapping> {
        let created = self.mappings.partition_point(|mapping| mapping.created as usize <= event);
        (self.mappings[..created].chunks(BLOCK).zip(&self.blocks))
            .filter(move |(_, (present, last_deleted))| *present > 0 || *last_deleted as usize > event)
            .flat_map(|(mappings, _)| mappings)
            .filter(move |mapping| mapping.deleted as usize > event)
    }

    /// Nothing was ever mapped.
    pub fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    pub fn count_after(&self, event: usize) -> usize {
        self.present_after(event).count()
    }

    /// The oldest first, leaving out `skip` of them.
    pub fn entries_after(&self, events: &[Event], event: usize, skip: usize) -> impl Iterator<Item = Entry> {
        let last_launch =
            self.launches[..self.launches.partition_point(|&launch| launch as usize <= event)].last().copied();
        self.present_after(event).skip(skip).filter_map(move |mapping| {
            let point = mapping.after(event);
            let EventKind::Map { variable, bytes, .. } = events[mapping.created as usize].kind else { return None };
            let EventKind::Map { structured, dynamic, .. } = events[point.counts as usize].kind else { return None };
            let newer = match events[point.data as usize].kind {
                _ if point.data < self.inherited => Newer::Unknown,
                EventKind::Launch { .. } => Newer::MaybeDevice,
                EventKind::Transfer { direction: Direction::Fill | Direction::DeviceToDevice, .. } => Newer::Device,
                EventKind::Transfer { bytes: copied, .. } if copied < bytes => Newer::Partly,
                EventKind::Transfer { .. } if last_launch > Some(point.data) => Newer::MaybeNeither,
                EventKind::Transfer { .. } => Newer::Neither,
                _ => Newer::Host,
            };
            Some(Entry {
                variable,
                bytes,
                structured,
                dynamic,
                newer,
                because: point.data as usize,
                queue: events[mapping.created as usize].queue,
            })
        })
    }
}
