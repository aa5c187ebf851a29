//! What was verified, and what could not be.

use crate::{Result, Runtime};
use accscope_trace::{Finding, FindingKind, units::counted};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Region {
    pub calls: u64,
    pub verified: u64,
    /// Of the data that the last of those reached.
    pub bytes: u64,
    /// Those whose results differed, but by rounding alone.
    pub rounded: u64,
    skipped: u64,
    first_obstacle: String,
    /// A finding's repeats are counted in it.
    pub findings: Vec<Finding>,
    /// The entries that verified calls have reached, and those that one has written.
    pub reached: FxHashSet<u64>,
    pub written: FxHashSet<u64>,
}

impl Region {
    pub fn skip(&mut self, obstacle: &str) {
        if self.skipped == 0 {
            self.first_obstacle = obstacle.into();
        }
        self.skipped += 1;
    }
}

impl Runtime {
    pub fn record_coverage(&mut self) -> Result<()> {
        let Some(verifier) = &self.verifier else { return Ok(()) };
        let sum = |figure: fn(&Region) -> u64| verifier.regions.values().map(figure).sum::<u64>();
        let mut message = format!(
            "{} of {}, in {} of {}",
            sum(|it| it.verified),
            counted(sum(|it| it.calls), "call"),
            sum(|it| (it.verified > 0).into()),
            counted(verifier.regions.len() as u64, "region"),
        );
        for (count, words) in [(sum(|it| it.rounded), "with rounding differences"), (sum(|it| it.skipped), "skipped")] {
            message += &if count > 0 { format!("; {count} {words}") } else { String::new() };
        }
        for name in verifier.idle_names.iter().filter(|_| !verifier.regions.is_empty()) {
            message += &format!("; `{name}` names no region that ran");
        }
        let note = Finding { kind: FindingKind::Verification, count: 1, ..Finding::default() };
        let mut findings = vec![Finding { message, ..note.clone() }];
        let mut regions = Vec::from_iter(&verifier.regions);
        regions.sort_by_key(|(site, _)| **site);
        for (&site, region) in regions {
            findings.extend(region.findings.iter().filter(|it| it.count > 1).cloned());
            findings.extend((region.skipped > 0).then(|| Finding {
                message: format!("this region was not verified: {}", region.first_obstacle),
                site: Some(site),
                location: self.recorder.location_of(site),
                count: region.skipped,
                ..note.clone()
            }));
        }
        findings.iter().try_for_each(|finding| self.recorder.finding(finding))
    }
}
