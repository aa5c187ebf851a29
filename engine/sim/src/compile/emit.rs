//! Writes out the threaded code.

use super::ir::{self, Exchanges, Exit, Form, Function, Inst, Reg, Register, Role};
use super::liveness::Liveness;
use super::slots::Slots;

use super::{Block, BlockDetail, Code, KernelPointers, Signature, Steering, neutering};
use crate::exec::access::{Receive, Send};
use crate::exec::atomics::atomic;
use crate::exec::control::{Barrier, Branch, Jump, Leave};
use crate::exec::runs::{MEMOS, Memo};
use crate::exec::step::{Op, Routine, Slot};
use crate::exec::tally::Cost;
use crate::program::FunctionId;
use crate::sites::{Site, Sites};
use accscope_device::watch::InstructionId;

/// The driver's compiler needs some registers for addresses, temporaries and loads in flight.
fn estimate_registers(pressure: u32) -> u32 {
    (pressure + 8).clamp(16, 255)
}

pub fn emit(
    mut function: Function,
    liveness: &Liveness,
    slots: &Slots,
    pointers: KernelPointers,
    steering: Option<Steering>,
    id: FunctionId,
    sites: &Sites,
) -> Code {
    let base = sites.register(function.sites.clone());
    let global = |site: InstructionId| InstructionId(base + site.0);
    let typed = |reg: Reg| slots.of[reg.index()];
    let (mut ops, mut signatures, mut blocks, mut details) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let followers = neutering::find(&function, liveness);
    let mut starts_loop = vec![false; function.blocks.len()];
    for (number, block) in function.blocks.iter().enumerate() {
        block.exit.targets().filter(|&target| target <= number).for_each(|target| starts_loop[target] = true);
    }
    for (number, starts_loop) in starts_loop.into_iter().enumerate() {
        let is_idle = |inst: &Inst| {
            matches!(inst.role, Role::Move)
                && inst.result.map(|to| typed(to).slot) == inst.operands[0].map(|from| typed(from).slot)
        };
        let after = liveness.at_end(&function, &function.blocks[number]);
        let block = &mut function.blocks[number];
        block.insts.retain(|inst| !is_idle(inst));
        share_runs(&mut block.insts, &function.sites, |reg| typed(reg).slot);
        let is_dead = |flag: Reg| after.iter().all(|reg| typed(reg).slot != typed(flag).slot);
        let last = terminator(block, |compared, flag| typed(compared).slot == typed(flag).slot && is_dead(flag));
        for inst in &mut block.insts {
            resolve_exchange(inst, &function.registers, &function.exchanges);
        }
        signatures.extend(block.insts.iter().chain([&last]).map(|inst| Signature {
            form: inst.form,
            result: inst.result.map(typed),
            operands: inst.operands.map(|reg| reg.map(typed)),
        }));
        blocks.push(Block {
            first_op: ops.len() as u32,
            starts_loop,
            cost: Cost::new(block.counts.iter().sum(), block.load_rounds),
        });
        ops.extend(block.insts.iter().chain([&last]).map(|inst| {
            let site = inst.site.unwrap_or(block.site);
            let caller = innermost_with_line(&function.sites, function.sites[site.0 as usize].inlined_at);
            Op {
                routine: inst.routine,
                result: inst.result.map(|reg| typed(reg).slot).unwrap_or_default(),
                operands: inst.operands.map(|reg| reg.map(|reg| typed(reg).slot).unwrap_or_default()),
                immediates: inst.immediates,
                site: global(site),
                caller: caller.map_or(InstructionId(u32::MAX), global),
                function: inst.function,
            }
        }));
        let mut live: Vec<_> = liveness.at_start[number].iter().map(typed).collect();
        let in_all: Vec<_> = followers.live[number].iter().map(|reg| typed(reg).slot).collect();
        live.sort_by_key(|live| (!in_all.contains(&live.slot), live.slot.index()));
        live.dedup_by_key(|live| live.slot);
        let caller = innermost_with_line(&function.sites, Some(block.site)).map(global);
        let ir::Block { counts, unrolling, needs_whole_warp, site, .. } = *block;
        details.push(BlockDetail {
            exit: block.exit.map(typed),
            live_in_all: live.partition_point(|live| in_all.contains(&live.slot)),
            live,
            counts,
            lines: block.lines.iter().map(|&(site, count)| (global(site), count)).collect(),

            unrolling,
            needs_whole_warp,
            site: global(site),
            caller,
        });
    }
    Code {
        number: id.0 as usize,
        return_block: details
            .iter()
            .position(|detail| matches!(detail.exit, Exit::Return(_)))
            .map(|block| block as u32),
        ops,
        signatures,

        blocks,
        details,
        variables: slots.variables,
        constants: slots.constants.clone(),
        parameters: function
            .parameters
            .iter()
            .map(|&reg| liveness.at_start[0].contains(reg).then(|| typed(reg)))
            .collect(),
        takes_turns: function.blocks.iter().any(takes_turns),
        has_calls: function.blocks.iter().any(|block| matches!(block.exit, Exit::Call { .. })),
        pointers,
        steering: steering.map(|steering| steering.numbered_from(base)),
        only_adds: only_adds(&function),
        leaders: followers.leaders,

        exchanges: function.exchanges,
        stack_bytes: function.stack_bytes,
        shared_bytes: function.shared_bytes,
        registers: estimate_registers(slots.pressure),
    }
}

fn only_adds(function: &Function) -> bool {
    let atomics = || function.insts().filter(|inst| matches!(inst.role, Role::Atomic { .. }));
    let width = |inst: &Inst| inst.site.map(|site| function.sites[site.0 as usize].width);
    let first = atomics().next().map(width);
    atomics().all(|inst| {
        width(inst) >= Some(4) && inst.immediates[0] == atomic::ANY_ORDER | atomic::ADDS && Some(width(inst)) == first
    })
}

fn takes_turns(block: &ir::Block) -> bool {
    block.restartable
        && block.insts.first().is_some_and(|inst| match inst.role {
            Role::Atomic { .. } => inst.immediates[0] & atomic::ANY_ORDER == 0,
            role => matches!(role, Role::Effect),
        })
}

/// At every fork, GCC passes each live register through a fixed place in shared memory.
fn resolve_exchange(inst: &mut Inst, registers: &[Register], exchanges: &Exchanges) -> Option<()> {
    let (width, routine, form) = match inst.form {
        Form::Load(4) => (4, Routine::of::<Receive<u32>>(), Form::Receive(4)),
        Form::Load(8) => (8, Routine::of::<Receive<u64>>(), Form::Receive(8)),
        Form::Store(4) => (4, Routine::of::<Send<u32>>(), Form::Send(4)),
        Form::Store(8) => (8, Routine::of::<Send<u64>>(), Form::Send(8)),
        _ => return None,
    };
    let base = registers[inst.operands[0]?.index()].constant?;
    let offset = exchanges.offset(base.wrapping_add_signed((inst.immediates[0] as i32).into()), width)?;
    (inst.routine, inst.form, inst.immediates[1]) = (routine, form, offset);
    Some(())
}

/// Lets accesses of one width through an unchanged address register find their runs once.
fn share_runs(insts: &mut [Inst], sites: &[Site], slot: impl Fn(Reg) -> Slot) {
    let (mut memos, mut oldest) = ([None; MEMOS], 0);
    for inst in insts {
        if let (Role::Load | Role::Store, Some(address), Some(site)) = (inst.role, inst.operands[0], inst.site) {
            let key = Some((slot(address), sites[site.0 as usize].width));
            let found = memos.iter().position(|&memo| memo == key);
            let index = found.unwrap_or_else(|| {
                oldest = (oldest + 1) % MEMOS;
                oldest
            });
            (memos[index], inst.immediates[1]) = (key, Memo::new(index, found.is_some()).0);
        }
        let written = inst.result.map(&slot);
        memos.iter_mut().for_each(|memo| _ = memo.take_if(|(address, _)| Some(*address) == written));
    }
}

fn innermost_with_line(sites: &[Site], from: Option<InstructionId>) -> Option<InstructionId> {
    std::iter::successors(from, |site| sites[site.0 as usize].inlined_at)
        .find(|site| sites[site.0 as usize].line.is_some())
}

/// The instruction that ends a block. It takes in the comparison before it, if `can_fuse` its result and the flag.
fn terminator(block: &mut ir::Block, can_fuse: impl Fn(Reg, Reg) -> bool) -> Inst {
    let ending =
        |routine, operands: &[Reg], immediates| Inst { immediates, ..Inst::new(routine, Role::Effect, operands) };
    match &mut block.exit {
        Exit::Jump(next) => ending(Routine::ending::<Jump>(), &[], [*next, 0]),
        Exit::Barrier { number, threads, next } => {
            ending(Routine::ending::<Barrier>(), &[*number, *threads], [*next, 0])
        }
        Exit::Branch { flag, taken, otherwise } => match block.insts.last().copied() {
            Some(compare @ Inst { role: Role::Compare(fused), result: Some(result), .. })
                if can_fuse(result, *flag) =>
            {
                block.insts.pop();
                if compare.immediates[0] != 0 {
                    std::mem::swap(taken, otherwise);
                }
                Inst { routine: fused, immediates: [*taken, *otherwise], ..compare }
            }
            _ => ending(Routine::ending::<Branch>(), &[*flag], [*taken, *otherwise]),
        },
        _ => ending(Routine::ending::<Leave>(), &[], [0; 2]),
    }
}
