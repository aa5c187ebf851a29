//! Pointers in mapped data that the host has changed since they were attached. The device's still lead to the old targets.

use crate::Checker;
use crate::bytes::Bytes;
use accscope_findings::BadRead;
use accscope_trace::{Finding, Location, NameId, SiteId};
use std::collections::BTreeMap;

const POINTER_BYTES: u64 = 8;

#[derive(Clone, Copy)]
pub struct Attachment {
    on_host: u64,
    on_device: u64,
    name: NameId,
    site: SiteId,
}

/// By the pointer's own device address.
pub type Attachments = BTreeMap<u64, Attachment>;

impl Checker {
    /// The device's pointer at `slot` is set to `on_device`, while the host's holds `on_host`.
    pub fn attach(&mut self, slot: u64, on_host: u64, on_device: u64, name: NameId) {
        self.attachments.insert(slot, Attachment { on_host, on_device, name, site: self.now.site });
    }

    pub(crate) fn forget_attachments(&mut self, device: Bytes) {
        while let Some((&slot, _)) = self.attachments.range(device.clone()).next() {
            self.attachments.remove(&slot);
        }
    }

    /// One that the program has set on the device itself is its own affair, and so is one that the host has cleared.
    fn is_stale_attachment(&self, slot: u64, attachment: &Attachment) -> bool {
        let bytes = slot..slot + POINTER_BYTES;
        let mapping = self.memory.mapping(slot).filter(|it| bytes.end <= it.on_device().end);
        let on_host = mapping.and_then(|it| it.host_contents(bytes.clone()));
        on_host.is_some_and(|it| it != attachment.on_host.to_le_bytes() && it != [0; POINTER_BYTES as usize])
            && self.memory.contents(bytes) == attachment.on_device.to_le_bytes()
    }

    /// The first among some device bytes that a kernel has read. `is_used`: whether it has touched a device address's block.
    pub(crate) fn stale_attachment_in(&self, device: Bytes, is_used: impl Fn(u64) -> bool) -> Option<u64> {
        let is_stale = |(slot, it): &(&u64, &Attachment)| self.is_stale_attachment(**slot, it) && is_used(it.on_device);
        self.attachments.range(device).find(is_stale).map(|(slot, _)| *slot)
    }

    /// One that leads into a block.
    pub(crate) fn stale_attachment_to(&self, block: Bytes) -> Option<u64> {
        let is_stale =
            |(slot, it): &(&u64, &Attachment)| block.contains(&it.on_device) && self.is_stale_attachment(**slot, it);
        self.attachments.iter().find(is_stale).map(|(slot, _)| *slot)
    }

    pub(crate) fn stale_attachment(&self, slot: u64, at: Location) -> Finding {
        let Attachment { name, site, .. } = self.attachments[&slot];
        let table = self
            .memory
            .mapping(slot)
            .filter(|it| it.variable.name == name && it.bytes > POINTER_BYTES && !it.variable.fortran);
        let index = table.map(|it| ((slot - it.device) as i64 + it.variable.skipped_bytes) / POINTER_BYTES as i64);
        BadRead::StalePointer { name: self.program.name(name), index, attached_at: self.program.location(site), at }
            .into()
    }
}
