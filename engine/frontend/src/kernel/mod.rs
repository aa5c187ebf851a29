//! The one lowering: from a [`Plan`] to statements that say all that the host and each thread do around the user's code.
//!
//! A language describes its variables and loops through [`Source`], and prints the [`Program`] that comes back. How
//! iterations are dealt out, where each copy lives and how reductions combine is decided here alone.

mod code;
mod int;
mod launch;
mod loops;
mod reductions;
mod sites;
mod storage;
mod text;

pub use code::{Across, Memory, Place, Program, Stmt, User};
pub use int::{Int, Name, Op};
pub use launch::{launch, routine};
pub use sites::locate_operands;

use crate::directive::{Operator, Variable};
use crate::ir::{self, Level, Loop, LoopId, Region, Step, VariableId, Variables};
use crate::plan::{Kernel, Plan};
use crate::{Diagnostic, Diagnostics};
use accscope_settings::Settings;

/// A variable, or the part of one that a clause names, as its language describes it.
#[derive(Clone, Debug, Default)]
pub struct Data {
    pub variable: Option<VariableId>,
    /// An expression for it, without its own subscripts.
    pub path: String,
    pub written: Option<Variable>,
    /// What the language's printer needs to name the type of an element.
    pub element: String,
    pub class: Class,
    /// What must hold, outermost first, for it to have storage.
    pub guards: Vec<Int>,
    /// Set by lowering: for each guard, a number that is 1 if it held.
    pub held: Vec<Int>,
    /// The first subscript and the count of each dimension.
    pub bounds: Vec<(Int, Int)>,
    pub element_bytes: Int,
    /// Its bytes, if its size is fixed so that a copy could be a plain variable.
    pub stack_bytes: Option<u64>,
    pub is_sized_at_run_time: bool,
    /// How many numbers an element is reduced as. `None` if the support library cannot combine it.
    pub numbers: Option<usize>,
    /// It may be written in ways that the region's accesses do not show.
    pub is_lent: bool,
    /// A scalar that a routine was given by its address.
    pub is_reference: bool,
    /// A local that its declaration gives a value, or a `firstprivate` object that GCC does.
    pub has_value: bool,
    /// A routine's argument by value.
    pub is_parameter: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    Scalar,
    Array,
    Structure,
    /// The language must make and end each copy itself: an allocatable that the region allocates, say.
    Managed,
}

/// Why a variable is asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The planner has made it private or shared.
    Scalar,
    Private,
    FirstPrivate,
    /// Device code declares it. Only arrays and structures that could live elsewhere need an answer.
    Local,
    LaneReduction(Operator),
    GangReduction(Operator),
}

/// A loop's iterations, as the host can work them out if all the guards hold.
pub struct Estimate {
    pub guards: Vec<String>,
    pub count: String,
    /// It reads memory that code in another file may have changed on the device.
    pub may_be_stale: bool,
}

/// What only a language knows.
pub trait Source {
    /// What a variable or a clause stands for in a loop, or else in the whole kernel. A copy is made of each.
    fn data(
        &self,
        variable: Option<VariableId>,
        written: Option<&Variable>,
        purpose: Purpose,
        within: Option<LoopId>,
    ) -> Result<Vec<Data>, Box<Diagnostic>>;
    /// Whether a scalar may lie in memory, where another lane would not find the same one.
    fn is_on_stack(&self, variable: VariableId) -> bool;
    /// Whether a loop's count fits the language's narrow counters.
    fn is_narrow(&self, subject: &Loop) -> bool;
    /// Whether its count is known to leave those counters room for one more stride.
    fn leaves_room(&self, _: &Loop) -> bool {
        false
    }
    fn estimate(&self, subject: &Loop) -> Option<Estimate>;
    /// Whether a gang routine shares a loop out among gangs.
    fn uses_gangs(&self, routine: &str) -> bool;
    /// Whether the kernel's own statements take memory from the heap.
    fn allocates(&self) -> bool;
    fn constant(&self, expression: &str) -> Option<i64>;
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub region: &'a Region,
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub source: &'a dyn Source,
    /// Those of the loops that the host runs around the launch.
    pub host_indices: &'a Variables,
}

struct Lowering<'a> {
    context: Context<'a>,
    /// `None` in a routine, whose first statements stand for the host's.
    kernel: Option<&'a Kernel>,
    program: Program,
    problems: Diagnostics,
    names: usize,
    /// What the host does before it chooses the gangs, and after.
    sizes: Vec<Stmt>,
    planned: Vec<Stmt>,
    gangs: Name,
    /// The gangs along each dimension of `num_gangs`.
    dimensions: Vec<Name>,
    /// The scratch that one gang needs, or the memory that a routine takes as it starts.
    reserved_bytes: Int,
    gang_stack_bytes: u64,
    uses_heap: bool,
    /// The private scalars that lie where all the lanes reach them.
    in_memory: Variables,
    /// The worker and vector levels whose threads are awake.
    forked: Vec<Level>,
    gang_copies: Vec<reductions::Reduced>,
}

impl<'a> Lowering<'a> {
    fn new(context: Context<'a>, kernel: Option<&'a Kernel>) -> Self {
        Lowering {
            context,
            kernel,
            program: Program::default(),
            problems: Diagnostics::default(),
            names: 0,
            sizes: Vec::new(),
            planned: Vec::new(),
            gangs: Name::on_host("gangs_0"),
            dimensions: Vec::new(),
            reserved_bytes: Int::default(),
            gang_stack_bytes: 0,
            uses_heap: false,
            in_memory: Variables::new(),
            forked: Vec::new(),
            gang_copies: Vec::new(),
        }
    }

    fn name(&mut self, stem: &str) -> Name {
        self.names += 1;
        Name { text: format!("{stem}_{}", self.names).into(), is_narrow: false, is_hosts: false }
    }

    fn host_name(&mut self, stem: &str) -> Name {
        Name { is_hosts: true, ..self.name(stem) }
    }

    /// A new variable with this value.
    fn hold(&mut self, stem: &str, is_narrow: bool, value: Int, out: &mut Vec<Stmt>) -> Name {
        let name = Name { is_narrow, ..self.name(stem) };
        out.push(Stmt::Let(name.clone(), value));
        name
    }

    fn hold_on_host(&mut self, stem: &str, value: Int) -> Name {
        let name = self.host_name(stem);
        self.sizes.push(Stmt::Let(name.clone(), value));
        name
    }

    /// Whether other threads than the first run any of `steps`.
    fn forks(&self, steps: &[Step]) -> bool {
        ir::any(steps, |step| match step {
            Step::Loop(inner) => self.context.plan.loops[&inner.id].forks(),
            Step::Call(call) => call.level.is_some(),
            _ => false,
        })
    }

    /// The user's code, after the loops and the declarations that it holds have been lowered.
    fn user(&mut self, user: User, steps: &[Step]) -> Stmt {
        let loops = ir::outer_loops(steps);
        let declared = loops.iter().fold(ir::declared(steps), |own, inner| &own - &ir::declared(&inner.body));
        declared.into_iter().for_each(|id| self.local(id, steps));
        for subject in loops {
            let code = self.lower_loop(subject);
            self.program.loops.insert(subject.id, code);
        }
        Stmt::User(user)
    }
}
