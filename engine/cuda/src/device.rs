//! [`Device`] on a GPU: one stream for each queue, in the primary context that CUDA libraries also use.

use crate::arguments::{Patches, Slot, Update};
use crate::clock::Clock;
use crate::driver::{attribute, c_name, cu, device_handle, device_name, fault, function_named, is_done};
use crate::events::new_event;
use crate::globals;
use crate::heap::Heap;
use crate::link::{heap_users, kernel_names, link};
use crate::pages::Access;
use crate::pinning::Pinned;
use crate::staging::Staging;
use accscope_device::*;
use accscope_trace::{DeviceKind, Purpose, QueueId, Route, Span};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUfunction_attribute as FunctionAttribute};
use cudarc::driver::sys::{CUcontext, CUevent, CUfunction, CUmodule, CUstream};
use rustc_hash::{FxHashMap, FxHashSet};
use std::time::{Duration, Instant};

/// The driver takes an upload this small inside the call, faster than a buffer of ours.
const INLINE_UPLOAD_BYTES: u64 = 64 << 10;
/// For calls whose depth the driver cannot see, such as recursion. Its default is 1 KiB.
const STACK_BYTES: usize = 4 << 10;

struct Module {
    handle: CUmodule,
    heap_users: FxHashSet<&'static str>,
    texts: Vec<&'static str>,
    /// The same code with at most so many registers, for gangs that are too large for the first.
    lean_copies: FxHashMap<u32, CUmodule>,
}

#[derive(Clone, Copy)]
struct Function {
    handle: CUfunction,
    kernel: Kernel,
    /// The address of the heap's state, if the kernel can reach `malloc`.
    heap: Option<DeviceAddress>,
}

pub struct CudaDevice {
    info: DeviceInfo,
    pub(crate) handle: sys::CUdevice,
    pub(crate) context: CUcontext,
    timeout: Option<Duration>,
    times_work: bool,
    streams: Vec<CUstream>,
    ordering_event: CUevent,
    modules: Vec<Module>,
    functions: Vec<Function>,
    argument_slots: FxHashMap<(QueueId, KernelId), Slot>,
    clock: Clock,
    staging: Staging,
    pub(crate) pinned: Pinned,
    heap: Heap,
}

// SAFETY: driver handles belong to the context, not to a thread, and each entry makes the context current.
unsafe impl Send for CudaDevice {}

fn new_stream() -> Result<CUstream> {
    let mut stream = std::ptr::null_mut();
    cu!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
    Ok(stream)
}

fn function_attribute(function: CUfunction, attribute: FunctionAttribute) -> Result<u32> {
    let mut value = 0;
    cu!(cuFuncGetAttribute(&mut value, attribute, function)).map(|()| value as u32)
}

fn global_in(module: CUmodule, name: &str) -> Result<(DeviceAddress, u64)> {
    let (mut address, mut bytes, symbol) = (0, 0, c_name(name));
    cu!(cuModuleGetGlobal_v2(&mut address, &mut bytes, module, symbol.as_ptr()))?;
    Ok((address, bytes as u64))
}

impl CudaDevice {
    pub fn open(number: u32, options: Options) -> Result<CudaDevice> {
        let (handle, mut context, mut memory_bytes) = (device_handle(number)?, std::ptr::null_mut(), 0);
        cu!(cuDevicePrimaryCtxRetain(&mut context, handle))?;
        cu!(cuCtxSetCurrent(context))?;
        cu!(cuDeviceTotalMem_v2(&mut memory_bytes, handle))?;
        cu!(cuCtxSetLimit(sys::CUlimit::CU_LIMIT_STACK_SIZE, STACK_BYTES))?;
        let mut heap_bytes = 0;
        cu!(cuCtxGetLimit(&mut heap_bytes, sys::CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE))?;
        if heap_bytes as u64 != options.heap_bytes {
            cu!(cuCtxSetLimit(sys::CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE, options.heap_bytes as usize))?;
        }
        let read = |name| attribute(handle, name);
        let limits = Limits {
            multiprocessors: read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            gangs_per_multiprocessor: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
            registers_per_multiprocessor: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
            shared_bytes_per_multiprocessor: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
        };
        let stream = new_stream()?;
        Ok(CudaDevice {
            info: DeviceInfo {
                kind: DeviceKind::Cuda,
                name: device_name(number)?,
                memory_bytes: memory_bytes as u64,
                limits,
            },
            handle,
            context,
            timeout: options.timeout,
            times_work: true,
            streams: vec![stream],
            ordering_event: new_event(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?,
            modules: Vec::new(),
            functions: Vec::new(),
            argument_slots: FxHashMap::default(),
            clock: Clock::new(new_stream()?)?,
            staging: Staging::new(stream)?,
            pinned: Pinned::default(),
            heap: Heap::new(&options),
        })
    }

    /// For a run with no trace, which need not pay for timing. A time limit still does.
    pub fn stop_timing(&mut self) {
        self.times_work = self.timeout.is_some();
    }

    pub fn l2_bytes(&self) -> Result<u64> {
        attribute(self.handle, Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE).map(u64::from)
    }

    pub fn copy_engines(&self) -> Result<u32> {
        attribute(self.handle, Attribute::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)
    }

    pub(crate) fn make_current(&self) -> Result<()> {
        cu!(cuCtxSetCurrent(self.context))
    }

    /// The queue's stream, with the context made current for this thread.
    pub(crate) fn stream(&mut self, queue: QueueId) -> Result<CUstream> {
        self.make_current()?;
        while self.streams.len() <= usize::from(queue.0) {
            self.streams.push(new_stream()?);
        }
        Ok(self.streams[usize::from(queue.0)])
    }

    /// Times whatever `issue` puts on the queue's stream.
    pub(crate) fn timed(
        &mut self,
        queue: QueueId,
        issue: impl FnOnce(&mut Self, CUstream) -> Result<()>,
    ) -> Result<Option<Ticket>> {
        let stream = self.stream(queue)?;
        if !self.times_work {
            return issue(self, stream).map(|()| None);
        }
        let start = self.clock.start(stream)?;
        issue(self, stream)?;
        self.clock.finish(queue, stream, start).map(Some)
    }

    /// The host bytes have been read when this returns.
    fn upload_now(
        &mut self,
        queue: QueueId,
        stream: CUstream,
        to: DeviceAddress,
        from: usize,
        bytes: u64,
    ) -> Result<()> {
        // From a page that we have pinned, the driver would read later.
        if bytes <= INLINE_UPLOAD_BYTES && self.pinned.is_empty() {
            return cu!(cuMemcpyHtoDAsync_v2(to, from as *const _, bytes as usize, stream));
        }
        self.staging.upload(stream, to, from, bytes as usize, queue != QueueId::SYNC)
    }

    /// The block's address, and what the kernel must first change in it.
    fn place_arguments(&mut self, queue: QueueId, stream: CUstream, launch: &Launch) -> Result<(u64, Patches)> {
        let slot = self.argument_slots.entry((queue, launch.kernel)).or_default();
        match (slot.update(launch.arguments, launch.schedule)?, slot.address) {
            (Update::Patch(patches), address) => Ok((address, patches)),
            (Update::Upload(bytes), address) => {
                self.upload_now(queue, stream, address, bytes.as_ptr() as usize, bytes.len() as u64)?;
                Ok((address, Patches::default()))
            }
        }
    }

    /// Polls, so as to give up when no piece of the queue's work finishes within `timeout`.
    fn wait_at_most(&mut self, queue: QueueId, timeout: Duration) -> Result<()> {
        let (mut left, mut progressed) = (self.clock.poll(queue)?, Instant::now());
        while left > 0 {
            let now_left = self.clock.poll(queue)?;
            if now_left < left {
                (left, progressed) = (now_left, Instant::now());
            } else if progressed.elapsed() > timeout {
                return Err(fault(FaultKind::Other(format!(
                    "a kernel was still running after {timeout:?} (--timeout)"
                ))));
            }
        }
        Ok(())
    }

    fn add_function(&mut self, image: ImageId, module: CUmodule, name: &str) -> Result<Kernel> {
        let handle = function_named(module, name)?;
        let read = |attribute| function_attribute(handle, attribute);
        let kernel = Kernel {
            id: KernelId(self.functions.len() as u32),
            registers: read(FunctionAttribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            shared_bytes: read(FunctionAttribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            local_bytes: read(FunctionAttribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
        };
        let uses_heap = self.modules[image.0 as usize].heap_users.contains(name);
        let heap = uses_heap.then(|| global_in(module, "accscope_heap")).transpose()?.map(|it| it.0);
        self.functions.push(Function { handle, kernel, heap });
        Ok(kernel)
    }

    /// The driver limits the registers of all that it links, so the other kernels keep the first copy.
    fn lean_copy(&mut self, image: ImageId, most_registers: u32) -> Result<CUmodule> {
        let module = &mut self.modules[image.0 as usize];
        if let Some(&copy) = module.lean_copies.get(&most_registers) {
            return Ok(copy);
        }
        // The program's own code comes first. The libraries' private names may repeat.
        let share = |(at, text): (usize, &&str)| {
            let found =
                globals::names(text, at == 0).filter_map(|name| Some((name, global_in(module.handle, name).ok()?.0)));
            let addresses = FxHashMap::from_iter(found);
            globals::redirected(text, &|name| addresses.get(name).copied())
        };
        let texts = Vec::from_iter(module.texts.iter().enumerate().map(share));
        let heap = (!module.heap_users.is_empty()).then(|| self.heap.module());
        let copy = link(&Vec::from_iter(texts.iter().map(String::as_str)), heap, Some(most_registers))?;
        module.lean_copies.insert(most_registers, copy);
        Ok(copy)
    }

    fn wait_if_limited(&mut self, queue: QueueId) -> Result<()> {
        self.timeout.map_or(Ok(()), |timeout| self.wait_at_most(queue, timeout))
    }
}

impl Device for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn native(&mut self) -> Option<&mut dyn Native> {
        Some(self)
    }

    fn load(&mut self, modules: &[&'static str]) -> Result<ImageId> {
        self.make_current()?;
        let heap_users = heap_users(modules);
        let handle = link(modules, (!heap_users.is_empty()).then(|| self.heap.module()), None)?;
        // The driver loads a kernel when it is first asked about, which would be charged to its first launch.
        for name in kernel_names(modules) {
            function_attribute(function_named(handle, name)?, FunctionAttribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?;
        }
        if !heap_users.is_empty() {
            self.heap.prepare(handle, self.streams[0])?;
        }
        self.modules.push(Module { handle, heap_users, texts: modules.into(), lean_copies: FxHashMap::default() });
        Ok(ImageId(self.modules.len() as u32 - 1))
    }

    fn kernel(&mut self, image: ImageId, name: &str) -> Result<Kernel> {
        self.make_current()?;
        self.add_function(image, self.modules[image.0 as usize].handle, name)
    }

    fn kernel_for_gangs_of(&mut self, image: ImageId, name: &str, threads: u32) -> Result<Kernel> {
        let (kernel, most) = (self.kernel(image, name)?, self.info.limits.most_registers(threads));
        if kernel.registers <= most {
            return Ok(kernel);
        }
        let copy = self.lean_copy(image, most)?;
        self.add_function(image, copy, name)
    }

    fn global(&mut self, image: ImageId, name: &str) -> Result<(DeviceAddress, u64)> {
        self.make_current()?;
        global_in(self.modules[image.0 as usize].handle, name)
    }

    fn allocate(&mut self, bytes: u64, _purpose: Purpose) -> Result<DeviceAddress> {
        self.make_current()?;
        let mut address = 0;
        if bytes > self.info.memory_bytes {
            return Err(Error::OutOfMemory);
        }
        cu!(cuMemAlloc_v2(&mut address, bytes.max(1) as usize))?;
        Ok(address)
    }

    fn release(&mut self, address: DeviceAddress) -> Result<()> {
        self.make_current()?;
        // The driver may skip its own wait for a small block, which queued work could still be using.
        cu!(cuCtxSynchronize())?;
        cu!(cuMemFree_v2(address))
    }

    fn free_bytes(&mut self) -> u64 {
        let (mut free, mut total) = (0, 0);
        self.make_current().and_then(|()| cu!(cuMemGetInfo_v2(&mut free, &mut total))).map_or(0, |()| free as u64)
    }

    unsafe fn upload(
        &mut self,
        queue: QueueId,
        to: DeviceAddress,
        from: *const u8,
        bytes: u64,
        route: Route,
    ) -> Result<Option<Ticket>> {
        let host = from as usize..from as usize + bytes as usize;
        self.make_current()?;
        self.staging.deliver_to(host.start, host.len())?;
        let pieces = match route {
            Route::Pinned => self.pinned.pieces(host.clone()),
            Route::Pageable => vec![host.clone()],
            _ => {
                self.staging.touch(host.start, host.len(), Access::Read);
                return self.timed(queue, |device, stream| device.upload_now(queue, stream, to, host.start, bytes));
            }
        };
        self.timed(queue, |_, stream| {
            pieces.into_iter().try_for_each(|piece| {
                cu!(cuMemcpyHtoDAsync_v2(
                    to + (piece.start - host.start) as u64,
                    piece.start as *const _,
                    piece.len(),
                    stream
                ))
            })
        })
    }

    unsafe fn download(
        &mut self,
        queue: QueueId,
        to: *mut u8,
        from: DeviceAddress,
        bytes: u64,
        route: Route,
    ) -> Result<Option<Ticket>> {
        let host = to as usize..to as usize + bytes as usize;
        self.make_current()?;
        self.wait_if_limited(queue)?;
        self.staging.deliver_to(host.start, host.len())?;
        let pieces = match route {
            Route::Pinned => self.pinned.pieces(host.clone()),
            Route::Pageable => vec![host.clone()],
            _ => {
                self.staging.touch(host.start, host.len(), Access::Write);
                return self.timed(queue, |device, stream| {
                    device.staging.download(stream, host.start, from, host.len(), queue != QueueId::SYNC)?;
                    // Delivering now keeps a large copy's last step inside its own time, not in the wait's.
                    if queue == QueueId::SYNC && bytes > INLINE_UPLOAD_BYTES {
                        device.staging.deliver(stream)
                    } else {
                        Ok(())
                    }
                });
            }
        };
        self.timed(queue, |_, stream| {
            pieces.into_iter().try_for_each(|piece| {
                cu!(cuMemcpyDtoHAsync_v2(
                    piece.start as *mut _,
                    from + (piece.start - host.start) as u64,
                    piece.len(),
                    stream
                ))
            })
        })
    }

    fn copy(&mut self, queue: QueueId, to: DeviceAddress, from: DeviceAddress, bytes: u64) -> Result<Option<Ticket>> {
        self.timed(queue, |_, stream| cu!(cuMemcpyDtoDAsync_v2(to, from, bytes as usize, stream)))
    }

    fn fill(&mut self, queue: QueueId, to: DeviceAddress, value: u8, bytes: u64) -> Result<Option<Ticket>> {
        self.timed(queue, |_, stream| cu!(cuMemsetD8Async(to, value, bytes as usize, stream)))
    }

    fn launch(&mut self, queue: QueueId, launch: &Launch) -> Result<Launched> {
        let (Function { handle, kernel, heap }, schedule) = (self.functions[launch.kernel.0 as usize], launch.schedule);
        let (stream, watched) = (self.stream(queue)?, self.timeout.is_some());
        let (mut block, mut patches) = self.place_arguments(queue, stream, launch)?;
        if let Some(state) = heap {
            self.heap.before_launch(state, stream, schedule)?;
        }
        let started = self.times_work.then(|| self.clock.start_kernel(queue, stream, watched)).transpose()?;
        let mut stamp = started.as_ref().and_then(|started| started.stamp).map_or(0, |(_, address)| address);
        let mut parameters = [(&raw mut block).cast(), (&raw mut stamp).cast(), (&raw mut patches).cast()];
        let (gangs, lanes, workers, none) =
            (schedule.gangs, schedule.vector_length, schedule.workers, std::ptr::null_mut());
        cu!(cuLaunchKernel(handle, gangs, 1, 1, lanes, workers, 1, 0, stream, parameters.as_mut_ptr(), none))?;
        let ticket = started.map(|started| self.clock.finish(queue, stream, started)).transpose()?;
        let Some(state) = heap else { return Ok(Launched { ticket, ..Launched::default() }) };
        // The counters are one launch's own only if it runs alone.
        let waited = self.wait(queue);
        let resident =
            self.info.limits.resident_gangs(schedule.threads_per_gang(), kernel.registers, kernel.shared_bytes);
        Ok(Launched { ticket, ..self.heap.after_launch(state, waited, schedule, resident)? })
    }

    fn wait(&mut self, queue: QueueId) -> Result<()> {
        let stream = self.stream(queue)?;
        self.wait_if_limited(queue)?;
        self.staging.deliver(stream)?;
        cu!(cuStreamSynchronize(stream))?;
        self.clock.queue_drained(queue);
        self.staging.deliver_arrived()
    }

    fn is_idle(&mut self, queue: QueueId) -> Result<bool> {
        let stream = self.stream(queue)?;
        // SAFETY: streams are never destroyed.
        is_done("cuStreamQuery", unsafe { crate::library::call!(cuStreamQuery(stream)) })
    }

    fn order(&mut self, queue: QueueId, after: QueueId) -> Result<()> {
        let (waiting, awaited) = (self.stream(queue)?, self.stream(after)?);
        cu!(cuEventRecord(self.ordering_event, awaited))?;
        cu!(cuStreamWaitEvent(waiting, self.ordering_event, 0))
    }

    fn start_clock(&mut self) -> Result<Instant> {
        self.make_current()?;
        self.clock.restart()
    }

    fn take_completed(&mut self, extent: Collection, completed: &mut Vec<(Ticket, Span)>) {
        // After a fault the times are lost with the context, and the next wait reports the fault itself.
        if self.times_work {
            let _ = self.make_current().and_then(|()| self.clock.take_completed(extent, completed));
        }
    }
}
