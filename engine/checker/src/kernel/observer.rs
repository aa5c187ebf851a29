//! The hot path: one call for each access of a step.

mod constant;
mod logging;
mod plain;
mod values;

use super::footprint::Footprint;
use super::gang::{Class, Gang, HeapBlock, Record, Target};
use super::lanes::LanesExt;
use super::page_bitmaps::guess_for;
use super::pages::sole_mapping;
use super::phase::Apart;
use super::private::PrivateMemory;
use super::run::Kind;
use super::tally::{BlockAccess, Spot, Subject};
use super::{Instruction, LaunchWatch, lock};
use crate::bytes::{ByteSet, Bytes, PAGE};
use accscope_device::watch::{Access, Code, InlineCheck, InstructionId, Lanes, Observer, Operation, Space};
use accscope_trace::Purpose;
use constant::Reader;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

/// The first target is shared memory, and the first private memory the stack.
const SHARED: usize = 0;
const STACK: usize = 0;
/// The buffers of a gang that touched more pages are not kept for later launches.
const MOST_SPARE_PAGES: usize = 4096;
const RECENT_TARGETS: usize = 1024;

/// What one instruction did last.
struct Slot {
    instruction: Instruction,
    target: usize,
    /// Its latest run in the log, if the log has not been emptied since.
    run: usize,
    /// For each row of threads, the lanes whose last load was of unset bytes. Empty until there is one.
    carried: Vec<u128>,
    carried_from: Option<Spot>,
    /// Whether it stores, if it is a load or store of the user's own that is not atomic.
    plainly_stores: Option<bool>,
    reader: Option<Reader>,
}

pub struct GangObserver<'a> {
    watch: &'a LaunchWatch<'a>,
    code: &'a dyn Code,
    /// By instruction: its slot's index plus one.
    slot_numbers: Vec<u32>,
    slots: Vec<Slot>,
    /// By first address.
    target_numbers: FxHashMap<u64, usize>,
    /// By a hash of the page: guesses that save a search, where each row of an array is a block.
    recent_targets: Box<[u32; RECENT_TARGETS]>,
    private_memories: usize,
    /// The targets and pages that this observer was first to touch.
    opened: Vec<(usize, u64)>,
    host_newer: ByteSet,
    /// Some load has carried unset bytes, so a store may be copying them.
    carries_unset: bool,
    /// The pages that are being opened are of a block that the launch cannot write.
    reads_constant: bool,
    inline_checks: usize,
    /// Unset bytes have reached a slot or a target that had none.
    ends_inline_checks: bool,
    gang: Gang<'a>,
    /// With what each slot carried.
    aside: VecDeque<(Record, Vec<Vec<u128>>)>,
    spare_records: Vec<Record>,
}

fn target<'a>(bytes: Bytes, class: Class, subject: Subject, storage: u64) -> Target<'a> {
    let footprint = Footprint::default();
    Target {
        bytes,
        class,
        subject,
        storage,
        footprint,
        all_read: 0..0,
        clean_pages: 0..0,
        mapping: None,
        apart: Apart::default(),
        written_in_gang: 0,
        written_in_phase: 0,
        has_unset_copies: false,
    }
}

fn contains(outer: &Bytes, inner: &Bytes) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl<'a> GangObserver<'a> {
    pub fn new(watch: &'a LaunchWatch<'a>, code: &'a dyn Code) -> Self {
        let (record, writes) = (lock(&watch.spares.records).pop(), lock(&watch.spares.logs).pop());
        let mut gang = Gang::new(watch, record.unwrap_or_default(), writes.unwrap_or_default());
        gang.targets.push(target(0..0, Class::GangPrivate, Subject::Unnamed, 0));
        GangObserver {
            watch,
            code,
            slot_numbers: Vec::new(),
            slots: Vec::new(),
            target_numbers: FxHashMap::default(),
            recent_targets: Box::new([0; RECENT_TARGETS]),
            private_memories: 1,
            opened: Vec::new(),
            host_newer: ByteSet::default(),
            carries_unset: false,
            reads_constant: false,
            inline_checks: 0,
            ends_inline_checks: false,
            gang,
            aside: VecDeque::new(),
            spare_records: Vec::new(),
        }
    }

    #[inline]
    fn private(&mut self, memory: usize) -> &mut PrivateMemory {
        let private = &mut self.gang.own.private;
        if private.len() <= memory {
            private.resize_with(memory + 1, PrivateMemory::default);
        }
        &mut private[memory]
    }

    #[inline]
    fn known_slot(&self, id: InstructionId) -> Option<usize> {
        (*self.slot_numbers.get(id.0 as usize)? as usize).checked_sub(1)
    }

    #[cold]
    fn new_slot(&mut self, id: InstructionId) -> usize {
        let instruction = self.watch.instructions.learn(id, self.code, self.watch.program);
        let is_plain = instruction.location.is_some() && !instruction.in_atomic && !instruction.in_helper;
        let plainly_stores = match instruction.operation {
            Operation::Load { .. } if is_plain => Some(false),
            Operation::Store(_) if is_plain => Some(true),
            _ => None,
        };
        self.slots.push(Slot {
            plainly_stores,
            reader: None,
            instruction,
            target: SHARED,
            run: usize::MAX,
            carried: Vec::new(),
            carried_from: None,
        });
        self.slot_numbers.resize(self.slot_numbers.len().max(id.0 as usize + 1), 0);
        self.slot_numbers[id.0 as usize] = self.slots.len() as u32;
        self.slots.len() - 1
    }

    #[inline]
    fn place(&self, slot: usize, access: &Access) -> InstructionId {
        access.caller.filter(|_| self.slots[slot].instruction.location.is_none()).unwrap_or(access.instruction)
    }

    /// Makes it the slot's.
    #[inline]
    fn target_at(&mut self, slot: usize, address: u64) -> usize {
        if !self.gang.targets[self.slots[slot].target].bytes.contains(&address) {
            let guess = guess_for(address / PAGE, RECENT_TARGETS);
            if !self.gang.targets[self.recent_targets[guess] as usize].bytes.contains(&address) {
                self.recent_targets[guess] = self.find_target(address) as u32;
            }
            self.slots[slot].target = self.recent_targets[guess] as usize;
        }
        self.slots[slot].target
    }

    fn find_target(&mut self, address: u64) -> usize {
        let (blocks, schedule) = (&self.watch.memory.blocks, self.watch.schedule);
        let below = blocks.range(..=address).next_back().map(|(_, block)| block);
        let block = below.filter(|block| address < block.range().end);
        let start = block.map_or(below.map_or(0, |below| below.range().end), |block| block.address);
        *self.target_numbers.entry(start).or_insert_with(|| {
            let gap = || start..blocks.range(address..).next().map_or(u64::MAX, |(&next, _)| next);
            self.gang.targets.push(block.map_or_else(
                || target(gap(), Class::Unknown, Subject::Unnamed, 0),
                |block| {
                    self.gang.tally.blocks.push(block.address);
                    let threads = u64::from(schedule.gangs) * u64::from(schedule.threads_per_gang());
                    let (class, subject) = match (block.purpose, block.slice_bytes) {
                        (Purpose::Internal, _) => (Class::Internal, Subject::Unnamed),
                        (Purpose::Scratch, slice_bytes @ 1..) if block.bytes / slice_bytes >= threads => {
                            let memory = self.private_memories;
                            self.private_memories += 1;
                            (Class::LanePrivate { slice_bytes, memory }, Subject::Scratch(block.name))
                        }
                        (Purpose::Scratch, _) => (Class::GangPrivate, Subject::Scratch(block.name)),
                        _ => (Class::Data, Subject::Data(block.name)),
                    };
                    let mut target = target(block.range(), class, subject, block.distance_to_storage());
                    if class == Class::Data {
                        target.footprint = self.watch.memory.bitmaps[&block.address].footprint(&target.bytes);
                        target.mapping = sole_mapping(self.watch.memory, block);
                    }
                    target
                },
            ));
            self.gang.targets.len() - 1
        })
    }

    /// Returns whether inline checks still hold.
    #[inline(never)]
    fn any_access(&mut self, slot: usize, access: &Access) -> bool {
        let is_full = self.gang.is_full();
        if is_full && self.inline_checks == 0 {
            self.gang.barrier();
        }
        match access.space {
            Space::Global => self.global(slot, access),
            Space::Shared => {
                self.common_access(slot, access, SHARED, access.lanes.hull(self.slots[slot].instruction.width.into()))
            }
            Space::Local => self.private_access(slot, access, STACK, 0, 0, Subject::Unnamed),
        }
        !(std::mem::take(&mut self.ends_inline_checks) || is_full)
    }

    #[inline]
    fn global(&mut self, slot: usize, access: &Access) {
        let hull = access.lanes.hull(self.slots[slot].instruction.width.into());
        if !contains(&self.gang.targets[self.slots[slot].target].bytes, &hull) && !self.retarget(slot, access, &hull) {
            return;
        }
        let target = self.slots[slot].target;
        match self.gang.targets[target].class {
            Class::Internal => self.loaded_unset(slot, access, 0, Subject::Unnamed, 0),
            Class::LanePrivate { slice_bytes, memory } => {
                let Target { ref bytes, subject, .. } = self.gang.targets[target];
                self.private_access(slot, access, memory, bytes.start, slice_bytes, subject)
            }
            _ => self.common_access(slot, access, target, hull),
        }
    }

    /// Returns false if the lanes lie in several targets, having then taken them one by one.
    #[inline(never)]
    fn retarget(&mut self, slot: usize, access: &Access, hull: &Bytes) -> bool {
        let target = self.target_at(slot, hull.start);
        let fits = contains(&self.gang.targets[target].bytes, hull);
        if !fits && access.lanes.mask().count_ones() > 1 {
            access.lanes.for_each(|first, address| {
                self.global(slot, &Access { lanes: Lanes::Run { first, count: 1, address, stride: 0 }, ..*access })
            });
        }
        fits
    }

    /// Whether a page of data has no unset or stale bytes. Its first touch, by a store too, compares it with the host.
    #[inline]
    fn is_clean(&mut self, target: usize, page: u64) -> bool {
        self.gang.targets[target].footprint.state(page).is_clean() || self.open(target, page)
    }

    #[inline(never)]
    fn open(&mut self, target: usize, page: u64) -> bool {
        let footprint = &self.gang.targets[target].footprint;
        let state = Some(footprint.state(page)).filter(|state| state.is_open()).unwrap_or_else(|| {
            footprint.open(page, || {
                self.opened.push((target, page));
                if !self.reads_constant {
                    self.watch.keep(&self.gang.targets[target], page);
                }
                self.watch.inspect(&self.gang.targets[target], page)
            })
        });
        if !state.is_fresh() && self.host_newer.page(page).is_none() {
            lock(&self.watch.host_newer).page(page).inspect(|newer| self.host_newer.insert_page(page, newer));
        }
        state.is_clean()
    }

    #[inline]
    fn pages_are_clean(&mut self, target: usize, lanes: &Lanes, hull: &Bytes) -> bool {
        let (first, last) = (hull.start / PAGE, (hull.end - 1) / PAGE);
        let footprint = &self.gang.targets[target].footprint;
        if last - first < lanes.mask().count_ones().into()
            && (first..last + 1).all(|page| footprint.state(page).is_clean())
        {
            return true;
        } else if last - first <= 1 {
            return self.is_clean(target, first) & self.is_clean(target, last);
        }
        let mut clean = true;
        lanes.for_each(|_, address| clean &= self.is_clean(target, address / PAGE));
        clean
    }

    /// Memory that several threads can reach.
    #[inline(never)]
    fn common_access(&mut self, slot: usize, access: &Access, target: usize, hull: Bytes) {
        let Instruction { operation, width, in_atomic, in_helper, .. } = self.slots[slot].instruction;
        let Target { class, written_in_gang, has_unset_copies, .. } = self.gang.targets[target];
        if class == Class::Unknown && self.gang.own.heap.is_empty() {
            return self.loaded_unset(slot, access, 0, Subject::Unnamed, 0);
        }
        let (lanes, width) = (&access.lanes, u64::from(width));
        let is_clean = class == Class::Data && self.pages_are_clean(target, lanes, &hull);
        let mut reads_own = false;
        if !matches!(operation, Operation::Store(_)) {
            let (own, plane) = (&self.gang.own.touched, self.gang.targets[target].plane());
            reads_own = written_in_gang == self.gang.number
                && lanes.all_pieces(width, |piece| own.covers(plane, target, piece));
            if (is_clean || reads_own) && !has_unset_copies {
                self.loaded_unset(slot, access, 0, Subject::Unnamed, 0);
            } else {
                self.inspect_read(slot, access, target);
            }
        }
        let kind = match operation {
            Operation::Load { .. } | Operation::Call => Kind::Read,
            Operation::Store(_) if !in_atomic => Kind::Write,
            _ => Kind::Atomic,
        };
        if kind != Kind::Read {
            self.write(slot, access, target, kind);
        }
        // A heap block is logged only where lanes share it: most belong to one lane.
        if class == Class::Unknown {
            let is_shared = lanes.mask().count_ones() > 1;
            let Some(block) = self.gang.heap_block(&hull).filter(|_| is_shared) else { return };
            block.is_logged = true;
        }
        let is_ordered = in_helper || (in_atomic && kind == Kind::Read);
        self.log(slot, access, target, kind, reads_own && kind == Kind::Read, is_ordered, hull);
    }
}

impl Observer for GangObserver<'_> {
    fn begin_gang(&mut self, _gang: u32, shared: *const u8, _shared_bytes: u32) {
        self.gang.begin(shared as u64);
    }

    fn access(&mut self, access: &Access) -> bool {
        let slot = self.known_slot(access.instruction).unwrap_or_else(|| self.new_slot(access.instruction));
        let is_done = match (access.space, access.lanes) {
            (Space::Global, Lanes::Run { first, count: 1, address, .. }) => {
                self.plain_lane(slot, access, first, address)
            }
            (Space::Global, Lanes::Run { first, count, address, stride })
                if stride == i64::from(self.slots[slot].instruction.width) =>
            {
                self.plain_run(slot, access, first, count, address)
            }
            (Space::Global, _) => self.plain_lanes(slot, access),
            _ => false,
        };
        is_done || self.any_access(slot, access)
    }

    fn read_constant(&mut self, instruction: InstructionId, bytes: Bytes) -> Option<Bytes> {
        self.constant_read(instruction, bytes)
    }

    fn read_unoffered(&mut self, instruction: InstructionId, bytes: Bytes) {
        let slot = self.known_slot(instruction).expect("one of its loads was taken");
        let target = self.target_at(slot, bytes.start);
        let block = self.gang.targets[target].bytes.start;
        self.gang.tally.extend_reach(BlockAccess { block, kind: Kind::Read, place: instruction }, bytes);
    }

    fn start_inline_check(&mut self, instruction: InstructionId, address: u64, step: i64) -> Option<InlineCheck> {
        self.inline_check_for(instruction, address, step).inspect(|_| self.inline_checks += 1)
    }

    fn finish_inline_check(&mut self, instruction: InstructionId, inline_check: &InlineCheck, steps: u32) {
        self.extend_run(instruction, inline_check, steps);
        self.inline_checks -= 1;
    }

    fn set_aside(&mut self) {
        let spare = self.spare_records.pop().or_else(|| lock(&self.watch.spares.records).pop()).unwrap_or_default();
        let slots = self.slots.iter_mut().take_while(|_| self.carries_unset);
        let carried = slots.map(|slot| std::mem::take(&mut slot.carried)).collect();
        self.aside.push_back((std::mem::replace(&mut self.gang.own, spare), carried));
    }

    fn resume(&mut self) {
        let (record, carried) = self.aside.pop_front().expect("a gang was set aside");
        self.spare_records.push(std::mem::replace(&mut self.gang.own, record));
        self.gang.take_up_record();
        self.slots.iter_mut().zip(carried).for_each(|(slot, carried)| slot.carried = carried);
        for (index, run) in self.gang.own.log.runs.iter().enumerate().skip(self.gang.own.open_from) {
            self.slots[self.slot_numbers[run.instruction.0 as usize] as usize - 1].run = index;
        }
    }

    fn barrier(&mut self) {
        self.gang.barrier();
    }

    fn worker_barrier(&mut self, worker: u32) {
        self.gang.worker_barrier(worker);
    }

    fn frame(&mut self, thread: u32, mask: u128, offset: u32, bytes: u32) {
        self.private(STACK).unset(thread, mask, offset.into(), bytes.into());
    }

    fn malloc(&mut self, address: u64, bytes: u64, storage: *const u8, call: Option<InstructionId>) {
        self.gang.own.unset.insert(address..address + bytes);
        self.gang.own.heap.insert(address, HeapBlock { bytes, storage: storage as u64, call, is_logged: false });
    }

    fn free(&mut self, address: u64) {
        let Some(block) = self.gang.own.heap.get(&address) else { return self.gang.tally.heap_freed.push(address) };
        self.gang.own.unset.remove(address..address + block.bytes);
        if block.is_logged {
            self.gang.barrier();
        }
        self.gang.own.heap.remove(&address);
    }

    fn end_gang(&mut self) {
        self.gang.end();
    }
}

impl Drop for GangObserver<'_> {
    fn drop(&mut self) {
        (0..self.slots.len()).for_each(|slot| self.hand_in_reach(slot));
        let (mut tally, watch) = (self.gang.take_tally(), self.watch);
        for &(target, page) in &self.opened {
            // SAFETY: an observer is dropped after every gang has ended.
            unsafe { watch.close(&self.gang.targets[target], page, &mut tally.footprint) };
        }
        let mut writes = std::mem::take(&mut self.gang.writes);
        if watch.writes_twice.load(Relaxed) || watch.largest_kept > 0 {
            tally.writes.push(writes);
        } else {
            writes.clear();
            lock(&watch.spares.logs).push(writes);
        }
        let records = self.spare_records.drain(..).chain([std::mem::take(&mut self.gang.own)]);
        lock(&watch.spares.records).extend(records.filter(|record| record.touched.capacity() <= MOST_SPARE_PAGES));
        // Calls are described only now, while the code is still at hand.
        let mut places: Vec<InstructionId> = tally.reach.keys().map(|reach| reach.place).collect();
        for (&(_, _, place), (_, rival)) in &tally.defects {
            places.extend([place].into_iter().chain(rival.map(|rival| rival.place)));
        }
        places.extend(tally.unset_sources.values().map(|source| source.place));
        places.extend(tally.heap_kept.iter().filter_map(|&(_, _, call)| call));
        for place in places.into_iter().filter(|&place| self.known_slot(place).is_none()) {
            self.watch.instructions.learn(place, self.code, self.watch.program);
        }
        self.watch.hand_in(tally);
    }
}
