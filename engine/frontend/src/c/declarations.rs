//! Where the user's text has functions and declarators. It says only where to ask and to edit: what a name means, and
//! its type, come from the compiler.

use super::syntax::{self, Syntax};
use super::text::Text;
use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

/// A declaration or a definition of a function.
pub(super) struct Function<'t> {
    pub name: String,
    pub node: Node<'t>,
    pub body: Option<Node<'t>>,
    /// Their types as written.
    pub parameters: Vec<String>,
    /// The class around it, or the class or namespace that qualifies its name.
    pub class: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Declarator<'t> {
    pub name: Node<'t>,
    /// With its initializer.
    pub node: Node<'t>,
    pub declaration: Node<'t>,
    /// The end of its block; `None` outside functions.
    pub end: Option<usize>,
}

#[derive(Default)]
pub(super) struct Declarations<'t> {
    pub functions: Vec<Function<'t>>,
    functions_by_name: FxHashMap<String, Vec<usize>>,
    /// The functions with a body that no other holds, in order.
    outermost: Vec<usize>,
    /// Those that may declare variables, in order.
    variables: FxHashMap<&'t str, Vec<Declarator<'t>>>,
    /// The words that stand as types somewhere.
    types: FxHashSet<&'t str>,
}

/// The names that a declarator declares, and the function declarator next to them.
pub(super) fn names_of(mut node: Node) -> (Vec<Node>, Option<Node>) {
    let mut function = None;
    while node.kind().ends_with("declarator") && node.kind() != "structured_binding_declarator" {
        if !matches!(node.kind(), "parenthesized_declarator" | "attributed_declarator") {
            function = Some(node).filter(|it| it.kind() == "function_declarator");
        }
        let inner = node.field("declarator").or(node.named_child(0));
        let Some(inner) = inner.filter(|_| !node.kind().starts_with("abstract")) else { return (Vec::new(), None) };
        node = inner;
    }
    if syntax::last_name(node).kind() == "operator_cast" {
        function = node.descendants().into_iter().find(|it| it.kind() == "abstract_function_declarator");
    }
    (if node.kind() == "structured_binding_declarator" { node.parts() } else { vec![node] }, function)
}

/// Every name that the code declares, whatever it is of.
pub(super) fn declared_in(program: &super::program::Program, code: &[Node]) -> rustc_hash::FxHashSet<String> {
    let names = code.iter().flat_map(|it| it.descendants()).flat_map(|it| match it.kind() {
        "enumerator" | "alias_declaration" => it.fields("name"),
        "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" if it.field("body").is_some() => {
            it.fields("name")
        }
        "using_declaration" => it.parts().into_iter().map(syntax::last_name).collect(),
        _ => it.fields("declarator").into_iter().flat_map(|it| names_of(it).0).collect(),
    });
    names.map(|it| program.code(it)).collect()
}

impl<'t> Declarations<'t> {
    pub fn find(text: &Text<'t>, root: Node<'t>) -> Declarations<'t> {
        let mut found = Declarations::default();
        found.visit(text, root, None, None);
        found
    }

    fn visit(&mut self, text: &Text<'t>, node: Node<'t>, mut end: Option<usize>, mut class: Option<&'t str>) {
        let code = |node: Node| &text.source[node.byte_range()];
        match node.kind() {
            "type_identifier" => self.types.extend([code(node)]),
            "struct_specifier" | "class_specifier" | "union_specifier" => {
                class = Some(node.field("name").map_or("", |name| code(syntax::last_name(name))));
                end = None;
            }
            "compound_statement" | "for_statement" | "for_range_loop" | "if_statement" | "while_statement"
            | "switch_statement" | "lambda_expression" | "catch_clause" => (end, class) = (Some(node.end_byte()), None),
            _ => {}
        }
        let declarators = match node.kind() {
            "lambda_capture_initializer" => node.fields("left"),
            "function_definition" | "declaration" | "field_declaration" | "for_range_loop" => node.fields("declarator"),
            kind if kind.ends_with("parameter_declaration") => node.fields("declarator"),
            _ => Vec::new(),
        };
        for declarator in declarators {
            let (names, function) = names_of(declarator);
            if let (Some(&name), Some(function)) = (names.first(), function) {
                self.add_function(text, node, name, function, class);
            }
            // In a block, the grammar reads `Vector v(n);` as a function.
            for name in
                names.into_iter().filter(|_| function.is_none() || end.is_some() && node.kind() == "declaration")
            {
                let declared = Declarator { name, node: declarator, declaration: node, end };
                self.variables.entry(code(syntax::last_name(name))).or_default().push(declared);
            }
        }
        for part in node.parts() {
            let end = match node.kind() {
                "function_definition" => Some(node.end_byte()),
                // The names in a prototype's list mean nothing beyond it.
                "declaration" if part.kind() == "function_declarator" => Some(0),
                _ => end,
            };
            self.visit(text, part, end, class);
        }
    }

    fn add_function(
        &mut self,
        text: &Text,
        node: Node<'t>,
        mut name: Node<'t>,
        declarator: Node<'t>,
        class: Option<&str>,
    ) {
        let (code, mut class) = (|node: Node| text.flat(syntax::last_name(node).byte_range()), class.map(String::from));
        while let Some((scope, inner)) = name.field("scope").zip(name.field("name")) {
            (class, name) = (Some(code(scope)), inner);
        }
        let unnamed = |parameter: Node| {
            let name = parameter.field("declarator").and_then(|it| names_of(it).0.pop());
            let end = parameter.field("declarator").or(parameter.field("type")).unwrap_or(parameter).end_byte();
            let name = name.map_or(end..end, |name| name.byte_range());
            (text.flat(parameter.start_byte()..name.start) + &text.flat(name.end..end)).replace(' ', "")
        };
        let parameters =
            declarator.field("parameters").map(Syntax::parts).unwrap_or_default().into_iter().map(unnamed).collect();
        let (body, index) = (node.field("body"), self.functions.len());
        if body.is_some() && self.function_at(node.start_byte()).is_none() {
            self.outermost.push(index);
        }
        self.functions_by_name.entry(code(name)).or_default().push(index);
        self.functions.push(Function { name: code(name), node, body, parameters, class });
    }

    /// The outermost function whose definition holds `at`.
    pub fn function_at(&self, at: usize) -> Option<&Function<'t>> {
        let before = self.outermost.partition_point(|&index| self.functions[index].node.start_byte() <= at);
        Some(&self.functions[self.outermost[before.checked_sub(1)?]]).filter(|it| it.node.byte_range().contains(&at))
    }

    /// Indices into `functions`.
    pub fn called(&self, name: &str) -> &[usize] {
        self.functions_by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn bodies_of(&self, name: &str) -> impl Iterator<Item = Node<'t>> {
        self.called(name).iter().filter_map(|&index| self.functions[index].body)
    }

    pub fn declarators(&self, name: &str) -> &[Declarator<'t>] {
        self.variables.get(name).map_or(&[], Vec::as_slice)
    }

    /// The innermost declarator of that name in a block around `at`.
    pub fn in_scope(&self, name: &str, at: usize) -> Option<Declarator<'t>> {
        let (all, start) = (self.declarators(name), self.function_at(at)?.node.start_byte());
        let earlier = all[..all.partition_point(|it| it.declaration.start_byte() <= at)].iter().rev();
        let is_visible = |it: &&Declarator| {
            let is_own_range = it.declaration.field("right").is_some_and(|range| range.byte_range().contains(&at));
            it.name.start_byte() <= at && Some(at) < it.end && !is_own_range
        };
        earlier.take_while(|it| it.name.start_byte() >= start).find(is_visible).copied()
    }

    /// Asking about a word that is no variable costs another run of the compiler.
    pub fn may_be_variable(&self, word: &str, is_called: bool) -> bool {
        self.variables.contains_key(word) || !is_called && !self.types.contains(word) && self.called(word).is_empty()
    }

    pub fn is_type(&self, word: &str) -> bool {
        self.types.contains(word)
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &'t str> {
        self.variables.keys().copied()
    }
}
