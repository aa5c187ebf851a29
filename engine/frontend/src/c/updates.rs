//! Recognises reductions: `s += x`, `m = max(m, x)`, `if (x > m) m = x`. The text gives the form, and the compiler's
//! types say whether the form means what it seems to.

use super::outline::{Reader, Source};
use super::symbols::Instance;
use super::syntax::{self, Syntax};
use crate::directive::Operator;
use crate::facts::{Event, Kind, Place, Root};
use crate::ir::{self, Class, Mode, Step};
use tree_sitter::Node;

pub(super) fn operator_of(token: &str) -> Option<Operator> {
    Some(match token {
        "+" | "-" | "++" | "--" => Operator::Add,
        "*" => Operator::Multiply,
        "&" => Operator::BitAnd,
        "|" => Operator::BitOr,
        "^" => Operator::BitXor,
        "&&" => Operator::And,
        "||" => Operator::Or,
        _ => return None,
    })
}

impl<'a> Reader<'a> {
    /// `value` is an expression statement's, or a part of it between commas.
    pub fn note_updates(&self, statement: Node<'a>, value: Node<'a>, steps: &mut Vec<Step>) {
        let value = value.bare();
        if value.kind() == "comma_expression" {
            return value.parts().into_iter().for_each(|part| self.note_updates(statement, part, steps));
        }
        let Some((target, (operator, others))) =
            syntax::target_of(value).and_then(|it| Some((it, self.update(value, it)?)))
        else {
            return;
        };
        let outside = statement
            .descendants()
            .into_iter()
            .filter(|it| it.named_child_count() == 0 && !value.byte_range().contains(&it.start_byte()));
        let mut whole = Step::Block(std::mem::take(steps));
        self.fold(statement, target, operator, &others.into_iter().chain(outside).collect::<Vec<_>>(), &mut whole);
        *steps = if let Step::Block(folded) = whole { folded } else { vec![whole] };
    }

    /// Makes one update of `step`'s accesses to a scalar, if `statement` combines it with `others` in any order alike.
    fn fold(&self, statement: Node, target: Node<'a>, operator: Operator, others: &[Node<'a>], step: &mut Step) {
        let member = || {
            self.outline
                .origins
                .iter()
                .position(|it| it.text == self.program.spelling(target) && target.kind() == "field_expression")
        };
        let Some(id) = self
            .variable(target)
            .or_else(member)
            .filter(|&id| self.outline.region.variables[id].class == Class::Scalar)
        else {
            return;
        };
        let (steps, origin) = (std::slice::from_ref(step), &self.outline.origins[id]);
        let (own, rest): (Vec<_>, Vec<_>) = ir::accesses(steps).into_iter().partition(|it| it.variable == id);
        let mut names = others.iter().flat_map(|other| other.descendants());
        let is_used_otherwise = names.any(|name| {
            self.same(name, target)
                || self.variable(name).is_some_and(|it| it == id || self.outline.lambdas.contains_key(&it))
        });
        let compares = matches!(operator, Operator::Max | Operator::Min);
        // More reads than the form has come through a pointer or a reference.
        let callees = statement.descendants().into_iter().filter_map(|it| it.field("function"));
        let mut callees = callees.map(|it| self.program.code(syntax::last_name(it)));
        let picks = compares && !callees.any(|name| ["fmax", "fmaxf", "fmin", "fminf"].contains(&name.as_str()));
        let is_used_otherwise = is_used_otherwise
            || own.iter().filter(|it| !it.writes()).count() > (1 + usize::from(picks)) * self.answers.instances.len();
        // `ok = ok && f()` stops calling `f`, and `m = m > f() ? m : f()` calls it once or twice.
        let chooses = compares && statement.descendants().iter().any(|it| it.kind() == "conditional_expression");
        let skips_effects = (chooses || matches!(operator, Operator::And | Operator::Or))
            && (ir::has_impure_call(steps)
                || rest.iter().any(|it| it.writes() && !self.starts.contains_key(&it.variable)));
        let keeps_value = |from: Kind| {
            origin.ty.instances.iter().all(|&ty| match (from, self.facts.types.kind(ty)) {
                (Kind::Integer { bytes: from, signed: was_signed }, Kind::Integer { bytes, signed }) => {
                    !compares || from < bytes && (signed || !was_signed)
                }
                // `max<int>(m, x)` cuts `m` too.
                _ if compares && statement.descendants().iter().any(|it| it.kind() == "template_function") => false,
                (Kind::Enumeration, _) | (_, Kind::Real(_) | Kind::Complex) => true,
                _ => false,
            })
        };
        let effects = || self.program.effects_of(statement);
        let is_overloaded = |spelling: &str| {
            let token: String = spelling.chars().take_while(|it| "+-*&|^".contains(*it)).collect();
            operator_of(&token) == Some(operator) || compares && spelling.starts_with(['<', '>'])
        };
        if effects().any(|it| matches!(it.event, Event::Overload(spelling) if is_overloaded(spelling))) {
            return;
        }
        let is_exact =
            effects().all(|it| !matches!(it.event, Event::Write { converts: Some(from), .. } if !keeps_value(from)));
        let is_flag = origin.ty.instances.iter().any(|&ty| self.facts.types.kind(ty) == Kind::Enumeration);
        let is_arithmetic = matches!(operator, Operator::Add | Operator::Multiply | Operator::BitXor);
        // Combining would turn a 7 that no iteration touches into 1.
        let is_zero_or_one = || {
            let is_flag = |it: &Instance<'a>, place: &Place<'a>| matches!(place.root, Root::Automatic { name, .. } if it.trace.function.is_flag(self.facts, name));
            matches!(origin.source, Source::Symbol(symbol) if self.always(symbol, is_flag))
        };
        let loses_value = matches!(operator, Operator::And | Operator::Or)
            && self.outline.region.directive.kind.compute() == Some(crate::directive::Kind::Kernels)
            && !is_flag
            && self.program.around(statement.start_byte()).all(|it| it.directive.reductions().next().is_none())
            && !is_zero_or_one();
        // A scoped enumeration has no least or greatest value to start from.
        let keeps_meaning = if is_flag {
            !(is_arithmetic || compares && self.program.cpp && origin.ty.bytes() != Some(1))
        } else {
            is_exact
        };
        if keeps_meaning && !(is_used_otherwise || loses_value || skips_effects) && own.iter().all(|it| it.is_whole()) {
            ir::change_accesses(step, &mut |access| {
                access.mode = if access.variable == id { Mode::Update(operator) } else { access.mode.clone() }
            });
        }
    }

    fn same(&self, one: Node, other: Node) -> bool {
        self.program.code(one.bare()).replace(' ', "") == self.program.code(other.bare()).replace(' ', "")
    }

    /// The operator and the other operands, if the assignment has the form of a reduction.
    pub fn update(&self, node: Node<'a>, target: Node<'a>) -> Option<(Operator, Vec<Node<'a>>)> {
        let value = node.field("right").map(Syntax::bare);
        if node.operator() != "=" {
            return Some((operator_of(node.operator().trim_end_matches('='))?, value.into_iter().collect()));
        }
        let value = value?;
        match value.kind() {
            "binary_expression" => {
                let (operator, mut left, mut others) = (operator_of(value.operator())?, value, Vec::new());
                while left.kind() == "binary_expression"
                    && operator_of(left.operator()) == Some(operator)
                    && !self.same(left, target)
                {
                    others.push(left.field("right")?);
                    left = left.field("left")?.bare();
                }
                let commutes = value.operator() != "-" && self.same(value.field("right")?, target);
                if self.same(left, target) {
                    Some((operator, others))
                } else {
                    commutes.then_some((operator, vec![value.field("left")?]))
                }
            }
            "call_expression" => {
                let operator = self.extreme_function(value.field("function")?, target)?;
                let [one, other] = value.field("arguments")?.parts()[..] else { return None };
                let other = if self.same(one, target) { other } else { self.same(other, target).then_some(one)? };
                Some((operator, vec![other]))
            }
            "conditional_expression" => {
                let (chosen, otherwise) = (value.field("consequence")?, value.field("alternative")?);
                let operator = self.extreme(value.field("condition")?, chosen, otherwise)?;
                let other = if self.same(chosen, target) {
                    otherwise
                } else {
                    self.same(otherwise, target).then_some(chosen)?
                };
                Some((operator, vec![other]))
            }
            _ => None,
        }
    }

    /// Whether `condition ? chosen : otherwise` is the greater or the lesser of the two.
    fn extreme(&self, condition: Node, chosen: Node, otherwise: Node) -> Option<Operator> {
        let condition = condition.bare();
        let (left, right) = (condition.field("left")?, condition.field("right")?);
        let left_is_greater = match condition.operator() {
            ">" | ">=" => true,
            "<" | "<=" => false,
            _ => return None,
        };
        let picks_left = self.same(left, chosen) && self.same(right, otherwise);
        let picks_right = self.same(right, chosen) && self.same(left, otherwise);
        (picks_left || picks_right).then_some(if picks_left == left_is_greater { Operator::Max } else { Operator::Min })
    }

    /// The library's `max` and `min`, or a function of the user's whose one statement picks one of its two parameters.
    fn extreme_function(&self, callee: Node, target: Node) -> Option<Operator> {
        let (program, name) = (self.program, self.program.code(syntax::last_name(callee)));
        let is_library = program.declarations.called(&name).is_empty() || program.spelling(callee).starts_with("std::");
        let picks = |body: Node| {
            let [statement] = syntax::statements(body)[..] else { return None };
            let value = statement.named_child(0).filter(|_| statement.kind() == "return_statement")?.bare();
            let [chosen, otherwise] = [value.field("consequence")?.bare(), value.field("alternative")?.bare()];
            // A parameter or a result of another type would cut the value.
            let is_alike = |name: Node| {
                let ty = program
                    .declarations
                    .in_scope(&program.code(name), name.start_byte())
                    .and_then(|it| it.declaration.field("type"));
                let own = self.variable(target).map(|id| &self.outline.origins[id].ty.instances);
                let result = body.parent().and_then(|it| it.field("type")).map(|it| program.code(it));
                let ty = ty.filter(|ty| result.is_some_and(|it| it == program.code(*ty) || it == "auto"));
                let spelled = ty.map(|ty| program.code(ty).replace("long", "long int").replace("int int", "int"));
                let mut named = spelled.iter().flat_map(|ty| self.facts.types.named(ty));
                ty.is_some()
                    && (body.parent().and_then(|it| it.parent()).is_some_and(|it| it.kind() == "template_declaration")
                        || named.any(|it| own.is_some_and(|own| own.iter().all(|own| own.entry == it.entry))))
            };
            self.extreme(value.field("condition")?, chosen, otherwise)
                .filter(|_| is_alike(chosen) && is_alike(otherwise))
        };
        match name.as_str() {
            _ if callee.kind() == "field_expression" || self.variable(callee).is_some() => None,
            "max" | "fmax" | "fmaxf" if is_library => Some(Operator::Max),
            "min" | "fmin" | "fminf" if is_library => Some(Operator::Min),
            _ => program.declarations.bodies_of(&name).map(picks).reduce(|one, other| one.filter(|_| one == other))?,
        }
    }

    /// `if (x > most) most = x;`, where working out `x` changes nothing.
    pub fn note_extreme(&self, node: Node<'a>, step: &mut Step) -> Option<()> {
        let (&[statement], None) = (&syntax::statements(node.field("consequence")?)[..], node.field("alternative"))
        else {
            return None;
        };
        let assignment =
            statement.named_child(0).filter(|it| statement.kind() == "expression_statement" && it.operator() == "=")?;
        let (target, value) = (syntax::target_of(assignment)?, assignment.field("right")?);
        let operator = self.extreme(node.field("condition")?, value, target)?;
        let steps = std::slice::from_ref(step);
        let writes =
            ir::accesses(steps).into_iter().filter(|it| it.writes() && !self.starts.contains_key(&it.variable));
        let is_plain = writes.map(|it| it.variable).collect::<ir::Variables>().len() == 1
            && !ir::has_impure_call(steps)
            && self.program.directives_in(node.byte_range()).is_empty();
        is_plain.then(|| self.fold(statement, target, operator, &[value], step))
    }
}
