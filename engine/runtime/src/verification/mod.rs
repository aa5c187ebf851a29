//! `--verify`: runs a region a second time, serially and as it was written, and compares what the two runs wrote.
//!
//! The reference starts from the device's data, but for what the host has changed since, so an earlier region's error is
//! not met again. The checker knows which bytes those are. Where it is off, or on a GPU, one still runs, on `mirror`s of
//! the device's memory, and hears from here what each verified region wrote. None of this is recorded or timed.

mod buffer;
mod coverage;
mod huge_pages;
mod inquiry;
mod mirror;
mod reach;
pub mod reference;
mod wording;

use crate::construct::Construct;
use crate::{Result, Runtime};
use accscope_abi::Directive;
use accscope_settings::{Calls, Settings, Switch};
use accscope_trace::SiteId;
use reach::{Datum, Description};
use reference::Reference;
use rustc_hash::FxHashMap;
use std::time::Instant;

pub struct Verifier {
    /// `None` if the checker watches the simulator itself.
    mirrors: Option<mirror::Mirrors>,
    /// Of each entry of the present table.
    descriptions: FxHashMap<u64, Description>,
    regions: FxHashMap<SiteId, coverage::Region>,
    /// Those in the `verify-regions` setting that have fitted no region yet.
    idle_names: Vec<String>,
    /// Directives and launches so far, on any thread.
    operations: u64,
    /// The bytes that repeated checks may still reach.
    allowance: u64,
}

/// By default, a region's later calls are checked only while their data stays within this, and a share of what all calls reach.
const FIRST_ALLOWANCE: u64 = 2 << 30;
const CALLS_PER_ALLOWANCE: u64 = 1024;

/// One call of a region that is being verified.
pub struct Trial {
    reference: Reference,
    call: u64,
    data: Vec<Datum>,
    /// What `operations` is if no other thread has used the device.
    operations: u64,
    start: Instant,
    /// Why no run of the reference could be trusted.
    obstacle: Option<&'static str>,
    /// Several gangs each add to a reduction outside any loop that shares work among them.
    repeats_in_gangs: bool,
}

impl Verifier {
    /// `is_watched`: the checker sees the kernels' accesses.
    pub fn new(settings: &Settings, is_watched: bool) -> Option<Verifier> {
        (settings.verify == Switch::On).then(|| Verifier {
            mirrors: (!is_watched).then(Default::default),
            descriptions: FxHashMap::default(),
            regions: FxHashMap::default(),
            idle_names: accscope_settings::region_names(&settings.verify_regions).map(String::from).collect(),
            operations: 0,
            allowance: FIRST_ALLOWANCE,
        })
    }

    /// The counts are the process's, so they stay when another device becomes current.
    pub fn take_counts(&mut self, from: &mut Verifier) {
        (self.regions, self.operations) = (std::mem::take(&mut from.regions), from.operations);
        self.idle_names = std::mem::take(&mut from.idle_names);
    }

    pub fn count_operation(&mut self) {
        self.operations += 1;
    }
}

impl Runtime {
    /// Counts the call, and returns its number if it is to be verified.
    pub fn call_to_verify(&mut self, construct: &Construct) -> Option<u64> {
        let (plan, is_shared) = (construct.site.plan, self.is_managed());
        let verifier =
            self.verifier.as_mut().filter(|_| construct.on_device && plan.directive == Directive::Compute)?;
        let (region, site) = (verifier.regions.entry(construct.site.id).or_default(), &plan.site);
        if region.calls == 0 {
            verifier
                .idle_names
                .retain(|name| !accscope_settings::names_region(name, &site.file, site.line, &site.function));
        }
        let cost = if self.settings.verify_calls == Calls::Sampled { region.bytes } else { 0 };
        verifier.allowance += cost / CALLS_PER_ALLOWANCE;
        let is_chosen = self.settings.verify_calls.includes(region.calls + 1)
            && cost <= verifier.allowance
            && accscope_settings::names_region(&self.settings.verify_regions, &site.file, site.line, &site.function);
        verifier.allowance -= if is_chosen { cost } else { 0 };
        if is_chosen && is_shared {
            region.skip("with managed memory, accscope cannot tell what it wrote");
        }
        (is_chosen && !is_shared).then_some(region.calls + 1)
    }

    pub fn start_trial(&mut self, construct: &mut Construct, call: u64, reference: std::io::Result<Reference>) {
        let Some(verifier) = &mut self.verifier else { return };
        match reference {
            Ok(reference) => {
                construct.trial = Some(Box::new(Trial {
                    reference,
                    call,
                    data: Vec::new(),
                    operations: verifier.operations,
                    start: Instant::now(),
                    obstacle: None,
                    repeats_in_gangs: false,
                }))
            }
            Err(error) => verifier
                .regions
                .entry(construct.site.id)
                .or_default()
                .skip(&format!("no process could be started: {error}")),
        }
    }

    /// The construct's kernels have been launched, and its data is still present.
    pub fn end_trial(&mut self, construct: &mut Construct) -> Result<()> {
        let Some(verifier) = &mut self.verifier else { return Ok(()) };
        verifier.regions.entry(construct.site.id).or_default().calls += 1;
        let Some(mut trial) = construct.trial.take() else { return Ok(()) };
        if trial.operations != verifier.operations {
            trial.obstacle = Some("another thread used the device meanwhile");
        }
        self.inquire(construct, *trial)
    }
}
