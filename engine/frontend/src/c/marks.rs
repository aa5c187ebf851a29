//! Marks the places in device code that must be rewritten: names of variables, directives, and what the device lacks.

use super::outline::{Reader, Source};
use super::program::Placed;
use super::syntax::{self, Syntax};
use crate::Fault;
use crate::directive::{ClauseKind, Kind, Variable};
use crate::ir::{LoopId, VariableId};
use std::ops::Range;
use tree_sitter::Node;

#[derive(Clone)]
pub(super) enum Mark<'a> {
    Variable(VariableId),
    /// The end of a lambda's captures, after a separator, with the global variables that it must refer to.
    Captures(&'static str, Vec<VariableId>),
    /// A member function called with no object.
    Method(VariableId, String),
    Text(String),
    Loop(LoopId),
    Atomic(&'a Placed<'a>),
    /// A declaration of arrays, structures or scalars that pointers lead to, with their declarators.
    Arrays(Node<'a>, Vec<(VariableId, Node<'a>)>),
    /// A declaration that the host has made already; what is left of it are these assignments.
    Hoisted(Vec<(VariableId, Node<'a>)>),
    /// `new T[length]`: the text of `T`, the length, and whether `()` follows.
    NewArray(String, Node<'a>, bool),
    Delete(Node<'a>),
    /// `__assert_fail`, with its arguments.
    Assertion(Vec<Node<'a>>),
}

impl<'a> Reader<'a> {
    pub fn mark(&mut self, range: Range<usize>, mark: Mark<'a>) {
        self.outline.marks.insert(range.start, (range.end, mark));
    }

    /// All but loops, declarations and members, which depend on what the code does.
    pub fn mark_text(&mut self, body: Node<'a>) {
        self.mark_directives();
        self.drop_other_pragmas();
        for (name, lambda) in &self.answers.lambdas {
            self.outline.lambdas.extend(self.answers.outer.get(name).map(|symbol| (self.variables[symbol], *lambda)));
        }
        for code in self.answers.lambdas.iter().map(|(_, lambda)| *lambda).chain([body]) {
            let mut names = Vec::new();
            super::probes::names_in(self.program, code, false, &mut names);
            // `this->x` comes before its `this`, and stands in its place.
            for (name, id) in
                names.into_iter().rev().filter_map(|name| Some((name, self.variable(name)?))).collect::<Vec<_>>()
            {
                let is_declarator = matches!(self.outline.origins[id].source, Source::Symbol(it) if self.program.symbols.all[it].at == name.start_byte());
                if !is_declarator {
                    self.mark(name.byte_range(), Mark::Variable(id));
                }
            }
            code.descendants().into_iter().for_each(|node| self.mark_node(node));
            self.mark_globals_in_lambdas(code);
            self.narrow(code);
        }
    }

    /// A kernel has a variable of its own for each global, which a lambda would copy or not see.
    fn mark_globals_in_lambdas(&mut self, code: Node<'a>) {
        let (program, mut outer_ends) = (self.program, Vec::new());
        let is_routine = self.outline.region.directive.kind == Kind::Routine;
        for lambda in code.descendants().into_iter().filter(|it| it.kind() == "lambda_expression" && !is_routine) {
            let Some((captures, body)) = lambda.field("captures").zip(lambda.field("body")) else { continue };
            let mut names = Vec::new();
            super::probes::names_in(program, body, false, &mut names);
            let names = names.into_iter().filter_map(|name| Some((name, self.variable(name)?)));
            let names = Vec::from_iter(names.filter(|(_, id)| {
                self.outline.region.variables[*id].global && !self.outline.region.variables[*id].local
            }));
            if names.is_empty() || syntax::captures_by_reference(&program.code(captures)) {
                continue;
            }
            let ids = Vec::from_iter(crate::ir::Variables::from_iter(names.iter().map(|(_, id)| *id)));
            let separator = if program.code(captures).trim_matches(['[', ']', ' ']).is_empty() { "" } else { ", " };
            let mark = match outer_ends.iter().any(|&end| lambda.start_byte() < end) {
                true => Mark::Text(format!(
                    "{separator}{}]",
                    Vec::from_iter(ids.iter().map(|id| format!("&accscope_global{id}"))).join(", ")
                )),
                false => Mark::Captures(separator, ids),
            };
            outer_ends.push(lambda.end_byte());
            self.mark(captures.end_byte() - 1..captures.end_byte(), mark);
            names
                .into_iter()
                .for_each(|(name, id)| self.mark(name.byte_range(), Mark::Text(format!("accscope_global{id}"))));
        }
    }

    fn mark_directives(&mut self) {
        let own = self.outline.region.directive.clone();
        for placed in self.program.directives_in(self.extent.clone()) {
            let (directive, at) = (placed.directive, placed.line.start);
            // The accesses are to what the reference stands for, so a copy under its name would go unused.
            let is_reference = |it: &&Variable| {
                let declared = self.program.declarations.in_scope(it.root(), at);
                declared.is_some_and(|it| self.extent.contains(&it.name.start_byte()))
                    && self.program.named(it.root(), at).is_none()
            };
            let copied = directive.reductions().map(|(_, it)| it).chain(directive.variables(ClauseKind::Private));
            for variable in copied.filter(is_reference) {
                let message = format!("a private copy of `{}`, a reference that device code declares", variable.text);
                let refusal = directive.diagnostic(Fault::Unsupported, variable.span.clone(), message);
                self.diagnostics.push(refusal.with_help("use a plain variable in the loop, and assign it afterwards"));
            }
            match directive.kind {
                Kind::Atomic => self.mark(placed.line.clone(), Mark::Atomic(placed)),
                kind if matches!(kind, Kind::Loop | Kind::Cache | Kind::Routine)
                    || own.kind == Kind::Routine && directive.is_idle_on_device()
                    || placed.line.start == self.extent.start =>
                {
                    self.mark(placed.line.clone(), Mark::Text(String::new()));
                }
                Kind::Wait => {
                    self.diagnostics.push(crate::diagnostic::Diagnostic::wait_on_device(directive.location.clone()));
                    self.mark(placed.line.clone(), Mark::Text(";".into()));
                }
                kind => {
                    let message = format!(
                        "`{}` inside `{}`, where device code would have to perform it",
                        kind.name(),
                        own.kind.name()
                    );
                    self.diagnostics.push(directive.diagnostic(Fault::Unsupported, 0..0, message));
                }
            }
        }
    }

    fn mark_node(&mut self, node: Node<'a>) {
        let program = self.program;
        match node.kind() {
            "field_expression" => self.members.entry(program.spelling(node)).or_default().push(node),
            // The kernel's name for a variable may be an expression, which a list cannot hold.
            "lambda_capture_specifier" if syntax::captures_by_reference(&program.code(node)) => {
                self.mark(node.byte_range(), Mark::Text("[&]".into()))
            }
            "call_expression" => node.field("function").into_iter().for_each(|callee| self.mark_call(node, callee)),
            "for_statement" => {
                let update = node.field("update").map(Syntax::bare);
                let Some((update, step)) = update.and_then(|it| Some((it, super::header::stepped_twice(program, it)?)))
                else {
                    return;
                };
                self.mark(update.start_byte()..step.start_byte(), Mark::Text(String::new()));
                let note =
                    program.diagnostic(Fault::Liberty, update, format!("`{}` as a loop's step", program.code(update)));
                self.diagnostics.push(note.with_help(format!("write `{}`", program.code(step))));
            }
            "delete_expression" => self.mark(node.byte_range(), Mark::Delete(node)),
            "new_expression" if node.field("placement").is_none() => {
                let Some(word) = node.children(&mut node.walk()).find(|word| word.kind() == "new") else { return };
                let (brackets, values) =
                    (node.field("declarator").filter(|it| it.named_child_count() == 1), node.field("arguments"));
                match brackets.filter(|_| values.is_none_or(|it| it.named_child_count() == 0)) {
                    // The compiler's own `new[]` checks the length with a function that throws.
                    Some(brackets) => {
                        let element = program.text.flat(word.end_byte()..brackets.start_byte());
                        self.mark(
                            node.byte_range(),
                            Mark::NewArray(element, brackets.named_child(0).unwrap_or(node), values.is_some()),
                        );
                    }
                    None => self.mark(word.byte_range(), Mark::Text("new (accscope_heap())".into())),
                }
            }
            _ => {}
        }
    }

    fn mark_call(&mut self, call: Node<'a>, callee: Node<'a>) {
        let (program, types) = (self.program, &self.facts.types);
        // The grammar reads `operator()(i)` as two calls.
        let name = program.code(syntax::last_name(callee.bare()));
        let name = if name == "operator" { "operator()".into() } else { name };
        let is_imported = || {
            let body = program.declarations.function_at(call.start_byte()).and_then(|it| it.body);
            let imports = body.into_iter().flat_map(Syntax::descendants).filter(|it| {
                it.kind() == "using_declaration"
                    && it.start_byte() < call.start_byte()
                    && it.parent().is_some_and(|block| block.end_byte() > call.start_byte())
            });
            imports.flat_map(Syntax::parts).any(|it| program.code(syntax::last_name(it)) == name)
        };
        let is_alias = |scope: &str| program.declarations.is_type(scope) && types.named(scope).next().is_none();
        let is_method = |&this: &VariableId| {
            let is_own = |&class: &_| {
                let scope = callee.field("scope").map(|scope| program.code(syntax::last_name(scope)));
                types.methods(class).contains(&name.as_str())
                    && scope.is_none_or(|scope| {
                        types.derives_from(class, &scope) || is_alias(&scope) && self.enters_method(class, &name)
                    })
            };
            // A constructor's name makes a temporary.
            self.outline.origins[this]
                .ty
                .instances
                .iter()
                .any(|class| is_own(class) && !types.derives_from(*class, &name))
                && matches!(
                    callee.kind(),
                    "identifier" | "template_function" | "qualified_identifier" | "operator_name"
                )
                && !program.code(callee).starts_with("::")
                && !is_imported()
                && program.declarations.in_scope(&name, callee.start_byte()).is_none()
        };
        let mut namesakes = program.declarations.called(&name).iter().map(|&it| &program.declarations.functions[it]);
        let is_other = callee.kind() == "field_expression" && namesakes.any(|it| it.class.is_none());
        if let Some(bound) = self.routines.bound.get(&name).filter(|_| !is_other) {
            self.mark(callee.byte_range(), Mark::Text(bound.clone()));
        } else if name == "__assert_fail" {
            let arguments = call.field("arguments").map(Syntax::parts).unwrap_or_default();
            self.mark(call.byte_range(), Mark::Assertion(arguments.into_iter().take(3).collect()));
        } else if let Some(this) = self.outline.find(&Source::This).filter(is_method) {
            let word = if callee.kind() == "template_function" { "template " } else { "" };
            self.mark(callee.byte_range(), Mark::Method(this, format!("{word}{}", program.code(callee))));
        }
    }

    /// Whether the device code calls a method of this name that the class has or inherits.
    fn enters_method(&self, class: crate::facts::TypeId, method: &str) -> bool {
        let mut effects = self.answers.instances.iter().flat_map(|it| it.trace.effects.values()).flatten();
        effects.any(|effect| {
            let crate::facts::Event::Enter { name, .. } = effect.event else { return false };
            let scope =
                name.strip_suffix(method).and_then(|it| it.strip_suffix("::")?.split('<').next()?.rsplit("::").next());
            scope.is_some_and(|scope| self.facts.types.derives_from(class, scope))
        })
    }

    /// The members that have become variables of their own.
    pub fn mark_members(&mut self) {
        let is_root = |node: Node, mut id: VariableId| {
            while let Source::Member(root, _) = self.outline.origins[id].source {
                id = root;
            }
            let mut objects = std::iter::successors(Some(node), |it| it.field("argument"));
            objects.any(|object| self.variable(object) == Some(id))
        };
        let origins =
            self.outline.origins.iter().enumerate().filter(|(id, it)| {
                matches!(it.source, Source::Member(..)) && !self.outline.region.variables[*id].local
            });
        let spelled =
            origins.flat_map(|(id, it)| self.members.get(&it.text).into_iter().flatten().map(move |node| (id, *node)));
        let mut found: Vec<_> = spelled.filter(|&(id, node)| is_root(node, id)).collect();
        found.sort_by_key(|(_, node)| node.end_byte());
        found.into_iter().for_each(|(id, node)| self.mark(node.byte_range(), Mark::Variable(id)));
    }
}
