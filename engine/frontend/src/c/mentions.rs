//! Lists what each line of device code names, for findings.

use super::declarations::names_of;
use super::program::Program;
use super::syntax::{self, Syntax};
use super::updates::operator_of;
use crate::Names;
use crate::directive::{ClauseKind, Kind, Spelling};
use accscope_abi::{Allocation, Indexing, Mention, Role, Sharing};
use tree_sitter::Node;

struct Lister<'a, 'b> {
    program: &'b Program<'a>,
    /// The statement of a compute construct, or a function's body.
    body: Node<'a>,
    names: &'b mut Names,
}

/// `functions`: the bodies that device code may run.
pub(super) fn list<'a>(program: &Program<'a>, functions: &[Node<'a>]) -> Names {
    let mut names = Names::new();
    let mut bodies =
        Vec::from_iter(program.compute_constructs().filter_map(|it| it.statement).chain(functions.to_vec()));
    bodies.sort_by_key(|body| (body.start_byte(), std::cmp::Reverse(body.end_byte())));
    bodies.dedup_by(|inner, outer| inner.end_byte() <= outer.end_byte());
    for body in bodies {
        Lister { program, body, names: &mut names }.visit(body, Role::Read);
    }
    for placed in program.directives.iter().filter(|it| it.directive.kind == Kind::Atomic) {
        crate::note_atomic(&mut names, placed.directive, program.text.line(placed.extent.end - 1));
    }
    names
}

impl<'a> Lister<'a, '_> {
    fn visit(&mut self, node: Node<'a>, role: Role) {
        let node = node.bare();
        match node.kind() {
            "assignment_expression" | "update_expression" if let Some(target) = syntax::target_of(node) => {
                self.visit(target, self.role_of(node, target));
                if let Some(value) = node.field("right") {
                    self.note_allocation(target, value);
                    self.visit(value, Role::Read);
                }
            }
            "init_declarator" if let Some(value) = node.field("value") => {
                names_of(node).0.into_iter().for_each(|name| self.note_allocation(name, value));
                self.visit(value, Role::Read);
            }
            "array_declarator" if node.field("size").is_some_and(|size| size.kind() != "number_literal") => {
                names_of(node).0.into_iter().for_each(|name| self.allocate(self.program.code(name), node, false))
            }
            "call_expression" => {
                let object = node.field("function").filter(|it| it.kind() == "field_expression");
                let parts = object.and_then(|it| it.field("argument")).into_iter().chain(node.field("arguments"));
                parts.for_each(|part| self.visit(part, Role::Read));
            }
            kind if kind.ends_with("declarator") => {}
            _ if let Some((name, indexing)) = self.path(node) => {
                self.mention(node, name, indexing, role);
                let inner = std::iter::successors(Some(node), |it| Some(it.field("argument")?.bare()));
                let subscripts = inner.filter_map(|it| it.field("index").or(it.field("indices")));
                subscripts.for_each(|subscript| self.visit(subscript, Role::Read));
            }
            _ => node.parts().into_iter().for_each(|part| self.visit(part, Role::Read)),
        }
    }

    /// The name without subscripts, if the expression is a variable or a part of one.
    fn path(&self, node: Node) -> Option<(String, Indexing)> {
        let inner = || self.path(node.field("argument")?.bare());
        match (node.kind(), node.operator()) {
            ("identifier" | "qualified_identifier" | "this", _) => Some((self.program.spelling(node), Indexing::None)),
            ("subscript_expression", _) | ("pointer_expression", "*") => Some((inner()?.0, Indexing::Last)),
            ("field_expression", joint) => {
                let ((object, indexing), member) = (inner()?, self.program.code(node.field("field")?));
                let indexing = if joint == "->" { Indexing::Within } else { indexing.min(Indexing::Within) };
                Some(if object == "this" { (member, Indexing::None) } else { (object + joint + &member, indexing) })
            }
            _ => None,
        }
    }

    fn role_of(&self, assignment: Node, target: Node) -> Role {
        let spelling = |node: Node| self.program.spelling(node.bare());
        let is_target = |node: Node| spelling(node) == spelling(target);
        let reduced =
            |token: &str| operator_of(token).map_or(Role::Updated, |it| Role::Reduced(it.spelled(Spelling::C).into()));
        let is_used = |it: Node| !matches!(it.kind(), "expression_statement" | "for_statement" | "comma_expression");
        let value = match assignment.field("right").map(Syntax::bare) {
            None if assignment.parent().is_some_and(is_used) => return Role::Captured,
            Some(value) if assignment.operator() == "=" => value,
            _ => return reduced(assignment.operator().trim_end_matches('=')),
        };
        let guard =
            std::iter::successors(assignment.parent(), Node::parent).take(3).find_map(|it| it.field("condition"));
        let extreme = |condition: Node, picks_other: bool| {
            let (left, right) = (condition.bare().field("left")?, condition.bare().field("right")?);
            let left_is_less = condition.bare().operator().starts_with('<');
            let compares = condition.bare().operator().starts_with(['<', '>']) && (is_target(left) || is_target(right));
            compares.then(|| if (is_target(left) == left_is_less) == picks_other { "max" } else { "min" })
        };
        let callee = value.field("function").map(spelling).unwrap_or_default();
        let extreme = match value.kind() {
            "conditional_expression" => {
                value.field("consequence").and_then(|it| extreme(value.field("condition")?, !is_target(it)))
            }
            "call_expression" if value.descendants().into_iter().any(is_target) => {
                ["max", "min"].into_iter().find(|word| callee.contains(word))
            }
            _ => guard.and_then(|guard| extreme(guard, true)),
        };
        let mut firsts = std::iter::successors(Some(value), |it| {
            it.field("left").map(Syntax::bare).filter(|_| operator_of(it.operator()) == operator_of(value.operator()))
        });
        let is_last = value.operator() != "-" && value.field("right").is_some_and(is_target);
        match extreme {
            Some(word) => Role::Reduced(word.into()),
            None if value.kind() == "binary_expression" && (is_last || firsts.any(is_target)) => {
                reduced(value.operator())
            }
            None if value.descendants().into_iter().any(is_target) => Role::Updated,
            None => Role::Written,
        }
    }

    fn mention(&mut self, node: Node, name: String, indexing: Indexing, role: Role) {
        let (program, at, root) = (self.program, node.start_byte(), accscope_abi::root(&name));
        let is_in = |kind| program.around(at).any(|it| it.directive.variables(kind).any(|it| it.root() == root));
        let is_declared_here = program.declarations.in_scope(root, at).is_some_and(|it| {
            // A scalar with a first value is seldom the one that a finding is about.
            let is_set = indexing == Indexing::None && it.node.field("value").is_some();
            it.name.start_byte() >= self.body.start_byte() && !is_set
        });
        let sharing = match () {
            _ if is_declared_here || is_in(ClauseKind::Private) || is_in(ClauseKind::FirstPrivate) => Sharing::Private,
            _ if is_in(ClauseKind::DevicePtr) => Sharing::DevicePointer,
            _ => Sharing::Outer,
        };
        let (place, column) = (program.text.location(at), program.text.column(at));
        let mention = Mention { name, statement: place.line, line: place.line, column, role, indexing, sharing };
        self.names.entry(place.file).or_default().mentions.push(mention);
    }

    fn note_allocation(&mut self, target: Node, value: Node) {
        let is_malloc = |it: Node| ["malloc", "calloc"].contains(&self.program.code(syntax::last_name(it)).as_str());
        let allocates = |it: &Node| it.kind() == "new_expression" || it.field("function").is_some_and(is_malloc);
        if let Some(call) = value.descendants().into_iter().find(allocates) {
            let name = self.path(target).map_or_else(|| self.program.code(target), |(name, _)| name);
            self.allocate(name, call, call.kind() == "new_expression");
        }
    }

    /// The `malloc` behind `new` may lie in a header, and is then placed on its region's directive.
    fn allocate(&mut self, name: String, node: Node, may_lose_line: bool) {
        let (program, place) = (self.program, self.program.text.location(node.start_byte()));
        let region =
            program.around(node.start_byte()).find(|it| may_lose_line && it.directive.kind.compute().is_some());
        let lines = region.map_or(place.line, |it| it.directive.location.line)..=place.line;
        self.names.entry(place.file).or_default().allocations.push(Allocation { name, lines });
    }
}
