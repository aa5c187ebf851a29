//! The CUDA runtime's calls that choose, describe and wait for the device.

use super::status::{self, Status, note};
use super::{Failure, Out, Outcome, cuda_call, give, take_announced};
use crate::constants::NVIDIA;
use crate::entry::device_api::acc_set_device_num;
use crate::process::{announce, has_started, with_runtime};
use crate::runtime::device_count;
use crate::{Runtime, Stop};
use accscope_trace::{QueueId, units};

/// The CUDA version whose interface the headers follow.
const VERSION: i32 = 12_000;
const STACK_LIMIT: i32 = 0;
const HEAP_LIMIT: i32 = 2;
/// No attribute has this number. The table of properties gives it to the size of memory.
const MEMORY_BYTES: i32 = 0;

impl Runtime {
    fn attribute(&mut self, number: i32) -> Outcome<i32> {
        if let Some(gpu) = self.device.native() {
            return gpu.attribute(number).ok_or(Failure::Status(status::INVALID_VALUE));
        }
        let (limits, hardware) = (self.device.info().limits, self.recorder.profile().map(|profile| &profile.hardware));
        Ok(match number {
            1..=3 => 1024,   // threads in a block, and along its x and y
            4 => 64,         // along its z
            5 => i32::MAX,   // blocks along a grid's x
            6 | 7 => 65_535, // along its y and z
            8 => 48 << 10,   // shared bytes in a block
            9 => 64 << 10,   // constant bytes
            10 => 32,        // lanes in a warp
            11 => i32::MAX,  // the widest pitch
            12 | 82 => limits.registers_per_multiprocessor as i32,
            13 => 1_980_000, // an H100's clock, in kHz
            14 => 512,       // the alignment of textures
            16 => limits.multiprocessors as i32,
            15 | 19 | 31 | 32 | 41 => 1, // overlapped copies, mapped host memory, concurrent kernels, ECC, unified addressing
            17 | 18 | 20 | 88 => 0, // no time limit, not integrated, shared by processes, no access to pageable memory
            33 => self.device_number as i32 + 1, // the PCI bus, then its device and domain
            34 | 50 => 0,
            36 => 2_619_000, // an H100's memory clock, then the width of its bus
            37 => 5120,
            38 => hardware.map_or(0, |hardware| hardware.l2_bytes as i32),
            39 => limits.threads_per_multiprocessor as i32,
            40 => hardware.map_or(0, |hardware| hardware.copy_engines as i32),
            75 => 9, // compute capability 9.0
            76 => 0,
            81 => limits.shared_bytes_per_multiprocessor as i32,
            83 | 89 => self.is_managed().into(),
            97 => limits.shared_bytes_per_multiprocessor as i32 - 1024,
            106 => limits.gangs_per_multiprocessor as i32,
            _ => {
                return Err(Stop::unsupported(format!(
                    "the simulator has no value for CUDA device attribute {number}"
                ))
                .into());
            }
        })
    }
}

pub(super) fn is_device(number: i32) -> bool {
    u32::try_from(number).is_ok_and(crate::selection::is_valid)
}

/// A process has one device open, and answers for its siblings too.
fn describe(name: &'static str, number: i32, action: impl FnOnce(&mut Runtime) -> Outcome) -> Status {
    cuda_call(
        name,
        |runtime, _| if is_device(number) { action(runtime) } else { Err(Failure::Status(status::INVALID_DEVICE)) },
    )
}

/// For the calls that come before the program has chosen its device, and so must not open one.
fn answer(out: Out<i32>, value: i32) -> Status {
    note(give(out, value).map_or(status::INVALID_VALUE, |()| status::SUCCESS))
}

pub fn cudaGetDeviceCount(count: Out<i32>) -> Status {
    answer(count, device_count() as i32)
}

pub fn cudaRuntimeGetVersion(version: Out<i32>) -> Status {
    answer(version, VERSION)
}

pub fn cudaDriverGetVersion(version: Out<i32>) -> Status {
    let installed = accscope_cuda::driver_version().map(|(major, minor)| (major * 1000 + minor * 10) as i32);
    answer(version, installed.unwrap_or(VERSION))
}

pub fn cudaSetDevice(number: i32) -> Status {
    if !is_device(number) {
        return note(status::INVALID_DEVICE);
    }
    acc_set_device_num(number, NVIDIA);
    status::SUCCESS
}

/// A kernel cannot reach another device's memory, as on a node whose GPUs have no link.
pub fn cudaDeviceCanAccessPeer(can: Out<i32>, number: i32, peer: i32) -> Status {
    if is_device(number) && is_device(peer) { answer(can, 0) } else { note(status::INVALID_DEVICE) }
}

pub fn cudaDeviceEnablePeerAccess(peer: i32, _flags: u32) -> Status {
    note(if is_device(peer) { status::PEER_ACCESS_UNSUPPORTED } else { status::INVALID_DEVICE })
}

pub fn cudaDeviceDisablePeerAccess(peer: i32) -> Status {
    note(if is_device(peer) { status::PEER_ACCESS_NOT_ENABLED } else { status::INVALID_DEVICE })
}

pub fn cudaGetDevice(number: Out<i32>) -> Status {
    cuda_call("cudaGetDevice", |runtime, _| give(number, runtime.device_number as i32))
}

pub fn cudaDeviceGetAttribute(value: Out<i32>, attribute: i32, number: i32) -> Status {
    describe("cudaDeviceGetAttribute", number, |runtime| give(value, runtime.attribute(attribute)?))
}

/// The first step of `cudaGetDeviceProperties`, which the header and the module finish. C pads with zeros, and
/// Fortran with blanks.
#[unsafe(no_mangle)]
extern "C" fn accscope_device_name(name: &mut u8, length: i32, padding: u8, number: i32) -> Status {
    describe("cudaGetDeviceProperties", number, |runtime| {
        // SAFETY: the header and the module pass a field and its length.
        let name = unsafe { std::slice::from_raw_parts_mut(name, length as usize) };
        name.fill(padding);
        name[..length as usize - 1]
            .iter_mut()
            .zip(runtime.device.info().name.bytes())
            .for_each(|(slot, byte)| *slot = byte);
        Ok(())
    })
}

/// 0 for an attribute that a newer driver has dropped.
#[unsafe(no_mangle)]
extern "C" fn accscope_device_property(attribute: i32) -> i64 {
    with_runtime(|runtime| match attribute {
        MEMORY_BYTES => Ok(runtime.device.info().memory_bytes as i64),
        _ => Ok(runtime.attribute(attribute).map_or(0, i64::from)),
    })
}

pub fn cudaMemGetInfo(free: Out<u64>, total: Out<u64>) -> Status {
    cuda_call("cudaMemGetInfo", |runtime, _| {
        give(free, if runtime.is_simulated() { runtime.free_bytes() } else { runtime.device.free_bytes() })?;
        give(total, runtime.device.info().memory_bytes)
    })
}

fn unknown_limit(limit: i32) -> Failure {
    Stop::unsupported(format!("accscope has the stack and heap limits of CUDA, but not limit {limit}")).into()
}

pub fn cudaDeviceSetLimit(limit: i32, bytes: u64) -> Status {
    let is_in_time = !has_started();
    if limit == HEAP_LIMIT && is_in_time {
        announce(|announced| announced.heap_bytes = Some(bytes));
    }
    cuda_call("cudaDeviceSetLimit", |runtime, _| match limit {
        HEAP_LIMIT if is_in_time || bytes <= runtime.settings.heap_size => Ok(()),
        HEAP_LIMIT => Err(Stop::unsupported(format!(
            "accscope sizes the device heap when the device starts; make cudaDeviceSetLimit the first call, or run \
             with --set heap-size={}",
            units::bytes(bytes).replace(' ', "")
        ))
        .into()),
        STACK_LIMIT => Ok(runtime.set_stack_bytes(bytes)?),
        _ => Err(unknown_limit(limit)),
    })
}

pub fn cudaDeviceGetLimit(bytes: Out<u64>, limit: i32) -> Status {
    cuda_call("cudaDeviceGetLimit", |runtime, _| match (limit, runtime.device.native()) {
        (HEAP_LIMIT, _) => give(bytes, runtime.settings.heap_size),
        (STACK_LIMIT, Some(gpu)) => give(bytes, gpu.stack_bytes()?),
        (STACK_LIMIT, None) => give(bytes, runtime.stack_bytes.unwrap_or(1 << 10)),
        _ => Err(unknown_limit(limit)),
    })
}

fn synchronize(name: &'static str) -> Status {
    crate::polling::until_empty(|runtime| Ok(runtime.queues.busy()));
    cuda_call(name, |runtime, call| {
        call.begin(runtime, QueueId::SYNC)?;
        Ok(runtime.wait(None, false)?)
    })
}

pub fn cudaDeviceSynchronize() -> Status {
    synchronize("cudaDeviceSynchronize")
}

pub fn cudaThreadSynchronize() -> Status {
    synchronize("cudaThreadSynchronize")
}

/// Frees what the program allocated itself. The context stays, since OpenACC lives in it too.
pub fn cudaDeviceReset() -> Status {
    cuda_call("cudaDeviceReset", |runtime, call| {
        call.begin(runtime, QueueId::SYNC)?;
        runtime.wait(None, true)?;
        let own = runtime.memory.blocks.keys().copied().filter(|&address| runtime.is_programs_block(address));
        Ok(own.collect::<Vec<_>>().into_iter().try_for_each(|address| runtime.free_block(address, QueueId::SYNC))?)
    })
}

/// A `CUdevice` is the device's number.
#[unsafe(no_mangle)]
extern "C" fn acc_get_current_cuda_device() -> u64 {
    take_announced();
    with_runtime(|runtime| Ok(crate::selection::gpu_of(runtime.device_number).into()))
}

/// Null on the simulator.
#[unsafe(no_mangle)]
extern "C" fn acc_get_current_cuda_context() -> u64 {
    take_announced();
    with_runtime(|runtime| Ok(runtime.device.native().map_or(0, |gpu| gpu.context_handle())))
}
