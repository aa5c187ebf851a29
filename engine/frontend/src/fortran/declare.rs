//! `declare`. A variable that lasts for the whole run becomes a global of the device code. For any other, the
//! directive is a `data` construct around the procedure.

use super::host::{Lowering, Visible};
use super::operands::references;
use super::output::Code;

use super::symbols::{Scope, Symbol};
use super::syntax::*;
use crate::Fault;
use crate::directive::{Clause, ClauseKind, Directive, Kind as Is, Variable};
use accscope_abi::{Action, Dynamic, Global};

/// GCC makes a common block a device global only for OpenMP's directive.
pub const COMMON_MARK: &str = "!$omp declare target";

fn link_name(symbol: &Symbol) -> Option<String> {
    symbol.module.as_ref().map(|module| format!("__{module}_MOD_{}", symbol.name))
}

impl<'a> Lowering<'a> {
    /// `code` is the specification part, and `opening` what the procedure does first.
    pub fn declare(
        &mut self,
        scope: Scope<'a>,
        unit: &Unit,
        is_routine: bool,
        (code, opening): (&mut Code, &mut Code),
    ) {
        for directive in directives_of(unit, Is::Declare) {
            let origin = Origin::of(&directive.location);
            let (mut structured, mut own) = (directive.clone(), Code::at(&origin));
            for clause in &mut structured.clauses {
                let written = clause.clone();
                clause
                    .variables
                    .retain(|variable| !self.declare_lasting(scope, unit, directive, (&written, variable), &mut own));
                if clause.kind == ClauseKind::DeviceResident {
                    clause.kind = ClauseKind::Create;
                }
            }
            code.append(own);
            // A routine's variables are on the device already.
            if is_routine || structured.clauses.iter().all(|clause| clause.variables.is_empty()) {
                continue;
            }
            let (end, mut calls) =
                (unit.contains.as_ref().or(unit.tail.last()).map_or(&origin, |line| &line.origin), Code::at(&origin));
            self.perform(scope, &structured, Some(end), &mut calls);
            self.make_visible(scope, &structured);
            self.unit.epilogue.push(Statement::generated(end, "call acs_end()"));
            opening.append(calls);
        }
        // Fortran frees a local allocatable on return, and leaves a pointer's target alone.

        let is_freed = |name: &&String| {
            scope.is_local(name)
                && scope
                    .variable(name)
                    .is_some_and(|it| it.has("ALLOCATABLE") && !(it.is_static() && unit.kind == UnitKind::Procedure))
        };
        for name in self.unit.mirrored.clone().iter().filter(is_freed).filter(|_| !is_routine) {
            let mut leaving = Code::at(&code.origin);
            self.perform_as(scope, "declare", &format!("exit data finalize delete({name})"), &mut leaving);
            self.unit.epilogue.extend(leaving.statements);
        }
    }

    /// Returns whether the variable is dealt with, and needs no construct.
    fn declare_lasting(
        &mut self,
        scope: Scope<'a>,
        unit: &Unit,
        directive: &Directive,
        (clause, variable): (&Clause, &Variable),
        code: &mut Code,
    ) -> bool {
        let named = references(scope, directive, variable, &mut self.diagnostics);
        let Some((name, symbol)) =
            named.first().and_then(Expr::root).and_then(|name| Some((name, scope.variable(name)?)))
        else {
            return true;
        };
        let creates = matches!(clause.kind, ClauseKind::Create | ClauseKind::DeviceResident);
        let can_last = creates || matches!(clause.kind, ClauseKind::CopyIn | ClauseKind::Link);
        let equivalence = self.equivalence_set(&symbol);
        let mut refuse = |fault, message: String| {
            self.diagnostics.push(directive.diagnostic(fault, variable.span.clone(), message));
            true
        };
        let is_own_static = unit.kind == UnitKind::Module
            || unit.kind == UnitKind::Procedure && symbol.is_static() && symbol.module.is_none();
        let (mut present, word) = (vec![name.to_string()], clause.kind.name());
        match () {
            // NVIDIA's compilers take it. The program puts the variable on the device itself.
            _ if unit.kind == UnitKind::Module && clause.kind == ClauseKind::Present => {}
            _ if unit.kind == UnitKind::Module && !can_last => {
                let fault = if clause.kind == ClauseKind::DevicePtr { Fault::Unsupported } else { Fault::Wrong };
                let taken = "`create`, `copyin`, `device_resident` and `link`";
                return refuse(fault, format!("`declare {word}` in a module, which takes {taken}"));
            }
            _ if is_own_static && can_last && variable.parts.len() > 1 => {
                return refuse(Fault::Unsupported, format!("a device global for the component `{}`", variable.text));
            }
            _ if can_last && let Some(set) = equivalence => {
                self.declare_equivalence(directive, clause.kind, (&symbol, set), code)
            }
            _ if can_last && symbol.has("IN-COMMON") && (is_own_static || variable.common) => {
                let Some((block, members)) = scope.common_of(name) else {
                    let message = format!("a device global for `{name}`, which is in blank common");
                    return is_own_static && refuse(Fault::Unsupported, message);
                };
                if self.out.globals.iter().all(|global| global.name != format!("/{block}/")) {
                    self.global(directive, clause.kind, [format!("{block}_"), format!("/{block}/")], None);
                }
                if self.visible.iter().all(|known| known.name != name) {
                    code.add(format!("{COMMON_MARK}(/{block}/)"));
                }
                present = members.to_vec();
            }
            _ if creates
                && symbol.is_dynamic()
                && is_own_static
                && unit.kind == UnitKind::Procedure
                && !self.procedures.runs_on_device(unit) =>
            {
                self.unit.mirrored.push(name.into())
            }
            _ if is_own_static && can_last => {
                let scalar_bytes = scope.element_bytes(&symbol.of).filter(|_| symbol.rank() == 0);
                let dynamic = symbol.is_dynamic().then(|| Dynamic { is_pointer: symbol.has("POINTER"), scalar_bytes });
                self.global(
                    directive,
                    clause.kind,
                    [link_name(&symbol).unwrap_or_default(), symbol.name.clone()],
                    dynamic,
                );
                // GCC makes a routine's saved variables device globals by itself, and would put a data region around it.
                if !self.procedures.runs_on_device(unit) {
                    code.add(format!("!$acc declare create({name})"));
                }
            }
            _ if clause.kind == ClauseKind::Link => {
                return refuse(Fault::Wrong, format!("`link` needs a variable of a module, and `{name}` is not one"));
            }
            _ if creates && symbol.is_dynamic() && !symbol.has("DUMMY") && scope.is_local(name) => {
                self.unit.mirrored.push(name.into())
            }
            _ => return false,
        }
        self.visible.extend(present.into_iter().map(|name| Visible::new(scope, name, ClauseKind::Present)));
        true
    }

    pub fn global(
        &mut self,
        directive: &Directive,
        clause: ClauseKind,
        [symbol, name]: [String; 2],
        dynamic: Option<Dynamic>,
    ) {
        let action = if clause == ClauseKind::CopyIn { Action::CopyIn } else { Action::Create };
        let (site, is_link) = (self.out.sites.len() as u32, clause == ClauseKind::Link);
        self.out.globals.push(Global { symbol, name, site, action, is_link, dynamic });
        self.add_site(directive.site(directive.location.line, &self.unit.name));
    }

    /// Whether a `declare` directive in a module, of this file or another, names the variable.
    pub fn is_declared(&self, symbol: &Symbol) -> bool {
        let own = link_name(symbol);
        self.out.globals.iter().any(|global| Some(&global.symbol) == own.as_ref())
            || self.is_declared_equivalence(symbol)
            || self.procedures.symbols.modules.find(symbol).is_some_and(|entity| entity.has("OACC_DECLARE_CREATE"))
    }

    pub fn mirror_allocation(&mut self, scope: Scope<'a>, statement: &Statement, code: &mut Code) {
        let (Kind::Allocate(objects, _) | Kind::Deallocate(objects, _)) = &statement.kind else { return };
        let allocates = matches!(statement.kind, Kind::Allocate(..));
        let words = if allocates { "enter data create" } else { "exit data finalize delete" };
        code.statements.extend(allocates.then(|| statement.clone()));
        for name in objects.iter().filter(|it| it.parts().len() == 1).filter_map(Expr::root) {
            if self.unit.mirrored.iter().any(|it| it == name) {
                self.perform_as(scope, "declare", &format!("{words}({name})"), code);
            }
        }
        code.statements.extend((!allocates).then(|| statement.clone()));
    }
}
