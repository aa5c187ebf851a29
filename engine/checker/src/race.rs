//! The cause of a race, from its loops and its statement.

use crate::Checker;
use crate::kernel::{Kind, Parties, Rival};
use crate::launch::Named;
use crate::naming::Statement;
use accscope_abi::Role;
use accscope_findings::{Holder, Race, RaceCause};
use accscope_trace::{Finding, Location};

impl Checker {
    pub(crate) fn race(&self, named: Named, rival: Rival, address: u64) -> Finding {
        let lines = [named.at.clone(), self.line_of(Some(rival.place))];
        let cause =
            self.blame(&lines, rival.parties, address).unwrap_or_else(|| self.race_cause(&named, &rival, &lines));
        let [own, other] = lines;
        let accesses = [(rival.own_kind, own), (rival.kind, other)];
        Race { datum: named.datum, parties: rival.parties, accesses, cause }.into()
    }

    /// Each gang reads its loop's bounds before it posts its part of a reduction, and the last one stores the result after that.
    pub(crate) fn is_ordered_by_reduction(&self, named: &Named, rival: &Rival) -> bool {
        let Some(plan) = self.program.site(self.now.site) else { return false };
        let is_generated = plan.kernels.iter().flat_map(|it| &it.accesses).all(|it| it.line != named.at.line);
        rival.parties == Parties::Gangs
            && !rival.several_writers
            && is_generated
            && named.at.file == plan.site.file
            && (plan.site.line..=plan.site.end_line).contains(&named.at.line)
            && named.at == self.line_of(Some(rival.place))
            && plan.kernels.iter().any(|it| it.reduces)
            && plan.kernels.iter().all(|kernel| kernel.loops.iter().filter(|it| it.gang).count() <= 1)
    }

    fn race_cause(&self, named: &Named, rival: &Rival, lines: &[Location; 2]) -> RaceCause<'static> {
        if named.datum.holder == Holder::Private {
            return RaceCause::SharedCopy;
        } else if rival.own_kind == Kind::Atomic || rival.kind == Kind::Atomic {
            return RaceCause::PartlyAtomic;
        }
        if let Some(cause) = self.cause_among_gang_loops(lines).filter(|_| rival.parties == Parties::Gangs) {
            return cause;
        }
        match Statement::at(&self.program, &named.at, self.now.site).role(&named.datum.name) {
            _ if !named.is_scalar && !rival.several_writers => RaceCause::Dependence,
            Role::Updated => RaceCause::Dependence,
            Role::Captured => RaceCause::Capture,
            Role::Reduced(operator) => RaceCause::Reduction(operator),
            Role::Read | Role::Written => RaceCause::OnePlace,
        }
    }

    /// In the kernel that reads the variable at `read`.
    pub(crate) fn write_in_earlier_gang_loop(&self, variable: &str, read: &Location) -> Option<Location> {
        let kernels = self.program.site(self.now.site)?.kernels.iter();
        let accesses = kernels.map(|it| &it.accesses).find(|all| all.iter().any(|it| it.line == read.line))?;
        let writes = accesses.iter().filter(|it| it.writes && it.variable == variable && it.line < read.line);
        writes.map(|it| Location { line: it.line, ..read.clone() }).find(|write| {
            self.cause_among_gang_loops(&[write.clone(), read.clone()]) == Some(RaceCause::BetweenGangLoops)
        })
    }

    /// If both lines are the region's own, and not in one gang loop.
    fn cause_among_gang_loops(&self, lines: &[Location; 2]) -> Option<RaceCause<'static>> {
        let plan = self.program.site(self.now.site)?;
        let is_own =
            |at: &Location| at.file == plan.site.file && (plan.site.line..=plan.site.end_line).contains(&at.line);
        let gang_loops = || plan.kernels.iter().flat_map(|kernel| &kernel.loops).filter(|it| it.gang);
        match lines.each_ref().map(|at| gang_loops().filter(|it| it.line <= at.line).count()) {
            _ if !lines.iter().all(is_own) => None,
            [0, _] => Some(RaceCause::GangRedundant),
            [ours, theirs] => (ours != theirs).then_some(RaceCause::BetweenGangLoops),
        }
    }
}
