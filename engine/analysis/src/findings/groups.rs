//! Findings that have one cause, such as a directive that leaks all of its variables, are shown as one.

use accscope_trace::{Finding, FindingKind, Severity};
use std::cmp::Reverse;

/// The help without the variable that it is about.
fn gist(finding: &Finding) -> String {
    finding.help.split('(').next().unwrap_or_default().replace(&format!("`{}`", finding.variable), "")
}

fn have_one_cause(one: &Finding, other: &Finding) -> bool {
    use FindingKind::*;
    let [origin, other_origin] = [one, other].map(|it| it.steps.first().map(|step| &step.location));
    let is_on_one_line = one.location == other.location;
    match (one.kind, other.kind) {
        // A directive in a time loop.
        (RedundantTransfer, RepeatedAllocation) | (RepeatedAllocation, RedundantTransfer) => is_on_one_line,
        (Portability, Portability) => one.message == other.message || is_on_one_line,
        _ if one.kind != other.kind || gist(one) != gist(other) => false,
        (Leak, Leak) => one.site == other.site || is_on_one_line,
        (Race, Race) => one.site == other.site && one.help == other.help || is_on_one_line,
        _ => is_on_one_line && origin == other_origin,
    }
}

/// The first of each group speaks for it. Errors come first, one of each kind before any repeats; the rest go by the
/// time to be saved.
pub(crate) fn groups(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        match groups.iter_mut().find(|group| have_one_cause(group[0], finding)) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let mut kinds = Vec::new();
    groups.sort_by_cached_key(|group| {
        let (kind, severity) = (group[0].kind, group[0].severity());
        let earlier = kinds.iter().filter(|&&it| it == kind && severity == Severity::Error).count();
        kinds.push(kind);
        (Reverse(severity), earlier, Reverse(if severity == Severity::Error { 0 } else { saving_ns(group) }))
    });
    groups
}

/// A repeated allocation's saving has its uploads in it already.
pub(crate) fn saving_ns(group: &[&Finding]) -> u64 {
    let sum = |is_allocation| {
        let own = group.iter().filter(|it| (it.kind == FindingKind::RepeatedAllocation) == is_allocation);
        own.fold(0, |sum: u64, it| sum.saturating_add(it.wasted_ns))
    };
    sum(true).max(sum(false))
}

#[test]
fn one_directives_leaks_are_one_group_and_each_kind_of_error_comes_early() {
    use FindingKind::*;
    let finding = |(kind, line, variable): (FindingKind, u32, &str)| Finding {
        kind,
        variable: variable.into(),
        location: accscope_trace::Location { file: "a.c".into(), line },
        site: Some(accscope_trace::SiteId(line)),
        ..Finding::default()
    };
    let all = [(Race, 1, "a"), (Race, 2, "b"), (StaleHostRead, 3, "c"), (Leak, 4, "d"), (Leak, 5, "e"), (Leak, 4, "f")]
        .map(finding);
    let names =
        Vec::from_iter(groups(&all).iter().map(|group| String::from_iter(group.iter().map(|it| it.variable.as_str()))));
    assert_eq!(names, ["a", "c", "b", "df", "e"]);
}
