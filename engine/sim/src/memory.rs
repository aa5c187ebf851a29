//! Device memory.
//!
//! An address is `1 << 62 | slot << 38 | (1 << 36) + offset`. No host address looks like that, the slot finds the
//! block in one step, and 64 GiB or more of nothing lie on each side of every block.

use accscope_device::{DeviceAddress, Error, Result};
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

const SLOT_SHIFT: u32 = 38;
const SLOTS: usize = 1 << 24;
const LEAD: u64 = 1 << 36;
const LARGEST_BLOCK: u64 = (1 << SLOT_SHIFT) - LEAD - (1 << 32);
/// A released slot is not used again until this many more have been released, so that stale pointers fault.
const QUARANTINE: usize = 1 << 16;

pub const SECTOR: u64 = 32;
/// The bytes that one word of a footprint bitmap covers.
pub const MARK_SPAN: u64 = SECTOR * 64;

const fn start_of(slot: usize) -> DeviceAddress {
    1 << 62 | (slot as u64) << SLOT_SHIFT | LEAD
}

/// Each thread sees its own stack at these addresses, as on a GPU.
pub const LOCAL: DeviceAddress = start_of(0);
/// Functions are numbered from here. Nothing can be read there.
pub const FUNCTIONS: DeviceAddress = start_of(1);
pub const ARGUMENTS: DeviceAddress = start_of(2);
const RESERVED_SLOTS: usize = 3;

#[inline(always)]
pub fn slot_of(address: DeviceAddress) -> usize {
    (address >> SLOT_SHIFT ^ 1 << (62 - SLOT_SHIFT)) as usize
}

/// Some blocks, and a few others with them.
#[derive(Clone, Copy)]
pub struct BlockSet(u64);

impl BlockSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);

    #[inline(always)]
    pub fn may_hold(self, address: DeviceAddress) -> bool {
        self.0 >> (slot_of(address) % 64) & 1 != 0
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl Extend<DeviceAddress> for BlockSet {
    fn extend<T: IntoIterator<Item = DeviceAddress>>(&mut self, addresses: T) {
        addresses.into_iter().for_each(|address| self.0 |= 1 << (slot_of(address) % 64));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// What the program can change: allocations, heap blocks and `.global` variables.
    Global,
    /// Global memory that the checker has no interest in: `.const` variables, the argument block and host memory.
    Fixed,
    Shared,
    /// The shared buffers that GCC itself uses for broadcasts and reductions.
    Exchange,
    Local,
}

impl Kind {
    #[inline(always)]
    pub fn is_shown(self) -> bool {
        !matches!(self, Self::Fixed | Self::Exchange)
    }

    #[inline(always)]
    pub fn is_global(self) -> bool {
        matches!(self, Self::Global | Self::Fixed)
    }
}

/// A block as an instruction sees it.
#[derive(Clone, Copy)]
pub struct Block {
    /// Set once the block has an address.
    pub start: DeviceAddress,
    /// For shared memory, an offset in the gang's.
    pub host: *mut u8,
    /// Zero where there is no block.
    pub bytes: u64,
    pub kind: Kind,
    /// A variable of a library, such as a table of `pow`.
    pub is_library: bool,
    /// One bit per sector that this launch has touched: a word for reads, a word for writes, and so on.
    pub marks: *mut AtomicU64,
}

impl Block {
    pub const NONE: Self =
        Self { start: 0, host: null_mut(), bytes: 0, kind: Kind::Global, is_library: false, marks: null_mut() };

    /// Huge for an address before the block.
    #[inline(always)]
    pub fn offset(&self, address: DeviceAddress) -> u64 {
        address.wrapping_sub(self.start)
    }

    /// The offset of an access, if it is aligned and inside.
    #[inline(always)]
    pub fn admit(&self, address: DeviceAddress, bytes: u64) -> Option<u64> {
        Some(self.offset(address)).filter(|&offset| self.holds(offset, bytes) && address.is_multiple_of(bytes))
    }

    #[inline(always)]
    pub fn holds(&self, offset: u64, bytes: u64) -> bool {
        offset < self.bytes && bytes <= self.bytes - offset
    }
}

/// All zeros is an empty slot. Device `malloc` fills slots while other gangs read the table.
struct Entry {
    host: AtomicPtr<u8>,
    bytes: AtomicU64,
    marks: AtomicPtr<AtomicU64>,
    kind: AtomicU8,
    is_library: AtomicBool,
}

/// Zeroed host memory that costs nothing until it is touched.
pub struct Storage {
    host: *mut u8,
    bytes: usize,
}

// SAFETY: it owns its memory, like a `Box`.
unsafe impl Send for Storage {}
// SAFETY: it only hands out a raw pointer.
unsafe impl Sync for Storage {}

impl Storage {
    const MAPPED_FROM: usize = 256 << 10;
    const HUGE_PAGES: std::ops::Range<usize> = 4 << 20..4 << 30;

    pub fn new(bytes: usize) -> Option<Self> {
        // SAFETY: both calls make fresh memory.
        let host = unsafe {
            if bytes < Self::MAPPED_FROM {
                libc::calloc(bytes.max(1), 1)
            } else {
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
                libc::mmap(null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
            }
        };
        (!host.is_null() && host != libc::MAP_FAILED).then(|| Self { host: host.cast(), bytes })
    }

    /// Room for a block of up to `bytes`, and its footprint bitmap after it.
    pub fn for_block(bytes: u64) -> Option<Self> {
        let size = (bytes <= LARGEST_BLOCK).then(|| bytes.next_multiple_of(16) + bytes.div_ceil(MARK_SPAN) * 16)?;
        Self::new(size as usize)
    }

    /// A child of `fork` has no device, and is made sooner without its memory.
    fn keep_from_children(&self) {
        if self.bytes >= Self::MAPPED_FROM {
            // SAFETY: advice on our own mapping.
            unsafe { libc::madvise(self.host.cast(), self.bytes, libc::MADV_DONTFORK) };
        }
    }

    /// Page faults would otherwise be much of the cost of a large array's first copy.
    fn prefer_huge_pages(&self) {
        if Self::HUGE_PAGES.contains(&self.bytes) {
            // SAFETY: advice on our own mapping.
            unsafe { libc::madvise(self.host.cast(), self.bytes, libc::MADV_HUGEPAGE) };
        }
    }

    pub fn host(&self) -> *mut u8 {
        self.host
    }

    /// The block of `bytes` in storage that was made for `capacity`.
    pub fn block(&self, bytes: u64, capacity: u64, kind: Kind) -> Block {
        let marks = self.host.wrapping_add(capacity.next_multiple_of(16) as usize).cast();
        Block { host: self.host, bytes, kind, marks, ..Block::NONE }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: releases what `new` made, in the same way.
        unsafe {
            if self.bytes < Self::MAPPED_FROM {
                libc::free(self.host.cast());
            } else {
                libc::munmap(self.host.cast(), self.bytes);
            }
        }
    }
}

#[derive(Default)]
struct Slots {
    /// By slot; `None` for blocks whose storage belongs to someone else.
    storage: Vec<Option<Storage>>,
    released: VecDeque<u32>,
}

pub struct Memory {
    table: Storage,
    slots: Mutex<Slots>,
}

impl Memory {
    pub fn new() -> Self {
        let table = Storage::new(SLOTS * size_of::<Entry>()).expect("the host has address space for the block table");
        let storage = std::iter::repeat_with(|| None).take(RESERVED_SLOTS).collect();
        let memory = Self { table, slots: Mutex::new(Slots { storage, ..Slots::default() }) };
        memory.bind(LOCAL, Block { kind: Kind::Local, ..Block::NONE });
        memory
    }

    #[inline(always)]
    fn entry(&self, address: DeviceAddress) -> Option<&Entry> {
        let slot = slot_of(address);
        // SAFETY: the table has `SLOTS` entries, and zeros are a valid one.
        (slot < SLOTS).then(|| unsafe { &*self.table.host.cast::<Entry>().add(slot) })
    }

    /// The block that `address` is in or near.
    #[inline(always)]
    pub fn block(&self, address: DeviceAddress) -> Block {
        let Some(entry) = self.entry(address) else { return Block::NONE };
        // SAFETY: only `bind` writes the byte, from a `Kind`, and zero is one too.
        let kind = unsafe { std::mem::transmute::<u8, Kind>(entry.kind.load(Relaxed)) };
        Block {
            start: address >> SLOT_SHIFT << SLOT_SHIFT | LEAD,
            host: entry.host.load(Relaxed),
            bytes: entry.bytes.load(Relaxed),
            kind,
            is_library: entry.is_library.load(Relaxed),
            marks: entry.marks.load(Relaxed),
        }
    }

    /// The block's storage must stay until the slot is bound again, and until the end of a launch in progress.
    pub fn bind(&self, address: DeviceAddress, block: Block) {
        let entry = self.entry(address).expect("the address is one of ours");
        entry.host.store(block.host, Relaxed);
        entry.marks.store(block.marks, Relaxed);
        entry.kind.store(block.kind as u8, Relaxed);
        entry.is_library.store(block.is_library, Relaxed);
        entry.bytes.store(block.bytes, Relaxed);
    }

    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Before the first block. Each device of a process then has addresses of its own.
    pub fn follow_devices(&self, count: usize) {
        const SLOTS_OF_A_DEVICE: usize = 1 << 17;
        self.slots().storage.resize_with(RESERVED_SLOTS + count * SLOTS_OF_A_DEVICE, || None);
    }

    /// Gives a block an address, and keeps its storage if that is passed.
    pub fn insert(&self, block: Block, storage: Option<Storage>) -> Result<DeviceAddress> {
        let mut slots = self.slots();
        let slot = if slots.released.len() > QUARANTINE || slots.storage.len() == SLOTS {
            slots.released.pop_front().ok_or(Error::OutOfMemory)? as usize
        } else {
            slots.storage.push(None);
            slots.storage.len() - 1
        };
        slots.storage[slot] = storage;
        self.bind(start_of(slot), block);
        Ok(start_of(slot))
    }

    pub fn allocate(&self, bytes: u64, kind: Kind) -> Result<DeviceAddress> {
        let storage = Storage::for_block(bytes).ok_or(Error::OutOfMemory)?;
        storage.prefer_huge_pages();
        storage.keep_from_children();
        self.insert(storage.block(bytes, bytes, kind), Some(storage))
    }

    /// Whether `address` is the start of a live block from `allocate`.
    pub fn is_allocation(&self, address: DeviceAddress) -> bool {
        self.block(address).start == address && self.slots().storage.get(slot_of(address)).is_some_and(Option::is_some)
    }

    pub fn remove(&self, address: DeviceAddress) {
        // The pointers stay, for a gang that is reading the entry just now.
        self.bind(address, Block { bytes: 0, ..self.block(address) });
        let mut slots = self.slots();
        slots.storage[slot_of(address)] = None;
        slots.released.push_back(slot_of(address) as u32);
    }

    /// Of global memory, between launches.
    pub fn word(&self, address: DeviceAddress) -> Option<u64> {
        // SAFETY: `range` checks the bounds.
        self.range(address, 8).map(|host| unsafe { host.cast::<u64>().read_unaligned() })
    }

    /// Where a range of global memory lies on the host, if it is inside one block.
    pub fn range(&self, address: DeviceAddress, bytes: u64) -> Option<*mut u8> {
        let block = self.block(address);
        let offset = block.offset(address);
        (block.kind.is_global() && block.holds(offset, bytes)).then(|| block.host.wrapping_add(offset as usize))
    }
}
