//! Reductions, each in a fixed order.
//!
//! Numbers, and structures of numbers, stay in registers: the support library combines the lanes, and the last gang
//! to finish combines the gangs. Anything else has a slice of scratch for each lane and each gang, and a second launch
//! combines the gangs' slices.

use super::loops::Nest;
use super::{Across, Class, Data, Int, Lowering, Memory, Name, Place, Purpose, Stmt, User};
use crate::Fault;
use crate::directive::Operator;
use crate::ir::{Level, LoopId, VariableId};
use crate::plan::{Kernel, Reduction};
use std::rc::Rc;

/// The memory of partial results starts with a count of finished gangs. Each gang then has a slot for each number.
const COUNTER_BYTES: i64 = 64;
const SLOT_BYTES: i64 = 16;

/// One scalar or array of a reduction, at one level.
#[derive(Clone)]
pub(super) struct Reduced {
    pub variable: VariableId,
    /// For a gang's copy, the loop in which it stands for the variable.
    pub within: Option<LoopId>,
    data: Rc<Data>,
    /// What the device does to measure it.
    measures: Vec<Stmt>,
    operator: Operator,
    home: Home,
}

#[derive(Clone)]
enum Home {
    /// The variable that holds the combined value.
    Registers(Name),
    /// The address of the first slice.
    Slices(Int),
}

impl Reduced {
    fn clear(&self, place: Place) -> Stmt {
        Stmt::Clear(self.data.clone(), self.operator, place)
    }

    fn combine(&self, into: Place, from: Place, if_changed: bool) -> Stmt {
        Stmt::Combine { data: self.data.clone(), operator: self.operator, into, from, if_changed }
    }

    /// An absent argument has no storage, and nothing has changed its total.
    fn store(&self, total: &Name) -> Stmt {
        self.combine(Place::Variable, named(total), !self.data.guards.is_empty())
    }

    fn assign(&self, to: Place, from: Place) -> Stmt {
        Stmt::Assign(self.data.clone(), to, from)
    }

    fn reduce(&self, value: &Name, across: Across) -> Stmt {
        Stmt::Reduce(self.data.clone(), self.operator, value.clone(), across)
    }

    /// A new variable that starts as the identity.
    fn start(&self, name: &Name) -> [Stmt; 2] {
        [Stmt::Declare(self.data.clone(), name.clone()), self.clear(named(name))]
    }
}

fn named(name: &Name) -> Place {
    Place::Named(name.clone())
}

impl Lowering<'_> {
    /// `levels`: those whose threads have a copy each. There are none for a gang's own.
    fn copies(
        &mut self,
        reduction: &Reduction,
        within: Option<LoopId>,
        levels: &[Level],
        out: &mut Vec<Stmt>,
    ) -> Vec<Reduced> {
        let (&Reduction { operator, variable, .. }, mut all) = (reduction, Vec::new());
        let purpose =
            if levels.is_empty() { Purpose::GangReduction(operator) } else { Purpose::LaneReduction(operator) };
        for data in self.describe(Some(variable), reduction.written.as_ref(), purpose, within) {
            let mut copy =
                Reduced { variable, within, data, measures: Vec::new(), operator, home: Home::Slices(0.into()) };
            if copy.data.bounds.is_empty() && copy.data.numbers.is_some() {
                if !copy.data.guards.is_empty() {
                    copy.data = self.measure(&copy.data, out);
                }
                let total = self.name("total");
                out.extend(copy.start(&total));
                copy.home = Home::Registers(total);
            } else if levels.is_empty() && !copy.data.bytes().is_hosts() {
                let message =
                    format!("a reduction over gangs on `{}`, whose size the host cannot know", copy.data.path);
                self.problems.push(self.context.region.directive.diagnostic(Fault::Unsupported, 0..0, message));
                continue;
            } else {
                copy.data = self.measure(&copy.data, &mut copy.measures);
                out.extend(copy.measures.clone());
                copy.home = Home::Slices(self.reserve(&copy.data, levels, true, out));
            }
            all.push(copy);
        }
        all
    }

    /// Before the lanes wake.
    pub(super) fn prepare_lane_copies(&mut self, nest: &Nest, out: &mut Vec<Stmt>) -> Vec<Reduced> {
        let (within, levels) = (Some(nest.head.id), nest.forked_levels());
        nest.plan.reductions.iter().flat_map(|it| self.copies(it, within, levels, out)).collect()
    }

    /// On each thread, before its iterations.
    pub(super) fn open_lane_copy(&mut self, copy: &Reduced, levels: &[Level], body: &mut Vec<Stmt>) {
        let first = match &copy.home {
            Home::Slices(first) => first,
            // On the device the total is still the identity. A Fortran host runs the lanes in turn, and so carries it on.
            Home::Registers(total) => {
                return body.extend([Stmt::Copy(copy.data.clone(), None), copy.assign(Place::Variable, named(total))]);
            }
        };
        let own = first.clone() + self.position(levels, 1).0 * copy.data.bytes();
        body.push(self.each_element(&[], copy.data.elements(), |_, at| vec![copy.clear(Place::At(own.clone(), at))]));
        body.push(Stmt::Copy(copy.data.clone(), Some(own)));
    }

    /// On each thread after its iterations, and then on the first when it is alone again.
    pub(super) fn close_lane_copy(
        &mut self,
        copy: &Reduced,
        levels: &[Level],
        body: &mut Vec<Stmt>,
        after: &mut Vec<Stmt>,
    ) {
        let total = match &copy.home {
            Home::Registers(total) => total,
            Home::Slices(first) => {
                // Anything but an array may be in the first lane's registers.
                let folding = if copy.data.class == Class::Array { &[Level::Vector][..] } else { &[] };
                return after.push(self.fold(copy, folding, first.clone(), self.position(levels, 1).1));
            }
        };
        let across = if levels.contains(&Level::Worker) { Across::Workers } else { Across::Lanes };
        // Every thread of the scope must take part, so the idle lanes of a worker loop wake for it.
        let (value, has_lanes) = (self.name("value"), levels.contains(&Level::Vector));
        let if_active = |it| if has_lanes { it } else { Stmt::If(Int::Thread(Level::Vector).less(1), vec![it]) };
        let mut each = Vec::from(copy.start(&value));
        each.extend([if_active(copy.assign(named(&value), Place::Variable)), copy.reduce(&value, across)]);
        each.push(if_active(copy.assign(named(total), named(&value))));
        body.push(if has_lanes { Stmt::Block(each) } else { Stmt::Fork(Level::Vector, each) });
        after.push(copy.store(total));
    }

    /// Combines slices into the variable. An element that none has changed is left alone: it may be another gang's.
    fn fold(&mut self, copy: &Reduced, levels: &[Level], first: Int, slices: Int) -> Stmt {
        self.each_element(levels, copy.data.elements(), |this, at| {
            let folded = this.name("folded");
            let each = this.each_element(&[], slices, |_, slice| {
                vec![copy.combine(named(&folded), Place::At(first + slice * copy.data.bytes(), at.clone()), false)]
            });
            let start = copy.within.filter(|_| levels.contains(&Level::Gang)).map(|id| Stmt::User(User::Start(id)));
            let store = copy.combine(Place::Element(at), named(&folded), true);
            copy.start(&folded).into_iter().chain([each]).chain(start).chain([store]).collect()
        })
    }

    /// At the start of a kernel.
    pub(super) fn start_gang_copies(&mut self, kernel: &Kernel, out: &mut Vec<Stmt>) {
        for (reduction, within) in &kernel.reductions {
            for copy in self.copies(reduction, *within, &[], out) {
                if let Home::Slices(own) = &copy.home {
                    out.push(self.each_element(&[Level::Vector], copy.data.elements(), |_, at| {
                        vec![copy.clear(Place::At(own.clone(), at))]
                    }));
                }
                self.gang_copies.push(copy);
            }
        }
    }

    /// Runs `inner` with the gang's copies for a loop, or for the whole kernel, in the variables' place.
    pub(super) fn with_gang_copies(
        &mut self,
        within: Option<LoopId>,
        inner: impl FnOnce(&mut Self) -> Vec<Stmt>,
    ) -> Stmt {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for copy in self.gang_copies.iter().filter(|copy| copy.within == within) {
            match &copy.home {
                Home::Slices(own) => before.push(Stmt::Copy(copy.data.clone(), Some(own.clone()))),
                Home::Registers(total) => {
                    before.extend([Stmt::Copy(copy.data.clone(), None), copy.assign(Place::Variable, named(total))]);
                    after.push(copy.assign(named(total), Place::Variable));
                }
            }
        }
        Stmt::Block([before, inner(self), after].concat())
    }

    /// Of all the arrays that gangs reduce.
    pub(super) fn reduced_elements(&self) -> Option<Int> {
        let arrays = self.gang_copies.iter().filter(|copy| matches!(copy.home, Home::Slices(_)));
        arrays.map(|copy| copy.data.elements()).reduce(|all, next| all + next)
    }

    /// Each gang posts its results, and the one that comes last combines them all. Returns the elements and the body
    /// of a second launch, if slices need one.
    pub(super) fn finish_gang_copies(&mut self, out: &mut Vec<Stmt>) -> Option<(Int, Vec<Stmt>)> {
        let (elements, work) = (self.reduced_elements(), self.host_name("work"));
        let (mut slots, mut gather, mut store, mut second) = (0, Vec::new(), Vec::new(), Vec::new());
        // The second launch has its gangs along one dimension.
        let dimensions = std::mem::take(&mut self.dimensions);
        for copy in std::mem::take(&mut self.gang_copies) {
            match &copy.home {
                Home::Slices(own) => {
                    second.extend(copy.measures.clone());
                    second.push(self.fold(&copy, &[Level::Gang, Level::Vector], own.in_first_gang(), self.gangs.get()));
                }
                Home::Registers(total) => {
                    out.push(copy.reduce(total, Across::Post(work.clone(), slots)));
                    let value = self.name("value");
                    gather.extend(copy.start(&value));
                    gather.push(copy.reduce(&value, Across::Gangs(work.clone(), slots)));
                    gather.push(copy.assign(named(total), named(&value)));
                    store.extend(copy.within.map(|id| Stmt::User(User::Start(id))));
                    store.push(copy.store(total));
                    slots += copy.data.numbers.unwrap_or(0);
                }
            }
        }
        self.dimensions = dimensions;
        if slots > 0 {
            let bytes = self.gangs.get() * (SLOT_BYTES * slots as i64) + COUNTER_BYTES;
            self.planned.push(Stmt::Allocate(work.clone(), Memory::Internal(bytes)));
            store.insert(0, Stmt::Fork(Level::Vector, gather));
            out.push(Stmt::If(Int::IsLastGang(work), store));
        }
        Some((elements?, second))
    }
}

impl Int {
    /// The value that the first gang finds.
    fn in_first_gang(&self) -> Int {
        match self {
            Int::Thread(Level::Gang) => 0.into(),
            Int::Binary(op, operands) => operands[0].in_first_gang().apply(*op, operands[1].in_first_gang()),
            _ => self.clone(),
        }
    }
}
