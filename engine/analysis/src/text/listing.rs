//! Which findings a report shows, and at what length. No cause of an error is left out for lack of room.

use super::{TextOptions, counted, hanging, printable, top};
use crate::Report;
use accscope_trace::{Finding, Severity};

/// Findings with one cause, and the report that has their sources.
pub(super) type Group<'a> = (&'a Report, Vec<&'a Finding>);

/// What a list may take.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub noun: &'static str,
    /// But for errors.
    pub groups: usize,
    /// Past these, findings are shown without their source.
    pub lines: usize,
}

impl Room {
    pub const FOR_DEFECTS: Room = Room { noun: "finding", groups: 10, lines: 140 };
    pub const FOR_NOTES: Room = Room { noun: "note", groups: 5, lines: 60 };
}

fn brief(group: &[&Finding], width: usize) -> String {
    let finding = group[0];
    let mut text =
        hanging(&format!("{}[{}]: ", finding.severity().name(), finding.kind.name()), &finding.message, width);
    let others =
        (group.len() > 1).then(|| format!(", and {} with the same cause", counted(group.len() as u64 - 1, "other")));
    if !finding.location.file.is_empty() {
        text += &format!("  --> {}{}\n", printable(&finding.location.to_string()), others.unwrap_or_default());
    }
    if !finding.help.is_empty() {
        text += &hanging("   = help: ", &finding.help, width);
    }
    text
}

/// Errors come first among the groups.
pub(super) fn list(groups: &[Group], room: Room, options: &TextOptions) -> String {
    let errors = groups.iter().filter(|(_, group)| group[0].severity() == Severity::Error).count();
    let (shown, rest) = top(groups, options.limit(room.groups).max(errors), room.noun);
    let mut lines = 0;
    let texts = groups[..shown].iter().enumerate().map(|(index, (report, group))| {
        let full = report.render_group(group, options);
        lines += full.lines().count() + 1;
        if index == 0 || options.all || lines <= room.lines { full } else { brief(group, options.width) }
    });
    Vec::from_iter(texts.chain((!rest.is_empty()).then_some(rest))).join("\n")
}
