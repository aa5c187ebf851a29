//! The procedures that device code calls: which they are, and their levels.

use super::effects::{Effects, Use, uses_in};
use super::symbols::{Scope, Symbol, Symbols};
use super::syntax::*;
use super::uses::changed_while_present;
use crate::directive::Directive;
use crate::ir::Level;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Procedures<'a> {
    pub symbols: &'a Symbols,
    /// Each `routine` directive by the name of its procedure, and by its scope if it stands in the definition.
    directives: FxHashMap<(String, Option<ScopeId>), &'a Directive>,
    /// By the keys of their scopes.
    defined: FxHashMap<usize, &'a Unit>,
    names: FxHashSet<&'a str>,
    /// Those defined here that have a `routine` directive, or that device code calls.
    on_device: FxHashSet<ScopeId>,
    /// What any of the file's constructs may have changed on the device alone.
    pub stored: FxHashSet<String>,
}

impl<'a> Procedures<'a> {
    pub fn new(units: &'a [Unit], symbols: &'a Symbols) -> Procedures<'a> {
        let (mut directives, mut named, units) = (FxHashMap::default(), Vec::new(), all_units(units));
        for unit in &units {
            for (name, is_own, directive) in routine_directives(unit) {
                named.extend(bound_name(directive));
                directives.insert((name, is_own.then_some(unit.scope)), directive);
            }
        }
        let scopes = || units.iter().filter_map(|unit| Some((*unit, symbols.scope(unit.scope)?)));
        let defined = scopes().filter(|(it, _)| it.kind == UnitKind::Procedure).map(|(unit, it)| (it.key(), unit));
        let (defined, on_device) = (FxHashMap::from_iter(defined), FxHashSet::default());
        let (names, stored) = (defined.values().map(|it| it.name.as_str()).collect(), FxHashSet::default());
        let mut procedures = Procedures { symbols, directives, defined, names, on_device, stored };
        for (unit, scope) in scopes() {
            if procedures.directive(unit).is_some() || named.contains(&unit.name) {
                procedures.add(scope);
            }
            for (statement, scope) in scope.walk(&unit.body).filter(|(it, _)| it.is_compute()) {
                procedures.add_called(scope, std::slice::from_ref(statement));
            }
        }
        procedures.stored = changed_while_present(symbols, &units);
        procedures
    }

    /// A procedure's effects are summed up after those of its callees. Until then, as in a recursion, they are unknown.
    fn add(&mut self, scope: Scope) {
        if let Some(&unit) = self.defined.get(&scope.key())
            && self.on_device.insert(unit.scope)
        {
            self.add_called(scope, &unit.body);
            scope.set_effects(Effects::of_procedure(scope, unit));
        }
    }

    fn add_called(&mut self, scope: Scope, body: &[Statement]) {
        let symbols = self.symbols;
        for (statement, scope) in scope.walk(body) {
            for used in uses_in(scope, statement) {
                let Use::Call(call) = used else { continue };
                call.callees.iter().filter_map(|callee| symbols.definition(callee)).for_each(|own| self.add(own));
            }
        }
    }

    pub fn runs_on_device(&self, unit: &Unit) -> bool {
        self.on_device.contains(&unit.scope)
    }

    /// Of a definition or an interface body.
    pub fn directive(&self, unit: &Unit) -> Option<&'a Directive> {
        let external = self.symbols.module(&unit.name).and_then(|scope| self.defined.get(&scope.key()));
        let external = external.filter(|_| self.symbols.scope(unit.scope).is_none()).map(|it| it.scope);
        [Some(unit.scope), None, external]
            .iter()
            .find_map(|&own| self.directives.get(&(unit.name.clone(), own)).copied())
    }

    pub fn directive_for(&self, callee: &Symbol) -> Option<&'a Directive> {
        self.definition(callee)
            .map_or(self.directives.get(&(callee.name.clone(), None)).copied(), |unit| self.directive(unit))
    }

    pub fn definition(&self, callee: &Symbol) -> Option<&'a Unit> {
        self.defined.get(&self.symbols.definition(callee)?.key()).copied()
    }

    pub fn is_defined_here(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn level(&self, callee: &Symbol) -> Option<Level> {
        if let Some(directive) = self.directive_for(callee) {
            return Level::of(directive);
        }
        let entity = self.symbols.modules.find(callee)?;
        let word = |level: &Level| format!("OACC_ROUTINE_LOP_{}", level.clause().name().to_uppercase());
        Level::ALL.into_iter().find(|level| entity.has(&word(level)))
    }

    /// It belongs to a module that was compiled with no device code for it.
    pub fn lacks_device_code(&self, callee: &Symbol) -> bool {
        let marks = ["OMP_DECLARE_TARGET", "EXTERNAL", "GENERIC"];
        !self.is_defined_here(&callee.name)
            && self.symbols.modules.find(callee).is_some_and(|it| !marks.iter().any(|mark| it.has(mark)))
    }
}
