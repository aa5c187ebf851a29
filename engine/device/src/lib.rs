//! The interface that the simulated and the CUDA device share. A device knows addresses, queues and PTX;
//! it knows nothing of OpenACC, variables or traces.

mod heap;
#[expect(unsafe_code)]
pub mod watch;

pub use heap::{heap_share, heap_size_for};

mod native;

pub use native::Native;

use accscope_trace::{DeviceKind, HeapUse, LineWork, Location, Purpose, QueueId, Route, Schedule, Span, Work};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub type DeviceAddress = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId(pub u32);

/// How much [`Device::take_completed`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    All,
    /// Enough to keep up with the program, without holding it up.
    Cheap,
}

/// Names queued work in [`Device::take_completed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub kind: DeviceKind,
    pub name: String,
    pub memory_bytes: u64,
    pub limits: Limits,
}

/// What decides how many gangs are resident at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    pub gangs_per_multiprocessor: u32,
    pub registers_per_multiprocessor: u32,
    pub shared_bytes_per_multiprocessor: u32,
}

impl Limits {
    /// For each thread of a gang. A multiprocessor deals its registers out in eights, and its warps in fours.
    pub fn most_registers(&self, threads_per_gang: u32) -> u32 {
        self.registers_per_multiprocessor / threads_per_gang.max(1).next_multiple_of(128) / 8 * 8
    }

    /// Gangs that the whole device holds at once.
    pub fn resident_gangs(&self, threads_per_gang: u32, registers: u32, shared_bytes: u32) -> u32 {
        self.scarcest(threads_per_gang, registers, shared_bytes).0.max(1) * self.multiprocessors
    }

    /// The gangs that one multiprocessor holds, and what it has too little of for more.
    pub fn scarcest(&self, threads_per_gang: u32, registers: u32, shared_bytes: u32) -> (u32, &'static str) {
        let threads = threads_per_gang.max(1).next_multiple_of(32);
        let limits = [
            (self.threads_per_multiprocessor / threads, "threads"),
            (self.gangs_per_multiprocessor, "gang slots"),
            (
                self.registers_per_multiprocessor / threads.saturating_mul(registers.max(1).next_multiple_of(8)),
                "registers",
            ),
            (self.shared_bytes_per_multiprocessor / shared_bytes.max(1), "shared memory"),
        ];
        limits.into_iter().min_by_key(|(gangs, _)| *gangs).unwrap_or_default()
    }
}

/// What both devices are opened with.
#[derive(Clone, Debug)]
pub struct Options {
    pub heap_bytes: u64,
    /// Serve device `malloc` from per-thread scratch that is reused, not from the heap.
    pub heap_as_scratch: bool,
    /// How long one kernel may run.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub id: KernelId,
    /// Per thread; an estimate on the simulator.
    pub registers: u32,
    pub shared_bytes: u32,
    pub local_bytes: u32,
}

/// The block that a kernel's one parameter points to. The device finds it a place, for this launch only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    pub bytes: Vec<u8>,
    /// Offsets of the 8-byte words that hold an offset into the block; the device adds the block's address.
    pub relocations: Vec<u32>,
}

impl Arguments {
    /// The bytes as they must lie at `address`.
    pub fn placed_at(&self, address: DeviceAddress) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &offset in &self.relocations {
            let word = bytes[offset as usize..].first_chunk_mut().expect("relocations lie inside the block");
            *word = u64::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
        }
        bytes
    }
}

pub struct Launch<'a> {
    pub kernel: KernelId,
    /// Gangs are blocks, workers `%tid.y` and vector lanes `%tid.x`.
    pub schedule: Schedule,
    pub arguments: &'a Arguments,
}

#[derive(Clone, Debug, Default)]
pub struct Launched {
    /// `None` from the simulator, whose work is done on return and timed by the model.
    pub ticket: Option<Ticket>,
    pub work: Option<Work>,
    pub heap: HeapUse,
    /// The scratch that served `malloc`, under [`Options::heap_as_scratch`].
    pub heap_scratch_bytes: u64,
    /// The 4 KiB pages of host memory that it touched, in order, where the simulator shares that memory.
    pub host_pages: Vec<u64>,
    /// Why the kernel stopped early. The counts cover what had run.
    pub fault: Option<Fault>,
}

/// A line of the device code as the trace spells it; `None` if it is not the user's.
pub type UsersLine<'a> = &'a dyn Fn(&Location) -> Option<Location>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The device call stack, innermost first, as far as line tables tell. Empty on a GPU.
    pub stack: Vec<Location>,
    /// Gang, worker and lane.
    pub thread: Option<[u32; 3]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Not inside one live allocation.
    BadAddress { address: u64, bytes: u32, write: bool },
    /// Outside the stack of its thread, or the shared memory of its gang.
    OutsidePrivate { write: bool },
    /// The heap cannot serve all the gangs that are resident together. `needed_bytes` runs from what the luckiest order
    /// takes to what any does. If it is not certain, the kernel has run to its end.
    HeapOverflow { request: u64, needed_bytes: RangeInclusive<u64>, is_certain: bool },
    /// The program's own fault, in words: a trap, a stack overflow, a stuck barrier, a time-out, the driver's error.
    Other(String),
    /// accscope's limit, in words, such as a PTX instruction that the simulator lacks.
    Unsupported(String),
}

impl FaultKind {
    pub fn is_only_a_risk(&self) -> bool {
        matches!(self, FaultKind::HeapOverflow { is_certain: false, .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the device is out of memory")]
    OutOfMemory,
    /// Device work went wrong. On a GPU this can come from any call after the guilty one.
    #[error("the device stopped: {:?}", .0.kind)]
    Fault(Box<Fault>),
    /// Not the program's fault.
    #[error("{0}")]
    Unsupported(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Queues come into being on first use. Work on one queue runs in order; queues are unordered but for `order`.
pub trait Device: Send {
    fn info(&self) -> &DeviceInfo;

    /// Links the PTX modules of one executable or shared library.
    fn load(&mut self, modules: &[&'static str]) -> Result<ImageId>;
    fn kernel(&mut self, image: ImageId, name: &str) -> Result<Kernel>;
    /// With few enough registers that a gang of so many threads fits a multiprocessor.
    fn kernel_for_gangs_of(&mut self, image: ImageId, name: &str, threads: u32) -> Result<Kernel> {
        let kernel = self.kernel(image, name)?;
        Ok(Kernel { registers: kernel.registers.min(self.info().limits.most_registers(threads)), ..kernel })
    }
    /// The address and size of a `.global` variable.
    fn global(&mut self, image: ImageId, name: &str) -> Result<(DeviceAddress, u64)>;

    /// The contents start unset. The address is a multiple of 256 and never looks like a host address.
    fn allocate(&mut self, bytes: u64, purpose: Purpose) -> Result<DeviceAddress>;
    fn release(&mut self, address: DeviceAddress) -> Result<()>;
    fn free_bytes(&mut self) -> u64;

    /// # Safety
    /// `from` must be readable for `bytes` until the queue has been waited for.
    #[expect(unsafe_code)]
    unsafe fn upload(
        &mut self,
        queue: QueueId,
        to: DeviceAddress,
        from: *const u8,
        bytes: u64,
        route: Route,
    ) -> Result<Option<Ticket>>;
    /// # Safety
    /// `to` must be writable for `bytes` until the queue has been waited for.
    #[expect(unsafe_code)]
    unsafe fn download(
        &mut self,
        queue: QueueId,
        to: *mut u8,
        from: DeviceAddress,
        bytes: u64,
        route: Route,
    ) -> Result<Option<Ticket>>;
    fn copy(&mut self, queue: QueueId, to: DeviceAddress, from: DeviceAddress, bytes: u64) -> Result<Option<Ticket>>;
    fn fill(&mut self, queue: QueueId, to: DeviceAddress, value: u8, bytes: u64) -> Result<Option<Ticket>>;
    fn launch(&mut self, queue: QueueId, launch: &Launch) -> Result<Launched>;

    /// Launches, and shows every access to `watch`. Only the simulator can.
    fn launch_watched(&mut self, queue: QueueId, launch: &Launch, _watch: &mut dyn watch::Watch) -> Result<Launched> {
        self.launch(queue, launch)
    }

    /// What each source line has cost in a kernel's launches so far, in order. Only the simulator counts it.
    fn work_by_line(&mut self, _kernel: KernelId, _users_line: UsersLine) -> Vec<LineWork> {
        Vec::new()
    }

    /// Where a byte of an allocation or `.global` variable lies in host memory, on the simulator. The rest of it
    /// follows in order, and stays there until it is released.
    fn storage(&mut self, _address: DeviceAddress) -> Option<*const u8> {
        None
    }

    /// Likewise, for a caller that may write there, then or later.
    fn storage_mut(&mut self, _address: DeviceAddress) -> Option<*mut u8> {
        None
    }

    /// Lets kernels use these pinned host bytes where they lie. A GPU does so by itself.
    fn map_host(&mut self, _host: u64, _bytes: u64) {}
    fn unmap_host(&mut self, _host: u64) {}

    /// `None` on the simulator.
    fn native(&mut self) -> Option<&mut dyn Native> {
        None
    }

    // The simulator finishes each piece of work before it returns, so the defaults below suit it.

    fn wait(&mut self, _queue: QueueId) -> Result<()> {
        Ok(())
    }

    fn is_idle(&mut self, _queue: QueueId) -> Result<bool> {
        Ok(true)
    }

    /// Later work on `queue` waits for the work now on `after`.
    fn order(&mut self, _queue: QueueId, _after: QueueId) -> Result<()> {
        Ok(())
    }

    /// Makes now the time 0 of measured spans, and returns it.
    fn start_clock(&mut self) -> Result<Instant> {
        Ok(Instant::now())
    }

    /// Appends measured spans of work that is known to have finished.
    fn take_completed(&mut self, _extent: Collection, _completed: &mut Vec<(Ticket, Span)>) {}
}
