//! Whether two iterations of a loop can touch one array element.
//!
//! Subscripts are polynomials, so `a[i*n + j]` is handled like `a[i][j]`. One subscript that keeps the iterations
//! apart is enough. A variable that multiplies an index has a sign only if some loop runs up to it. What cannot be
//! shown independent is a dependence.

use super::subscripts::{ResolvedAccess, Sweep, resolve};
use crate::ir::{self, Call, Class, Effects, Loop, Polynomial, Region, Step, Variables};

/// The first dependence that the loop may carry, in words. The `ignored` variables are left out, and so is what a
/// scalar carries under its own name.
pub(super) fn carried(region: &Region, subject: &Loop, ignored: &Variables) -> Option<String> {
    let own = Sweep {
        id: subject.id,
        index: subject.index,
        first: subject.first.clone(),
        last: subject.last.clone(),
        step: subject.step.clone(),
    };
    let mut reaches = resolve(&subject.body);
    let unswept = |access| ResolvedAccess { access, subscripts: Vec::new(), sweeps: Vec::new(), conditional: false };
    reaches.extend(subject.bounds.iter().map(unswept));
    reaches.retain(|ResolvedAccess { access, .. }| {
        // A clause gives a pointer a target of its own until it is moved, and a declaration does not.
        let variable = &region.variables[access.variable];
        let is_moved = || variable.local || crate::ir::assigned(&subject.body).contains(&access.variable);
        let points_outside = variable.class == Class::Pointer && !access.is_whole() && is_moved();
        !ignored.contains(&access.variable) || access.indirect.is_some() || points_outside
    });
    let writes = || reaches.iter().filter(|reach| reach.access.writes());
    let pairs = || writes().flat_map(|write| reaches.iter().map(move |other| (write, other)));
    let pairs = || pairs().filter(|(write, other)| !(write.access.atomic && other.access.atomic));

    let is_scalar = |reach: &ResolvedAccess| {
        reach.access.is_whole() && region.variables[reach.access.variable].class != Class::Array
    };
    let conflicts = pairs().filter(|(write, other)| {
        write.access.variable == other.access.variable
            && !is_scalar(write)
            && !is_scalar(other)
            && if has_one_base(&own, write, other) {
                !apart(&own, write, other)
            } else {
                region.may_overlap(write.access, other.access)
            }
    });
    let conflicts: Vec<_> = conflicts.collect();
    if let Some((write, other)) = conflicts.iter().find(|(write, other)| write.access.text != other.access.text) {
        return Some(format!("{} depends on {}", write.access.text, other.access.text));
    }
    if let Some((write, _)) = conflicts.first() {
        return Some(format!("several iterations may write {}", write.access.text));
    }
    let name = |reach: &ResolvedAccess| &region.variables[reach.access.variable].name;
    let may_overlap = |(write, other): &(&ResolvedAccess, &ResolvedAccess)| {
        write.access.variable != other.access.variable && region.may_overlap(write.access, other.access)
    };
    let mut found =
        pairs().find(may_overlap).map(|(write, other)| format!("{} may overlap {}", name(write), name(other)));
    ir::walk(&subject.body, &mut |step| {
        if let Step::Call(Call { name: callee, effects: Effects::ReadsAny, .. }) = step
            && let Some(write) = writes().find(|write| region.calls_may_reach(write.access))
        {
            found.get_or_insert(format!("{callee} may read {}", name(write)));
        }
    });
    found
}

/// Whether two accesses to one variable count their subscripts from the same place, in every iteration.
fn has_one_base(own: &Sweep, one: &ResolvedAccess, other: &ResolvedAccess) -> bool {
    let varies = |id| id == own.index || one.sweeps.iter().chain(&other.sweeps).any(|sweep| sweep.index == id);
    let is_fixed = |at: usize| {
        one.subscripts.get(at) == other.subscripts.get(at)
            && one.subscripts.get(at).is_some_and(|it| it.as_ref().is_some_and(|it| !it.variables().any(varies)))
    };
    one.access.indirect == other.access.indirect
        && one
            .access
            .indirect
            .is_none_or(|leading| one.access.members == other.access.members && (0..leading).all(is_fixed))
}

fn apart(own: &Sweep, write: &ResolvedAccess, other: &ResolvedAccess) -> bool {
    let (one, two) = (&write.access.members, &other.access.members);
    let (short, long) = if one.len() <= two.len() { (one, two) } else { (two, one) };
    let same_path = long
        .strip_prefix(short.as_str())
        .is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'));
    !same_path
        || write.subscripts.iter().zip(&other.subscripts).any(|pair| match pair {
            (Some(f), Some(g)) => separates(own, (f, &write.sweeps), (g, &other.sweeps)) == Some(true),
            _ => false,
        })
}

/// A subscript, and the loops inside the subject that its indices belong to.
type Subscript<'a> = (&'a Polynomial, &'a [Sweep]);

fn separates(own: &Sweep, (f, f_sweeps): Subscript, (g, g_sweeps): Subscript) -> Option<bool> {
    let ((stride, f_rest), (g_stride, g_rest)) = (f.split(own.index)?, g.split(own.index)?);
    let inner = |polynomial: &Polynomial, sweeps: &[Sweep]| {
        polynomial.variables().any(|id| sweeps.iter().any(|sweep| sweep.index == id))
    };
    let whole = |subscript, sweeps: &[Sweep]| extremes(subscript, &[std::slice::from_ref(own), sweeps].concat());
    if let (Some((f_low, f_high)), Some((g_low, g_high))) = (whole(f, f_sweeps), whole(g, g_sweeps))
        && (exceeds(&f_low, &g_high) || exceeds(&g_low, &f_high))
    {
        return Some(true);
    }
    if stride != g_stride || inner(&stride, f_sweeps) || inner(&stride, g_sweeps) {
        return Some(false);
    }
    let step = own.step.as_ref()?;
    if !inner(&f_rest, f_sweeps) && !inner(&g_rest, g_sweeps) {
        let (distance, stride) = (f_rest.minus(&g_rest)?.as_constant()?, stride.as_constant()?);
        let spacing = stride.checked_mul(step.as_constant().unwrap_or(1))?;
        return Some(if spacing == 0 { distance != 0 } else { distance == 0 || distance % spacing != 0 });
    }
    let running = [std::slice::from_ref(own), f_sweeps, g_sweeps].concat();
    let spacing = magnitude(&stride.times(step)?)?;
    let is_positive = |value: &Polynomial| least(value, &running).is_some_and(|least| least > 0);
    let fits =
        room_between(own, &spacing, (f, f_sweeps), (g, g_sweeps)).is_some_and(|room| room.iter().all(is_positive));
    let interleaves = || interleaves(own, &stride, &f_rest.minus(&g_rest)?, (&f_rest, f_sweeps));
    Some(fits || is_positive(&magnitude(&stride)?) && interleaves() == Some(true))
}

/// `a[i*n + j]` with `j < n`: how much shorter what one iteration touches is than the distance to the next.
fn room_between(own: &Sweep, spacing: &Polynomial, f: Subscript, g: Subscript) -> Option<[Polynomial; 2]> {
    let ((f_low, f_high), (g_low, g_high)) = (extremes(f.0, f.1)?, extremes(g.0, g.1)?);
    let stride = f.0.split(own.index)?.0;
    let moves_evenly =
        [&f_low, &f_high, &g_low, &g_high].iter().all(|end| end.split(own.index).is_some_and(|it| it.0 == stride));
    moves_evenly.then_some([spacing.minus(&f_high.minus(&g_low)?)?, spacing.minus(&g_high.minus(&f_low)?)?])
}

/// A value that the polynomial cannot fall below while these loops run: `j < n` makes `n` at least 1.
fn least(value: &Polynomial, sweeps: &[Sweep]) -> Option<i64> {
    let floor = |id| {
        let spans = sweeps.iter().filter_map(|sweep| sweep.range().and_then(|(low, high)| high.minus(low)?.split(id)));
        let floors =
            spans.filter(|(factor, _)| factor.as_constant() == Some(1)).filter_map(|(_, rest)| rest.as_constant());
        floors.map(|rest| -rest).max().map(Polynomial::constant)
    };
    let shifted = value.substitute(&|id| Polynomial::variable(id).plus(&floor(id)?))?;
    let grows = shifted.terms().all(|(factors, coefficient)| factors.is_empty() || coefficient > 0);
    grows.then(|| shifted.terms().filter(|(factors, _)| factors.is_empty()).map(|(_, constant)| constant).sum())
}

/// `a[i + j*n]` with `i < n`: inner loops move in multiples of more than this loop's whole range.
fn interleaves(own: &Sweep, stride: &Polynomial, gap: &Polynomial, (rest, sweeps): Subscript) -> Option<bool> {
    let (low, high) = own.range()?;
    let width = magnitude(stride)?.times(&high.minus(low)?)?;
    let strides: Option<Vec<_>> = sweeps.iter().map(|sweep| Some(rest.split(sweep.index)?.0)).collect();
    let strides: Vec<_> = strides?.into_iter().filter(|stride| !stride.is_zero()).collect();
    let divides = |unit: &Polynomial, other: &Polynomial| {
        let mut terms = unit.terms();
        let Some((factors, size)) = terms.next().filter(|_| terms.next().is_none()) else { return unit == other };
        let count = |list: &[usize], id| list.iter().filter(|&other| other == id).count();
        other
            .terms()
            .all(|(own, value)| value % size == 0 && factors.iter().all(|id| count(own, id) >= count(factors, id)))
    };
    let is_unit = |unit: &Polynomial| {
        unit.variables().all(|id| sweeps.iter().all(|sweep| sweep.index != id))
            && strides.iter().all(|other| divides(unit, other))
            && magnitude(unit).is_some_and(|unit| exceeds(&unit, &width))
    };
    Some(gap.is_zero() && !stride.is_zero() && strides.iter().any(is_unit))
}

/// The least and the greatest value over the loops.
pub fn extremes(subscript: &Polynomial, sweeps: &[Sweep]) -> Option<(Polynomial, Polynomial)> {
    let extreme = |greatest: bool| {
        sweeps.iter().rev().try_fold(subscript.clone(), |value, sweep| {
            let (stride, rest) = value.split(sweep.index)?;
            if stride.is_zero() {
                return Some(rest);
            }
            let (low, high) = sweep.range()?;
            least(&magnitude(&stride)?, sweeps).filter(|&least| least >= 0)?;
            stride.times(if (stride.sign()? > 0) == greatest { high } else { low })?.plus(&rest)
        })
    };
    Some((extreme(false)?, extreme(true)?))
}

fn magnitude(value: &Polynomial) -> Option<Polynomial> {
    value.times(&Polynomial::constant(value.sign()?))
}

/// Only a constant difference counts: a variable that is added may have either sign.
fn exceeds(greater: &Polynomial, lesser: &Polynomial) -> bool {
    greater.minus(lesser).and_then(|difference| difference.as_constant()).is_some_and(|difference| difference > 0)
}
