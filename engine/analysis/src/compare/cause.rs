//! The largest part of the gap between two runs, and where it lies.

use super::{Comparison, Run, host_gains};
use crate::words::{counted, place, title};
use crate::{Counters, Kernel, Report};
use accscope_timing::Handicap;
use accscope_trace::{LaunchDetail, units};

fn costliest_kernel(report: &Report) -> Option<&Kernel> {
    report.kernels().map(|(_, kernel)| kernel).max_by_key(|kernel| kernel.ns)
}

/// What the model finds, if the runs' costliest kernels do the same work in as many launches.
fn handicap(slower: &Report, faster: &Report) -> Option<String> {
    let (slow, fast) =
        costliest_kernel(slower).zip(costliest_kernel(faster)).filter(|(a, b)| a.launches == b.launches)?;
    let (slow, fast) = (&slow.detail, &fast.detail);
    let both = |figure: &dyn Fn(&LaunchDetail) -> String| format!("{} against {}", figure(slow), figure(fast));
    let lanes = || {
        format!(
            "in kernels, for want of lanes: each gang has {}",
            both(&|it| it.schedule.threads_per_gang().to_string())
        )
    };
    if slow.work.is_none() || fast.work.is_none() {
        let (own, other) = (slow.schedule, fast.schedule);
        return (own.gangs == other.gangs && 2 * own.threads_per_gang() <= other.threads_per_gang() && own.gangs > 0)
            .then(lanes);
    }
    let work = |launch: &LaunchDetail| launch.work.unwrap_or_default();
    let handicaps = crate::kernels::profile_of(&slower.run).handicaps(slow, fast);
    Some(match handicaps.into_iter().max_by_key(|(_, ns)| *ns).filter(|(_, ns)| *ns > 0)?.0 {
        Handicap::Lanes => lanes(),
        Handicap::IdleLanes => {
            format!(
                "in kernels, to idle lanes: of a warp's 32, those at work are {}",
                both(&|it| format!("{:.1}", work(it).working_lanes()))
            )
        }
        Handicap::Gangs => {
            format!("in kernels, for want of gangs: {}", both(&|it| units::count(it.schedule.gangs.into())))
        }
        Handicap::Occupancy if slow.shared_bytes > fast.shared_bytes && slow.registers <= fast.registers => {
            format!(
                "in kernels, to low occupancy: a gang's shared memory is {}",
                both(&|it| units::bytes(it.shared_bytes.into()))
            )
        }
        Handicap::Occupancy => {
            format!("in kernels, to low occupancy: a thread's registers are {}", both(&|it| it.registers.to_string()))
        }
        Handicap::Mallocs => mallocs(&slower.totals),
        Handicap::Traffic => {
            let sectors =
                |it: &LaunchDetail| units::count(work(it).load_sectors.saturating_add(work(it).store_sectors));
            format!("in kernels, to memory traffic: a launch's sectors are {}", both(&sectors))
        }
        Handicap::Instructions => {
            format!(
                "in kernels, to more work: a launch's instructions are {}",
                both(&|it| units::count(work(it).instructions))
            )
        }
    })
}

fn mallocs(counters: &Counters) -> String {
    format!("in kernels, which call the device's malloc {} times", units::count(counters.device_mallocs))
}

fn in_host_code(slower: &Run, faster: &Run) -> String {
    let [slowly, quickly] = [slower, faster].map(|run| units::nanoseconds(run.host_ns));
    let gains =
        host_gains(&slower.report, &faster.report).filter(|(_, ns)| *ns > (slower.host_ns - faster.host_ns) / 2);
    let at = gains.max_by_key(|(_, ns)| *ns).map(|(at, _)| format!("; most of it at {}", place(&at.file, at.line)));
    format!("in host code, {slowly} against {quickly}, as measured{}", at.unwrap_or_default())
}

pub(super) fn cause(comparison: &Comparison, slow: usize, fast: usize) -> String {
    let (slower, faster) = (&comparison.runs[slow], &comparison.runs[fast]);
    let (more, less) = (&slower.report.totals, &faster.report.totals);
    let overhead = |run: &Run| run.report.active_ns.saturating_sub(run.report.totals.work_ns());
    let overlap = |run: &Run| run.report.totals.work_ns().saturating_sub(run.report.active_ns);
    let copies = |counters: &Counters| counters.transfer_ns().saturating_add(counters.copy_ns);
    let kernels = handicap(&slower.report, &faster.report).unwrap_or_else(|| {
        match more.heap_peak_bytes > 0 && more.device_mallocs > 0 && less.heap_peak_bytes == 0 {
            true => mallocs(more),
            false => format!(
                "in kernels, {} against {}",
                units::nanoseconds(more.kernel_ns),
                units::nanoseconds(less.kernel_ns)
            ),
        }
    });
    let moved = |counters: &Counters| {
        format!(
            "{} in {}",
            units::bytes(counters.moved_bytes()),
            counted(counters.uploads + counters.downloads, "transfer")
        )
    };
    let moving = match (moved(more), moved(less)) {
        (more_moved, less_moved) if more_moved != less_moved => {
            format!("moving data, {more_moved} against {less_moved}")
        }
        (same, _) => {
            let [slowly, quickly] = [more, less].map(|counters| units::nanoseconds(copies(counters)));
            format!("moving the same {same}, {slowly} against {quickly}")
        }
    };
    let calls = |counters: &Counters| {
        format!("{} and {}", counted(counters.launches, "launch"), counted(counters.syncs, "sync"))
    };
    let to_overhead = match (calls(more), calls(less)) {
        (more_calls, less_calls) if more_calls != less_calls => {
            format!("to overhead, {more_calls} against {less_calls}")
        }
        _ => {
            let [slowly, quickly] = [slower, faster].map(|run| units::nanoseconds(overhead(run)));
            format!("to overhead, {slowly} against {quickly}")
        }
    };
    let parts = [
        (more.kernel_ns.saturating_sub(less.kernel_ns), kernels),
        (copies(more).saturating_sub(copies(less)), moving),
        (
            more.allocation_ns.saturating_sub(less.allocation_ns),
            format!("allocating, {} against {}", counted(more.allocations, "block"), units::count(less.allocations)),
        ),
        (overhead(slower).saturating_sub(overhead(faster)), to_overhead),
        (overlap(faster).saturating_sub(overlap(slower)), format!("doing in turn what {} overlaps", faster.name())),
    ];
    let (ns, reason) = parts.into_iter().max_by_key(|(ns, _)| *ns).unwrap_or_default();
    if slower.host_ns.saturating_sub(faster.host_ns) > ns {
        // A noisy host must not hide what the device shows.
        let is_noticeable = slower.report.active_ns as f64 > faster.report.active_ns as f64 * NOTICEABLE;
        let also =
            if is_noticeable { format!(" It also loses {} {reason}.", units::nanoseconds(ns)) } else { "".into() };
        return format!("{} loses its time {}.{also}", slower.name(), in_host_code(slower, faster));
    }
    // A region that only one run has must not take the blame for another's kernels.
    let is_in_kernels = ns == more.kernel_ns.saturating_sub(less.kernel_ns);
    let time_in = |matched, run| match is_in_kernels {
        true => comparison.region(matched, run).map_or(0, |region| region.counters.kernel_ns),
        false => comparison.time_in(matched, run),
    };
    let gaps = comparison.regions.iter().map(|it| (it, time_in(it, slow).saturating_sub(time_in(it, fast))));
    let worst = gaps.max_by_key(|(_, gap)| *gap).filter(|(_, gap)| *gap > (slower.time_ns - faster.time_ns) / 2);
    let region = worst.and_then(|(worst, _)| comparison.region(worst, slow));
    let at = region.map_or(String::new(), |region| format!("; most of it at {}", title(&region.site)));
    format!("{} loses its time {reason}{at}.", slower.name())
}

/// Times closer than this are the same, for a model and for a single measurement alike.
pub(super) const NOTICEABLE: f64 = 1.03;
