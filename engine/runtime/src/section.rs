//! The host bytes that an operand names.

use crate::claimed::Claimed;
use crate::present::Entry;
use accscope_abi::{Action, Modifiers, Operand};
use accscope_trace::NameId;
use std::ops::Range;

/// The host bytes that one operand names, and what to do with them.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub action: Action,
    pub variable: NameId,
    /// `None` for a runtime call's argument.
    pub operand: Option<&'static Operand>,
    pub host: u64,
    pub bytes: u64,
    pub base: u64,
    /// Where the pointer or descriptor that leads here is stored; 0 for none.
    pub slot: u64,
    pub slot_bytes: u64,
    pub shape: Shape,
    /// The pieces of a Fortran section that has gaps. All of it is mapped, and only these are copied.
    pub runs: Vec<(u64, u64)>,
    /// The entry on which a structured construct holds a reference.
    pub held: Option<u64>,
    pub attached: bool,
    /// A table of row pointers that a clause names is mapped but never copied: its rows attach.
    pub is_pointer_table: bool,
    /// What the operand's footprint refers to, and the variables that they came from.
    pub values: Vec<i64>,
    pub sources: Vec<u64>,
    pub doubt: Option<Doubt>,
}

/// An inferred section that may reach outside its array.
#[derive(Clone, Debug)]
pub struct Doubt {
    /// The bytes that cannot. There may be none.
    pub certain: Range<u64>,
    /// The region may write some of the others, and the host needs them then.
    pub is_written: bool,
}

/// What the front end knows of the host variable, for findings. Zero where it does not.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub element: accscope_abi::Element,
    pub element_bytes: u64,
    pub whole: u64,
    pub whole_bytes: u64,
    /// Lower bound and extent, fastest first.
    pub dimensions: Vec<(i64, i64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Structured,
    Dynamic,
}

impl Section {
    pub fn new(action: Action, variable: NameId, host: u64, bytes: u64) -> Section {
        Section { action, variable, host, bytes, base: host, ..Section::default() }
    }

    pub fn is_implicit(&self) -> bool {
        self.operand.is_some_and(|operand| operand.implicit)
    }

    pub fn modifiers(&self) -> Modifiers {
        self.operand.map(|operand| operand.modifiers).unwrap_or_default()
    }

    /// The program has said which bytes it means.
    pub fn is_stated(&self) -> bool {
        !self.is_implicit() && !self.is_inferred()
    }

    pub fn is_inferred(&self) -> bool {
        self.operand.and_then(|operand| operand.footprint.as_ref()).is_some_and(|footprint| footprint.inferred > 0)
    }

    pub fn creates(&self) -> bool {
        self.names_data() && matches!(self.action, Action::Copy | Action::CopyIn | Action::CopyOut | Action::Create)
    }

    pub fn range(&self) -> Range<u64> {
        self.host..self.host + self.bytes
    }

    pub fn certain(&self) -> Range<u64> {
        self.doubt.as_ref().map_or(self.range(), |doubt| doubt.certain.clone())
    }

    pub fn writes_in_doubt(&self) -> bool {
        self.doubt.as_ref().is_some_and(|doubt| doubt.is_written)
    }

    pub fn names_data(&self) -> bool {
        self.host != 0 && self.bytes != 0 && !matches!(self.action, Action::Attach | Action::Detach | Action::Name)
    }

    /// The runs of bytes that a copy moves, without those that another has.
    pub fn pieces(&self, entry: &Entry, moved: &mut Claimed) -> Vec<Range<u64>> {
        let whole = [(self.host, self.bytes)];
        let runs = if self.runs.is_empty() { &whole[..] } else { &self.runs };
        let pieces = runs.iter().flat_map(|&(host, bytes)| entry.between_attachments(host, bytes));
        pieces.flat_map(|(host, bytes)| moved.claim(host..host + bytes)).collect()
    }

    /// Whether a clause names this as a member of an object that has none.
    pub fn is_member_of(&self, object: &Section) -> bool {
        let (Some(member), Some(object)) = (self.operand, object.operand) else { return false };
        !member.implicit && object.implicit && is_below(&member.name, &object.name)
    }
}

pub fn is_below(member: &str, object: &str) -> bool {
    object == "this" || member.strip_prefix(object).is_some_and(|rest| rest.starts_with(['.', '-', '%']))
}
