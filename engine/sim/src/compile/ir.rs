//! A function between lowering and emission: blocks of instructions on unlimited registers.

use crate::exec::lanes::Class;
use crate::exec::step::{Routine, Scalar};
use crate::program::FunctionId;
use crate::sites::Site;
use accscope_device::FaultKind;
use accscope_device::watch::InstructionId;
use std::any::TypeId;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub u32);

impl Reg {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a pointer is known to point into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Region {
    #[default]
    Unknown,
    Local,
    Shared,
    Exchange,
}

#[derive(Clone, Copy)]
pub struct Register {
    pub class: Class,
    pub constant: Option<u64>,
    pub region: Region,
}

/// The columns of `Work` that follow from the opcode alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Move,
    Float32,
    Float64,
    Integer64,
    IntegerDivision,
    Integer64Division,
    Float32Division,
    Float64Division,
    Conversion,
    Branch,
    Call,
    Barrier,
    Shuffle,
    Atomic,
    Other,
}

pub type Counts = [u32; Category::Other as usize + 1];

/// What the passes need to know of an instruction.
#[derive(Clone, Copy)]
pub enum Role {
    Move,
    /// Hands on bits of its operands, as a cast or a mask does, without depending on their meaning.
    Carry,
    /// An integer cast.
    Cast,
    Shuffle,
    Compute,
    /// With the routine that also does the branch.
    Compare(Routine),
    Load,
    Store,
    Atomic {
        commutes: bool,
    },
    /// Must run even if its result is not used.
    Effect,
}

impl Role {
    pub fn is_pure(self) -> bool {
        matches!(self, Self::Move | Self::Carry | Self::Cast | Self::Compute | Self::Compare(_))
    }
}

/// What an instruction does, for those that run it in another way than by its routine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Not of a predicate.
    Move,
    /// By the type of its `Operation`, or `Select`.
    Arithmetic(TypeId),
    /// Arithmetic that has only its function.
    Uncommon,
    /// By the type of its `Relation`.
    Compare(TypeId),
    /// With their widths.
    Load(u8),
    Store(u8),
    Receive(u8),
    Send(u8),
    // By the names of their handlers.
    Logic,
    Special,
    LocalAddress,
    Declare,
    Meet,
    WholeWarps,
    Members,
    Post,
    Shuffle,
    AcrossWarp,
    Other,
}

#[derive(Clone, Copy)]
pub struct Inst {
    pub routine: Routine,
    pub role: Role,
    pub form: Form,
    pub result: Option<Reg>,
    pub operands: [Option<Reg>; 3],
    pub immediates: [u32; 2],
    pub function: Scalar,
    pub site: Option<InstructionId>,
}

impl Inst {
    pub fn new(routine: Routine, role: Role, operands: &[Reg]) -> Self {
        let operands = std::array::from_fn(|index| operands.get(index).copied());
        Self {
            routine,
            role,
            form: Form::Other,
            result: None,
            operands,
            immediates: [0; 2],
            function: |a, _, _| a,
            site: None,
        }
    }

    pub fn is<O: 'static>(&self) -> bool {
        self.form == Form::Arithmetic(TypeId::of::<O>())
    }

    pub fn reads(&self) -> impl Iterator<Item = Reg> + use<> {
        self.operands.into_iter().flatten()
    }
}

#[derive(Clone, Copy)]
pub enum Callee<R> {
    Direct(FunctionId),
    Indirect(R),
}

/// How a block ends. `R` is a register, and later a slot.
#[derive(Clone)]
pub enum Exit<R = Reg> {
    Jump(u32),
    Branch {
        flag: R,
        taken: u32,
        otherwise: u32,
    },
    /// `threads` is 0 for the whole gang.
    Barrier {
        number: R,
        threads: R,
        next: u32,
    },
    /// The lanes have posted values, and wait for those that they name.
    Shuffle {
        next: u32,
    },
    Call {
        callee: Callee<R>,
        arguments: Vec<R>,
        result: Option<R>,
        next: u32,
    },
    Return(Option<R>),
    /// The threads exit.
    Finish,
    Fault(FaultKind),
}

impl<R: Copy> Exit<R> {
    pub fn targets_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        match self {
            Self::Branch { taken, otherwise, .. } => [Some(taken), Some(otherwise)],
            Self::Jump(next) | Self::Barrier { next, .. } | Self::Shuffle { next } | Self::Call { next, .. } => {
                [Some(next), None]
            }
            Self::Return(_) | Self::Finish | Self::Fault(_) => [None, None],
        }
        .into_iter()
        .flatten()
    }

    pub fn targets(&self) -> impl Iterator<Item = usize> + use<R> {
        match *self {
            Self::Branch { taken, otherwise, .. } => [Some(taken), Some(otherwise)],
            Self::Jump(next) | Self::Barrier { next, .. } | Self::Shuffle { next } | Self::Call { next, .. } => {
                [Some(next), None]
            }
            Self::Return(_) | Self::Finish | Self::Fault(_) => [None, None],
        }
        .into_iter()
        .flatten()
        .map(|target| target as usize)
    }

    pub fn reads(&self) -> impl Iterator<Item = R> {
        let (named, listed): (_, &[R]) = match *self {
            Self::Branch { flag, .. } => ([Some(flag), None], &[]),
            Self::Barrier { number, threads, .. } => ([Some(number), Some(threads)], &[]),
            Self::Call { callee: Callee::Indirect(pointer), ref arguments, .. } => ([Some(pointer), None], arguments),
            Self::Call { ref arguments, .. } => ([None; 2], arguments),
            Self::Return(result) => ([result, None], &[]),
            Self::Jump(_) | Self::Shuffle { .. } | Self::Finish | Self::Fault(_) => ([None; 2], &[]),
        };
        named.into_iter().flatten().chain(listed.iter().copied())
    }

    pub fn result(&self) -> Option<R> {
        if let Self::Call { result, .. } = self { *result } else { None }
    }

    pub fn map<S>(&self, mut rename: impl FnMut(R) -> S) -> Exit<S> {
        match *self {
            Self::Jump(next) => Exit::Jump(next),
            Self::Shuffle { next } => Exit::Shuffle { next },
            Self::Branch { flag, taken, otherwise } => Exit::Branch { flag: rename(flag), taken, otherwise },
            Self::Barrier { number, threads, next } => {
                Exit::Barrier { number: rename(number), threads: rename(threads), next }
            }
            Self::Call { callee, ref arguments, result, next } => Exit::Call {
                callee: match callee {
                    Callee::Direct(function) => Callee::Direct(function),
                    Callee::Indirect(pointer) => Callee::Indirect(rename(pointer)),
                },
                arguments: arguments.iter().copied().map(&mut rename).collect(),
                result: result.map(rename),
                next,
            },
            Self::Return(result) => Exit::Return(result.map(rename)),
            Self::Finish => Exit::Finish,
            Self::Fault(ref kind) => Exit::Fault(kind.clone()),
        }
    }
}

#[derive(Clone)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub exit: Exit,
    pub site: InstructionId,
    pub counts: Counts,
    /// Its instructions, by a site on their source line.
    pub lines: Vec<(InstructionId, Counts)>,

    pub load_rounds: u32,
    pub unrolling: Unrolling,
    pub needs_whole_warp: bool,
    /// Lanes may have to start it again, so it cannot be joined to the block before.
    pub restartable: bool,
}

impl Default for Block {
    fn default() -> Self {
        let (insts, counts) = Default::default();
        Self {
            insts,
            exit: Exit::Finish,
            site: InstructionId(0),
            counts,
            lines: Vec::new(),
            load_rounds: 0,

            unrolling: Unrolling::default(),
            needs_whole_warp: false,
            restartable: false,
        }
    }
}

#[derive(Default)]
pub struct Function {
    /// The first is the entry.
    pub blocks: Vec<Block>,
    pub registers: Vec<Register>,
    pub parameters: Vec<Reg>,
    pub sites: Vec<Site>,
    pub stack_bytes: u32,
    pub shared_bytes: u32,
    pub exchanges: Exchanges,
    /// Those of them through which one thread hands its registers to the others.
    pub broadcast_buffers: Vec<u64>,
    /// It is for the interpreter alone, in tests.
    pub is_oracle: bool,
}

/// Where GCC's own shared buffers lie in the gang's shared memory, by address.
#[derive(Default)]
pub struct Exchanges(pub BTreeMap<u64, Range<u32>>);

impl Exchanges {
    /// Of an aligned access of 4 or 8 bytes that lies in one of them.
    pub fn offset(&self, address: u64, width: u8) -> Option<u32> {
        let (start, place) = self.0.range(..=address).next_back()?;
        let offset = u32::try_from(address - start).ok()?.checked_add(place.start)?;
        (width >= 4 && offset.checked_add(width.into())? <= place.end && address.is_multiple_of(width.into()))
            .then_some(offset)
    }
}

impl Function {
    pub fn rename(&mut self, mut rename: impl FnMut(Reg) -> Reg) {
        for block in &mut self.blocks {
            for inst in &mut block.insts {
                inst.operands.iter_mut().chain([&mut inst.result]).flatten().for_each(|reg| *reg = rename(*reg));
            }
            block.exit = block.exit.map(&mut rename);
        }
        self.parameters.iter_mut().for_each(|reg| *reg = rename(*reg));
    }

    pub fn insts(&self) -> impl DoubleEndedIterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// For each register that is written in only one place, the instruction there, if it is one.
    pub fn sole_definitions(&self) -> Vec<Option<Inst>> {
        let mut writes = vec![0u32; self.registers.len()];
        let by_exits = self.blocks.iter().filter_map(|block| block.exit.result());
        for reg in self.insts().filter_map(|inst| inst.result).chain(by_exits).chain(self.parameters.iter().copied()) {
            writes[reg.index()] += 1;
        }
        let mut definitions = vec![None; self.registers.len()];
        for inst in self.insts() {
            inst.result.filter(|reg| writes[reg.index()] == 1).inspect(|reg| definitions[reg.index()] = Some(*inst));
        }
        definitions
    }
}

/// What one pass through such a loop shares with its neighbours once it is unrolled.
#[derive(Clone, Copy, Default)]
pub struct Unrolling {
    /// The constant steps, the test and the branch.
    pub control: u32,
    /// None if it also stores, since a load cannot then move past the store.
    pub load_rounds: u32,
}
