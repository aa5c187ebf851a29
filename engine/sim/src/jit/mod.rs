//! The compiled tier: x86-64 machine code for the functions that the interpreter has spent time on.
//!
//! A *region* is a function from its start, or from the head of a long loop, for one shape of group. It assumes what
//! the interpreter has seen there ([`profile`]): which blocks run, with which lanes, and which registers are uniform or
//! affine. Guards test each assumption. When one fails, the lanes go back to the interpreter at that very instruction,
//! and a later version assumes less. Results, counts and what the checker is shown are the interpreter's, so it does
//! not matter when, or on which thread, a function is compiled.
//!
//! [`translate`] builds the [`ir`], [`allocate`] prunes it and finds rows, [`emit`] writes machine code, and
//! [`region`] runs that.

mod allocate;
mod arithmetic;
mod assembler;
mod builder;
mod calls;
mod emit;
mod emit_calls;
mod emit_scalars;
mod emit_vectors;
mod ir;
mod joins;
mod profile;
mod region;
mod translate;

pub use region::{Instance, Interpreter, Next};

use crate::compile::Code;
use crate::exec::Context;
use crate::exec::lanes::Mask;
use crate::exec::row::has_wide_vectors;
use crate::place::Place;
use accscope_trace::Schedule;
use profile::Profile;
use region::Region;
use std::sync::Arc;

/// When functions are compiled. Only tests choose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tiering {
    /// Once interpreting them has taken about as long as compiling would.
    #[default]
    WhenHot,
    /// As soon as the interpreter has seen anything new, so that many assumptions fail.
    Early,
    /// Before they first run, with the blocks that have not.
    AtOnce,
    Never,
}

impl Tiering {
    pub fn compiles(self) -> bool {
        self != Self::Never && cfg!(target_arch = "x86_64") && has_wide_vectors()
    }
}

/// All that a region knows of the group that runs it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    vector_length: u32,
    workers: u32,
    /// `%tid.x` of lane 0.
    first_lane: u32,
    lanes: u32,
    /// The function is the kernel of a launch that repeats another.
    is_repeat: bool,
}

impl Shape {
    pub fn new(Schedule { vector_length, workers, .. }: Schedule, place: Place, is_repeat: bool) -> Self {
        Self { vector_length, workers, first_lane: place.first_lane, lanes: place.lanes, is_repeat }
    }
}

/// A region has the blocks from one up to that at which other lanes wait in the interpreter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Start {
    pub block: u32,
    pub limit: u32,
}

struct Version {
    limit: u32,
    /// Of the profile that it was made from.
    generation: u64,
    region: Option<Arc<Region>>,
    #[expect(clippy::vec_box)]
    idle: Vec<Box<Instance>>,
}

/// One function's profile and regions, for one shape and on one host thread.
pub struct Tier {
    pub shape: Shape,
    pub profile: Profile,
    /// By first block.
    versions: Vec<Vec<Version>>,
    /// The ops that were interpreted since anything was compiled, and since the function last started.
    heat: u64,
    own_heat: u64,
}

impl Tier {
    pub fn new(code: &Code, shape: Shape) -> Self {
        let versions = code.blocks.iter().map(|_| Vec::new()).collect();
        Self { shape, profile: Profile::new(code), versions, heat: 0, own_heat: 0 }
    }

    #[inline(always)]
    pub fn interpreted(&mut self, ops: u64) {
        (self.heat, self.own_heat) = (self.heat + ops, self.own_heat + ops);
    }

    /// A loop gets a region of its own only if one call alone pays for that.
    #[inline(always)]
    fn is_hot(&self, block: u32, tiering: Tiering) -> bool {
        /// Compiling an op takes about as long as interpreting it this often, and a region as this many ops besides.
        const RUNS_PER_OP: u64 = 100;
        const RUNS_PER_REGION: u64 = 4000;
        let heat = if block == 0 { self.heat } else { self.own_heat.min(self.heat) };
        match tiering {
            Tiering::WhenHot => heat >= RUNS_PER_OP * self.profile.ops + RUNS_PER_REGION,
            Tiering::Early => heat > self.profile.ops,
            _ => block == 0 || heat > self.profile.ops,
        }
    }

    /// An instance that has taken the running lanes' registers, if there is a region for them or it is time for one.
    #[inline(always)]
    pub fn enter(&mut self, context: &mut Context, code: &Code, start: Start, mask: Mask) -> Option<Box<Instance>> {
        let (number, tiering) = (start.block as usize, context.launch.program.tiering);
        if start.block == 0 && !code.blocks[0].starts_loop {
            self.own_heat = 0;
        }
        let mut index = self.versions[number].iter().position(|version| version.limit == start.limit);
        let is_current = index.is_some_and(|index| self.versions[number][index].generation == self.profile.generation);
        if !is_current && self.is_hot(start.block, tiering) {
            index = Some(self.compile(context, code, start, mask));
        }
        let version = &mut self.versions[number][index?];
        let mut instance = version.idle.pop().or_else(|| Some(Box::new(Instance::new(version.region.clone()?))))?;
        if instance.enter(context.registers, mask) {
            return Some(instance);
        }
        version.idle.push(instance);
        self.profile.note_forms(code, start.block, mask, context.registers);
        None
    }

    #[inline(never)]
    fn compile(&mut self, context: &mut Context, code: &Code, start: Start, mask: Mask) -> usize {
        /// Exits keep the place of every live register, which takes memory in the square of this.
        const MOST_OPS: u64 = 50_000;
        let takes_unseen = context.launch.program.tiering == Tiering::AtOnce;
        self.profile.note_mask(code, start.block, mask);
        self.profile.note_forms(code, start.block, mask, context.registers);
        let (profile, varying_loads) = (&self.profile, &context.tally.varying_loads);
        let request = translate::Request { code, shape: self.shape, start, profile, varying_loads, takes_unseen };
        let region =
            (profile.ops <= MOST_OPS).then(|| Region::compile(request, context.caches)).flatten().map(Arc::new);
        let versions = &mut self.versions[start.block as usize];
        versions.retain(|version| version.limit != start.limit);
        versions.push(Version { limit: start.limit, generation: profile.generation, region, idle: Vec::new() });
        self.heat = 0;
        versions.len() - 1
    }

    /// Keeps an instance that has ended for the next group.
    #[inline(always)]
    pub fn retire(&mut self, instance: Box<Instance>) {
        let is_its =
            |version: &&mut Version| version.region.as_ref().is_some_and(|it| Arc::ptr_eq(it, &instance.region));
        if let Some(version) = self.versions[instance.region.first_block() as usize].iter_mut().find(is_its) {
            version.idle.push(instance);
        }
    }
}
