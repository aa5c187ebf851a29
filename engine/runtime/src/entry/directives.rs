//! The calls that stand in for directives. `accscope_abi.h` describes each.

use crate::construct::{Construct, Description, describe, describe_operand, describe_value, with_open, with_thread};
use crate::host_memory::host_bytes;
use crate::process::{announce, stop, with_runtime};
use crate::section::Section;
use crate::verification::reference::{self, Reference};
use crate::{Result, Runtime, Stop, polling, selection};
use accscope_abi::{Action, Directive, Unit};
use std::cell::RefCell;
use std::mem::ManuallyDrop;

/// The devices that a thread's directives are for, where that may not be its current one.
#[derive(Default)]
struct ThreadDevices {
    /// A data region ends on the device that it began on.
    of_open: Vec<u32>,
    of_next_wait: Option<i32>,
    /// Those of the directive that is being described, with their queues.
    waits: Vec<(i32, Option<i32>)>,
}

// Never dropped: the program's destructors run after a thread's, and may hold directives.
thread_local!(static DEVICES: RefCell<ManuallyDrop<ThreadDevices>> = RefCell::default());

fn in_construct<T: Default>(action: impl FnOnce(&mut Runtime, &mut Construct) -> Result<T>) -> T {
    with_open(|open| open.last_mut().map(|construct| with_runtime(|runtime| action(runtime, construct))))
        .unwrap_or_default()
}

/// An empty loop or section may come with a negative size.
fn size(value: i64) -> u64 {
    value.max(0) as u64
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_begin(site: i64) {
    with_thread(|thread| thread.described.push(Description { site, ..Description::default() }));
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_async(queue: i32) {
    describe(|description| description.queue = Some(queue));
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_wait_device(device: i32) {
    DEVICES.with_borrow_mut(|devices| devices.of_next_wait = Some(device));
}

fn describe_wait(queue: Option<i32>) {
    let device = DEVICES.with_borrow_mut(|devices| devices.of_next_wait.take());
    match device.filter(|&device| u32::try_from(device) != Ok(selection::current_number())) {
        Some(other) => DEVICES.with_borrow_mut(|devices| devices.waits.push((other, queue))),
        None => describe(|description| description.waits.push(queue)),
    }
}

/// The host does the waiting for another device's queue.
fn wait_for_other_devices(site: i64, condition: bool) {
    let waits = DEVICES.with_borrow_mut(|devices| std::mem::take(&mut devices.waits));
    for (device, queue) in waits.into_iter().filter(|_| condition) {
        let wait = |runtime: &mut Runtime| {
            runtime.recorder.site = runtime.site(site)?.id;
            let awaited = queue.map(|number| runtime.queue(number)).transpose()?;
            runtime.wait_on(accscope_trace::QueueId::SYNC, awaited)
        };
        selection::on_named_device(device, || {
            polling::until_empty(|runtime| runtime.awaited_queues(&[queue]));
            with_runtime(wait)
        });
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_wait_for(queue: i32) {
    describe_wait(Some(queue));
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_wait_all() {
    describe_wait(None);
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_operand(index: i32, data: u64, bytes: i64, base: u64, slot: u64, slot_bytes: i64) {
    // A section of a null pointer is no data, wherever it starts.
    let bytes = if base == 0 { 0 } else { size(bytes).min(u64::MAX - data) };
    let section = Section { host: data, bytes, base, slot, slot_bytes: size(slot_bytes), ..Section::default() };
    describe_operand(index, section);
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_operand_within(element_bytes: i64, whole: u64, whole_bytes: i64) {
    describe(|description| {
        if let Some((_, Section { shape, .. })) = description.sections.last_mut() {
            (shape.element_bytes, shape.whole, shape.whole_bytes) = (size(element_bytes), whole, size(whole_bytes));
        }
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_operand_dimension(lower: i64, extent: i64) {
    describe(|description| {
        if let Some((_, section)) = description.sections.last_mut() {
            section.shape.dimensions.push((lower, extent));
        }
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_operand_value(value: i64, source: u64) {
    describe_value(value, source);
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_commit(condition: i32) -> i32 {
    let Some(description) = with_thread(|thread| thread.described.pop()) else { return 0 };
    wait_for_other_devices(description.site, condition != 0);
    if condition != 0 && description.queue.is_none() && !description.waits.is_empty() {
        polling::until_empty(|runtime| runtime.awaited_queues(&description.waits));
    }
    let (opened, device) =
        with_runtime(|runtime| Ok((runtime.commit(description, condition != 0)?, runtime.device_number)));
    DEVICES.with_borrow_mut(|devices| devices.of_open.extend(opened.is_some().then_some(device)));
    let on_device = opened.as_ref().map_or(condition != 0, |construct| construct.on_device);
    with_thread(|thread| thread.open.extend(opened));
    i32::from(on_device)
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_end() {
    if let Some(construct) = with_thread(|thread| thread.open.pop()) {
        let device = DEVICES.with_borrow_mut(|devices| devices.of_open.pop()).unwrap_or_else(selection::current_number);
        selection::on_device(device, || {
            construct.poll_kernels();
            with_runtime(|runtime| runtime.close(construct))
        });
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_is_reference() -> i32 {
    let Some(call) = in_construct(|runtime, construct| Ok(runtime.call_to_verify(construct))) else { return 0 };
    // The copies must not hold the runtime's lock.
    let Some(reference) = Reference::fork().transpose() else { return 1 };
    in_construct(|runtime, construct| {
        runtime.start_trial(construct, call, reference);
        Ok(0)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_end_reference() {
    reference::finish()
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_size(level: i32, size: i64) -> i64 {
    if (0..=i32::MAX.into()).contains(&size) {
        return size.max(1);
    }
    let clause = ["num_gangs", "num_workers", "vector_length"][level as usize];
    in_construct(|_, _| Err(Stop::invalid(format!("`{clause}` is {size}, but must be from 1 to {}", i32::MAX))))
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_plan(kernel: i32, gang_iterations: i64, requested_gangs: i32, scratch_per_gang: i64) -> i32 {
    let clause = (requested_gangs != 0).then(|| accscope_size(0, requested_gangs.into()) as u32);
    let gangs = in_construct(|runtime, construct| {
        Ok(runtime.plan(construct, kernel as usize, size(gang_iterations), clause, size(scratch_per_gang)))
    });
    gangs.max(1) as i32
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_scratch(index: i32, slices: i64, slice_bytes: i64) -> u64 {
    in_construct(|runtime, construct| runtime.scratch(construct, index as usize, size(slices), size(slice_bytes)))
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_internal(bytes: i64) -> u64 {
    in_construct(|runtime, construct| runtime.internal(construct, size(bytes)))
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_snapshot(index: i32, data: u64, bytes: i64) -> u64 {
    in_construct(|runtime, construct| runtime.snapshot(construct, index as usize, data, size(bytes)))
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_device_pointer(index: i32, pointer: u64) -> u64 {
    device_pointer(Some(index as usize), pointer).unwrap_or(pointer)
}

/// `None` leaves the pointer as it is. With no operand index, the construct's clauses name it by its address.
pub fn device_pointer(operand: Option<usize>, pointer: u64) -> Option<u64> {
    with_open(|open| {
        let construct = open.last().filter(|construct| construct.on_device && pointer != 0)?;
        with_runtime(|runtime| {
            let site = construct.site;
            let named = operand.and_then(|index| runtime.translate_named(open, site.name(index), pointer));
            let translated = named.or_else(|| runtime.translate_pointer(open, pointer));
            let required = site.plan.directive == Directive::HostData && !site.plan.if_present;
            if let Some(name) = operand.map(|index| site.name(index)) {
                runtime.recorder.site = site.id;
                runtime.offer_name(site.plan.directive, pointer, name)?;
                runtime.check(construct.queue, |checker| {
                    checker.reach_through(name, translated.unwrap_or(pointer));
                    if translated.is_none() {
                        checker.pass_host_pointer(pointer, name);
                    }
                })?;
            }
            if let Some(device) = translated.filter(|_| site.plan.directive == Directive::HostData) {
                runtime.note_escape(device)?;
            }
            if translated.is_some() || !required || runtime.is_device_address(pointer) {
                return Ok(translated);
            }
            runtime.recorder.site = site.id;
            let named =
                construct.sections.iter().find(|section| section.base == pointer).map(|section| section.variable);
            let variable = operand.map(|index| site.name(index)).or(named).unwrap_or(site.name(0));
            Err(runtime.not_present(&Section::new(Action::UseDevice, variable, pointer, 0)))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_apart(p: u64, p_bytes: i64, q: u64, q_bytes: i64) -> i32 {
    with_open(|open| with_runtime(|runtime| Ok(runtime.are_apart(open, [(p, size(p_bytes)), (q, size(q_bytes))]))))
        .into()
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_follow(slot: u64) -> u64 {
    with_open(|open| with_runtime(|runtime| runtime.follow_slot(open, slot)))
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_fetch(index: i32, to: u64, variable: u64, bytes: i64) -> i32 {
    with_open(|open| open.last().map(Construct::poll_kernels));
    in_construct(|runtime, construct| {
        if !construct.on_device {
            return Ok(0);
        }
        runtime.recorder.site = construct.site.id;
        let copy = runtime.translate_pointer(&[], variable).filter(|&address| address != variable);
        if let Some(address) = copy {
            runtime.download(construct.queue, to, address, size(bytes), construct.site.name(index as usize))?;
        }
        if !runtime.complete_if_synchronous(construct.queue)? && copy.is_some() {
            runtime.wait_on(accscope_trace::QueueId::SYNC, Some(construct.queue))?;
        }
        Ok(i32::from(copy.is_some()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_call(site: i64) {
    with_thread(|thread| thread.next_call = Some(site));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn accscope_unsupported(variable: *const std::ffi::c_char, message: *const std::ffi::c_char) {
    // SAFETY: lowered code passes two string constants.
    let [variable, message] =
        [variable, message].map(|text| unsafe { std::ffi::CStr::from_ptr(text) }.to_string_lossy());
    stop(Stop::new(accscope_trace::FindingKind::Unsupported, &variable, message));
}

#[unsafe(no_mangle)]
pub extern "C" fn accscope_register(units: u64, units_end: u64) {
    if units == units_end {
        return;
    }
    // SAFETY: the linker gave these as the ends of the program's section.
    match Unit::decode_all(unsafe { host_bytes(units, units_end - units) }) {
        Ok(units) => {
            let is_for_host = units.iter().any(|unit| unit.settings.get("target").is_some_and(|it| it == "host"));
            crate::runtime::HAS_ONLY_HOST.fetch_or(is_for_host, std::sync::atomic::Ordering::Relaxed);
            let count = units.iter().filter_map(|unit| unit.settings.get("devices")?.parse().ok()).max();
            selection::BUILT_COUNT.fetch_max(count.unwrap_or(0), std::sync::atomic::Ordering::Relaxed);
            announce(|announced| announced.units.extend(units));
            if crate::destination::is_wanted() {
                crate::host_time::start()
            }
        }
        Err(error) => stop(Stop::unsupported(error)),
    }
}
