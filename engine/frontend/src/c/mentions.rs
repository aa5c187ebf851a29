//! Every place where the user's code names a variable, and what it does with it there. It is gathered in one walk,
//! because asking tree-sitter for a node's parent costs a descent from the root.

use super::program::Program;
use super::symbols::SymbolId;
use super::syntax::{self, Syntax};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tree_sitter::Node;

pub(super) type Mentions<'a> = FxHashMap<SymbolId, Vec<Mention<'a>>>;

pub(super) struct Mention<'a> {
    pub at: usize,
    /// It is assigned, incremented or decremented.
    pub changed: bool,
    /// With a plain `=`: the value, and the stretch of code that runs only after it has.
    pub assigned: Option<(Node<'a>, Range<usize>)>,
    /// It is part of the value of some assignment.
    pub stored: bool,
    /// The subscripts that follow it.
    pub subscripts: usize,
    /// `&` stands before it and its subscripts.
    pub addressed: bool,
    /// The call to which it goes, with its subscripts, `&` and casts.
    pub callee: Option<Node<'a>>,
}

pub(super) fn gather<'a>(program: &Program<'a>) -> Mentions<'a> {
    let mut mentions = Mentions::default();
    visit(program, program.root, &mut Vec::new(), &mut mentions);
    mentions
}

fn visit<'a>(program: &Program<'a>, node: Node<'a>, ancestors: &mut Vec<Node<'a>>, mentions: &mut Mentions<'a>) {
    if let Some(id) = program.symbol(node) {
        let symbol = &program.symbols.all[id];
        if symbol.is_variable() && symbol.at != node.start_byte() {
            mentions.entry(id).or_default().push(mention(node, ancestors));
        }
        return;
    }
    ancestors.push(node);
    node.parts().into_iter().for_each(|part| visit(program, part, ancestors, mentions));
    ancestors.pop();
}

fn mention<'a>(name: Node<'a>, ancestors: &[Node<'a>]) -> Mention<'a> {
    let outward = || ancestors.iter().rev().copied().filter(|it| it.kind() != "parenthesized_expression");
    let change = outward().next().filter(|it| syntax::target_of(*it) == Some(name));
    let assigned = change.filter(|it| it.operator() == "=").and_then(|assignment| {
        let holder = outward().skip(1).find(|it| it.kind() != "expression_statement")?;
        let is_sequence = matches!(holder.kind(), "compound_statement" | "for_statement");
        let after = assignment.end_byte()..if is_sequence { holder.end_byte() } else { assignment.end_byte() };
        Some((assignment.field("right")?, after))
    });
    let is_subscripted = |it: &Node| {
        it.kind() == "subscript_expression"
            && it.field("argument").is_some_and(|array| array.byte_range().contains(&name.start_byte()))
    };
    let subscripts = outward().take_while(is_subscripted).count();
    let mut holders = outward().skip_while(|it| matches!(it.kind(), "cast_expression" | "binary_expression"));
    let stored = change.is_none()
        && holders.next().is_some_and(|it| matches!(it.kind(), "assignment_expression" | "init_declarator"));
    let is_address = |it: &Node| it.kind() == "pointer_expression" && it.operator() == "&";
    let addressed = outward().nth(subscripts).as_ref().is_some_and(is_address);
    let mut beyond =
        outward().skip(subscripts + usize::from(addressed)).skip_while(|it| it.kind() == "cast_expression");
    let callee = beyond.next().filter(|it| it.kind() == "argument_list").and_then(|_| beyond.next()?.field("function"));
    Mention { at: name.start_byte(), changed: change.is_some(), assigned, stored, subscripts, addressed, callee }
}

impl<'a> Program<'a> {
    /// In the order written, its declaration left out.
    pub fn mentions_of(&self, id: SymbolId) -> &[Mention<'a>] {
        self.mentions.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Whether a variable keeps the value that it starts with.
    pub fn is_steady(&self, id: SymbolId) -> bool {
        let symbol = &self.symbols.all[id];
        let may_change = |it: &Mention| it.changed || it.addressed || self.cpp && it.callee.is_some();
        symbol.ty.is_constant() && !symbol.ty.reference
            || symbol.role == super::symbols::Role::Automatic
                && !symbol.ty.reference
                && !self.mentions_of(id).iter().any(may_change)
    }
}
