//! Walks the blocks of a region in order, and translates their instructions and exits.

use super::builder::Builder;
use super::ir::Opcode::*;
use super::ir::*;
use super::joins::{Arrival, Joins};
use super::profile::{Masks, Profile};
use super::{Shape, Start};
use crate::compile::{self, Callee, Code, Form};
use crate::exec::collective::{shuffle, special};
use crate::exec::elementwise::Logic;
use crate::exec::lanes::Class::{self, Flag, Narrow, Wide};
use crate::exec::lanes::{Mask, WARP, WARPS, first_lanes, lanes_of, warps_of};
use crate::exec::step::Op;
use crate::exec::{Context, Typed};
use crate::memory::LOCAL;
use accscope_device::watch::InstructionId;
use rustc_hash::FxHashSet;
use std::mem::offset_of;

/// What a region is compiled from.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub code: &'a Code,
    pub shape: Shape,
    pub start: Start,
    pub profile: &'a Profile,
    /// Loads from one address that have found different values on the lanes' stacks.
    pub varying_loads: &'a FxHashSet<InstructionId>,
    /// Also the blocks that have never run.
    pub takes_unseen: bool,
}

/// By slot, for those that are live.
pub type Values = Vec<Option<(Typed, Value)>>;

pub struct Translator<'a> {
    pub request: Request<'a>,
    pub builder: Builder,
    pub joins: Joins,
    pub values: Values,
    block: u32,
    op: usize,
    mask: Option<Mask>,
    lanes: LaneSet,
    shared_requests: u32,
    /// The checker has been shown nothing since the lanes last met.
    has_met: bool,
}

/// Loops are first assumed to change nothing, and translated again until that no longer proves too little.
pub fn translate(request: Request) -> Option<Graph> {
    const MOST_PASSES: usize = 24;
    let mut joins = Joins::new(request.code, request.start);
    for _ in 0..MOST_PASSES {
        let mut translator = Translator {
            request,
            builder: Builder::new(request.shape.lanes as usize),
            joins,
            values: Vec::new(),
            block: 0,
            op: 0,
            mask: None,
            lanes: [ZERO; 2],
            shared_requests: 0,
            has_met: false,
        };
        translator.take_parameters();
        (request.start.block..request.code.blocks.len() as u32).for_each(|block| translator.translate_block(block));
        joins = translator.joins;
        if joins.finish_pass() {
            return Some(translator.builder.graph);
        }
    }
    None
}

impl Request<'_> {
    pub fn all_lanes(&self) -> Mask {
        first_lanes(self.shape.lanes as usize)
    }

    /// The lanes that are assumed to run a block.
    pub fn mask_of(&self, block: u32) -> Option<Mask> {
        let is_barrier = matches!(self.code.details[block as usize].exit, compile::Exit::Barrier { .. });
        match self.profile.blocks[block as usize].masks {
            Masks::Only(mask) => Some(mask),
            Masks::Unseen if is_barrier => Some(self.all_lanes()),
            _ => None,
        }
    }

    /// The access needs only its bounds checked.
    pub fn is_unwatched(&self, op: &Op) -> bool {
        self.shape.is_repeat && self.code.steering.as_ref().is_some_and(|it| it.is_steered(op.site))
    }

    pub fn contains(&self, block: u32) -> bool {
        (self.start.block..self.start.limit).contains(&block)
            && (self.takes_unseen || self.profile.blocks[block as usize].masks != Masks::Unseen)
    }
}

impl Translator<'_> {
    fn translate_block(&mut self, number: u32) {
        let code = self.request.code;
        let Some(waiting) = self.join(number) else { return };
        self.builder.begin(Some(number));
        (self.block, self.mask, self.shared_requests, self.has_met) = (number, self.request.mask_of(number), 0, false);
        let mask = self.mask.map(|mask| {
            let (paths, registers, disproves) = (Vec::new(), Vec::new(), Assumption::Mask(number));
            (mask, self.builder.exit(Exit { then: Then::Schedule, paths, registers, shared_requests: 0, disproves }))
        });
        self.lanes = match self.mask {
            Some(mask) => self.builder.lane_set(mask),
            None => [0, 8].map(|word| match word == 0 || self.builder.lanes > 64 {
                true => self.builder.read(Wide, offset_of!(Context, active.mask) + word),
                false => ZERO,
            }),
        };
        let (live, insts, edges) = (self.bindings(), Vec::new(), Vec::new());
        self.builder.graph.blocks.push(Block { number, mask, waiting, live, insts, end: End::Finish, edges });
        if code.blocks[number as usize].starts_loop {
            let exit = self.suspension(false, None, number);
            self.builder.push(Inst::Yield(exit));
        }
        let (ops, last_uses) = (code.ops_of(number), last_uses(code, number));
        for (op, dead) in ops.clone().zip(last_uses).take(ops.len() - 1) {
            self.op = op;
            let result = self.instruction();
            if let (Some(to), Some(value)) = (code.signatures[op].result, result) {
                self.values[to.slot.index()] = Some((to, value));
            }
            dead.into_iter().flatten().for_each(|slot| self.values[slot] = None);
        }
        self.op = ops.end - 1;
        let (end, targets) = self.ending();
        let insts = self.builder.take();
        let block = self.builder.graph.blocks.last_mut().expect("it was just added");
        (block.insts, block.end) = (insts, end);
        // Of two edges with lanes, the first is taken first.
        let is_split = matches!(block.end, End::Split);
        for (index, &target) in targets.iter().enumerate() {
            let paths = if is_split { targets[index..].to_vec() } else { vec![target] };
            let mask = if is_split { self.builder.graph.constant_lanes(target.1) } else { self.mask };
            let is_alone = !is_split && self.mask == Some(self.request.all_lanes());
            let may_go_back = !is_split || index == 1;
            self.add_edge(Arrival::new(self.values.clone(), paths, mask, is_alone), may_go_back);
        }
    }

    pub fn bindings(&self) -> Bindings {
        self.values.iter().flatten().copied().collect()
    }

    fn exit(&mut self, then: Then, block: u32, registers: Bindings, disproves: Assumption) -> ExitId {
        let (paths, shared_requests) = (vec![(block, self.lanes)], self.shared_requests);
        self.builder.exit(Exit { then, paths, registers, shared_requests, disproves })
    }

    fn exit_at(&mut self, first_op: usize, registers: Bindings, disproves: Assumption) -> ExitId {
        self.exit(Then::FinishBlock { first_op }, self.block, registers, disproves)
    }

    pub fn exit_before_op(&mut self) -> ExitId {
        self.exit_at(self.op, self.bindings(), Assumption::Op(self.op))
    }

    fn exit_after_op(&mut self, result: Option<Value>, disproves: Assumption) -> ExitId {
        let (to, mut registers) = (self.request.code.signatures[self.op].result, self.bindings());
        registers.retain(|&(register, _)| Some(register) != to);
        registers.extend(to.zip(result));
        self.exit_at(self.op + 1, registers, disproves)
    }

    fn fault(&mut self) -> ExitId {
        self.exit(Then::Fault, self.block, Vec::new(), Assumption::None)
    }

    /// The lanes go on at `next`, and the register of `result` is set by then.
    fn suspension(&mut self, is_at_exit: bool, result: Option<(Typed, Value)>, next: u32) -> ExitId {
        let reads = self.request.code.details[self.block as usize].exit.reads().filter(|_| is_at_exit);
        let registers = reads.filter_map(|register| *self.values.get(register.slot.index())?).collect();
        result.inspect(|&(to, _)| self.values[to.slot.index()] = result);
        let otherwise = self.exit(Then::Schedule, next, self.bindings(), Assumption::None);
        self.exit(Then::Resume { is_at_exit, result, otherwise }, self.block, registers, Assumption::None)
    }

    pub fn may_assume(&self) -> bool {
        !self.request.profile.is_irregular[self.op]
    }

    fn only_lane(&self) -> Option<usize> {
        self.mask.filter(|mask| mask.is_power_of_two()).map(|mask| mask.ilog2() as usize)
    }

    fn register(&mut self, register: Typed) -> Value {
        let code = self.request.code;
        let value = match register.slot.index().checked_sub(code.variables).map(|index| code.constants[index]) {
            Some(constant) if register.class == Flag => self.builder.constant_flag(constant.mask()),
            Some(constant) => Value::uniform(self.builder.constant(constant.base)),
            None => self.values[register.slot.index()].expect("a register that is read is live").1,
        };
        self.only_lane().map_or(value, |lane| self.builder.lane(value, register.class, lane))
    }

    fn operands(&mut self) -> [Value; 3] {
        let registers = self.request.code.signatures[self.op].operands;
        registers.map(|register| register.map_or(Value::uniform(ZERO), |register| self.register(register)))
    }

    fn known(&self, value: Value) -> Option<u64> {
        if let Value::Affine(base, ZERO) = value { self.builder.graph.constant(base) } else { None }
    }

    /// Returns the result.
    fn instruction(&mut self) -> Option<Value> {
        let (op, signature) = (&self.request.code.ops[self.op], self.request.code.signatures[self.op]);
        let operands @ [a, b, _] = self.operands();
        let translated = match signature.form {
            Form::Move => Some(a),
            Form::Arithmetic(operation) => self.arithmetic(operation, operands).or_else(|| self.call(operands)),
            Form::Uncommon => self.call(operands),
            Form::Compare(relation) => {
                let holds = self.compare(relation, a, b);
                Some(if op.immediates[0] == 0 { holds } else { self.logic(Xor, holds, Value::Flag(ONES)) })
            }
            Form::Logic if op.immediates == Logic::AND => Some(if a == b { a } else { self.logic(And, a, b) }),
            Form::Logic => Some(self.logic(if op.immediates == Logic::OR { Or } else { Xor }, a, b)),
            Form::Load(width) | Form::Receive(width) => return self.access(width, a, None),
            Form::Store(width) | Form::Send(width) => return self.access(width, a, Some(b)),
            Form::Special => self.special(op.immediates[0]),
            Form::LocalAddress => {
                let base = self.builder.read(Narrow, offset_of!(Context, stacks.base));
                Some(Value::uniform(self.builder.with_constant(Add, Wide, base, LOCAL + u64::from(op.immediates[0]))))
            }
            Form::Meet => {
                self.meet();
                return None;
            }
            Form::WholeWarps => Some(Value::Flag(self.are_warps_whole())),
            Form::Shuffle => self.shuffle(operands),
            _ => None,
        };
        translated.or_else(|| self.interpret(operands))
    }

    /// An operation's own function, if the operands are uniform.
    fn call(&mut self, operands: [Value; 3]) -> Option<Value> {
        let [Value::Affine(a, ZERO), Value::Affine(b, ZERO), Value::Affine(c, ZERO)] = operands else { return None };
        let code = self.request.code;
        let (function, class) = (code.ops[self.op].function, code.signatures[self.op].result?.class);
        if let [Some(a), Some(b), Some(c)] = operands.map(|operand| self.known(operand)) {
            return Some(Value::uniform(self.builder.constant(class.truncate(function(a, b, c)))));
        }
        let to = self.builder.new_scalar();
        self.builder.push(Inst::Call { function, class, to, from: [a, b, c] });
        Some(Value::uniform(to))
    }

    fn new_result(&mut self, class: Class, is_uniform: bool) -> Value {
        match class {
            Flag => Value::Bits([self.builder.new_scalar(), self.builder.new_scalar()]),
            _ if is_uniform || self.only_lane().is_some() => Value::uniform(self.builder.new_scalar()),
            _ => Value::Row(self.builder.new_vector(class)),
        }
    }

    fn interpreted(&mut self, operands: [Value; 3]) -> Box<Interpreted> {
        let (op, registers) = (self.request.code.ops[self.op], self.request.code.signatures[self.op].operands);
        let operands = [0, 1, 2].map(|index| {
            let operand = registers[index].map(|_| operands[index])?;
            Some(if let Value::FlagRow(_) = operand { Value::Bits(self.builder.bits(operand)) } else { operand })
        });
        self.has_met = false;
        Box::new(Interpreted { op, operands, result: None, fault: self.fault(), waits: None, polled: None })
    }

    fn interpret(&mut self, operands: [Value; 3]) -> Option<Value> {
        let (signature, mut inst) = (self.request.code.signatures[self.op], self.interpreted(operands));
        let is_uniform = signature.form == Form::AcrossWarp && self.mask == Some(first_lanes(WARP));
        inst.result = signature.result.map(|to| (to.class, self.new_result(to.class, is_uniform)));
        let result = inst.result.map(|(_, value)| value);
        if signature.form == Form::Other {
            inst.waits = Some(self.exit_at(self.op, self.bindings(), Assumption::None));
            inst.polled = Some(self.exit_after_op(result, Assumption::None));
        }
        self.builder.push(Inst::Interpret(inst));
        result
    }

    fn access(&mut self, width: u8, address: Value, stored: Option<Value>) -> Option<Value> {
        let (code, writes) = (self.request.code, stored.is_some());
        let (op, class) = (code.ops[self.op], if width == 8 { Wide } else { Narrow });
        if stored.is_some_and(|value| self.post(width, class, address, value).is_some()) {
            return None;
        }
        let is_uniform = |value| matches!(value, Value::Affine(_, ZERO));
        let is_scalar = is_uniform(address)
            && match stored {
                Some(value) => is_uniform(value),
                None => {
                    self.only_lane().is_some() || self.may_assume() && !self.request.varying_loads.contains(&op.site)
                }
            };
        let data = match stored {
            Some(value) if is_scalar => value,
            Some(value) => Value::Row(self.builder.row(value, class)),
            None => self.new_result(class, is_scalar),
        };
        let displaced = self.known(address).map(|base| base.wrapping_add_signed((op.immediates[0] as i32).into()));
        if let (Some(offset), Value::Affine(scalar, _)) =
            (displaced.and_then(|it| code.exchanges.offset(it, width)), data)
        {
            self.builder.push(Inst::Exchange { data: scalar, width, offset, writes });
            self.shared_requests += 1;
            return Some(data);
        }
        let varied = (is_scalar && !writes && self.only_lane().is_none()).then(|| {
            let row = self.builder.new_vector(class);
            (row, self.exit_after_op(Some(Value::Row(row)), Assumption::Op(self.op)))
        });
        let fault = self.fault();
        let may_be_contiguous = |stride| self.builder.graph.constant(stride).is_none_or(|it| it == u64::from(width));
        let can_stay = matches!(address, Value::Affine(_, stride) if may_be_contiguous(stride))
            && !(is_scalar || writes)
            && usize::from(width) == class.bytes()
            && self.request.is_unwatched(&op);
        let found_at = can_stay.then(|| self.builder.new_scalar());
        self.builder.push(Inst::Access(Box::new(Access { op, width, writes, address, data, fault, varied, found_at })));
        self.has_met = false;
        let (Some(place), Value::Row(row)) = (found_at, data) else { return Some(data) };
        let (to, from) = (self.builder.new_vector(class), [place.into(), Source::Vector(row), ZERO.into()]);
        self.builder.push_to_loop(Operation { opcode: Fetch, class, to, from });
        Some(Value::Row(to))
    }

    /// A store by a few known lanes to known places in GCC's shared buffers, as when each warp posts its part of a sum.
    fn post(&mut self, width: u8, class: Class, address: Value, value: Value) -> Option<()> {
        let (code, mask) = (self.request.code, self.mask.filter(|mask| mask.count_ones() as usize <= WARPS)?);
        let mut places = Vec::new();
        for lane in lanes_of(mask) {
            let own = self.builder.lane(address, Wide, lane);
            let place = self.known(own)?.wrapping_add_signed((code.ops[self.op].immediates[0] as i32).into());
            places.push((lane, code.exchanges.offset(place, width)?));
        }
        for (lane, offset) in places {
            let Value::Affine(data, _) = self.builder.lane(value, class, lane) else { unreachable!("it is a number") };
            self.builder.push(Inst::Exchange { data, width, offset, writes: true });
        }
        self.shared_requests += 1;
        Some(())
    }

    fn special(&mut self, which: u32) -> Option<Value> {
        let (Shape { vector_length, workers, first_lane, lanes, .. }, it) = (self.request.shape, &mut self.builder);
        let is_one_worker = first_lane + lanes <= vector_length;
        let mut field = |offset| it.read(Narrow, offset);
        Some(match which {
            special::CTAID_X => Value::uniform(field(offset_of!(Context, place.gang))),
            special::NCTAID_X => Value::uniform(field(offset_of!(Context, place.gangs))),
            special::NTID_X => Value::uniform(it.constant(vector_length.into())),
            special::NTID_Y => Value::uniform(it.constant(workers.into())),
            special::THREAD if workers > 1 => {
                Value::Affine(field(offset_of!(Context, place.first_thread)), it.constant(1))
            }
            _ if !is_one_worker => return None,
            special::TID_Y if workers == 1 => Value::uniform(ZERO),
            special::TID_Y => Value::uniform(field(offset_of!(Context, place.worker))),
            _ => Value::Affine(it.constant(first_lane.into()), it.constant(1)),
        })
    }

    fn meet(&mut self) {
        if self.request.shape.vector_length as usize == WARP && !std::mem::replace(&mut self.has_met, true) {
            self.builder.push(Inst::Meet { whole_gang: false });
        }
    }

    fn are_warps_whole(&mut self) -> Scalar {
        if let Some(mask) = self.mask {
            return if warps_of(mask).all(|(_, word)| word == u32::MAX) { ONES } else { ZERO };
        }
        let it = &mut self.builder;
        let [count, warps] =
            [offset_of!(Context, active.count), offset_of!(Context, active.warps)].map(|at| it.read(Wide, at));
        let whole = it.with_constant(Multiply, Wide, warps, WARP as u64);
        it.compute(Equal, Wide, [count, whole])
    }

    /// Of a uniform value, or GCC's broadcast within a single warp.
    fn shuffle(&mut self, [value, lane, clamp]: [Value; 3]) -> Option<Value> {
        let code = self.request.code;
        let class = code.signatures[self.op].result?.class;
        let is_broadcast = code.ops[self.op].immediates[0] == shuffle::INDEX
            && (self.known(lane), self.known(clamp)) == (Some(0), Some(WARP as u64 - 1))
            && self.builder.lanes == WARP;
        (is_broadcast || matches!(value, Value::Affine(_, ZERO))).then(|| {
            self.meet();
            self.builder.lane(value, class, 0)
        })
    }

    fn count(&mut self) {
        self.builder.push(Inst::Count { shared_requests: std::mem::take(&mut self.shared_requests) });
    }

    /// Also returns the blocks that follow, with their lanes.
    fn ending(&mut self) -> (End, Vec<(u32, LaneSet)>) {
        let next = match self.request.code.details[self.block as usize].exit {
            compile::Exit::Branch { .. } => return self.branch(),
            compile::Exit::Finish => {
                self.count();
                return (End::Finish, Vec::new());
            }
            compile::Exit::Jump(next) => {
                self.count();
                next
            }
            compile::Exit::Barrier { next, .. } if self.mask == Some(self.request.all_lanes()) => {
                self.count();
                self.barrier(next);
                next
            }
            compile::Exit::Call { callee: Callee::Direct(_), result, next, .. } => {
                self.count();
                let result = result.map(|to| (to, self.new_result(to.class, false)));
                let exit = self.suspension(true, result, next);
                self.builder.push(Inst::Suspend(exit));
                next
            }
            _ => return (End::Leave(self.exit_at(self.op, self.bindings(), Assumption::None)), Vec::new()),
        };
        (End::Jump, vec![(next, self.lanes)])
    }

    /// All the group's lanes are here.
    fn barrier(&mut self, next: u32) {
        let (operands, Shape { vector_length, workers, lanes, .. }) = (self.operands(), self.request.shape);
        let is_gang = workers == 1 && lanes == vector_length && (lanes as usize).is_multiple_of(WARP);
        match [operands[0], operands[1]].map(|operand| self.known(operand)) {
            [Some(0), Some(0)] if is_gang => self.builder.push(Inst::Meet { whole_gang: true }),
            [Some(number @ (0 | 1)), Some(threads)] if is_gang && threads == u64::from(lanes) => {
                self.builder.push(Inst::Meet { whole_gang: number == 0 })
            }
            _ => {
                let mut inst = self.interpreted(operands);
                inst.op = Op { immediates: [0; 2], ..inst.op };
                inst.waits = Some(self.suspension(true, None, next));
                self.builder.push(Inst::Interpret(inst));
            }
        }
    }

    fn branch(&mut self) -> (End, Vec<(u32, LaneSet)>) {
        let ([a, b, _], [taken, otherwise]) = (self.operands(), self.request.code.ops[self.op].immediates);
        let flag = match self.request.code.signatures[self.op].form {
            Form::Compare(relation) => self.compare(relation, a, b),
            _ => a,
        };
        let (running, mut ways) = (self.lanes, [taken, otherwise]);
        let condition = match flag {
            _ if taken == otherwise => ONES,
            Value::Flag(condition) => condition,
            _ => {
                let it = &mut self.builder;
                let bits = it.bits(flag);
                let ayes = it.combine(And, bits, running);
                let noes = it.combine(Xor, ayes, running);
                let [no_ayes, no_noes] = [ayes, noes].map(|lanes| it.is_empty(lanes));
                let is_decided = it.graph.constant_lanes(ayes).is_some();
                let is_unanimous = it.compute(Or, Wide, [no_ayes, no_noes]);
                if is_unanimous != ONES && (is_decided || self.request.profile.splits[self.block as usize]) {
                    self.count();
                    let mut paths = vec![(taken, ayes), (otherwise, noes)];
                    paths.sort_by_key(|&(target, _)| std::cmp::Reverse(target));
                    return (End::Split, paths);
                } else if is_unanimous != ONES {
                    // The interpreter notes the split.
                    let exit = self.exit_at(self.op, self.bindings(), Assumption::None);
                    self.builder.push(Inst::Guard(is_unanimous, exit));
                }
                ways.reverse();
                no_ayes
            }
        };
        self.count();
        match self.builder.graph.constant(condition) {
            Some(holds) => (End::Jump, vec![(ways[usize::from(holds == 0)], running)]),
            None => (End::Branch(condition), ways.map(|target| (target, running)).into()),
        }
    }
}

/// For each of a block's ops, the slots that it names and that are dead after it.
fn last_uses(code: &Code, block: u32) -> Vec<[Option<usize>; 4]> {
    let (exit, ops) = (&code.details[block as usize].exit, code.ops_of(block));
    let mut live = vec![false; code.variables + code.constants.len()];
    let last = code.signatures[ops.end - 1];
    exit.targets().flat_map(|target| &code.details[target].live).for_each(|it| live[it.slot.index()] = true);
    exit.result().inspect(|result| live[result.slot.index()] = false);
    let reads = exit.reads().filter(|_| !matches!(last.form, Form::Compare(_)));
    reads.chain(last.operands.into_iter().flatten()).for_each(|it| live[it.slot.index()] = true);
    let mut dead = vec![[None; 4]; ops.len()];
    for (dead, signature) in dead.iter_mut().zip(&code.signatures[ops.start..ops.end - 1]).rev() {
        let [a, b, c] = signature.operands;
        let slots = [signature.result, a, b, c].map(|register| register.map(|it| it.slot.index()));
        *dead = slots.map(|slot| slot.filter(|&slot| slot < code.variables && !live[slot]));
        slots[0].inspect(|&result| live[result] = false);
        slots[1..].iter().flatten().for_each(|&operand| live[operand] = true);
    }
    dead
}
