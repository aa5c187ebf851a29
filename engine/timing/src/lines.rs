//! Shares a kernel's time out among its source lines: each resource's part goes by the lines' use of that resource.

use crate::kernel::LATENCY_NORM;
use crate::locality::Locality;
use crate::{Bound, Profile};
use accscope_trace::{LaunchDetail, LineWork, Work};

impl Profile {
    /// The share of each line, for launches like this one. The rest of 1 is the launch's own.
    pub fn line_shares(&self, launch: &LaunchDetail, lines: &[LineWork]) -> Vec<f64> {
        let mut shares = vec![0.0; lines.len()];
        let Some(whole) = &launch.work else { return shares };
        let locality = Locality::of(whole, launch.schedule.gangs, 0, self.hardware.l2_bytes);
        let rounds_per_load = whole.load_rounds as f64 / whole.global_loads.max(1) as f64;
        // What misses add goes by sectors: a load whose lanes share one address seldom misses.
        let round_ns = self.round_ns(whole, &locality);
        let hit_ns = self.kernel.l1_latency_ns.min(round_ns);
        let miss_ns_per_sector = whole.load_rounds as f64 * (round_ns - hit_ns) / whole.load_sectors.max(1) as f64;
        let use_of = |bound, LineWork { work, mallocs, .. }: &LineWork| match bound {
            Bound::Launch => 0.0,
            Bound::Memory | Bound::Cache => (work.load_sectors + work.store_sectors) as f64,
            Bound::Arithmetic => self.issue_ns(work),
            Bound::Atomics => work.atomics as f64,
            Bound::Heap => *mallocs as f64,
            Bound::Latency => {
                let rounds = work.global_loads as f64 * rounds_per_load;
                self.chain_ns(&Work { load_rounds: rounds as u64, ..*work })
                    + rounds * hit_ns
                    + work.load_sectors as f64 * miss_ns_per_sector
            }
        };
        let demands = self.all_demands(launch, 0);
        let weights = Vec::from_iter(demands.iter().map(|(_, ns)| ns.powf(LATENCY_NORM)));
        let total = self.kernel(launch).ns as f64;
        let busy_share = (1.0 - self.kernel.empty_ns / total.max(1.0)).max(0.0);
        for (&(bound, _), weight) in demands.iter().zip(&weights) {
            let uses = Vec::from_iter(lines.iter().map(|line| use_of(bound, line)));
            let each = busy_share * weight / weights.iter().sum::<f64>() / uses.iter().sum::<f64>();
            shares.iter_mut().zip(uses).filter(|_| each.is_finite()).for_each(|(share, used)| *share += used * each);
        }
        shares
    }
}
