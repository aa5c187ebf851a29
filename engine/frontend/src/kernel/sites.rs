//! What the site table says of a kernel's loops and accesses, and of where each clause's variable stands.

use super::Context;
use crate::ir::{Access, Level, Mode, Step};
use crate::plan::Kernel;
use accscope_abi::{KernelAccess, KernelLoop, KernelPlan, SitePlan};
use accscope_trace::SourceFile;
use rustc_hash::FxHashMap;

pub(super) fn describe(context: Context, kernel: &Kernel, steps: &[Step], line: u32) -> KernelPlan {
    let (reduces, takes_runs) = (!kernel.reductions.is_empty(), context.plan.takes_runs());
    let mut table =
        KernelPlan { line, reduces, takes_runs, has_wide_vectors: kernel.has_wide_vectors, ..KernelPlan::default() };
    list(context, steps, None, &mut table);
    table
}

fn list(context: Context, steps: &[Step], within: Option<u32>, table: &mut KernelPlan) {
    let entry = |access: &Access| KernelAccess {
        variable: context.region.variables[access.variable].name.clone(),
        text: access.text.clone(),
        reads: !matches!(access.mode, Mode::Write(_)),
        writes: access.writes(),
        line: access.line,
        within,
    };
    for step in steps {
        match step {
            Step::Access(access) => table.accesses.push(entry(access)),
            Step::Block(inner) => list(context, inner, within, table),
            Step::Branch(arms) => arms.iter().for_each(|arm| list(context, arm, within, table)),
            Step::If { conditions, arms, .. } => {
                [conditions].into_iter().chain(arms).for_each(|arm| list(context, arm, within, table))
            }
            Step::Loop(inner) => {
                let plan = &context.plan.loops[&inner.id];
                let ([gang, worker, vector], collapsed) = (Level::ALL.map(|it| plan.has(it)), plan.nest.len() as u32);
                table.accesses.extend(inner.bounds.iter().map(entry));
                table.loops.push(KernelLoop { line: inner.line, parent: within, gang, worker, vector, collapsed });
                list(context, &inner.body, Some(table.loops.len() as u32 - 1), table);
            }
            _ => {}
        }
    }
}

/// The preprocessor joins a directive's lines and changes its spacing, so clauses are looked for in the user's files.
pub fn locate_operands(sites: &mut [SitePlan], sources: &[SourceFile]) {
    let files: FxHashMap<_, Vec<_>> = sources.iter().map(|it| (&it.path, it.text.lines().collect())).collect();
    for SitePlan { site, operands, .. } in sites {
        let lines = files.get(&site.file).and_then(|lines| lines.get(site.line.checked_sub(1)? as usize..));
        let items = clause_items(lines.unwrap_or_default());
        for operand in operands.iter_mut().filter(|it| !it.implicit) {
            let [text, name] = [&operand.text, &operand.name].map(|it| it.replace(' ', "").to_ascii_lowercase());
            let root = |item: &str| item.split(['[', '(']).next().map(String::from);
            let found = items
                .iter()
                .find(|it| it.0 == text)
                .or_else(|| items.iter().find(|it| root(&it.0) == Some(name.clone())));
            (operand.line, operand.column) = found.map_or((0, 0), |&(_, line, column)| (site.line + line, column));
        }
    }
}

/// Each item in the clauses of the directive that starts `lines`: in lower case and with no blanks, with the index of
/// its line and its column.
fn clause_items(lines: &[&str]) -> Vec<(String, u32, u32)> {
    let (mut items, mut depth, mut is_new) = (Vec::<(String, u32, u32)>::new(), 0, false);
    for (index, line) in lines.iter().enumerate() {
        // A fixed-form line that continues a directive has a mark after its sentinel.
        let sentinel = line.to_ascii_lowercase().find("$acc").map(|at| at + "$acc".len());
        let is_marked = sentinel == Some(5) && line[5..].starts_with(|mark| !matches!(mark, ' ' | '0'));
        if index > 0
            && !is_marked
            && !lines[index - 1].split(" !").next().unwrap_or_default().trim_end().ends_with(['\\', '&'])
            && depth == 0
        {
            break;
        }
        let start = sentinel.unwrap_or(0) + usize::from(is_marked);
        let characters = line.char_indices().filter(|&(at, it)| at >= start && !it.is_whitespace() && it != '\\');
        for (at, character) in characters.take_while(|it| sentinel.is_none() || it.1 != '!') {
            depth -= i32::from(matches!(character, ')' | ']'));
            if depth == 0 || depth == 1 && matches!(character, ',' | ':') {
                is_new = true;
            } else if character != '&' {
                items.extend(std::mem::take(&mut is_new).then(|| (String::new(), index as u32, at as u32 + 1)));
                items.last_mut().into_iter().for_each(|item| item.0.push(character.to_ascii_lowercase()));
            }
            depth += i32::from(matches!(character, '(' | '['));
        }
    }
    items
}
