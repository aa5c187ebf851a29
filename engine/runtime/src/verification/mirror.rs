//! Copies of the device's memory as it was last seen, for a checker that cannot look at the memory itself.

use super::Trial;
use super::buffer::Buffer;
use super::inquiry::Findings;
use crate::construct::Construct;
use crate::host_memory::host_bytes;
use crate::{Result, Runtime};
use accscope_device::DeviceAddress;
use accscope_trace::QueueId;
use accscope_verify::{copy, differing_runs};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

const WINDOW: usize = 64 << 20;

#[derive(Default)]
pub struct Mirrors {
    /// A trial shares those that its region can reach, until they change.
    blocks: BTreeMap<DeviceAddress, Arc<Buffer>>,
    /// The device's bytes pass through it, since new pages for each look would cost more than the look.
    window: Option<Buffer>,
}

impl Runtime {
    fn mirrors(&mut self) -> Option<&mut Mirrors> {
        self.verifier.as_mut()?.mirrors.as_mut()
    }

    pub fn has_mirrors(&self) -> bool {
        self.verifier.as_ref().is_some_and(|verifier| verifier.mirrors.is_some())
    }

    fn mirrored(&mut self, device: DeviceAddress, bytes: usize) -> Option<&[u8]> {
        let (start, block) = self.mirrors()?.blocks.range(..=device).next_back()?;
        block.get((device - start) as usize..)?.get(..bytes)
    }

    fn mirrored_mut(&mut self, device: DeviceAddress, bytes: usize) -> Option<&mut [u8]> {
        self.mirrored(device, bytes)?;
        let (&start, block) = self.verifier.as_mut()?.mirrors.as_mut()?.blocks.range_mut(..=device).next_back()?;
        let block = Arc::make_mut(block);
        self.checker.as_mut()?.move_storage(start, block.as_ptr() as u64);
        Some(&mut block[(device - start) as usize..][..bytes])
    }

    pub(super) fn whole_mirror(&mut self, device: DeviceAddress, bytes: u64) -> Option<Arc<Buffer>> {
        self.mirrors()?.blocks.get(&device).filter(|block| block.len() as u64 == bytes).cloned()
    }

    /// Where these bytes are mirrored. Those of a new block take no memory until they are seen.
    pub fn mirror(&mut self, device: DeviceAddress, bytes: u64, is_new: bool) -> Option<u64> {
        if is_new || self.mirrored(device, bytes as usize).is_none() {
            self.mirrors()?.blocks.insert(device, Buffer::zeros(bytes as usize).into());
        }
        self.mirrored(device, bytes as usize).map(|it| it.as_ptr() as u64)
    }

    pub fn drop_mirror(&mut self, device: DeviceAddress) {
        self.mirrors().map(|mirrors| mirrors.blocks.remove(&device));
    }

    /// Host bytes are being uploaded.
    pub fn mirror_upload(&mut self, device: DeviceAddress, host: u64, bytes: u64) {
        if let Some(mirror) = self.mirrored_mut(device, bytes as usize) {
            // SAFETY: the upload reads the same bytes.
            copy(mirror, unsafe { host_bytes(host, bytes) });
        }
    }

    /// Returns the runs that have changed since they were last seen.
    pub(super) fn refresh_mirror(&mut self, device: DeviceAddress, bytes: usize) -> Result<Vec<Range<usize>>> {
        let mut changed = Vec::new();
        if self.mirrored(device, bytes).is_none() {
            return Ok(changed);
        }
        let mut window = self.mirrors().and_then(|it| it.window.take()).unwrap_or_else(|| Buffer::zeros(WINDOW));
        for start in (0..bytes).step_by(WINDOW) {
            let (address, seen) = (device + start as u64, &mut window[..WINDOW.min(bytes - start)]);
            self.read_device(seen, address)?;
            let runs = self.mirrored(address, seen.len()).map(|mirror| differing_runs(mirror, seen, size_of::<u64>()));
            if let Some(runs) = runs.filter(|runs| !runs.is_empty())
                && let Some(mirror) = self.mirrored_mut(address, seen.len())
            {
                copy(mirror, seen);
                changed.extend(runs.into_iter().map(|run| start + run.start..start + run.end));
            }
        }
        if let Some(mirrors) = self.mirrors() {
            mirrors.window = Some(window);
        }
        Ok(changed)
    }

    /// The program has the device address of mapped data, and may give it to code that accscope does not see.
    pub fn note_escape(&mut self, device: DeviceAddress) -> Result<()> {
        let entry = self.present.containing_device(device).filter(|_| self.has_mirrors());
        let Some(range) = entry.map(|entry| entry.device..entry.device + entry.bytes) else { return Ok(()) };
        self.check(QueueId::SYNC, |checker| checker.lose_sight(range))
    }

    /// A checker with mirrors has not seen the kernels.
    pub(super) fn tell_checker(
        &mut self,
        construct: &Construct,
        trial: &Trial,
        found: Option<&Findings>,
    ) -> Result<()> {
        if !self.has_mirrors() {
            return Ok(());
        }
        for (index, datum) in trial.data.iter().enumerate() {
            let size = datum.description.format.bytes();
            let mut written =
                datum.after.as_ref().map(|it| differing_runs(&datum.before, it, size)).unwrap_or_default();
            written.extend(found.iter().flat_map(|found| found.written[index].iter().cloned()));
            if let Some(verifier) = &mut self.verifier {
                let region = verifier.regions.entry(construct.site.id).or_default();
                region.reached.insert(datum.host);
                region.written.extend((found.is_none() || !written.is_empty()).then_some(datum.host));
            }
            // Where the two sides were equal, a write of that same value has left no trace.
            let mut equal = Vec::new();
            let newer = FxHashMap::from_iter(datum.newer.iter().map(|(start, bytes)| (*start, bytes)));
            for run in &datum.unset {
                let newer = newer.get(&run.start).filter(|it| it.len() == run.len());
                let differing =
                    newer.map(|it| differing_runs(it, &datum.before[run.clone()], size)).unwrap_or_default();
                let mut next = run.start;
                for gap in differing
                    .into_iter()
                    .map(|it| run.start + it.start..run.start + it.end)
                    .chain(Some(run.end..run.end))
                {
                    equal.push(std::mem::replace(&mut next, gap.end)..gap.start);
                }
            }
            self.check(construct.queue, |checker| {
                if found.is_some_and(|found| found.unordered_reads.contains(&index)) {
                    checker.kernel_read(datum.on_device(datum.unordered[0].clone()), datum.name);
                }
                checker.kernel_wrote(datum.whole(), datum.name, written.into_iter().map(|run| datum.on_device(run)));
                equal.into_iter().for_each(|run| checker.count_as_set(datum.on_device(run)));
                if found.is_none() {
                    checker.lose_sight(datum.whole());
                }
            })?;
        }
        Ok(())
    }
}
