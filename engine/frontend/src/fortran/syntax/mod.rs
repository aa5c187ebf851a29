//! From source text to a tree of statements.
//!
//! Fortran is one statement a line once its continuations are joined, so each statement is parsed alone. One that is
//! not understood stays as text and costs nothing around it.

mod atomic;
mod expr;
mod fixed_form;
mod lines;
mod parse;
mod statement;
mod tokens;
mod tree;
mod units;

pub(super) use atomic::{assignments, atomic_subject};
pub(super) use expr::{Argument, Expr, Part, answer};
pub(super) use lines::{Line, LineKind, Origin, Source};
pub(super) use parse::{has_deep_parentheses, parse};
pub(super) use statement::{Reading, cuda_extension, is_concurrent_loop, names_in, read, unit_head};
pub(super) use tokens::{Token, is_in, split_outside_brackets, tokenize};
pub(super) use tree::*;
pub(super) use units::{all_units, bound_name, directives_of, routine_directives};

/// For constructs and for parentheses: far beyond real use, and well within the stack.
pub(super) const DEEPEST_NESTING: usize = 200;
