//! The host's time in calls of the driver.

use crate::bench::{Bench, curve, gangs_of, median, rounded};
use crate::{copies, ptx};
use accscope_device::{Device, Launch, Result};
use accscope_timing::HostCosts;
use accscope_trace::{Purpose, QueueId};
use std::time::Instant;

fn first_launch_ns(bench: &mut Bench) -> Result<f64> {
    let arguments = bench.arguments([0; 3]);
    let runs = (0..7).map(|_| {
        let launch = Launch { kernel: bench.load(ptx::empty())?, schedule: gangs_of(1, 128), arguments: &arguments };
        Ok(bench.time_once(|device| device.launch(QueueId::SYNC, &launch))?.host)
    });
    Ok(median(runs.collect::<Result<_>>()?))
}

/// As a program's arrays are allocated: with nothing freed before, and the driver's code out of the cache.
fn growing_allocations(bench: &mut Bench) -> Result<Vec<(u64, f64)>> {
    let mut blocks = Vec::new();
    let mut cost = |bytes| {
        let runs = (0..5).map(|_| {
            copies::empty_host_caches();
            let start = Instant::now();
            blocks.push(bench.device.allocate(bytes, Purpose::Mapping)?);
            Ok(start.elapsed().as_nanos() as f64)
        });
        Ok((bytes, median(runs.collect::<Result<_>>()?)))
    };
    let costs = [2 << 20, 32 << 20, 256 << 20].map(&mut cost).into_iter().collect();
    blocks.into_iter().try_for_each(|block| bench.device.release(block)).and(costs)
}

pub fn call_costs(bench: &mut Bench) -> Result<HostCosts> {
    let empty = bench.load(ptx::empty())?;
    let launch = bench.run(empty, gangs_of(1, 128), [0; 3], 2001)?;
    let order = bench.time(201, |device| device.order(QueueId::SYNC, QueueId(1)))?;
    let growing = growing_allocations(bench)?;
    let (mut allocate, mut free) = (Vec::new(), Vec::new());
    for bytes in [256, 256 << 10, 2 << 20, 32 << 20, 512 << 20] {
        // Several at once, as programs hold them: small blocks then share the driver's larger ones.
        let mut runs = (Vec::new(), Vec::new());
        for _ in 0..9 {
            let start = Instant::now();
            let blocks = (0..4).map(|_| bench.device.allocate(bytes, Purpose::Mapping)).collect::<Result<Vec<_>>>()?;
            let allocated = Instant::now();
            blocks.into_iter().try_for_each(|block| bench.device.release(block))?;
            runs.0.push((allocated - start).as_nanos() as f64 / 4.0);
            runs.1.push(allocated.elapsed().as_nanos() as f64 / 4.0);
        }
        allocate.push((bytes, median(runs.0)));
        free.push((bytes, median(runs.1)));
    }
    Ok(HostCosts {
        launch_ns: rounded(launch.host),
        first_launch_ns: rounded((first_launch_ns(bench)? - launch.host).max(0.0)),
        first_copy_ns: rounded(copies::cold_start_ns(bench)?),
        wait_ns: rounded((launch.total - launch.host - launch.device).max(0.0)),
        order_ns: rounded(order.host),
        grow: Some(curve(allocate.iter().copied().filter(|small| small.0 < growing[0].0).chain(growing.clone()))),
        allocate: curve(allocate),
        free: curve(free),
        pin: None,
    })
}
