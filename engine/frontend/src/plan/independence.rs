//! Judges each loop: may its iterations run at once, and what must be done with its scalars if they do?

use super::flow::{Liveness, private_in};
use super::{Context, Reduction, ResolvedAccess, dependence, resolve};
use crate::directive::{ClauseKind, Directive, Kind, Operator};
use crate::ir::{self, Class, Effects, Loop, LoopId, Mode, Region, Step, VariableId, Variables};
use accscope_settings::Dialect;
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub(super) struct Verdict {
    pub parallel: bool,
    pub reason: String,
    pub privates: Variables,
    pub first_values: Variables,
    pub last_values: Variables,
    /// Scalars that iterations write, and that cannot be private or reduced.
    pub shared: Variables,
    /// From its own clauses, from those around it, and inferred.
    pub reductions: Vec<Reduction>,
    pub inferred: Variables,
}

pub(super) fn judge(region: &Region, context: &Context, liveness: &Liveness) -> BTreeMap<LoopId, Verdict> {
    let mut judge =
        Judge { region, liveness, infers: context.settings.dialect == Dialect::Nvhpc, verdicts: BTreeMap::new() };
    let open =
        if region.directive.kind.is_loop() { vec![] } else { reductions(region, &region.directive, &region.body) };
    judge.loops(&region.body, &liveness.at_end, &open);
    judge.verdicts
}

/// The directive's reductions of variables that `steps` use.
pub(super) fn reductions(region: &Region, directive: &Directive, steps: &[Step]) -> Vec<Reduction> {
    let reduction = |(operator, written): (Operator, &crate::directive::Variable)| {
        Some(Reduction { operator, variable: region.named(written, steps)?, written: Some(written.clone()) })
    };
    directive.reductions().filter_map(reduction).collect()
}

struct Judge<'a> {
    region: &'a Region,
    liveness: &'a Liveness<'a>,
    infers: bool,
    verdicts: BTreeMap<LoopId, Verdict>,
}

impl Judge<'_> {
    /// `open`: the reductions of the constructs around `steps`.
    fn loops(&mut self, steps: &[Step], live: &Variables, open: &[Reduction]) {
        for (subject, live) in self.liveness.after_loops(steps, live) {
            let verdict = self.verdict(subject, &live, open);
            let mut inside = self.liveness.after_iteration(subject, &live);
            if verdict.parallel {
                inside = &inside - &(&verdict.privates - &verdict.last_values);
            }
            let mut open = verdict.reductions.clone();
            open.retain(|reduction| verdict.parallel || !verdict.inferred.contains(&reduction.variable));
            self.loops(&subject.body, &(&inside - &private_in(self.region, subject)), &open);
            self.verdicts.insert(subject.id, verdict);
        }
    }

    /// The user's word that the iterations are independent.
    fn promise(&self, subject: &Loop) -> Option<&'static str> {
        match () {
            _ if subject.has(ClauseKind::Independent) => Some("marked independent"),
            _ if subject.concurrent => Some("its iterations are independent by definition"),
            _ => {
                self.region.is_promise(subject.directive.as_ref()).then_some("its loop directive makes it independent")
            }
        }
    }

    /// Whether each iteration of a loop that the user calls independent seems to set a scalar first, if not on every
    /// path, and nothing reads it but such loops. NVIDIA's compilers make it private.
    fn is_temporary(&self, subject: &Loop, id: VariableId, live: &Variables) -> bool {
        let sets_first = |it: &Loop| {
            let own = Vec::from_iter(resolve(&it.body).into_iter().filter(|it| it.access.variable == id));
            let sets = |it: &ResolvedAccess| matches!(it.access.mode, Mode::Write(_));
            let inner = |it: &ResolvedAccess| it.sweeps.last().map(|sweep| sweep.id);
            // As in `if (k > 1) d = a(k) - last; last = a(k)`, an inner loop may read it only from its second round on.
            let waits = |first: &ResolvedAccess| {
                first.conditional
                    && inner(first).is_some()
                    && own.iter().any(|it| sets(it) && !it.conditional && inner(it) == inner(first))
            };
            self.promise(it).is_some() && own.first().is_some_and(|first| sets(first) || waits(first))
        };
        let reads = |steps| ir::accesses(steps).iter().filter(|it| it.variable == id && !it.writes()).count();
        let is_innermost = |it: &&Loop| sets_first(it) && !ir::loops(&it.body).into_iter().any(sets_first);
        let inside = || ir::loops(&self.region.body).into_iter().filter(is_innermost).map(|it| reads(&it.body));
        // No pointer leads to the copy that `parallel` makes.
        let variable = &self.region.variables[id];
        let is_copy =
            self.region.directive.kind.compute() == Some(Kind::Parallel) && !variable.mapped && !variable.aliased;
        let is_unread =
            || (is_copy || !self.liveness.at_end.contains(&id)) && inside().sum::<usize>() == reads(&self.region.body);
        self.infers && sets_first(subject) && (!live.contains(&id) || is_unread())
    }

    fn verdict(&self, subject: &Loop, live: &Variables, open: &[Reduction]) -> Verdict {
        let (region, body) = (self.region, &subject.body);
        let promise = self.promise(subject);
        let own = &ir::declared(body) | &private_in(region, subject);
        let mut verdict = Verdict { reductions: self.stated_reductions(subject, open, &own), ..Verdict::default() };
        let settled: Variables = verdict.reductions.iter().map(|it| it.variable).chain(own).collect();

        let mut obstacle = self.control_obstacle(subject);
        let needs_index = live
            .contains(&subject.index)
            .then(|| format!("the last value of {} is needed after the loop", region.variables[subject.index].name));
        obstacle = obstacle.or(needs_index.clone().filter(|_| subject.directive.is_none()));
        let flow = self.liveness.flow(body);
        let indices: Variables = ir::loops(body).iter().map(|inner| inner.index).collect();
        let (skips, mut loses_value) = (ir::has_jump(body), None);
        for id in &ir::assigned(body) - &settled {
            let (variable, uses) = (&region.variables[id], self.uses(body, id));
            let name = &variable.name;
            if id == subject.index {
                obstacle.get_or_insert(format!("its body changes {name}"));
            } else if self.liveness.aliased.contains(&id)
                && (promise.is_none() || variable.aliased && !indices.contains(&id))
            {
                verdict.shared.insert(id);
                obstacle.get_or_insert(format!("{name} is also reached under another name"));
            } else if indices.contains(&id) && (promise.is_some() || !flow.exposed.contains(&id) && !live.contains(&id))
            {
                verdict.privates.insert(id);
            } else if variable.class == Class::Array || uses.is_empty() && !indices.contains(&id) {
                continue;
            } else if uses.iter().any(|(_, atomic)| *atomic) {
                verdict.shared.insert(id);
                if uses.iter().any(|(_, atomic)| !atomic) {
                    obstacle.get_or_insert(format!("{name} carries a value from one iteration to the next"));
                }
            } else if let Some(operator) =
                sole_operator(&uses).filter(|_| subject.is_array_syntax || self.infers && !self.is_declared_shared(id))
            {
                verdict.reductions.push(Reduction { operator, variable: id, written: None });
                verdict.inferred.insert(id);
            } else if flow.exposed.contains(&id) && self.is_temporary(subject, id, live) {
                verdict.privates.insert(id);
                verdict.first_values.insert(id);
            } else if flow.exposed.contains(&id) {
                // `do concurrent` lets each iteration have a temporary, and lets one iteration alone set a result.
                if subject.concurrent && !subject.is_array_syntax && uses.iter().any(|it| it.0 == Mode::Read) {
                    loses_value.get_or_insert(format!("the last value of {name} is needed after the loop"));
                }
                verdict.shared.insert(id);
                obstacle.get_or_insert(format!("{name} carries a value from one iteration to the next"));
            } else if !live.contains(&id) {
                verdict.privates.insert(id);
            } else if promise.is_some()
                && (variable.mapped && !subject.concurrent
                    || uses.iter().all(|(mode, _)| *mode != Mode::Read)
                        && !(subject.concurrent && flow.written.contains(&id) && !skips))
            {
                verdict.shared.insert(id);
            } else if flow.written.contains(&id) && !skips {
                verdict.privates.insert(id);
                verdict.last_values.insert(id);
            } else {
                verdict.privates.insert(id);
                let reason = format!("the last value of {name} is needed after the loop");
                loses_value = loses_value.or((!self.is_temporary(subject, id, live)).then(|| reason.clone()));
                obstacle.get_or_insert(reason);
            }
        }

        // The total of `t = sum(a)` needs private copies, which `t` may not allow.
        let promise =
            promise.filter(|_| !subject.is_array_syntax || verdict.shared.is_disjoint(&self.liveness.aliased));
        // In `parallel`, every gang would run all of a loop that has lost the gangs.
        let keeps_gangs =
            !subject.has(ClauseKind::Gang) && (subject.has(ClauseKind::Vector) || subject.has(ClauseKind::Worker));
        let is_alone = subject.concurrent
            && region.directive.kind.is_loop()
            && !region.directive.has(ClauseKind::NumGangs)
            && ir::loops(&region.body).iter().skip(1).all(|it| it.directive.is_none());
        let loses_value =
            loses_value.filter(|_| keeps_gangs || is_alone || region.directive.kind.compute() == Some(Kind::Kernels));
        // OpenMP's `simd` leaves the index's last value.
        let keeps_index =
            subject.directive.as_ref().is_some_and(|it| it.kind == Kind::Loop && it.has(ClauseKind::OpenMp));
        let loses_value = loses_value.or(needs_index.filter(|_| keeps_index && !subject.has(ClauseKind::Gang)));
        let ignored = &settled | &self.private_wherever_used(body);
        (verdict.parallel, verdict.reason) = match promise {
            _ if subject.has(ClauseKind::Seq) => (false, "marked seq".into()),
            _ if region.directive.kind.compute() == Some(Kind::Serial) => (false, "in a serial region".into()),
            _ if ir::leaves(body, 0) => (false, "a jump leaves it early".into()),
            Some(promise) => loses_value.map_or((true, promise.into()), |reason| (false, reason)),
            None => match obstacle.or_else(|| dependence::carried(region, subject, &ignored)) {
                Some(obstacle) => (false, obstacle),
                None => (true, "no iteration depends on another".into()),
            },
        };
        verdict
    }

    /// A global that `parallel` itself copies is one place for all threads, so an unguarded update of it is a race.
    fn is_declared_shared(&self, id: VariableId) -> bool {
        let (variable, directive) = (&self.region.variables[id], &self.region.directive);
        variable.global
            && directive.kind.compute() == Some(Kind::Parallel)
            && directive.variables(ClauseKind::Copy).any(|named| named.name() == variable.name)
    }

    /// A reduction around the loop holds in it too, unless its lanes write an element each.
    fn stated_reductions(&self, subject: &Loop, open: &[Reduction], own: &Variables) -> Vec<Reduction> {
        let mut stated: Vec<_> =
            subject.directive.iter().flat_map(|it| reductions(self.region, it, &subject.body)).collect();
        let accesses = ir::accesses(&subject.body);
        let inherited = open.iter().filter(|reduction| {
            let id = reduction.variable;
            !own.contains(&id)
                && stated.iter().all(|it| it.variable != id)
                && accesses.iter().any(|access| access.variable == id && access.writes())
        });
        stated.extend(inherited.cloned().collect::<Vec<_>>());
        stated
    }

    fn control_obstacle(&self, subject: &Loop) -> Option<String> {
        let mut obstacle = None;
        ir::walk(&subject.body, &mut |step| match step {
            Step::Call(call) if call.effects == Effects::Any => {
                _ = obstacle.get_or_insert(format!("it calls {}", call.name))
            }
            Step::Obstacle(reason) => _ = obstacle.get_or_insert(reason.clone()),
            _ => {}
        });
        let atomics = Vec::from_iter(ir::accesses(&subject.body).into_iter().filter(|it| it.atomic && it.writes()));
        let clashes = |one: &ir::Access, other: &ir::Access| {
            (one.atomic_operator.is_none() || one.atomic_operator != other.atomic_operator)
                && (other.touches(one.variable, &one.members)
                    || one.variable != other.variable && self.region.may_overlap(one, other))
        };
        let ordered = atomics.iter().find(|one| atomics.iter().any(|other| clashes(one, other)));
        let obstacle =
            obstacle.or(ordered.map(|it| format!("the atomic updates of {} depend on their order", it.text)));
        let changed = subject.changed_bound();
        obstacle.or(changed.map(|bound| format!("its body changes the bound {}", bound.text)))
    }

    /// How `steps` use a scalar, and whether atomically, as seen from outside their own clauses.
    fn uses(&self, steps: &[Step], id: VariableId) -> Vec<(Mode, bool)> {
        let of_arms = |arms: &[Vec<Step>]| arms.iter().flat_map(|arm| self.uses(arm, id)).collect::<Vec<_>>();
        let uses = steps.iter().flat_map(|step| match step {
            Step::Access(access) if access.variable == id => {
                vec![(
                    if access.is_whole() { access.mode.clone() } else { Mode::Read },
                    access.atomic && access.is_whole(),
                )]
            }
            Step::Block(inner) => self.uses(inner, id),
            Step::Branch(arms) => of_arms(arms),
            Step::If { conditions, arms, .. } => [self.uses(conditions, id), of_arms(arms)].concat(),
            Step::Loop(inner) => {
                let stated = inner.directive.iter().flat_map(|it| reductions(self.region, it, &inner.body));
                let mut uses = match stated.into_iter().find(|reduction| reduction.variable == id) {
                    Some(reduction) => vec![(Mode::Update(reduction.operator), false)],
                    None if private_in(self.region, inner).contains(&id) => Vec::new(),
                    None => self.uses(&inner.body, id),
                };
                uses.extend(inner.bounds.iter().filter(|bound| bound.variable == id).map(|_| (Mode::Read, false)));
                uses
            }
            _ => Vec::new(),
        });
        uses.collect()
    }

    fn private_wherever_used(&self, steps: &[Step]) -> Variables {
        let named: Variables = ir::loops(steps).iter().flat_map(|inner| private_in(self.region, inner)).collect();
        named.into_iter().filter(|&id| self.uses(steps, id).is_empty()).collect()
    }
}

fn sole_operator(uses: &[(Mode, bool)]) -> Option<Operator> {
    match uses.first()? {
        (Mode::Update(operator), _) if uses.iter().all(|other| other == &uses[0]) => Some(*operator),
        _ => None,
    }
}
