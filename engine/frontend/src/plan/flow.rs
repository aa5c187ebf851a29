//! Which scalars a stretch of code reads before it sets them, and which may still be read after it.

use crate::directive::{ClauseKind, Kind, Spelling};
use crate::ir::{self, Access, Loop, Mode, Region, Step, Variables};
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub(super) struct Flow {
    /// May be read while they still hold the value from before.
    pub exposed: Variables,
    /// Set on every path that takes no jump.
    pub written: Variables,
}

pub(super) struct Liveness<'a> {
    region: &'a Region,
    /// A `goto` counts as reading these.
    at_labels: BTreeMap<&'a str, Variables>,
    /// Other names reach these, so they are always live.
    pub aliased: Variables,
    pub at_end: Variables,
}

/// The variables of a loop's `private` clauses.
pub(super) fn private_in(region: &Region, inner: &Loop) -> Variables {
    let clauses = inner.directive.iter().flat_map(|directive| directive.variables(ClauseKind::Private));
    clauses.filter_map(|variable| region.named(variable, &inner.body)).collect()
}

impl Flow {
    fn read(&mut self, variables: impl IntoIterator<Item = ir::VariableId>) {
        self.exposed.extend(variables.into_iter().filter(|id| !self.written.contains(id)));
    }

    fn access(&mut self, access: &Access) {
        match access.mode {
            Mode::Write(_) if access.is_whole() => self.written.extend([access.variable]),
            _ => self.read([access.variable]),
        }
    }

    fn branch(&mut self, liveness: &Liveness, arms: &[Vec<Step>]) {
        let arms: Vec<_> = arms.iter().map(|arm| liveness.flow(arm)).collect();
        self.read(arms.iter().flat_map(|arm| arm.exposed.iter().copied()));
        self.written.extend(arms.into_iter().map(|arm| arm.written).reduce(|a, b| &a & &b).unwrap_or_default());
    }

    fn step(&mut self, liveness: &Liveness, step: &Step) {
        match step {
            Step::Access(access) => self.access(access),
            Step::Declare(id) => self.written.extend([*id]),
            Step::Block(steps) => steps.iter().for_each(|step| self.step(liveness, step)),
            Step::Branch(arms) => self.branch(liveness, arms),
            Step::If { conditions, arms, .. } => {
                conditions.iter().for_each(|step| self.step(liveness, step));
                self.branch(liveness, arms);
            }
            Step::Loop(inner) => {
                self.read(inner.bounds.iter().map(|access| access.variable));
                self.written.insert(inner.index);
                self.read(&liveness.flow(&inner.body).exposed - &private_in(liveness.region, inner));
            }
            Step::Goto(label) => self.read(liveness.at_labels.get(label.as_str()).into_iter().flatten().copied()),
            Step::Call(_) | Step::Leave(_) | Step::Label(_) | Step::Uncounted | Step::Obstacle(_) => {}
        }
    }
}

impl<'a> Liveness<'a> {
    pub fn of(region: &'a Region) -> Liveness<'a> {
        let aliased = region.aliased_scalars();
        let mut liveness =
            Liveness { region, at_labels: BTreeMap::new(), at_end: &live_at_end(region) | &aliased, aliased };
        while ir::any(&region.body, |step| matches!(step, Step::Goto(_))) {
            let mut at_labels = liveness.at_labels.clone();
            liveness.find_labels(&region.body, &liveness.at_end, &mut at_labels);
            if at_labels == std::mem::replace(&mut liveness.at_labels, at_labels.clone()) {
                break;
            }
        }
        liveness
    }

    fn find_labels(&self, steps: &'a [Step], after: &Variables, at_labels: &mut BTreeMap<&'a str, Variables>) {
        self.visit(steps, after, &mut |step, live| match step {
            Step::Label(label) => at_labels.entry(label).or_default().extend(live),
            Step::Loop(inner) => self.find_labels(&inner.body, &self.after_iteration(inner, live), at_labels),
            _ => {}
        });
    }

    pub fn flow(&self, steps: &[Step]) -> Flow {
        let mut flow = Flow::default();
        steps.iter().for_each(|step| flow.step(self, step));
        flow
    }

    pub fn before(&self, steps: &[Step], after: &Variables) -> Variables {
        let flow = self.flow(steps);
        // A jump may pass what overwrites a value.
        let killed = if ir::has_jump(steps) { Variables::new() } else { &flow.written - &self.aliased };
        &flow.exposed | &(after - &killed)
    }

    /// C reads a loop's header again after each iteration.
    pub fn after_iteration(&self, subject: &Loop, after_loop: &Variables) -> Variables {
        let header = subject.bounds.iter().map(|it| it.variable).chain([subject.index]);
        let header = Variables::from_iter(header.filter(|_| self.region.spelling == Spelling::C));
        &(after_loop | &self.flow(&subject.body).exposed) | &header
    }

    /// The outer loops of `steps`, each with what may be read after it.
    pub fn after_loops<'s>(&self, steps: &'s [Step], after: &Variables) -> Vec<(&'s Loop, Variables)> {
        let mut found = Vec::new();
        self.visit(steps, after, &mut |step, live| {
            if let Step::Loop(inner) = step {
                found.push((&**inner, live.clone()));
            }
        });
        found
    }

    /// Visits the steps that no counted loop holds, last first, each with what may be read after it.
    fn visit<'s>(&self, steps: &'s [Step], after: &Variables, visit: &mut dyn FnMut(&'s Step, &Variables)) {
        let mut live = after.clone();
        for step in steps.iter().rev() {
            let alone = std::slice::from_ref(step);
            // A jump out of the step may land after any of the steps around it.
            let inside = if ir::has_jump(alone) { &live | after } else { live.clone() };
            match step {
                Step::Block(inner) => self.visit(inner, &inside, visit),
                Step::If { arms, repeats: false, .. } => arms.iter().for_each(|arm| self.visit(arm, &inside, visit)),
                // An arm may be the body of a loop, which runs again.
                Step::Branch(arms) | Step::If { arms, .. } => {
                    let again = &inside | &self.flow(alone).exposed;
                    arms.iter().for_each(|arm| self.visit(arm, &again, visit));
                }
                _ => visit(step, &inside),
            }
            live = self.before(alone, &inside);
        }
    }
}

/// Only `kernels` hands back the scalars that no clause names. A variable that is nothing but a loop's index is private,
/// in Fortran always and in C under a directive, unless it tells how far the loop came before a jump left it.
fn live_at_end(region: &Region) -> Variables {
    let is_private =
        |inner: &Loop| inner.directive.is_some() || region.spelling == Spelling::Fortran && !ir::leaves(&inner.body, 0);
    let (private, others): (Vec<_>, Vec<_>) = ir::loops(&region.body).into_iter().partition(|it| is_private(it));
    let written = ir::accesses(&region.body).into_iter().filter(|it| it.writes()).map(|it| it.variable);
    let others: Variables = others.iter().map(|it| it.index).chain(written).collect();
    let indices = &private.iter().map(|it| it.index).collect::<Variables>() - &others;
    let is_live = |variable: &ir::Variable| match region.directive.kind.compute() {
        None => variable.live_after || variable.mapped && !variable.local,
        Some(kind) => !variable.local && (variable.mapped || kind == Kind::Kernels && variable.live_after),
    };
    (0..region.variables.len()).filter(|id| is_live(&region.variables[*id]) && !indices.contains(id)).collect()
}
