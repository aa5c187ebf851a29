//! A compiled region, and the passing of lanes between it and the interpreter.

use super::allocate::allocate;
use super::calls::{BUDGET_LEFT, Frame, SHARED_REQUESTS};
use super::emit::{self, Emitted, FINISHED};
use super::ir::{Bindings, Exit, ExitId, Graph, LaneSet, Then, Value, Vector};
use super::profile::Profile;
use super::translate::{Request, translate};
use crate::compile::Code;
use crate::exec::access_cache::AccessCaches;
use crate::exec::lanes::{self, Active, Class, Mask, lanes_of};
use crate::exec::row::{Row, blend_out_of_line, spread_out_of_line};
use crate::exec::{Context, Cursor, Paths, Registers, Spent, Typed};
use memmap2::{Mmap, MmapMut};
use std::sync::Arc;

type Entry = unsafe extern "C" fn(*mut Context, Frame, *const Row, *mut u64, *mut Spent, *const u8) -> u32;

pub struct Region {
    /// Starts with an [`Entry`].
    machine_code: Mmap,
    emitted: Emitted,
    graph: Graph,
    rows: Vec<Option<usize>>,
    row_count: usize,
    /// The lanes that must enter it, if it assumes any.
    mask: Option<Mask>,
}

impl Region {
    /// `None` if its loops do not settle, or the system refuses executable memory.
    pub fn compile(request: Request, caches: &mut AccessCaches) -> Option<Self> {
        let mut graph = translate(request)?;
        let allocation = allocate(&mut graph);
        let mut emitted = emit::emit(request, &graph, &allocation, caches);
        let mut memory = MmapMut::map_anon(emitted.bytes.len()).ok()?;
        memory.copy_from_slice(&std::mem::take(&mut emitted.bytes));
        graph.blocks.iter_mut().for_each(|block| (block.insts, block.edges) = Default::default());
        let (machine_code, mask) = (memory.make_exec().ok()?, request.mask_of(request.start.block));
        Some(Self { machine_code, emitted, graph, rows: allocation.rows, row_count: allocation.row_count, mask })
    }

    pub fn first_block(&self) -> u32 {
        self.graph.blocks[0].number
    }
}

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Words(#[expect(dead_code, reason = "it is read through pointers")] [u64; 4]);

/// The memory in which one group runs a region.
pub struct Instance {
    pub region: Arc<Region>,
    words: Vec<Words>,
    registers: Registers,
    /// The offset in the machine code at which it goes on.
    position: usize,
    /// While it is suspended: how, and with which lanes.
    suspension: Option<(ExitId, Mask)>,
}

/// What the scheduler lends to a region.
pub struct Interpreter<'s, 'a, 'w> {
    pub context: &'s mut Context<'a, 'w>,
    pub code: &'s Code,
    pub paths: &'s mut Paths,
    pub running: &'s mut Cursor,
    pub visits: &'s mut [crate::exec::tally::Visit],
    pub spent: &'s mut Spent,
    pub profile: &'s mut Profile,
}

/// What the scheduler does after a region. The running lanes are set, and may be none.
pub enum Next {
    Schedule,
    FinishBlock {
        first_op: usize,
    },
    /// The block is not counted.
    Fault,
    /// The instance is suspended, and runs again after the running block's exit.
    Exit,
    /// Likewise, after the slice has ended.
    EndSlice,
}

impl Instance {
    pub fn new(region: Arc<Region>) -> Self {
        let padded = |chunk: &[u64]| Words(std::array::from_fn(|index| chunk.get(index).copied().unwrap_or(0)));
        let (words, registers) =
            (region.emitted.frame.chunks(4).map(padded).collect(), Registers::new(region.row_count));
        for (vector, row) in region.graph.vectors.iter().zip(&region.rows) {
            for (lane, &bits) in vector.constant.iter().flat_map(|lanes| lanes.iter().enumerate()) {
                match row.map(|row| &registers.rows[row]) {
                    Some(row) if vector.class == Class::Wide => row.lanes()[lane].set(bits),
                    Some(row) => row.lanes()[lane].set(bits as u32),
                    None => {}
                }
            }
        }
        Self { region, words, registers, position: 0, suspension: None }
    }

    fn row(&self, vector: Vector) -> &Row {
        &self.registers.rows[self.region.rows[vector.0 as usize].expect("a register's vector has a row")]
    }

    /// Takes the registers at the region's first block. Returns false if they, or the lanes, are not as it assumes.
    #[inline]
    pub fn enter(&mut self, registers: &Registers, mask: Mask) -> bool {
        let frame = Frame(self.words.as_mut_ptr().cast());
        self.position = self.region.emitted.start;
        self.region.mask.is_none_or(|assumed| assumed == mask)
            && self.region.graph.parameters.iter().all(|&binding| self.import(frame, binding, registers, mask))
    }

    fn import(&self, frame: Frame, (register, value): (Typed, Value), registers: &Registers, mask: Mask) -> bool {
        let (mut found, class) = (registers.value_of(&register).get(), register.class);
        // SAFETY: the frame and the value are this region's.
        let set = |scalar, bits| unsafe { *frame.word(scalar) = bits };
        match value {
            Value::Affine(base, stride) => {
                let assumed = self.region.graph.constant(stride);
                if mask.is_power_of_two() {
                    let (lane, stride) = (mask.ilog2(), assumed.unwrap_or(0));
                    let own = registers.lane(register, lane as usize);
                    found = lanes::Value { base: own.wrapping_sub(stride.wrapping_mul(lane.into())), stride };
                }
                if found.is_varying() || assumed.is_some_and(|assumed| assumed != class.truncate(found.stride)) {
                    return false;
                }
                set(base, class.truncate(found.base));
                set(stride, class.truncate(found.stride));
            }
            Value::Flag(flag) if [0, mask].contains(&(found.mask() & mask)) => {
                set(flag, u64::from(found.mask() & mask != 0).wrapping_neg())
            }
            Value::Bits([low, high]) => {
                [(low, found.base), (high, found.stride)].into_iter().for_each(|it| set(it.0, it.1))
            }
            Value::Row(row) if found.is_varying() => {
                blend_out_of_line(self.row(row), &registers.rows[register.slot.index()], mask, class.bytes())
            }
            Value::Row(row) => spread_out_of_line(self.row(row), found, mask, class.bytes()),
            Value::Flag(_) | Value::FlagRow(_) => return false,
        }
        true
    }

    fn export(&self, frame: Frame, bindings: &Bindings, mask: Mask, context: &Context) {
        for &(register, value) in bindings {
            let (registers, class, spare) = (context.registers, register.class, &context.spare.result);
            // SAFETY: the frame and the value are this region's.
            let mut found = unsafe { frame.regular(value, mask, spare) };
            match value {
                Value::FlagRow(vector) => {
                    let (row, is_wide) = (self.row(vector), self.region.graph.vector(vector).class == Class::Wide);
                    let holds = |&lane: &usize| row.lanes::<u32>()[lane].get() != 0;
                    let holds_wide = |&lane: &usize| row.lanes::<u64>()[lane].get() != 0;
                    let lanes = lanes_of(mask).filter(|lane| if is_wide { holds_wide(lane) } else { holds(lane) });
                    found = lanes::Value::flags(lanes.fold(0, |set, lane| set | 1 << lane));
                }
                _ if class != Class::Flag && found.is_varying() => {
                    let from = if let Value::Row(vector) = value {
                        self.row(vector)
                    } else {
                        // An earlier access through it has not looked for runs.
                        context.spare.runs.iter().for_each(|memo| memo.borrow_mut().clear());
                        spare
                    };
                    blend_out_of_line(&registers.rows[register.slot.index()], from, mask, class.bytes());
                }
                _ => {}
            }
            registers.value_of(&register).set(found);
            if mask.is_power_of_two() {
                registers.narrow_to(mask.ilog2() as usize, &[register]);
            }
        }
    }

    /// Runs from where it entered, or was suspended.
    #[inline]
    pub fn run(&mut self, it: &mut Interpreter) -> Next {
        let (frame, mask) = (Frame(self.words.as_mut_ptr().cast()), it.running.mask);
        if let Some((exit, lanes)) = self.suspension.take() {
            let Then::Resume { result, otherwise, .. } = self.region.graph.exits[exit.0 as usize].then else {
                unreachable!("only such an exit suspends")
            };
            result.filter(|_| mask != 0).inspect(|&result| _ = self.import(frame, result, it.context.registers, mask));
            if mask != lanes || it.context.polls != 0 {
                return self.hand_over(frame, &self.region.graph.exits[otherwise.0 as usize], Some(mask), it);
            }
        }
        it.context.activate(mask);
        let (start, outer) = (self.region.machine_code.as_ptr(), it.context.registers);
        // SAFETY: `emit` made these bytes for such a frame and such rows, and for the code that the visits are of. The
        // context has its own registers back before these can go.
        let (exit, budget) = unsafe {
            it.context.registers = &*std::ptr::from_ref(&self.registers);
            let (enter, rows) = (std::mem::transmute::<*const u8, Entry>(start), self.registers.rows.as_ptr());
            let exit =
                enter(it.context, frame, rows, it.visits.as_mut_ptr().cast(), it.spent, start.add(self.position));
            it.context.registers = outer;

            it.context.tally.shared_requests += frame.0.add(SHARED_REQUESTS).replace(0);
            (exit, frame.0.add(BUDGET_LEFT).read() as i64)
        };
        let left = budget.clamp(0, it.context.budget.into()) as u32;
        it.context.tally.compiled_instructions += u64::from(it.context.budget - left);
        it.context.budget = left;
        it.context.end_inline_checks();
        if exit == FINISHED {
            it.running.mask = 0;
            return Next::Schedule;
        }
        let next = self.hand_over(frame, &self.region.graph.exits[exit as usize], None, it);
        if matches!(next, Next::Exit | Next::EndSlice) {
            self.suspension = Some((ExitId(exit), it.running.mask));
            self.position = self.region.emitted.resumptions[&exit];
        }
        next
    }

    /// `lanes` stands for those of the exit's own path.
    fn hand_over(&self, frame: Frame, exit: &Exit, lanes: Option<Mask>, it: &mut Interpreter) -> Next {
        // SAFETY: the frame and the scalars are this region's.
        let read = |[low, high]: LaneSet| unsafe { Mask::from(*frame.word(high)) << 64 | Mask::from(*frame.word(low)) };
        let mut park = |block: u32, mask: Mask, bindings: &Bindings| {
            if mask != 0 {
                self.export(frame, bindings, mask, it.context);
                let at = Cursor { block, mask, barrier: None };
                it.paths.park(at, it.code, it.context.registers, &it.context.spare.result);
            }
        };
        if !matches!(exit.then, Then::Resume { .. }) {
            // No lanes wait before a block that is running, which makes a return cheap.
            let running = if let Then::Schedule = exit.then { 0 } else { exit.paths[0].0 };
            for block in self.region.graph.blocks.iter().rev().take_while(|block| block.number >= running) {
                park(block.number, read(block.waiting), &block.live);
                // SAFETY: as above.
                block.waiting.into_iter().for_each(|word| unsafe { *frame.word(word) = 0 });
            }
        }
        it.profile.disprove(it.code, exit.disproves);
        if let Then::Schedule = exit.then {
            exit.paths.iter().for_each(|&(block, own)| park(block, lanes.unwrap_or(read(own)), &exit.registers));
            it.running.mask = 0;
            return Next::Schedule;
        }
        let (block, mask) = (exit.paths[0].0, read(exit.paths[0].1));
        self.export(frame, &exit.registers, mask, it.context);
        (*it.running, it.context.active) = (Cursor { block, mask, barrier: None }, Active::new(mask));
        it.context.tally.shared_requests += u64::from(exit.shared_requests) * it.context.active.warps;
        match exit.then {
            Then::FinishBlock { first_op } => Next::FinishBlock { first_op },
            Then::Resume { is_at_exit: true, .. } => Next::Exit,
            Then::Resume { .. } => Next::EndSlice,
            _ => Next::Fault,
        }
    }
}
