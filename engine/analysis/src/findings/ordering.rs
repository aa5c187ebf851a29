//! Missing waits, from events alone: vector clocks over the queues, and the recent uses of each mapping.
//!
//! Events say which data a kernel names, not which bytes it reads or writes. So two kernels never conflict here,
//! and a kernel conflicts with a transfer only when the transfer covers all that the kernel names.

use super::Tally;
use super::mappings::Mappings;
use super::uses::Use;
use crate::totals::slot;
use accscope_findings::{Stage as Access, UnorderedStages};
use accscope_trace::{Catalog, Direction, Event, EventKind, Finding, MapAction, QueueId, Route};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

const REMEMBERED_USES: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Clocks {
    /// By queue: its events before this index have finished.
    finished: Vec<u64>,
    all_finished: u64,
    /// By queue: for each queue that it waits for, the index before which that queue's events come first.
    follows: Vec<FxHashMap<QueueId, u64>>,
}

impl Clocks {
    fn precedes(&self, earlier: &Use, queue: QueueId) -> bool {
        let finished = self.finished.get(usize::from(earlier.queue.0)).copied().unwrap_or(0).max(self.all_finished);
        let followed = || self.follows.get(usize::from(queue.0)).and_then(|follows| follows.get(&earlier.queue));
        earlier.queue == queue
            || earlier.queue == QueueId::SYNC
            || earlier.event < finished
            || followed().is_some_and(|&index| earlier.event < index)
    }

    fn wait(&mut self, queue: QueueId, index: u64) {
        *slot(&mut self.finished, usize::from(queue.0)) = index;
        for (other, before) in slot(&mut self.follows, usize::from(queue.0)).drain() {
            let finished = slot(&mut self.finished, usize::from(other.0));
            *finished = before.max(*finished);
        }
    }

    fn order(&mut self, queue: QueueId, after: QueueId, index: u64) {
        let inherited = slot(&mut self.follows, usize::from(after.0)).clone();
        let follows = slot(&mut self.follows, usize::from(queue.0));
        for (other, before) in inherited.into_iter().chain([(after, index)]) {
            let known = follows.entry(other).or_default();
            *known = before.max(*known);
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Ordering {
    clocks: Clocks,
    /// By thread: the data that the construct now starting has named.
    operands: Vec<Vec<Use>>,
    conflicts: Tally<(Access, Access, QueueId, QueueId)>,
}

impl Ordering {
    #[inline]
    pub fn add(&mut self, event: &Event, index: u64, mappings: &Mappings, catalog: &Catalog) {
        // Until a second queue appears, everything is in order.
        if catalog.queues.is_empty() {
            return;
        }
        let used = |access, variable, start: u64, bytes| {
            let (queue, site) = (event.queue, event.site);
            Use { access, queue, site, variable, event: index, start, end: start.saturating_add(bytes) }
        };
        let thread = usize::from(event.thread);
        match event.kind {
            EventKind::Begin | EventKind::End => slot(&mut self.operands, thread).clear(),
            EventKind::Map { action: MapAction::Create | MapAction::Retain, variable, host_address, bytes, .. } => {
                slot(&mut self.operands, thread).push(used(Access::Kernel, variable, host_address, bytes));
            }
            EventKind::Map { action: MapAction::Delete, variable, host_address, bytes, .. } => {
                self.check(used(Access::Removal, variable, host_address, bytes), mappings);
            }
            EventKind::Launch { .. } => {
                let operands = std::mem::take(slot(&mut self.operands, thread));
                for operand in operands.iter().filter(|operand| operand.site == event.site) {
                    self.check(Use { queue: event.queue, event: index, ..*operand }, mappings);
                }
                self.operands[thread] = operands;
            }
            EventKind::Transfer { route: Route::Internal | Route::Managed, .. } => {}
            EventKind::Transfer { direction: Direction::HostToDevice, variable, host_address, bytes, .. } => {
                self.check(used(Access::Upload, variable, host_address, bytes), mappings);
            }
            EventKind::Transfer { direction: Direction::DeviceToHost, variable, host_address, bytes, .. } => {
                self.check(used(Access::Download, variable, host_address, bytes), mappings);
            }
            EventKind::Wait { all: true, .. } => self.clocks.all_finished = index,
            EventKind::Wait { .. } => self.clocks.wait(event.queue, index),
            EventKind::Order { after } => self.clocks.order(event.queue, after, index),
            _ => {}
        }
    }

    fn check(&mut self, now: Use, mappings: &Mappings) {
        let Some(mut uses) = mappings.uses(now.start) else { return };
        let is_ordered = |earlier: &Use| self.clocks.precedes(earlier, now.queue);
        // A kernel may only read what is being downloaded, unless no other kernel can have made the data.
        let other_kernel_made_it = || uses.iter().any(|other| other.access == Access::Kernel && is_ordered(other));
        let conflict = uses.iter().rev().find(|earlier| {
            !is_ordered(earlier)
                && match (earlier.access, now.access) {
                    (_, Access::Removal) => true,
                    (Access::Upload, Access::Download) | (Access::Download, Access::Upload) => earlier.overlaps(&now),
                    (Access::Upload, Access::Kernel) => earlier.covers(&now),
                    (Access::Kernel, Access::Upload) => now.covers(earlier),
                    (Access::Kernel, Access::Download) => now.covers(earlier) && !other_kernel_made_it(),
                    _ => false,
                }
        });
        if let Some(earlier) = conflict {
            let pattern = (earlier.access, now.access, earlier.queue, now.queue);
            self.conflicts.add((pattern, now.site, now.variable), earlier.site, now.event, 0, 0);
        }
        uses.retain(|old| {
            let is_replaced = (old.access, old.queue, old.site) == (now.access, now.queue, now.site) && now.covers(old);
            let is_settled = now.access != Access::Kernel && now.covers(old) && is_ordered(old);
            !is_replaced && !is_settled
        });
        if uses.len() == REMEMBERED_USES {
            uses.remove(0);
        }
        uses.push(now);
    }

    pub fn findings(&self, catalog: &Catalog) -> Vec<Finding> {
        let mut findings: Vec<Finding> = Vec::new();
        for case in self.conflicts.cases(catalog) {
            let (first, second, first_queue, second_queue) = case.pattern;
            let earlier = (first, catalog.queue_name(first_queue), case.earlier.clone());
            let queue = (second_queue != QueueId::SYNC).then(|| catalog.queue_name(second_queue));
            let finding =
                case.counted(UnorderedStages { name: case.name, earlier, later: (second, queue, case.at.clone()) });
            match findings.iter_mut().find(|known| known.identity() == finding.identity()) {
                Some(known) => known.count = known.count.max(finding.count),
                None => findings.push(finding),
            }
        }
        findings
    }
}
