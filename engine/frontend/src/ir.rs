//! What the planner needs to know of a compute region or a routine, in no particular language: its loops, and the
//! order in which variables are read and written.

use crate::directive::{ClauseKind, Directive, Kind, Operator, Spelling};
pub use crate::polynomial::{Polynomial, VariableId};

pub type Variables = std::collections::BTreeSet<VariableId>;
/// Chosen by the language's passes, unique in the region.
pub type LoopId = usize;

/// The one call that touches nothing, and yet gives the host another answer.
pub const ON_DEVICE: &str = "acc_on_device";

#[derive(Clone)]
pub struct Region {
    /// `parallel`, `serial`, `kernels`, a combined form, or `routine`.
    pub directive: Directive,
    pub spelling: Spelling,
    pub variables: Vec<Variable>,
    /// In `kernels`, keep one step to a statement (see [`Step::Block`]): launches are ranges of these steps.
    pub body: Vec<Step>,
    /// Pairs, the lesser first, whose storage the host has found to be apart before it runs this plan.
    pub apart: std::collections::BTreeSet<(VariableId, VariableId)>,
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    /// As clauses name it.
    pub name: String,
    pub class: Class,
    /// Along each dimension, if they are constants and the array is no argument.
    pub bounds: Vec<(i64, i64)>,
    /// Declared inside the region, where a [`Step::Declare`] stands.
    pub local: bool,
    /// A visible data clause names it, so every thread means the same one.
    pub mapped: bool,
    /// It may be present, with a value that some construct has changed on the device alone.
    pub may_differ: bool,
    /// It belongs to a file or a module, not to a call.
    pub global: bool,
    /// Code after the region may read the value that the region leaves.
    pub live_after: bool,
    /// The host's own code reads it after a `parallel` or `serial` region, as far as can be seen.
    pub is_read_by_host: bool,
    /// Its own, or a pointer's target's.
    pub storage: Storage,
    /// Some of its accesses are not by its name in the region's text, so no private copy can stand for it.
    pub aliased: bool,
    /// Only a callee names it, so a clause with that name means another.
    pub is_unspelled: bool,
}

/// What other variables may share a variable's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// A pointer's or a reference's target: anything but `Own` storage.
    #[default]
    Unknown,
    /// An object in its own right, which only `Unknown` storage and members may overlap.
    Declared,
    /// A member of the object that this pointer points to. The other members lie elsewhere.
    Member(VariableId),
    /// No other name reaches it.
    Own,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    Scalar,
    /// An array or a structure.
    Array,
    /// An access to the whole variable is to the pointer itself. One to its target has subscripts or members.
    Pointer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Access(Access),
    Declare(VariableId),
    /// Steps in order.
    Block(Vec<Step>),
    /// Exactly one of the arms runs; an `if` with no `else` has an empty arm. A loop that cannot be counted is an arm that
    /// may be skipped.
    Branch(Vec<Vec<Step>>),
    /// A branch that the language can also run on the host, around the launches of a `kernels` region. Its arms
    /// have one step to a statement.
    If {
        conditions: Vec<Step>,
        arms: Vec<Vec<Step>>,
        /// It is a `while`: its first arm runs, and the conditions are read again, until they fail.
        repeats: bool,
    },
    Loop(Box<Loop>),
    Call(Call),
    /// A jump that leaves this many of the enclosing [`Loop`]s; 0 for `continue`, `usize::MAX` for a return.
    Leave(usize),
    /// A jump to a label, also out of a named block. A `Leave` follows it. The two ends must be in one launch.
    Goto(String),
    Label(String),
    /// The step that follows is a loop whose iterations cannot be counted.
    Uncounted,
    /// Something whose effect the other steps do not show, as a reason why a loop around it stays sequential.
    Obstacle(String),
}

/// List what a statement reads before what it writes, and the variables in subscripts as reads of their own.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub variable: VariableId,
    /// The members on the way, such as `%u%v`. Different members do not overlap.
    pub members: String,
    /// Those of every part, in the order written. `None` where it is not a polynomial of integer scalars.
    pub subscripts: Vec<Option<Polynomial>>,
    /// It goes through a pointer that is stored in the variable, after this many subscripts (the last such pointer
    /// counts). Its storage is then unknown.
    pub indirect: Option<usize>,
    /// It is of what an allocatable component holds, which lies outside the variable's own bytes.
    pub is_in_allocation: bool,
    /// A callee may make it under a name of its own, which no private copy stands for.
    pub is_by_callee: bool,
    /// Where the language says that accesses of different types never overlap, a word for this one's.
    pub element: Option<String>,
    pub mode: Mode,
    pub atomic: bool,
    /// That of an atomic update whose order among its like makes no difference.
    pub atomic_operator: Option<Operator>,
    /// As written: `a(i-1)`.
    pub text: String,
    /// From 1; 0 where it is not known.
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// With the value, if it is a polynomial, so that subscripts can be seen through it.
    Write(Option<Polynomial>),
    /// `x = x op ...`, in place of the read and the write, where the statement uses `x` in no other way.
    Update(Operator),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    pub effects: Effects,
    /// The outermost level that the routine uses itself; `None` for `seq`.
    pub level: Option<Level>,
}

/// What a call does besides the accesses that the steps around it show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effects {
    /// It may read and write global variables, and any storage that is not `Own`.
    #[default]
    Any,
    /// It may read them.
    ReadsAny,
    Shown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Gang,
    Worker,
    Vector,
}

impl Level {
    pub const ALL: [Level; 3] = [Level::Gang, Level::Worker, Level::Vector];

    pub fn clause(self) -> ClauseKind {
        [ClauseKind::Gang, ClauseKind::Worker, ClauseKind::Vector][self as usize]
    }

    /// The outermost that the directive names.
    pub fn of(directive: &Directive) -> Option<Level> {
        Level::ALL.into_iter().find(|level| directive.has(level.clause()))
    }

    /// The clause of a `routine` that has this level.
    pub fn word(level: Option<Level>) -> &'static str {
        level.map_or(ClauseKind::Seq, Level::clause).name()
    }
}

/// A loop whose iterations can be counted before it starts.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub id: LoopId,
    pub line: u32,
    pub end_line: u32,
    /// It stands for array syntax, so its independence is accscope's finding and not the program's word.
    pub is_array_syntax: bool,
    /// Its `loop` directive, or the combined construct.
    pub directive: Option<Directive>,
    /// The language says that iterations are independent: `do concurrent`, array syntax.
    pub concurrent: bool,
    pub index: VariableId,
    /// The first value, a bound that the index never passes, and the step, where they are polynomials.
    pub first: Option<Polynomial>,
    pub last: Option<Polynomial>,
    pub step: Option<Polynomial>,
    /// What the bounds read.
    pub bounds: Vec<Access>,
    /// It has exactly one step if and only if the loop holds exactly one statement, or nests another tightly.
    pub body: Vec<Step>,
}

impl Access {
    /// Of a whole variable.
    pub fn whole(variable: VariableId, name: &str, mode: Mode) -> Access {
        let (members, subscripts, indirect, element, atomic, line, column) = Default::default();
        Access {
            variable,
            members,
            subscripts,
            indirect,
            is_in_allocation: false,
            is_by_callee: false,
            element,
            mode,
            atomic,
            atomic_operator: None,
            text: name.into(),
            line,
            column,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.subscripts.is_empty() && self.members.is_empty() && self.indirect.is_none()
    }

    /// Whether it may be to the part of a variable that lies below these members.
    pub fn touches(&self, variable: VariableId, members: &str) -> bool {
        self.variable == variable && (self.members.starts_with(members) || members.starts_with(&self.members))
    }

    pub fn writes(&self) -> bool {
        self.mode != Mode::Read
    }
}

impl Loop {
    pub fn has(&self, clause: ClauseKind) -> bool {
        self.directive.as_ref().is_some_and(|directive| directive.has(clause))
    }

    /// Something that the bounds read and the body may write.
    pub fn changed_bound(&self) -> Option<&Access> {
        let body = accesses(&self.body);
        self.bounds.iter().find(|bound| body.iter().any(|it| it.writes() && it.touches(bound.variable, &bound.members)))
    }

    /// The loop that is this one's only statement.
    pub fn only_child(&self) -> Option<&Loop> {
        match self.body.as_slice() {
            [Step::Loop(child)] => Some(child),
            _ => None,
        }
    }
}

impl Region {
    /// Whether a loop's directive is the user's word that its iterations are independent.
    pub fn is_promise(&self, directive: Option<&Directive>) -> bool {
        let in_kernels = self.directive.kind.compute() == Some(Kind::Kernels);
        directive.is_some_and(|it| it.has(ClauseKind::Independent) || !in_kernels && !it.has(ClauseKind::Auto))
    }

    fn storage(&self, access: &Access) -> Storage {
        match &self.variables[access.variable] {
            _ if access.indirect.is_some() => Storage::Unknown,
            Variable { class: Class::Pointer, .. } if access.is_whole() => Storage::Own,
            variable => variable.storage,
        }
    }

    /// Whether accesses through different variables, or different stored pointers, may meet.
    pub fn may_overlap(&self, one: &Access, other: &Access) -> bool {
        use Storage::*;
        // A pointer that is subscripted points into an array, but `x[i * stride]` and `x[at[i]]` may always be `x[0]`.
        let misses = |scalar: &Access, pointer: &Access| {
            let is_first = |subscript: &Option<Polynomial>| {
                subscript.as_ref().is_none_or(|it| it.terms().all(|(factors, _)| factors.len() > 1))
            };
            self.variables[scalar.variable].class == Class::Scalar
                && pointer.element.is_some()
                && !pointer.subscripts.last().is_none_or(is_first)
        };
        let shares = match (self.storage(one), self.storage(other)) {
            (Own, _) | (_, Own) => false,
            (Declared, Unknown) => !misses(one, other),
            (Unknown, Declared) => !misses(other, one),
            (Member(one), Member(other)) => one != other,
            (Declared, Declared) => false,
            _ => true,
        };
        let pair = (one.variable.min(other.variable), one.variable.max(other.variable));
        shares
            && one.element.as_ref().zip(other.element.as_ref()).is_none_or(|(one, other)| one == other)
            && !(self.apart.contains(&pair) && one.indirect.or(other.indirect).is_none())
    }

    /// Whether a `reduction` clause names it, which implies `copy` whatever the default.
    pub fn reduces(&self, name: &str) -> bool {
        let directives = loops(&self.body).into_iter().filter_map(|it| it.directive.as_ref()).chain([&self.directive]);
        directives.flat_map(Directive::reductions).any(|(_, it)| it.root() == name)
    }

    /// Whether a call whose effects are not shown may reach what the access does.
    pub fn calls_may_reach(&self, access: &Access) -> bool {
        self.variables[access.variable].global || self.storage(access) != Storage::Own
    }

    /// The scalars that something may write while something else reaches them under another name.
    pub fn aliased_scalars(&self) -> Variables {
        // In C, a loop with no directive sets its index like any other statement.
        let is_lent = |it: &&Loop| {
            let index = &self.variables[it.index];
            self.spelling == Spelling::C
                && it.directive.is_none()
                && index.storage == Storage::Declared
                && !index.global
        };
        let indices =
            loops(&self.body).into_iter().filter(is_lent).map(|it| Access::whole(it.index, "", Mode::Write(None)));
        let indices = Vec::from_iter(indices);
        let all = Vec::from_iter(accesses(&self.body).into_iter().chain(&indices));
        let has_unknown_call = has_unseen_call(&self.body);
        let is_aliased = |access: &&&Access| {
            let variable = &self.variables[access.variable];
            let meets = |other: &&Access| {
                other.variable != access.variable
                    && (access.writes() || other.writes())
                    && self.may_overlap(access, other)
            };
            access.is_whole()
                && variable.class != Class::Array
                && (variable.aliased && access.writes()
                    || variable.global && variable.mapped && has_unknown_call
                    || self.storage(access) != Storage::Own && all.iter().any(meets))
        };
        all.iter().filter(is_aliased).map(|access| access.variable).collect()
    }

    /// The variable that a clause on `steps` means, if they use it: the one of that name not declared in them.
    pub fn named(&self, clause: &crate::directive::Variable, steps: &[Step]) -> Option<VariableId> {
        let inner = declared(steps);
        let used = accesses(steps).into_iter().map(|access| access.variable);
        let used: Vec<_> =
            used.chain(loops(steps).iter().map(|it| it.index)).filter(|id| !inner.contains(id)).collect();
        let called = |name: &str| {
            used.iter().copied().find(|&id| self.variables[id].name == name && !self.variables[id].is_unspelled)
        };
        let as_member = || called(&format!("this->{}", clause.name()));
        called(&clause.name()).or_else(as_member).or_else(|| called(clause.root()))
    }
}

/// Visits every step, at any depth, in the order written.
pub fn walk<'a>(steps: &'a [Step], visit: &mut dyn FnMut(&'a Step)) {
    for step in steps {
        visit(step);
        match step {
            Step::Block(inner) => walk(inner, visit),
            Step::Branch(arms) => arms.iter().for_each(|arm| walk(arm, visit)),
            Step::If { conditions, arms, .. } => [conditions].into_iter().chain(arms).for_each(|arm| walk(arm, visit)),
            Step::Loop(inner) => walk(&inner.body, visit),
            _ => {}
        }
    }
}

pub fn change_accesses(step: &mut Step, change: &mut dyn FnMut(&mut Access)) {
    let inner: Vec<_> = match step {
        Step::Access(access) => return change(access),
        Step::Block(steps) => steps.iter_mut().collect(),
        Step::Branch(arms) => arms.iter_mut().flatten().collect(),
        Step::If { conditions, arms, .. } => conditions.iter_mut().chain(arms.iter_mut().flatten()).collect(),
        _ => return,
    };
    inner.into_iter().for_each(|step| change_accesses(step, change));
}

pub fn any(steps: &[Step], is_it: impl Fn(&Step) -> bool) -> bool {
    let mut found = false;
    walk(steps, &mut |step| found |= is_it(step));
    found
}

pub fn calls_gangs(step: &Step) -> bool {
    matches!(step, Step::Call(call) if call.level == Some(Level::Gang))
}

/// Only updates give the same result in any order.
pub fn atomic_obstacle(atomic: &Directive) -> Option<Step> {
    let kind = [ClauseKind::Capture, ClauseKind::Read, ClauseKind::Write].into_iter().find(|&kind| atomic.has(kind))?;
    Some(Step::Obstacle(format!("its `atomic {}` depends on the order of iterations", kind.name())))
}

pub fn has_jump(steps: &[Step]) -> bool {
    any(steps, |step| matches!(step, Step::Leave(_)))
}

pub fn has_unseen_call(steps: &[Step]) -> bool {
    any(steps, |step| matches!(step, Step::Call(call) if call.effects != Effects::Shown))
}

pub fn has_impure_call(steps: &[Step]) -> bool {
    any(steps, |step| matches!(step, Step::Call(call) if call.effects == Effects::Any))
}

/// Whether the first use of a variable reads it. With a call about, a read may only be the passing of an argument.
pub fn is_read_first(steps: &[Step], variable: VariableId) -> bool {
    let first = accesses(steps).into_iter().find(|access| access.variable == variable);
    !has_impure_call(steps) && first.is_some_and(|access| !matches!(access.mode, Mode::Write(_)))
}

/// Every access, those of loop bounds included.
pub fn accesses(steps: &[Step]) -> Vec<&Access> {
    let mut found = Vec::new();
    walk(steps, &mut |step| match step {
        Step::Access(access) => found.push(access),
        Step::Loop(inner) => found.extend(&inner.bounds),
        _ => {}
    });
    found
}

/// Every loop, outer ones first.
pub fn loops(steps: &[Step]) -> Vec<&Loop> {
    let mut found = Vec::new();
    walk(steps, &mut |step| {
        if let Step::Loop(inner) = step {
            found.push(&**inner);
        }
    });
    found
}

/// The loops that no other loop of `steps` holds.
pub fn outer_loops(steps: &[Step]) -> Vec<&Loop> {
    let nested = steps.iter().flat_map(|step| match step {
        Step::Loop(inner) => vec![&**inner],
        Step::Block(inner) => outer_loops(inner),
        Step::Branch(arms) | Step::If { arms, .. } => arms.iter().flat_map(|arm| outer_loops(arm)).collect(),
        _ => Vec::new(),
    });
    nested.collect()
}

/// The variables that are declared in `steps`.
pub fn declared(steps: &[Step]) -> Variables {
    let mut found = Variables::new();
    walk(steps, &mut |step| {
        if let Step::Declare(id) = step {
            found.insert(*id);
        }
    });
    found
}

/// The variables that are assigned as a whole, loop indices included.
pub fn assigned(steps: &[Step]) -> Variables {
    let written = accesses(steps).into_iter().filter(|access| access.writes() && access.is_whole());
    written.map(|access| access.variable).chain(loops(steps).iter().map(|inner| inner.index)).collect()
}

/// Whether a jump in `steps`, which lie `depth` loops inside the subject, leaves the subject.
pub fn leaves(steps: &[Step], depth: usize) -> bool {
    steps.iter().any(|step| match step {
        Step::Leave(loops) => *loops > depth,
        Step::Block(inner) => leaves(inner, depth),
        Step::Branch(arms) | Step::If { arms, .. } => arms.iter().any(|arm| leaves(arm, depth)),
        Step::Loop(inner) => leaves(&inner.body, depth + 1),
        _ => false,
    })
}
