//! Kernels stamp their own start and end from the GPU's clock. A pair of CUDA events costs 3 µs, and adds as much to
//! what it measures, which is too much for every launch.
//!
//! A stamp is a column of a table. The first row holds starts. Ends are spread over the other rows, because thousands
//! of gangs that store to one address take a microsecond longer to finish.

use crate::driver::cu;
use crate::events::{has_happened, new_event};
use accscope_device::{DeviceAddress, Result};
use accscope_trace::Span;
use cudarc::driver::sys::{CUDA_MEMCPY2D, CUevent, CUevent_flags, CUmemorytype, CUstream};

const STAMPS: usize = 4096;
const END_ROWS: usize = 16;
/// In words. Not a power of two, so that the rows of a column fall in different parts of a cache.
const PITCH: usize = STAMPS + 32;
const PITCH_BYTES: usize = PITCH * size_of::<u64>();
const TABLE_BYTES: usize = (1 + END_ROWS) * PITCH_BYTES;
/// From a kernel's last instruction to the event after it. It moves launches on the timeline, but changes no duration.
const EVENT_LAG_NS: u64 = 2000;

/// The address of the launch's column, or 0.
pub const STAMP_PARAMETER: &str = ".param .u64 accscope_stamp";

/// Stores the clock at `%stamp_at` where `%stamp_a` is 0, as it is for a gang's first thread. `choose` may change both.
fn store_clock(choose: &str) -> String {
    format!(
        "{{ .reg .u32 %stamp_a, %stamp_b; .reg .u64 %stamp_at, %stamp_now; .reg .pred %stamp_on; \
         mov.u32 %stamp_a, %tid.x; mov.u32 %stamp_b, %tid.y; or.b32 %stamp_a, %stamp_a, %stamp_b; \
         ld.param.u64 %stamp_at, [accscope_stamp]; setp.ne.u64 %stamp_on, %stamp_at, 0; \
         mov.u32 %stamp_b, %ctaid.x; {choose} setp.eq.and.u32 %stamp_on, %stamp_a, 0, %stamp_on; \
         @%stamp_on mov.u64 %stamp_now, %globaltimer; @%stamp_on st.volatile.global.u64 [%stamp_at], %stamp_now; }}"
    )
}

pub fn store_start() -> String {
    store_clock("or.b32 %stamp_a, %stamp_a, %stamp_b;")
}

/// In each row, the gang that ends last leaves its time.
pub fn store_end() -> String {
    store_clock(&format!(
        "and.b32 %stamp_b, %stamp_b, {}; add.u32 %stamp_b, %stamp_b, 1; \
         mad.wide.u32 %stamp_at, %stamp_b, {PITCH_BYTES}, %stamp_at;",
        END_ROWS - 1
    ))
}

/// The table on the device, and its copy in pinned memory.
pub struct Stamps {
    device: DeviceAddress,
    host: *mut u64,
    free: Vec<usize>,
    used: usize,
    arrival: CUevent,
    is_fetching: bool,
    /// What to add to a stamp to get the host's time.
    pub offset: Option<i64>,
}

impl Stamps {
    pub fn new() -> Result<Stamps> {
        let (mut device, mut host) = (0, std::ptr::null_mut());
        cu!(cuMemAlloc_v2(&mut device, TABLE_BYTES))?;
        cu!(cuMemsetD8_v2(device, 0, TABLE_BYTES))?;
        cu!(cuMemHostAlloc(&mut host, TABLE_BYTES, 0))?;
        let (free, arrival) = ((0..STAMPS).rev().collect(), new_event(CUevent_flags::CU_EVENT_DISABLE_TIMING)?);
        Ok(Stamps { device, host: host.cast(), free, used: 0, arrival, is_fetching: false, offset: None })
    }

    /// A free stamp's index and address.
    pub fn reserve(&mut self) -> Option<(usize, DeviceAddress)> {
        let index = self.free.pop()?;
        self.used = self.used.max(index + 1);
        Some((index, self.device + (index * size_of::<u64>()) as u64))
    }

    /// Starts to copy the table. No stamp may be taken until it has arrived.
    pub fn fetch(&mut self, stream: CUstream) -> Result<()> {
        let copy = CUDA_MEMCPY2D {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcDevice: self.device,
            srcPitch: PITCH_BYTES,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
            dstHost: self.host.cast(),
            dstPitch: PITCH_BYTES,
            WidthInBytes: self.used * size_of::<u64>(),
            Height: 1 + END_ROWS,
            srcXInBytes: 0,
            srcY: 0,
            srcHost: std::ptr::null(),
            srcArray: std::ptr::null_mut(),
            dstXInBytes: 0,
            dstY: 0,
            dstDevice: 0,
            dstArray: std::ptr::null_mut(),
        };
        self.is_fetching = true;
        cu!(cuMemcpy2DAsync_v2(&copy, stream))?;
        cu!(cuEventRecord(self.arrival, stream))
    }

    pub fn have_arrived(&mut self) -> Result<bool> {
        self.is_fetching = self.is_fetching && !has_happened(self.arrival)?;
        Ok(!self.is_fetching)
    }

    pub fn await_arrival(&mut self) -> Result<()> {
        if self.is_fetching {
            cu!(cuEventSynchronize(self.arrival))?;
            self.is_fetching = false;
        }
        Ok(())
    }

    /// Frees a stamp that has arrived. `around` is the time between the launch's events, if it had them.
    pub fn take(&mut self, index: usize, around: Option<Span>) -> Span {
        // SAFETY: the index is below `STAMPS`, and no fetch is running.
        let row = |row: usize| unsafe { self.host.add(row * PITCH + index).read() };
        // A row that no gang used still holds the end of an earlier launch.
        let (start, end) = (row(0), (1..=END_ROWS).map(row).max().unwrap_or(0));
        self.free.push(index);
        match around {
            // The kernel left by some other way than a plain `ret`.
            Some(around) if end < start => return around,
            Some(around) => self.offset = Some(around.end.wrapping_sub(EVENT_LAG_NS).wrapping_sub(end).cast_signed()),
            None => {}
        }
        let placed = start.wrapping_add_signed(self.offset.unwrap_or(0)).cast_signed().max(0).cast_unsigned();
        Span::new(placed, placed + end.saturating_sub(start))
    }
}
