//! What an instruction can reach while it runs.

use super::access_cache::AccessCaches;
use super::lanes::{Active, Mask};
use super::mailbox::Mailbox;
use super::paths::Registers;
use super::read_ahead::ReadAhead;
use super::row::Row;
use super::runs::Memos;
use super::step::{Flow, Op};
use super::tally::Tally;
use crate::launch::Running;
use crate::memory::{Block, Kind, Memory};
use crate::place::Place;
use accscope_device::FaultKind;
use accscope_device::watch::{InstructionId, Observer};

/// Working space for one instruction.
#[derive(Default)]
pub struct Spare {
    pub operands: [Row; 3],
    pub result: Row,
    pub addresses: Row,
    pub offsets: Row,
    /// Addresses as the checker sees them.
    pub shown: Row,
    pub runs: Memos,
    pub read_ahead: ReadAhead,
}

/// The group's stacks, interleaved: word `w` of lane `n` is word `w * lanes + n`.
#[derive(Clone, Copy)]
pub struct Stacks {
    pub host: *mut u8,
    /// Where the running function's frame starts and ends.
    pub base: u32,
    pub top: u32,
}

pub struct Stop {
    pub kind: FaultKind,
    pub site: InstructionId,
    pub lane: usize,
}

pub struct Context<'a, 'w> {
    pub active: Active,
    pub registers: &'a Registers,
    pub spare: &'a Spare,
    pub memory: &'a Memory,
    pub launch: &'a Running<'a>,
    pub tally: &'a mut Tally,
    pub mailbox: &'a mut Mailbox,
    pub caches: &'a mut AccessCaches,
    pub observer: Option<&'a mut (dyn Observer + 'w)>,
    /// The innermost call with a source line, outside the running function.
    pub caller: Option<InstructionId>,
    pub place: Place,
    pub shared: *mut u8,
    pub stacks: Stacks,
    /// The lanes that have not exited.
    pub alive: Mask,
    /// The same if the group is the whole gang, else none.
    pub whole_gang: Mask,
    /// One bit for each barrier at which other groups wait.
    pub busy_barriers: u32,
    /// The checker may have been shown something since the lanes last met.
    pub has_shown: bool,
    /// Every lower gang has finished.
    pub has_turn: bool,
    /// The lanes that took the branch which split them.
    pub taken: Mask,
    /// Polls of memory since the running lanes last achieved anything.
    pub polls: u32,
    /// The instructions after which the scheduler wants control back.
    pub budget: u32,
    pub stop: Option<Stop>,
}

impl Context<'_, '_> {
    const POLLS_OF_A_SPIN: u32 = 16;

    #[inline(always)]
    pub fn activate(&mut self, mask: Mask) {
        if self.active.mask != mask {
            self.active = Active::new(mask);
        }
    }

    /// The running lanes exit.
    pub fn finish_lanes(&mut self) {
        self.alive &= !self.active.mask;
        self.whole_gang &= !self.active.mask;
    }

    #[inline(always)]
    pub fn block(&self, address: u64, write: bool) -> Block {
        let block = self.memory.block(address);
        match (block.bytes, block.kind, self.launch.host) {
            (0, Kind::Local, _) => Block { bytes: self.stacks.top.into(), ..block },
            (0, _, Some(host)) => host.block(address, write).unwrap_or(block),
            _ => block,
        }
    }

    /// Where one lane finds an offset that `block` holds.
    #[inline(always)]
    pub fn place(&self, block: &Block, offset: u64, lane: usize) -> *mut u8 {
        let offset = offset as usize;
        match block.kind {
            Kind::Global | Kind::Fixed => block.host.wrapping_add(offset),
            Kind::Shared | Kind::Exchange => self.shared.wrapping_add(block.host.addr() + offset),
            Kind::Local => {
                self.stacks.host.wrapping_add((offset / 8 * self.place.lanes as usize + lane) * 8 + offset % 8)
            }
        }
    }

    /// The block of one lane's access, after checking its bounds and alignment.
    #[inline(always)]
    pub fn locate(&mut self, op: &Op, lane: usize, address: u64, bytes: u64, write: bool) -> Result<Block, Flow> {
        let block = self.block(address, write);
        if block.admit(address, bytes).is_some() {
            Ok(block)
        } else {
            Err(self.bad_access(op, lane, address, bytes, write))
        }
    }

    #[cold]
    pub fn bad_access(&mut self, op: &Op, lane: usize, address: u64, bytes: u64, write: bool) -> Flow {
        let block = self.block(address, write);
        let verb = if write { "write" } else { "read" };
        let kind = match block.kind {
            _ if block.holds(block.offset(address), bytes) => {
                FaultKind::Other(format!("a {verb} of {bytes} bytes at the misaligned address {address:#x}"))
            }
            Kind::Local | Kind::Shared | Kind::Exchange => FaultKind::OutsidePrivate { write },
            Kind::Global | Kind::Fixed => FaultKind::BadAddress { address, bytes: bytes as u32, write },
        };
        self.fail(kind, op.site, lane)
    }

    #[cold]
    pub fn fail(&mut self, kind: FaultKind, site: InstructionId, lane: usize) -> Flow {
        self.stop = Some(Stop { kind, site, lane });
        Flow::FAULT
    }

    /// Effects that other gangs or the user can see in order happen in gang order, so that runs repeat.
    pub fn take_turn(&self) -> Result<(), Flow> {
        if self.has_turn { Ok(()) } else { Err(Flow::SUSPEND) }
    }

    /// The lanes looked at memory and may be waiting for others to change it.
    pub fn poll(&mut self, weight: u32) {
        self.polls += weight;
        if self.is_spinning() {
            self.budget = 0;
        }
    }

    pub fn is_spinning(&self) -> bool {
        self.polls >= Self::POLLS_OF_A_SPIN
    }
}
