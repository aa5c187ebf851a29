//! The constants that routines read need no `declare` from the user: their values are compiled into the device code.

use super::declarations::{Declarator, Function};
use super::methods::callees;
use super::program::{Output, Program};
use super::routines::Routines;
use super::syntax::Syntax;
use rustc_hash::FxHashSet;
use tree_sitter::Node;

/// The bodies that device code may run. Of overloads any may be called, and so may every operator,
/// constructor and lambda.
pub(super) fn reachable<'a>(program: &Program<'a>, routines: &Routines) -> Vec<Node<'a>> {
    let functions = &program.declarations.functions;
    let is_unnamed = |it: &Function| it.name.starts_with("operator") || it.class.as_ref() == Some(&it.name);
    let is_start =
        |&(index, function): &(usize, &Function)| routines.directives.contains_key(&index) || is_unnamed(function);
    let mut bodies: Vec<_> = functions.iter().enumerate().filter(is_start).filter_map(|(_, it)| it.body).collect();
    bodies.extend(program.root.descendants().into_iter().filter(|node| node.kind() == "lambda_expression"));
    let mut pending: Vec<_> =
        program.compute_constructs().filter_map(|it| it.statement).chain(bodies.clone()).collect();
    let mut seen = FxHashSet::default();
    while let Some(body) = pending.pop() {
        for name in callees(program, body).into_iter().filter(|name| seen.insert(name.clone())) {
            let found: Vec<_> = program.declarations.bodies_of(&name).collect();
            pending.extend(&found);
            bodies.extend(found);
        }
    }
    bodies
}

pub(super) fn declare_constants(program: &Program, bodies: &[Node], out: &mut Output) {
    let Some(facts) = program.facts else { return };
    let words = bodies.iter().flat_map(|body| body.descendants()).filter(|node| node.kind().ends_with("identifier"));
    let declared =
        program.directives.iter().filter(|it| it.extent.end == usize::MAX).flat_map(|it| &it.directive.clauses);
    let mut done: FxHashSet<_> = declared.flat_map(|it| &it.variables).map(|it| it.root()).collect();
    let names = words.map(|word| &program.text.source[word.byte_range()]).filter(|name| done.insert(name));
    let names = names.filter(|name| !program.declarations.declarators(name).is_empty());
    let names = names.map(|name| (name, facts.is_stored_constant(name)));
    let declarators =
        names.flat_map(|(name, is)| program.declarations.declarators(name).iter().map(move |it| (it, is)));
    for (Declarator { name, node, declaration, end, .. }, is_constant) in declarators {
        let is_local = end.is_some() && bodies.iter().any(|it| it.byte_range().contains(&name.start_byte()));
        if !is_constant && !is_local {
            continue;
        }
        let head = program.text.flat(declaration.start_byte()..name.start_byte());
        let has = |wanted: &[&str]| super::text::words(&head).any(|word| wanted.contains(&&head[word]));
        let is_static =
            declaration.kind() == "declaration" || declaration.kind() == "field_declaration" && has(&["static"]);
        let Some(value) = node.field("value").or(declaration.field("default_value")).filter(|_| is_static) else {
            continue;
        };
        let is_outside = |it: &Node| !matches!(it.kind(), "translation_unit" | "declaration_list");
        let holders: Vec<_> = std::iter::successors(value.parent(), Node::parent).take_while(is_outside).collect();
        // No directive can name a template's variable or a private one, but it can copy the attribute that `declare`
        // gives another.
        if holders.iter().any(|it| matches!(it.kind(), "template_declaration" | "field_declaration")) {
            let (start, mark) = (declaration.start_byte(), "__attribute__((__copy__(accscope_declared))) ");
            if end.is_none() || has(&["static"]) && has(&["const", "constexpr"]) {
                out.replace(start..start, mark.into());
            }
            continue;
        }
        if holders.iter().any(|it| it.kind() == "compound_statement") {
            continue;
        }
        let classes =
            holders.iter().rev().filter(|it| it.kind().ends_with("_specifier")).filter_map(|it| it.field("name"));
        let name = classes.map(|class| program.code(class) + "::").collect::<String>() + &program.code(*name);
        let last = holders.last().map_or(0, |outermost| outermost.end_byte() - 1);
        let end = last + program.text.source[last..].find(';').map_or(0, |at| at + 1);
        out.generate(program.text, end..end, &format!("#pragma acc declare create({name})"));
    }
}
