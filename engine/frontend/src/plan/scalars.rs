//! Settles, once loops have their levels, which copy of each variable a thread uses.

use super::{Kernel, Planner, Reduction, flow, independence, resolve};
use crate::Fault;
use crate::directive::{ClauseKind, Kind, Subscript, Variable};
use crate::ir::{self, Class, Level, Loop, Step, Variables};
use accscope_trace::{Hazard, Implied};

/// What holds where a loop stands.
#[derive(Clone)]
struct Scope {
    /// Each gang, worker or lane has its own already.
    private: Variables,
    /// It is inside a gang loop.
    in_gang: bool,
}

impl Planner<'_> {
    /// `live`: the scalars that may be read after the kernel.
    pub(super) fn share_scalars(&mut self, steps: &[Step], live: &Variables, kernel: &mut Kernel) {
        let (region, directive) = (self.region, &self.region.directive);
        let is_outer_scalar = |id: &usize| !region.variables[*id].local && region.variables[*id].class != Class::Array;
        let clauses = directive.variables(ClauseKind::FirstPrivate);
        let clauses = clauses.chain(directive.variables(ClauseKind::Private).filter(|_| !directive.kind.is_loop()));
        let mut private: Variables = clauses.filter_map(|variable| region.named(variable, steps)).collect();
        let stated = independence::reductions(region, directive, steps);

        let exposed = self.liveness.flow(steps).exposed;
        let indices: Variables = ir::loops(steps).iter().map(|inner| inner.index).collect();
        for id in (&ir::assigned(steps) - &private).into_iter().filter(is_outer_scalar) {
            let is_reduced = stated.iter().any(|reduction| reduction.variable == id);
            let is_visible = live.contains(&id) || region.variables[id].mapped && !indices.contains(&id);
            if !is_reduced && !is_visible && !exposed.contains(&id) {
                kernel.privates.push(id);
            } else if self.construct() == Some(Kind::Kernels) {
                self.plan.copied.insert(id);
            }
        }
        if self.construct() == Some(Kind::Kernels) {
            self.plan.copied.extend(self.liveness.aliased.iter().copied().filter(is_outer_scalar));
        }
        private.extend(&kernel.privates);
        private
            .extend((0..region.variables.len()).filter(|&id| region.variables[id].local || self.construct().is_none()));
        let is_section =
            |it: &&Reduction| it.written.iter().flat_map(|it| &it.parts).any(|it| !it.subscripts.is_empty());
        self.plan
            .copied
            .extend(stated.iter().filter(|it| !is_section(it)).map(|it| it.variable).filter(is_outer_scalar));
        if matches!(directive.kind, Kind::Parallel | Kind::Serial) {
            private.extend(stated.iter().map(|reduction| reduction.variable));
            kernel.reductions.extend(stated.into_iter().map(|reduction| (reduction, None)));
        }
        self.share_in_loops(steps, &Scope { private, in_gang: false }, kernel);
        let clauses = ir::loops(steps)
            .into_iter()
            .filter_map(|it| it.directive.as_ref())
            .chain([directive])
            .flat_map(|it| &it.clauses);
        let named = Vec::from_iter(clauses.flat_map(|it| &it.variables).map(Variable::root));
        for id in &(&(&ir::assigned(steps) - &self.plan.copied) - &indices) - &exposed {
            let variable = &region.variables[id];
            if variable.is_read_by_host
                && variable.class == Class::Scalar
                && !variable.mapped
                && !named.contains(&variable.name.as_str())
            {
                self.imply(id, "firstprivate(", Implied { hazard: Some(Hazard::LostWrite), ..Implied::default() });
            }
        }
    }

    /// Whether the region's own statements after a loop read a scalar first. Liveness also counts what is not known.
    fn is_read_after(&self, subject: &Loop, id: ir::VariableId) -> bool {
        let mut later =
            ir::accesses(&self.region.body).into_iter().filter(|it| it.variable == id && it.line > subject.end_line);
        later.next().is_some_and(|it| !matches!(it.mode, ir::Mode::Write(_)))
    }

    /// Whether each gang goes on to use its own total, as the standard has it for a scalar with no clause.
    fn is_gangs_total(&self, subject: &Loop, id: ir::VariableId) -> bool {
        let (variable, directive) = (&self.region.variables[id], &self.region.directive);
        let mut later =
            ir::accesses(&self.region.body).into_iter().filter(|it| it.variable == id && it.line > subject.end_line);
        directive.kind == Kind::Parallel
            && !(variable.mapped || variable.global || variable.is_read_by_host || subject.is_array_syntax)
            && variable.storage == ir::Storage::Own
            && later.find(|it| !matches!(it.mode, ir::Mode::Update(_))).is_some_and(|it| it.mode == ir::Mode::Read)
    }

    fn share_in_loops(&mut self, steps: &[Step], scope: &Scope, kernel: &mut Kernel) {
        for subject in ir::outer_loops(steps) {
            let mut plan = self.plan.loops[&subject.id].clone();
            let nest: Vec<_> =
                std::iter::successors(Some(subject), |outer| outer.only_child()).take(plan.nest.len()).collect();
            let mut inner = scope.clone();
            inner.in_gang |= plan.has(Level::Gang);
            let mut named = Variables::new();
            for member in &nest {
                named.extend(flow::private_in(self.region, member));
                for variable in member.directive.iter().flat_map(|it| it.variables(ClauseKind::Private)) {
                    if plan.private_clauses.iter().all(|other| other.name() != variable.name()) {
                        plan.private_clauses.push(variable.clone());
                    }
                }
            }
            let verdict = self.verdicts[&subject.id].clone();
            let own_directive = subject.directive.as_ref().filter(|it| **it != self.region.directive);
            let line = own_directive.map_or(0, |it| it.location.line);
            let is_promised =
                !subject.is_array_syntax && !subject.concurrent && self.region.is_promise(subject.directive.as_ref());
            let mut reductions = self.nest_reductions(&nest);
            reductions.retain(|it| !plan.levels.is_empty() || it.written.is_some());
            for reduction in &reductions {
                let id = reduction.variable;
                let clause = format!("reduction({}:", reduction.operator.spelled(self.region.spelling));
                let is_analysed = self.construct() == Some(Kind::Kernels) && !subject.has(ClauseKind::Independent);
                let is_named = |it: &&Loop| {
                    it.directive
                        .iter()
                        .flat_map(|it| it.reductions())
                        .any(|it| Some(it.1) == reduction.written.as_ref())
                };
                if verdict.inferred.contains(&id) && !plan.levels.is_empty() {
                    self.imply(
                        id,
                        &clause,
                        Implied { nonportable: !is_analysed && !subject.concurrent, line, ..Implied::default() },
                    );
                } else if is_promised
                    && plan.forks()
                    && !plan.has(Level::Gang)
                    && reduction.written.as_ref().is_some_and(Variable::is_whole)
                    && self.region.variables[id].class == Class::Scalar
                    && !nest.iter().any(is_named)
                {
                    // The standard wants the clause on every loop that takes part.
                    let is_hidden = ir::accesses(&subject.body)
                        .iter()
                        .any(|it| it.variable == id && matches!(it.mode, ir::Mode::Write(_)));
                    let hazard = is_hidden.then_some(Hazard::HiddenReduction);
                    self.imply(id, &clause, Implied { nonportable: true, line, hazard, ..Implied::default() });
                }
                if scope.private.contains(&id)
                    || scope.in_gang
                    || verdict.inferred.contains(&id) && self.is_gangs_total(subject, id)
                {
                    continue;
                }
                // Where every gang runs the loop, each has a total of its own.
                let is_redundant = self.construct() == Some(Kind::Parallel)
                    && !plan.has(Level::Gang)
                    && (self.plan.loops.values().any(|it| it.has(Level::Gang))
                        || ir::any(&self.region.body, ir::calls_gangs));
                if self.region.variables[id].class == Class::Scalar && !is_redundant {
                    self.plan.copied.insert(id);
                }
                if plan.has(Level::Gang) {
                    kernel.reductions.push((reduction.clone(), Some(subject.id)));
                    inner.private.insert(id);
                }
            }
            if !plan.levels.is_empty() {
                let indices: Variables = ir::loops(&subject.body).iter().map(|it| it.index).collect();
                let own: Variables = nest.iter().map(|member| member.index).chain(named.iter().copied()).collect();
                let reduced: Variables = reductions.iter().map(|it| it.variable).collect();
                let mut privates = &(&verdict.privates - &own) - &reduced;
                let is_in_memory = |id: &usize| {
                    !scope.private.contains(id) && (self.region.variables[*id].mapped || self.plan.copied.contains(id))
                };
                if plan.forks() {
                    plan.shared = (&(&verdict.shared | &verdict.last_values) - &own)
                        .into_iter()
                        .filter(|id| !is_in_memory(id))
                        .collect();
                } else {
                    // One thread runs a gang's iterations in order, and leaves the last value by itself.
                    let is_carried = |id| verdict.last_values.contains(id) || verdict.first_values.contains(id);
                    privates = privates.iter().filter(|id| !is_carried(id) || is_in_memory(id)).copied().collect();
                }
                plan.last_values = (&verdict.last_values & &privates).into_iter().collect();
                plan.first_values = (&verdict.first_values & &privates).into_iter().collect();
                plan.privates = privates.iter().copied().collect();
                for id in &privates - &indices {
                    let is_kept = is_promised && plan.last_values.contains(&id) && self.is_read_after(subject, id);
                    let (nonportable, hazard) =
                        (is_kept || verdict.first_values.contains(&id), is_kept.then_some(Hazard::LastValue));
                    self.imply(
                        id,
                        "private(",
                        Implied { nonportable, hazard, line: if nonportable { line } else { 0 }, ..Implied::default() },
                    );
                }
                inner.private.extend(privates);
            }
            if plan.forks() {
                reductions.retain(|it| plan.has(Level::Gang) || !self.lanes_write_apart(&nest, it));
                inner.private.extend(reductions.iter().map(|it| it.variable));
                plan.reductions = reductions;
            }
            inner.private.extend(named);
            self.plan.loops.insert(subject.id, plan);
            self.share_in_loops(&nest[nest.len() - 1].body, &inner, kernel);
        }
    }

    fn nest_reductions(&self, nest: &[&Loop]) -> Vec<Reduction> {
        let mut reductions = self.verdicts[&nest[0].id].reductions.clone();
        for reduction in nest[1..].iter().flat_map(|member| &self.verdicts[&member.id].reductions) {
            if reduction.written.is_some() && reductions.iter().all(|other| other.variable != reduction.variable) {
                reductions.push(reduction.clone());
            }
        }
        reductions
    }

    /// One private copy stands for a whole variable, so it cannot hold one element and leave the others shared.
    pub(super) fn refuse_parted_reductions(&mut self) {
        let (region, loops) = (self.region, ir::loops(&self.region.body));
        let owners = loops.iter().filter_map(|it| Some((it.directive.as_ref()?, &it.body)));
        for (directive, steps) in
            owners.chain((!region.directive.kind.is_loop()).then_some((&region.directive, &region.body)))
        {
            let is_parted = |own: &&Variable| {
                let (subscripts, id) = (&own.parts[0].subscripts, region.named(own, steps));
                let is_element = own.parts.len() == 1 && subscripts.iter().all(|it| matches!(it, Subscript::Index(_)));
                let mut used = ir::accesses(steps);
                used.retain(|it| {
                    Some(it.variable) == id && it.subscripts.len() == subscripts.len() && !it.is_by_callee
                });
                directive.reductions().any(|(_, other)| other.name() == own.name() && other.parts != own.parts)
                    || is_element && used.iter().any(|it| it.subscripts != used[0].subscripts)
            };
            let Some(own) = directive.reductions().map(|(_, it)| it).find(is_parted) else { continue };
            let message =
                format!("a reduction on `{}` where other elements of `{}` are used too", own.text, own.name());
            let refusal = directive.diagnostic(Fault::Unsupported, own.span.clone(), message);
            self.plan.warnings.push(refusal.with_help("reduce into scalars, or name one section that holds them all"));
        }
    }

    /// Lanes that update one element each of an outer loop's reduction array need no copies of their own.
    fn lanes_write_apart(&self, nest: &[&Loop], reduction: &Reduction) -> bool {
        let [subject] = nest else { return false };
        let reaches = resolve(&subject.body);
        let mut subscripts =
            reaches.iter().filter(|it| it.access.variable == reduction.variable).map(|it| &it.subscripts);
        let own = Some(ir::Polynomial::variable(subject.index));
        let Some(first) = subscripts.next() else { return false };
        first
            .iter()
            .position(|subscript| *subscript == own)
            .is_some_and(|at| subscripts.all(|it| it.get(at) == Some(&own)))
    }
}
