//! The driver's handles and services that the program's own CUDA and cuBLAS calls need.

use crate::CudaDevice;
use crate::driver::cu;
use crate::events::new_event;
use accscope_device::{Native, Result, Ticket};
use accscope_trace::QueueId;
use cudarc::driver::sys::{self, CUevent, CUlimit};

impl Native for CudaDevice {
    fn stream_handle(&mut self, queue: QueueId) -> Result<u64> {
        Ok(self.stream(queue)? as u64)
    }

    fn context_handle(&self) -> u64 {
        self.context as u64
    }

    fn attribute(&self, number: i32) -> Option<i32> {
        type GetAttribute = unsafe extern "C" fn(*mut i32, i32, sys::CUdevice) -> u32;
        let mut value = 0;
        // SAFETY: the driver is loaded and has this signature. It is looked up here because the bindings take an
        // enum, which cannot hold every number that a program may pass.
        let status = unsafe {
            let get = std::mem::transmute::<usize, GetAttribute>(crate::library::address_of("cuDeviceGetAttribute")?);
            get(&mut value, number, self.handle)
        };
        (status == 0).then_some(value)
    }

    fn stack_bytes(&mut self) -> Result<u64> {
        let mut bytes = 0;
        self.make_current()?;
        cu!(cuCtxGetLimit(&mut bytes, CUlimit::CU_LIMIT_STACK_SIZE)).map(|()| bytes as u64)
    }

    fn set_stack_bytes(&mut self, bytes: u64) -> Result<()> {
        self.make_current()?;
        cu!(cuCtxSetLimit(CUlimit::CU_LIMIT_STACK_SIZE, bytes as usize))
    }

    fn pin(&mut self, host: u64, bytes: u64) -> Result<()> {
        self.make_current()?;
        self.pinned.pieces(host as usize..(host + bytes) as usize);
        Ok(())
    }

    fn unpin(&mut self, host: u64, bytes: u64) -> Result<()> {
        self.make_current()?;
        self.pinned.release(host as usize..(host + bytes) as usize);
        Ok(())
    }

    fn stamp(&mut self, queue: QueueId, event: Option<u64>) -> Result<u64> {
        let stream = self.stream(queue)?;
        let event =
            event.map_or_else(|| new_event(sys::CUevent_flags::CU_EVENT_DEFAULT), |event| Ok(event as CUevent))?;
        cu!(cuEventRecord(event, stream)).map(|()| event as u64)
    }

    fn wait_for_stamp(&mut self, event: u64) -> Result<()> {
        self.make_current()?;
        cu!(cuEventSynchronize(event as CUevent))
    }

    fn milliseconds_between(&mut self, from: u64, to: u64) -> Result<f32> {
        let mut milliseconds = 0.0;
        [from, to].into_iter().try_for_each(|event| self.wait_for_stamp(event))?;
        cu!(cuEventElapsedTime(&mut milliseconds, from as CUevent, to as CUevent)).map(|()| milliseconds)
    }

    fn run_library(&mut self, queue: QueueId, issue: &mut dyn FnMut(u64) -> Result<()>) -> Result<Option<Ticket>> {
        self.timed(queue, |_, stream| issue(stream as u64))
    }
}
