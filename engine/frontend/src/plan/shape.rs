//! Chooses a kernel's gangs, workers and vector length, and words each loop's schedule.

use super::{Kernel, Plan, Planner};
use crate::directive::{ClauseKind, Directive};
use crate::ir::{self, Level, Mode, Region, Step};
use crate::{Diagnostics, Fault};
use accscope_trace::LoopReport;

const WARP: u32 = 32;
const DEFAULT_VECTOR_LENGTH: u32 = 128;
const DEFAULT_WORKERS: u32 = 4;
const MOST_THREADS: u32 = 1024;
/// Each worker of several warps needs a hardware barrier of its own.
const MOST_WIDE_WORKERS: u32 = 15;

const LARGEST_SIZE: i64 = i32::MAX as i64;

fn out_of_range(kind: ClauseKind, value: i64) -> String {
    format!("`{}` is {value}, but must be from 1 to {LARGEST_SIZE}", kind.name())
}

/// Gives the value of an expression of a clause, in one plan.
type Values<'a> = &'a dyn Fn(&str) -> Option<i64>;

#[derive(Default)]
pub struct Shapes {
    /// The expressions that the host evaluates, to choose a plan.
    pub sizes: Vec<(Level, String)>,
    /// Each with the most that those may be. The first that they fit is meant, and the last has no limits.
    pub plans: Vec<(Vec<(Level, u32)>, Plan)>,
}

/// The numbers of workers and lanes that a directive asks for.
fn stated_sizes(directive: &Directive) -> impl Iterator<Item = (Level, &str)> {
    use ClauseKind::{NumWorkers, Vector, VectorLength, Worker};
    let kinds =
        [(Level::Vector, VectorLength), (Level::Vector, Vector), (Level::Worker, NumWorkers), (Level::Worker, Worker)];
    kinds.into_iter().filter_map(|(level, kind)| Some((level, directive.argument(kind)?)))
}

/// GCC fixes a kernel's lanes and workers as it compiles. Where an expression gives them, this makes a plan for each
/// power of two. `is_hosts`: whether the host may choose by a directive's expression.
pub fn each_shape(
    region: &Region,
    constant: Values,
    is_hosts: &dyn Fn(&Directive, &str) -> bool,
    make_plan: &dyn Fn(Values) -> Result<Plan, Diagnostics>,
) -> Result<Shapes, Diagnostics> {
    let unknown = std::cell::RefCell::new(Vec::new());
    let plain = make_plan(&|code| {
        unknown.borrow_mut().extend(constant(code).is_none().then(|| code.to_owned()));
        constant(code)
    })?;
    let (loops, accesses) = (ir::loops(&region.body), ir::accesses(&region.body));
    // A loop's own clause may name what only the region sets.
    let is_set_inside = |word: &str| {
        let is_it = |id: usize| region.variables[id].name.eq_ignore_ascii_case(word);
        loops.iter().any(|it| is_it(it.index))
            || accesses.iter().find(|it| is_it(it.variable)).is_some_and(|it| matches!(it.mode, Mode::Write(_)))
    };
    let varying = |level: Level| {
        let directives = [&region.directive].into_iter().chain(loops.iter().filter_map(|it| it.directive.as_ref()));
        let mut sizes =
            directives.flat_map(|it| stated_sizes(it).filter(|size| size.0 == level).map(move |size| (it, size.1)));
        let found = sizes.find(|(directive, code)| {
            let mut words = code.split(|it: char| !it.is_alphanumeric() && it != '_');
            unknown.borrow().iter().any(|it| it == code)
                && is_hosts(directive, code)
                && (**directive == region.directive || !words.any(is_set_inside))
        });
        found.map(|(_, code)| code)
    };
    let (lanes, workers) = (varying(Level::Vector), varying(Level::Worker));
    let sizes =
        [(Level::Vector, lanes), (Level::Worker, workers)].into_iter().filter_map(|it| Some((it.0, it.1?.into())));
    let mut shapes = Shapes { sizes: sizes.collect(), plans: Vec::new() };
    if shapes.sizes.is_empty() {
        return Ok(Shapes { plans: vec![(Vec::new(), plain)], ..shapes });
    }
    let powers = |code: Option<&str>, least: u32, most: u32| {
        let doubled = std::iter::successors(Some(least), |size| Some(size * 2));
        doubled.take_while(|&size| size == least || code.is_some() && size <= most).collect::<Vec<_>>()
    };
    let widths = powers(lanes, WARP, MOST_THREADS);
    for &width in &widths {
        let counts = powers(workers, 1, MOST_THREADS / width);
        for &count in &counts {
            let sizes = [(Level::Vector, lanes, width, &widths), (Level::Worker, workers, count, &counts)];
            let mut plan =
                make_plan(&|code| sizes.iter().find(|it| it.1 == Some(code)).map(|it| it.2.into()).or(constant(code)))?;
            let mut limits = Vec::new();
            for (level, code, size, all) in sizes {
                let Some(code) = code else { continue };
                limits.extend((all.last() != Some(&size)).then_some((level, size)));
                let level = level.clause().name();
                for report in &mut plan.reports {
                    report.schedule = report.schedule.replace(&format!("{level}({size})"), &format!("{level}({code})"));
                }
            }
            shapes.plans.push((limits, plan));
        }
    }
    Ok(shapes)
}

impl Planner<'_> {
    pub(super) fn choose_shape(&mut self, steps: &[Step], kernel: &mut Kernel) {
        let mut used = Vec::new();
        let mut routine_level = None;
        ir::walk(steps, &mut |step| match step {
            Step::Loop(inner) => used.extend(&self.plan.loops[&inner.id].levels),
            Step::Call(call) => routine_level = routine_level.into_iter().chain(call.level).min(),
            _ => {}
        });
        let uses = |level| used.contains(&level) || routine_level.is_some_and(|outermost| outermost <= level);
        let construct = &self.region.directive;
        let directives: Vec<_> = ir::loops(steps).iter().filter_map(|inner| inner.directive.as_ref()).collect();
        let stated = |on_construct, on_loop| {
            let on_loops = directives.iter().rev().map(|directive| (*directive, on_loop));
            [(construct, on_construct)].into_iter().chain(on_loops).find(|(it, kind)| it.argument(*kind).is_some())
        };

        let is_split = self.construct() == Some(crate::directive::Kind::Kernels);
        // Each loop of a joined nest in `kernels` stands for one dimension of the launch.
        let nest = ir::outer_loops(steps).first().map_or(&[][..], |outer| &self.plan.loops[&outer.id].nest);
        let mut grid: Vec<_> =
            ir::loops(steps).into_iter().filter(|it| is_split && nest.len() > 1 && nest.contains(&it.id)).collect();
        if grid.iter().any(|it| it.has(ClauseKind::Collapse) || it.has(ClauseKind::Tile)) {
            grid.clear();
        }
        let sizes = |kind| grid.iter().map(move |it| it.directive.as_ref()?.argument(kind));
        let sides = sizes(ClauseKind::Vector).flatten().map(self.context.evaluate);
        let block = sides.reduce(|one, other| one?.checked_mul(other?)).flatten().filter(|&lanes| lanes > 0);
        let block = block
            .filter(|_| !construct.has(ClauseKind::VectorLength))
            .map(|lanes| lanes.min(MOST_THREADS.into()) as u32);
        // Every gang would repeat the statements around a call.
        let updates = |id: &usize| !self.region.variables[*id].local && self.liveness.flow(steps).exposed.contains(id);
        let is_lone_call = matches!(steps, [Step::Block(inner)] if inner.iter().any(ir::calls_gangs))
            && !ir::assigned(steps).iter().any(updates);
        kernel.gangs = match stated(ClauseKind::NumGangs, ClauseKind::Gang) {
            _ if is_split && !used.contains(&Level::Gang) && !is_lone_call => vec!["1".into()],
            Some((_, ClauseKind::Gang)) if !grid.is_empty() && uses(Level::Gang) => {
                let sides: Option<Vec<_>> = sizes(ClauseKind::Gang).map(|side| Some(format!("({})", side?))).collect();
                sides.map(|sides| sides.join(" * ")).into_iter().collect()
            }
            Some((directive, kind)) if uses(Level::Gang) || !is_split && kind == ClauseKind::NumGangs => {
                let arguments = directive.clause(kind).into_iter().flat_map(|clause| &clause.arguments);
                arguments.filter(|it| it.label.is_none()).map(|it| it.text.clone()).collect()
            }
            _ if uses(Level::Gang) && self.construct() != Some(crate::directive::Kind::Serial) => Vec::new(),
            _ => vec!["1".into()],
        };
        if let Some((directive, kind)) = stated(ClauseKind::NumGangs, ClauseKind::Gang) {
            kernel.gangs.iter().for_each(|count| self.check_gangs(directive, kind, count));
            if kernel.gangs.len() > 1 && routine_level == Some(Level::Gang) {
                self.plan.warnings.push(directive.diagnostic(
                    Fault::Unsupported,
                    0..0,
                    "a gang routine under gangs of several dimensions",
                ));
            }
        }
        let workers = stated(ClauseKind::NumWorkers, ClauseKind::Worker).filter(|_| uses(Level::Worker));
        let lanes = stated(ClauseKind::VectorLength, ClauseKind::Vector).filter(|_| uses(Level::Vector));
        let (workers, lanes) = (workers.and_then(|it| self.constant(it)), lanes.and_then(|it| self.constant(it)));
        if self.has_wide_vectors {
            let warps = block.or(lanes).or(self.context.settings.vector_length).unwrap_or(WARP).div_ceil(WARP);
            (kernel.workers, kernel.vector_length) = ((warps * workers.unwrap_or(1)).min(MOST_THREADS / WARP), WARP);
            return kernel.has_wide_vectors = true;
        }
        let has_workers = used.contains(&Level::Worker) || workers.is_some();
        let default = if has_workers { WARP } else { DEFAULT_VECTOR_LENGTH };
        kernel.vector_length = match block.or(lanes).or(self.context.settings.vector_length).unwrap_or(default) {
            // GCC runs routines that have loops of their own on one warp.
            _ if !uses(Level::Vector) || routine_level.is_some() => WARP,
            lanes => lanes.min(MOST_THREADS).next_multiple_of(WARP),
        };
        let most = if kernel.vector_length > WARP { MOST_WIDE_WORKERS } else { WARP };
        let workers = workers.unwrap_or(if has_workers { DEFAULT_WORKERS } else { 1 });
        kernel.workers = workers.min(most).min(MOST_THREADS / kernel.vector_length);
    }

    /// Zero gangs are what `n / 128` gives for a small `n`, so one runs.
    fn check_gangs(&mut self, directive: &Directive, kind: ClauseKind, count: &str) {
        let (fault, message) = match (self.context.evaluate)(count) {
            None | Some(1..=LARGEST_SIZE) => return,
            Some(0) => (Fault::Warning, format!("`{}` is 0, so one gang runs", kind.name())),
            Some(value) => (Fault::Wrong, out_of_range(kind, value)),
        };
        let span = directive.clause(kind).map_or(0..0, |clause| clause.span.clone());
        self.plan.warnings.push(directive.diagnostic(fault, span, message));
    }

    /// The standard lets a compiler choose another number; the schedule in the report shows the one used.
    fn constant(&mut self, (directive, kind): (&Directive, ClauseKind)) -> Option<u32> {
        let span = directive.clause(kind)?.span.clone();
        let (fault, message) = match (self.context.evaluate)(directive.argument(kind)?) {
            Some(value @ 1..=LARGEST_SIZE) => return Some(value.min(MOST_THREADS.into()) as u32),
            Some(value) => (Fault::Wrong, out_of_range(kind, value)),
            None => (Fault::Warning, format!("`{}` is not a constant here, so the default is used", kind.name())),
        };
        self.plan.warnings.push(directive.diagnostic(fault, span, message));
        None
    }

    pub(super) fn report(&mut self, steps: &[Step], kernel: &Kernel) {
        let loops = ir::loops(steps);
        for subject in &loops {
            let head =
                loops.iter().find(|head| self.plan.loops[&head.id].nest.contains(&subject.id)).unwrap_or(subject);
            let (plan, verdict) = (&self.plan.loops[&head.id], &self.verdicts[&subject.id]);
            let is_wide = kernel.has_wide_vectors && plan.has(Level::Worker) && plan.has(Level::Vector);
            let level = |level: &Level| match level {
                Level::Gang => "gang".into(),
                _ if self.construct().is_none() => level.clause().name().into(),
                Level::Worker => format!("worker({})", kernel.workers),
                Level::Vector if is_wide => format!("vector({})", kernel.workers * kernel.vector_length),
                Level::Vector => format!("vector({})", kernel.vector_length),
            };
            let shown = plan.levels.iter().filter(|level| !is_wide || **level != Level::Worker);
            let mut schedule = shown.map(level).collect::<Vec<_>>().join(", ");
            let mut reason = self.reasons.get(&subject.id).unwrap_or(&verdict.reason).clone();
            if plan.levels.is_empty() {
                schedule = "sequential".into();
            } else if !plan.tile.is_empty() {
                schedule += &format!(" tile({})", plan.tile.iter().rev().cloned().collect::<Vec<_>>().join(","));
            } else if plan.nest.len() > 1 {
                schedule += &format!(" collapse({})", plan.nest.len());
            }
            if head.id != subject.id {
                reason = format!("joined with the loop on line {}", head.line);
            }
            let report = LoopReport { line: subject.line, schedule, parallel: !plan.levels.is_empty(), reason };
            self.plan.reports.push(report);
        }
    }
}
