//! Which references may mean the same memory, by the rules of the Fortran standard.
//!
//! | This | May be the same storage as |
//! |---|---|
//! | What a pointer or a pointer component points at | Any `target` of its type, and what other pointers point at |
//! | A scalar or assumed-shape `target` argument that is not `intent(in)` or `contiguous` | The same |
//! | Any other argument | Nothing that is changed through another name |
//! | An associate name | Its selector |
//! | A name that a `use` statement gives | The variable under its other names |
//! | A variable in an `equivalence` | The others of its set |
//! | A variable in a common block | Any variable of another declaration of that block |
//! | What a Cray pointer points at | Anything |

use super::{Resolved, Scope, Shape, Symbol, Type};
use crate::fortran::syntax::Expr;

/// What, besides its own name, may reach a variable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Sharing {
    #[default]
    None,
    /// A pointer may.
    Target,
    /// It may be any target: it is reached through a pointer, or is a `target` argument that may have other names.
    Pointed,
    /// It is whatever a procedure of another file can reach with no argument: targets, modules and common blocks.
    Outside,
    /// It may be anything, as what a Cray pointer points at.
    Anything,
}

/// A variable or a component of one, whatever its subscripts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Storage {
    /// Names the variable, its set of equivalences or its common block, alike in every scope.
    pub(super) base: String,
    pub(super) members: Vec<String>,
    /// For a common block, where it is declared. Another declaration may divide it in another way.
    pub(super) view: String,
    /// How many members lead to the last pointer.
    pointer_depth: usize,
    pub sharing: Sharing,
    pub(super) is_global: bool,
    of: Type,
    /// It is a whole variable that is no array and has no components.
    is_scalar: bool,
    is_array: bool,
}

impl Storage {
    pub fn unknown(sharing: Sharing) -> Storage {
        Storage { sharing, ..Storage::default() }
    }

    pub(super) fn declared(symbol: &Symbol, table: usize) -> Storage {
        let may_have_other_names = symbol.has("DUMMY")
            && !symbol.has_any("DUMMY(IN) VALUE CONTIGUOUS")
            && matches!(symbol.shape, Shape::Scalar | Shape::Described(_) | Shape::AssumedRank);
        let sharing = match symbol.has("TARGET") {
            _ if symbol.has("CRAY-POINTEE") => Sharing::Anything,
            true if may_have_other_names => Sharing::Pointed,
            true => Sharing::Target,
            false => Sharing::None,
        };
        let base = format!("{}:{}", symbol.module.clone().unwrap_or(table.to_string()), symbol.name);
        let (is_global, is_scalar) = (symbol.module.is_some(), symbol.is_scalar() && !symbol.has("DUMMY"));
        Storage { base, sharing, is_global, is_scalar, ..Storage::default() }
    }

    /// One of the two is the other or a part of it, or they lie in one set of equivalences or common block.
    pub fn has_common_base(&self, other: &Storage) -> bool {
        let is_prefix = self.members.iter().zip(&other.members).all(|(own, other)| own == other);
        self.base == other.base && (is_prefix || self.view != other.view)
    }

    pub fn may_overlap(&self, other: &Storage) -> bool {
        self.has_common_base(other) || self.may_point_at(other) || other.may_point_at(self)
    }

    pub fn may_point_at(&self, other: &Storage) -> bool {
        let pointer = |it: &Storage| (it.base.clone(), it.members[..it.pointer_depth].to_vec(), it.sharing);
        match self.sharing {
            Sharing::None | Sharing::Target => false,
            Sharing::Pointed => {
                let fits = self.element().zip(other.element()).is_none_or(|(own, other)| own == other);
                let is_reachable = other.sharing != Sharing::None && !(self.is_array && other.is_scalar);
                fits && is_reachable && pointer(self) != pointer(other)
            }
            Sharing::Outside => other.is_global || other.sharing != Sharing::None,
            Sharing::Anything => true,
        }
    }

    /// A key for the type that a pointer to it must have, where that is one type.
    pub fn element(&self) -> Option<String> {
        match self.of {
            _ if self.sharing == Sharing::Anything => None,
            Type::Integer(kind) => Some(format!("integer({kind})")),
            Type::Real(kind) | Type::Complex(kind) => Some(format!("real({kind})")),
            Type::Logical(kind) => Some(format!("logical({kind})")),
            _ => None,
        }
    }

    /// Whether it is declared by this procedure or a construct in it, and lasts for one call.
    pub fn is_among(&self, own: &[Storage]) -> bool {
        self.sharing <= Sharing::Target && own.iter().any(|it| it.base == self.base)
    }
}

impl Scope<'_> {
    pub fn storage_at(self, expr: &Expr, is_pointer_itself: bool) -> Option<Storage> {
        Some(self.storage_of(&self.resolve(expr)?, is_pointer_itself))
    }

    /// With `is_pointer_itself`, a pointer at the end of the reference is not followed.
    pub fn storage_of(self, data: &Resolved, is_pointer_itself: bool) -> Storage {
        let mut storage = data.parts[0].1.storage.clone();
        if storage.base.is_empty() {
            storage.base = data.parts[0].1.name.clone();
        }
        for (at, (part, symbol)) in data.parts.iter().enumerate() {
            // Equivalenced variables may divide their storage in different ways.
            let is_divided = at > 0 && !data.parts[0].1.has("EQUIVALENCE");
            storage.members.extend((is_divided && !symbol.is_parent()).then(|| part.name.clone()));
            if symbol.has("POINTER") && !(is_pointer_itself && at + 1 == data.parts.len()) {
                (storage.sharing, storage.is_scalar) = (storage.sharing.max(Sharing::Pointed), false);
                (storage.pointer_depth, storage.is_array) = (storage.members.len(), symbol.rank() > 0);
            }
        }
        Storage { of: data.last().of.clone(), ..storage }
    }
}
