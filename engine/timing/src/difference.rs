//! Why one launch is slower than another of the same work: the model gives it the other's traits, one at a time.

use crate::Profile;
use accscope_trace::{LaunchDetail, Schedule, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handicap {
    /// Fewer threads in each gang.
    Lanes,
    /// Fewer of a warp's lanes at work.
    IdleLanes,
    Gangs,
    /// More registers or shared memory, so fewer resident threads.
    Occupancy,
    Mallocs,
    Traffic,
    /// Whatever is left.
    Instructions,
}

/// With its longest warp doing this share of what it did.
fn spread(work: Work, share: f64) -> Work {
    let shorter = work.scaled(share);
    Work {
        longest_instructions: shorter.longest_instructions,
        longest_load_rounds: shorter.longest_load_rounds,
        ..work
    }
}

/// `None` if it has no such handicap.
fn without(handicap: Handicap, slow: &LaunchDetail, fast: &LaunchDetail) -> Option<LaunchDetail> {
    let (own, other, mut better) = (slow.work?, fast.work?, slow.clone());
    let ratio = |of: fn(Schedule) -> u32| {
        Some(f64::from(of(slow.schedule)) / f64::from(of(fast.schedule))).filter(|it| *it < 1.0)
    };
    better.work = Some(match handicap {
        Handicap::Lanes => {
            better.schedule = Schedule { gangs: slow.schedule.gangs, ..fast.schedule };
            spread(own, ratio(Schedule::threads_per_gang)?)
        }
        Handicap::IdleLanes => {
            let share = Some(own.working_lanes() / other.working_lanes()).filter(|it| *it < 0.8)?;
            Work { read_footprint: own.read_footprint, write_footprint: own.write_footprint, ..own.scaled(share) }
        }
        Handicap::Gangs => {
            better.schedule.gangs = fast.schedule.gangs;
            spread(own, ratio(|schedule| schedule.gangs)?)
        }
        Handicap::Occupancy => {
            (better.registers, better.shared_bytes) = (fast.registers, fast.shared_bytes);
            own
        }
        Handicap::Mallocs => {
            better.heap = Some(fast.heap).filter(|heap| heap.calls < slow.heap.calls)?;
            own
        }
        Handicap::Traffic => {
            let Work { load_sectors, store_sectors, lines, read_footprint, write_footprint, cache_sample, .. } = other;
            Work { load_sectors, store_sectors, lines, read_footprint, write_footprint, cache_sample, ..own }
        }
        Handicap::Instructions => return None,
    });
    Some(better)
}

impl Profile {
    /// The time that each handicap costs. Those that gain most go first, since one can hide another.
    pub fn handicaps(&self, slow: &LaunchDetail, fast: &LaunchDetail) -> Vec<(Handicap, u64)> {
        use Handicap::*;
        let (mut left, mut found, mut now) =
            (vec![Lanes, IdleLanes, Gangs, Occupancy, Mallocs, Traffic], Vec::new(), slow.clone());
        let floor = self.kernel(fast).ns;
        let ns = |launch: &LaunchDetail| self.kernel(launch).ns.max(floor);
        while let Some((handicap, better)) =
            left.iter().filter_map(|&it| Some((it, without(it, &now, fast)?))).min_by_key(|(_, better)| ns(better))
            && ns(&better) < ns(&now)
        {
            found.push((handicap, ns(&now) - ns(&better)));
            left.retain(|&it| it != handicap);
            now = better;
        }
        found.push((Instructions, ns(&now) - floor));
        found
    }
}
