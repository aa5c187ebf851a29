//! Walks this thread's stack with the system's unwinder. That takes as long as a small kernel, so a walk is remembered
//! with the places of its return addresses: while those hold the same, it is the same stack.

use accscope_trace::StackId;
use rustc_hash::FxHashMap;
use std::ffi::c_void;

const MOST_FRAMES: usize = 256;
/// Walks that are kept for one depth of the stack.
const MOST_REMEMBERED: usize = 256;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> i32, state: *mut c_void) -> i32;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: &mut i32) -> u64;
    fn _Unwind_GetCFA(context: *mut c_void) -> u64;
}

#[derive(Clone, Copy, PartialEq)]
pub struct Return {
    /// Just after the call, or after the start of the instruction that a signal interrupted.
    pub address: u64,
    /// Where a call keeps it.
    pub slot: u64,
}

impl Return {
    fn is_in_place(&self) -> bool {
        // SAFETY: the slot was on a stack at this depth, and callers stop at the first that has changed. So all the
        // frames below it are live, and it lies in their caller's.
        unsafe { (self.slot as *const u64).read_volatile() == self.address }
    }
}

/// Is given a call and whether a signal interrupted it, and returns whether to go on.
type Visitor<'a> = &'a mut dyn FnMut(Return, bool) -> bool;

/// Visits this thread's calls, innermost first. It allocates nothing.
pub fn walk(mut visitor: Visitor) {
    extern "C" fn visit(context: *mut c_void, visitor: *mut c_void) -> i32 {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder passes its own context, and the state that it was given.
        let (address, frame, visitor) = unsafe {
            (_Unwind_GetIPInfo(context, &mut is_interrupted), _Unwind_GetCFA(context), &mut *visitor.cast::<Visitor>())
        };
        let call = Return { address: address + u64::from(is_interrupted != 0), slot: frame.wrapping_sub(8) };
        (address != 0 && !visitor(call, is_interrupted != 0)).into()
    }
    // SAFETY: `visit` takes the state for what it is.
    unsafe { _Unwind_Backtrace(visit, (&raw mut visitor).cast()) };
}

/// This thread's, innermost first.
pub fn returns(most: usize) -> Vec<Return> {
    let mut found = Vec::new();
    walk(&mut |call, _| {
        found.push(call);
        found.len() < most
    });
    found
}

/// By the depth of the stack, the latest first.
#[derive(Default)]
pub struct Walks(FxHashMap<u64, Vec<(Vec<Return>, StackId)>>);

impl Walks {
    /// `name` is given the return addresses of a stack that is new, innermost first.
    #[inline(never)]
    pub fn identify(&mut self, name: impl FnOnce(&[u64]) -> StackId) -> StackId {
        let marker = 0u8;
        let depth = std::ptr::from_ref(std::hint::black_box(&marker)) as u64;
        let known = self.0.entry(depth).or_default();
        if let Some(at) = known.iter().position(|(walk, _)| walk.iter().all(Return::is_in_place)) {
            known[..=at].rotate_right(1);
            return known[0].1;
        }
        let mut walk = returns(MOST_FRAMES);
        let id = name(&Vec::from_iter(walk.iter().map(|call| call.address)));
        // This function's own frame is gone by the next time, and a signal's frame keeps its address elsewhere.
        let callers = walk.split_off(walk.iter().take_while(|call| call.slot < depth).count());
        if !callers.is_empty() && callers.iter().all(Return::is_in_place) {
            known.truncate(MOST_REMEMBERED - 1);
            known.insert(0, (callers, id));
        }
        id
    }
}

#[test]
fn a_stack_is_walked_once_and_told_from_another_of_the_same_depth() {
    let (mut walks, mut count, mut ids) = (Walks::default(), 0, Vec::new());
    let mut identify = || {
        walks.identify(|_| {
            count += 1;
            StackId(count)
        })
    };
    let identify: &mut dyn FnMut() -> StackId = std::hint::black_box(&mut identify);
    for _ in 0..std::hint::black_box(3) {
        ids.extend([identify().0, identify().0]);
    }
    assert_eq!(ids, [1, 2, 1, 2, 1, 2]);
}
