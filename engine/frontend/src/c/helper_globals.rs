//! A helper function that uses a global with no `declare`. NVIDIA's compilers inline the helper, so the global is the
//! region's own data. Here the source is rewritten to say that: `declare link`, and a clause on each such region.

use super::declarations::{Declarator, Function};
use super::methods::callees;
use super::program::{Output, Program};
use super::routines::{Routines, is_markable};
use super::syntax::{Syntax, target_of};
use super::text::has_word;
use crate::directive::{ClauseKind, Kind as Is};
use crate::facts::Kind;
use crate::{Diagnostic, Fault};
use std::collections::{BTreeMap, BTreeSet};
use tree_sitter::Node;

/// The definition of the variable that `name` means, if this file has it and a copy of its bytes is all that it needs.
fn undeclared_global<'a>(program: &Program<'a>, name: Node<'a>) -> Option<Declarator<'a>> {
    let (word, at, types) = (program.code(name), name.start_byte(), program.types());
    let is_defined_outside = |it: &&Declarator| {
        it.declaration.parent().is_some_and(|parent| parent.kind() == "translation_unit")
            && !program.code(it.declaration).starts_with("extern")
    };
    let definition = *program.declarations.declarators(&word).iter().find(is_defined_outside)?;
    let mut declared =
        program.directives.iter().filter(|it| it.extent.end == usize::MAX).flat_map(|it| &it.directive.clauses);
    let is_read = std::iter::successors(name.parent(), Node::parent).all(|it| it.kind() != "sizeof_expression");
    let elements = std::iter::successors(types.of_variable("", &word), |&ty| {
        types.element(ty).filter(|_| matches!(types.kind(ty), Kind::Array { .. }))
    });
    let is_plain = elements.last().is_some_and(|ty| !ty.constant && types.kind(ty) != Kind::Pointer);
    (is_read
        && is_plain
        && definition.declaration.end_byte() <= at
        && program.declarations.in_scope(&word, at).is_none()
        && !declared.any(|clause| clause.variables.iter().any(|it| it.root() == word)))
    .then_some(definition)
}

/// The source with those directives, and a note for each global. `None` if it has no such global.
pub(super) fn declare(program: &Program, routines: &Routines, reachable: &[Node]) -> Option<(String, Vec<Diagnostic>)> {
    let functions = &program.declarations.functions;
    let mut globals = BTreeMap::new();
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for &index in routines.directives.keys().filter(|&&it| functions[it].class.is_none() && is_markable(&functions[it]))
    {
        let names =
            functions[index].body.into_iter().flat_map(Syntax::descendants).filter(|it| it.kind() == "identifier");
        for name in
            names.filter(|it| program.declarations.declarators(&program.code(*it)).iter().any(|it| it.end.is_none()))
        {
            let Some(definition) = undeclared_global(program, name) else { continue };
            globals.insert(program.code(name), definition);
            uses.entry(index).or_default().insert(program.code(name));
        }
    }
    if globals.is_empty() {
        return None;
    }
    let reached = |body: Node| {
        let (mut names, mut pending) = (BTreeSet::new(), callees(program, body));
        while let Some(name) = pending.pop() {
            if names.insert(name.clone()) {
                pending.extend(program.declarations.bodies_of(&name).flat_map(|body| callees(program, body)));
            }
        }
        let called = names.iter().flat_map(|name| program.declarations.called(name));
        BTreeSet::from_iter(called.filter_map(|index| uses.get(index)).flatten())
    };

    // Another file's regions may call a routine, and would get no clause.
    let is_written = |index: &usize| {
        let location = &routines.directives[index].location;
        program.directives.iter().any(|it| it.directive.kind == Is::Routine && it.directive.location == *location)
    };
    let is_own = |function: &Function| {
        let head = program.text.flat(function.node.start_byte()..function.body.unwrap_or(function.node).start_byte());
        head.split(' ').any(|word| ["static", "inline"].contains(&word))
    };
    for index in routines.directives.keys().filter(|it| is_written(it) && !is_own(&functions[**it])) {
        let Some(body) = functions[*index].body else { continue };
        (!uses.contains_key(index) && reached(body).is_empty()).then_some(())?;
    }

    // Nor would those that reach the global through a member function or a lambda.
    let is_scanned = |body: &&Node| uses.keys().any(|&index| functions[index].body == Some(**body));
    let mut others = reachable.iter().filter(|it| !is_scanned(it)).flat_map(|it| it.descendants());
    others
        .all(|it| {
            it.kind() != "identifier"
                || undeclared_global(program, it).is_none()
                || !globals.contains_key(&program.code(it))
        })
        .then_some(())?;

    let mut out = Output::default();
    for placed in program.compute_constructs() {
        for name in placed.statement.map(reached).unwrap_or_default() {
            // A clause could not name it, or the helper would miss the region's own copy.
            let at = placed.line.start;
            let is_member =
                program.declarations.declarators(name).iter().any(|it| it.declaration.kind() == "field_declaration");
            let starts =
                placed.statement?.descendants().into_iter().filter_map(|it| target_of(it.field("initializer")?));
            let is_index = starts.into_iter().any(|it| program.code(it) == *name);
            (program.declarations.in_scope(name, at).is_none() && !is_member && !is_index).then_some(())?;
            let inner = program.directives_in(placed.extent.clone()).iter().rev();
            let mut clauses = inner.chain(program.around(at)).flat_map(|it| &it.directive.clauses);
            match clauses.find(|it| it.variables.iter().any(|it| it.root() == name)) {
                Some(clause) => drop(clause.kind.action()?),
                None => {
                    let kind = program.types().of_variable("", name).map(|ty| program.types().kind(ty));
                    let is_scalar = !matches!(kind?, Kind::Array { .. } | Kind::Record);
                    // A copy under `async` is late for the host's next change, and no data clause may follow `device_type`.
                    let has_type = ["device_type", "dtype"].iter().any(|word| has_word(&placed.directive.text, word));
                    (!placed.directive.has(ClauseKind::Async) && !has_type).then_some(())?;
                    let may_change = program.device_written.contains(name) || !is_scalar;
                    let clause = if may_change { "copy" } else { "copyin" };
                    out.replace(placed.line.end..placed.line.end, format!(" {clause}({name})"));
                }
            }
        }
    }
    let mut notes = Vec::new();
    for (name, Declarator { name: word, declaration, .. }) in globals {
        let end = declaration.end_byte();
        out.replace(end..end, format!("{}#pragma acc declare link({name}){0}", program.text.resume(end)));
        let note = program.diagnostic(
            Fault::Liberty,
            word,
            format!("`{name}` with no `declare`, in a function that they inline"),
        );
        notes.push(note.with_help(format!("add `#pragma acc declare create({name})`, and `update` it")));
    }
    Some((out.apply(program.text.source), notes))
}
