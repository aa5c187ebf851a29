//! What marked code reads, writes and calls: an abstract interpretation of its GIMPLE and of its callees'.
//!
//! Integers are polynomials in *symbols*, the places whose current value they were worked out from. Pointers are sets of
//! places. What cannot be followed is unknown: a call with no body touches all that it is given.

mod arithmetic;
mod calls;

use super::gimple::{Base, Body, Expression, Name, Operand, Operation, Part, Position, Reference};
use super::memory::{Hop, Memory, Place, Root, Value};
use super::{Facts, Function, Kind};
use crate::polynomial::Polynomial;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The first letter of a marker's word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Mark {
    /// The user's code follows.
    Code = b'm',
    /// The same, in a loop that may get private copies of variables.
    Body = b'l',
    /// A question follows, which reads nothing.
    Question = b'q',
    /// A question that a directive asks as well.
    Clause = b'c',
    /// A question about a lambda that will be written out wherever it is named.
    Lambda = b't',
}

impl Mark {
    pub fn word(self, number: usize) -> String {
        format!("{}{number}", self as u8 as char)
    }

    pub(super) fn starts(self, word: &str) -> bool {
        word.starts_with(self as u8 as char)
    }
}

#[derive(Clone, Debug)]
pub struct Effect<'a> {
    pub event: Event<'a>,
    /// Of the statement in the marked function.
    pub position: Position,
    /// It happens whenever its marker is passed.
    pub is_certain: bool,
    /// It may happen several times for one passing.
    pub repeats: bool,
}

#[derive(Clone, Debug)]
pub enum Event<'a> {
    Read {
        place: Place<'a>,
        by_name: bool,
    },
    /// `converts`: the value had this kind before it was converted to the place's.
    Write {
        place: Place<'a>,
        by_name: bool,
        value: Option<Polynomial>,
        converts: Option<Kind>,
    },
    /// The address goes where it cannot be followed.
    Escape(Place<'a>),
    /// A call whose effects are not all shown, or that must keep its order.
    Call(&'a str),
    /// The marked code calls a function of this name, with the first of its own markers.
    Enter {
        name: &'a str,
        marker: Option<&'a str>,
    },
    /// Pointers to the two are compared or subtracted.
    Compare([Place<'a>; 2]),
    /// The marked code gives a number to the program's own operator of this spelling.
    Overload(&'a str),
    /// A variable of the marked function is given an address within itself.
    SelfPointer,
    /// It asks whether it runs on the device.
    Whereabouts,
    Answer(Value<'a>),
}

/// The effects of the code between two markers, in one instance of its function.
pub struct Trace<'a> {
    pub function: &'a Function<'a>,
    /// Among the function's statements.
    pub extent: Range<usize>,
    /// By the word of the marker that they follow.
    pub effects: FxHashMap<&'a str, Vec<Effect<'a>>>,
    pub symbols: Vec<Place<'a>>,
    /// What the symbols that are [`Root::Derived`] stand for: `n / 2`.
    pub derived: Vec<(Polynomial, &'a str, i64)>,
    /// It stores pointers where others may read them, so a stored pointer may not be the one that was there at first.
    pub stores_pointers: bool,
    pub calls: bool,
    /// The places of the pointers through which it reads or writes.
    pub followed: FxHashSet<Place<'a>>,
}

impl<'a> Facts<'a> {
    /// One for each instance that has the first marker. Calls of the `replaced` functions are not followed.
    pub fn traces(&'a self, first: &str, last: &str, replaced: &dyn Fn(&str) -> bool) -> Vec<Trace<'a>> {
        let trace = |&(index, start): &(usize, usize)| {
            let function = &self.functions[index];
            let end = self.markers.get(last).into_iter().flatten().find(|(own, at)| *own == index && *at > start);
            let extent = start..end.map_or(function.body.statements.len(), |(_, at)| *at);
            let (effects, symbols, derived, stores_pointers, calls, followed) = Default::default();
            let trace =
                Trace { function, extent: extent.clone(), effects, symbols, derived, stores_pointers, calls, followed };
            let (memory, effects, lambdas, budget, statement, cast) = Default::default();
            let mut walk = Walk {
                facts: self,
                replaced,
                trace,
                stack: vec![function],
                memory,
                effects,
                lambdas,
                budget,
                statement,
                cast,
            };
            let mut word = "";
            for (at, effects) in walk.run(extent).0 {
                if let Operation::Marker(next, None) = function.body.statements[at].operation {
                    word = next;
                }
                for effect in &effects {
                    let (Event::Read { place, .. } | Event::Write { place, .. }) = &effect.event else { continue };
                    let pointers = (0..place.path.len()).filter(|&at| place.path[at] == Hop::Follow);
                    walk.trace
                        .followed
                        .extend(pointers.map(|at| Place { root: place.root, path: place.path[..at].to_vec() }));
                }
                walk.trace.effects.entry(word).or_default().extend(effects);
            }
            walk.trace
        };
        self.markers.get(first).into_iter().flatten().map(trace).collect()
    }
}

struct Walk<'a, 'r> {
    facts: &'a Facts<'a>,
    replaced: &'r dyn Fn(&str) -> bool,
    trace: Trace<'a>,
    stack: Vec<&'a Function<'a>>,
    memory: Memory<'a>,
    /// Of the statement at hand.
    effects: Vec<Effect<'a>>,
    lambdas: FxHashSet<Root<'a>>,
    budget: usize,
    /// The place of the marked function's statement at hand.
    statement: usize,
    /// The last temporary that a conversion set, and from what kind.
    cast: Option<(Name<'a>, Kind)>,
}

/// The places that a reference may mean.
struct Places<'a> {
    all: Vec<Place<'a>>,
    by_name: bool,
}

impl<'a> Walk<'a, '_> {
    fn body(&self) -> &'a Body<'a> {
        &self.stack[self.depth()].body
    }

    fn depth(&self) -> usize {
        self.stack.len() - 1
    }

    fn note(&mut self, event: Event<'a>, is_certain: bool) {
        let position = self.trace.function.body.statements[self.statement].position;
        self.effects.push(Effect { event, position, is_certain, repeats: false });
    }

    /// Follows every path until nothing changes. Returns each statement's effects, and the value that is returned.
    fn run(&mut self, extent: Range<usize>) -> (BTreeMap<usize, Vec<Effect<'a>>>, Value<'a>) {
        let (body, outer) = (self.body(), std::mem::take(&mut self.effects));
        let mut entries = FxHashMap::from_iter([(extent.start, std::mem::take(&mut self.memory))]);
        let (mut pending, mut found, mut lost) = (BTreeSet::from([extent.start]), BTreeMap::new(), BTreeMap::new());
        let mut exit: Option<(Memory, Value)> = None;
        while let Some(mut at) = pending.pop_first() {
            self.memory = entries[&at].clone();
            while extent.contains(&at) {
                if self.depth() == 0 {
                    (self.statement, self.budget) = (at, calls::MOST_STATEMENTS_IN_A_CALL);
                }
                self.budget = self.budget.saturating_sub(1);
                let (operation, mut escapes) = (&body.statements[at].operation, Vec::new());
                let next = if self.perform(operation, at) { body.successors(at) } else { Vec::new() };
                if let Operation::Return(result) = operation {
                    let value = result.as_ref().map_or(Value::Unknown, |result| self.result(result));
                    let (memory, all) = exit.get_or_insert_with(|| (self.memory.clone(), value.clone()));
                    memory.join(&self.memory, &mut escapes);
                    *all = all.joined(&value, &mut escapes);
                }
                let goes_on = next == [at + 1] && !body.joins.contains(&(at + 1));
                for &next in next.iter().filter(|next| !goes_on && extent.contains(next)) {
                    let is_new = !entries.contains_key(&next);
                    if entries.entry(next).or_insert_with(|| self.memory.clone()).join(&self.memory, &mut escapes)
                        || is_new
                    {
                        pending.insert(next);
                    }
                }
                found.insert(at, std::mem::take(&mut self.effects));
                escapes.iter().for_each(|place| self.escape(place));
                lost.entry(at).or_insert_with(Vec::new).append(&mut self.effects);
                at = if goes_on { at + 1 } else { extent.end };
            }
        }
        let (mut skipped_until, mut start) = (0, extent.start);
        for at in extent {
            if matches!(body.statements[at].operation, Operation::Marker(_, None)) {
                (skipped_until, start) = (0, at);
            }
            if let Some(effects) = found.get_mut(&at) {
                effects.extend(lost.remove(&at).unwrap_or_default());
                effects.iter_mut().for_each(|effect| effect.is_certain &= at >= skipped_until);
            }
            for next in body.successors(at) {
                skipped_until = skipped_until.max(next);
                found
                    .range_mut(next.max(start).min(at)..at)
                    .filter(|_| next >= start)
                    .flat_map(|it| it.1)
                    .for_each(|it| it.repeats = true);
            }
        }
        let value;
        (self.memory, value) = exit.unwrap_or((std::mem::take(&mut self.memory), Value::Unknown));
        self.effects = outer;
        (found, value)
    }

    /// Returns whether control goes on.
    fn perform(&mut self, operation: &'a Operation<'a>, at: usize) -> bool {
        match operation {
            Operation::Assign(target, Expression::Copy(source)) => {
                let converts =
                    self.cast.take().filter(|(name, _)| source.as_name() == Some(*name)).map(|(_, from)| from);
                let kind = target.as_name().or(source.as_name()).map_or(Kind::Other, |name| self.kind(name));
                let (value, parts) = self.whole_value(source, kind);
                self.assign(target, value, parts, converts);
            }
            Operation::Assign(target, expression) => {
                let value = self.compute(expression, target.as_name());
                let converts = match expression {
                    Expression::Cast(source) => Some(source.as_name().map_or(Kind::Other, |name| self.kind(name))),
                    _ => None,
                };
                self.cast = target.as_name().zip(converts);
                self.assign(target, value, Vec::new(), converts);
            }
            Operation::Call { result, callee, arguments } => return self.call(result.as_ref(), *callee, arguments),
            Operation::Jump(operands, _) => {
                let values = Vec::from_iter(operands.iter().map(|operand| self.value(operand)));
                self.compare(&values);
            }
            Operation::Marker(_, Some(operand)) if self.depth() == 0 => {
                let value = self.value(operand);
                if matches!(self.body().statements[at - 1].operation, Operation::Marker(word, None) if Mark::Lambda.starts(word))
                {
                    self.lambdas.extend(operand.as_name().map(|name| self.root(name)));
                }
                self.note(Event::Answer(value), true);
            }
            Operation::Marker(word, None) if self.depth() == 0 => {
                self.memory
                    .0
                    .retain(|place, _| !matches!(place.root, Root::Automatic { name, .. } if name.is_temporary()));
                for (place, value) in self.memory.0.iter_mut().filter(|_| Mark::Body.starts(word)) {
                    if let Value::Pointer { by_name, .. } = value {
                        *by_name &= self.lambdas.contains(&place.root);
                    }
                }
            }
            Operation::Unknown(names) => {
                names.iter().for_each(|name| self.touch(&Place::at(self.root(*name)), true, false));
                self.note(Event::Call("code that accscope cannot read"), true);
            }
            Operation::Marker(..) | Operation::Label(_) | Operation::Return(_) | Operation::Idle => {}
        }
        true
    }

    fn root(&self, name: Name<'a>) -> Root<'a> {
        if self.stack[self.depth()].is_static(name) {
            Root::Static(name)
        } else {
            Root::Automatic { name, depth: self.depth() }
        }
    }

    fn type_of(&self, name: Name<'a>) -> &'a str {
        self.body().types.get(&name).copied().unwrap_or_default()
    }

    fn kind(&self, name: Name<'a>) -> Kind {
        self.facts.kind_of(self.type_of(name))
    }

    fn view(&self, pointer: Option<Name<'a>>) -> &'a str {
        pointer.map_or("", |name| self.type_of(name))
    }

    fn places(&mut self, reference: &'a Reference<'a>) -> Places<'a> {
        let (mut all, mut by_name) = match &reference.base {
            Base::Name(name) => (vec![Place::at(self.root(*name))], self.depth() == 0),
            Base::String => (vec![Place::at(Root::Constant)], false),
            Base::Target { pointer, bytes, view } => {
                let hop = Hop::Offset(Some(Polynomial::constant(*bytes)), view.unwrap_or(self.view(pointer.as_name())));
                match self.whole_value(pointer, Kind::Pointer).0 {
                    Value::Pointer { targets, by_name } => {
                        (targets.into_iter().map(|it| it.then(hop.clone())).collect(), by_name)
                    }
                    _ => (vec![Place::at(Root::Unknown)], false),
                }
            }
        };
        for part in &reference.parts {
            let hop = match part {
                Part::Field(name) => Hop::Field(*name),
                Part::Index(index) => Hop::Index(self.integer(index)),
                Part::Piece => Hop::Piece,
            };
            by_name &= self.depth() == 0;
            all = all.into_iter().map(|place| place.then(hop.clone())).collect();
        }
        Places { all, by_name }
    }

    /// Whether the marked code's surroundings, or another of its statements, could see the place.
    fn is_visible(&self, place: &Place<'a>) -> bool {
        match place.root {
            Root::Automatic { name, depth } if place.is_in_variable() => {
                depth == 0
                    && (!name.is_artificial()
                        || !place.path.is_empty()
                        || self.trace.function.uses.is_addressed(name, &(0..0)))
            }
            root => root != Root::Constant,
        }
    }

    /// Whether the numbers in it are followed, and not symbols.
    fn is_unnamed(place: &Place) -> bool {
        matches!(place.root, Root::Automatic { name, depth } if depth > 0 || name.is_artificial())
            && place.is_in_variable()
    }

    /// Gives up what is known of a variable, if that is kept under another spelling of this place.
    fn resolve_clashes(&mut self, place: &Place<'a>, is_scalar: bool) {
        let Some(key) = place.key().filter(Place::is_in_variable) else { return };
        let clashes = |known: &Place<'a>| {
            known.clashes(&key, &self.facts.types)
                || is_scalar && known.is_in_variable() && known.after(&key).is_some_and(|rest| !rest.is_empty())
        };
        if self.memory.0.keys().any(clashes) {
            self.overwrite(&Place::at(place.root));
        }
    }

    fn load(&mut self, place: &Place<'a>, kind: Kind, by_name: bool) -> Value<'a> {
        self.resolve_clashes(place, !matches!(kind, Kind::Record | Kind::Other));
        let source = match self.memory.get(place) {
            Some(Value::Copy(source)) => source,
            Some(value) => return value,
            None => place.clone(),
        };
        match (kind, source.key()) {
            (Kind::Pointer, None) => {
                // Any of the pointers that were put in an array may come out.
                let stored = self.memory.inside(&Place::at(place.root));
                stored.iter().flat_map(|(_, value)| value.targets()).for_each(|target| self.escape(target));
                Value::pointer(source.then(Hop::Follow), false)
            }
            (Kind::Pointer, _) => Value::pointer(source.then(Hop::Follow), by_name),
            (Kind::Integer { .. } | Kind::Enumeration, Some(key)) => Value::Integer(self.symbol(key)),
            (Kind::Record | Kind::Other, _) => Value::Copy(source),
            _ => Value::Unknown,
        }
    }

    /// With what is known of the parts of a structure.
    fn whole_value(&mut self, operand: &'a Operand<'a>, kind: Kind) -> (Value<'a>, Vec<(Vec<Hop<'a>>, Value<'a>)>) {
        let value = match operand {
            Operand::Integer(0) if kind == Kind::Pointer => Value::Pointer { targets: Vec::new(), by_name: true },
            Operand::Integer(number) => Value::Integer(Polynomial::constant(*number)),
            Operand::Literal => Value::Unknown,
            Operand::Contents(Reference { base: Base::String, .. }) => Value::pointer(Place::at(Root::Constant), true),
            Operand::Address(reference) => {
                let Places { all: targets, by_name } = self.places(reference);
                Value::Pointer { targets, by_name }
            }
            Operand::Contents(reference) => {
                let (Places { all, by_name }, mut lost, mut value) =
                    (self.places(reference), Vec::new(), None::<Value>);
                for place in &all {
                    if self.is_visible(place) {
                        self.note(Event::Read { place: place.clone(), by_name }, true);
                    }
                    let own = self.load(place, kind, by_name);
                    value = Some(value.map_or(own.clone(), |value| value.joined(&own, &mut lost)));
                }
                let is_structure = matches!(kind, Kind::Record | Kind::Other);
                let around = |place: &Place<'a>| place.key().unwrap_or(Place::at(place.root));
                let parts: Vec<_> =
                    all.iter().filter(|_| is_structure).flat_map(|it| self.memory.inside(&around(it))).collect();
                if matches!(&all[..], [only] if only.key().is_some()) {
                    return (value.unwrap_or(Value::Unknown), parts);
                }
                lost.iter()
                    .chain(parts.iter().flat_map(|(_, part)| part.targets()))
                    .for_each(|place| self.escape(place));
                value.filter(|_| parts.is_empty()).unwrap_or(Value::Unknown)
            }
        };
        (value, Vec::new())
    }

    fn value(&mut self, operand: &'a Operand<'a>) -> Value<'a> {
        self.whole_value(operand, operand.as_name().map_or(Kind::Other, |name| self.kind(name))).0
    }

    fn integer(&mut self, operand: &'a Operand<'a>) -> Option<Polynomial> {
        if let Value::Integer(number) = self.value(operand) { Some(number) } else { None }
    }

    fn assign(
        &mut self,
        target: &'a Reference<'a>,
        value: Value<'a>,
        parts: Vec<(Vec<Hop<'a>>, Value<'a>)>,
        converts: Option<Kind>,
    ) {
        let Places { all, by_name } = self.places(target);
        for place in &all {
            if self.is_visible(place) {
                let value = if let Value::Integer(number) = &value { Some(number.clone()) } else { None };
                self.note(Event::Write { place: place.clone(), by_name, value, converts }, all.len() == 1);
            }
            self.store(place, &value, &parts, all.len() == 1);
        }
    }

    fn store(&mut self, place: &Place<'a>, value: &Value<'a>, parts: &[(Vec<Hop<'a>>, Value<'a>)], is_certain: bool) {
        let key = place.key().filter(|_| is_certain && !matches!(place.root, Root::Allocated(_)));
        let values = || parts.iter().map(|(_, part)| part).chain([value]);
        if key.is_none() || !place.is_in_variable() {
            self.trace.stores_pointers |= values().any(|it| matches!(it, Value::Pointer { .. }));
            values().flat_map(Value::targets).for_each(|target| self.escape(target));
        }
        if self.is_visible(place)
            && place.is_in_variable()
            && value.targets().iter().any(|it| it.root == place.root && it.is_in_variable())
        {
            self.note(Event::SelfPointer, true);
        }
        let Some(key) = key else { return self.overwrite(place) };
        let is_through_pointer = matches!(place.path.last(), Some(Hop::Offset(..)));
        self.resolve_clashes(place, is_through_pointer && parts.is_empty());
        if !place.path.is_empty() || matches!(value, Value::Copy(_) | Value::Unknown) {
            self.memory.clear(&key);
        }
        // The numbers in named variables are symbols, which stand for whatever those hold at the time.
        let is_kept = |value: &Value| Self::is_unnamed(place) || !matches!(value, Value::Integer(_));
        for (rest, value) in [(Vec::new(), value.clone())].into_iter().chain(parts.iter().cloned()) {
            let part = Place { root: key.root, path: [key.path.clone(), rest].concat() };
            let is_number = self.trace.symbols.contains(&part) || self.is_named_number(&part);
            match is_kept(&value) && (Self::is_unnamed(place) || !is_number) {
                true => self.memory.0.insert(part, value),
                false if part.path.is_empty() || self.memory.get(&part).is_none() => self.memory.0.remove(&part),
                false => self.memory.0.insert(part, Value::Unknown),
            };
        }
        self.forget_symbols(&key);
    }

    fn is_named_number(&self, key: &Place<'a>) -> bool {
        let (Root::Automatic { name, depth: 0 }, []) = (key.root, &key.path[..]) else { return false };
        let ty = self.trace.function.body.types.get(&name).copied().unwrap_or_default();
        matches!(self.facts.kind_of(ty), Kind::Integer { .. } | Kind::Enumeration | Kind::Real(_) | Kind::Complex)
    }

    fn forget_symbols(&mut self, key: &Place<'a>) {
        let symbols = self
            .trace
            .symbols
            .iter()
            .enumerate()
            .filter(|(_, symbol)| symbol.after(key).is_some() || symbol.clashes(key, &self.facts.types));
        symbols.for_each(|(symbol, _)| self.memory.forget(symbol));
    }

    /// Something, it is not known what, is stored somewhere in the place.
    fn overwrite(&mut self, place: &Place<'a>) {
        let around = |length| Place { root: place.root, path: place.path[..length].to_vec() }.key();
        let Some(around) = (0..=place.path.len()).rev().find_map(around) else { return };
        let around =
            if place.is_in_variable() && place.path.iter().any(Hop::moves) { Place::at(place.root) } else { around };
        let stored = self.memory.inside(&around);
        stored.iter().flat_map(|(_, value)| value.targets()).for_each(|target| self.escape(target));
        if !stored.is_empty() || Self::is_unnamed(place) || self.memory.get(&around).is_some() {
            self.memory.clear(&around);
            self.memory.0.insert(around.clone(), Value::Unknown);
        }
        self.forget_symbols(&around);
    }

    fn escape(&mut self, place: &Place<'a>) {
        if self.is_visible(place) {
            self.note(Event::Escape(place.clone()), false);
        } else if place.is_in_variable() {
            // What a callee's own structure points to goes with it.
            for (_, value) in self.memory.inside(&Place::at(place.root)) {
                let visible: Vec<_> = value.targets().iter().filter(|target| self.is_visible(target)).collect();
                visible.into_iter().for_each(|target| self.note(Event::Escape(target.clone()), false));
            }
            self.memory.clear(&Place::at(place.root));
            self.memory.0.insert(Place::at(place.root), Value::Unknown);
        }
    }
}
