//! What is known of one kernel launch. Equal launches share one record.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchDetail {
    /// `function_line_gpu`, or a library routine's name.
    pub name: String,
    /// The line of the loop or statement; a `kernels` region has several.
    pub line: u32,
    pub schedule: Schedule,
    /// Per thread. An estimate on the simulator; 0 when unknown.
    pub registers: u32,
    pub shared_bytes: u32,
    pub local_bytes: u32,
    pub scratch_bytes: u64,
    pub heap: HeapUse,
    /// Counted by the simulator only.
    pub work: Option<Work>,
    /// The work of a cuBLAS call, which the simulator computes without PTX.
    pub library: Option<LibraryWork>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Schedule {
    pub gangs: u32,
    pub workers: u32,
    pub vector_length: u32,
}

impl Schedule {
    pub fn threads_per_gang(self) -> u32 {
        self.workers.saturating_mul(self.vector_length)
    }
}

/// Device `malloc` during one launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct HeapUse {
    pub calls: u64,
    pub frees: u64,
    pub failures: u64,
    pub largest_request: u64,
    /// The most requested bytes held at once, by all the gangs that a GPU keeps resident together.
    pub peak_bytes: u64,
    /// Still held when the launch ended.
    pub live_bytes: u64,
    /// After an overflow, the heap size that the device says would do; otherwise 0.
    pub needed_bytes: u64,
}

/// Exact counts, the same for any number of host threads. Instructions and requests count once per warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub instructions: u64,
    /// Instructions weighted by their active lanes.
    pub lane_instructions: u64,
    /// Register moves and address-space casts, which the driver's compiler mostly removes.
    pub moves: u64,
    pub float32: u64,
    pub float64: u64,
    /// 64-bit integer arithmetic, which takes several machine instructions.
    pub integer64: u64,
    pub integer_divisions: u64,
    /// Those of them that are 64 bits wide.
    pub integer64_divisions: u64,
    /// Division, square root and approximate transcendentals.
    pub float32_divisions: u64,
    pub float64_divisions: u64,
    pub conversions: u64,
    pub branches: u64,
    pub calls: u64,
    pub barriers: u64,
    pub shuffles: u64,
    pub shared_requests: u64,
    pub local_requests: u64,
    pub global_loads: u64,
    pub global_stores: u64,
    /// Distinct 32-byte sectors per request, summed.
    pub load_sectors: u64,
    pub store_sectors: u64,
    /// Distinct 128-byte lines per load or store request, summed.
    pub lines: u64,
    /// The bytes that the lanes asked for, a broadcast counted once.
    pub requested_bytes: u64,
    /// Distinct sectors over the whole launch, in bytes.
    pub read_footprint: u64,
    pub write_footprint: u64,
    pub atomics: u64,
    pub atomic_lanes: u64,
    /// The longest-running warp: its instructions, and the rounds of global loads that it waited for in turn.
    pub longest_instructions: u64,
    pub longest_load_rounds: u64,
    /// Rounds of global loads, summed over all warps.
    pub load_rounds: u64,
    /// In loops that the driver's compiler unrolls: the instructions that step and test, and the rounds that overlap.
    pub unrolled_control: u64,
    pub unrolled_load_rounds: u64,
    /// The most atomic lane operations on any one global address.
    pub hottest_atomic: u64,
    /// Likewise on any one 128-byte line.
    pub hottest_atomic_line: u64,
    pub cache_sample: CacheSample,
}

impl Work {
    /// Count by count. The cache sample stays.
    pub fn combined(&self, other: &Work, combine: impl Fn(u64, u64) -> u64) -> Work {
        macro_rules! combined {
            ($($field:ident)*) => { Work { $($field: combine(self.$field, other.$field),)* cache_sample: self.cache_sample } };
        }
        combined!(
            instructions lane_instructions moves float32 float64 integer64
            integer_divisions integer64_divisions float32_divisions float64_divisions conversions branches
            calls barriers shuffles shared_requests local_requests global_loads
            global_stores load_sectors store_sectors lines requested_bytes read_footprint
            write_footprint atomics atomic_lanes longest_instructions longest_load_rounds load_rounds
            unrolled_control unrolled_load_rounds hottest_atomic hottest_atomic_line
        )
    }

    pub fn scaled(&self, factor: f64) -> Work {
        self.combined(self, |count, _| (count as f64 * factor).round() as u64)
    }

    /// Of a warp's 32, on average.
    pub fn working_lanes(&self) -> f64 {
        self.lane_instructions as f64 / self.instructions.max(1) as f64
    }
}

/// What the first global accesses of a gang or two met in L1. Only the ratios of these counts mean anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheSample {
    pub loads: u64,
    /// Those that missed at least one sector.
    pub missing_loads: u64,
    pub load_sectors: u64,
    pub missed_sectors: u64,
    pub atomic_lanes: u64,
    /// Distinct sectors per atomic request, summed.
    pub atomic_sectors: u64,
}

impl std::ops::AddAssign for CacheSample {
    fn add_assign(&mut self, other: Self) {
        self.loads += other.loads;
        self.missing_loads += other.missing_loads;
        self.load_sectors += other.load_sectors;
        self.missed_sectors += other.missed_sectors;
        self.atomic_lanes += other.atomic_lanes;
        self.atomic_sectors += other.atomic_sectors;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct LibraryWork {
    pub flops: u64,
    pub bytes: u64,
    pub double_precision: bool,
}
