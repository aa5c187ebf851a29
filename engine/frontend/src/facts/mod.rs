//! What GCC knows of a C or C++ source: its functions' statements, and its types.
//!
//! Nothing here knows of OpenACC or of the user's text. The caller marks that text with `asm` statements, and asks what
//! happens between the marks.

mod dwarf;
mod effects;
mod gimple;
mod library;
mod memory;
mod uses;

pub use dwarf::{Kind, TypeId, Types};
pub use effects::{Effect, Event, Mark, Trace};
pub use gimple::Position;
pub use library::is_arithmetic;
pub use memory::{Hop, Place, Root, Value};

use gimple::{Base, Body, Expression, Name, Operand, Operation, Reference};
use rustc_hash::{FxHashMap, FxHashSet};
use uses::Uses;

/// Besides `-c`, and the two dumps: a build that leaves the program as it is written.
pub const PROBE_FLAGS: [&str; 14] = [
    "-O0",
    "-w",
    "-g2",
    "-gdwarf-5",
    "-gz=none",
    "-gno-split-dwarf",
    "-fno-debug-types-section",
    "-fno-lto",
    "-fno-openmp",
    "-fno-openacc",
    "-fno-sanitize=all",
    "-fmax-errors=0",
    "-fdiagnostics-plain-output",
    "-fno-builtin-memcpy",
];
/// Each is followed by the name of a file.
pub const DUMP_FLAGS: [&str; 2] = ["-fdump-tree-eh-lineno-uid-asmname=", "-fdump-tree-ssa-uid="];

/// What a build with those flags makes.
pub struct Compiled {
    pub dumps: [String; 2],
    pub object: Vec<u8>,
}

pub struct Facts<'a> {
    pub types: Types,
    functions: Vec<Function<'a>>,
    by_number: FxHashMap<i32, usize>,
    by_symbol: FxHashMap<&'a str, usize>,
    /// The functions that hold each marker, several for a template, and where.
    markers: FxHashMap<&'a str, Vec<(usize, usize)>>,
    statics: FxHashMap<Name<'a>, Static>,
}

/// What all the functions do with a static variable.
#[derive(Default)]
pub struct Static {
    pub is_addressed: bool,
    /// Some function may read a value that another, or an earlier call, has left in it.
    pub is_passed_on: bool,
}

pub struct Function<'a> {
    pub symbol: &'a str,
    /// As the source has it, with its scopes.
    name: &'a str,
    body: Body<'a>,
    pub uses: Uses<'a>,
    /// GCC has compiled it, and not only read it in order to inline it.
    pub is_compiled: bool,
    /// Its result must not be copied, so it is built in the caller's place.
    builds_in_place: bool,
}

/// Each function of a dump: its name and symbol, its number and its text.
fn functions(dump: &str) -> impl Iterator<Item = ((&str, &str), i32, &str)> {
    dump.split("\n;; Function ").skip(1).filter_map(|text| {
        let (name, numbers) = text.lines().next()?.split_once(", funcdef_no=")?;
        let number = numbers.split_once("decl_uid=")?.1.split(',').next()?.parse().ok()?;
        Some((name.rsplit_once(" (")?, number, text))
    })
}

impl<'a> Function<'a> {
    pub fn is_static(&self, name: Name) -> bool {
        !name.is_temporary() && !self.body.types.contains_key(&name)
    }

    pub fn is_parameter(&self, name: Name) -> bool {
        self.body.parameters.contains(&name)
    }
}

impl<'a> Facts<'a> {
    pub fn read(compiled: &'a Compiled) -> Option<Facts<'a>> {
        let typed: FxHashMap<_, _> = functions(&compiled.dumps[1]).map(|(_, number, text)| (number, text)).collect();
        let (all, by_number, by_symbol, markers, statics) = Default::default();
        let mut facts =
            Facts { types: Types::read(&compiled.object)?, functions: all, by_number, by_symbol, markers, statics };
        for (index, ((name, symbol), number, text)) in functions(&compiled.dumps[0]).enumerate() {
            let symbol = symbol.trim_start_matches('*');
            let typed = typed.get(&number).copied().unwrap_or_default();
            let body = Body::read(text, typed);
            // By the second dump, code that cannot be reached is gone.
            let reached: FxHashSet<_> = typed.split("(\"#").filter_map(|rest| rest.split('"').next()).collect();
            for (at, statement) in body.statements.iter().enumerate() {
                if let Operation::Marker(word, None) = statement.operation
                    && (typed.is_empty() || reached.contains(word))
                {
                    facts.markers.entry(word).or_default().push((index, at));
                }
            }
            let builds_in_place = ["*<retval>", "<retval>->", "(<retval>"].iter().any(|it| text.contains(it))
                && !text.contains("[value-expr: <retval>]");
            let function = Function {
                symbol,
                name,
                uses: Uses::gather(&body),
                body,
                is_compiled: !typed.is_empty(),
                builds_in_place,
            };
            facts.by_number.insert(number, index);
            facts.by_symbol.insert(symbol, index);
            facts.functions.push(function);
        }
        facts.statics = facts.survey_statics();
        Some(facts)
    }

    pub fn of_static(&self, name: Name<'a>) -> Option<&Static> {
        self.statics.get(&name)
    }

    /// The names of the local variables that get their first values from a constant of the compiler's own.
    pub fn set_from_constant_pool(&self) -> FxHashSet<&'a str> {
        let statements = self.functions.iter().flat_map(|it| &it.body.statements);
        let pooled = statements.filter_map(|it| match &it.operation {
            Operation::Assign(
                target,
                Expression::Copy(Operand::Contents(Reference { base: Base::Target { pointer, .. }, .. })),
            ) => pointer.as_name().filter(|it| it.spelled.starts_with(".LC")).and(target.as_name()),
            _ => None,
        });
        pooled.map(|name| name.spelled).collect()
    }

    pub fn is_function(&self, name: Name) -> bool {
        self.callee(name).is_some()
    }

    fn callee(&self, name: Name) -> Option<&Function<'a>> {
        // A whole object's constructor or destructor is mostly an alias of the one for a base.
        let aliases = [("C1", "C2"), ("D1", "D2"), ("CI1", "CI2")].into_iter().flat_map(|(own, base)| {
            let places = name.spelled.match_indices(own).map(|(at, _)| at).filter(|_| name.spelled.starts_with("_Z"));
            places.map(move |at| [&name.spelled[..at], base, &name.spelled[at + own.len()..]].concat())
        });
        let alias = || aliases.into_iter().find_map(|symbol| self.by_symbol.get(symbol.as_str()));
        self.by_number.get(&name.number).or_else(alias).map(|&index| &self.functions[index])
    }

    /// The types that GIMPLE's `text`, which is no pointer or array, may stand for.
    pub fn types_called(&self, text: &str) -> impl Iterator<Item = TypeId> {
        let mut name = text.rsplit_once("D.").map_or(text, |(name, _)| name);
        while let Some(rest) = ["const ", "volatile ", "atomic ", "struct ", "union ", "register "]
            .iter()
            .find_map(|word| name.strip_prefix(word))
        {
            name = rest;
        }
        self.types.named(name)
    }

    /// Whether GIMPLE's pointer type may be one to `target`, signs and qualifiers aside.
    pub fn points_to(&self, pointer: &str, target: TypeId) -> bool {
        let types = &self.types;
        let is_alike = |one: TypeId, other: TypeId| {
            std::mem::discriminant(&types.kind(one)) == std::mem::discriminant(&types.kind(other))
                && types.bytes(one) == types.bytes(other)
        };
        let (Some(mut text), mut target) = (gimple::pointee(pointer), target) else {
            return self.types_called(pointer).filter_map(|it| types.element(it)).any(|it| is_alike(it, target));
        };
        while let Some((element, _)) = text.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
            let (Kind::Array { .. }, Some(inner)) = (types.kind(target), types.element(target)) else { return false };
            (text, target) = (element, inner);
        }
        match gimple::pointee(text) {
            Some(_) => types.kind(target) == Kind::Pointer,
            None => self.types_called(text).any(|it| is_alike(it, target)),
        }
    }

    /// `Other` where types of that name disagree.
    pub fn kind_of(&self, text: &str) -> Kind {
        match text {
            "sizetype" | "unsigned long" => return Kind::Integer { bytes: 8, signed: false },
            "ssizetype" | "signed long" => return Kind::Integer { bytes: 8, signed: true },
            _ if gimple::pointee(text).is_some() => return Kind::Pointer,
            _ if text.contains('[') => return Kind::Other,
            _ => {}
        }
        let mut kinds = self.types_called(text).map(|ty| self.types.kind(ty));
        kinds.next().filter(|&first| kinds.all(|kind| kind == first)).unwrap_or(Kind::Other)
    }

    /// Whether the program has, in memory, static variables of this name that are all constant from before it starts.
    pub fn is_stored_constant(&self, name: &str) -> bool {
        let is_it = |symbol: &str| {
            symbol == name || symbol.starts_with("_Z") && symbol.contains(&format!("{}{name}", name.len()))
        };
        let is_constant = |symbol: &str| {
            let mut ty = self.types.of_variable("", symbol).or(self.types.of_variable("", name));
            while let Some(array) = ty.filter(|&ty| matches!(self.types.kind(ty), Kind::Array { .. })) {
                ty = self.types.element(array);
            }
            ty.is_some_and(|ty| ty.constant && !matches!(self.types.kind(ty), Kind::Pointer | Kind::Real(9..)))
        };
        let uses = self.functions.iter().flat_map(|it| {
            it.uses.names().filter(|own| it.is_static(*own) && is_it(own.spelled)).map(move |own| (it, own))
        });
        let mut uses = uses.peekable();
        // GCC may have worked out every element that is read, but it still wants a table declared.
        let kind = self.types.of_variable("", name).map(|ty| self.types.kind(ty));
        (uses.peek().is_some() || matches!(kind, Some(Kind::Array { .. } | Kind::Record)) && is_constant(name))
            && uses.all(|(function, own)| {
                is_constant(own.spelled)
                    && (function.uses.is_steady(own) || !function.symbol.contains("__static_initialization"))
            })
    }
}
