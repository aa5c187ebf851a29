//! Up to 128 lanes of a gang, with their frames and stacks.

use super::context::{Context, Stacks, Stop};
use super::gang::Bench;
use super::lanes::{Active, Class, Mask, Value, WARP, WARPS, bits_of, first_lanes, lanes_of, warps_of, words};
use super::mailbox::Mailbox;
use super::paths::{Cursor, Paths, Registers};
use super::row::vectorised;
use super::scheduler::Scheduler;
use super::tally::Cost;
use crate::compile::{Code, Exit};
use crate::jit::{Instance, Shape};
use crate::launch::Running;
use crate::memory::ARGUMENTS;
use crate::place::Place;
use crate::program::FunctionId;
use accscope_device::FaultKind;
use accscope_device::watch::{InstructionId, Observer};
use std::sync::Arc;

pub const BARRIERS: usize = 16;
/// Lanes that wait at a shuffle count as being at this barrier.
pub const AT_SHUFFLE: u8 = BARRIERS as u8;
/// CUDA's limit for one thread.
const MOST_STACK_BYTES: u32 = 512 << 10;
const DEEPEST_CALL: usize = 4096;
/// Old frames, for as many functions.
const FRAMES_KEPT: usize = 8;
/// The instructions after which other groups, and the clock, get a look in, when a loop or a function next starts.
pub const SLICE: u32 = 1 << 16;

/// Why a group stopped running.
pub enum Pause {
    Finished,
    AtBarrier,
    /// Its slice is over, or it spins on memory.
    Yielded,
    /// It needs its gang's turn.
    Suspended,
    Faulted(Stop),
}

/// Why a frame stopped running.
pub enum Event {
    Pause(Pause),
    Call(FunctionId),
    Return,
}

struct Frame {
    code: Arc<Code>,
    registers: Registers,
    paths: Paths,
    /// Its mask is empty when no lanes are running. During a call, it is at the calling block.
    running: Cursor,
    stack_base: u32,
    caller: Option<InstructionId>,
    /// Machine code that goes on after a call, a barrier or the end of a slice. It holds lanes that `paths` lacks.
    suspended: Option<Box<Instance>>,
}

/// Instructions and load rounds, by the set of warps that ran them.
pub type Spent = [[u64; 2]; 1 << WARPS];

/// What the group's scheduler keeps from one stretch of running to the next.
#[derive(Default)]
pub struct Progress {
    /// The lanes that have not exited.
    pub alive: Mask,
    /// For each barrier, the lanes that wait at it and the thread count that they gave, or 0.
    pub arrived: [(Mask, u32); BARRIERS],
    /// One bit for each barrier that has lanes waiting.
    pub barriers: u32,
    pub budget: u32,
    pub polls: u32,
    pub stalls: usize,
    /// The running path was let past a spinning one, for one block.
    pub overtaking: bool,
    pub spent: Spent,
}

impl Progress {
    #[inline(always)]
    pub fn spend(&mut self, warp_set: usize, cost: Cost) {
        let total = &mut self.spent[warp_set % (1 << WARPS)];
        *total = [total[0] + u64::from(cost.instructions()), total[1] + u64::from(cost.load_rounds())];
    }
}

#[derive(Default)]
pub struct Group {
    pub place: Place,
    pub progress: Progress,
    /// The frames in use, and then old ones whose memory can be used again.
    frames: Vec<Frame>,
    depth: usize,
    stacks: Vec<u64>,
    mailbox: Mailbox,
}

/// What a gang lends to the group that runs.
pub struct Surroundings<'a, 'w> {
    pub launch: &'a Running<'a>,
    pub bench: &'a mut Bench,
    pub observer: Option<&'a mut (dyn Observer + 'w)>,
    pub shared: *mut u8,
    pub has_turn: bool,
    pub busy_barriers: u32,
}

impl Group {
    pub fn start(&mut self, place: Place, kernel: &Arc<Code>) -> Result<(), FaultKind> {
        let alive = first_lanes(place.lanes as usize);
        (self.place, self.depth, self.mailbox.waiting) = (place, 0, 0);
        self.progress = Progress { alive, budget: SLICE, ..Progress::default() };
        self.push(kernel, alive, 0, None)?;
        if let Some(Some(parameter)) =
            kernel.parameters.first().filter(|first| first.is_some_and(|it| it.class == Class::Wide))
        {
            self.frames[0].registers.values[parameter.slot.index()].set(Value::uniform(ARGUMENTS));
        }
        Ok(())
    }

    fn push(
        &mut self,
        code: &Arc<Code>,
        mask: Mask,
        stack_base: u32,
        caller: Option<InstructionId>,
    ) -> Result<(), FaultKind> {
        let top = stack_base.saturating_add(code.stack_bytes);
        if top > MOST_STACK_BYTES {
            let most = MOST_STACK_BYTES >> 10;
            return Err(FaultKind::Other(format!(
                "a stack overflow: a thread needs more than the {most} KiB that a GPU allows"
            )));
        } else if self.depth == DEEPEST_CALL {
            return Err(FaultKind::Other(format!("a stack overflow: calls are nested {DEEPEST_CALL} deep")));
        }
        let words = top.div_ceil(8) as usize * self.place.lanes as usize;
        if self.stacks.len() < words {
            // Fresh zeros cost nothing until they are touched.
            let old = std::mem::replace(&mut self.stacks, vec![0; words.next_power_of_two()]);
            self.stacks[..old.len()].copy_from_slice(&old);
        }
        let running = Cursor { block: 0, mask, barrier: None };
        // A frame that has run this code has its constants in place, and spares all threads' common count of references.
        let mut old = self.frames[self.depth..].iter().take(FRAMES_KEPT);
        let index = match old.position(|frame| Arc::ptr_eq(&frame.code, code)) {
            Some(further) => self.depth + further,
            None if self.frames.len() >= self.depth + FRAMES_KEPT => self.depth,
            None => {
                let (registers, paths) = Default::default();
                self.frames.push(Frame {
                    code: code.clone(),
                    registers,
                    paths,
                    running,
                    stack_base,
                    caller,
                    suspended: None,
                });
                self.frames.len() - 1
            }
        };
        if index != self.depth {
            self.frames.swap(self.depth, index);
        }
        let frame = &mut self.frames[self.depth];
        if !Arc::ptr_eq(&frame.code, code) {
            frame.code = code.clone();
        }
        (frame.running, frame.stack_base, frame.caller, frame.suspended) = (running, stack_base, caller, None);
        frame.paths.clear(&frame.registers);
        frame.registers.prepare(code);
        self.depth += 1;
        Ok(())
    }

    /// The calls in progress outside the innermost frame, innermost first.
    pub fn calls(&self) -> impl Iterator<Item = InstructionId> {
        self.frames[..self.depth.saturating_sub(1)].iter().rev().map(Frame::site)
    }

    /// Where the group stands, for a fault that belongs to no instruction.
    pub fn stop(&self, kind: FaultKind) -> Stop {
        let frame = &self.frames[self.depth - 1];
        let at =
            [&frame.running].into_iter().chain(frame.paths.cursors()).find(|at| at.mask != 0).unwrap_or(&frame.running);
        Stop { kind, site: frame.code.details[at.block as usize].site, lane: lanes_of(at.mask).next().unwrap_or(0) }
    }

    /// The threads that count towards a barrier: those of each warp whose living lanes have all arrived.
    pub fn arrivals(&self, barrier: usize) -> u32 {
        let arrived = words(self.progress.arrived[barrier].0);
        warps_of(self.progress.alive).filter(|&(warp, alive)| alive & !arrived[warp] == 0).count() as u32 * WARP as u32
    }

    pub fn release(&mut self, barrier: usize) {
        self.progress.arrived[barrier] = (0, 0);
        self.progress.barriers &= !(1 << barrier);
        self.release_paths(barrier as u8);
    }

    fn release_paths(&mut self, barrier: u8) {
        for frame in &mut self.frames[..self.depth] {
            frame.paths.release(barrier);
            frame.running.barrier.take_if(|number| *number == barrier);
        }
    }

    /// No lane can run, and some wait at a shuffle.
    #[cold]
    fn end_shuffles(&mut self) -> Result<(), Stop> {
        if self.mailbox.deliver(self.progress.alive) || self.mailbox.deliver_incomplete() {
            self.release_paths(AT_SHUFFLE);
            return Ok(());
        }
        Err(self.stop(if self.depth > 1 {
            FaultKind::Unsupported("the simulator lacks shuffles between lanes that are in separate calls".into())
        } else {
            FaultKind::Other("a shuffle that never completes: some of the lanes that it names cannot reach one".into())
        }))
    }

    pub fn account(&self, bench: &mut Bench) {
        let mut by_warp = [[0; 2]; WARPS];
        for (set, spent) in self.progress.spent.iter().enumerate().filter(|(_, spent)| spent[0] != 0) {
            bits_of(set as u32).for_each(|warp| by_warp[warp] = [0, 1].map(|it| by_warp[warp][it] + spent[it]));
        }
        for [instructions, rounds] in by_warp {
            let tally = &mut bench.tally;
            tally.longest_instructions = tally.longest_instructions.max(instructions);
            tally.longest_load_rounds = tally.longest_load_rounds.max(rounds);
            tally.load_rounds += rounds;
        }
    }

    pub fn run(&mut self, around: &mut Surroundings) -> Pause {
        while self.progress.alive != 0 {
            match self.run_frame(around) {
                Event::Pause(Pause::AtBarrier) if self.mailbox.waiting != 0 => {
                    if let Err(stop) = self.end_shuffles() {
                        return Pause::Faulted(stop);
                    }
                }
                Event::Pause(pause) => return pause,
                Event::Call(function) => {
                    if let Err(kind) = self.call(around.launch.program.code(function)) {
                        return Pause::Faulted(self.stop(kind));
                    }
                }
                Event::Return if self.depth > 1 => self.finish_call(),
                Event::Return => break,
            }
        }
        Pause::Finished
    }

    fn call(&mut self, code: &Arc<Code>) -> Result<(), FaultKind> {
        let frame = &self.frames[self.depth - 1];
        let (mask, caller) =
            (frame.running.mask, frame.code.details[frame.running.block as usize].caller.or(frame.caller));
        self.push(code, mask, frame.stack_base + frame.code.stack_bytes, caller)?;
        let [.., frame, callee] = &self.frames[..self.depth] else { unreachable!("a frame was just pushed") };
        if let Exit::Call { arguments, .. } = frame.exit() {
            for (&argument, parameter) in arguments.iter().zip(&code.parameters) {
                parameter.inspect(|&parameter| callee.registers.receive(parameter, &frame.registers, argument, mask));
            }
        }
        Ok(())
    }

    fn finish_call(&mut self) {
        let [.., frame, callee] = &mut self.frames[..self.depth] else { unreachable!("a call is in progress") };
        let Exit::Call { result, next, .. } = *frame.exit() else { unreachable!("the frame stopped at a call") };
        let mask = callee.running.mask;
        if let (Some(to), Exit::Return(Some(from)), true) = (result, callee.exit(), mask != 0) {
            frame.registers.receive(to, &callee.registers, *from, mask);
        }
        if mask != frame.running.mask && mask.is_power_of_two() {
            frame.registers.narrow_to(mask.trailing_zeros() as usize, &frame.code.details[next as usize].live);
        }
        frame.running = Cursor { block: next, mask, barrier: None };
        self.depth -= 1;
    }

    fn run_frame(&mut self, around: &mut Surroundings) -> Event {
        let Frame { code, registers, paths, running, stack_base, caller, suspended } = &mut self.frames[self.depth - 1];
        let Bench { tally, visits, spare, caches } = &mut *around.bench;
        paths.leaders = code.leaders.mask(self.place.first_lane, around.launch.schedule.vector_length);
        let has_shown = around.observer.is_some();
        let is_whole_gang = self.place.lanes == around.launch.schedule.threads_per_gang();
        let context = Context {
            active: Active::new(self.progress.alive),
            registers,
            spare,
            memory: around.launch.memory,
            launch: around.launch,
            tally,
            caches,
            mailbox: &mut self.mailbox,
            observer: around.observer.as_deref_mut(),
            caller: *caller,
            place: self.place,
            shared: around.shared,
            stacks: Stacks {
                host: self.stacks.as_mut_ptr().cast(),
                base: *stack_base,
                top: *stack_base + code.stack_bytes,
            },
            alive: self.progress.alive,
            whole_gang: if is_whole_gang { self.progress.alive } else { 0 },
            has_turn: around.has_turn,
            busy_barriers: around.busy_barriers,
            has_shown,
            taken: 0,
            polls: self.progress.polls,
            budget: self.progress.budget,
            stop: None,
        };
        let (visits, tier) = visits.of(
            code,
            Shape::new(around.launch.schedule, self.place, around.launch.is_repeat && code.steering.is_some()),
        );
        let mut scheduler =
            Scheduler { context, visits, tier, suspended, code, paths, running, progress: &mut self.progress };
        let event = vectorised(
            #[inline(always)]
            || scheduler.run(),
        );
        let (progress, context) = (scheduler.progress, &scheduler.context);
        (progress.polls, progress.budget, progress.alive) = (context.polls, context.budget, context.alive);
        event
    }
}

impl Frame {
    fn exit(&self) -> &Exit {
        &self.code.details[self.running.block as usize].exit
    }

    fn site(&self) -> InstructionId {
        self.code.details[self.running.block as usize].site
    }
}
