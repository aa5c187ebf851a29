//! One kernel's time, from what its counted work asks of each resource.
//!
//! The profile holds what the hardware does. The constants here say how counts of GCC's PTX relate to what the
//! driver's compiler and the caches make of it. They were fitted together, on some 330 kernels on an H100 and an H200;
//! those for loads in flight and for spills on the applications in `docs/figures.md`.

use crate::Profile;
use crate::locality::{Locality, SECTOR_BYTES, between, share};
use accscope_trace::{LaunchDetail, LibraryWork, Work};

/// Resources overlap, but not perfectly: their times add as norms of these orders.
const THROUGHPUT_NORM: f64 = 2.0;
pub(crate) const LATENCY_NORM: f64 = 1.4;

/// What the driver's compiler removes of a loop's control and of branches; but at least a share of it all stays.
const REMOVED_BY_UNROLLING: f64 = 0.64;
const REMOVED_PER_BRANCH: f64 = 0.8;
const LEAST_KEPT: f64 = 0.1;
const ADDED_PER_INTEGER64: f64 = 0.54;
/// Instructions for a call's saves and restores, and the registers that a kernel with calls is given.
const INSTRUCTIONS_PER_CALL: f64 = 44.0;
const REGISTERS_WITH_CALLS: u32 = 48;
/// The driver's `malloc` needs this many.
const REGISTERS_WITH_HEAP: u32 = 52;
/// For an integer or address instruction: its issue slots, and its latency over the profile's.
const SLOTS_PER_BOOKKEEPING: f64 = 1.42;
const BOOKKEEPING_LATENCIES: f64 = 1.27;
/// The profile's integer divisions have one divisor, whose reciprocal the compiler takes once.
const VARYING_DIVISOR_COST: f64 = 2.07;
const ADDED_PER_DIVISION64: f64 = 2.17;

/// Of the sectors that a sampled gang fetches again, the share that no neighbour has just brought into L1.
const UNSHARED_MISSES: f64 = 0.62;
const L2_STORE_COST: f64 = 1.6;
const L2_BYTES_PER_ATOMIC_SECTOR: f64 = 145.0;
/// What scattered sectors cost over neighbouring ones, in L2 and in memory.
const SCATTERED_L2_COST: f64 = 2.4;
const SCATTERED_MEMORY_COST: f64 = 4.7;
/// The profile's bandwidth is that of a kernel that also waits for its loads, which is counted apart here.
const PURE_MEMORY_SHARE: f64 = 0.85;
/// An atomic on the busiest address, and a sector's on the busiest line, over the profile's sum of doubles.
const HOT_ADDRESS_COST: f64 = 0.71;
const HOT_LINE_COST: f64 = 2.1;
/// A global request's line, a shared request and a local one, in the profile's lines.
const L1_COSTS: [f64; 3] = [0.53, 2.1, 7.1];

/// Rounds of loads in flight together in an unrolled loop.
const UNROLLED_ROUNDS: f64 = 1.7;
/// The instructions that form a load's address and use its result overlap with those of the others in its round; but at
/// least a share of all bookkeeping is waited for.
const OVERLAPPED_PER_LOAD: f64 = 4.2;
const LEAST_AWAITED: f64 = 0.2;
/// A kernel that has run out of registers also waits for its spills, which its PTX does not show.
const MOST_REGISTERS: u32 = 255;
const CHAINS_WITH_SPILLS: f64 = 1.4;
/// The share of other arithmetic that waits for the instruction before.
const DEPENDENT_ARITHMETIC: f64 = 0.94;
/// L1 latencies for a shared or local request, or a shuffle.
const ON_CHIP_LATENCIES: f64 = 0.74;
/// For a wave of gangs that each post a result behind fences, in latencies of L2.
const POSTING_LATENCIES: f64 = 35.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    Launch,
    Memory,
    Cache,
    Arithmetic,
    Latency,
    Atomics,
    Heap,
}

impl Bound {
    /// Words that follow "bound by".
    pub fn name(self) -> &'static str {
        match self {
            Bound::Launch => "launch overhead",
            Bound::Memory => "memory bandwidth",
            Bound::Cache => "cache traffic",
            Bound::Arithmetic => "arithmetic",
            Bound::Latency => "latency",
            Bound::Atomics => "atomics",
            Bound::Heap => "device malloc",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KernelTime {
    pub ns: u64,
    pub bound: Bound,
    /// The share of the device's thread slots that the launch fills, up to 1.
    pub occupancy: f64,
    /// What keeps that from being more.
    pub occupancy_limit: &'static str,
    /// For each thread.
    pub registers: u32,
}

fn norm(times: impl IntoIterator<Item = f64>, order: f64) -> f64 {
    times.into_iter().map(|ns| ns.powf(order)).sum::<f64>().powf(order.recip())
}

/// Integer, address and control instructions, as machine code will have them.
fn bookkeeping(work: &Work) -> f64 {
    let divisions = [work.integer_divisions, work.float32_divisions, work.float64_divisions];
    let classified = [work.float32, work.float64, work.conversions, work.barriers].into_iter().chain(divisions);
    let written = classified.fold(work.instructions, u64::saturating_sub) as f64;
    let removed = REMOVED_BY_UNROLLING * work.unrolled_control as f64 + REMOVED_PER_BRANCH * work.branches as f64;
    (written - removed + ADDED_PER_INTEGER64 * work.integer64 as f64).max(LEAST_KEPT * written)
        + INSTRUCTIONS_PER_CALL * work.calls as f64
}

fn registers(launch: &LaunchDetail) -> u32 {
    let makes_calls = launch.work.is_some_and(|work| work.calls > 0);
    let registers = launch.registers.max(if makes_calls { REGISTERS_WITH_CALLS } else { 0 });
    registers.max(if launch.heap.calls > 0 { REGISTERS_WITH_HEAP } else { 0 })
}

fn integer_divisions(work: &Work) -> f64 {
    work.integer_divisions as f64 + ADDED_PER_DIVISION64 * work.integer64_divisions as f64
}

impl Profile {
    pub fn kernel(&self, launch: &LaunchDetail) -> KernelTime {
        self.kernel_among(launch, 0)
    }

    /// `working_set`: the bytes that have gone through L2 since the kernel last started.
    pub(crate) fn kernel_among(&self, launch: &LaunchDetail, working_set: u64) -> KernelTime {
        let (threads, registers) = (launch.schedule.threads_per_gang(), registers(launch));
        let resident = self.resident_gangs(launch);
        let slots = f64::from(self.hardware.multiprocessors) * f64::from(self.hardware.threads_per_multiprocessor);
        let occupancy = (f64::from(launch.schedule.gangs.min(resident)) * f64::from(threads) / slots).min(1.0);
        let scarcest = self.limits().scarcest(threads, registers, launch.shared_bytes).1;
        let occupancy_limit = if launch.schedule.gangs < resident { "gangs" } else { scarcest };
        let mut demands = self.all_demands(launch, working_set);
        let times = |waiting: bool| demands.iter().filter(move |it| (it.0 == Bound::Latency) == waiting).map(|it| it.1);
        let busy = norm(times(true).chain([norm(times(false), THROUGHPUT_NORM)]), LATENCY_NORM);
        demands.push((Bound::Launch, self.kernel.gap_ns));
        let bound = demands.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Bound::Launch, |demand| demand.0);
        KernelTime { ns: (self.kernel.empty_ns + busy) as u64, bound, occupancy, occupancy_limit, registers }
    }

    fn resident_gangs(&self, launch: &LaunchDetail) -> u32 {
        self.limits().resident_gangs(launch.schedule.threads_per_gang(), registers(launch), launch.shared_bytes)
    }

    /// The time that each resource would take alone.
    pub(crate) fn all_demands(&self, launch: &LaunchDetail, working_set: u64) -> Vec<(Bound, f64)> {
        let resident = self.resident_gangs(launch);
        let mut demands = match (&launch.work, &launch.library) {
            (_, Some(library)) => self.library_demands(library),
            (Some(work), None) => self.demands(launch, work, resident, working_set),
            (None, None) => Vec::new(),
        };
        demands.extend((launch.heap.calls > 0).then(|| (Bound::Heap, self.heap_ns(launch, resident))));
        demands
    }

    /// A library is taken to run at the hardware's limits. On a GPU it is timed by events, which take in the launch.
    fn library_demands(&self, library: &LibraryWork) -> Vec<(Bound, f64)> {
        const FLOPS_PER_INSTRUCTION: f64 = 64.0;
        let costs = &self.kernel.throughput_ns;
        let per_instruction = if library.double_precision { costs.float64 } else { costs.float32 };
        let instructions = library.flops as f64 / FLOPS_PER_INSTRUCTION / f64::from(self.hardware.multiprocessors);
        vec![
            (Bound::Launch, self.kernel.gap_ns + self.host.launch_ns),
            (Bound::Arithmetic, instructions * per_instruction),
            (Bound::Memory, library.bytes as f64 / self.kernel.memory_bytes_per_ns),
        ]
    }

    fn demands(&self, launch: &LaunchDetail, work: &Work, resident: u32, working_set: u64) -> Vec<(Bound, f64)> {
        let (costs, gangs) = (&self.kernel, f64::from(launch.schedule.gangs.max(1)));
        let busiest_share = (gangs / f64::from(self.hardware.multiprocessors)).ceil() / gangs;
        let locality = Locality::of(work, launch.schedule.gangs, working_set, self.hardware.l2_bytes);

        let l2_bytes = work.read_footprint as f64
            + locality.refetched * UNSHARED_MISSES
            + work.store_sectors as f64 * SECTOR_BYTES * L2_STORE_COST
            + work.atomic_lanes as f64 * locality.sectors_per_atomic * L2_BYTES_PER_ATOMIC_SECTOR;
        let l2_ns = l2_bytes * between([1.0, SCATTERED_L2_COST], locality.scatter) / costs.l2_bytes_per_ns;
        let memory_bytes = (work.read_footprint as f64 + work.write_footprint as f64) * locality.l2_misses;
        let memory_ns = memory_bytes * between([1.0, SCATTERED_MEMORY_COST], locality.lone_misses) * PURE_MEMORY_SHARE
            / costs.memory_bytes_per_ns;
        let l1_uses = [work.lines, work.shared_requests, work.local_requests].into_iter().zip(L1_COSTS);
        let l1_ns = l1_uses.map(|(count, cost)| count as f64 * cost).sum::<f64>() * costs.line_ns;
        let hot_line = work.hottest_atomic_line as f64 * locality.sectors_per_atomic * HOT_LINE_COST;

        let waves = gangs / f64::from(resident.max(1));
        let warps = gangs / waves.ceil() * f64::from(launch.schedule.threads_per_gang().div_ceil(32).max(1));
        let posts = (1..=u64::from(launch.schedule.gangs)).contains(&work.atomics);
        let posting_ns = if posts { waves * POSTING_LATENCIES * costs.l2_latency_ns } else { 0.0 };
        vec![
            (Bound::Launch, gangs * costs.gang_ns),
            (Bound::Arithmetic, self.issue_ns(work) * busiest_share),
            (Bound::Memory, memory_ns),
            (Bound::Cache, l2_ns),
            (Bound::Cache, l1_ns * busiest_share),
            (Bound::Latency, self.latency_ns(work, &locality, warps, launch.registers) + posting_ns),
            (Bound::Atomics, hot_line.max(work.hottest_atomic as f64 * HOT_ADDRESS_COST) * costs.atomic_ns),
        ]
    }

    /// On one multiprocessor: the busiest of its issue slots, its double-precision units and its converters.
    pub(crate) fn issue_ns(&self, work: &Work) -> f64 {
        let costs = &self.kernel.throughput_ns;
        let long_divisions = work.float64_divisions as f64 * costs.float64_division;
        let slots = (bookkeeping(work) * SLOTS_PER_BOOKKEEPING + work.float32 as f64 + work.float64 as f64)
            * costs.float32
            + integer_divisions(work) * VARYING_DIVISOR_COST * costs.integer_division
            + work.float32_divisions as f64 * costs.float32_division
            + work.barriers as f64 * costs.barrier;
        (slots.max(work.float64 as f64 * costs.float64) + long_divisions)
            .max(work.conversions as f64 * costs.conversion)
    }

    /// The instructions one after another, without global loads.
    pub(crate) fn chain_ns(&self, work: &Work) -> f64 {
        let (kernel, costs) = (&self.kernel, &self.kernel.latency_ns);
        let on_chip = work.shared_requests as f64 + work.local_requests as f64 + work.shuffles as f64;
        let arithmetic = work.float32 as f64 * costs.float32
            + work.float64 as f64 * costs.float64
            + integer_divisions(work) * costs.integer_division
            + work.float32_divisions as f64 * costs.float32_division
            + work.float64_divisions as f64 * costs.float64_division
            + work.conversions as f64 * costs.conversion
            + work.barriers as f64 * costs.barrier;
        let overlapped = OVERLAPPED_PER_LOAD * work.global_loads.saturating_sub(work.load_rounds) as f64;
        let bookkeeping = bookkeeping(work);
        let awaited = (bookkeeping - overlapped).max(LEAST_AWAITED * bookkeeping);
        awaited * BOOKKEEPING_LATENCIES * costs.integer
            + arithmetic * DEPENDENT_ARITHMETIC
            + on_chip * ON_CHIP_LATENCIES * kernel.l1_latency_ns
    }

    /// One round of global loads.
    pub(crate) fn round_ns(&self, work: &Work, locality: &Locality) -> f64 {
        let (kernel, rounds) = (&self.kernel, work.load_rounds.max(1) as f64);
        // A round waits for its slowest load, but its loads tend to miss together.
        let missing_rounds = share(locality.missing_loads * (work.global_loads as f64 / rounds).sqrt());
        let miss_ns = between([kernel.l2_latency_ns, kernel.memory_latency_ns], locality.misses_to_memory);
        between([kernel.l1_latency_ns, miss_ns], missing_rounds)
            * between([1.0, UNROLLED_ROUNDS.recip()], share(work.unrolled_load_rounds as f64 / rounds))
    }

    /// The warps' chains of dependent instructions and loads, shared among those that run together, or else the longest.
    fn latency_ns(&self, work: &Work, locality: &Locality, warps_together: f64, registers: u32) -> f64 {
        let slowing = if registers >= MOST_REGISTERS { CHAINS_WITH_SPILLS } else { 1.0 };
        let (chains, round_ns) = (self.chain_ns(work) * slowing, self.round_ns(work, locality));
        let longest = chains * work.longest_instructions as f64 / work.instructions.max(1) as f64;
        ((chains + work.load_rounds as f64 * round_ns) / warps_together)
            .max(longest + work.longest_load_rounds as f64 * round_ns)
    }
}
