//! Device blocks: who has each, the pool, and what to say when there is no room.

use crate::pool::{Pool, size_class};
use crate::profiling::{Data, Event};
use crate::{Result, Runtime, Stop};
use accscope_device::{DeviceAddress, Error};
use accscope_findings::{BadMapping, Mapped};
use accscope_settings::Switch;
use accscope_trace::{EventKind, NameId, Purpose, QueueId, SiteId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

const LARGEST_SHOWN: usize = 5;

#[derive(Clone, Copy)]
pub struct Block {
    pub bytes: u64,
    pub purpose: Purpose,
    pub variable: NameId,
    pub site: SiteId,
}

#[derive(Default)]
pub struct Memory {
    pub blocks: BTreeMap<DeviceAddress, Block>,
    pub pool: Pool,
    pub used_bytes: u64,
    /// Each queue's buffers for partial results, with their sizes. They stay, so their counters stay zero.
    pub internal: FxHashMap<(QueueId, usize), (DeviceAddress, u64)>,
}

impl Memory {
    pub fn containing(&self, address: DeviceAddress) -> Option<(DeviceAddress, &Block)> {
        let (&start, block) = self.blocks.range(..=address).next_back()?;
        (address - start < block.bytes).then_some((start, block))
    }
}

impl Runtime {
    pub fn allocate(
        &mut self,
        bytes: u64,
        purpose: Purpose,
        variable: NameId,
        queue: QueueId,
    ) -> Result<DeviceAddress> {
        self.try_allocate(bytes, purpose, variable, queue)?.ok_or_else(|| self.out_of_memory(bytes, variable))
    }

    pub fn try_allocate(
        &mut self,
        bytes: u64,
        purpose: Purpose,
        variable: NameId,
        queue: QueueId,
    ) -> Result<Option<DeviceAddress>> {
        let start = self.recorder.now();
        let reused = if self.pools(purpose) { self.memory.pool.take(size_class(bytes), queue) } else { None };
        // The simulator's pool is for the timing alone: a fresh, exact block lets it see overruns and use after release.
        let address = match reused.filter(|_| !self.is_simulated()) {
            Some(address) => address,
            None => match self.allocate_on_device(bytes, purpose)? {
                Some(address) => address,
                None => return Ok(None),
            },
        };
        let block = Block { bytes, purpose, variable, site: self.recorder.site };
        self.memory.blocks.insert(address, block);
        self.memory.used_bytes += bytes;
        self.check_allocation(address, bytes, purpose, variable)?;
        let kind = EventKind::Allocate { purpose, variable, address, bytes, pooled: reused.is_some() };
        self.recorder.call(start, queue, kind, None)?;
        self.notify_block(Event::Alloc, address, block, queue);
        Ok(Some(address))
    }

    fn notify_block(&mut self, event: Event, device: DeviceAddress, block: Block, queue: QueueId) {
        let is_internal = matches!(block.purpose, Purpose::Scratch | Purpose::Internal);
        self.notify_data(
            event,
            queue,
            Data { variable: block.variable, bytes: block.bytes, host: 0, device, is_internal },
        );
    }

    fn pools(&self, purpose: Purpose) -> bool {
        self.settings.pool == Switch::On && purpose != Purpose::Explicit
    }

    fn allocate_on_device(&mut self, bytes: u64, purpose: Purpose) -> Result<Option<DeviceAddress>> {
        let rounded = if self.pools(purpose) && !self.is_simulated() { size_class(bytes) } else { bytes };
        let mut allocated = self.device.allocate(rounded, purpose);
        if allocated == Err(Error::OutOfMemory) && !self.is_simulated() {
            self.drain_queues()?;
            self.memory.pool.take_idle().into_iter().try_for_each(|address| self.device.release(address))?;
            allocated = self.device.allocate(rounded, purpose);
        }
        match allocated {
            Err(Error::OutOfMemory) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    /// Work already on `queue` may still use the block.
    pub fn release(&mut self, address: DeviceAddress, queue: QueueId) -> Result<()> {
        let Some(block) = self.memory.blocks.remove(&address) else { return Ok(()) };
        let Block { bytes, purpose, variable, .. } = block;
        self.notify_block(Event::Free, address, block, queue);
        let (start, pooled) = (self.recorder.now(), self.pools(purpose));
        self.memory.used_bytes -= bytes;
        self.check(queue, |checker| checker.release(address))?;
        self.drop_mirror(address);
        if pooled {
            self.memory.pool.give(size_class(bytes), address, self.queues.is_busy(queue).then_some(queue));
        }
        if !pooled || self.is_simulated() {
            self.device.release(address)?;
        }
        self.recorder.call(start, queue, EventKind::Free { purpose, variable, address, bytes, pooled }, None)
    }

    /// Managed memory is not: it lies on the host, and a copy may name it as either side.
    pub fn is_device_memory(&self, address: u64) -> bool {
        self.memory.containing(address).is_some()
            || self.present.containing_device(address).is_some()
            || self.other_device_with(address).is_some()
    }

    pub fn is_programs_block(&self, address: u64) -> bool {
        let memory = self.devices.memory_with(address).map_or(&self.memory, |(_, memory)| memory);
        memory.blocks.get(&address).is_some_and(|block| block.purpose == Purpose::Explicit)
    }

    pub fn free_block(&mut self, address: u64, queue: QueueId) -> Result<()> {
        if let Some(device) = self.elsewhere(address, queue) {
            return self.work_at(device, queue, &mut |it, queue| it.free_block(address, queue));
        }
        // Freeing the memory ends a mapping that `acc_map_data` made of it.
        if let Some(entry) = self.present.containing_device(address) {
            self.delete_entry(entry.host, queue)?;
        }
        self.release(address, queue)
    }

    pub fn free_bytes(&self) -> u64 {
        self.device.info().memory_bytes.saturating_sub(self.memory.used_bytes)
    }

    fn out_of_memory(&self, bytes: u64, variable: NameId) -> Stop {
        let mut holders: BTreeMap<(NameId, SiteId), u64> = BTreeMap::new();
        for block in self.memory.blocks.values() {
            *holders.entry((block.variable, block.site)).or_default() += block.bytes;
        }
        let mut largest: Vec<_> = holders.into_iter().collect();
        largest.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
        let largest = Vec::from_iter(largest.into_iter().take(LARGEST_SHOWN).map(|((variable, site), bytes)| Mapped {
            name: self.recorder.name_of(variable),
            bytes,
            at: self.recorder.location_of(site),
        }));
        let (used_bytes, total_bytes) = (self.memory.used_bytes, self.device.info().memory_bytes);
        self.refuse(variable, BadMapping::NoRoom { bytes, used_bytes, total_bytes, largest })
    }
}
