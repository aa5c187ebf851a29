//! Where in a launch a group of lanes stands.

/// Which threads a group holds.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub gang: u32,
    pub gangs: u32,
    /// Of lane 0.
    pub worker: u32,
    /// Of lane 0, counting `%tid.x` fastest.
    pub first_thread: u32,
    /// Its `%tid.x`.
    pub first_lane: u32,
    pub lanes: u32,
}
