//! `atomic`. GCC takes only the standard's forms, so the statement is first reduced to one of them. The commonest
//! updates of reals go to the support library instead.

use super::{Device, Frame};
use crate::directive::{ClauseKind, Operator};
use crate::fortran::output::Code;
use crate::fortran::symbols::{Scope, Shape, Type};
use crate::fortran::syntax::*;

/// `x + a - b` as `x + (0 + a - b)`, and `max(a, x, b)` as `max(x, a, b)`.
fn with_subject_outermost(scope: Scope, subject: &Expr, value: &Expr) -> Expr {
    let value = value.bare();
    if let Some((_, arguments)) = scope.intrinsic(value) {
        let mut arguments = arguments.to_vec();
        arguments.sort_by_key(|argument| argument.value != *subject);
        return Expr::Reference(vec![Part { name: value.root().unwrap_or_default().into(), lists: vec![arguments] }]);
    }
    let (mut first, mut rest) = (value, String::new());
    let Expr::Binary(_, outermost, right) = value else { return value.clone() };
    let family = |operator: &str| if operator == "-" { "+".to_string() } else { operator.into() };
    while let Expr::Binary(left, operator, right) = first
        && family(operator) == family(outermost)
    {
        (first, rest) = (left, format!(" {operator} {right}{rest}"));
    }
    let is_chain = first == subject && **right != *subject && rest != format!(" {outermost} {right}");
    match family(outermost).as_str() {
        // The operands are still combined in the subject's type.
        sign @ ("+" | "*") if is_chain => {
            let unit = [u8::from(sign == "*").to_string(), "0".into()];
            let unit = super::reductions::from_numbers(Operator::Add, &scope.type_of(subject), &unit);
            Expr::generated(&format!("{subject} {sign} ({unit}{rest})"))
        }
        ".and." | ".or." | ".eqv." | ".neqv." if is_chain => {
            Expr::generated(&format!("{subject} {outermost} ({})", &rest[outermost.len() + 2..]))
        }
        _ => value.clone(),
    }
}

/// The support library's word for the update, and its other operand.
fn quick_update(scope: Scope, subject: &Expr, value: &Expr) -> Option<(&'static str, String)> {
    if let Some((name, [first, rest @ ..])) = scope.intrinsic(value).filter(|_| scope.resolve(value).is_none()) {
        let word = ["max", "min"].into_iter().find(|word| name.contains(word) && first.value == *subject)?;
        let rest: Vec<_> = rest.iter().map(|other| other.value.to_string()).collect();
        return Some((word, if let [only] = &rest[..] { only.clone() } else { format!("{name}({})", rest.join(",")) }));
    }
    match value {
        Expr::Binary(left, sign, right) if **left == *subject && (sign == "+" || sign == "-") => {
            Some(("add", format!("{sign}({right})")))
        }
        Expr::Binary(left, sign, right) if **right == *subject && sign == "+" => Some(("add", left.to_string())),
        _ => None,
    }
}

/// An update of a real, or an addition to a complex number, whose parts need not change at the same moment.
fn quickly(scope: Scope, subject: &Expr, statements: &[(Expr, Expr)], origin: &Origin) -> Option<Code> {
    let at = statements.iter().position(|(target, _)| target == subject)?;
    let (word, operand) = quick_update(scope, subject, &with_subject_outermost(scope, subject, &statements[at].1))?;
    let (of, mut frame) = (scope.type_of(subject), Frame::default());
    let (kind, parts) = match of {
        // The instruction would round a wider operand before it adds it.
        Type::Real(4) if word == "add" && scope.type_of(&statements[at].1) != of => return None,
        Type::Real(kind @ (4 | 8)) => (kind, vec!["acs_operand"]),
        Type::Complex(kind @ (4 | 8)) if statements.len() == 1 => {
            (kind, vec!["acs_real(acs_operand)", "acs_aimag(acs_operand)"])
        }
        _ => return None,
    };
    frame.declare(format!("{} :: acs_operand\nreal({kind}) :: acs_old", scope.spell(&of)?));
    let mut code = Code::of(origin, format!("acs_operand = {operand}"));
    for (index, part) in parts.into_iter().enumerate() {
        code.add(format!("acs_old = acs_{word}_real{kind}(acs_loc({subject}) + {index}*{kind}, {part})"));
    }
    match (at, statements) {
        (0, [_, (held, _)]) if word == "add" => code.add(format!("{held} = acs_old + acs_operand")),
        (0, [_, (held, _)]) => code.add(format!("{held} = acs_{word}(acs_old, acs_operand)")),
        (1, [(held, _), _]) => code.add(format!("{held} = acs_old")),
        _ => {}
    }
    Some(frame.around(code))
}

impl<'a> Device<'a, '_> {
    pub(super) fn atomic(&mut self, scope: Scope<'a>, region: &Region, origin: &Origin) -> Code {
        region.body.iter().for_each(|statement| self.check_calls(scope, statement));
        let current = |(target, value): (&Expr, &Expr)| (self.current(target), self.current(value));
        let statements: Vec<_> = assignments(region).into_iter().map(current).collect();
        let Some(subject) = atomic_subject(region).map(|subject| self.current(subject)) else {
            return Code::at(origin);
        };
        let kinds = [ClauseKind::Read, ClauseKind::Write, ClauseKind::Capture];
        let kind = kinds.into_iter().find(|&kind| region.directive.has(kind)).unwrap_or(ClauseKind::Update);
        if matches!(kind, ClauseKind::Update | ClauseKind::Capture)
            && let Some(code) = quickly(scope, &subject, &statements, &region.body[0].line.origin)
        {
            return code;
        }
        // GCC would take a lock, which does not keep the lanes of a warp apart.
        if matches!(kind, ClauseKind::Update | ClauseKind::Capture)
            && matches!(scope.type_of(&subject), Type::Complex(_))
        {
            let refusal = origin.unsupported("an atomic operation on a complex number other than adding to it");
            self.diagnostics.push(refusal.with_help("use a reduction"));
        }
        let (mut frame, mut code, mut after) = (Frame::default(), Code::at(origin), Vec::new());
        code.add(format!("!$acc atomic {}", kind.name()));
        for ((target, value), statement) in statements.into_iter().zip(&region.body) {
            let of = scope.type_of(&subject);
            let (target, value) = match scope.spell(&of) {
                _ if target == subject => {
                    let mut value = with_subject_outermost(scope, &subject, &value);
                    // GCC refuses an operand that reads another part of the same variable.
                    let reads_it =
                        |it: &&mut Expr| **it != subject && subject.root().is_some_and(|name| it.mentions(name));
                    let is_operation = kind != ClauseKind::Write && value.children().contains(&&subject);
                    for operand in value.children_mut().into_iter().filter(|_| is_operation).filter(reads_it) {
                        let own = Some(scope.type_of(operand)).filter(|it| *it != Type::Unknown);
                        let held = frame.scalar(scope, "operand", own.unwrap_or(of.clone()));
                        frame.run(format!("{held} = {operand}"));
                        *operand = Expr::name(&held);
                    }
                    (target, value)
                }
                // GCC wants the captured value in a different variable of the same type.
                Some(spelled) if scope.type_of(&target) != of || target.root() == subject.root() => {
                    let held = scope.fresh("held", of, Shape::Scalar);
                    frame.declare(format!("{spelled} :: {held}"));
                    after.push(format!("{target} = {held}"));
                    (Expr::name(&held), value)
                }
                _ => (target, value),
            };
            code.statements.push(Statement::assignment(&statement.line.origin, target, value));
        }
        code.add("!$acc end atomic");
        after.into_iter().for_each(|text| code.add(text));
        frame.around(code)
    }
}
