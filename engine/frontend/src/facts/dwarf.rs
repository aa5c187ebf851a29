//! The types of an object file, from its debugging information.

#![expect(non_upper_case_globals, reason = "the names are DWARF's own")]

use gimli::{AttributeValue, DwTag, constants::*};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use rustc_hash::FxHashMap;

/// A type with its typedefs and qualifiers worked in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeId {
    pub entry: usize,
    /// One entry describes all the dimensions of an array; this many are subscripted already.
    dimension: usize,
    pub constant: bool,
    pub restrict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer {
        bytes: i64,
        signed: bool,
    },
    /// `bool` or an enumeration.
    Enumeration,
    Real(i64),
    Complex,
    Pointer,
    /// `variable`: its length is known only at run time.
    Array {
        length: Option<i64>,
        variable: bool,
    },
    Record,
    Function,
    Other,
}

pub struct Field<'t> {
    pub name: &'t str,
    pub ty: TypeId,
    pub offset: Option<i64>,
    pub in_union: bool,
    /// It shares its bytes with its neighbours.
    pub is_bit_field: bool,
    pub is_public: bool,
}

struct Entry {
    tag: DwTag,
    name: String,
    of: Option<usize>,
    bytes: Option<i64>,
    encoding: Option<gimli::DwAte>,
    /// A member's offset, or a dimension's upper bound; `Some(None)` if it is not a constant.
    number: Option<Option<i64>>,
    is_declaration: bool,
    is_bit_field: bool,
    is_public: Option<bool>,
    children: Vec<usize>,
}

#[derive(Default)]
pub struct Types {
    entries: FxHashMap<usize, Entry>,
    /// Without template arguments, as GIMPLE names them.
    by_name: FxHashMap<String, Vec<usize>>,
    /// By the symbol of their function, if they have one, and their own name or symbol.
    variables: FxHashMap<(String, String), usize>,
    union_members: rustc_hash::FxHashSet<String>,
}

/// An address in an object file is an offset in a section.
fn address(symbol: &object::Symbol) -> u64 {
    (symbol.section_index().map_or(0, |index| index.0 as u64) << 32) + symbol.address()
}

fn relocated(file: &object::File, name: &str) -> Option<Vec<u8>> {
    let section = file.section_by_name(name)?;
    let mut bytes = section.data().ok()?.to_vec();
    for (at, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
        let value = address(&file.symbol_by_index(symbol).ok()?).wrapping_add_signed(relocation.addend());
        let size = usize::from(relocation.size() / 8);
        bytes.get_mut(at as usize..at as usize + size)?.copy_from_slice(&value.to_le_bytes()[..size]);
    }
    Some(bytes)
}

impl Types {
    pub fn read(object: &[u8]) -> Option<Types> {
        let file = object::File::parse(object).ok()?;
        let sections =
            gimli::DwarfSections::load(|id| Ok::<_, ()>(relocated(&file, id.name()).unwrap_or_default())).ok()?;
        let dwarf = sections.borrow(|bytes| gimli::EndianSlice::new(bytes, gimli::LittleEndian));
        let mut functions = FxHashMap::<_, Vec<_>>::default();
        for symbol in file.symbols().filter(|symbol| symbol.kind() == object::SymbolKind::Text) {
            functions.entry(address(&symbol)).or_default().push(symbol.name().ok()?);
        }
        let Some(header) = dwarf.units().next().ok()? else { return Some(Types::default()) };
        let (unit, mut types) = (dwarf.unit(header).ok()?, Types::default());
        let (mut entries, mut open, mut variables) = (unit.entries(), Vec::<(usize, Option<u64>)>::new(), Vec::new());
        while let Some(entry) = entries.next_dfs().ok()? {
            let text =
                |name| Some(dwarf.attr_string(&unit, entry.attr_value(name)?).ok()?.to_string_lossy().into_owned());
            let link = |name| if let AttributeValue::UnitRef(to) = entry.attr_value(name)? { Some(to.0) } else { None };
            let number = |name| entry.attr_value(name).map(|it| it.udata_value().map(|it| it as i64));
            let (id, tag) = (entry.offset().0, entry.tag());
            open.truncate(entry.depth() as usize);
            let function = match entry.attr_value(DW_AT_low_pc) {
                Some(AttributeValue::Addr(start)) if tag == DW_TAG_subprogram => Some(start),
                _ => open.last().and_then(|(_, function)| *function),
            };
            open.last()
                .and_then(|(parent, _)| types.entries.get_mut(parent))
                .into_iter()
                .for_each(|it| it.children.push(id));
            open.push((id, function));
            let name = text(DW_AT_name).unwrap_or_default();
            match tag {
                DW_TAG_variable => {
                    let origin = link(DW_AT_abstract_origin).or(link(DW_AT_specification));
                    variables.push((function, text(DW_AT_linkage_name), origin.unwrap_or(id)))
                }
                DW_TAG_typedef
                | DW_TAG_base_type
                | DW_TAG_structure_type
                | DW_TAG_class_type
                | DW_TAG_union_type
                | DW_TAG_enumeration_type => {
                    types.by_name.entry(name.split('<').next().unwrap_or_default().into()).or_default().push(id)
                }
                _ => {}
            }
            let encoding = entry.attr_value(DW_AT_encoding);
            let entry = Entry {
                tag,
                name,
                of: link(DW_AT_type),
                bytes: number(DW_AT_byte_size).flatten(),
                encoding: if let Some(AttributeValue::Encoding(encoding)) = encoding { Some(encoding) } else { None },
                number: number(DW_AT_data_member_location).or(number(DW_AT_upper_bound)),
                is_declaration: entry.attr_value(DW_AT_declaration).is_some(),
                is_bit_field: entry.attr_value(DW_AT_bit_size).is_some(),
                is_public: entry
                    .attr_value(DW_AT_accessibility)
                    .map(|it| it == AttributeValue::Accessibility(DW_ACCESS_public)),
                children: Vec::new(),
            };
            types.entries.insert(id, entry);
        }
        let unions = types.entries.values().filter(|it| it.tag == DW_TAG_union_type);
        let members = unions.flat_map(|it| &it.children).filter_map(|id| types.entries.get(id));
        types.union_members = members.filter(|it| it.tag == DW_TAG_member).map(|it| it.name.clone()).collect();
        for (function, symbol, id) in variables {
            let Some(Entry { name, of: Some(ty), .. }) = types.entries.get(&id) else { continue };
            for function in function.and_then(|start| functions.get(&start)).map_or(&[""][..], Vec::as_slice) {
                types.variables.insert((function.to_string(), symbol.clone().unwrap_or(name.clone())), *ty);
            }
        }
        Some(types)
    }

    pub fn is_member_of_a_union(&self, name: &str) -> bool {
        self.union_members.contains(name)
    }

    /// `None` for `void`.
    fn resolve(&self, entry: Option<usize>, mut constant: bool) -> Option<TypeId> {
        let (mut entry, mut restrict) = (entry?, false);
        loop {
            let found = self.entries.get(&entry)?;
            constant |= found.tag == DW_TAG_const_type;
            restrict |= found.tag == DW_TAG_restrict_type;
            match found.tag {
                DW_TAG_typedef | DW_TAG_const_type | DW_TAG_volatile_type | DW_TAG_restrict_type
                | DW_TAG_atomic_type => entry = found.of?,
                _ => return Some(TypeId { entry, dimension: 0, constant, restrict }),
            }
        }
    }

    /// `function` is empty for a variable outside any.
    pub fn of_variable(&self, function: &str, name: &str) -> Option<TypeId> {
        self.resolve(self.variables.get(&(function.into(), name.into())).copied(), false)
    }

    /// Every type of this name, in whatever scope.
    pub fn named(&self, name: &str) -> impl Iterator<Item = TypeId> {
        self.by_name.get(name).into_iter().flatten().filter_map(|&entry| self.resolve(Some(entry), false))
    }

    pub fn name(&self, ty: TypeId) -> &str {
        self.entries[&ty.entry].name.split('<').next().unwrap_or_default()
    }

    fn children(&self, ty: TypeId, tags: &'static [DwTag]) -> impl Iterator<Item = &Entry> {
        self.entries[&ty.entry]
            .children
            .iter()
            .map(|child| &self.entries[child])
            .filter(|child| tags.contains(&child.tag))
    }

    pub fn kind(&self, ty: TypeId) -> Kind {
        let entry = &self.entries[&ty.entry];
        let bytes = entry.bytes.unwrap_or(0);
        match (entry.tag, entry.encoding) {
            (DW_TAG_enumeration_type, _) | (_, Some(DW_ATE_boolean)) => Kind::Enumeration,
            (_, Some(DW_ATE_float)) => Kind::Real(bytes),
            (_, Some(DW_ATE_complex_float)) => Kind::Complex,
            (_, Some(DW_ATE_signed | DW_ATE_signed_char)) => Kind::Integer { bytes, signed: true },
            (_, Some(DW_ATE_unsigned | DW_ATE_unsigned_char | DW_ATE_UTF)) => Kind::Integer { bytes, signed: false },
            (DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type, _) => Kind::Pointer,
            (DW_TAG_array_type, _) => {
                let upper = self.children(ty, &[DW_TAG_subrange_type]).nth(ty.dimension).and_then(|it| it.number);
                Kind::Array {
                    length: upper.flatten().map(|upper| upper.wrapping_add(1)),
                    variable: upper == Some(None),
                }
            }
            (DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type, _) => Kind::Record,
            (DW_TAG_subroutine_type, _) => Kind::Function,
            _ => Kind::Other,
        }
    }

    /// Of an array or a pointer.
    pub fn element(&self, ty: TypeId) -> Option<TypeId> {
        match self.kind(ty) {
            Kind::Array { .. } if self.children(ty, &[DW_TAG_subrange_type]).count() > ty.dimension + 1 => {
                Some(TypeId { dimension: ty.dimension + 1, ..ty })
            }
            Kind::Array { .. } => self.resolve(self.entries[&ty.entry].of, ty.constant),
            Kind::Pointer => self.resolve(self.entries[&ty.entry].of, false),
            _ => None,
        }
    }

    pub fn bytes(&self, ty: TypeId) -> Option<i64> {
        match self.kind(ty) {
            Kind::Array { length, .. } => length?.checked_mul(self.bytes(self.element(ty)?)?),
            _ => self.entries[&ty.entry].bytes,
        }
    }

    /// With those of its bases and its anonymous members, after its own.
    pub fn fields(&self, record: TypeId) -> Vec<Field<'_>> {
        let (mut own, mut inner) = (Vec::new(), Vec::new());
        let in_union = self.entries[&record.entry].tag == DW_TAG_union_type;
        for member in self.children(record, &[DW_TAG_member, DW_TAG_inheritance]).filter(|it| !it.is_declaration) {
            let Some(ty) = self.resolve(member.of, false) else { continue };
            let offset = if in_union { Some(0) } else { member.number.flatten() };
            let is_public = member.is_public.unwrap_or(self.entries[&record.entry].tag != DW_TAG_class_type);
            if !member.name.is_empty() {
                own.push(Field {
                    name: &member.name,
                    ty,
                    offset,
                    in_union,
                    is_bit_field: member.is_bit_field,
                    is_public,
                });
                continue;
            }
            inner.extend(self.fields(ty).into_iter().map(|field| Field {
                offset: offset.zip(field.offset).map(|(outer, inner)| outer + inner),
                in_union: in_union || field.in_union,
                is_public: is_public && field.is_public,
                ..field
            }));
        }
        own.into_iter().chain(inner).collect()
    }

    pub fn field(&self, record: TypeId, name: &str) -> Option<Field<'_>> {
        self.fields(record).into_iter().find(|field| field.name == name)
    }

    fn bases(&self, record: TypeId) -> impl Iterator<Item = TypeId> {
        self.children(record, &[DW_TAG_inheritance]).filter_map(|base| self.resolve(base.of, false))
    }

    /// Whether it is the class of that name, or has it as a base.
    pub fn derives_from(&self, record: TypeId, name: &str) -> bool {
        self.named(name).any(|it| it.entry == record.entry)
            || self.bases(record).any(|base| self.derives_from(base, name))
    }

    pub fn is_closure(&self, record: TypeId) -> bool {
        self.children(record, &[DW_TAG_subprogram]).any(|it| it.name == "~<lambda>")
    }

    /// The names of its member functions and its bases', without template arguments.
    pub fn methods(&self, record: TypeId) -> Vec<&str> {
        let own = self.children(record, &[DW_TAG_subprogram]).filter_map(|it| it.name.split('<').next());
        own.chain(self.bases(record).flat_map(|base| self.methods(base))).collect()
    }
}
