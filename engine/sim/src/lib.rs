//! A GPU simulated on the CPU. It runs the same PTX as a real one, on separate memory, checks every access, and counts
//! the work that the timing model needs. `docs/simulator.md` describes what it models.
//!
//! `program` links modules, `compile` turns a function into threaded code, `exec` runs that for one gang, and `launch`
//! and `pool` spread gangs over host threads. `jit` turns the threaded code that is hot into machine code.
//!
//! Work is counted from the PTX as GCC wrote it, once for each warp. Instructions and sectors are also counted for each source
//! line. A *load round* is a set of global loads that can be in
//! flight together: each basic block has as many as its longest chain of dependent loads. The register count is an estimate
//! from liveness. The parts of a `.v2` or `.v4` access count as separate requests.
//!
//! # How it runs
//!
//! A module is only indexed when it is loaded. A function is compiled to threaded code when it is first called: small callees
//! are inlined, branches on constants decided, common sequences fused (a warp's whole reduction is one instruction), and
//! registers packed into few slots.
//!
//! Up to 128 lanes of one worker step together. A register is *uniform*, *affine* in the lane number, or *varying*, and only
//! the last is a vector, so most address arithmetic and loop control is scalar, a contiguous load is one copy, and code that
//! runs in one lane uses no vectors at all. On x86-64, vector loops use AVX2 and FMA; a processor without them runs
//! arithmetic lane by lane.
//!
//! # Machine code
//!
//! On x86-64 with AVX2, a function is compiled to machine code (`src/jit`) once interpreting it has taken about as long as
//! compiling would. No compiler is needed at run time. Elsewhere, or where executable memory is refused, it stays in the
//! interpreter.
//!
//! | The code assumes | If that turns out wrong |
//! |---|---|
//! | Only the blocks that have run will run | The lanes go back to the interpreter at that instruction, and a later version assumes less. |
//! | A block that always had the same lanes keeps them, and a branch that never divided them does not | Likewise |
//! | Lanes that meet agree on a value that has never varied | Likewise |
//! | An affine index does not wrap | Likewise |
//!
//! Uniform and affine values are scalars, and chains of vector operations share one loop. Outside a vector loop only lane 0
//! runs, and GCC then broadcasts its registers to the other lanes; all of that is scalar code. Each load and store remembers
//! its block, the pages that the checker has cleared, and the stretch that it is moving through. In a sequential loop the
//! checker gives it a bitmap to test or set in place of a call. Rare instructions call the interpreter's routines.
//!
//! Both tiers give the same results and counts, and show the checker the same accesses, so it does not matter when a
//! function is compiled. Nothing is sampled but the L1 cache's hits.
//!
//! # Threads and checks
//!
//! Threads take gangs in batches: from both ends if the kernel has no ordered operation and no call, and otherwise in
//! ascending order. A gang that reaches an ordered operation early is set aside until the gangs
//! below it have finished. A reduction therefore runs in parallel up to its last step, but a kernel that calls `malloc`, or
//! uses the result of a global atomic, in every iteration runs on one thread at a time.
//!
//! Before a launch, the simulator follows the pointers from which the kernel's stores are computed, from its arguments to
//! their blocks. No read of any other block can race, so such reads are only checked for unset and stale bytes. Every read is
//! logged if the launch is `async`, if the kernel calls a function too large to inline, or if it stores through a pointer or a
//! 64-bit index that it loads from an array. A store so wild that it lands in another block, 64 GiB or more away, could hide
//! a race on that block.
//!
//! The same search finds the blocks that a kernel reaches only by atomics. There the checker sees each address once for each
//! thread. If all the atomics are integer additions whose results are unused, as in a histogram, each thread keeps its own
//! sums until its last gang has ended.
//!
//! The checker keeps up to four bits for each byte that kernels touch, shared by all threads. The thread that first touches a
//! page compares it with the host's copy, and after the last gang looks at what the launch did to it. Only pages whose state
//! changes are left for one thread to record, or all of them if the launch is `async`. Large copies use several threads too.
//!
//! # Repeated launches
//!
//! `compile::steering` finds the loads on which a kernel's addresses and branches depend. If a launch has the same schedule as
//! an earlier one, and those loads would find the same bytes, it makes the same accesses (`repeats`). Its counts are then the earlier
//! ones, and the checker judges the remembered sets of bytes beforehand. If it has no objection, the launch runs in code that
//! neither counts nor watches, and whose vector loops read contiguous lanes straight from memory.
//! Otherwise it runs in full, so every finding still comes from a real access.
//!
//! # Tests
//!
//! `cargo test -p accscope-sim` runs each family of instructions against tables of expected values, on scalars and on vectors,
//! in both tiers. With `-- --ignored` the same cases run on a CUDA GPU.
//!
//! Two tests take their inputs from seeds, and `ACCSCOPE_FUZZ_ROUNDS` and `ACCSCOPE_FUZZ_SEED` choose others:
//!
//! ```text
//! ACCSCOPE_FUZZ_ROUNDS=100000 cargo test -p accscope-sim fuzz   # loads and runs damaged PTX
//! ACCSCOPE_FUZZ_ROUNDS=1000 cargo test -p accscope-sim tiers    # compares generated kernels with the interpreter alone
//! ```
//!
//! # Where the time goes
//!
//! `docs/figures.md` has the shares. Besides its machine code, a launch that repeats none pays for these:
//!
//! - Each request is checked, counted and added to the footprint in a call of its own, and a gather lane by lane.
//! - It compares each page that it touches with the host's copy, unless the host is known not to have written there.
//! - Each gang adds what it wrote to bitmaps that all threads share, which are seldom in the cache.
//! - In a collapsed loop whose rows are short, the index arithmetic is done on vectors, and each access is counted in pieces.
//! - Each launch opens and closes every block that it touches, which shows for an array of many short rows, each allocated by
//!   itself.
//! - The host's own code, the hashing of transfers and the marking of stale host bytes run on one thread. They bound the
//!   gain from many threads on runs of a second or less. In a reduction, threads also wait for their turn to add.

mod compile;
#[expect(unsafe_code)]
mod copy;
#[expect(unsafe_code)]
mod device;
#[expect(unsafe_code)]
mod exec;
#[expect(unsafe_code)]
mod float_mode;
mod heap;
mod host;
#[expect(unsafe_code)]
mod jit;
#[expect(unsafe_code)]
mod launch;
mod lines;
#[expect(unsafe_code)]
mod memory;

mod place;
#[expect(unsafe_code)]
mod pool;
#[expect(unsafe_code)]
mod printf;
#[expect(unsafe_code)]
mod program;
#[expect(unsafe_code)]
mod repeats;
mod sites;
mod waiting;

pub use device::SimDevice;
pub use jit::Tiering;
