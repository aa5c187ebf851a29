//! Plans a region. GCC fixes a kernel's workers and lanes as it compiles, so where a clause gives them by a variable or
//! a template's parameter, the region is planned once for each power of two and the host picks one.

use super::outline::Outline;
use super::program::{Placed, Program};
use super::syntax::Syntax;
use crate::Diagnostics;
use crate::directive::ClauseKind;
use crate::plan::{self, Context, Plan, Stage};
use std::cell::RefCell;

const LANES: [i64; 6] = [32, 64, 128, 256, 512, 1024];
const WORKERS: [i64; 6] = [1, 2, 4, 8, 16, 32];
const MOST_THREADS: i64 = 1024;

/// `value` gives what an expression of a clause stands for.
pub(super) fn make_plan(
    program: &Program,
    outline: &Outline,
    value: &dyn Fn(&str) -> Option<i64>,
) -> Result<Plan, Diagnostics> {
    let mut plan = plan::plan(&outline.region, &Context { settings: program.settings, evaluate: value })?;
    plan.warnings.0.extend(outline.warnings.0.iter().cloned());
    plan.reports.extend(outline.uncounted.iter().cloned());
    plan.reports.sort_by_key(|report| report.line);
    if let ([Stage::Kernel(kernel)], true) = (&mut plan.stages[..], outline.needs_one_gang) {
        kernel.gangs = vec!["1".into()];
    }
    Ok(plan)
}

/// Each plan with the host's condition for it. The first whose condition holds is meant, and the last always holds.
pub(super) fn plan_shapes(
    program: &Program,
    outline: &Outline,
    placed: &Placed,
) -> Result<Vec<(String, Plan)>, Diagnostics> {
    let (at, asked) = (placed.line.start, RefCell::new(Vec::new()));
    let constant = |code: &str| program.symbols.evaluate(code, at);
    let plain = make_plan(program, outline, &|code| {
        asked.borrow_mut().push(code.to_owned());
        constant(code)
    })?;
    let varying = |kinds: [ClauseKind; 2]| {
        let directives = program.directives_in(placed.extent.clone()).iter();
        let mut sizes =
            directives.flat_map(|it| kinds.map(|kind| Some((it.line.start, it.directive.argument(kind)?)))).flatten();
        let found = sizes.find(|(written_at, code)| {
            let is_host_name = |name: &str| program.named(name, *written_at) == program.named(name, at);
            constant(code).is_none()
                && asked.borrow().iter().any(|it| it == code)
                && super::text::names(code).all(|word| is_host_name(&code[word]))
        });
        found.map(|(_, code)| code)
    };
    let lanes = varying([ClauseKind::VectorLength, ClauseKind::Vector]);
    let workers = varying([ClauseKind::NumWorkers, ClauseKind::Worker]);
    // A label cannot be written twice.
    let has_label =
        || placed.statement.into_iter().flat_map(Syntax::descendants).any(|it| it.kind() == "labeled_statement");
    if lanes.or(workers).is_none() || has_label() {
        return Ok(vec![("1".into(), plain)]);
    }

    let mut plans = Vec::new();
    let up_to = |code: Option<&str>, size, is_last: bool| {
        code.filter(|_| !is_last).map_or("1".into(), |code| format!("({code}) <= {size}"))
    };
    let widths = &LANES[..if lanes.is_some() { LANES.len() } else { 1 }];
    for &width in widths {
        let fitting = WORKERS.partition_point(|count| count * width <= MOST_THREADS);
        let counts = &WORKERS[..if workers.is_some() { fitting } else { 1 }];
        for &count in counts {
            let value = |code: &str| match Some(code) {
                code if code == lanes => Some(width),
                code if code == workers => Some(count),
                _ => constant(code),
            };
            let mut plan = make_plan(program, outline, &value)?;
            for report in &mut plan.reports {
                for (level, size, code) in [("vector", width, lanes), ("worker", count, workers)] {
                    let Some(code) = code else { continue };
                    report.schedule = report.schedule.replace(&format!("{level}({size})"), &format!("{level}({code})"));
                }
            }
            let (is_widest, is_most) = (widths.last() == Some(&width), counts.last() == Some(&count));
            plans.push((format!("{} && {}", up_to(lanes, width, is_widest), up_to(workers, count, is_most)), plan));
        }
    }
    Ok(plans)
}
