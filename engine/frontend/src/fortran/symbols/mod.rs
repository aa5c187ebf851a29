//! What each name means, as gfortran resolved it.

mod dump;
mod layout;
mod modules;
mod questions;
mod storage;
mod typing;

pub(super) use modules::{Entity, Home, Modules};
pub(super) use questions::{Questions, as_operation};
pub(super) use storage::{Sharing, Storage};
pub(super) use typing::{Resolved, argument, is_reduction};

use super::effects::Effects;
use super::syntax::*;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;
use typing::Facts;

/// Followed by a scope's number, the variable by which the dump's scopes are matched with the tree's.
const SCOPE_MARKER: &str = "acs_scope_";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    Integer(u8),
    Real(u8),
    Complex(u8),
    Logical(u8),
    /// The length, where it is constant.
    Character(Option<u64>),
    Derived(String),
    Class(String),
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Scalar,
    /// The bounds of each dimension, where they are constant.
    Explicit(Vec<Option<(i64, i64)>>),
    /// Assumed or deferred shape, of this rank.
    Described(usize),
    AssumedSize(usize),
    AssumedRank,
}

/// A variable, constant, procedure or component.
#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// As declared, whatever a `use` statement calls it.
    pub name: String,
    pub of: Type,
    pub shape: Shape,
    /// In the dump's words, such as `ALLOCATABLE` and `DUMMY(IN)`.
    attributes: Vec<String>,
    /// The module that declares it.
    pub module: Option<String>,
    pub dummies: Vec<String>,
    /// A function's result variable.
    result: Option<String>,
    /// The procedures of a generic name.
    pub specifics: Vec<String>,
    /// The value of an integer constant.
    pub value: Option<i64>,
    storage: Storage,
    /// The key of its scope.
    pub home: usize,
}

impl Symbol {
    pub fn local(name: &str, of: Type, shape: Shape) -> Symbol {
        Symbol { name: name.into(), of, shape, attributes: vec!["VARIABLE".into()], ..Symbol::default() }
    }

    pub fn has(&self, attribute: &str) -> bool {
        self.attributes
            .iter()
            .filter_map(|own| own.strip_prefix(attribute))
            .any(|it| it.is_empty() || it.starts_with('('))
    }

    /// `attributes` has blanks between its words.
    pub fn has_any(&self, attributes: &str) -> bool {
        attributes.split(' ').any(|word| self.has(word))
    }

    pub fn is_variable(&self) -> bool {
        self.has("VARIABLE")
    }

    pub fn is_constant(&self) -> bool {
        self.has("PARAMETER")
    }

    /// It can be without storage, and its address can change.
    pub fn is_dynamic(&self) -> bool {
        self.has("ALLOCATABLE") || self.has("POINTER")
    }

    /// It keeps its value between calls, or other procedures can see it.
    pub fn is_static(&self) -> bool {
        self.module.is_some() || self.has_any("EXPLICIT-SAVE IMPLICIT-SAVE IN-COMMON DATA")
    }

    /// As a component, it stands for those that its type inherits.
    pub fn is_parent(&self) -> bool {
        matches!(&self.of, Type::Derived(name) if *name == self.name) && !self.is_dynamic()
    }

    pub fn is_scalar(&self) -> bool {
        self.shape == Shape::Scalar && !matches!(self.of, Type::Derived(_) | Type::Class(_) | Type::Character(_))
    }

    pub fn rank(&self) -> usize {
        match &self.shape {
            Shape::Scalar | Shape::AssumedRank => 0,
            Shape::Explicit(bounds) => bounds.len(),
            Shape::Described(rank) | Shape::AssumedSize(rank) => *rank,
        }
    }

    pub fn constant_bounds(&self) -> Option<Vec<(i64, i64)>> {
        match &self.shape {
            Shape::Scalar => Some(Vec::new()),
            Shape::Explicit(bounds) => bounds.iter().copied().collect(),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
struct DerivedType {
    name: String,
    /// What this scope calls it; empty when it is known only through another type.
    local_name: String,
    components: Vec<Rc<Symbol>>,
    has_procedures: bool,
}

#[derive(Debug, Default)]
struct Table {
    parent: Option<usize>,
    unit: String,
    symbols: FxHashMap<String, Rc<Symbol>>,
    types: Vec<DerivedType>,
    commons: Vec<(String, Vec<String>)>,
    /// By the names that they are declared with, private ones of modules included.
    procedures: FxHashMap<String, Vec<String>>,
    /// The attributes of the dummy arguments in its interface blocks, by procedure and name.
    interfaces: FxHashMap<(String, String), Vec<String>>,
    /// Of the expressions in its device code, and of those that lowering makes from them.
    facts: RefCell<FxHashMap<Expr, Rc<Facts>>>,
}

#[derive(Default)]
pub struct Symbols {
    tables: Vec<Table>,
    marked: FxHashMap<ScopeId, usize>,
    /// The table of each unit, by the table around it and its name.
    units: FxHashMap<(Option<usize>, String), usize>,
    /// A table that has each derived type.
    types: FxHashMap<String, usize>,
    pub modules: Modules,
    /// gfortran has answered the questions about device code.
    pub has_facts: bool,
    /// Anywhere in the file.
    pub has_defined_assignment: bool,
    /// Those of the procedures that run on the device, by their tables.
    effects: RefCell<FxHashMap<usize, Rc<Effects>>>,
    /// The variables that lowering adds, whose names are unique in the file.
    generated: RefCell<FxHashMap<String, Rc<Symbol>>>,
}

impl Symbols {
    pub fn scope(&self, id: ScopeId) -> Option<Scope<'_>> {
        Some(Scope { symbols: self, table: *self.marked.get(&id)? })
    }

    /// Adds what the dump leaves out.
    pub fn add_syntax(&mut self, unit: &Unit) {
        let Some(table) = self.scope(unit.scope).or(self.module(&unit.name)).map(|scope| scope.table) else { return };
        for body in unit.interface_bodies() {
            let declared = body.body.iter().flat_map(super::dialect::declared_attributes);
            declared.for_each(|(name, words)| {
                self.tables[table].interfaces.entry((body.name.clone(), name)).or_default().extend(words)
            });
        }
        self.name_selectors(table, &unit.body);
    }

    /// An associate name has its selector's storage, and the type or rank that a `select` arm gives it.
    fn name_selectors(&mut self, table: usize, body: &[Statement]) {
        for statement in body {
            let Kind::Construct(Construct { arms, .. }) = &statement.kind else {
                statement.bodies().into_iter().for_each(|(inner, _)| self.name_selectors(table, inner));
                continue;
            };
            for arm in arms {
                let inner = Scope { symbols: self, table }.enter(arm.scope).table;
                for selector in arms[0].arguments.iter().filter(|_| inner != table) {
                    let [outer, own] = [table, inner].map(|table| Scope { symbols: self, table });
                    let named = own.selected(outer, &arm.line.text, selector);
                    self.tables[inner].symbols.extend(named);
                }
                self.name_selectors(inner, &arm.body);
            }
        }
    }

    /// The procedure's own scope, if this file defines it.
    pub fn definition(&self, callee: &Symbol) -> Option<Scope<'_>> {
        let around = match &callee.module {
            _ if callee.has("DUMMY") => return None,
            _ if callee.has("EXTERNAL") => None,
            _ if callee.has("CONTAINED") => Some(callee.home),
            Some(module) => Some(self.module(module)?.table),
            None => None,
        };
        Some(Scope { table: *self.units.get(&(around, callee.name.clone()))?, symbols: self })
    }

    pub fn module(&self, name: &str) -> Option<Scope<'_>> {
        Some(Scope { symbols: self, table: *self.units.get(&(None, name.into()))? })
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub symbols: &'a Symbols,
    table: usize,
}

impl<'a> Scope<'a> {
    fn tables(self) -> impl Iterator<Item = &'a Table> {
        let tables = &self.symbols.tables;
        std::iter::successors(Some(&tables[self.table]), |table| table.parent.map(|parent| &tables[parent]))
    }

    /// The name that a selector has in the arm that starts with `head`, and what it means there.
    fn selected(
        self,
        outer: Scope,
        head: &str,
        Argument { keyword, value }: &Argument,
    ) -> Option<(String, Rc<Symbol>)> {
        let (name, starts) = (keyword.as_deref().or(value.as_name())?, head.trim_start().to_ascii_lowercase());
        let local = |of, rank| Symbol::local(name, of, if rank == 0 { Shape::Scalar } else { Shape::Described(rank) });
        let (of, rank) = (
            names_in(head).pop().map(|it| it.to_string()).filter(|it| self.is_type(it)),
            outer.rank(value).unwrap_or(0),
        );
        let mut symbol = match (of, starts.strip_prefix("rank").and_then(|rank| outer.evaluate(rank))) {
            (Some(of), _) if starts.starts_with("type") => local(Type::Derived(of), rank),
            (Some(of), _) if starts.starts_with("class") => local(Type::Class(of), rank),
            (_, Some(rank)) => local(outer.type_of(value), rank as usize),
            _ => keyword.as_ref().map(|_| self.find(name).map_or(local(Type::Unknown, 0), |it| Symbol::clone(&it)))?,
        };
        symbol.attributes.push("ASSOCIATE-VAR".into());
        // A function may return a pointer.
        let may_point = value.root().is_some() && outer.intrinsic(value).is_none();
        let own = Storage::unknown(if may_point { Sharing::Pointed } else { Sharing::None });
        symbol.storage = outer.storage_at(value, false).unwrap_or(own);
        Some((name.into(), symbol.into()))
    }

    /// The scope of a construct inside this one, if it has its own.
    pub fn enter(self, id: Option<ScopeId>) -> Scope<'a> {
        id.and_then(|id| self.symbols.scope(id)).unwrap_or(self)
    }

    /// The statements and all those inside them, in order, each with the scope that it stands in.
    pub fn walk<'s>(self, body: &'s [Statement]) -> impl Iterator<Item = (&'s Statement, Scope<'a>)> {
        let mut waiting: Vec<_> = body.iter().rev().map(|statement| (statement, self)).collect();
        std::iter::from_fn(move || {
            let (next, scope) = waiting.pop()?;
            for (body, own) in next.bodies().into_iter().rev() {
                waiting.extend(body.iter().rev().map(|statement| (statement, scope.enter(own))));
            }
            Some((next, scope))
        })
    }

    pub fn find(self, name: &str) -> Option<Rc<Symbol>> {
        let Some(symbol) = self.tables().find_map(|table| table.symbols.get(name)) else {
            return self.symbols.generated.borrow().get(name).cloned();
        };
        // Inside a function with no result clause, its name is a variable.
        if symbol.result.as_deref() == Some(name) && self.tables().any(|table| table.unit == name) {
            let mut result = Symbol { module: None, ..Symbol::clone(symbol) };
            result.attributes.retain(|attribute| attribute != "PROCEDURE");
            result.attributes.extend(["VARIABLE".into(), "RESULT".into()]);
            return Some(result.into());
        }
        Some(symbol.clone())
    }

    pub fn is(self, name: &str, attribute: &str) -> bool {
        self.find(name).is_some_and(|symbol| symbol.has(attribute))
    }

    pub fn variable(self, name: &str) -> Option<Rc<Symbol>> {
        self.find(name).filter(|symbol| symbol.is_variable())
    }

    /// Whether a name stands for one and the same thing in both scopes, or for nothing.
    pub fn means_the_same(self, other: Scope, name: &str) -> bool {
        let found = |scope: Scope<'_>| scope.tables().find_map(|table| table.symbols.get(name)).map(Rc::as_ptr);
        found(self) == found(other)
    }

    pub fn variable_names(self) -> impl Iterator<Item = &'a str> {
        let all = self.tables().flat_map(|table| &table.symbols);
        all.filter(|(_, symbol)| symbol.is_variable()).map(|(name, _)| name.as_str())
    }

    /// Declared by the innermost procedure or by a construct in it, and not by its host or a module.
    pub fn is_local(self, name: &str) -> bool {
        let mut is_inside = true;
        let mut own = self.tables().take_while(|table| std::mem::replace(&mut is_inside, table.unit.is_empty()));
        own.any(|table| table.symbols.get(name).is_some_and(|symbol| symbol.module.is_none()))
    }

    /// Declared by a construct, and not by the procedure around it.
    pub fn is_in_block(self, name: &str) -> bool {
        self.tables().take_while(|table| table.unit.is_empty()).any(|table| table.symbols.contains_key(name))
    }

    /// The variables that this scope itself declares, in alphabetical order.
    pub fn own_variables(self) -> Vec<&'a str> {
        self.own_names(Symbol::is_variable)
    }

    /// Those of a construct inside this scope.
    pub fn declared_by(self, id: Option<ScopeId>) -> Vec<&'a str> {
        id.map(|_| self.enter(id).own_variables()).unwrap_or_default()
    }

    pub fn own_names(self, is_wanted: impl Fn(&Symbol) -> bool) -> Vec<&'a str> {
        let own = self.symbols.tables[self.table].symbols.iter();
        let own = own.filter(|(_, symbol)| is_wanted(symbol) && symbol.module.is_none());
        own.map(|(name, _)| name.as_str()).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    pub fn common(self, name: &str) -> Option<&'a [String]> {
        self.tables().flat_map(|table| &table.commons).find(|(own, _)| own == name).map(|(_, members)| &members[..])
    }

    /// The named common block that holds the variable, and all its variables.
    pub fn common_of(self, variable: &str) -> Option<(&'a str, &'a [String])> {
        let mut commons = self.tables().flat_map(|table| &table.commons);
        commons.find(|(_, members)| members.iter().any(|own| own == variable)).map(|(name, all)| (&name[..], &all[..]))
    }

    pub fn add_generated(self, symbol: Symbol) {
        self.symbols.generated.borrow_mut().insert(symbol.name.clone(), symbol.into());
    }

    /// A new name for a variable that lowering declares.
    pub fn fresh(self, stem: &str, of: Type, shape: Shape) -> String {
        let name = format!("acs_{stem}{}", self.symbols.generated.borrow().len());
        self.add_generated(Symbol::local(&name, of, shape));
        name
    }

    pub fn dummies_of(self, procedure: &str) -> Vec<String> {
        self.procedure(procedure).map(|symbol| symbol.dummies.clone()).unwrap_or_default()
    }

    /// The same for every name of one procedure's scope, and greater for a scope inside it.
    pub fn key(self) -> usize {
        self.table
    }

    pub fn effects(self, callee: &Symbol) -> Option<Rc<Effects>> {
        self.symbols.effects.borrow().get(&self.symbols.definition(callee)?.table).cloned()
    }

    pub fn set_effects(self, effects: Effects) {
        self.symbols.effects.borrow_mut().insert(self.table, effects.into());
    }

    /// Each dummy argument's name, with its attributes in the words of module files. There are none if it is not known.
    pub fn dummies(self, callee: &Symbol) -> Vec<(String, Vec<String>)> {
        if let Some(own) = self.symbols.definition(callee) {
            let word = |it: &String| it.trim_start_matches("DUMMY(").trim_end_matches(')').to_string();
            let words = |it: Rc<Symbol>| {
                it.attributes.iter().map(word).chain((it.rank() > 0).then(|| "DIMENSION".into())).collect()
            };
            let dummy = |name: String| (name.clone(), own.find(&name).map(words).unwrap_or_default());
            return own.dummies_of(&callee.name).into_iter().map(dummy).collect();
        }
        if let Some(entity) = self.symbols.modules.find(callee) {
            return entity.dummies.clone();
        }
        let interfaces = &self.symbols.tables[callee.home].interfaces;
        let words = |name: &String| interfaces.get(&(callee.name.clone(), name.clone())).cloned();
        callee.dummies.iter().map(|name| (name.clone(), words(name).unwrap_or(vec!["DIMENSION".into()]))).collect()
    }

    /// Each actual argument of a call, with the name and attributes of each dummy argument that may take it.
    pub fn bindings(self, call: &Expr) -> Vec<(&Expr, String, Vec<String>)> {
        let arguments = call.as_call().map_or(&[][..], |(_, arguments)| arguments);
        let dummies = self.callees(call).into_iter().flat_map(|callee| self.dummies(&callee).into_iter().enumerate());
        dummies.filter_map(|(at, (name, words))| Some((argument(arguments, at, &name)?, name, words))).collect()
    }

    pub fn may_be_made_recursive(self, procedure: &str) -> bool {
        let has_array = !self.own_names(|it| it.is_variable() && it.rank() > 0 && !it.has("DUMMY")).is_empty();
        has_array && self.procedure(procedure).is_some_and(|it| !it.has_any("RECURSIVE ELEMENTAL MODULE-PROCEDURE"))
    }

    pub fn result_of(self, function: &str) -> Option<String> {
        self.procedure(function)?.result.clone()
    }

    fn procedure(self, name: &str) -> Option<&'a Rc<Symbol>> {
        self.tables().filter_map(|table| table.symbols.get(name)).find(|symbol| symbol.has("PROCEDURE"))
    }

    pub fn uses_ieee(self) -> bool {
        let mut own = self.symbols.tables[self.table].symbols.values();
        own.any(|it| it.module.as_ref().is_some_and(|module| module.starts_with("ieee_")))
    }

    pub fn is_type(self, name: &str) -> bool {
        self.derived(name).is_some()
    }

    pub fn component_names(self, of: &Type) -> impl Iterator<Item = &'a str> {
        self.lineage(of).take(1).flat_map(|derived| &derived.components).map(|component| component.name.as_str())
    }

    pub fn has_allocatable_components(self, of: &Type) -> bool {
        let mut components = self.lineage(of).take(1).flat_map(|derived| &derived.components);
        components.any(|own| own.has("ALLOCATABLE") || !own.is_dynamic() && self.has_allocatable_components(&own.of))
    }

    fn derived(self, name: &str) -> Option<&'a DerivedType> {
        let everywhere = self.tables().chain([&self.symbols.tables[*self.symbols.types.get(name)?]]);
        everywhere.flat_map(|table| &table.types).find(|derived| derived.name == name)
    }

    /// The dump gives a variable's type by name alone, and two modules may each have a type of that name.
    fn is_ambiguous(self, name: &str) -> bool {
        let names = |it: &'a DerivedType| it.components.iter().map(|it| (&it.name, &it.of, &it.shape));
        let mut all = self.tables().flat_map(|table| &table.types).filter(|it| it.name == name);
        all.next().is_some_and(|first| {
            all.any(|other| {
                (first.local_name.is_empty() || other.local_name != first.local_name) && !names(other).eq(names(first))
            })
        })
    }

    fn lineage(self, of: &Type) -> impl Iterator<Item = &'a DerivedType> {
        let own = if let Type::Derived(name) | Type::Class(name) = of { self.derived(name) } else { None };
        // The dump gives the type that another extends as a first component of the same name.
        std::iter::successors(own, move |it| self.derived(&it.components.first().filter(|it| it.is_parent())?.name))
    }

    pub fn component(self, of: &Type, name: &str) -> Option<Rc<Symbol>> {
        self.lineage(of).flat_map(|derived| &derived.components).find(|component| component.name == name).cloned()
    }

    /// Fortran does not let these be passed to an argument of assumed type.
    pub fn is_object(self, of: &Type) -> bool {
        matches!(of, Type::Class(_)) || self.lineage(of).any(|derived| derived.has_procedures)
    }

    /// The type as a declaration here would give it.
    pub fn spell(self, of: &Type) -> Option<String> {
        Some(match of {
            Type::Integer(kind) => format!("integer({kind})"),
            Type::Real(kind) => format!("real({kind})"),
            Type::Complex(kind) => format!("complex({kind})"),
            Type::Logical(kind) => format!("logical({kind})"),
            Type::Character(length) => format!("character({})", (*length)?),
            Type::Derived(name) if !self.is_ambiguous(name) => {
                let mut types = self.tables().flat_map(|table| &table.types);
                format!("type({})", types.find(|own| own.name == *name && !own.local_name.is_empty())?.local_name)
            }
            _ => return None,
        })
    }
}
