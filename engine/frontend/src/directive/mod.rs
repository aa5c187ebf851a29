//! OpenACC 3.3 directives with 3.4's modifiers, in C and in Fortran spelling. Expressions stay text: the compiler reads them.

mod grammar;
mod legality;
mod parser;
mod scan;
mod settings;
#[cfg(test)]
mod tests;
mod variable;

pub use grammar::{ClauseKind, Kind};
pub use parser::parse;
pub use variable::{Subscript, Variable};

use crate::{Diagnostic, Fault};
use accscope_abi::{Action, Modifiers, SitePlan};
use accscope_trace::{Location, Site};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    C,
    /// Names are folded to lower case.
    Fortran,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    pub kind: Kind,
    /// A Fortran `end` directive.
    pub end: bool,
    /// Those that hold for an NVIDIA device. `wait(1)`, `cache(a)` and `routine(f)` keep their arguments in a
    /// clause of kind `Wait`, `Cache` or `Name`.
    pub clauses: Vec<Clause>,
    /// What follows `acc`; spans count in it.
    pub text: String,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    pub kind: ClauseKind,
    /// The clause's name.
    pub span: Range<usize>,
    /// `readonly`, `zero`, `always`, `alwaysin`, `alwaysout`, `capture`.
    pub modifiers: Vec<String>,
    pub operator: Option<Operator>,
    pub arguments: Vec<Argument>,
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// `static`, `dim`, `devnum` or `force`. The labels that are optional (`num`, `length`, `queues`) are dropped.
    pub label: Option<&'static str>,
    pub text: String,
    pub span: Range<usize>,
}

/// The numbers are those that the support library's helpers take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add = 0,
    Multiply = 1,
    Max = 2,
    Min = 3,
    BitAnd = 4,
    BitOr = 5,
    BitXor = 6,
    And = 7,
    Or = 8,
    Equivalent = 9,
    NotEquivalent = 10,
}

impl Operator {
    /// With the C and the Fortran spelling.
    const ALL: [(Operator, &str, &str); 11] = [
        (Operator::Add, "+", "+"),
        (Operator::Multiply, "*", "*"),
        (Operator::Max, "max", "max"),
        (Operator::Min, "min", "min"),
        (Operator::BitAnd, "&", "iand"),
        (Operator::BitOr, "|", "ior"),
        (Operator::BitXor, "^", "ieor"),
        (Operator::And, "&&", ".and."),
        (Operator::Or, "||", ".or."),
        (Operator::Equivalent, "", ".eqv."),
        (Operator::NotEquivalent, "", ".neqv."),
    ];

    pub fn spelled(self, spelling: Spelling) -> &'static str {
        let (_, c, fortran) = Operator::ALL[self as usize];
        if spelling == Spelling::C { c } else { fortran }
    }
}

impl Directive {
    /// NVIDIA's compilers take a `data` construct in a routine if it moves nothing: all is on the device already.
    pub fn is_idle_on_device(&self) -> bool {
        use ClauseKind::{Create, Default, DevicePtr, If, NoCreate, Present};
        let is_idle = |clause: &Clause| matches!(clause.kind, Present | DevicePtr | NoCreate | Create | Default | If);
        self.kind == Kind::Data && self.clauses.iter().all(is_idle)
    }

    /// Whether a scalar that only a construct around it names is `firstprivate`, as in OpenMP.
    pub fn copies_scalar(&self, name: &str) -> bool {
        self.has(ClauseKind::OpenMp) && self.data().all(|(.., it)| it.root().rsplit("::").next() != Some(name))
    }

    pub fn clause(&self, kind: ClauseKind) -> Option<&Clause> {
        self.clauses.iter().find(|clause| clause.kind == kind)
    }

    pub fn has(&self, kind: ClauseKind) -> bool {
        self.clause(kind).is_some()
    }

    /// The first argument with no label: the `c` of `if(c)`, the `n` of `vector(length: n)`.
    pub fn argument(&self, kind: ClauseKind) -> Option<&str> {
        self.clause(kind)?.labelled(None)
    }

    /// The variables of every clause of one kind.
    pub fn variables(&self, kind: ClauseKind) -> impl Iterator<Item = &Variable> {
        self.clauses.iter().filter(move |clause| clause.kind == kind).flat_map(|clause| &clause.variables)
    }

    pub fn reductions(&self) -> impl Iterator<Item = (Operator, &Variable)> {
        self.clauses.iter().flat_map(|clause| clause.variables.iter().filter_map(|name| Some((clause.operator?, name))))
    }

    /// The variables that become operands of the runtime, in the order written.
    pub fn data(&self) -> impl Iterator<Item = (Action, &Clause, &Variable)> {
        let operands = self.clauses.iter().filter_map(|clause| Some((clause.kind.action()?, clause)));
        operands.flat_map(|(action, clause)| clause.variables.iter().map(move |name| (action, clause, name)))
    }

    /// The directive's entry in the table of sites, still without operands and kernels.
    pub fn site(&self, end_line: u32, function: &str) -> SitePlan {
        let site = Site {
            file: self.location.file.clone(),
            line: self.location.line,
            end_line,
            construct: self.kind.name().into(),
            function: function.into(),
            ..Site::default()
        };
        let directive = match self.kind {
            kind if kind.compute().is_some() => accscope_abi::Directive::Compute,
            Kind::Data | Kind::Declare => accscope_abi::Directive::Data,
            Kind::HostData => accscope_abi::Directive::HostData,
            Kind::EnterData => accscope_abi::Directive::EnterData,
            Kind::ExitData => accscope_abi::Directive::ExitData,
            Kind::Update => accscope_abi::Directive::Update,
            Kind::Wait => accscope_abi::Directive::Wait,
            _ => accscope_abi::Directive::Call,
        };
        let (finalize, if_present) = (self.has(ClauseKind::Finalize), self.has(ClauseKind::IfPresent));
        let uses_present_scalars = self.kind.compute() == Some(Kind::Kernels);
        SitePlan { site, directive, finalize, if_present, uses_present_scalars, ..SitePlan::default() }
    }

    /// The OpenACC routines, without `acc_`, that `init`, `shutdown` or `set` stands for, and their arguments. `types`
    /// are its device types, and `current` is an expression for the one in use.
    pub fn device_calls(&self, types: &[String], current: &str) -> Vec<(String, Vec<String>)> {
        let (name, number) = (self.kind.name(), self.argument(ClauseKind::DeviceNum));
        let call = |of: &String| match (self.kind, number) {
            (Kind::Set, Some(number)) => Some(("set_device_num".into(), vec![number.into(), of.clone()])),
            (Kind::Set, None) => (!types.is_empty()).then(|| ("set_device_type".into(), vec![of.clone()])),
            (_, Some(number)) => Some((format!("{name}_device"), vec![number.into(), of.clone()])),
            (_, None) => Some((name.into(), vec![of.clone()])),
        };
        let queue =
            self.argument(ClauseKind::DefaultAsync).map(|queue| ("set_default_async".into(), vec![queue.into()]));
        types.iter().chain(&types.is_empty().then(|| current.into())).filter_map(call).chain(queue).collect()
    }

    /// A message about some bytes of the directive; about all of it when the span is empty.
    pub fn diagnostic(&self, fault: Fault, span: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(fault, self.location.clone(), message).pointing_at(&self.text, span)
    }
}

/// As `openacc.h` numbers them.
pub const DEVICE_TYPES: [(&str, u8); 7] =
    [("default", 1), ("host", 2), ("multicore", 2), ("not_host", 4), ("nvidia", 5), ("tesla", 5), ("radeon", 8)];

pub fn device_type(word: &str) -> Option<u8> {
    let word = word.strip_prefix("acc_device_").unwrap_or(word);
    DEVICE_TYPES.iter().find(|(name, _)| *name == word).map(|(_, number)| *number)
}

impl Clause {
    pub fn labelled(&self, label: Option<&str>) -> Option<&str> {
        self.arguments.iter().find(|argument| argument.label == label).map(|argument| argument.text.as_str())
    }

    pub fn data_modifiers(&self) -> Modifiers {
        let always =
            |word| self.has_modifier(word) || self.has_modifier("always") && self.kind.labels().contains(&word);
        let [zero, capture] = ["zero", "capture"].map(|word| self.has_modifier(word));
        Modifiers { zero, always_in: always("alwaysin"), always_out: always("alwaysout"), capture }
    }

    pub fn has_modifier(&self, word: &str) -> bool {
        self.modifiers.iter().any(|modifier| modifier == word)
    }
}
