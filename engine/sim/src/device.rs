//! The simulator as a [`Device`].

use crate::copy::copy;
use crate::exec::Bench;
use crate::exec::atomic_counts::hottest_atomics;
use crate::exec::reach::Reaches;
use crate::exec::tally::MemoryWork;
use crate::heap::Heap;
use crate::host::HostMemory;
use crate::jit::Tiering;
use crate::launch::{Board, Running};
use crate::lines::{KernelTotals, Totals};
use crate::memory::{ARGUMENTS, BlockSet, Kind, Memory, Storage};
use crate::pool::Pool;
use crate::program::{FunctionId, Program, Symbol};
use crate::repeats::{Course, Repeats, find_inputs};
use crate::waiting::lock;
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
/// Remembered launches may take this, and half as much memory as the device has in use.
const SPARE_BYTES_FOR_REPEATS: u64 = 16 << 20;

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
    repeats: Repeats,
    repeated_launches: u64,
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
            repeats: Repeats::default(),
            repeated_launches: 0,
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

    /// Those that needed no counting or watching, since they made the accesses of an earlier one.
    pub fn repeated_launches(&self) -> u64 {
        self.repeated_launches
    }

    fn range(&mut self, address: DeviceAddress, bytes: u64, write: bool) -> Result<*mut u8> {
        if write {
            self.repeats.note_write(address);
        }
        if bytes == 0 {
            return Ok(std::ptr::dangling_mut());
        }
        self.memory
            .range(address, bytes)
            .ok_or_else(|| fault(FaultKind::BadAddress { address, bytes: bytes.try_into().unwrap_or(u32::MAX), write }))
    }

    fn place_arguments(&mut self, arguments: &Arguments) -> Result<()> {
        let mut bytes = arguments.placed_at(ARGUMENTS);
        bytes.resize(bytes.len().next_multiple_of(size_of::<u64>()), 0);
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

    fn run(&mut self, launch: &Launch, mut watch: Option<&mut dyn Watch>) -> Result<Launched> {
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
        let steering = kernel.steering.as_ref().filter(|_| host.is_none());
        let mut earlier = steering.and_then(|_| self.repeats.take(kernel, schedule, &self.memory));
        let is_repeat = earlier.as_mut().is_some_and(|earlier| {
            let on_all_threads = &mut |task: &(dyn Fn() + Sync)| self.pool.run_on_all(task);
            watch
                .as_mut()
                .is_none_or(|watch| earlier.pattern.as_mut().is_some_and(|it| watch.repeat(it, on_all_threads)))
        });
        let is_tried = steering.is_some() && earlier.is_none() && self.repeats.tries(kernel);
        if is_tried {
            watch.iter_mut().for_each(|watch| watch.expect_repeats());
            self.pool.runners().for_each(|runner| runner.bench.tally.reaches = Some(Reaches::default()));
        }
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
            watch: watch.as_deref().filter(|_| !is_repeat),
            is_repeat,
            timeout: self.options.timeout,
            started: Instant::now(),
            threads: self.pool.threads(),
            shared: Board::default(),
        };
        self.pool.run(&running);
        let marked = self.pool.runners().flat_map(|runner| runner.bench.tally.footprint.touched());
        let host_pages =
            host.as_ref().filter(|_| self.shares_host_memory).map_or_else(Vec::new, |host| host.pages(marked));
        let fault = running.finish();
        let totals = self.lines.entry(launch.kernel).or_default();
        lock(&self.heap).by_site.drain().for_each(|(site, calls)| totals.add_mallocs(site, calls));
        let (mut work, mut counted, course) = collect_counts(&mut self.pool, totals);
        let is_steered = |site| steering.is_some_and(|it| it.is_steered(site));
        if let Some(earlier) = earlier.as_ref().filter(|_| is_repeat) {
            let own = std::mem::replace(&mut counted, earlier.work.clone());
            counted.traffic.extend(own.traffic.into_iter().filter(|&(site, ..)| !is_steered(site)));
            self.repeated_launches += 1;
        }
        counted.add_to(&mut work);
        counted.traffic.iter().for_each(|&(site, _, traffic)| totals.add_traffic(site, traffic));
        counted.written.iter().for_each(|&block| self.repeats.note_write(block));
        if let Some(steering) = steering.filter(|_| is_tried && fault.is_none()) {
            counted.traffic.retain(|&(site, ..)| is_steered(site));
            earlier = find_inputs(steering, &course, &self.memory, &self.program.sites).and_then(|inputs| {
                let pattern = match watch {
                    Some(watch) => Some(watch.pattern()?),
                    None => None,
                };
                self.repeats.remember(schedule, (&course, inputs), counted, pattern, &self.memory)
            });
        }
        match earlier {
            Some(earlier) => self.repeats.keep(kernel, earlier, self.used_bytes / 2 + SPARE_BYTES_FOR_REPEATS),
            None if is_tried => self.repeats.give_up(kernel),
            None => {}
        }
        let mut launched = Launched { work: Some(work), host_pages, fault, ..Launched::default() };
        lock(&self.heap).end(&mut launched, schedule.vector_length)?;
        Ok(launched)
    }
}

/// Empties each thread's counts.
fn collect_counts(pool: &mut Pool, totals: &mut KernelTotals) -> (Work, MemoryWork, Course) {
    let (mut work, mut counted, mut course) = (Work::default(), MemoryWork::default(), Course::default());
    counted.hottest_atomics = hottest_atomics(pool.runners().map(|runner| &mut runner.bench.tally.atomics));
    for runner in pool.runners() {
        let Bench { visits, tally, .. } = &mut runner.bench;
        visits.drain_into(&mut work, |code, visits| {
            totals.add_visits(code, visits);
            tally.reaches.is_some().then(|| course.add_visits(code, visits));
        });
        tally.reaches.take().into_iter().for_each(|reaches| course.add_reaches(reaches));
        tally.drain_into(&mut work, &mut counted);
        // SAFETY: no storage is released during a launch.
        unsafe { tally.footprint.clear() };
    }
    counted.written.sort_unstable();
    counted.written.dedup();
    (work, counted, course)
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
        self.repeats.note_release(address);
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

    fn launch_watched(&mut self, _: QueueId, launch: &Launch, watch: &mut dyn Watch) -> Result<Launched> {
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

    fn storage_mut(&mut self, address: DeviceAddress) -> Option<*mut u8> {
        self.memory.range(address, 1).inspect(|_| self.repeats.note_loan(address))
    }
}
