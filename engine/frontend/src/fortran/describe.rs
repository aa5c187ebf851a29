//! Describes device code to the planner: its loops, and what each statement reads and writes.

use super::effects::{Call, Use, uses_in, uses_of};
use super::procedures::Procedures;
use super::symbols::{Scope, Shape, Sharing, Storage, Symbol, Type, as_operation};
use super::syntax::*;
use super::uses::jump_out_of;
use crate::directive::{Directive, Operator, Spelling};
use crate::ir::{self, Access, Class, LoopId, Mode, Polynomial, Step, VariableId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::rc::Rc;

pub struct Description {
    pub region: ir::Region,
    /// One for each of the region's variables.
    pub symbols: Vec<Rc<Symbol>>,
}

/// A loop stays where it is from planning to lowering, so its address names it.
pub fn loop_id(repeated: &Loop) -> LoopId {
    std::ptr::from_ref(repeated) as LoopId
}

/// `host_indices`: those of the loops around the construct.
pub fn describe(
    scope: Scope,
    procedures: &Procedures,
    directive: &Directive,
    body: &[Statement],
    host_indices: &[String],
) -> Description {
    let in_kernels = directive.kind.compute() == Some(crate::directive::Kind::Kernels);
    let mut describer = Describer { procedures: Some(procedures), in_kernels, host_indices, ..Describer::default() };
    let mut steps = describer.body(scope, body);
    // Only now is it known which of the region's variables the calls may reach.
    if describer.has_hidden_accesses {
        steps = describer.body(scope, body);
    }
    let apart = describer.share_storage();
    let Describer { variables, symbols, .. } = describer;
    let region =
        ir::Region { directive: directive.clone(), spelling: Spelling::Fortran, variables, body: steps, apart };
    Description { region, symbols }
}

#[derive(Default)]
struct Describer<'a> {
    procedures: Option<&'a Procedures<'a>>,
    variables: Vec<ir::Variable>,
    symbols: Vec<Rc<Symbol>>,
    /// By name and symbol. The index of a `forall` or a `do concurrent` has none, being its construct's own.
    ids: FxHashMap<(String, Option<*const Symbol>), VariableId>,
    /// Each variable and component that is used, as a read of any of its elements, and whether it is written.
    reached: Vec<(Access, Storage, bool)>,
    /// The enclosing loops and named constructs: each one's name, and whether it is a loop, and a counted one.
    open: Vec<(Option<String>, bool, bool)>,
    /// The enclosing runs of statements, in which a `go to` finds its label.
    runs: Vec<Run>,
    /// Those of the enclosing loops, and whether each is its loop's own.
    indices: Vec<(String, bool)>,
    /// Those of a `forall` or an implied do that stays as it is written. They are not the variables of their names.
    hidden_indices: Vec<String>,
    host_indices: &'a [String],
    atomic: bool,
    in_kernels: bool,
    sets_both_parts: bool,
    has_hidden_accesses: bool,
    line: u32,
}

struct Run {
    /// Each label, with the place of its statement.
    labels: Vec<(u32, usize)>,
    /// The place of the statement being described, and of the `continue` statements at the end.
    current: usize,
    end: usize,
    /// How many constructs are open around it.
    depth: usize,
}

impl Describer<'_> {
    fn variable(&mut self, scope: Scope, name: &str) -> Option<VariableId> {
        let symbol = scope.variable(name)?;
        let is_own = self.indices.iter().any(|(own, is_own)| own == name && *is_own);
        let address = if symbol.has("RESULT") { std::ptr::null() } else { Rc::as_ptr(&symbol) };
        let key = (name.to_string(), (!is_own).then_some(address));
        Some(*self.ids.entry(key).or_insert_with(|| {
            let class = match () {
                _ if symbol.has("POINTER") => Class::Pointer,
                _ if symbol.is_scalar() && !symbol.is_dynamic() => Class::Scalar,
                _ => Class::Array,
            };
            let bounds = symbol.constant_bounds().filter(|_| !symbol.has_any("DUMMY RESULT")).unwrap_or_default();
            self.variables.push(ir::Variable {
                name: name.into(),
                class,
                bounds,
                local: is_own,
                ..ir::Variable::default()
            });
            self.symbols.push(symbol.clone());
            self.variables.len() - 1
        }))
    }

    /// Gives each variable its storage, and returns the pairs of those that may have other names but cannot meet.
    fn share_storage(&mut self) -> BTreeSet<(VariableId, VariableId)> {
        let mut meeting = BTreeSet::new();
        let has_two_names = |id: VariableId| is_renamed(&self.symbols[id], &self.variables[id].name);
        for (one, own, _) in
            self.reached.iter().filter(|it| it.1.sharing > Sharing::Target || has_two_names(it.0.variable))
        {
            let others = self.reached.iter().filter(|it| it.0.variable != one.variable && own.may_overlap(&it.1));
            meeting.extend(others.map(|it| (one.variable.min(it.0.variable), one.variable.max(it.0.variable))));
        }
        for (id, variable) in self.variables.iter_mut().enumerate() {
            // What a stored pointer reaches is unknown already.
            let direct = self.reached.iter().filter(|it| it.0.variable == id && it.0.indirect.is_none());
            variable.storage = match direct.map(|it| it.1.sharing).max() {
                Some(it) if it > Sharing::Target || meeting.iter().any(|&(one, other)| id == one || id == other) => {
                    ir::Storage::Unknown
                }
                it if it == Some(Sharing::Target) || variable.aliased => ir::Storage::Declared,
                _ => ir::Storage::Own,
            };
        }
        let shared = || (0..self.variables.len()).filter(|&id| self.variables[id].storage != ir::Storage::Own);
        let pairs = shared().flat_map(|one| shared().filter(move |&other| one < other).map(move |other| (one, other)));
        pairs.filter(|pair| !meeting.contains(pair)).collect()
    }

    fn body(&mut self, scope: Scope, body: &[Statement]) -> Vec<Step> {
        let labels = body.iter().enumerate().filter_map(|(at, it)| Some((it.line.label?, at))).collect();
        let own = self.runs.len();
        self.runs.push(Run { labels, current: 0, end: significant(body).len(), depth: self.open.len() });
        let mut steps = Vec::new();
        for (at, statement) in body.iter().enumerate() {
            (self.runs[own].current, self.sets_both_parts) = (at, sets_both_parts(&body[at..]));
            let outer = self.hidden_indices.len();
            self.hidden_indices.extend(statement.own_indices().into_iter().map(String::from));
            steps.push(self.statement(scope, statement));
            self.hidden_indices.truncate(outer);
        }
        self.runs.pop();
        steps
    }

    fn statement(&mut self, scope: Scope, statement: &Statement) -> Step {
        let mut steps = Vec::from_iter(statement.line.label.map(|label| Step::Label(label.to_string())));
        self.line = statement.line.origin.line;
        let unknown = || Step::Obstacle("gfortran did not say what its expressions mean".into());
        steps.extend((!scope.symbols.has_facts).then(unknown));
        match &statement.kind {
            Kind::Assignment { target, value }
                if scope.resolve(target).is_some() && scope.callees(&as_operation(target, value)).is_empty() =>
            {
                self.assignment(scope, target, value, &mut steps)
            }
            Kind::Loop(repeated) => match &repeated.control {
                Control::Counted(counter)
                    if matches!(scope.type_of(&Expr::name(&counter.variable)), Type::Integer(_)) =>
                {
                    return self.counted(scope, statement, repeated, counter);
                }
                _ => {
                    statement.expressions().into_iter().for_each(|expr| self.read(scope, expr, &mut steps));
                    // A real index is no sum of equal steps, so its loop is not shared out.
                    let index = repeated.counter().map(|counter| Expr::name(&counter.variable));
                    index.iter().for_each(|index| self.access(scope, index, Mode::Write(None), &mut steps));
                    self.open.push((repeated.name.clone(), true, false));
                    let arms = vec![self.body(scope, &repeated.body), Vec::new()];
                    self.open.pop();
                    // The planner counts only counted loops in a jump, so it would miss one from an inner loop to this one.
                    let escapes = |it: &Statement| {
                        matches!(it.kind, Kind::Loop(_)) && jump_out_of(std::slice::from_ref(it), true).is_some()
                    };
                    if matches!(repeated.control, Control::While(_) | Control::Forever)
                        && !walk(&repeated.body).any(escapes)
                    {
                        return Step::If { conditions: steps, arms, repeats: true };
                    }
                    let again = steps.clone();
                    steps.push(Step::Branch(vec![[&arms[0][..], &again].concat(), Vec::new()]));
                }
            },
            Kind::Construct(construct) => return self.construct(scope, construct),
            Kind::Region(atomic) => {
                steps.extend(ir::atomic_obstacle(&atomic.directive));
                for inner in &atomic.body {
                    self.atomic = true;
                    let mut step = self.statement(scope, inner);
                    self.atomic = false;
                    let subject =
                        atomic_subject(atomic).and_then(|it| Some((self.variable(scope, it.root()?)?, as_written(it))));
                    let operator =
                        inner.as_assignment().and_then(|(target, value)| update(scope, target, value)).map(|it| it.0);
                    ir::change_accesses(&mut step, &mut |access| {
                        access.atomic_operator = operator;
                        access.atomic = subject.as_ref().is_some_and(|(id, text)| {
                            access.variable == *id && (access.is_whole() || access.text == *text)
                        })
                    });
                    steps.push(step);
                }
            }
            kind => {
                self.uses(scope, uses_in(scope, statement), &mut steps);
                steps.extend(matches!(kind, Kind::Transfer { .. }).then(|| Step::Obstacle("it prints".into())));
                // A `stop` may use no variable, and still has to run.
                if matches!(kind, Kind::Changes(pointers, _) if pointers.is_empty()) {
                    steps.push(Step::Call(ir::Call { name: "stop".into(), effects: ir::Effects::Shown, level: None }));
                }
                if let Kind::Jump(jump, _) = kind {
                    self.jump(jump, &mut steps);
                }
            }
        }
        Step::Block(steps)
    }

    fn jump(&self, jump: &Jump, steps: &mut Vec<Step>) {
        let leave = |depth: Option<usize>| {
            Step::Leave(depth.map_or(usize::MAX, |depth| self.open[depth..].iter().filter(|open| open.2).count()))
        };
        let depth_of = |name: &Option<String>| {
            self.open.iter().rposition(|(own, is_loop, _)| if name.is_some() { own == name } else { *is_loop })
        };
        match jump {
            Jump::Exit(name) => {
                let construct = depth_of(name).filter(|&depth| !self.open[depth].1).and(name.as_ref());
                steps.extend(construct.map(|name| Step::Goto(name.clone())).into_iter().chain([leave(depth_of(name))]));
            }
            Jump::Cycle(name) => {
                let leave = leave(depth_of(name).map(|depth| depth + 1));
                // Unlike an `exit`, it also passes what follows the loops that it leaves.
                let outer = name.as_ref().filter(|_| !matches!(leave, Step::Leave(0)));
                steps.extend(outer.map(|name| Step::Goto(format!("cycle {name}"))).into_iter().chain([leave]));
            }
            Jump::Return => steps.push(leave(None)),
            Jump::GoTo(labels) => {
                for label in labels {
                    let place = |run: &Run| run.labels.iter().find(|(own, _)| own == label).map(|(_, at)| *at);
                    let found = self.runs.iter().rev().find_map(|run| Some((run, place(run)?)));
                    // Such a jump does what `cycle` or `exit` would.
                    let is_plain = found.is_some_and(|(run, at)| at >= run.end || at == run.current + 1);
                    steps.extend((!is_plain).then(|| Step::Obstacle("it has a goto".into())));
                    steps.extend([Step::Goto(label.to_string()), leave(found.map(|(run, _)| run.depth))]);
                }
            }
        }
    }

    fn counted(&mut self, scope: Scope, statement: &Statement, repeated: &Loop, counter: &Counter) -> Step {
        let mut bounds = Vec::new();
        counter.bounds().for_each(|bound| self.read(scope, bound, &mut bounds));
        let (first, last) = (self.polynomial(scope, &counter.first), self.polynomial(scope, &counter.last));
        let step = counter.step.as_ref().map_or(Some(Polynomial::constant(1)), |step| self.polynomial(scope, step));
        self.indices.push((counter.variable.clone(), repeated.implied.is_some()));
        let index = self.variable(scope, &counter.variable).unwrap_or_default();
        self.open.push((repeated.name.clone(), true, true));

        let mut body = self.body(scope, &repeated.body);

        self.open.pop();
        self.indices.pop();
        // A label at the end of a nest does not make it any less tight.
        body.truncate(significant(&repeated.body).len());
        if ir::has_impure_call(&bounds) || ir::accesses(&bounds).iter().any(|access| access.writes()) {
            body.push(Step::Obstacle("each thread would repeat the call in its bounds".into()));
        }
        Step::Loop(Box::new(ir::Loop {
            id: loop_id(repeated),
            line: statement.line.origin.line,
            end_line: repeated.body.last().map_or(0, |last| last.line.origin.line).max(repeated.end.line),
            is_array_syntax: repeated.implied.as_ref().is_some_and(|it| !it.is_concurrent),
            directive: repeated.directive.clone(),
            concurrent: repeated.implied.as_ref().is_some_and(|it| !it.may_share),
            index,
            first,
            last,
            step,
            bounds: ir::accesses(&bounds).into_iter().cloned().collect(),
            body,
        }))
    }

    fn construct(&mut self, scope: Scope, construct: &Construct) -> Step {
        let mut conditions = Vec::new();
        let steps = &mut conditions;
        if let Some((operator, target, value)) = conditional_extreme(scope, construct) {
            self.read(scope, value, steps);
            self.access(scope, target, Mode::Update(operator), steps);
            return Step::Block(conditions);
        }
        self.open.push((construct.name.clone(), false, false));
        let mut arms = Vec::new();
        for arm in &construct.arms {
            let inner = scope.enter(arm.scope);
            let mut own = Vec::new();
            for name in scope.declared_by(arm.scope) {
                if let Some(id) = self.variable(inner, name) {
                    self.variables[id].local = true;
                    own.push(Step::Declare(id));
                }
            }
            for Argument { keyword, value } in &arm.arguments {
                let mut read = Vec::new();
                self.read(scope, value, &mut read);
                // An `else if` may not be reached.
                let may_skip = !arms.is_empty() && ir::accesses(&read).iter().any(|it| it.writes());
                steps.extend(if may_skip { vec![Step::Branch(vec![read, Vec::new()])] } else { read });
                // An associate name hides which elements are assigned.
                let is_assigned = |name: &String| super::uses::changed(inner, &arm.body).contains(name);
                if keyword.as_ref().is_some_and(|name| construct.nest == Nest::Associate && is_assigned(name)) {
                    self.access(scope, value, Mode::Write(None), steps);
                }
            }
            own.extend(self.body(inner, &arm.body));
            arms.push(own);
        }
        self.open.pop();
        // The `select` statement itself is no arm.
        arms.drain(..usize::from(construct.nest == Nest::Select));
        arms.extend((!construct.always_runs_an_arm()).then(Vec::new));
        let exit = Jump::Exit(construct.name.clone());
        let mut inside = construct.arms.iter().filter(|_| construct.name.is_some()).flat_map(|arm| walk(&arm.body));
        let end =
            construct.name.clone().filter(|_| inside.any(|it| matches!(&it.kind, Kind::Jump(own, _) if *own == exit)));
        if construct.nest == Nest::If && end.is_none() {
            return Step::If { conditions, arms, repeats: false };
        }
        conditions.push(if arms.len() == 1 { Step::Block(arms.remove(0)) } else { Step::Branch(arms) });
        conditions.extend(end.map(Step::Label));
        Step::Block(conditions)
    }

    fn assignment(&mut self, scope: Scope, target: &Expr, value: &Expr, steps: &mut Vec<Step>) {
        target.children().into_iter().for_each(|subscript| self.read(scope, subscript, steps));
        match update(scope, target, value).filter(|_| !self.atomic) {
            Some((operator, operands)) => {
                operands.into_iter().for_each(|operand| self.read(scope, operand, steps));
                self.access(scope, target, Mode::Update(operator), steps);
            }
            None => {
                self.read(scope, value, steps);
                // A narrower integer may not hold the value.
                let known = matches!(scope.type_of(target), Type::Integer(4..)).then(|| self.polynomial(scope, value));
                self.access(scope, target, Mode::Write(known.flatten()), steps);
            }
        }
    }

    fn read(&mut self, scope: Scope, expr: &Expr, steps: &mut Vec<Step>) {
        let mut uses = Vec::new();
        uses_of(scope, expr, &mut uses);
        self.uses(scope, uses, steps);
    }

    fn uses(&mut self, scope: Scope, uses: Vec<Use>, steps: &mut Vec<Step>) {
        for used in uses {
            match used {
                Use::Read(expr) => self.access(scope, &expr, Mode::Read, steps),
                Use::Write(expr) if expr.as_name().is_some_and(|name| self.is_fixed(scope, name)) => {}
                Use::Write(expr) => self.access(scope, &expr, Mode::Write(None), steps),
                // It reads no element, but the kernel still needs the variable.
                Use::Inquire(expr) => _ = self.variable(scope, expr.root().unwrap_or_default()),
                Use::Rebind(expr) => {
                    let name = expr.root().unwrap_or_default();
                    let access = self.variable(scope, name).map(|id| Access::whole(id, name, Mode::Write(None)));
                    steps.extend(access.map(Step::Access));
                }
                Use::Call(call) => self.call(scope, call, steps),
            }
        }
    }

    /// Nothing in a loop may change its index, nor anything outside a module its protected variable.
    fn is_fixed(&self, scope: Scope, name: &str) -> bool {
        let is_guarded = |it: Rc<Symbol>| it.has("PROTECTED") && it.has("USE-ASSOC") && !it.has("POINTER");
        self.indices.iter().any(|(index, _)| index == name)
            || self.host_indices.iter().any(|index| index == name) && !scope.is_in_block(name)
            || scope.variable(name).is_some_and(is_guarded)
    }

    /// What the callee reaches by itself is shown as accesses to the region's variables.
    fn call(&mut self, scope: Scope, Call { name, callees, effects }: Call, steps: &mut Vec<Step>) {
        // One variable of the region's own stands for the rest, so that the host never makes the call in its place.
        if self.in_kernels && !effects.reads.is_empty() {
            scope.add_generated(Symbol::local("acs_unseen", Type::Integer(4), Shape::Scalar));
            self.indices.push(("acs_unseen".into(), true));
            self.access(scope, &Expr::name("acs_unseen"), Mode::Read, steps);
            self.indices.pop();
        }
        self.has_hidden_accesses |= !effects.reads.is_empty() || !effects.writes.is_empty();
        let mut reaches_any = false;
        for (access, storage, is_written) in &self.reached {
            let (variable, writes) = (&mut self.variables[access.variable], effects.may_write(storage));
            let reads = effects.reads.iter().filter(|it| *is_written && it.may_overlap(storage));
            let reaching: Vec<_> = reads.chain(effects.writes.iter().filter(|it| it.may_overlap(storage))).collect();
            if variable.local || reaching.is_empty() {
                continue;
            }
            // No private copy can stand for what the callee names. One that it only may reach is as the clauses say.
            let is_reached =
                |it: &&Storage| it.has_common_base(storage) || self.in_kernels && it.sharing != Sharing::Outside;
            let is_index = self.indices.iter().any(|(index, _)| *index == variable.name);
            variable.aliased |= reaching.iter().any(is_reached) && !variable.name.starts_with("acs_");
            let read = Access { text: format!("{} in {name}", access.text), line: self.line, ..access.clone() };
            let write = Access { mode: Mode::Write(None), line: self.line, ..access.clone() };
            reaches_any = true;
            if variable.aliased || variable.class != Class::Scalar {
                steps.extend([read].into_iter().chain((writes && !is_index).then_some(write)).map(Step::Access));
            }
        }
        let level = callees.iter().filter_map(|callee| self.procedures?.level(callee)).min();
        let is_open = reaches_any && effects.reads.iter().any(|it| it.sharing >= Sharing::Outside);
        let effects = match effects.is_pure() {
            true if is_open => ir::Effects::ReadsAny,
            true => ir::Effects::Shown,
            false => ir::Effects::Any,
        };
        steps.push(Step::Call(ir::Call { name, effects, level }));
    }

    fn access(&mut self, scope: Scope, expr: &Expr, mode: Mode, steps: &mut Vec<Step>) {
        let Some(data) = scope.resolve(expr) else { return };
        let Some(variable) = self.variable(scope, &data.parts[0].0.name) else { return };
        // One part of a complex scalar leaves the other as it was, as a write that may not happen does.
        if let [(part, whole), _] = &data.parts[..]
            && whole.is_scalar()
        {
            let (whole, mut set) = (Expr::name(&part.name), Vec::new());
            if !matches!(mode, Mode::Write(_)) {
                self.access(scope, &whole, Mode::Read, steps);
            }
            if mode != Mode::Read {
                self.access(scope, &whole, Mode::Write(None), &mut set);
                steps.push(if self.sets_both_parts { Step::Block(set) } else { Step::Branch(vec![set, Vec::new()]) });
            }
            return;
        }
        let (mut subscripts, mut indirect, storage) = (Vec::new(), None, scope.storage_of(&data, false));
        for (index, (part, symbol)) in data.parts.iter().enumerate() {
            indirect = (index > 0 && symbol.has("POINTER")).then_some(subscripts.len()).or(indirect);
            match part.lists.first() {
                Some(list) => subscripts.extend(list.iter().map(|subscript| self.polynomial(scope, &subscript.value))),
                None if symbol.has("POINTER") && symbol.rank() == 0 => subscripts.push(Some(Polynomial::constant(0))),
                None if data.parts.len() > 1 || mode == Mode::Read || symbol.has("POINTER") => {
                    subscripts.extend(vec![None; symbol.rank()]);
                }
                None => {}
            }
        }
        // A component with its type's name need not be the parent, and two pointers must not pass for one.
        let members = data.parts[1..].iter().filter(|(_, it)| !it.is_parent() || indirect.is_some());
        let access = Access {
            members: members.map(|(part, _)| format!("%{}", part.name)).collect(),
            subscripts,
            indirect,
            is_in_allocation: data.parts.iter().enumerate().skip(1).any(|(index, (part, symbol))| {
                symbol.has("ALLOCATABLE") && (!part.lists.is_empty() || index + 1 < data.parts.len())
            }),
            element: storage.element().filter(|_| !is_renamed(&data.parts[0].1, &data.parts[0].0.name)),
            line: self.line,
            ..Access::whole(variable, &as_written(expr), mode)
        };
        match self.reached.iter_mut().find(|(it, ..)| it.variable == variable && it.members == access.members) {
            Some((_, _, is_written)) => *is_written |= access.writes(),
            None => {
                let subscripts = vec![None; access.subscripts.len()];
                let any =
                    Access { subscripts, mode: Mode::Read, text: data.name(), is_by_callee: true, ..access.clone() };
                self.reached.push((any, storage, access.writes()));
            }
        }
        steps.push(Step::Access(access));
    }

    fn polynomial(&mut self, scope: Scope, expr: &Expr) -> Option<Polynomial> {
        if let Some(constant) = scope.constant(expr) {
            return Some(Polynomial::constant(constant));
        }
        match expr.bare() {
            _ if !scope.callees(expr.bare()).is_empty() => None,
            Expr::Unary(sign, operand) => {
                self.polynomial(scope, operand)?.times(&Polynomial::constant(if sign == "-" { -1 } else { 1 }))
            }
            Expr::Binary(left, operator, right) => {
                let (left, right) = (self.polynomial(scope, left)?, self.polynomial(scope, right)?);
                match operator.as_str() {
                    "+" => left.plus(&right),
                    "-" => left.minus(&right),
                    "*" => left.times(&right),
                    _ => None,
                }
            }
            other => {
                let name = other.as_name().filter(|name| self.hidden_indices.iter().all(|it| it != name))?;
                scope
                    .variable(name)
                    .filter(|it| it.is_scalar() && !it.is_dynamic() && matches!(it.of, Type::Integer(_)))?;
                self.variable(scope, name).map(Polynomial::variable)
            }
        }
    }
}

/// Whether the name may stand for storage that has another name too.
fn is_renamed(symbol: &Symbol, name: &str) -> bool {
    symbol.name != name || symbol.has_any("ASSOCIATE-VAR EQUIVALENCE IN-COMMON")
}

/// Whether the statements start by assigning `z%re` and `z%im`, and read nothing of `z` until they have.
fn sets_both_parts(body: &[Statement]) -> bool {
    let mut assignments = body.iter().map_while(Statement::as_assignment);
    let Some((first, value)) = assignments.next() else { return false };
    let [Part { name, .. }, part] = first.parts() else { return false };
    if !is_in("re im", &part.name) {
        return false;
    }
    let next = assignments.take_while(|it| !it.1.mentions(name)).find(|it| it.0.mentions(name));
    !value.mentions(name) && next.is_some_and(|it| it.0.root() == Some(name) && it.0 != first)
}

/// Without the `continue` statements at its end.
pub fn significant(body: &[Statement]) -> &[Statement] {
    &body[..body.len() - body.iter().rev().take_while(|it| it.is_idle()).count()]
}

/// `if (x > most) most = x`, which is `most = max(most, x)`.
fn conditional_extreme<'e>(scope: Scope, construct: &'e Construct) -> Option<(Operator, &'e Expr, &'e Expr)> {
    let (Nest::If, [Arm { arguments, body, .. }]) = (construct.nest, &construct.arms[..]) else { return None };
    let [Statement { kind: Kind::Assignment { target, value }, .. }] = &body[..] else { return None };
    let Expr::Binary(left, sign, right) = arguments.first()?.value.bare() else { return None };
    let is_first = match (left.bare(), right.bare()) {
        sides if sides == (value.bare(), target) => true,
        sides if sides == (target, value.bare()) => false,
        _ => return None,
    };
    let is_greater = sign.starts_with(['>', '<']).then(|| sign.starts_with('>'))?;
    let is_plain = !value.mentions(target.as_name()?) && scope.type_of(target) == scope.type_of(value);
    let operator = if is_greater == is_first { Operator::Max } else { Operator::Min };
    (is_plain && matches!(scope.type_of(target), Type::Integer(_) | Type::Real(_))).then_some((operator, target, value))
}

/// With `:` for each subscript that lowering made from array syntax.
fn as_written(expr: &Expr) -> String {
    let mut expr = expr.clone();
    for subscript in expr.children_mut().into_iter().filter(|subscript| subscript.to_string().contains("acs_")) {
        *subscript = Expr::Range(Box::default());
    }
    expr.to_string()
}

/// The operator and the other operands of `x = x op ...`.
pub(super) fn update<'e>(scope: Scope, target: &Expr, value: &'e Expr) -> Option<(Operator, Vec<&'e Expr>)> {
    let operator_of = |expr: &Expr| {
        let word = match expr {
            Expr::Binary(_, operator, _) if scope.callees(expr).is_empty() => operator.as_str(),
            _ => scope.intrinsic(expr)?.0,
        };
        Some(match word {
            "+" | "-" => Operator::Add,
            "*" => Operator::Multiply,
            "max" | "max0" | "amax1" | "dmax1" => Operator::Max,
            "min" | "min0" | "amin1" | "dmin1" => Operator::Min,
            "iand" => Operator::BitAnd,
            "ior" => Operator::BitOr,
            "ieor" => Operator::BitXor,
            ".and." => Operator::And,
            ".or." => Operator::Or,
            ".eqv." => Operator::Equivalent,
            ".neqv." => Operator::NotEquivalent,
            _ => return None,
        })
    };
    let operator = operator_of(value.bare())?;
    let (mut waiting, mut others, mut found) = (vec![value], Vec::new(), 0);
    while let Some(expr) = waiting.pop().map(Expr::bare) {
        match expr {
            _ if expr == target => found += 1,
            Expr::Binary(left, sign, right) if sign == "-" && operator_of(expr) == Some(operator) => {
                waiting.push(left);
                others.push(&**right);
            }
            _ if operator_of(expr) == Some(operator) => waiting.extend(expr.children()),
            _ => others.push(expr),
        }
    }
    // A value that is cut down at each step is not a sum of the steps.
    let is_cut = matches!(
        (scope.type_of(target), scope.type_of(value)),
        (Type::Integer(_), Type::Real(_) | Type::Complex(_)) | (Type::Real(_), Type::Complex(_))
    );
    let is_used_otherwise = others.iter().any(|other| target.as_name().is_some_and(|name| other.mentions(name)));
    (found == 1 && !is_cut && !is_used_otherwise).then_some((operator, others))
}
