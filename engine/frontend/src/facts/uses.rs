//! What a whole function does with each of its variables: where it sets and reads them, and where their addresses go.

use super::effects::Mark;
use super::gimple::{Base, Body, Expression, Name, Operand, Operation, Part, Reference};
use super::library::{ALLOCATORS, STORING_ALLOCATORS, STRING_FUNCTIONS};
use super::{Facts, Function, Kind, Static};
use crate::polynomial::Polynomial;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::ops::Range;

const DEEPEST_DEFINITION: usize = 12;

/// Places among the function's statements, in order.
#[derive(Default)]
struct Use {
    reads: Vec<usize>,
    /// Of the whole variable.
    writes: Vec<usize>,
    partial_writes: Vec<usize>,
    addressed: Vec<usize>,
    /// A pointer's value, or one worked out from it, is stored or passed on.
    copied: Vec<usize>,
    /// The statements before which its value may still be read, once that has been asked.
    live: OnceCell<FxHashSet<usize>>,
}

#[derive(Default)]
pub struct Uses<'a> {
    of: FxHashMap<Name<'a>, Use>,
    /// The statements that only an exception reaches.
    handlers: FxHashSet<usize>,
    /// The jumps: where each lands, and where from.
    jumps: Vec<(usize, usize)>,
    /// The same by where they land.
    arrivals: FxHashMap<usize, Vec<usize>>,
}

fn any_outside(places: &[usize], extent: &Range<usize>) -> bool {
    [places.first(), places.last()].into_iter().flatten().any(|at| !extent.contains(at))
}

impl<'a> Uses<'a> {
    pub(super) fn gather(body: &Body<'a>) -> Uses<'a> {
        let (mut uses, mut sources, mut is_question) =
            (Uses::default(), FxHashMap::<Name, Vec<Name>>::default(), false);
        let mut is_clause = false;
        for (at, statement) in body.statements.iter().enumerate() {
            let (target, operands) = match &statement.operation {
                Operation::Marker(word, None) => {
                    is_clause = Mark::Clause.starts(word);
                    is_question = Mark::Question.starts(word) || Mark::Lambda.starts(word);
                    continue;
                }
                _ if is_question => continue,
                Operation::Assign(target, value) => (Some(target), value.operands()),
                Operation::Call { result, arguments, callee } => {
                    uses.of.entry(*callee).or_default().reads.push(at);
                    (result.as_ref(), arguments.iter().collect())
                }
                Operation::Jump(operands, _) => (None, operands.iter().collect()),
                Operation::Return(operand) | Operation::Marker(_, operand) => (None, operand.iter().collect()),
                Operation::Unknown(names) => {
                    for name in names {
                        let own = uses.of.entry(*name).or_default();
                        [&mut own.reads, &mut own.addressed, &mut own.copied]
                            .into_iter()
                            .for_each(|list| list.push(at));
                    }
                    continue;
                }
                Operation::Label(_) | Operation::Idle => continue,
            };
            operands.iter().for_each(|operand| uses.operand(operand, at, is_clause));
            target.into_iter().for_each(|target| {
                uses.reference(target, at, is_clause, |own| {
                    if target.parts.is_empty() { &mut own.writes } else { &mut own.partial_writes }
                })
            });
            let pointer = |operand: &&Operand<'a>| match operand {
                Operand::Address(Reference { base: Base::Target { pointer, .. }, .. }) => pointer.as_name(),
                _ => operand.as_name(),
            };
            let origins: Vec<Name> = operands
                .iter()
                .filter_map(pointer)
                .flat_map(|name| sources.get(&name).cloned().unwrap_or(vec![name]))
                .collect();
            let origins = Vec::from_iter(FxHashSet::from_iter(origins));
            let keeps_nothing = match &statement.operation {
                Operation::Call { callee, .. } => STRING_FUNCTIONS
                    .iter()
                    .any(|(name, _)| callee.spelled.trim_start_matches("__builtin_") == *name && target.is_none()),
                Operation::Assign(..) => target
                    .and_then(Reference::as_name)
                    .filter(Name::is_temporary)
                    .inspect(|temporary| sources.extend((!origins.is_empty()).then(|| (*temporary, origins.clone()))))
                    .is_some(),
                _ => true,
            };
            for origin in origins.into_iter().filter(|_| !keeps_nothing) {
                uses.of.entry(origin).or_default().copied.push(at);
            }
        }
        let (mut pending, count) = (vec![0], body.statements.len());
        uses.handlers = (0..count).collect();
        while let Some(at) = pending.pop() {
            pending.extend(uses.handlers.remove(&at).then(|| body.successors(at)).into_iter().flatten());
        }
        uses.jumps = (0..count)
            .flat_map(|at| body.successors(at).into_iter().filter(move |&to| to != at + 1).map(move |to| (to, at)))
            .collect();
        uses.jumps.iter().for_each(|&(to, from)| uses.arrivals.entry(to).or_default().push(from));
        uses
    }

    fn operand(&mut self, operand: &Operand<'a>, at: usize, is_clause: bool) {
        match operand {
            Operand::Address(reference) if !is_clause => {
                self.reference(reference, at, is_clause, |own| &mut own.addressed)
            }
            Operand::Address(reference) | Operand::Contents(reference) => {
                self.reference(reference, at, is_clause, |own| &mut own.reads)
            }
            Operand::Integer(_) | Operand::Literal => {}
        }
    }

    fn reference(
        &mut self,
        reference: &Reference<'a>,
        at: usize,
        is_clause: bool,
        list: impl Fn(&mut Use) -> &mut Vec<usize>,
    ) {
        match &reference.base {
            Base::Name(name) => list(self.of.entry(*name).or_default()).push(at),
            Base::Target { pointer, .. } => self.operand(pointer, at, is_clause),
            Base::String => {}
        }
        for part in &reference.parts {
            if let Part::Index(index) = part {
                self.operand(index, at, is_clause);
            }
        }
    }

    /// Whether its address is taken outside `extent`.
    pub fn is_addressed(&self, name: Name<'a>, extent: &Range<usize>) -> bool {
        self.of.get(&name).is_some_and(|own| any_outside(&own.addressed, extent))
    }

    /// Whether another pointer may get its value from this one, outside `extent`.
    pub fn is_copied(&self, name: Name<'a>, extent: &Range<usize>) -> bool {
        self.of.get(&name).is_some_and(|own| any_outside(&own.copied, extent))
    }

    pub fn is_steady(&self, name: Name<'a>) -> bool {
        self.of.get(&name).is_none_or(|own| own.changes() == 0)
    }

    pub fn is_set_once(&self, name: Name<'a>) -> bool {
        self.of.get(&name).is_none_or(|own| own.changes() <= 1)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = Name<'a>> {
        self.of.keys().copied()
    }
}

impl Use {
    fn changes(&self) -> usize {
        self.writes.len() + self.partial_writes.len() + self.addressed.len()
    }
}

impl<'a> Facts<'a> {
    pub(super) fn survey_statics(&self) -> FxHashMap<Name<'a>, Static> {
        let mut all = FxHashMap::<_, Static>::default();
        for function in &self.functions {
            let statics = Vec::from_iter(function.uses.of.iter().filter(|(name, _)| function.is_static(**name)));
            let callees = statics.iter().filter_map(|(name, calls)| Some((self.callee(**name)?, &calls.reads)));
            let is_leaf = |callee: &Function| callee.uses.names().all(|it| !self.is_function(it));
            let callees = Vec::from_iter(callees.map(|(callee, calls)| (callee, is_leaf(callee), calls)));
            let is_indirect = |&at: &usize| matches!(function.body.statements[at].operation, Operation::Call { callee, .. } if !function.is_static(callee));
            let indirect = Vec::from_iter((0..function.body.statements.len()).filter(is_indirect));
            for (name, own) in statics.iter().filter(|(name, _)| !self.is_function(**name)) {
                let setters = callees.iter().filter(|(callee, is_leaf, _)| !is_leaf || !callee.uses.is_steady(**name));
                let mut starts = setters
                    .flat_map(|(.., calls)| *calls)
                    .chain(&indirect)
                    .map(|at| at + 1)
                    .chain([0])
                    .chain(function.uses.handlers.iter().copied());
                let known = all.entry(**name).or_default();
                known.is_addressed |= !own.addressed.is_empty();
                known.is_passed_on = known.is_passed_on || starts.any(|at| function.live(own).contains(&at));
            }
        }
        all
    }
}

impl<'a> Function<'a> {
    /// Whether the function may read the value that a variable has at the end of `extent`.
    pub fn is_live_after(&self, name: Name<'a>, extent: &Range<usize>) -> bool {
        let uses = &self.uses;
        let Some(own) = uses.of.get(&name) else { return false };
        // An exception may pass the statements that overwrite it.
        let is_live_there = |at: &usize| *at == extent.end || uses.handlers.contains(at) && *at > extent.end;
        uses.is_addressed(name, extent) || self.live(own).iter().any(is_live_there)
    }

    /// Goes back from each read as far as the writes.
    fn live<'u>(&self, own: &'u Use) -> &'u FxHashSet<usize> {
        own.live.get_or_init(|| {
            let (mut pending, mut live) = ([&own.reads[..], &own.addressed].concat(), FxHashSet::default());
            while let Some(at) = pending.pop() {
                if live.insert(at) {
                    let previous = at.checked_sub(1).filter(|&it| self.body.successors(it).contains(&at));
                    let before = self.uses.arrivals.get(&at).into_iter().flatten().copied().chain(previous);
                    pending.extend(before.filter(|it| own.writes.binary_search(it).is_err()));
                }
            }
            live
        })
    }

    /// Whether an automatic variable only ever holds 0 or 1.
    pub fn is_flag(&self, facts: &Facts, name: Name<'a>) -> bool {
        let sets_flag = |&at: &usize| match &self.body.statements[at].operation {
            Operation::Assign(_, Expression::Copy(Operand::Integer(0 | 1))) => true,
            Operation::Assign(_, Expression::Copy(source) | Expression::Cast(source)) => {
                source.as_name().is_some_and(|it| {
                    let kind = self.body.types.get(&it).map(|ty| facts.kind_of(ty));
                    kind == Some(Kind::Enumeration)
                        || it.is_artificial() && !name.is_artificial() && self.is_flag(facts, it)
                })
            }
            _ => false,
        };
        !self.is_static(name)
            && !self.is_parameter(name)
            && self.uses.of.get(&name).is_some_and(|own| own.addressed.is_empty() && own.writes.iter().all(sets_flag))
    }

    /// The one value that an automatic integer has when `extent` starts, in terms of what `leaf` gives for variables
    /// that keep their values too.
    pub fn definition(
        &self,
        facts: &Facts,
        name: Name<'a>,
        before: usize,
        leaf: &dyn Fn(Name<'a>) -> Option<Polynomial>,
    ) -> Option<Polynomial> {
        let (body, uses) = (&self.body, &self.uses);
        let own = uses
            .of
            .get(&name)
            .filter(|own| own.addressed.is_empty() && !self.is_static(name) && !self.is_parameter(name))?;
        let (&[at], Kind::Integer { bytes, signed }) = (&own.writes[..], facts.kind_of(body.types.get(&name)?)) else {
            return None;
        };
        let Operation::Assign(_, value) = &body.statements[at].operation else { return None };
        if let (Expression::Copy(Operand::Integer(number)), true) = (value, at < before) {
            return Some(Polynomial::constant(*number));
        }
        let earlier_jumps = &uses.jumps[..uses.jumps.partition_point(|&(_, from)| from < at)];
        let is_skipped = at < before && earlier_jumps.iter().any(|&(to, _)| at < to && to <= before);
        let operand = |operand: &Operand<'a>| match (operand, operand.as_name()) {
            (Operand::Integer(number), _) => {
                Some(Polynomial::constant(*number)).filter(|_| signed || (0..1 << 31).contains(number))
            }
            (_, Some(inner)) if inner.is_temporary() => self.definition(facts, inner, at, leaf),
            (_, Some(inner)) if !self.is_static(inner) => {
                let own = uses.of.get(&inner).filter(|own| own.addressed.is_empty())?;
                let is_set_once =
                    own.writes.len() <= usize::from(!self.is_parameter(inner)) && own.writes.iter().all(|&it| it < at);
                self.definition(facts, inner, at, leaf).or_else(|| leaf(inner)).filter(|_| is_set_once)
            }
            _ => None,
        };
        match value {
            _ if at >= before || is_skipped || bytes < 4 => None,
            Expression::Copy(only) | Expression::Cast(only) => operand(only),
            Expression::Binary(left, "+", right) => operand(left)?.plus(&operand(right)?),
            Expression::Binary(left, "*", right) => operand(left)?.times(&operand(right)?),
            _ => None,
        }
    }

    /// Whether an automatic pointer only ever gets memory that was just allocated.
    pub fn is_fresh(&self, facts: &Facts<'a>, name: Name<'a>) -> bool {
        self.is_fresh_within(facts, name, DEEPEST_DEFINITION)
    }

    fn is_fresh_within(&self, facts: &Facts<'a>, name: Name<'a>, depth: usize) -> bool {
        let (statements, Some(own)) = (&self.body.statements, self.uses.of.get(&name)) else { return false };
        let is_only_copy = |source: Name<'a>| {
            let target = |at: &usize| match &statements[*at].operation {
                Operation::Assign(to, _) => to.as_name(),
                _ => None,
            };
            let mut targets = self.uses.of.get(&source).into_iter().flat_map(|own| &own.copied).map(target);
            if source.is_artificial() {
                return targets.filter(|to| !to.is_some_and(|it| it.is_artificial())).count() <= 1;
            }
            // A wrapper's own variable may go to its result, and nowhere else.
            let is_returned = |at: &usize| matches!(statements[*at].operation, Operation::Return(_));
            name.is_artificial() && own.reads.iter().all(is_returned) && targets.all(|to| to == Some(name))
        };
        let allocates = |at: &usize| match &statements[*at].operation {
            Operation::Assign(_, Expression::Copy(Operand::Integer(0))) => true,
            Operation::Assign(_, Expression::Copy(source) | Expression::Cast(source)) => {
                source.as_name().is_some_and(|it| is_only_copy(it) && self.is_fresh_within(facts, it, depth - 1))
            }
            Operation::Call { callee, .. } => match facts.callee(*callee) {
                Some(wrapper) => wrapper.returns_fresh(facts, depth - 1),
                // That is an array of variable length, which has a name of its own.
                None if callee.spelled.ends_with("alloca_with_align") => false,
                None => ALLOCATORS.contains(&callee.spelled.trim_start_matches("__builtin_")),
            },
            _ => false,
        };
        let is_stored = |at: &usize| matches!(&statements[*at].operation, Operation::Call { callee, .. } if STORING_ALLOCATORS.contains(&callee.spelled));
        depth > 0
            && !self.is_static(name)
            && !self.is_parameter(name)
            && own.writes.len() + own.addressed.len() > 0
            && own.writes.iter().all(allocates)
            && own.addressed.iter().all(is_stored)
    }

    fn returns_fresh(&self, facts: &Facts<'a>, depth: usize) -> bool {
        let results = self
            .body
            .statements
            .iter()
            .filter_map(|it| if let Operation::Return(Some(result)) = &it.operation { Some(result) } else { None });
        let mut results = results.peekable();
        results.peek().is_some()
            && results.all(|it| it.as_name().is_some_and(|name| self.is_fresh_within(facts, name, depth)))
    }
}
