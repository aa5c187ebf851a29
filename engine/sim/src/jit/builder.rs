//! Adds instructions to a graph. It folds constants, shares what a block computes twice, gathers vector operations
//! into loops, and spells out those that AVX2 lacks.

use super::ir::Opcode::*;
use super::ir::*;
use crate::exec::lanes::Class::{self, Narrow, Wide};
use crate::exec::lanes::{GROUP, Mask, first_lanes};
use rustc_hash::FxHashMap;

/// Each has a register of its own. A longer chain would also keep the processor from overlapping the loop's turns.
pub const LONGEST_LOOP: usize = 12;

pub struct Builder {
    pub graph: Graph,
    /// Of the group.
    pub lanes: usize,
    block: Option<u32>,
    insts: Vec<Inst>,
    /// Vector operations wait here until something needs one of their results.
    open_loop: Vec<Operation<Vector, Source>>,
    computed: FxHashMap<(Opcode, Class, [Source; 3]), Source>,
    constants: FxHashMap<u64, Scalar>,
    constant_rows: FxHashMap<(Class, Box<[u64; GROUP]>), Vector>,
}

impl Builder {
    pub fn new(lanes: usize) -> Self {
        let (graph, insts, open_loop, computed, constants, constant_rows) = Default::default();
        let mut builder = Self { graph, lanes, block: None, insts, open_loop, computed, constants, constant_rows };
        assert_eq!([0, u64::MAX].map(|bits| builder.constant(bits)), [ZERO, ONES]);
        builder
    }

    /// What follows belongs to this block, or to one of its edges.
    pub fn begin(&mut self, block: Option<u32>) {
        self.block = block;
        self.computed.clear();
    }

    pub fn take(&mut self) -> Vec<Inst> {
        self.close_loop();
        std::mem::take(&mut self.insts)
    }

    pub fn close_loop(&mut self) {
        if !self.open_loop.is_empty() {
            self.insts.push(Inst::Loop(std::mem::take(&mut self.open_loop)));
        }
    }

    pub fn push(&mut self, inst: Inst) {
        let may_change_memory = match &inst {
            Inst::Access(access) => access.writes,
            other => matches!(other, Inst::Interpret(_) | Inst::Yield(_) | Inst::Suspend(_)),
        };
        let mut is_needed = may_change_memory && self.open_loop.iter().any(|operation| operation.opcode == Fetch);
        if !self.open_loop.is_empty() {
            let is_open = |source| self.open_loop.iter().any(|operation| Source::Vector(operation.to) == source);
            self.graph.visit(&inst, &mut |source| is_needed |= matches!(source, Source::Vector(_)) && is_open(source));
        }
        if is_needed {
            self.close_loop();
        }
        self.insts.push(inst);
    }

    pub fn push_to_loop(&mut self, operation: Operation<Vector, Source>) {
        if self.open_loop.len() == LONGEST_LOOP {
            self.close_loop();
        }
        self.open_loop.push(operation);
    }

    pub fn exit(&mut self, exit: Exit) -> ExitId {
        self.graph.exits.push(exit);
        ExitId(self.graph.exits.len() as u32 - 1)
    }

    pub fn new_scalar(&mut self) -> Scalar {
        self.graph.scalars.push(ScalarFacts { constant: None, block: self.block });
        Scalar(self.graph.scalars.len() as u32 - 1)
    }

    pub fn new_vector(&mut self, class: Class) -> Vector {
        self.graph.vectors.push(VectorFacts { class, constant: None, block: self.block, is_phi: false });
        Vector(self.graph.vectors.len() as u32 - 1)
    }

    pub fn constant(&mut self, bits: u64) -> Scalar {
        *self.constants.entry(bits).or_insert_with(|| {
            self.graph.scalars.push(ScalarFacts { constant: Some(bits), block: None });
            Scalar(self.graph.scalars.len() as u32 - 1)
        })
    }

    pub fn lane_set(&mut self, mask: Mask) -> LaneSet {
        [mask as u64, (mask >> 64) as u64].map(|word| self.constant(word))
    }

    fn constant_row(&mut self, class: Class, lane: impl Fn(usize) -> u64) -> Vector {
        let lanes = Box::new(std::array::from_fn(|index| class.truncate(lane(index))));
        *self.constant_rows.entry((class, lanes.clone())).or_insert_with(|| {
            self.graph.vectors.push(VectorFacts { class, constant: Some(lanes), block: None, is_phi: false });
            Vector(self.graph.vectors.len() as u32 - 1)
        })
    }

    pub fn known(&self, source: Source) -> Option<u64> {
        if let Source::Scalar(scalar) = source { self.graph.constant(scalar) } else { None }
    }

    fn known_in(&self, source: Source, lane: usize) -> Option<u64> {
        match source {
            Source::Scalar(scalar) => self.graph.constant(scalar),
            Source::Vector(vector) => Some(self.graph.vector(vector).constant.as_ref()?[lane]),
        }
    }

    pub fn read(&mut self, class: Class, offset: usize) -> Scalar {
        let to = self.new_scalar();
        self.push(Inst::Read { to, class, offset });
        to
    }

    pub fn compute<const N: usize>(&mut self, opcode: Opcode, class: Class, from: [Scalar; N]) -> Scalar {
        match self.apply(opcode, class, from.map(Source::Scalar)) {
            Source::Scalar(scalar) => scalar,
            Source::Vector(_) => unreachable!("scalars give a scalar"),
        }
    }

    pub fn with_constant(&mut self, opcode: Opcode, class: Class, a: Scalar, bits: u64) -> Scalar {
        let b = self.constant(class.truncate(bits));
        self.compute(opcode, class, [a, b])
    }

    pub fn apply_constant(&mut self, opcode: Opcode, class: Class, a: Source, bits: u64) -> Source {
        let b = self.constant(class.truncate(bits));
        self.apply(opcode, class, [a, b.into()])
    }

    pub fn apply<const N: usize>(&mut self, opcode: Opcode, class: Class, operands: [Source; N]) -> Source {
        let mut from: [Source; 3] = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(ZERO.into()));
        if matches!(opcode, Add | Multiply | MultiplyHalves | And | Or | Xor | Equal) && self.known(from[0]).is_some() {
            from.swap(0, 1);
        }
        let is_scalar = opcode != Expand && from.iter().all(|source| matches!(source, Source::Scalar(_)));
        if let Some(result) = self.fold(opcode, class, from, is_scalar).or_else(|| self.simplify(opcode, class, from)) {
            return result;
        } else if let Some(&result) = self.computed.get(&(opcode, class, from)) {
            return result;
        }
        let result = match from {
            [Source::Scalar(a), Source::Scalar(b), Source::Scalar(c)] if is_scalar => {
                let to = self.new_scalar();
                self.insts.push(Inst::Compute(Operation { opcode, class, to, from: [a, b, c] }));
                to.into()
            }
            _ => self.spell_out(opcode, class, from).unwrap_or_else(|| {
                let to = self.new_vector(class);
                self.push_to_loop(Operation { opcode, class, to, from });
                Source::Vector(to)
            }),
        };
        self.computed.insert((opcode, class, from), result);
        result
    }

    fn fold(&mut self, opcode: Opcode, class: Class, from: [Source; 3], is_scalar: bool) -> Option<Source> {
        let result_in = |lane: usize| {
            let [a, b, c] =
                [self.known_in(from[0], lane)?, self.known_in(from[1], lane)?, self.known_in(from[2], lane)?];
            match opcode {
                Expand => Some(([a, b][lane / 64] >> (lane % 64) & 1).wrapping_neg()),
                _ => opcode.evaluate(class, [a, b, c]),
            }
        };
        let first = result_in(0)?;
        if is_scalar {
            return Some(self.constant(first).into());
        }
        let lanes: Vec<u64> = (0..GROUP).map(result_in).collect::<Option<_>>()?;
        Some(Source::Vector(self.constant_row(class, |lane| lanes[lane])))
    }

    fn simplify(&mut self, opcode: Opcode, class: Class, [a, b, c]: [Source; 3]) -> Option<Source> {
        let ones = class.truncate(u64::MAX);
        match (opcode, self.known(b)) {
            (Widen, _) if matches!(a, Source::Scalar(_)) => Some(a),
            (Select, _) if a == b => Some(a),
            (Select, _) => self.known(c).map(|holds| if holds != 0 { a } else { b }),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, Some(0)) => Some(a),
            (Multiply | MultiplyHalves | And, Some(0)) => Some(ZERO.into()),
            (And, Some(bits)) if bits == ones => Some(a),
            (Multiply, Some(bits)) if bits.is_power_of_two() => {
                Some(self.apply_constant(ShiftLeft, class, a, bits.ilog2().into()))
            }
            (And | Or, _) if a == b => Some(a),
            (Subtract | Xor, _) if a == b => Some(ZERO.into()),
            _ => None,
        }
    }

    fn spell_out(&mut self, opcode: Opcode, class: Class, [a, b, _]: [Source; 3]) -> Option<Source> {
        let sign = if class == Wide { 1 << 63 } else { 1 << 31 };
        Some(match (opcode, class) {
            (Less, _) => {
                let flipped = [a, b].map(|source| self.apply_constant(Xor, class, source, sign));
                self.apply(LessSigned, class, flipped)
            }
            (Multiply, Wide) => {
                let [upper_a, upper_b] = [a, b].map(|source| self.apply_constant(ShiftRight, Wide, source, 32));
                let [low, left, right] =
                    [[a, b], [upper_a, b], [a, upper_b]].map(|it| self.apply(MultiplyHalves, Wide, it));
                let crossed = self.apply(Add, Wide, [left, right]);
                let high = self.apply_constant(ShiftLeft, Wide, crossed, 32);
                self.apply(Add, Wide, [low, high])
            }
            (ShiftRightSigned, Wide) => {
                let (shifted, sign) = (self.apply(ShiftRight, Wide, [a, b]), sign >> self.known(b)?);
                let flipped = self.apply_constant(Xor, Wide, shifted, sign);
                self.apply_constant(Subtract, Wide, flipped, sign)
            }
            (Minimum | Maximum | MinimumSigned | MaximumSigned, Wide) => {
                let less =
                    self.apply(if matches!(opcode, Minimum | Maximum) { Less } else { LessSigned }, Wide, [a, b]);
                self.apply(
                    Select,
                    Wide,
                    if matches!(opcode, Minimum | MinimumSigned) { [a, b, less] } else { [b, a, less] },
                )
            }
            _ => return None,
        })
    }

    /// A number, as an operand of vector operations.
    pub fn spread(&mut self, value: Value, class: Class) -> Source {
        match value {
            Value::Affine(base, ZERO) => base.into(),
            Value::Affine(base, stride) => {
                let lanes = Source::Vector(self.constant_row(class, |lane| lane as u64));
                let rise = self.apply(Multiply, class, [lanes, stride.into()]);
                self.apply(Add, class, [rise, base.into()])
            }
            Value::Row(row) => Source::Vector(row),
            _ => self.predicate(value, class),
        }
    }

    pub fn row(&mut self, value: Value, class: Class) -> Vector {
        match self.spread(value, class) {
            Source::Vector(row) => row,
            from => {
                let to = self.new_vector(class);
                self.push_to_loop(Operation { opcode: Copy, class, to, from: [from, ZERO.into(), ZERO.into()] });
                to
            }
        }
    }

    /// The simplest form of a number.
    pub fn number(&mut self, source: Source) -> Value {
        let row = match source {
            Source::Scalar(scalar) => return Value::uniform(scalar),
            Source::Vector(row) => row,
        };
        let VectorFacts { class, constant: Some(lanes), .. } = self.graph.vector(row) else { return Value::Row(row) };
        let (base, stride) = (lanes[0], class.truncate(lanes[1].wrapping_sub(lanes[0])));
        if lanes[..self.lanes].windows(2).all(|pair| class.truncate(pair[1].wrapping_sub(pair[0])) == stride) {
            return Value::Affine(self.constant(base), self.constant(stride));
        }
        Value::Row(row)
    }

    /// The simplest form of a comparison's result.
    pub fn flag(&mut self, source: Source) -> Value {
        match source {
            Source::Scalar(scalar) => Value::Flag(scalar),
            Source::Vector(row) => match &self.graph.vector(row).constant {
                Some(lanes) => {
                    let mask = lanes.iter().rev().fold(0, |mask, &lane| mask << 1 | Mask::from(lane != 0));
                    self.constant_flag(mask)
                }
                None => Value::FlagRow(row),
            },
        }
    }

    pub fn constant_flag(&mut self, mask: Mask) -> Value {
        match mask & first_lanes(self.lanes) {
            0 => Value::Flag(ZERO),
            mask if mask == first_lanes(self.lanes) => Value::Flag(ONES),
            mask => Value::Bits(self.lane_set(mask)),
        }
    }

    /// A predicate, as an operand of vector operations of one class.
    pub fn predicate(&mut self, value: Value, class: Class) -> Source {
        match value {
            Value::Flag(flag) => flag.into(),
            Value::Bits(words) => self.apply(Expand, class, words.map(Source::Scalar)),
            Value::FlagRow(row) if self.graph.vector(row).class == class => Source::Vector(row),
            Value::FlagRow(row) => {
                self.apply(if class == Wide { WidenSigned } else { Truncate }, class, [Source::Vector(row)])
            }
            Value::Affine(..) | Value::Row(_) => unreachable!("a register keeps its class"),
        }
    }

    /// Lanes that are not running may be in it.
    pub fn bits(&mut self, value: Value) -> LaneSet {
        match value {
            Value::Flag(flag) => [flag; 2],
            Value::Bits(words) => words,
            _ => {
                let from = self.row(value, Narrow);
                let to = [self.new_scalar(), if self.lanes > 64 { self.new_scalar() } else { ZERO }];
                self.push(Inst::Compress { to, from });
                to
            }
        }
    }

    pub fn is_empty(&mut self, lanes: LaneSet) -> Scalar {
        let any = self.compute(Or, Wide, lanes);
        self.compute(Equal, Wide, [any, ZERO])
    }

    pub fn combine(&mut self, opcode: Opcode, a: LaneSet, b: LaneSet) -> LaneSet {
        [0, 1].map(|word| self.compute(opcode, Wide, [a[word], b[word]]))
    }

    /// One lane's value, as a uniform one.
    pub fn lane(&mut self, value: Value, class: Class, lane: usize) -> Value {
        let mut extract = |from: Vector| match self.known_in(Source::Vector(from), lane) {
            Some(bits) => self.constant(bits),
            None => {
                let to = self.new_scalar();
                self.push(Inst::Lane { to, from, lane });
                to
            }
        };
        let truth = match value {
            Value::Flag(_) | Value::Affine(_, ZERO) => return value,
            Value::Row(row) => return Value::uniform(extract(row)),
            Value::FlagRow(row) => extract(row),
            Value::Affine(base, stride) => {
                let rise = self.with_constant(Multiply, class, stride, lane as u64);
                return Value::uniform(self.compute(Add, class, [base, rise]));
            }
            Value::Bits(words) => self.with_constant(And, Wide, words[lane / 64], 1 << (lane % 64)),
        };
        Value::Flag(self.compute(Less, Wide, [ZERO, truth]))
    }
}
