//! Every copy that the runtime makes, and its event.

use crate::profiling::{Data, Event};
use crate::{Result, Runtime, pages};
use accscope_device::{Device, DeviceAddress, Ticket};
use accscope_settings::{Settings, Transfers};
use accscope_trace::{Direction, EventKind, NameId, QueueId, Route, Span};

/// Pages that the CUDA device has pinned must stay mapped, so `malloc` is told from the start to give none back.
#[used]
#[unsafe(link_section = ".init_array")]
static KEEP_PINNED_PAGES: extern "C" fn() = {
    extern "C" fn keep_pinned_pages() {
        if Settings::from_environment().is_ok_and(|settings| settings.transfers == Transfers::Pinned) {
            // SAFETY: these only set parameters of glibc's allocator.
            unsafe {
                libc::mallopt(libc::M_MMAP_MAX, 0);
                libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
            }
        }
    }
    keep_pinned_pages
};

pub struct Transfer {
    pub queue: QueueId,
    pub direction: Direction,
    pub route: Route,
    pub variable: NameId,
    pub host_address: u64,
    pub device: DeviceAddress,
    pub bytes: u64,
}

impl Runtime {
    pub fn route(&self, host: u64) -> Route {
        match self.settings.transfers {
            _ if self.is_pinned(host) => Route::Pinned,
            Transfers::Staged => Route::Staged,
            Transfers::Pageable => Route::Pageable,
            Transfers::Pinned => Route::Pinned,
        }
    }

    pub fn upload(&mut self, queue: QueueId, to: DeviceAddress, from: u64, bytes: u64, variable: NameId) -> Result<()> {
        self.upload_by(self.route(from), queue, to, from, bytes, variable)
    }

    /// The runtime's own bytes, which the device takes before it returns.
    pub fn upload_internal(&mut self, queue: QueueId, to: DeviceAddress, bytes: &[u8], variable: NameId) -> Result<()> {
        self.upload_by(Route::Internal, queue, to, bytes.as_ptr() as u64, bytes.len() as u64, variable)
    }

    fn refuse_device_address(&self, host: u64, variable: NameId) -> Result<()> {
        if !self.is_device_memory(host) {
            return Ok(());
        }
        Err(self.refuse(variable, accscope_findings::BadMapping::DeviceAddressForHost))
    }

    pub fn upload_by(
        &mut self,
        route: Route,
        queue: QueueId,
        to: DeviceAddress,
        from: u64,
        bytes: u64,
        variable: NameId,
    ) -> Result<()> {
        self.refuse_device_address(from, variable)?;
        if let Some(device) = self.elsewhere(to, queue) {
            return self.work_at(device, queue, &mut |it, queue| it.upload_by(route, queue, to, from, bytes, variable));
        }
        let host_address = if route == Route::Internal { to } else { from };
        // An internal upload from anywhere but the host's copy sets an attached pointer.
        let is_pointer =
            route == Route::Internal && self.present.containing(from).is_none_or(|it| it.translate(from) != to);
        self.check(queue, |checker| match route {
            Route::Internal => checker.overwrite(to..to.saturating_add(bytes), is_pointer.then_some(variable)),
            _ => checker.upload(to..to.saturating_add(bytes), from, variable),
        })?;
        self.mirror_upload(to, from, bytes);
        let transfer =
            Transfer { queue, direction: Direction::HostToDevice, route, variable, host_address, device: to, bytes };
        // SAFETY: the program named these bytes, and OpenACC has it keep them until the queue is waited for.
        self.transfer(transfer, |device| unsafe { device.upload(queue, to, from as *const u8, bytes, route) })
    }

    pub fn download(
        &mut self,
        queue: QueueId,
        to: u64,
        from: DeviceAddress,
        bytes: u64,
        variable: NameId,
    ) -> Result<()> {
        self.download_by(self.route(to), queue, to, from, bytes, variable)
    }

    pub fn download_by(
        &mut self,
        route: Route,
        queue: QueueId,
        to: u64,
        from: DeviceAddress,
        bytes: u64,
        variable: NameId,
    ) -> Result<()> {
        self.refuse_device_address(to, variable)?;
        if let Some(device) = self.elsewhere(from, queue) {
            return self
                .work_at(device, queue, &mut |it, queue| it.download_by(route, queue, to, from, bytes, variable));
        }
        self.check(queue, |checker| checker.download(to, from..from.saturating_add(bytes), variable))?;
        let transfer = Transfer {
            queue,
            direction: Direction::DeviceToHost,
            route,
            variable,
            host_address: to,
            device: from,
            bytes,
        };
        // SAFETY: as for an upload.
        self.transfer(transfer, |device| unsafe { device.download(queue, to as *mut u8, from, bytes, route) })?;
        // The checker takes the bytes to have arrived, as they have on the simulator.
        Ok(if self.has_mirrors() { self.device.wait(queue) } else { Ok(()) }?)
    }

    /// Uploads host bytes as they were when `original` was taken of them.
    pub fn upload_original(
        &mut self,
        queue: QueueId,
        to: DeviceAddress,
        host_address: u64,
        original: &[u8],
        variable: NameId,
    ) -> Result<()> {
        let (direction, route, bytes) = (Direction::HostToDevice, Route::Staged, original.len() as u64);
        self.check(queue, |checker| checker.upload(to..to + bytes, host_address, variable))?;
        self.mirror_upload(to, original.as_ptr() as u64, bytes);
        let transfer = Transfer { queue, direction, route, variable, host_address, device: to, bytes };
        // SAFETY: a staged upload has read its bytes when it returns.
        self.transfer(transfer, |device| unsafe { device.upload(queue, to, original.as_ptr(), bytes, route) })
    }

    /// Gives the host only the bytes that differ from `original`: the others may belong to something else. On a GPU
    /// this waits for the queue.
    pub fn download_changes(
        &mut self,
        queue: QueueId,
        host_address: u64,
        from: DeviceAddress,
        original: &[u8],
        variable: NameId,
    ) -> Result<()> {
        let (mut now, bytes) = (vec![0u8; original.len()], original.len() as u64);
        let (direction, route) = (Direction::DeviceToHost, Route::Staged);
        self.transfer(Transfer { queue, direction, route, variable, host_address, device: from, bytes }, |device| {
            // SAFETY: the buffer outlives the wait.
            let ticket = unsafe { device.download(queue, now.as_mut_ptr(), from, bytes, route) }?;
            device.wait(queue).map(|()| ticket)
        })?;
        let differs = |at: &usize| now[*at] != original[*at];
        let Some((first, last)) = (0..now.len()).find(differs).zip((0..now.len()).rfind(differs)) else {
            return Ok(());
        };
        let (start, end) = (first as u64, last as u64 + 1);
        if pages::is_writable(host_address + start) {
            self.check(queue, |checker| checker.download(host_address + start, from + start..from + end, variable))?;
            for at in (first..=last).filter(differs) {
                // SAFETY: the region wrote this byte, so it is the program's own.
                unsafe { (host_address as *mut u8).add(at).write(now[at]) };
            }
        }
        Ok(())
    }

    pub fn copy(
        &mut self,
        queue: QueueId,
        to: DeviceAddress,
        from: DeviceAddress,
        bytes: u64,
        variable: NameId,
    ) -> Result<()> {
        if let Some(device) = self.elsewhere(from, queue) {
            return self.work_at(device, queue, &mut |it, queue| it.copy(queue, to, from, bytes, variable));
        } else if let Some(peer) = self.other_device_with(to) {
            return self.copy_to_peer(queue, (peer, to), from, bytes, variable);
        }
        self.check(queue, |checker| checker.copy(to, from..from.saturating_add(bytes)))?;
        let (direction, route) = (Direction::DeviceToDevice, Route::Pinned);
        let transfer = Transfer { queue, direction, route, variable, host_address: to, device: to, bytes };
        self.transfer(transfer, |device| device.copy(queue, to, from, bytes))
    }

    pub fn fill(&mut self, queue: QueueId, to: DeviceAddress, value: u8, bytes: u64, variable: NameId) -> Result<()> {
        if let Some(device) = self.elsewhere(to, queue) {
            return self.work_at(device, queue, &mut |it, queue| it.fill(queue, to, value, bytes, variable));
        }
        self.check(queue, |checker| checker.overwrite(to..to.saturating_add(bytes), None))?;
        let transfer = Transfer {
            queue,
            direction: Direction::Fill,
            route: Route::Pinned,
            variable,
            host_address: to,
            device: to,
            bytes,
        };
        self.transfer(transfer, |device| device.fill(queue, to, value, bytes))
    }

    pub fn transfer(
        &mut self,
        Transfer { queue, direction, route, variable, host_address, device, bytes }: Transfer,
        issue: impl FnOnce(&mut dyn Device) -> accscope_device::Result<Option<Ticket>>,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let whose = if route == Route::Internal { " (internal)" } else { "" };
        let _range = self.live_range(|| format!("{} {}{whose}", direction.verb(), self.recorder.name_of(variable)));
        let is_internal = route == Route::Internal;
        let data = Data { variable, bytes, host: if is_internal { 0 } else { host_address }, device, is_internal };
        if !is_internal && matches!(direction, Direction::HostToDevice | Direction::DeviceToHost) {
            self.show_others(direction, host_address, bytes, variable)?;
        }
        let started = match direction {
            Direction::HostToDevice => self.notify_data(Event::Upload, queue, data),
            Direction::DeviceToHost => self.notify_data(Event::Download, queue, data),
            Direction::DeviceToDevice | Direction::Fill => Default::default(),
        };
        let start = self.recorder.now();
        let ticket = issue(&mut *self.device)?;
        let kind = EventKind::Transfer { device: Span::default(), direction, route, variable, host_address, bytes };
        self.recorder.call(start, queue, kind, ticket)?;
        self.note_work(queue).map(|()| self.notify_end(started))
    }
}
