//! Copies that reach another device than the current one.

use crate::transfer::Transfer;
use crate::{Result, Runtime};
use accscope_device::DeviceAddress;
use accscope_trace::{Direction, NameId, QueueId, Route};

impl Runtime {
    /// The other device that holds this address.
    #[inline]
    pub fn other_device_with(&self, address: DeviceAddress) -> Option<usize> {
        let (index, _) = self.devices.memory_with(address)?;
        (self.memory.containing(address).is_none() && self.present.containing_device(address).is_none())
            .then_some(index)
    }

    /// The device for work on an address or a queue, unless both are the current one's.
    #[inline]
    pub fn elsewhere(&self, address: DeviceAddress, queue: QueueId) -> Option<usize> {
        self.other_device_with(address).or(self.other_device_of(queue).map(|_| self.devices.current()))
    }

    /// Does `work` on that device. If the queue is not its own, the host waits for the queue and then for the work.
    pub fn work_at(
        &mut self,
        device: usize,
        queue: QueueId,
        work: &mut dyn FnMut(&mut Runtime, QueueId) -> Result<()>,
    ) -> Result<()> {
        if self.recorder.device_of(queue) == Some(device) {
            return self.at_device(device, |runtime| work(runtime, queue));
        }
        if self.queues.is_busy(queue) || self.other_device_of(queue).is_some() {
            self.wait(Some(queue), true)?;
        }
        self.at_device(device, |runtime| {
            work(runtime, QueueId::SYNC)?;
            runtime.check(QueueId::SYNC, |checker| checker.return_to_host())?;
            runtime.complete_if_synchronous(QueueId::SYNC).map(drop)
        })
    }

    /// From the current device to another. It goes through the host, and is whole when this returns.
    pub fn copy_to_peer(
        &mut self,
        queue: QueueId,
        (peer, to): (usize, DeviceAddress),
        from: DeviceAddress,
        bytes: u64,
        variable: NameId,
    ) -> Result<()> {
        let (mut buffer, route) = (vec![0u8; bytes as usize], Route::Pageable);
        self.check(queue, |checker| checker.message(from..from + bytes, false, false))?;
        let direction = Direction::DeviceToDevice;
        self.transfer(
            Transfer { queue, direction, route, variable, host_address: to, device: from, bytes },
            |device| {
                // SAFETY: the buffer outlives the wait.
                let ticket = unsafe { device.download(queue, buffer.as_mut_ptr(), from, bytes, route) }?;
                device.wait(queue).map(|()| ticket)
            },
        )?;
        self.at_device(peer, |runtime| {
            runtime.check_device_range(to, bytes, variable)?;
            runtime.check(QueueId::SYNC, |checker| {
                // The bytes are set, and then count as the device's own writing, which the host has yet to fetch.
                checker.overwrite(to..to + bytes, None);
                checker.copy(to, to..to + bytes);
                checker.return_to_host();
            })?;
            // SAFETY: as above.
            unsafe { runtime.device.upload(QueueId::SYNC, to, buffer.as_ptr(), bytes, route) }?;
            Ok(runtime.device.wait(QueueId::SYNC)?)
        })
    }

    /// To the other devices' checkers, a transfer is the host reading or writing its bytes.
    pub fn show_others(&mut self, direction: Direction, host: u64, bytes: u64, variable: NameId) -> Result<()> {
        self.on_other_devices(|runtime| {
            runtime.check(QueueId::SYNC, |checker| match direction {
                // No block of theirs is at address 0.
                Direction::HostToDevice => checker.upload(0..bytes, host, variable),
                _ => checker.host_may_write(host..host + bytes, &Vec::new),
            })
        })
    }
}
