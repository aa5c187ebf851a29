//! Declarations at the top of `kernels`. The host makes them, so that every launch of the region can see them.

use super::declarations::names_of;
use super::probes::Point;
use super::program::Program;
use super::syntax::Syntax;
use super::types::Shape;
use crate::facts::{Effect, Event, Hop, Place, Root};
use tree_sitter::Node;

/// Whether the declarations mean the same before the construct as where they stand in its body.
pub(super) fn can_hoist(program: &Program, body: Node, declarations: &[Node]) -> bool {
    if super::syntax::statements(body).into_iter().any(super::syntax::declares_no_variable) {
        return false;
    }
    let jumps = body.descendants().into_iter().filter(|it| it.kind() == "goto_statement");
    let first_jump = jumps.map(|it| it.start_byte()).min();
    let parts = body.descendants();
    let first_label = parts.iter().filter(|it| it.kind() == "labeled_statement").map(|it| it.start_byte()).min();
    let names_outer = |it: &&Node| {
        let declared = || program.declarations.in_scope(&program.code(**it), it.start_byte());
        matches!(it.kind(), "identifier" | "type_identifier")
            && declared().is_none_or(|it| it.name.start_byte() < body.start_byte())
    };
    let outer_names: rustc_hash::FxHashSet<_> = parts.iter().filter(names_outer).map(|it| program.code(*it)).collect();
    declarations.iter().all(|&declaration| {
        let follows = |at: Option<usize>| at.is_some_and(|at| at < declaration.start_byte());
        let outer = program.symbols.answers(declaration.start_byte()).map(|it| &it.outer);
        let mut names = declaration.fields("declarator").into_iter().flat_map(|it| names_of(it).0);
        let is_taken = |name: String| outer_names.contains(&name) || outer.is_some_and(|it| it.contains_key(&name));
        let hides = names.any(|name| is_taken(program.code(name)));
        // The jump may be all that keeps a divisor from being zero.
        let may_trap = follows(first_jump) && program.code(declaration).contains(['/', '%']);
        !(hides || may_trap || follows(first_label))
            && (host_initialises(program, declaration) || is_assignable(program, declaration))
    })
}

/// Whether a declaration at the top of `kernels` gives on the host the values that it would on the device: it reads only
/// scalars that no device code changes, and sets only its own variables, which hold no address.
pub(super) fn host_initialises(program: &Program, declaration: Node) -> bool {
    let Some(answers) = program.symbols.answers(declaration.start_byte()) else { return false };
    let word = Point::Start.at(declaration.start_byte());
    let keeps_address = |&(_, id): &(String, usize)| {
        let symbol = &program.symbols.all[id];
        declaration.byte_range().contains(&symbol.at) && matches!(symbol.ty.shape(), Shape::Pointer | Shape::Unknown)
    };
    // The grammar takes `int first(a[1])` for a function.
    let has_value =
        declaration.fields("declarator").iter().any(|it| it.field("value").is_some() || names_of(*it).1.is_some());
    let mut names = declaration.fields("declarator").into_iter().flat_map(|it| names_of(it).0);
    !(has_value && (answers.locals.iter().any(keeps_address) || names.any(|name| program.symbol(name).is_none())))
        && answers.instances.iter().all(|instance| {
            let symbol = |place: &Place| {
                let found = instance
                    .places
                    .iter()
                    .find(|(own, ..)| place.after(own).is_some_and(|rest| !rest.contains(&Hop::Follow)));
                found.map(|(_, id, _)| &program.symbols.all[*id])
            };
            let is_the_hosts = |place: &Place| {
                symbol(place).is_some_and(|it| {
                    let holder =
                        program.declarations.in_scope(&it.name, it.at).map(|it| it.declaration).filter(|_| it.at > 0);
                    let own = holder.map(|it| Point::Start.at(it.start_byte()));
                    let mut others = instance.trace.effects.iter().filter(|(word, _)| own.as_deref() != Some(**word));
                    let sets = |it: &Effect| matches!(&it.event, Event::Write { place: set, .. } if set.after(place).is_some());
                    it.ty.shape() == Shape::Scalar
                        && !others.any(|(_, effects)| effects.iter().any(sets))
                        && !program.device_written.contains(&it.name)
                        && (!it.is_addressed && !program.is_in_data_clause(it, declaration.start_byte()) || it.ty.is_constant())
                        // Another file may have put a global on the device, and changed it there.
 && (it.role == super::symbols::Role::Automatic && !it.ty.reference || !instance.trace.calls && (it.role != super::symbols::Role::Static || it.ty.is_constant()))
                        && holder.is_none_or(|earlier| earlier == declaration || host_initialises(program, earlier))
                })
            };
            instance.trace.effects.get(word.as_str()).into_iter().flatten().all(|effect| match &effect.event {
                Event::Read { place, .. } => is_the_hosts(place),
                Event::Write { place, .. } => {
                    matches!(place.root, Root::Allocated(_))
                        || symbol(place).is_some_and(|it| {
                            declaration.byte_range().contains(&it.at) && it.ty.shape() != Shape::Record
                        })
                }
                Event::Overload(_) => true,
                _ => false,
            })
        })
}

fn is_assignable(program: &Program, declaration: Node) -> bool {
    let mut names = declaration
        .fields("declarator")
        .into_iter()
        .map(|it| if it.kind() == "init_declarator" { it.field("declarator").unwrap_or(it) } else { it });
    let is_scalar = |id: usize| program.symbols.all[id].ty.shape() == Shape::Scalar;
    names.all(|name| name.kind() == "identifier" && program.symbol(name).is_some_and(is_scalar))
        && !super::text::has_word(&program.code(declaration), "auto")
}

pub(super) fn hoist(program: &Program, declaration: Node) -> String {
    if host_initialises(program, declaration) {
        return program.code(declaration) + " ";
    }
    let names =
        declaration.fields("declarator").into_iter().map(|it| program.code(it.field("declarator").unwrap_or(it)));
    // The type of a cast's value has no `const`.
    let specifiers = program.text.flat(super::syntax::declaration_parts(declaration, declaration)[0].clone());
    let specifiers = specifiers.split_whitespace().filter(|it| *it != "register").collect::<Vec<_>>().join(" ");
    format!("__typeof__(({specifiers})0) {}; ", names.collect::<Vec<_>>().join(", "))
}
