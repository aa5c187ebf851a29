//! The shadow memory that instrumented host code consults: one byte for each eight of the program's.
//!
//! GCC's inline check calls the runtime when the byte is not zero. It is [`WATCHED`] where the checker wants to hear
//! of accesses, and also marks both ends of each `malloc` block, so that a clause can be measured against its array
//! with no table of blocks and no lock.

use crate::bytes::{Bits, Bytes, PAGE};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

const OFFSET: u64 = accscope_abi::SHADOW_OFFSET;
const GRANULE: u64 = 8;
const HOST_ADDRESSES: u64 = 1 << 47;
const WATCHED: u8 = 0xff;
/// Managed memory whose page is on the device.
const AWAY: u8 = 0xfd;
/// Plus the number of bytes between the block's end and this granule.
const BLOCK_END: u8 = 0xe0;
/// The granule before a block. It may be the one past another, and then has this bit in its `BLOCK_END`.
const BLOCK_START: u8 = 0xd8;
const ALSO_STARTS: u8 = 8;

static IS_MAPPED: AtomicBool = AtomicBool::new(false);
const ONLY_DEVICE: usize = usize::MAX;
static DEVICE: AtomicUsize = AtomicUsize::new(ONLY_DEVICE);
/// By page and device.
static WANTED: Mutex<BTreeMap<u64, BTreeMap<usize, Bits>>> = Mutex::new(BTreeMap::new());

/// Reserves the addresses. Only pages that are written take memory.
pub fn map() -> std::io::Result<()> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    let (wanted, bytes) = (OFFSET as *mut libc::c_void, (HOST_ADDRESSES / GRANULE) as usize);
    // SAFETY: the range is mapped only if nothing is there, and the advice concerns only that range.
    unsafe {
        if libc::mmap(wanted, bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) != wanted {
            return Err(std::io::Error::last_os_error());
        }
        libc::madvise(wanted, bytes, libc::MADV_DONTDUMP);
        libc::madvise(wanted, bytes, libc::MADV_NOHUGEPAGE);
    }
    IS_MAPPED.store(true, Relaxed);
    Ok(())
}

/// A copy of the process that `fork` makes in here has nothing marked, and is made the sooner.
pub fn without_marks<T>(fork: impl FnOnce() -> T) -> T {
    // SAFETY: the range is our own.
    let advise = |advice| unsafe { libc::madvise(OFFSET as *mut _, (HOST_ADDRESSES / GRANULE) as usize, advice) };
    let is_wiped = IS_MAPPED.load(Relaxed) && advise(libc::MADV_WIPEONFORK) == 0;
    let result = fork();
    is_wiped.then(|| advise(libc::MADV_KEEPONFORK));
    result
}

fn cells(bytes: Bytes) -> &'static [AtomicU8] {
    if !IS_MAPPED.load(Relaxed) || bytes.is_empty() || bytes.end > HOST_ADDRESSES {
        return &[];
    }
    let (first, end) = (bytes.start / GRANULE, bytes.end.div_ceil(GRANULE));
    // SAFETY: the shadow of every host address is mapped for good.
    unsafe { std::slice::from_raw_parts((OFFSET + first) as *const AtomicU8, (end - first) as usize) }
}

/// The index of the first cell that is wanted. Zero cells never are, and are skipped a word at a time.
fn find(cells: &[AtomicU8], wanted: impl Fn(u8) -> bool) -> Option<usize> {
    // SAFETY: atomics of any size may be read where there are atomic bytes.
    let (head, words, _) = unsafe { cells.align_to::<std::sync::atomic::AtomicU64>() };
    let search = |range: std::ops::Range<usize>| range.into_iter().find(|&index| wanted(cells[index].load(Relaxed)));
    let marked = words.iter().enumerate().filter(|(_, word)| word.load(Relaxed) != 0);
    search(0..head.len())
        .or_else(|| marked.map(|(index, _)| head.len() + index * 8).find_map(|start| search(start..start + 8)))
        .or_else(|| search(head.len() + words.len() * 8..cells.len()))
}

pub fn is_watched(bytes: Bytes) -> bool {
    find(cells(bytes), |cell| cell == WATCHED).is_some()
}

/// Whether GCC's code has written over the cell of one of these watched bytes, as it does when a frame starts or ends.
pub(crate) fn is_overwritten(bytes: Bytes) -> bool {
    let is_ours = |cell: u8| cell == WATCHED || cell == AWAY || is_block_end(cell) || is_block_start(cell);
    // SAFETY: atomics of any size may be read where there are atomic bytes.
    let (head, words, tail) = unsafe { cells(bytes).align_to::<std::sync::atomic::AtomicU64>() };
    let doubtful = words.iter().map(|word| word.load(Relaxed)).filter(|&word| word != u64::MAX);
    !head.iter().chain(tail).map(|cell| cell.load(Relaxed)).chain(doubtful.flat_map(u64::to_le_bytes)).all(is_ours)
}

/// Watches the granules of a page that hold any of `bits`, and no others.
pub(crate) fn paint(page: u64, bits: &Bits) {
    let device = DEVICE.load(Relaxed);
    if device == ONLY_DEVICE {
        return paint_cells(page, bits);
    }
    let mut wanted = WANTED.lock().unwrap_or_else(PoisonError::into_inner);
    // What is there already is the first device's.
    let of_page = wanted.entry(page).or_insert_with(|| BTreeMap::from([(0, watched_bits(page))]));
    of_page.insert(device, *bits);
    of_page.retain(|_, bits| bits.iter().any(|&word| word != 0));
    paint_cells(page, &std::array::from_fn(|word| of_page.values().fold(0, |all, bits| all | bits[word])));
    if of_page.is_empty() {
        wanted.remove(&page);
    }
}

/// In a process with several devices: whose checker is at work. A granule is watched while any of them wants it.
pub fn paint_for(device: usize) {
    DEVICE.store(device, Relaxed);
}

fn watched_bits(page: u64) -> Bits {
    let cells = cells(page * PAGE..(page + 1) * PAGE);
    let byte = |at: usize| if cells.get(at).is_some_and(|cell| cell.load(Relaxed) == WATCHED) { 0xff } else { 0 };
    std::array::from_fn(|word| u64::from_le_bytes(std::array::from_fn(|at| byte(word * 8 + at))))
}

fn paint_cells(page: u64, bits: &Bits) {
    for (cells, word) in cells(page * PAGE..(page + 1) * PAGE).as_chunks::<8>().0.iter().zip(bits) {
        // SAFETY: a page's cells start at a multiple of eight, and atomics of any size may be used on them.
        let all = unsafe { &*cells.as_ptr().cast::<std::sync::atomic::AtomicU64>() };
        // Whole granules hold no block's end, so no other thread marks them meanwhile.
        match (all.load(Relaxed), *word) {
            (0, 0) | (u64::MAX, u64::MAX) => continue,
            (0, u64::MAX) | (u64::MAX, 0) => {
                all.store(*word, Relaxed);
                continue;
            }
            _ => {}
        }
        for (cell, bytes) in cells.iter().zip(word.to_le_bytes()) {
            match (cell.load(Relaxed), bytes) {
                (WATCHED, 0) => cell.store(0, Relaxed),
                // GCC's code writes values of its own around a function's variables.
                (old, 1..) if !is_block_end(old) && !is_block_start(old) => cell.store(WATCHED, Relaxed),
                _ => {}
            }
        }
    }
}

pub fn is_away(address: u64) -> bool {
    cells(address..address.saturating_add(1)).iter().any(|cell| cell.load(Relaxed) == AWAY)
}

pub fn mark_away(bytes: Bytes, is_away: bool) {
    let (from, to) = if is_away { (0, AWAY) } else { (AWAY, 0) };
    cells(bytes).iter().filter(|cell| cell.load(Relaxed) == from).for_each(|cell| cell.store(to, Relaxed));
}

fn is_block_end(cell: u8) -> bool {
    cell & !15 == BLOCK_END
}

fn is_block_start(cell: u8) -> bool {
    cell == BLOCK_START || is_block_end(cell) && cell & ALSO_STARTS != 0
}

/// In one step, since the blocks on either side of a granule may be two threads'.
fn update(cell: &AtomicU8, change: impl Fn(u8) -> u8) {
    _ = cell.fetch_update(Relaxed, Relaxed, |old| Some(change(old)));
}

fn cell_before(block: u64) -> Option<&'static AtomicU8> {
    cells(block.saturating_sub(1)..block).first()
}

/// After glibc's `malloc`, which keeps the granule before a block for itself, and the one past it unless the block ends
/// a mapping.
pub fn mark_block(block: Bytes) {
    let past = block.end.next_multiple_of(GRANULE);
    if let Some(cell) = cells(past..past + 1).first().filter(|_| !past.is_multiple_of(PAGE) && !block.is_empty()) {
        update(cell, |old| BLOCK_END + (past - block.end) as u8 + if is_block_start(old) { ALSO_STARTS } else { 0 });
    }
    if let Some(cell) = cell_before(block.start) {
        update(cell, |old| if is_block_end(old) { old | ALSO_STARTS } else { BLOCK_START });
    }
}

/// Before `free`. `usable` is the block as `malloc_usable_size` gives it, which is at most a page more than was asked.
pub fn clear_block(usable: Bytes) {
    let tail = cells(usable.start.max(usable.end.saturating_sub(PAGE + 4 * GRANULE))..usable.end + 1);
    if let Some(cell) = tail.iter().rev().find(|cell| is_block_end(cell.load(Relaxed))) {
        update(cell, |old| if is_block_start(old) { BLOCK_START } else { 0 });
    }
    if let Some(cell) = cell_before(usable.start).filter(|cell| is_block_start(cell.load(Relaxed))) {
        update(cell, |old| if is_block_end(old) { old & !ALSO_STARTS } else { 0 });
    }
}

pub fn starts_block(address: u64) -> bool {
    address.is_multiple_of(GRANULE) && cell_before(address).is_some_and(|cell| is_block_start(cell.load(Relaxed)))
}

/// Those of the bytes that lie in the same `malloc` block as `inside`; all of them where blocks are not marked.
pub fn within_block(bytes: Bytes, inside: u64) -> Bytes {
    let start = cells(bytes.start..inside + 1).iter().rposition(|cell| is_block_start(cell.load(Relaxed)));
    let start = start.map_or(bytes.start, |index| (bytes.start / GRANULE + index as u64 + 1) * GRANULE);
    start..block_end_inside(inside..bytes.end).unwrap_or(bytes.end)
}

/// The end of a `malloc` block that these bytes run over.
pub(crate) fn block_end_inside(bytes: Bytes) -> Option<u64> {
    let start = (bytes.start + 1).next_multiple_of(GRANULE);
    let cells = cells(start..bytes.end.saturating_add(GRANULE));
    let index = find(cells, is_block_end)?;
    let end = start + index as u64 * GRANULE - u64::from(cells[index].load(Relaxed) % GRANULE as u8);
    (end < bytes.end).then_some(end)
}
