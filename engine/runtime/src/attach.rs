//! Attaching and detaching: pointers, and Fortran descriptors, that live inside mapped data.

use crate::host_memory::host_bytes;
use crate::present::Entry;
use crate::section::Section;
use crate::{Result, Runtime};
use accscope_device::DeviceAddress;
use accscope_trace::{EventKind, MapAction, NameId, QueueId};
use std::collections::BTreeMap;
use std::ops::Range;

/// The pointers that one directive has yet to write, so that a table of rows goes up in one transfer.
#[derive(Default)]
pub struct PointerWrites(BTreeMap<DeviceAddress, (Vec<u8>, NameId)>);

impl PointerWrites {
    pub fn add(&mut self, at: DeviceAddress, bytes: Vec<u8>, variable: NameId) {
        self.0.insert(at, (bytes, variable));
    }

    pub fn forget(&mut self, freed: Range<DeviceAddress>) {
        while let Some((&at, _)) = self.0.range(freed.clone()).next() {
            self.0.remove(&at);
        }
    }
}

impl Entry {
    /// The runs of host bytes that a copy may move: each side keeps its own value of an attached pointer.
    pub fn between_attachments(&self, host: u64, bytes: u64) -> Vec<(u64, u64)> {
        let (mut next, end) = (host.max(self.host), (host + bytes).min(self.end()));
        let mut runs = Vec::new();
        for (&slot, attachment) in self.attachments.range(next..end) {
            if slot > next {
                runs.push((next, slot - next));
            }
            next = slot + attachment.bytes.len() as u64;
        }
        runs.extend((end > next).then(|| (next, end - next)));
        runs
    }
}

/// The slot's bytes on the host. A descriptor starts with its data pointer.
fn read_slot(section: &Section) -> (Vec<u8>, u64) {
    // SAFETY: the slot lies in mapped host data, which the program keeps alive.
    let bytes = unsafe { host_bytes(section.slot, section.slot_bytes.max(8)) }.to_vec();
    let pointer = bytes.first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
    (bytes, pointer)
}

impl Runtime {
    /// Returns whether it did: nothing happens unless both the pointer and its target are present.
    pub fn attach(&mut self, section: &Section, queue: QueueId) -> Result<bool> {
        let Some(parent) = self.present.containing(section.slot) else { return Ok(false) };
        let (parent_key, device_slot) = (parent.host, parent.translate(section.slot));
        let (mut bytes, target) = read_slot(section);
        if target == 0 {
            self.attach_null(section, parent_key, bytes);
            return Ok(false);
        }
        let entry = section.held.and_then(|key| self.present.get(key)).or_else(|| self.present.for_pointer(target));
        let Some(device_pointer) =
            entry.map(|entry| entry.translate(target)).or(self.is_managed_address(target).then_some(target))
        else {
            return Ok(false);
        };
        let Some(parent) = self.present.get_mut(parent_key) else { return Ok(false) };
        parent.nulls.remove(&section.slot);
        bytes[..8].copy_from_slice(&device_pointer.to_le_bytes());
        let attachment = parent.attachments.entry(section.slot).or_default();
        attachment.count = if attachment.bytes.starts_with(&bytes[..8]) { attachment.count + 1 } else { 1 };
        let count = attachment.count;
        // A descriptor may give the same target other bounds.
        if attachment.bytes != bytes {
            attachment.bytes.clone_from(&bytes);
            self.pointer_writes.add(device_slot, bytes, section.variable);
        }
        self.check(queue, |checker| checker.attach(device_slot, target, device_pointer, section.variable))?;
        self.record_attachment(MapAction::Attach, section, count, queue)?;
        Ok(true)
    }

    /// The device's pointer becomes null too. Nothing counts as attached, so there is nothing to undo.
    fn attach_null(&mut self, section: &Section, parent: u64, bytes: Vec<u8>) {
        let Some(parent) = self.present.get_mut(parent).filter(|_| section.is_stated()) else { return };
        parent.attachments.remove(&section.slot);
        if parent.nulls.insert(section.slot) {
            self.pointer_writes.add(parent.translate(section.slot), bytes, section.variable);
        }
    }

    pub fn detach(&mut self, section: &Section, finalize: bool, queue: QueueId) -> Result<()> {
        let parent_key = self.present.containing(section.slot).map(|parent| parent.host);
        let Some(parent) = parent_key.and_then(|key| self.present.get_mut(key)) else { return Ok(()) };
        let Some(attachment) = parent.attachments.get_mut(&section.slot) else { return Ok(()) };
        attachment.count = if finalize { 0 } else { attachment.count - 1 };
        let count = attachment.count;
        if count == 0 {
            parent.attachments.remove(&section.slot);
            self.pointer_writes.add(parent.translate(section.slot), read_slot(section).0, section.variable);
        }
        self.record_attachment(MapAction::Detach, section, count, queue)
    }

    fn record_attachment(&mut self, action: MapAction, section: &Section, count: u32, queue: QueueId) -> Result<()> {
        let Section { variable, slot: host_address, slot_bytes: bytes, .. } = *section;
        self.recorder
            .mark_next(queue, EventKind::Map { action, variable, host_address, bytes, structured: 0, dynamic: count })
    }

    pub fn flush_pointer_writes(&mut self, queue: QueueId) -> Result<()> {
        while let Some((start, (mut run, variable))) = self.pointer_writes.0.pop_first() {
            // Neighbours in two allocations cannot share a transfer.
            let limit = self.present.containing_device(start).map_or(0, |entry| entry.device + entry.bytes);
            while let Some(next) = self.pointer_writes.0.first_entry()
                && *next.key() == start + run.len() as u64
                && *next.key() < limit
            {
                run.extend(next.remove().0);
            }
            self.upload_internal(queue, start, &run, variable)?;
        }
        Ok(())
    }
}
