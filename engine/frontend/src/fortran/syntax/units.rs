//! The program units of a file, and the directives that stand in them.

use super::tree::{Kind, Unit};
use crate::directive::{ClauseKind, Directive, Kind as Is};

pub fn all_units(units: &[Unit]) -> Vec<&Unit> {
    units.iter().flat_map(|unit| std::iter::once(unit).chain(all_units(&unit.inner))).collect()
}

pub fn directives_of(unit: &Unit, kind: Is) -> impl Iterator<Item = &Directive> {
    unit.body.iter().filter_map(move |statement| match &statement.kind {
        Kind::Directive(directive) if directive.kind == kind => Some(&**directive),
        _ => None,
    })
}

/// Those of a unit and of its interface bodies, each with the name of its procedure and whether it is the unit itself.
pub fn routine_directives(unit: &Unit) -> impl Iterator<Item = (String, bool, &Directive)> {
    let all =
        unit.interface_bodies().chain([unit]).flat_map(|it| directives_of(it, Is::Routine).map(move |own| (it, own)));
    all.map(|(holder, own)| {
        let name = own.argument(ClauseKind::Name).map_or(holder.name.clone(), str::to_ascii_lowercase);
        (name.clone(), holder.scope == unit.scope && name == unit.name, own)
    })
}

/// The procedure that a `bind` clause puts in its routine's place on the device.
pub fn bound_name(directive: &Directive) -> Option<String> {
    Some(directive.argument(ClauseKind::Bind)?.trim_matches(['"', '\'']).to_ascii_lowercase())
}
