//! The variables that a compute construct uses and no clause of its own names: their implicit data clauses, and how
//! each reaches a kernel.

use super::describe::{Description, loop_id};
use super::device::Passed;
use super::host::Visible;
use super::operands::{Operands, guarded, guards};
use super::symbols::{Resolved, Scope, Shape, Symbol, Type};
use super::syntax::*;
use crate::directive::{ClauseKind, Kind as Is};
use crate::ir::{self, VariableId};
use crate::plan::data::{Decision, Host, Subject, Usage, Value};
use crate::plan::{self, Plan};
use crate::{Diagnostic, Fault};
use accscope_abi::Action;
use accscope_settings::Dialect;

use std::collections::{BTreeMap, BTreeSet};

pub struct Outside<'a> {
    pub scope: Scope<'a>,
    pub description: &'a Description,
    pub plan: &'a Plan,
    pub visible: Vec<Visible>,
    /// Where the construct's own clauses start in `visible`.
    pub own: usize,
    /// The construct's own `default` clause, or else that of a `data` construct around it.
    pub default: Option<String>,
}

impl Outside<'_> {
    fn clause(&self, name: &str) -> Option<ClauseKind> {
        self.visible.iter().rfind(|visible| visible.name == name).map(|visible| visible.clause)
    }

    fn id(&self, name: &str) -> Option<usize> {
        self.description.region.variables.iter().position(|variable| variable.name == name && !variable.local)
    }

    /// All the threads mean the one variable in device memory.
    fn is_in_memory(&self, name: &str, symbol: &Symbol) -> bool {
        let is_shared = |id: usize| self.description.region.variables[id].mapped || self.plan.copied.contains(&id);
        !symbol.is_scalar() || symbol.is_dynamic() || self.id(name).is_some_and(is_shared)
    }

    pub fn passing(&self, name: &str) -> Option<Passed> {
        let symbol = self.scope.variable(name)?;
        let is_in_memory = self.is_in_memory(name, &symbol);
        let is_object = matches!(symbol.of, Type::Derived(_)) && symbol.rank() == 0;
        let is_refused = symbol.has("ASSOCIATE-VAR") && (symbol.is_scalar() || is_object)
            || symbol.has("RESULT") && symbol.is_scalar();
        let in_kernels = self.description.region.directive.kind.compute() == Some(Is::Kernels);
        if is_refused && !symbol.is_dynamic() || symbol.has("CRAY-POINTEE") {
            return Some(if is_in_memory { Passed::Address } else { Passed::Value { prefers_device: in_kernels } });
        }
        let is_assigned = |id| crate::ir::assigned(&self.description.region.body).contains(&id);
        Some(Passed::Clause(match &symbol.of {
            Type::Class(_) => return None,
            _ if self.clause(name) == Some(ClauseKind::NoCreate) => "no_create",
            Type::Derived(_) if !symbol.is_dynamic() => return None,
            _ if symbol.rank() > 0 => return None,
            _ if name.starts_with("acs_bound") => "firstprivate",
            _ if is_in_memory => "present",
            // The device's value if there is one, and otherwise the host's, with no transfer.
            _ if in_kernels => "no_create",
            // GCC would read an absent one to make its copy.
            _ if symbol.has("OPTIONAL") && !self.id(name).is_some_and(is_assigned) => "no_create",
            _ if symbol.has("OPTIONAL") && !matches!(symbol.of, Type::Character(_)) => return Some(Passed::Optional),
            _ if symbol.is_scalar() && self.scope.is_in_block(name) => "firstprivate",
            _ => return None,
        }))
    }

    pub fn add_operands(
        &self,
        used: &BTreeSet<String>,
        body: &[Statement],
        dialect: Dialect,
        operands: &mut Operands,
    ) -> Vec<Diagnostic> {
        let (region, host) = (&self.description.region, Before { outside: self, body, guesses: false });
        let (directive, usage, mut problems) = (&region.directive, Usage::new(region, &host), Vec::new());
        let is_argument = |it: &Symbol| it.has("DUMMY") && !it.has("POINTER") && !it.has("TARGET");
        operands.site.loops = plan::parallel_loops(region, self.plan, &|id| is_argument(&self.description.symbols[id]));
        for (name, symbol) in used.iter().filter_map(|name| Some((name, self.scope.variable(name)?))) {
            let is_own = self.visible[self.own..].iter().any(|visible| visible.name == *name);
            if is_own || name.starts_with("acs_staging") || self.clause(name) == Some(ClauseKind::DevicePtr) {
                continue;
            }
            let is_generated = name.starts_with("acs_");
            let is_named = self.visible.iter().any(|visible| visible.name.split('%').next() == Some(name));
            if self.default.as_deref() == Some("none") && !is_named && !is_generated && !self.has_attribute(name, body)
            {
                let message =
                    format!("`{name}` is used in this construct, which has `default(none)`, and no clause names it");
                problems.push(match symbol.is_scalar() && !symbol.is_dynamic() {
                    true => directive
                        .diagnostic(Fault::Liberty, 0..0, "scalars that no clause names under `default(none)`")
                        .with_help("name them in `firstprivate` or in a data clause"),
                    false => directive.diagnostic(Fault::Wrong, 0..0, message),
                });
            }
            if !self.is_in_memory(name, &symbol) {
                continue;
            }
            let action = match self.clause(name) {
                Some(ClauseKind::NoCreate) => Action::NoCreate,
                _ if is_generated => Action::Create,
                None if region.reduces(name) => Action::Copy,
                None if self.default.as_deref() == Some("present") && !symbol.is_scalar() && !is_named => {
                    Action::Present
                }
                _ => Action::Copy,
            };
            let is_unsized = matches!(symbol.shape, Shape::AssumedSize(_));
            let is_inferred = is_unsized && dialect == Dialect::Nvhpc && !is_named;
            let is_open = is_inferred || action == Action::Copy && !is_unsized && self.clause(name).is_none();
            let guess = || {
                let host = Before { guesses: true, ..host };
                self.decide(&Usage::new(region, &host), name, &symbol, &[])
            };
            let decision = is_open.then(|| self.decide(&usage, name, &symbol, body)).flatten();
            let decision = decision.or_else(|| is_inferred.then(guess).flatten());
            let is_constant = symbol.has("DUMMY(IN)") && !symbol.has("POINTER") && !symbol.has("TARGET");
            let (action, shown) = match (action, &decision) {
                (Action::NoCreate, _) => (action, action),
                (_, None) if is_unsized => (Action::Present, Action::Present),
                (Action::Copy, _) if is_constant => (Action::CopyIn, Action::CopyIn),
                (Action::Copy, Some(decision)) => (decision.action, decision.shown),
                _ => (action, action),
            };
            let section = decision.as_ref().and_then(|decision| decision.sections.first());
            let text = section.map_or(name.clone(), |section| {
                let last = section.as_ref().map_or(":".into(), |[low, high, _]| format!("{low}:{high}"));
                format!("{name}({}{})", ":,".repeat(symbol.rank() - 1), last.replace("acs_", ""))
            });
            if self.clause(name).is_none() && !is_generated {
                operands.site.site.implied.push(plan::implied_data(name, shown, &text, section.is_some()));
                self.add_components(&usage, name, body, dialect, operands);
            }
            let expr = Expr::name(name);
            match operands.add(&expr, action) {
                Ok(operand) if is_generated => {
                    operand.name = format!("{}()", name["acs_".len()..].trim_end_matches(|c: char| c.is_ascii_digit()));
                    operand.is_generated = true;
                    operand.text = operand.name.clone();
                }
                Ok(operand) => {
                    (operand.implicit, operand.text) = (true, text);
                    operand.footprint = decision.as_ref().and_then(|decision| decision.footprint.clone());
                    let call = |value: &Value| match value {
                        Value::Variable(id) => format!("call acs_value({})", region.variables[*id].name),
                        Value::Code(code) => format!("call acs_value({code})"),
                    };
                    let calls = Vec::from_iter(decision.iter().flat_map(|decision| &decision.values).map(call));
                    if let Some(data) = self.scope.resolve(&expr).filter(|_| !calls.is_empty()) {
                        operands.calls.add(guarded(&guards(&data, 1), &calls.join("\n")));
                    }
                }
                Err(message) => problems.push(directive.diagnostic(Fault::Unsupported, 0..0, message)),
            }
        }
        problems
    }

    /// A loop index, or a variable that some `private`, `firstprivate` or `reduction` clause or a module's `declare` names.
    fn has_attribute(&self, name: &str, body: &[Statement]) -> bool {
        let (Description { region, symbols }, loops) = (self.description, || walk(body).filter_map(Statement::as_loop));
        let directives = loops().filter_map(|it| it.directive.as_ref()).chain([&region.directive]);
        directives.flat_map(|it| &it.clauses).flat_map(|it| &it.variables).any(|it| it.root() == name)
            || loops().filter_map(Loop::counter).any(|counter| counter.variable == name)
            || walk(body).any(|it| it.own_indices().contains(&name))
            || self.id(name).is_some_and(|id| region.variables[id].mapped && symbols[id].module.is_some())
    }

    /// When the construct itself puts a derived type on the device, the components that it uses are attached. As
    /// with NVIDIA's compilers, those that are absent are copied.
    fn add_components(&self, usage: &Usage, name: &str, body: &[Statement], dialect: Dialect, operands: &mut Operands) {
        let (mut components, changed) = (BTreeMap::new(), super::uses::changed(self.scope, body));
        let is_known = |subscript: &Argument| super::uses::is_known_on_host(self.scope, &subscript.value, &changed);
        let is_one = |data: &Resolved, part| {
            self.scope.part_rank(data, part) == Some(0)
                && data.subscripts(part).unwrap_or_default().iter().all(is_known)
        };
        for data in
            all_expressions(body).filter(|expr| expr.root() == Some(name)).filter_map(|expr| self.scope.resolve(expr))
        {
            let reachable = (1..data.parts.len()).take_while(|&at| is_one(&data, at - 1));
            for at in reachable.filter(|&at| data.parts[at].1.is_dynamic()) {
                // An access through a pointer keeps the names of parents.
                let members = [false, true].map(|keeps_parents| {
                    let parts = data.parts[1..=at].iter().filter(|(_, it)| keeps_parents || !it.is_parent());
                    String::from_iter(parts.map(|(part, _)| format!("%{}", part.name)))
                });
                components.insert(data.up_to(at), (guards(&data, 1), members));
            }
        }
        let is_own = |path: &String| self.visible[self.own..].iter().any(|visible| visible.name == *path);
        for (path, (mut guards, members)) in components.into_iter().filter(|(path, _)| !is_own(path)) {
            let copies = dialect == Dialect::Nvhpc && self.default.as_deref() != Some("present");
            let is_only_read = |id| members.iter().all(|it| usage.direction(id, it) == Action::CopyIn);
            let copy = if self.id(name).is_some_and(is_only_read) { Action::CopyIn } else { Action::Copy };
            if let Ok(operand) = operands.add(&Expr::generated(&path), if copies { copy } else { Action::NoCreate }) {
                operand.implicit = true;
                guards.push(format!("acs_is_present(acs_loc({name}), 1_8) == 0"));
                let call = operands.calls.statements.pop().map(|it| it.line.text).unwrap_or_default();
                operands.calls.add(guarded(&guards, &call));
            }
        }
    }

    /// Only the assignments in `body` count as overwriting.
    fn decide(&self, usage: &Usage, name: &str, symbol: &Symbol, body: &[Statement]) -> Option<Decision> {
        let id = self.id(name).filter(|id| !symbol.is_scalar() && !self.plan.copied.contains(id))?;
        // A call may leave any part of an argument as it was.
        let assignments = walk(body).filter_map(Statement::as_assignment);
        let plain = assignments.filter(|(target, _)| matches!(target.parts(), [part] if part.name == name));
        let writes =
            ir::accesses(&self.description.region.body).into_iter().filter(|it| it.variable == id && it.writes());
        let is_number = !matches!(symbol.of, Type::Derived(_) | Type::Class(_) | Type::Character(_) | Type::Unknown);
        let whole = Expr::name(name);
        let data = self.scope.resolve(&whole)?;
        usage.decide(&Subject {
            id,
            inferred: matches!(symbol.shape, Shape::AssumedSize(_)).into(),
            rank: symbol.rank(),
            is_written_otherwise: false,
            has_plain_elements: is_number && writes.count() == plain.count(),
            spans: &|at, first, last| data.ends(0, at, None).map(|it| it.to_string()) == [first, last],
        })
    }
}

/// The host, before a construct starts.
struct Before<'a> {
    outside: &'a Outside<'a>,
    body: &'a [Statement],
    /// An extent from a value that the device may have changed is better than none.
    guesses: bool,
}

impl Before<'_> {
    /// Whether it has a value whatever the region's guards say: no absent argument, and no divisor but a constant.
    fn is_safe(&self, expr: &Expr) -> bool {
        let scope = self.outside.scope;
        let is_there = |name: &str| scope.variable(name).is_some_and(|it| !it.has("OPTIONAL") && !it.has("POINTER"));
        let is_own_part_safe = match expr {
            Expr::Binary(_, operator, divisor) if operator == "/" => scope.constant(divisor).is_some_and(|it| it != 0),
            Expr::Reference(_) if scope.constant(expr).is_some() => return true,
            Expr::Reference(_) if scope.resolve(expr).is_some() => expr.as_name().is_some_and(is_there),
            Expr::Reference(_) => scope.intrinsic(expr).is_some_and(|it| is_in("size lbound ubound min max int", it.0)),
            _ => true,
        };
        is_own_part_safe && expr.children().into_iter().all(|child| self.is_safe(child))
    }
}

impl Host for Before<'_> {
    fn holds(&self, id: VariableId) -> bool {
        let (variable, symbol) =
            (&self.outside.description.region.variables[id], &self.outside.description.symbols[id]);
        let is_there = !variable.local && !symbol.has("OPTIONAL") && !symbol.is_dynamic();
        is_there
            && symbol.is_scalar()
            && matches!(symbol.of, Type::Integer(_))
            && !(variable.may_differ
                && !self.guesses
                && (variable.mapped || self.outside.description.region.directive.kind.compute() == Some(Is::Kernels)))
    }

    fn limits(&self, subject: &ir::Loop) -> [Option<String>; 3] {
        let repeated = walk(self.body).filter_map(Statement::as_loop).find(|it| loop_id(it) == subject.id);
        let Some(Counter { first, last, step, .. }) = repeated.and_then(Loop::counter) else {
            return Default::default();
        };
        // A name that is declared in the region means nothing out here.
        let locals = Vec::from_iter(self.outside.description.region.variables.iter().filter(|it| it.local));
        let is_known = |it: &&Expr| self.is_safe(it) && locals.iter().all(|local| !it.mentions(&local.name));
        let is_integer = |it: &&Expr| matches!(self.outside.scope.type_of(it), Type::Integer(_));
        [Some(first), Some(last), step.as_ref()]
            .map(|limit| limit.filter(is_known).filter(is_integer).map(super::elements::atom))
    }

    fn maps_target(&self, _: VariableId, _: bool) -> bool {
        true
    }
}
