//! The CUDA runtime's copies and fills.

use super::status::{self, Status};
use super::{Call, Failure, Outcome, cuda_call, invalid};
use crate::Runtime;
use accscope_trace::{NameId, Route};

pub const HOST_TO_DEVICE: i32 = 1;
pub const DEVICE_TO_HOST: i32 = 2;
const DEVICE_TO_DEVICE: i32 = 3;
const INFERRED: i32 = 4;

/// One side of a copy: rows that lie `pitch` bytes apart, and the argument of the call that names it.
#[derive(Clone, Copy)]
pub struct Side {
    pub address: u64,
    pub pitch: u64,
    pub argument: usize,
}

pub struct Copy {
    pub to: Side,
    pub from: Side,
    pub width: u64,
    pub rows: u64,
    pub kind: i32,
    /// `None` for the calls that block.
    pub stream: Option<u64>,
}

/// The bytes from the first row's start to the last row's end.
fn reach(pitch: u64, width: u64, rows: u64) -> u64 {
    pitch.saturating_mul(rows - 1).saturating_add(width)
}

impl Runtime {
    /// Whether the side is on the device, after checking it against what the call's kind says.
    fn side_is_on_device(&self, address: u64, bytes: u64, name: NameId, claimed: Option<bool>) -> Outcome<bool> {
        let (on_device, text) = (self.is_device_memory(address), self.recorder.name_of(name));
        self.check_device_range(address, bytes, name)?;
        match claimed {
            _ if address == 0 => Err(invalid(format!("`{text}` is null"))),
            Some(true) if !on_device && !self.is_managed_address(address) => {
                Err(invalid(format!("`{text}` should be device memory, and is a host address or is free already")))
            }
            Some(false) if on_device => {
                Err(invalid(format!("`{text}` should be host memory, and is a device address")))
            }
            _ => Ok(on_device),
        }
    }

    pub(super) fn cuda_copy(&mut self, call: &mut Call, Copy { to, from, width, rows, kind, stream }: Copy) -> Outcome {
        if !(0..=INFERRED).contains(&kind) {
            return Err(Failure::Mistake(status::INVALID_DIRECTION, format!("{kind} is not a cudaMemcpyKind")));
        }
        if width > to.pitch || width > from.pitch {
            return Err(Failure::Mistake(status::INVALID_PITCH, "a row is wider than the pitch".into()));
        }
        if width == 0 || rows == 0 {
            return Ok(());
        }
        let (site, queue) = call.begin_work(self, stream.unwrap_or(0))?;
        let (to_name, from_name) = (site.name(to.argument), site.name(from.argument));
        let claims = |kinds: [i32; 2]| (kind != INFERRED).then_some(kinds.contains(&kind));
        let (to_bytes, from_bytes) = (reach(to.pitch, width, rows), reach(from.pitch, width, rows));
        let to_device =
            self.side_is_on_device(to.address, to_bytes, to_name, claims([HOST_TO_DEVICE, DEVICE_TO_DEVICE]))?;
        let from_device =
            self.side_is_on_device(from.address, from_bytes, from_name, claims([DEVICE_TO_HOST, DEVICE_TO_DEVICE]))?;
        let is_pinned = self.is_pinned(if to_device { from.address } else { to.address });
        let route = if is_pinned { Route::Pinned } else { Route::Pageable };
        if !to_device && !from_device {
            self.wait(Some(queue), true)?;
        }
        let (width, rows) = if to.pitch == width && from.pitch == width { (to_bytes, 1) } else { (width, rows) };
        for row in 0..rows {
            let (to, from) = (to.address + row * to.pitch, from.address + row * from.pitch);
            match (to_device, from_device) {
                (true, false) => self.upload_by(route, queue, to, from, width, from_name)?,
                (false, true) => self.download_by(route, queue, to, from, width, to_name)?,
                (true, true) => self.copy(queue, to, from, width, to_name)?,
                // SAFETY: both are host ranges that the program named.
                (false, false) => unsafe { std::ptr::copy(from as *const u8, to as *mut u8, width as usize) },
            }
        }
        // Only pinned memory lets a copy outlast its call.
        if to_device != from_device && (stream.is_none() || !is_pinned) {
            self.wait(Some(queue), true)?;
        }
        // CUDA promises only that a pageable source has been read.
        if to_device && !from_device && stream.is_some() && !is_pinned {
            self.note_work(queue)?;
            self.check(queue, |checker| checker.upload_lingers(to.address..to.address + to_bytes))?;
        }
        Ok(())
    }
}

fn copy_bytes(name: &'static str, to: u64, from: u64, bytes: u64, kind: i32, stream: Option<u64>) -> Status {
    let [to, from] = [(to, 0), (from, 1)].map(|(address, argument)| Side { address, pitch: bytes, argument });
    cuda_call(name, |runtime, call| runtime.cuda_copy(call, Copy { to, from, width: bytes, rows: 1, kind, stream }))
}

pub fn cudaMemcpy(to: u64, from: u64, bytes: u64, kind: i32) -> Status {
    copy_bytes("cudaMemcpy", to, from, bytes, kind, None)
}

pub fn cudaMemcpyAsync(to: u64, from: u64, bytes: u64, kind: i32, stream: u64) -> Status {
    copy_bytes("cudaMemcpyAsync", to, from, bytes, kind, Some(stream))
}

/// An address tells its device.
fn copy_to_peer(name: &'static str, ends: [(u64, i32); 2], bytes: u64, stream: Option<u64>) -> Status {
    if !ends.iter().all(|&(_, device)| super::device::is_device(device)) {
        return status::note(status::INVALID_DEVICE);
    }
    let [to, from] = [0, 1].map(|end| Side { address: ends[end].0, pitch: bytes, argument: 2 * end });
    let copy = Copy { to, from, width: bytes, rows: 1, kind: DEVICE_TO_DEVICE, stream };
    cuda_call(name, |runtime, call| runtime.cuda_copy(call, copy))
}

pub fn cudaMemcpyPeer(to: u64, to_device: i32, from: u64, from_device: i32, bytes: u64) -> Status {
    copy_to_peer("cudaMemcpyPeer", [(to, to_device), (from, from_device)], bytes, None)
}

pub fn cudaMemcpyPeerAsync(to: u64, to_device: i32, from: u64, from_device: i32, bytes: u64, stream: u64) -> Status {
    copy_to_peer("cudaMemcpyPeerAsync", [(to, to_device), (from, from_device)], bytes, Some(stream))
}

macro_rules! copies_2d {
    ($($name:ident($($stream:ident)?);)*) => {$(
        pub fn $name(
            to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, rows: u64, kind: i32 $(, $stream: u64)?
        ) -> Status {
            let to = Side { address: to, pitch: to_pitch, argument: 0 };
            let from = Side { address: from, pitch: from_pitch, argument: 2 };
            let copy = Copy { to, from, width, rows, kind, stream: None$(.or(Some($stream)))? };
            cuda_call(stringify!($name), |runtime, call| runtime.cuda_copy(call, copy))
        }
    )*};
}

copies_2d! {
    cudaMemcpy2D();
    cudaMemcpy2DAsync(stream);
}

/// None of the fills blocks the host.
fn fill(name: &'static str, to: u64, pitch: u64, value: i32, (width, rows): (u64, u64), stream: u64) -> Status {
    cuda_call(name, |runtime, call| {
        if width == 0 || rows == 0 {
            return Ok(());
        }
        if width > pitch {
            return Err(invalid("a row is wider than the pitch"));
        }
        let ((site, queue), bytes) = (call.begin_work(runtime, stream)?, reach(pitch, width, rows));
        let on_device = runtime.side_is_on_device(to, bytes, site.name(0), (!runtime.is_pinned(to)).then_some(true))?;
        if !on_device {
            runtime.wait(Some(queue), true)?;
        }
        let (width, rows) = if pitch == width { (bytes, 1) } else { (width, rows) };
        for start in (0..rows).map(|row| to + row * pitch) {
            match on_device {
                true => runtime.fill(queue, start, value as u8, width, site.name(0))?,
                // SAFETY: it is pinned or managed host memory that the program named.
                false => unsafe { std::ptr::write_bytes(start as *mut u8, value as u8, width as usize) },
            }
        }
        Ok(())
    })
}

pub fn cudaMemset(to: u64, value: i32, bytes: u64) -> Status {
    fill("cudaMemset", to, bytes, value, (bytes, 1), 0)
}

pub fn cudaMemsetAsync(to: u64, value: i32, bytes: u64, stream: u64) -> Status {
    fill("cudaMemsetAsync", to, bytes, value, (bytes, 1), stream)
}

pub fn cudaMemset2D(to: u64, pitch: u64, value: i32, width: u64, rows: u64) -> Status {
    fill("cudaMemset2D", to, pitch, value, (width, rows), 0)
}

pub fn cudaMemset2DAsync(to: u64, pitch: u64, value: i32, width: u64, rows: u64, stream: u64) -> Status {
    fill("cudaMemset2DAsync", to, pitch, value, (width, rows), stream)
}
