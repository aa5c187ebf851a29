//! A checker that holds the simulator to its promises, and keeps what it is shown.

use accscope_device::watch::{Access, Code, InlineCheck, InstructionId, Lanes, Observer, Watch};
use std::ops::Range;
use std::sync::Mutex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sight {
    /// The thread and the address.
    Access(InstructionId, u32, u64),
    /// How the accesses that follow were given: with the stride of a run, or scattered.
    Request(Option<i64>),
    /// An offer of constant bytes, which it declines.
    Constant(Range<u64>),
    /// Of one worker, or of the gang. One that follows another orders nothing more, and is left out.
    Barrier(Option<u32>),
}

#[derive(Default)]
pub struct Witness(Mutex<Vec<Sight>>);

impl Witness {
    pub fn sights(self) -> Vec<Sight> {
        self.0.into_inner().unwrap()
    }

    fn note(&self, sight: Sight) {
        let mut sights = self.0.lock().unwrap();
        let mut barriers = sights.iter().rev().take_while(|earlier| matches!(earlier, Sight::Barrier(_)));
        if !barriers.any(|earlier| *earlier == sight) {
            sights.push(sight);
        }
    }
}

struct Seen<'a>(&'a Witness, &'a dyn Code);

impl Watch for Witness {
    fn observer<'a>(&'a self, code: &'a dyn Code) -> Box<dyn Observer + 'a> {
        Box::new(Seen(self, code))
    }
}

impl Observer for Seen<'_> {
    fn access(&mut self, access: &Access) -> bool {
        let width = u64::from(self.1.describe(access.instruction).width);
        let note = |lane: u32, address: u64| {
            assert!(width.is_power_of_two() && address.is_multiple_of(width));
            self.0.note(Sight::Access(access.instruction, access.thread + lane, address));
        };
        self.0.note(Sight::Request(if let Lanes::Run { stride, .. } = access.lanes { Some(stride) } else { None }));
        match access.lanes {
            Lanes::Run { first, count, address, stride } => {
                (0..count).for_each(|n| note(first + n, address.wrapping_add_signed(stride.wrapping_mul(n.into()))))
            }
            Lanes::Scattered { mask, addresses, .. } => (0..u128::BITS)
                .filter(|lane| mask >> lane & 1 != 0)
                .for_each(|lane| note(lane, addresses[lane as usize])),
        }
        true
    }
    fn read_constant(&mut self, _: InstructionId, bytes: Range<u64>) -> Option<Range<u64>> {
        self.0.note(Sight::Constant(bytes));
        None
    }
    fn read_unoffered(&mut self, _: InstructionId, _: Range<u64>) {
        unreachable!("it takes no offers")
    }
    fn barrier(&mut self) {
        self.0.note(Sight::Barrier(None));
    }
    fn worker_barrier(&mut self, worker: u32) {
        self.0.note(Sight::Barrier(Some(worker)));
    }
    fn start_inline_check(&mut self, _: InstructionId, _: u64, _: i64) -> Option<InlineCheck> {
        None
    }
    fn finish_inline_check(&mut self, _: InstructionId, _: &InlineCheck, _: u32) {}
    fn set_aside(&mut self) {}
    fn resume(&mut self) {}
    fn begin_gang(&mut self, _: u32, _: *const u8, _: u32) {}
    fn frame(&mut self, _: u32, _: u128, _: u32, _: u32) {}
    fn malloc(&mut self, _: u64, _: u64, _: *const u8, _: Option<InstructionId>) {}
    fn free(&mut self, _: u64) {}
    fn end_gang(&mut self) {}
}
