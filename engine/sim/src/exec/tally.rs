//! One host thread's counts of a launch's work.

use super::atomic_counts::AtomicCounts;
use super::step::Op;
use super::traffic::{Footprint, Traffic};
use crate::compile::{Category, Code, Counts};
use crate::jit::{Shape, Tier};
use crate::memory::SECTOR;
use accscope_device::watch::InstructionId;
use accscope_trace::{CacheSample, Work};
use rustc_hash::FxHashSet;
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

/// The counts that depend on masks and addresses.
#[derive(Default)]
pub struct Tally {
    /// Loads, and stores.
    traffic: [Traffic; 2],
    /// By site, and the sites that have any.
    by_site: Vec<Traffic>,
    sites: Vec<InstructionId>,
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
            self.sites.push(op.site);
        }
        self.by_site[site] += traffic;
        self.traffic[usize::from(write)] += traffic;
    }

    pub fn drain_traffic(&mut self, mut keep: impl FnMut(InstructionId, Traffic)) {
        self.sites.drain(..).for_each(|site| keep(site, std::mem::take(&mut self.by_site[site.0 as usize])));
    }

    /// Leaves the footprint to be cleared.
    pub fn drain_into(&mut self, work: &mut Work) {
        let tally = std::mem::take(self);
        let [loads, stores] = tally.traffic;
        loads.add_to(work, false);
        stores.add_to(work, true);
        work.read_footprint += tally.footprint.sectors[0] * SECTOR;
        work.write_footprint += tally.footprint.sectors[1] * SECTOR;
        work.shared_requests += tally.shared_requests;
        work.local_requests += tally.local_requests;
        work.atomic_lanes += tally.atomic_lanes;

        work.load_rounds += tally.load_rounds;
        work.longest_instructions = work.longest_instructions.max(tally.longest_instructions);
        work.longest_load_rounds = work.longest_load_rounds.max(tally.longest_load_rounds);
        work.cache_sample += tally.cache_sample;
        let Self { footprint, by_site, sites, varying_loads, compiled_instructions, .. } = tally;
        *self = Self { footprint, by_site, sites, varying_loads, compiled_instructions, ..Self::default() };
        self.footprint.sectors = [0; 2];
    }
}
