//! Describes Fortran's variables and loops to the lowering.

use super::Planned;
use super::reductions::identity;
use crate::directive::{ClauseKind, Operator, Spelling, Variable};
use crate::fortran::describe::loop_id;
use crate::fortran::operands::{guards, references};
use crate::fortran::symbols::{Resolved, Scope, Shape, Type};
use crate::fortran::syntax::*;
use crate::fortran::uses::{changed, is_known_on_host};
use crate::ir::{self, LoopId, VariableId};
use crate::kernel::{Class, Data, Estimate, Int, Purpose, Source};
use crate::{Diagnostic, Fault};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The statements of a kernel or a routine.
pub struct Unit<'a, 'b> {
    pub planned: Planned<'a>,
    pub scope: Scope<'a>,
    pub body: &'b [Statement],
    pub origin: &'b Origin,
    pub loops: BTreeMap<LoopId, (&'b Loop, Scope<'a>, &'b Origin)>,
    /// The scopes of its `block` constructs.
    blocks: Vec<Scope<'a>>,
}

/// Whether the statements allocate or free it, or point it somewhere.
fn managing<'s>(name: &str, body: &'s [Statement]) -> Option<&'s Statement> {
    walk(body).find(|statement| match &statement.kind {
        Kind::Allocate(objects, _) | Kind::Deallocate(objects, _) | Kind::Changes(objects, _) => {
            objects.iter().any(|expr| matches!(expr.parts(), [part] if part.name == name))
        }
        _ => false,
    })
}

/// Whether an associate name or a Cray pointer may stand for a part of it.
fn has_other_name(name: &str, body: &[Statement]) -> bool {
    walk(body).any(|statement| match &statement.kind {
        Kind::Construct(Construct { nest: Nest::Associate, arms, .. }) => {
            arms[0].arguments.iter().any(|it| it.value.root() == Some(name))
        }
        Kind::Assignment { value, .. } => value.mentions("loc") && value.mentions(name),
        _ => false,
    })
}

/// Whether the call passes the variable to an allocatable or pointer argument.
fn passes_descriptor(scope: Scope, name: &str, call: &Expr) -> bool {
    let mut passed = scope.bindings(call).into_iter().filter(|(actual, ..)| actual.as_name() == Some(name));
    passed.any(|(_, _, words)| words.iter().any(|word| word == "ALLOCATABLE" || word == "POINTER"))
}

/// The one element of an array that the statements use, if they use no other and pass it to nothing.
fn only_element<'s>(scope: Scope, name: &str, body: &'s [Statement]) -> Option<&'s Expr> {
    let mut uses = all_expressions(body).filter(|expr| expr.root() == Some(name));
    let first = uses.next().filter(|it| it.parts().len() == 1 && scope.rank(it) == Some(0))?;
    let passes = |call: &Expr| !scope.callees(call).is_empty() && call.children().contains(&first);
    (uses.all(|other| other == first) && !all_expressions(body).any(passes)).then_some(first)
}

impl Source for Unit<'_, '_> {
    fn data(
        &self,
        variable: Option<VariableId>,
        written: Option<&Variable>,
        purpose: Purpose,
        within: Option<LoopId>,
    ) -> Result<Vec<Data>, Box<Diagnostic>> {
        let region = &self.planned.description.region;
        let (scope, origin) = within.map_or((self.scope, self.origin), |id| (self.loops[&id].1, self.loops[&id].2));
        let mut waiting = match (written, variable) {
            (_, Some(id)) if purpose == Purpose::Local => return Ok(Vec::from_iter(self.local(id))),
            (Some(written), _) => references(scope, &region.directive, written, &mut Default::default()),
            (None, id) => Vec::from_iter(id.map(|id| Expr::name(&region.variables[id].name))),
        };
        let mut all = Vec::new();
        while let Some(expr) = waiting.pop() {
            let Some(symbol) = scope.resolve(&expr).map(|data| data.last().clone()) else { continue };
            match (purpose, &symbol.of) {
                (Purpose::LaneReduction(_) | Purpose::GangReduction(_), Type::Derived(_)) => {
                    if symbol.rank() > 0 {
                        return Err(origin
                            .unsupported(format!("a reduction on `{expr}`, an array of derived type"))
                            .into());
                    }
                    let names = scope.component_names(&symbol.of);
                    waiting.extend(names.map(|name| Expr::generated(&format!("{expr}%{name}"))));
                }
                (Purpose::LaneReduction(operator) | Purpose::GangReduction(operator), of)
                    if identity(operator, of).is_none() =>
                {
                    let message =
                        format!("`{}` does not apply to the type of `{expr}`", operator.spelled(Spelling::Fortran));
                    return Err(origin.fault(Fault::Wrong, message).into());
                }
                _ => {
                    let data = self.describe(scope, &expr, purpose, within).map_err(|why| origin.unsupported(why))?;
                    all.extend(data.map(|data| Data { written: written.cloned(), ..data }));
                }
            }
        }
        Ok(all)
    }

    /// A routine's scalar argument may lie on the caller's stack.
    fn is_on_stack(&self, variable: VariableId) -> bool {
        let symbol = &self.planned.description.symbols[variable];
        self.is_routine()
            && symbol.is_scalar()
            && symbol.has("DUMMY")
            && !symbol.has_any("VALUE OPTIONAL ALLOCATABLE POINTER")
    }

    /// Fortran has only signed integers, which hold the count if the index is never negative.
    fn is_narrow(&self, subject: &ir::Loop) -> bool {
        let [first, last, step] = [&subject.first, &subject.last, &subject.step].map(|it| it.as_ref()?.as_constant());
        let least = step.and_then(|step| if step > 0 { first } else { last });
        matches!(self.planned.description.symbols[subject.index].of, Type::Integer(..=4)) && least >= Some(0)
    }

    fn estimate(&self, subject: &ir::Loop) -> Option<Estimate> {
        let ((repeated, scope, _), mut guards) = (self.loops[&subject.id], Vec::new());
        let counter = repeated.counter()?;
        counter.bounds().try_for_each(|bound| self.guard(scope, bound, true, &mut guards))?;
        let may_be_stale = guards.iter().any(|guard| guard.starts_with("acs_is_readable"));
        let varying = counter.step.iter().filter(|step| scope.constant(step).is_none());
        guards.extend(varying.map(|step| format!("({step}) /= 0")));
        Some(Estimate { guards, count: counter.count(), may_be_stale })
    }

    /// One in another file is taken to.
    fn uses_gangs(&self, routine: &str) -> bool {
        let is_lower = |it: &crate::directive::Directive| {
            [ClauseKind::Worker, ClauseKind::Vector, ClauseKind::Seq].iter().any(|kind| it.has(*kind))
        };
        let shares = |it: &Loop| it.directive.as_ref().is_some_and(|it| it.has(ClauseKind::Gang) || !is_lower(it));
        let unit = self.scope.find(routine).and_then(|callee| self.planned.procedures.definition(&callee));
        unit.is_none_or(|unit| walk(&unit.body).any(|it| matches!(&it.kind, Kind::Loop(repeated) if shares(repeated))))
    }

    fn allocates(&self) -> bool {
        walk(self.body).any(|statement| matches!(statement.kind, Kind::Allocate(..)))
    }

    fn constant(&self, expression: &str) -> Option<i64> {
        self.scope.evaluate(expression)
    }
}

impl<'a, 'b> Unit<'a, 'b> {
    pub fn new(planned: Planned<'a>, scope: Scope<'a>, body: &'b [Statement], origin: &'b Origin) -> Self {
        let mut unit = Unit { planned, scope, body, origin, loops: BTreeMap::new(), blocks: Vec::new() };
        for (Statement { line, kind }, scope) in scope.walk(body) {
            match kind {
                Kind::Loop(repeated) => drop(unit.loops.insert(loop_id(repeated), (repeated, scope, &line.origin))),
                Kind::Construct(Construct { nest: Nest::Block, arms, .. }) => {
                    unit.blocks.push(scope.enter(arms[0].scope))
                }
                _ => {}
            }
        }
        unit
    }

    /// Whether a call gives the variable to an optional argument.
    pub fn passes_on(&self, scope: Scope, name: &str) -> bool {
        let mut passed = all_expressions(self.body).flat_map(|call| scope.bindings(call));
        passed.any(|(actual, _, words)| actual.as_name() == Some(name) && words.iter().any(|it| it == "OPTIONAL"))
    }

    fn is_routine(&self) -> bool {
        self.planned.description.region.directive.kind.compute().is_none()
    }

    fn id(&self, scope: Scope, name: &str) -> Option<VariableId> {
        let (description, symbol) = (self.planned.description, scope.variable(name)?);
        let mut variables = description.region.variables.iter().zip(&description.symbols);
        variables
            .position(|(variable, own)| variable.name == name && (Rc::ptr_eq(own, &symbol) || symbol.has("RESULT")))
    }

    /// Whether the scope itself declares the variable.
    pub fn declares(&self, scope: Scope, id: VariableId) -> bool {
        let name = &self.planned.description.region.variables[id].name;
        self.id(scope, name) == Some(id) && scope.own_variables().contains(&name.as_str())
    }

    fn local(&self, id: VariableId) -> Option<Data> {
        let (name, symbol) =
            (&self.planned.description.region.variables[id].name, &self.planned.description.symbols[id]);
        let cannot_move = if self.scope.has_allocatable_components(&symbol.of) {
            !symbol.has_any("DUMMY RESULT") && !symbol.is_static()
        } else {
            symbol.has_any("RESULT VALUE") && !symbol.is_scalar() && self.scope.constant_bytes(symbol).is_some()
        };
        let is_joined = symbol.has("EQUIVALENCE") && !symbol.is_static() && !symbol.is_scalar();
        if (cannot_move || is_joined) && !symbol.is_dynamic() {
            return Some(Data { variable: Some(id), path: name.clone(), class: Class::Managed, ..Data::default() });
        }
        let is_elsewhere = symbol.has_any("DUMMY RESULT CRAY-POINTEE EQUIVALENCE");
        let stays = is_elsewhere || symbol.is_scalar() || symbol.is_static() || symbol.is_dynamic();
        let (bounds, own) = (symbol.constant_bounds().filter(|_| !stays)?, self.is_routine().then_some(&self.scope));
        let scope = *self.blocks.iter().chain(own).find(|scope| self.declares(**scope, id))?;
        let counted = |(lower, upper): (i64, i64)| (lower.into(), (upper - lower + 1).max(0).into());
        let bytes = scope.constant_bytes(symbol).filter(|_| !scope.has_allocatable_components(&symbol.of))?;
        Some(Data {
            variable: Some(id),
            path: name.clone(),
            element: scope.spell(&symbol.of)?,
            class: if bounds.is_empty() { Class::Structure } else { Class::Array },
            bounds: bounds.into_iter().map(counted).collect(),
            element_bytes: (scope.element_bytes(&symbol.of)? as i64).into(),
            stack_bytes: Some(bytes),
            is_lent: symbol.has("TARGET") || has_other_name(name, self.body),
            has_value: matches!(symbol.of, Type::Derived(_)),
            ..Data::default()
        })
    }

    /// An error says what cannot be lowered.
    fn describe(
        &self,
        scope: Scope,
        expr: &Expr,
        purpose: Purpose,
        within: Option<LoopId>,
    ) -> Result<Option<Data>, String> {
        let Some(data) = scope.resolve(expr) else { return Ok(None) };
        let (root, symbol, is_component) = (&data.parts[0].0.name, data.last(), data.parts.len() > 1);
        let (repeated, path) = (within.map(|id| self.loops[&id].0), data.up_to(data.parts.len() - 1));
        let (body, is_private) =
            (repeated.map_or(self.body, |it| &it.body), matches!(purpose, Purpose::Scalar | Purpose::Private));
        let (mut varying, inquiries) = (changed(scope, body), guards(&data, data.parts.len()));
        let asks = |expr: &&Expr| matches!(scope.intrinsic(expr), Some(("allocated" | "associated" | "present", [it, ..])) if it.value.to_string() == path);
        let asked = Vec::from_iter(all_expressions(body).filter(asks).map(|expr| format!("acs_{expr}")));
        // A private pointer has no target until the region gives it one.
        let is_answered =
            |asked: &String| inquiries.contains(asked) && !(is_private && asked.starts_with("acs_associated"));
        let managed = managing(root, body).filter(|_| !is_component);
        let is_seen =
            !asked.iter().all(is_answered) || all_expressions(body).any(|it| passes_descriptor(scope, root, it));
        let is_managed = is_private && !is_component && symbol.is_dynamic() && (managed.is_some() || is_seen);
        let is_needless = match purpose {
            Purpose::Scalar => symbol.rank() > 0 && !is_managed,
            Purpose::FirstPrivate if symbol.is_scalar() && !symbol.is_dynamic() && !is_component => true,
            _ => !varying.contains(root) && !all_expressions(body).any(|used| used.root() == Some(root)),
        };
        if is_needless {
            return Ok(None);
        }
        let storage = |expr: &Expr| scope.storage_at(expr, true);
        let is_joined = |other: &&Expr| {
            other.root().is_some_and(|name| name != root && scope.is(name, "EQUIVALENCE"))
                && storage(other).zip(storage(expr)).is_some_and(|(other, own)| other.has_common_base(&own))
        };
        if purpose == Purpose::Private
            && symbol.has("EQUIVALENCE")
            && let Some(other) = all_expressions(body).find(is_joined)
        {
            return Err(format!("a private copy of `{root}`, which shares its storage with `{other}`"));
        }
        let reallocates = |it: &Statement| {
            matches!(it.kind, Kind::Allocate(..) | Kind::Deallocate(..) | Kind::Changes(..))
                && it.expressions().iter().any(|used| used.mentions(root))
        };
        if is_private && is_component && walk(body).any(reallocates) {
            return Err(format!("a private copy of the component `{expr}`, whose storage the region decides"));
        }
        let element = scope.spell(&symbol.of).ok_or_else(|| {
            let why = match &symbol.of {
                Type::Derived(name) => format!("its type `{name}` has no name here"),
                Type::Character(_) => "its length is not a constant".into(),
                _ => "it is polymorphic".into(),
            };
            format!("a private copy of `{}`: {why}", symbol.name)
        })?;
        let mut copy = Data { variable: self.id(scope, root), path, element, ..Data::default() };
        copy.is_lent = varying.contains(root) || symbol.has("TARGET");
        copy.is_reference = symbol.has("DUMMY") && !symbol.has("VALUE");
        if is_managed {
            copy.element += if symbol.has("POINTER") { ", pointer" } else { ", allocatable" };
            // It starts as the original is, if that can show.
            let shows =
                is_seen || !asked.is_empty() || managed.is_some_and(|first| matches!(first.kind, Kind::Deallocate(..)));
            if symbol.has("POINTER") || purpose == Purpose::Scalar || !shows {
                return Ok(Some(Data { class: Class::Managed, ..copy }));
            }
        }

        let mut leading = data.parts[..data.parts.len() - 1].iter().flat_map(|it| it.0.lists.iter().flatten());
        let is_outer = scope.means_the_same(self.scope, root)
            && !(self.is_routine() && data.parts.iter().any(|it| it.1.is_dynamic()))
            && leading.all(|it| self.is_known(&it.value));
        let side = if is_outer { Int::Host } else { Int::Device };
        // A copy that each iteration makes may depend on the index.
        let plan = within.map(|id| &self.planned.plan.loops[&id]);
        let is_each_iteration = is_private && plan.is_some_and(|it| it.nest.len() != 1 || !it.levels.is_empty());
        varying.extend(repeated.and_then(Loop::counter).filter(|_| !is_each_iteration).map(|it| it.variable.clone()));
        let is_steady = |expr: &Expr| {
            within.is_some()
                && !matches!(purpose, Purpose::GangReduction(_))
                && !varying.iter().any(|name| expr.mentions(name))
        };
        let only = only_element(scope, root, body)
            .filter(|it| is_each_iteration && !is_outer && !is_managed && it.children().into_iter().all(is_steady));
        let part = only.and_then(|it| scope.resolve(it));
        let is_hosts =
            |bounds: &Vec<(Int, Int)>| bounds.iter().all(|(first, count)| first.is_hosts() && count.is_hosts());
        copy.bounds = self
            .bounds(scope, part.as_ref().unwrap_or(&data), is_outer, &is_steady)
            .filter(|bounds| purpose != Purpose::FirstPrivate || is_hosts(bounds))
            .ok_or_else(|| format!("a private copy of `{expr}`, whose size is not known before the region"))?;
        let element_bytes = scope.element_bytes(&symbol.of);
        copy.element_bytes =
            element_bytes.map_or(side(format!("acs_bits({},8)/8", copy.path)), |bytes| (bytes as i64).into());
        if !symbol.is_scalar() || symbol.has("OPTIONAL") || !asked.is_empty() || !is_private {
            copy.guards = inquiries.into_iter().map(side).collect();
        }
        copy.stack_bytes = symbol.constant_bounds().and(scope.constant_bytes(symbol)).filter(|_| !is_managed);
        copy.is_sized_at_run_time = symbol.constant_bounds().is_none() && only.is_none();
        copy.class = match symbol.rank() {
            _ if is_managed || is_private && scope.has_allocatable_components(&symbol.of) => Class::Managed,
            0 if symbol.is_scalar() => Class::Scalar,
            0 => Class::Structure,
            _ => Class::Array,
        };
        if copy.class == Class::Managed && !is_managed && symbol.constant_bounds().is_none() {
            copy.element += ", allocatable";
        }
        let multiplies =
            [Purpose::LaneReduction, Purpose::GangReduction].iter().any(|it| it(Operator::Multiply) == purpose);
        copy.numbers = match symbol.of {
            Type::Real(10..) | Type::Complex(10..) => None,
            Type::Complex(_) => (!multiplies).then_some(2),
            _ => Some(1),
        };
        Ok(Some(copy))
    }

    fn is_known(&self, expr: &Expr) -> bool {
        is_known_on_host(self.scope, expr, self.planned.changed)
    }

    /// A subscript that only the device knows, but that is steady while the copy lasts, gives it its bounds. Along
    /// any other such dimension the copy is of all the array, so that the host can measure it.
    fn bounds(
        &self,
        scope: Scope,
        data: &Resolved,
        is_outer: bool,
        is_steady: &dyn Fn(&Expr) -> bool,
    ) -> Option<Vec<(Int, Int)>> {
        let (last, symbol) = (data.parts.len() - 1, data.last());
        let along = |dimension: usize| {
            let has_no_end = symbol.shape == Shape::AssumedSize(dimension + 1);
            let given = data.subscripts(last).and_then(|list| list.get(dimension)).map(|it| &it.value);
            let is_known = is_outer && given.is_none_or(|it| self.is_known(it));
            let given =
                given.filter(|it| is_known || is_steady(it) && (!is_outer || has_no_end || scope.rank(it) == Some(0)));
            let side = if is_known || is_outer && given.is_none() { Int::Host } else { Int::Device };
            let is_open = given.is_none_or(|it| matches!(it, Expr::Range(range) if range[1].is_none()));
            let [lower, upper] = data
                .ends(last, dimension, given)
                .map(|it| scope.constant(&it).map_or(it.to_string(), |it| it.to_string()));
            let count = match (lower.parse::<i64>(), upper.parse::<i64>()) {
                _ if has_no_end && is_open => return None,
                (Ok(lower), Ok(upper)) => (upper - lower + 1).max(0).into(),
                _ if lower == upper => 1.into(),
                _ => side(format!("acs_int({upper},8) - ({lower}) + 1")),
            };
            Some((lower.parse().map_or(side(lower), Int::Constant), count))
        };
        (0..symbol.rank()).map(along).collect()
    }

    /// Adds what must hold for the host to evaluate an expression safely. `None` if it cannot, or if the device may
    /// have another value. `is_read`: it is not just the subject of an inquiry.
    fn guard(&self, scope: Scope, expr: &Expr, is_read: bool, all: &mut Vec<String>) -> Option<()> {
        let (is_inquiry, children) = (scope.is_inquiry(expr), expr.children());
        children.iter().enumerate().try_for_each(|(at, child)| self.guard(scope, child, !is_inquiry || at > 0, all))?;
        let Some(data) = scope.resolve(expr) else {
            let divisor = match (expr, scope.intrinsic(expr)) {
                (Expr::Binary(_, operator, right), _) if operator == "/" => Some(&**right),
                (_, Some(("mod" | "modulo", [_, by]))) => Some(&by.value),
                _ => None,
            };
            all.extend(divisor.filter(|it| scope.constant(it).is_none()).map(|it| format!("({it}) > 0")));
            let is_elemental = scope.intrinsic(expr).is_some() && scope.is_elemental(expr);
            return (expr.root().is_none() || is_inquiry || is_elemental).then_some(());
        };
        let (root, symbol) = (&data.parts[0].0.name, &data.parts[0].1);
        self.scope.find(root).filter(|own| Rc::ptr_eq(own, symbol) || own.has("RESULT"))?;
        for (at, (_, symbol)) in data.parts.iter().enumerate() {
            all.extend(guards(&data, at + 1).into_iter().skip(guards(&data, at).len()));
            for (dimension, subscript) in
                (1..).zip(data.subscripts(at).unwrap_or_default()).filter(|it| scope.rank(&it.1.value) == Some(0))
            {
                let [lower, upper] = ["lbound", "ubound"].map(|it| format!("acs_{it}({},{dimension})", data.up_to(at)));
                all.push(format!("({}) >= {lower}", subscript.value));
                let has_end = symbol.shape != Shape::AssumedSize(dimension);
                all.extend(has_end.then(|| format!("({}) <= {upper}", subscript.value)));
            }
        }
        if is_read && !symbol.is_constant() {
            (scope.rank(expr) == Some(0) && !self.planned.procedures.stored.contains(&data.name())).then_some(())?;
            let is_mapped = self.id(scope, root).is_some_and(|id| self.planned.description.region.variables[id].mapped);
            let may_be_anywhere = is_mapped || !symbol.is_scalar() || symbol.has("POINTER");
            all.extend(may_be_anywhere.then(|| format!("acs_is_readable(acs_loc({expr}), 1_8) /= 0")));
        }
        Some(())
    }
}
