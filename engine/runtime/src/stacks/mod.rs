//! The host's call stacks, in the user's own functions, each entered in the trace once.

mod symbols;
mod unwinding;

use accscope_trace::{DEEPEST_STACK, Stack, StackFrame, StackId};
use rustc_hash::FxHashMap;
use symbols::Symbols;
pub use symbols::source_for;
use unwinding::Walks;
pub use unwinding::{Return, returns, walk};

/// A recursion can make a new stack at every call. Later ones are then left unknown.
const MOST_STACKS: usize = 1 << 18;

#[derive(Default)]
pub struct Stacks {
    walks: Walks,
    symbols: Symbols,
    ids: FxHashMap<Stack, StackId>,
    /// By id, from 1.
    all: Vec<Stack>,
    /// How many of them the trace has.
    written: usize,
}

impl Stacks {
    /// A file that the program was built from, as its sites spell it. It may come with a library in another's place.
    pub fn add_source(&mut self, path: &'static str) {
        self.symbols.add_source(path);
        self.walks = Walks::default();
    }

    /// This thread's.
    pub fn current(&mut self) -> StackId {
        let mut walks = std::mem::take(&mut self.walks);
        let id = walks.identify(|calls| self.of(calls));
        self.walks = walks;
        id
    }

    /// That of these return addresses, innermost first.
    pub fn of(&mut self, calls: &[u64]) -> StackId {
        let mut caller = StackId::UNKNOWN;
        for frame in self.symbols.frames(calls).into_iter().take(DEEPEST_STACK).rev() {
            let stack = Stack { frame, caller };
            caller = match self.ids.get(&stack) {
                Some(&id) => id,
                None if self.all.len() == MOST_STACKS => return StackId::UNKNOWN,
                None => {
                    self.all.push(stack.clone());
                    *self.ids.entry(stack).or_insert(StackId(self.all.len() as u32))
                }
            };
        }
        caller
    }

    /// The next one that the trace lacks.
    pub fn next_unwritten(&mut self) -> Option<Stack> {
        self.all.get(self.written).cloned().inspect(|_| self.written += 1)
    }

    /// Innermost first.
    pub fn frames(&self, id: StackId) -> Vec<StackFrame> {
        let stack = |id: StackId| self.all.get((id.0 as usize).checked_sub(1)?);
        std::iter::successors(stack(id), |callee| stack(callee.caller)).map(|stack| stack.frame.clone()).collect()
    }
}
