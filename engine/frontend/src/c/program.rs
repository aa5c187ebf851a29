//! One source as the passes read it, and what they write.

use super::declarations::Declarations;
use super::lift::Lifted;
use super::probes::{Point, Probes, Subject};
use super::symbols::{Role, Symbol, SymbolId, Symbols};
use super::syntax::{self, Syntax};
use super::text::{self, Text};
use super::types::Type;
use crate::directive::{Clause, ClauseKind, Kind, Variable};
use crate::facts::{Effect, Facts, Types};
use crate::{Diagnostic, Diagnostics, Fault};
use accscope_abi::{Global, SitePlan};
use accscope_settings::Settings;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use tree_sitter::Node;

pub(super) struct Program<'a> {
    pub text: &'a Text<'a>,
    pub root: Node<'a>,
    pub declarations: Declarations<'a>,
    /// These two come from the compiler, which is asked only if some directive needs it.
    pub facts: Option<&'a Facts<'a>>,
    pub symbols: Symbols<'a>,
    pub directives: Vec<Placed<'a>>,
    pub settings: &'a Settings,
    pub cpp: bool,
    pub has_lambdas: bool,
    /// The compiler will inline, and drop code that cannot run.
    pub optimised: bool,
    /// The user has promised that no two pointers overlap.
    pub safe_pointers: bool,
    /// Pointers to different types do not overlap.
    pub strict_aliasing: bool,
    /// Where data clauses name each variable or a part of it, in order.
    pub in_data_clauses: FxHashMap<&'a str, Vec<usize>>,
    /// The names that device code assigns or passes on, whose value on the host may be out of date.
    pub device_written: FxHashSet<String>,
    /// Those of them that it plainly assigns.
    pub device_assigned: FxHashSet<String>,
}

/// A directive, and the code that it applies to.
pub(super) struct Placed<'a> {
    pub directive: &'a crate::directive::Directive,
    /// The `#pragma` line.
    pub line: Range<usize>,
    /// A construct's statement.
    pub statement: Option<Node<'a>>,
    /// From the line to the end of the statement, or of the scope of a `declare`.
    pub extent: Range<usize>,
    /// The last directive before it whose extent holds it.
    outer: Option<usize>,
}

#[derive(Default)]
pub(super) struct Output {
    pub key: i64,
    pub sites: Vec<SitePlan>,
    pub kernels: String,
    pub globals: Vec<Global>,
    pub diagnostics: Diagnostics,
    /// Some kernel takes in the templates and members that it calls.
    pub inlines: bool,
    edits: Vec<(Range<usize>, String)>,
    names: usize,
}

/// Finds each directive's statement.
pub(super) fn place_directives<'a>(lifted: &'a [Lifted], root: Node<'a>) -> Result<Vec<Placed<'a>>, Diagnostics> {
    let (mut placed, mut errors) = (Vec::<Placed>::new(), Diagnostics::default());
    for Lifted { directive, range } in lifted {
        let holder = root.descendant_for_byte_range(range.start, range.end);
        let block = std::iter::successors(holder, Node::parent).find(|node| node.kind() == "compound_statement");
        let next = syntax::following(root, range.end);
        let is_atomic_declaration = |node: Node| directive.kind == Kind::Atomic && node.kind() == "declaration";
        let statement = next.filter(|&node| {
            directive.kind.is_construct() && (syntax::is_statement(node) || is_atomic_declaration(node))
        });
        let unreadable = std::iter::successors(next.or(holder), Node::parent).any(|node| node.is_error());
        let name = directive.kind.name();
        let complaint = match directive.kind {
            Kind::Routine | Kind::Declare => None,
            _ if unreadable && (block.is_none() || directive.kind.is_construct() && statement.is_none()) => {
                Some((Fault::Unsupported, format!("`{name}` here, because it cannot parse the code around it")))
            }
            _ if block.is_none() => Some((Fault::Wrong, format!("`{name}` must be inside a function"))),
            kind if kind.is_construct() && statement.is_none() => {
                let needed = if kind.is_loop() { "a loop" } else { "a statement or a block" };
                Some((Fault::Wrong, format!("`{name}` must be followed by {needed}")))
            }
            _ => None,
        };
        errors.0.extend(complaint.map(|(fault, message)| directive.diagnostic(fault, 0..0, message)));
        let end = match (statement, directive.kind) {
            (Some(statement), _) => statement.end_byte(),
            (None, Kind::Declare) => block.map_or(usize::MAX, |block| block.end_byte()),
            (None, _) => range.end,
        };
        let mut earlier = std::iter::successors(placed.len().checked_sub(1), |&at: &usize| placed[at].outer);
        let outer = earlier.find(|&at| placed[at].extent.contains(&range.start));
        placed.push(Placed { directive, line: range.clone(), statement, extent: range.start..end, outer });
    }
    if errors.is_empty() { Ok(placed) } else { Err(errors) }
}

impl<'a> Program<'a> {
    pub fn code(&self, node: Node) -> String {
        self.text.flat(node.byte_range())
    }

    /// A class may have an `operator&` of its own.
    pub fn address_of(&self, code: &str) -> String {
        format!("{}({code})", if self.cpp { "__builtin_addressof" } else { "&" })
    }

    pub fn compute_constructs(&self) -> impl Iterator<Item = &Placed<'a>> {
        self.directives.iter().filter(|placed| placed.directive.kind.compute().is_some())
    }

    /// Without spaces, as a name is asked about.
    pub fn spelling(&self, node: Node) -> String {
        let code = self.code(node);
        if code.contains('<') { code } else { code.replace(' ', "") }
    }

    /// The name that holds what an expression reads or assigns: `n` in `p->n[i]`.
    pub fn stored_name(&self, mut node: Node) -> String {
        while let ("subscript_expression" | "pointer_expression", Some(inner)) =
            (node.bare().kind(), node.bare().field("argument"))
        {
            node = inner;
        }
        self.code(syntax::last_name(node.bare()))
    }

    /// `routines`: the bodies that device code may run.
    pub fn find_device_writes(&mut self, routines: &[Node<'a>]) {
        let nodes = self
            .compute_constructs()
            .filter_map(|placed| placed.statement)
            .chain(routines.iter().copied())
            .flat_map(Syntax::descendants);
        let lent = |node: Node<'a>| match node.kind() {
            "pointer_expression" if node.operator() == "&" => node.parts(),
            "argument_list" if self.cpp => node.parts(),
            "init_declarator" if node.field("declarator").is_some_and(|it| it.kind() == "reference_declarator") => {
                node.fields("value")
            }
            _ => Vec::from_iter(syntax::target_of(node)),
        };
        let nodes = Vec::from_iter(nodes);
        self.device_written = nodes.iter().copied().flat_map(lent).map(|it| self.stored_name(it)).collect();
        self.device_assigned = nodes.into_iter().filter_map(syntax::target_of).map(|it| self.stored_name(it)).collect();
    }

    /// Whether some data clause may name a variable that is used at `at`.
    pub fn is_in_data_clause(&self, symbol: &Symbol, at: usize) -> bool {
        let function = self.declarations.function_at(at).filter(|_| symbol.role == Role::Automatic);
        let within = function.map_or(0..usize::MAX, |it| it.node.byte_range());
        let places = self.in_data_clauses.get(symbol.name.as_str()).map_or(&[][..], Vec::as_slice);
        places.get(places.partition_point(|&it| it < within.start)).is_some_and(|it| within.contains(it))
    }

    /// Whether anything could have put a variable that is used at `at` on the device.
    pub fn may_be_present(&self, symbol: SymbolId, at: usize) -> bool {
        let symbol = &self.symbols.all[symbol];
        symbol.role != Role::Automatic
            || symbol.is_addressed
            || symbol.ty.reference
            || self.is_in_data_clause(symbol, at)
    }

    /// Whether the host's next mention of a function's variable after a construct is other than an assignment to it.
    pub fn host_reads(&self, name: &str, construct: &Range<usize>) -> bool {
        let Some(function) = self.declarations.function_at(construct.start) else { return false };
        let (rest, declared) =
            (construct.end..function.node.end_byte(), |at| self.declarations.in_scope(name, at).map(|it| it.name));
        let mut mentions =
            text::names(&self.text.source[rest.clone()]).map(|it| rest.start + it.start..rest.start + it.end);
        let is_hosts = |word: &Range<usize>| {
            self.text.source[word.clone()] == *name
                && self
                    .around(word.start)
                    .all(|it| it.directive.kind.compute().is_none() && !it.line.contains(&word.start))
                && declared(word.start) == declared(construct.start)
        };
        mentions.find(is_hosts).is_some_and(|word| {
            let after = self.text.source[word.end..].trim_start();
            !after.starts_with('=') || after.starts_with("==")
        })
    }

    /// The directives that apply to a statement.
    pub fn attached(&self, statement: Node<'a>) -> impl Iterator<Item = &Placed<'a>> {
        let earlier = self.directives_in(0..statement.start_byte());
        let own = earlier.iter().rev().take_while(|it| {
            it.statement.is_none_or(|it| it == statement) && it.extent.end >= statement.start_byte()
                || it.directive.kind == Kind::Cache
        });
        earlier[earlier.len() - own.count()..].iter().filter(move |placed| placed.statement == Some(statement))
    }

    pub fn directives_in(&self, range: Range<usize>) -> &[Placed<'a>] {
        let before = |at| self.directives.partition_point(|placed| placed.line.start < at);
        &self.directives[before(range.start)..before(range.end).max(before(range.start))]
    }

    /// What a name in the code stands for.
    pub fn symbol(&self, node: Node) -> Option<SymbolId> {
        matches!(node.kind(), "identifier" | "qualified_identifier")
            .then(|| self.named(&self.spelling(node), node.start_byte()))?
    }

    /// In a directive or in device code. `name` may be qualified, or begin with `this->`.
    pub fn named(&self, name: &str, at: usize) -> Option<SymbolId> {
        self.symbols.lookup(&self.declarations, name, at)
    }

    /// What a name at `there` means at `here`, which may be in a lambda that refers to it.
    fn named_from(&self, name: &str, there: usize, here: usize) -> Option<SymbolId> {
        let declared = |at| self.declarations.in_scope(name, at).map(|it| it.name);
        let captured =
            self.named(name, here).filter(|&id| self.symbols.all[id].ty.reference && declared(here) == declared(there));
        captured.or_else(|| self.named(name, there))
    }

    /// Whether device code assigns to the variable itself that this name means at `at`.
    pub fn is_moved_on_device(&self, name: &str, at: usize, routines: &super::routines::Routines) -> bool {
        let declared = |at| self.declarations.in_scope(name, at).map(|it| it.name);
        let bodies = routines.directives.keys().filter_map(|&index| self.declarations.functions[index].body);
        let nodes = self.compute_constructs().filter_map(|it| it.statement).chain(bodies).flat_map(Syntax::descendants);
        nodes.filter_map(syntax::target_of).any(|it| self.code(it) == name && declared(it.start_byte()) == declared(at))
    }

    /// What a statement of device code does, in all instances.
    pub fn effects_of(&self, statement: Node) -> impl Iterator<Item = &Effect<'a>> {
        let (at, word) = (statement.start_byte(), Point::Start.at(statement.start_byte()));
        let instances = self.symbols.answers(at).into_iter().flat_map(|it| &it.instances);
        instances.filter_map(move |it| it.trace.effects.get(word.as_str())).flatten()
    }

    pub fn type_of_name(&self, name: &str, at: usize) -> Type {
        self.named(name, at).map(|id| self.symbols.all[id].ty.clone()).unwrap_or_default()
    }

    /// The type of `x.name` or `x->name`.
    pub fn member_type(&self, of: &Type, name: &str) -> Type {
        of.member(self.types(), name)
    }

    pub fn types(&self) -> &'a Types {
        &self.facts.expect("only what the compiler was asked about has a type").types
    }

    /// The directives whose extent holds `at`, innermost first.
    pub fn around(&self, at: usize) -> impl Iterator<Item = &Placed<'a>> {
        let last = self.directives_in(0..at.saturating_add(1)).last();
        std::iter::successors(last, |placed| Some(&self.directives[placed.outer?]))
            .filter(move |placed| placed.extent.contains(&at))
    }

    /// The data clauses in force at `at`, innermost first, each with the symbol that it starts from.
    pub fn visible_data(&self, at: usize) -> Vec<(SymbolId, ClauseKind, &'a Variable)> {
        let mut found = Vec::new();
        for placed in self.around(at).filter(|placed| placed.directive.kind != Kind::HostData) {
            let is_data = |clause: &&Clause| clause.kind.action().is_some() || clause.kind == ClauseKind::DevicePtr;
            for clause in placed.directive.clauses.iter().filter(is_data) {
                let rooted = |variable| {
                    Some((self.named_from(&root_of(variable), placed.line.start, at)?, clause.kind, variable))
                };
                found.extend(clause.variables.iter().filter_map(rooted));
            }
        }
        found
    }

    /// Names every variable of a clause that the compiler has refused.
    pub fn check_clause_names(&self, probes: &Probes) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::default();
        for stretch in &probes.stretches {
            let refused = probes.questions[stretch.questions.clone()]
                .iter()
                .filter(|it| it.is_refused && matches!(it.subject, Subject::Outer));
            for name in
                refused.map(|it| it.code.as_str()).filter(|name| name.chars().all(text::is_word) && *name != "this")
            {
                for placed in self.directives_in(stretch.extent.clone()) {
                    let (at, mut variables) =
                        (placed.line.start, placed.directive.clauses.iter().flat_map(|it| &it.variables));
                    let Some(variable) =
                        variables.find(|it| it.root() == name && self.declarations.in_scope(name, at).is_none())
                    else {
                        continue;
                    };
                    let is_visible = |name: &&str| {
                        self.declarations.in_scope(name, at).is_some()
                            || self
                                .declarations
                                .declarators(name)
                                .iter()
                                .any(|it| it.end.is_none() && it.declaration.kind() == "declaration")
                    };
                    let mut visible: Vec<_> = self.declarations.variable_names().filter(is_visible).collect();
                    visible.sort();
                    let help = accscope_settings::nearest(name, visible).map(|near| format!("did you mean `{near}`?"));
                    let span = variable.span.start..variable.span.start + name.len().min(variable.span.len());
                    errors.push(Diagnostic {
                        help,
                        ..placed.directive.diagnostic(Fault::Wrong, span, format!("`{name}` is not declared here"))
                    });
                }
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// False in a template that nothing uses, and in other code that the compiler drops.
    pub fn is_compiled(&self, at: usize) -> bool {
        self.symbols.answers(at).is_none_or(|answers| !answers.instances.is_empty())
    }

    pub fn site(&self, placed: &Placed) -> SitePlan {
        let function = self.declarations.function_at(placed.line.start).map_or("", |function| &function.name);
        let end = placed.statement.map_or(placed.line.start, |statement| statement.end_byte() - 1);
        placed.directive.site(self.text.line(end), function)
    }

    /// A message about some code.
    pub fn diagnostic(&self, fault: Fault, node: Node, message: impl Into<String>) -> Diagnostic {
        let code = self.code(node);
        Diagnostic::new(fault, self.text.location(node.start_byte()), message).pointing_at(&code, 0..code.len())
    }
}

/// The variable that a clause starts from: `a` in `a.b[0:n]`, and all of `this->a`.
pub(super) fn root_of(variable: &Variable) -> String {
    match variable.parts.as_slice() {
        [this, member, ..] if this.name == "this" && this.subscripts.is_empty() && !member.name.ends_with(')') => {
            format!("this->{}", member.name)
        }
        _ => variable.root().into(),
    }
}

/// Whether a clause is about that variable itself, and not about a member of it.
pub(super) fn names_its_root(variable: &Variable) -> bool {
    root_of(variable) == variable.name()
}

impl Output {
    pub fn new(key: i64) -> Output {
        Output { key, ..Output::default() }
    }

    /// The number that the next site will have, as a constant.
    pub fn next_site(&self) -> String {
        format!("{}L", self.key + self.sites.len() as i64)
    }

    /// The number comes first, so that it differs from all of the lowering's names, such as `accscope_count_3`.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        let stem: String = stem.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
        format!("accscope_{}_{stem}", self.names)
    }

    /// An edit inside one that replaces more is dropped. Insertions at one place keep their order.
    pub fn replace(&mut self, range: Range<usize>, code: String) {
        self.edits.push((range, code));
    }

    /// Replaces `range` by generated code, and returns to the user's line.
    pub fn generate(&mut self, text: &Text, range: Range<usize>, code: &str) {
        self.replace(range.clone(), text.generated(range.start, code) + &text.resume(range.end));
    }

    pub fn is_unchanged(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn apply(&mut self, source: &str) -> String {
        self.edits.sort_by_key(|(range, _)| (range.start, !range.is_empty(), std::cmp::Reverse(range.end)));
        let (mut lowered, mut done) = (String::with_capacity(source.len()), 0);
        for (range, code) in &self.edits {
            if range.start >= done {
                lowered.extend([&source[done..range.start], code]);
                done = range.end;
            }
        }
        lowered + &source[done..]
    }
}
