//! OpenACC's routines that choose, start and describe the device.

use super::api_call;
use crate::constants::ASYNC_SYNC;
use crate::constants::{CURRENT, DEFAULT, HOST, NONE, NOT_HOST, NVIDIA};
use crate::present::Owner;
use crate::process::{has_started, stop, with_any_device, with_runtime};
use crate::profiling::Event;
use crate::runtime::{device_count, has_only_host, starts_on_host};
use crate::stop::ErrorCode;
use crate::{Runtime, Stop, selection};
use accscope_settings::Settings;
use accscope_timing::Profile;
use std::collections::BTreeSet;
use std::ffi::{CString, c_char};
use std::sync::{Mutex, PoisonError};

const PROPERTY_MEMORY: i32 = 1;
const PROPERTY_FREE_MEMORY: i32 = 2;
const PROPERTY_SHARED_MEMORY: i32 = 3;
const PROPERTY_NAME: i32 = 0x10001;
const PROPERTY_VENDOR: i32 = 0x10002;
const PROPERTY_DRIVER: i32 = 0x10003;

/// The type that `acc_device_default` or `acc_device_current` stands for.
fn resolve(kind: i32) -> i32 {
    match kind {
        CURRENT => acc_get_device_type(),
        DEFAULT if starts_on_host() => HOST,
        DEFAULT | NOT_HOST => NVIDIA,
        _ => kind,
    }
}

fn is_gpu(kind: i32) -> bool {
    resolve(kind) == NVIDIA
}

fn checked(kind: i32) -> i32 {
    if !matches!(resolve(kind), NONE | HOST | NVIDIA) {
        let message =
            format!("there is no device of type {kind}: accscope offers acc_device_nvidia and acc_device_host");
        stop(Stop::Invalid(ErrorCode::DeviceTypeUnavailable, message));
    }
    // A program that was built for the host has no device code to choose.
    if has_only_host() && is_gpu(kind) { HOST } else { resolve(kind) }
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_get_num_devices(kind: i32) -> i32 {
    if is_gpu(kind) && !has_only_host() { device_count() as i32 } else { i32::from(resolve(kind) == HOST) }
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_set_device_type(kind: i32) {
    // Choosing the GPU must not open it: the program may yet choose its number.
    let kind = checked(kind);
    if kind != NONE {
        selection::choose(|choice| choice.on_host = Some(kind == HOST));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_get_device_type() -> i32 {
    if selection::choice().on_host.unwrap_or_else(starts_on_host) { HOST } else { NVIDIA }
}

/// A negative number stands for the default.
#[unsafe(no_mangle)]
pub extern "C" fn acc_set_device_num(number: i32, kind: i32) {
    if checked(kind) != HOST {
        let chosen = if number < 0 { selection::default_number().ok() } else { selection::checked(number) };
        selection::choose(|choice| choice.number = chosen);
        if number >= 0 {
            with_runtime(|_| Ok(()));
        }
    }
    acc_set_device_type(kind);
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_get_device_num(kind: i32) -> i32 {
    match resolve(kind) {
        HOST => 0,
        NONE | NVIDIA => selection::current_number() as i32,
        _ => -1,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_init(kind: i32) {
    acc_set_device_type(kind);
    // With several GPUs, programs commonly choose one only after this call.
    if device_count() == 1 || has_started() {
        with_runtime(|runtime| {
            runtime.restart_device(false);
            Ok(())
        });
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_init_device(number: i32, kind: i32) {
    acc_set_device_num(number, kind);
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_shutdown(kind: i32) {
    if checked(kind) != HOST {
        let open = with_any_device(|runtime| Ok(runtime.open_numbers()));
        open.into_iter().for_each(|number| selection::on_device(number, shut_down));
    }
}

/// Finishes all work and drops every mapping. The device stays open, so the program may use it again.
fn shut_down() {
    // An error callback may call this, when the device is in no state for it.
    if with_runtime(|runtime| Ok(runtime.is_shut_down || runtime.is_finished)) {
        return;
    }
    api_call(
        "acc_shutdown",
        ASYNC_SYNC,
        || (),
        |runtime, _, queue| {
            let started = runtime.notify(Event::DeviceShutdown, queue, false);
            if !runtime.queues.busy().is_empty() {
                runtime.wait(None, true)?;
            }
            let mapped: Vec<u64> =
                runtime.present.iter().filter(|entry| entry.owner != Owner::Image).map(|entry| entry.host).collect();
            mapped.into_iter().try_for_each(|key| runtime.delete_entry(key, queue))?;
            runtime.notify_end(started);
            runtime.is_shut_down = true;
            Ok(())
        },
    )
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_shutdown_device(number: i32, kind: i32) {
    if checked(kind) != HOST {
        selection::on_named_device(number, shut_down);
    }
}

/// Device code has its own. A region's reference stands in for that, and gives its answer.
#[unsafe(no_mangle)]
pub extern "C" fn acc_on_device(kind: i32) -> i32 {
    let kinds = if crate::verification::reference::is_running() { [NOT_HOST, NVIDIA] } else { [NONE, HOST] };
    i32::from(kinds.contains(&kind))
}

#[derive(Default)]
struct Properties {
    name: String,
    memory_bytes: u64,
    free_bytes: u64,
}

/// `None` if there is no such GPU. It is not opened, nor chosen.
fn properties(number: i32, kind: i32) -> Option<Properties> {
    let number = u32::try_from(number).ok().filter(|&number| is_gpu(kind) && selection::is_valid(number))?;
    let of_open = |runtime: &mut Runtime| {
        let (is_open, info) = (runtime.open_numbers().contains(&number), runtime.device.info().clone());
        let index = is_open.then(|| runtime.index_of(number)).transpose()?;
        let own = index.map(|index| runtime.at_device(index, |it| (it.device.info().clone(), it.free_bytes())));
        let alike = runtime.is_simulated().then(|| (info.clone(), info.memory_bytes));
        Ok(own.or(alike).map(|(info, free_bytes)| Properties {
            name: info.name,
            memory_bytes: info.memory_bytes,
            free_bytes,
        }))
    };
    let unopened = || {
        let (name, memory_bytes) = match selection::real_gpus().map(|_| selection::gpu_of(number)) {
            Some(gpu) => (accscope_cuda::device_name(gpu).ok()?, accscope_cuda::device_memory(gpu).ok()?),
            None => {
                let info = Profile::load(&Settings::from_environment().ok()?.machine).ok()?.simulated_device();
                (info.name, info.memory_bytes)
            }
        };
        Some(Properties { name, memory_bytes, free_bytes: memory_bytes })
    };
    has_started().then(|| with_any_device(of_open)).flatten().or_else(unopened)
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_get_property(number: i32, kind: i32, property: i32) -> u64 {
    match property {
        PROPERTY_MEMORY => properties(number, kind).unwrap_or_default().memory_bytes,
        PROPERTY_FREE_MEMORY => properties(number, kind).unwrap_or_default().free_bytes,
        PROPERTY_SHARED_MEMORY => (resolve(kind) == HOST && number == 0).into(),
        _ => 0,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_get_property_string(number: i32, kind: i32, property: i32) -> *const c_char {
    /// The program may keep their addresses.
    static NAMES: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());
    let keep = |name: String| {
        let (mut names, name) =
            (NAMES.lock().unwrap_or_else(PoisonError::into_inner), CString::new(name).unwrap_or_default());
        names.insert(name.clone());
        names.get(&name).map_or(std::ptr::null(), |kept| kept.as_ptr())
    };
    match (property, properties(number, kind)) {
        (PROPERTY_NAME, Some(gpu)) => keep(gpu.name),
        (PROPERTY_VENDOR, Some(_)) => c"NVIDIA".as_ptr(),
        (_, None) if resolve(kind) != HOST || number != 0 => std::ptr::null(),
        (PROPERTY_NAME, None) => c"host".as_ptr(),
        (PROPERTY_VENDOR | PROPERTY_DRIVER, _) => c"accscope".as_ptr(),
        _ => std::ptr::null(),
    }
}
