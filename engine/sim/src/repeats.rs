//! Remembers launches, since a program's time loop makes the same ones again and again.
//!
//! A launch *repeats* an earlier one if it has the same kernel and schedule, and the loads that
//! [steer](crate::compile::Steering) it would find the same bytes. It then makes the same accesses, so it need not
//! count them, and the checker can say beforehand whether it would object to any.

use crate::compile::{Code, Steering};
use crate::exec::reach::{self, Reaches};
use crate::exec::tally::{MemoryWork, Visit};
use crate::memory::{ARGUMENTS, Kind, Memory, slot_of};
use crate::sites::Sites;
use accscope_device::watch::{InstructionId, Move, Operation, Pattern};
use accscope_trace::Schedule;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_128;

const MOST_OF_A_KERNEL: usize = 64;
/// To remember a launch takes time, so a kernel has this many tries, and earns another with each repeat.
const FIRST_TRIES: u32 = 4;
/// Smaller inputs are simply looked at.
const SMALLEST_FOLLOWED: u64 = 4096;

/// Where a launch that is to be remembered has been.
#[derive(Default)]
pub struct Course {
    /// By their sites.
    blocks: FxHashSet<InstructionId>,
    reaches: Reaches,
}

impl Course {
    /// Of one thread. A block that has no instruction is not counted.
    pub fn add_visits(&mut self, code: &Code, visits: &[Visit]) {
        let may_have_run = |&number: &usize| visits[number].warps != 0 || code.blocks[number].cost.instructions() == 0;
        self.blocks.extend((0..visits.len()).filter(may_have_run).map(|number| code.details[number].site));
    }

    pub fn add_reaches(&mut self, reaches: Reaches) {
        reaches.into_iter().for_each(|((site, _), bytes)| reach::extend(&mut self.reaches, site, bytes));
    }
}

/// An aligned word of the arguments that steers a launch.
struct Argument {
    address: u64,
    /// The bits that do, and their values.
    mask: u64,
    word: u64,
    /// Of the block that it points to, if any.
    block_bytes: u64,
}

/// Other bytes that steer a launch.
struct Input {
    bytes: Range<u64>,
    digest: u128,
    /// Its block's, when they last had that digest.
    revision: Option<u64>,
}

pub struct Remembered {
    schedule: Schedule,
    arguments: Vec<Argument>,
    /// The slots of the blocks that it reaches.
    slots: FxHashSet<usize>,
    /// The smallest first.
    inputs: Vec<Input>,
    pub work: MemoryWork,
    /// The watcher's own.
    pub pattern: Option<Pattern>,
}

/// The address that stands for an earlier one.
fn moved(address: u64, moves: &[Move]) -> u64 {
    let own = moves.iter().find(|it| slot_of(it.from) == slot_of(address));
    own.map_or(address, |it| address.wrapping_sub(it.from).wrapping_add(it.to))
}

impl Remembered {
    /// If the arguments are as they were: the blocks that have taken the place of released ones of the same size, as a
    /// reduction's variable and scratch do at every launch.
    fn find_moves(&self, memory: &Memory) -> Option<Vec<Move>> {
        let mut moves: Vec<Move> = Vec::new();
        for &Argument { address, mask, word, block_bytes } in &self.arguments {
            let now = memory.word(address)? & mask;
            if now == moved(word, &moves) {
                continue;
            }
            let (old, new) = (memory.block(word), memory.block(now));
            let is_new = !self.slots.contains(&slot_of(now))
                && moves.iter().all(|it| it.from != old.start && it.to != new.start);
            let is_alike = block_bytes != 0
                && new.bytes == block_bytes
                && new.kind == Kind::Global
                && new.offset(now) == old.offset(word);
            (old.bytes == 0 && is_new && is_alike).then(|| moves.push(Move { from: old.start, to: new.start }))?;
        }
        self.arguments
            .iter()
            .all(|it| memory.word(it.address).map(|now| now & it.mask) == Some(moved(it.word, &moves)))
            .then_some(moves)
    }

    fn apply(&mut self, moves: &[Move]) {
        self.arguments.iter_mut().for_each(|it| it.word = moved(it.word, moves));
        self.work.written.iter_mut().for_each(|block| *block = moved(*block, moves));
        for input in &mut self.inputs {
            let bytes = moved(input.bytes.start, moves)..moved(input.bytes.end, moves);
            input.revision.take_if(|_| bytes != input.bytes);
            input.bytes = bytes;
        }
        for Move { from, to } in moves {
            self.slots.remove(&slot_of(*from));
            self.slots.insert(slot_of(*to));
        }
        self.pattern.iter_mut().for_each(|pattern| pattern.moves.extend(moves));
    }

    fn bytes(&self) -> u64 {
        let own = size_of_val(&self.arguments[..])
            + self.slots.len() * size_of::<usize>()
            + size_of_val(&self.inputs[..])
            + size_of_val(&self.work.traffic[..])
            + size_of_val(&self.work.written[..]);
        own as u64 + self.pattern.as_ref().map_or(0, |pattern| pattern.bytes)
    }
}

#[derive(Default)]
struct History {
    launches: u64,
    /// Less the tries that it has earned.
    tries: u32,
    /// The latest first.
    remembered: VecDeque<Remembered>,
}

#[derive(Default)]
pub struct Repeats {
    /// By function.
    histories: FxHashMap<usize, History>,
    /// By slot, for blocks that hold a large input: how often they have been written. `None` if that may happen unseen.
    revisions: FxHashMap<usize, Option<u64>>,
    /// Counts the launches that were remembered, so that a slot's next block starts from another revision.
    remembered: u64,
    /// Of all that is remembered.
    bytes: u64,
}

fn digest(memory: &Memory, bytes: &Range<u64>) -> Option<u128> {
    let length = bytes.end - bytes.start;
    // SAFETY: `range` checks the bounds, and no kernel is running.
    memory.range(bytes.start, length).map(|host| xxh3_128(unsafe { std::slice::from_raw_parts(host, length as usize) }))
}

impl Repeats {
    pub fn note_write(&mut self, address: u64) {
        self.revisions.get_mut(&slot_of(address)).into_iter().flatten().for_each(|revision| *revision += 1);
    }

    /// The block's storage has been handed out.
    pub fn note_loan(&mut self, address: u64) {
        self.revisions.insert(slot_of(address), None);
    }

    pub fn note_release(&mut self, address: u64) {
        self.revisions.remove(&slot_of(address));
    }

    /// The launch that this one would repeat, once its arguments are in place. It is to be given back to `keep`.
    pub fn take(&mut self, kernel: &Code, schedule: Schedule, memory: &Memory) -> Option<Remembered> {
        let history = self.histories.entry(kernel.number).or_default();
        history.launches += 1;
        let is_as_before = |input: &mut Input| {
            let revision = self.revisions.get(&slot_of(input.bytes.start)).copied().flatten();
            let is_same =
                revision.is_some() && revision == input.revision || digest(memory, &input.bytes) == Some(input.digest);
            input.revision = revision.filter(|_| is_same);
            is_same
        };
        let mut index = 0;
        while let Some(earlier) = history.remembered.get_mut(index) {
            let Some(moves) = (earlier.schedule == schedule).then(|| earlier.find_moves(memory)).flatten() else {
                index += 1;
                continue;
            };
            earlier.apply(&moves);
            let differing = earlier.inputs.iter_mut().find_map(|it| (!is_as_before(it)).then(|| it.bytes.clone()));
            if moves.is_empty() && differing.as_ref().is_some_and(|it| it.end - it.start < SMALLEST_FOLLOWED) {
                index += 1;
                continue;
            }
            let earlier = history.remembered.remove(index)?;
            self.bytes -= earlier.bytes();
            if differing.is_none() {
                history.tries = history.tries.saturating_sub(1);
                return Some(earlier);
            }
            // It is steered by data that changes.
            history.tries = FIRST_TRIES;
        }
        None
    }

    /// Whether to remember a launch that repeats none. A kernel that has no tries left gets one ever more rarely.
    pub fn tries(&mut self, kernel: &Code) -> bool {
        let history = self.histories.entry(kernel.number).or_default();
        let is_due = history.launches >= u64::from(4 * FIRST_TRIES) && history.launches.is_power_of_two();
        let tries = history.launches > 1 && (history.tries < FIRST_TRIES || is_due);
        history.tries = FIRST_TRIES.min(history.tries + u32::from(tries));
        tries
    }

    /// A launch that was tried cannot be repeated, and the kernel's next ones are hardly different.
    pub fn give_up(&mut self, kernel: &Code) {
        self.histories.entry(kernel.number).or_default().tries = FIRST_TRIES;
    }

    /// `inputs` are from [`find_inputs`].
    pub fn remember(
        &mut self,
        schedule: Schedule,
        (course, inputs): (&Course, Vec<Range<u64>>),
        work: MemoryWork,
        pattern: Option<Pattern>,
        memory: &Memory,
    ) -> Option<Remembered> {
        let (of_arguments, inputs): (Vec<_>, Vec<_>) =
            inputs.into_iter().partition(|it| slot_of(it.start) == slot_of(ARGUMENTS));
        let mut masks = BTreeMap::<u64, u64>::new();
        of_arguments
            .into_iter()
            .flatten()
            .for_each(|byte| *masks.entry(byte / 8 * 8).or_default() |= 0xff << (byte % 8 * 8));
        let argument = |(address, mask)| {
            let word = memory.word(address)? & mask;
            Some(Argument { address, mask, word, block_bytes: memory.block(word).bytes })
        };
        let arguments = masks.into_iter().map(argument).collect::<Option<Vec<_>>>()?;
        let slots =
            course.reaches.keys().map(|&(_, slot)| slot).chain(arguments.iter().map(|it| slot_of(it.word))).collect();
        self.remembered += 1;
        let input = |bytes: Range<u64>| {
            let is_followed =
                bytes.end - bytes.start >= SMALLEST_FOLLOWED && memory.is_allocation(memory.block(bytes.start).start);
            let revision = is_followed
                .then(|| *self.revisions.entry(slot_of(bytes.start)).or_insert(Some(self.remembered << u32::BITS)))
                .flatten();
            Some(Input { digest: digest(memory, &bytes)?, bytes, revision })
        };
        let mut inputs = inputs.into_iter().map(input).collect::<Option<Vec<_>>>()?;
        inputs.sort_by_key(|input| input.bytes.end - input.bytes.start);
        Some(Remembered { schedule, arguments, slots, inputs, work, pattern })
    }

    /// All that is kept takes no more than `most_bytes`.
    pub fn keep(&mut self, kernel: &Code, launch: Remembered, most_bytes: u64) {
        let remembered = &mut self.histories.entry(kernel.number).or_default().remembered;
        self.bytes += launch.bytes();
        remembered.push_front(launch);
        while (remembered.len() > MOST_OF_A_KERNEL || self.bytes > most_bytes)
            && let Some(oldest) = remembered.pop_back()
        {
            self.bytes -= oldest.bytes();
        }
    }
}

/// The global bytes that have steered a launch. `None` if it wrote any of them itself, or if what it has counted
/// cannot be told from what self-contained functions have.
pub fn find_inputs(
    steering: &Steering,
    Course { blocks, reaches }: &Course,
    memory: &Memory,
    sites: &Sites,
) -> Option<Vec<Range<u64>>> {
    let mut loads = FxHashMap::<InstructionId, Vec<&Range<u64>>>::default();
    let mut stores = FxHashMap::<usize, Vec<(InstructionId, &Range<u64>)>>::default();
    for (&(site, slot), bytes) in reaches {
        let (block, is_steered) = (memory.block(bytes.start), steering.is_steered(site));
        if block.kind.is_global() && block.is_library == is_steered {
            return None;
        } else if is_steered && block.kind != Kind::Exchange {
            match sites.operation(site) {
                Operation::Load { .. } => loads.entry(site).or_default().push(bytes),
                _ => stores.entry(slot).or_default().push((site, bytes)),
            }
        }
    }
    let mut read = BTreeMap::<u64, u64>::new();
    steering.visit_loads(
        |block| blocks.contains(&block),
        |load| {
            let mut writers = Vec::new();
            for &bytes in loads.get(&load).into_iter().flatten() {
                let there = stores.get(&slot_of(bytes.start)).into_iter().flatten();
                let mut overlapping = there.filter(|(_, it)| it.start < bytes.end && bytes.start < it.end);
                if memory.block(bytes.start).kind.is_global() {
                    overlapping.next().is_none().then_some(())?;
                    read.entry(bytes.start).and_modify(|end| *end = bytes.end.max(*end)).or_insert(bytes.end);
                }
                writers.extend(overlapping.map(|&(store, _)| store));
            }
            Some(writers)
        },
    )?;
    let mut inputs: Vec<Range<u64>> = Vec::new();
    for (start, end) in read {
        match inputs.last_mut() {
            Some(last) if start <= last.end => last.end = last.end.max(end),
            _ => inputs.push(start..end),
        }
    }
    Some(inputs)
}
