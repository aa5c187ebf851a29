//! Shows accesses to the checker, in its terms.

use super::access::Unit;
use super::context::Context;
use super::lanes::{Mask, Value, WARP, bits_of, warps_of};
use super::row::Row;
use super::step::{Op, Step};
use crate::memory::{Block, Kind, LOCAL};
use accscope_device::watch::{Access, InstructionId, Lanes, Space, Values};
use std::ops::Range;

/// The addresses of a request's lanes.
#[derive(Clone, Copy)]
pub enum Where<'a> {
    Affine(Value),
    Scattered(&'a Row),
    /// With the least and the greatest.
    Bounded(&'a Row, u64, u64),
}

impl<'a> Where<'a> {
    /// The first operand.
    #[inline(always)]
    pub fn of(step: &Step<'_, 'a, '_>) -> Self {
        let value = step.operand(0);
        if value.is_varying() { Self::Scattered(step.row(0)) } else { Self::Affine(value) }
    }

    /// The distance between neighbours among these lanes, if it is always the same.
    #[inline(always)]
    fn even_steps(&self, first: usize, count: usize) -> Option<u64> {
        match self {
            _ if count == 1 => Some(0),
            Self::Affine(value) => Some(value.stride),
            Self::Scattered(row) | Self::Bounded(row, ..) => {
                let mut steps = row.lanes::<u64>()[first..first + count]
                    .windows(2)
                    .map(|pair| pair[1].get().wrapping_sub(pair[0].get()));
                steps.next().filter(|&stride| steps.all(|step| step == stride))
            }
        }
    }

    #[inline(always)]
    fn at(&self, lane: usize) -> u64 {
        match self {
            Self::Affine(value) => value.at(lane),
            Self::Scattered(row) | Self::Bounded(row, ..) => row.lanes::<u64>()[lane].get(),
        }
    }
}

/// What a request's lanes store.
#[derive(Clone, Copy)]
pub enum Shown<'a> {
    Same(u64),
    Narrow(&'a Row),
    Wide(&'a Row),
}

impl<'a> Shown<'a> {
    #[inline(always)]
    pub fn of<U: Unit, const WRITE: bool>(data: &'a Row) -> Self {
        match () {
            () if !WRITE => Self::Same(0),
            () if U::BYTES == 8 => Self::Wide(data),
            () => Self::Narrow(data),
        }
    }
}

impl Context<'_, '_> {
    #[inline(always)]
    pub fn caller_of(&self, op: &Op) -> Option<InstructionId> {
        if op.caller.0 == u32::MAX { self.caller } else { Some(op.caller) }
    }

    /// Whether an access within these bytes of a global block need not be shown lane by lane.
    #[inline(always)]
    pub fn skips_observer(&mut self, op: &Op, block: &Block, bytes: Range<u64>, write: bool) -> bool {
        let Some(observer) = self.observer.as_deref_mut().filter(|_| block.kind.is_shown()) else { return true };
        !write && !self.launch.written.may_hold(block.start) && observer.read_constant(op.site, bytes).is_some()
    }

    /// The active lanes have no gaps, and are all at one global address.
    #[inline(always)]
    pub fn show_scalar(&mut self, op: &Op, address: u64, value: u64) {
        let (caller, thread) = (self.caller_of(op), self.place.first_thread);
        let lanes = Lanes::Run { first: self.active.first as u32, count: self.active.count as u32, address, stride: 0 };
        self.tell(&Access {
            instruction: op.site,
            caller,
            space: Space::Global,
            thread,
            lanes,
            values: Values::Same(value),
        });
    }

    #[inline(always)]
    fn tell(&mut self, access: &Access) {
        self.has_shown = true;
        if self.observer.as_deref_mut().is_some_and(|observer| !observer.access(access)) {
            self.close_caches();
        }
    }

    /// The lanes in `mask` are all inside `block`.
    #[inline(always)]
    pub fn show(&mut self, op: &Op, block: &Block, mask: Mask, at: Where, shown: Shown) {
        if self.observer.is_some() && block.kind.is_shown() {
            self.show_access(op, block, mask, at, shown);
        }
    }

    #[inline(always)]
    fn show_access(&mut self, op: &Op, block: &Block, mask: Mask, at: Where, shown: Shown) {
        let (space, origin) = match block.kind {
            Kind::Local => (Space::Local, LOCAL),
            Kind::Shared => (Space::Shared, block.start - block.host.addr() as u64),
            _ => (Space::Global, 0),
        };
        let (caller, thread) = (self.caller_of(op), self.place.first_thread);
        let (first, count) = (mask.trailing_zeros(), mask.count_ones());
        let addresses = &self.spare.shown;
        // The checker must not learn what form the addresses had, since that differs between the tiers.
        let is_dense = (mask >> first).trailing_ones() == count;
        let lanes = match is_dense.then(|| at.even_steps(first as usize, count as usize)).flatten() {
            Some(stride) => {
                Lanes::Run { first, count, address: at.at(first as usize).wrapping_sub(origin), stride: stride as i64 }
            }
            None => {
                let (row, lowest, highest) = match at {
                    Where::Bounded(row, lowest, highest) if origin == 0 => (row, lowest, highest),
                    _ => rebase(addresses, at, origin, mask),
                };
                // SAFETY: the observer cannot reach the registers, so nothing writes them during the call.
                Lanes::Scattered { mask, addresses: unsafe { row.frozen() }, lowest, highest }
            }
        };
        // SAFETY: as above.
        let values = unsafe {
            match shown {
                Shown::Same(value) => Values::Same(value),
                Shown::Narrow(row) => Values::Narrow(row.frozen()),
                Shown::Wide(row) => Values::Wide(row.frozen()),
            }
        };
        self.tell(&Access { instruction: op.site, caller, space, thread, lanes, values });
    }

    /// The lanes of a warp have met. That orders a whole worker where it is a single warp.
    #[inline(always)]
    pub fn show_meeting(&mut self) {
        if self.has_shown && self.launch.schedule.vector_length as usize == WARP {
            self.show_barrier(Some(self.place.first_thread / WARP as u32));
        }
    }

    /// All of a worker's lanes have met, or else all of the gang's.
    #[inline(always)]
    pub fn show_barrier(&mut self, worker: Option<u32>) {
        self.end_inline_checks();
        self.has_shown = false;
        match (self.observer.as_deref_mut(), worker) {
            (Some(observer), Some(worker)) => observer.worker_barrier(worker),
            (Some(observer), None) => observer.barrier(),
            (None, _) => {}
        }
    }

    /// Part of the running lanes' stacks starts a new life.
    pub fn show_frame(&mut self, offset: u32, bytes: u32) {
        if let Some(observer) = self.observer.as_deref_mut() {
            observer.frame(self.place.first_thread, self.active.mask, offset, bytes);
        }
    }
}

/// Also returns the least and the greatest.
#[inline(never)]
fn rebase<'r>(to: &'r Row, at: Where, origin: u64, mask: Mask) -> (&'r Row, u64, u64) {
    let (mut lowest, mut highest) = (u64::MAX, 0);
    for (warp, word) in warps_of(mask) {
        for lane in bits_of(word).map(|lane| warp * WARP + lane) {
            let address = at.at(lane).wrapping_sub(origin);
            to.lanes()[lane].set(address);
            (lowest, highest) = (lowest.min(address), highest.max(address));
        }
    }
    (to, lowest, highest)
}
