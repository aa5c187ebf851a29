//! Data with no clause: which way it is copied, and which of its elements the region uses.
//!
//! What is only read is `copyin`. Whether the rest is wholly overwritten, and how far a pointer's subscripts reach,
//! depends on values that only the running program has, so the runtime gets the subscripts as a [`Footprint`].

use super::subscripts::{ResolvedAccess, Sweep, resolve};
use crate::directive::{ClauseKind, Kind, Spelling};
use crate::ir::{self, Access, Class, Effects, Loop, Mode, Polynomial, Region, Step, VariableId, Variables};
use accscope_abi::{Action, Factor, Footprint, Formula, Reference};

/// What a language knows of the host's side of a construct.
pub trait Host {
    /// Whether the host has the value that the device would read, and can safely evaluate it.
    fn holds(&self, id: VariableId) -> bool;
    /// A loop's first value, last value and step as host code, where it can safely evaluate them.
    fn limits(&self, subject: &Loop) -> [Option<String>; 3];
    /// Whether a pointer's target has a clause, or is mapped by itself. `is_plain`: its extent can be inferred.
    fn maps_target(&self, pointer: VariableId, is_plain: bool) -> bool;
}

/// What the host must evaluate for a footprint.
pub enum Value {
    Variable(VariableId),
    Code(String),
}

/// The data in question.
pub struct Subject<'a> {
    pub id: VariableId,
    /// How many leading subscripts follow a pointer with no extent.
    pub inferred: usize,
    /// How many subscripts are the variable's own.
    pub rank: usize,
    /// Its bytes are written under the name of a member, or through an address that the region takes.
    pub is_written_otherwise: bool,
    /// An assignment to an element sets all of its bytes, and reads none.
    pub has_plain_elements: bool,
    /// Whether these are known to be the first and last subscript of a dimension, counted as written.
    pub spans: &'a dyn Fn(usize, &str, &str) -> bool,
}

pub struct Decision {
    /// The runtime may still turn `Copy` into `CopyOut`.
    pub action: Action,
    /// For reports: also `CopyOut`, where that is clear already.
    pub shown: Action,
    pub footprint: Option<Footprint>,
    pub values: Vec<Value>,
    /// For each inferred subscript, its least and greatest value and their count, where one formula says it.
    pub sections: Vec<Option<[String; 3]>>,
}

pub struct Usage<'a> {
    region: &'a Region,
    host: &'a dyn Host,
    /// A limit that is no polynomial is a variable here, numbered after the region's own.
    reaches: Vec<ResolvedAccess<'a>>,
    limits: Vec<(String, &'a Loop)>,
    /// Accesses through pointers that have no operand, so that the runtime cannot see what they overlap.
    strays: Vec<&'a Access>,
    effects: Vec<Effects>,
    /// The scalars on the device that a pointer may change there.
    unsteady: Variables,
}

impl<'a> Usage<'a> {
    pub fn new(region: &'a Region, host: &'a dyn Host) -> Usage<'a> {
        let (assigned, mut effects) = (ir::assigned(&region.body), Vec::new());
        ir::walk(&region.body, &mut |step| {
            effects.extend(if let Step::Call(call) = step { Some(call.effects) } else { None })
        });
        let (mut reaches, mut limits) = (resolve(&region.body), Vec::new());
        let mut unsteady = region.aliased_scalars();
        let in_kernels = region.directive.kind.compute() == Some(Kind::Kernels);
        unsteady.retain(|&id| in_kernels || region.variables[id].mapped);
        let has_goto = ir::any(&region.body, |step| matches!(step, Step::Goto(_)));
        for subject in ir::loops(&region.body) {
            let is_fixed = |it: &Access| {
                it.is_whole()
                    && !assigned.contains(&it.variable)
                    && !unsteady.contains(&it.variable)
                    && host.holds(it.variable)
            };
            let code = if subject.bounds.iter().all(is_fixed) { host.limits(subject) } else { Default::default() };
            let stand_ins = code.map(|code| {
                limits.push((code?, subject));
                Some(Polynomial::variable(region.variables.len() + limits.len() - 1))
            });
            let is_steady = !ir::assigned(&subject.body).contains(&subject.index);
            for sweep in reaches.iter_mut().flat_map(|reach| &mut reach.sweeps).filter(|it| it.id == subject.id) {
                for (limit, stand_in) in
                    [&mut sweep.first, &mut sweep.last, &mut sweep.step].into_iter().zip(&stand_ins)
                {
                    *limit = limit.take().or(stand_in.clone()).filter(|_| is_steady);
                }
            }
        }
        reaches.iter_mut().for_each(|reach| reach.conditional |= has_goto);
        let mut usage = Usage { region, host, reaches, limits, strays: Vec::new(), effects, unsteady };
        let is_unmapped = |id: &VariableId| {
            let is_plain = || usage.of(*id).all(|it| usage.reference(it, 0..1, &mut Vec::new()).is_some());
            let variable = &region.variables[*id];
            variable.class == Class::Pointer
                && (variable.local || assigned.contains(id) || !host.maps_target(*id, is_plain()))
        };
        let unmapped: Variables = (0..region.variables.len()).filter(is_unmapped).collect();
        let is_stray = |it: &&Access| it.indirect.is_some() || !it.is_whole() && unmapped.contains(&it.variable);
        usage.strays = usage.reaches.iter().map(|reach| reach.access).filter(is_stray).collect();
        usage
    }

    fn of(&self, id: VariableId) -> impl Iterator<Item = &ResolvedAccess<'a>> {
        self.reaches.iter().filter(move |reach| reach.access.variable == id)
    }

    /// Whether something with no operand may write the variable's bytes, or else read them.
    fn is_reached_unseen(&self, id: VariableId, by_writing: bool) -> bool {
        let reaches = |effects: &Effects| *effects == Effects::Any || *effects == Effects::ReadsAny && !by_writing;
        let has_call = self.effects.iter().any(reaches);
        // A pointer of the region's own may have been taken from anything.
        let meets = |own: &Access, stray: &Access| {
            self.region.variables[stray.variable].local || stray.variable != id && self.region.may_overlap(own, stray)
        };
        self.of(id).map(|reach| reach.access).any(|own| {
            has_call && self.region.calls_may_reach(own)
                || self.strays.iter().any(|stray| (stray.writes() || !by_writing) && meets(own, stray))
        })
    }

    /// `Copy` or `CopyIn`, for the part of a variable that lies below these members.
    pub fn direction(&self, id: VariableId, members: &str) -> Action {
        let is_written = self.of(id).any(|reach| reach.access.writes() && reach.access.touches(id, members));
        if is_written || self.is_reached_unseen(id, true) { Action::Copy } else { Action::CopyIn }
    }

    /// The access with these of its subscripts. `values` gathers the variables that the formulas refer to.
    fn reference(
        &self,
        reach: &ResolvedAccess,
        subscripts: impl Iterator<Item = usize>,
        values: &mut Vec<VariableId>,
    ) -> Option<Reference> {
        let mut indices = Vec::new();
        let mut formula = |polynomial: &Option<Polynomial>, indices: &[VariableId]| {
            let mut factor = |&id: &VariableId| match indices.iter().position(|&index| index == id) {
                Some(depth) => Some(Factor::Index(depth)),
                None if reach.sweeps.iter().any(|sweep| sweep.index == id) => None,
                None if id < self.region.variables.len() && !self.host.holds(id) => None,
                None => {
                    values.extend((!values.contains(&id)).then_some(id));
                    values.iter().position(|&known| known == id).map(Factor::Value)
                }
            };
            let polynomial = polynomial.as_ref().filter(|it| indices.iter().all(|&index| it.split(index).is_some()))?;
            let terms = polynomial
                .terms()
                .map(|(factors, times)| Some((times, factors.iter().map(&mut factor).collect::<Option<_>>()?)));
            terms.collect::<Option<_>>().map(Formula)
        };
        let mut loops = Vec::new();
        for sweep in &reach.sweeps {
            if let [Some(first), Some(last), Some(step)] =
                [&sweep.first, &sweep.last, &sweep.step].map(|it| formula(it, &indices))
                && first.degree().max(last.degree()) <= 1
                && step.degree() == 0
            {
                loops.push([first, last, step]);
                indices.push(sweep.index);
            }
        }
        let subscripts =
            subscripts.map(|at| formula(reach.subscripts.get(at)?, &indices)).collect::<Option<Vec<_>>>()?;
        // As with NVIDIA's compilers, the host's value gives the extent even if a pointer could change it.
        let is_steady = values.iter().all(|id| !self.unsteady.contains(id));
        let is_certain = !reach.conditional && loops.len() == reach.sweeps.len() && is_steady;
        let writes = reach.access.writes();
        Some(Reference { loops, subscripts, is_certain, writes, overwrites: false }).filter(Reference::has_corners)
    }

    /// The certain writes of whole elements that come before any read of an old value.
    fn overwriting(&self, subject: &Subject) -> Vec<&ResolvedAccess<'a>> {
        let (region, mut writes) = (self.region, Vec::<&ResolvedAccess>::new());
        let directives = ir::loops(&region.body).into_iter().filter_map(|it| it.directive.as_ref());
        let clauses = directives.chain([&region.directive]).flat_map(|it| &it.clauses);
        let mut copies = clauses
            .filter(|it| matches!(it.kind, ClauseKind::Private | ClauseKind::Reduction))
            .flat_map(|it| &it.variables);
        let has_copies = copies.any(|it| it.root() == region.variables[subject.id].name);
        if !subject.has_plain_elements
            || subject.is_written_otherwise
            || has_copies
            || self.is_reached_unseen(subject.id, false)
        {
            return writes;
        }
        let loops = |reach: &ResolvedAccess| Vec::from_iter(reach.sweeps.iter().map(|sweep| sweep.id));
        for reach in self.of(subject.id) {
            let is_set = |write: &&ResolvedAccess| {
                write.subscripts == reach.subscripts && loops(reach).starts_with(&loops(write))
            };
            let is_plain = reach.access.members.is_empty()
                && reach.access.indirect.is_none()
                && reach.subscripts.iter().all(Option::is_some);
            match reach.access.mode {
                Mode::Write(_) if is_plain => writes.extend((!reach.conditional).then_some(reach)),
                _ if is_plain && writes.iter().any(is_set) => {}
                _ => {
                    writes.retain(|write| loops(reach).first().is_none_or(|outer| !loops(write).contains(outer)));
                    break;
                }
            }
        }
        writes
    }

    /// `None` if an extent is wanted and the subscripts do not give one.
    pub fn decide(&self, subject: &Subject) -> Option<Decision> {
        let order = |count: usize| match self.region.spelling {
            Spelling::C => Vec::from_iter(0..count),
            Spelling::Fortran => Vec::from_iter((0..subject.rank).rev().take(count)),
        };
        let is_hidden = subject.is_written_otherwise || self.is_reached_unseen(subject.id, true);
        let (mut footprint, mut values) =
            (Footprint { inferred: subject.inferred, references: Vec::new() }, Vec::new());
        // A pointer that is only tested needs nothing mapped, but one that is passed on needs an unknown amount.
        let goes_nowhere = self.strays.iter().all(|it| it.variable == subject.id)
            && self.effects.iter().all(|&it| it == Effects::Shown);
        let is_tested = |it: &&ResolvedAccess| {
            it.subscripts.len() < subject.inferred
                && !it.access.writes()
                && goes_nowhere
                && !subject.is_written_otherwise
        };
        let reaches: Vec<_> = self.of(subject.id).filter(|it| subject.inferred > 0 && !is_tested(it)).collect();
        for reach in &reaches {
            let reference = self.reference(reach, order(subject.inferred).into_iter(), &mut values)?;
            footprint.add(Reference { writes: reference.writes || is_hidden, ..reference });
        }
        let action = if is_hidden { Action::Copy } else { self.direction(subject.id, "") };
        let mut shown = action;
        for write in self.overwriting(subject) {
            let reference = self.reference(write, order(write.subscripts.len()).into_iter(), &mut values);
            let Some(reference) = reference.filter(|it| it.is_certain) else { continue };
            footprint.references.push(Reference { overwrites: true, ..reference });
            if self.clearly_covers(subject, write, &reaches) == Some(true) {
                shown = Action::CopyOut;
            }
        }
        let limit = |id: VariableId| id.checked_sub(self.region.variables.len()).map(|at| &self.limits[at]);
        let read: Variables =
            values.iter().filter_map(|&id| limit(id)).flat_map(|it| &it.1.bounds).map(|it| it.variable).collect();
        let values = values
            .into_iter()
            .chain(read)
            .map(|id| limit(id).map_or(Value::Variable(id), |it| Value::Code(it.0.clone())));
        let footprint = Some(footprint).filter(|it| it.inferred > 0 || !it.references.is_empty());
        let values = values.filter(|_| footprint.is_some()).collect();
        let sections = order(subject.inferred).into_iter().map(|at| self.section(&reaches, at)).collect();
        Some(Decision { action, shown, footprint, values, sections })
    }

    fn spell(&self, polynomial: &Polynomial) -> Option<String> {
        let name = |id: VariableId| self.region.variables.get(id).map(|it| it.name.clone());
        polynomial.spell(&|id| name(id).or_else(|| Some(self.limits[id - self.region.variables.len()].0.clone())))
    }

    fn clearly_covers(&self, subject: &Subject, write: &ResolvedAccess, others: &[&ResolvedAccess]) -> Option<bool> {
        let one = Polynomial::constant(1);
        let count = |sweep: &Sweep| sweep.last.as_ref()?.minus(sweep.first.as_ref()?)?.plus(&one);
        let sweeps = || write.sweeps.iter().rev().filter(|sweep| sweep.step.as_ref() == Some(&one));
        if let (1, [Some(subscript)]) = (subject.inferred, &write.subscripts[..]) {
            let is_alike = |it: &&ResolvedAccess| {
                it.subscripts == write.subscripts
                    && it.sweeps.last().map(|it| it.id) == write.sweeps.last().map(|it| it.id)
            };
            let dense = |stride: Polynomial, sweep: &Sweep| {
                (subscript.split(sweep.index)?.0 == stride).then(|| stride.times(&count(sweep)?))?
            };
            return Some(
                sweeps().count() == write.sweeps.len()
                    && others.iter().all(is_alike)
                    && sweeps().try_fold(one.clone(), dense).is_some(),
            );
        }
        let mut unused: Vec<_> = sweeps().collect();
        for (dimension, subscript) in write.subscripts.iter().enumerate() {
            let sweep = unused.remove(unused.iter().position(|it| *subscript == Some(Polynomial::variable(it.index)))?);
            (subject.spans)(dimension, &self.spell(sweep.first.as_ref()?)?, &self.spell(sweep.last.as_ref()?)?)
                .then_some(())?;
        }
        Some(subject.inferred == 0)
    }

    fn section(&self, reaches: &[&ResolvedAccess], at: usize) -> Option<[String; 3]> {
        let mut ranges =
            reaches.iter().map(|reach| super::extremes(reach.subscripts.get(at)?.as_ref()?, &reach.sweeps));
        let (low, high) = ranges.next()?.and_then(|first| {
            ranges.try_fold(first, |(low, high), other| {
                let (other_low, other_high) = other?;
                let low = if other_low.minus(&low)?.sign()? < 0 { other_low } else { low };
                Some((low, if other_high.minus(&high)?.sign()? > 0 { other_high } else { high }))
            })
        })?;
        Some([self.spell(&low)?, self.spell(&high)?, self.spell(&high.minus(&low)?.plus(&Polynomial::constant(1))?)?])
    }
}
