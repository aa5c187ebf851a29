//! Copies ordinary host memory through pinned buffers. Several threads fill and empty the buffers while the copy
//! engine moves others, which one thread alone cannot keep busy.

use crate::copiers::{Copiers, Job};
use crate::driver::cu;
use crate::events::{has_happened, new_event};
use crate::pages::{self, Access};
use accscope_device::{DeviceAddress, Result};
use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream};
use rustc_hash::FxHashSet;
use std::collections::VecDeque;

const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_PER_SLAB: usize = 16;
const MOST_CHUNKS: usize = 128;
/// Huge pages are this large, and two threads that share one would wait for each other.
const TOUCH_BYTES: usize = 2 << 20;
/// Faulting these in one by one takes no longer than asking for them.
const FEW_PAGES_BYTES: usize = 64 << 10;
const MOST_TOUCHED: usize = 4096;

#[derive(Clone, Copy)]
struct Buffer {
    memory: usize,
    /// Recorded after the buffer's last use on the device.
    event: CUevent,
}

/// A buffer that the device is using. `destination` is where a download goes next.
struct Busy {
    buffer: Buffer,
    stream: CUstream,
    destination: Option<(usize, usize)>,
}

pub struct Staging {
    free: Vec<Buffer>,
    busy: VecDeque<Busy>,
    buffers: usize,
    copiers: Copiers,
    /// The starts and sizes of recent copies.
    touched: FxHashSet<(usize, usize, Access)>,
}

impl Staging {
    /// Starts the threads, and pins and uses the first buffers, all of which would otherwise be charged to the
    /// program's first transfers.
    pub fn new(stream: CUstream) -> Result<Staging> {
        let (free, busy, touched) = Default::default();
        let mut staging = Staging { free, busy, buffers: 0, copiers: Copiers::start(), touched };
        staging.grow()?;
        staging.grow()?;
        let (mut host, mut device) = (vec![1u8; staging.buffers * CHUNK_BYTES], 0);
        let (bytes, host) = (host.len(), host.as_mut_ptr());
        cu!(cuMemAlloc_v2(&mut device, bytes))?;
        staging.upload(stream, device, host as usize, bytes, false)?;
        staging.download(stream, host as usize, device, bytes, false)?;
        staging.deliver(stream)?;
        for small in [8, 32 << 10] {
            cu!(cuMemcpyHtoDAsync_v2(device, host.cast(), small, stream))?;
            cu!(cuMemcpyDtoHAsync_v2(host.cast(), device, small, stream))?;
        }
        cu!(cuStreamSynchronize(stream))?;
        cu!(cuMemFree_v2(device))?;
        Ok(staging)
    }

    fn grow(&mut self) -> Result<()> {
        let mut slab = std::ptr::null_mut();
        cu!(cuMemHostAlloc(&mut slab, CHUNK_BYTES * CHUNKS_PER_SLAB, 0))?;
        for index in 0..CHUNKS_PER_SLAB {
            let event = new_event(CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
            self.free.push(Buffer { memory: slab as usize + index * CHUNK_BYTES, event });
        }
        self.buffers += CHUNKS_PER_SLAB;
        Ok(())
    }

    /// `may_grow`: waiting for a buffer would hold up a host that has asked not to wait.
    fn acquire(&mut self, may_grow: bool) -> Result<Buffer> {
        loop {
            if let Some(buffer) = self.free.pop() {
                return Ok(buffer);
            }
            let oldest_is_done = self.busy.front().map_or(Ok(false), |busy| has_happened(busy.buffer.event))?;
            if !oldest_is_done && may_grow && self.buffers < MOST_CHUNKS {
                self.grow()?;
                continue;
            }
            let is_download = self.busy.front().is_some_and(|busy| busy.destination.is_some());
            let mut left = if is_download { CHUNKS_PER_SLAB } else { 1 };
            self.retire(|_| Ok(left.checked_sub(1).map(|fewer| left = fewer).is_some()))?;
        }
    }

    /// Waits for the chosen buffers in turn, delivers their downloads, and frees them.
    fn retire(&mut self, mut choose: impl FnMut(&Busy) -> Result<bool>) -> Result<()> {
        let mut chosen = Vec::new();
        for busy in std::mem::take(&mut self.busy) {
            if choose(&busy)? { chosen.push(busy) } else { self.busy.push_back(busy) }
        }
        let shared =
            chosen.iter().filter_map(|busy| busy.destination).map(|(_, bytes)| bytes).sum::<usize>() > CHUNK_BYTES;
        let mut sent = 0;
        let delivered = chosen.iter().try_for_each(|busy| {
            cu!(cuEventSynchronize(busy.buffer.event))?;
            match busy.destination.map(|(to, bytes)| Job::Copy { to, from: busy.buffer.memory, bytes }) {
                Some(job) if shared => {
                    self.copiers.send(0, job);
                    sent += 1;
                }
                Some(job) => job.run(),
                None => {}
            }
            Ok(())
        });
        (0..sent).for_each(|_| _ = self.copiers.next_done());
        self.free.extend(chosen.iter().map(|busy| busy.buffer));
        delivered
    }

    /// Delivers the downloads that the stream has been given, waiting for them.
    pub fn deliver(&mut self, stream: CUstream) -> Result<()> {
        if self.busy.is_empty() { Ok(()) } else { self.retire(|busy| Ok(busy.stream == stream)) }
    }

    /// Delivers the downloads that have arrived, on any stream: a wait for one queue may imply others.
    pub fn deliver_arrived(&mut self) -> Result<()> {
        if self.busy.is_empty() { Ok(()) } else { self.retire(|busy| has_happened(busy.buffer.event)) }
    }

    /// Delivers earlier downloads to these host bytes, before another copy uses them.
    pub fn deliver_to(&mut self, host: usize, bytes: usize) -> Result<()> {
        let overlaps =
            |busy: &Busy| busy.destination.is_some_and(|(to, length)| to < host + bytes && host < to + length);
        if self.busy.iter().any(overlaps) { self.retire(|busy| Ok(overlaps(busy))) } else { Ok(()) }
    }

    fn mark_busy(&mut self, buffer: Buffer, stream: CUstream, destination: Option<(usize, usize)>) -> Result<()> {
        self.busy.push_back(Busy { buffer, stream, destination });
        cu!(cuEventRecord(buffer.event, stream))
    }

    /// The host bytes have been read when this returns.
    pub fn upload(
        &mut self,
        stream: CUstream,
        to: DeviceAddress,
        from: usize,
        bytes: usize,
        may_grow: bool,
    ) -> Result<()> {
        for batch in (0..bytes).step_by(CHUNK_BYTES * CHUNKS_PER_SLAB) {
            let offsets = (batch..bytes).step_by(CHUNK_BYTES).take(CHUNKS_PER_SLAB);
            let chunks = offsets.map(|offset| Ok((offset, self.acquire(may_grow)?))).collect::<Result<Vec<_>>>()?;
            let length = |id: usize| CHUNK_BYTES.min(bytes - chunks[id].0);
            let job = |id: usize| Job::Copy { to: chunks[id].1.memory, from: from + chunks[id].0, bytes: length(id) };
            let shared = chunks.len() > 1;
            (0..chunks.len()).for_each(|id| if shared { self.copiers.send(id, job(id)) } else { job(id).run() });
            let mut issued = Ok(());
            for _ in 0..chunks.len() {
                let id = if shared { self.copiers.next_done() } else { 0 };
                let ((offset, buffer), length) = (chunks[id], length(id));
                issued = issued
                    .and_then(|()| {
                        cu!(cuMemcpyHtoDAsync_v2(to + offset as u64, buffer.memory as *const _, length, stream))
                    })
                    .and_then(|()| self.mark_busy(buffer, stream, None));
            }
            issued?;
        }
        Ok(())
    }

    /// Takes a copy's page faults ahead of it. Those of a download then overlap the kernel that it waits for.
    pub fn touch(&mut self, host: usize, bytes: usize, access: Access) {
        if bytes <= FEW_PAGES_BYTES {
            return;
        }
        if self.touched.len() == MOST_TOUCHED {
            self.touched.clear();
        }
        if !self.touched.insert((host, bytes, access)) || pages::seem_supplied(host, bytes, access) {
            return;
        }
        let job = |offset: usize| Job::Touch { at: host + offset, bytes: TOUCH_BYTES.min(bytes - offset), access };
        let rest = (0..bytes).step_by(TOUCH_BYTES).skip(1);
        rest.clone().for_each(|offset| self.copiers.send(0, job(offset)));
        job(0).run();
        rest.for_each(|_| _ = self.copiers.next_done());
    }

    /// The host bytes are written only when they are delivered.
    pub fn download(
        &mut self,
        stream: CUstream,
        to: usize,
        from: DeviceAddress,
        bytes: usize,
        may_grow: bool,
    ) -> Result<()> {
        for offset in (0..bytes).step_by(CHUNK_BYTES) {
            let (buffer, length) = (self.acquire(may_grow)?, CHUNK_BYTES.min(bytes - offset));
            cu!(cuMemcpyDtoHAsync_v2(buffer.memory as *mut _, from + offset as u64, length, stream))?;
            self.mark_busy(buffer, stream, Some((to + offset, length)))?;
        }
        Ok(())
    }
}
