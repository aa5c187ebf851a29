//! Gives loops their gang, worker and vector levels, and joins tight nests.

use super::{LoopPlan, Planner, resolve};
use crate::Fault;
use crate::directive::{ClauseKind, Kind, Spelling};
use crate::ir::{self, Level, Loop, Step};
use accscope_settings::Switch;

/// An inner loop that is known to be shorter would leave most lanes idle.
const SHORTEST_VECTOR_LOOP: i64 = 16;
const DEFAULT_TILE: &str = "16";

fn stated_levels(subject: &Loop) -> Vec<Level> {
    Level::ALL.into_iter().filter(|level| subject.has(level.clause())).collect()
}

fn is_unscheduled(subject: &Loop) -> bool {
    stated_levels(subject).is_empty() && !subject.has(ClauseKind::Collapse) && !subject.has(ClauseKind::Tile)
}

/// The loop that is the nest's only statement, if its bounds are the same in each of the nest's iterations.
fn rectangular_child<'a>(nest: &[&'a Loop], promised: bool) -> Option<&'a Loop> {
    let child = nest.last()?.only_child()?;
    let moves = child.bounds.iter().any(|bound| nest.iter().any(|outer| outer.index == bound.variable));
    let assigned = ir::assigned(&child.body);
    let changes = child.changed_bound().is_some_and(|bound| !promised || assigned.contains(&bound.variable));
    (!moves && !changes).then_some(child)
}

impl Planner<'_> {
    pub(super) fn assign_levels(&mut self, steps: &[Step], use_gangs: bool) {
        let outermost = match self.construct() {
            Some(_) => Some(if use_gangs { Level::Gang } else { Level::Worker }),
            None => Level::of(&self.region.directive),
        };
        let free: Vec<_> = Level::ALL.into_iter().filter(|&level| outermost.is_some_and(|top| level >= top)).collect();
        let has_routine = ir::any(steps, |step| matches!(step, Step::Call(call) if call.level.is_some()));
        self.has_wide_vectors =
            self.context.settings.gvmode == Switch::On && (has_routine || self.construct().is_none());
        self.schedule_all(steps, &free, None);
    }

    fn schedule_all(&mut self, steps: &[Step], free: &[Level], parent: Option<&Loop>) {
        for subject in ir::outer_loops(steps) {
            self.schedule(subject, free, parent);
        }
    }

    /// Whether the loop would take a level. In `parallel`, one with no directive does so only as the whole body of
    /// a loop that has one.
    fn is_candidate(&self, subject: &Loop, parent: Option<&Loop>) -> bool {
        let verdict = &self.verdicts[&subject.id];
        let extends_parent = parent.is_some_and(|parent| {
            parent.only_child().is_some() && verdict.reductions.len() <= self.verdicts[&parent.id].reductions.len()
        });
        verdict.parallel
            && (subject.directive.is_some()
                || subject.concurrent
                || self.construct() == Some(Kind::Kernels)
                || extends_parent && self.construct().is_some())
    }

    fn schedule(&mut self, subject: &Loop, free: &[Level], parent: Option<&Loop>) {
        let mut plan = LoopPlan { nest: vec![subject.id], gang_dimension: 1, ..LoopPlan::default() };
        let mut nest = vec![subject];
        if self.is_candidate(subject, parent) {
            self.join_stated(&mut nest, &mut plan);
            self.join_tight(&mut nest, free);
            plan.levels = self.choose_levels(&nest, free, parent.is_none());
            if self.has_wide_vectors
                && plan.has(Level::Vector)
                && !plan.has(Level::Worker)
                && free.contains(&Level::Worker)
            {
                plan.levels.insert(plan.levels.len() - 1, Level::Worker);
            }
            self.read_gang_arguments(subject, &mut plan);
        } else if self.verdicts[&subject.id].parallel {
            self.reasons.insert(subject.id, "it has no loop directive".into());
        }
        if plan.levels.is_empty() {
            nest.truncate(1);
            plan.tile.clear();
        }
        let innermost = nest[nest.len() - 1];
        let still_free = |level: &Level| {
            plan.levels.last().is_none_or(|last| level > last) || plan.levels == [*level] && plan.gang_dimension > 1
        };
        let free: Vec<_> = free.iter().copied().filter(still_free).collect();
        let parent = if plan.levels.is_empty() { None } else { Some(innermost) };
        plan.nest = nest.iter().map(|member| member.id).collect();
        self.plan.loops.extend(nest[1..].iter().map(|member| (member.id, LoopPlan::default())));
        self.plan.loops.insert(subject.id, plan);
        self.schedule_all(&innermost.body, &free, parent);
    }

    fn read_gang_arguments(&mut self, subject: &Loop, plan: &mut LoopPlan) {
        let Some((directive, gang)) =
            subject.directive.as_ref().and_then(|it| Some((it, it.clause(ClauseKind::Gang)?)))
        else {
            return;
        };
        plan.gang_chunk = gang.labelled(Some("static")).filter(|size| *size != "*").map(String::from);
        match gang.labelled(Some("dim")).map(self.context.evaluate) {
            Some(Some(dimension @ 1..=3)) => plan.gang_dimension = dimension as usize,
            Some(_) => {
                let message = "a gang's dimension must be the constant 1, 2 or 3";
                self.plan.warnings.push(directive.diagnostic(Fault::Wrong, gang.span.clone(), message));
            }
            None => {}
        }
    }

    /// `collapse` and `tile`.
    fn join_stated(&mut self, nest: &mut Vec<&Loop>, plan: &mut LoopPlan) {
        let subject = nest[0];
        let Some(directive) = &subject.directive else { return };
        let Some(clause) = directive.clause(ClauseKind::Tile).or(directive.clause(ClauseKind::Collapse)) else {
            return;
        };
        let complain = |fault, message: String| directive.diagnostic(fault, clause.span.clone(), message);
        let wanted = match (clause.kind, (self.context.evaluate)(&clause.arguments[0].text)) {
            (ClauseKind::Tile, _) => clause.arguments.len(),
            (_, Some(count @ 1..)) => count as usize,
            (_, Some(_)) => {
                return self.plan.warnings.push(complain(Fault::Wrong, "`collapse` needs a positive constant".into()));
            }
            (_, None) => {
                let message = "a `collapse` whose count is not one constant".into();
                return self
                    .plan
                    .warnings
                    .push(complain(Fault::Unsupported, message).with_help("write the number itself"));
            }
        };
        let depth = 1 + nesting_depth(&subject.body);
        if depth < wanted && !ir::any(&subject.body, |step| *step == Step::Uncounted) {
            let message = format!("`{}` names {wanted} loops, but the nest has {depth}", clause.kind.name());
            return self.plan.warnings.push(complain(Fault::Wrong, message));
        }
        let promised = self.region.is_promise(Some(directive));
        while nest.len() < wanted {
            // A write through a computed address may reach anything, but the user's word says that it spares the bounds.
            let Some(child) = rectangular_child(nest, promised) else {
                if clause.labelled(Some("force")).is_none() {
                    let message = format!("only the outer {} of these {wanted} loops can be joined", nest.len());
                    let help = "each loop must be the only statement of the one around it, and counted, with bounds that do not change";
                    self.plan.warnings.push(complain(Fault::Warning, message).with_help(help));
                }
                break;
            };
            if !promised && !self.verdicts[&child.id].parallel {
                break;
            }
            nest.push(child);
        }
        if clause.kind == ClauseKind::Tile {
            let sizes = clause.arguments.iter().rev().take(nest.len());
            plan.tile =
                sizes.map(|size| if size.text == "*" { DEFAULT_TILE.into() } else { size.text.clone() }).collect();
        }
    }

    /// A joined nest keeps every lane busy whatever the shape of the arrays. In `parallel`, an innermost loop with a
    /// directive stays apart, to be the vector loop that its author expects.
    fn join_tight(&mut self, nest: &mut Vec<&Loop>, free: &[Level]) {
        let (subject, in_kernels) = (nest[0], self.construct() == Some(Kind::Kernels));
        if subject.has(ClauseKind::Collapse)
            || subject.has(ClauseKind::Tile)
            || free.is_empty()
            || self.shares_gangs(free)
        {
            return;
        }
        while let Some(child) = rectangular_child(nest, false) {
            let outer = nest[nest.len() - 1];
            let (reduced, child_reduced) = (&self.verdicts[&outer.id].reductions, &self.verdicts[&child.id].reductions);
            let stated: Vec<_> = nest.iter().flat_map(|member| stated_levels(member)).collect();
            // In `kernels` a level may be given to several loops of a nest, and one with none has the gangs by itself.
            let is_taken =
                |level: &Level| stated.iter().any(|it| it >= level) || stated.is_empty() && *level == Level::Gang;
            let repeats_a_level = in_kernels && stated_levels(child).iter().any(is_taken);
            let is_vector_loop = !in_kernels && child.directive.is_some() && !self.has_candidate(child);
            let joins = repeats_a_level || stated.is_empty() && is_unscheduled(child) && !is_vector_loop;
            if !joins
                || !self.is_candidate(child, Some(outer))
                || outer.has(ClauseKind::Private) && !in_kernels
                || !self.verdicts[&child.id].last_values.is_empty()
                || child_reduced.iter().any(|it| reduced.iter().all(|other| other.variable != it.variable))
                || self.contiguous(child, outer) > self.contiguous(child, child) && !repeats_a_level
            {
                return;
            }
            nest.push(child);
        }
    }

    /// Where several loops of one launch are shared out among its gangs, a later one may use what the same iteration of
    /// an earlier one wrote. That works with NVIDIA's compilers, which give the gangs the outermost loop alone.
    fn shares_gangs(&self, free: &[Level]) -> bool {
        fn count(planner: &Planner, steps: &[Step]) -> usize {
            let weigh = |it: &Loop| if planner.is_candidate(it, None) { 1 } else { count(planner, &it.body) };
            ir::outer_loops(steps).into_iter().map(weigh).sum()
        }
        self.construct() == Some(Kind::Parallel) && free.contains(&Level::Gang) && count(self, &self.region.body) > 1
    }

    fn has_candidate(&self, subject: &Loop) -> bool {
        !self.vector_candidates(subject).is_empty()
    }

    /// The outermost loops inside `subject` that could fill a vector.
    fn vector_candidates<'a>(&self, subject: &'a Loop) -> Vec<&'a Loop> {
        let is_short = |inner: &Loop| {
            let span = inner
                .last
                .as_ref()
                .zip(inner.first.as_ref())
                .and_then(|(last, first)| last.minus(first)?.as_constant());
            span.is_some_and(|span| span.abs() + 1 < SHORTEST_VECTOR_LOOP)
        };
        let mut found = Vec::new();
        for inner in ir::outer_loops(&subject.body) {
            if self.is_candidate(inner, Some(subject)) && (!is_short(inner) || self.has_candidate(inner)) {
                found.push(inner);
            } else {
                found.extend(self.vector_candidates(inner).into_iter().filter(|it| self.is_candidate(it, None)));
            }
        }
        found
    }

    /// How many accesses in `within` step through memory as the index of `along` does.
    fn contiguous(&self, within: &Loop, along: &Loop) -> usize {
        let is_contiguous = |reach: &&super::ResolvedAccess| {
            let fastest =
                if self.region.spelling == Spelling::C { reach.subscripts.last() } else { reach.subscripts.first() };
            let stride = fastest.and_then(|subscript| subscript.as_ref()?.split(along.index)?.0.as_constant());
            stride.is_some_and(|stride| stride.abs() == 1) && !self.region.variables[reach.access.variable].local
        };
        resolve(&within.body).iter().filter(is_contiguous).count()
    }

    /// Whether lanes do better along `inner`, or a loop inside it, than along `outer`.
    fn coalesces_better(&self, inner: &Loop, outer: &Loop) -> bool {
        self.contiguous(inner, inner) > self.contiguous(inner, outer)
            || self.vector_candidates(inner).iter().any(|deeper| self.coalesces_better(deeper, outer))
    }

    fn choose_levels(&mut self, nest: &[&Loop], free: &[Level], outermost: bool) -> Vec<Level> {
        let (subject, innermost) = (nest[0], nest[nest.len() - 1]);
        let mut claimed = Vec::new();
        ir::walk(&innermost.body, &mut |step| match step {
            Step::Loop(inner) if self.verdicts[&inner.id].parallel => claimed.extend(stated_levels(inner)),
            Step::Call(call) => claimed.extend(call.level),
            _ => {}
        });
        let usable: Vec<_> = free.iter().copied().filter(|level| claimed.iter().all(|inner| level < inner)).collect();
        let stated: Vec<_> = nest.iter().flat_map(|member| stated_levels(member)).collect();
        if !stated.is_empty() {
            return self.grant(subject, &stated, free, &usable, outermost);
        }

        let in_parallel = self.construct() != Some(Kind::Kernels);
        // Each gang would run all of an `auto` loop that has turned out to be sequential.
        let inside = ir::loops(&subject.body);
        let is_repeated = |it: &&Loop| {
            it.has(ClauseKind::Auto) && !self.verdicts[&it.id].parallel && inside.iter().all(|inner| inner.id != it.id)
        };
        let stays_alone = subject.has(ClauseKind::Auto) && ir::loops(&self.region.body).iter().any(is_repeated);
        let takes_gang = usable.contains(&Level::Gang) && (!in_parallel || subject.directive.is_some() && !stays_alone);
        let yields_vector = !subject.has(ClauseKind::Tile)
            && self.vector_candidates(innermost).iter().any(|inner| {
                let expected = inner.directive.is_some() && takes_gang && (nest.len() == 1 || !self.reduces(inner));
                expected || self.shares_gangs(free) || self.coalesces_better(inner, innermost)
            });
        let wants_workers = self.region.directive.has(ClauseKind::NumWorkers);
        let takes = |level: &Level| match level {
            Level::Gang => takes_gang,
            Level::Worker => wants_workers && (!takes_gang || claimed.is_empty() && !yields_vector),
            Level::Vector => !yields_vector,
        };
        let levels: Vec<_> = usable.into_iter().filter(takes).collect();
        if levels.is_empty() {
            let reason =
                if free.is_empty() { "no level is left for it" } else { "the loops inside it take the levels" };
            self.reasons.insert(subject.id, reason.into());
        }
        levels
    }

    fn reduces(&self, subject: &Loop) -> bool {
        !self.verdicts[&subject.id].reductions.is_empty()
    }

    /// The levels that clauses ask for, as far as the loops around and inside allow.
    fn grant(
        &mut self,
        subject: &Loop,
        stated: &[Level],
        free: &[Level],
        usable: &[Level],
        outermost: bool,
    ) -> Vec<Level> {
        let among =
            |allowed: &[Level]| allowed.iter().copied().filter(|level| stated.contains(level)).collect::<Vec<_>>();
        let mut levels = if among(usable).is_empty() && !self.has_wide_vectors { among(free) } else { among(usable) };
        let (directive, in_kernels) = (&self.region.directive, self.construct() == Some(Kind::Kernels));
        if let Some(lost) =
            Level::ALL.into_iter().find(|level| stated.contains(level) && !levels.contains(level)).map(Level::clause)
        {
            let reason = format!("the {} level is taken here", lost.name());
            let written = subject.directive.as_ref().and_then(|it| Some((it, it.clause(lost)?)));
            if let Some((written, clause)) = written.filter(|_| !in_kernels) {
                let message = format!("this loop runs without `{}`: {reason}", lost.name());
                let help = "levels nest as gang, worker, vector, and each is used once, in routines too";
                self.plan
                    .warnings
                    .push(written.diagnostic(Fault::Warning, clause.span.clone(), message).with_help(help));
            }
            self.reasons.insert(subject.id, reason);
            if levels.is_empty() && usable.contains(&Level::Vector) && !self.has_candidate(subject) {
                levels.push(Level::Vector);
            }
        }
        // A loop that is a whole kernel fills the device, as it does with NVIDIA's compilers.
        let is_kernel =
            outermost && (in_kernels || directive.kind.is_loop() && subject.directive.as_ref() == Some(directive));
        if is_kernel
            && usable.contains(&Level::Gang)
            && !levels.contains(&Level::Gang)
            && !directive.has(ClauseKind::NumGangs)
        {
            levels.insert(0, Level::Gang);
        }
        levels
    }
}

fn nesting_depth(steps: &[Step]) -> usize {
    ir::outer_loops(steps).iter().map(|inner| 1 + nesting_depth(&inner.body)).max().unwrap_or(0)
}
