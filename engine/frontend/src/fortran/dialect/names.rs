//! What declarations and module files say of each name, for a source that gfortran cannot read yet.

use super::declaration::{Declaration, TYPES, bounds_of, first_name, parenthesised, squeezed};
use crate::fortran::symbols::{Entity, Home, Modules};
use crate::fortran::syntax::*;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

/// CUDA Fortran's, which a module file keeps as a [`mark`].
pub const MARKED_ATTRIBUTES: [&str; 3] = ["DEVICE", "MANAGED", "PINNED"];

#[derive(Clone, Default)]
pub struct Declared {
    /// `integer` and its kin, or a derived type's name. It is empty when it is not known.
    pub of: String,
    /// In the words of module files, such as `POINTER` and `IN`.
    attributes: Vec<String>,
    /// Those after its name in a declaration of this file.
    pub bounds: Option<String>,
    /// The lines that declare it, and their region.
    pub lines: Vec<usize>,
    pub region: Option<usize>,
    pub module: String,
    pub dummies: Vec<(String, Declared)>,
    /// As an [`Entity`] has them.
    specifics: Vec<String>,
    passed: String,
}

impl Declared {
    pub fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|own| own == attribute)
    }

    /// The dummy argument that takes an actual one.
    pub fn dummy(&self, place: usize, actual: &Argument) -> Option<&Declared> {
        let named = |keyword| self.dummies.iter().find(|(name, _)| name == keyword);
        actual.keyword.as_ref().map_or(self.dummies.get(place), named).map(|(_, dummy)| dummy)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Is {
    Unit(UnitKind),
    Interface,
    Type,
    /// `where` or `forall`.
    Masked,
    #[default]
    Block,
}

/// A program unit, or a part of one that may have names of its own.
#[derive(Default)]
pub struct Region {
    pub is: Is,
    pub name: String,
    pub parent: Option<usize>,
    /// The line after its head, and its `contains` or its last line.
    pub body: usize,
    pub end: usize,
    pub names: FxHashMap<String, Declared>,
    dummies: Vec<String>,
    /// A function's result variable, and the type that its head gives that.
    result: (String, Option<String>),
    is_pure: bool,
    /// What a module's `private` (true) and `public` say of a name; of all others under the empty one.
    hidden: FxHashMap<String, bool>,
    pub procedures: FxHashMap<String, usize>,
    selectors: Vec<Argument>,
    uses: Vec<Use>,
}

struct Use {
    module: String,
    is_only: bool,
    /// Each local name, and the module's.
    listed: Vec<(String, String)>,
}

type ModuleFile = FxHashMap<String, (Home, Entity)>;

#[derive(Default)]
pub struct Names {
    pub regions: Vec<Region>,
    /// For each line. A head belongs to the region that it starts.
    pub region_of: Vec<Option<usize>>,
    /// Which lines are specification statements.
    pub specifies: Vec<bool>,
    pub has_cuda: bool,
    directories: Vec<PathBuf>,
    files: RefCell<FxHashMap<String, Rc<ModuleFile>>>,
}

/// The name of a constant or a generic, through which a module's file tells what gfortran does not know of an entity.
pub fn mark(module: &str, name: &str, what: &str) -> String {
    let hash = xxhash_rust::xxh3::xxh3_64(format!("{module} {name}").as_bytes());
    format!("acs_{}_{hash:x}", what.to_ascii_lowercase())
}

impl Region {
    fn note_access(&mut self, text: &str) {
        let (head, list) = text.split_once("::").unwrap_or(text.trim().split_at(first_name(text).len()));
        for word in split_outside_brackets(head, ',').map(squeezed).filter(|it| is_in("private public", it)) {
            let names =
                split_outside_brackets(list, ',').map(first_name).chain(list.trim().is_empty().then(String::new));
            self.hidden.extend(
                names.filter(|it| it.is_empty() == list.trim().is_empty()).map(|name| (name, word == "private")),
            );
        }
    }

    fn exports(&self, name: &str) -> bool {
        self.hidden.get(name).or(self.hidden.get("")) != Some(&true)
    }
}

impl Use {
    fn read(module: String, text: &str) -> Use {
        let text = squeezed(text.rsplit("::").next().unwrap_or(text));
        let list = text.split_once(',').map_or("", |(_, list)| list);
        let pair = |item: &str| item.split_once("=>").map_or((item.into(), item.into()), |(a, b)| (a.into(), b.into()));
        Use {
            module,
            is_only: list.starts_with("only:"),
            listed: list.trim_start_matches("only:").split(',').map(pair).collect(),
        }
    }

    fn remote<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let is_hidden = self.is_only || self.listed.iter().any(|(_, remote)| remote == name);
        self.listed.iter().find(|(local, _)| local == name).map(|it| it.1.as_str()).or((!is_hidden).then_some(name))
    }
}

impl Names {
    pub fn read(lines: &[Line], directories: Vec<PathBuf>, has_cuda: bool) -> Names {
        let (mut names, mut open) = (Names { directories, has_cuda, ..Names::default() }, None);
        for (at, line) in lines.iter().enumerate() {
            names.specifies.push(false);
            let closes = line.kind == LineKind::Code && names.add_line(at, &line.text, &mut open);
            names.region_of.push(open);
            if let Some(region) = open.filter(|_| closes).map(|it| &mut names.regions[it]) {
                (region.end, open) = (region.end.min(at), region.parent);
            }
        }
        names
    }

    fn open(&mut self, is: Is, name: String, body: usize, open: &mut Option<usize>) -> &mut Region {
        let parent = open.replace(self.regions.len());
        self.regions.push(Region { is, name, parent, body, end: usize::MAX, ..Region::default() });
        self.regions.last_mut().expect("one was just added")
    }

    /// Returns whether the line ends the open region.
    fn add_line(&mut self, at: usize, text: &str, open: &mut Option<usize>) -> bool {
        let takes_head = |region: &Region| match region.is {
            Is::Interface => !squeezed(text).starts_with("moduleprocedure"),
            is => is != Is::Type && region.end < at,
        };
        if let Some((kind, name)) =
            open.is_none_or(|it| takes_head(&self.regions[it])).then(|| unit_head(text)).flatten()
        {
            let (index, owner) =
                (self.regions.len(), self.chain(*open).find(|&it| self.regions[it].is != Is::Interface));
            owner.map(|owner| self.regions[owner].procedures.insert(name.clone(), index));
            self.add_specifics(*open, vec![name.clone()]);
            let list = super::calls(text, &name).first().map(|(_, list)| squeezed(&text[list.clone()]));
            let result = super::calls(text, "result").pop().map_or(name.clone(), |(_, it)| first_name(&text[it]));
            let prefixes = text.split(' ').map(first_name).take_while(|it| !is_in("function subroutine", it));
            let is_pure = prefixes.clone().any(|it| it == "pure");
            let of = prefixes.filter(|it| is_in("integer logical real", it)).last();
            let region = self.open(Is::Unit(kind), name, at + 1, open);
            region.dummies = list.iter().flat_map(|it| it.split(',')).map(String::from).collect();
            (region.result, region.is_pure) = ((result, of), is_pure);
            return false;
        }
        if open.is_none() {
            self.open(Is::Unit(UnitKind::Program), String::new(), at, open);
        }
        let current = open.unwrap_or_default();
        match read(text).1 {
            Reading::Ends(word) => return !is_in("do if critical", &word),
            Reading::Contains => self.regions[current].end = at,
            Reading::Uses(module) => self.regions[current].uses.push(Use::read(module, text)),
            Reading::Interface => {
                let name = first_name(&text.trim_start()[first_name(text).len()..]);
                let name = if text.contains('(') || name == "interface" { String::new() } else { name };
                self.entry(current, &name, at).attributes.push("GENERIC".into());
                self.open(Is::Interface, name, at + 1, open);
            }
            Reading::TypeDefinition => {
                let name = first_name(text.split_once("::").map_or(&text.trim_start()["type".len()..], |it| it.1));
                let parent = super::calls(text, "extends").first().map(|(_, it)| first_name(&text[it.clone()]));
                let parent = parent.map(|of| (of.clone(), Declared { of, ..Declared::default() }));
                self.open(Is::Type, name, at + 1, open).names.extend(parent);
            }
            Reading::Opens(Nest::If | Nest::Critical, _) => {}
            Reading::Opens(Nest::Where | Nest::Forall, _) => _ = self.open(Is::Masked, String::new(), at + 1, open),
            Reading::Opens(_, selectors) => self.open(Is::Block, String::new(), at + 1, open).selectors = selectors,
            Reading::Simple(kind @ (Kind::Declaration | Kind::Other(_))) => {
                self.specifies[at] = matches!(kind, Kind::Declaration) || first_name(text) == "attributes";
                if is_in("procedure module generic", &first_name(text)) {
                    self.add_procedures(current, at, text);
                }
                Declaration::of(text).into_iter().for_each(|it| self.declare(current, at, &it));
                self.regions[current].note_access(text);
            }
            _ => {}
        }
        false
    }

    fn add_specifics(&mut self, interface: Option<usize>, names: Vec<String>) {
        if let Some(Region { is: Is::Interface, name, parent: Some(parent), .. }) =
            interface.map(|it| &self.regions[it])
        {
            let (name, parent) = (name.clone(), *parent);
            self.regions[parent].names.entry(name).or_default().specifics.extend(names);
        }
    }

    /// Those that an interface block lists, a type's bindings, or dummy procedures and pointers with an interface.
    fn add_procedures(&mut self, region: usize, at: usize, text: &str) {
        let text = squeezed(text);
        let (head, list) = text.split_once("::").or(text.split_once("procedure")).unwrap_or_default();
        let names = |list: &str| Vec::from_iter(list.split(',').map(String::from));
        let interface = head.strip_prefix("procedure(").map(first_name);
        if interface.is_none() && (self.regions[region].is != Is::Type || self.regions[region].end > at) {
            return self.add_specifics(Some(region), names(list));
        }
        let is_generic = head.starts_with("generic");
        for item in list.split(if is_generic { ';' } else { ',' }) {
            let (name, specifics) = item.split_once("=>").unwrap_or((item, item));
            let specifics = interface.as_deref().unwrap_or(specifics);
            let binding = self.entry(region, name, at);
            binding.specifics.extend(names(specifics));
            binding.attributes.extend(head.split(',').map(str::to_ascii_uppercase));
            binding.passed = head.split_once(",pass(").map_or(String::new(), |it| first_name(it.1));
        }
    }

    /// Each procedure that a call may be to, with the actual arguments and the dummies that take them.
    pub fn callees(&self, region: Option<usize>, call: &Expr) -> Vec<(Declared, Vec<(Expr, Declared)>)> {
        let Some(((last, object), mut parts)) = call.parts().split_last().zip(self.resolve(region, call)) else {
            return Vec::new();
        };
        let mut named = Vec::from_iter(parts.pop());
        if let Some(object) = parts.pop().filter(|_| named[0].has("GENERIC")) {
            named =
                named[0].specifics.iter().filter_map(|it| self.component(object.region, &object.of, it, 0)).collect();
        }
        let mut callees = Vec::new();
        for own in &named {
            let specific = |name: &String| match own.region {
                Some(home) => (self.chain(Some(home)).find_map(|it| self.regions[it].procedures.get(name)))
                    .map(|&it| self.procedure(&self.regions[it]))
                    .or_else(|| self.find(Some(home), name)),
                None => {
                    self.file(&own.module).get(name).map(|((module, name), entity)| self.imported(module, name, entity))
                }
            };
            for mut callee in
                own.specifics.iter().filter_map(specific).chain(own.specifics.is_empty().then(|| own.clone()))
            {
                let passed = callee.dummies.iter().position(|it| own.passed.is_empty() || it.0 == own.passed);
                let passed = passed.filter(|_| !object.is_empty() && !own.has("NOPASS"));
                let passed = passed.map(|at| Some((Expr::Reference(object.to_vec()), callee.dummies.remove(at).1)));
                let actuals = last.lists.iter().flatten().enumerate();
                let pairs = actuals.map(|(place, it)| Some((it.value.clone(), callee.dummy(place, it)?.clone())));
                let pairs: Option<Vec<_>> = pairs.chain(passed).collect();
                callees.extend(pairs.map(|pairs| (callee, pairs)));
            }
        }
        callees
    }

    fn entry(&mut self, index: usize, name: &str, at: usize) -> &mut Declared {
        let region = &mut self.regions[index];
        let module = if region.is == Is::Unit(UnitKind::Module) { region.name.clone() } else { String::new() };
        let attributes = Vec::from_iter(region.dummies.iter().any(|it| it == name).then(|| "DUMMY".into()));
        let new = Declared { module, attributes, region: Some(index), ..Declared::default() };
        let declared = region.names.entry(name.into()).or_insert(new);
        declared.lines.push(at);
        declared
    }

    fn declare(&mut self, region: usize, at: usize, declaration: &Declaration) {
        let (mut of, mut attributes) = (None, Vec::new());
        for attribute in declaration.attributes.iter().map(|it| squeezed(it)) {
            let word = first_name(&attribute);
            let inside = parenthesised(&attribute[word.len()..]).map_or(String::new(), |it| first_name(&it[1..]));
            match word.as_str() {
                "type" | "class" => of = Some(inside),
                "intent" | "attributes" => attributes.push(inside.to_ascii_uppercase()),
                _ if is_in(TYPES, &word) => of = Some(word),
                _ => attributes.push(word.to_ascii_uppercase()),
            }
        }
        for entity in declaration.entities() {
            let (declared, bounds) = (self.entry(region, &first_name(entity), at), bounds_of(entity).map(squeezed));
            let implied = [
                ("DIMENSION", bounds.is_some()),
                ("INITIALISED", split_outside_brackets(entity, '=').count() > 1),
                ("DEVICE", attributes.iter().any(|it| it == "CONSTANT")),
            ];
            declared
                .attributes
                .extend(implied.iter().filter(|it| it.1).map(|it| it.0.into()).chain(attributes.clone()));
            declared.of = of.clone().unwrap_or(std::mem::take(&mut declared.of));
            declared.bounds = bounds.or(declared.bounds.take());
        }
    }

    /// The region, and those around it.
    pub fn chain(&self, region: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(region, |&it| self.regions[it].parent)
    }

    pub fn units_around(&self, line: usize) -> impl Iterator<Item = &Region> {
        self.chain(self.region_of[line]).map(|it| &self.regions[it]).filter(|it| matches!(it.is, Is::Unit(_)))
    }

    /// It is read when a name is first looked for in it.
    fn file(&self, module: &str) -> Rc<ModuleFile> {
        let read = || Rc::new(Modules::read(&[module.into()], &self.directories).by_name());
        self.files.borrow_mut().entry(module.into()).or_insert_with(read).clone()
    }

    fn used_files(&self) -> impl Iterator<Item = Rc<ModuleFile>> {
        self.regions.iter().flat_map(|it| &it.uses).map(|it| self.file(&it.module))
    }

    /// Whether the file of a module has this [`mark`].
    pub fn is_marked(&self, module: &str, name: &str, what: &str) -> bool {
        self.has_cuda && !module.is_empty() && self.file(module).contains_key(&mark(module, name, what))
    }

    fn imported(&self, module: &str, name: &str, entity: &Entity) -> Declared {
        let marked = |path: String| {
            MARKED_ATTRIBUTES.into_iter().filter(move |it| self.is_marked(module, &path, it)).map(String::from)
        };
        let dummy = |(dummy, words): &(String, Vec<String>)| {
            let attributes = words.iter().cloned().chain(marked(format!("{name}({dummy})"))).collect();
            (dummy.clone(), Declared { attributes, ..Declared::default() })
        };
        Declared {
            of: entity.of.clone(),
            attributes: entity.attributes.iter().cloned().chain(marked(name.into())).collect(),
            module: module.into(),
            dummies: entity.dummies.iter().map(dummy).collect(),
            specifics: entity.specifics.clone(),
            passed: entity.passed.clone(),
            ..Declared::default()
        }
    }

    pub fn procedure(&self, region: &Region) -> Declared {
        let own = |name: &String| region.names.get(name).cloned().unwrap_or_default();
        let dummies = region.dummies.iter().map(|name| (name.clone(), own(name))).collect();
        Declared {
            of: region.result.1.clone().unwrap_or(own(&region.result.0).of),
            attributes: Vec::from_iter(
                ["PROCEDURE"].into_iter().chain(region.is_pure.then_some("PURE")).map(String::from),
            ),
            dummies,
            ..Declared::default()
        }
    }

    pub fn find(&self, region: Option<usize>, name: &str) -> Option<Declared> {
        self.chain(region).find_map(|index| {
            let region = &self.regions[index];
            if let Some(selector) = region.selectors.iter().find(|it| it.keyword.as_deref() == Some(name)) {
                let selected = self.resolve(region.parent, &selector.value).and_then(|mut parts| parts.pop());
                return Some(Declared { lines: Vec::new(), region: None, ..selected.unwrap_or_default() });
            }
            let own = region.names.get(name).filter(|_| region.is != Is::Type).cloned();
            let own = own.or_else(|| Some(self.procedure(&self.regions[*region.procedures.get(name)?])));
            own.or_else(|| region.uses.iter().find_map(|it| self.exported(&it.module, it.remote(name)?, index)))
        })
    }

    /// A module of this file, before the region that uses it.
    fn own_module(&self, module: &str, user: usize) -> Option<usize> {
        let is_it =
            |it: &Region| it.is == Is::Unit(UnitKind::Module) && it.name == module && it.end < self.regions[user].body;
        self.regions[..user].iter().position(is_it)
    }

    fn exported(&self, module: &str, name: &str, user: usize) -> Option<Declared> {
        match self.own_module(module, user) {
            Some(own) => self.find(Some(own), name).filter(|_| self.regions[own].exports(name)),
            None => self.file(module).get(name).map(|((module, name), entity)| self.imported(module, name, entity)),
        }
    }

    /// The definition in this file that a region sees under a type's name.
    fn type_named(&self, region: Option<usize>, name: &str) -> Option<&Region> {
        self.chain(region).find_map(|index| {
            let own = self.regions.iter().find(|it| it.is == Is::Type && it.parent == Some(index) && it.name == name);
            let used = |it: &Use| self.type_named(Some(self.own_module(&it.module, index)?), it.remote(name)?);
            own.or_else(|| self.regions[index].uses.iter().find_map(used))
        })
    }

    /// `region`: where the object is declared, if that is known.
    fn component(&self, region: Option<usize>, of: &str, name: &str, depth: usize) -> Option<Declared> {
        let namesakes =
            Vec::from_iter(self.regions.iter().filter(|it| it.is == Is::Type && it.name == of && region.is_none()));
        let own = if let [only] = namesakes[..] { Some(only) } else { self.type_named(region, of) };
        let (found, parent) = match own {
            Some(own) => {
                let parent = own.names.values().find(|it| it.lines.is_empty()).map(|it| it.of.clone());
                (own.names.get(name).cloned(), parent)
            }
            None => {
                // A module file writes a type's name with a capital.
                let key = of.get(..1)?.to_ascii_uppercase() + &of[1..];
                let file = self.used_files().find(|file| file.contains_key(&key))?;
                let ((module, _), Entity { components, .. }) = &file[&key];
                let found = components.iter().find(|(own, _)| own == name);
                let parent = components.first().filter(|(own, it)| *own == it.of).map(|it| it.0.clone());
                (found.map(|(_, it)| self.imported(module, &format!("{of}%{name}"), it)), parent)
            }
        };
        found.or_else(|| {
            self.component(own.and_then(|it| it.parent), &parent.filter(|_| depth < DEEPEST_NESTING)?, name, depth + 1)
        })
    }

    /// Each part of a reference, if all are known.
    pub fn resolve(&self, region: Option<usize>, expr: &Expr) -> Option<Vec<Declared>> {
        let mut parts = vec![self.find(region, expr.root()?)?];
        for part in &expr.parts()[1..] {
            parts.push(self.component(parts.last()?.region, &parts.last()?.of, &part.name, 0)?);
        }
        Some(parts)
    }

    /// As [`Declared::of`] has it, where the expression shows it.
    pub fn type_of(&self, region: Option<usize>, expr: &Expr) -> Option<String> {
        match expr.bare() {
            Expr::Literal(_) if expr.as_integer().is_some() => Some("integer".into()),
            Expr::Literal(text) => {
                (text.starts_with('.') && text[1..].starts_with(char::is_alphabetic)).then(|| "logical".into())
            }
            Expr::Unary(sign, _) | Expr::Binary(_, sign, _)
                if is_in("< <= > >= == /= .not. .and. .or. .eqv. .neqv.", sign) =>
            {
                Some("logical".into())
            }
            Expr::Unary(_, operand) => self.type_of(region, operand),
            Expr::Binary(left, _, right) => {
                self.type_of(region, left).filter(|it| Some(it) == self.type_of(region, right).as_ref())
            }
            expr => match (self.resolve(region, expr).and_then(|mut parts| parts.pop()), expr.as_call()) {
                (Some(declared), _) => Some(declared.of).filter(|it| !it.is_empty()),
                (None, Some((name, _))) if is_in("present allocated associated any all btest", name) => {
                    Some("logical".into())
                }
                (None, _) => expr
                    .root()
                    .filter(|it| it.starts_with(|first| ('i'..='n').contains(&first)) && expr.as_name().is_some())
                    .map(|_| "integer".into()),
            },
        }
    }

    /// Whether the source sees a function that may be the program's own `==` for logicals.
    pub fn may_compare_logicals(&self) -> bool {
        let fits = |it: Declared| {
            it.of == "logical"
                && it.dummies.len() == 2
                && it.dummies.iter().all(|(_, it)| it.of == "logical" || it.has("LOGICAL"))
        };
        let fits_in = |((module, name), entity): &(Home, Entity)| {
            entity.dummies.len() == 2 && module != "accscope_logicals" && fits(self.imported(module, name, entity))
        };
        self.regions.iter().any(|it| fits(self.procedure(it)))
            || self.used_files().any(|file| file.values().any(fits_in))
    }

    pub fn sees_contiguous_dummy(&self) -> bool {
        let has_one = |(_, it): &(Home, Entity)| it.dummies.iter().flat_map(|it| &it.1).any(|it| it == "CONTIGUOUS");
        self.regions.iter().flat_map(|it| it.names.values()).any(|it| it.has("CONTIGUOUS") && it.has("DUMMY"))
            || self.used_files().any(|file| file.values().any(has_one))
    }

    /// Whether the name of that module is in sight of the region's own `use` statements.
    pub fn sees_module(&self, region: &Region, module: &str) -> bool {
        let is_it =
            |it: &Region, name: &str| it.is == Is::Unit(UnitKind::Module) && it.name == name && it.end < region.body;
        region.uses.iter().any(|used| {
            let passes_on = || match self.regions.iter().find(|it| is_it(it, &used.module)) {
                Some(own) => self.sees_module(own, module),
                None => self.file(&used.module).contains_key(module),
            };
            used.module == module || !used.is_only && passes_on()
        })
    }
}
