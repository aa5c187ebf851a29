//! A callback's three arguments, as `acc_callback.h` lays them out.

use super::{Detail, Notice, registry};
use crate::constants::{HOST, NVIDIA};
use accscope_abi::{Directive, SitePlan};
use std::ffi::{CString, c_char};
use std::mem::offset_of;

/// `_OPENACC`.
const VERSION: i32 = 202_211;
const NO_API: i32 = 0;
const CUDA_API: i32 = 1;
const OTHER_API: i32 = 4;

pub type Callback = unsafe extern "C" fn(*mut CallbackInfo, *mut EventInfo, *mut ApiInfo);

#[repr(C)]
pub struct CallbackInfo {
    event: i32,
    valid_bytes: i32,
    version: i32,
    device_type: i32,
    device_number: i32,
    thread: i32,
    async_number: i64,
    queue: i64,
    file: *const c_char,
    function: *const c_char,
    /// The first and last of the construct, and of its function.
    lines: [i32; 4],
}

#[repr(C)]
pub struct EventInfo {
    event: i32,
    valid_bytes: i32,
    parent_construct: i32,
    implicit: i32,
    tool_info: u64,
    /// The fields that the members of the union do not share. Each fills a word.
    own: [u64; 5],
}

#[repr(C)]
pub struct ApiInfo {
    api: i32,
    valid_bytes: i32,
    device_type: i32,
    vendor: i32,
    /// Each points to the driver's handle.
    device: *const u32,
    context: *const u64,
    stream: *const u64,
}

/// Its `acc_construct_t`.
fn construct(plan: &SitePlan) -> i32 {
    match (plan.directive, plan.site.construct.split(' ').next()) {
        (Directive::Compute, Some("serial")) => 16,
        (Directive::Compute, Some("kernels")) => 1,
        (Directive::Compute, _) => 0,
        (_, Some("declare")) => 8,
        (Directive::Data, _) => 3,
        (Directive::EnterData, _) => 4,
        (Directive::ExitData, _) => 5,
        (Directive::HostData, _) => 6,
        (Directive::Update, _) => 12,
        (Directive::Wait, _) => 14,
        (Directive::Call, _) => 15,
    }
}

pub fn call_back(notice: &mut Notice) {
    let event = notice.event as i32 + i32::from(notice.is_end);
    let mut callbacks = registry::callbacks(event, notice.is_end);
    let Some(first) = callbacks.next() else { return };

    let mut texts = Vec::new();
    let mut text = |text: &str| match CString::new(text) {
        Ok(text) if !text.is_empty() && text != c"(unnamed)" => {
            texts.push(text);
            texts[texts.len() - 1].as_ptr()
        }
        _ => std::ptr::null(),
    };
    let (unplaced, mut gangs_per_dimension) = (SitePlan::default(), [1u64, 0]);
    let (plan, device_type) = (notice.plan.unwrap_or(&unplaced), if notice.on_host { HOST } else { NVIDIA });
    let mut general = CallbackInfo {
        event,
        valid_bytes: size_of::<CallbackInfo>() as i32,
        version: VERSION,
        device_type,
        device_number: notice.device_number as i32,
        thread: crate::threads::thread_number().into(),
        async_number: notice.async_number.into(),
        queue: notice.queue.0.into(),
        file: text(&plan.site.file),
        function: text(&plan.site.function),
        lines: [plan.site.line as i32, plan.site.end_line as i32, 0, 0],
    };
    let own: &[u64] = match &notice.detail {
        Detail::None => &[],
        Detail::Data { name, bytes, host, device } => &[text(name) as u64, *bytes, *host, *device],
        Detail::Error { code, message } => &[*code as u64, text(message) as u64, 0],
        Detail::Launch { name, schedule } => {
            let [gangs, workers, lanes] = [schedule.gangs, schedule.workers, schedule.vector_length].map(u64::from);
            gangs_per_dimension[1] = gangs;
            &[text(name) as u64, gangs, workers, lanes, gangs_per_dimension.as_mut_ptr() as u64]
        }
    };
    let mut specific = EventInfo {
        event,
        valid_bytes: (offset_of!(EventInfo, own) + size_of_val(own)) as i32,
        parent_construct: construct(plan),
        implicit: notice.implicit.into(),
        tool_info: notice.tool_info,
        own: [0; _],
    };
    specific.own[..own.len()].copy_from_slice(own);
    let (gpu, none) = (crate::selection::gpu_of(notice.device_number), std::ptr::null());
    let (api, device, context, stream) = match &notice.cuda {
        Some([context, stream]) => (CUDA_API, &raw const gpu, &raw const *context, &raw const *stream),
        None => (if notice.on_host { NO_API } else { OTHER_API }, std::ptr::null(), none, none),
    };
    let valid_bytes = size_of::<ApiInfo>() as i32;
    let mut api = ApiInfo { api, valid_bytes, device_type, vendor: 0, device, context, stream };
    for callback in std::iter::once(first).chain(callbacks) {
        // SAFETY: the program registered it with this signature, and all that the records point to outlives the call.
        unsafe { callback(&mut general, &mut specific, &mut api) };
    }
    notice.tool_info = specific.tool_info;
}
