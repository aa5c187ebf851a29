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
