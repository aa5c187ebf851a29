//! Follows the first accesses of a gang or two through their share of a multiprocessor's L1 cache.
//!
//! Which gangs, and how far, depends only on the launch, so the counts repeat on any number of host threads.

use super::lanes::{WARP, lanes_of};
use super::sectors::LINE;
use crate::memory::SECTOR;
use crate::sites::Sites;
use accscope_device::DeviceAddress;
use accscope_device::watch::{Access, InlineCheck, InstructionId, Lanes, Observer, Operation, Space};
use accscope_trace::CacheSample;
use rustc_hash::FxHashMap;
use std::ops::Range;

const L1_LINES: u32 = 1792;
/// Long enough to fill the whole cache several times over.
const MOST_LOOKUPS: u32 = 1 << 15;
const MOST_ACCESSES: u32 = 1 << 11;
const GANGS_FOR_TWO_SAMPLES: u32 = 64;

#[derive(Default)]
struct Line {
    /// `Cache::fills` when it was last used.
    used_at: u32,
    sectors: u8,
}

#[derive(Default)]
pub struct Cache {
    lines: FxHashMap<u64, Line>,
    capacity: u32,
    fills: u32,
    lookups_left: u32,
    accesses_left: u32,
    counts: CacheSample,
}

impl Cache {
    /// Gangs at the ends of a launch often work on boundaries, so the samples come from inside.
    #[inline]
    pub fn start(&mut self, gang: u32, gangs: u32, gangs_per_multiprocessor: u32) {
        self.stop();
        if gang == gangs / 3 || (gangs >= GANGS_FOR_TWO_SAMPLES && gang == gangs / 8 * 5) {
            self.lines.clear();
            (self.capacity, self.fills) = (L1_LINES / gangs_per_multiprocessor.max(1), 0);
            (self.lookups_left, self.accesses_left) = (MOST_LOOKUPS, MOST_ACCESSES);
        }
    }

    pub fn stop(&mut self) {
        self.accesses_left = 0;
    }

    pub fn is_sampling(&self) -> bool {
        self.accesses_left > 0
    }

    pub fn drain_into(&mut self, total: &mut CacheSample) {
        *total += std::mem::take(&mut self.counts);
    }

    /// Whether the sector was there. It is now.
    fn touch(&mut self, sector: u64) -> bool {
        let line = self.lines.entry(sector / (LINE / SECTOR)).or_default();
        if line.sectors == 0 || self.fills - line.used_at >= self.capacity {
            (line.sectors, self.fills) = (0, self.fills + 1);
        }
        let (bit, before) = (1 << (sector % (LINE / SECTOR)), line.sectors);
        *line = Line { used_at: self.fills, sectors: before | bit };
        before & bit != 0
    }

    /// One warp's request.
    fn request(&mut self, operation: Operation, addresses: impl Iterator<Item = u64>) {
        let (mut sectors, mut distinct, mut lanes) = ([0; WARP], 0, 0);
        for sector in addresses.map(|address| address / SECTOR) {
            lanes += 1;
            if !sectors[..distinct].iter().rev().any(|&seen| seen == sector) {
                sectors[distinct] = sector;
                distinct += 1;
            }
        }
        self.lookups_left = self.lookups_left.saturating_sub(distinct as u32);
        if operation == Operation::Atomic {
            self.counts.atomic_lanes += lanes;
            self.counts.atomic_sectors += distinct as u64;
            return;
        }
        let missed = sectors[..distinct].iter().filter(|&&sector| !self.touch(sector)).count() as u64;
        if matches!(operation, Operation::Load { .. }) && lanes > 0 {
            self.counts.loads += 1;
            self.counts.missing_loads += u64::from(missed > 0);
            self.counts.load_sectors += distinct as u64;
            self.counts.missed_sectors += missed;
        }
    }

    fn access(&mut self, operation: Operation, lanes: Lanes) {
        for warp in 0..(u128::BITS as usize / WARP) {
            match lanes {
                Lanes::Run { first, count, address, stride } => {
                    let own = first.max((warp * WARP) as u32)..(first + count).min((warp * WARP + WARP) as u32);
                    let at = |lane: u32| address.wrapping_add_signed(stride.wrapping_mul((lane - first).into()));
                    let telling = if stride == 0 && operation != Operation::Atomic { 1 } else { WARP };
                    self.request(operation, own.take(telling).map(at));
                }
                Lanes::Scattered { mask, addresses, .. } => {
                    let own = lanes_of(mask & u128::from(u32::MAX) << (warp * WARP));
                    self.request(operation, own.map(|lane| addresses[lane]));
                }
            }
        }
        self.accesses_left = if self.lookups_left == 0 { 0 } else { self.accesses_left - 1 };
    }
}

/// Stands between a sampled gang and the checker, if there is one.
pub struct Sampler<'a, 'w> {
    pub cache: &'a mut Cache,
    pub sites: &'a Sites,
    pub checker: Option<&'a mut (dyn Observer + 'w)>,
}

impl<'w> Sampler<'_, 'w> {
    fn pass_on(&mut self, tell: impl FnOnce(&mut (dyn Observer + 'w))) {
        if let Some(checker) = self.checker.as_deref_mut() {
            tell(checker);
        }
    }
}

impl Observer for Sampler<'_, '_> {
    fn access(&mut self, access: &Access) -> bool {
        if access.space == Space::Global && self.cache.is_sampling() {
            self.cache.access(self.sites.operation(access.instruction), access.lanes);
        }
        self.checker.as_deref_mut().is_none_or(|checker| checker.access(access))
    }

    fn read_constant(&mut self, instruction: InstructionId, bytes: Range<u64>) -> Option<Range<u64>> {
        match self.checker.as_deref_mut() {
            _ if self.cache.is_sampling() => None,
            Some(checker) => checker.read_constant(instruction, bytes),
            None => Some(0..u64::MAX),
        }
    }

    fn read_unoffered(&mut self, instruction: InstructionId, bytes: Range<u64>) {
        self.pass_on(|checker| checker.read_unoffered(instruction, bytes));
    }

    /// Steps under an inline check are not shown.
    fn start_inline_check(&mut self, _: InstructionId, _: u64, _: i64) -> Option<InlineCheck> {
        None
    }

    fn finish_inline_check(&mut self, instruction: InstructionId, inline_check: &InlineCheck, steps: u32) {
        self.pass_on(|checker| checker.finish_inline_check(instruction, inline_check, steps));
    }

    fn set_aside(&mut self) {
        self.pass_on(|checker| checker.set_aside());
    }

    fn resume(&mut self) {
        self.pass_on(|checker| checker.resume());
    }

    fn begin_gang(&mut self, gang: u32, shared: *const u8, shared_bytes: u32) {
        self.pass_on(|checker| checker.begin_gang(gang, shared, shared_bytes));
    }

    fn barrier(&mut self) {
        self.pass_on(|checker| checker.barrier());
    }

    fn worker_barrier(&mut self, worker: u32) {
        self.pass_on(|checker| checker.worker_barrier(worker));
    }

    fn frame(&mut self, thread: u32, mask: u128, offset: u32, bytes: u32) {
        self.pass_on(|checker| checker.frame(thread, mask, offset, bytes));
    }

    fn malloc(&mut self, address: DeviceAddress, bytes: u64, storage: *const u8, call: Option<InstructionId>) {
        self.pass_on(|checker| checker.malloc(address, bytes, storage, call));
    }

    fn free(&mut self, address: DeviceAddress) {
        self.pass_on(|checker| checker.free(address));
    }

    fn end_gang(&mut self) {
        self.pass_on(|checker| checker.end_gang());
    }
}

#[test]
fn a_second_pass_hits_only_if_the_gangs_share_holds_it() {
    let misses = |gangs_per_multiprocessor| {
        let (mut cache, mut counts) = (Cache::default(), CacheSample::default());
        cache.start(0, 1, gangs_per_multiprocessor);
        for row in (0..2).flat_map(|_| 0..32) {
            let lanes = Lanes::Run { first: 0, count: 128, address: row * 1024, stride: 8 };
            cache.access(Operation::Load { used: true }, lanes);
        }
        cache.drain_into(&mut counts);
        assert_eq!((counts.loads, counts.load_sectors), (256, 2048));
        (counts.missing_loads, counts.missed_sectors)
    };
    assert_eq!([misses(1), misses(16)], [(128, 1024), (256, 2048)]);
}
