//! For `--verify`, which sees a kernel only by what it leaves behind, and asks what the serial program would have had.

use crate::Checker;
use crate::bytes::{ByteSet, Bytes, by_page};
use crate::kernel::Kind;
use crate::order::{Side, Use};
use accscope_findings::Actor;
use accscope_trace::{NameId, QueueId};

fn runs(set: &ByteSet) -> Vec<Bytes> {
    let mut runs = Vec::new();
    set.for_each_run(|run| runs.push(run));
    runs
}

/// The bytes of a mapping whose value, to the serial program, is the host's.
#[derive(Default)]
pub struct Lag {
    /// The host has changed them since they were copied.
    pub stale: Vec<Bytes>,
    pub unset: Vec<Bytes>,
}

impl Checker {
    /// Whether the host's side of the mapping at this address is still the program's.
    pub fn may_read_host(&self, device: u64) -> bool {
        self.memory.mapping(device).is_some_and(|mapping| mapping.host_is_readable)
    }

    /// `differing`: the stretches in which the two sides' bytes are not all equal.
    pub fn lag(&self, device: Bytes, differing: impl Iterator<Item = Bytes>) -> Lag {
        let mut stale = ByteSet::default();
        for (page, _) in differing.flat_map(by_page) {
            self.memory.host_newer(page).inspect(|newer| stale.insert_page(page, newer));
        }
        Lag { stale: runs(&stale.within(device.clone())), unset: runs(&self.memory.unset.within(device)) }
    }

    /// The mirror of the block at `device` now lies at `storage`.
    pub fn move_storage(&mut self, device: u64, storage: u64) {
        self.memory.blocks.entry(device).and_modify(|block| block.storage = storage);
    }

    /// Something that was not watched has written these bytes.
    pub fn part_from_host(&mut self, device: Bytes) {
        self.memory.in_step.remove(device);
    }

    pub fn count_as_set(&mut self, device: Bytes) {
        self.memory.unset.remove(device);
    }

    /// Something that is not watched may write these bytes.
    pub fn lose_sight(&mut self, device: Bytes) {
        self.set_apart(device);
    }

    /// The running region has written these bytes of a mapping.
    pub fn kernel_wrote(&mut self, extent: Bytes, name: NameId, written: impl Iterator<Item = Bytes>) {
        let mut bytes = ByteSet::default();
        written.for_each(|run| bytes.insert(run));
        if bytes.is_empty() {
            return;
        }
        let (kind, actor, exactly) = (Kind::Write, Actor::Kernel, Some(bytes.clone()));
        let lingers = self.now.queue != QueueId::SYNC;
        self.queue_use(Side::Device, Use { extent: extent.clone(), exactly, kind, name, actor, line: None }, lingers);
        self.device_wrote(&bytes, [(extent, None)]);
    }

    pub fn kernel_read(&mut self, device: Bytes, name: NameId) {
        self.use_range(Side::Device, device, Kind::Read, name, Actor::Kernel);
    }

    /// What work on other queues may still be writing when the running region starts.
    pub fn unordered_writes(&self, device: Bytes) -> Vec<Bytes> {
        runs(&self.order.unordered_writes(self.now.queue, &device))
    }
}
