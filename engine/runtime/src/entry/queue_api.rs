//! OpenACC's routines for async queues.

use super::api_call;
use crate::Stop;
use crate::constants::{ASYNC_DEFAULT, ASYNC_NOVAL, ASYNC_SYNC};
use crate::process::stop;
use crate::queues::{DEFAULT_ASYNC, INITIAL_DEFAULT_ASYNC};
use crate::selection::on_named_device;

fn wait(name: &'static str, awaited: Option<i32>, queue: i32) {
    if queue == ASYNC_SYNC {
        crate::polling::until_empty(|runtime| runtime.awaited_queues(&[awaited]));
    }
    api_call(
        name,
        queue,
        || (),
        |runtime, _, queue| {
            let awaited = awaited.map(|number| runtime.queue(number)).transpose()?;
            runtime.wait_on(queue, awaited)
        },
    )
}

/// Programs poll with this, so only the test that finds work newly finished becomes a region.
fn test(name: &'static str, tested: Option<i32>) -> i32 {
    let announced = crate::construct::take_announced();
    crate::process::with_runtime(|runtime| {
        let queue = tested.map(|number| runtime.queue(number)).transpose()?;
        let mut busy = runtime.queues.busy();
        busy.retain(|&busy| queue.is_none_or(|queue| queue == busy));
        for &queue in &busy {
            if !runtime.device.is_idle(queue)? {
                return Ok(0);
            }
        }
        if !busy.is_empty() {
            // It tells the host as much as a wait would.
            runtime.call(
                announced,
                name,
                |runtime| runtime.queue(ASYNC_SYNC),
                |runtime, _, _| runtime.wait(queue, false),
            )?;
        }
        Ok(1)
    })
}

macro_rules! queue_routines {
    ($($name:ident($($parameter:ident),*) $(-> $result:ty)? = $action:ident($($argument:expr),*) $(on $device:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name($($parameter: i32),*) $(-> $result)? {
            let call = || $action(stringify!($name), $($argument),*);
            $(let call = || on_named_device($device, call);)?
            call()
        }
    )*};
}

queue_routines! {
    acc_wait(awaited) = wait(Some(awaited), ASYNC_SYNC);
    acc_async_wait(awaited) = wait(Some(awaited), ASYNC_SYNC);
    acc_wait_device(awaited, device) = wait(Some(awaited), ASYNC_SYNC) on device;
    acc_wait_async(awaited, queue) = wait(Some(awaited), queue);
    acc_wait_device_async(awaited, queue, device) = wait(Some(awaited), queue) on device;
    acc_wait_all() = wait(None, ASYNC_SYNC);
    acc_async_wait_all() = wait(None, ASYNC_SYNC);
    acc_wait_all_device(device) = wait(None, ASYNC_SYNC) on device;
    acc_wait_all_async(queue) = wait(None, queue);
    acc_wait_all_device_async(queue, device) = wait(None, queue) on device;
    acc_async_test(tested) -> i32 = test(Some(tested));
    acc_async_test_device(tested, device) -> i32 = test(Some(tested)) on device;
    acc_async_test_all() -> i32 = test(None);
    acc_async_test_all_device(device) -> i32 = test(None) on device;
}

/// Returns the index of a queue that has finished, or -1 if every entry is `acc_async_sync`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn acc_wait_any(count: i32, queues: *const i32) -> i32 {
    // SAFETY: the caller passes `count` queue numbers.
    let listed = (0..count).map(|index| (index, unsafe { *queues.add(index as usize) }));
    let candidates: Vec<_> = listed.filter(|&(_, number)| number != ASYNC_SYNC).collect();
    let Some(&(first, _)) = candidates.first() else { return -1 };
    api_call(
        "acc_wait_any",
        ASYNC_SYNC,
        || first,
        |runtime, _, _| {
            loop {
                for &(index, number) in &candidates {
                    let queue = runtime.queue(number)?;
                    if runtime.device.is_idle(queue)? {
                        return runtime.wait(Some(queue), false).map(|()| index);
                    }
                }
                std::thread::yield_now();
            }
        },
    )
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn acc_wait_any_device(count: i32, queues: *const i32, device: i32) -> i32 {
    // SAFETY: the same promise.
    on_named_device(device, || unsafe { acc_wait_any(count, queues) })
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_get_default_async() -> i32 {
    DEFAULT_ASYNC.get()
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_set_default_async(queue: i32) {
    match queue {
        ASYNC_DEFAULT => DEFAULT_ASYNC.set(INITIAL_DEFAULT_ASYNC),
        ASYNC_NOVAL => {}
        ASYNC_SYNC | 0.. => DEFAULT_ASYNC.set(queue),
        _ => stop(Stop::invalid_async(queue)),
    }
}
