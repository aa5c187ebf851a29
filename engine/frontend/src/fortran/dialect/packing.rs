//! Finds the arguments of which gfortran may pass a copy, where NVIDIA's compiler passes the array itself.

use super::expressions;
use super::names::{Declared, Names};
use crate::fortran::syntax::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct PackedArgument {
    pub procedure: String,
    pub actual: Expr,
    /// Its elements are components of an array's, as in `cells%mass`. Otherwise its dummy is `contiguous`.
    pub is_of_components: bool,
}

/// By line.
pub type Packed = FxHashMap<Origin, Vec<PackedArgument>>;

fn is_of_components(names: &Names, region: Option<usize>, expr: &Expr) -> bool {
    let is_array = |(part, declared): (&Part, Declared)| {
        let has_range = |list: &Vec<Argument>| list.iter().any(|it| matches!(it.value, Expr::Range(_)));
        declared.has("DIMENSION") && part.lists.first().is_none_or(has_range)
    };
    let Some((_, parents @ [_, ..])) = expr.parts().split_last() else { return false };
    parents.iter().zip(names.resolve(region, expr).into_iter().flatten()).any(is_array)
}

/// The pointers and associate names that some statement sets to an array of components.
fn aliases_of_components(names: &Names, lines: &[Line]) -> FxHashSet<String> {
    let mut aliases = FxHashSet::default();
    for (at, line) in lines.iter().enumerate().filter(|(_, it)| it.kind == LineKind::Code && it.text.contains("=>")) {
        let pairs = match (read(&line.text).1, &expressions(&line.text)[..]) {
            (Reading::Opens(_, selectors), _) => selectors,
            (_, [.., pointer, target]) => {
                vec![Argument { keyword: pointer.parts().last().map(|it| it.name.clone()), value: target.clone() }]
            }
            _ => continue,
        };
        let pairs = pairs.into_iter().filter(|it| is_of_components(names, names.region_of[at], &it.value));
        aliases.extend(pairs.filter_map(|it| it.keyword));
    }
    aliases
}

pub fn packed_arguments(source: &Source) -> Packed {
    let (names, mut packed) =
        (Names::read(&source.lines, source.include_directories.clone(), false), Packed::default());
    let (sees_contiguous, aliases) = (names.sees_contiguous_dummy(), aliases_of_components(&names, &source.lines));
    let may_pack = |line: &Line| sees_contiguous || !aliases.is_empty() || line.text.contains('%');
    for (at, line) in source.lines.iter().enumerate().filter(|(_, it)| it.kind == LineKind::Code && may_pack(it)) {
        let region = names.region_of[at];
        let is_strided = |actual: &Expr| {
            is_of_components(&names, region, actual)
                || actual.parts().last().is_some_and(|it| aliases.contains(&it.name))
        };
        for call in expressions(&line.text).iter().flat_map(Expr::descendants) {
            let Some(Part { name, lists }) = call.parts().last().filter(|it| !it.lists.is_empty()) else { continue };
            if !sees_contiguous && !lists.iter().flatten().any(|it| is_strided(&it.value)) {
                continue;
            }
            // A pure procedure has no directives, and may be called where no other statement can stand.
            let callees = names.callees(region, call).into_iter().filter(|(callee, _)| !callee.has("PURE"));
            let pairs = Vec::from_iter(callees.flat_map(|(_, pairs)| pairs));
            for (actual, dummy) in &pairs {
                let is_of_components = !dummy.has("CONTIGUOUS");
                let is_bound = |it: &Declared| it.has("POINTER") || it.has("ALLOCATABLE");
                let whole = || actual.as_name().and_then(|name| names.find(region, name));
                if (!is_of_components || dummy.has("DIMENSION") && is_strided(actual))
                    && !whole().is_some_and(|it| it.has("ALLOCATABLE") && !it.lines.is_empty())
                    && !pairs.iter().any(|(other, dummy)| other == actual && is_bound(dummy))
                {
                    let argument = PackedArgument { procedure: name.clone(), actual: actual.clone(), is_of_components };
                    packed.entry(line.origin.clone()).or_default().push(argument);
                }
            }
        }
    }
    packed
}
