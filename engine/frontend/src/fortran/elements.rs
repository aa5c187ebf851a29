//! One element of an array expression, and whether elements can be assigned in any order.

use super::effects::{Use, effects_of};
use super::symbols::{Resolved, Scope, Shape, Type};
use super::syntax::{Argument, Counter, Expr};
use super::transformations::transformation;

/// One dimension of an array expression, as a loop would run over it.
#[derive(Clone)]
pub struct Extent {
    pub first: Expr,
    pub last: Expr,
}

impl Extent {
    pub fn up_to(last: impl std::fmt::Display) -> Extent {
        Extent { first: Expr::generated("1"), last: Expr::generated(&last.to_string()) }
    }

    pub fn of(first: Expr, last: Expr, stride: Option<&Expr>) -> Extent {
        // The distance between the ends may not fit their own kind.
        let counted =
            stride.map(atom).map(|by| Extent::up_to(format!("({}+0_8-{}+{by})/{by}", atom(&last), atom(&first))));
        counted.unwrap_or(Extent { first, last })
    }

    pub fn count(&self) -> String {
        format!("acs_max(0_8,acs_int({},8)-{}+1)", self.last, atom(&self.first))
    }
}

/// New indices for the extents. The counters come outermost first, and the positions in the order of the dimensions.
pub fn indices(scope: Scope, extents: &[Extent]) -> (Vec<Counter>, Vec<Option<Position>>) {
    let index = |it: &Extent| {
        Counter::new(&scope.fresh("i", Type::Integer(8), Shape::Scalar), it.first.clone(), it.last.clone())
    };
    let counters = Vec::from_iter(extents.iter().map(index));
    let positions =
        counters.iter().map(|it| Some(Position { index: it.variable.clone(), first: it.first.clone() })).collect();
    (counters.into_iter().rev().collect(), positions)
}

/// A loop's index, and its value at the first element.
#[derive(Clone)]
pub struct Position {
    pub index: String,
    pub first: Expr,
}

/// The operand in parentheses, unless it needs none.
pub fn atom(expr: &Expr) -> String {
    if matches!(expr, Expr::Unary(..) | Expr::Binary(..)) { format!("({expr})") } else { expr.to_string() }
}

/// An array's subscripts, with `:` written out for a whole array.
fn subscripts(data: &Resolved, part: usize) -> Vec<Argument> {
    let whole = || vec![Expr::Range(Box::default()).into(); data.parts[part].1.rank()];
    data.subscripts(part).map_or_else(whole, <[_]>::to_vec)
}

fn stride<'e>(scope: Scope, range: &'e [Option<Expr>; 3]) -> Option<&'e Expr> {
    range[2].as_ref().filter(|stride| scope.constant(stride) != Some(1))
}

/// The part of a reference that makes it an array.
pub fn array_part(scope: Scope, reference: &Expr) -> Option<usize> {
    let data = scope.resolve(reference)?;
    (0..data.parts.len()).find(|&part| scope.part_rank(&data, part) != Some(0))
}

/// `None` when the expression cannot be taken apart.
pub fn extents(scope: Scope, expr: &Expr) -> Option<Vec<Extent>> {
    let Some(data) = scope.resolve(expr) else {
        return match (transformation(scope, expr), expr) {
            (Some((all, _)), _) => Some(all),
            (_, Expr::Constructor(_, items)) => {
                items.iter().all(|it| scope.rank(&it.value) == Some(0)).then(|| vec![Extent::up_to(items.len())])
            }
            _ if scope.is_elemental(expr) => {
                extents(scope, expr.children().iter().find(|it| scope.rank(it) > Some(0))?)
            }
            _ => None,
        };
    };
    let (part, mut all) = (array_part(scope, expr)?, Vec::new());
    for (dimension, Argument { value, .. }) in subscripts(&data, part).iter().enumerate() {
        if let Expr::Range(range) = value {
            let [first, last] = data.ends(part, dimension, Some(value));
            all.push(Extent::of(first, last, stride(scope, range)));
        } else if scope.rank(value)? > 0 {
            all.extend(extents(scope, value)?);
        }
    }
    Some(all)
}

/// The expression at these positions, one for each dimension. A dimension with none stays whole.
pub fn element(scope: Scope, expr: &Expr, positions: &[Option<Position>]) -> Option<Expr> {
    // Evaluating it for each element must have no effect that evaluating it once would lack.
    effects_of(scope, expr).is_pure().then_some(())?;
    let whole = positions.iter().filter(|it| it.is_none()).count();
    match scope.rank(expr)? {
        0 => Some(expr.clone()),
        rank if rank != positions.len() => None,
        _ => array_element(scope, expr, positions).inspect(|it| scope.note_like(it, expr, Some(whole))),
    }
}

/// Whether a call passes on an argument that may be absent, and then has no elements.
pub fn passes_optional(scope: Scope, call: &Expr) -> bool {
    let mut arguments = call.children().into_iter().skip(usize::from(scope.intrinsic(call).is_some()));
    // What has no storage counts as absent.
    let may_lack = |it| scope.resolve(it).is_some_and(|it| it.is_whole() && it.last().is_dynamic());
    call.root().is_some()
        && arguments.any(|it| it.as_name().and_then(|it| scope.variable(it)).is_some_and(|it| it.has("OPTIONAL")))
        || scope.bindings(call).iter().any(|(actual, _, words)| words.contains(&"OPTIONAL".into()) && may_lack(actual))
}

fn array_element(scope: Scope, expr: &Expr, positions: &[Option<Position>]) -> Option<Expr> {
    if scope.resolve(expr).is_some() {
        return reference_element(scope, expr, positions);
    }
    (!passes_optional(scope, expr)).then_some(())?;
    if let Some((_, find)) = transformation(scope, expr) {
        // The call's parentheses kept its argument together, as in `2*transpose(a + b)`.
        return find(positions.to_vec()).map(|it| if it.root().is_some() { it } else { Expr::Group(vec![it.into()]) });
    }
    scope.is_elemental(expr).then_some(())?;
    let mut result = expr.clone();
    for child in result.children_mut() {
        *child = element(scope, child, positions)?;
    }
    Some(result)
}

fn reference_element(scope: Scope, expr: &Expr, positions: &[Option<Position>]) -> Option<Expr> {
    let (data, part) = (scope.resolve(expr)?, array_part(scope, expr)?);
    let (mut list, mut positions) = (subscripts(&data, part), positions.iter());
    for (dimension, subscript) in list.iter_mut().enumerate() {
        if scope.rank(&subscript.value)? == 0 {
            continue;
        }
        let Some(position) = positions.next()? else { continue };
        let Expr::Range(range) = &subscript.value else {
            subscript.value = element(scope, &subscript.value, &[Some(position.clone())])?;
            continue;
        };
        let [first, _] = data.ends(part, dimension, Some(&subscript.value));
        let (index, origin) = (&position.index, atom(&position.first));
        subscript.value = Expr::generated(&match stride(scope, range) {
            None if first == position.first => index.clone(),
            None => format!("{index}-{origin}+{}", atom(&first)),
            Some(stride) => format!("{}+({index}-{origin})*{}", atom(&first), atom(stride)),
        });
    }
    let mut parts = expr.parts().to_vec();
    let lists = &mut parts[part].lists;
    lists.splice(..lists.len().min(1), [list]);
    Some(Expr::Reference(parts))
}

/// Whether a use may reach an element of `target` other than the one being assigned, in terms of `indices`.
pub fn overlaps(scope: Scope, target: &Expr, used: &Use, indices: &[String]) -> bool {
    let Some(own) = scope.resolve(target) else { return true };
    let storage = scope.storage_of(&own, false);
    let value = match used {
        Use::Read(value) | Use::Write(value) => value,
        Use::Call(call) => {
            return !call.effects.is_pure() || call.effects.reads.iter().any(|it| it.may_overlap(&storage));
        }
        Use::Inquire(_) => return false,
        Use::Rebind(_) => return true,
    };
    let Some(other) = scope.resolve(value).filter(|it| scope.storage_of(it, false).may_overlap(&storage)) else {
        return false;
    };
    // Subscripts tell elements apart only after the last pointer.
    let pointer = |data: &Resolved| data.parts.iter().rposition(|(_, symbol)| symbol.has("POINTER")).unwrap_or(0);
    let (from, parts) = (pointer(&own), || target.parts().iter().zip(value.parts()));
    if from != pointer(&other)
        || parts().take(from).any(|(own, other)| own != other)
        || parts().any(|(own, other)| own.name != other.name)
    {
        return true;
    }
    let lists = parts().skip(from).filter_map(|(own, other)| own.lists.first().zip(other.lists.first()));
    let pairs: Vec<_> =
        lists.flat_map(|(own, other)| own.iter().zip(other)).map(|(own, other)| (&own.value, &other.value)).collect();
    let is_pinned =
        |index: &String| pairs.iter().any(|(own, other)| own == other && is_one_to_one(scope, own, index, indices));
    // The vector subscript of an array that is assigned has no value twice.
    let is_same = *target == **value && indices.iter().all(|index| index.starts_with("acs_"));
    !is_same
        && !indices.iter().all(is_pinned)
        && !pairs.iter().any(|(own, other)| always_differ(scope, own, other, indices))
}

/// Whether the subscript has another value for each value of the index, and depends on no other.
pub fn is_one_to_one(scope: Scope, subscript: &Expr, index: &str, indices: &[String]) -> bool {
    let is_fixed = |it: &Expr| !indices.iter().any(|index| it.mentions(index));
    match subscript.bare() {
        Expr::Binary(left, sign, right) if ["+", "-", "*"].contains(&sign.as_str()) => {
            // A section's stride is never zero, but a factor in a `forall` may be.
            let spreads = |it| sign != "*" || index.starts_with("acs_") || scope.constant(it).is_some_and(|it| it != 0);
            [(left, right), (right, left)]
                .into_iter()
                .any(|(fixed, rest)| is_fixed(fixed) && spreads(fixed) && is_one_to_one(scope, rest, index, indices))
        }
        other => other.as_name() == Some(index),
    }
}

/// Such as `k` and `k-1`, where `k` is the same for every element.
fn always_differ(scope: Scope, left: &Expr, right: &Expr, indices: &[String]) -> bool {
    let split = |expr: &Expr| match (scope.constant(expr), expr) {
        (Some(constant), _) => (None, constant),
        (_, Expr::Binary(base, sign, offset)) if sign == "+" || sign == "-" => match scope.constant(offset) {
            Some(offset) => (Some(Expr::clone(base)), if sign == "-" { -offset } else { offset }),
            None => (Some(expr.clone()), 0),
        },
        _ => (Some(expr.clone()), 0),
    };
    let ((left_base, left_offset), (right_base, right_offset)) = (split(left), split(right));
    let is_fixed = scope.rank(left) == Some(0) && !indices.iter().any(|index| left.mentions(index));
    is_fixed && left_base == right_base && left_offset != right_offset
}
