//! What the simulator shows to a checker while a kernel runs.
//!
//! The simulator speaks once per instruction and run of lanes, in addresses, and only of accesses that passed its
//! bounds check. What never changes about an instruction is asked for once, through [`Code`].

use crate::DeviceAddress;
use accscope_trace::Location;
use std::ops::Range;

/// The most lanes in one step.
pub const LANES: usize = 128;

/// A load, store, atomic or call in the loaded code. Numbers are dense, and keep their meaning for the device's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstructionId(pub u32);

pub trait Code: Sync {
    fn describe(&self, instruction: InstructionId) -> Instruction;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub operation: Operation,
    /// Bytes per lane: 1, 2, 4 or 8. Each part of a vector access is an instruction of its own.
    pub width: u32,
    /// `None` in libraries, which have no line tables.
    pub location: Option<Location>,
    /// The PTX function that holds it.
    pub function: String,
    /// A load whose value a compare-and-swap expects. GCC gives it no line of its own.
    pub feeds_swap: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `used`: the value can reach arithmetic, a comparison, an address or a call. It is not used if it only flows to
    /// stores, by way of `mov`, `selp`, `shfl`, `and`, `or` and `cvt` between integers.
    Load {
        used: bool,
    },
    Store(Source),
    Atomic,
    Call,
}

/// Where a stored value comes from, so that unset bytes stay unset when they are copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Anything else. Always safe to say.
    Computed,
    /// The register's only definition, through `mov` and `cvt` between integers, is this load.
    Load(InstructionId),
    /// GCC's loop at a fork, which copies the first thread's frame to the others.
    Broadcast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Allocations, `.global` variables and heap blocks, by device address.
    Global,
    /// Gang-private variables, by offset in the gang's shared memory. GCC's own buffers (`__oacc_bcast`,
    /// `__worker_red`, `__vector_red`) are not shown.
    Shared,
    /// By offset in each thread's own stack.
    Local,
}

/// The active lanes of a step, of which there is at least one, and their addresses.
#[derive(Clone, Copy, Debug)]
pub enum Lanes<'a> {
    /// Lane `first + n` is at `address + n * stride`. The stride is 0 for one address, and the width for contiguous
    /// ones. Much cheaper to check than the same addresses scattered.
    Run { first: u32, count: u32, address: u64, stride: i64 },
    /// Indexed by lane, with the least and the greatest.
    Scattered { mask: u128, addresses: &'a [u64], lowest: u64, highest: u64 },
}

/// What a store writes: the low bytes of each lane's value, indexed by lane.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// Also for loads and atomics, where it is ignored.
    Same(u64),
    Narrow(&'a [u32]),
    Wide(&'a [u64]),
}

/// One execution of an instruction may come as several accesses, each for some of its lanes. In a block that a launch
/// reaches only by atomics, an instruction may be shown at each address just once.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub instruction: InstructionId,
    /// The innermost call in progress that has a source line. It places accesses inside `memcpy` and its kin.
    pub caller: Option<InstructionId>,
    pub space: Space,
    /// `%tid.y * %ntid.x + %tid.x` of the step's lane 0.
    pub thread: u32,
    pub lanes: Lanes<'a>,
    pub values: Values<'a>,
}

/// Adds one execution's sum of stored values to a checksum.
#[inline(always)]
pub fn mix(checksum: u64, sum: u64) -> u64 {
    checksum.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(sum)
}

/// All of a checker's work for the steps of a sequential loop through one page, where a call would cost too much.
#[derive(Clone, Copy)]
pub struct InlineCheck {
    /// A bit for each byte of the page that the gang has written.
    written: *mut u64,
    reads_own: bool,
    checksum: u64,
}

impl InlineCheck {
    pub const PAGE: u64 = 4096;
    pub const MOST_STEPS: u32 = 4096;
    // Where its fields lie, for machine code that does as its methods do.
    pub const WRITTEN: usize = std::mem::offset_of!(Self, written);
    pub const READS_OWN: usize = std::mem::offset_of!(Self, reads_own);
    pub const CHECKSUM: usize = std::mem::offset_of!(Self, checksum);

    /// # Safety
    /// `written` has a bit for each byte of a page, and no other thread uses it, for as long as the inline check is used.
    pub unsafe fn new(written: *mut u64, reads_own: bool, checksum: u64) -> Self {
        Self { written, reads_own, checksum }
    }

    /// The eight bits around an aligned access, and those of them that are its own.
    #[inline(always)]
    fn bits(&self, address: u64, width: u64) -> (*mut u8, u8) {
        let index = (address % Self::PAGE / 8) as usize ^ if cfg!(target_endian = "big") { 7 } else { 0 };
        (self.written.cast::<u8>().wrapping_add(index), (u8::MAX >> (8 - width)) << (address % 8 / width * width))
    }

    /// Whether a load is like those before it: of the gang's own values, or not. If not, it must be shown.
    #[inline(always)]
    pub fn admits_load(&self, address: u64, width: u64) -> bool {
        let (written, bits) = self.bits(address, width);
        // SAFETY: the conditions of `new`.
        (unsafe { *written } & bits == bits) == self.reads_own
    }

    #[inline(always)]
    pub fn note_store(&mut self, address: u64, width: u64, value: u64) {
        let (written, bits) = self.bits(address, width);
        // SAFETY: the conditions of `new`.
        unsafe { *written |= bits };
        self.checksum = mix(self.checksum, value);
    }

    pub fn checksum(&self) -> u64 {
        self.checksum
    }
}

/// Watches one launch.
pub trait Watch: Sync {
    /// One for each host thread. Each is dropped after every gang of the launch has ended, and before the launch returns.
    fn observer<'a>(&'a self, code: &'a dyn Code) -> Box<dyn Observer + 'a>;

    /// Before the launch: `pattern` will be asked for.
    fn expect_repeats(&mut self) {}

    /// After it: what `repeat` needs. `None` if a launch with the same accesses would have to be watched as well.
    fn pattern(&mut self) -> Option<Pattern> {
        None
    }

    /// The launch will make the accesses of the one that had this pattern. Returns whether they are taken as seen.
    fn repeat(&mut self, _pattern: &mut Pattern, _on_all_threads: OnAllThreads) -> bool {
        false
    }
}

/// What a [`Watch`] keeps of a launch.
pub struct Pattern {
    pub contents: Box<dyn std::any::Any + Send>,
    /// The memory that it takes.
    pub bytes: u64,
    /// In order, since the watcher last took them.
    pub moves: Vec<Move>,
}

/// A block has been released, and the launch reaches a new one of the same size in its place.
#[derive(Clone, Copy)]
pub struct Move {
    pub from: DeviceAddress,
    pub to: DeviceAddress,
}

/// Runs a task on the calling thread, and on any others that are free.
pub type OnAllThreads<'a> = &'a mut dyn FnMut(&(dyn Fn() + Sync));

/// Sees one gang at a time. The threads of a gang may interleave in any way.
pub trait Observer {
    /// `shared` is where offset 0 of [`Space::Shared`] lies in host memory, until the gang ends.
    fn begin_gang(&mut self, gang: u32, shared: *const u8, shared_bytes: u32);
    /// Called before memory changes. Returns whether the inline checks that are out, and the bytes that
    /// `read_constant` has returned, still hold.
    fn access(&mut self, access: &Access) -> bool;
    /// Offers loads from a global block that nothing writes during the launch, by the bytes from their least to their
    /// greatest. They are taken if none could be a defect, and otherwise come to `access` as well. Returns the bytes
    /// around them of which the same holds: at least their pages, as far as the block goes.
    fn read_constant(&mut self, instruction: InstructionId, bytes: Range<u64>) -> Option<Range<u64>>;
    /// Once `read_constant` has taken a load, the instruction's later loads from the bytes that it returned need not be
    /// offered, until `access` returns false. This gives the bytes from their least to their greatest, within one block.
    fn read_unoffered(&mut self, instruction: InstructionId, bytes: Range<u64>);

    /// The instruction's last access was by lanes without gaps, all at `address`, and `step` bytes from the one
    /// before. With an inline check, the same lanes may go on by such steps, as far as the page goes, without being shown.
    fn start_inline_check(&mut self, instruction: InstructionId, address: u64, step: i64) -> Option<InlineCheck>;
    /// Ends an inline check. That comes before the instruction's next `access`, and before any call below but `frame`.
    fn finish_inline_check(&mut self, instruction: InstructionId, inline_check: &InlineCheck, steps: u32);
    /// The gang pauses, and others may begin.
    fn set_aside(&mut self);
    /// Goes back to the gang that has been aside the longest.
    fn resume(&mut self);
    /// Every thread of the gang has reached barrier 0.
    fn barrier(&mut self);
    /// Every lane of one worker has met: at a barrier other than 0 or, where a worker is a single warp, at
    /// `bar.warp.sync`, a shuffle, or GCC's `// forked` and `// joining` marks.
    fn worker_barrier(&mut self, worker: u32);
    /// A kernel or function starts, or `alloca` runs: these bytes of [`Space::Local`] are unset.
    fn frame(&mut self, thread: u32, mask: u128, offset: u32, bytes: u32);
    /// One lane's `malloc` succeeded. `storage` is where the block lies in host memory, until it is freed.
    fn malloc(&mut self, address: DeviceAddress, bytes: u64, storage: *const u8, call: Option<InstructionId>);
    /// Called before the block goes.
    fn free(&mut self, address: DeviceAddress);
    /// Also after a fault.
    fn end_gang(&mut self);
}
