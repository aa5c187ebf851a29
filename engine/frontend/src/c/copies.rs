//! Describes C's variables to the lowering, which makes copies of them.

use super::marks::Mark;
use super::operands::{Section, whole_length};
use super::syntax::Syntax;
use super::types::{Base, Layer, Shape, Type};
use super::writer::Writer;
use crate::directive::{Operator, Spelling, Variable};
use crate::facts::Kind;
use crate::ir::{self, Loop, LoopId, VariableId};
use crate::kernel::{self, Class, Data, Estimate, Int, Purpose};
use crate::plan::data::Host;
use crate::{Diagnostic, Fault};
use tree_sitter::Node;

/// A structure with more numbers than this is not taken apart.
const MOST_LEAVES: usize = 256;
const DEEPEST_LEAF: usize = 8;
const LARGEST_SCALAR: i64 = 16;
/// A leaf that only the compiler knows to exist.
pub(super) const IMAGINARY_PART: &str = "accscope_part<1>(@)";

impl kernel::Source for Writer<'_> {
    fn data(
        &self,
        variable: Option<VariableId>,
        written: Option<&Variable>,
        purpose: Purpose,
        within: Option<LoopId>,
    ) -> Result<Vec<Data>, Box<Diagnostic>> {
        let Some(id) = variable else { return Ok(Vec::new()) };
        let (at, origin) =
            (within.map_or(self.at, |id| self.outline.headers[id].node.start_byte()), &self.outline.origins[id]);
        let data = Data {
            variable,
            path: self.outline.region.variables[id].name.clone(),
            written: written.cloned(),
            element_bytes: LARGEST_SCALAR.into(),
            is_sized_at_run_time: origin.ty.has_variable_size(),
            is_reference: origin.ty.reference,
            is_lent: self.outline.addressed.contains(&id),
            ..Data::default()
        };
        let declares =
            |it: &super::header::Header| it.declaration.is_some() && it.variable == id && it.node.start_byte() >= at;
        let described = match purpose {
            _ if self.outline.headers.iter().any(declares) => Ok(None),
            Purpose::Local => Ok(self.local(id, data)),
            Purpose::Scalar if !self.is_outer(id) => Ok(Some(data)),
            Purpose::Scalar => Ok(Some(Data { element_bytes: self.size_of(id, ""), ..data })),
            _ => self.clause(id, data, purpose, at),
        };
        let refusal = |what| Diagnostic::new(Fault::Unsupported, self.program.text.location(at), what).into();
        described.map(Vec::from_iter).map_err(refusal)
    }

    /// GCC would put a gang's variable whose address is taken in memory that the lanes share.
    fn is_on_stack(&self, variable: VariableId) -> bool {
        let is_named = !matches!(self.outline.origins[variable].source, super::outline::Source::Unnamed(_));
        is_named
            && !self.outline.origins[variable].ty.is_read_only
            && self.outline.addressed.contains(&variable)
            && self.outline.region.variables[variable].class != ir::Class::Array
    }

    /// The compiler widens the counters to fit the index.
    fn is_narrow(&self, _: &Loop) -> bool {
        true
    }

    /// The counters are unsigned, so an index that is signed and starts from zero uses half of their range.
    fn leaves_room(&self, subject: &Loop) -> bool {
        let least = if self.outline.headers[subject.id].upward { &subject.first } else { &subject.last };
        let is_natural = least.as_ref().and_then(|it| it.as_constant()).is_some_and(|it| it >= 0);
        self.outline.origins[subject.index].ty.instances.iter().all(|&it| match self.program.types().kind(it) {
            Kind::Integer { bytes: 4.., signed: true } => is_natural,
            Kind::Integer { bytes: 4, .. } => false,
            _ => true,
        })
    }

    fn estimate(&self, subject: &Loop) -> Option<Estimate> {
        self.estimate_count(subject)
    }

    /// One in another file is taken to.
    fn uses_gangs(&self, routine: &str) -> bool {
        let body = self.program.declarations.bodies_of(routine).next();
        body.is_none_or(|body| {
            let mut directives = self.program.directives_in(body.byte_range()).iter().map(|placed| placed.directive);
            directives.any(super::outline::takes_gangs)
        })
    }

    fn allocates(&self) -> bool {
        let allocates = |node: &Node| {
            node.kind() == "new_expression"
                || node.field("function").is_some_and(|it| self.program.code(it).ends_with("alloc"))
        };
        self.statements.iter().flat_map(|it| it.descendants()).any(|node| allocates(&node))
    }

    fn constant(&self, expression: &str) -> Option<i64> {
        self.program.symbols.evaluate(expression, self.at)
    }
}

impl<'a> Writer<'a> {
    /// The declaration and the declarator of a variable of the device code that could live elsewhere.
    fn declarator(&self, id: VariableId) -> Option<(Node<'a>, Node<'a>)> {
        let variable = &self.outline.region.variables[id];
        (variable.class == ir::Class::Array || variable.aliased || self.outline.addressed.contains(&id))
            .then_some(())?;
        self.outline.marks.values().find_map(|(_, mark)| match mark {
            Mark::Arrays(declaration, arrays) => Some((*declaration, arrays.iter().find(|it| it.0 == id)?.1)),
            _ => None,
        })
    }

    /// An expression of the variable's type that the host can take the size of.
    fn on_host_like(&self, id: VariableId) -> Option<String> {
        if self.is_outer(id) {
            return Some(self.outline.origins[id].text.clone());
        }
        let (declaration, declarator) = self.declarator(id)?;
        let written =
            super::syntax::declaration_parts(declaration, declarator).map(|it| self.program.text.flat(it)).join(" ");
        let inner = super::declarations::declared_in(self.program, &self.statements);
        // The host may have another value of it, or none at all.
        let is_hosts = |name: &str| match self.variable_named(name, declarator.start_byte()) {
            Some(id) => {
                self.outline.region.variables[id].class == ir::Class::Scalar
                    && !self.outline.region.variables[id].may_differ
                    && self.outside().holds(id)
            }
            None => !inner.contains(name),
        };
        let is_known = self.is_known_at(&written, declarator.start_byte())
            && super::text::names(&written).all(|word| is_hosts(&written[word]))
            && !["[]", "{"].iter().any(|it| written.contains(it))
            && !super::text::has_word(&written, "auto");
        // The device may never come to a division by zero.
        let divisions = declarator.descendants().into_iter().filter(|it| matches!(it.operator(), "/" | "%"));
        let mut divisors = Vec::from_iter(
            divisions
                .filter_map(|it| Some((it, it.field("right")?)))
                .filter(|_| self.outline.origins[id].ty.has_variable_size()),
        );
        // The text of one may be part of another's.
        divisors.sort_by_key(|(whole, _)| std::cmp::Reverse(whole.byte_range().len()));
        let written = divisors.into_iter().fold(written, |written, (whole, divisor)| {
            let head = self.program.text.flat(whole.start_byte()..divisor.start_byte());
            written.replace(&self.program.code(whole), &format!("{head}(({}) ?: 1)", self.program.code(divisor)))
        });
        is_known.then(|| format!("(*(__typeof__({written}) *)0)"))
    }

    /// The bytes of the variable followed by `subscripts`, such as `[0]`.
    fn size_of(&self, id: VariableId, subscripts: &str) -> Int {
        let origin = &self.outline.origins[id];
        let ty = subscripts.matches('[').fold(origin.ty.clone(), |ty, _| ty.element());
        match (self.on_host_like(id), ty.bytes().filter(|_| matches!(ty.base, Base::Integer(_) | Base::Real(_)))) {
            (Some(like), _) => Int::Host(format!("sizeof({like}{subscripts})")),
            (None, Some(bytes)) => bytes.into(),
            (None, None) => Int::Device(format!("sizeof({}{subscripts})", origin.text)),
        }
    }

    /// How many of `part` there are in `whole`, both given as subscripts.
    fn count_of(&self, id: VariableId, whole: &str, part: &str) -> Int {
        match (self.size_of(id, whole), self.size_of(id, part)) {
            (Int::Host(whole), Int::Host(part)) => Int::Host(format!("{whole} / {part}")),
            (Int::Constant(whole), Int::Constant(part @ 1..)) => (whole / part).into(),
            _ => Int::Device(format!("sizeof({0}{whole}) / sizeof({0}{part})", self.outline.origins[id].text)),
        }
    }

    fn local(&self, id: VariableId, data: Data) -> Option<Data> {
        let (origin, fixed) =
            (&self.outline.origins[id], Data { class: Class::Managed, is_lent: false, ..data.clone() });
        let ty = &origin.ty;
        let Some((_, declarator)) = self.declarator(id) else {
            let first = self.statements.first()?.start_byte();
            let is_before =
                matches!(origin.source, super::outline::Source::Symbol(it) if self.program.symbols.all[it].at <= first);
            let is_named = matches!(origin.source, super::outline::Source::Symbol(_));
            let is_object =
                self.outline.region.variables[id].local && is_named && ty.shape() == Shape::Record && !ty.reference;
            return is_object.then_some(Data { is_parameter: is_before, ..fixed });
        };
        let may_have_constructor = self.program.cpp && matches!(ty.base, Base::Record(_)) && !ty.has_variable_size();
        let is_plain = ty.shape() == Shape::Array && declarator.field("value").is_none() && !may_have_constructor;
        if !is_plain && (ty.is_constant() || !self.is_plain_data(ty)) {
            return Some(fixed);
        }
        Some(Data {
            class: if is_plain { Class::Array } else { Class::Structure },
            element_bytes: self.size_of(id, ""),
            stack_bytes: (!ty.has_variable_size()).then(|| ty.most_bytes.unwrap_or(0) as u64),
            has_value: !is_plain,
            ..data
        })
    }

    /// Its bytes may move: it has no destructor.
    fn is_plain_data(&self, ty: &Type) -> bool {
        if ty.shape() == Shape::Array {
            return self.is_plain_data(&ty.element());
        }
        ty.instances.iter().all(|&it| self.program.types().methods(it).iter().all(|name| !name.starts_with('~')))
    }

    fn is_std_array(&self, ty: &Type) -> bool {
        ty.base == Base::Record("array".into())
            && ty.instances.iter().all(|&it| self.program.types().field(it, "_M_elems").is_some())
    }

    /// An error says what cannot be lowered.
    fn clause(&self, id: VariableId, mut data: Data, purpose: Purpose, at: usize) -> Result<Option<Data>, String> {
        let (origin, written) = (&self.outline.origins[id], data.written.clone());
        let (ty, subscripts) =
            (&origin.ty, written.as_ref().and_then(|it| it.parts.last()).map_or(&[][..], |it| &it.subscripts));
        let operator =
            if let Purpose::LaneReduction(it) | Purpose::GangReduction(it) = purpose { Some(it) } else { None };
        let has_rows = !subscripts.is_empty()
            || whole_length("", ty).is_some()
            || operator.is_some() && ty.shape() == Shape::Pointer;
        if purpose == Purpose::FirstPrivate && !has_rows {
            let copy = Data {
                class: Class::Structure,
                element_bytes: self.size_of(id, ""),
                has_value: true,
                is_lent: false,
                ..data
            };
            return Ok((ty.shape() == Shape::Record && self.is_plain_data(ty)).then_some(copy));
        }
        if let Some(written) = written
            .as_ref()
            .filter(|it| it.name().trim_start_matches("this->") != data.path.trim_start_matches("this->"))
        {
            return Err(match operator {
                Some(_) => format!("a reduction on `{}`, a member of an element", written.text),
                None => format!("a private copy of the member `{}` alone", written.name()),
            });
        }
        if !has_rows {
            (data.element_bytes, data.numbers) =
                (self.size_of(id, ""), operator.and_then(|it| Some(self.leaves(ty, it)?.len())));
            if let (Some(operator), None, false) =
                (operator, data.numbers, self.program.cpp || ty.shape() != Shape::Record)
            {
                let sign = operator.spelled(Spelling::C);
                return Err(format!(
                    "a `{sign}` reduction on `{}`, whose members it cannot combine one by one",
                    data.path
                ));
            }
            if ty.shape() == Shape::Record {
                (data.class, data.stack_bytes) = (Class::Structure, Some(0));
            }
            if operator.is_some() && self.is_std_array(ty) {
                let (like, side) = self
                    .on_host_like(id)
                    .map_or((origin.text.clone(), Int::Device as fn(_) -> _), |it| (it, Int::Host));
                let element = format!("sizeof(typename accscope_element_of<__typeof__({like}) >::type)");
                (data.bounds, data.element_bytes) =
                    (vec![(0.into(), side(format!("sizeof({like}) / {element}")))], side(element));
            }
            return Ok(Some(data));
        }

        let refusal = |what: &str| format!("a private copy of `{}`, {what}", data.path);
        let is_table =
            ty.layers.iter().take(subscripts.len()).skip(1).any(|layer| !matches!(layer, Layer::Array { .. }));
        if is_table && (purpose != Purpose::Private || subscripts.len() > 2) {
            return Err(refusal("a table of row pointers"));
        }
        let Section { start, length } = match subscripts.first() {
            Some(subscript) => Section::new(&origin.text, ty, subscript),
            None => whole_length(&origin.text, ty).map(|length| Section { start: "(0)".into(), length }),
        }
        .ok_or_else(|| refusal("whose length is not given"))?;
        let constant = |code: &str| self.program.symbols.evaluate(code.trim_start_matches("(long)"), at).map(Int::from);
        let is_first = purpose == Purpose::FirstPrivate;
        let value =
            |code: String| if is_first || self.is_known_at(&code, at) { Int::Host(code) } else { Int::Device(code) };
        let start = constant(&start).unwrap_or(if is_first { Int::Host(start) } else { Int::Device(start) });
        data.is_sized_at_run_time |= is_table || !subscripts.is_empty() && constant(&length).is_none();
        let (length, whole) = (constant(&length).unwrap_or(value(length)), self.count_of(id, "", "[0]"));
        // All of an array serves for a section that only the device could measure.
        let is_whole = ty.shape() == Shape::Array && (subscripts.is_empty() || !length.is_hosts() && whole.is_hosts());
        data.bounds = vec![if is_whole { (0.into(), whole) } else { (start, length) }];
        data.stack_bytes =
            ty.most_bytes.filter(|_| ty.shape() == Shape::Array && subscripts.is_empty()).map(|it| it as u64);
        let depth = 1 + ty
            .element()
            .layers
            .iter()
            .take_while(|it| operator.is_some() && matches!(it, Layer::Array { .. }))
            .count();
        (data.class, data.element) = (Class::Array, "[0]".repeat(depth));
        data.bounds.extend((depth > 1).then(|| (0.into(), self.count_of(id, "[0]", &data.element))));
        data.element_bytes = self.size_of(id, &data.element);
        if is_table {
            // The table is followed by its rows.
            let columns = Section::new(&origin.text, &ty.element(), &subscripts[1])
                .ok_or_else(|| refusal("whose rows' length is not given"))?;
            data.element_bytes =
                value(format!("(sizeof(void *) + {} * sizeof({}[0][0]) + 15) / 16 * 16", columns.length, origin.text));
        }
        Ok(Some(data))
    }

    /// The numbers in a value, as expressions with `@` for it. `None` when only its own operators can combine it.
    pub fn leaves(&self, ty: &Type, operator: Operator) -> Option<Vec<String>> {
        self.leaves_within(ty, operator, DEEPEST_LEAF)
    }

    fn leaves_within(&self, ty: &Type, operator: Operator, depth: usize) -> Option<Vec<String>> {
        let inside = |ty: &Type, path: String| {
            let leaves = self.leaves_within(ty, operator, depth.checked_sub(1)?)?;
            Some(leaves.into_iter().map(move |leaf| leaf.replace('@', &format!("@{path}"))))
        };
        let nested: Option<Vec<_>> = match (ty.layers.first(), &ty.base) {
            (Some(Layer::Array { length: Some(length), .. }), _) if *length <= MOST_LEAVES as i64 => {
                (0..*length).map(|index| inside(&ty.element(), format!("[{index}]"))).collect()
            }
            (Some(_), _) => None,
            (None, Base::Complex) => {
                return (operator == Operator::Add).then(|| vec!["(__real__ @)".into(), "(__imag__ @)".into()]);
            }
            (None, Base::Record(_)) if self.is_std_array(ty) && depth == DEEPEST_LEAF => None,
            (None, Base::Record(_)) => {
                let types = self.program.types();
                let names = |&record: &_| {
                    types
                        .fields(record)
                        .into_iter()
                        .map(|it| (it.is_public && !it.in_union).then_some(it.name))
                        .collect::<Option<Vec<_>>>()
                };
                let fields = ty
                    .instances
                    .iter()
                    .map(names)
                    .reduce(|one, other| one.filter(|one| Some(one) == other.as_ref()))??;
                let is_overloaded = ty
                    .instances
                    .iter()
                    .flat_map(|&it| types.methods(it))
                    .any(|name| name.starts_with("operator") && name != "operator=");
                (!is_overloaded || operator == Operator::Add).then_some(())?;
                fields.into_iter().map(|name| inside(&ty.member(types, name), format!(".{name}"))).collect()
            }
            // A template's parameter may turn out to be `std::complex`.
            (None, Base::Unknown) if self.program.cpp && operator == Operator::Add && depth == DEEPEST_LEAF => {
                return Some(vec!["accscope_part<0>(@)".into(), IMAGINARY_PART.into()]);
            }
            (None, _) => return Some(vec!["@".into()]),
        };
        Some(nested?.into_iter().flatten().collect::<Vec<_>>()).filter(|leaves| leaves.len() <= MOST_LEAVES)
    }
}
