//! Advice on kernels, from their schedules and counted work, and on what the front end had to infer.

use crate::totals::share_of;
use crate::{Kernel, Region, Report};
use accscope_findings::{Advice, HeapShortage, on_implied};
use accscope_trace::{Finding, Location};

const HOT_MALLOCS: u64 = 256;
/// A launch this short is all overhead, whatever its shape.
const SHORTEST_KERNEL_NS: u64 = 10_000;

/// Advice must promise 2% of the run, and more than a launch or two cost.
pub(super) fn is_worth_saying(saved_ns: u64, report: &Report) -> bool {
    saved_ns >= 20_000 && saved_ns >= report.active_ns / 50
}

fn place(region: &Region, line: u32) -> Location {
    Location { file: region.site.file.clone(), line: if line == 0 { region.site.line } else { line } }
}

fn of_kernel(region: &Region, kernel: &Kernel, finding: Finding) -> Finding {
    Finding { site: Some(region.id), event: kernel.first_event, count: 1, ..finding }
}

pub(super) fn heap_failures(report: &Report) -> Vec<Finding> {
    let finding = |(region, kernel): (&Region, &Kernel)| {
        let refusals = HeapShortage::Refusals {
            heap_bytes: report.run.heap_bytes,
            refused: kernel.heap_failures,
            calls: kernel.device_mallocs,
            largest_request: kernel.detail.heap.largest_request,
            needed_bytes: kernel.heap_needed_bytes,
            at: place(region, kernel.line),
        };
        of_kernel(region, kernel, refusals.into())
    };
    report.kernels().filter(|(_, kernel)| kernel.heap_failures > 0).map(finding).collect()
}

/// With the part of the kernel's time that would be left, and the whole.
type Gain<'a> = (Advice<'a>, u64, u64);

/// At most one note a kernel: the first cause usually explains the others.
pub(super) fn on_kernels(report: &Report) -> Vec<Finding> {
    let note = |(region, kernel): (&Region, &Kernel)| {
        if kernel.detail.library.is_some() || kernel.ns / kernel.launches < SHORTEST_KERNEL_NS {
            return None;
        }
        let (advice, part, whole) = hot_malloc(kernel)
            .or_else(|| sequential(region, kernel))
            .or_else(|| underfilled(report, region, kernel))
            .or_else(|| uncoalesced(kernel))?;
        let reducible = kernel.ns.saturating_sub(kernel.launches.saturating_mul(SHORTEST_KERNEL_NS / 4));
        let wasted_ns = reducible.saturating_sub(share_of(reducible, part, whole));
        Some(Finding { wasted_ns, ..of_kernel(region, kernel, advice.at(&place(region, kernel.line))) })
    };
    report.kernels().filter_map(note).filter(|note| is_worth_saying(note.wasted_ns, report)).collect()
}

fn hot_malloc(kernel: &Kernel) -> Option<Gain<'static>> {
    // Under `temporaries=scratch` the calls are served from scratch, and cost little.
    let is_hot = kernel.device_mallocs >= HOT_MALLOCS && kernel.heap_peak_bytes > 0;
    is_hot.then_some((Advice::HotMalloc { calls: kernel.device_mallocs }, 0, 1))
}

fn sequential<'a>(region: &'a Region, kernel: &Kernel) -> Option<Gain<'a>> {
    let loops = || region.site.loops.iter().filter(|report| report.line >= kernel.line);
    let outermost = loops().min_by_key(|report| report.line);
    let one_thread = kernel.schedule.threads_per_gang() == 1
        || kernel.detail.work.is_some_and(|work| work.lane_instructions < work.instructions.saturating_mul(2))
        || (outermost.is_some() && loops().all(|report| !report.parallel));
    if kernel.schedule.gangs != 1 || !one_thread || region.site.construct.starts_with("serial") {
        return None;
    }
    let cause = outermost.filter(|report| !report.parallel && !report.reason.is_empty());
    Some((Advice::OneThread { cause: cause.map(|it| (place(region, it.line), it.reason.as_str())) }, 0, 1))
}

fn underfilled(report: &Report, region: &Region, kernel: &Kernel) -> Option<Gain<'static>> {
    let (gangs, multiprocessors) = (u64::from(kernel.schedule.gangs), u64::from(report.run.multiprocessors));
    if gangs == 0 || region.site.construct.starts_with("serial") {
        return None;
    } else if gangs * 2 <= multiprocessors {
        return Some((Advice::FewGangs { gangs, multiprocessors }, gangs, multiprocessors));
    }
    let work = kernel.detail.work.filter(|work| work.instructions > 0)?;
    let working = work.working_lanes();
    (working < 8.0).then(|| (Advice::IdleLanes { working }, working.ceil() as u64, 32))
}

fn uncoalesced(kernel: &Kernel) -> Option<Gain<'static>> {
    let work = kernel.detail.work?;
    let sectors = work.load_sectors.saturating_add(work.store_sectors);
    let sectors_per_request = sectors / work.global_loads.saturating_add(work.global_stores).max(1);
    let fetched = sectors.saturating_mul(crate::lines::SECTOR_BYTES);
    let used_percent = share_of(100, work.requested_bytes, fetched);
    let advice = Advice::Uncoalesced { sectors_per_request, used_percent, has_scratch: kernel.scratch_peak_bytes > 0 };
    (sectors_per_request >= 8 && used_percent <= 40).then_some((advice, work.requested_bytes, fetched))
}

pub(super) fn on_implied_clauses(report: &Report) -> Vec<Finding> {
    let mut notes: Vec<Finding> = Vec::new();
    for region in &report.regions {
        for note in region.site.implied.iter().filter_map(|it| on_implied(it, &place(region, it.line))) {
            // Each instance of a template is a site of its own, on the same line.
            let mut same_file = notes.iter().rev().take_while(|known| known.location.file == note.location.file);
            if !same_file.any(|known| known.location == note.location && known.message == note.message) {
                let event = region.kernels.first().map_or(0, |kernel| kernel.first_event);
                notes.push(Finding { site: Some(region.id), event, count: 1, ..note });
            }
        }
    }
    notes
}
