//! One host thread's counts of a launch's work.

use super::atomic_counts::AtomicCounts;
use super::lanes::{Mask, lanes_of};
use super::reach::{self, Reaches};
use super::row::Row;
use super::step::Op;
use super::traffic::{Footprint, Traffic};
use crate::compile::{Category, Code, Counts};
use crate::jit::{Shape, Tier};
use crate::memory::SECTOR;
use accscope_device::watch::InstructionId;
use accscope_trace::{CacheSample, Work};
use rustc_hash::FxHashSet;
use std::ops::Range;
use std::sync::Arc;

/// Instructions and load rounds in one word, so that a block adds both at once.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub struct Cost(u64);

impl Cost {
    pub fn new(instructions: u32, load_rounds: u32) -> Self {
        Self(u64::from(load_rounds) << 32 | u64::from(instructions))
    }

    pub fn instructions(self) -> u32 {
        self.0 as u32
    }

    pub fn load_rounds(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// Those that have run a block. Machine code adds to both.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Visit {
    pub warps: u64,
    pub lanes: u64,
}

impl Visit {
    #[inline(always)]
    pub fn add(&mut self, warps: u64, lanes: u64) {
        (self.warps, self.lanes) = (self.warps + warps, self.lanes + lanes);
    }
}

pub fn add_instructions(work: &mut Work, counts: &Counts, visit: Visit) {
    let count = |category: Category| visit.warps * u64::from(counts[category as usize]);
    let instructions: u64 = counts.iter().map(|&count| u64::from(count)).sum();
    work.instructions += visit.warps * instructions;
    work.lane_instructions += visit.lanes * instructions;
    work.moves += count(Category::Move);
    work.float32 += count(Category::Float32);
    work.float64 += count(Category::Float64);
    work.integer64 += count(Category::Integer64);
    work.integer_divisions += count(Category::IntegerDivision) + count(Category::Integer64Division);
    work.integer64_divisions += count(Category::Integer64Division);
    work.float32_divisions += count(Category::Float32Division);
    work.float64_divisions += count(Category::Float64Division);
    work.conversions += count(Category::Conversion);
    work.branches += count(Category::Branch);
    work.calls += count(Category::Call);
    work.barriers += count(Category::Barrier);
    work.shuffles += count(Category::Shuffle);
    work.atomics += count(Category::Atomic);
}

/// The visits to each block of each function. Instructions are counted from these when the launch ends.
#[derive(Default)]
pub struct Visits {
    /// By the code's number. The visits are empty until it runs, and the tiers stay from launch to launch.
    by_code: Vec<(Vec<Visit>, Vec<Tier>)>,
    ran: Vec<Arc<Code>>,
}

impl Visits {
    pub fn of(&mut self, code: &Arc<Code>, shape: Shape) -> (&mut [Visit], &mut Tier) {
        if self.by_code.len() <= code.number {
            self.by_code.resize_with(code.number + 1, Default::default);
        }
        let (visits, tiers) = &mut self.by_code[code.number];
        if visits.is_empty() {
            visits.resize(code.blocks.len(), Visit::default());
            self.ran.push(code.clone());
        }
        let index = tiers.iter().position(|tier| tier.shape == shape).unwrap_or_else(|| {
            tiers.push(Tier::new(code, shape));
            tiers.len() - 1
        });
        (visits, &mut tiers[index])
    }

    pub fn drain_into(&mut self, work: &mut Work, mut keep: impl FnMut(&Arc<Code>, &[Visit])) {
        for code in self.ran.drain(..) {
            let (visits, _) = &mut self.by_code[code.number];
            keep(&code, visits);
            for (block, visit) in code.details.iter().zip(visits.drain(..)).filter(|(_, visit)| visit.warps != 0) {
                add_instructions(work, &block.counts, visit);
                work.unrolled_control += visit.warps * u64::from(block.unrolling.control);
                work.unrolled_load_rounds += visit.warps * u64::from(block.unrolling.load_rounds);
            }
        }
    }
}

/// The counts of a launch that follow from its addresses in global memory, but for the footprint in libraries' variables.
#[derive(Clone, Default)]
pub struct MemoryWork {
    /// With whether the site stores. A site may come several times.
    pub traffic: Vec<(InstructionId, bool, Traffic)>,
    /// Read, and written.
    sectors: [u64; 2],
    /// The starts of the blocks.
    pub written: Vec<u64>,
    cache_sample: CacheSample,
    /// On one address, and on one line.
    pub hottest_atomics: (u64, u64),
    atomic_lanes: u64,
}

fn add_footprint(work: &mut Work, [read, written]: [u64; 2]) {
    work.read_footprint += read * SECTOR;
    work.write_footprint += written * SECTOR;
}

impl MemoryWork {
    pub fn add_to(&self, work: &mut Work) {
        self.traffic.iter().for_each(|(_, stores, traffic)| traffic.add_to(work, *stores));
        add_footprint(work, self.sectors);
        (work.hottest_atomic, work.hottest_atomic_line) = self.hottest_atomics;
        (work.cache_sample, work.atomic_lanes) = (self.cache_sample, self.atomic_lanes);
    }
}

/// The counts that depend on masks and addresses.
#[derive(Default)]
pub struct Tally {
    /// By site, and the sites that have any, with whether they store.
    by_site: Vec<Traffic>,
    sites: Vec<(InstructionId, bool)>,
    /// If the launch is to be remembered.
    pub reaches: Option<Reaches>,
    pub footprint: Footprint,
    pub shared_requests: u64,
    pub local_requests: u64,
    pub atomic_lanes: u64,
    pub atomics: AtomicCounts,
    /// The running gang is shown to the cache sample.
    pub is_sampled: bool,

    pub load_rounds: u64,
    pub longest_instructions: u64,
    pub longest_load_rounds: u64,
    pub cache_sample: CacheSample,
    /// These two stay from launch to launch. The loads have found different values on the lanes' stacks.
    pub varying_loads: FxHashSet<InstructionId>,
    pub compiled_instructions: u64,
}

impl Tally {
    /// Counts a request to global memory.
    #[inline(always)]
    pub fn count(&mut self, op: &Op, write: bool, add: impl FnOnce(&mut Traffic)) {
        let (mut traffic, site) = (Traffic::default(), op.site.0 as usize);
        add(&mut traffic);
        if self.by_site.get(site).is_none_or(|known| known.requests == 0) {
            self.by_site.resize(self.by_site.len().max(site + 1), Traffic::default());
            self.sites.push((op.site, write));
        }
        self.by_site[site] += traffic;
    }

    /// An instruction has touched bytes between these, in one block.
    #[inline(always)]
    pub fn note_reach(&mut self, op: &Op, bytes: Range<u64>) {
        #[inline(never)]
        fn note(reaches: &mut Reaches, site: InstructionId, bytes: Range<u64>) {
            reach::extend(reaches, site, bytes)
        }
        if let Some(reaches) = &mut self.reaches {
            note(reaches, op.site, bytes)
        }
    }

    /// The lanes are all in one block.
    #[inline(always)]
    pub fn note_lanes(&mut self, op: &Op, addresses: &Row, mask: Mask, width: u64) {
        if self.reaches.is_some() {
            let all = lanes_of(mask).map(|lane| addresses.lanes::<u64>()[lane].get()).map(|start| start..start + width);
            all.reduce(|a, b| reach::span(&a, &b)).into_iter().for_each(|bytes| self.note_reach(op, bytes));
        }
    }

    /// Leaves the footprint to be cleared.
    pub fn drain_into(&mut self, work: &mut Work, memory: &mut MemoryWork) {
        let mut tally = std::mem::take(self);
        let traffic =
            |(site, stores): (InstructionId, bool)| (site, stores, std::mem::take(&mut tally.by_site[site.0 as usize]));
        memory.traffic.extend(tally.sites.drain(..).map(traffic));
        memory.written.append(&mut tally.footprint.written);
        memory.cache_sample += tally.cache_sample;
        let [own, of_libraries] = std::mem::take(&mut tally.footprint.sectors);
        memory.sectors = [0, 1].map(|index| memory.sectors[index] + own[index]);
        add_footprint(work, of_libraries);
        work.shared_requests += tally.shared_requests;
        work.local_requests += tally.local_requests;
        memory.atomic_lanes += tally.atomic_lanes;

        work.load_rounds += tally.load_rounds;
        work.longest_instructions = work.longest_instructions.max(tally.longest_instructions);
        work.longest_load_rounds = work.longest_load_rounds.max(tally.longest_load_rounds);
        let Self { footprint, by_site, sites, varying_loads, compiled_instructions, .. } = tally;
        *self = Self { footprint, by_site, sites, varying_loads, compiled_instructions, ..Self::default() };
    }
}
