//! What module files say and the dump leaves out: `routine` and `declare` directives, and the intents of arguments.

use super::Symbol;
use rustc_hash::FxHashMap;
use std::io::Read;
use std::path::PathBuf;

/// A variable or procedure of a module.
#[derive(Clone, Default)]
pub struct Entity {
    pub attributes: Vec<String>,
    /// `integer` and its kin, or a derived type's name.
    pub of: String,
    pub components: Vec<(String, Entity)>,
    /// Each dummy argument's name, and its attributes and type.
    pub dummies: Vec<(String, Vec<String>)>,
    /// The procedures of a generic name or of a binding. Those of a generic binding are bindings.
    pub specifics: Vec<String>,
    /// The dummy argument that takes a binding's object, if it is not the first.
    pub passed: String,
}

/// The module that declares an entity, and its name there.
pub type Home = (String, String);

#[derive(Default)]
pub struct Modules {
    entities: FxHashMap<Home, Entity>,
    /// Each with its procedures.
    generics: Vec<(Home, Vec<String>)>,
    /// The names that `use` statements find.
    exported: Vec<(String, Home)>,
}

enum Item<'a> {
    Word(&'a str),
    List(Vec<Item<'a>>),
}

impl Item<'_> {
    fn word(&self) -> &str {
        if let Item::Word(word) = self { word.trim_matches('\'') } else { "" }
    }

    fn list(&self) -> &[Self] {
        if let Item::List(items) = self { items } else { &[] }
    }

    fn at(&self, index: usize) -> &[Self] {
        self.list().get(index).map_or(&[], Item::list)
    }

    fn words_at(&self, index: usize) -> Vec<String> {
        self.at(index).iter().map(|item| item.word().into()).collect()
    }
}

/// A module file is one header line, and then lists in parentheses.
fn read_lists(text: &str) -> Vec<Item<'_>> {
    let (mut outer, mut items) = (Vec::new(), Vec::new());
    let (mut start, mut quoted) = (0, false);
    for (at, byte) in text.bytes().enumerate() {
        quoted ^= byte == b'\'';
        if quoted || !matches!(byte, b'(' | b')' | b' ' | b'\n') {
            continue;
        }
        items.extend((at > start).then(|| Item::Word(&text[start..at])));
        start = at + 1;
        if byte == b'(' {
            outer.push(std::mem::take(&mut items));
        } else if byte == b')' {
            let list = std::mem::replace(&mut items, outer.pop().unwrap_or_default());
            items.push(Item::List(list));
        }
    }
    items
}

impl Modules {
    /// A module's file also describes what it takes from others. One that is not found is intrinsic or the system's.
    pub fn read(names: &[String], directories: &[PathBuf]) -> Modules {
        let mut modules = Modules::default();
        for name in names.iter().collect::<std::collections::BTreeSet<_>>() {
            let here = PathBuf::new();
            let mut paths = std::iter::once(&here).chain(directories).map(|folder| folder.join(format!("{name}.mod")));
            let (file, mut text) = (paths.find_map(|path| std::fs::File::open(path).ok()), Vec::new());
            if file.is_some_and(|file| flate2::read::GzDecoder::new(file).read_to_end(&mut text).is_ok()) {
                modules.add(String::from_utf8_lossy(&text).split_once('\n').unwrap_or_default().1);
            }
        }
        modules
    }

    /// The last list but one holds each symbol's number, name, module, label, scope and details.
    fn add(&mut self, text: &str) {
        let lists = read_lists(text);
        let Some(symbols) = lists.iter().rev().nth(1).map(|table| table.list().as_chunks::<6>().0) else { return };
        let numbered: FxHashMap<_, _> = symbols.iter().map(|symbol| (symbol[0].word(), symbol)).collect();
        let named = |number: &Item| Some(numbered.get(number.word())?[1].word().to_string());
        for generic in lists.get(2).map_or(&[][..], Item::list) {
            if let [name, module, specifics @ ..] = generic.list() {
                self.generics
                    .push(((module.word().into(), name.word().into()), specifics.iter().filter_map(named).collect()));
            }
        }
        for [name, _, number] in lists.last().map_or(&[][..], |it| it.list().as_chunks().0) {
            let home = numbered.get(number.word()).map(|it| (it[2].word().into(), it[1].word().into()));
            self.exported.extend(home.map(|home| (name.word().into(), home)));
        }
        let binding = |it: &Item| {
            let ([name, details], attributes) = (it.list().first_chunk()?, it.words_at(1));
            let [.., passed, _, target] = details.list() else { return None };
            let bindings = target.list().iter().skip(1).step_by(2).map(|it| it.word().into());
            let (specifics, passed) = (bindings.chain(named(target)).collect(), passed.word().into());
            Some((name.word().to_string(), Entity { attributes, specifics, passed, ..Entity::default() }))
        };
        let type_of = |of: Vec<String>| match (
            of.first().map_or("", String::as_str),
            of.get(1).and_then(|it| numbered.get(it.as_str())),
        ) {
            ("DERIVED", Some(derived)) => derived[1].word().to_ascii_lowercase(),
            // A polymorphic object is a type whose first component has the declared one.
            ("CLASS", Some(class)) => {
                let data = class[5].list().get(1).and_then(|it| it.list().first()).map(|it| it.words_at(2));
                data.and_then(|it| numbered.get(it.get(1)?.as_str()))
                    .map_or(String::new(), |it| it[1].word().to_ascii_lowercase())
            }
            (word, _) => word.to_ascii_lowercase().replace("unknown", ""),
        };
        let component = |it: &Item| {
            let entity = Entity { attributes: it.words_at(6), of: type_of(it.words_at(2)), ..Entity::default() };
            Some((it.list().get(1)?.word().to_string(), entity))
        };
        for [_, name, module, _, _, details] in symbols.iter().filter(|symbol| !symbol[2].word().is_empty()) {
            let dummies = details.words_at(5).into_iter().filter_map(|number| numbered.get(number.as_str()));
            let dummies = dummies
                .map(|dummy| {
                    (
                        dummy[1].word().into(),
                        [dummy[5].words_at(0), dummy[5].words_at(2).into_iter().take(1).collect()].concat(),
                    )
                })
                .collect();
            let components = details.at(1).iter().filter_map(component);
            let bindings = details.at(9).get(1).map_or(&[][..], Item::list).iter().filter_map(binding);
            let (components, attributes) = (components.chain(bindings).collect(), details.words_at(0));
            let entity =
                Entity { attributes, of: type_of(details.words_at(2)), components, dummies, ..Entity::default() };
            // A generic name may be that of one of its procedures.
            let known = self.entities.entry((module.word().into(), name.word().into())).or_default();
            if known.dummies.is_empty() {
                *known = entity;
            }
        }
    }

    /// Each entity by the name that it is exported under, or else by its own.
    pub fn by_name(mut self) -> FxHashMap<String, (Home, Entity)> {
        for (generic, specifics) in self.generics {
            self.entities.entry(generic).or_default().specifics = specifics;
        }
        let exported = |(name, home): (String, Home)| Some((name, (home.clone(), self.entities.get(&home)?.clone())));
        let exported = Vec::from_iter(self.exported.into_iter().filter_map(exported));
        self.entities.into_iter().map(|(home, entity)| (home.1.clone(), (home, entity))).chain(exported).collect()
    }

    pub fn find(&self, symbol: &Symbol) -> Option<&Entity> {
        self.entities.get(&(symbol.module.clone()?, symbol.name.clone()))
    }
}

impl Entity {
    pub fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|own| own == attribute)
    }
}
