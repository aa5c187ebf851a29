//! Sees through temporaries: after `p = y*w + x`, the subscript of `a[p+1]` is `y*w + x + 1`.

use crate::ir::{self, Access, Loop, LoopId, Mode, Polynomial, Step, VariableId, Variables};
use std::collections::BTreeMap;

/// An access whose subscripts hold only the indices of `sweeps` and variables that the steps never assign.
pub struct ResolvedAccess<'a> {
    pub access: &'a Access,
    pub subscripts: Vec<Option<Polynomial>>,
    /// The loops around it, outermost first.
    pub sweeps: Vec<Sweep>,
    /// Some iterations may skip it.
    pub conditional: bool,
}

/// A loop's index, with its bounds in the same terms.
#[derive(Clone)]
pub struct Sweep {
    pub id: LoopId,
    pub index: VariableId,
    pub first: Option<Polynomial>,
    pub last: Option<Polynomial>,
    pub step: Option<Polynomial>,
}

impl Sweep {
    /// The least and the greatest value.
    pub fn range(&self) -> Option<(&Polynomial, &Polynomial)> {
        let (first, last) = (self.first.as_ref()?, self.last.as_ref()?);
        Some(if self.step.as_ref()?.as_constant()? > 0 { (first, last) } else { (last, first) })
    }
}

/// Every access of `steps`, in order.
pub fn resolve(steps: &[Step]) -> Vec<ResolvedAccess<'_>> {
    // An associate name or a reference gets its value where it is declared.
    let assigned = &ir::assigned(steps) | &ir::declared(steps);
    let mut resolver =
        Resolver { assigned, values: BTreeMap::new(), sweeps: vec![], conditional: false, found: vec![] };
    resolver.steps(steps);
    resolver.found
}

fn has_goto(steps: &[Step]) -> bool {
    ir::any(steps, |step| matches!(step, Step::Goto(_)))
}

struct Resolver<'a> {
    assigned: Variables,
    values: BTreeMap<VariableId, Polynomial>,
    sweeps: Vec<Sweep>,
    conditional: bool,
    found: Vec<ResolvedAccess<'a>>,
}

impl<'a> Resolver<'a> {
    fn value(&self, polynomial: &Option<Polynomial>) -> Option<Polynomial> {
        let value = |id| {
            if self.assigned.contains(&id) { self.values.get(&id).cloned() } else { Some(Polynomial::variable(id)) }
        };
        polynomial.as_ref()?.substitute(&value)
    }

    fn forget(&mut self, steps: &[Step]) {
        let changed = ir::assigned(steps);
        self.values.retain(|id, _| !changed.contains(id));
    }

    fn access(&mut self, access: &'a Access) {
        let subscripts = access.subscripts.iter().map(|subscript| self.value(subscript)).collect();
        self.found.push(ResolvedAccess {
            access,
            subscripts,
            sweeps: self.sweeps.clone(),
            conditional: self.conditional,
        });
        if access.writes() && access.is_whole() {
            let value = if let Mode::Write(value) = &access.mode { self.value(value) } else { None };
            self.values.remove(&access.variable);
            self.values.extend(value.map(|value| (access.variable, value)));
        }
    }

    /// An arm may run any number of times, so what it assigns is unknown before it as well as after.
    fn branch(&mut self, arms: &'a [Vec<Step>]) {
        let before = std::mem::replace(&mut self.conditional, true);
        let mut jumps = false;
        for arm in arms {
            self.forget(arm);
            self.steps(arm);
            self.forget(arm);
            jumps |= ir::has_jump(arm);
        }
        self.conditional = before || jumps;
    }

    fn sweep(&mut self, inner: &'a Loop) {
        inner.bounds.iter().for_each(|access| self.access(access));
        let (first, conditional) = (self.value(&inner.first), self.conditional);
        self.forget(&inner.body);
        let (last, step) = (self.value(&inner.last), self.value(&inner.step));
        self.sweeps.push(Sweep { id: inner.id, index: inner.index, first, last, step });
        // An index that the body assigns may leave its bounds.
        self.values.remove(&inner.index);
        if !ir::assigned(&inner.body).contains(&inner.index) {
            self.values.insert(inner.index, Polynomial::variable(inner.index));
        }
        self.conditional |= ir::leaves(&inner.body, 0);
        self.steps(&inner.body);
        self.forget(&inner.body);
        self.values.remove(&inner.index);
        self.sweeps.pop();
        self.conditional = conditional || ir::leaves(&inner.body, 1) || has_goto(&inner.body);
    }

    fn steps(&mut self, steps: &'a [Step]) {
        for step in steps {
            match step {
                Step::Access(access) => self.access(access),
                Step::Block(inner) => self.steps(inner),
                Step::Branch(arms) => self.branch(arms),
                Step::If { conditions, arms, repeats } => {
                    if *repeats {
                        self.forget(std::slice::from_ref(step));
                    }
                    self.steps(conditions);
                    self.branch(arms);
                }
                Step::Loop(inner) => self.sweep(inner),
                Step::Label(_) => self.values.retain(|id, _| self.sweeps.iter().any(|sweep| sweep.index == *id)),
                Step::Leave(_) => self.conditional = true,
                Step::Declare(_) | Step::Call(_) | Step::Goto(_) | Step::Uncounted | Step::Obstacle(_) => {}
            }
        }
    }
}
