//! Program units, constructs and statements. Each statement keeps its text, which is written out unless a pass
//! replaces it.

use super::expr::{Argument, Expr};
use super::lines::{Line, Origin};
use super::statement::{Reading, read};
use super::tokens::{Token, tokenize};
use crate::directive::Directive;
use crate::directive::Spelling;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScopeId(pub u32);

pub struct File {
    pub units: Vec<Unit>,
    /// Those that `use` statements name.
    pub modules: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnitKind {
    #[default]
    Program,
    Module,
    Procedure,
    BlockData,
}

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub kind: UnitKind,
    pub name: String,
    pub scope: ScopeId,
    /// Directives, and in an interface block its other lines, that come before the head.
    pub before: Vec<Line>,
    /// A main program need not have one.
    pub head: Option<Line>,
    pub body: Vec<Statement>,
    pub contains: Option<Line>,
    pub inner: Vec<Unit>,
    pub tail: Vec<Line>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub line: Line,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Declaration,
    /// A derived type's lines after the first.
    Definition(Vec<Line>),
    /// An interface block's procedures, and its lines after the last of them.
    Interface(Vec<Unit>, Vec<Line>),
    Assignment {
        target: Expr,
        value: Expr,
    },
    Call(Expr),
    /// The objects, and options such as `stat=`.
    Allocate(Vec<Expr>, Vec<Argument>),
    Deallocate(Vec<Expr>, Vec<Argument>),
    /// Pointers that it sets, and what it reads. A `stop` sets none.
    Changes(Vec<Expr>, Vec<Expr>),
    Jump(Jump, Vec<Expr>),
    /// Input or output: the items of `print *` or the like, or else whatever the statement names.
    Transfer {
        is_listing: bool,
        items: Vec<Expr>,
    },
    /// Any other statement, and the names in it.
    Other(Vec<Expr>),
    Loop(Box<Loop>),
    Construct(Construct),
    /// A comment that is a directive to some compiler, and has not been parsed.
    Sentinel,
    /// An OpenACC directive with no body.
    Directive(Box<Directive>),
    Region(Box<Region>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Jump {
    Exit(Option<String>),
    Cycle(Option<String>),
    /// The labels that it may go to.
    GoTo(Vec<u32>),
    Return,
}

/// An OpenACC construct: compute, `data`, `host_data` or `atomic`.
#[derive(Clone, Debug)]
pub struct Region {
    pub directive: Directive,
    pub body: Vec<Statement>,
    pub end: Origin,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub name: Option<String>,
    pub control: Control,
    pub body: Vec<Statement>,
    pub end: Origin,
    pub directive: Option<Directive>,
    /// For a loop that stands for array syntax or the like.
    pub implied: Option<ImpliedLoop>,
}

#[derive(Clone, Debug, Default)]
pub struct ImpliedLoop {
    /// It stands for `do concurrent`.
    pub is_concurrent: bool,
    /// Its iterations may all use one work array, which Fortran allows.
    pub may_share: bool,
    /// Sets its reduction's variable to the identity. A reduction over gangs replaces the old value instead.
    pub starts_afresh: Option<Statement>,
}

#[derive(Clone, Debug)]
pub enum Control {
    Counted(Counter),
    While(Expr),
    /// The ranges and mask, and the text of any locality specifiers.
    Concurrent(Vec<Argument>, String),
    Forever,
}

#[derive(Clone, Debug)]
pub struct Counter {
    pub variable: String,
    pub first: Expr,
    pub last: Expr,
    pub step: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nest {
    If,
    Select,
    SelectType,
    Where,
    Forall,
    Block,
    Associate,
    Critical,
}

#[derive(Clone, Debug)]
pub struct Construct {
    pub nest: Nest,
    pub name: Option<String>,
    pub arms: Vec<Arm>,
    pub end: Line,
}

/// A construct's first statement, or an `else`, `case` or the like, with the statements under it.
#[derive(Clone, Debug)]
pub struct Arm {
    pub line: Line,
    pub arguments: Vec<Argument>,
    pub body: Vec<Statement>,
    pub scope: Option<ScopeId>,
}

impl Construct {
    /// An `if`, `where` or `forall` with no name.
    pub fn new(nest: Nest, arms: Vec<Arm>) -> Construct {
        let word = match nest {
            Nest::Where => "where",
            Nest::Forall => "forall",
            _ => "if",
        };
        let last = arms.last().map(|arm| arm.body.last().map_or(&arm.line.origin, Statement::last_origin));
        let end = Line::code(&last.cloned().unwrap_or_default(), format!("end {word}"));
        Construct { nest, name: None, arms, end }
    }

    /// An arm's first line and its expressions, after `change`.
    pub fn head(&self, index: usize, change: &mut dyn FnMut(&mut Expr)) -> (Line, Vec<Argument>) {
        let (arm, name) = (&self.arms[index], name_prefix(&self.name));
        let mut arguments = arm.arguments.clone();
        arguments.iter_mut().for_each(|argument| change(&mut argument.value));
        let list = Expr::Group(arguments.clone());
        let text = match (self.nest, index) {
            _ if arguments == arm.arguments => arm.line.text.clone(),
            (Nest::If, 0) => format!("{name}if {list} then"),
            (Nest::If, _) => format!("else if {list} then"),
            (Nest::Where, 0) => format!("{name}where {list}"),
            (Nest::Where, _) => format!("elsewhere {list}"),
            (Nest::Forall, _) => format!("{name}forall {list}"),
            (Nest::Select, 0) => format!("{name}select case {list}"),
            (Nest::Associate, _) => {
                let names = Vec::from_iter(arguments.iter().map(|it| it.to_string().replacen('=', "=>", 1)));
                format!("{name}associate ({})", names.join(", "))
            }
            _ => arm.line.text.clone(),
        };
        (Line { text, ..arm.line.clone() }, arguments)
    }

    pub fn always_runs_an_arm(&self) -> bool {
        match self.nest {
            Nest::Block | Nest::Associate | Nest::Critical => true,
            Nest::If | Nest::Select => self.arms.iter().any(|arm| arm.arguments.is_empty()),
            _ => false,
        }
    }
}

impl Unit {
    pub fn interface_bodies(&self) -> impl Iterator<Item = &Unit> {
        self.body.iter().flat_map(|own| if let Kind::Interface(bodies, _) = &own.kind { &bodies[..] } else { &[] })
    }
}

pub fn name_prefix(name: &Option<String>) -> String {
    name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default()
}

impl Control {
    pub fn change(&mut self, change: &mut dyn FnMut(&mut Expr)) {
        match self {
            Control::Counted(Counter { first, last, step, .. }) => {
                [first, last].into_iter().chain(step).for_each(change)
            }
            Control::While(condition) => change(condition),
            Control::Concurrent(head, _) => head.iter_mut().for_each(|item| change(&mut item.value)),
            Control::Forever => {}
        }
    }
}

impl Loop {
    /// Its `do` statement, without any locality specifiers: they mean nothing to one thread, and GCC 14 lacks them.
    pub fn head(&self, control: &Control) -> String {
        name_prefix(&self.name)
            + &match control {
                Control::Counted(counter) => counter.head(),
                Control::While(condition) => format!("do while {condition}"),
                Control::Concurrent(head, _) => format!("do concurrent {}", Expr::Group(head.clone())),
                Control::Forever => "do".into(),
            }
    }

    pub fn tail(&self) -> String {
        format!("end do {}", self.name.as_deref().unwrap_or_default())
    }

    pub fn counter(&self) -> Option<&Counter> {
        if let Control::Counted(counter) = &self.control { Some(counter) } else { None }
    }
}

/// What the locality specifiers of one kind hold, in a `do concurrent` statement.
pub fn specifiers<'a>(locality: &'a str, word: &'a str) -> impl Iterator<Item = &'a str> {
    let lists = locality.split(')').filter_map(|it| it.split_once('('));
    lists.filter(move |(own, _)| own.trim().eq_ignore_ascii_case(word)).map(|(_, list)| list)
}

pub fn local_names(locality: &str, word: &str) -> Vec<String> {
    specifiers(locality, word).flat_map(|list| list.split(',')).map(|name| name.trim().to_ascii_lowercase()).collect()
}

impl Counter {
    pub fn new(variable: &str, first: Expr, last: Expr) -> Counter {
        Counter { variable: variable.into(), first, last, step: None }
    }

    /// How many iterations there are, or less than one.
    pub fn count(&self) -> String {
        let step = self.step.as_ref().map_or("1".into(), |step| format!("acs_int({step},8)"));
        format!("(acs_int({},8) - acs_int({},8) + {step})/{step}", self.last, self.first)
    }

    pub fn head(&self) -> String {
        format!("do {} = {}", self.variable, Vec::from_iter(self.bounds().map(Expr::to_string)).join(", "))
    }

    pub fn bounds(&self) -> impl Iterator<Item = &Expr> {
        [&self.first, &self.last].into_iter().chain(&self.step)
    }
}

impl Statement {
    /// Text that no later pass needs to understand.
    pub fn generated(origin: &Origin, text: impl Into<String>) -> Statement {
        Statement { line: Line::code(origin, text), kind: Kind::Other(Vec::new()) }
    }

    pub fn assignment(origin: &Origin, target: Expr, value: Expr) -> Statement {
        Statement { line: Line::code(origin, format!("{target} = {value}")), kind: Kind::Assignment { target, value } }
    }

    pub fn region(line: Line, directive: Directive, body: Vec<Statement>, end: Origin) -> Statement {
        Statement { line, kind: Kind::Region(Region { directive, body, end }.into()) }
    }

    /// A statement with no others inside it.
    pub fn read(origin: &Origin, text: String) -> Statement {
        let kind = if let (_, Reading::Simple(kind)) = read(&text) { kind } else { Kind::Other(Vec::new()) };
        Statement { line: Line::code(origin, text), kind }
    }

    /// `where` or `forall`.
    pub fn is_masked(&self) -> bool {
        matches!(self.kind, Kind::Construct(Construct { nest: Nest::Where | Nest::Forall, .. }))
    }

    pub fn as_assignment(&self) -> Option<(&Expr, &Expr)> {
        if let Kind::Assignment { target, value } = &self.kind { Some((target, value)) } else { None }
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        if let Kind::Loop(repeated) = &self.kind { Some(repeated) } else { None }
    }

    pub fn is_compute(&self) -> bool {
        matches!(&self.kind, Kind::Region(region) if region.directive.kind.compute().is_some())
    }

    /// Changes its own expressions, and its text with them.
    pub fn change(&mut self, change: &mut dyn FnMut(&mut Expr)) {
        let before = Vec::from_iter(self.expressions().into_iter().cloned());
        match &mut self.kind {
            Kind::Assignment { target, value } => [target, value].into_iter().for_each(change),
            Kind::Call(callee) => change(callee),
            Kind::Transfer { items, .. } | Kind::Jump(_, items) => items.iter_mut().for_each(change),
            Kind::Changes(changed, read) => changed.iter_mut().chain(read).for_each(change),
            Kind::Allocate(objects, options) | Kind::Deallocate(objects, options) => {
                objects.iter_mut().chain(options.iter_mut().map(|it| &mut it.value)).for_each(change)
            }
            Kind::Loop(repeated) => repeated.control.change(change),
            Kind::Construct(own) => {
                (0..own.arms.len()).for_each(|at| (own.arms[at].line, own.arms[at].arguments) = own.head(at, change))
            }
            _ => {}
        }
        match &self.kind {
            _ if self.expressions().into_iter().eq(&before) => {}
            Kind::Assignment { target, value } => self.line.text = format!("{target} = {value}"),
            Kind::Call(callee) => self.line.text = format!("call {callee}"),
            Kind::Loop(_) | Kind::Construct(_) => {}
            _ => self.line.text = respelled(&self.line.text, before.iter().zip(self.expressions())),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.line.text.trim().eq_ignore_ascii_case("continue")
    }

    pub fn is_specification(&self) -> bool {
        matches!(self.kind, Kind::Declaration | Kind::Definition(_) | Kind::Interface(..))
    }

    pub fn last_origin(&self) -> &Origin {
        match &self.kind {
            Kind::Loop(repeated) => &repeated.end,
            Kind::Construct(construct) => &construct.end.origin,
            Kind::Region(region) => &region.end,
            _ => &self.line.origin,
        }
    }

    /// The runs of statements directly inside it, each with its own scope if it has one.
    pub fn bodies(&self) -> Vec<(&[Statement], Option<ScopeId>)> {
        match &self.kind {
            Kind::Loop(repeated) => vec![(&repeated.body, None)],
            Kind::Region(region) => vec![(&region.body, None)],
            Kind::Construct(construct) => construct.arms.iter().map(|arm| (&arm.body[..], arm.scope)).collect(),
            _ => Vec::new(),
        }
    }

    pub fn bodies_mut(&mut self) -> Vec<(&mut Vec<Statement>, Option<ScopeId>)> {
        match &mut self.kind {
            Kind::Loop(repeated) => vec![(&mut repeated.body, None)],
            Kind::Region(region) => vec![(&mut region.body, None)],
            Kind::Construct(construct) => construct.arms.iter_mut().map(|arm| (&mut arm.body, arm.scope)).collect(),
            _ => Vec::new(),
        }
    }

    /// The indices that a `forall`, a `do concurrent` or an implied do has to itself.
    pub fn own_indices(&self) -> Vec<&str> {
        let head = match &self.kind {
            Kind::Construct(Construct { nest: Nest::Forall, arms, .. }) => &arms[0].arguments[..],
            Kind::Loop(repeated) if let Control::Concurrent(head, _) = &repeated.control => head,
            _ => &[],
        };
        let inner = self.expressions().into_iter().flat_map(Expr::descendants);
        let implied = inner.flat_map(|it| if let Expr::Group(items) = it { &items[..] } else { &[] });
        head.iter().chain(implied).filter_map(|item| item.keyword.as_deref()).collect()
    }

    /// Its own expressions, without those of the statements inside it.
    pub fn expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            Kind::Assignment { target, value } => vec![target, value],
            Kind::Call(callee) => vec![callee],
            Kind::Allocate(objects, options) | Kind::Deallocate(objects, options) => {
                objects.iter().chain(options.iter().map(|option| &option.value)).collect()
            }
            Kind::Changes(changed, read) => changed.iter().chain(read).collect(),
            Kind::Jump(_, read) | Kind::Other(read) | Kind::Transfer { items: read, .. } => read.iter().collect(),
            Kind::Loop(repeated) => match &repeated.control {
                Control::Counted(counter) => counter.bounds().collect(),
                Control::While(condition) => vec![condition],
                Control::Concurrent(head, _) => head.iter().map(|item| &item.value).collect(),
                Control::Forever => Vec::new(),
            },
            Kind::Construct(construct) => {
                construct.arms.iter().flat_map(|arm| &arm.arguments).map(|argument| &argument.value).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Puts each new expression in the place of its old one. They come in the order written.
fn respelled<'e>(text: &str, changes: impl Iterator<Item = (&'e Expr, &'e Expr)>) -> String {
    let (mut tokens, mut result, mut next, mut done) = (tokenize(text), String::new(), 0, 0);
    // An expression spells `(/ /)` with brackets.
    tokens.dedup_by(|(second, _), (first, _)| {
        let (Token::Symbol(first), Token::Symbol(second)) = (first, second) else { return false };
        let bracket = match (first.as_str(), second.as_str()) {
            ("(", "/") => "[",
            ("/", ")") => "]",
            _ => return false,
        };
        *first = bracket.into();
        true
    });
    let is = |at: usize, sign: &str| matches!(tokens.get(at), Some((Token::Symbol(own), _)) if own == sign);
    for (old, new) in changes {
        let wanted = tokenize(&old.to_string());
        let stands_at = |&at: &usize| {
            tokens[at..].iter().map(|it| &it.0).take(wanted.len()).eq(wanted.iter().map(|it| &it.0))
                && !is(at + wanted.len(), "=")
                && !is(at.wrapping_sub(1), "%")
        };
        let Some(at) = (next..tokens.len()).find(stands_at) else { continue };
        next = at + wanted.len();
        if old != new {
            result += &format!("{}{new} ", &text[done..tokens[at].1]);
            done = tokens.get(next).map_or(text.len(), |it| it.1);
        }
    }
    result + &text[done..]
}

/// The statements and all those inside them, in order.
pub fn walk(body: &[Statement]) -> impl Iterator<Item = &Statement> {
    let mut waiting: Vec<&Statement> = body.iter().rev().collect();
    std::iter::from_fn(move || {
        let next = waiting.pop()?;
        waiting.extend(next.bodies().into_iter().rev().flat_map(|(body, _)| body.iter().rev()));
        Some(next)
    })
}

/// Every expression in the statements, and every part of each.
pub fn all_expressions(body: &[Statement]) -> impl Iterator<Item = &Expr> {
    walk(body).flat_map(Statement::expressions).flat_map(Expr::descendants)
}

pub fn masked(origin: &Origin, mask: Option<Expr>, body: Vec<Statement>) -> Vec<Statement> {
    let Some(mask) = mask else { return body };
    let line = Line::code(origin, format!("if ({mask}) then"));
    let arm = Arm { line: line.clone(), arguments: vec![mask.into()], body, scope: None };
    vec![Statement { line, kind: Kind::Construct(Construct::new(Nest::If, vec![arm])) }]
}

/// A directive that the front end adds itself.
pub fn implied_directive(origin: &Origin, text: &str) -> Option<Directive> {
    crate::directive::parse(text, Spelling::Fortran, origin.location()).ok()
}
