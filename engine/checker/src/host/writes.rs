//! The host's writes to mapped data: where the last one was, and whether the device ever gets them.

use super::{HostStack, Mark};
use crate::Checker;
use crate::bytes::Bytes;
use accscope_findings::UnusedHostWrite;
use accscope_trace::Finding;

/// Fewer may be phases of the program, and smaller arrays cost nothing to write.
const HABITUAL_WRITES: u32 = 4;
const SMALLEST_ARRAY: u64 = 1024;

impl Checker {
    /// `is_certain`: compiled-in checks have seen it. They see only writes to bytes that the device has changed.
    pub(super) fn note_host_write(&mut self, host: Bytes, is_certain: bool, stack: HostStack) {
        if is_certain && !self.marks[Mark::Stale].touches(host.clone()) {
            return;
        }
        for device in self.memory.device_ranges(host) {
            if let Some(mapping) = self.memory.mapping_mut(device.start).filter(|it| it.host_writes.line.is_none()) {
                mapping.host_writes.line = self.lines.locate(stack, &self.program);
                mapping.host_writes.is_input = !is_certain;
                // What a library brings in is news to the host, whatever the device does.
                mapping.host_writes.unused *= u32::from(is_certain);
            }
        }
    }

    /// The device has written the mapping at this address.
    pub(crate) fn supersede_host_write(&mut self, device: u64) {
        let Some(mapping) = self.memory.mapping_mut(device) else { return };
        let Some(at) = mapping.host_writes.line.take() else { return };
        mapping.host_writes.is_input = false;
        mapping.host_writes.unused += 1;
        if mapping.host_writes.unused < HABITUAL_WRITES || mapping.bytes < SMALLEST_ARRAY {
            return;
        }
        let (name, bytes) = (self.program.name(mapping.variable.name), mapping.bytes);
        let (section, writer) = (mapping.variable.section(name, mapping.bytes), mapping.writer.clone());
        let count = if mapping.host_writes.unused == HABITUAL_WRITES { HABITUAL_WRITES.into() } else { 1 };
        let finding = UnusedHostWrite { name, section, bytes, at, device_write: self.device_write(writer) }.into();
        self.report(Finding { count, ..finding });
    }
}
