//! Rewrites array assignments, `where`, `forall`, `do concurrent` and reduction intrinsics in device code as loops,
//! which are then planned like the user's own. What cannot be rewritten safely stays as it is, on one thread.

mod reductions;

use super::allocations::Heap;
use super::effects::{Effects, Use, effects_of, uses_in, uses_of};
use super::elements::{
    Extent, Position, array_part, atom, element, extents, indices, is_one_to_one, overlaps, passes_optional,
};
use super::frame::{Frame, deferred};
use super::regions::merge_into;
use super::symbols::{Scope, Shape, Type, as_operation};
use super::syntax::*;
use super::uses::is_known_on_host;
use crate::directive::ClauseKind;
use accscope_trace::LoopReport;

/// Inside a loop, an assignment of at most this many elements is not worth sharing among lanes.
const FEW_ELEMENTS: i64 = 16;

#[derive(Default)]
pub struct Expansion {
    /// Declares the variables that the loops need.
    pub frame: Frame,
    /// The arrays that hold the right-hand side of an assignment that overlaps itself, each with its name for reports.
    pub staging: Vec<(String, String)>,
    /// Array statements that stay sequential.
    pub reports: Vec<LoopReport>,
    /// In `kernels`, what the construct changes: a staging array's size cannot depend on these.
    changed: Option<Vec<String>>,
    pub heap: Heap,
    /// The construct is one array statement, which therefore gets every gang.
    fills_device: bool,
    depth: usize,
    /// The indices of the loops around, and whether any of them may be parallel whatever it holds.
    indices: Vec<String>,
    is_promised: bool,
}

impl Expansion {
    /// `changed` is given for `kernels`.
    pub fn for_construct(body: &[Statement], changed: Option<Vec<String>>) -> Expansion {
        fn is_one(body: &[Statement]) -> bool {
            let is_whole = |it: &Statement| it.is_masked() || !matches!(it.kind, Kind::Construct(_));
            body.len() <= 1 && body.iter().all(|it| is_whole(it) || it.bodies().iter().all(|(arm, _)| is_one(arm)))
        }
        Expansion { fills_device: changed.is_none() && is_one(body), changed, ..Expansion::default() }
    }

    /// The directive for a nest that stands for an array statement. With none, `parallel` keeps it off the gangs.
    fn clauses(&self) -> Option<&'static str> {
        (self.fills_device && self.depth == 0).then_some("independent")
    }

    /// A routine is called from some loop.
    pub fn for_routine() -> Expansion {
        Expansion { depth: 1, ..Expansion::default() }
    }

    /// Not so for an assignment that may allocate its target.
    fn is_elementwise(&self, scope: Scope, target: &Expr) -> bool {
        let may_allocate = is_whole_allocatable(scope, target) && self.heap.holds(scope, target);
        !may_allocate && !matches!(scope.type_of(target), Type::Class(_) | Type::Unknown)
    }

    /// In `a = pack(...)`, gfortran frees `a`, which may be the host's, and keeps the result. With parentheses it copies.
    fn in_place(&self, scope: Scope, statement: &Statement) -> Option<Statement> {
        let (target, value) = statement.as_assignment()?;
        let is_lent = self.is_elementwise(scope, target) || scope.variable(target.root()?)?.has("DUMMY");
        let is_plain = scope.intrinsic(value).is_some() && scope.callees(&as_operation(target, value)).is_empty();
        (is_lent && is_plain && is_whole_allocatable(scope, target)).then(|| {
            Statement::assignment(&statement.line.origin, target.clone(), Expr::Group(vec![value.clone().into()]))
        })
    }

    pub fn body(&mut self, scope: Scope, body: Vec<Statement>) -> Vec<Statement> {
        body.into_iter().flat_map(|statement| self.statement(scope, statement)).collect()
    }

    fn statement(&mut self, scope: Scope, mut statement: Statement) -> Vec<Statement> {
        let origin = statement.line.origin.clone();
        let mut before = Vec::new();
        if let Kind::Region(_) = statement.kind {
            return vec![statement];
        }
        if statement.is_masked() || statement.as_assignment().is_some_and(|(target, _)| scope.rank(target) > Some(0)) {
            let mut rewritten = statement.clone();
            self.hoist_reductions(scope, &mut rewritten, &mut before);
            self.hoist_elements(scope, &mut rewritten, &mut before);
            // One gang would assign elements that another has still to read.
            let assigned = Effects::of(scope, std::slice::from_ref(&rewritten));
            self.fills_device &= !Effects::of(scope, &before).reads.iter().any(|it| assigned.may_write(it));
            match self.array_statement(scope, &rewritten) {
                Ok(loops) => before.extend(loops.into_iter().map(|nest| self.inside(scope, nest))),
                Err(reason) => {
                    let (line, schedule) = (origin.line, "sequential".into());
                    let report = |reason| LoopReport { line, schedule, parallel: false, reason };
                    self.reports.extend(reason.map(report));
                    before.push(self.in_place(scope, &rewritten).unwrap_or(rewritten));
                }
            }
            return before;
        }
        if let Some(loops) = self.whole_reduction(scope, &statement) {
            return loops;
        }
        // One gang would assign elements before another has read them in the condition.
        if let (true, Kind::Construct(construct)) = (self.fills_device, &statement.kind) {
            let assigned = Effects::of(scope, std::slice::from_ref(&statement));
            let is_read = |it: &&Expr| construct.nest != Nest::Associate || scope.resolve(it).is_none();
            let mut read =
                statement.expressions().into_iter().filter(is_read).flat_map(|it| effects_of(scope, it).reads);
            self.fills_device &= self.depth > 0 || !read.any(|it| assigned.may_write(&it));
        }
        statement = self.concurrent(scope, &statement, &mut before).unwrap_or(statement);
        self.hoist_reductions(scope, &mut statement, &mut before);
        before.push(self.inside(scope, statement));
        before
    }

    fn inside(&mut self, scope: Scope, mut statement: Statement) -> Statement {
        let is_loop = usize::from(matches!(statement.kind, Kind::Loop(_)));
        let (count, was_promised) = (self.indices.len(), self.is_promised);
        if let Kind::Loop(repeated) = &statement.kind {
            self.indices.extend(repeated.counter().map(|counter| counter.variable.clone()));
            self.is_promised |= repeated.implied.is_some()
                || repeated.directive.as_ref().is_some_and(|it| it.has(ClauseKind::Independent));
        }
        self.depth += is_loop;
        for (body, own_scope) in statement.bodies_mut() {
            *body = self.body(scope.enter(own_scope), std::mem::take(body));
        }
        self.depth -= is_loop;
        self.indices.truncate(count);
        self.is_promised = was_promised;
        statement
    }

    /// An error gives the reason to report, if there is one.
    fn array_statement(&mut self, scope: Scope, statement: &Statement) -> Result<Vec<Statement>, Option<String>> {
        let origin = &statement.line.origin;
        let unknown = || Some("its array expression cannot be taken element by element".to_string());
        let frame = match &statement.kind {
            Kind::Construct(forall) if forall.nest == Nest::Forall => {
                let (counters, mask) = counters(&forall.arms[0].arguments, &forall.arms[0].body);
                let body = masked(origin, mask, forall.arms[0].body.clone());
                independence(scope, &body, &counters)?;
                return Ok(vec![nest(origin, own_indices(scope, counters), body, self.clauses())]);
            }
            Kind::Construct(masked) => &masked.arms[0].arguments.first().ok_or(None)?.value,
            Kind::Assignment { target, .. } if !self.is_elementwise(scope, target) => return Err(None),
            Kind::Assignment { target, .. } => target,
            _ => return Err(None),
        };
        let extents = extents(scope, frame).ok_or_else(unknown)?;
        if self.depth > 0 && is_small(scope, &extents) {
            return Err(None);
        }
        let (counters, positions) = indices(scope, &extents);
        let body = scalarise(scope, statement, &positions);
        let body = vec![body.ok_or_else(|| unknown().filter(|_| !is_small(scope, &extents)))?];
        let Err(reason) = independence(scope, &body, &counters) else {
            return Ok(vec![nest(origin, counters, body, self.clauses())]);
        };
        let (mask, inside) = match &body[0].kind {
            Kind::Construct(Construct { arms, .. }) if arms.len() == 1 => {
                (Some(&arms[0].arguments[0].value), &arms[0].body)
            }
            _ => (None, &body),
        };
        let [Statement { kind: Kind::Assignment { target, value }, .. }] = &inside[..] else { return Err(reason) };
        let sizes = self.staging_sizes(scope, statement, &extents).ok_or(reason)?;
        let mut stage = |of: Type| {
            let name = scope.fresh("staging", of.clone(), Shape::Described(sizes.len()));
            // The host's array is never touched: it only gives the device's an address.
            self.frame.declare(format!(
                "{}, allocatable :: {name}{}",
                scope.spell(&of).unwrap_or_default(),
                deferred(sizes.len())
            ));
            self.frame.run(format!("allocate({name}({}))", sizes.join(",")));
            let offsets = counters.iter().rev().map(|it| format!("{}-{}+1", it.variable, atom(&it.first)));
            let held = Expr::generated(&format!("{name}({})", offsets.collect::<Vec<_>>().join(",")));
            self.staging.push((name, format!("new {}", target.root().unwrap_or_default())));
            held
        };
        let (held, chosen) = (stage(scope.type_of(target)), mask.map(|_| stage(Type::Logical(1))));
        let assign = |target: &Expr, value: &Expr| {
            masked(origin, chosen.clone(), vec![Statement::assignment(origin, target.clone(), value.clone())])
        };
        let choice =
            chosen.iter().zip(mask).map(|(chosen, mask)| Statement::assignment(origin, chosen.clone(), mask.clone()));
        let passes = [choice.chain(assign(&held, value)).collect(), assign(target, &held)];
        Ok(passes.map(|body| nest(origin, counters.clone(), body, None)).into())
    }

    /// The host allocates the array that holds the new values. It takes the size of each whole dimension, since the
    /// device may have other values for the bounds of a section.
    fn staging_sizes(&self, scope: Scope, statement: &Statement, exact: &[Extent]) -> Option<Vec<String>> {
        let changed = self.changed.as_ref().filter(|_| !self.is_promised)?;
        let (target, value) = walk(std::slice::from_ref(statement)).find_map(Statement::as_assignment)?;
        let (data, part, of) = (scope.resolve(target)?, array_part(scope, target)?, scope.type_of(target));
        let storage = scope.storage_of(&data, false);
        let mut places = exact.iter().flat_map(|it| [&it.first, &it.last]).chain(target.children());
        let moves = places.any(|it| reads_elements(scope, it, &storage));
        // One array serves every iteration of the loops around, so it would keep a parallel one sequential.
        let has_alias =
            effects_of(scope, value).reads.iter().any(|it| it.may_overlap(&storage) && !it.has_common_base(&storage));
        let is_in_sweep = self.indices.iter().any(|index| target.mentions(index)) && !has_alias;
        let is_plain = scope.callees(&as_operation(target, value)).is_empty() && !scope.has_allocatable_components(&of);
        scope.spell(&of).filter(|_| is_plain && !moves && !is_in_sweep)?;
        let mut whole = target.parts()[..=part].to_vec();
        for subscript in whole[part].lists.iter_mut().take(1).flatten().filter(|it| scope.rank(&it.value) != Some(0)) {
            subscript.value = Expr::Range(Box::default());
        }
        let (whole, tests) = (extents(scope, &Expr::Reference(whole))?, super::operands::guards(&data, part + 1));
        let size = |(exact, whole): (&Extent, &Extent)| {
            let is_constant = scope.constant(&exact.first).and(scope.constant(&exact.last)).is_some();
            let is_exact = is_constant || matches!(data.parts[part].1.shape, Shape::AssumedSize(_));
            let size = if is_exact { exact } else { whole }.count();
            let size = tests.iter().rfold(size, |size, test| format!("acs_merge({size},0_8,{test})"));
            is_known_on_host(scope, &Expr::generated(&size), changed).then_some(size)
        };
        exact.iter().zip(&whole).map(size).collect()
    }

    fn concurrent(&mut self, scope: Scope, statement: &Statement, before: &mut Vec<Statement>) -> Option<Statement> {
        let Kind::Loop(repeated) = &statement.kind else { return None };
        let Control::Concurrent(head, locality) = &repeated.control else { return None };
        let origin = &statement.line.origin;
        let (counters, mask) = counters(head, &repeated.body);
        let (depth, may_share) = (counters.len(), has_work_array(scope, statement, repeated, locality));
        let mut body = repeated.body.clone();
        for name in local_names(locality, "local_init") {
            let first = self.frame.scalar(scope, "initial", scope.type_of(&Expr::name(&name)));
            before.push(Statement::assignment(origin, Expr::name(&first), Expr::name(&name)));
            body.insert(0, Statement::assignment(origin, Expr::name(&name), Expr::name(&first)));
        }
        let clauses =
            [("local", "private"), ("local_init", "private"), ("reduce", "reduction")].map(|(word, clause)| {
                String::from_iter(specifiers(locality, word).map(|list| format!("{clause}({list}) ")))
            });
        let body = masked(origin, mask, body);
        let clauses = format!("{} {}", if may_share { "auto" } else { "independent" }, clauses.concat());
        let mut nest = nest(origin, own_indices(scope, counters), body, Some(&clauses));
        let mut level = &mut nest;
        for remaining in (0..depth).rev() {
            let Kind::Loop(own) = &mut level.kind else { break };
            // Only the outermost has a directive.
            own.directive
                .as_mut()
                .zip(repeated.directive.as_ref())
                .into_iter()
                .for_each(|(own, written)| merge_into(own, written));
            own.end = repeated.end.clone();
            own.implied = Some(ImpliedLoop { is_concurrent: true, may_share, starts_afresh: None });
            own.name = repeated.name.clone().filter(|_| remaining == 0);
            let Some(inner) = own.body.first_mut() else { break };
            level = inner;
        }
        Some(nest)
    }

    /// In `b = b*b(1)` and `a(1:a(1)) = 0`, an element is read once, before any is assigned.
    fn hoist_elements(&mut self, scope: Scope, statement: &mut Statement, before: &mut Vec<Statement>) {
        let has_call = uses_in(scope, statement).iter().any(|it| matches!(it, Use::Call(_)));
        let Statement { line, kind: Kind::Assignment { target, value } } = statement else { return };
        let (Some(data), Some(all)) = (scope.resolve(target), extents(scope, target)) else { return };
        let (storage, (counters, positions)) = (scope.storage_of(&data, false), indices(scope, &all));
        let Some(assigned) = element(scope, target, &positions).filter(|_| !has_call && !is_small(scope, &all)) else {
            return;
        };
        let indices = Vec::from_iter(counters.into_iter().map(|counter| counter.variable));
        for expr in target.children_mut().into_iter().chain([&mut *value]) {
            replace_parts(scope, expr, |part| {
                let (of, read) = (scope.type_of(part), Use::Read(std::borrow::Cow::Borrowed(part)));
                let is_one =
                    scope.resolve(part).is_some() && scope.rank(part) == Some(0) && !matches!(of, Type::Derived(_));
                scope.spell(&of).filter(|_| {
                    is_one && reads_elements(scope, part, &storage) && overlaps(scope, &assigned, &read, &indices)
                })?;
                let name = self.frame.scalar(scope, "element", of);
                before.push(Statement::assignment(&line.origin, Expr::name(&name), part.clone()));

                Some(Expr::name(&name))
            });
        }
        line.text = format!("{target} = {value}");
    }
}

/// Whether several iterations of a `do concurrent` may each assign and then read the same part of an array or an object.
fn has_work_array(scope: Scope, statement: &Statement, repeated: &Loop, locality: &str) -> bool {
    let is_scalar = |name: &str| scope.variable(name).is_none_or(|it| it.is_scalar() && !it.is_dynamic());
    let clauses = repeated.directive.iter().flat_map(|it| &it.clauses).flat_map(|it| &it.variables);
    let stated =
        Vec::from_iter(names_in(locality).iter().map(Expr::to_string).chain(clauses.map(|it| it.root().into())));
    let (indices, mut uses) = (statement.own_indices(), Vec::new());
    let mut varying = Vec::from_iter(indices.iter().map(|it| it.to_string()));
    let mut counters = Vec::new();
    for (inner, inside) in scope.walk(&repeated.body) {
        if let Kind::Loop(it) = &inner.kind {
            counters.extend(it.counter().map(|it| it.variable.clone()));
        }
        let derived = inner.as_assignment().filter(|(_, value)| varying.iter().any(|name| value.mentions(name)));
        varying.extend(derived.and_then(|it| it.0.as_name()).filter(|it| is_scalar(it)).map(String::from));
        // What these name lies elsewhere, so no iteration gets a copy of it.
        let is_alias =
            |name: &str| inside.variable(name).is_some_and(|it| it.has("POINTER") || it.has("ASSOCIATE-VAR"));
        let is_shared = |name: &str| {
            (is_alias(name) || inside.means_the_same(scope, name) && !is_scalar(name))
                && stated.iter().all(|it| it != name)
        };
        for used in uses_in(inside, inner) {
            let (Use::Read(data) | Use::Write(data)) = &used else {
                uses.push(used);
                continue;
            };
            // A callee may read what it has set.
            let again = matches!(inner.kind, Kind::Call(_)).then(|| Use::Read(data.clone()));
            if data.root().is_some_and(is_shared) {
                uses.extend([used].into_iter().chain(again));
            }
        }
    }
    counters.extend(varying.iter().cloned());
    uses.iter().enumerate().any(|(at, used)| {
        let Use::Write(target) = used else { return false };
        let storage = scope.storage_at(target, false);
        let reads_it = |used: &Use| match used {
            Use::Read(read) => read.root() == target.root(),
            Use::Call(call) => storage.iter().any(|own| call.effects.reads.iter().any(|it| it.has_common_base(own))),
            _ => false,
        };
        let reads = |uses: &[Use]| uses.iter().any(reads_it);
        let all_write_at = |position: usize, subscript: &Expr| {
            let is_elsewhere = |other: &Expr| {
                other.root() == target.root() && other.children().get(position).is_none_or(|it| *it != subscript)
            };
            !uses.iter().any(|it| matches!(it, Use::Write(other) if is_elsewhere(other)))
        };
        let is_pinned = |index: &&str| {
            target
                .children()
                .into_iter()
                .enumerate()
                .any(|(position, it)| is_one_to_one(scope, it, index, &counters) && all_write_at(position, it))
        };
        reads(&uses[at..]) && !indices.iter().all(is_pinned)
            || reads(&uses) && !varying.iter().any(|name| target.mentions(name))
    })
}

/// Offers each part of an expression, innermost first, but those in which an implied do gives a name its own meaning.
fn replace_parts(scope: Scope, expr: &mut Expr, mut replacement: impl FnMut(&Expr) -> Option<Expr>) {
    let items = expr.descendants().flat_map(|it| if let Expr::Group(items) = it { &items[..] } else { &[] });
    let indices: Vec<_> = items.filter_map(|item| item.keyword.clone()).collect();
    scope.rewrite(scope, expr, &mut |part| {
        if let Some(other) = indices.iter().all(|index| !part.mentions(index)).then(|| replacement(part)).flatten() {
            *part = other;
        }
    });
}

fn is_whole_allocatable(scope: Scope, target: &Expr) -> bool {
    scope.resolve(target).is_some_and(|it| it.last().has("ALLOCATABLE") && it.is_whole())
}

fn reads_elements(scope: Scope, expr: &Expr, storage: &super::symbols::Storage) -> bool {
    let (mut uses, mut effects) = (Vec::new(), Effects::default());
    uses_of(scope, expr, &mut uses);
    effects.note(scope, uses.into_iter().filter(|it| !matches!(it, Use::Inquire(_))));
    effects.reads.iter().any(|it| it.may_overlap(storage))
}

fn is_small(scope: Scope, extents: &[Extent]) -> bool {
    let count = |extent: &Extent| scope.constant(&extent.last)?.checked_sub(scope.constant(&extent.first)? - 1);
    let elements = extents.iter().try_fold(1_i64, |elements, extent| elements.checked_mul(count(extent)?));
    elements.is_some_and(|elements| elements <= FEW_ELEMENTS)
}

/// An assignment or `where` construct for one element.
fn scalarise(scope: Scope, statement: &Statement, positions: &[Option<Position>]) -> Option<Statement> {
    let origin = &statement.line.origin;
    let arms = match &statement.kind {
        Kind::Assignment { target, value } => {
            let written = as_operation(target, value);
            let (target, value) = (element(scope, target, positions)?, element(scope, value, positions)?);
            scope.note_like(&as_operation(&target, &value), &written, None);
            let callees = scope.callees(&written);
            // The elements alone may have an assignment of their own.
            let may_be_defined = callees.is_empty()
                && matches!(scope.type_of(&target), Type::Derived(_))
                && scope.symbols.may_define_assignment_of_objects();
            return (callees.iter().all(|callee| callee.has("ELEMENTAL")) && !may_be_defined)
                .then(|| Statement::assignment(origin, target, value));
        }
        Kind::Construct(construct) if construct.nest == Nest::Where => construct.arms.iter().enumerate(),
        _ => return None,
    };
    let arms = arms.map(|(index, arm)| {
        let masks = arm.arguments.iter().map(|mask| element(scope, &mask.value, positions).map(Argument::from));
        let arguments: Vec<Argument> = masks.collect::<Option<_>>()?;
        let text = match arguments.first() {
            Some(mask) => format!("{}if ({mask}) then", if index == 0 { "" } else { "else " }),
            None => "else".into(),
        };
        let body = arm.body.iter().map(|inner| scalarise(scope, inner, positions)).collect::<Option<_>>()?;
        Some(Arm { line: Line::code(&arm.line.origin, text), arguments, body, scope: None })
    });
    let arms: Vec<Arm> = arms.collect::<Option<_>>()?;
    Some(Statement { line: arms[0].line.clone(), kind: Kind::Construct(Construct::new(Nest::If, arms)) })
}

/// Whether no element reads what another assigns.
fn independence(scope: Scope, body: &[Statement], counters: &[Counter]) -> Result<(), Option<String>> {
    let inner = walk(body).filter(|it| it.is_masked()).flat_map(Statement::own_indices);
    let indices = Vec::from_iter(counters.iter().map(|it| it.variable.as_str()).chain(inner).map(String::from));
    let mut uses: Vec<_> = walk(body).flat_map(|statement| uses_in(scope, statement)).collect();
    counters.iter().flat_map(Counter::bounds).for_each(|bound| uses_of(scope, bound, &mut uses));
    for (at, used) in uses.iter().enumerate() {
        let target = match used {
            Use::Write(target) => &**target,
            Use::Rebind(pointer) => pointer,
            _ => continue,
        };
        let is_other = |other: usize| other != at || matches!(used, Use::Rebind(_));
        if uses.iter().enumerate().any(|(other, used)| is_other(other) && overlaps(scope, target, used, &indices)) {
            let name = scope.resolve(target).map(|data| data.name()).unwrap_or_default();
            return Err(Some(format!("it may read elements of {name} that it also assigns")));
        }
    }
    Ok(())
}

/// The ranges of a `forall` or `do concurrent`, and its mask. The index that runs along memory goes innermost.
fn counters(head: &[Argument], body: &[Statement]) -> (Vec<Counter>, Option<Expr>) {
    let counter = |item: &Argument| {
        let Expr::Range(range) = &item.value else { return None };
        let [first, last, step] = *range.clone();
        Some(Counter { variable: item.keyword.clone()?, first: first?, last: last?, step })
    };
    let mut counters: Vec<Counter> = head.iter().filter_map(counter).collect();
    let subscripts = || all_expressions(body).flat_map(Expr::parts).filter_map(|part| part.lists.first());
    let position = |name: &str| subscripts().find_map(|list| list.iter().position(|item| item.value.mentions(name)));
    counters.sort_by_cached_key(|counter| std::cmp::Reverse(position(&counter.variable)));
    (counters, head.iter().find(|item| item.keyword.is_none()).map(|mask| mask.value.clone()))
}

/// These indices belong to their construct, so the enclosing scope may not know them.
fn own_indices(scope: Scope, counters: Vec<Counter>) -> Vec<Counter> {
    for counter in counters.iter().filter(|counter| scope.variable(&counter.variable).is_none()) {
        scope.add_generated(super::symbols::Symbol::local(&counter.variable, Type::Integer(4), Shape::Scalar));
    }
    counters
}

fn nest(origin: &Origin, counters: Vec<Counter>, mut body: Vec<Statement>, clauses: Option<&str>) -> Statement {
    let collapse = if counters.len() > 1 { format!("collapse({})", counters.len()) } else { String::new() };
    for (depth, counter) in counters.into_iter().enumerate().rev() {
        let directive = clauses
            .filter(|_| depth == 0)
            .and_then(|clauses| implied_directive(origin, &format!("loop {collapse} {clauses}")));
        let implied = Some(ImpliedLoop::default());
        let repeated =
            Loop { name: None, control: Control::Counted(counter), body, end: origin.clone(), directive, implied };
        body = vec![Statement { line: Line::code(origin, ""), kind: Kind::Loop(repeated.into()) }];
    }
    body.pop().unwrap_or_else(|| Statement::generated(origin, "continue"))
}
