//! Turns a PTX function into threaded code.
//!
//! Work is counted from the PTX as it was written, per block, so nothing that is optimised here shows in the counts.

mod arithmetic;
mod calls;
mod conversion;
mod divergence;
mod emit;
mod folding;
mod fusion;
mod ir;
mod layout;
mod liveness;
mod lower;
mod movement;
mod neutering;
mod null_tests;
mod operands;
mod pointers;
mod provenance;
mod slots;
mod small_atomics;
mod steering;

mod unrolling;
mod warp;

use crate::exec::Typed;
use crate::exec::lanes::{Mask, Value};
use crate::exec::step::Op;
use crate::exec::tally::Cost;

use crate::program::{Definition, FunctionId, Program};

use accscope_device::watch::InstructionId;
use std::ops::Range;

pub use ir::{Callee, Category, Counts, Form};
pub use neutering::Leaders;
pub use pointers::KernelPointers;
pub use steering::Steering;

pub type Exit = ir::Exit<Typed>;

pub struct Code {
    /// The function's number.
    pub number: usize,
    pub ops: Vec<Op>,
    /// By op.
    pub signatures: Vec<Signature>,

    pub blocks: Vec<Block>,
    pub details: Vec<BlockDetail>,
    /// The last block, if the function returns.
    pub return_block: Option<u32>,
    /// The slots that instructions write. The constants follow them.
    pub variables: usize,
    pub constants: Vec<Value>,
    /// `None` for a parameter that is never read.
    pub parameters: Vec<Option<Typed>>,
    /// It has instructions that wait for lower gangs.
    pub takes_turns: bool,
    /// All its atomics add integers of one width, and no result of one is used.
    pub only_adds: bool,
    /// It calls functions that were not inlined, which may have some.
    pub has_calls: bool,

    pub leaders: Leaders,
    pub exchanges: ir::Exchanges,
    pub pointers: KernelPointers,
    /// Of a kernel whose launches can repeat each other.
    pub steering: Option<Steering>,
    pub stack_bytes: u32,
    pub shared_bytes: u32,
    /// An estimate of what the driver's compiler would use.
    pub registers: u32,
}

impl Code {
    /// The last is the terminator.
    pub fn ops_of(&self, block: u32) -> Range<usize> {
        let start = |block: u32| self.blocks.get(block as usize).map_or(self.ops.len(), |it| it.first_op as usize);
        start(block)..start(block + 1)
    }
}

impl BlockDetail {
    #[inline(always)]
    pub fn live_in(&self, lanes: Mask, leaders: Mask) -> &[Typed] {
        if lanes & leaders == 0 { &self.live[..self.live_in_all] } else { &self.live }
    }
}

/// What an [`Op`] means.
#[derive(Clone, Copy)]
pub struct Signature {
    pub form: Form,
    pub result: Option<Typed>,
    pub operands: [Option<Typed>; 3],
}

/// What running a block needs.
pub struct Block {
    pub first_op: u32,
    /// A block at or after it leads back to it.
    pub starts_loop: bool,
    pub cost: Cost,
}

/// What the scheduler and the counts need.
pub struct BlockDetail {
    pub exit: Exit,
    /// The registers that are live at its start.
    pub live: Vec<Typed>,
    /// So many of the first are live in all lanes, and the rest only in [`Leaders`].
    pub live_in_all: usize,
    pub counts: Counts,
    /// Its instructions, by a site on their source line.
    pub lines: Vec<(InstructionId, Counts)>,

    pub unrolling: crate::compile::ir::Unrolling,
    pub needs_whole_warp: bool,
    /// Of the exit.
    pub site: InstructionId,
    /// The innermost call with a source line, counting the exit itself.
    pub caller: Option<InstructionId>,
}

pub fn compile(program: &Program, id: FunctionId, definition: &Definition) -> Code {
    let mut function = lower::lower(program, id, definition);
    provenance::count_load_rounds(&mut function);
    folding::decide_branches(&mut function);
    unrolling::find(&mut function);
    layout::arrange(&mut function);

    provenance::describe_accesses(&mut function);
    slots::propagate_constants(&mut function);
    let pointers = KernelPointers::of(&function);
    let steering =
        (definition.syntax.is_kernel && !function.is_oracle).then(|| Steering::of(&function, program)).flatten();
    divergence::add_waiting_forms(&mut function);
    fusion::fuse(&mut function);
    let liveness = liveness::prune(&mut function);
    let slots = slots::assign(&function, &liveness);
    emit::emit(function, &liveness, &slots, pointers, steering, id, &program.sites)
}
