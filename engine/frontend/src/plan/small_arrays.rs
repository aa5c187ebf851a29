//! Which of a thread's own arrays can move to registers with nothing lost. The checker cannot see registers, so each
//! access must be shown to be within bounds, and each element to be set before it is read.

use super::flow::private_in;
use crate::directive::ClauseKind;
use crate::ir::{self, Access, Class, Loop, Mode, Polynomial, Region, Step, VariableId, Variables};
use std::collections::{BTreeMap, BTreeSet};

pub(super) const MOST_ITERATIONS: i64 = 8;
const MOST_STEPS: usize = 200_000;

#[derive(Default)]
pub(super) struct SmallArrays {
    pub sound: Variables,
    /// These may have a defect, which the checker finds only in loops that stay as they are.
    pub doubtful: Variables,
}

/// Follows short loops one iteration at a time.
struct Follower<'a> {
    region: &'a Region,
    own: Variables,
    indices: BTreeMap<VariableId, i64>,
    set: BTreeSet<(VariableId, Vec<i64>)>,
    read_unset: Variables,
    out_of_bounds: Variables,
    /// A subscript that varies keeps these in memory.
    varying: Variables,
    steps: usize,
}

impl SmallArrays {
    pub fn of(region: &Region) -> SmallArrays {
        let named = region.directive.variables(ClauseKind::Private).filter_map(|it| region.named(it, &region.body));
        let private =
            Variables::from_iter(named.chain(ir::loops(&region.body).iter().flat_map(|it| private_in(region, it))));
        let is_routine = region.directive.kind.compute().is_none();
        let is_own = |id: &VariableId| {
            let variable = &region.variables[*id];
            let is_routines = is_routine && !variable.global && !variable.bounds.is_empty();
            variable.class == Class::Array
                && (variable.local && !variable.global || is_routines || private.contains(id))
        };
        let own = Variables::from_iter((0..region.variables.len()).filter(is_own));
        if own.is_empty() || ir::any(&region.body, |it| matches!(it, Step::Goto(_))) {
            return SmallArrays::default();
        }
        let (indices, set, read_unset, out_of_bounds, varying, steps) = Default::default();
        let mut follower = Follower { region, own, indices, set, read_unset, out_of_bounds, varying, steps };
        follower.follow(&region.body);
        if follower.steps > MOST_STEPS {
            return SmallArrays::default();
        }
        let Follower { own, read_unset, out_of_bounds, varying, .. } = follower;
        let doubtful = &(&read_unset - &varying) | &out_of_bounds;
        SmallArrays { sound: &(&own - &doubtful) - &varying, doubtful }
    }
}

impl Follower<'_> {
    fn value(&self, polynomial: &Option<Polynomial>) -> Option<i64> {
        polynomial.as_ref()?.substitute(&|id| self.indices.get(&id).copied().map(Polynomial::constant))?.as_constant()
    }

    fn follow(&mut self, steps: &[Step]) {
        for step in steps {
            self.steps += 1;
            match step {
                _ if self.steps > MOST_STEPS => return,
                Step::Access(access) if self.own.contains(&access.variable) => self.access(access),
                Step::Declare(id) => self.set.retain(|it| it.0 != *id),
                Step::Block(inner) => self.follow(inner),
                Step::Branch(arms) => self.branch(arms),
                Step::If { conditions, arms, .. } => {
                    self.follow(conditions);
                    self.branch(arms)
                }
                Step::Loop(subject) => self.repeat(subject),
                _ => {}
            }
        }
    }

    fn branch(&mut self, arms: &[Vec<Step>]) {
        let before = self.set.clone();
        let after = arms.iter().map(|arm| {
            self.set.clone_from(&before);
            self.follow(arm);
            // A jump may skip the arm's later steps.
            if ir::has_jump(arm) { before.clone() } else { std::mem::take(&mut self.set) }
        });
        self.set = after.reduce(|all, next| &all & &next).unwrap_or(before);
    }

    fn repeat(&mut self, subject: &Loop) {
        self.follow(&Vec::from_iter(subject.bounds.iter().cloned().map(Step::Access)));
        let (values, private) = (self.iterations(subject), private_in(self.region, subject));
        let is_certain = values.is_some() && !ir::has_jump(&subject.body);
        for value in values.map_or(vec![None], |values| values.into_iter().map(Some).collect()) {
            self.set.retain(|it| !private.contains(&it.0));
            let before = (!is_certain).then(|| self.set.clone());
            self.indices.extend(value.map(|value| (subject.index, value)));
            self.follow(&subject.body);
            self.indices.remove(&subject.index);
            if let Some(before) = before {
                self.set = before;
            }
        }
    }

    /// The index's values, if they are few and known.
    fn iterations(&self, subject: &Loop) -> Option<Vec<i64>> {
        let [first, last, step] = [&subject.first, &subject.last, &subject.step].map(|it| self.value(it));
        let (first, step) = (first?, step?);
        let count = last?.checked_sub(first)?.checked_add(step)?.checked_div(step)?;
        (count <= MOST_ITERATIONS && !ir::assigned(&subject.body).contains(&subject.index))
            .then(|| (0..count).map(|number| first + number * step).collect())
    }

    fn access(&mut self, access: &Access) {
        let (id, bounds) = (access.variable, &self.region.variables[access.variable].bounds);
        if bounds.is_empty() || access.subscripts.len() != bounds.len() || !access.members.is_empty() {
            self.out_of_bounds.insert(id);
            return;
        }
        let subscripts = Vec::from_iter(access.subscripts.iter().map(|it| self.value(it)));
        if subscripts.iter().zip(bounds).any(|(at, (lower, upper))| at.is_some_and(|at| at < *lower || at > *upper)) {
            self.out_of_bounds.insert(id);
        }
        match subscripts.into_iter().collect::<Option<Vec<_>>>() {
            None => drop(self.varying.insert(id)),
            Some(element) if matches!(access.mode, Mode::Write(_)) => drop(self.set.insert((id, element))),
            Some(element) => self.read_unset.extend((!self.set.contains(&(id, element))).then_some(id)),
        }
    }
}
