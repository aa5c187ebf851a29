//! The device heap.
//!
//! The simulator runs a few gangs at a time and a GPU hundreds, so use is worked out as the GPU would see it: gangs
//! call in order, and each holds its own peak together with the peaks of the others in a window of resident gangs.
//! That is the most that a GPU needs: where blocks are held briefly, it needs far less. So every request is served,
//! unless the program tests for null, and only a heap that is too small even then stops the kernel.

use crate::lines::MallocSite;
use crate::memory::{Kind, Memory, Storage};
use crate::place::Place;
use accscope_device::{DeviceAddress, Fault, FaultKind, Launched, Options, heap_share};
use accscope_trace::{HeapUse, Location};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ops::{AddAssign, SubAssign};

/// Past this much more than the heap, the simulator stops at once instead of finishing the launch.
const MOST_EXCESS: i64 = 2 << 30;

/// On an H100, the blocks held at once were from a half to 1/107 of the resident threads' peaks.
const MOST_OVERESTIMATE: i64 = 128;

/// Bytes as they were asked for, and as the GPU's allocator spends them.
#[derive(Clone, Copy, Default)]
struct Amount {
    requested: i64,
    spent: i64,
}

impl Amount {
    fn of(bytes: u64) -> Self {
        let bytes = bytes.min(1 << 44);
        Self { requested: bytes as i64, spent: heap_share(bytes) as i64 }
    }

    fn raise_to(&mut self, other: Self) {
        *self = Self { requested: self.requested.max(other.requested), spent: self.spent.max(other.spent) };
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = Self { requested: self.requested + other.requested, spent: self.spent + other.spent };
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        *self = Self { requested: self.requested - other.requested, spent: self.spent - other.spent };
    }
}

/// What some threads have taken, less what they have given back, and the most that this has been.
#[derive(Clone, Copy, Default)]
struct Holding {
    now: Amount,
    peak: Amount,
}

/// One launch's use.
#[derive(Default)]
struct Account {
    resident_gangs: u32,
    counts: HeapUse,
    /// The latest gang's groups, by first thread. They run side by side on a GPU.
    groups: Vec<(u32, Holding)>,
    /// The resident gangs that have called, oldest first.
    window: VecDeque<(u32, Holding)>,
    /// What earlier gangs and launches left, plus the peaks in the window.
    pressure: Holding,
    /// What earlier gangs and launches left, plus the latest gang's peak.
    alone: Holding,
    /// The first request that did not fit.
    overflow: Option<(u64, Vec<Location>, [u32; 2])>,
}

impl Account {
    /// The pressure if a group of the latest gang took this much more.
    fn spent_with(&self, place: Place, more: Amount) -> i64 {
        let group =
            self.groups.iter().find(|&&(first, _)| first == place.first_thread).map(|&(_, it)| it).unwrap_or_default();
        self.pressure.now.spent + (group.now.spent + more.spent - group.peak.spent).max(0)
    }

    fn record(&mut self, place: Place, change: impl Fn(&mut Amount)) {
        if self.window.back().is_none_or(|&(gang, _)| gang != place.gang) {
            self.groups.clear();
            if let Some(&(_, last)) = self.window.back() {
                self.alone.now -= last.peak;
                self.alone.now += last.now;
            }
            while let Some(&(_, left)) =
                self.window.front().filter(|(gang, _)| place.gang - gang >= self.resident_gangs)
            {
                self.pressure.now -= left.peak;
                self.pressure.now += left.now;
                self.window.pop_front();
            }
            self.window.push_back((place.gang, Holding::default()));
        }
        let index = self.groups.iter().position(|&(first, _)| first == place.first_thread).unwrap_or_else(|| {
            self.groups.push((place.first_thread, Holding::default()));
            self.groups.len() - 1
        });
        let (group, (_, gang)) = (&mut self.groups[index].1, self.window.back_mut().expect("the gang was just added"));
        change(&mut group.now);
        change(&mut gang.now);
        let mut growth = Amount::default();
        growth -= group.peak;
        group.peak.raise_to(group.now);
        growth += group.peak;
        gang.peak += growth;
        for holding in [&mut self.pressure, &mut self.alone] {
            holding.now += growth;
            holding.peak.raise_to(holding.now);
        }
    }
}

pub struct Heap {
    /// The heap's size, or the free device memory where scratch stands in for it.
    capacity: i64,
    as_scratch: bool,
    /// The size and storage of each live block.
    blocks: FxHashMap<DeviceAddress, (u64, Storage)>,
    /// By rounded size. A racing gang may still reach a freed block, so storage is only released between launches.
    spare: FxHashMap<u64, Vec<Storage>>,
    live: Amount,
    account: Account,
    /// This launch's calls, and their largest request.
    pub by_site: FxHashMap<MallocSite, (u64, u64)>,
}

fn rounded(bytes: u64) -> u64 {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(16))
}

impl Heap {
    pub fn new(options: &Options) -> Self {
        let (blocks, spare, live, account, by_site) = Default::default();
        Self {
            capacity: options.heap_bytes.min(1 << 60) as i64,
            as_scratch: options.heap_as_scratch,
            blocks,
            spare,
            live,
            account,
            by_site,
        }
    }

    pub fn begin(&mut self, resident_gangs: u32, free_bytes: u64) {
        let pressure = Holding { now: self.live, peak: Amount::default() };
        self.account = Account { resident_gangs, pressure, alone: pressure, ..Account::default() };
        if self.as_scratch {
            self.capacity = free_bytes.min(1 << 60) as i64;
        }
    }

    /// For a program that tests for null: whether a request gets that.
    pub fn refuses(&mut self, place: Place, bytes: u64) -> bool {
        self.account.record(place, |_| {});
        let is_refused = !self.as_scratch && self.account.spent_with(place, Amount::of(bytes)) > self.capacity;
        if is_refused {
            let counts = &mut self.account.counts;
            (counts.calls, counts.failures) = (counts.calls + 1, counts.failures + 1);
            counts.largest_request = counts.largest_request.max(bytes);
        }
        is_refused
    }

    /// `trace` gives the call stack, if this is the first request that does not fit.
    pub fn malloc(
        &mut self,
        memory: &Memory,
        place: Place,
        lane: usize,
        bytes: u64,
        trace: impl FnOnce() -> Vec<Location>,
    ) -> Result<DeviceAddress, FaultKind> {
        let (amount, account) = (Amount::of(bytes), &mut self.account);
        account.counts.calls += 1;
        account.counts.largest_request = account.counts.largest_request.max(bytes);
        account.record(place, |held| *held += amount);
        let pressure = account.pressure.now;
        if (if self.as_scratch { pressure.requested } else { pressure.spent }) > self.capacity {
            account.overflow.get_or_insert_with(|| (bytes, trace(), [place.gang, place.first_thread + lane as u32]));
        }
        let refusal = self.overflow_of(bytes, true);
        if self.live.spent + amount.spent > self.capacity + MOST_EXCESS {
            return Err(refusal);
        }
        let size = rounded(bytes);
        let storage = self.spare.get_mut(&size).and_then(Vec::pop).or_else(|| Storage::for_block(size));
        let storage = storage.ok_or_else(|| refusal.clone())?;
        let address = memory.insert(storage.block(bytes, size, Kind::Global), None).map_err(|_| refusal)?;
        self.blocks.insert(address, (bytes, storage));
        self.live += amount;
        Ok(address)
    }

    fn needed_bytes(&self) -> u64 {
        (self.account.pressure.peak.spent as u64).next_multiple_of(1 << 20)
    }

    fn least_bytes(&self) -> i64 {
        self.account.alone.peak.spent.max(self.account.pressure.peak.spent / MOST_OVERESTIMATE)
    }

    fn overflow_of(&self, request: u64, is_certain: bool) -> FaultKind {
        FaultKind::HeapOverflow { request, needed_bytes: self.least_bytes() as u64..=self.needed_bytes(), is_certain }
    }

    pub fn holds(&self, address: DeviceAddress) -> bool {
        self.blocks.contains_key(&address)
    }

    pub fn free(&mut self, memory: &Memory, place: Place, address: DeviceAddress) {
        let Some((bytes, storage)) = self.blocks.remove(&address) else { return };
        memory.remove(address);
        self.spare.entry(rounded(bytes)).or_default().push(storage);
        let amount = Amount::of(bytes);
        self.live -= amount;
        self.account.counts.frees += 1;
        self.account.record(place, |held| *held -= amount);
    }

    /// Adds the heap's part to a launch's results. Footprints must have been cleared.
    pub fn end(&mut self, launched: &mut Launched, vector_length: u32) -> accscope_device::Result<()> {
        self.spare.clear();
        let (peak_bytes, overflow) = (self.account.pressure.peak.requested as u64, self.account.overflow.take());
        if self.as_scratch {
            launched.heap_scratch_bytes = peak_bytes;
            return overflow.map_or(Ok(()), |_| Err(accscope_device::Error::OutOfMemory));
        }
        launched.heap = HeapUse { peak_bytes, live_bytes: self.live.requested as u64, ..self.account.counts };
        if let Some((request, stack, [gang, thread])) = overflow {
            let thread = Some([gang, thread / vector_length, thread % vector_length]);
            launched.heap.needed_bytes = self.needed_bytes();
            let is_certain = self.least_bytes() > self.capacity;
            if is_certain || launched.fault.is_none() {
                launched.heap.failures += u64::from(is_certain);
                launched.fault = Some(Fault { kind: self.overflow_of(request, is_certain), stack, thread });
            }
        }
        Ok(())
    }
}
