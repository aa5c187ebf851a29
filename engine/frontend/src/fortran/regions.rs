//! Parses the directives, and gives each construct its body and each loop its directive.

use super::syntax::*;
use crate::directive::{self, ClauseKind, Directive, Kind as Is, Spelling};
use crate::{Diagnostics, Fault};
use std::iter::Peekable;
use std::vec::IntoIter;

pub fn nest(units: &mut [Unit], diagnostics: &mut Diagnostics) {
    for unit in units {
        // NVIDIA's compilers also take a `routine` directive just before its procedure.
        let early = unit.before.extract_if(.., |line| line.kind == LineKind::OpenAcc);
        let late = unit.tail.extract_if(.., |line| line.kind == LineKind::OpenAcc);
        let sentinel = |line| Statement { line, kind: Kind::Sentinel };
        let body = early.map(sentinel).chain(std::mem::take(&mut unit.body)).chain(late.map(sentinel)).collect();
        unit.body = Nester::run(body, diagnostics);
        nest(&mut unit.inner, diagnostics);
    }
}

/// Makes a `parallel loop` of each `do concurrent` that the host would run. Such a loop can only call pure
/// procedures, so those are left alone.
pub fn offload_concurrent(units: &mut [Unit]) {
    fn offload(body: &mut [Statement]) {
        for statement in body {
            match &mut statement.kind {
                Kind::Region(region) if region.directive.kind.compute().is_some() => {}
                Kind::Loop(repeated) if matches!(repeated.control, Control::Concurrent(..)) => {
                    let Some(directive) = implied_directive(&statement.line.origin, "parallel loop") else {
                        continue;
                    };
                    let end = repeated.end.clone();
                    repeated.directive.get_or_insert(directive.clone());
                    statement.kind = Kind::Region(Region { directive, body: vec![statement.clone()], end }.into());
                }
                _ => statement.bodies_mut().into_iter().for_each(|(inner, _)| offload(inner)),
            }
        }
    }
    for unit in units {
        let is_pure = |word: &str| ["pure", "elemental"].iter().any(|own| word.eq_ignore_ascii_case(own));
        if !unit.head.as_ref().is_some_and(|head| head.text.split(' ').any(is_pure))
            && directives_of(unit, Is::Routine).all(|own| own.has(ClauseKind::Name))
        {
            offload(&mut unit.body);
            offload_concurrent(&mut unit.inner);
        }
    }
}

/// Adds what the user wrote on a `do concurrent` to the directive that the statement implies.
pub fn merge_into(implied: &mut Directive, written: &Directive) {
    let own = std::mem::replace(implied, written.clone()).clauses;
    let overrules = |kind| match kind {
        ClauseKind::Independent | ClauseKind::Auto => {
            [ClauseKind::Independent, ClauseKind::Seq, ClauseKind::Auto].iter().any(|&it| written.has(it))
        }
        _ => kind == ClauseKind::Collapse && written.has(ClauseKind::Tile),
    };
    if own.iter().any(|clause| clause.kind == ClauseKind::Collapse) {
        implied.clauses.retain(|clause| clause.kind != ClauseKind::Collapse);
    }
    implied.clauses.extend(own.into_iter().filter(|clause| !overrules(clause.kind)));
}

struct Nester<'a> {
    statements: Peekable<IntoIter<Statement>>,
    diagnostics: &'a mut Diagnostics,
    depth: usize,
}

fn is_openmp_loop(statement: &Statement) -> bool {
    let mut words = statement.line.text.split([' ', '(']).take(6).map(str::to_ascii_lowercase);
    statement.line.kind == LineKind::OpenMp
        && words.any(|word| matches!(word.as_str(), "do" | "simd" | "loop" | "paralleldo"))
}

impl Nester<'_> {
    fn run(body: Vec<Statement>, diagnostics: &mut Diagnostics) -> Vec<Statement> {
        let parse = |mut statement: Statement| {
            let location = statement.line.origin.location();
            match (&mut statement.kind, statement.line.kind) {
                (Kind::Sentinel, LineKind::OpenAcc) => {
                    let parsed = directive::parse(&statement.line.text, Spelling::Fortran, location);
                    statement.kind =
                        Kind::Directive(parsed.map_err(|errors| diagnostics.0.extend(errors.0)).ok()?.into());
                }
                (Kind::Interface(units, _), _) => nest(units, diagnostics),
                _ => {}
            }
            for (inner, _) in statement.bodies_mut() {
                *inner = Nester::run(std::mem::take(inner), diagnostics);
            }
            Some(statement)
        };
        let statements = body.into_iter().filter_map(parse).collect::<Vec<_>>().into_iter().peekable();
        Nester { statements, diagnostics, depth: 0 }.until_end_of(None).0
    }

    fn wrong(&mut self, directive: &Directive, message: String) {
        self.diagnostics.push(directive.diagnostic(Fault::Wrong, 0..0, message));
    }

    fn until_end_of(&mut self, open: Option<&Directive>) -> (Vec<Statement>, Option<Origin>) {
        let mut body = Vec::new();
        while let Some(Statement { line, kind }) = self.statements.next() {
            let Kind::Directive(directive) = kind else {
                body.push(Statement { line, kind });
                continue;
            };
            let name = directive.kind.name();
            let closes = |open: &Directive| open.kind == directive.kind || directive.kind.compute() == Some(open.kind);
            match directive.kind {
                _ if directive.end && open.is_some_and(closes) => return (body, Some(line.origin)),
                // These ends are optional, and a shared label can put one far from its loop.
                Is::Loop | Is::ParallelLoop | Is::SerialLoop | Is::KernelsLoop if directive.end => {}
                // A wrong directive has left its end alone.
                _ if directive.end && self.diagnostics.has_errors() => {}
                _ if directive.end => {
                    let message = match open.map(|open| (open.kind.name(), open.location.line)) {
                        Some((open, line)) => format!("`end {name}` comes before the end of `{open}` on line {line}"),
                        None => format!("`end {name}` has no `{name}` directive before it in the same block"),
                    };
                    self.wrong(&directive, message);
                }
                Is::Loop | Is::ParallelLoop | Is::SerialLoop | Is::KernelsLoop => {
                    self.on_loop(line, *directive, open, &mut body)
                }
                Is::Atomic => self.atomic(line, *directive, &mut body),
                Is::Parallel | Is::Serial | Is::Kernels | Is::Data | Is::HostData => {
                    if self.depth == DEEPEST_NESTING {
                        let message = format!("constructs nested more than {DEEPEST_NESTING} deep");
                        self.diagnostics.push(directive.diagnostic(Fault::OutOfScope, 0..0, message));
                        self.statements.by_ref().for_each(drop);
                    }
                    self.depth += 1;
                    let (inner, end) = self.until_end_of(Some(&directive));
                    self.depth -= 1;
                    if end.is_none() && !self.diagnostics.has_errors() {
                        self.wrong(&directive, format!("`{name}` has no `end {name}` in the same block"));
                    }
                    let end = end.unwrap_or_else(|| line.origin.clone());
                    body.push(Statement::region(line, *directive, inner, end));
                }
                _ => body.push(Statement { line, kind: Kind::Directive(directive) }),
            }
        }
        (body, None)
    }

    fn take_end(&mut self, ends: impl Fn(Is) -> bool) -> Option<Origin> {
        let is_end = |next: &Statement| matches!(&next.kind, Kind::Directive(next) if next.end && ends(next.kind));
        self.statements.next_if(is_end).map(|end| end.line.origin)
    }

    fn on_loop(&mut self, line: Line, directive: Directive, open: Option<&Directive>, body: &mut Vec<Statement>) {
        while self.statements.next_if(|next| matches!(next.kind, Kind::Sentinel)).is_some() {}
        let Some(mut next) = self.statements.next() else {
            return self.wrong(&directive, format!("`{}` must be followed by a `do` loop", directive.kind.name()));
        };
        let has_own_data =
            [ClauseKind::Private, ClauseKind::Reduction, ClauseKind::Seq].iter().any(|&it| directive.has(it));
        match &mut next.kind {
            Kind::Loop(repeated) if matches!(repeated.control, Control::Counted(_) | Control::Concurrent(..)) => {
                repeated.directive = Some(directive.clone());
            }
            Kind::Loop(_) if directive.has(ClauseKind::Seq) && !directive.has(ClauseKind::Private) => {}
            Kind::Loop(_) => {
                self.wrong(&directive, "the iterations of this loop cannot be counted before it starts".into())
            }
            // Array syntax is shared out without being asked.
            Kind::Assignment { .. } if !has_own_data && next.line.text.contains(':') => {}
            Kind::Construct(Construct { nest: Nest::Where | Nest::Forall, .. }) if !has_own_data => {}
            _ => self.wrong(&directive, format!("`{}` must be followed by a `do` loop", directive.kind.name())),
        }
        // A loop that is written for both runs on the device.
        if directive.kind != Is::Loop {
            body.pop_if(|last| is_openmp_loop(last) && !last.line.text.to_ascii_lowercase().starts_with("end"));
        }
        let ends_openmp =
            |next: &Statement| is_openmp_loop(next) && next.line.text.to_ascii_lowercase().starts_with("end");
        self.statements.next_if(ends_openmp);
        if directive.kind == Is::Loop {
            return body.push(next);
        }
        let ends = |kind: Is| kind.compute() == directive.kind.compute() && open.is_none_or(|open| open.kind != kind);
        let end = self.take_end(ends).unwrap_or_else(|| next.last_origin().clone());
        self.statements.next_if(ends_openmp);
        body.push(Statement::region(line, directive, vec![next], end));
    }

    fn atomic(&mut self, line: Line, directive: Directive, body: &mut Vec<Statement>) {
        while self.statements.next_if(|next| matches!(next.kind, Kind::Sentinel)).is_some() {}
        let count = if directive.has(ClauseKind::Capture) { 2 } else { 1 };
        let mut assignment = || self.statements.next_if(|next| matches!(next.kind, Kind::Assignment { .. }));
        let inner: Vec<_> = std::iter::from_fn(&mut assignment).take(count).collect();
        if inner.len() < count {
            let wanted = if count == 2 { "two assignments" } else { "an assignment" };
            self.wrong(&directive, format!("this `atomic` directive must be followed by {wanted}"));
        }
        let end = self.take_end(|kind| kind == Is::Atomic).unwrap_or_else(|| line.origin.clone());
        body.push(Statement::region(line, directive, inner, end));
    }
}
