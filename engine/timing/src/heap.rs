//! The device heap: the time of its calls, which serialise, and the size that a launch needs.

use crate::Profile;
use accscope_device::heap_size_for;
use accscope_trace::LaunchDetail;

/// From the samples of the same size class, along a straight line on logarithmic axes between their numbers of warps.
fn call_ns(samples: &[[u64; 4]], bytes: u64, lanes: u64, warps: f64) -> Option<f64> {
    let samples = || samples.iter().filter(|sample| sample[1] == lanes);
    let sizes = || samples().map(|sample| sample[0]);
    let size = sizes().filter(|&size| size >= bytes).min().or(sizes().max());
    let points =
        || samples().filter(|sample| Some(sample[0]) == size).map(|sample| (sample[2] as f64, sample[3] as f64));
    let by_warps = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
    let below = points().filter(|point| point.0 <= warps).max_by(by_warps);
    let above = points().filter(|point| point.0 > warps).min_by(by_warps);
    match (below, above) {
        (Some((x0, y0)), Some((x1, y1))) => Some(y0 * (y1 / y0).powf((warps / x0).ln() / (x1 / x0).ln())),
        (one, other) => one.or(other).map(|(_, ns)| ns),
    }
}

impl Profile {
    /// `resident_gangs` run at once. A gang's lanes are taken to call together if there are calls enough for that.
    pub(crate) fn heap_ns(&self, launch: &LaunchDetail, resident_gangs: u32) -> f64 {
        let (heap, schedule) = (launch.heap, launch.schedule);
        let gangs = f64::from(schedule.gangs.min(resident_gangs).max(1));
        let callers = (heap.peak_bytes as f64 / heap.largest_request.max(1) as f64).max(1.0);
        let (lanes, warps) = if callers > gangs * f64::from(schedule.workers) * 2.0 {
            (32, callers / 32.0)
        } else {
            (1, callers.min(gangs * f64::from(schedule.workers)))
        };
        let call_ns = |samples| call_ns(samples, heap.largest_request, lanes, warps);
        let further_ns = call_ns(&self.heap.samples).unwrap_or(0.0);
        let first_calls = (warps * lanes as f64).min(heap.calls as f64);
        first_calls * call_ns(&self.heap.first_calls).unwrap_or(further_ns)
            + (heap.calls as f64 - first_calls) * further_ns
    }

    /// A heap size, in whole MiB, that serves all the gangs of this launch that are resident at once.
    pub fn heap_size_needed(&self, launch: &LaunchDetail) -> u64 {
        let heap = launch.heap;
        match heap.needed_bytes {
            0 => heap_size_for(heap.peak_bytes.div_ceil(heap.largest_request.max(1)), heap.largest_request),
            said => said,
        }
    }
}
