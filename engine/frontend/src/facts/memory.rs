//! Places in memory, and what is known to be in them, as the code that [`super::effects`] follows leaves it.

use super::dwarf::Types;
use super::gimple::Name;
use crate::polynomial::Polynomial;
use rustc_hash::FxHashMap;

/// A pointer with more possible targets than this has an unknown one.
const MOST_TARGETS: usize = 8;
const LONGEST_PATH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place<'a> {
    pub root: Root<'a>,
    pub path: Vec<Hop<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root<'a> {
    Static(Name<'a>),
    /// `depth` counts the calls from the marked function.
    Automatic {
        name: Name<'a>,
        depth: usize,
    },
    /// What the statement at this place in the marked function allocates.
    Allocated(usize),
    /// No place, but a number that is worked out from others.
    Derived(usize),
    Constant,
    Unknown,
}

/// Polynomials are in the trace's symbols; `None` is any value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hop<'a> {
    Field(Name<'a>),
    Index(Option<Polynomial>),
    /// To the target that the pointer stored here had when the marked code began.
    Follow,
    /// So many bytes on, as a pointer of this type moves.
    Offset(Option<Polynomial>, &'a str),
    /// Some of its bytes.
    Piece,
    /// Anywhere in the array or object that it is part of.
    Anywhere,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Integer(Polynomial),
    /// To one of the places. `by_name`: the address was taken just now, in the marked code's own text.
    Pointer {
        targets: Vec<Place<'a>>,
        by_name: bool,
    },
    /// A structure that holds what this place did at first.
    Copy(Place<'a>),
    Unknown,
}

impl<'a> Place<'a> {
    pub fn at(root: Root<'a>) -> Place<'a> {
        Place { root, path: Vec::new() }
    }

    pub fn then(mut self, hop: Hop<'a>) -> Place<'a> {
        match (self.path.last_mut(), hop) {
            (Some(Hop::Offset(bytes, view)), Hop::Offset(more, other)) if *view == other => {
                *bytes = bytes.as_ref().zip(more).and_then(|(bytes, more)| bytes.plus(&more))
            }
            (_, hop) => self.path.push(hop),
        }
        self
    }

    /// The same for every way of writing it, if it is one fixed place.
    pub fn key(&self) -> Option<Place<'a>> {
        let is_fixed = |hop: &Hop| match hop {
            Hop::Index(at) | Hop::Offset(at, _) => at.as_ref().is_some_and(|it| it.as_constant().is_some()),
            Hop::Field(_) | Hop::Follow => true,
            Hop::Piece | Hop::Anywhere => false,
        };
        let path = self.path.iter().filter(|hop| !hop.stays()).cloned().collect();
        (self.path.iter().all(is_fixed) && !matches!(self.root, Root::Unknown | Root::Constant))
            .then_some(Place { root: self.root, path })
    }

    /// The rest of the path, if this lies in the place that `key` names.
    pub fn after(&self, key: &Place) -> Option<&[Hop<'a>]> {
        let mut rest = &self.path[..];
        for hop in key.path.iter().take_while(|_| self.root == key.root) {
            let skipped = rest.iter().take_while(|hop| hop.stays()).count();
            rest = rest[skipped..].split_first().filter(|(own, _)| *own == hop)?.1;
        }
        (self.root == key.root).then_some(rest)
    }

    /// Whether two keys may share bytes, although neither lies in the other: `c[1]` is also `*(c + 4 bytes)`.
    pub fn clashes(&self, other: &Place<'a>, types: &Types) -> bool {
        let is_in_union = |field: Name| types.is_member_of_a_union(field.spelled);
        let common = self.path.iter().zip(&other.path).take_while(|(one, other)| one == other).count();
        let ([one, own_rest @ ..], [two, other_rest @ ..]) = (&self.path[common..], &other.path[common..]) else {
            return false;
        };
        let are_apart = match (one, two) {
            (Hop::Field(one), Hop::Field(two)) => !is_in_union(*one) || !is_in_union(*two),
            (Hop::Index(_), Hop::Index(_)) => true,
            (Hop::Offset(_, view), Hop::Offset(_, same)) => view == same,
            _ => false,
        };
        let may_stray = own_rest.iter().chain(other_rest).any(Hop::moves);
        self.root == other.root && self.is_in_variable() && other.is_in_variable() && (!are_apart || may_stray)
    }

    /// Whether it is in a variable itself, where no other pointer's target can be without our seeing its address go.
    pub fn is_in_variable(&self) -> bool {
        matches!(self.root, Root::Automatic { .. }) && !self.path.contains(&Hop::Follow)
    }

    /// Drops what it knows of the numbers for which `is_gone` holds.
    fn forget(&mut self, is_gone: &dyn Fn(&Polynomial) -> bool) {
        for hop in &mut self.path {
            if let Hop::Index(at) | Hop::Offset(at, _) = hop {
                at.take_if(|at| is_gone(at));
            }
        }
    }

    /// A place that covers both, if they differ only in their numbers.
    fn merged(&self, other: &Place<'a>) -> Option<Place<'a>> {
        let merge = |(one, other): (&Hop<'a>, &Hop<'a>)| match (one, other) {
            _ if one == other => Some(one.clone()),
            (Hop::Index(_), Hop::Index(_)) => Some(Hop::Index(None)),
            (Hop::Offset(_, view), Hop::Offset(_, same)) if view == same => Some(Hop::Offset(None, view)),
            _ => None,
        };
        (self.root == other.root && self.path.len() == other.path.len()).then_some(())?;
        Some(Place { root: self.root, path: self.path.iter().zip(&other.path).map(merge).collect::<Option<_>>()? })
    }
}

impl Hop<'_> {
    /// It may lead out of the part that the path had reached.
    pub fn moves(&self) -> bool {
        matches!(self, Hop::Offset(..) | Hop::Anywhere) && !self.stays()
    }

    fn stays(&self) -> bool {
        matches!(self, Hop::Offset(Some(bytes), _) if bytes.is_zero())
    }
}

impl<'a> Value<'a> {
    pub fn pointer(target: Place<'a>, by_name: bool) -> Value<'a> {
        Value::Pointer { targets: vec![target], by_name }
    }

    pub fn targets(&self) -> &[Place<'a>] {
        if let Value::Pointer { targets, .. } = self { targets } else { &[] }
    }

    /// One that covers both. Addresses that it no longer tells go to `lost`.
    pub fn joined(&self, other: &Value<'a>, lost: &mut Vec<Place<'a>>) -> Value<'a> {
        if let (Value::Pointer { targets, by_name }, Value::Pointer { targets: others, by_name: too }) = (self, other) {
            let mut targets = targets.clone();
            for other in others {
                match targets.iter_mut().find_map(|own| Some((own.merged(other)?, own))) {
                    Some((both, own)) => *own = both,
                    None => targets.push(other.clone()),
                }
            }
            if targets.len() <= MOST_TARGETS && targets.iter().all(|it| it.path.len() <= LONGEST_PATH) {
                return Value::Pointer { targets, by_name: *by_name && *too };
            }
        } else if self == other {
            return self.clone();
        }
        lost.extend(self.targets().iter().chain(other.targets()).cloned());
        Value::Unknown
    }
}

/// The pointers that the code has stored, and the numbers in variables that only the compiler or a callee can name.
#[derive(Clone, Default, PartialEq)]
pub struct Memory<'a>(pub FxHashMap<Place<'a>, Value<'a>>);

impl<'a> Memory<'a> {
    /// What was stored at `place` or in a structure around it. `None` if it holds what it did at first.
    pub fn get(&self, place: &Place<'a>) -> Option<Value<'a>> {
        let own = place.path.iter().rposition(|hop| *hop == Hop::Follow).map_or(0, |at| at + 1);
        (own..=place.path.len()).rev().find_map(|length| {
            let (around, rest) =
                (Place { root: place.root, path: place.path[..length].to_vec() }, &place.path[length..]);
            Some(match self.0.get(&around.key()?)? {
                value if rest.iter().all(Hop::stays) => value.clone(),
                Value::Copy(source) => Value::Copy(rest.iter().cloned().fold(source.clone(), Place::then)),
                _ => Value::Unknown,
            })
        })
    }

    /// What was stored in parts of the place that `key` names, each with the path to it.
    pub fn inside(&self, key: &Place<'a>) -> Vec<(Vec<Hop<'a>>, Value<'a>)> {
        let parts = self.0.iter().filter_map(|(place, value)| Some((place.after(key)?, value)));
        parts
            .filter(|(rest, _)| !rest.contains(&Hop::Follow))
            .map(|(rest, value)| (rest.to_vec(), value.clone()))
            .collect()
    }

    pub fn clear(&mut self, key: &Place<'a>) {
        self.0.retain(|place, _| place.after(key).is_none_or(|rest| rest.contains(&Hop::Follow)));
    }

    /// For when a symbol gets a new value.
    pub fn forget(&mut self, symbol: usize) {
        let is_gone = |number: &Polynomial| number.variables().any(|id| id == symbol);
        for value in self.0.values_mut() {
            match value {
                Value::Integer(number) if is_gone(number) => *value = Value::Unknown,
                Value::Pointer { targets, .. } => targets.iter_mut().for_each(|target| target.forget(&is_gone)),
                Value::Copy(source) => source.forget(&is_gone),
                _ => {}
            }
        }
    }

    /// Makes it cover `other` too, and says whether that changed it.
    pub fn join(&mut self, other: &Memory<'a>, lost: &mut Vec<Place<'a>>) -> bool {
        let mut joined = Memory::default();
        for place in self.0.keys().chain(other.0.keys().filter(|place| !self.0.contains_key(place))) {
            let values = [self.get(place), other.get(place)].map(|it| it.unwrap_or_else(|| Value::Copy(place.clone())));
            let is_pointer = values.iter().any(|it| matches!(it, Value::Pointer { .. }));
            let [one, other] = values.map(|value| match value {
                Value::Copy(source) if is_pointer => Value::pointer(source.then(Hop::Follow), true),
                value => value,
            });
            joined.0.insert(place.clone(), one.joined(&other, lost));
        }
        std::mem::replace(self, joined) != *self
    }
}
