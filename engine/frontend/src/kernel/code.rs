//! The statements of lowered code. Whatever one declares or binds lasts to the end of the list that holds it.

use super::{Data, Int, Name};
use crate::directive::Operator;
use crate::ir::{Level, LoopId, VariableId};
use std::collections::BTreeMap;
use std::rc::Rc;

/// One launch with what the host does for it, or the body of a routine.
#[derive(Default)]
pub struct Program {
    pub main: Vec<Stmt>,
    /// What stands in the place of each counted loop of the user's code.
    pub loops: BTreeMap<LoopId, Vec<Stmt>>,
    /// What follows the declaration of each local that lives elsewhere.
    pub locals: BTreeMap<VariableId, Vec<Stmt>>,
}

#[derive(Clone)]
pub enum Stmt {
    Block(Vec<Stmt>),
    Let(Name, Int),
    Set(Name, Int),
    If(Int, Vec<Stmt>),
    While(Int, Vec<Stmt>),
    User(User),
    /// The user's loop that follows has at most so many iterations, and is unrolled whole.
    Unroll(i64),

    /// Has the runtime choose the gangs of one of the site's kernels, as `accscope_plan` describes.
    Plan {
        gangs: Name,
        kernel: usize,
        busy: Int,
        stated: Int,
        scratch: Int,
    },
    Launch {
        gangs: Name,
        workers: u32,
        lanes: u32,
        body: Vec<Stmt>,
    },
    /// Declares a name for the address of new memory.
    Allocate(Name, Memory),
    /// A kernel does this before it calls routines that may take [`Memory::Shared`].
    EmptyStacks,
    /// Runs once on each thread of the level. After it, the first goes on alone with the values in its own registers.
    Fork(Level, Vec<Stmt>),
    /// Something that GCC cannot remove. If nothing follows a loop, it wakes the idle lanes at every iteration to tell
    /// them of its branch.
    Opaque,

    /// Evaluates the bounds of a nest, and declares each loop's number of iterations.
    Count(Vec<(LoopId, Name)>),
    /// Gives a loop's index a copy, with its value in the iteration of this number, from 0.
    Index {
        of: LoopId,
        count: Name,
        number: Name,
    },

    /// Makes the variable mean a copy, which lies at an address or else is a plain variable.
    Copy(Rc<Data>, Option<Int>),
    /// Keeps a variable in memory, where the checks see that it is unset. In a register GCC would make up a value.
    Expose(Rc<Data>),
    /// Declares a name for the variable's address, or for -1 if that is on the thread's stack.
    Locate(Rc<Data>, Name),
    /// Declares a variable that holds one element.
    Declare(Rc<Data>, Name),
    Assign(Rc<Data>, Place, Place),
    /// Sets a place to the operator's identity.
    Clear(Rc<Data>, Operator, Place),
    /// Combines the second place into the first. `if_changed`: not while the second is the identity.
    Combine {
        data: Rc<Data>,
        operator: Operator,
        into: Place,
        from: Place,
        if_changed: bool,
    },
    /// Combines a value with other threads', in a fixed order. All of them take part, and each gets the result.
    Reduce(Rc<Data>, Operator, Name, Across),
}

#[derive(Clone, Copy)]
pub enum User {
    /// The statements of the kernel or routine.
    All,
    /// A loop as it is written.
    Loop(LoopId),
    /// One iteration's statements. A `continue` or `cycle` goes on with what follows them.
    Body(LoopId),
    /// What starts the result of array syntax, such as `sum(a)`, before the loop that stands for it counts.
    Start(LoopId),
}

#[derive(Clone)]
pub enum Memory {
    /// For one launch. `is_reduced`: threads read one another's slices.
    Scratch {
        of: Rc<Data>,
        slices: Int,
        bytes: Int,
        is_reduced: bool,
    },
    /// For partial results, which no check looks at.
    Internal(Int),
    /// The host's values of a `firstprivate` variable.
    Snapshot(Rc<Data>, Int),
    Heap(Int),
    /// What a routine's lanes share: from the worker's stack in shared memory, or else the heap.
    Shared(Int),
}

#[derive(Clone)]
pub enum Place {
    /// The variable, or the copy that it means here.
    Variable,
    /// One of its elements within the bounds, counted from 0.
    Element(Int),
    Named(Name),
    /// An element of the array that lies at an address.
    At(Int, Int),
}

#[derive(Clone)]
pub enum Across {
    /// Those of one worker.
    Lanes,
    /// All the threads of the gang.
    Workers,
    /// One thread of each gang leaves its value in this memory, in slots from the given one on. Nothing comes back.
    Post(Name, usize),
    /// The lanes of the last gang combine what all have posted. Their own value is the identity.
    Gangs(Name, usize),
}

impl Operator {
    /// As the support library knows it. There a logical value is 0 or 1, and for `.eqv.` 1 is false.
    pub fn on_numbers(self) -> Operator {
        match self {
            Operator::And => Operator::BitAnd,
            Operator::Or => Operator::BitOr,
            Operator::Equivalent | Operator::NotEquivalent => Operator::BitXor,
            other => other,
        }
    }
}
