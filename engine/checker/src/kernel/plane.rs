//! The kinds of access whose bytes are kept apart.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plane {
    Written,
    /// Without reads of what the same gang had written.
    Read,
    Atomic,
    /// Written, but of no concern to other gangs.
    Aside,
}

impl Plane {
    /// Those that other gangs can meet.
    pub const SHARED: [Plane; 3] = [Plane::Written, Plane::Read, Plane::Atomic];
}

pub const PLANES: usize = 4;
