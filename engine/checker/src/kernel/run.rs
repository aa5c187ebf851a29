//! Accesses in compressed form. A loop's load or store usually moves by one step each time round, so the whole
//! loop is one [`Run`].

use super::mask::{each_bit, unbroken};
use crate::bytes::Bytes;
use accscope_device::watch::{InstructionId, mix};

pub use accscope_findings::AccessKind as Kind;

#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// Of the first thread, the first time. For a scattered access, its place in [`Log::scattered`].
    pub address: u64,
    /// From one thread to the next.
    pub stride: i64,
    /// From one time to the next.
    pub step: i64,
    /// Of the values written, by [`mix`].
    pub checksum: u64,
    pub repeats: u32,
    pub instruction: InstructionId,
    /// The nearest instruction that has a line in the user's source.
    pub place: InstructionId,
    /// Index in the observer's table of targets.
    pub target: u32,
    pub thread: u16,
    pub lanes: u8,
    pub width: u8,
    pub kind: Kind,
    pub is_scattered: bool,
    /// A read of bytes that this gang had written already.
    pub reads_own: bool,
    /// Left out of race checks: an atomic read, or accscope's own code.
    pub is_ordered: bool,
}

fn offset(address: u64, distance: i64, times: u64) -> u64 {
    address.wrapping_add((distance as u64).wrapping_mul(times))
}

/// The lowest address of `count` that lie `distance` apart.
fn lowest(address: u64, distance: i64, count: u64) -> u64 {
    offset(address, distance.min(0), count - 1)
}

/// The bytes between the lowest and the highest of `count` pieces.
pub fn hull(address: u64, distance: i64, count: u64, bytes: u64) -> Bytes {
    lowest(address, distance, count)..offset(address, distance.max(0), count - 1) + bytes
}

/// The least range that holds both.
#[inline(always)]
pub fn span(a: &Bytes, b: &Bytes) -> Bytes {
    a.start.min(b.start)..a.end.max(b.end)
}

/// Visits `count` pieces, as one where they touch.
#[inline(always)]
pub fn for_each_piece(address: u64, distance: i64, count: u64, bytes: u64, mut visit: impl FnMut(Bytes)) {
    if distance.unsigned_abs() <= bytes {
        return visit(hull(address, distance, count, bytes));
    }
    (0..count).map(|index| offset(address, distance, index)).for_each(|start| visit(start..start + bytes));
}

/// A scattered access's hull, and its mask from its first lane on.
const HEADER: usize = 4;

#[derive(Default)]
pub struct Log {
    pub runs: Vec<Run>,
    /// For each scattered access, a header and then the addresses of its lanes.
    scattered: Vec<u64>,
}

impl Log {
    pub fn clear(&mut self) {
        self.runs.clear();
        self.scattered.clear();
    }

    /// Roughly its size, in entries.
    pub fn weight(&self) -> usize {
        self.runs.len() + self.scattered.len() / 4
    }

    /// Returns what a run keeps as its address.
    #[inline]
    pub fn scatter(&mut self, mask: u128, addresses: &[u64], hull: Bytes) -> u64 {
        let (start, shifted) = (self.scattered.len(), mask >> mask.trailing_zeros());
        self.scattered.extend([hull.start, hull.end, shifted as u64, (shifted >> 64) as u64]);
        match unbroken(mask) {
            Some(lanes) => self.scattered.extend_from_slice(&addresses[lanes.start as usize..lanes.end as usize]),
            None => each_bit(mask, |lane| self.scattered.push(addresses[lane as usize])),
        }
        start as u64
    }

    fn entry(&self, run: &Run) -> &[u64] {
        &self.scattered[run.address as usize..][..HEADER + usize::from(run.lanes)]
    }

    /// Of a scattered run.
    pub fn addresses(&self, run: &Run) -> impl Iterator<Item = u64> {
        self.entry(run)[HEADER..].iter().copied()
    }

    pub fn copy_from(&mut self, other: &Log, run: &Run) {
        self.runs
            .push(Run { address: if run.is_scattered { self.scattered.len() as u64 } else { run.address }, ..*run });
        if run.is_scattered {
            self.scattered.extend_from_slice(other.entry(run));
        }
    }

    #[inline]
    pub fn hull(&self, run: &Run) -> Bytes {
        let width = u64::from(run.width);
        if run.is_scattered {
            return self.entry(run)[0]..self.entry(run)[1];
        }
        let once = hull(run.address, run.stride, run.lanes.into(), width);
        hull(once.start, run.step, run.repeats.into(), once.end - once.start)
    }

    /// Whether a run's bytes are all of its hull, as most are.
    #[inline]
    pub fn is_solid(run: &Run) -> bool {
        let (width, once) = (u64::from(run.width), run.stride.unsigned_abs() * u64::from(run.lanes - 1));
        !run.is_scattered
            && (run.lanes == 1 || run.stride.unsigned_abs() <= width)
            && run.step.unsigned_abs() <= once + width
    }

    /// Visits the bytes of a run in as few pieces as it can.
    pub fn for_each_range(&self, run: &Run, mut visit: impl FnMut(Bytes)) {
        let width = u64::from(run.width);
        if run.is_scattered {
            return self.addresses(run).for_each(|address| visit(address..address + width));
        }
        let mut axes = [(run.stride, u64::from(run.lanes)), (run.step, u64::from(run.repeats))];
        let [across, along] = axes.map(|(distance, count)| if count == 1 { 0 } else { distance.unsigned_abs() });
        if along < across {
            axes.reverse();
        }
        let [(inner, inner_count), (outer, outer_count)] = axes;
        if inner_count == 1 || inner.unsigned_abs() <= width {
            let piece = hull(run.address, inner, inner_count, width);
            return for_each_piece(piece.start, outer, outer_count, piece.end - piece.start, visit);
        }
        for index in 0..outer_count {
            for_each_piece(offset(run.address, outer, index), inner, inner_count, width, &mut visit);
        }
    }

    /// Visits the address and thread of each lane, the `time`th time round.
    pub fn for_each_lane(&self, run: &Run, time: u32, mut visit: impl FnMut(u64, u16)) {
        if run.is_scattered {
            let (mask, mut addresses) =
                (u128::from(self.entry(run)[3]) << 64 | u128::from(self.entry(run)[2]), self.addresses(run));
            return each_bit(mask, |lane| {
                visit(addresses.next().expect("one for each lane"), run.thread + lane as u16)
            });
        }
        let first = offset(run.address, run.step, time.into());
        (0..run.lanes).for_each(|lane| visit(offset(first, run.stride, lane.into()), run.thread + u16::from(lane)));
    }

    /// Whether memory still holds every value that a run wrote. Threads that write one place agree if this is true
    /// of them all. `storage` is how far the simulator's copy of the memory lies from its address.
    ///
    /// # Safety
    /// The run's memory must be live.
    pub unsafe fn values_remain(&self, run: &Run, storage: u64) -> bool {
        let checksum = (0..run.repeats).fold(0, |checksum, time| {
            let mut sum = 0u64;
            self.for_each_lane(run, time, |address, _| {
                let (from, mut value) = (address.wrapping_add(storage) as *const u8, [0; 8]);
                // SAFETY: the simulator checked this access, and the caller that the memory is still there.
                unsafe { from.copy_to_nonoverlapping(value.as_mut_ptr(), run.width.into()) };
                sum = sum.wrapping_add(u64::from_le_bytes(value));
            });
            mix(checksum, sum)
        });
        checksum == run.checksum
    }
}
