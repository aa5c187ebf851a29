//! Where each private copy lives: in registers or on the stack, in a slice of scratch, or on the device heap.
//!
//! GCC gives each lane a stack of its own, and copies the whole frame each time that it wakes them. So only what one
//! thread uses alone may be a plain variable.

use super::loops::Nest;
use super::{Class, Data, Int, Lowering, Memory, Name, Op, Place, Purpose, Stmt};
use crate::Fault;
use crate::directive::{Spelling, Variable};
use crate::ir::{self, Level, LoopId, Step, VariableId};
use accscope_settings::Temporaries;
use std::rc::Rc;

/// The most that one variable of a kernel may take of a thread's stack.
const MOST_STACK_BYTES: u64 = 4096;
/// GCC puts a gang's own variables in shared memory. With more of it, fewer gangs would fit than with scratch.
const MOST_GANG_STACK_BYTES: u64 = 14 << 10;
const ALIGNMENT: i64 = 16;

pub(super) fn routine_memory() -> Name {
    Name::on_host("memory_0")
}

fn has_level(step: &Step) -> bool {
    matches!(step, Step::Call(call) if call.level.is_some())
}

impl Data {
    pub(super) fn elements(&self) -> Int {
        Int::product(self.bounds.iter().map(|(_, count)| count.clone()))
    }

    pub(super) fn bytes(&self) -> Int {
        self.elements() * self.element_bytes.clone()
    }

    /// For a statement that touches the original, which may have no storage.
    pub(super) fn if_held(&self, statement: Stmt) -> Stmt {
        match self.held.last() {
            Some(held) => Stmt::If(Int::from(0).less(held.clone()), vec![statement]),
            None => statement,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn describe(
        &mut self,
        variable: Option<VariableId>,
        written: Option<&Variable>,
        purpose: Purpose,
        within: Option<LoopId>,
    ) -> Vec<Rc<Data>> {
        let described = self.context.source.data(variable, written, purpose, within);
        described.map_err(|problem| self.problems.push(*problem)).unwrap_or_default().into_iter().map(Rc::new).collect()
    }

    pub(super) fn scalars(&mut self, ids: &[VariableId], within: Option<LoopId>) -> Vec<Rc<Data>> {
        ids.iter().flat_map(|&id| self.describe(Some(id), None, Purpose::Scalar, within)).collect()
    }

    /// What clauses name and what the planner adds, each once.
    pub(super) fn privates<'v>(
        &mut self,
        clauses: impl Iterator<Item = &'v Variable>,
        scalars: &[VariableId],
        steps: &[Step],
        within: Option<LoopId>,
    ) -> Vec<Rc<Data>> {
        let (region, mut seen) = (self.context.region, std::collections::BTreeSet::new());
        let mut all = Vec::from_iter(
            clauses.flat_map(|it| self.describe(region.named(it, steps), Some(it), Purpose::Private, within)),
        );
        all.extend(self.scalars(scalars, within));
        all.retain(|data| seen.insert((data.variable, data.path.clone())));
        all
    }

    /// Puts its sizes in variables, which the host sets where it can. What has no storage has no elements.
    pub(super) fn measure(&mut self, data: &Data, out: &mut Vec<Stmt>) -> Rc<Data> {
        let (mut data, mut sets) = (data.clone(), <[Vec<Stmt>; 2]>::default());
        let bounds = data.bounds.iter_mut().flat_map(|(first, count)| [("first", first), ("length", count)]);
        for (stem, value) in
            bounds.chain([("bytes", &mut data.element_bytes)]).filter(|it| !matches!(it.1, Int::Constant(_)))
        {
            let name = self.hold_where(value, stem, out);
            let sets = &mut sets[usize::from(name.is_hosts)];
            sets.push(Stmt::Set(name.clone(), std::mem::replace(value, name.get())));
            sets.extend((stem != "first").then(|| Stmt::Set(name.clone(), name.get().max(0))));
        }
        for guard in data.guards.iter().rev() {
            let held = self.hold_where(guard, "held", out);
            let sets = &mut sets[usize::from(held.is_hosts)];
            sets.push(Stmt::Set(held.clone(), 1.into()));
            *sets = vec![Stmt::If(guard.clone(), std::mem::take(sets))];
            data.held.insert(0, held.get());
        }
        let [here, on_host] = sets;
        out.extend(here);
        self.sizes.extend(on_host);
        data.into()
    }

    /// A copy on the stack needs no sizes, only whether the original has storage.
    fn measure_if_guarded(&mut self, data: Rc<Data>, out: &mut Vec<Stmt>) -> Rc<Data> {
        if data.guards.is_empty() { data } else { self.measure(&data, out) }
    }

    /// A variable that is zero until it is set, on the side that evaluates `value`.
    fn hold_where(&mut self, value: &Int, stem: &str, out: &mut Vec<Stmt>) -> Name {
        if value.is_hosts() { self.hold_on_host(stem, 0.into()) } else { self.hold(stem, false, 0.into(), out) }
    }

    /// Memory for the thread that runs `out`, with a slice for each thread of the `levels` that it is about to wake.
    pub(super) fn reserve(&mut self, data: &Rc<Data>, levels: &[Level], is_reduced: bool, out: &mut Vec<Stmt>) -> Int {
        let (bytes, has_level) = (data.bytes(), Level::of(&self.context.region.directive).is_some());
        let prefers_heap = self.context.settings.temporaries == Temporaries::Malloc && data.is_sized_at_run_time;
        if !bytes.is_hosts() || prefers_heap && !is_reduced || self.kernel.is_none() && !has_level {
            return self.on_heap(self.position(levels, 1).1 * bytes, out);
        }
        let kernel = self.kernel;
        let most = |levels: &[Level]| {
            Int::product(levels.iter().map(|&level| match kernel {
                Some(kernel) => {
                    i64::from(if level == Level::Worker { kernel.workers } else { kernel.vector_length }).into()
                }
                None => Int::Threads(level),
            }))
        };
        let (slices, own) = (most(&self.forked) * most(levels), self.position(&self.forked, 1).0 * most(levels));
        let before = std::mem::take(&mut self.reserved_bytes);
        if kernel.is_none() {
            let offset = self.hold_on_host("offset", before);
            self.reserved_bytes =
                offset.get() + (slices * bytes.clone()).max(1).divide_up(ALIGNMENT.into()) * ALIGNMENT;
            return routine_memory().get() + &offset + own * bytes;
        }
        self.reserved_bytes = before + slices.clone() * bytes.clone();
        let (scratch, all) = (self.host_name("scratch"), self.gangs.get() * slices.clone());
        let memory = Memory::Scratch { of: data.clone(), slices: all, bytes: bytes.clone(), is_reduced };
        self.planned.push(Stmt::Allocate(scratch.clone(), memory));
        scratch.get() + (Int::Thread(Level::Gang) * slices + own) * bytes
    }

    fn on_heap(&mut self, bytes: Int, out: &mut Vec<Stmt>) -> Int {
        let block = self.name("heap");
        self.uses_heap = true;
        out.push(Stmt::Allocate(block.clone(), Memory::Heap(bytes)));
        block.get()
    }

    /// Takes room on the stack, if there is enough.
    fn fits_stack(&mut self, data: &Data) -> bool {
        let Some(bytes) = data.stack_bytes else { return false };
        let taken = self.gang_stack_bytes + if self.forked.is_empty() { bytes } else { 0 };
        let fits = self.kernel.is_none() || bytes <= MOST_STACK_BYTES && taken <= MOST_GANG_STACK_BYTES;
        self.gang_stack_bytes = if fits { taken } else { self.gang_stack_bytes };
        fits
    }

    /// Gives the thread a copy of each, for use in `steps`.
    pub(super) fn make_private(&mut self, privates: Vec<Rc<Data>>, steps: &[Step], out: &mut Vec<Stmt>) {
        let (is_alone, mut copies, mut exposed) = (!self.forks(steps), Vec::new(), Vec::new());
        for data in privates {
            if data.class == Class::Managed {
                if let Some(id) = data.variable.filter(|_| data.stack_bytes.is_some()) {
                    self.refuse_if_lanes_write(id, &Data { is_lent: false, ..Data::clone(&data) }, steps);
                }
                copies.push(Stmt::Copy(self.measure(&data, out), None));
            } else if data.class == Class::Scalar && !self.keeps_in_memory(&data, steps)
                || is_alone && self.fits_stack(&data)
            {
                let may_be_unset =
                    data.written.is_some() && data.variable.is_some_and(|id| ir::is_read_first(steps, id));
                exposed.extend((is_alone && may_be_unset).then(|| Stmt::Expose(data.clone())));
                copies.push(Stmt::Copy(self.measure_if_guarded(data, out), None));
            } else {
                let data = self.measure(&data, out);
                copies.push(Stmt::Copy(data.clone(), Some(self.reserve(&data, &[], false, out))));
            }
        }
        out.extend(copies.into_iter().chain(exposed));
    }

    /// A scalar that lanes reach through a pointer cannot move to their memory for one loop, so it lies there for good.
    fn keeps_in_memory(&mut self, data: &Data, steps: &[Step]) -> bool {
        let super::Context { region, plan, .. } = self.context;
        let is_shared = |id: &VariableId| ir::loops(steps).iter().any(|it| plan.loops[&it.id].shared.contains(id));
        // In C, any lane of a routine may store through a pointer.
        let is_lent = |id: &VariableId| {
            region.spelling == Spelling::C
                && (data.is_lent || region.variables[*id].aliased)
                && !self.is_gangs_own()
                && ir::any(steps, has_level)
        };
        let id = data.variable.filter(|id| region.variables[*id].aliased && is_shared(id) || is_lent(id));
        data.variable.map(|own| self.in_memory.remove(&own));
        self.in_memory.extend(id);
        id.is_some()
    }

    /// GCC keeps such a variable where the gang's lanes share it.
    fn is_gangs_own(&self) -> bool {
        self.kernel.is_some() && self.forked.is_empty()
    }

    /// GCC itself gives each gang a scalar's value. What the kernel never writes is read from the snapshot.
    pub(super) fn first_private(&mut self, variable: &Variable, steps: &[Step], out: &mut Vec<Stmt>) {
        for data in
            self.describe(self.context.region.named(variable, steps), Some(variable), Purpose::FirstPrivate, None)
        {
            if data.has_value {
                if data.variable.is_some_and(|id| self.is_written_by_lanes(id, &data, steps)) {
                    let data = self.measure(&data, out);
                    let address = self.reserve(&data, &[], false, out);
                    out.push(Stmt::Assign(data.clone(), Place::At(address.clone(), 0.into()), Place::Variable));
                    out.push(Stmt::Copy(data, Some(address)));
                }
                continue;
            }
            let (data, snapshot) = (self.measure(&data, out), self.host_name("snapshot"));
            self.planned.push(Stmt::Allocate(snapshot.clone(), Memory::Snapshot(data.clone(), data.bytes())));
            let mut address = snapshot.get();
            if data.is_lent || ir::accesses(steps).iter().any(|it| it.writes() && Some(it.variable) == data.variable) {
                address = self.reserve(&data, &[], false, out);
                let (to, from) = (|at| Place::At(address.clone(), at), |at| Place::At(snapshot.get(), at));
                let copy = |_: &mut Self, at: Int| vec![Stmt::Assign(data.clone(), to(at.clone()), from(at))];
                out.push(self.each_element(&[Level::Vector], data.elements(), copy));
            }
            out.push(Stmt::Copy(data, Some(address)));
        }
    }

    /// What device code declares, in `scope`, follows the rules of `private`. What has a first value or members
    /// moves only if lanes write it.
    pub(super) fn local(&mut self, id: VariableId, scope: &[Step]) {
        for data in self.describe(Some(id), None, Purpose::Local, None) {
            let stays = match data.class {
                Class::Managed => {
                    self.refuse_if_lanes_write(id, &data, scope);
                    true
                }
                Class::Array if !self.forks(scope) => self.fits_stack(&data),
                // Lanes may write it under another name.
                Class::Structure if data.is_lent && self.context.region.spelling == Spelling::Fortran => {
                    !self.forks(scope)
                }
                // A routine has little memory, so it moves no more than it must.
                Class::Array if self.kernel.is_some() || data.is_lent || data.stack_bytes.is_none() => false,
                _ if self.context.region.variables[id].class != ir::Class::Array => !self.keeps_in_memory(&data, scope),
                _ => !self.is_written_by_lanes(id, &data, scope),
            };
            if !stays {
                self.move_local(id, &data, false);
            }
        }
    }

    fn refuse_if_lanes_write(&mut self, id: VariableId, data: &Data, scope: &[Step]) {
        if !self.is_gangs_own() && self.is_written_by_lanes(id, data, scope) {
            let message = format!("`{}`, which lanes write, and which cannot leave the first lane's stack", data.path);
            let refusal = self.context.region.directive.diagnostic(Fault::Unsupported, 0..0, message);
            self.problems.push(refusal.with_help("have the lanes write a plain local array, and copy that"));
        }
    }

    fn move_local(&mut self, id: VariableId, data: &Data, to_heap: bool) {
        let mut out = Vec::new();
        let data = self.measure(data, &mut out);
        let address =
            if to_heap { self.on_heap(data.bytes(), &mut out) } else { self.reserve(&data, &[], false, &mut out) };
        out.push(Stmt::Copy(data, Some(address)));
        self.program.locals.insert(id, out);
    }

    /// No step declares a Fortran routine's variables, nor those of a lambda, which any thread may run.
    pub(super) fn undeclared_locals(&mut self, steps: &[Step]) {
        let (region, declared) = (self.context.region, ir::declared(&self.context.region.body));
        for (id, variable) in region.variables.iter().enumerate().filter(|(id, _)| !declared.contains(id)) {
            if variable.local {
                let all = self.describe(Some(id), None, Purpose::Local, None);
                for data in all {
                    match data.class {
                        Class::Managed if data.is_parameter => self.refuse_if_lanes_write(id, &data, steps),
                        Class::Managed => {}
                        _ if data.is_sized_at_run_time => self.move_local(id, &data, true),
                        _ => {}
                    }
                }
            } else if self.kernel.is_none() {
                self.local(id, steps);
            }
        }
    }

    fn is_written_by_lanes(&mut self, id: VariableId, data: &Data, scope: &[Step]) -> bool {
        let is_write = |it: &ir::Access| {
            it.variable == id && (it.writes() && it.indirect.is_none() && !it.is_in_allocation || data.is_lent)
        };
        let writes = |steps: &[Step]| ir::accesses(steps).into_iter().any(is_write);
        ir::any(scope, |step| matches!(step, Step::Block(steps) if steps.iter().any(has_level) && writes(steps)))
            || ir::loops(scope).into_iter().any(|inner| {
                let plan = &self.context.plan.loops[&inner.id];
                let Some(reduction) = plan.reductions.iter().find(|it| it.variable == id) else {
                    let is_private = plan.private_clauses.iter().any(|it| it.root() == data.path);
                    return plan.forks() && !is_private && writes(&inner.body);
                };
                let purpose = Purpose::LaneReduction(reduction.operator);
                let parts = self.describe(Some(id), reduction.written.as_ref(), purpose, Some(inner.id));
                parts.iter().any(|part| part.class == Class::Array)
            })
    }

    /// After a fork only the first lane's registers live on, so scalars that any lane may set move to memory. Returns
    /// what each lane does first, and what the first does when it is alone again.
    pub(super) fn share_scalars(&mut self, nest: &Nest, out: &mut Vec<Stmt>) -> (Vec<Stmt>, Vec<Stmt>) {
        let (mut copies, mut after) = (Vec::new(), Vec::new());
        let moving = Vec::from_iter(nest.plan.shared.iter().copied().filter(|id| !self.in_memory.contains(id)));
        for data in self.scalars(&moving, Some(nest.head.id)) {
            // In a routine, other gangs may be updating a global.
            let is_global = data.variable.is_some_and(|id| self.context.region.variables[id].global);
            if data.class != Class::Scalar || self.kernel.is_none() && is_global {
                continue;
            }
            let region = self.context.region;
            if region.spelling == Spelling::C
                && !is_global
                && data.variable.is_some_and(|id| region.variables[id].aliased)
            {
                let message =
                    format!("`{}`, which lanes reach by its address; declare it in a statement of its own", data.path);
                self.problems.push(region.directive.diagnostic(Fault::Unsupported, 0..0, message));
            }
            let data = self.measure(&data, out);
            let mut address = self.reserve(&data, &[], false, out);
            let moved = || Place::At(address.clone(), 0.into());
            let mut moves = [(moved(), Place::Variable), (Place::Variable, moved())]
                .map(|(to, from)| Stmt::Assign(data.clone(), to, from));
            // An argument that is not on the caller's stack may be other gangs' too, and stays where it is.
            if self.kernel.is_none() && data.is_reference {
                let own = self.name("own");
                out.push(Stmt::Locate(data.clone(), own.clone()));
                let is_on_stack = own.get().apply(Op::Equal, -1);
                moves = moves.map(|it| Stmt::If(is_on_stack.clone(), vec![it]));
                address = self.hold("place", false, is_on_stack.select(address, &own), out).get();
            }
            let [there, back] = moves.map(|it| data.if_held(it));
            out.push(there);
            after.push(back);
            self.in_memory.extend(data.variable);
            copies.push(Stmt::Copy(data, Some(address)));
        }
        (copies, after)
    }

    /// Gives each lane the value of what may lie on the first thread's stack. The lanes run the nest `whole`.
    pub(super) fn copy_to_lanes(&mut self, nest: &Nest, whole: &Nest, out: &mut Vec<Stmt>) -> Vec<Stmt> {
        let (super::Context { region, plan, source, .. }, body) = (self.context, &whole.head.body);
        let has_copy = |id: &VariableId, plan: &crate::plan::LoopPlan| {
            plan.shared.contains(id)
                || plan.privates.contains(id)
                || plan.reductions.iter().any(|it| it.variable == *id)
                || plan.private_clauses.iter().any(|it| it.root() == region.variables[*id].name)
        };
        let used = &ir::accesses(body).iter().map(|it| it.variable).collect::<ir::Variables>() - &ir::declared(body);
        let ids = used.into_iter().filter(|id| {
            let is_in_memory = region.variables[*id].mapped
                || plan.copied.contains(id)
                || self.in_memory.contains(id)
                || self.kernel.is_none() && region.variables[*id].global;
            source.is_on_stack(*id)
                && !is_in_memory
                && *id != whole.head.index
                && !has_copy(id, nest.plan)
                && !has_copy(id, whole.plan)
        });
        let scalars = self.scalars(&Vec::from_iter(ids), Some(whole.head.id));
        self.copy_values(scalars, out)
    }

    /// Saves the values, and returns statements that make copies which start with them.
    pub(super) fn copy_values(&mut self, scalars: Vec<Rc<Data>>, out: &mut Vec<Stmt>) -> Vec<Stmt> {
        let scalars = Vec::from_iter(scalars.into_iter().map(|data| self.measure_if_guarded(data, out)));
        let mut copies = Vec::from_iter(scalars.iter().map(|data| Stmt::Copy(data.clone(), None)));
        for data in scalars {
            let value = self.name("value");
            out.push(Stmt::Declare(data.clone(), value.clone()));
            out.push(data.if_held(Stmt::Assign(data.clone(), Place::Named(value.clone()), Place::Variable)));
            copies.push(data.if_held(Stmt::Assign(data.clone(), Place::Variable, Place::Named(value))));
        }
        copies
    }
}
