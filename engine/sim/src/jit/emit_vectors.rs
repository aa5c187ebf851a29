//! Machine code for vectors, in AVX2. A loop takes four lanes at a time, or eight if all its values are narrow.

use super::assembler::Operand::{At, Indexed, Is};
use super::assembler::*;
use super::builder::LONGEST_LOOP;
use super::emit::{CONTEXT, Emitter, FRAME, ROWS, home};
use super::emit_scalars::float_opcode;
use super::ir::{LaneSet, Opcode, Operation, Scalar, Source, Vector};
use crate::exec::Context;
use crate::exec::lanes::Class::{self, Narrow, Wide};
use crate::exec::lanes::{Active, GROUP, WARP};
use crate::exec::row::Row;
use std::mem::offset_of;

const LANE: Register = RCX;
const LAST_LANE: Register = RDX;
/// The registers before them hold the results of a loop's operations.
const TEMPORARIES: [Register; 2] = [14, 15];
const VECTOR_BYTES: usize = 32;

/// One loop, while it is emitted.
struct Loop {
    /// Four or eight.
    lanes: usize,
    /// Where each operation finds its scalars, in every lane.
    scalars: Vec<[Operand; 3]>,
    /// By register.
    results: Vec<Vector>,
}

fn integer(map: u8, opcode: u8) -> Vex {
    Vex::new(1, map, opcode)
}

impl Emitter<'_> {
    pub fn reserve_scratch(&mut self) {
        self.scratch = self.reserve(&[0; 3 * LONGEST_LOOP * VECTOR_BYTES / 8]);
    }

    pub fn row_of(&self, vector: Vector) -> usize {
        self.allocation.rows[vector.0 as usize].expect("a vector that leaves its loop has a row") * size_of::<Row>()
    }

    pub fn lanes_of(&self, vector: Vector) -> usize {
        self.row_of(vector) + Row::FIRST_LANE
    }

    fn in_row(&self, vector: Vector) -> Operand {
        Indexed(ROWS, self.lanes_of(vector), self.graph.vector(vector).class.bytes(), LANE)
    }

    fn broadcast(&mut self, scalar: Scalar, class: Class, place: usize) -> Operand {
        if let Some(bits) = self.graph.constant(scalar) {
            let word = if class == Wide { bits } else { bits << 32 | class.truncate(bits) };
            return At(FRAME, self.constant(&[word; 4]));
        }
        self.out.vex(integer(2, if class == Wide { 0x59 } else { 0x58 }).long(true), 0, 0, home(scalar));
        self.out.vex(Vex::STORE.long(true), 0, 0, At(FRAME, place));
        At(FRAME, place)
    }

    fn prepare_scalars(&mut self, index: usize, operation: &Operation<Vector, Source>) -> [Operand; 3] {
        let place = |operand: usize| (3 * index + operand) * VECTOR_BYTES;
        if let (Opcode::Expand, [Source::Scalar(low), Source::Scalar(high), _]) = (operation.opcode, operation.from) {
            for (word, scalar) in [low, high].into_iter().enumerate() {
                self.load(RAX, scalar);
                self.out.op(STORE, Wide, RAX, At(FRAME, self.scratch + place(0) + 8 * word));
            }
            return [Indexed(FRAME, self.scratch + place(0), 1, RAX); 3];
        }
        [0, 1, 2].map(|operand| match operation.from[operand] {
            Source::Scalar(address) if operation.opcode == Opcode::Fetch => home(address),
            Source::Scalar(scalar) => {
                self.broadcast(scalar, operation.opcode.operand_class(operation.class), self.scratch + place(operand))
            }
            Source::Vector(_) => Is(0),
        })
    }

    pub fn vector_loop(&mut self, operations: &[Operation<Vector, Source>]) {
        let is_narrow = |it: &Operation<_, _>| it.class == Narrow && it.opcode.operand_class(it.class) == Narrow;
        let lanes = if operations.iter().all(is_narrow) { 8 } else { 4 };
        let scalars = operations.iter().enumerate().map(|(index, it)| self.prepare_scalars(index, it)).collect();
        let (mut state, active) = (Loop { lanes, scalars, results: Vec::new() }, self.mask.map(Active::new));
        match active {
            Some(active) => {
                self.out.constant(LANE, (active.first / lanes * lanes) as u64);
                self.out.constant(LAST_LANE, active.last as u64);
            }
            None => {
                self.out.op(LOAD, Wide, LANE, At(CONTEXT, offset_of!(Context, active.first)));
                self.out.with_constant(AND, Wide, Is(LANE), -(lanes as i32));
                self.out.op(LOAD, Wide, LAST_LANE, At(CONTEXT, offset_of!(Context, active.last)));
            }
        }
        let top = self.out.here();
        for operation in operations {
            self.vector_operation(&state, operation);
            if self.allocation.rows[operation.to.0 as usize].is_some() {
                let store = Vex::STORE.long(lanes * operation.class.bytes() == VECTOR_BYTES);
                self.out.vex(store, state.results.len() as Register, 0, self.in_row(operation.to));
            }
            state.results.push(operation.to);
        }
        self.out.with_constant(ADD, Narrow, Is(LANE), lanes as i32);
        self.out.op(COMPARE, Narrow, LANE, Is(LAST_LANE));
        self.out.jump_if(!Condition::ABOVE, top);
        self.forget_registers();
    }

    fn in_register(&mut self, operand: Operand, temporary: Register, is_long: bool) -> Register {
        let Is(register) = operand else {
            self.out.vex(Vex::LOAD.long(is_long), temporary, 0, operand);
            return temporary;
        };
        register
    }

    fn vector_operation(&mut self, state: &Loop, operation: &Operation<Vector, Source>) {
        use Opcode::*;
        let (Operation { opcode, class, from, .. }, to) = (*operation, state.results.len() as Register);
        let [a, b, c] = [0, 1, 2].map(|index| match from[index] {
            Source::Scalar(_) => state.scalars[usize::from(to)][index],
            Source::Vector(vector) => match state.results.iter().position(|&result| result == vector) {
                Some(register) => Is(register as Register),
                None => self.in_row(vector),
            },
        });
        let (is_wide, [first, second]) = (class == Wide, TEMPORARIES);
        let is_long = is_wide || state.lanes == 8 || opcode.operand_class(class) == Wide;
        let pick = |narrow: u8, wide: u8| if is_wide { wide } else { narrow };
        let float = |opcode| Vex::new(is_wide.into(), 1, opcode);
        let equal = integer(pick(1, 2), pick(0x76, 0x29));
        let constant = match from[1] {
            Source::Scalar(scalar) => self.graph.constant(scalar).map(|bits| bits as u8),
            Source::Vector(_) => None,
        };
        // The instruction, its middle operand, its last, and its immediate.
        let (vex, middle, last, immediate) = match opcode {
            Copy => (Vex::LOAD, None, a, None),
            Fetch => {
                self.out.op(LOAD, Wide, RAX, a);
                // The next gang will want what follows the group's lanes.
                self.out.prefetch(Indexed(RAX, GROUP * class.bytes(), class.bytes(), LANE));
                (Vex::LOAD, None, Indexed(RAX, 0, class.bytes(), LANE), None)
            }
            Add => (integer(1, pick(0xfe, 0xd4)), Some(a), b, None),
            Subtract => (integer(1, pick(0xfa, 0xfb)), Some(a), b, None),
            Multiply => (integer(2, 0x40), Some(a), b, None),
            MultiplyHalves => (integer(1, 0xf4), Some(a), b, None),
            And => (integer(1, 0xdb), Some(a), b, None),
            Or => (integer(1, 0xeb), Some(a), b, None),
            Xor => (Vex::XOR, Some(a), b, None),
            MinimumSigned => (integer(2, 0x39), Some(a), b, None),
            Minimum => (integer(2, 0x3b), Some(a), b, None),
            MaximumSigned => (integer(2, 0x3d), Some(a), b, None),
            Maximum => (integer(2, 0x3f), Some(a), b, None),
            Widen => (integer(2, 0x35), None, a, None),
            WidenSigned => (integer(2, 0x25), None, a, None),
            Equal => (equal, Some(a), b, None),
            LessSigned => (integer(pick(1, 2), pick(0x66, 0x37)), Some(b), a, None),
            FloatAdd | FloatSubtract | FloatMultiply | FloatDivide => (float(float_opcode(opcode)), Some(a), b, None),
            FloatLess => (float(0xc2), Some(a), b, Some(1)),
            FloatAtMost => (float(0xc2), Some(a), b, Some(2)),
            Unordered => (float(0xc2), Some(a), b, Some(3)),
            Root => (float(0x51), None, a, None),
            Round => (integer(3, 0x09), None, a, constant),
            ToDouble => (Vex::new(0, 1, 0x5a), None, a, None),
            ToSingle => (Vex::new(1, 1, 0x5a), None, a, None),
            ToFloat => (Vex::new(pick(0, 2), 1, pick(0x5b, 0xe6)), None, a, None),
            ChopSingle => (Vex::new(2, 1, 0x5b), None, a, None),
            ChopDouble => (Vex::new(1, 1, 0xe6), None, a, None),
            Select => (integer(3, 0x4c), Some(b), a, Some(self.in_register(c, second, is_long) << 4)),
            Fused | FusedLess | FusedFrom => {
                self.out.vex(Vex::LOAD.long(is_long), to, 0, c);
                (integer(2, float_opcode(opcode)).wide(is_wide), Some(a), b, None)
            }
            ShiftLeft | ShiftRight | ShiftRightSigned => {
                let digit =
                    [(ShiftLeft, 6), (ShiftRight, 2)].into_iter().find(|it| it.0 == opcode).map_or(4, |it| it.1);
                let source = self.in_register(a, first, is_long);
                self.out.vex(integer(1, pick(0x72, 0x73)).long(is_long), digit, to, Is(source));
                return self.out.byte(constant.expect("a distance is constant"));
            }
            Truncate => {
                let source = self.in_register(a, first, true);
                self.out.vex(integer(3, 0x39).long(true), source, 0, Is(second));
                self.out.byte(1);
                self.out.vex(Vex::new(0, 1, 0xc6), to, source, Is(second));
                return self.out.byte(0x88);
            }
            Expand => {
                // The byte of the set that holds these lanes, in every lane, against each lane's bit of it.
                let words: Vec<u64> = match class {
                    Wide => (0..8).map(|lane| 1 << lane).collect(),
                    _ => (0..4).map(|pair| (2 << 32 | 1) << (2 * pair)).collect(),
                };
                let bits = Indexed(FRAME, self.constant(&words), class.bytes(), RSI);
                self.out.op(LOAD, Narrow, RAX, Is(LANE));
                self.out.shift(Shift::Right, Narrow, RAX, 3);
                self.out.op(LOAD, Narrow, RSI, Is(LANE));
                self.out.with_constant(AND, Narrow, Is(RSI), 4);
                self.out.vex(integer(2, 0x78).long(is_long), to, 0, a);
                self.out.vex(integer(1, 0xdb).long(is_long), to, to, bits);
                (equal, Some(Is(to)), bits, None)
            }
            Less | LowBits => unreachable!("the builder makes no vector of {opcode:?}"),
        };
        let middle = middle.map_or(0, |operand| self.in_register(operand, first, is_long));
        self.out.vex(vex.long(is_long), to, middle, last);
        immediate.inspect(|&immediate| self.out.byte(immediate));
    }

    pub fn compress(&mut self, to: LaneSet, from: Vector) {
        let order = self.constant(&[4 << 32, 5 << 32 | 1, 6 << 32 | 2, 7 << 32 | 3]);
        self.out.vex(Vex::LOAD.long(true), 2, 0, At(FRAME, order));
        for warp in 0..(self.request.shape.lanes as usize).div_ceil(WARP) {
            let quarter = |index: usize| At(ROWS, self.lanes_of(from) + (4 * warp + index) * VECTOR_BYTES);
            let quarters = [0, 1, 2, 3].map(quarter);
            for register in [0, 1] {
                self.out.vex(Vex::LOAD.long(true), register, 0, quarters[2 * usize::from(register)]);
                self.out.vex(integer(1, 0x6b).long(true), register, register, quarters[2 * usize::from(register) + 1]);
            }
            self.out.vex(integer(1, 0x63).long(true), 0, 0, Is(1));
            // Packing works within each half of a register.
            self.out.vex(integer(2, 0x36).long(true), 0, 2, Is(0));
            self.out.vex(integer(1, 0xd7).long(true), [RAX, RCX][warp % 2], 0, Is(0));
            if warp % 2 == 1 {
                self.out.shift(Shift::Left, Wide, RCX, WARP as u8);
                self.out.op(OR, Wide, RAX, Is(RCX));
            }
            self.out.op(STORE, Wide, RAX, home(to[warp / 2]));
        }
        self.forget_registers();
    }
}
