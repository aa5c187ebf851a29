//! What the source's lines say, so that findings can name memory that has no name at run time.

use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// Of one source file's device code, and of its host statements that are continued.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileNames {
    /// In the order written.
    pub mentions: Vec<Mention>,
    pub allocations: Vec<Allocation>,
    pub atomics: Vec<Atomic>,
}

/// A variable, an element or a member in a statement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mention {
    /// Without subscripts: `pond%depth`, `grid->rows`.
    pub name: String,
    /// The line that the compiler gives its instructions.
    pub statement: u32,
    /// Where it stands. The column counts from 1, and a macro before it may shift it.
    pub line: u32,
    pub column: u32,
    pub role: Role,
    pub indexing: Indexing,
    pub sharing: Sharing,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Read,
    Written,
    /// Combined with other values, by the operator that a `reduction` clause would have.
    Reduced(String),
    /// As in `k = n++`, which wants the old value too.
    Captured,
    /// Set from its own old value in another way.
    Updated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Indexing {
    #[default]
    None,
    /// A subscript or a pointer leads to it, as in `grid->size`, or it is a whole array.
    Within,
    /// Its last part has a subscript, or is followed as a pointer.
    Last,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    #[default]
    Outer,
    /// Declared in device code, or named in a `private` or `firstprivate` clause.
    Private,
    /// Named in a `deviceptr` clause.
    DevicePointer,
}

/// An array that device code may take from the heap, by a call on one of these lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub name: String,
    pub lines: RangeInclusive<u32>,
}

/// GCC turns some atomics into plain loads and stores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Atomic {
    /// From the directive to its last statement.
    pub lines: RangeInclusive<u32>,
    pub captures: bool,
    /// It does not use the old value.
    pub only_writes: bool,
}

/// The first name in `grid->rows`.
pub fn root(name: &str) -> &str {
    name.split(['%', '.', '-']).next().unwrap_or(name)
}

impl Mention {
    pub fn may_be(&self, writes: bool) -> bool {
        self.role != if writes { Role::Read } else { Role::Written }
    }

    /// Whether it tells more than that a shared scalar is read on its statement's first line.
    pub fn is_telling(&self) -> bool {
        self.role != Role::Read
            || self.sharing == Sharing::Private
            || self.indexing != Indexing::None
            || self.line != self.statement
            || root(&self.name) != self.name
    }
}

impl FileNames {
    /// The arrays that a call on this line may allocate. Those that are written on it come before a procedure's others.
    pub fn allocated_at(&self, line: u32) -> impl Iterator<Item = &Allocation> {
        let length = |it: &Allocation| it.lines.end() - it.lines.start();
        let around = move || self.allocations.iter().filter(move |it| it.lines.contains(&line));
        let shortest = around().map(length).min();
        around().filter(move |it| Some(length(it)) == shortest)
    }
}
