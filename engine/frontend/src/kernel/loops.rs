//! Shares a loop's iterations out among gangs, workers and lanes.
//!
//! GCC is asked only to wake the threads. Each then strides over the real iterations, so neighbouring lanes touch
//! neighbouring elements and any number of gangs is right.

use super::{Class, Int, Lowering, Name, Op, Place, Purpose, Stmt, User};
use crate::directive::ClauseKind;
use crate::ir::{self, Level, Loop, Step};
use crate::plan::{LoopPlan, SHORTEST_RUN};

/// With no more gangs than this, as the runtime's own choice never has, threads are numbered within 30 bits.
const MOST_NARROW_GANGS: i64 = 1 << 20;
const MOST_NARROW_THREADS: i64 = 1 << 30;
const UNROLLED: i64 = 4;
const MOST_UNROLLED_ACCESSES: usize = 16;

/// The loops whose iterations are shared out together, outermost first.
pub(super) struct Nest<'a> {
    pub plan: &'a LoopPlan,
    pub head: &'a Loop,
    loops: Vec<&'a Loop>,
}

impl<'a> Nest<'a> {
    fn new(head: &'a Loop, plan: &'a LoopPlan) -> Nest<'a> {
        let loops = std::iter::successors(Some(head), |outer| outer.only_child()).take(plan.nest.len()).collect();
        Nest { plan, head, loops }
    }

    fn innermost(&self) -> &'a Loop {
        self.loops[self.loops.len() - 1]
    }

    /// Its levels within a gang.
    pub fn forked_levels(&self) -> &'a [Level] {
        &self.plan.levels[usize::from(self.plan.has(Level::Gang))..]
    }
}

fn all(conditions: impl Iterator<Item = Int>) -> Option<Int> {
    conditions.reduce(|all, next| all.apply(Op::And, next))
}

pub(super) fn add(name: &Name, amount: impl Into<Int>) -> Stmt {
    Stmt::Set(name.clone(), name.get() + amount)
}

impl Lowering<'_> {
    pub(super) fn lower_loop(&mut self, subject: &Loop) -> Vec<Stmt> {
        let (id, plan) = (subject.id, &self.context.plan.loops[&subject.id]);
        let is_reduced_by_gangs = self.gang_copies.iter().any(|it| it.within == Some(id));
        let mut out =
            Vec::from_iter((subject.concurrent && !is_reduced_by_gangs).then_some(Stmt::User(User::Start(id))));
        if plan.levels.is_empty() {
            self.sequential(subject, plan, &mut out);
        } else {
            // The bounds may read a variable of the reduction, which the gang's copy then hides.
            let (nest, mut counted) = (Nest::new(subject, plan), Vec::new());
            let counts = self.count(&nest, &mut counted);
            if is_reduced_by_gangs {
                counted.push(self.with_gang_copies(Some(id), |this| this.parallel(&nest, &counts)));
            } else {
                counted.extend(self.parallel(&nest, &counts));
            }
            out.push(Stmt::Block(counted));
        }
        out
    }

    /// One thread runs all of the loop, so its copies last for all of it.
    fn sequential(&mut self, subject: &Loop, plan: &LoopPlan, out: &mut Vec<Stmt>) {
        let index = Vec::from_iter(subject.concurrent.then_some(subject.index));
        let privates = self.privates(plan.private_clauses.iter(), &index, &subject.body, Some(subject.id));
        let is_bound = |data: &super::Data| subject.bounds.iter().any(|it| Some(it.variable) == data.variable);
        let (bounds, privates): (Vec<_>, _) =
            privates.into_iter().partition(|it| it.class == Class::Scalar && is_bound(it));
        let copies = self.copy_values(bounds, out);
        out.extend(copies);
        self.make_private(privates, &subject.body, out);
        out.extend(plan.unrolled.map(Stmt::Unroll));
        out.push(self.user(User::Loop(subject.id), &subject.body));
    }

    fn parallel(&mut self, nest: &Nest, counts: &[Name]) -> Vec<Stmt> {
        let mut out = Vec::new();
        let body =
            |this: &mut Self, nest: &Nest| vec![this.user(User::Body(nest.innermost().id), &nest.innermost().body)];
        let child = nest.innermost().only_child().map(|it| Nest::new(it, &self.context.plan.loops[&it.id]));
        match child.filter(|child| self.fuses(nest, child)) {
            None => self.fork(nest, nest, &mut out, |this| this.share(nest, counts, |this| body(this, nest))),
            Some(child) => self.fork(&child, nest, &mut out, |this| {
                this.share(nest, counts, |this| {
                    let mut out = Vec::new();
                    let counts = this.count(&child, &mut out);
                    out.extend(this.share(&child, &counts, |this| body(this, &child)));
                    vec![Stmt::Block(out)]
                })
            }),
        }
        out
    }

    /// When a gang loop holds nothing but a loop over lanes, the lanes can stay awake through all of it.
    fn fuses(&self, outer: &Nest, child: &Nest) -> bool {
        let is_simple =
            |plan: &LoopPlan| plan.first_values.is_empty() && plan.last_values.is_empty() && plan.shared.is_empty();
        let describe = |id, written, purpose| {
            self.context.source.data(id, written, purpose, Some(child.head.id)).unwrap_or_default()
        };
        let is_scalar = |written| {
            let id = self.context.region.named(written, &outer.head.body);
            describe(id, Some(written), Purpose::Private).iter().all(|it| it.class == Class::Scalar)
        };
        // Each lane's copy then serves all the gang's iterations.
        let reduces_alike = || {
            let by_gangs = self.gang_copies.iter().filter(|it| it.within.is_none_or(|id| id == outer.head.id));
            let by_gangs: ir::Variables = by_gangs.map(|it| it.variable).collect();
            let mut parts =
                child.plan.reductions.iter().flat_map(|it| {
                    describe(Some(it.variable), it.written.as_ref(), Purpose::LaneReduction(it.operator))
                });
            let written = ir::accesses(&child.head.body).into_iter().filter(|it| it.writes()).map(|it| it.variable);
            &by_gangs & &written.collect() == child.plan.reductions.iter().map(|it| it.variable).collect()
                && parts.all(|it| it.bounds.iter().all(|(first, count)| first.is_hosts() && count.is_hosts()))
        };
        // Without the barrier between a gang's iterations, its own arrays would be written by two at once.
        let region = self.context.region;
        let named = [ClauseKind::Private, ClauseKind::FirstPrivate]
            .into_iter()
            .flat_map(|kind| region.directive.variables(kind));
        let gangs_own = &named.filter_map(|it| region.named(it, &child.head.body)).collect()
            | &(&ir::declared(&region.body) - &ir::declared(&outer.head.body));
        let writes_own = ir::accesses(&child.head.body).iter().any(|it| {
            it.writes()
                && !it.is_whole()
                && gangs_own.contains(&it.variable)
                && region.variables[it.variable].class != ir::Class::Scalar
        });
        // Each lane would read the bounds for itself.
        let writes = || ir::accesses(&child.head.body).into_iter().filter(|it| it.writes());
        let writes_bound =
            child.head.bounds.iter().any(|bound| writes().any(|it| it.touches(bound.variable, &bound.members)));
        outer.plan.levels == [Level::Gang]
            && !writes_own
            && !writes_bound
            && child.plan.forks()
            && !child.plan.has(Level::Gang)
            && is_simple(outer.plan)
            && is_simple(child.plan)
            && outer.plan.private_clauses.iter().all(is_scalar)
            && reduces_alike()
    }

    /// Runs `inside` once on each thread of the nest's levels within a gang. It is the code of the nest `whole`.
    fn fork(&mut self, nest: &Nest, whole: &Nest, out: &mut Vec<Stmt>, inside: impl FnOnce(&mut Self) -> Vec<Stmt>) {
        if !nest.plan.forks() {
            return out.extend(inside(self));
        }
        let in_memory = self.in_memory.clone();
        let (mut body, mut after) = self.share_scalars(nest, out);
        body.extend(self.copy_to_lanes(nest, whole, out));
        let copies = self.prepare_lane_copies(nest, out);
        let (levels, outer) = (nest.forked_levels(), self.forked.len());
        self.forked.extend(levels);
        copies.iter().for_each(|copy| self.open_lane_copy(copy, levels, &mut body));
        body.push(Stmt::Block(inside(self)));
        copies.iter().for_each(|copy| self.close_lane_copy(copy, levels, &mut body, &mut after));
        self.forked.truncate(outer);
        self.in_memory = in_memory;
        out.extend(levels.iter().rfold(body, |body, &level| vec![Stmt::Fork(level, body)]));
        out.extend(after);
    }

    fn count(&mut self, nest: &Nest, out: &mut Vec<Stmt>) -> Vec<Name> {
        let source = self.context.source;
        let counts =
            Vec::from_iter(nest.loops.iter().map(|it| Name { is_narrow: source.is_narrow(it), ..self.name("count") }));
        out.push(Stmt::Count(nest.loops.iter().map(|it| it.id).zip(counts.clone()).collect()));
        counts
    }

    /// This thread's number among those of `levels`, and how many they are. The dimensions of `num_gangs(a, b, c)`
    /// are laid out in one, the first fastest.
    pub(super) fn position(&self, levels: &[Level], dimension: usize) -> (Int, Int) {
        levels.iter().fold((0.into(), 1.into()), |(number, total): (Int, Int), &level| {
            let (own, count) = match (level, self.dimensions.len().max(1)) {
                (Level::Gang, given) if dimension > given => (0.into(), 1.into()),
                (Level::Gang, 2..) => {
                    let (lower, own) = (&self.dimensions[..dimension - 1], &self.dimensions[dimension - 1]);
                    (Int::Thread(level) / Int::product(lower.iter().map(Int::from)) % own, own.get())
                }
                _ => (Int::Thread(level), Int::Threads(level)),
            };
            (number * count.clone() + own, total * count)
        })
    }

    /// Loops over this thread's iterations.
    fn share(&mut self, nest: &Nest, counts: &[Name], body: impl FnOnce(&mut Self) -> Vec<Stmt>) -> Vec<Stmt> {
        let (plan, source) = (nest.plan, self.context.source);
        let is_few = |gangs: &String| source.constant(gangs).is_some_and(|it| it <= MOST_NARROW_GANGS);
        let has_few_gangs = self.kernel.is_some_and(|it| it.gangs.len() <= 1 && it.gangs.iter().all(is_few));
        let is_blocked = !plan.tile.is_empty() || plan.gang_chunk.is_some();
        // A run's place is counted over the whole nest.
        let is_narrow = counts.iter().all(|count| count.is_narrow)
            && (has_few_gangs || !plan.has(Level::Gang))
            && !(is_blocked || plan.takes_runs && counts.len() > 1);
        let numbers = Vec::from_iter(counts.iter().map(|_| Name { is_narrow, ..self.name("number") }));
        let iteration = self.iteration(nest, counts, &numbers, body);
        if is_blocked {
            self.blocked(plan, counts, &numbers, iteration)
        } else {
            self.strided(nest, counts, &numbers, iteration)
        }
    }

    fn iteration(
        &mut self,
        nest: &Nest,
        counts: &[Name],
        numbers: &[Name],
        body: impl FnOnce(&mut Self) -> Vec<Stmt>,
    ) -> Stmt {
        let (plan, steps, within) = (nest.plan, &nest.head.body, Some(nest.innermost().id));
        let places = || counts.iter().zip(numbers);
        let index = |(it, (count, number)): (&&Loop, (&Name, &Name))| Stmt::Index {
            of: it.id,
            count: count.clone(),
            number: number.clone(),
        };
        let mut inner = Vec::from_iter(nest.loops.iter().zip(places()).map(index));
        let mut privates = self.privates(plan.private_clauses.iter(), &plan.privates, steps, within);
        privates.retain(|data| nest.loops.iter().all(|it| Some(it.index) != data.variable));
        let (copied, privates) =
            privates.into_iter().partition(|it| it.variable.is_some_and(|id| plan.first_values.contains(&id)));
        let copies = self.copy_values(copied, &mut inner);
        inner.extend(copies);
        self.make_private(privates, steps, &mut inner);
        inner.extend(body(self));
        let (mut outer, mut kept) = (Vec::new(), Vec::new());
        for data in self.scalars(&plan.last_values, within) {
            let (last, data) = (self.name("last"), self.measure(&data, &mut outer));
            outer.push(Stmt::Declare(data.clone(), last.clone()));
            inner.push(data.if_held(Stmt::Assign(data.clone(), Place::Named(last.clone()), Place::Variable)));
            kept.push(data.if_held(Stmt::Assign(data.clone(), Place::Variable, Place::Named(last))));
        }
        let is_last = all(places().map(|(count, number)| number.get().apply(Op::Equal, count.get() - 1)));
        let Some(is_last) = is_last.filter(|_| !kept.is_empty()) else { return Stmt::Block(inner) };
        outer.extend([Stmt::Block(inner), Stmt::If(is_last, kept)]);
        Stmt::Block(outer)
    }

    /// A joined nest divides once, and from then on adds the stride digit by digit, with carries.
    fn strided(&mut self, nest: &Nest, counts: &[Name], numbers: &[Name], iteration: Stmt) -> Vec<Stmt> {
        let (plan, is_narrow, mut out) = (nest.plan, numbers[0].is_narrow, Vec::new());
        let (own, threads) = self.position(&plan.levels, plan.gang_dimension);
        let total = Int::product(counts[..if plan.takes_runs { counts.len() } else { 1 }].iter().map(Int::from));
        let [start, stride, end] = [("start", own), ("stride", threads), ("end", total)]
            .map(|(stem, value)| self.hold(stem, is_narrow, value, &mut out));
        let (mut place, mut advance) = (numbers[0].clone(), Vec::new());
        if plan.takes_runs {
            let mut runs = Vec::new();
            let run = self.hold("run", is_narrow, end.get() / &stride, &mut runs);
            let longer = self.hold("longer", is_narrow, end.get() % &stride, &mut runs);
            runs.extend([
                Stmt::Set(end.clone(), run.get() + start.get().less(&longer).select(1, 0)),
                Stmt::Set(start.clone(), run.get() * &start + start.get().min(longer.get())),
                add(&end, &start),
                Stmt::Set(stride.clone(), 1.into()),
            ]);
            out.push(Stmt::If((end.get() / i64::from(SHORTEST_RUN)).at_least(&stride), runs));
            if counts.len() > 1 {
                place = self.hold("place", is_narrow, start.get(), &mut out);
                advance.push(add(&place, &self.hold("step", is_narrow, stride.get(), &mut out)));
            }
        } else if is_narrow {
            // So near the limit of the counters that a stride would pass it, fewer threads take part.
            for (count, _) in counts.iter().zip(&nest.loops).filter(|(_, it)| !self.context.source.leaves_room(it)) {
                let room = Int::Largest(stride.clone()) - count;
                let fewer = Stmt::Set(stride.clone(), stride.get().min(room.max(1)));
                let idle = Stmt::Set(end.clone(), start.get().less(&stride).select(&end, 0));
                out.push(Stmt::If((Int::Largest(stride.clone()) - MOST_NARROW_THREADS).less(count), vec![fewer, idle]));
            }
        }
        let mut inner = Vec::new();
        for (depth, count) in counts.iter().enumerate().skip(1).rev() {
            let number = &numbers[depth];
            inner.push(Stmt::Let(number.clone(), start.get() % count));
            let digit = self.hold("digit", is_narrow, stride.get() % count, &mut inner);
            inner.extend([&start, &stride].map(|it| Stmt::Set(it.clone(), it.get() / count)));
            let carries = number.get().at_least(count);
            advance.extend([add(number, &digit), add(&numbers[depth - 1], carries.clone().select(1, 0))]);
            advance.push(Stmt::Set(number.clone(), number.get() - carries.select(count, 0)));
        }
        inner.push(Stmt::Let(numbers[0].clone(), start.get()));
        let body = [vec![iteration], advance, vec![add(&numbers[0], &stride)]].concat();
        if self.streams_into_reduction(nest) {
            let last = Int::Wide(place.get().into()) + stride.get() * (UNROLLED - 1);
            inner.push(Stmt::While(last.less(&end), (0..UNROLLED).flat_map(|_| body.clone()).collect()));
        }
        inner.push(Stmt::While(place.get().less(&end), body));
        inner.extend(plan.takes_runs.then_some(Stmt::Opaque));
        match all(counts[1..].iter().map(|count| Int::from(0).less(count))) {
            Some(has_iterations) => out.push(Stmt::If(has_iterations, inner)),
            None => out.extend(inner),
        }
        out
    }

    /// Such a kernel runs few, long gangs, and reaches the memory's bandwidth only with several iterations' loads in
    /// flight. A label or a static variable cannot be written twice.
    fn streams_into_reduction(&self, Nest { plan, head, .. }: &Nest) -> bool {
        let is_straight = !ir::any(&head.body, |step| match step {
            Step::Declare(id) => self.context.region.variables[*id].global,
            _ => matches!(step, Step::Loop(_) | Step::Leave(_) | Step::Label(_)),
        });
        plan.has(Level::Gang)
            && !plan.reductions.is_empty()
            && plan.private_clauses.is_empty()
            && is_straight
            && ir::accesses(&head.body).len() <= MOST_UNROLLED_ACCESSES
    }

    /// Tiles, or the chunks of `gang(static:)`, go to the outermost level, and their elements to the others.
    fn blocked(&mut self, plan: &LoopPlan, counts: &[Name], numbers: &[Name], iteration: Stmt) -> Vec<Stmt> {
        let (outermost, others) = plan.levels.split_at(usize::from(plan.has(Level::Gang) || plan.levels.len() > 1));
        let [(first_block, blocks_stride), (first, stride)] =
            [outermost, others].map(|it| self.position(it, plan.gang_dimension));
        let stated = Vec::from_iter(plan.tile.iter().chain(&plan.gang_chunk).take(counts.len()));
        let (mut out, mut each_block, mut each) = (Vec::new(), Vec::new(), Vec::new());
        let block = self.hold("block", false, first_block, &mut out);
        let element = self.hold("element", false, first, &mut each_block);
        let (mut blocks, mut elements) = (Int::from(1), Int::from(1));
        for (from_inside, (count, number)) in counts.iter().zip(numbers).rev().enumerate() {
            let size =
                stated.iter().rev().nth(from_inside).map_or(1.into(), |&size| {
                    self.hold("size", false, Int::Device(size.clone()), &mut out).get().max(1)
                });
            let along = self.hold("blocks", false, count.get().divide_up(size.clone()), &mut out);
            let corner =
                self.hold("corner", false, block.get() / blocks.clone() % &along * size.clone(), &mut each_block);
            each.push(Stmt::Let(number.clone(), corner.get() + element.get() / elements.clone() % size.clone()));
            (blocks, elements) = (blocks * &along, elements * size);
        }
        let is_inside = all(numbers.iter().zip(counts).map(|(number, count)| number.get().less(count)));
        each.extend(is_inside.map(|is_inside| Stmt::If(is_inside, vec![iteration])));
        each.push(add(&element, stride));
        each_block.extend([Stmt::While(element.get().less(elements), each), add(&block, blocks_stride)]);
        out.push(Stmt::While(block.get().less(blocks), each_block));
        out
    }

    /// A loop over `0..count` that the threads of `levels` share. `body` is given the number.
    pub(super) fn each_element(
        &mut self,
        levels: &[Level],
        count: Int,
        body: impl FnOnce(&mut Self, Int) -> Vec<Stmt>,
    ) -> Stmt {
        let ((own, threads), mut out) = (self.position(levels, 1), Vec::new());
        let at = self.hold("element", false, own, &mut out);
        out.push(Stmt::While(at.get().less(count), [body(self, at.get()), vec![add(&at, threads)]].concat()));
        if levels.is_empty() { Stmt::Block(out) } else { Stmt::Fork(Level::Vector, out) }
    }
}
