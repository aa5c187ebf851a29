//! Decides how a region runs: its launches, each loop's levels, and what is private or reduced.

mod blame;
pub mod data;
mod dependence;
mod flow;
mod independence;
mod kernels;
mod levels;
mod scalars;
mod shape;
mod small_arrays;
mod subscripts;
mod unrolling;

pub use blame::parallel_loops;
pub use dependence::extremes;
pub use shape::{Shapes, each_shape};
pub use subscripts::{ResolvedAccess, resolve};

use crate::Diagnostics;
use crate::directive::{Kind, Operator, Variable};
use crate::ir::{self, Level, LoopId, Region, VariableId, Variables};
use accscope_abi::Action;
use accscope_settings::Settings;
use accscope_trace::{Implied, LoopReport};
use std::collections::BTreeMap;
use std::ops::Range;

/// Gangs with fewer iterations take them in turn, which evens out their load.
pub const SHORTEST_RUN: u32 = 16;

#[derive(Debug, Default)]
pub struct Plan {
    /// In order. `parallel`, `serial` and a routine have one kernel.
    pub stages: Vec<Stage>,
    /// Every loop of the region.
    pub loops: BTreeMap<LoopId, LoopPlan>,
    /// Scalars from outside whose new values must reach the host or a later kernel: they need an implicit `copy`.
    pub copied: Variables,
    pub reports: Vec<LoopReport>,
    /// Private variables and reductions that no clause asked for. The language adds implicit copies.
    pub implied: Vec<Implied>,
    pub warnings: Diagnostics,
}

#[derive(Debug)]
pub enum Stage {
    Kernel(Kernel),
    /// A sequential loop of a `kernels` region, which the host runs around launches. Their steps count in its body.
    HostLoop {
        step: usize,
        id: LoopId,
        stages: Vec<Stage>,
    },
    /// A `while` that the host runs. `fetched`: the scalars of its condition whose values only the device may have.
    HostWhile {
        step: usize,
        fetched: Variables,
        stages: Vec<Stage>,
    },
    /// An `if` that only leaves the host's loop, or its iteration.
    HostExit {
        step: usize,
        fetched: Variables,
    },
    /// A [`ir::Step::If`] that the host decides. The steps of each arm's launches count in that arm.
    HostIf {
        step: usize,
        arms: Vec<Vec<Stage>>,
    },
}

#[derive(Debug, Default)]
pub struct Kernel {
    /// Which of the region's (or host loop's) steps it runs.
    pub steps: Range<usize>,
    /// The expressions of `num_gangs` or `gang(n)`; empty when the runtime chooses. With no gang loop it is `["1"]`.
    pub gangs: Vec<String>,
    pub workers: u32,
    pub vector_length: u32,
    /// Under `gvmode`, around routines: the workers' warps make up one vector.
    pub has_wide_vectors: bool,
    /// Each gang has a copy, which starts as the identity and is combined into the device's variable when the kernel
    /// ends. The copy stands for the variable inside the given loop, or else in the whole kernel.
    pub reductions: Vec<(Reduction, Option<LoopId>)>,
    /// Scalars from outside the kernel that it assigns, and whose values neither enter nor leave it.
    pub privates: Vec<VariableId>,
}

#[derive(Clone, Debug, Default)]
pub struct LoopPlan {
    /// Outermost first. A sequential loop has none.
    pub levels: Vec<Level>,
    /// The tightly nested loops, this one first, whose iterations are shared out together. Empty for the others of
    /// such a nest, whose clauses this plan holds too.
    pub nest: Vec<LoopId>,
    /// A size for each loop of the nest, outermost first; empty when it is not tiled.
    pub tile: Vec<String>,
    /// `gang(dim: n)`, from 1.
    pub gang_dimension: usize,
    /// `gang(static: n)`.
    pub gang_chunk: Option<String>,
    /// Where each gang has [`SHORTEST_RUN`] iterations or more, they are consecutive ones.
    pub takes_runs: bool,
    /// A sequential loop of at most so many iterations is unrolled whole.
    pub unrolled: Option<i64>,
    /// The variables of `private` clauses.
    pub private_clauses: Vec<Variable>,
    /// Scalars from outside the loop that each iteration sets before it reads them, inner indices included.
    pub privates: Vec<VariableId>,
    /// Those of `privates` that an iteration may read before it sets them. They start with the value from outside.
    pub first_values: Vec<VariableId>,
    /// Those of `privates` that keep the last iteration's value.
    pub last_values: Vec<VariableId>,
    /// Scalars of one gang or worker that its lanes write here, so they must lie in memory that the lanes share.
    pub shared: Vec<VariableId>,
    /// Only on loops with worker or vector level: each lane has a copy, combined into the variable outside the loop.
    /// Over gangs, see [`Kernel::reductions`].
    pub reductions: Vec<Reduction>,
}

#[derive(Clone, Debug)]
pub struct Reduction {
    pub operator: Operator,
    pub variable: VariableId,
    /// As a clause wrote it, perhaps a section or a member; `None` when it was inferred.
    pub written: Option<Variable>,
}

/// What the language knows that the region does not say.
pub struct Context<'a> {
    pub settings: &'a Settings,
    /// The value of a constant expression in a clause, if it can be worked out.
    pub evaluate: &'a dyn Fn(&str) -> Option<i64>,
}

pub fn plan(region: &Region, context: &Context) -> Result<Plan, Diagnostics> {
    let liveness = flow::Liveness::of(region);
    let (live, verdicts) = (liveness.at_end.clone(), independence::judge(region, context, &liveness));
    let mut planner = Planner {
        region,
        context,
        liveness,
        verdicts,
        plan: Plan::default(),
        reasons: BTreeMap::new(),
        has_wide_vectors: false,
    };
    planner.plan.stages = match region.directive.kind.compute() {
        Some(Kind::Kernels) => planner.split(&region.body, &live, &Variables::new()),
        _ => vec![planner.kernel(&region.body, 0..region.body.len(), true, &live)],
    };
    planner.refuse_parted_reductions();
    let Planner { mut plan, .. } = planner;
    if plan.warnings.has_errors() {
        return Err(plan.warnings);
    }
    if region.directive.kind.compute().is_some() && plan.has_only_plain_gang_loops() {
        plan.loops.values_mut().for_each(|it| it.takes_runs = it.has(Level::Gang));
    }
    unrolling::unroll_short_loops(region, &mut plan.loops);
    plan.reports.sort_by_key(|report| report.line);
    Ok(plan)
}

impl Plan {
    /// One thread of each gang then works, and it reuses cache lines only if its iterations are neighbours. All loops of
    /// a region go alike, so that equal loops still give a gang the same iterations.
    fn has_only_plain_gang_loops(&self) -> bool {
        self.loops
            .values()
            .filter(|it| !it.levels.is_empty())
            .all(|it| it.levels == [Level::Gang] && it.tile.is_empty() && it.gang_chunk.is_none())
    }

    pub fn takes_runs(&self) -> bool {
        self.loops.values().any(|it| it.takes_runs)
    }
}

/// The data clause that a language gives a variable with none, as reports show it.
pub fn implied_data(variable: &str, action: Action, section: &str, nonportable: bool) -> Implied {
    let word = match action {
        Action::Present => "present",
        Action::CopyIn => "copyin",
        Action::CopyOut => "copyout",
        _ => "copy",
    };
    Implied { variable: variable.into(), clause: format!("{word}({section})"), nonportable, ..Implied::default() }
}

struct Planner<'a> {
    region: &'a Region,
    context: &'a Context<'a>,
    liveness: flow::Liveness<'a>,
    verdicts: BTreeMap<LoopId, independence::Verdict>,
    plan: Plan,
    /// Why a loop does not run as its verdict alone would have it.
    reasons: BTreeMap<LoopId, String>,
    /// Of the kernel at hand, as in [`Kernel`].
    has_wide_vectors: bool,
}

impl Planner<'_> {
    /// `live`: the scalars that may be read after all of `steps`.
    fn kernel(&mut self, steps: &[ir::Step], range: Range<usize>, use_gangs: bool, live: &Variables) -> Stage {
        let mut kernel = Kernel { steps: range.clone(), ..Kernel::default() };
        let live = self.liveness.before(&steps[range.end..], live);
        let steps = &steps[range];
        self.assign_levels(steps, use_gangs);
        self.share_scalars(steps, &live, &mut kernel);
        self.choose_shape(steps, &mut kernel);
        self.report(steps, &kernel);
        Stage::Kernel(kernel)
    }

    fn construct(&self) -> Option<Kind> {
        self.region.directive.kind.compute()
    }

    /// `clause` is the clause up to the variable's name.
    fn imply(&mut self, variable: VariableId, clause: &str, rest: Implied) {
        let name = &self.region.variables[variable].name;
        let implied = Implied { variable: name.clone(), clause: format!("{clause}{name})"), ..rest };
        if !self.plan.implied.contains(&implied) {
            self.plan.implied.push(implied);
        }
    }
}

impl LoopPlan {
    pub fn has(&self, level: Level) -> bool {
        self.levels.contains(&level)
    }

    /// Whether it is shared out among the threads of one gang.
    pub fn forks(&self) -> bool {
        self.has(Level::Worker) || self.has(Level::Vector)
    }
}
