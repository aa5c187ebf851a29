//! The viewer's tabs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    Overview,
    Timeline,
    Replay,
    Regions,
    Variables,
    Source,
    Findings,
    Compare,
    Output,
    Calls,
}

impl Screen {
    /// A search hides the rows that do not match, and does not jump.
    pub fn filters(self) -> bool {
        matches!(self, Screen::Regions | Screen::Variables | Screen::Findings)
    }
}
