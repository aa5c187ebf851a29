//! CUDA events.

use crate::driver::{cu, is_done};
use accscope_device::Result;
use cudarc::driver::sys::{self, CUevent};

pub fn new_event(flags: sys::CUevent_flags) -> Result<CUevent> {
    let mut event = std::ptr::null_mut();
    cu!(cuEventCreate(&mut event, flags as u32))?;
    Ok(event)
}

pub fn has_happened(event: CUevent) -> Result<bool> {
    // SAFETY: events are never destroyed.
    is_done("cuEventQuery", unsafe { crate::library::call!(cuEventQuery(event)) })
}
