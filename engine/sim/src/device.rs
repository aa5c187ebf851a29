//! The simulator as a [`Device`].

use crate::copy::copy;
use crate::exec::atomic_counts::hottest_atomics;
use crate::heap::Heap;
use crate::host::HostMemory;
use crate::jit::Tiering;
use crate::launch::{Board, Running, lock};
use crate::lines::Totals;
use crate::memory::{ARGUMENTS, BlockSet, Kind, Memory, Storage};
use crate::pool::Pool;
use crate::program::{FunctionId, Program, Symbol};
use accscope_device::watch::Watch;
use accscope_device::{
    Arguments, Device, DeviceAddress, DeviceInfo, Error, Fault, FaultKind, ImageId, Kernel, KernelId, Launch, Launched,
    Options, Result, Ticket, UsersLine,
};
use accscope_trace::{LineWork, Purpose, QueueId, Route, Work};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

/// CUDA's limits on a launch.
const MOST_THREADS_PER_GANG: u32 = 1024;
const MOST_GANGS: u32 = i32::MAX as u32;
/// A GPU hands out memory in pieces of this size.
const GRANULE: u64 = 256;

pub struct SimDevice {
    info: DeviceInfo,
    options: Options,
    used_bytes: u64,
    memory: Memory,
    program: Program,
    heap: Mutex<Heap>,
    /// The argument block's storage and capacity.
    arguments: Option<(Storage, u64)>,
    pool: Pool,
    lines: Totals,
    shares_host_memory: bool,
    /// The bytes of each pinned range of host memory.
    pinned: BTreeMap<u64, u64>,
}

impl SimDevice {
    /// Gangs run on up to `threads` host threads, the caller's included.
    pub fn new(info: DeviceInfo, options: Options, threads: usize) -> Self {
        let used_bytes = if options.heap_as_scratch { 0 } else { options.heap_bytes };
        let (memory, heap) = (Memory::new(), Mutex::new(Heap::new(&options)));
        Self {
            info,
            options,
            used_bytes,
            memory,
            program: Program::default(),
            heap,
            arguments: None,
            pool: Pool::new(threads),
            lines: Totals::default(),
            shares_host_memory: false,
            pinned: BTreeMap::new(),
        }
    }

    /// For a process that has opened this many devices already.
    pub fn follow_devices(&mut self, count: usize) {
        self.memory.follow_devices(count);
    }

    /// Lets kernels use host addresses, as managed memory does. Each launch then reports the pages that it touched.
    pub fn share_host_memory(&mut self) {
        self.shares_host_memory = true;
    }

    /// For tests, which compare the tiers. It must come before any kernel is loaded.
    pub fn set_tiering(&mut self, tiering: Tiering) {
        self.program.tiering = tiering;
    }

    /// About how many instructions have run as machine code, each counted once for all its lanes.
    pub fn compiled_instructions(&mut self) -> u64 {
        self.pool.runners().map(|runner| runner.bench.tally.compiled_instructions).sum()
    }

    fn range(&self, address: DeviceAddress, bytes: u64, write: bool) -> Result<*mut u8> {
        if bytes == 0 {
            return Ok(std::ptr::dangling_mut());
        }
        self.memory
            .range(address, bytes)
            .ok_or_else(|| fault(FaultKind::BadAddress { address, bytes: bytes.try_into().unwrap_or(u32::MAX), write }))
    }

    fn place_arguments(&mut self, arguments: &Arguments) -> Result<()> {
        let bytes = arguments.placed_at(ARGUMENTS);
        let size = bytes.len() as u64;
        let (storage, capacity) = match &mut self.arguments {
            Some(room) if room.1 >= size => room,
            room => room.insert((Storage::for_block(2 * size).ok_or(Error::OutOfMemory)?, 2 * size)),
        };
        // SAFETY: the storage has room.
        unsafe { storage.host().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.memory.bind(ARGUMENTS, storage.block(size, *capacity, Kind::Fixed));
        Ok(())
    }

    fn run(&mut self, launch: &Launch, watch: Option<&dyn Watch>) -> Result<Launched> {
        let (schedule, threads) = (launch.schedule, launch.schedule.threads_per_gang());
        if !(1..=MOST_GANGS).contains(&schedule.gangs) || !(1..=MOST_THREADS_PER_GANG).contains(&threads) {
            return Err(Error::Unsupported(format!(
                "cannot launch {} gangs of {threads} threads: a GPU takes 1 to {MOST_GANGS} gangs of 1 to {MOST_THREADS_PER_GANG}",
                schedule.gangs
            )));
        }
        self.place_arguments(launch.arguments)?;
        let free_bytes = self.free_bytes();
        let kernel = self.program.code(FunctionId(launch.kernel.0));
        let resident = self.info.limits.resident_gangs(threads, kernel.registers, kernel.shared_bytes);
        lock(&self.heap).begin(resident, free_bytes);
        let host = match self.shares_host_memory {
            true => Some(HostMemory::default()),
            false => (!self.pinned.is_empty()).then(|| HostMemory::within(&self.pinned)),
        };
        let written = match self.shares_host_memory {
            true => BlockSet::ALL,
            false => kernel.pointers.writing.blocks(&self.memory, host.is_some(), None),
        };
        let running = Running {
            written,
            not_only_atomic: kernel.pointers.plain.blocks(&self.memory, host.is_some(), Some(written)),
            host: host.as_ref(),
            schedule,
            neighbours: resident.min(schedule.gangs).div_ceil(self.info.limits.multiprocessors.max(1)),
            kernel,
            program: &self.program,
            memory: &self.memory,
            heap: &self.heap,
            watch,
            timeout: self.options.timeout,
            started: Instant::now(),
            threads: self.pool.threads(),
            shared: Board::default(),
        };
        self.pool.run(&running);
        let marked = self.pool.runners().flat_map(|runner| runner.bench.tally.footprint.touched());
        let host_pages =
            host.as_ref().filter(|_| self.shares_host_memory).map_or_else(Vec::new, |host| host.pages(marked));
        let (hottest_atomic, hottest_atomic_line) =
            hottest_atomics(self.pool.runners().map(|runner| &mut runner.bench.tally.atomics));
        let mut work = Work { hottest_atomic, hottest_atomic_line, ..Work::default() };
        let totals = self.lines.entry(launch.kernel).or_default();
        lock(&self.heap).by_site.drain().for_each(|(site, calls)| totals.add_mallocs(site, calls));
        for runner in self.pool.runners() {
            runner.bench.visits.drain_into(&mut work, |code, visits| totals.add_visits(code, visits));
            runner.bench.tally.drain_traffic(|site, traffic| totals.add_traffic(site, traffic));
            runner.bench.tally.drain_into(&mut work);
            // SAFETY: no storage is released during a launch.
            unsafe { runner.bench.tally.footprint.clear() };
        }
        let mut launched = Launched { work: Some(work), host_pages, fault: running.finish(), ..Launched::default() };
        lock(&self.heap).end(&mut launched, schedule.vector_length)?;
        Ok(launched)
    }
}

fn fault(kind: FaultKind) -> Error {
    Error::Fault(Box::new(Fault { kind, stack: Vec::new(), thread: None }))
}

impl Device for SimDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn load(&mut self, modules: &[&'static str]) -> Result<ImageId> {
        let _arithmetic = crate::float_mode::Standard::enter();
        self.program.link(modules, &self.memory)
    }

    fn kernel(&mut self, image: ImageId, name: &str) -> Result<Kernel> {
        let _arithmetic = crate::float_mode::Standard::enter();
        match self.program.find(image, name) {
            Some(Symbol::Function(id)) if self.program.definition(id).is_some_and(|found| found.syntax.is_kernel) => {
                let code = self.program.code(id);
                Ok(Kernel {
                    id: KernelId(id.0),
                    registers: code.registers,
                    shared_bytes: code.shared_bytes,
                    local_bytes: code.stack_bytes,
                })
            }
            _ => Err(Error::Unsupported(format!("the device code has no kernel `{name}`"))),
        }
    }

    fn global(&mut self, image: ImageId, name: &str) -> Result<(DeviceAddress, u64)> {
        match self.program.find(image, name) {
            Some(Symbol::Variable { address, bytes, kind, .. }) if kind.is_global() => Ok((address, bytes)),
            _ => Err(Error::Unsupported(format!("the device code has no variable `{name}`"))),
        }
    }

    fn allocate(&mut self, bytes: u64, _purpose: Purpose) -> Result<DeviceAddress> {
        let charged = bytes.checked_next_multiple_of(GRANULE).filter(|&charged| charged <= self.free_bytes());
        let charged = charged.ok_or(Error::OutOfMemory)?;
        let address = self.memory.allocate(bytes, Kind::Global)?;
        self.used_bytes += charged;
        Ok(address)
    }

    fn release(&mut self, address: DeviceAddress) -> Result<()> {
        if !self.memory.is_allocation(address) {
            return Err(fault(FaultKind::Other(format!(
                "a release of {address:#x}, which is not a live device allocation"
            ))));
        }
        self.used_bytes = self.used_bytes.saturating_sub(self.memory.block(address).bytes.next_multiple_of(GRANULE));
        self.memory.remove(address);
        Ok(())
    }

    fn free_bytes(&mut self) -> u64 {
        self.info.memory_bytes.saturating_sub(self.used_bytes)
    }

    unsafe fn upload(
        &mut self,
        _: QueueId,
        to: DeviceAddress,
        from: *const u8,
        bytes: u64,
        _: Route,
    ) -> Result<Option<Ticket>> {
        // SAFETY: `range` checks the device side, and the caller answers for the host's.
        unsafe { copy(from, self.range(to, bytes, true)?, bytes as usize, &mut self.pool) };
        Ok(None)
    }

    unsafe fn download(
        &mut self,
        _: QueueId,
        to: *mut u8,
        from: DeviceAddress,
        bytes: u64,
        _: Route,
    ) -> Result<Option<Ticket>> {
        // SAFETY: as in `upload`.
        unsafe { copy(self.range(from, bytes, false)?, to, bytes as usize, &mut self.pool) };
        Ok(None)
    }

    fn copy(&mut self, _: QueueId, to: DeviceAddress, from: DeviceAddress, bytes: u64) -> Result<Option<Ticket>> {
        // SAFETY: `range` checks both sides.
        unsafe { self.range(from, bytes, false)?.copy_to(self.range(to, bytes, true)?, bytes as usize) };
        Ok(None)
    }

    fn fill(&mut self, _: QueueId, to: DeviceAddress, value: u8, bytes: u64) -> Result<Option<Ticket>> {
        // SAFETY: `range` checks the bounds.
        unsafe { self.range(to, bytes, true)?.write_bytes(value, bytes as usize) };
        Ok(None)
    }

    fn launch(&mut self, _: QueueId, launch: &Launch) -> Result<Launched> {
        self.run(launch, None)
    }

    fn launch_watched(&mut self, _: QueueId, launch: &Launch, watch: &dyn Watch) -> Result<Launched> {
        self.run(launch, Some(watch))
    }

    fn work_by_line(&mut self, kernel: KernelId, users_line: UsersLine) -> Vec<LineWork> {
        self.lines.get(&kernel).map(|totals| totals.lines(&self.program.sites, users_line)).unwrap_or_default()
    }

    fn map_host(&mut self, host: u64, bytes: u64) {
        self.pinned.insert(host, bytes);
    }

    fn unmap_host(&mut self, host: u64) {
        self.pinned.remove(&host);
    }

    fn storage(&mut self, address: DeviceAddress) -> Option<*const u8> {
        self.memory.range(address, 1).map(<*mut u8>::cast_const)
    }
}
