//! A race in words, with the fix that its statement calls for.

use crate::Checker;
use crate::findings::step;
use crate::kernel::{Kind, Parties, Rival};
use crate::launch::Named;
use crate::naming::{Statement, Update};
use accscope_trace::{Finding, FindingKind, Location};

fn verb(kind: Kind) -> &'static str {
    match kind {
        Kind::Read => "reads",
        Kind::Write => "writes",
        Kind::Atomic => "atomically updates",
    }
}

/// One of the parties, and the level of its loop.
fn words(parties: Parties) -> (&'static str, &'static str) {
    match parties {
        Parties::Lanes => ("vector lane", "vector"),
        Parties::Workers => ("worker", "worker"),
        Parties::Gangs => ("gang", "gang"),
    }
}

impl Checker {
    pub(crate) fn race(&self, named: Named, rival: Rival) -> Finding {
        let other_line = self.line_of(Some(rival.place));
        let (help, (party, _)) = (self.race_help(&named, &rival, &other_line), words(rival.parties));
        let mut sides = [(rival.own_kind, named.location), (rival.kind, other_line)];
        // The access that is not atomic is the one to mend.
        sides.sort_by_key(|&(kind, _)| kind == Kind::Atomic);
        let ([(own_kind, location), (kind, other_line)], element) = (sides, named.element);
        let both_write = (own_kind, kind) == (Kind::Write, Kind::Write);
        let (ours, theirs) = (verb(own_kind), if both_write { "writes a different value to" } else { verb(kind) });
        Finding {
            kind: FindingKind::Race,
            message: format!("one {party} {ours} {element} and another {theirs} it, with nothing to order them"),
            steps: vec![
                step(location.clone(), format!("one {party} {ours} {element}")),
                step(other_line, format!("another {party} {theirs} it")),
            ],
            variable: named.name,
            location,
            help,
            ..Finding::default()
        }
    }

    fn race_help(&self, named: &Named, rival: &Rival, other_line: &Location) -> String {
        let (Named { name, section, location, .. }, (party, level)) = (named, words(rival.parties));
        if named.made_at.is_none() {
            return format!(
                "the {party}s share one copy: give each its own, with `private({name})` on the `{level}` loop"
            );
        }
        if rival.own_kind == Kind::Atomic || rival.kind == Kind::Atomic {
            return format!(
                "make every access to `{name}` in this region `atomic`; `atomic capture` also gives the old value"
            );
        }
        let site = self.program.site(self.now.site).map(|plan| &plan.site);
        let is_within_region = site.is_some_and(|site| {
            [location, other_line]
                .iter()
                .all(|at| at.file == site.file && (site.line..=site.end_line).contains(&at.line))
        });
        let loops = site.filter(|_| is_within_region && rival.parties == Parties::Gangs).map(|site| &site.loops);
        if let Some(loops) = loops {
            let gang_loops = || loops.iter().filter(|it| it.schedule.contains("gang"));
            let [ours, theirs] = [location, other_line].map(|at| gang_loops().filter(|it| it.line <= at.line).count());
            if ours == 0 {
                return "every gang runs the code outside the gang loops: move it to a `serial` region, or into a loop"
                    .into();
            }
            if ours != theirs {
                return "gangs do not wait for one another between loops: give each loop its own `parallel loop`"
                    .into();
            }
        }
        let update = Statement::at(&self.program, location, self.now.site).update(name);
        match if named.is_scalar || rival.several_writers { update } else { Some(Update::Other) } {
            Some(Update::Other) => {
                "the iterations depend on one another: mark the loop `seq`, not `independent`, or write to a second array".into()
            }
            Some(Update::Capture) => format!("take the old value of `{name}` and raise it in one `atomic capture`"),
            Some(Update::Reduction(operator @ ("max" | "min"))) => format!("add `reduction({operator}:{section})` to the loop"),
            Some(Update::Reduction(operator)) => {
                format!("add `reduction({operator}:{section})` to the loop, or put `atomic` before the update")
            }
            None => format!(
                "add `private({section})` to the loop if it is a temporary; else give each iteration a place of its \
                 own, as `atomic capture` of a counter does"
            ),
        }
    }
}
