//! Where a launch's accesses are served: in L1, in L2 or in memory.

use accscope_trace::{CacheSample, Work};

pub const SECTOR_BYTES: f64 = 32.0;
const L1_BYTES: f64 = 256e3;
/// Working sets between these shares of L2 go from staying in it to not.
const L2_OVERFLOW: [f64; 2] = [0.44, 0.76];

pub fn share(value: f64) -> f64 {
    value.clamp(0.0, 1.0)
}

pub fn between([low, high]: [f64; 2], share: f64) -> f64 {
    low + (high - low) * share
}

/// All but `refetched` run from 0 to 1.
pub struct Locality {
    /// 0 for coalesced requests, and 1 for those whose lanes mostly touch lines of their own.
    pub scatter: f64,
    /// Bytes that are read again and miss L1.
    pub refetched: f64,
    /// Of the load requests, those that miss L1.
    pub missing_loads: f64,
    /// Of the bytes that the launch touches, those that start outside L2.
    pub l2_misses: f64,
    /// Of the misses in L1, those that go on to memory.
    pub misses_to_memory: f64,
    /// Of the sectors, those that are fetched without their neighbours.
    pub lone_misses: f64,
    pub sectors_per_atomic: f64,
}

/// A long gang that begins by storing uses its sample up on a few loads of its arguments, which say nothing of the rest.
fn telling_sample(work: &Work, gangs: u32) -> CacheSample {
    const ENOUGH_LOADS: u64 = 256;
    let sample = work.cache_sample;
    match sample.loads >= ENOUGH_LOADS.min(work.global_loads / u64::from(gangs.max(1)) / 4) {
        true => sample,
        false => CacheSample { loads: 0, missing_loads: 0, load_sectors: 0, missed_sectors: 0, ..sample },
    }
}

impl Locality {
    pub fn of(work: &Work, gangs: u32, working_set: u64, l2_bytes: u64) -> Locality {
        let ratio = |part: u64, whole: u64| (whole > 0).then(|| share(part as f64 / whole as f64));
        // A coalesced request for doubles touches up to 3 lines; from 16 on, a request is as bad as it gets.
        let lines_per_request = work.lines as f64 / (work.global_loads as f64 + work.global_stores as f64).max(1.0);
        let scatter = share((lines_per_request - 3.0) / 13.0);
        let sectors_per_line = (work.load_sectors as f64 + work.store_sectors as f64) / work.lines.max(1) as f64;

        let (read, loaded) = (work.read_footprint as f64, work.load_sectors as f64 * SECTOR_BYTES);
        // With no sample, only a sector's first use is taken to miss.
        let (sample, first_uses) = (telling_sample(work, gangs), share(read / loaded.max(1.0)));
        let missed_sectors = ratio(sample.missed_sectors, sample.load_sectors).unwrap_or(first_uses);
        // The sampled gang starts with an empty cache, but data that fits in L1 stays there for later gangs.
        let sampled_misses = (loaded * missed_sectors).max(read);
        let refetched = (sampled_misses - read) * share(1.0 - L1_BYTES / read.max(1.0));

        let fullness = (read + work.write_footprint as f64).max(working_set as f64) / l2_bytes as f64;
        let l2_misses = share((fullness - L2_OVERFLOW[0]) / (L2_OVERFLOW[1] - L2_OVERFLOW[0]));
        Locality {
            scatter,
            refetched,
            missing_loads: ratio(sample.missing_loads, sample.loads).unwrap_or(first_uses) * (read + refetched)
                / sampled_misses.max(1.0),
            l2_misses,
            misses_to_memory: l2_misses * read / (read + refetched).max(1.0),
            lone_misses: scatter * share(2.0 - sectors_per_line) * missed_sectors,
            sectors_per_atomic: ratio(sample.atomic_sectors, sample.atomic_lanes).unwrap_or(1.0),
        }
    }
}

#[test]
fn a_sample_of_few_loads_counts_only_in_a_short_gang() {
    let missing_loads = |global_loads| {
        let cache_sample = CacheSample { loads: 48, load_sectors: 48, ..CacheSample::default() };
        let (load_sectors, read_footprint) = (global_loads, global_loads * 16);
        let work = Work { global_loads, load_sectors, read_footprint, cache_sample, ..Work::default() };
        Locality::of(&work, 10, 0, 1 << 20).missing_loads
    };
    assert_eq!([480, 480_000].map(missing_loads), [0.0, 0.5]);
}
