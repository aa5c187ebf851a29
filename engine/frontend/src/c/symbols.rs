//! The compiler's answers: which variable each name means in and around a directive, and each constant's value.

use super::declarations::Declarations;
use super::probes::{Point, Probes, Subject};
use super::syntax::{Syntax, target_of};
use super::text::{Text, has_word};
use super::types::{Layer, Type};
use crate::facts::{Event, Facts, Hop, Kind, Place, Root, Trace, TypeId, Value};
use crate::polynomial::Polynomial;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tree_sitter::Node;

pub(super) type SymbolId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A local variable, a parameter, or what a lambda has captured.
    Automatic,
    /// A variable of a file, namespace or class, or a static local.
    Static,
    /// Of the object that `this` points to.
    Member,
}

pub(super) struct Symbol {
    pub name: String,
    pub role: Role,
    pub ty: Type,
    /// Where device code declares it; 0 for any other.
    pub at: usize,
    /// Its function takes its address.
    pub is_addressed: bool,
}

/// One instance of a stretch's function.
pub(super) struct Instance<'a> {
    pub trace: Trace<'a>,
    /// Where each symbol is, and its type.
    pub places: Vec<(Place<'a>, SymbolId, Option<TypeId>)>,
}

/// What is known of a [`super::probes::Stretch`].
#[derive(Default)]
pub(super) struct Answers<'a> {
    pub extent: Range<usize>,
    /// Empty if the code is never compiled, like a template that nothing uses.
    pub instances: Vec<Instance<'a>>,
    /// By their spelling.
    pub outer: FxHashMap<String, SymbolId>,
    pub locals: Vec<(String, SymbolId)>,
    /// By the offset of their name in the declaration.
    declared: FxHashMap<usize, SymbolId>,
    constants: FxHashMap<String, Option<i64>>,
    /// The word of the question about the expression at each offset.
    pub values: FxHashMap<usize, String>,
    pub lambdas: Vec<(String, Node<'a>)>,
}

#[derive(Default)]
pub(super) struct Symbols<'a> {
    pub all: Vec<Symbol>,
    /// In order.
    stretches: Vec<Answers<'a>>,
}

impl<'a> Instance<'a> {
    pub fn answer(&self, word: &str) -> Option<&Value<'a>> {
        self.trace
            .effects
            .get(word)?
            .iter()
            .find_map(|it| if let Event::Answer(value) = &it.event { Some(value) } else { None })
    }

    /// The variable that a question names: the last place read, or for an array the address that it decays to.
    fn place(&self, word: &str, is_array: bool) -> Option<Place<'a>> {
        let mut reads = self.trace.effects.get(word)?.iter().rev();
        match self.answer(word) {
            Some(Value::Pointer { targets, .. }) if is_array => {
                let mut array = targets.first().filter(|_| targets.len() == 1)?.key()?;
                while matches!(array.path.last(), Some(Hop::Index(_))) {
                    array.path.pop();
                }
                Some(array)
            }
            _ => reads.find_map(|it| if let Event::Read { place, .. } = &it.event { Some(place) } else { None })?.key(),
        }
    }

    /// GCC works out constant expressions, but in C not through a `const` variable.
    fn constant(&self, facts: &Facts, word: &str) -> Option<i64> {
        let Value::Integer(number) = self.answer(word)? else { return None };
        let value = |symbol: usize| {
            let place = &self.trace.symbols[symbol];
            let (Root::Automatic { name, .. }, []) = (place.root, &place.path[..]) else { return None };
            self.places.iter().find(|(own, _, ty)| own == place && ty.is_some_and(|ty| ty.constant))?;
            self.trace.function.definition(facts, name, self.trace.extent.end, &|_| None)
        };
        number.substitute(&value).as_ref().and_then(Polynomial::as_constant)
    }
}

impl<'a> Symbols<'a> {
    /// `is_replaced`: device code calls another function in place of the one with this symbol.
    pub fn learn(probes: &Probes<'a, '_>, facts: &'a Facts<'a>, is_replaced: &dyn Fn(&str) -> bool) -> Symbols<'a> {
        let (mut symbols, mut known) = (Symbols::default(), FxHashMap::default());
        for stretch in &probes.stretches {
            let [first, last] = [Point::StretchStart, Point::StretchEnd].map(|point| point.at(stretch.extent.start));
            let instances = facts
                .traces(&first, &last, is_replaced)
                .into_iter()
                .map(|trace| Instance { trace, places: Vec::new() });
            let (extent, lambdas) = (stretch.extent.clone(), stretch.lambdas.clone());
            let mut answers = Answers { extent, instances: instances.collect(), lambdas, ..Answers::default() };
            for question in probes.questions[stretch.questions.clone()].iter().filter(|it| !it.is_refused) {
                let (word, code) = (&question.word, &question.code);
                match question.subject {
                    Subject::Outer => {
                        let id = symbols.identify(&mut answers.instances, facts, (word, code), None, &mut known);
                        answers.outer.extend(id.map(|id| (code.clone(), id)));
                    }
                    Subject::Declared(at) => {
                        let id = symbols.identify(&mut answers.instances, facts, (word, code), Some(at), &mut known);
                        answers.declared.extend(id.map(|id| (at, id)));
                        answers.locals.extend(id.map(|id| (code.clone(), id)));
                    }
                    Subject::Value(at) => {
                        let asked = answers.instances.iter().filter(|it| it.answer(word).is_some());
                        let mut values = asked.map(|it| it.constant(facts, word));
                        let value = values.next().flatten().filter(|first| values.all(|it| it == Some(*first)));
                        let same = answers.constants.entry(code.clone()).or_insert(value);
                        *same = same.filter(|_| *same == value);
                        answers.values.extend(at.map(|at| (at, word.clone())));
                    }
                }
            }
            symbols.stretches.push(answers);
        }
        symbols
    }

    /// `None` for what is no variable: a constant, a function, or a reference that device code declares.
    fn identify(
        &mut self,
        instances: &mut [Instance<'a>],
        facts: &Facts<'a>,
        (word, code): (&str, &str),
        declared: Option<usize>,
        known: &mut FxHashMap<Place<'a>, SymbolId>,
    ) -> Option<SymbolId> {
        let mut found = Vec::new();
        for (index, instance) in instances.iter().enumerate() {
            let ty = facts.types.of_variable(instance.trace.function.symbol, &format!("accscope_{word}"));
            let ty = ty.and_then(|pointer| facts.types.element(pointer));
            let kind = ty.map(|ty| facts.types.kind(ty));
            let is_own = |place: &Place| match place.root {
                Root::Automatic { name, .. } => name.spelled == code && place.path.is_empty(),
                Root::Static(name) => {
                    name.spelled.contains(code) && place.path.is_empty() && !known.contains_key(place)
                }
                _ => matches!(kind, Some(Kind::Array { variable: true, .. })),
            };
            let place = instance.place(word, matches!(kind, Some(Kind::Array { .. })));
            // A template's parameter may stand for a function.
            let is_function = |place: &Place| {
                let is_pointer =
                    ty.and_then(|ty| facts.types.element(ty)).map(|ty| facts.types.kind(ty)) == Some(Kind::Function);
                matches!(place.root, Root::Static(name) if facts.is_function(name) || is_pointer && !name.spelled.contains(code))
            };
            let place = place
                .filter(|it| kind != Some(Kind::Function) && !is_function(it) && (declared.is_none() || is_own(it)));
            found.extend(place.map(|place| (index, place, ty)));
        }
        let (index, place, _) = found.first()?;
        let (instance, mut ty) =
            (&instances[*index], Type::of(&facts.types, found.iter().filter_map(|(.., ty)| *ty).collect()));
        let this = instance.places.first().filter(|(_, id, _)| self.all[*id].name == "this");
        let role = match (this.and_then(|(this, ..)| place.after(this)), place.root) {
            (Some([Hop::Follow, _, ..]), _) => Role::Member,
            (_, Root::Static(_)) => Role::Static,
            _ => Role::Automatic,
        };
        let is_variable_array = matches!(ty.layers.first(), Some(Layer::Array { .. })) && ty.has_variable_size();
        let is_addressed = match place.root {
            Root::Automatic { name, .. } => instance.trace.function.uses.is_addressed(name, &(0..0)),
            Root::Static(name) => facts.of_static(name).is_some_and(|it| it.is_addressed),
            _ => false,
        };
        let name = if role == Role::Member {
            code.trim_start_matches("this->")
        } else {
            code.rsplit("::").next().unwrap_or(code)
        };
        let reference = place.path.last() == Some(&Hop::Follow) && !is_variable_array;
        ty.reference = reference;
        let symbol = Symbol { name: name.into(), role, ty, at: declared.unwrap_or(0), is_addressed };
        // `From::table` and `To::table` may each be, in one instance, what the other is in another.
        let is_free = |id: &SymbolId| {
            found
                .iter()
                .all(|(index, place, _)| instances[*index].places.iter().all(|it| it.1 != *id || it.0 == *place))
        };
        let id =
            found.iter().filter_map(|(_, place, _)| known.get(place).copied()).find(is_free).unwrap_or(self.all.len());
        self.all.extend((id == self.all.len()).then_some(symbol));
        for (index, place, ty) in found {
            known.insert(place.clone(), id);
            instances[index].places.push((place, id, ty));
        }
        Some(id)
    }

    /// A parameter that is declared as an array is a pointer to the compiler, but its length is what clauses mean.
    /// Returns the declarations, with their places, that keep the lengths whose variables change after the call.
    pub fn note_array_parameters(
        &mut self,
        text: &Text,
        declarations: &Declarations<'a>,
    ) -> std::collections::BTreeSet<(usize, String)> {
        let mut saved = std::collections::BTreeSet::new();
        for answers in &self.stretches {
            for (name, &id) in &answers.outer {
                let declared = declarations
                    .in_scope(name, answers.extent.end - 1)
                    .filter(|it| it.name.start_byte() < answers.extent.start);
                let brackets = declared.map(|it| it.node.descendants()).unwrap_or_default().into_iter();
                let brackets = brackets
                    .filter(|it| it.kind() == "array_declarator")
                    .find(|it| it.field("declarator") == declared.map(|it| it.name));
                let Some((size, Some(Layer::Pointer { length, .. }))) =
                    brackets.and_then(|it| it.field("size")).map(|it| (it, self.all[id].ty.layers.first_mut()))
                else {
                    continue;
                };
                let code = text.flat(size.byte_range());
                let changes = |body: &Node<'a>| {
                    let lent = |it: Node<'a>| {
                        it.field("argument").filter(|_| it.kind() == "pointer_expression" && it.operator() == "&")
                    };
                    let mut targets = body.descendants().into_iter().filter_map(|it| target_of(it).or(lent(it)));
                    size.kind() != "number_literal"
                        && targets.any(|it| it.kind() == "identifier" && has_word(&code, &text.source[it.byte_range()]))
                };
                *length = match declarations.function_at(size.start_byte()).and_then(|it| it.body).filter(changes) {
                    Some(body) => {
                        let name = format!("accscope_length_{}", size.start_byte());
                        saved.insert((
                            body.start_byte() + 1,
                            format!(" const long {name} __attribute__((__unused__)) = {code};"),
                        ));
                        Some(name)
                    }
                    None => Some(code),
                };
            }
        }
        saved
    }

    /// The innermost stretch that holds `at`.
    pub fn answers(&self, at: usize) -> Option<&Answers<'a>> {
        let earlier = &self.stretches[..self.stretches.partition_point(|it| it.extent.start <= at)];
        earlier.iter().rev().find(|it| it.extent.contains(&at))
    }

    /// What a name means at `at`, in a directive or in device code. It may be qualified, or begin with `this->`.
    pub fn lookup(&self, declarations: &Declarations, name: &str, at: usize) -> Option<SymbolId> {
        self.lookup_in(self.answers(at)?, declarations, name, at)
    }

    /// The same where `at` may be in one of the stretch's lambdas.
    pub fn lookup_in(&self, answers: &Answers, declarations: &Declarations, name: &str, at: usize) -> Option<SymbolId> {
        let is_inside = |at: usize| {
            let is_parameter =
                declarations.function_at(at).and_then(|it| it.body).is_some_and(|body| at < body.start_byte());
            answers.extent.contains(&at) && !is_parameter
                || answers.lambdas.iter().any(|(_, it)| it.byte_range().contains(&at))
        };
        match declarations.in_scope(name, at).map(|it| it.name.start_byte()).filter(|&at| is_inside(at)) {
            Some(declared) => answers.declared.get(&declared).copied(),
            None => answers.outer.get(name).copied(),
        }
    }

    /// The value of a size or a count in the directive at `at`, or in a loop's header, if it is a constant.
    pub fn evaluate(&self, code: &str, at: usize) -> Option<i64> {
        let bare = code.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(code);
        let constants = self.answers(at).map(|answers| &answers.constants);
        bare.parse()
            .ok()
            .filter(|_| !bare.starts_with('0'))
            .or_else(|| *constants?.get(code).or(constants?.get(bare))?)
    }
}
