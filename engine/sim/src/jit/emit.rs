//! Machine code for a region: its entry, the ways between its blocks, and the counts.
//!
//! An edge jumps straight to its target where no lanes can be waiting before that. Otherwise it adds its lanes to
//! those that wait for the target, and control goes to the lowest block that has any.

use super::allocate::Allocation;
use super::assembler::Operand::{At, Indexed, Is};
use super::assembler::*;
use super::calls::{self, BUDGET_LEFT, FIRST_SCALAR, InterpretedCall, SHARED_REQUESTS};
use super::ir::*;
use super::translate::Request;
use crate::exec::Context;
use crate::exec::access_cache::AccessCaches;
use crate::exec::lanes::Class::{Narrow, Wide};
use crate::exec::lanes::{Active, Mask};
use crate::exec::tally::Visit;
use rustc_hash::FxHashMap;
use std::mem::offset_of;

// What the registers that calls preserve hold.
pub const CONTEXT: Register = RBX;
pub const FRAME: Register = RBP;
pub const ROWS: Register = R12;
const VISITS: Register = R13;
const BUDGET: Register = R14;
const SPENT: Register = R15;
const PRESERVED: [Register; 6] = [CONTEXT, FRAME, ROWS, VISITS, SPENT, BUDGET];

/// In place of an exit's number, when no lanes are left.
pub const FINISHED: u32 = u32::MAX;

pub struct Emitted {
    pub bytes: Vec<u8>,
    /// The offset at which the region starts, and by exit that at which it resumes.
    pub start: usize,
    pub resumptions: FxHashMap<u32, usize>,
    /// What a new frame holds.
    pub frame: Vec<u64>,
    /// The machine code holds their addresses.
    #[expect(clippy::vec_box)]
    pub calls: Vec<Box<InterpretedCall>>,
}

/// Code that is seldom run, and so lies after all the blocks.
pub type Detour<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

pub struct Emitter<'a> {
    pub request: Request<'a>,
    pub graph: &'a Graph,
    pub allocation: &'a Allocation,
    pub caches: &'a mut AccessCaches,
    pub out: Assembler,
    pub emitted: Emitted,
    /// The running lanes, if they are known. Otherwise the context has them.
    pub mask: Option<Mask>,
    pub in_rax: Option<Scalar>,
    pub in_xmm0: Option<Scalar>,
    /// Comparisons that are made where they are used.
    pub comparisons: FxHashMap<Scalar, Operation<Scalar, Scalar>>,
    /// The offset of the frame's working space for vector loops.
    pub scratch: usize,
    constants: FxHashMap<Vec<u64>, usize>,
    detours: Vec<(Label, Option<Mask>, Detour<'a>)>,
    resumptions: Vec<(u32, Label)>,
    epilogue: Label,
    finished: Label,
    /// By index.
    labels: Vec<Labels>,
    /// By index: the lowest block that can be running while lanes wait for this one.
    waits_from: Vec<u32>,
}

/// The ways into a block.
#[derive(Clone, Copy)]
struct Labels {
    /// Takes the lanes that wait for it, or goes on to the next block if there are none.
    waiting: Label,
    /// With its lanes in RSI and RDX.
    with_lanes: Label,
    body: Label,
}

pub fn emit(request: Request, graph: &Graph, allocation: &Allocation, caches: &mut AccessCaches) -> Emitted {
    let mut out = Assembler::default();
    let labels =
        graph.blocks.iter().map(|_| Labels { waiting: out.label(), with_lanes: out.label(), body: out.label() });
    let mut frame = vec![0; FIRST_SCALAR];
    frame.extend(graph.scalars.iter().map(|scalar| scalar.constant.unwrap_or(0)));
    let mut emitter = Emitter {
        request,
        graph,
        allocation,
        caches,
        labels: labels.collect(),
        epilogue: out.label(),
        finished: out.label(),
        out,
        emitted: Emitted { bytes: Vec::new(), start: 0, resumptions: FxHashMap::default(), frame, calls: Vec::new() },
        mask: request.mask_of(request.start.block),
        in_rax: None,
        in_xmm0: None,
        comparisons: FxHashMap::default(),
        scratch: 0,
        constants: FxHashMap::default(),
        detours: Vec::new(),
        resumptions: Vec::new(),
        waits_from: vec![u32::MAX; graph.blocks.len()],
    };
    emitter.reserve_scratch();
    emitter.find_waits();
    emitter.enter_and_leave();
    let start = emitter.out.here();
    emitter.insts(&graph.entry, request.start.block);
    emitter.out.jump(emitter.labels[0].body);
    (0..graph.blocks.len()).for_each(|index| emitter.block(index));
    while let Some((label, mask, detour)) = emitter.detours.pop() {
        emitter.place(label);
        emitter.mask = mask;
        detour(&mut emitter);
    }
    let Emitter { out, emitted, resumptions, .. } = emitter;
    let resumptions = resumptions.into_iter().map(|(exit, label)| (exit, out.offset(label))).collect();
    Emitted { start: out.offset(start), resumptions, bytes: out.finish(), ..emitted }
}

pub fn home(scalar: Scalar) -> Operand {
    At(FRAME, 8 * (FIRST_SCALAR + scalar.0 as usize))
}

impl<'a> Emitter<'a> {
    fn enter_and_leave(&mut self) {
        let out = &mut self.out;
        // Seven pushes leave the stack aligned for calls.
        PRESERVED.into_iter().chain([RAX]).for_each(|register| out.push(register));
        PRESERVED.into_iter().zip([RDI, RSI, RDX, RCX, R8]).for_each(|(to, from)| out.op(LOAD, Wide, to, Is(from)));
        out.op(LOAD, Narrow, BUDGET, At(CONTEXT, offset_of!(Context, budget)));
        out.jump_through(R9);
        out.place(self.finished);
        out.constant(RAX, FINISHED.into());
        out.place(self.epilogue);
        out.op(STORE, Wide, BUDGET, At(FRAME, 8 * BUDGET_LEFT));
        out.clear_upper_halves();
        [RCX].into_iter().chain(PRESERVED.into_iter().rev()).for_each(|register| out.pop(register));
        out.leave();
    }

    /// Returns their offset in the frame, which suits a vector.
    pub fn reserve(&mut self, words: &[u64]) -> usize {
        let frame = &mut self.emitted.frame;
        frame.resize(frame.len().next_multiple_of(4), 0);
        frame.extend(words);
        8 * (frame.len() - words.len())
    }

    pub fn constant(&mut self, words: &[u64]) -> usize {
        self.constants.get(words).copied().unwrap_or_else(|| {
            let offset = self.reserve(words);
            self.constants.insert(words.into(), offset);
            offset
        })
    }

    pub fn forget_registers(&mut self) {
        (self.in_rax, self.in_xmm0) = (None, None);
    }

    pub fn place(&mut self, label: Label) {
        self.out.place(label);
        self.forget_registers();
    }

    pub fn detour(&mut self, detour: impl FnOnce(&mut Self) + 'a) -> Label {
        let label = self.out.label();
        self.detours.push((label, self.mask, Box::new(detour)));
        label
    }

    pub fn leave(&mut self, exit: ExitId) {
        self.out.constant(RAX, exit.0.into());
        self.out.jump(self.epilogue);
    }

    pub fn leave_if(&mut self, condition: Condition, exit: ExitId) {
        let label = self.detour(move |it| it.leave(exit));
        self.out.jump_if(condition, label);
    }

    /// The region goes on here after this exit, if that lets it.
    pub fn resume_here(&mut self, exit: ExitId) {
        self.resumptions.push((exit.0, self.out.here()));
        self.forget_registers();
    }

    /// Its first argument is the context, which is told of the running lanes.
    pub fn call(&mut self, function: *const ()) {
        if let Some(mask) = self.mask {
            let words = Active::new(mask).words();
            let from = self.constant(&words);
            for offset in (0..size_of_val(&words)).step_by(32) {
                self.out.vex(Vex::LOAD.long(true), 0, 0, At(FRAME, from + offset));
                self.out.vex(Vex::STORE.long(true), 0, 0, At(CONTEXT, offset_of!(Context, active) + offset));
            }
        }
        self.out.op(LOAD, Wide, RDI, Is(CONTEXT));
        self.out.call(function);
        self.forget_registers();
    }

    /// Adds so much for each of the running warps, or lanes. It overwrites R8.
    pub fn add_for_each(&mut self, is_for_lanes: bool, amount: u32, total: Operand) {
        match self.mask.map(Active::new) {
            _ if amount == 0 => {}
            Some(active) => {
                let each = if is_for_lanes { active.count as u32 } else { active.warps as u32 };
                self.out.with_constant(ADD, Wide, total, (each * amount) as i32);
            }
            None => {
                let field =
                    if is_for_lanes { offset_of!(Context, active.count) } else { offset_of!(Context, active.warps) };
                self.out.constant(R8, amount.into());
                self.out.op(MULTIPLY, Wide, R8, At(CONTEXT, field));
                self.out.op(ADD_TO, Wide, R8, total);
            }
        }
    }

    fn count(&mut self, block: u32, shared_requests: u32) {
        let cost = self.request.code.blocks[block as usize].cost;
        self.add_for_each(false, shared_requests, At(FRAME, 8 * SHARED_REQUESTS));
        if cost.instructions() == 0 {
            return;
        }
        let visit = size_of::<Visit>() * block as usize;
        self.add_for_each(false, 1, At(VISITS, visit + offset_of!(Visit, warps)));
        self.add_for_each(true, 1, At(VISITS, visit + offset_of!(Visit, lanes)));
        if self.mask.is_none() {
            self.out.op(LOAD, Wide, RCX, At(CONTEXT, offset_of!(Context, active.warp_set)));
            self.out.op(ADD, Wide, RCX, Is(RCX));
        }
        for (word, amount) in [cost.instructions(), cost.load_rounds()].into_iter().enumerate().filter(|it| it.1 != 0) {
            let total = match self.mask {
                Some(mask) => At(SPENT, 16 * Active::new(mask).warp_set + 8 * word),
                None => Indexed(SPENT, 8 * word, 8, RCX),
            };
            self.out.with_constant(ADD, Wide, total, amount as i32);
        }
        self.out.with_constant(SUBTRACT, Wide, Is(BUDGET), cost.instructions() as i32);
    }

    fn insts(&mut self, insts: &'a [Inst], block: u32) {
        for inst in insts {
            match *inst {
                Inst::Compute(operation) => self.compute(operation),
                Inst::Loop(ref operations) => self.vector_loop(operations),
                Inst::Call { function, class, to, from } => self.call_function(function, class, to, from),
                Inst::Read { to, class, offset } => self.load_scalar(to, class, At(CONTEXT, offset)),
                Inst::Lane { to, from, lane } => {
                    let class = self.graph.vector(from).class;
                    self.load_scalar(to, class, At(ROWS, self.lanes_of(from) + lane * class.bytes()));
                }
                Inst::Compress { to, from } => self.compress(to, from),
                Inst::Guard(condition, exit) => {
                    let holds = self.test(condition);
                    self.leave_if(!holds, exit);
                }
                Inst::Exchange { data, width, offset, writes } => self.exchange(data, width, offset, writes),
                Inst::Access(ref access) => self.access(access),
                Inst::Interpret(ref interpreted) => self.interpret(interpreted),
                Inst::Meet { whole_gang } => self.meet(whole_gang),
                Inst::Count { shared_requests } => self.count(block, shared_requests),
                Inst::Yield(exit) => {
                    self.out.with_constant(COMPARE, Wide, Is(BUDGET), 0);
                    self.leave_if(!Condition::GREATER, exit);
                    self.resume_here(exit);
                }
                Inst::Suspend(exit) => {
                    self.leave(exit);
                    self.resume_here(exit);
                }
            }
        }
    }

    fn index_of(&self, block: u32) -> usize {
        self.graph.blocks.partition_point(|known| known.number < block)
    }

    /// The first block after this one for which lanes may be waiting while it runs.
    fn next_waiting(&self, index: usize, last: usize) -> Option<usize> {
        (index + 1..=last).find(|&later| self.waits_from[later] <= self.graph.blocks[index].number)
    }

    fn must_wait(&self, index: usize, edge: usize) -> bool {
        let block = &self.graph.blocks[index];
        let is_alone = block.mask.is_some_and(|(mask, _)| mask == self.request.all_lanes());
        matches!(block.end, End::Split) && edge == 0
            || !is_alone && self.next_waiting(index, self.index_of(block.edges[edge].target)).is_some()
    }

    fn find_waits(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, block) in self.graph.blocks.iter().enumerate() {
                for (number, edge) in block.edges.iter().enumerate().filter(|(_, edge)| edge.exit.is_none()) {
                    let (target, from) = (self.index_of(edge.target), edge.repeats_from.unwrap_or(block.number));
                    if from < self.waits_from[target] && self.must_wait(index, number) {
                        (self.waits_from[target], changed) = (from, true);
                    }
                }
            }
        }
    }

    fn after(&self, index: usize) -> Label {
        self.next_waiting(index, self.labels.len() - 1).map_or(self.finished, |next| self.labels[next].waiting)
    }

    fn load_lanes(&mut self, lanes: LaneSet) {
        [RSI, RDX].into_iter().zip(lanes).for_each(|(register, word)| self.load(register, word));
    }

    fn jump_if_empty(&mut self, lanes: LaneSet, to: Label) {
        if self.graph.constant_lanes(lanes).is_none_or(|mask| mask == 0) {
            self.load(RCX, lanes[0]);
            self.combine(OR, Wide, RCX, lanes[1]);
            self.out.jump_if(Condition::EQUAL, to);
        }
    }

    /// Makes the lanes in RSI and RDX the running ones.
    fn admit(&mut self, block: &'a Block, body: Label) {
        let (known, other) = match block.mask {
            Some((mask, exit)) => {
                let other = self.detour(move |it| {
                    [RSI, RDX]
                        .into_iter()
                        .zip(block.waiting)
                        .for_each(|(from, to)| it.out.op(STORE, Wide, from, home(to)));
                    it.leave(exit);
                });
                (At(FRAME, self.constant(&[mask as u64, (mask >> 64) as u64])), other)
            }
            None => {
                let other = self.detour(move |it| {
                    it.call(calls::activate as *const ());
                    it.out.jump(body);
                });
                (At(CONTEXT, offset_of!(Context, active.mask)), other)
            }
        };
        let At(base, offset) = known else { unreachable!("both are in memory") };
        for (register, word) in [(RSI, 0), (RDX, 8)] {
            self.out.op(COMPARE, Wide, register, At(base, offset + word));
            self.out.jump_if(!Condition::EQUAL, other);
        }
        self.out.jump(body);
    }

    fn block(&mut self, index: usize) {
        let (block, Labels { waiting, with_lanes, body }) = (&self.graph.blocks[index], self.labels[index]);
        self.mask = block.mask.map(|(mask, _)| mask);
        if self.waits_from[index] == u32::MAX {
            self.detours.push((with_lanes, self.mask, Box::new(move |it| it.admit(block, body))));
        } else {
            self.place(waiting);
            self.jump_if_empty(block.waiting, self.after(index));
            self.load_lanes(block.waiting);
            block.waiting.into_iter().for_each(|word| self.out.clear(home(word)));
            self.place(with_lanes);
            self.admit(block, body);
        }
        self.place(body);
        self.insts(&block.insts, block.number);
        match block.end {
            End::Jump => self.follow(index, 0),
            End::Branch(condition) => {
                // The edge to the next block comes last, and needs no jump.
                let last = usize::from(self.index_of(block.edges[0].target) != index + 1);
                let (holds, skip) = (self.test(condition), self.out.label());
                self.out.jump_if(if last == 0 { holds } else { !holds }, skip);
                self.follow(index, 1 - last);
                self.place(skip);
                self.follow(index, last);
            }
            End::Split => {
                let lower = self.out.label();
                self.jump_if_empty(block.edges[0].lanes, lower);
                self.take(index, 0);
                self.place(lower);
                self.jump_if_empty(block.edges[1].lanes, self.after(index));
                self.follow(index, 1);
            }
            End::Finish => {
                self.call(calls::finish as *const ());
                self.out.jump(self.after(index));
            }
            End::Leave(exit) => self.leave(exit),
        }
    }

    fn follow(&mut self, index: usize, edge: usize) {
        if self.take(index, edge) {
            self.out.jump(self.after(index));
        }
    }

    /// Returns whether control is still here, with the edge's lanes waiting.
    fn take(&mut self, index: usize, number: usize) -> bool {
        let block = &self.graph.blocks[index];
        let edge = &block.edges[number];
        if let Some(exit) = edge.exit {
            self.leave(exit);
            return false;
        }
        self.insts(&edge.insts, block.number);
        let (target, labels) =
            (&self.graph.blocks[self.index_of(edge.target)], self.labels[self.index_of(edge.target)]);
        if self.must_wait(index, number) {
            self.load_lanes(edge.lanes);
            [RSI, RDX].into_iter().zip(target.waiting).for_each(|(from, to)| self.out.op(OR_TO, Wide, from, home(to)));
            return true;
        }
        let is_admitted = match target.mask {
            Some((mask, _)) => self.graph.constant_lanes(edge.lanes) == Some(mask),
            None => self.mask.is_none() && !matches!(block.end, End::Split),
        };
        if !is_admitted {
            self.load_lanes(edge.lanes);
        }
        self.out.jump(if is_admitted { labels.body } else { labels.with_lanes });
        false
    }
}
