//! cuRAND's host interface: generators that fill device memory, and those that fill the host's.

use super::kernel::{Kernel, Operand};
use super::library::Library;
use super::status::{CURAND_STATUSES, SUCCESS, Status};
use super::{Call, Failure, Out, Outcome, library_call};
use crate::checks::host;
use crate::{Runtime, Stop};
use accscope_numerics::random::{self, Algorithm, Distribution, Options};
use accscope_numerics::{Element, Runs};
use accscope_trace::{LibraryWork, QueueId};
use rustc_hash::FxHashMap;

const NOT_INITIALIZED: Status = 101;
const TYPE_ERROR: Status = 103;
const OUT_OF_RANGE: Status = 104;
const LENGTH_NOT_MULTIPLE: Status = 105;
const LAUNCH_FAILURE: Status = 201;
const LEGACY_ORDER: i32 = 103;
/// The version whose interface the header follows.
const VERSION: i32 = 10_300;

static CURAND: Library = Library::new("cuRAND", &[10], CURAND_STATUSES, LAUNCH_FAILURE);

struct Generator {
    is_on_host: bool,
    stream: u64,
    /// On a GPU there is none, and the generator's number is NVIDIA's own handle.
    simulated: Option<random::Generator>,
}

#[derive(Default)]
pub struct Generators {
    by_number: FxHashMap<u64, Generator>,
    made: u64,
}

/// One call that draws numbers.
#[derive(Clone, Copy)]
struct Draw {
    symbol: &'static str,
    address: u64,
    count: u64,
    element: Element,
    distribution: Distribution,
}

impl Draw {
    fn send(self, generator: u64) -> accscope_device::Result<Status> {
        type Shaped<Real> = unsafe extern "C" fn(u64, u64, u64, Real, Real) -> Status;
        let Draw { symbol, address, count, .. } = self;
        // SAFETY: each takes a generator, an array and its length, and perhaps two numbers of the array's type.
        unsafe {
            match self.distribution {
                Distribution::Normal { mean, deviation, .. } if self.element.is_double() => {
                    Ok(CURAND.function::<Shaped<f64>>(symbol)?(generator, address, count, mean, deviation))
                }
                Distribution::Normal { mean, deviation, .. } => Ok(CURAND.function::<Shaped<f32>>(symbol)?(
                    generator,
                    address,
                    count,
                    mean as f32,
                    deviation as f32,
                )),
                _ => CURAND.call(symbol, &[generator, address, count]),
            }
        }
    }
}

fn give<T>(out: Out<T>, value: T) -> Outcome {
    super::give(out, value).map_err(|failure| failure.with_status(NOT_INITIALIZED))
}

impl Runtime {
    fn generator(&mut self, number: u64) -> Outcome<&mut Generator> {
        let unknown =
            || Failure::Mistake(NOT_INITIALIZED, "its generator was never created, or is destroyed already".into());
        self.interop.random.by_number.get_mut(&number).ok_or_else(unknown)
    }

    fn draw(&mut self, call: &mut Call, number: u64, draw: Draw) -> Outcome {
        let Draw { symbol, address, count, element, distribution } = draw;
        let Generator { is_on_host, stream, ref simulated } = *self.generator(number)?;
        let needs_pairs = simulated.as_ref().is_some_and(|own| own.options().algorithm.needs_pairs());
        if needs_pairs && matches!(distribution, Distribution::Normal { .. }) && count % 2 == 1 {
            return Err(Failure::Mistake(
                LENGTH_NOT_MULTIPLE,
                format!("normal numbers come in pairs, and it is asked for {count}"),
            ));
        }
        if count == 0 {
            return Ok(());
        }
        let fill = |runtime: &mut Runtime| -> Outcome {
            let storage = runtime.storage_of(address);
            if let Some(own) = &mut runtime.generator(number)?.simulated {
                // SAFETY: it is device memory that has been checked, or host memory that the program named.
                unsafe { own.fill(storage, count, element, distribution) };
            }
            Ok(())
        };
        let bytes = count.saturating_mul(element.bytes());
        let work = LibraryWork { flops: 0, bytes, double_precision: element.is_double() };
        let (site, queue) = if is_on_host { (call.site(self)?, QueueId::SYNC) } else { call.begin_work(self, stream)? };
        let kernel = Kernel { library: &CURAND, name: symbol, site, queue, work };
        if is_on_host {
            self.check_host_operand(kernel.argument(1), address, "use curandCreateGenerator for device memory")?;
            return if self.is_simulated() { fill(self) } else { CURAND.answered(draw.send(number)?) };
        }
        self.check_device_operand(kernel.argument(1), address, bytes, element.bytes())?;
        if self.is_simulated() {
            self.touch_operands(
                &kernel,
                &[Operand { runs: vec![Runs::one(address, bytes)], reads: false, writes: true }],
            )?;
            fill(self)?;
        }
        let mut status = SUCCESS;
        self.launch_library(&kernel, &mut |stream| {
            // SAFETY: it takes a generator and a stream.
            unsafe { CURAND.require("curandSetStream", &[number, stream]) }?;
            status = draw.send(number)?;
            if status == LAUNCH_FAILURE { CURAND.check(symbol, status) } else { Ok(()) }
        })?;
        CURAND.answered(status)
    }
}

fn algorithm(of: i32) -> Outcome<Algorithm> {
    match of {
        100 | 101 => Ok(Algorithm::Xorwow),
        121 => Ok(Algorithm::Mrg),
        161 => Ok(Algorithm::Philox),
        141 | 142 | 200..=204 => {
            Err(Stop::unsupported("of cuRAND's generators, the simulator has XORWOW, MRG32K3A and PHILOX4_32_10")
                .into())
        }
        _ => Err(Failure::Mistake(TYPE_ERROR, format!("{of} is not a curandRngType_t"))),
    }
}

fn create(name: &'static str, out: Out<u64>, of: i32, is_on_host: bool) -> Status {
    library_call(name, |runtime, call| {
        runtime.interop.random.made += 1;
        let mut number = runtime.interop.random.made;
        // SAFETY: it takes a pointer to a generator, and an enum.
        let simulated =
            match runtime.in_library(call, || unsafe { CURAND.call(name, &[&raw mut number as u64, of as u64]) })? {
                Some(status) => CURAND.answered(status).map(|()| None)?,
                None => Some(random::Generator::new(algorithm(of)?)),
            };
        runtime.interop.random.by_number.insert(number, Generator { is_on_host, stream: 0, simulated });
        give(out, number)
    })
}

pub fn curandCreateGenerator(out: Out<u64>, of: i32) -> Status {
    create("curandCreateGenerator", out, of, false)
}

pub fn curandCreateGeneratorHost(out: Out<u64>, of: i32) -> Status {
    create("curandCreateGeneratorHost", out, of, true)
}

pub fn curandDestroyGenerator(number: u64) -> Status {
    library_call("curandDestroyGenerator", |runtime, call| {
        if !runtime.generator(number)?.is_on_host {
            runtime.wait_to_free(call)?;
        }
        runtime.interop.random.by_number.remove(&number);
        // SAFETY: it takes a generator.
        unsafe { runtime.forward(&CURAND, call.name, &[number]) }
    })
}

pub fn curandGetVersion(version: Out<i32>) -> Status {
    give(version, VERSION).map_or(NOT_INITIALIZED, |()| SUCCESS)
}

pub fn curandSetStream(number: u64, stream: u64) -> Status {
    library_call("curandSetStream", |runtime, _| {
        runtime.stream_queue(stream).map_err(|failure| failure.with_status(OUT_OF_RANGE))?;
        runtime.generator(number).map(|generator| generator.stream = stream)
    })
}

fn set(name: &'static str, number: u64, value: u64, change: impl FnOnce(&mut Options) -> Outcome) -> Status {
    library_call(name, |runtime, _| match &mut runtime.generator(number)?.simulated {
        Some(own) => change(own.options_mut()),
        // SAFETY: each takes a generator, and a number or an enum.
        None => unsafe { runtime.forward(&CURAND, name, &[number, value]) },
    })
}

pub fn curandSetPseudoRandomGeneratorSeed(number: u64, seed: u64) -> Status {
    set("curandSetPseudoRandomGeneratorSeed", number, seed, |options| {
        options.seed = seed;
        Ok(())
    })
}

pub fn curandSetGeneratorOffset(number: u64, offset: u64) -> Status {
    set("curandSetGeneratorOffset", number, offset, |options| {
        options.offset = offset;
        Ok(())
    })
}

pub fn curandSetGeneratorOrdering(number: u64, order: i32) -> Status {
    set("curandSetGeneratorOrdering", number, order as u64, |options| {
        options.is_legacy_order = match order {
            100 | 101 | LEGACY_ORDER => order == LEGACY_ORDER,
            102 | 104 => {
                return Err(
                    Stop::unsupported("of cuRAND's orderings, the simulator has DEFAULT, BEST and LEGACY").into()
                );
            }
            _ => return Err(Failure::Mistake(OUT_OF_RANGE, format!("{order} is no ordering of pseudorandom numbers"))),
        };
        Ok(())
    })
}

fn generate(number: u64, draw: Draw) -> Status {
    let mut is_on_host = false;
    let status = library_call(draw.symbol, |runtime, call| {
        is_on_host = runtime.generator(number)?.is_on_host;
        runtime.draw(call, number, draw)
    });
    if is_on_host && status == SUCCESS {
        host::write(draw.address, draw.count * draw.element.bytes());
    }
    status
}

fn normal(mean: impl Into<f64>, deviation: impl Into<f64>, is_exponent: bool) -> Distribution {
    Distribution::Normal { mean: mean.into(), deviation: deviation.into(), is_exponent }
}

macro_rules! draws {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $element:ident = $distribution:expr;)*) => {$(
        pub fn $name(number: u64, address: u64, count: u64 $(, $parameter: $type)*) -> Status {
            let (symbol, element) = (stringify!($name), Element::$element);
            generate(number, Draw { symbol, address, count, element, distribution: $distribution })
        }
    )*};
}

draws! {
    curandGenerate() -> Integer = Distribution::Bits;
    curandGenerateUniform() -> Single = Distribution::Uniform;
    curandGenerateUniformDouble() -> Double = Distribution::Uniform;
    curandGenerateNormal(mean: f32, deviation: f32) -> Single = normal(mean, deviation, false);
    curandGenerateNormalDouble(mean: f64, deviation: f64) -> Double = normal(mean, deviation, false);
    curandGenerateLogNormal(mean: f32, deviation: f32) -> Single = normal(mean, deviation, true);
    curandGenerateLogNormalDouble(mean: f64, deviation: f64) -> Double = normal(mean, deviation, true);
}
