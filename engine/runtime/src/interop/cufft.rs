//! cuFFT: plans, their streams and work areas, and transforms.

use super::kernel::{Kernel, Operand};
use super::library::Library;
use super::status::{CUFFT_STATUSES, SUCCESS, Status};
use super::{Call, Failure, Out, Outcome, library_call};
use crate::Runtime;
use accscope_numerics::fft::{Layout, Transform};
use accscope_numerics::{Element, Runs};
use accscope_trace::LibraryWork;
use rustc_hash::FxHashMap;

const INVALID_PLAN: Status = 1;
const INVALID_TYPE: Status = 3;
const INVALID_VALUE: Status = 4;
const EXEC_FAILED: Status = 6;
const INVALID_SIZE: Status = 8;
const NO_WORKSPACE: Status = 13;
const FORWARD: i32 = -1;
const INVERSE: i32 = 1;
/// The version whose interface the header follows.
const VERSION: i32 = 11_000;

static CUFFT: Library = Library::new("cuFFT", &[12, 11, 10], CUFFT_STATUSES, EXEC_FAILED);

/// Each `cufftType`, with the call that runs it and the elements of its input and output.
const TYPES: [(i32, &str, [Element; 2]); 6] = [
    (41, "cufftExecC2C", [Element::SingleComplex, Element::SingleComplex]),
    (42, "cufftExecR2C", [Element::Single, Element::SingleComplex]),
    (44, "cufftExecC2R", [Element::SingleComplex, Element::Single]),
    (105, "cufftExecZ2Z", [Element::DoubleComplex, Element::DoubleComplex]),
    (106, "cufftExecD2Z", [Element::Double, Element::DoubleComplex]),
    (108, "cufftExecZ2D", [Element::DoubleComplex, Element::Double]),
];

#[derive(Clone, Copy, Default)]
struct Plan {
    /// Once it is made, with the call that runs it.
    made: Option<(Transform, &'static str)>,
    stream: u64,
    /// The program gives the work area.
    is_manual: bool,
    work_area: Option<u64>,
    work_bytes: u64,
}

/// On a GPU, a plan's number is NVIDIA's own.
#[derive(Default)]
pub struct Plans {
    by_number: FxHashMap<i32, Plan>,
    made: i32,
}

/// A plan as the most general call asks for it.
struct Request {
    sizes: Vec<i64>,
    /// The embedding, stride and distance of the input and of the output.
    sides: [(Option<Vec<i64>>, i64, i64); 2],
    of: i32,
    batch: i64,
}

fn mistake<T>(status: Status, message: impl Into<String>) -> Outcome<T> {
    Err(Failure::Mistake(status, message.into()))
}

fn give<T>(out: Out<T>, value: T) -> Outcome {
    super::give(out, value).map_err(|failure| failure.with_status(INVALID_VALUE))
}

fn basic(sizes: &[i32], of: i32, batch: i32) -> Request {
    let sizes = sizes.iter().copied().map(i64::from).collect();
    Request { sizes, sides: [(None, 1, 0), (None, 1, 0)], of, batch: batch.into() }
}

/// The arrays are the program's, of `rank` numbers each, or null.
fn many<T: Copy + Into<i64>>(rank: i32, sizes: u64, sides: [(u64, T, T); 2], of: i32, batch: T) -> Request {
    let read = |address: u64| {
        // SAFETY: see above.
        let number = |index| unsafe { (address as *const T).add(index).read() }.into();
        (address != 0 && (1..=3).contains(&rank)).then(|| (0..rank as usize).map(number).collect())
    };
    let sides = sides.map(|(embedding, stride, distance)| (read(embedding), stride.into(), distance.into()));
    Request { sizes: read(sizes).unwrap_or_default(), sides, of, batch: batch.into() }
}

impl Request {
    fn transform(&self) -> Outcome<(Transform, &'static str)> {
        let Some((_, runner, elements)) = TYPES.into_iter().find(|known| known.0 == self.of) else {
            return mistake(INVALID_TYPE, format!("{} is not a cufftType", self.of));
        };
        if self.sizes.is_empty() {
            return mistake(INVALID_VALUE, "it needs the sizes of one, two or three dimensions");
        }
        if self.sizes.iter().any(|&size| size < 1) || self.batch < 1 {
            return mistake(
                INVALID_SIZE,
                format!("it is asked for {} transforms of size {:?}", self.batch, self.sizes),
            );
        }
        let three = |sizes: &[i64]| {
            let mut all = [1; 3];
            all.iter_mut().rev().zip(sizes.iter().rev()).for_each(|(slot, &size)| *slot = size as u64);
            all
        };
        let mut layouts = None;
        // With no embedding, cuFFT looks at no stride or distance.
        if let [(Some(from), from_stride, from_distance), (Some(to), to_stride, to_distance)] = &self.sides {
            let layout = |embedding: &[i64], stride: i64, distance: i64| {
                if stride < 1 || embedding[1..].iter().any(|&size| size < 1) || distance < 0 && self.batch > 1 {
                    return mistake(
                        INVALID_VALUE,
                        "a stride or an embedding is not positive, or a distance is negative",
                    );
                }
                Ok(Layout { embedding: three(embedding), stride: stride as u64, distance: distance.max(0) as u64 })
            };
            layouts = Some([layout(from, *from_stride, *from_distance)?, layout(to, *to_stride, *to_distance)?]);
        }
        Ok((Transform { sizes: three(&self.sizes), batch: self.batch as u64, elements, layouts }, runner))
    }

    /// `symbol` is `cufftMakePlanMany64` or `cufftGetSizeMany64`, which gives the size of the work area.
    fn send(&self, symbol: &str, plan: i32) -> accscope_device::Result<(Status, u64)> {
        let (mut bytes, rank) = (0, self.sizes.len() as u64);
        let side = |(embedding, stride, distance): &(Option<Vec<i64>>, i64, i64)| {
            [embedding.as_ref().map_or(0, |sizes| sizes.as_ptr() as u64), *stride as u64, *distance as u64]
        };
        let (first, last) = (
            [plan as u64, rank, self.sizes.as_ptr() as u64],
            [self.of as u64, self.batch as u64, &raw mut bytes as u64],
        );
        // SAFETY: both take these twelve arguments, and only read the arrays.
        let status =
            unsafe { CUFFT.call(symbol, [first, side(&self.sides[0]), side(&self.sides[1]), last].as_flattened()) }?;
        Ok((status, bytes))
    }
}

impl Runtime {
    fn fft_plan(&mut self, number: i32) -> Outcome<&mut Plan> {
        let unknown = || Failure::Mistake(INVALID_PLAN, "its plan was never created, or is destroyed already".into());
        self.interop.fft.by_number.get_mut(&number).ok_or_else(unknown)
    }

    fn new_fft_plan(&mut self, call: &Call) -> Outcome<i32> {
        self.interop.fft.made += 1;
        let mut number = self.interop.fft.made;
        // SAFETY: it takes a pointer to a handle.
        self.in_library(call, || unsafe { CUFFT.require("cufftCreate", &[&raw mut number as u64]) })?;
        self.interop.fft.by_number.insert(number, Plan::default());
        Ok(number)
    }

    fn drop_fft_plan(&mut self, number: i32) -> Outcome {
        self.interop.fft.by_number.remove(&number);
        // SAFETY: it takes a handle.
        unsafe { self.forward(&CUFFT, "cufftDestroy", &[number as u64]) }
    }

    /// The simulator asks for room for the complex data once, as cuFFT does for most large transforms.
    fn fft_work_bytes(&mut self, call: &Call, symbol: &str, number: i32, request: &Request) -> Outcome<u64> {
        self.fft_plan(number)?;
        let [from, to] = request.transform()?.0.sides(false);
        match self.in_library(call, || request.send(symbol, number))? {
            None => Ok(from.bytes().max(to.bytes())),
            Some((status, bytes)) => CUFFT.answered(status).map(|()| bytes),
        }
    }

    fn make_fft_plan(&mut self, call: &Call, number: i32, request: &Request) -> Outcome<u64> {
        if self.fft_plan(number)?.made.is_some() {
            return mistake(INVALID_PLAN, "its plan is made already");
        }
        let work_bytes = self.fft_work_bytes(call, "cufftMakePlanMany64", number, request)?;
        let plan = self.fft_plan(number)?;
        (plan.made, plan.work_bytes) = (Some(request.transform()?), work_bytes);
        Ok(work_bytes)
    }

    fn run_fft(&mut self, call: &mut Call, number: i32, [from, to]: [u64; 2], direction: i32) -> Outcome {
        let plan = *self.fft_plan(number)?;
        let Some((transform, runner)) = plan.made else { return mistake(INVALID_PLAN, "its plan has no sizes yet") };
        let complex_bytes = transform.elements[0].bytes().max(transform.elements[1].bytes());
        match () {
            _ if runner != call.name => return mistake(INVALID_VALUE, format!("its plan is made for {runner}")),
            _ if ![FORWARD, INVERSE].contains(&direction) => {
                return mistake(INVALID_VALUE, "its direction is neither CUFFT_FORWARD nor CUFFT_INVERSE");
            }
            _ if [from, to].iter().any(|&address| address == 0 || !address.is_multiple_of(complex_bytes)) => {
                return mistake(INVALID_VALUE, "an array is null, or is not aligned as complex numbers are");
            }
            _ if plan.is_manual && plan.work_area.is_none() && plan.work_bytes > 0 => {
                return mistake(
                    NO_WORKSPACE,
                    "its plan does not allocate a work area, and cufftSetWorkArea gave it none",
                );
            }
            _ => {}
        }
        let ((site, queue), [input, output]) = (call.begin_work(self, plan.stream)?, transform.sides(from == to));
        // cuFFT passes over the data once for each dimension.
        let passes = transform.sizes.iter().filter(|&&size| size > 1).count().max(1) as u64;
        let bytes = input.bytes().saturating_add(output.bytes()).saturating_mul(passes);
        let work = LibraryWork { flops: transform.flops(), bytes, double_precision: input.element.is_double() };
        let kernel = Kernel { library: &CUFFT, name: runner, site, queue, work };
        self.check_device_operand(kernel.argument(1), from, input.reach(), complex_bytes)?;
        self.check_device_operand(kernel.argument(2), to, output.reach(), complex_bytes)?;
        let work_area = plan.work_area.filter(|_| plan.work_bytes > 0);
        if let Some(address) = work_area {
            self.check_device_operand(kernel.unwritten_argument("workArea"), address, plan.work_bytes, 1)?;
        }
        if self.is_simulated() {
            let written =
                output.runs(to).into_iter().chain(work_area.map(|address| Runs::one(address, plan.work_bytes)));
            let mut operands = vec![Operand { runs: input.runs(from), reads: true, writes: false }];
            operands.extend(written.map(|runs| Operand { runs: vec![runs], reads: false, writes: true }));
            self.touch_operands(&kernel, &operands)?;
            // SAFETY: both sides have been checked.
            unsafe { transform.run(self.storage_of(from), self.storage_of(to), direction == FORWARD) };
        }
        // SAFETY: each takes a handle, and then a stream, or two arrays and perhaps a direction.
        self.launch_library(&kernel, &mut |stream| unsafe {
            CUFFT.require("cufftSetStream", &[number as u64, stream])?;
            CUFFT.require(runner, &[number as u64, from, to, direction as u64])
        })
    }
}

pub fn cufftCreate(out: Out<i32>) -> Status {
    library_call("cufftCreate", |runtime, call| give(out, runtime.new_fft_plan(call)?))
}

pub fn cufftDestroy(number: i32) -> Status {
    library_call("cufftDestroy", |runtime, call| {
        // Programs destroy plans that they never made, and cuFFT only says so.
        runtime.fft_plan(number).map_err(|_| Failure::Status(INVALID_PLAN))?;
        runtime.wait_to_free(call)?;
        runtime.drop_fft_plan(number)
    })
}

pub fn cufftSetStream(number: i32, stream: u64) -> Status {
    library_call("cufftSetStream", |runtime, _| {
        runtime.stream_queue(stream).map_err(|failure| failure.with_status(INVALID_VALUE))?;
        runtime.fft_plan(number).map(|plan| plan.stream = stream)
    })
}

pub fn cufftSetAutoAllocation(number: i32, is_automatic: i32) -> Status {
    library_call("cufftSetAutoAllocation", |runtime, call| {
        let plan = runtime.fft_plan(number)?;
        // A plan that is made has its work area already.
        if plan.made.is_none() {
            plan.is_manual = is_automatic == 0;
        }
        // SAFETY: it takes a handle and a flag.
        unsafe { runtime.forward(&CUFFT, call.name, &[number as u64, is_automatic as u64]) }
    })
}

pub fn cufftSetWorkArea(number: i32, address: u64) -> Status {
    library_call("cufftSetWorkArea", |runtime, call| {
        runtime.fft_plan(number)?.work_area = Some(address).filter(|&address| address != 0);
        // SAFETY: it takes a handle and a device address.
        if address == 0 { Ok(()) } else { unsafe { runtime.forward(&CUFFT, call.name, &[number as u64, address]) } }
    })
}

pub fn cufftGetSize(number: i32, bytes: Out<u64>) -> Status {
    library_call("cufftGetSize", |runtime, _| give(bytes, runtime.fft_plan(number)?.work_bytes))
}

pub fn cufftGetVersion(version: Out<i32>) -> Status {
    give(version, VERSION).map_or(INVALID_VALUE, |()| SUCCESS)
}

fn plan(name: &'static str, out: Out<i32>, request: Request) -> Status {
    library_call(name, |runtime, call| {
        let number = runtime.new_fft_plan(call)?;
        let made = runtime.make_fft_plan(call, number, &request).and_then(|_| give(out, number));
        made.or_else(|failure| runtime.drop_fft_plan(number).and(Err(failure)))
    })
}

fn make(name: &'static str, number: i32, request: Request, bytes: Out<u64>) -> Status {
    library_call(name, |runtime, call| give(bytes, runtime.make_fft_plan(call, number, &request)?))
}

/// With no plan, for an estimate.
fn measure(name: &'static str, number: Option<i32>, request: Request, bytes: Out<u64>) -> Status {
    library_call(name, |runtime, call| {
        let own = number.map_or_else(|| runtime.new_fft_plan(call), Ok)?;
        let measured = runtime.fft_work_bytes(call, "cufftGetSizeMany64", own, &request);
        if number.is_none() {
            runtime.drop_fft_plan(own)?;
        }
        give(bytes, measured?)
    })
}

/// The four calls that take a transform's shape in one way.
macro_rules! planners {
    ($([$($plan:ident $estimate:ident)?] $make:ident $get_size:ident $parameters:tt = $request:expr;)*) => {$(
        planners!(@made $make $get_size $parameters $request);
        planners!(@new [$($plan $estimate)?] $parameters $request);
    )*};
    (@made $make:ident $get_size:ident ($($parameter:ident: $type:ty),*) $request:expr) => {
        pub fn $make(number: i32, $($parameter: $type,)* bytes: Out<u64>) -> Status {
            make(stringify!($make), number, $request, bytes)
        }

        pub fn $get_size(number: i32, $($parameter: $type,)* bytes: Out<u64>) -> Status {
            measure(stringify!($get_size), Some(number), $request, bytes)
        }
    };
    (@new [] $parameters:tt $request:expr) => {};
    (@new [$plan:ident $estimate:ident] ($($parameter:ident: $type:ty),*) $request:expr) => {
        pub fn $plan(out: Out<i32>, $($parameter: $type),*) -> Status {
            plan(stringify!($plan), out, $request)
        }

        pub fn $estimate($($parameter: $type,)* bytes: Out<u64>) -> Status {
            measure(stringify!($estimate), None, $request, bytes)
        }
    };
}

planners! {
    [cufftPlan1d cufftEstimate1d] cufftMakePlan1d cufftGetSize1d(x: i32, of: i32, batch: i32) = basic(&[x], of, batch);
    [cufftPlan2d cufftEstimate2d] cufftMakePlan2d cufftGetSize2d(x: i32, y: i32, of: i32) = basic(&[x, y], of, 1);
    [cufftPlan3d cufftEstimate3d] cufftMakePlan3d cufftGetSize3d(x: i32, y: i32, z: i32, of: i32) = basic(&[x, y, z], of, 1);
    [cufftPlanMany cufftEstimateMany] cufftMakePlanMany cufftGetSizeMany(
        rank: i32, n: u64, from: u64, istride: i32, idist: i32, to: u64, ostride: i32, odist: i32, of: i32, batch: i32
    ) = many(rank, n, [(from, istride, idist), (to, ostride, odist)], of, batch);
    [] cufftMakePlanMany64 cufftGetSizeMany64(
        rank: i32, n: u64, from: u64, istride: i64, idist: i64, to: u64, ostride: i64, odist: i64, of: i32, batch: i64
    ) = many(rank, n, [(from, istride, idist), (to, ostride, odist)], of, batch);
}

macro_rules! transforms {
    ($($name:ident($($given:ident)?) = $direction:expr;)*) => {$(
        pub fn $name(number: i32, from: u64, to: u64 $(, $given: i32)?) -> Status {
            library_call(stringify!($name), |runtime, call| runtime.run_fft(call, number, [from, to], $direction))
        }
    )*};
}

transforms! {
    cufftExecC2C(direction) = direction;
    cufftExecZ2Z(direction) = direction;
    cufftExecR2C() = FORWARD;
    cufftExecD2Z() = FORWARD;
    cufftExecC2R() = INVERSE;
    cufftExecZ2D() = INVERSE;
}
