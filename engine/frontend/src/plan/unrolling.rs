//! Short loops over a thread's own arrays, which are unrolled whole so that the elements can live in registers.
//!
//! GCC puts all of a function's arrays in one frame, and one varying subscript keeps all of that frame in memory.

use super::LoopPlan;
use super::small_arrays::{MOST_ITERATIONS, SmallArrays};
use crate::ir::{self, Loop, LoopId, Polynomial, Region, Step, VariableId, Variables};
use std::collections::BTreeMap;

/// In a nest, once it is unrolled.
const MOST_ACCESSES: usize = 2000;

/// The least and the greatest value of each unrolled index.
type Ranges = BTreeMap<VariableId, [i64; 2]>;

pub(super) fn unroll_short_loops(region: &Region, plans: &mut BTreeMap<LoopId, LoopPlan>) {
    let arrays = SmallArrays::of(region);
    if !arrays.sound.is_empty() {
        visit(&region.body, &Ranges::new(), &arrays, plans);
    }
}

fn visit(steps: &[Step], outer: &Ranges, arrays: &SmallArrays, plans: &mut BTreeMap<LoopId, LoopPlan>) {
    for subject in ir::outer_loops(steps) {
        let mut ranges = outer.clone();
        let fits = unrolled_accesses(subject, outer, plans).is_some_and(|count| count <= MOST_ACCESSES);
        let gains = selects_elements(subject, &arrays.sound) && !selects_elements(subject, &arrays.doubtful);
        if let Some([least, greatest]) = range_of(subject, outer).filter(|_| fits && gains)
            && let Some(plan) = plans.get_mut(&subject.id)
        {
            plan.unrolled = Some((greatest - least + 1).max(2));
            ranges.insert(subject.index, [least, greatest]);
        }
        visit(&subject.body, &ranges, arrays, plans);
    }
}

fn selects_elements(subject: &Loop, own: &Variables) -> bool {
    let mut accesses = ir::accesses(&subject.body);
    accesses.retain(|it| own.contains(&it.variable));
    let bounds = ir::loops(&subject.body).into_iter().flat_map(|it| [&it.first, &it.last]);
    let mut positions = accesses.iter().flat_map(|it| &it.subscripts).chain(bounds).flatten();
    !accesses.is_empty() && positions.any(|it| it.variables().any(|id| id == subject.index))
}

/// `None` unless one thread runs all of the nest, and each of its loops is short.
fn unrolled_accesses(subject: &Loop, outer: &Ranges, plans: &BTreeMap<LoopId, LoopPlan>) -> Option<usize> {
    let [least, greatest] = range_of(subject, outer)?;
    let is_sequential = plans.get(&subject.id).is_some_and(|it| it.levels.is_empty() && !it.nest.is_empty());
    let forks = ir::any(&subject.body, |it| matches!(it, Step::Call(call) if call.level.is_some()));
    (is_sequential && !forks).then_some(())?;
    let mut ranges = outer.clone();
    ranges.insert(subject.index, [least, greatest]);
    let inner = ir::outer_loops(&subject.body).into_iter().map(|it| unrolled_accesses(it, &ranges, plans));
    let each = inner.sum::<Option<usize>>()? + ir::accesses(&subject.body).len();
    each.checked_mul((greatest - least + 1) as usize)
}

fn range_of(subject: &Loop, outer: &Ranges) -> Option<[i64; 2]> {
    let (first, last) = (limits(subject.first.as_ref()?, outer)?, limits(subject.last.as_ref()?, outer)?);
    let [least, greatest] =
        if subject.step.as_ref()?.as_constant()? > 0 { [first[0], last[1]] } else { [last[0], first[1]] };
    (0..MOST_ITERATIONS).contains(&greatest.checked_sub(least)?).then_some([least, greatest])
}

fn limits(value: &Polynomial, ranges: &Ranges) -> Option<[i64; 2]> {
    value.terms().try_fold([0i64; 2], |[least, greatest], (variables, factor)| {
        let [low, high] = match variables {
            [] => [1, 1],
            [index] => *ranges.get(index)?,
            _ => return None,
        };
        let (low, high) = (low.checked_mul(factor)?, high.checked_mul(factor)?);
        Some([least.checked_add(low.min(high))?, greatest.checked_add(low.max(high))?])
    })
}
