//! Allocatables that a compute construct gives their storage, by a statement or by assigning to them.
//!
//! The device cannot change the size of an array that the host allocated. The host does so before the construct, where
//! that comes to the same. Any other assignment is checked, and stops the program if it would have to.

use super::effects::{Effects, effects_of, uses_in};
use super::elements::{Extent, extents};
use super::frame::{Frame, spelled_bounds};
use super::host::Lowering;
use super::operands::{guarded, guards};
use super::symbols::{Scope, Type, as_operation};
use super::syntax::*;
use super::uses::is_known_on_host;
use crate::directive::{ClauseKind, Directive};
use crate::{Diagnostics, Fault};

/// The variables that the statements themselves allocate, or else free.
fn objects<'s>(statements: impl Iterator<Item = &'s Statement>, frees: bool) -> Vec<&'s str> {
    let lists = statements.filter_map(|statement| match (&statement.kind, frees) {
        (Kind::Allocate(objects, _), false) | (Kind::Deallocate(objects, _), true) => Some(objects),
        _ => None,
    });
    lists.flatten().filter(|object| object.parts().len() == 1).filter_map(Expr::root).collect()
}

/// The variables that may have storage from the device's heap. gfortran sees to them.
#[derive(Default)]
pub struct Heap {
    /// The key of the outermost scope that is device code.
    first_scope: usize,
    /// Those that the statements free and never allocate, so that an assignment must.
    by_assignment: Vec<String>,
}

impl Heap {
    pub fn of(first_scope: usize, body: &[Statement]) -> Heap {
        let (allocated, freed) = (objects(walk(body), false), objects(walk(body), true).into_iter());
        Heap { first_scope, by_assignment: freed.filter(|it| !allocated.contains(it)).map(String::from).collect() }
    }

    /// For a component, its variable counts.
    pub fn holds(&self, scope: Scope, target: &Expr) -> bool {
        let Some((name, symbol)) = target.root().and_then(|name| Some((name, scope.variable(name)?))) else {
            return false;
        };
        let is_own = symbol.home >= self.first_scope && symbol.module.is_none() && !symbol.has("ASSOCIATE-VAR");
        (is_own || self.by_assignment.iter().any(|it| it == name)) && !(target.parts().len() > 1 && symbol.has("DUMMY"))
    }
}

#[derive(Default)]
pub struct Resizing<'a> {
    /// For a compute construct: what it changes, and what may differ on the device before it starts.
    pub host_lacks: Option<(&'a [String], &'a [String])>,
    pub heap: Heap,
    pub privates: Vec<String>,
    /// The host's statements, which come before the construct.
    pub before: Frame,
    pub diagnostics: Diagnostics,
    /// Those of the statements so far.
    pub earlier: Effects,
    pub has_jumped: bool,
}

impl Resizing<'_> {
    /// `conditions`: the host's tests of whether the statements run, if it has any.
    pub fn body(&mut self, scope: Scope, body: &mut Vec<Statement>, conditions: Option<&[String]>, in_loop: bool) {
        for mut statement in std::mem::take(body) {
            let conditions = conditions.filter(|_| !self.has_jumped);
            body.extend(self.assignment(scope, &statement, conditions));
            let tests = self.tests(scope, &statement, in_loop);
            self.earlier.note(scope, uses_in(scope, &statement));
            self.has_jumped |= matches!(statement.kind, Kind::Jump(..));
            let in_loop = in_loop || statement.as_loop().is_some();
            let is_masked = statement.is_masked();
            for (at, (inner, own)) in statement.bodies_mut().into_iter().enumerate().filter(|_| !is_masked) {
                let conditions = conditions.zip(tests.get(at)).map(|(outer, own)| [outer, own].concat());
                self.body(scope.enter(own), inner, conditions.as_deref(), in_loop);
            }
            body.push(statement);
        }
    }

    /// The host's tests of whether each of a statement's bodies runs, as far as it can tell.
    fn tests(&self, scope: Scope, statement: &Statement, in_loop: bool) -> Vec<Vec<String>> {
        let Some((changed, differing)) = self.host_lacks else { return Vec::new() };
        let is_stale = |expr: &Expr| effects_of(scope, expr).reads.iter().any(|it| self.earlier.may_write(it));
        let is_known =
            |expr: &Expr| is_known_on_host(scope, expr, if in_loop { changed } else { differing }) && !is_stale(expr);
        let (mut tests, mut failed) = (Vec::new(), Vec::new());
        match &statement.kind {
            Kind::Loop(repeated) if statement.expressions().into_iter().all(is_known) => {
                tests.extend(match &repeated.control {
                    Control::Counted(it) => Some(vec![format!("{} >= 1", it.count())]),
                    Control::While(condition) => Some(vec![condition.to_string()]),
                    Control::Forever => Some(Vec::new()),
                    Control::Concurrent(..) => None,
                })
            }
            Kind::Construct(Construct { nest: Nest::If, arms, .. }) => {
                for arm in arms.iter().take_while(|arm| arm.arguments.iter().all(|it| is_known(&it.value))) {
                    tests.push(failed.iter().cloned().chain(arm.arguments.iter().map(Argument::to_string)).collect());
                    failed.extend(arm.arguments.iter().map(|condition| format!(".not. ({condition})")));
                }
            }
            Kind::Construct(Construct { nest: Nest::Block | Nest::Associate, .. }) => tests.push(Vec::new()),
            _ => {}
        }
        tests
    }

    /// Returns the device's check, where the host cannot make it.
    fn assignment(&mut self, scope: Scope, statement: &Statement, conditions: Option<&[String]>) -> Option<Statement> {
        let ((target, value), origin) = (statement.as_assignment()?, &statement.line.origin);
        let data = scope.resolve(target).filter(|_| scope.callees(&as_operation(target, value)).is_empty())?;
        let (name, symbol, is_private) = (data.name(), data.last(), self.privates.contains(&data.parts[0].0.name));
        let is_whole = symbol.has("ALLOCATABLE") && target.parts().last()?.lists.is_empty();
        let is_deep = scope.has_allocatable_components(&symbol.of);
        let asked = |at| Extent::up_to(format!("acs_ubound(({value}),{at},8)"));
        let new = || extents(scope, value).unwrap_or_else(|| (1..=symbol.rank()).map(asked).collect());
        let allocation = || {
            let keeps_bounds = scope.resolve(value).is_some_and(|it| it.is_whole() && it.last().rank() > 0);
            let bounds = new().into_iter().map(|it| if keeps_bounds { it } else { Extent::up_to(it.count()) });
            format!("allocate({target}{})", spelled_bounds(&Vec::from_iter(bounds.map(|it| (it.first, it.last)))))
        };
        let exists = Expr::generated(&format!("acs_allocated({target})"));
        let only_if =
            |test: &str, text| masked(origin, Some(Expr::generated(test)), vec![Statement::read(origin, text)]).pop();
        // gfortran reads the bounds of a result before it has any, which the checks would take for the program's doing.
        let is_result = is_whole && symbol.rank() > 0 && symbol.has_any("RESULT DUMMY") && self.host_lacks.is_none();
        if is_result
            && extents(scope, value).and(scope.spell(&symbol.of)).is_some()
            && effects_of(scope, value).is_pure()
        {
            return only_if(&format!(".not. {exists}"), allocation());
        }
        if self.heap.holds(scope, target) || is_deep && (is_private || self.host_lacks.is_none()) {
            return None;
        }
        let keeps_shape =
            !is_whole || symbol.rank() > 0 && scope.rank(value) == Some(0) || conforms(scope, target, value);
        let is_open = is_whole && matches!(symbol.of, Type::Class(_) | Type::Character(None));
        if is_deep || is_open || !keeps_shape && symbol.rank() > 0 && !effects_of(scope, value).is_pure() {
            let message = format!("an assignment on the device that may allocate `{name}` or its components anew");
            let help = format!("assign to a section, such as `{name}(:)`, or to each component in that way");
            self.diagnostics.push(origin.unsupported(message).with_help(help));
        }
        let new = (!keeps_shape).then(new)?;
        let differs = extents(scope, target).unwrap_or_default().into_iter().zip(&new);
        let differs: Vec<_> = differs.map(|(old, new)| format!("{} /= {}", old.count(), new.count())).collect();
        let message = format!(
            "'accscope cannot change the size of `{name}` on the device, as the assignment on line {} would'//acs_line_end(2:)",
            origin.line
        );
        let bounds = || new.iter().flat_map(|extent| [&extent.first, &extent.last]).chain([&exists]);
        if !self.host_lacks.is_some_and(|(changed, _)| bounds().all(|it| is_known_on_host(scope, it, changed))) {
            let misfits = [format!(".not. {exists}")].into_iter().chain(differs).collect::<Vec<_>>().join(" .or. ");
            return only_if(&misfits, format!("call acs_refuse({message})"));
        }

        let storage = scope.storage_of(&data, false);
        let is_used = |by: &Effects| by.reads.iter().chain(&by.writes).any(|it| it.may_overlap(&storage));
        let is_new = !is_used(&effects_of(scope, value));
        let is_first = is_new && conditions.is_some() && !is_used(&self.earlier);
        let refusal = format!("call acs_unsupported('{name}'//acs_line_end(2:), {message})");
        let allocation = allocation();
        let release = format!("if (acs_is_present(acs_loc({target}), 1_8) /= 0) {refusal}\ndeallocate({target})");
        let mut text =
            format!("if (.not. {exists}) {}", if is_first || is_new && is_private { &allocation } else { &refusal });
        if !differs.is_empty() {
            let misfit = if is_first && !is_private { &release } else { &refusal };
            text = format!("{}\n{text}", guarded(&[exists.to_string(), differs.join(" .or. ")], misfit));
        }
        // What has no storage cannot be read, so the assignment does not run.
        let mut tests = conditions.unwrap_or_default().to_vec();
        tests.extend(guards(&data, data.parts.len()).into_iter().filter(|it| !it.starts_with(&exists.to_string())));
        let measured = new.iter().flat_map(|extent| extent.first.descendants().chain(extent.last.descendants()));
        tests.extend(measured.filter_map(|expr| scope.resolve(expr)).flat_map(|data| guards(&data, data.parts.len())));
        self.before.run(guarded(&tests, &text));
        None
    }
}

/// Whether the value has the target's shape, as `2*a + b` has that of `a`.
fn conforms(scope: Scope, target: &Expr, value: &Expr) -> bool {
    value == target
        || scope.resolve(value).is_none()
            && scope.is_elemental(value)
            && value.children().iter().any(|it| conforms(scope, target, it))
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
