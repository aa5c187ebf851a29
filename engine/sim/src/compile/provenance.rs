//! Follows values from loads to their uses, for the timing model and for the checker.

use super::ir::{Exit, Form, Function, Inst, Reg, Region, Role};
use crate::exec::atomics::atomic::COMPARE_AND_SWAP;
use crate::exec::operations::Add64;
use accscope_device::watch::{Operation, Source};
use rustc_hash::FxHashMap;

/// Of moves, which damaged code may make a cycle of.
const LONGEST_CHAIN: usize = 32;

/// Spreads what is known of pointers through moves and arithmetic, in the order of the text.
fn find_regions(function: &mut Function) {
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        let region =
            inst.reads().map(|reg| function.registers[reg.index()].region).find(|&region| region != Region::Unknown);
        if let (Some(result), Some(region), true) = (inst.result, region, inst.role.is_pure()) {
            function.registers[result.index()].region = region;
        }
    }
}

/// Global loads that do not depend on each other can be in flight together. A block waits for as many rounds as its
/// longest chain of loads has links.
pub fn count_load_rounds(function: &mut Function) {
    find_regions(function);
    let mut rounds = FxHashMap::default();
    for block in &mut function.blocks {
        rounds.clear();
        for inst in &block.insts {
            let is_global = |address: Reg| function.registers[address.index()].region == Region::Unknown;
            let waits = matches!(inst.role, Role::Load) && inst.operands[0].is_some_and(is_global);
            let round = inst.reads().filter_map(|reg| rounds.get(&reg).copied()).max().unwrap_or(0) + u32::from(waits);
            inst.result.inspect(|&result| _ = rounds.insert(result, round));
            block.load_rounds = block.load_rounds.max(round);
        }
    }
}

/// Tells the checker which loads are only copied, and where stored values come from.
pub fn describe_accesses(function: &mut Function) {
    let (used, definitions) = (find_used(function), function.sole_definitions());
    let region = |inst: &Inst| inst.operands[0].map(|address| function.registers[address.index()].region);
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        let operation = match (inst.role, inst.result) {
            (Role::Load, Some(result)) => Operation::Load { used: used[result.index()] },
            (Role::Store, _) => {
                Operation::Store(match inst.operands[1].and_then(|value| origin(value, &definitions)) {
                    Some(load) if region(&load) == Some(Region::Exchange) && region(inst) == Some(Region::Local) => {
                        Source::Broadcast
                    }
                    Some(load) if region(&load) == Some(Region::Exchange) => Source::Computed,
                    Some(Inst { role: Role::Load, site: Some(site), .. }) => Source::Load(site),
                    _ if region(inst) == Some(Region::Local) && is_broadcast_by_shuffle(inst, function) => {
                        Source::Broadcast
                    }
                    _ => Source::Computed,
                })
            }
            _ => continue,
        };
        inst.site.inspect(|site| function.sites[site.0 as usize].operation = operation);
    }
    find_swap_loads(function, &definitions);
}

/// The register and the offset that an access's address is made of, behind moves and additions of constants.
fn place_of(access: &Inst, function: &Function, definitions: &[Option<Inst>]) -> Option<(Reg, u64)> {
    let earlier = |&(reg, offset): &(Reg, u64)| {
        let inst = definitions[reg.index()]?;
        let addend = || function.registers[inst.operands[1]?.index()].constant.filter(|_| inst.is::<Add64>());
        Some((inst.operands[0]?, offset.wrapping_add(if inst.form == Form::Move { 0 } else { addend()? })))
    };
    let own = (access.operands[0]?, i64::from(access.immediates[0] as i32) as u64);
    std::iter::successors(Some(own), earlier).take(LONGEST_CHAIN).last()
}

fn find_swap_loads(function: &mut Function, definitions: &[Option<Inst>]) {
    let insts = || function.blocks.iter().flat_map(|block| &block.insts);
    let swaps =
        insts().filter(|inst| matches!(inst.role, Role::Atomic { .. }) && inst.immediates[0] & COMPARE_AND_SWAP != 0);
    let mut expected: Vec<Reg> = swaps.filter_map(|swap| swap.operands[1]).collect();
    // The library's swaps of 8 and 16 bits find what they expect in the caller's frame.
    let place = |inst: &Inst| {
        place_of(inst, function, definitions).filter(|it| function.registers[it.0.index()].region == Region::Local)
    };
    let is_marked = |inst: &&Inst| inst.site.is_some_and(|site| function.sites[site.0 as usize].feeds_swap);
    let places: Vec<_> = insts().filter(is_marked).filter_map(place).collect();
    let stores = insts().filter(|inst| !places.is_empty() && matches!(inst.role, Role::Store));
    expected
        .extend(stores.filter(|it| place(it).is_some_and(|it| places.contains(&it))).filter_map(|it| it.operands[1]));
    let mut next = 0;
    while let Some(&reg) = expected.get(next) {
        next += 1;
        for inst in insts().filter(|inst| inst.result == Some(reg)) {
            match (inst.role, inst.site) {
                (Role::Move | Role::Cast, _) => {
                    expected.extend(inst.operands[0].filter(|from| !expected.contains(from)))
                }
                (Role::Load, Some(site)) => function.sites[site.0 as usize].feeds_swap = true,
                _ => {}
            }
        }
    }
}

/// The load that a register's only definition copies.
pub fn origin(mut reg: Reg, definitions: &[Option<Inst>]) -> Option<Inst> {
    for _ in 0..LONGEST_CHAIN {
        let inst = definitions[reg.index()]?;
        match inst.role {
            Role::Move | Role::Cast => reg = inst.operands[0]?,
            _ => return Some(inst).filter(|inst| matches!(inst.role, Role::Load)),
        }
    }
    None
}

/// GCC copies a frame within a warp in a loop of one block that loads a word, shuffles it and stores it back.
fn is_broadcast_by_shuffle(store: &Inst, function: &Function) -> bool {
    function.blocks.iter().enumerate().any(|(number, block)| {
        block.needs_whole_warp
            && block.exit.targets().any(|target| target == number)
            && block.insts.iter().any(|inst| inst.site == store.site)
            && block.insts.iter().any(|inst| matches!(inst.role, Role::Load) && inst.operands[0] == store.operands[0])
    })
}

/// The registers whose values can reach arithmetic, a comparison, an address or a call.
fn find_used(function: &Function) -> Vec<bool> {
    let mut used = vec![false; function.registers.len()];
    let mut feeders: Vec<Vec<Reg>> = vec![Vec::new(); used.len()];
    let mut pending: Vec<Reg> = Vec::new();
    for block in &function.blocks {
        for inst in &block.insts {
            match (inst.role, inst.result) {
                (Role::Move | Role::Cast | Role::Carry | Role::Shuffle, Some(result)) => {
                    feeders[result.index()].extend(inst.reads())
                }
                (Role::Store, _) => pending.extend(inst.operands[0]),
                _ => pending.extend(inst.reads()),
            }
        }
        if !matches!(block.exit, Exit::Return(_)) {
            pending.extend(block.exit.reads());
        }
    }
    while let Some(reg) = pending.pop() {
        if !std::mem::replace(&mut used[reg.index()], true) {
            pending.extend(&feeders[reg.index()]);
        }
    }
    used
}
