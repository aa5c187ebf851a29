//! Findings that have one cause, such as a directive that leaks all of its variables, are shown as one.

use accscope_abi::root;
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
    let is_in_one_call =
        one.location.file == other.location.file && one.stack.len() > 1 && one.stack.get(1..) == other.stack.get(1..);
    match (one.kind, other.kind) {
        // A directive in a time loop.
        (RedundantTransfer, RepeatedAllocation) | (RepeatedAllocation, RedundantTransfer) => is_on_one_line,
        (Portability, Portability) => one.message == other.message || is_on_one_line,
        _ if one.kind != other.kind || gist(one) != gist(other) => false,
        (Leak, Leak) => one.site == other.site || is_on_one_line,
        (Race, Race) => one.site == other.site || is_on_one_line,
        // A routine that uploads or downloads all of a structure's members, a directive for each.
        (RedundantTransfer, RedundantTransfer) if !is_on_one_line => {
            is_in_one_call && root(&one.variable) != one.variable && root(&one.variable) == root(&other.variable)
        }
        // One forgotten `update` or `wait` shows in every region that follows.
        _ => origin == other_origin && (is_on_one_line || origin.is_some() && one.help == other.help),
    }
}

fn may_change_results(kind: FindingKind) -> bool {
    matches!(kind, FindingKind::AmplifiedRounding | FindingKind::LostWrite)
}

/// The first of each group speaks for it. Errors come first, one of each kind before any repeats. Warnings about results
/// follow, and the rest go by the time to be saved.
/// With `keeps_apart`, each finding is a group of its own.
pub(crate) fn groups(findings: &[Finding], keeps_apart: bool) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        match groups.iter_mut().find(|group| !keeps_apart && have_one_cause(group[0], finding)) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let mut kinds = Vec::new();
    groups.sort_by_cached_key(|group| {
        let (kind, severity) = (group[0].kind, group[0].severity());
        let earlier = kinds.iter().filter(|&&it| it == kind && severity == Severity::Error).count();
        kinds.push(kind);
        (
            Reverse(severity),
            !may_change_results(kind),
            earlier,
            Reverse(if severity == Severity::Error { 0 } else { saving_ns(group) }),
        )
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
    let names = Vec::from_iter(
        groups(&all, false).iter().map(|group| String::from_iter(group.iter().map(|it| it.variable.as_str()))),
    );
    assert_eq!(names, ["a", "c", "b", "df", "e"]);
}
