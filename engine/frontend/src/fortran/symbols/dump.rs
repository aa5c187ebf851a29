//! Reads the output of `gfortran -fdump-fortran-original`. Indentation gives its nesting.

use super::questions::{ANSWER, Questions};
use super::{DerivedType, Facts, SCOPE_MARKER, Shape, Storage, Symbol, Symbols, Table, Type};
use crate::fortran::syntax::{ScopeId, split_outside_brackets};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// One `symtree:` line and the lines below it.
struct Entry<'a> {
    local_name: &'a str,
    name: &'a str,
    details: Vec<&'a str>,
}

impl Symbols {
    pub fn from_dump(dump: &str, questions: Option<&Questions>) -> Symbols {
        let mut symbols = Symbols { has_facts: questions.is_some(), ..Symbols::default() };
        symbols.has_defined_assignment = dump.contains("Operator interfaces for =:") || dump.contains(":: = =>");
        let (mut answers, mut equivalences) = (Answers::default(), FxHashMap::<usize, Vec<_>>::default());
        // The open tables, each with the indentation of its symbols.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let mut entries: Vec<Vec<Entry>> = Vec::new();
        let mut lines = dump.lines().filter(|line| !line.trim().is_empty()).peekable();
        let indentation = |line: &str| line.len() - line.trim_start().len();
        while let Some(line) = lines.next() {
            let (depth, text) = (indentation(line), line.trim());
            if text == "CONTAINS" || text.starts_with(|c: char| c.is_ascii_digit()) {
                continue;
            }
            answers.read(text);
            let unit = text.strip_prefix("procedure name = ");
            let entry = text.strip_prefix("symtree: ");
            open.retain(|&(_, symbols_depth)| symbols_depth <= depth);
            // A named block may have no symbols, and GCC 14 has other words for the block around `select type`.
            let is_head = unit.is_some() || text.split(' ').next() == Some("BLOCK");
            if is_head || entry.is_some() && open.last().is_none_or(|&(_, symbols_depth)| symbols_depth < depth) {
                let parent = open.last().map(|&(table, _)| table);
                let name = unit.and_then(|name| name.rsplit('.').next());
                symbols.units.extend(name.map(|name| ((parent, name.into()), symbols.tables.len())));
                open.push((symbols.tables.len(), if is_head { depth + 2 } else { depth }));
                symbols.tables.push(Table { parent, unit: unit.unwrap_or_default().into(), ..Table::default() });
                entries.push(Vec::new());
            }
            let Some(&(table, _)) = open.last() else { continue };
            if let Some((name, members)) = text.strip_prefix("common: /").and_then(|rest| rest.split_once('/')) {
                let members = members.split(',').map(|it| it.trim().into()).collect();
                symbols.tables[table].commons.push((name.into(), members));
            } else if let Some(members) = text.strip_prefix("Equivalence: ") {
                let name = |member: &'_ str| Some(member.split_once(':')?.1.split(['(', ' ']).next()?.to_string());
                let members = split_outside_brackets(members, ',').filter_map(name).collect();
                equivalences.entry(table).or_default().push(members);
            } else if let Some(entry) = entry {
                let quoted = |at| entry.split('\'').nth(at).unwrap_or_default();
                let is_detail = |line: &&str| indentation(line) > depth && !line.contains("Namespace:");
                let details: Vec<_> = std::iter::from_fn(|| lines.next_if(is_detail)).map(str::trim).collect();
                let entry = Entry { local_name: quoted(1), name: quoted(3), details };
                match entry.name.strip_prefix(ANSWER).and_then(|number| number.parse().ok()) {
                    Some(number) => answers.declare(number, entry.symbol()),
                    None if entry.details.is_empty() => {}
                    None => entries[table].push(entry),
                }
            }
        }
        for (table, entries) in entries.iter().enumerate() {
            symbols.fill(table, entries);
        }
        symbols.resolve_classes();
        (0..entries.len()).for_each(|table| symbols.place(table, equivalences.remove(&table).unwrap_or_default()));
        for (number, (scope, expr)) in questions.iter().flat_map(|it| &it.all).enumerate() {
            if let Some((scope, facts)) = symbols.scope(*scope).zip(answers.facts.remove(&number)) {
                scope.learn(expr, facts);
            }
        }
        symbols
    }

    fn fill(&mut self, table: usize, entries: &[Entry]) {
        let unit = self.tables[table].unit.clone();
        let is_module = entries.iter().any(|entry| entry.name == unit && entry.symbol().has("MODULE"));
        for entry in entries {
            let mut symbol = entry.symbol();
            if let Some(number) = entry.name.strip_prefix(SCOPE_MARKER).and_then(|number| number.parse().ok()) {
                self.marked.insert(ScopeId(number), self.tables[table].parent.unwrap_or(table));
            } else if symbol.has("DERIVED") {
                self.tables[table].types.push(entry.derived_type());
                self.types.entry(entry.name.into()).or_insert(table);
            } else {
                (symbol.module, symbol.home) = (symbol.module.or(is_module.then(|| unit.clone())), table);
                if symbol.has("PROCEDURE") {
                    self.tables[table].procedures.entry(symbol.name.clone()).or_default().push(entry.local_name.into());
                }
                self.tables[table].symbols.insert(entry.local_name.into(), symbol.into());
            }
        }
    }

    /// Gives each variable of a table its storage. `equivalences` are lists of declared names.
    fn place(&mut self, table: usize, equivalences: Vec<Vec<String>>) {
        let Table { symbols, commons, .. } = &mut self.tables[table];
        let mut sets: Vec<Vec<String>> = Vec::new();
        for mut joined in equivalences {
            let meeting: Vec<_> = sets.extract_if(.., |set| set.iter().any(|name| joined.contains(name))).collect();
            joined.extend(meeting.concat());
            sets.push(joined);
        }
        for symbol in symbols.values_mut().map(Rc::make_mut) {
            let set = sets.iter().find(|set| set.contains(&symbol.name));
            let mut storage = Storage::declared(symbol, table);
            let owner = symbol.module.clone().unwrap_or(table.to_string());
            let is_in = |members: &[String]| {
                symbol.has("IN-COMMON") && members.contains(&symbol.name)
                    || set.is_some_and(|set| set.iter().any(|it| members.contains(it)))
            };
            if let Some((block, _)) = commons.iter().find(|(_, members)| is_in(members)) {
                // The block of a module has a number in front.
                storage.base = format!("/{}/", block.trim_start_matches(|c: char| !c.is_alphabetic()));
                (storage.view, storage.is_global) = (owner, true);
                storage.members.extend(set.is_none().then(|| symbol.name.clone()));
                symbol.attributes.push("IN-COMMON".into());
            } else if let Some(first) = set.and_then(|set| set.iter().min()) {
                storage.base = format!("{owner}:{first}");
            }
            symbol.attributes.extend(set.map(|_| "EQUIVALENCE".into()));
            symbol.storage = storage;
        }
    }

    /// The dump gives a polymorphic entity as a container, whose `_data` component says what it is.
    fn resolve_classes(&mut self) {
        let all =
            self.tables.iter().flat_map(|table| &table.types).filter(|derived| derived.name.starts_with("__class"));
        let contents: FxHashMap<_, _> =
            all.filter_map(|derived| Some((derived.name.clone(), derived.components.first()?.clone()))).collect();
        for table in &mut self.tables {
            let components = table.types.iter_mut().flat_map(|derived| &mut derived.components);
            for symbol in table.symbols.values_mut().chain(components) {
                let Type::Class(container) = symbol.of.clone() else { continue };
                let Some(data) = contents.get(&container) else { continue };
                let (symbol, Type::Derived(declared)) = (Rc::make_mut(symbol), &data.of) else { continue };
                symbol.of = Type::Class(declared.clone());
                symbol.shape = data.shape.clone();
                symbol.attributes.extend(data.has("ALLOCATABLE").then(|| "ALLOCATABLE".into()));
                symbol.attributes.extend(container.ends_with('p').then(|| "POINTER".into()));
            }
        }
    }
}

/// What the `code:` sections say of the questions, by their numbers.
#[derive(Default)]
struct Answers {
    facts: FxHashMap<usize, Facts>,
    /// The statement that is being read.
    current: Option<usize>,
}

impl Answers {
    fn read(&mut self, line: &str) {
        let (word, rest) = line.split_once(' ').unwrap_or_default();
        // gfortran's own procedures start with an underscore.
        let users = |name: &str| name.starts_with(char::is_alphabetic).then(|| name.to_string());
        match (word, rest.split_once(SCOPE_MARKER)) {
            ("ASSIGN", Some((_, marker))) => {
                self.current = marker.split(' ').nth(1).and_then(integer).and_then(|it| it.try_into().ok());
                self.facts.extend(self.current.map(|number| (number, Facts::default())));
            }
            ("CALL", _) => {
                let facts = self.current.and_then(|number| self.facts.get_mut(&number));
                facts.into_iter().for_each(|facts| facts.calls.extend(rest.split([' ', '(']).next().and_then(users)));
            }
            ("ASSOCIATE", _) => {
                for (number, value) in rest.split(ANSWER).filter_map(|it| it.split_once(" = ")) {
                    let value = value.trim().trim_start_matches("(parens ");
                    let called = value.split_once("[[").map(|(head, _)| head).filter(|head| !head.contains(['(', ':']));
                    let calls = called.and_then(|head| users(head.rsplit(' ').next()?)).into_iter().collect();
                    let facts = Facts { calls, constant: integer(value), ..Facts::default() };
                    self.facts.extend(number.parse().ok().map(|number| (number, facts)));
                }
            }
            _ => {}
        }
    }

    fn declare(&mut self, number: usize, symbol: Symbol) {
        let Some(facts) = self.facts.get_mut(&number) else { return };
        facts.rank = (!matches!(symbol.of, Type::Unknown | Type::Class(_))).then(|| symbol.rank());
        facts.of = symbol.of;
    }
}

impl Entry<'_> {
    fn field(&self, label: &str) -> &str {
        self.details.iter().find_map(|line| line.strip_prefix(label)).unwrap_or_default().trim()
    }

    fn symbol(&self) -> Symbol {
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let attributes = words(inside(self.field("attributes:")));
        let module = attributes.iter().find_map(|word| word.strip_prefix("USE-ASSOC")).map(|name| inside(name).into());
        Symbol {
            name: self.name.into(),
            of: type_of(self.field("type spec :")),
            shape: shape_of(self.field("Array spec:")),
            value: integer(self.field("value:")).filter(|_| attributes.iter().any(|word| word == "PARAMETER")),
            attributes,
            module,
            result: words(self.field("result:")).pop(),
            dummies: words(self.field("Formal arglist:")),
            specifics: words(self.field("Generic interfaces:")),
            ..Symbol::default()
        }
    }

    fn derived_type(&self) -> DerivedType {
        let components = self.details.iter().filter(|line| line.starts_with('(')).filter_map(|line| {
            let items = items(inside(line));
            let (name, of) = (items.first()?, items.get(1)?);
            let attributes = items[2..].iter().take_while(|item| !item.starts_with('('));
            let attributes: Vec<String> = attributes.map(|word| word.to_string()).collect();
            let shape = shape_of(items.get(2 + attributes.len()).unwrap_or(&""));
            Some(Symbol { name: name.to_string(), of: type_of(of), shape, attributes, ..Symbol::default() }.into())
        });
        let binds = |line: &&str| ["PROCEDURE", "GENERIC", "FINAL"].iter().any(|word| line.starts_with(word));
        DerivedType {
            name: self.name.into(),
            local_name: if self.local_name.starts_with('@') { String::new() } else { self.local_name.to_lowercase() },
            components: components.collect(),
            has_procedures: self.details.iter().any(binds),
        }
    }
}

fn inside(text: &str) -> &str {
    text.strip_prefix('(').and_then(|text| text.strip_suffix(')')).unwrap_or(text)
}

fn items(text: &str) -> Vec<&str> {
    split_outside_brackets(text, ' ').filter(|item| !item.is_empty()).collect()
}

fn integer(text: &str) -> Option<i64> {
    let (digits, kind) = text.split_once('_').unwrap_or((text, "4"));
    kind.parse::<u8>().ok().and(digits.parse().ok())
}

fn type_of(text: &str) -> Type {
    let [word, detail, ..] = items(inside(text))[..] else { return Type::Unknown };
    let kind = detail.parse().unwrap_or_default();
    match word {
        "INTEGER" => Type::Integer(kind),
        "REAL" => Type::Real(kind),
        "COMPLEX" => Type::Complex(kind),
        "LOGICAL" => Type::Logical(kind),
        "CHARACTER" => Type::Character(integer(detail).map(|length| length.max(0) as u64)),
        "DERIVED" => Type::Derived(detail.into()),
        "CLASS" => Type::Class(detail.into()),
        _ => Type::Unknown,
    }
}

fn shape_of(text: &str) -> Shape {
    // A bound that is a component would count as three.
    let text = text.replace(" % ", "%");
    let [rank, _corank, form, ref bounds @ ..] = items(inside(&text))[..] else { return Shape::Scalar };
    match (form, rank.parse()) {
        (_, Ok(0)) => Shape::Scalar,
        ("AS_EXPLICIT" | "AS_IMPLIED_SHAPE", Ok(rank)) => {
            let bound = |at: usize| integer(bounds.get(at).filter(|_| bounds.len() == 2 * rank)?);
            Shape::Explicit((0..rank).map(|dimension| bound(2 * dimension).zip(bound(2 * dimension + 1))).collect())
        }
        ("AS_ASSUMED_SIZE", Ok(rank)) => Shape::AssumedSize(rank),
        (_, Ok(rank)) => Shape::Described(rank),
        (_, Err(_)) => Shape::AssumedRank,
    }
}
