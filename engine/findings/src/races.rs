//! Two accesses that nothing orders.

use crate::{Datum, draft};
use accscope_trace::{Finding, FindingKind, Location, Step};

pub(crate) const SPLIT_THE_REGION: &str =
    "give each loop its own `parallel loop`, and move the data clauses to a `data` region around them";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Parties {
    Lanes,
    Workers,
    Gangs,
}

#[derive(Debug, PartialEq, Eq)]
pub enum RaceCause<'a> {
    /// The parties have one private copy between them.
    SharedCopy,
    PartlyAtomic,
    /// Every gang runs the code outside the gang loops.
    GangRedundant,
    BetweenGangLoops,
    Dependence,
    /// As in `k = n++`.
    Capture,
    /// With its operator.
    Reduction(&'a str),
    /// The iterations write one place, and not from its old value.
    OnePlace,
    /// accscope shared a loop out on the program's word that two variables do not overlap.
    BrokenPromise {
        the_loop: Location,
        one: &'a str,
        other: &'a str,
    },
    /// accscope shared a loop out on its own judgement.
    OurChoice {
        the_loop: Location,
    },
}

pub struct Race<'a> {
    pub datum: Datum,
    pub parties: Parties,
    /// The first writes.
    pub accesses: [(AccessKind, Location); 2],
    pub cause: RaceCause<'a>,
}

impl AccessKind {
    fn verb(self) -> &'static str {
        match self {
            AccessKind::Read => "reads",
            AccessKind::Write => "writes",
            AccessKind::Atomic => "atomically updates",
        }
    }
}

impl Parties {
    /// One of them, and the level of its loop.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Parties::Lanes => ("vector lane", "vector"),
            Parties::Workers => ("worker", "worker"),
            Parties::Gangs => ("gang", "gang"),
        }
    }
}

impl Race<'_> {
    fn help(&self) -> String {
        let (Datum { name, section, .. }, (party, level)) = (&self.datum, self.parties.words());
        match &self.cause {
            RaceCause::SharedCopy => {
                format!("the {party}s share one copy: give each its own, with `private({name})` on the `{level}` loop")
            }
            RaceCause::PartlyAtomic => format!(
                "make every access to `{name}` in this region `atomic`; `atomic capture` also gives the old value"
            ),
            RaceCause::GangRedundant => {
                "every gang runs the code outside the gang loops: move it to a `serial` region, or into a loop".into()
            }
            RaceCause::BetweenGangLoops => {
                format!("gangs do not wait for one another between loops: {SPLIT_THE_REGION}")
            }
            RaceCause::Dependence => {
                "the iterations depend on one another: mark the loop `seq` in place of `independent`, `gang` or \
                 `vector`, or write to a second array"
                    .into()
            }
            RaceCause::Capture => format!("take the old value of `{name}` and raise it in one `atomic capture`"),
            RaceCause::Reduction(operator @ ("max" | "min")) => {
                format!("add `reduction({operator}:{section})` to the loop")
            }
            RaceCause::Reduction(operator) => {
                format!("add `reduction({operator}:{section})` to the loop, or put `atomic` before the update")
            }
            RaceCause::OnePlace => format!(
                "add `private({section})` to the loop if it is a temporary; else give each iteration a place of its \
                 own, as `atomic capture` of a counter does"
            ),
            RaceCause::BrokenPromise { the_loop, one, other } => {
                let promise = match the_loop.is_fortran() {
                    true => "Fortran does not let an argument that is assigned overlap another variable",
                    false => "`restrict` or `-Msafeptr` promises that they do not",
                };
                format!("`{one}` and `{other}` overlap, but {promise}: keep them apart, or mark the loop `seq`")
            }
            RaceCause::OurChoice { .. } => {
                "this is accscope's fault, not the program's, and the results may be wrong; \
                                            to go on, write it as a loop with `loop seq` before it"
                    .into()
            }
        }
    }
}

impl From<Race<'_>> for Finding {
    fn from(mut race: Race) -> Finding {
        // The access that is not atomic is the one to mend.
        race.accesses.sort_by_key(|&(kind, _)| kind == AccessKind::Atomic);
        let ([(own, at), (other, other_at)], (party, _)) = (&race.accesses, race.parties.words());
        let both_write = [*own, *other] == [AccessKind::Write; 2];
        let (ours, theirs) = (own.verb(), if both_write { "writes a different value to" } else { other.verb() });
        let first = format!("one {party} {ours} {}", race.datum.element);
        let message = format!("{first} and another {theirs} it, with nothing to order them");
        let mut finding = draft(FindingKind::Race, &race.datum.name, at, message)
            .here(first)
            .step(other_at, format!("another {party} {theirs} it"))
            .help(race.help());
        let (location, text) = match race.cause {
            RaceCause::BrokenPromise { the_loop, one, other } => {
                (the_loop, format!("this loop is parallel if `{one}` and `{other}` are apart"))
            }
            RaceCause::OurChoice { the_loop } => {
                let (line, what) = (the_loop.line, &finding.message);
                finding.message = format!("accscope was wrong to run the loop on line {line} in parallel: {what}");
                finding.kind = FindingKind::Unsupported;
                (the_loop, "accscope took this loop's iterations to be independent".into())
            }
            _ => return finding,
        };
        finding.steps.insert(0, Step { location, text });
        finding
    }
}
