//! Procedures that run on the device, whether a `routine` directive says so or device code calls them.

use super::device::{self, Planned};
use super::host::Lowering;
use super::output::Code;
use super::symbols::{Scope, Symbol};
use super::syntax::*;
use crate::directive::Kind as Is;
use crate::ir::Level;
use std::collections::BTreeSet;

fn without_purity(head: &str) -> String {
    let words: Vec<_> = head.split(' ').collect();
    let is = |word: &str| words.iter().any(|own| own.eq_ignore_ascii_case(word));
    let kept: Vec<_> = words.iter().copied().filter(|word| !word.eq_ignore_ascii_case("pure")).collect();
    format!("{}{}", if is("elemental") && !is("impure") { "impure " } else { "" }, kept.join(" "))
}

fn without_idle_directives(body: Vec<Statement>) -> Vec<Statement> {
    let kept = |mut statement: Statement| {
        for (inner, _) in statement.bodies_mut() {
            *inner = without_idle_directives(std::mem::take(inner));
        }
        match statement.kind {
            Kind::Directive(own) if own.kind == Is::Routine => Vec::new(),
            Kind::Region(data) if data.directive.is_idle_on_device() => data.body,
            _ => vec![statement],
        }
    };
    body.into_iter().flat_map(kept).collect()
}

impl<'a> Lowering<'a> {
    /// GCC lets a pure procedure be a `seq` routine with no directives in it, and nothing more.
    pub fn drop_purity(&self, unit: &Unit, head: &mut Line) {
        let needs_more = |statement: &Statement| matches!(statement.kind, Kind::Region(_) | Kind::Transfer { .. });
        if self.procedures.directive(unit).and_then(Level::of).is_some() || walk(&unit.body).any(needs_more) {
            head.text = without_purity(&head.text);
        }
    }

    /// An interface block with GCC's `routine` directive in each body that has one of the user's.
    pub fn with_routine_directives(&self, statement: &Statement) -> Statement {
        let mut statement = statement.clone();
        if let Kind::Interface(bodies, _) = &mut statement.kind {
            for body in bodies {
                let Some(level) = self.procedures.directive(body).map(Level::of) else { continue };
                let origin = body.tail.last().map_or(&statement.line.origin, |end| &end.origin);
                if let (Some(head), Some(_)) = (&mut body.head, level) {
                    head.text = without_purity(&head.text);
                }
                body.body.push(Statement::generated(origin, format!("!$acc routine {}", Level::word(level))));
            }
        }
        statement
    }

    /// GCC must know a routine's level where it is defined, and where it is called with no interface.
    pub fn name_routines(&self, scope: Scope, unit: &Unit, is_routine: bool, code: &mut Code) {
        let level = Level::word(self.procedures.directive(unit).and_then(Level::of));
        if is_routine {
            code.add(format!("!$acc routine {level}"));
        }
        let called = all_expressions(&unit.body).flat_map(|expr| scope.callees(expr));
        let external =
            called.filter(|callee| callee.module.is_none() && callee.dummies.is_empty() && !callee.has("CONTAINED"));
        let is_declared = |name: &str| {
            let mut declarations = unit.body.iter().filter(|it| it.is_specification());
            declarations.any(|it| names_in(&it.line.text).contains(&Expr::name(name)))
                || unit.interface_bodies().any(|it| it.name == name)
        };
        let named = external.filter_map(|it| {
            // gfortran must have met the name.
            let declaration =
                (it.has_any("SUBROUTINE IMPLICIT-TYPE") && !is_declared(&it.name) && it.name != unit.name)
                    .then(|| format!("external {}\n", it.name));
            let level = self.procedures.level(&it)?.clause().name();
            Some(format!("{}!$acc routine({}) {level}", declaration.unwrap_or_default(), it.name))
        });
        BTreeSet::from_iter(named).into_iter().for_each(|directive| code.add(directive));
    }

    pub fn routine(&mut self, scope: Scope<'a>, unit: &Unit, executable: &[Statement], origin: &Origin) -> Code {
        let mut code = Code::at(origin);
        let written = self.procedures.directive(unit).cloned();
        let Some(directive) = written.or_else(|| implied_directive(origin, "routine seq")) else { return code };
        if let Some(bound) = bound_name(&directive) {
            let call = format!("{bound}({})", scope.dummies_of(&unit.name).join(", "));
            let call =
                scope.result_of(&unit.name).map_or(format!("call {call}"), |result| format!("{result} = {call}"));
            code.add(format!("if (acs_is_on(4_4)) then\n{call}\nreturn\nend if"));
        }
        let is_local = |it: &Symbol| it.is_variable() && !it.has_any("DUMMY RESULT IN-COMMON USE-ASSOC");
        if self.saves(scope, unit) && !scope.own_names(is_local).is_empty() {
            let message = format!(
                "`-Msave` does not apply to `{}`, whose variables each device thread needs for itself",
                unit.name
            );
            self.diagnostics.push(
                origin
                    .fault(crate::Fault::Warning, message)
                    .with_help("give `save` to those that must keep their values"),
            );
        }
        if scope.uses_ieee() {
            code.add("call acs_uses_ieee()");
        }
        let mut body = without_idle_directives(executable.to_vec());
        let expansion = self.prepare_routine(scope, &mut body);
        let mut description = super::describe::describe(scope, self.procedures, &directive, &body, &[]);
        let host = self.unit.host.filter(|it| super::lifting::must_pass_variables(it, self.procedures));
        let host = host.filter(|it| self.procedures.runs_on_device(it) || !self.settings.memory.is_shared());
        // A routine makes no copy of an array argument, nor of one that it only reads.
        let stays_in_place = |name: &String, symbol: &Symbol| {
            host.is_some_and(|host| {
                let is_changed = || super::uses::changed(scope.enter(Some(host.scope)), &host.body).contains(name);
                self.procedures.runs_on_device(host) && symbol.has("DUMMY") && (symbol.rank() > 0 || !is_changed())
            })
        };
        let frame = host.map(|host| scope.enter(Some(host.scope)).key());
        for (variable, symbol) in description.region.variables.iter_mut().zip(&description.symbols) {
            variable.global = symbol.is_static();
            variable.mapped = symbol.is_static() || symbol.has("DUMMY") && !symbol.has("VALUE") && !symbol.is_scalar();
            let is_hosts = Some(symbol.home) == frame && !symbol.is_static() && !symbol.has("RESULT");
            if is_hosts
                && !stays_in_place(&variable.name, symbol)
                && !variable.local
                && !variable.name.starts_with("acs_")
            {
                let message = format!("`{}` on the device, which uses its host's `{}`", unit.name, variable.name);
                let help = format!("pass `{}` to `{}` as an argument", variable.name, unit.name);
                self.diagnostics.push(origin.unsupported(message).with_help(help));
            }
            variable.live_after =
                symbol.is_static() || symbol.has("DUMMY") && !symbol.has("VALUE") || symbol.has("RESULT");
        }
        let Some((_, plan)) = self.plans(scope, &description).plans.pop() else { return code };
        let changed = super::uses::changed(scope, &body);
        let (procedures, settings, labels) = (self.procedures, self.settings, &self.unit.labels);
        let planned =
            Planned { description: &description, plan: &plan, procedures, settings, labels, changed: &changed };
        let lowered =
            device::Unit::new(planned, scope, &body, origin).routine((&mut self.diagnostics, &mut self.out.kernels));
        code.append(expansion.frame.around(lowered));
        let mut site = directive.site(unit.tail.last().map_or(origin.line, |end| end.origin.line), &unit.name);
        (site.site.loops, site.site.implied) =
            (plan.reports.into_iter().chain(expansion.reports).collect(), plan.implied);
        self.add_site(site);
        code
    }
}
