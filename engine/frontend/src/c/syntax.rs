//! Ways about tree-sitter's trees that hold for both C and C++.

use std::ops::Range;
use tree_sitter::Node;

pub(super) trait Syntax<'t>: Sized {
    fn field(self, name: &str) -> Option<Node<'t>>;
    fn fields(self, name: &str) -> Vec<Node<'t>>;
    /// The named children.
    fn parts(self) -> Vec<Node<'t>>;
    /// Without the parentheses around it.
    fn bare(self) -> Node<'t>;
    fn operator(self) -> &'t str;
    /// It and everything below it, in the order written.
    fn descendants(self) -> Vec<Node<'t>>;
}

impl<'t> Syntax<'t> for Node<'t> {
    fn field(self, name: &str) -> Option<Node<'t>> {
        self.child_by_field_name(name)
    }

    fn fields(self, name: &str) -> Vec<Node<'t>> {
        self.children_by_field_name(name, &mut self.walk()).collect()
    }

    fn parts(self) -> Vec<Node<'t>> {
        self.named_children(&mut self.walk()).filter(|child| child.kind() != "comment").collect()
    }

    fn bare(mut self) -> Node<'t> {
        while matches!(self.kind(), "parenthesized_expression" | "condition_clause" | "subscript_argument_list")
            && let [inner] = self.parts()[..]
        {
            self = inner;
        }
        self
    }

    fn operator(self) -> &'t str {
        self.field("operator").map_or("", |operator| operator.kind())
    }

    fn descendants(self) -> Vec<Node<'t>> {
        let (mut found, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            found.push(node);
            pending.extend(node.parts().into_iter().rev());
        }
        found
    }
}

pub(super) fn is_statement(node: Node) -> bool {
    node.kind().ends_with("_statement") && node.kind() != "case_statement" || node.kind() == "for_range_loop"
}

/// A statement that gives a name to a type, a constant or a function.
pub(super) fn declares_no_variable(node: Node) -> bool {
    node.kind().ends_with("_specifier")
        || matches!(
            node.kind(),
            "type_definition" | "alias_declaration" | "using_declaration" | "namespace_alias_definition"
        )
}

pub(super) fn is_loop(node: Node) -> bool {
    matches!(node.kind(), "for_statement" | "while_statement" | "do_statement" | "for_range_loop")
}

/// Whether a lambda's list, such as `[&a, this]`, holds only references.
pub(super) fn captures_by_reference(list: &str) -> bool {
    let mut items = list.trim_matches(['[', ']']).split(',').map(str::trim);
    items.all(|item| item == "this" || item.starts_with('&') && !item.contains('='))
}

/// The largest node that starts first at or after `at`, if `at` lies between nodes.
pub(super) fn following(root: Node, at: usize) -> Option<Node> {
    let mut node = root;
    loop {
        node = node.first_child_for_byte(at)?;
        if node.start_byte() >= at {
            return Some(node);
        }
    }
}

/// The statements that a body runs, inner braces opened where no declaration would escape them.
pub(super) fn statements(body: Node) -> Vec<Node> {
    if body.kind() != "compound_statement" {
        return vec![body];
    }
    let mut parts = body.parts();
    parts.retain(|part| part.kind() != "expression_statement" || part.named_child_count() > 0);
    let opens = |part: &Node| parts.len() == 1 || part.parts().iter().all(|inner| is_statement(*inner));
    parts.iter().flat_map(|part| if opens(part) { statements(*part) } else { vec![*part] }).collect()
}

/// The statements that are parts of one that is no block: a loop's body, the arms of an `if`, those after a label.
pub(super) fn inner_statements(node: Node) -> Vec<Node> {
    let parts =
        node.parts().into_iter().flat_map(|part| if part.kind() == "else_clause" { part.parts() } else { vec![part] });
    let is_labelled = matches!(node.kind(), "case_statement" | "labeled_statement");
    let is_inner = |part: &Node| match part.kind() {
        "expression_statement" => part.named_child_count() > 0,
        _ => is_statement(*part) || is_labelled && matches!(part.kind(), "declaration" | "case_statement"),
    };
    let holds_any = node.kind() != "expression_statement"
        && node.kind() != "compound_statement"
        && (is_statement(node) || is_labelled);
    parts.filter(|part| holds_any && is_inner(part) && node.field("initializer") != Some(*part)).collect()
}

/// The names, elements, members and targets in an expression, without the parts that they start from.
pub(super) fn designators<'t>(node: Node<'t>, found: &mut Vec<Node<'t>>) {
    let is_designator = |it: Node| {
        matches!(it.kind(), "identifier" | "qualified_identifier" | "subscript_expression" | "field_expression")
            || it.kind() == "pointer_expression" && it.operator() == "*"
    };
    found.extend(is_designator(node).then_some(node));
    for part in node.parts() {
        let first = found.len();
        designators(part, found);
        if is_designator(node)
            && node.field("argument") == Some(part)
            && part.named_child_count() > 0
            && is_designator(part)
        {
            found.remove(first);
        }
    }
}

/// What an assignment, increment or decrement changes.
pub(super) fn target_of(node: Node) -> Option<Node> {
    match node.kind() {
        "assignment_expression" => node.field("left").map(Syntax::bare),
        "update_expression" => node.field("argument").map(Syntax::bare),
        _ => None,
    }
}

/// The last name in `a::b::f<T>` or `object.f`.
pub(super) fn last_name(mut node: Node) -> Node {
    while let Some(inner) = node.field("name").or_else(|| node.field("field")) {
        node = inner;
    }
    node
}

/// The first node that lies more than `most` levels down.
pub(super) fn deeper_than(root: Node, most: usize) -> Option<Node> {
    let (mut cursor, mut depth) = (root.walk(), 0);
    loop {
        if depth > most {
            return Some(cursor.node());
        }
        if cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return None;
            }
            depth -= 1;
        }
    }
}

/// The specifiers of a declaration, and what stands before and after the name in one of its declarators.
pub(super) fn declaration_parts(declaration: Node, declarator: Node) -> [Range<usize>; 3] {
    let typed = declarator.field("value").and(declarator.field("declarator")).unwrap_or(declarator);
    let name = typed
        .descendants()
        .into_iter()
        .filter(|it| it.kind() == "identifier")
        .min_by_key(Node::start_byte)
        .unwrap_or(typed);
    let first = declaration.field("declarator").unwrap_or(declarator);
    [
        declaration.start_byte()..first.start_byte(),
        typed.start_byte()..name.start_byte(),
        name.end_byte()..typed.end_byte(),
    ]
}
