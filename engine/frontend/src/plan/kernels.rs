//! Splits a `kernels` region into launches: one for each parallel loop nest, one for each run of other statements.

use super::{Planner, Stage, resolve};
use crate::directive::ClauseKind;
use crate::ir::{self, Access, Class, Effects, Loop, ON_DEVICE, Step, Variables};
use accscope_trace::LoopReport;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// The runs of steps that a `goto` ties together.
fn jumped_over(steps: &[Step]) -> Vec<RangeInclusive<usize>> {
    let mut spans = BTreeMap::new();
    for (at, step) in steps.iter().enumerate() {
        ir::walk(std::slice::from_ref(step), &mut |step| {
            if let Step::Label(name) | Step::Goto(name) = step {
                spans.entry(name).or_insert((at, at)).1 = at;
            }
        });
    }
    spans.into_values().filter(|(first, last)| first < last).map(|(first, last)| first..=last).collect()
}

/// Whether the step is an `if` that holds only a jump out of at most `depth` counted loops.
fn is_exit(step: &Step, depth: usize) -> bool {
    let Step::If { arms, repeats: false, .. } = step else { return false };
    let ([Step::Block(jump)], [otherwise]) = (&arms[0][..], &arms[1..]) else { return false };
    matches!(jump[..], [Step::Leave(loops)] if loops <= depth) && otherwise.is_empty()
}

/// Whether a launch may end before the step, and another start after it.
fn stands_alone(step: &Step) -> bool {
    let alone = std::slice::from_ref(step);
    let goes_out =
        |it: &Step| matches!(it, Step::Goto(to) if !ir::any(alone, |it| matches!(it, Step::Label(name) if name == to)));
    match step {
        Step::Loop(_) => !ir::leaves(alone, 0) && !ir::any(alone, goes_out),
        Step::Declare(_) => false,
        Step::Block(inner) if inner.iter().any(|step| matches!(step, Step::Declare(_))) => false,
        _ => !ir::has_jump(alone),
    }
}

impl Planner<'_> {
    /// `host_indices`: those of the loops around `steps`, which the host runs.
    pub(super) fn split(&mut self, steps: &[Step], live: &Variables, host_indices: &Variables) -> Vec<Stage> {
        let (mut stages, mut start) = (Vec::new(), 0);
        let jumped = jumped_over(steps);
        for (at, step) in steps.iter().enumerate().filter(|(at, _)| !jumped.iter().any(|span| span.contains(at))) {
            let live_after = self.liveness.before(&steps[at + 1..], live);
            let stage = match step {
                Step::Loop(inner) if self.verdicts[&inner.id].parallel => self.kernel(steps, at..at + 1, true, live),
                Step::Block(inner) if inner.iter().any(ir::calls_gangs) && stands_alone(step) => {
                    self.kernel(steps, at..at + 1, false, live)
                }
                Step::Loop(inner) if self.host_runs(inner, &live_after, host_indices) => {
                    let live = &live_after | &self.liveness.flow(&inner.body).exposed;
                    let stages = self.split(&inner.body, &live, &(host_indices | &[inner.index].into()));
                    let reason = self.verdicts[&inner.id].reason.clone();
                    let schedule = "sequential, on the host".into();
                    self.plan.reports.push(LoopReport { line: inner.line, schedule, parallel: false, reason });
                    self.plan.loops.entry(inner.id).or_default().nest = vec![inner.id];
                    Stage::HostLoop { step: at, id: inner.id, stages }
                }
                Step::If { conditions, arms, repeats: true } => {
                    let body = &arms[0];
                    let gains = ir::loops(body).iter().any(|inner| self.verdicts[&inner.id].parallel);
                    let fetched =
                        self.fetched(conditions, host_indices).filter(|_| gains && self.divisible_loop(body, 0));
                    let Some(fetched) = fetched else { continue };
                    let live = &live_after | &self.liveness.flow(std::slice::from_ref(step)).exposed;
                    Stage::HostWhile { step: at, fetched, stages: self.split(body, &live, host_indices) }
                }
                Step::If { conditions, .. } if is_exit(step, 1) => {
                    let Some(fetched) = self.fetched(conditions, host_indices) else { continue };
                    Stage::HostExit { step: at, fetched }
                }
                Step::If { conditions, arms, .. } if self.host_decides(conditions, arms, host_indices) => {
                    let arms = arms.iter().map(|arm| self.split(arm, &live_after, host_indices)).collect();
                    Stage::HostIf { step: at, arms }
                }
                _ => continue,
            };
            stages.extend(self.sequential(steps, start..at, live));
            stages.push(stage);
            start = at + 1;
        }
        stages.extend(self.sequential(steps, start..steps.len(), live));
        stages
    }

    fn sequential(&mut self, steps: &[Step], range: Range<usize>, live: &Variables) -> Option<Stage> {
        let works = ir::any(&steps[range.clone()], |step| !matches!(step, Step::Block(_) | Step::Declare(_)));
        works.then(|| self.kernel(steps, range, false, live))
    }

    fn host_reads(&self, access: &Access, host_indices: &Variables) -> bool {
        let (id, variable) = (access.variable, &self.region.variables[access.variable]);
        let is_host_scalar = access.is_whole()
            && variable.class == Class::Scalar
            && !variable.local
            && !variable.mapped
            && !variable.may_differ
            && !self.liveness.aliased.contains(&id);
        host_indices.contains(&id) || is_host_scalar && !ir::assigned(&self.region.body).contains(&id)
    }

    /// What the host must fetch from the device to work out a condition, if it can.
    fn fetched(&self, conditions: &[Step], host_indices: &Variables) -> Option<Variables> {
        let mut accesses = ir::accesses(conditions);
        accesses.retain(|access| access.writes() || !self.host_reads(access, host_indices));
        let can_fetch = |access: &&Access| {
            let variable = &self.region.variables[access.variable];
            access.is_whole()
                && !access.writes()
                && variable.class == Class::Scalar
                && !variable.local
                && !variable.aliased
                && !self.region.directive.has(ClauseKind::Async)
        };
        // A function would read the host's variable, and not a fetched value.
        let differs = |step: &Step| match step {
            Step::Call(it) => it.effects != Effects::Shown || it.name == ON_DEVICE || !accesses.is_empty(),
            _ => false,
        };
        (accesses.iter().all(can_fetch) && !ir::any(conditions, differs))
            .then(|| accesses.iter().map(|it| it.variable).collect())
    }

    /// The host takes the jumps out of a loop's body. `depth` is 1 for a counted loop.
    fn divisible_loop(&self, body: &[Step], depth: usize) -> bool {
        body.iter().all(|step| match step {
            Step::If { conditions, .. } if is_exit(step, depth) => {
                self.fetched(conditions, &Variables::new()).is_some()
            }
            _ => stands_alone(step),
        })
    }

    fn host_decides(&self, conditions: &[Step], arms: &[Vec<Step>], host_indices: &Variables) -> bool {
        self.fetched(conditions, host_indices).is_some_and(|fetched| fetched.is_empty())
            && arms.iter().flatten().all(stands_alone)
            && arms.iter().flat_map(|arm| ir::loops(arm)).any(|inner| self.verdicts[&inner.id].parallel)
    }

    /// A launch for each iteration pays when the loops inside are large: a time loop, or a sweep over planes.
    fn host_runs(&self, subject: &Loop, live_after: &Variables, host_indices: &Variables) -> bool {
        let parallel = |inner: &Loop| self.verdicts[&inner.id].parallel;
        let in_subscripts = resolve(&subject.body).iter().any(|reach| {
            reach.subscripts.iter().flatten().any(|subscript| subscript.variables().any(|id| id == subject.index))
        });
        let is_large = |inner: &&Loop| {
            let marked =
                inner.has(ClauseKind::Gang) || inner.has(ClauseKind::Independent) && !inner.has(ClauseKind::Vector);
            parallel(inner) && (marked || !in_subscripts || ir::loops(&inner.body).into_iter().any(parallel))
        };
        // The index then changes on the host alone.
        let is_hosts = || {
            let (index, all) = (subject.index, &self.region.body);
            !self.region.variables[index].mapped
                && !self.liveness.aliased.contains(&index)
                && ir::loops(all).iter().all(|other| other.index != index || other.id == subject.id)
                && ir::accesses(all).iter().all(|access| access.variable != index || !access.writes())
        };
        ir::loops(&subject.body).iter().any(is_large)
            && (!live_after.contains(&subject.index) || is_hosts())
            && self.divisible_loop(&subject.body, 1)
            && !subject.has(ClauseKind::Private)
            && !self.region.variables[subject.index].may_differ
            && self.region.variables[subject.index].class == Class::Scalar
            && !ir::assigned(&subject.body).contains(&subject.index)
            && subject.bounds.iter().all(|bound| self.host_reads(bound, host_indices))
    }
}
