//! How copies change the state of each byte. The runtime calls these just before it makes the copy.

use crate::Checker;
use crate::bytes::{ByteSet, Bytes, overlap};
use crate::host::Origin;
use crate::kernel::Kind;
use crate::memory::Writer;
use crate::order::{Side, Use};
use crate::variable::Variable;
use accscope_findings::Actor;
use accscope_trace::{NameId, Purpose, QueueId};

use crate::bytes::LARGEST_SCALAR;

/// `count` runs of `bytes`, `pitch` apart: a vector or a matrix in a library call.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub address: u64,
    pub bytes: u64,
    pub pitch: u64,
    pub count: u64,
}

impl Checker {
    /// The variable that device bytes belong to; `None` for the runtime's own, and for a copy that is about to fail.
    fn owner(&self, device: &Bytes) -> Option<NameId> {
        let block =
            self.memory.block(device.start).filter(|block| !device.is_empty() && device.end <= block.range().end)?;
        let name = self.memory.mapping(device.start).map_or(block.name, |mapping| mapping.variable.name);
        matches!(block.purpose, Purpose::Mapping | Purpose::Explicit).then_some(name)
    }

    fn is_own_copy(&self, device: &Bytes, host: u64) -> bool {
        let mapping = self.memory.mapping(device.start).filter(|mapping| device.end <= mapping.on_device().end);
        mapping.is_some_and(|mapping| mapping.to_host(device.clone()).start == host)
    }

    pub(crate) fn use_range(&mut self, side: Side, extent: Bytes, kind: Kind, name: NameId, actor: Actor) {
        let lingers = self.now.queue != QueueId::SYNC;
        self.queue_use(side, Use { extent, exactly: None, kind, name, actor, line: None }, lingers);
    }

    fn made_equal(&mut self, device: Bytes) {
        self.memory.in_step.insert(device.clone());
        if let Some(mapping) = self.memory.mapping_mut(device.start) {
            (mapping.last_transfer, mapping.host_snapshot) = (Some(self.now.site), None);
            (mapping.host_writes, mapping.idle_copyout) = Default::default();
            mapping.forget_input(&device);
        }
    }

    /// Device bytes get values that have nothing to do with the host's copy, such as device pointers.
    pub(crate) fn set_apart(&mut self, device: Bytes) {
        self.memory.unset.remove(device.clone());
        self.memory.in_step.remove(device.clone());
        if let Some(mapping) = self.memory.mapping_mut(device.start) {
            mapping.host_snapshot = None;
            mapping.forget_input(&device);
        }
    }

    pub fn upload(&mut self, device: Bytes, host: u64, argument: NameId) {
        let Some(name) = self.owner(&device) else {
            return self.download_was_read(host..host + (device.end - device.start));
        };
        let (is_own_copy, host) = (self.is_own_copy(&device, host), host..host + (device.end - device.start));
        let is_there = self.weigh_upload(device.clone(), host.clone(), argument);
        self.use_range(
            Side::Device,
            device.clone(),
            if is_there { Kind::Read } else { Kind::Write },
            name,
            Actor::Upload,
        );
        let certain = self.memory.mapping(device.start).and_then(|mapping| mapping.certain.clone());
        if certain.is_some() {
            // No clause could have spared this upload.
            self.upload_was_read(device.clone());
        }
        for read in certain.as_deref().unwrap_or(std::slice::from_ref(&host)).iter().filter_map(|it| overlap(it, &host))
        {
            self.use_range(Side::Host, read, Kind::Read, argument, Actor::Upload);
        }
        self.set_apart(device.clone());
        if is_own_copy {
            self.unmark(host);
            self.made_equal(device);
        }
    }

    /// An upload from pageable memory has read the host's bytes, and may still be writing the device's.
    pub fn upload_lingers(&mut self, device: Bytes) {
        self.owner(&device)
            .into_iter()
            .for_each(|name| self.use_range(Side::Device, device.clone(), Kind::Write, name, Actor::Upload));
    }

    /// A fill, or the setting of an attached pointer, which has a name of its own.
    pub fn overwrite(&mut self, device: Bytes, pointer: Option<NameId>) {
        if let Some(owner) = self.owner(&device) {
            let (name, actor) = pointer.map_or((owner, Actor::Runtime), |name| (name, Actor::Attachment));
            self.use_range(Side::Device, device.clone(), Kind::Write, name, actor);
            self.upload_is_lost(device.clone());
            self.set_apart(device);
        }
    }

    pub fn download(&mut self, host: u64, device: Bytes, argument: NameId) {
        let Some(name) = self.owner(&device) else { return };
        let (is_own_copy, host) = (self.is_own_copy(&device, host), host..host + (device.end - device.start));
        self.use_range(Side::Device, device.clone(), Kind::Read, name, Actor::Download);
        self.use_range(Side::Host, host.clone(), Kind::Write, argument, Actor::Download);
        self.weigh_download(host.clone(), device.clone(), argument, is_own_copy);
        self.unmark(host.clone());
        let (unset, block) = (self.memory.unset.within(device.clone()), self.memory.block(device.start).copied());
        if let Some(block) = block.filter(|_| !unset.is_empty()) {
            let mapped = self.memory.mapping(device.start).filter(|_| is_own_copy).map(|mapping| mapping.origin());
            let origin = Origin {
                downloaded_at: Some(self.now.site),
                unset_source: self.unset_sources.get(&block.address).cloned(),
                ..mapped.unwrap_or_else(|| {
                    Origin::new(host.clone(), Variable { name: argument, ..Variable::default() }, block.site)
                })
            };
            self.unmarked_unset.push((unset.shifted(host.start.wrapping_sub(device.start)), origin));
        }
        if is_own_copy {
            self.made_equal(device);
        }
    }

    pub fn copy(&mut self, to: u64, from: Bytes) {
        let to = to..to + (from.end - from.start);
        let (Some(target), Some(source)) = (self.owner(&to), self.owner(&from)) else { return };
        self.use_range(Side::Device, from.clone(), Kind::Read, source, Actor::DeviceCopy);
        self.use_range(Side::Device, to.clone(), Kind::Write, target, Actor::DeviceCopy);
        self.upload_was_read(from.clone());
        self.upload_is_lost(to.clone());
        let unset = self.memory.unset.within(from.clone()).shifted(to.start.wrapping_sub(from.start));
        self.device_wrote(&to.clone().into(), [(to, None)]);
        self.memory.unset.union(&unset);
    }

    /// A call such as cuBLAS's, which the simulator computes without device code.
    pub fn library_call(&mut self, routine: &str, reads: &[Extent], writes: &[Extent]) {
        let operands =
            reads.iter().map(|extent| (extent, Kind::Read)).chain(writes.iter().map(|extent| (extent, Kind::Write)));
        // A batch or a triangle has many pieces in each block, which make one use.
        let mut uses = std::collections::BTreeMap::<_, (Bytes, ByteSet)>::new();
        for (&Extent { address, bytes, pitch, count }, kind) in
            operands.filter(|(extent, _)| extent.bytes * extent.count > 0)
        {
            let extent = address..address + pitch * (count - 1) + bytes;
            let Some(name) = self.owner(&extent) else { continue };
            let block = self.memory.block(address).map(|block| block.address);
            let (hull, exactly) = uses.entry((kind, block, name)).or_insert((extent.clone(), ByteSet::default()));
            *hull = hull.start.min(extent.start)..hull.end.max(extent.end);
            crate::kernel::for_each_piece(address, pitch as i64, count, bytes, |piece| exactly.insert(piece));
        }
        for ((kind, _, name), (extent, exactly)) in uses {
            self.queue_use(
                Side::Device,
                Use {
                    extent: extent.clone(),
                    exactly: Some(exactly.clone()),
                    kind,
                    name,
                    actor: Actor::Library,
                    line: None,
                },
                true,
            );
            if kind == Kind::Read {
                self.upload_was_read(extent);
                self.check_library_read(routine, name, &exactly);
            } else {
                self.device_wrote(&exactly, [(extent, None)]);
            }
        }
    }

    /// MPI is given device memory. Of a message that is not dense, some bytes in the range are used.
    pub fn message(&mut self, device: Bytes, is_dense: bool, is_received: bool) {
        let Some(name) = self.owner(&device) else { return };
        if is_dense {
            let kind = if is_received { Kind::Write } else { Kind::Read };
            self.use_range(Side::Device, device.clone(), kind, name, Actor::Mpi);
        }
        self.upload_was_read(device.clone());
        if is_received && is_dense {
            self.device_wrote(&device.clone().into(), [(device, None)]);
            self.return_to_host();
        } else if is_received {
            self.set_apart(device);
        }
    }

    /// `reaches` covers `written`, and gives the lines that wrote it.
    pub(crate) fn device_wrote(
        &mut self,
        written: &ByteSet,
        reaches: impl IntoIterator<Item = (Bytes, Option<std::sync::Arc<accscope_trace::Location>>)>,
    ) {
        self.memory.unset.subtract(written);
        self.memory.in_step.subtract(written);
        let mut newly = written.difference(&self.memory.device_newer);
        self.memory.device_newer.union(&newly);
        self.unmarked_writes.absorb(&mut newly);
        let mut host_written = Vec::new();
        for (reach, line) in reaches {
            let mappings = self.memory.mappings.range_mut(..reach.end).rev().map(|(_, mapping)| mapping);
            for mapping in mappings.take_while(|mapping| mapping.on_device().end > reach.start) {
                mapping.writer = Some(Writer { site: self.now.site, line: line.clone() });
                mapping.forget_input(&reach);
                if mapping.bytes <= LARGEST_SCALAR
                    && mapping.variable.is_one_object(mapping.bytes)
                    && written.covers(mapping.on_device())
                {
                    mapping.host_snapshot = mapping.host_contents(mapping.on_device()).map(Box::from);
                }
                self.written_mappings.insert(mapping.device);
                mapping.idle_copyout = None;
                host_written.extend(mapping.host_writes.line.is_some().then_some(mapping.device));
            }
        }
        host_written.into_iter().for_each(|device| self.supersede_host_write(device));
    }
}
