//! Whose fault a race is: it is the program's only in a loop that the program called independent.

use crate::Checker;

use crate::kernel::Parties;
use accscope_abi::{Basis, Level, ParallelLoop};
use accscope_findings::RaceCause;
use accscope_trace::{Location, NameId};

impl Checker {
    /// The running region reaches a device address through this variable.
    pub fn reach_through(&mut self, name: NameId, device: u64) {
        self.reached_through.insert(name, (device, self.now.site));
    }

    /// The loops of the running kernel that could have given the two accesses to different parties.
    fn suspects(&self, accesses: &[Location], parties: Parties) -> Vec<&'static ParallelLoop> {
        let Some(plan) = self.program.site(self.now.site) else { return Vec::new() };
        let level = match parties {
            Parties::Gangs => Level::Gang,
            Parties::Workers => Level::Worker,
            Parties::Lanes => Level::Vector,
        };
        let start = plan.kernels.get(self.kernel).map_or(0, |kernel| kernel.line);
        let end = plan.kernels.iter().map(|kernel| kernel.line).filter(|&line| line > start).min();
        // Any loop may have called the routine that holds another line.
        let is_in_region =
            |at: &&Location| at.file == plan.site.file && (plan.site.line + 1..=plan.site.end_line).contains(&at.line);
        let lines = Vec::from_iter(accesses.iter().filter(is_in_region));
        let is_suspect = |it: &&ParallelLoop| {
            it.levels.contains(&level)
                && (start..end.unwrap_or(u32::MAX)).contains(&it.end_line)
                && lines.iter().all(|at| (it.line..=it.end_line).contains(&at.line))
        };
        plan.loops.iter().filter(is_suspect).collect()
    }

    /// Two variables of the region that lead to the block at `address`, of which the first was promised to be apart.
    fn broken_promise(&self, promised: &[String], address: u64) -> Option<(&str, &str)> {
        let block = self.memory.block(address)?.range();
        let here = self.reached_through.iter().filter(|(_, (at, site))| *site == self.now.site && block.contains(at));
        let mut names: Vec<_> = here.map(|(&name, _)| self.program.name(name)).collect();
        names.sort_unstable();
        let first = *names.iter().find(|name| promised.iter().any(|it| it == *name))?;
        Some((first, names.into_iter().find(|&name| name != first)?))
    }

    /// `None` for a race in a loop that the program called independent.
    pub(crate) fn blame(&self, accesses: &[Location], parties: Parties, address: u64) -> Option<RaceCause<'_>> {
        let suspects = self.suspects(accesses, parties);
        let chosen = suspects.iter().find(|it| it.basis == Basis::Analysis)?;
        let the_loop = Location { line: chosen.line, ..self.program.location(self.now.site) };
        suspects.iter().all(|it| it.basis != Basis::Stated).then(|| {
            match self.broken_promise(&chosen.promised_apart, address) {
                Some((one, other)) => RaceCause::BrokenPromise { the_loop, one, other },
                None => RaceCause::OurChoice { the_loop },
            }
        })
    }
}

#[test]
fn a_race_in_a_loop_that_accscope_chose_is_accscopes_fault() {
    use accscope_abi::SitePlan;
    let verdict = |bases: &[Basis], parties, line| {
        let nest = bases.iter().zip(11..).map(|(&basis, line)| ParallelLoop {
            line,
            end_line: 14,
            levels: vec![Level::Gang],
            basis,
            ..ParallelLoop::default()
        });
        let site = accscope_trace::Site { file: "a.c".into(), line: 10, end_line: 20, ..Default::default() };
        let mut checker = Checker::default();
        checker.program.sites.push(Box::leak(Box::new(SitePlan {
            site,
            loops: nest.collect(),
            ..SitePlan::default()
        })));
        let accesses = [13, line].map(|line| Location { file: "a.c".into(), line });
        matches!(checker.blame(&accesses, parties, 0), Some(RaceCause::OurChoice { .. }))
    };
    let (ours, theirs) = (true, false);
    assert_eq!(verdict(&[Basis::Analysis], Parties::Gangs, 13), ours);
    assert_eq!(verdict(&[Basis::Confirmed, Basis::Analysis], Parties::Gangs, 13), ours);
    assert_eq!(verdict(&[Basis::Analysis], Parties::Gangs, 3), ours, "in a routine that it calls");
    assert_eq!(verdict(&[Basis::Stated, Basis::Analysis], Parties::Gangs, 13), theirs);
    assert_eq!(verdict(&[Basis::Analysis], Parties::Gangs, 16), theirs, "with code after the loop");
    assert_eq!(verdict(&[Basis::Analysis], Parties::Lanes, 13), theirs, "at a level that it does not have");
}
