//! Schedules the lanes of one frame. The path at the lowest block runs first, and blocks are laid out so that this
//! brings lanes together again as early as they can meet.

use super::context::{Context, Stop};
use super::group::{AT_SHUFFLE, Event, Pause, Progress, SLICE};
use super::lanes::{lanes_of, words};
use super::paths::{Cursor, Paths};
use super::step::{Flow, run_block};
use super::tally::Cost;
use crate::compile::{Callee, Code, Exit};
use crate::jit::{Instance, Interpreter, Next, Start, Tier};
use accscope_device::FaultKind;

pub struct Scheduler<'a, 'w> {
    pub context: Context<'a, 'w>,
    pub visits: &'a mut [super::tally::Visit],
    pub tier: &'a mut Tier,
    pub suspended: &'a mut Option<Box<Instance>>,
    pub code: &'a Code,
    pub paths: &'a mut Paths,
    pub running: &'a mut Cursor,
    pub progress: &'a mut Progress,
}

impl Scheduler<'_, '_> {
    #[inline(always)]
    pub fn run(&mut self) -> Event {
        loop {
            let flow = match self.suspended.take_if(|_| self.running.barrier.is_none()) {
                Some(instance) => self.run_compiled(instance),
                None => match self.choose() {
                    Ok(limit) => self.run_from_block(limit),
                    Err(event) => return event,
                },
            };
            match flow {
                None => {
                    self.end_slice();
                    return Event::Pause(Pause::Yielded);
                }
                Some(Flow::EXIT) => {
                    if let Some(event) = self.leave_block() {
                        return event;
                    }
                }
                Some(Flow::SUSPEND) => return Event::Pause(Pause::Suspended),
                Some(Flow::FAULT) => {
                    return Event::Pause(Pause::Faulted(self.context.stop.take().expect("a fault says why")));
                }
                Some(Flow(next)) => self.running.block = next,
            }
            self.progress.overtaking = false;
        }
    }

    /// `None` if the slice is over. Both tiers end it at the same places, so that groups take turns alike.
    #[inline(always)]
    fn run_from_block(&mut self, limit: u32) -> Option<Flow> {
        let (block, context) = (self.running.block, &mut self.context);
        let is_head = block == 0 || self.code.blocks[block as usize].starts_loop;
        if context.budget == 0 && (is_head || context.is_spinning()) {
            return None;
        }
        if is_head
            && block < limit
            && context.polls == 0
            && context.launch.program.tiering.compiles()
            && self.paths.cursors().all(|at| at.barrier.is_none())
            && let Some(instance) = self.tier.enter(context, self.code, Start { block, limit }, self.running.mask)
        {
            return self.run_compiled(instance);
        }
        Some(self.interpret(limit, None))
    }

    #[inline(always)]
    fn run_compiled(&mut self, mut instance: Box<Instance>) -> Option<Flow> {
        let Self { context, code, paths, running, visits, progress, tier, .. } = self;
        let (spent, profile) = (&mut progress.spent, &mut tier.profile);
        let next = instance.run(&mut Interpreter { context, code, paths, running, visits, spent, profile });
        match next {
            Next::Exit | Next::EndSlice => *self.suspended = Some(instance),
            _ => self.tier.retire(instance),
        }
        Some(match next {
            Next::Schedule => Flow(self.running.block),
            Next::FinishBlock { first_op } => self.interpret(0, Some(first_op)),
            Next::Fault => {
                self.visits[self.running.block as usize]
                    .add(self.context.active.warps, self.context.active.count as u64);
                self.spend(self.code.blocks[self.running.block as usize].cost);
                Flow::FAULT
            }
            Next::Exit => Flow::EXIT,
            Next::EndSlice => return None,
        })
    }

    /// Runs and counts blocks until control reaches a loop's head, `limit` or a later block, or needs the scheduler.
    #[inline(never)]
    fn interpret(&mut self, limit: u32, mut first_op: Option<usize>) -> Flow {
        let (code, mask, mut spent) = (self.code, self.running.mask, Cost::default());
        let is_profiled = self.context.launch.program.tiering.compiles();
        self.context.activate(mask);
        let flow = loop {
            let (block, ops) = (self.running.block, code.ops_of(self.running.block));
            if is_profiled && first_op.is_none() {
                self.tier.profile.visit(code, block, mask, self.context.registers);
            }
            self.tier.interpreted(ops.len() as u64);
            // SAFETY: every block ends in a terminator, and the frame's registers were prepared for this code.
            let flow = unsafe { run_block(&mut self.context, &code.ops, first_op.take().unwrap_or(ops.start) as u32) };
            if flow != Flow::SUSPEND {
                self.visits[block as usize].add(self.context.active.warps, self.context.active.count as u64);
                spent += code.blocks[block as usize].cost;
            }
            if flow.0 >= limit || code.blocks[flow.0 as usize].starts_loop || self.context.is_spinning() {
                break flow;
            }
            self.running.block = flow.0;
        };
        self.spend(spent);
        flow
    }

    #[inline(always)]
    fn spend(&mut self, cost: Cost) {
        let context = &mut self.context;
        context.budget = context.budget.saturating_sub(cost.instructions());

        self.progress.spend(context.active.warp_set, cost);
    }

    #[inline(always)]
    fn park(&mut self, at: Cursor) {
        self.paths.park(at, self.code, self.context.registers, &self.context.spare.result);
    }

    /// Lanes return from a call together, so the last block waits for all the others.
    #[inline(always)]
    fn can_run(&self, at: &Cursor, alone: bool) -> bool {
        at.barrier.is_none() && (alone || Some(at.block) != self.code.return_block)
    }

    /// Makes the lowest path that can run the running one, and returns the block at which it will meet the next.
    #[inline(always)]
    fn choose(&mut self) -> Result<u32, Event> {
        const NO_LIMIT: u32 = Flow::FAULT.0;
        if !self.paths.is_empty()
            && self.running.mask != 0
            && self.running.barrier.is_none()
            && !self.progress.overtaking
        {
            let (registers, spare) = (self.context.registers, &self.context.spare.result);
            self.running.mask |= self.paths.join(self.running.block, self.running.mask, self.code, registers, spare);
        }
        if self.paths.is_empty() {
            return match (self.running.mask, self.running.barrier) {
                (0, _) => Err(Event::Return),
                (_, Some(_)) => Err(Event::Pause(Pause::AtBarrier)),
                _ => Ok(NO_LIMIT),
            };
        } else if self.progress.overtaking {
            return Ok(0);
        }
        let running = *self.running;
        let lowest = |this: &Self| {
            let free = this.paths.cursors().rfind(|at| at.barrier.is_none());
            free.map_or(NO_LIMIT, |at| at.block).min(this.code.return_block.unwrap_or(NO_LIMIT))
        };
        if running.mask != 0 {
            let limit = lowest(self);
            if running.barrier.is_none() && running.block < limit {
                return Ok(limit);
            }
            self.park(running);
            self.running.mask = 0;
        }
        let alone = self.paths.cursors().len() == 1;
        let index =
            self.paths.cursors().rposition(|at| self.can_run(at, alone)).ok_or(Event::Pause(Pause::AtBarrier))?;
        *self.running = self.paths.resume(index, self.code, self.context.registers);
        Ok(lowest(self))
    }

    /// If the running lanes spin on memory, the lanes that would change it may be waiting behind them. Each of the
    /// other paths in turn gets to run one block, unless that block needs its whole warp.
    #[cold]
    fn end_slice(&mut self) {
        let spinning = self.context.is_spinning();
        (self.context.budget, self.context.polls) = (SLICE, 0);
        if !spinning {
            return;
        }
        let (spinner, count) = (*self.running, self.paths.cursors().len());
        self.progress.stalls += 1;
        let candidate = (0..count).map(|turn| (self.progress.stalls + turn) % count).find_map(|index| {
            self.paths.cursors().nth(index).copied().filter(|at| {
                let shares_a_warp = words(at.mask).into_iter().zip(words(spinner.mask)).any(|(a, b)| a != 0 && b != 0);
                self.can_run(at, false) && !(shares_a_warp && self.code.details[at.block as usize].needs_whole_warp)
            })
        });
        if let Some(candidate) = candidate {
            self.park(spinner);
            let index = self.paths.cursors().position(|at| at.mask & candidate.mask != 0).expect("it is still waiting");
            *self.running = self.paths.resume(index, self.code, self.context.registers);
            self.progress.overtaking = true;
        }
    }

    /// The running lanes go on as `stay`, without the lanes of `leave`.
    #[inline(always)]
    fn split(&mut self, stay: Cursor, leave: Cursor) {
        self.park(leave);
        if stay.mask.is_power_of_two() {
            let live = &self.code.details[stay.block as usize].live;
            self.context.registers.narrow_to(stay.mask.trailing_zeros() as usize, live);
        }
        (*self.running, self.context.polls) = (stay, 0);
    }

    #[inline(always)]
    fn leave_block(&mut self) -> Option<Event> {
        let (at, registers, lane) = (*self.running, self.context.registers, self.context.active.first);
        let detail = &self.code.details[at.block as usize];
        let fault = |kind| Some(Event::Pause(Pause::Faulted(Stop { kind, site: detail.site, lane })));
        match detail.exit {
            Exit::Jump(next) => self.running.block = next,
            Exit::Branch { taken, otherwise, .. } => {
                let taken = Cursor { block: taken, mask: self.context.taken, barrier: None };
                let otherwise = Cursor { block: otherwise, mask: at.mask & !taken.mask, barrier: None };
                let (stay, leave) = if taken.block < otherwise.block { (taken, otherwise) } else { (otherwise, taken) };
                self.tier.profile.note_split(at.block);
                self.split(stay, leave);
            }
            Exit::Barrier { number, threads, next } => {
                let number = registers.lane(number, lane);
                let Some(arrived) = self.progress.arrived.get_mut(number as usize) else {
                    return fault(FaultKind::Other(format!("barrier {number} does not exist")));
                };
                *arrived = (arrived.0 | at.mask, registers.lane(threads, lane) as u32);
                self.progress.barriers |= 1 << number;
                *self.running = Cursor { block: next, mask: at.mask, barrier: Some(number as u8) };
            }
            Exit::Shuffle { next } => {
                let is_delivered = self.context.mailbox.deliver(self.context.alive);
                if is_delivered {
                    self.paths.release(AT_SHUFFLE);
                }
                *self.running = Cursor { block: next, mask: at.mask, barrier: (!is_delivered).then_some(AT_SHUFFLE) };
            }
            Exit::Call { callee, .. } => {
                let program = self.context.launch.program;
                let function = match callee {
                    Callee::Direct(function) => function,
                    Callee::Indirect(pointer) => {
                        let address = registers.lane(pointer, lane);
                        let others = lanes_of(at.mask).filter(|&other| registers.lane(pointer, other) != address);
                        let others = others.fold(0, |mask, lane| mask | 1 << lane);
                        if others != 0 {
                            self.split(Cursor { mask: at.mask & !others, ..at }, Cursor { mask: others, ..at });
                        }
                        let Some(function) = program.function_at(address) else {
                            return fault(FaultKind::Other(format!(
                                "a call to {address:#x}, which is not a device function"
                            )));
                        };
                        function
                    }
                };
                self.progress.overtaking = false;
                return Some(Event::Call(function));
            }
            Exit::Return(_) => return Some(Event::Return),
            Exit::Finish => {
                self.context.finish_lanes();
                self.running.mask = 0;
            }
            Exit::Fault(ref kind) => return fault(kind.clone()),
        }
        None
    }
}
