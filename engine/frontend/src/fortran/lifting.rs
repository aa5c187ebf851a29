//! GCC lets an internal procedure find all its host's variables from one address, which leads nowhere on the device.
//! So one that device code calls takes them as arguments, in the source that is then read again.

use super::frame::{deferred, spelled_bounds};
use super::procedures::Procedures;
use super::symbols::{Scope, Shape, Symbols, Type};
use super::syntax::*;
use crate::ir::Level;
use rustc_hash::FxHashSet;

/// Variables that a procedure takes under their own names, with their own bounds.
#[derive(Default)]
pub struct Arguments {
    pub declarations: Vec<String>,
    pub dummies: Vec<String>,
    pub actuals: Vec<String>,
}

impl Arguments {
    /// The callers put `prefix` before the name of an intrinsic. `None` if the type cannot be declared again.
    pub fn add(&mut self, scope: Scope, name: &str, intent: &str, prefix: &str) -> Option<()> {
        let symbol = scope.variable(name)?;
        let is_text = symbol.of == Type::Character(None) && !symbol.is_dynamic();
        let (of, rank) = (scope.spell(&symbol.of).or(is_text.then(|| "character(*)".into()))?, symbol.rank());
        let kept = ["ALLOCATABLE", "POINTER", "TARGET", "OPTIONAL"].into_iter().filter(|word| symbol.has(word));
        let attributes: String = kept.map(|word| format!(", {word}")).collect();
        let shape = match symbol.constant_bounds() {
            Some(bounds) => spelled_bounds(&bounds),
            None if symbol.is_dynamic() => deferred(rank),
            None => {
                let mut pass = |end: &str| {
                    let own = format!("acs_{end}_{}", self.dummies.len());
                    self.declarations.push(format!("integer(8), intent(in) :: {own}({rank})"));
                    self.dummies.push(own.clone());
                    self.actuals.push(format!("{prefix}{end}({name},kind=8)"));
                    Vec::from_iter((1..=rank).map(|at| format!("{own}({at})")))
                };
                // Only an array of explicit shape can be passed on from an element.
                let is_explicit = matches!(symbol.shape, Shape::Explicit(_));
                let upper = if is_explicit { pass("ubound") } else { vec![String::new(); rank] };
                spelled_bounds(&Vec::from_iter(pass("lbound").into_iter().zip(upper)))
            }
        };
        self.declarations.push(format!("{of}{attributes}{intent} :: {name}{shape}"));
        self.dummies.push(name.into());
        self.actuals.push(name.into());
        Some(())
    }
}

/// Returns whether any line has changed. A procedure that cannot take its arguments is refused when it is lowered.
pub fn lift(lines: &mut Vec<Line>, units: &[Unit], symbols: &Symbols) -> bool {
    let (procedures, count) = (Procedures::new(units, symbols), lines.len());
    for host in
        all_units(units).into_iter().filter(|it| it.kind != UnitKind::Module && must_pass_variables(it, &procedures))
    {
        for unit in host.inner.iter().filter(|it| procedures.runs_on_device(it)) {
            lift_one(lines, host, unit, symbols);
        }
    }
    lines.len() > count
}

/// A routine's own variables are on the device, but its statements may use copies of them.
pub fn must_pass_variables(host: &Unit, procedures: &Procedures) -> bool {
    let has_automatic = procedures.symbols.scope(host.scope).is_some_and(|scope| {
        !scope
            .own_names(|it| it.is_variable() && it.rank() > 0 && !it.has("DUMMY") && it.constant_bounds().is_none())
            .is_empty()
    });
    !procedures.runs_on_device(host)
        || has_automatic
        || procedures.directive(host).and_then(Level::of).is_some()
        || walk(&host.body).any(|it| it.as_loop().is_some_and(|it| it.directive.is_some()))
}

fn lift_one(lines: &mut Vec<Line>, host: &Unit, unit: &Unit, symbols: &Symbols) -> Option<()> {
    let (outer, head, mut arguments) = (symbols.scope(host.scope)?, unit.head.as_ref()?, Arguments::default());
    let procedure = outer.find(&unit.name)?;
    let effects = outer.effects(&procedure)?;
    for name in outer.own_variables() {
        let storage = outer.storage_at(&Expr::name(name), true)?;
        let [is_read, is_written] =
            [&effects.reads, &effects.writes].map(|all| all.iter().any(|it| it.has_common_base(&storage)));
        if is_read || is_written {
            // An absent array has no bounds to pass, and one of assumed size lacks the last.
            outer.variable(name).filter(|it| !it.has("OPTIONAL") || it.constant_bounds().is_some())?;
            outer.variable(name).filter(|it| !matches!(it.shape, Shape::AssumedSize(_)))?;
            // Arguments may not share storage that changes.
            (!is_written || !outer.is(name, "EQUIVALENCE")).then_some(())?;
            let needs_intent = !is_written && procedure.has_any("PURE ELEMENTAL");
            arguments.add(outer, name, if needs_intent { ", intent(in)" } else { "" }, "")?;
        }
    }
    arguments.dummies.first()?;

    let mut calls = FxHashSet::from_iter([&head.origin]);
    for caller in host.inner.iter().chain([host]) {
        for (statement, scope) in symbols.scope(caller.scope)?.walk(&caller.body) {
            let arms = if let Kind::Construct(construct) = &statement.kind { &construct.arms[..] } else { &[] };
            for line in arms.iter().map(|arm| &arm.line).chain([&statement.line]).filter(|it| it.kind == LineKind::Code)
            {
                let is_called = scope.find(&unit.name).is_some_and(|it| it.has("PROCEDURE"));
                if is_called && with_arguments(&line.text, &unit.name, "_")? != line.text {
                    arguments.dummies.iter().all(|name| scope.means_the_same(outer, name)).then_some(())?;
                    calls.insert(&line.origin);
                }
            }
        }
    }
    let comes_first =
        |it: &&Line| ["use", "implicit"].iter().any(|word| it.text.trim_start().to_ascii_lowercase().starts_with(word));
    let last =
        unit.body.iter().filter(|it| it.is_specification()).map(|it| &it.line).rfind(comes_first).unwrap_or(head);
    let at = lines.iter().position(|it| it.origin == last.origin && it.text == last.text)?;
    for line in lines.iter_mut().filter(|it| it.kind == LineKind::Code && calls.contains(&it.origin)) {
        let list = if line.origin == head.origin { &arguments.dummies } else { &arguments.actuals };
        line.text = with_arguments(&line.text, &unit.name, &list.join(", ")).unwrap_or(line.text.clone());
    }
    lines.splice(at + 1..at + 1, arguments.declarations.iter().map(|text| Line::code(&head.origin, text)));
    Some(())
}

/// Puts the list first in each call of the procedure, or in its head. `None` if the procedure is itself an argument.
fn with_arguments(statement: &str, procedure: &str, list: &str) -> Option<String> {
    let (tokens, mut text) = (tokenize(statement), statement.to_string());
    let is = |at: usize, word: &str| match tokens.get(at) {
        Some((Token::Name(own) | Token::Symbol(own), _)) => own == word,
        _ => false,
    };
    for at in (1..tokens.len()).rev().filter(|&at| is(at, procedure) && !is(at - 1, "%")) {
        if is(at + 1, "(") {
            text.insert_str(tokens[at + 1].1 + 1, &format!("{list}{}", if is(at + 2, ")") { "" } else { ", " }));
        } else if is(at - 1, "call") || is(at - 1, "subroutine") && !is(0, "end") {
            text.insert_str(tokens[at].1 + procedure.len(), &format!("({list})"));
        } else {
            return None;
        }
    }
    Some(text)
}
