//! Finds the calls of `malloc` whose result is tested at once, by code that has a way to go on with null.

use accscope_ptx::{Instruction, Literal, Operand, Statement};

/// The test must come within this many instructions. Its path for null is followed ten times as far.
const NEARBY: usize = 12;

/// The C library's own functions test for null only to pass it on.
pub fn is_allocator(function: &str) -> bool {
    ["malloc", "calloc", "realloc"].contains(&function.trim_start_matches("__nvptx_"))
}

fn instructions<'s, 'a>(
    statements: &'s [Statement<'a>],
    from: usize,
) -> impl Iterator<Item = (usize, &'s Instruction<'a>)> {
    let numbered = statements.iter().enumerate().skip(from);
    numbered.filter_map(|(at, it)| if let Statement::Instruction(it) = it { Some((at, it)) } else { None })
}

fn target(statements: &[Statement], branch: &Instruction) -> Option<usize> {
    let [Operand::Name(label)] = branch.operands[..] else { return None };
    statements.iter().position(|it| matches!(it, Statement::Label(own) if *own == label))
}

/// Where control goes if the call at `call` returns null.
fn null_path(statements: &[Statement], call: usize) -> Option<usize> {
    let (mut copies, mut test) = (Vec::new(), None);
    for (at, instruction) in instructions(statements, call + 1).take(NEARBY) {
        match (instruction.opcode, &instruction.operands[..], instruction.guard) {
            ("ld.param.u64", [Operand::Name(to), _], _) if copies.is_empty() => copies.push(*to),
            ("mov.u64", [Operand::Name(to), Operand::Name(from)], _) if copies.contains(from) => copies.push(*to),
            (
                opcode @ ("setp.eq.u64" | "setp.ne.u64"),
                [Operand::Name(flag), Operand::Name(value), Operand::Literal(Literal::Integer(0))],
                _,
            ) if copies.contains(value) => test = Some((*flag, opcode == "setp.eq.u64")),
            ("bra" | "bra.uni", _, Some(guard)) => {
                let (_, holds_for_null) = test.filter(|(flag, _)| *flag == guard.predicate)?;
                return if holds_for_null != guard.negated { target(statements, instruction) } else { Some(at + 1) };
            }
            ("selp.u32" | "selp.u64" | "selp.f32" | "selp.f64", [.., Operand::Name(flag)], _)
                if test.is_some_and(|it| it.0 == *flag) =>
            {
                return Some(at + 1);
            }
            ("bra" | "bra.uni" | "call", ..) => return None,
            _ => {}
        }
    }
    None
}

/// Whether the path comes to a trap before it can turn off.
fn stops(statements: &[Statement], mut at: usize) -> bool {
    for _ in 0..10 * NEARBY {
        let Some((here, instruction)) = instructions(statements, at).next() else { return false };
        at = match (instruction.opcode, instruction.guard) {
            ("trap", None) => return true,
            ("bra" | "bra.uni", None) if let Some(label) = target(statements, instruction) => label,
            ("bra" | "bra.uni" | "ret", _) => return false,
            _ => here + 1,
        };
    }
    false
}

pub fn handles_null(statements: &[Statement], at: usize) -> bool {
    let allocates = |it: &Operand| matches!(it, Operand::Name(name) if is_allocator(name));
    matches!(&statements[at], Statement::Instruction(call) if call.opcode == "call" && call.operands.iter().any(allocates))
        && null_path(statements, at).is_some_and(|path| !stops(statements, path))
}
