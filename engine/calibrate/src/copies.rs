//! The time of copies, by size and route.

use crate::bench::{BUFFER_BYTES, Bench, Timing, curve, median};
use accscope_cuda::CudaDevice;
use accscope_device::{Device, Result, Ticket};
use accscope_timing::{CopyCost, Curve, TransferCosts};
use accscope_trace::{QueueId, Route};
use std::time::Duration;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
/// Close together where the way that a copy is made changes.
const SIZES: [u64; 15] = [
    8,
    4 * KIB,
    16 * KIB,
    64 * KIB,
    64 * KIB + 8,
    256 * KIB,
    MIB,
    3 * MIB / 2,
    2 * MIB,
    4 * MIB,
    8 * MIB,
    16 * MIB,
    32 * MIB,
    64 * MIB,
    128 * MIB,
];
const LARGEST: u64 = SIZES[SIZES.len() - 1];
/// Each round visits every size, so that a busy moment of the host spoils few samples of any one.
const ROUNDS: usize = 7;
/// Long enough for the copying threads to fall asleep, as they do while a program computes.
const HOST_WORK: Duration = Duration::from_millis(5);

/// `measure` gives one size's timing for each of `N` kinds of copy.
fn costs<const N: usize>(mut measure: impl FnMut(u64) -> Result<[Timing; N]>) -> Result<[CopyCost; N]> {
    let mut round = || SIZES.into_iter().map(&mut measure).collect::<Result<Vec<_>>>();
    let rounds = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    let medians = |kind: usize, part: fn(&Timing) -> f64| {
        let at = |size: usize| median(rounds.iter().map(|round| part(&round[size][kind])).collect());
        curve(SIZES.into_iter().enumerate().map(|(size, bytes)| (bytes, at(size))))
    };
    Ok(std::array::from_fn(|kind| CopyCost {
        host: medians(kind, |timing| timing.host),
        device: medians(kind, |timing| timing.device),
        first: None,
    }))
}

/// Uploads two arrays and then downloads them, as a region with `copy` does.
fn there_and_back(bench: &mut Bench, arrays: [&mut [u8]; 2], route: Route) -> Result<[Timing; 2]> {
    let (buffer, bytes, hosts) = (bench.buffer, arrays[0].len() as u64, arrays.map(<[u8]>::as_mut_ptr));
    let mut both = |copy: &dyn Fn(&mut CudaDevice, *mut u8) -> Result<Option<Ticket>>| {
        let [first, second] = hosts.map(|host| bench.time_once(|device| copy(device, host)));
        Result::Ok(first?.mean(second?))
    };
    // SAFETY: the arrays are borrowed until each copy has been waited for.
    let up = both(&|device, host| unsafe { device.upload(QueueId::SYNC, buffer, host, bytes, route) })?;
    // SAFETY: as above.
    let down = both(&|device, host| unsafe { device.download(QueueId::SYNC, host, buffer, bytes, route) })?;
    Ok([up, down])
}

fn repeated(bench: &mut Bench, memory: &mut [u8], route: Route) -> Result<[CopyCost; 2]> {
    let (first, second) = memory.split_at_mut(LARGEST as usize);
    costs(|bytes| {
        let mut trip = || there_and_back(bench, [&mut first[..bytes as usize], &mut second[..bytes as usize]], route);
        trip().and_then(|_| trip()).and_then(|_| trip())
    })
}

/// Of arrays that the program made and filled a while ago.
fn first(bench: &mut Bench, route: Route) -> Result<[CopyCost; 2]> {
    costs(|bytes| {
        let filled = || (0..bytes).map(|index| index as u8).collect::<Vec<u8>>();
        let (mut first, mut second) = (filled(), filled());
        empty_host_caches();
        std::thread::sleep(HOST_WORK);
        there_and_back(bench, [&mut [0; 8], &mut [0; 8]], route)?;
        there_and_back(bench, [&mut first, &mut second], route)
    })
}

pub fn measure(bench: &mut Bench) -> Result<TransferCosts> {
    // Never freed, because the last route leaves it pinned.
    let (memory, buffer) = (vec![1u8; 2 * LARGEST as usize].leak(), bench.buffer);
    let mut from_ordinary_memory = |route| {
        let (mut costs, firsts) = (repeated(bench, memory, route)?, first(bench, route)?);
        costs.iter_mut().zip(firsts).for_each(|(cost, first)| cost.first = Some(Box::new(first)));
        Result::Ok(costs)
    };
    let [staged_up, staged_down] = from_ordinary_memory(Route::Staged)?;
    let [pageable_up, pageable_down] = from_ordinary_memory(Route::Pageable)?;
    // All at once, as one array would be pinned.
    // SAFETY: the memory lives as long as the process.
    bench.time_once(|device| unsafe {
        device.upload(QueueId::SYNC, buffer, memory.as_ptr(), 2 * LARGEST, Route::Pinned)
    })?;
    let [pinned_up, pinned_down] = repeated(bench, memory, Route::Pinned)?;
    let [on_device, fill] = costs(|bytes| {
        Ok([
            bench.time(3, |device| device.copy(QueueId::SYNC, buffer, buffer + BUFFER_BYTES / 2, bytes))?,
            bench.time(3, |device| device.fill(QueueId::SYNC, buffer, 0, bytes))?,
        ])
    })?;
    Ok(TransferCosts { staged_up, staged_down, pageable_up, pageable_down, pinned_up, pinned_down, on_device, fill })
}

pub fn empty_host_caches() {
    std::hint::black_box(vec![1u8; 32 * MIB as usize]);
}

/// What a small upload takes beyond its usual time when the driver's code has left the host's caches.
pub fn cold_start_ns(bench: &mut Bench) -> Result<f64> {
    let (word, buffer) = ([0u8; 8], bench.buffer);
    let extra = (0..ROUNDS).map(|_| {
        empty_host_caches();
        // SAFETY: the word outlives the wait.
        let upload =
            |device: &mut CudaDevice| unsafe { device.upload(QueueId::SYNC, buffer, word.as_ptr(), 8, Route::Staged) };
        Ok(bench.time_once(upload)?.device - bench.time(3, upload)?.device)
    });
    Ok(median(extra.collect::<Result<_>>()?).max(0.0))
}

/// What the first pinned upload of an array takes in the call, beyond the second.
pub fn pinning(bench: &mut Bench) -> Result<Curve> {
    let buffer = bench.buffer;
    let mut extra_ns = |bytes: u64| {
        // Never freed, because it stays pinned.
        let host = vec![1u8; bytes as usize].leak().as_ptr();
        // SAFETY: the array lives as long as the process.
        let upload =
            |device: &mut CudaDevice| unsafe { device.upload(QueueId::SYNC, buffer, host, bytes, Route::Pinned) };
        Ok((bench.time_once(upload)?.host - bench.time_once(upload)?.host).max(0.0))
    };
    let point = |bytes| Ok((bytes, median((0..5).map(|_| extra_ns(bytes)).collect::<Result<_>>()?)));
    Ok(curve([64 * KIB, MIB, 16 * MIB].map(point).into_iter().collect::<Result<Vec<_>>>()?))
}
