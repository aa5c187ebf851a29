//! Operands of one directive that share host bytes. They get one device copy, and each byte crosses the bus once.

use crate::present::{Lookup, PresentTable};
use crate::section::Section;
use accscope_device::DeviceAddress;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

const STRICTEST_ALIGNMENT: u64 = 16;

pub fn hull(one: Range<u64>, other: Range<u64>) -> Range<u64> {
    one.start.min(other.start)..one.end.max(other.end)
}

pub fn common(one: &Range<u64>, other: &Range<u64>) -> Option<Range<u64>> {
    Some(one.start.max(other.start)..one.end.min(other.end)).filter(|range| !range.is_empty())
}

/// Sections that are absent, and the bytes of the one entry that they need.
pub struct Group {
    pub range: Range<u64>,
    /// The first is the one that the entry is named after.
    pub members: Vec<usize>,
    /// Its place, if it shares a device block with other groups or lies in a device global.
    pub device: Option<DeviceAddress>,
}

/// Two clauses that each name a whole stretch may not overlap in part: that is the program's mistake. Sections with
/// gaps may interleave, and what no clause names is as it happens to lie.
pub fn groups(sections: &[Section], present: &PresentTable) -> Vec<Group> {
    let is_absent = |it: &Section| it.creates() && present.lookup(it.host, it.bytes) == Lookup::Absent;
    let is_lenient = |at: &usize| !sections[*at].is_stated() || !sections[*at].runs.is_empty();
    let mut absent: Vec<_> = (0..sections.len()).filter(|&at| is_absent(&sections[at])).collect();
    // Equal pointers get one device address, however far apart their subscripts keep.
    let mut by_base = FxHashMap::default();
    for section in absent.iter().map(|&at| &sections[at]).filter(|it| it.is_inferred()) {
        by_base
            .entry(section.base)
            .and_modify(|all: &mut Range<u64>| *all = hull(all.clone(), section.range()))
            .or_insert(section.range());
    }
    by_base.retain(|_, all| present.lookup(all.start, all.end - all.start) == Lookup::Absent);
    let needed = |it: &Section| by_base.get(&it.base).filter(|_| it.is_inferred()).cloned().unwrap_or(it.range());
    absent.sort_by_key(|&at| (needed(&sections[at]).start, Reverse(sections[at].bytes), !sections[at].is_stated()));
    let mut groups: Vec<Group> = Vec::new();
    for at in absent {
        let range = needed(&sections[at]);
        let mut group = Group { range: range.clone(), members: vec![at], device: None };
        let joins = |last: &mut Group| {
            range.start < last.range.end
                && (range.end <= last.range.end || is_lenient(&at) || last.members.iter().any(is_lenient))
        };
        if let Some(last) = groups.pop_if(joins) {
            group = join(last, group);
            // A device block is aligned at its start, and a neighbour that a doubtful extent takes in must stay aligned.
            let alignment =
                1 << (range.start | sections[at].shape.element_bytes | STRICTEST_ALIGNMENT).trailing_zeros();
            let start = group.range.start / alignment * alignment;
            let has_doubt = || group.members.iter().any(|&at| sections[at].doubt.is_some());
            if start < group.range.start
                && has_doubt()
                && present.lookup(start, group.range.start - start) == Lookup::Absent
            {
                group.range.start = start;
                while let Some(last) = groups.pop_if(|last| last.range.end > group.range.start) {
                    group = join(last, group);
                }
            }
        }
        groups.push(group);
    }
    groups
}

/// A kernel reaches an object's members from one address, so those that have entries of their own must lie on the device
/// as they do on the host. Returns the bytes that each object's groups span, and the groups, where there are several.
pub fn spread_objects(sections: &[Section], groups: &[Group]) -> Vec<(Range<u64>, Vec<usize>)> {
    let mut objects = BTreeMap::<_, (Range<u64>, Vec<usize>)>::new();
    for (at, group) in groups.iter().enumerate().filter(|(_, group)| group.device.is_none()) {
        let Some(object) = sections[group.members[0]].operand.and_then(|it| it.object.as_ref()) else { continue };
        let aligned = group.range.start / STRICTEST_ALIGNMENT * STRICTEST_ALIGNMENT..group.range.end;
        let (span, members) = objects.entry(object).or_insert((aligned.clone(), Vec::new()));
        *span = hull(span.clone(), aligned);
        members.push(at);
    }
    objects.into_values().filter(|(_, members)| members.len() > 1).collect()
}

fn join(mut lower: Group, higher: Group) -> Group {
    lower.members.extend(higher.members);
    Group { range: hull(lower.range.clone(), higher.range), ..lower }
}
