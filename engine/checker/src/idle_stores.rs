//! A store of the value that is there already races with nothing.
//!
//! To tell one, a launch must keep its pages as they were, which costs too much to do always. So a kernel keeps them in
//! its first launch, and once it has shown a race. A race that first shows in another launch is held until the next.

use crate::{Checker, Moment};
use accscope_trace::{Finding, SiteId};
use rustc_hash::FxHashMap;

/// A first launch keeps no pages of a larger block.
const LARGEST_KEPT_UNASKED: u64 = 16 << 20;

/// A site, and which of its kernels.
type Kernel = (SiteId, usize);

#[derive(Default)]
pub struct IdleStores {
    /// For each kernel that has run, whether its accesses have ever met.
    has_met: FxHashMap<Kernel, bool>,
    held: Vec<(Kernel, Moment, Finding)>,
}

impl Checker {
    fn running_kernel(&self) -> Kernel {
        (self.now.site, self.kernel)
    }

    /// The size of the largest block whose pages the running kernel keeps.
    pub(crate) fn largest_kept(&self) -> u64 {
        match self.idle_stores.has_met.get(&self.running_kernel()) {
            None => LARGEST_KEPT_UNASKED,
            Some(true) => u64::MAX,
            Some(false) => 0,
        }
    }

    /// `undecided`: the launch's races in blocks whose pages it did not keep.
    pub(crate) fn settle_idle_stores(&mut self, has_idle_stores: bool, undecided: Vec<Finding>) {
        let kernel = self.running_kernel();
        if has_idle_stores {
            self.idle_stores.held.retain(|(own, ..)| *own != kernel);
        }
        self.report_held_races(Some(kernel));
        *self.idle_stores.has_met.entry(kernel).or_default() |= has_idle_stores || !undecided.is_empty();
        self.idle_stores.held.extend(undecided.into_iter().map(|race| (kernel, self.now, race)));
    }

    /// Of one kernel, or of all.
    pub(crate) fn report_held_races(&mut self, kernel: Option<Kernel>) {
        let due = Vec::from_iter(self.idle_stores.held.extract_if(.., |(own, ..)| kernel.is_none_or(|it| it == *own)));
        due.into_iter().for_each(|(_, moment, race)| self.report_at(moment, race));
    }
}
