//! Writes device code: the user's text, with each variable replaced by the copy that is meant there.

use super::compute::Construct;
use super::marks::Mark;
use super::outline::{Outline, Source};
use super::program::{Output, Program};
use super::syntax::{Syntax, declaration_parts};
use super::text;
use crate::Fault;
use crate::facts::Event;
use crate::ir::VariableId;
use crate::kernel::{self, Stmt, User};
use crate::plan::Plan;
use std::ops::Range;
use std::rc::Rc;
use tree_sitter::Node;

pub(super) struct Writer<'a> {
    pub program: &'a Program<'a>,
    pub outline: &'a Outline<'a>,
    pub plan: &'a Plan,
    /// The kernel or routine that is being written, and its statements.
    pub lowered: Rc<kernel::Program>,
    pub statements: Vec<Node<'a>>,
    pub out: &'a mut Output,
    /// `None` in a routine, which has no host side.
    pub construct: Option<Construct<'a>>,
    pub code: String,
    /// What each variable is called, innermost last.
    pub bindings: Vec<(VariableId, String)>,
    /// Where generated code counts as standing.
    pub at: usize,
    /// Those that end with the innermost scope.
    pub open_braces: usize,
}

impl<'a> Writer<'a> {
    pub fn new(
        program: &'a Program<'a>,
        outline: &'a Outline<'a>,
        plan: &'a Plan,
        out: &'a mut Output,
        at: usize,
    ) -> Self {
        let (lowered, statements, construct, code, bindings) = Default::default();
        Writer { program, outline, plan, lowered, statements, out, construct, code, bindings, at, open_braces: 0 }
    }

    /// Prints what the lowering has made of `steps`.
    pub fn write(&mut self, (lowered, problems): (kernel::Program, crate::Diagnostics), steps: &[crate::ir::Step]) {
        problems.0.into_iter().for_each(|problem| self.out.diagnostics.push(problem));
        self.out.kernels += &lowered.listing(&self.outline.region, steps).to_string();
        self.lowered = lowered.into();
        self.print(&self.lowered.clone().main);
    }

    pub fn emit(&mut self, code: &str) {
        self.code += &self.program.text.generated(self.at, code);
    }

    /// Bindings set by `write` end with it.
    pub fn scope(&mut self, write: impl FnOnce(&mut Self)) {
        let (bindings, at, outer) = (self.bindings.len(), self.at, std::mem::take(&mut self.open_braces));
        self.emit("{");
        write(self);
        self.bindings.truncate(bindings);
        self.at = at;
        let braces = std::mem::replace(&mut self.open_braces, outer) + 1;
        self.emit(&"}".repeat(braces));
    }

    /// An expression for the variable as it is bound here.
    pub fn name(&mut self, id: VariableId) -> String {
        if let Some((_, bound)) = self.bindings.iter().rfind(|(bound, _)| *bound == id) {
            return bound.clone();
        }
        if let Some(lambda) = self.outline.lambdas.get(&id) {
            return format!("({})", self.expression(*lambda));
        }
        let origin = &self.outline.origins[id];
        match (&origin.source, self.is_outer(id)) {
            (Source::Member(root, path), _) => {
                let object = self.name(*root);
                self.map_member_target(id);
                object + path
            }
            (_, true) => {
                let name = self.capture(id);
                let Some(pointer) = name.strip_prefix("(*").filter(|_| self.takes_reference(id)) else { return name };
                let (declaration, name) = self.refer(id, &format!("__typeof__({name})"), &format!("({pointer}"));
                if let Some(construct) = &mut self.construct {
                    construct.launch.prologue += &declaration;
                    construct.launch.captured.insert(id, name.clone());
                }
                name
            }
            (_, false) => origin.text.clone(),
        }
    }

    fn takes_reference(&self, id: VariableId) -> bool {
        self.program.cpp && !self.outline.origins[id].ty.has_variable_size()
    }

    /// A declaration, and what then names the variable at `pointer`: in C++ an identifier, which a lambda can capture.
    pub fn refer(&mut self, id: VariableId, ty: &str, pointer: &str) -> (String, String) {
        let name = self.out.fresh(&self.outline.region.variables[id].name);
        match self.takes_reference(id) {
            true => (format!("{ty} &{name} = *{pointer}; "), name),
            false => (format!("{ty} *const {name} = {pointer}; "), format!("(*{name})")),
        }
    }

    fn is_in_decltype(&self, range: &Range<usize>) -> bool {
        let (before, after) =
            (self.program.text.source[..range.start].trim_end(), &self.program.text.source[range.end..]);
        after.trim_start().starts_with(')')
            && before.strip_suffix('(').is_some_and(|it| it.trim_end().ends_with("decltype"))
    }

    /// Whether the host declares it.
    pub fn is_outer(&self, id: VariableId) -> bool {
        self.construct
            .as_ref()
            .is_some_and(|it| !self.outline.region.variables[id].local || it.host_indices.contains(&id))
    }

    /// The type of the variable followed by `suffix`, such as `[0]`. Naming it brings nothing to the device.
    pub fn type_of(&mut self, id: VariableId, suffix: &str) -> String {
        let name = self.out.fresh("type");
        let (is_outer, text) = (self.is_outer(id), &self.outline.origins[id].text);
        match &mut self.construct {
            Some(construct) if is_outer => {
                construct.launch.host += &format!("typedef __typeof__({text}{suffix}) {name}; ");
                name
            }
            _ => format!("__typeof__({}{suffix})", self.name(id)),
        }
    }

    /// Copies a statement, with its `atomic` directive, on its own lines.
    pub fn statement(&mut self, statement: Node) {
        let before = self.program.directives_in(0..statement.start_byte()).last();
        let atomic =
            before.filter(|it| it.statement == Some(statement) && it.directive.kind == crate::directive::Kind::Atomic);
        let start = atomic.map_or(statement.start_byte(), |placed| placed.line.start);
        self.code += &self.program.text.resume(start);
        self.rewrite(start..statement.end_byte());
    }

    pub fn rewrite(&mut self, range: Range<usize>) {
        let (source, mut done) = (self.program.text.source, range.start);
        while let Some((&start, (end, mark))) =
            self.outline.marks.range(done..range.end).find(|(_, (end, _))| *end <= range.end)
        {
            self.code += &source[done..start];
            let lines = self.code.len();
            self.marked(start..*end, mark);
            if self.code[lines..].contains('\n') || source[start..*end].contains('\n') {
                self.code += &self.program.text.resume(*end);
            }
            done = *end;
        }
        self.code += &source[done..range.end];
    }

    /// Rewrites what a mark that covers `range` holds.
    pub fn inside(&mut self, range: Range<usize>) {
        self.code += &self.program.text.resume(range.start);
        let first = range.start + self.program.text.source[range.clone()].chars().next().map_or(0, char::len_utf8);
        self.code += &self.program.text.source[range.start..first];
        self.rewrite(first..range.end);
    }

    fn marked(&mut self, range: Range<usize>, mark: &Mark) {
        let outer = std::mem::replace(&mut self.at, range.start);
        let code = match mark {
            Mark::Variable(id)
                if self.bindings.iter().all(|(bound, _)| bound != id)
                    && self.construct.is_none()
                    && !matches!(self.outline.origins[*id].source, Source::Member(..)) =>
            {
                self.program.text.flat(range)
            }
            Mark::Variable(_) if self.is_in_decltype(&range) => self.program.text.flat(range),
            Mark::Variable(id) => self.name(*id),
            Mark::Method(this, name) => format!("{}->{name}", self.name(*this)),
            Mark::Text(text) => text.clone(),
            Mark::Captures(separator, ids) => {
                let captures =
                    Vec::from_iter(ids.iter().map(|id| format!("&accscope_global{id} = {}", self.name(*id))));
                format!("{separator}{}]", captures.join(", "))
            }
            Mark::Atomic(placed) => self.atomic(placed),
            Mark::NewArray(element, length, cleared) => {
                format!("accscope_new_array<{element} >({}, {cleared})", self.expression(*length))
            }
            Mark::Hoisted(values) => {
                values.iter().map(|(id, value)| format!("{} = {}; ", self.name(*id), self.expression(*value))).collect()
            }
            Mark::Delete(node) => {
                let function =
                    if node.children(&mut node.walk()).any(|it| it.kind() == "[") { "delete_array" } else { "delete" };
                format!("accscope_{function}({})", node.parts().pop().map(|it| self.expression(it)).unwrap_or_default())
            }
            Mark::Assertion(arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|argument| self.expression(*argument)).collect();
                format!("accscope_assert_fail({})", arguments.join(", "))
            }
            Mark::Loop(id) => {
                // The loops of a lambda are not lowered. GCC's hints must stay next to a loop that is left as it is.
                match self.lowered.clone().loops.get(id).map(Vec::as_slice) {
                    None | Some([Stmt::User(User::Loop(_))]) => self.inside(range),
                    Some(code) => self.block(code),
                }
                String::new()
            }
            Mark::Arrays(declaration, arrays) => {
                self.declare_arrays(*declaration, arrays);
                String::new()
            }
        };
        self.code += &code;
        self.at = outer;
    }

    /// Of a variable that lives elsewhere only its type is declared here, and its first value.
    fn declare_arrays(&mut self, declaration: Node, arrays: &[(VariableId, Node)]) {
        let lowered = self.lowered.clone();
        if arrays.iter().all(|(id, _)| !lowered.locals.contains_key(id)) {
            return self.inside(declaration.byte_range());
        }
        let mut specifiers = self.program.text.flat(declaration_parts(declaration, declaration)[0].clone());
        // A structure can be defined only once.
        if declaration.field("type").is_some_and(|it| it.field("body").is_some()) {
            let name = self.out.fresh("type");
            self.emit(&format!("typedef {} {name};", std::mem::replace(&mut specifiers, name.clone())));
        }
        for declarator in declaration.fields("declarator") {
            let [_, before, after] = declaration_parts(declaration, declarator);
            let id = arrays.iter().find(|it| it.1 == declarator).map(|it| it.0);
            let moved = id.and_then(|id| Some((id, lowered.locals.get(&id)?)));
            let has_value =
                moved.is_none_or(|(_, code)| matches!(code.last(), Some(Stmt::Copy(data, _)) if data.has_value));
            // In C++ the unused original stays, for `decltype`.
            let is_kept = has_value || id.is_some_and(|id| self.takes_reference(id));
            if is_kept {
                let code = self.expression(declarator);
                self.emit(&format!("{specifiers} {code};"));
            }
            let Some((id, code)) = moved else { continue };
            if !is_kept {
                let (ty, before, after) = (self.out.fresh("array"), self.flat(before), self.flat(after));
                self.emit(&format!("typedef {specifiers} {before}{ty}{after};"));
                self.bindings.push((id, format!("(*({ty} *)0)")));
            }
            self.at = declaration.end_byte();
            self.print(code);
            if has_value {
                let (moved, text) = (self.name(id), &self.outline.origins[id].text);
                self.emit(&format!("__builtin_memcpy((void *)&{moved}, &{text}, sizeof {text});"));
                if self.program.effects_of(declaration).any(|it| matches!(it.event, Event::SelfPointer)) {
                    let message = format!("`{text}`, which points into itself and which several lanes write");
                    self.out.diagnostics.push(self.program.diagnostic(Fault::Unsupported, declarator, message));
                }
            }
        }
    }

    /// Rewritten, on one line.
    pub fn expression(&mut self, node: Node) -> String {
        self.flat(node.byte_range())
    }

    pub fn flat(&mut self, range: Range<usize>) -> String {
        text::flatten(&self.aside(|writer| writer.rewrite(range)))
    }

    /// Returns what `write` writes.
    pub fn aside(&mut self, write: impl FnOnce(&mut Self)) -> String {
        let code = std::mem::take(&mut self.code);
        write(self);
        std::mem::replace(&mut self.code, code)
    }

    /// The region's variable that a word of a clause names.
    pub fn variable_named(&self, name: &str, at: usize) -> Option<VariableId> {
        self.outline.find(&if name == "this" { Source::This } else { Source::Symbol(self.program.named(name, at)?) })
    }

    /// An expression from a clause, rewritten for device code.
    pub fn clause_expression(&mut self, code: &str) -> String {
        let (mut rewritten, mut done) = (String::new(), 0);
        for word in text::names(code) {
            if let Some(id) = self.variable_named(&code[word.clone()], self.at) {
                rewritten += &code[done..word.start];
                rewritten += &self.name(id);
                done = word.end;
            }
        }
        format!("({rewritten}{})", &code[done..])
    }

    /// Whether the host can evaluate the code before the launch, and get what the device would.
    pub fn is_known_on_host(&self, code: &str) -> bool {
        self.is_known_at(code, self.at)
    }

    pub fn is_known_at(&self, code: &str, at: usize) -> bool {
        let assigned = crate::ir::assigned(&self.outline.region.body);
        self.construct.is_some()
            && text::names(code).all(|word| {
                let name = &code[word];
                let symbol = self.program.named(name, at).map(|id| &self.program.symbols.all[id]);
                let is_inner =
                    symbol.is_some_and(|it| self.construct.as_ref().is_some_and(|c| c.extent.contains(&it.at)));
                match self.variable_named(name, at) {
                    Some(id) => {
                        self.is_outer(id)
                            && (!assigned.contains(&id)
                                || self.construct.as_ref().is_some_and(|it| it.host_indices.contains(&id)))
                    }
                    None => !is_inner,
                }
            })
    }
}
