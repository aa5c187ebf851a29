//! Plans a region. GCC fixes a kernel's workers and lanes as it compiles, so where a clause gives them by a variable or
//! a template's parameter, the region is planned once for each power of two and the host picks one.

use super::outline::Outline;
use super::program::{Placed, Program};
use super::syntax::Syntax;
use super::text::{has_word, names};
use crate::directive::{ClauseKind, Directive};
use crate::ir::{self, Region};
use crate::plan::{self, Context, Plan, Shapes, Stage};
use crate::{Diagnostics, Fault};
use tree_sitter::Node;

/// `value` gives what an expression of a clause stands for.
pub(super) fn make_plan(
    program: &Program,
    outline: &Outline,
    region: &Region,
    value: &dyn Fn(&str) -> Option<i64>,
) -> Result<Plan, Diagnostics> {
    let mut plan = plan::plan(region, &Context { settings: program.settings, evaluate: value })?;
    refuse_hidden_writes(outline, &plan)?;
    plan.warnings.0.extend(outline.warnings.0.iter().cloned());
    plan.reports.extend(outline.uncounted.iter().cloned());
    plan.reports.sort_by_key(|report| report.line);
    if let ([Stage::Kernel(kernel)], true) = (&mut plan.stages[..], outline.needs_one_gang) {
        kernel.gangs = vec!["1".into()];
    }
    Ok(plan)
}

/// Lanes share a variable through a copy under its name, so one that has none cannot be shared.
fn refuse_hidden_writes(outline: &Outline, plan: &Plan) -> Result<(), Diagnostics> {
    let all = ir::accesses(&outline.region.body);
    for subject in
        ir::loops(&outline.region.body).into_iter().filter(|it| plan.loops.get(&it.id).is_some_and(|it| it.forks()))
    {
        let (outer, inside) = (&outline.nameless_locals - &ir::declared(&subject.body), ir::accesses(&subject.body));
        let is_used_outside = |id| {
            let [all, inside] = [&all, &inside].map(|accesses| accesses.iter().filter(|it| it.variable == id).count());
            outer.contains(&id) && all > inside
        };
        if let Some(write) =
            inside.iter().find(|it| it.writes() && it.indirect.is_none() && is_used_outside(it.variable))
        {
            let message = format!(
                "the loop on line {}, whose lanes write a variable of a structured binding or a condition",
                subject.line
            );
            let help = format!("declare what line {} writes in a statement of its own", write.line);
            return Err(outline.region.directive.diagnostic(Fault::Unsupported, 0..0, message).with_help(help).into());
        }
    }
    Ok(())
}

/// Whether the code's names mean the same before the construct as at `at`.
fn is_hosts(program: &Program, placed: &Placed, code: &str, at: usize) -> bool {
    names(code).all(|word| program.named(&code[word.clone()], at) == program.named(&code[word], placed.line.start))
}

/// The region may be written several times, so its static variables move out of it, and there is one of each.
/// `None` if they cannot.
pub(super) fn static_declarations<'a>(program: &Program, placed: &Placed<'a>) -> Option<Vec<Node<'a>>> {
    let nodes = placed.statement?.descendants();
    let is_static =
        |it: &&Node| it.kind() == "declaration" && it.parts().iter().any(|it| program.code(*it) == "static");
    let is_alone = |name: Node| {
        let mut alike = nodes.iter().filter(|it| it.kind() == "identifier" && program.code(**it) == program.code(name));
        alike.all(|it| program.symbol(*it) == program.symbol(name))
    };
    let can_move = |it: &Node| {
        super::hoisting::host_initialises(program, *it)
            && is_hosts(program, placed, &program.code(*it), it.start_byte())
            && it.descendants().into_iter().filter(|it| it.kind() == "identifier").all(is_alone)
            && program.around(placed.line.start).all(|it| !it.directive.has(ClauseKind::Default))
    };
    let changes = |it: &&Node| {
        it.fields("declarator").iter().any(|it| program.code(*it).starts_with('*'))
            || !["const", "constexpr"].iter().any(|word| has_word(&program.code(**it), word))
    };
    nodes.iter().filter(is_static).filter(changes).map(|it| can_move(it).then_some(*it)).collect()
}

/// Each with the host's condition for it. Where variables that may overlap cost a loop its levels, there are plans for
/// when they turn out to be apart, and for when they do not.
pub(super) fn plan_shapes(
    program: &Program,
    outline: &Outline,
    placed: &Placed,
    can_repeat: bool,
) -> Result<Vec<(String, Shapes)>, Diagnostics> {
    let is_hosts = |directive: &Directive, code: &str| {
        let written = program.directives_in(placed.extent.clone()).iter().find(|it| it.directive == directive);
        can_repeat && written.is_some_and(|it| is_hosts(program, placed, code, it.line.start))
    };
    let constant = |code: &str| program.symbols.evaluate(code, placed.line.start);
    let shapes =
        |region| plan::each_shape(region, &constant, &is_hosts, &|value| make_plan(program, outline, region, value));
    let (cautious, mut region) = (shapes(&outline.region)?, outline.region.clone());
    region.apart.extend(outline.checks.iter().map(|(pair, _)| *pair).filter(|_| can_repeat));
    let schedules = |shapes: &Shapes| Vec::from_iter(shapes.plans[0].1.reports.iter().map(|it| it.schedule.clone()));
    let hopeful = (region.apart != outline.region.apart).then(|| shapes(&region)).transpose()?;
    let Some(mut hopeful) = hopeful.filter(|it| schedules(it) != schedules(&cautious)) else {
        return Ok(vec![("1".into(), cautious)]);
    };
    for (report, otherwise) in hopeful.plans[0].1.reports.iter_mut().zip(&cautious.plans[0].1.reports) {
        if report.parallel && !otherwise.parallel {
            report.reason = format!("{}, but each launch checks that first", otherwise.reason);
        }
    }
    let checks: Vec<_> = outline.checks.iter().map(|(_, check)| check.as_str()).collect();
    Ok(vec![(checks.join(" && "), hopeful), ("1".into(), cautious)])
}
