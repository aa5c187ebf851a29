//! Atomic constructs. GCC compiles them, but adds reals in a compare-and-swap loop, which is hundreds of times slower
//! under contention than the device's own instruction.

use super::program::Placed;
use super::syntax::{self, Syntax};
use super::writer::Writer;
use crate::directive::ClauseKind;
use tree_sitter::Node;

/// `target += amount`, or `-=`, however it is spelled, with the variable that captures the result.
struct Addition<'a> {
    target: Node<'a>,
    amount: Node<'a>,
    subtracts: bool,
    result: Option<Node<'a>>,
}

impl Writer<'_> {
    /// What stands in place of the directive, before its statement.
    pub fn atomic(&mut self, placed: &Placed) -> String {
        // It is always right to be atomic, so an `if` clause needs no test.
        let kind = placed.directive.clauses.iter().map(|it| it.kind).find(|kind| *kind != ClauseKind::If);
        let kind = kind.unwrap_or(ClauseKind::Update);
        let addition = placed.statement.filter(|_| self.program.optimised).and_then(|it| self.addition(it, kind));
        if let Some(Addition { target, amount, subtracts, result }) = addition {
            let (target, amount, sign) =
                (self.expression(target), self.expression(amount), if subtracts { "-" } else { "" });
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
                add("float", "f32"),
                add("double", "f64")
            ));
            self.code += &self.program.text.resume(placed.line.start);
        }
        format!("#pragma acc atomic {}", kind.name())
    }

    fn addition<'t>(&self, statement: Node<'t>, kind: ClauseKind) -> Option<Addition<'t>> {
        let whole = statement.named_child(0).filter(|_| statement.kind() == "expression_statement")?.bare();
        let (result, update) = match kind {
            ClauseKind::Update => (None, whole),
            ClauseKind::Capture if whole.operator() == "=" => (whole.field("left"), whole.field("right")?.bare()),
            _ => return None,
        };
        let (target, value) = (syntax::target_of(update)?, update.field("right")?.bare());
        let is_target =
            |node: Node| self.program.code(node.bare()).replace(' ', "") == self.program.code(target).replace(' ', "");
        let (amount, subtracts) = match (update.operator(), value.operator()) {
            (sign @ ("+=" | "-="), _) => (value, sign == "-="),
            ("=", sign @ ("+" | "-")) if is_target(value.field("left")?) => (value.field("right")?, sign == "-"),
            ("=", "+") if is_target(value.field("right")?) => (value.field("left")?, false),
            _ => return None,
        };
        Some(Addition { target, amount, subtracts, result })
    }
}
