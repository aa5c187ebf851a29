//! Blocks and mappings from their start to their end, and those that never end.

use crate::Checker;
use crate::bytes::Bytes;

use crate::host::{HostStack, Mark, shadow};
use crate::kernel::{Kind, Tally};
use crate::memory::{Block, Mapping};
use crate::untouched::HostPages;

use crate::order::Side;
use crate::variable::Variable;
use accscope_findings::{Actor, BadMapping, Leak, Leaked};
use accscope_trace::{Finding, Location, NameId, Purpose, SiteId};
use std::collections::BTreeMap;

/// Blocks of the device heap that outlived the gang that made them: the size, array, line and region of each.
pub type HeapBlocks = BTreeMap<u64, (u64, (&'static str, Location), SiteId)>;

impl Checker {
    /// `storage` is where the simulator keeps it.
    pub fn allocate(&mut self, device: Bytes, storage: u64, purpose: Purpose, name: NameId) {
        let (address, bytes, site) = (device.start, device.end - device.start, self.now.site);
        self.memory.blocks.insert(address, Block { address, bytes, storage, purpose, name, site, slice_bytes: 0 });
        self.memory.bitmaps.insert(address, Default::default());
        if matches!(purpose, Purpose::Mapping | Purpose::Explicit) {
            self.memory.unset.insert(device);
        }
    }

    /// Says that a block of scratch holds private copies of this size. A reduction's copies are not checked.
    pub fn slice(&mut self, address: u64, slice_bytes: u64, reduced: bool) {
        if let Some(block) = self.memory.blocks.get_mut(&address) {
            (block.slice_bytes, block.purpose) = (slice_bytes, if reduced { Purpose::Internal } else { block.purpose });
        }
    }

    /// A variable of the device code, which starts with the value that the host's had when the program started.
    pub fn declare(&mut self, device: Bytes, storage: u64, name: NameId) {
        self.allocate(device.clone(), storage, Purpose::Mapping, name);
        self.memory.unset.remove(device.clone());
        self.memory.in_step.insert(device);
    }

    /// The bytes lose their values, though their block stays.
    pub fn vacate(&mut self, device: Bytes) {
        self.upload_is_lost(device.clone());
        self.unmarked_writes.remove(device.clone());
        self.memory.unset.insert(device);
    }

    pub fn release(&mut self, address: u64) {
        let Some(&block) = self.memory.blocks.get(&address) else { return };
        if matches!(block.purpose, Purpose::Mapping | Purpose::Explicit) {
            // Whatever follows one missing wait would only repeat it.
            if !self.order.has_lost_a_wait {
                self.use_range(Side::Device, block.range(), Kind::Write, block.name, Actor::RuntimeFree);
            }
            self.order.forget(block.range());
            self.upload_is_lost(block.range());
            self.memory.device_newer.remove(block.range());
            self.unmarked_writes.remove(block.range());
            self.unset_sources.remove(&address);
        }
        self.freed_while_mapped.remove(&address);
        self.memory.release(address, self.now.site);
    }

    /// The last two arguments are as in [`Mapping`].
    pub fn map(
        &mut self,
        host: Bytes,
        device: u64,
        variable: Variable,
        host_is_readable: bool,
        certain: Option<Vec<Bytes>>,
    ) {
        let (bytes, site) = (host.end - host.start, self.now.site);
        let (last_transfer, writer, host_snapshot) = (None, None, None);
        let (host_pages, host) = (HostPages::of(host.clone(), &self.memory.write_tracker), host.start);
        self.memory.map(Mapping {
            host,
            device,
            bytes,
            variable,
            site,
            host_is_readable,
            certain,
            last_transfer,
            writer,
            host_snapshot,
            before_input: Vec::new(),
            host_writes: Default::default(),
            idle_copyout: None,
            host_pages,
        });
    }

    /// `variable` describes mapped data from `host` on. It is kept if only the data's size was known.
    pub fn learn_shape(&mut self, host: u64, variable: impl FnOnce() -> Variable) {
        let mapping = self.memory.mappings_of_host(host..host + 1).next();
        let device = mapping.filter(|mapping| mapping.variable.element_bytes == 0).map(|mapping| mapping.device);
        if let Some(mapping) = device.and_then(|device| self.memory.mapping_mut(device)) {
            let (variable, name) = (variable(), mapping.variable.name);
            let skipped_bytes = variable.skipped_bytes - (host - mapping.host) as i64;
            mapping.variable = Variable { name, skipped_bytes, ..variable };
        }
    }

    /// Returns whether the clause stays inside its host array, as far as can be told. `whole` is that array, where the
    /// front end knows it, and `written` is the clause's text.
    pub fn check_clause(&mut self, host: &Bytes, variable: &Variable, whole: Option<Bytes>, written: &str) -> bool {
        let (excess, is_before) = match whole {
            Some(whole) if host.start < whole.start => (whole.start - host.start, true),
            Some(whole) if host.end > whole.end => (host.end - whole.end, false),
            // A dummy array's declaration may itself claim too much.
            _ => match shadow::block_end_inside(host.clone()) {
                Some(end) => (host.end - end, false),
                None => return true,
            },
        };
        let (name, bytes) = (self.program.name(variable.name), host.end - host.start);
        let written = if written.is_empty() { name } else { written };
        let (element_bytes, is_fortran) = (variable.element_bytes.into(), variable.fortran);
        let beyond = BadMapping::BeyondArray { written, bytes, excess, is_before, element_bytes, is_fortran };
        self.report(beyond.of(name, &self.program.location(self.now.site)));
        false
    }

    /// A clause that copies back has ended, and moved nothing because `references` are left.
    pub fn skip_copyout(&mut self, device: u64, references: u32) {
        self.memory.mapping_mut(device).into_iter().for_each(|it| it.idle_copyout = Some((self.now.site, references)));
    }

    pub fn unmap(&mut self, device: u64) {
        let Some(mapping) = self.memory.mappings.get(&device).cloned() else { return };
        if self.memory.device_newer.touches(mapping.on_device()) {
            self.forget_upload(mapping.on_host());
        }
        self.mark_lost_writes(&mapping, self.now.site);
        self.forget_attachments(mapping.on_device());
        self.memory.unmap(device);
    }

    /// The program is about to free these bytes. `is_declared`: a `declare` directive ends their mapping with them.
    pub fn host_free(&mut self, host: Bytes, is_declared: bool, stack: HostStack) {
        self.check_host_against_queues(host.clone(), Actor::HostFree, Kind::Write, stack);
        self.download_is_lost(host.clone(), None);
        self.unmark(host.clone());
        [Mark::Arriving, Mark::Leaving].into_iter().for_each(|mark| self.marks.remove(mark, host.clone()));
        self.marks.forget_origins(host.clone());
        let mapped = self.memory.mappings_of_host(host).filter(|mapping| mapping.host_is_readable);
        for device in mapped.map(|mapping| mapping.device).collect::<Vec<_>>() {
            let Some(mapping) = self.memory.mapping_mut(device) else { continue };
            mapping.host_is_readable = false;
            if is_declared {
                continue;
            }
            self.freed_while_mapped.insert(device);
            let (name, bytes, site) = (self.program.name(mapping.variable.name), mapping.bytes, mapping.site);
            let at = self.program.location(site);
            let freed_at = self.lines.locate(stack, &self.program).unwrap_or(at.clone());
            let what = Leaked::FreedOnHost { section: mapping.variable.section(name, bytes), freed_at };
            self.report(Finding { site: Some(site), ..Leak { what, name: name.into(), bytes, at }.into() });
        }
    }

    /// The procedure whose local variable is mapped at this address has returned.
    pub fn frame_ended(&mut self, device: u64) {
        let Some(mapping) = self.memory.mapping_mut(device) else { return };
        mapping.host_is_readable = false;
        let (host, site, name, size) = (mapping.on_host(), mapping.site, mapping.variable.name, mapping.bytes);
        self.unmark(host);
        let (name, at) = (self.program.name(name).into(), self.program.location(site));
        self.report(Finding { site: Some(site), ..Leak { what: Leaked::Local, name, bytes: size, at }.into() });
    }

    pub(crate) fn note_heap_blocks(&mut self, tally: &Tally) {
        let mut lines = BTreeMap::new();
        for &(address, bytes, call) in &tally.heap_kept {
            let line = lines.entry(call).or_insert_with(|| self.program.allocation(self.line_of(call)));
            self.heap_blocks.insert(address, (bytes, line.clone(), self.now.site));
        }
        tally.heap_freed.iter().for_each(|address| _ = self.heap_blocks.remove(address));
    }

    /// `left` gives the device address of each mapping and block that the program should have ended.
    pub(crate) fn report_leaks(&mut self, left: &[u64]) {
        let mut totals: BTreeMap<(Location, SiteId, String, Leaked), (u64, u64)> = BTreeMap::new();
        let mut add =
            |key, bytes| totals.entry(key).and_modify(|sum| *sum = (sum.0 + 1, sum.1 + bytes)).or_insert((1, bytes)).0;
        for block in left
            .iter()
            .filter(|address| !self.freed_while_mapped.contains(address))
            .filter_map(|&address| self.memory.block(address))
        {
            let how = if block.purpose == Purpose::Mapping { Leaked::Mapping } else { Leaked::Block };
            add(
                (self.program.location(block.site), block.site, self.program.name(block.name).into(), how),
                block.bytes,
            );
        }
        for (bytes, (name, at), site) in self.heap_blocks.values() {
            add((at.clone(), *site, name.to_string(), Leaked::HeapBlock), *bytes);
        }
        for ((at, site, name, what), (count, bytes)) in totals {
            self.report(Finding { site: Some(site), count, ..Leak { what, name, bytes, at }.into() });
        }
    }
}
