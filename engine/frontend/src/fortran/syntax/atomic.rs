//! The parts of an `atomic` construct.

use super::expr::Expr;
use super::tree::{Region, Statement};
use crate::directive::ClauseKind;

pub fn assignments(region: &Region) -> Vec<(&Expr, &Expr)> {
    region.body.iter().filter_map(Statement::as_assignment).collect()
}

/// The variable that is accessed atomically.
pub fn atomic_subject(region: &Region) -> Option<&Expr> {
    match assignments(region)[..] {
        [(_, value)] if region.directive.has(ClauseKind::Read) => Some(value),
        [(target, _), (_, read)] if read == target => Some(target),
        [(target, _)] | [_, (target, _)] => Some(target),
        _ => None,
    }
}
