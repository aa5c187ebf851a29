//! `NV_ACC_NOTIFY`: a line on standard error for each event, in the form that NVIDIA's runtime gives it.

use super::{Detail, Event, Notice};
use crate::constants::ASYNC_SYNC;
use accscope_abi::Directive;
use accscope_trace::Site;
use std::io::Write;
use std::sync::LazyLock;

const LAUNCHES: u32 = 1;
const TRANSFERS: u32 = 2;
const REGIONS: u32 = 4;
const WAITS: u32 = 8;
const ALLOCATIONS: u32 = 16;

/// A value that is no number stops the runtime as it starts.
static MASK: LazyLock<u32> = LazyLock::new(|| crate::variables::notify_mask().unwrap_or(0));

pub fn is_on() -> bool {
    *MASK != 0
}

pub fn print(notice: &Notice) {
    if let Some(line) = line(notice) {
        // In one write, so that the lines of several ranks stay whole.
        _ = std::io::stderr().write_all((line + "\n").as_bytes());
    }
}

fn line(notice: &Notice) -> Option<String> {
    let plan = notice.plan.filter(|_| is_on() && !notice.on_host)?;
    let Site { file, function, line, end_line, construct, .. } = &plan.site;
    let (file, function) = if file.is_empty() { ("(OpenACC API)", construct) } else { (file.as_str(), function) };
    let (bit, words) = match notice.event {
        Event::Launch => (LAUNCHES, "launch CUDA kernel"),
        Event::Upload => (TRANSFERS, "upload CUDA data"),
        Event::Download => (TRANSFERS, "download CUDA data"),
        Event::Compute => (REGIONS, "compute"),
        Event::EnterData if plan.directive != Directive::Call => (REGIONS, "enter data"),
        Event::ExitData if plan.directive != Directive::Call => (REGIONS, "exit data"),
        Event::Update if plan.directive != Directive::Call => (REGIONS, "update"),
        Event::Wait => (WAITS, if notice.implicit { "Implicit wait" } else { "Wait" }),
        Event::Create => (ALLOCATIONS, "create CUDA data"),
        Event::Delete => (ALLOCATIONS, "delete CUDA data"),
        Event::Alloc => (ALLOCATIONS, "alloc  CUDA data"),
        Event::Free => (ALLOCATIONS, "free   CUDA data"),
        _ => return None,
    };
    if *MASK & bit == 0 || notice.is_end && bit != REGIONS {
        return None;
    }
    let thread = format!("device={} threadid={}", notice.device_number, u32::from(crate::threads::thread_number()) + 1);
    let queue = match notice.async_number {
        ASYNC_SYNC if bit == WAITS => " queue=acc_async_sync".into(),
        ASYNC_SYNC => String::new(),
        number => format!(" queue={number}"),
    };
    let place = format!("file={file} function={function} line={line} {thread}{queue}");
    Some(match &notice.detail {
        _ if notice.is_end => {
            let line = if notice.event == Event::EnterData { line } else { line.max(end_line) };
            format!("Leave {words} {file} {function}:{line} {thread}")
        }
        _ if notice.event == Event::Compute => format!("Enter compute region {place}"),
        _ if bit == REGIONS => format!("Enter {words} construct {place}"),
        Detail::Data { name, bytes, .. } if bit == TRANSFERS => {
            format!("{words}  {place} variable={name} bytes={bytes}")
        }
        Detail::Data { bytes, device, .. } => format!("{words}  devaddr={device:#x} bytes={bytes} {place}"),
        Detail::Launch { schedule, .. } => {
            let (gangs, workers, lanes) = (schedule.gangs, schedule.workers, schedule.vector_length);
            let block = super::timing::block(lanes.to_string(), workers);
            format!(
                "{words}  {place} num_gangs={gangs} num_workers={workers} vector_length={lanes} grid={gangs} block={block}"
            )
        }
        _ => format!("{words}  {place}"),
    })
}
