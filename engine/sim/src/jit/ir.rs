//! A region between translation and machine code, in static single assignment form.
//!
//! A scalar is one word in the region's frame, and a vector is one row. Blocks keep the numbers and the order of the
//! threaded code, so running the lowest that has lanes is the interpreter's schedule, and gives its counts.

use crate::exec::Typed;
use crate::exec::lanes::{Class, GROUP, Mask};
use crate::exec::step::{self, Op};

/// A narrow one has zeros above. A condition is all ones or all zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar(pub u32);

pub const ZERO: Scalar = Scalar(0);
pub const ONES: Scalar = Scalar(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vector(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Scalar(Scalar),
    Vector(Vector),
}

impl From<Scalar> for Source {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

/// The low and the high word of a set of lanes.
pub type LaneSet = [Scalar; 2];

/// What a register of the threaded code holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// The value of lane 0, and the stride.
    Affine(Scalar, Scalar),
    Row(Vector),
    /// A predicate that is the same in all lanes.
    Flag(Scalar),
    Bits(LaneSet),
    /// A predicate as a comparison of vectors leaves it.
    FlagRow(Vector),
}

impl Value {
    pub fn uniform(scalar: Scalar) -> Self {
        Self::Affine(scalar, ZERO)
    }

    pub fn parts(self) -> [Source; 2] {
        match self {
            Self::Affine(a, b) | Self::Bits([a, b]) => [a.into(), b.into()],
            Self::Flag(flag) => [flag.into(), ZERO.into()],
            Self::Row(row) | Self::FlagRow(row) => [Source::Vector(row), ZERO.into()],
        }
    }
}

/// Each goes with a class: that of the result, or for a comparison that of the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    Copy,
    Add,
    Subtract,
    Multiply,
    /// Of the low halves of wide operands, without sign.
    MultiplyHalves,
    And,
    Or,
    Xor,
    // The distance is a constant, and less than the width.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Minimum,
    Maximum,
    MinimumSigned,
    MaximumSigned,
    Truncate,
    Widen,
    WidenSigned,
    /// The first operand where the third holds, and otherwise the second.
    Select,
    /// Only of scalars: a word with so many low bits set, from 0 to 255.
    LowBits,
    /// Only for vectors: a predicate from the two words of a set of lanes.
    Expand,
    /// Only for vectors: the lanes at a host address, which may be that of the second operand's row.
    Fetch,
    Equal,
    Less,
    LessSigned,
    FloatAdd,
    FloatSubtract,
    FloatMultiply,
    FloatDivide,
    Root,
    /// `a * b + c`, `a * b - c` and `-a * b + c`, rounded once.
    Fused,
    FusedLess,
    FusedFrom,
    /// To a whole number, in the processor's rounding mode that the constant second operand gives.
    Round,
    ToDouble,
    ToSingle,
    /// From a narrow integer with a sign.
    ToFloat,
    /// To such an integer, which is the least one if it is out of range.
    ChopSingle,
    ChopDouble,
    FloatLess,
    FloatAtMost,
    Unordered,
}

impl Opcode {
    pub fn operand_class(self, class: Class) -> Class {
        match self {
            Self::Truncate | Self::ToSingle | Self::ChopDouble => Class::Wide,
            Self::Widen | Self::WidenSigned | Self::ToDouble | Self::ToFloat => Class::Narrow,
            _ => class,
        }
    }

    pub fn compares(self) -> bool {
        use Opcode::*;
        matches!(self, Equal | Less | LessSigned | FloatLess | FloatAtMost | Unordered)
    }

    /// `None` for floating point.
    pub fn evaluate(self, class: Class, [a, b, c]: [u64; 3]) -> Option<u64> {
        let signed = |bits: u64| if class == Class::Wide { bits as i64 } else { (bits as i32).into() };
        let condition = |holds: bool| Some(u64::from(holds).wrapping_neg());
        Some(class.truncate(match self {
            Self::Copy | Self::Truncate | Self::Widen => a,
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::MultiplyHalves => u64::from(a as u32) * u64::from(b as u32),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a << b,
            Self::ShiftRight => a >> b,
            Self::ShiftRightSigned => (signed(a) >> b) as u64,
            Self::Minimum => a.min(b),
            Self::Maximum => a.max(b),
            Self::MinimumSigned => signed(a).min(signed(b)) as u64,
            Self::MaximumSigned => signed(a).max(signed(b)) as u64,
            Self::WidenSigned => i64::from(a as i32) as u64,
            Self::Select => [b, a][usize::from(c != 0)],
            Self::LowBits => !u64::MAX.unbounded_shl(a as u32),
            Self::Equal => return condition(a == b),
            Self::Less => return condition(a < b),
            Self::LessSigned => return condition(signed(a) < signed(b)),
            _ => return None,
        }))
    }
}

/// Absent operands are [`ZERO`].
#[derive(Clone, Copy)]
pub struct Operation<To, From> {
    pub opcode: Opcode,
    pub class: Class,
    pub to: To,
    pub from: [From; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitId(pub u32);

/// A load or a store. A load's `data` is its result.
pub struct Access {
    pub op: Op,
    pub width: u8,
    pub writes: bool,
    pub address: Value,
    pub data: Value,
    pub fault: ExitId,
    /// Where a load of a scalar leaves its result if the lanes have found different values, each on its own stack.
    pub varied: Option<(Vector, ExitId)>,
    /// A load may leave the lanes in memory, and not fill its row. This then gets the host address of lane 0.
    pub found_at: Option<Scalar>,
}

/// An instruction that is left to the interpreter's routine.
pub struct Interpreted {
    pub op: Op,
    pub operands: [Option<Value>; 3],
    pub result: Option<(Class, Value)>,
    pub fault: ExitId,
    /// If it cannot run yet.
    pub waits: Option<ExitId>,
    /// If the lanes may be spinning on memory.
    pub polled: Option<ExitId>,
}

pub enum Inst {
    Compute(Operation<Scalar, Scalar>),
    /// One loop over the running lanes.
    Loop(Vec<Operation<Vector, Source>>),
    Call {
        function: step::Scalar,
        class: Class,
        to: Scalar,
        from: [Scalar; 3],
    },
    /// A field of the context, by its offset.
    Read {
        to: Scalar,
        class: Class,
        offset: usize,
    },
    Lane {
        to: Scalar,
        from: Vector,
        lane: usize,
    },
    /// The lanes in which a narrow predicate holds.
    Compress {
        to: LaneSet,
        from: Vector,
    },
    /// Leaves unless the condition holds.
    Guard(Scalar, ExitId),
    /// Loads or stores at a fixed offset in GCC's own shared buffers.
    Exchange {
        data: Scalar,
        width: u8,
        offset: u32,
        writes: bool,
    },
    Access(Box<Access>),
    Interpret(Box<Interpreted>),
    /// Tells the checker that the gang's lanes have met, or else the worker's.
    Meet {
        whole_gang: bool,
    },
    /// Counts the block, with so many requests to shared memory by each warp.
    Count {
        shared_requests: u32,
    },
    /// Suspends if the group's slice is over.
    Yield(ExitId),
    Suspend(ExitId),
}

pub struct Edge {
    pub target: u32,
    pub lanes: LaneSet,
    /// They give values to the target's phis.
    pub insts: Vec<Inst>,
    /// The target is not in the region.
    pub exit: Option<ExitId>,
    /// The lowest block that can run again while lanes from this edge wait.
    pub repeats_from: Option<u32>,
}

pub enum End {
    Jump,
    /// To the first edge if it holds, and otherwise the second.
    Branch(Scalar),
    /// Either edge may have lanes. The first leads to the higher block.
    Split,
    /// The lanes exit.
    Finish,
    Leave(ExitId),
}

pub type Bindings = Vec<(Typed, Value)>;

pub struct Block {
    pub number: u32,
    /// The lanes that run it, if they are assumed to be always the same; and the exit for any others.
    pub mask: Option<(Mask, ExitId)>,
    pub waiting: LaneSet,
    pub live: Bindings,
    pub insts: Vec<Inst>,
    pub end: End,
    pub edges: Vec<Edge>,
}

/// The assumption that an exit disproves.
#[derive(Clone, Copy)]
pub enum Assumption {
    None,
    /// That all lanes bring this block one affine value in this register.
    Agreement(u32, Typed),
    /// The one that was made for this op.
    Op(usize),
    /// That this block is always run by the same lanes.
    Mask(u32),
}

#[derive(Clone, Copy)]
pub enum Then {
    /// The scheduler chooses among the paths.
    Schedule,
    /// The interpreter runs the rest of the first path's block.
    FinishBlock {
        first_op: usize,
    },
    Fault,
    /// The scheduler does the exit of the first path's block, or ends the slice before it, and the region goes on. If
    /// it cannot, it leaves by `otherwise`.
    Resume {
        is_at_exit: bool,
        result: Option<(Typed, Value)>,
        otherwise: ExitId,
    },
}

/// A way back to the interpreter.
pub struct Exit {
    pub then: Then,
    /// Besides the lanes that wait at the region's blocks.
    pub paths: Vec<(u32, LaneSet)>,
    pub registers: Bindings,
    /// By each warp, in a block that is not counted yet.
    pub shared_requests: u32,
    pub disproves: Assumption,
}

pub struct ScalarFacts {
    pub constant: Option<u64>,
    /// `None` if it never changes.
    pub block: Option<u32>,
}

pub struct VectorFacts {
    pub class: Class,
    pub constant: Option<Box<[u64; GROUP]>>,
    pub block: Option<u32>,
    pub is_phi: bool,
}

#[derive(Default)]
pub struct Graph {
    pub scalars: Vec<ScalarFacts>,
    pub vectors: Vec<VectorFacts>,
    /// What the interpreter hands in, and the instructions that pass it to the first block.
    pub parameters: Bindings,
    pub entry: Vec<Inst>,
    pub blocks: Vec<Block>,
    pub exits: Vec<Exit>,
}

impl Graph {
    pub fn constant(&self, scalar: Scalar) -> Option<u64> {
        self.scalars[scalar.0 as usize].constant
    }

    pub fn vector(&self, vector: Vector) -> &VectorFacts {
        &self.vectors[vector.0 as usize]
    }

    pub fn constant_lanes(&self, [low, high]: LaneSet) -> Option<Mask> {
        Some(Mask::from(self.constant(high)?) << 64 | Mask::from(self.constant(low)?))
    }

    pub fn visit_exit(&self, exit: ExitId, visit: &mut impl FnMut(Source)) {
        let exit = &self.exits[exit.0 as usize];
        exit.paths.iter().flat_map(|(_, lanes)| lanes).for_each(|&word| visit(word.into()));
        exit.registers.iter().flat_map(|(_, value)| value.parts()).for_each(&mut *visit);
        if let Then::Resume { otherwise, result, .. } = exit.then {
            result.iter().flat_map(|(_, value)| value.parts()).for_each(&mut *visit);
            self.visit_exit(otherwise, visit);
        }
    }

    /// Visits what an instruction reads. For one that calls the simulator, its results too.
    pub fn visit(&self, inst: &Inst, visit: &mut impl FnMut(Source)) {
        match inst {
            Inst::Compute(Operation { from, .. }) | Inst::Call { from, .. } => {
                from.iter().for_each(|&scalar| visit(scalar.into()))
            }
            Inst::Loop(operations) => operations.iter().flat_map(|operation| operation.from).for_each(visit),
            Inst::Lane { from, .. } | Inst::Compress { from, .. } => visit(Source::Vector(*from)),
            Inst::Guard(condition, exit) => {
                visit((*condition).into());
                self.visit_exit(*exit, visit);
            }
            Inst::Exchange { data, writes: true, .. } => visit((*data).into()),
            Inst::Access(access) => {
                [access.address, access.data].into_iter().flat_map(Value::parts).for_each(&mut *visit);
                if let Some((row, exit)) = access.varied {
                    visit(Source::Vector(row));
                    self.visit_exit(exit, visit);
                }
            }
            Inst::Interpret(it) => {
                let values = it.operands.into_iter().flatten().chain(it.result.map(|(_, value)| value));
                values.flat_map(Value::parts).for_each(&mut *visit);
                it.waits.into_iter().chain(it.polled).for_each(|exit| self.visit_exit(exit, visit));
            }
            Inst::Yield(exit) | Inst::Suspend(exit) => self.visit_exit(*exit, visit),
            Inst::Read { .. } | Inst::Exchange { .. } | Inst::Meet { .. } | Inst::Count { .. } => {}
        }
    }
}
