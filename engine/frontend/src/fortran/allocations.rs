//! Allocatables that a compute construct gives their storage, by a statement or by assigning to them.

use super::elements::{Extent, extents};
use super::host::Lowering;
use super::operands::{guarded, guards};
use super::regions::implied_directive;
use super::symbols::Scope;
use super::syntax::*;
use super::transformations::count;
use super::uses::is_known_on_host;
use crate::Fault;
use crate::directive::{ClauseKind, Directive};

/// The variables that the statements themselves allocate, or else free.
fn objects<'s>(statements: impl Iterator<Item = &'s Statement>, frees: bool) -> Vec<&'s str> {
    let lists = statements.filter_map(|statement| match (&statement.kind, frees) {
        (Kind::Allocate(objects, _), false) | (Kind::Deallocate(objects, _), true) => Some(objects),
        _ => None,
    });
    lists.flatten().filter(|object| object.parts().len() == 1).filter_map(Expr::root).collect()
}

/// Those that the statements free and never allocate, so that an assignment must.
pub fn allocated_by_assignment(body: &[Statement]) -> Vec<String> {
    let allocated = objects(walk(body), false);
    objects(walk(body), true).into_iter().filter(|name| !allocated.contains(name)).map(String::from).collect()
}

/// The host's statements that allocate the arrays which the construct assigns as a whole, if they have no storage.
/// Only then can they be mapped, or have private copies of the same size.
pub fn before_construct(scope: Scope, body: &[Statement], changed: &[String]) -> Vec<String> {
    let managed = [objects(walk(body), false), objects(walk(body), true)].concat();
    let allocation = |statement: &Statement| {
        let Kind::Assignment { target, value } = &statement.kind else { return None };
        let name = target.as_name().filter(|name| !managed.contains(name) && !value.mentions(name))?;
        scope.variable(name).filter(|it| it.has("ALLOCATABLE") && !it.has("OPTIONAL") && !it.has("DUMMY(IN)"))?;
        let is_whole = scope.resolve(value).is_some_and(|data| data.subscripts(data.parts.len() - 1).is_none());
        let bound = |extent: &Extent| {
            let text = if is_whole { format!("{}:{}", extent.first, extent.last) } else { count(extent) };
            [&extent.first, &extent.last].iter().all(|bound| is_known_on_host(scope, bound, changed)).then_some(text)
        };
        let extents = extents(scope, value).filter(|all| Some(all.len()) == scope.rank(target))?;
        let bounds: Vec<_> = extents.iter().map(bound).collect::<Option<_>>()?;
        let measured = extents.iter().flat_map(|extent| extent.first.descendants().chain(extent.last.descendants()));
        let mut tests = vec![format!(".not. acs_allocated({name})")];
        tests.extend(measured.filter_map(|expr| scope.resolve(expr)).flat_map(|data| guards(&data, data.parts.len())));
        Some(guarded(&tests, &format!("allocate({name}({}))", bounds.join(","))))
    };
    let mut waiting: Vec<_> = body.iter().rev().collect();
    let mut found = Vec::new();
    while let Some(statement) = waiting.pop() {
        found.extend(allocation(statement));
        let inside = statement.bodies().into_iter().filter(|(_, own_scope)| own_scope.is_none());
        waiting.extend(inside.flat_map(|(inner, _)| inner.iter().rev()));
    }
    found
}

impl Lowering<'_> {
    /// Iterations that all allocate and free one array cannot mean to share it.
    pub fn privatise_allocated(&mut self, scope: Scope, construct: &Directive, body: &mut [Statement]) {
        for statement in body {
            for (inner, _) in statement.bodies_mut() {
                self.privatise_allocated(scope, construct, inner);
            }
            let Kind::Loop(repeated) = &mut statement.kind else { continue };
            let Loop { directive: Some(directive), body, .. } = &mut **repeated else { continue };
            let freed = objects(body.iter(), true);
            for name in objects(body.iter(), false).into_iter().filter(|name| freed.contains(name)) {
                let is_named =
                    |directive: &Directive| directive.variables(ClauseKind::Private).any(|it| it.root() == name);
                if scope.variable(name).is_some()
                    && !directive.has(ClauseKind::Seq)
                    && !is_named(directive)
                    && !is_named(construct)
                    && let Some(added) = implied_directive(&statement.line.origin, &format!("loop private({name})"))
                {
                    let message = format!("each iteration allocates `{name}`, so it is taken to be private");
                    let help = format!("add `private({name})`: other compilers let the iterations share it");
                    self.diagnostics.push(directive.diagnostic(Fault::Warning, 0..0, message).with_help(help));
                    directive.clauses.extend(added.clauses);
                }
            }
        }
    }
}
