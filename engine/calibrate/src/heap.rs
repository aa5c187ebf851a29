//! The cost of device `malloc` and `free`, by block size and by how many threads call at once.

use crate::bench::{Bench, gangs_of, rounded};
use crate::ptx;
use accscope_device::Result;
use accscope_timing::{Hardware, HeapCosts};

/// The default. A heap of 256 MiB is up to 1.6 times slower.
pub const HEAP_BYTES: u64 = 8 << 20;

/// The largest request in each of the allocator's size classes, whose speeds differ more than tenfold.
const CLASS_SIZES: [u64; 17] =
    [64, 144, 224, 304, 464, 624, 944, 1904, 2176, 4360, 6552, 8744, 13_128, 17_512, 26_280, 52_584, 105_000];

/// The first calls vary from launch to launch by as much as all the further ones can take.
const LEAST_FURTHER_SHARE: f64 = 0.3;

const DECLARATIONS: &str = ".extern .func (.param .u64 block) malloc (.param .u64 bytes);
.extern .func free (.param .u64 block);";

const BODY: &str = "{
.param .u64 in;
.param .u64 out;
st.param.u64 [in], %a;
call (out), malloc, (in);
ld.param.u64 %at, [out];
}
{
.param .u64 in;
st.param.u64 [in], %at;
call free, (in);
}";

pub fn measure(bench: &mut Bench, hardware: &Hardware) -> Result<HeapCosts> {
    let kernel = bench.load(ptx::repeated(DECLARATIONS, "", BODY))?;
    let (mut first_calls, mut samples) = (Vec::new(), Vec::new());
    for bytes in CLASS_SIZES {
        for lanes in [1, 32] {
            for warps in [1, 16].into_iter().chain([1, 4, 9, 16].map(|each| each * hardware.multiprocessors)) {
                let callers = u64::from(warps * lanes);
                if callers * bytes <= HEAP_BYTES {
                    let mut launch_ns =
                        |rounds| bench.run(kernel, gangs_of(warps, lanes), [rounds, bytes, 0], 2).map(|run| run.device);
                    let rounds = (32_768 / callers).clamp(3, 16);
                    let (once, all) = (launch_ns(1)?, launch_ns(rounds)?);
                    let further = (all - once).max(LEAST_FURTHER_SHARE * all) / (rounds - 1) as f64;
                    let sample = |ns: f64| [bytes, lanes.into(), warps.into(), rounded(ns / callers as f64) as u64];
                    first_calls.push(sample(once));
                    samples.push(sample(further));
                }
            }
        }
    }
    Ok(HeapCosts { first_calls, samples })
}
