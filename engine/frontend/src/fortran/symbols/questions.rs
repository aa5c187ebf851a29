//! What gfortran is asked about device code. Each scope of the dumped text ends with a `block`, in which every
//! expression is the selector of an `associate` name, whose type and rank the dump gives, and every call and assignment
//! stands once more after its number. The dump shows both with generic names, operators and constants resolved.

use super::SCOPE_MARKER;

use crate::fortran::syntax::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// Followed by a question's number, an `associate` name.
pub const ANSWER: &str = "acs_answer_";
/// gfortran compares each name of an `associate` statement with the others.
const NAMES_IN_A_STATEMENT: usize = 64;

#[derive(Default)]
pub struct Questions {
    /// Each one's place is its number. An assignment is an operation whose operator is `=`.
    pub(super) all: Vec<(ScopeId, Expr)>,
    seen: FxHashSet<(ScopeId, Expr)>,
    expressions: FxHashMap<ScopeId, Vec<usize>>,
    statements: FxHashMap<ScopeId, Vec<(usize, String)>>,
}

pub fn as_operation(target: &Expr, value: &Expr) -> Expr {
    Expr::Binary(target.clone().into(), "=".into(), value.clone().into())
}

impl Questions {
    /// Before names are resolved, any procedure that device code, an interface or a type names may run on the device.
    pub fn of(units: &[Unit]) -> Questions {
        let (mut questions, mut waiting, mut unreached) = (Questions::default(), Vec::new(), FxHashMap::default());
        for unit in all_units(units) {
            unreached.entry(&unit.name).or_insert_with(Vec::new).push(unit);
            for (name, _, own) in routine_directives(unit) {
                waiting.extend([name].into_iter().chain(bound_name(own)));
            }
            for statement in &unit.body {
                let (Kind::Definition(lines) | Kind::Interface(_, lines)) = &statement.kind else { continue };
                waiting.extend(lines.iter().flat_map(|line| names_in(&line.text)).map(|name| name.to_string()));
            }
            waiting.extend(unit.interface_bodies().map(|body| body.name.clone()));
            questions.unit(unit, false, &mut waiting);
        }
        while let Some(name) = waiting.pop() {
            unreached.remove(&name).into_iter().flatten().for_each(|unit| questions.unit(unit, true, &mut waiting));
        }
        questions
    }

    fn unit(&mut self, unit: &Unit, on_device: bool, named: &mut Vec<String>) {
        // These may define statement functions, which cannot be written a second time.
        let may_define = |statement: &&Statement| match &statement.kind {
            Kind::Assignment { target, .. } => {
                target.as_call().is_some_and(|(_, all)| all.iter().all(|it| it.value.as_name().is_some()))
            }
            kind => statement.is_specification() || matches!(kind, Kind::Directive(_) | Kind::Sentinel),
        };
        let (first, rest) = unit.body.split_at(unit.body.iter().take_while(may_define).count());
        first.iter().filter_map(Statement::as_assignment).for_each(|(_, it)| self.expression(unit.scope, it, named));
        self.body(unit.scope, rest, on_device, named);
    }

    fn body(&mut self, scope: ScopeId, body: &[Statement], on_device: bool, named: &mut Vec<String>) {
        for statement in body {
            for (inner, own) in statement.bodies() {
                self.body(own.unwrap_or(scope), inner, on_device || statement.is_compute(), named);
            }
            let mut expressions = statement.expressions();
            let whole = match &statement.kind {
                // Its selector may be given a variable of its own.
                Kind::Construct(Construct { nest: Nest::Select | Nest::Associate, arms, .. }) if !on_device => {
                    let may_be_call = |it: &Expr| it.parts().last().is_some_and(|last| !last.lists.is_empty());
                    for selector in arms[0].arguments.iter().filter(|it| it.value.descendants().any(may_be_call)) {
                        self.expression(scope, &selector.value, &mut Vec::new());
                    }
                    continue;
                }
                _ if !on_device => continue,
                Kind::Assignment { target, value } => Some(as_operation(target, value)),
                Kind::Call(callee) => {
                    expressions = callee.children();
                    named.extend(callee.root().map(String::from));
                    Some(callee.clone())
                }
                Kind::Allocate(objects, _) | Kind::Deallocate(objects, _) | Kind::Changes(objects, _) => {
                    expressions.splice(..objects.len(), objects.iter().flat_map(Expr::children));
                    None
                }
                _ => None,
            };
            expressions.into_iter().for_each(|expr| self.expression(scope, expr, named));
            if let Some(number) = whole.and_then(|whole| self.add(scope, &whole)) {
                self.statements.entry(scope).or_default().push((number, statement.line.text.clone()));
            }
        }
    }

    fn expression(&mut self, scope: ScopeId, expr: &Expr, named: &mut Vec<String>) {
        for expr in expr.descendants() {
            named.extend(expr.root().map(String::from));
            let has_value = match expr {
                Expr::Literal(text) => text != "*" && !text.ends_with(['\'', '"']),
                Expr::Reference(parts) => {
                    parts.last().is_some_and(|last| !last.lists.is_empty() && last.name != "null")
                }
                Expr::Group(items) => items.len() == 2 && items[1].keyword.is_none(),
                Expr::Range(_) => false,
                Expr::Unary(..) | Expr::Binary(..) | Expr::Constructor(..) => true,
            };
            if let Some(number) = has_value.then(|| self.add(scope, expr)).flatten() {
                self.expressions.entry(scope).or_default().push(number);
            }
        }
    }

    fn add(&mut self, scope: ScopeId, expr: &Expr) -> Option<usize> {
        self.seen.insert((scope, expr.clone())).then(|| self.all.push((scope, expr.clone())))?;
        Some(self.all.len() - 1)
    }

    /// The `block` that ends a scope.
    pub fn block(&self, scope: ScopeId) -> String {
        let marker = format!("{SCOPE_MARKER}{}", scope.0);
        let mut lines = vec![format!("block; integer :: {marker}")];
        for numbers in self.expressions.get(&scope).into_iter().flat_map(|all| all.chunks(NAMES_IN_A_STATEMENT)) {
            // Without parentheses, GCC 14 gives no rank to a function's result of derived type.
            let names: Vec<_> = numbers.iter().map(|&at| format!("{ANSWER}{at} => ({})", self.all[at].1)).collect();
            lines.push(format!("associate ({}); end associate", names.join(", ")));
        }
        let statements = self.statements.get(&scope).into_iter().flatten();
        lines.extend(statements.map(|(at, text)| format!("{marker} = {at}; {text}")));
        lines.push(format!("{marker} = -1; end block"));
        lines.join("\n")
    }
}
