//! Atomic constructs. GCC compiles them, but adds reals in a compare-and-swap loop, which is hundreds of times slower
//! under contention than the device's own instruction.

use super::program::Placed;
use super::syntax::{self, Syntax};
use super::writer::Writer;
use crate::directive::ClauseKind;
use std::ops::Range;
use tree_sitter::Node;

/// `target += amount`, or `-=`, however it is spelled, with the variable that captures the result.
struct Addition<'a> {
    target: Node<'a>,
    amount: Range<usize>,
    subtracts: bool,
    /// The amount is several terms, each after its sign, as in `x = x + a - b`.
    has_terms: bool,
    result: Option<Node<'a>>,
}

impl Writer<'_> {
    /// What stands in place of the directive, before its statement.
    pub fn atomic(&mut self, placed: &Placed) -> String {
        // It is always right to be atomic, so an `if` clause needs no test.
        let kind = placed.directive.clauses.iter().map(|it| it.kind).find(|kind| *kind != ClauseKind::If);
        let kind = kind.unwrap_or(ClauseKind::Update);
        let mut directive = format!("#pragma acc atomic {}", kind.name());
        let Some(statement) = placed.statement else { return directive };
        let chain =
            statement.descendants().into_iter().filter(|_| kind != ClauseKind::Write).find_map(|it| self.chain(it));
        let addition =
            self.addition(statement, kind).map(|it| (self.expression(it.target), self.flat(it.amount.clone()), it));
        // C++17 takes no lambda in `sizeof`.
        let is_plain = |(target, amount, _): &(String, String, _)| {
            self.program.optimised && !format!("{target}{amount}").contains("[&")
        };
        let addition = addition.filter(is_plain);
        let moves = addition.is_some() || chain.is_some();
        if let Some((target, amount, Addition { subtracts, has_terms, result, .. })) = addition {
            let sign = if subtracts { "-" } else { "" };
            let amount = if has_terms { format!("(__typeof__({target}))0 {amount}") } else { amount };
            let result = result.map(|result| self.expression(result));
            let add = |ty: &str, suffix: &str| {
                let capture = result
                    .as_ref()
                    .map(|result| format!("{result} = accscope_old + accscope_amount; "))
                    .unwrap_or_default();
                format!(
                    "{{ {ty} accscope_old, accscope_amount = {sign}({ty})({amount}); __asm__ __volatile__(\"atom.add.{suffix} %0, [%1], %2;\" \
                     : \"=r\"(accscope_old) : \"r\"(&({target})), \"r\"(accscope_amount) : \"memory\"); {capture}}}"
                )
            };
            // The instruction would round a wider amount before it adds it.
            let is_exact = format!(
                "sizeof(({target}) + ({amount})) == sizeof({target}) || __builtin_constant_p({amount}) && (float)({amount}) == (double)({amount})"
            );
            self.emit(&format!(
                "if (__builtin_classify_type({target}) == 8 && ({is_exact}) && __builtin_acc_on_device(5)) {{ if (sizeof({target}) == 4) {} else {} }} else",
add("float", "f32"), add("double", "f64")));
        }
        if let Some((update, first)) = chain {
            let (target, rest) = (self.expression(first), self.flat(first.end_byte()..update.end_byte()));
            let (operator, identity) = match first.parent().map_or("", |it| it.operator()) {
                "+" | "-" => ("+", "0"),
                "*" => ("*", "1"),
                "&" => ("&", "-1"),
                other => (other, "0"),
            };
            let [before, after] =
                [statement.start_byte()..update.start_byte(), update.end_byte()..statement.end_byte()]
                    .map(|it| self.flat(it));
            let update = format!("{target} {operator}= (__typeof__({target})){identity} {rest}");
            self.emit(&format!("if (1) {{\n{}\n{before} {update}{after} }} else", std::mem::take(&mut directive)));
        }
        if moves {
            self.code += &self.program.text.resume(placed.line.start);
        }
        directive
    }

    /// An assignment such as `x = x * a * b`, with the `x` that starts its value. GCC refuses it, or takes it for a plain write.
    fn chain<'t>(&self, update: Node<'t>) -> Option<(Node<'t>, Node<'t>)> {
        let (target, value) = (syntax::target_of(update)?, update.field("right").filter(|_| update.operator() == "=")?);
        let kin: &[&str] = match value.operator() {
            "+" | "-" => &["+", "-"],
            "*" | "&" | "|" | "^" => &[value.operator()],
            _ => return None,
        };
        let is_link = |it: &Node| it.kind() == "binary_expression" && kin.contains(&it.operator());
        let links = Vec::from_iter(std::iter::successors(Some(value), |it| it.field("left").filter(|_| is_link(it))));
        let first = *links.last().filter(|_| links.len() > 2)?;
        self.is_same(first, target).then_some((update, first))
    }

    fn is_same(&self, one: Node, other: Node) -> bool {
        self.program.code(one.bare()).replace(' ', "") == self.program.code(other).replace(' ', "")
    }

    fn addition<'t>(&self, statement: Node<'t>, kind: ClauseKind) -> Option<Addition<'t>> {
        let whole = statement.named_child(0).filter(|_| statement.kind() == "expression_statement")?.bare();
        let (result, update) = match kind {
            ClauseKind::Update => (None, whole),
            ClauseKind::Capture if whole.operator() == "=" => (whole.field("left"), whole.field("right")?.bare()),
            _ => return None,
        };
        let (target, value) = (syntax::target_of(update)?, update.field("right")?.bare());
        let is_target = |node: Node| self.is_same(node, target);
        let is_sum = |it: &Node| it.kind() == "binary_expression" && matches!(it.operator(), "+" | "-");
        let first = std::iter::successors(Some(value), |it| it.field("left").filter(|_| is_sum(it))).last()?;
        let (amount, subtracts, has_terms) = match (update.operator(), value.operator()) {
            (sign @ ("+=" | "-="), _) => (value.byte_range(), sign == "-=", false),
            ("=", sign @ ("+" | "-")) if is_target(value.field("left")?) => {
                (value.field("right")?.byte_range(), sign == "-", false)
            }
            ("=", "+") if is_target(value.field("right")?) => (value.field("left")?.byte_range(), false, false),
            ("=", "+" | "-") if is_target(first) => (first.end_byte()..value.end_byte(), false, true),
            _ => return None,
        };
        Some(Addition { target, amount, subtracts, has_terms, result })
    }
}
