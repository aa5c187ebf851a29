//! The host's side of device `malloc`: it prepares and reads the state that the two PTX versions beside it use.

use crate::driver::{cu, function_named};
use accscope_device::{DeviceAddress, Error, Fault, FaultKind, Launched, Options, Result};
use accscope_trace::{HeapUse, Schedule};
use cudarc::driver::sys::{self, CUstream};

const MOST_ARENA_BYTES: u64 = 16 << 30;
/// No two heap blocks start closer than this.
const BLOCK_SPACING: u64 = 32;

/// The device global `accscope_heap`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct State {
    calls: u64,
    frees: u64,
    failures: u64,
    largest_request: u64,
    peak_bytes: u64,
    live_bytes: u64,
    failure: DeviceAddress,
    /// The size of each heap block, or each thread's list of free scratch blocks.
    table: DeviceAddress,
    table_mask: u64,
    arena_next: DeviceAddress,
    arena_end: DeviceAddress,
    scratch_bytes: u64,
}

/// Written by a failing call, in host memory.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Failure {
    request: u64,
    calls: u64,
    failures: u64,
    peak_bytes: u64,
    each_lane_calls: u64,
}

pub struct Heap {
    as_scratch: bool,
    heap_bytes: u64,
    /// What each launch starts from.
    start: State,
    table_bytes: u64,
    failure: *mut Failure,
}

fn allocate(bytes: u64) -> Result<DeviceAddress> {
    let mut address = 0;
    cu!(cuMemAlloc_v2(&mut address, bytes as usize))?;
    Ok(address)
}

impl Heap {
    pub fn new(options: &Options) -> Heap {
        let (start, failure) = (State::default(), std::ptr::null_mut());
        Heap { as_scratch: options.heap_as_scratch, heap_bytes: options.heap_bytes, start, table_bytes: 0, failure }
    }

    pub fn module(&self) -> &'static str {
        if self.as_scratch { include_str!("heap_scratch.ptx") } else { include_str!("heap_counting.ptx") }
    }

    /// When a module that can reach `malloc` is loaded. The scratch arena is large, so it waits for a launch.
    pub fn prepare(&mut self, module: sys::CUmodule, stream: CUstream) -> Result<()> {
        if self.as_scratch {
            return Ok(());
        }
        self.allocate_once()?;
        // The driver builds its heap for the first kernel that could use it: half a millisecond for each MiB.
        let (start, none) = (function_named(module, "accscope_heap_start")?, std::ptr::null_mut());
        cu!(cuLaunchKernel(start, 1, 1, 1, 1, 1, 1, 0, stream, none, none))?;
        cu!(cuStreamSynchronize(stream))
    }

    fn allocate_once(&mut self) -> Result<()> {
        if !self.failure.is_null() {
            return Ok(());
        }
        let mut failure = std::ptr::null_mut();
        cu!(cuMemHostAlloc(&mut failure, size_of::<Failure>(), sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
        cu!(cuMemHostGetDevicePointer_v2(&mut self.start.failure, failure, 0))?;
        self.failure = failure.cast();
        if self.as_scratch {
            let (mut free, mut total) = (0, 0);
            cu!(cuMemGetInfo_v2(&mut free, &mut total))?;
            let bytes = (free as u64 / 2).min(MOST_ARENA_BYTES);
            self.start.arena_next = allocate(bytes)?;
            self.start.arena_end = self.start.arena_next + bytes;
        } else {
            // Twice the heap, since the driver rounds its size up.
            let entries = (2 * self.heap_bytes.max(8 << 20) / BLOCK_SPACING).next_power_of_two();
            (self.start.table, self.start.table_mask) = (allocate(entries * 4)?, entries - 1);
        }
        Ok(())
    }

    pub fn before_launch(&mut self, global: DeviceAddress, stream: CUstream, schedule: Schedule) -> Result<()> {
        self.allocate_once()?;
        if self.as_scratch {
            let bytes = 8 * u64::from(schedule.gangs) * u64::from(schedule.threads_per_gang());
            if bytes > self.table_bytes {
                if self.table_bytes > 0 {
                    cu!(cuMemFree_v2(self.start.table))?;
                }
                (self.start.table, self.table_bytes) = (allocate(bytes)?, bytes);
            }
            cu!(cuMemsetD8Async(self.start.table, 0, bytes as usize, stream))?;
        }
        // SAFETY: pinned memory that is never freed, and no kernel that writes it is running.
        unsafe { self.failure.write_volatile(Failure::default()) };
        cu!(cuMemcpyHtoDAsync_v2(global, (&raw const self.start).cast(), size_of::<State>(), stream))
    }

    /// `waited` is how the wait for the kernel ended. `resident_gangs` of it ran at once.
    pub fn after_launch(
        &mut self,
        global: DeviceAddress,
        waited: Result<()>,
        schedule: Schedule,
        resident_gangs: u32,
    ) -> Result<Launched> {
        let mut state = self.start;
        let read = waited.and_then(|()| cu!(cuMemcpyDtoH_v2((&raw mut state).cast(), global, size_of::<State>())));
        // SAFETY: pinned memory that is never freed.
        let failure = unsafe { self.failure.read_volatile() };
        let mut needed_bytes = 0;
        let fault = match read {
            _ if self.as_scratch && failure.failures > 0 => return Err(Error::OutOfMemory),
            Ok(()) => None,
            Err(Error::Fault(_)) if failure.failures > 0 => {
                (state.calls, state.failures, state.peak_bytes) = (failure.calls, failure.failures, failure.peak_bytes);
                state.largest_request = failure.request;
                let per_gang =
                    if failure.each_lane_calls != 0 { schedule.threads_per_gang() } else { schedule.workers };
                let blocks = u64::from(resident_gangs.min(schedule.gangs)) * u64::from(per_gang);
                needed_bytes = accscope_device::heap_size_for(blocks, failure.request).max(2 * self.heap_bytes);
                let kind = FaultKind::HeapOverflow {
                    request: failure.request,
                    needed_bytes: self.heap_bytes..=needed_bytes,
                    is_certain: true,
                };
                Some(Fault { kind, stack: Vec::new(), thread: None })
            }
            Err(Error::Fault(fault)) => Some(*fault),
            Err(other) => return Err(other),
        };
        (self.start.live_bytes, self.start.peak_bytes) = (state.live_bytes, state.live_bytes);
        let State { calls, frees, failures, largest_request, peak_bytes, live_bytes, .. } = state;
        let heap = HeapUse { calls, frees, failures, largest_request, peak_bytes, live_bytes, needed_bytes };
        Ok(Launched { heap, heap_scratch_bytes: state.scratch_bytes, fault, ..Launched::default() })
    }
}
