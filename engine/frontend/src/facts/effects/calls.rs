//! Calls: into a body that GCC shows, or else with all that the callee could do to its arguments.

use super::{Event, Places, Walk};
use crate::facts::gimple::{Name, Operand, Operation, Reference};
use crate::facts::library::{self, ALLOCATORS, STRING_FUNCTIONS, never_returns};
use crate::facts::{Function, Hop, Kind, Place, Root, Value};

/// Beyond these, a call is not followed.
const DEEPEST_CALL: usize = 32;
pub(super) const MOST_STATEMENTS_IN_A_CALL: usize = 50_000;

impl<'a> Walk<'a, '_> {
    /// Unknown code is given the place, and all that it points to.
    pub(super) fn touch(&mut self, given: &Place<'a>, writes: bool, by_name: bool) {
        let (place, stored) = (given.clone().then(Hop::Anywhere), given.key().map(|key| self.memory.inside(&key)));
        if self.is_visible(given) {
            self.note(Event::Read { place: place.clone(), by_name }, false);
            if writes {
                self.note(Event::Write { place: place.clone(), by_name, value: None, converts: None }, false);
            }
        }
        if writes {
            self.overwrite(&place);
            stored
                .iter()
                .flatten()
                .flat_map(|(_, value)| value.targets())
                .for_each(|target| self.touch(target, true, false));
        }
    }

    /// A structure that a callee returns outlives its variables.
    pub(super) fn result(&mut self, operand: &'a Operand<'a>) -> Value<'a> {
        let (value, parts) = self.whole_value(operand, operand.as_name().map_or(Kind::Other, |name| self.kind(name)));
        let slot = self.result_slot(self.depth());
        self.memory.clear(&slot);
        self.memory.0.extend(parts.into_iter().map(|(path, part)| (Place { root: slot.root, path }, part)));
        value
    }

    fn result_slot(&self, depth: usize) -> Place<'a> {
        Place::at(Root::Automatic { name: Name { number: i32::MIN, spelled: "" }, depth })
    }

    pub(super) fn call(
        &mut self,
        result: Option<&'a Reference<'a>>,
        callee: Name<'a>,
        arguments: &'a [Operand<'a>],
    ) -> bool {
        self.trace.calls = true;
        let can_follow = |function: &&Function| {
            self.budget > 0
                && self.depth() < DEEPEST_CALL
                && function.body.parameters.len() == arguments.len()
                && !function.body.statements.is_empty()
                && self.stack.iter().all(|open| !std::ptr::eq(*open, *function))
                && !(self.replaced)(function.symbol)
        };
        let (function, name) = (self.facts.callee(callee), callee.spelled.trim_start_matches("__builtin_"));
        let followed = function.filter(can_follow);
        let is_number = |argument: &Operand<'a>| match argument {
            Operand::Address(reference) | Operand::Contents(reference) => reference
                .as_name()
                .is_some_and(|it| matches!(self.kind(it), Kind::Integer { .. } | Kind::Real(_) | Kind::Enumeration)),
            _ => false,
        };
        let operator = function.and_then(|it| it.name.rsplit_once("operator")).filter(|_| self.depth() == 0);
        if let Some((_, spelling)) = operator.filter(|_| arguments.iter().any(is_number)) {
            self.note(Event::Overload(spelling), true);
        }
        if let Some(function) = followed.filter(|_| self.depth() == 0) {
            let marker = function.body.statements.iter().find_map(|it| match it.operation {
                Operation::Marker(word, _) => Some(word),
                _ => None,
            });
            self.note(Event::Enter { name: function.name, marker }, true);
        }
        let (value, parts) = match followed {
            Some(function) => self.follow(function, arguments, result),
            None if function.is_none() && never_returns(callee.spelled) => return false,
            None => {
                (self.call_unknown(if function.is_some() { "" } else { name }, callee.spelled, arguments), Vec::new())
            }
        };
        self.cast = None;
        result.into_iter().for_each(|result| self.assign(result, value.clone(), parts.clone(), None));
        true
    }

    fn follow(
        &mut self,
        function: &'a Function<'a>,
        arguments: &'a [Operand<'a>],
        result: Option<&'a Reference<'a>>,
    ) -> (Value<'a>, Vec<(Vec<Hop<'a>>, Value<'a>)>) {
        let (body, depth) = (&function.body, self.depth() + 1);
        for (&name, argument) in body.parameters.iter().zip(arguments) {
            let (value, parts) = self.whole_value(argument, self.facts.kind_of(body.types[&name]));
            self.store(&Place::at(Root::Automatic { name, depth }), &value, &parts, true);
        }
        // A result that must not be copied is built in place, through `<retval>`.
        let in_place = result.filter(|_| function.builds_in_place);
        if let Some(Places { all: targets, by_name }) = in_place.map(|result| self.places(result)) {
            let pointer = Place::at(Root::Automatic { name: crate::facts::gimple::RESULT, depth });
            self.memory.0.insert(pointer, Value::Pointer { targets, by_name });
        }
        self.stack.push(function);
        let (effects, value) = self.run(0..body.statements.len());
        self.stack.pop();
        self.effects.extend(effects.into_values().flatten());
        let built = value.targets().first().and_then(Place::key).filter(|_| in_place.is_some());
        let parts = self.memory.inside(built.as_ref().unwrap_or(&self.result_slot(depth)));
        self.memory.0.retain(|place, _| !matches!(place.root, Root::Automatic { depth: own, .. } if own >= depth));
        let is_gone = |place: &Place| matches!(place.root, Root::Automatic { depth: own, .. } if own >= depth);
        (
            if in_place.is_some() || matches!(&value, Value::Copy(source) if is_gone(source)) {
                Value::Unknown
            } else {
                value
            },
            parts,
        )
    }

    /// `library` is its name if the program does not define it.
    fn call_unknown(&mut self, library: &str, symbol: &'a str, arguments: &'a [Operand<'a>]) -> Value<'a> {
        let is_arithmetic = !library.is_empty() && library::touches_no_memory(symbol);
        let is_release =
            library.starts_with("operator delete") || library.starts_with("_ZdlPv") || library.starts_with("_ZdaPv");
        let writes_first = STRING_FUNCTIONS.iter().find(|(name, _)| *name == library).map(|(_, writes)| *writes);
        let is_copy = writes_first.is_some() && library.starts_with("mem");
        for (at, argument) in arguments.iter().enumerate() {
            let (value, parts) =
                self.whole_value(argument, argument.as_name().map_or(Kind::Other, |name| self.kind(name)));
            let by_name = matches!(value, Value::Pointer { by_name: true, .. });
            let targets = value.targets().iter().chain(parts.iter().flat_map(|(_, part)| part.targets()));
            for target in targets.filter(|_| !is_release && library != "free" && library != "stack_restore") {
                self.touch(target, writes_first.is_none_or(|writes| writes && at == 0), by_name);
            }
            if value == Value::Unknown
                && argument.as_name().is_some_and(|name| self.kind(name) == Kind::Pointer)
                && !is_arithmetic
            {
                self.touch(&Place::at(Root::Unknown), writes_first.is_none_or(|writes| writes && at == 0), false);
            }
        }
        // The device's heap is small, so a loop that allocates is not spread over the device unasked.
        if library == "acc_on_device" {
            self.note(Event::Whereabouts, true);
        } else if !(is_arithmetic || is_copy || library == "alloca_with_align") {
            self.note(Event::Call(symbol), true);
        }
        let block = ALLOCATORS.contains(&library).then_some(Place::at(Root::Allocated(self.statement)));
        block.iter().for_each(|block| {
            self.note(Event::Write { place: block.clone(), by_name: true, value: None, converts: None }, false)
        });
        block.map_or(Value::Unknown, |block| Value::pointer(block, true))
    }
}
