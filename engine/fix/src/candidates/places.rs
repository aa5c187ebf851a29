//! The statements beside which a directive may stand, from a line outwards and through the callers of its procedure.

use super::Case;
use crate::source::{Shape, Source, Statement};
use accscope_trace::Location;
use regex::{Captures, Regex};
use std::sync::LazyLock;

const DEEPEST_CALLER: usize = 2;
const MOST_CALLERS: usize = 3;

/// A name, with the joint before it if it is a member's.
pub(super) static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\.|->|%)?\b([[:alpha:]_]\w*)").expect("it is valid"));

#[derive(Clone)]
pub(super) struct Place<'a> {
    pub source: &'a Source<'a>,
    pub statement: &'a Statement,
    /// For each call on the way here, the arguments by their parameters' names.
    calls: Vec<Vec<(&'a str, String)>>,
}

/// The arguments after an opening parenthesis.
pub(super) fn arguments(code: &str) -> Vec<&str> {
    let mut depth = 0;
    let end = code.find(|it| {
        depth += i32::from("([{".contains(it)) - i32::from(")]}".contains(it));
        depth < 0
    });
    let mut depth = 0;
    let parts = code[..end.unwrap_or(code.len())].split(move |it| {
        depth += i32::from("([{".contains(it)) - i32::from(")]}".contains(it));
        it == ',' && depth == 0
    });
    parts.map(str::trim).collect()
}

/// The arguments of each `name(...)` in some code.
pub(super) fn uses_of<'c>(name: &str, code: &'c str) -> Vec<Vec<&'c str>> {
    let ends = WORD.captures_iter(code).filter(|it| &it[2] == name).map(|it| it.get_match().end());
    ends.filter_map(|end| code[end..].trim_start().strip_prefix('(')).map(arguments).collect()
}

impl Place<'_> {
    /// What a section of the procedure where the search started is called here.
    pub fn spell(&self, section: &str) -> String {
        self.calls.iter().fold(section.into(), |section, call| {
            let is_named = |word: &str, formal: &str| {
                word == formal || self.source.form.is_some() && word.eq_ignore_ascii_case(formal)
            };
            let actual = |word: &Captures| match call.iter().find(|(formal, _)| is_named(&word[0], formal)) {
                Some((_, actual)) if actual.contains(['+', '*', '/', '?']) => format!("({actual})"),
                Some((_, actual)) => actual.trim_start_matches('&').into(),
                None => word[0].to_owned(),
            };
            WORD.replace_all(&section, actual).into()
        })
    }

    pub fn line(&self) -> u32 {
        self.source.code_start(self.statement)
    }
}

impl<'a> Case<'a> {
    /// Those in the line's own procedure, outermost and so least often run first; then its callers'.
    pub(super) fn places_around(&self, at: &Location) -> Vec<Place<'a>> {
        self.source(at).map(|source| self.places_from(source, at.line, &[])).unwrap_or_default()
    }

    /// The calls on the finding's stack that pass its variable by that name, innermost first.
    pub(super) fn passing_calls(&self) -> Vec<Place<'a>> {
        let call = |frame: &accscope_trace::StackFrame| {
            let source = self.source(&frame.location)?;
            let statement =
                source.around(frame.location.line).next().filter(|it| source.is_anchor(it) && it.pragma().is_none())?;
            let passed = arguments(statement.code.split_once('(')?.1);
            passed.iter().any(|it| it.eq_ignore_ascii_case(self.name())).then_some(Place {
                source,
                statement,
                calls: Vec::new(),
            })
        };
        self.finding.stack.iter().skip(1).filter_map(call).collect()
    }

    fn places_from(&self, source: &'a Source<'a>, line: u32, calls: &[Vec<(&'a str, String)>]) -> Vec<Place<'a>> {
        let anchors = source.around(line).filter(|it| source.is_anchor(it));
        let mut places = Vec::from_iter(anchors.map(|statement| Place { source, statement, calls: calls.into() }));
        places.reverse();
        let procedure = source.around(line).find_map(|it| match &it.shape {
            Shape::Procedure { name, parameters } if calls.len() < DEEPEST_CALLER => Some((name, parameters)),
            _ => None,
        });
        let Some((name, parameters)) = procedure else { return places };
        let statements = self.sources.iter().flat_map(|source| source.statements.iter().map(move |it| (source, it)));
        let executable = statements.filter(|(_, it)| !matches!(it.shape, Shape::Procedure { .. } | Shape::Fixed));
        let callers = executable.filter_map(|(source, it)| Some((source, it, uses_of(name, &it.code).pop()?)));
        for (source, caller, actuals) in callers.take(MOST_CALLERS) {
            let call = parameters.iter().map(String::as_str).zip(actuals.into_iter().map(String::from)).collect();
            places.extend(self.places_from(source, caller.first, &[calls, &[call]].concat()));
        }
        places
    }

    /// Proposes `directive(section)` before the statement at a place, or after it.
    pub(super) fn insert(&mut self, place: &Place, directive: &str, section: &str, goes_before: bool) {
        let words = format!("{directive}({})", place.spell(section));
        let line = place.source.directive(&words, place.line());
        let (before, after) = if goes_before { (line.as_str(), "") } else { ("", line.as_str()) };
        self.propose(format!("add `{words}`"), place.source.put_beside(place.statement, before, after));
    }
}
