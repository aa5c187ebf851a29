//! What is known of device memory: its blocks, the host data that they stand for, and the state of each byte.

use crate::bytes::{Bytes, PAGE, Page, WORDS, overlap};

use crate::revised::RevisedSet;
use crate::untouched::{HostPages, WriteTracker};
use crate::variable::Variable;
use accscope_trace::{Location, NameId, Purpose, SiteId};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};

/// Released blocks that can still be named when a dangling pointer leads to them.
const RELEASES_KEPT: usize = 4096;

/// # Safety
/// The bytes must be readable for as long as the slice is used.
pub unsafe fn view<'a>(range: Bytes) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize) }
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub address: u64,
    pub bytes: u64,
    /// Where the simulator keeps it in host memory.
    pub storage: u64,
    pub purpose: Purpose,
    pub name: NameId,
    pub site: SiteId,
    /// Of scratch: the size of one private copy.
    pub slice_bytes: u64,
}

impl Block {
    pub fn range(&self) -> Bytes {
        self.address..self.address + self.bytes
    }

    pub fn pages(&self) -> std::ops::Range<u64> {
        self.address / PAGE..self.range().end.div_ceil(PAGE)
    }

    pub fn distance_to_storage(&self) -> u64 {
        self.storage.wrapping_sub(self.address)
    }

    /// Whether a launch's accesses to them are judged alike.
    pub fn is_like(&self, other: &Block) -> bool {
        (self.range(), self.purpose, self.slice_bytes) == (other.range(), other.purpose, other.slice_bytes)
    }

    /// The bytes of a range, cut to the block.
    pub fn contents(&self, range: Bytes) -> &[u8] {
        let offset = |address: u64| address.saturating_sub(self.address).min(self.bytes);
        // SAFETY: a block's storage stays until the block is released, and it then leaves `Memory`.
        unsafe { view(self.storage + offset(range.start)..self.storage + offset(range.end)) }
    }
}

/// The kernel or call that last wrote a device copy.
#[derive(Clone, Debug)]
pub struct Writer {
    pub site: SiteId,
    pub line: Option<std::sync::Arc<Location>>,
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub host: u64,
    pub device: u64,
    pub bytes: u64,
    pub variable: Variable,
    pub site: SiteId,
    /// False once the host memory is freed, or if the mapping may run past its end: it must then not be read.
    pub host_is_readable: bool,
    /// If an inferred extent may have taken in a neighbour's bytes: the host bytes that it cannot have.
    pub certain: Option<Vec<Bytes>>,
    pub last_transfer: Option<SiteId>,
    pub writer: Option<Writer>,
    pub host_writes: HostWrites,
    /// The last clause, since the device wrote, that would have copied it back but for the references that were left.
    pub idle_copyout: Option<(SiteId, u32)>,
    /// Of a scalar that the device has written: the host's bytes at that time. Host code that assigns a scalar by
    /// name is not instrumented, so its change shows only against this.
    pub host_snapshot: Option<Box<[u8]>>,
    /// Likewise for buffers that the device had written and a library was then given to fill: their device addresses,
    /// and what the host had there.
    pub before_input: Vec<(Bytes, Box<[u8]>)>,
    /// Of a large array.
    pub host_pages: Option<std::sync::Arc<HostPages>>,
}

impl Mapping {
    pub fn on_device(&self) -> Bytes {
        self.device..self.device + self.bytes
    }

    pub fn on_host(&self) -> Bytes {
        self.host..self.host + self.bytes
    }

    pub fn to_host(&self, device: Bytes) -> Bytes {
        device.start - self.device + self.host..device.end - self.device + self.host
    }

    pub fn to_device(&self, host: Bytes) -> Bytes {
        host.start - self.host + self.device..host.end - self.host + self.device
    }

    pub fn forget_input(&mut self, device: &Bytes) {
        self.before_input.retain(|(buffer, _)| overlap(buffer, device).is_none());
    }

    /// The host's side of some device bytes of the mapping.
    pub fn host_contents(&self, device: Bytes) -> Option<&[u8]> {
        // SAFETY: mapped data stays alive while it is mapped; freeing it early clears the flag.
        self.host_is_readable.then(|| unsafe { view(self.to_host(device)) })
    }
}

pub struct Released {
    pub block: Block,
    pub site: SiteId,
}

#[derive(Default)]
pub struct Memory {
    pub blocks: BTreeMap<u64, Block>,
    /// By block.
    pub bitmaps: FxHashMap<u64, Bitmaps>,
    /// By device address.
    pub mappings: BTreeMap<u64, Mapping>,
    device_by_host: BTreeMap<u64, u64>,
    pub released: VecDeque<Released>,
    pub write_tracker: WriteTracker,
    /// Never given a value, or copied from such bytes.
    pub unset: RevisedSet,
    /// The device has not written these since the host's copy was good, so any difference is the host's change.
    pub in_step: RevisedSet,
    /// The device has written these, and the host's copy is marked, or about to be.
    pub device_newer: RevisedSet,
}

impl Memory {
    /// It grows whenever the state of these bytes may have changed.
    pub fn revision(&self, device: Bytes) -> u64 {
        [&self.unset, &self.in_step, &self.device_newer].iter().map(|set| set.revision(&device)).sum()
    }

    pub fn block(&self, address: u64) -> Option<&Block> {
        self.blocks.range(..=address).next_back().map(|(_, block)| block).filter(|block| address < block.range().end)
    }

    /// The one that a pointer is meant for: the base of a section that starts later lies before its block.
    pub fn nearest_block(&self, pointer: u64) -> Option<&Block> {
        self.block(pointer).or_else(|| self.blocks.range(pointer..).next().map(|(_, block)| block))
    }

    pub fn mapping(&self, device: u64) -> Option<&Mapping> {
        self.mappings_in(device..device + 1).next()
    }

    pub fn mapping_mut(&mut self, device: u64) -> Option<&mut Mapping> {
        let (_, mapping) = self.mappings.range_mut(..=device).next_back()?;
        mapping.on_device().contains(&device).then_some(mapping)
    }

    /// Highest first.
    pub fn mappings_in(&self, device: Bytes) -> impl Iterator<Item = &Mapping> {
        let below = self.mappings.range(..device.end).rev().map(|(_, mapping)| mapping);
        below.take_while(move |mapping| mapping.on_device().end > device.start)
    }

    /// Highest first.
    pub fn mappings_of_host(&self, host: Bytes) -> impl Iterator<Item = &Mapping> {
        let below = self.device_by_host.range(..host.end).rev().filter_map(|(_, device)| self.mappings.get(device));
        below.take_while(move |mapping| mapping.on_host().end > host.start)
    }

    /// The device bytes that stand for some host bytes.
    pub fn device_ranges(&self, host: Bytes) -> Vec<Bytes> {
        let mappings = self.mappings_of_host(host.clone());
        mappings.filter_map(|mapping| Some(mapping.to_device(overlap(&mapping.on_host(), &host)?))).collect()
    }

    pub fn map(&mut self, mapping: Mapping) {
        self.device_by_host.insert(mapping.host, mapping.device);
        self.mappings.insert(mapping.device, mapping);
    }

    pub fn unmap(&mut self, device: u64) -> Option<Mapping> {
        let mapping = self.mappings.remove(&device)?;
        self.device_by_host.remove(&mapping.host);
        self.in_step.remove(mapping.on_device());
        self.device_newer.remove(mapping.on_device());
        Some(mapping)
    }

    pub fn release(&mut self, address: u64, site: SiteId) {
        let Some(block) = self.blocks.remove(&address) else { return };
        self.bitmaps.remove(&address);
        self.unset.remove(block.range());
        if self.released.len() == RELEASES_KEPT {
            self.released.pop_front();
        }
        self.released.push_back(Released { block, site });
    }

    /// The variable at a device address, with its first address, size and site. An unmapped block has only a name.
    pub fn describe(&self, device: u64, name: NameId) -> (Variable, u64, u64, SiteId) {
        let bare = || Variable { name, ..Variable::default() };
        match (self.mapping(device), self.block(device)) {
            (Some(mapping), _) => (mapping.variable.clone(), mapping.device, mapping.bytes, mapping.site),
            (None, Some(block)) => (bare(), block.address, block.bytes, block.site),
            (None, None) => (bare(), device, 0, SiteId::default()),
        }
    }

    pub fn contents(&self, device: Bytes) -> &[u8] {
        self.block(device.start).map_or(&[], |block| block.contents(device))
    }

    /// Whether the aligned word around a device byte holds a device address, live or released.
    pub fn holds_pointer(&self, device: u64) -> bool {
        let word = self.contents(device & !7..(device & !7) + 8).first_chunk().map(|word| u64::from_le_bytes(*word));
        // The address of a section's base lies before its block.
        let near = |block: &Block, word: u64| block.address.abs_diff(word) < 1 << 32 || block.range().contains(&word);
        word.is_some_and(|word| {
            let (below, above) = (self.blocks.range(..word).next_back(), self.blocks.range(word..).next());
            below.into_iter().chain(above).any(|(_, block)| near(block, word))
                || self.released.iter().rev().take(16).any(|released| near(&released.block, word))
        })
    }

    /// The bytes of a device page that the host has changed since they were copied.
    pub fn host_newer(&self, page: u64) -> Option<Page> {
        let (base, in_step) = (page * PAGE, self.in_step.page(page));
        let mut bits = [0; WORDS];
        for mapping in self.mappings_in(base..base + PAGE) {
            let range = mapping.device.max(base)..mapping.on_device().end.min(base + PAGE);
            let Some(host) = mapping.host_contents(range.clone()) else { continue };
            let (device, start) = (self.contents(range.clone()), (range.start - base) as usize);
            let mut mark = |index: usize| bits[(start + index) / 64] |= 1 << ((start + index) % 64);
            if let Some(in_step) = in_step {
                in_step.for_each_run(|run| {
                    let inside = |offset: u64| (offset as usize).saturating_sub(start).min(device.len());
                    let run = inside(run.start)..inside(run.end);
                    if host[run.clone()] != device[run.clone()] {
                        run.filter(|&index| host[index] != device[index]).for_each(&mut mark);
                    }
                });
            }
            for (buffer, before) in &mapping.before_input {
                for address in overlap(buffer, &range).unwrap_or_default() {
                    let index = (address - range.start) as usize;
                    if host[index] != before[(address - buffer.start) as usize] && host[index] != device[index] {
                        mark(index);
                    }
                }
            }
            if let Some(snapshot) = mapping.host_snapshot.as_deref().filter(|snapshot| snapshot.len() == device.len())
                && host != snapshot
            {
                (0..host.len()).filter(|&index| host[index] != device[index]).for_each(&mut mark);
            }
        }
        Page::from_bits(&bits, 0)
    }
}

pub enum Zeros {
    Few(Box<[std::sync::atomic::AtomicU64]>),
    Many(memmap2::MmapMut),
}

/// The memory of a block's footprint, made when a kernel first reaches the block.
#[derive(Default)]
pub struct Bitmaps(pub std::sync::OnceLock<Zeros>);

/// Since the two copies of a mapping were last made equal.
#[derive(Clone, Debug, Default)]
pub struct HostWrites {
    /// The first that was seen since the device last wrote.
    pub line: Option<accscope_trace::Location>,
    /// It is a library's, such as `MPI_Irecv`'s.
    pub is_input: bool,
    /// How many times the device has gone on to overwrite its own copy.
    pub unused: u32,
}
