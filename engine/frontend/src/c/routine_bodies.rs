//! Lowers the bodies of routines.

use super::marks::Mark;
use super::methods::Moved;
use super::outline::{self};
use super::program::{Output, Placed, Program};
use super::routines::{self, Routines};
use super::shapes;
use super::syntax::Syntax;
use super::writer::Writer;
use crate::directive::{ClauseKind, Kind};
use crate::ir::Level;
use crate::kernel;
use tree_sitter::Node;

/// A routine needs rewriting only for its directives, and for what the device's libraries lack.
pub(super) fn to_rewrite(program: &Program, routines: &Routines) -> Vec<usize> {
    let is_lacking = |node: &Node| match node.kind() {
        "new_expression" | "delete_expression" => true,
        "identifier" => {
            !program.cpp && program.code(*node) == "__assert_fail" || routines.bound.contains_key(&program.code(*node))
        }
        // Its length may be known only at run time.
        "array_declarator" => node.field("size").is_some_and(|size| {
            let is_local =
                |name: &Node| program.declarations.in_scope(&program.code(*name), name.start_byte()).is_some();
            size.descendants().iter().any(|name| is_local(name) || !program.cpp && name.kind() == "identifier")
        }),
        _ => false,
    };
    let needs_work = |index: &usize| {
        let function = &program.declarations.functions[*index];
        let kinds = || program.directives_in(function.node.byte_range()).iter().map(|it| it.directive.kind);
        let has_directives = kinds().any(|kind| !matches!(kind, Kind::Routine | Kind::Cache | Kind::Declare));
        kinds().all(|kind| kind.compute().is_none())
            && program.declarations.function_at(function.node.start_byte()).is_some_and(|it| it.node == function.node)
            && function.body.is_some_and(|body| {
                has_directives || routines.moved.contains_key(index) || body.descendants().iter().any(is_lacking)
            })
    };
    let mut found: Vec<_> = routines.directives.keys().copied().filter(needs_work).collect();
    found.sort_unstable();
    found
}

/// Whether more than one gang may call the function, even if it shares nothing out among them.
fn has_several_gangs(program: &Program, routines: &Routines, name: &str) -> bool {
    let is_wide = |it: &&Placed| {
        it.directive.has(ClauseKind::NumGangs)
            || program.directives_in(it.extent.clone()).iter().any(|it| it.directive.kind.is_loop())
    };
    let bodies = routines
        .directives
        .keys()
        .map(|&index| &program.declarations.functions[index])
        .filter(|it| it.name != name)
        .filter_map(|it| it.body);
    let mut callers = program.compute_constructs().filter(is_wide).filter_map(|it| it.statement).chain(bodies);
    callers
        .any(|body| name.starts_with("operator") || super::methods::callees(program, body).iter().any(|it| it == name))
}

pub(super) fn lower_routines(program: &Program, routines: &Routines, rewritten: &[usize], out: &mut Output) {
    for (name, directive) in routines.gang_lambdas.iter().filter(|it| has_several_gangs(program, routines, &it.0)) {
        let refusal =
            directive.diagnostic(crate::Fault::Unsupported, 0..0, format!("`{name}`, a lambda that is a gang routine"));
        out.diagnostics.push(refusal.with_help("make it a function"));
    }
    for index in rewritten.iter().copied() {
        let (function, directive) = (&program.declarations.functions[index], &routines.directives[&index]);
        let Some(body) = function.body.filter(|body| program.is_compiled(body.start_byte())) else { continue };
        let (extent, at) = (function.node.byte_range(), body.start_byte());
        let sequential = routines::implied_directive(program, at, None);
        let moved = routines.moved.get(&index);
        let loses_level = !routines::is_markable(function) && moved.is_none() && Level::of(directive).is_some();
        if loses_level
            && Level::of(directive) == Some(Level::Gang)
            && has_several_gangs(program, routines, &function.name)
        {
            let message = format!("`{}`, a gang routine that cannot move out of its class", function.name);
            let refusal = crate::Diagnostic::new(crate::Fault::Unsupported, program.text.location(at), message);
            out.diagnostics.push(refusal.with_help("define it after the class"));
            continue;
        }
        let directive = if !loses_level { directive } else { &sequential };
        let lowered = outline::outline(program, routines, (directive, extent), body, &[]).and_then(|outline| {
            Ok((
                shapes::make_plan(program, &outline, &outline.region, &|code| program.symbols.evaluate(code, at))?,
                outline,
            ))
        });
        let (plan, outline) = match lowered {
            Ok(lowered) => lowered,
            Err(errors) => {
                out.diagnostics.0.extend(errors.0);
                continue;
            }
        };
        if loses_level {
            let message = format!(
                "the loops of `{}` run in order, because accscope cannot move it out of its class",
                function.name
            );
            let warning = crate::Diagnostic::new(crate::Fault::Warning, program.text.location(at), message);
            out.diagnostics.push(warning.with_help("define it after the class to have them shared out"));
        } else {
            out.diagnostics.0.extend(plan.warnings.0.iter().cloned());
        }
        let mut writer = Writer::new(program, &outline, &plan, out, at);
        writer.statements = vec![body];
        let lowered = kernel::routine(writer.context(&Default::default()));
        writer.scope(|writer| writer.write(lowered, &outline.region.body));
        let mut code = writer.code;
        if let Some(Moved { head, to }) = moved {
            let head = program.text.generated(at, &format!("{}\n{head}", routines::plain_directive(directive)));
            out.replace(*to..*to, head + &std::mem::replace(&mut code, ";".into()) + &program.text.resume(*to));
        }
        out.replace(body.byte_range(), code + &program.text.resume(body.end_byte()));
        if outline.marks.values().any(|(_, mark)| matches!(mark, Mark::Loop(_))) {
            let mut site = directive.site(program.text.line(body.end_byte() - 1), &function.name);
            (site.site.loops, site.site.implied) = (plan.reports, plan.implied);
            out.sites.push(site);
        }
    }
}
