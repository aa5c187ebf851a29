//! Folds repeats of a finding, and hands out those that the trace should get.

use accscope_trace::{Finding, FindingKind, Location};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Findings {
    /// Each with the count at which it was last handed out.
    all: Vec<(Finding, u64)>,
    by_identity: BTreeMap<(FindingKind, String, Location), usize>,
    due: Vec<usize>,
}

fn identity(finding: &Finding) -> (FindingKind, String, Location) {
    (finding.kind, finding.variable.clone(), finding.location.clone())
}

impl Findings {
    /// The finding that this one would be folded into.
    pub fn like(&mut self, finding: &Finding) -> Option<&mut Finding> {
        self.by_identity.get(&identity(finding)).map(|&index| &mut self.all[index].0)
    }

    pub fn add(&mut self, finding: Finding) {
        let index = *self.by_identity.entry(identity(&finding)).or_insert(self.all.len());
        match self.all.get_mut(index) {
            Some((known, _)) => {
                known.count += finding.count;
                known.wasted_bytes += finding.wasted_bytes;
            }
            None => self.all.push((finding, 0)),
        }
        // Often enough that a killed program's trace has the count within a factor of two.
        let (finding, handed_out) = &mut self.all[index];
        if finding.count >= 2 * *handed_out {
            *handed_out = finding.count;
            self.due.push(index);
        }
    }

    pub fn make_all_due(&mut self) {
        let changed = self.all.iter().enumerate().filter(|(_, (finding, handed_out))| finding.count != *handed_out);
        self.due.extend(changed.map(|(index, _)| index));
    }

    pub fn take_due(&mut self) -> Vec<Finding> {
        self.due.sort_unstable();
        self.due.dedup();
        self.due.drain(..).map(|index| self.all[index].0.clone()).collect()
    }
}
