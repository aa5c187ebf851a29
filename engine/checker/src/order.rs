//! Missing waits, by vector clocks.
//!
//! The simulator runs each operation when it is issued, so the order of execution says nothing. Instead each queued
//! operation keeps the bytes that it uses until the host has waited for it, and each later operation is compared with
//! those that nothing orders before it. Host threads synchronise in ways that the runtime cannot see, so they share
//! one clock: a wait by any of them counts for all.

use crate::Checker;
use crate::bytes::{ByteSet, Bytes, overlap};
use crate::clock::Clock;

use crate::host::{HostStack, Mark};
use crate::kernel::Kind;
use accscope_abi::Directive;
use accscope_findings::{Actor, MissingWait, Operation, Waiter};
use accscope_trace::{Finding, Location, NameId, QueueId, SiteId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// One operation's use of one variable.
#[derive(Clone)]
pub struct Use {
    pub extent: Bytes,
    /// `None` for all of the extent.
    pub exactly: Option<ByteSet>,
    pub kind: Kind,
    pub name: NameId,
    pub actor: Actor,
    pub line: Option<Arc<Location>>,
}

#[derive(Clone)]
struct Queued {
    what: Use,
    queue: QueueId,
    site: SiteId,
    time: u64,
}

impl Use {
    fn first_conflict(&self, other: &Use) -> Option<u64> {
        let both =
            overlap(&self.extent, &other.extent).filter(|_| self.kind != other.kind || self.kind == Kind::Write)?;
        match (&self.exactly, &other.exactly) {
            (None, None) => Some(both.start),
            (Some(set), None) | (None, Some(set)) => set.first_in(both),
            (Some(ours), Some(theirs)) => ours.intersection(theirs).first(),
        }
    }
}

/// The uses of one side's memory that the host has not waited for. A repeat replaces its predecessor.
#[derive(Default)]
struct InFlight {
    uses: BTreeMap<(u64, QueueId, Kind, SiteId), Queued>,
    longest: u64,
}

impl InFlight {
    fn near(&self, bytes: &Bytes) -> impl Iterator<Item = &Queued> {
        let key = |address| (address, QueueId::SYNC, Kind::Read, SiteId(0));
        self.uses.range(key(bytes.start.saturating_sub(self.longest))..key(bytes.end)).map(|(_, queued)| queued)
    }

    fn add(&mut self, queued: Queued) {
        self.longest = self.longest.max(queued.what.extent.end - queued.what.extent.start);
        self.uses.insert((queued.what.extent.start, queued.queue, queued.what.kind, queued.site), queued);
    }

    fn retire(&mut self, done: &Clock) -> Vec<Queued> {
        let is_done = |queued: &Queued| done.get(queued.queue).is_some_and(|time| queued.time <= time);
        let retired = self.uses.values().filter(|queued| is_done(queued)).cloned().collect();
        self.uses.retain(|_, queued| !is_done(queued));
        if self.uses.is_empty() {
            self.longest = 0;
        }
        retired
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Device,
    Host,
}

#[derive(Default)]
pub struct Order {
    time: u64,
    /// What each queue's next work waits for.
    clocks: FxHashMap<QueueId, Clock>,
    /// The time of the latest use by each queue that has any in flight.
    latest: FxHashMap<QueueId, u64>,
    /// Since the last time that nothing was in flight.
    pub has_lost_a_wait: bool,
    device: InFlight,
    host: InFlight,
}

impl Order {
    fn precedes(&self, queue: QueueId, time: u64, later: QueueId) -> bool {
        queue == later || self.clocks.get(&later).and_then(|clock| clock.get(queue)).is_some_and(|done| time <= done)
    }

    /// Whether some work in flight is not ordered before this queue's next.
    pub fn has_rivals(&self, queue: QueueId) -> bool {
        self.latest.iter().any(|(&other, &time)| !self.precedes(other, time, queue))
    }

    /// The device bytes in a range that are being written by work that is not ordered before this queue's next.
    pub fn unordered_writes(&self, queue: QueueId, bytes: &Bytes) -> ByteSet {
        let mut written = ByteSet::default();
        for rival in
            self.device.near(bytes).filter(|it| it.what.kind != Kind::Read && !self.precedes(it.queue, it.time, queue))
        {
            written.union(&rival.what.exactly.clone().unwrap_or_else(|| rival.what.extent.clone().into()));
        }
        written.within(bytes.clone())
    }

    /// Device memory is released, and its addresses may come to mean something else.
    pub fn forget(&mut self, bytes: Bytes) {
        let key = |address| (address, QueueId::SYNC, Kind::Read, SiteId(0));
        while let Some((&key, _)) = self.device.uses.range(key(bytes.start)..key(bytes.end)).next() {
            self.device.uses.remove(&key);
        }
    }

    fn clock_after(&self, queue: QueueId) -> Clock {
        let mut clock = self.clocks.get(&queue).cloned().unwrap_or_default();
        clock.set(queue, self.time);
        clock
    }

    fn join(&mut self, queue: QueueId, after: Clock) {
        let clock = self.clocks.entry(queue).or_default();
        *clock = clock.join(&after);
    }
}

fn host_mark(kind: Kind) -> Mark {
    if kind == Kind::Read { Mark::Leaving } else { Mark::Arriving }
}

impl Checker {
    /// Later work on `queue` waits for the work now on `after`.
    pub fn order(&mut self, queue: QueueId, after: QueueId) {
        self.order.join(queue, self.order.clock_after(after));
    }

    /// The host has waited for all the work on these queues.
    pub fn wait(&mut self, queues: &[QueueId]) {
        let order = &mut self.order;
        let done = queues.iter().fold(Clock::default(), |done, &queue| done.join(&order.clock_after(queue)));
        queues.iter().for_each(|queue| drop(order.clocks.remove(queue)));
        if !order.latest.keys().any(|&queue| done.get(queue).is_some()) {
            return;
        }
        order.latest.retain(|&queue, latest| done.get(queue).is_none_or(|done| *latest > done));
        order.has_lost_a_wait &= !order.latest.is_empty();
        order.device.retire(&done);
        for Queued { what, .. } in order.host.retire(&done) {
            self.marks.remove(host_mark(what.kind), what.extent.clone());
            for other in self.order.host.near(&what.extent).filter(|other| other.what.kind == what.kind) {
                let both = overlap(&what.extent, &other.what.extent).unwrap_or_default();
                self.marks.add(host_mark(what.kind), &both.into());
            }
        }
    }

    /// Checks a use by the current operation, and keeps it if the host will go on before it is done.
    pub(crate) fn queue_use(&mut self, side: Side, what: Use, lingers: bool) {
        let (queue, order) = (self.now.queue, &self.order);
        if order.has_rivals(queue) {
            let nearby = if side == Side::Host { &order.host } else { &order.device }.near(&what.extent);
            let rivals = nearby.filter(|earlier| !order.precedes(earlier.queue, earlier.time, queue));
            let conflicts = rivals.filter_map(|earlier| Some((earlier, earlier.what.first_conflict(&what)?)));
            if let Some((earlier, address)) = conflicts.max_by_key(|(earlier, _)| (earlier.what.kind, earlier.time)) {
                let (queue, at) = (self.program.queue(queue), self.program.location(self.now.site));
                let later = Operation { actor: what.actor, kind: what.kind, queue, at };
                self.report(self.missing_wait(earlier, side, address, later));
                self.order.has_lost_a_wait = true;
            }
        }
        if lingers {
            self.order.time += 1;
            self.order.latest.insert(queue, self.order.time);
            if side == Side::Host {
                self.marks.add(host_mark(what.kind), &what.extent.clone().into());
            }
            let queued = Queued { what, queue, site: self.now.site, time: self.order.time };
            if side == Side::Host { &mut self.order.host } else { &mut self.order.device }.add(queued);
        }
    }

    /// Returns whether the host touches bytes that a transfer is still moving.
    pub(crate) fn check_host_against_queues(
        &mut self,
        bytes: Bytes,
        actor: Actor,
        touch: Kind,
        stack: HostStack,
    ) -> bool {
        let arriving = self.marks[Mark::Arriving].first_in(bytes.clone()).map(|address| (address, Kind::Write));
        let leaving = || self.marks[Mark::Leaving].first_in(bytes.clone()).map(|address| (address, Kind::Read));
        let Some((address, kind)) = arriving.or_else(|| leaving().filter(|_| touch != Kind::Read)) else {
            return false;
        };
        let moves = |queued: &&Queued| queued.what.kind == kind && queued.what.extent.contains(&address);
        let Some(earlier) = self.order.host.near(&bytes).find(moves).cloned() else { return false };
        self.marks.remove(host_mark(kind), earlier.what.extent.clone());
        let at = self.lines.locate(stack, &self.program).unwrap_or_else(|| self.program.location(earlier.site));
        let finding =
            self.missing_wait(&earlier, Side::Host, address, Operation { actor, kind: touch, queue: None, at });
        self.report(Finding { site: Some(earlier.site), ..finding });
        true
    }

    fn missing_wait(&self, earlier: &Queued, side: Side, address: u64, later: Operation) -> Finding {
        let (program, Use { actor, kind, name, line, .. }) = (&self.program, &earlier.what);
        let mapped = match side {
            Side::Device => self.memory.mapping(address).map(|mapping| (mapping, address - mapping.device)),
            Side::Host => self.memory.mappings_of_host(address..address + 1).next().map(|m| (m, address - m.host)),
        };
        let name = program.name(*name);
        let element = match mapped {
            _ if *actor == Actor::Attachment => format!("the pointer `{name}`"),
            Some((mapping, offset)) => mapping.variable.element(name, offset as i64, mapping.bytes),
            None => format!("`{name}`"),
        };
        let waiter = match program.site(self.now.site).map(|plan| plan.directive) {
            _ if matches!(later.actor, Actor::Host | Actor::HostFree) => Waiter::HostCode,
            Some(Directive::Data) => Waiter::DataRegion,
            Some(Directive::HostData) => Waiter::HostDataRegion,
            Some(Directive::Call) => Waiter::Call,
            _ => Waiter::Directive,
        };
        let at = line.as_deref().cloned().unwrap_or_else(|| program.location(earlier.site));
        let earlier = Operation { actor: *actor, kind: *kind, queue: program.queue(earlier.queue), at };
        MissingWait { name, element, earlier, later, waiter }.into()
    }
}
