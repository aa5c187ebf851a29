//! Turns findings into edits of the user's source, and proves them by experiment.
//!
//! [`candidates`] proposes edits from a finding and the shape of the source. They are guesses: [`find_patch`] has each one
//! built and run, and keeps it only if the finding is gone, no error is new, and the output is right. Nothing here
//! builds a program or touches a file.

mod candidates;
mod edit;
mod output;
mod search;
mod source;

pub use candidates::candidates;
pub use edit::{Change, Edit, Files};
pub use output::Output;
pub use search::{Bench, Patched, Repair, Trial, find_patch};

use accscope_analysis::Report;
use accscope_trace::Finding;

/// The likeliest edit for a finding, which no run has proven.
pub struct Suggestion {
    pub summary: String,
    pub hunks: Vec<Hunk>,
}

/// Whole lines that others replace. Either side may be empty.
pub struct Hunk {
    pub file: String,
    /// From 1.
    pub line: u32,
    pub old: String,
    pub new: String,
}

/// From the sources that the trace holds.
pub fn suggest(report: &Report, finding: &Finding) -> Option<Suggestion> {
    let files = Files::from_iter(report.sources.iter().map(|it| (it.path.clone(), it.text.clone())));
    let change = candidates(&files, report, finding).into_iter().next()?;
    let mut hunks = Vec::new();
    for (file, text) in change.applied_to(&files).iter().filter(|(file, text)| files[*file] != **text) {
        let diff = similar::TextDiff::from_lines(&files[file], text);
        hunks.extend(diff.ops().iter().filter(|it| it.tag() != similar::DiffTag::Equal).map(|it| Hunk {
            file: file.clone(),
            line: it.old_range().start as u32 + 1,
            old: diff.old_slices()[it.old_range()].concat(),
            new: diff.new_slices()[it.new_range()].concat(),
        }));
    }
    Some(Suggestion { summary: change.summary, hunks })
}
