//! Finds the loops that the driver's compiler unrolls: those of one block whose counter has a constant step.

use super::ir::{Block, Function, Inst, Reg, Region, Register, Role, Unrolling};
use crate::exec::operations::{Add32, Add64};

pub fn find(function: &mut Function) {
    for (number, block) in function.blocks.iter_mut().enumerate() {
        if block.exit.targets().any(|target| target == number) {
            block.unrolling = of_loop(block, &function.registers).unwrap_or_default();
        }
    }
}

fn of_loop(block: &Block, registers: &[Register]) -> Option<Unrolling> {
    let stepped_by = |pair: &[Inst]| -> Option<Reg> {
        let (add, counter) = (&pair[0], pair[1].result?);
        let is_step = (add.is::<Add32>() || add.is::<Add64>())
            && matches!(pair[1].role, Role::Move)
            && add.operands[0] == Some(counter)
            && registers[add.operands[1]?.index()].constant.is_some();
        is_step.then_some(counter)
    };
    let counters: Vec<Reg> = block.insts.windows(2).filter_map(stepped_by).collect();
    let test = block.insts.iter().rfind(|inst| matches!(inst.role, Role::Compare(_)))?;
    let stores = |inst: &Inst| {
        matches!(inst.role, Role::Store)
            && inst.operands[0].is_some_and(|address| registers[address.index()].region == Region::Unknown)
    };
    test.reads().any(|reg| counters.contains(&reg)).then(|| Unrolling {
        control: counters.len() as u32 + 2,
        load_rounds: if block.insts.iter().any(stores) { 0 } else { block.load_rounds },
    })
}
