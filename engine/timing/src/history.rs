//! What a run has already done, as far as that makes later work faster.
//!
//! It goes by names, offsets and sizes, because addresses differ from run to run.

use accscope_trace::{Direction, Event, EventKind, LaunchDetail, MapAction, NameId, SiteId};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// More pieces than this do not stay in the host's caches anyway.
const MOST_PIECES: usize = 4096;

#[derive(Default)]
pub struct History {
    /// The host bytes that were last mapped under each name.
    mapped: HashMap<NameId, Range<u64>>,
    /// With their offsets and sizes.
    copied: HashSet<(NameId, Direction, u64, u64)>,
    has_begun: bool,
    allocated_bytes: u64,
    peak_bytes: u64,
    /// All that kernels and copies have taken through L2, and that sum at each kernel's last launch.
    streamed_bytes: u64,
    streamed_before: HashMap<(SiteId, u32), u64>,
}

#[derive(Clone, Copy, Default)]
pub struct Familiarity {
    /// A directive has run before, this piece has gone this way, this kernel has run, or this much memory was held.
    pub is_repeat: bool,
    pub is_first_copy: bool,
    /// This piece of host memory has gone neither way.
    pub is_new_piece: bool,
    /// The most distinct bytes that can have gone through L2 since the kernel last started.
    pub working_set: u64,
}

impl History {
    pub fn note(&mut self, event: &Event, launch: Option<&LaunchDetail>) -> Familiarity {
        let mut familiarity = Familiarity::default();
        match event.kind {
            EventKind::Begin => familiarity.is_repeat = std::mem::replace(&mut self.has_begun, true),
            EventKind::Map { action: MapAction::Create, variable, host_address, bytes, .. } => {
                self.mapped.insert(variable, host_address..host_address.saturating_add(bytes));
            }
            EventKind::Allocate { bytes, .. } => {
                self.allocated_bytes = self.allocated_bytes.saturating_add(bytes);
                familiarity.is_repeat = self.allocated_bytes <= self.peak_bytes;
                self.peak_bytes = self.peak_bytes.max(self.allocated_bytes);
            }
            EventKind::Free { bytes, .. } => self.allocated_bytes = self.allocated_bytes.saturating_sub(bytes),
            EventKind::Transfer { direction, variable, host_address, bytes, .. } => {
                let mapped = self.mapped.get(&variable).filter(|mapped| mapped.contains(&host_address));
                let offset = mapped.map_or(0, |mapped| host_address - mapped.start);
                familiarity.is_first_copy = self.copied.is_empty();
                if self.copied.len() == MOST_PIECES {
                    self.copied.clear();
                }
                let ways = [Direction::HostToDevice, Direction::DeviceToHost];
                familiarity.is_new_piece = ways.contains(&direction)
                    && !ways.iter().any(|&way| self.copied.contains(&(variable, way, offset, bytes)));
                familiarity.is_repeat = !self.copied.insert((variable, direction, offset, bytes));
                self.streamed_bytes = self.streamed_bytes.saturating_add(bytes);
            }
            EventKind::Launch { .. } => {
                let (line, work) = launch.map_or((0, None), |launch| (launch.line, launch.work));
                let footprint = work.map_or(0, |work| work.read_footprint.saturating_add(work.write_footprint));
                let before = self.streamed_before.insert((event.site, line), self.streamed_bytes);
                familiarity.is_repeat = before.is_some();
                familiarity.working_set = (self.streamed_bytes - before.unwrap_or(0)).min(self.allocated_bytes);
                self.streamed_bytes = self.streamed_bytes.saturating_add(footprint);
            }
            _ => {}
        }
        familiarity
    }
}
