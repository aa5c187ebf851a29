//! The routines of `openacc_lib.h`, each in terms of its C namesake.

use super::descriptor::{Descriptor, Layout};
use crate::Stop;
use crate::constants::ASYNC_SYNC;
use crate::entry::{data_api, device_api, queue_api};
use crate::interop::streams;
use crate::process::{stop, with_runtime};
use accscope_abi::Action;
use std::ffi::CStr;

/// An argument of assumed type and rank, null when it is absent. Only gfortran makes one.
#[repr(transparent)]
struct Any(*const Descriptor);

impl Any {
    fn layout(&self) -> Option<Layout<'_>> {
        // SAFETY: the interface in `openacc_lib.h` makes gfortran pass a descriptor.
        (!self.0.is_null()).then(|| unsafe { Layout::of(self.0) })
    }

    fn integer(&self) -> Option<i64> {
        let value = self.layout()?.integer();
        if value.is_none() {
            stop(Stop::invalid("a byte count or queue given to an acc_ routine is not an integer"));
        }
        value
    }

    fn bytes(&self) -> u64 {
        self.integer().unwrap_or(0).max(0) as u64
    }

    fn queue(&self) -> i32 {
        self.integer().map_or(ASYNC_SYNC, |queue| queue as i32)
    }

    /// For a `type(c_ptr)`, gfortran gives the address that it holds.
    fn address(&self) -> u64 {
        self.layout().map_or(0, |layout| layout.first)
    }

    /// The whole argument, or so many bytes from its first element on.
    fn range(&self, bytes: &Any) -> (u64, u64) {
        match self.layout() {
            Some(layout) if bytes.0.is_null() => layout.range(),
            _ => (self.address(), bytes.bytes()),
        }
    }
}

const ABSENT: Any = Any(std::ptr::null());

fn data_call(name: &'static str, action: Action, finalize: bool, data: Any, bytes: Any, queue: Any) {
    let has_gaps = bytes.0.is_null() && data.layout().is_some_and(|layout| !layout.runs().is_empty());
    if has_gaps {
        stop(Stop::invalid(format!("{name} is given an array section that is not contiguous")));
    }
    let (host, bytes) = data.range(&bytes);
    data_api::data_call(name, action, finalize, host, bytes, queue.queue());
}

macro_rules! data_routines {
    ($($name:literal $(/ $async_name:literal)? = $action:ident, $finalize:literal;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!($name, "_"))]
            extern "C" fn synchronous(data: Any, bytes: Any) {
                data_call($name, Action::$action, $finalize, data, bytes, ABSENT);
            }
            $(
                /// With two arguments, the second is the queue.
                #[unsafe(export_name = concat!($async_name, "_"))]
                extern "C" fn queued(data: Any, bytes: Any, queue: Any) {
                    let (bytes, queue) = if queue.0.is_null() { (queue, bytes) } else { (bytes, queue) };
                    data_call($async_name, Action::$action, $finalize, data, bytes, queue);
                }
            )?
        };
    )*};
}

data_routines! {
    "acc_copyin" / "acc_copyin_async" = CopyIn, false;
    "acc_pcopyin" = CopyIn, false;
    "acc_present_or_copyin" = CopyIn, false;
    "acc_create" / "acc_create_async" = Create, false;
    "acc_pcreate" = Create, false;
    "acc_present_or_create" = Create, false;
    "acc_copyout" / "acc_copyout_async" = CopyOut, false;
    "acc_copyout_finalize" / "acc_copyout_finalize_async" = CopyOut, true;
    "acc_delete" / "acc_delete_async" = Delete, false;
    "acc_delete_finalize" / "acc_delete_finalize_async" = Delete, true;
    "acc_update_device" / "acc_update_device_async" = UpdateDevice, false;
    "acc_update_self" / "acc_update_self_async" = UpdateHost, false;
}

/// Routines whose arguments are all default integers. A logical result is 0 or 1, as in C.
macro_rules! integer_routines {
    ($($module:ident::$name:ident($($parameter:ident),*) $(-> $result:ty)?;)*) => {$(
        #[unsafe(export_name = concat!(stringify!($name), "_"))]
        extern "C" fn $name($($parameter: &i32),*) $(-> $result)? {
            $module::$name($(*$parameter),*)
        }
    )*};
}

integer_routines! {
    device_api::acc_get_num_devices(kind) -> i32;
    device_api::acc_set_device_type(kind);
    device_api::acc_get_device_type() -> i32;
    device_api::acc_set_device_num(number, kind);
    device_api::acc_get_device_num(kind) -> i32;
    device_api::acc_get_property(number, kind, property) -> u64;
    device_api::acc_init(kind);
    device_api::acc_init_device(number, kind);
    device_api::acc_shutdown(kind);
    device_api::acc_shutdown_device(number, kind);
    queue_api::acc_async_test(queue) -> i32;
    queue_api::acc_async_test_device(queue, device) -> i32;
    queue_api::acc_async_test_all() -> i32;
    queue_api::acc_async_test_all_device(device) -> i32;
    queue_api::acc_wait(awaited);
    queue_api::acc_async_wait(awaited);
    queue_api::acc_wait_device(awaited, device);
    queue_api::acc_wait_async(awaited, queue);
    queue_api::acc_wait_device_async(awaited, queue, device);
    queue_api::acc_wait_all();
    queue_api::acc_async_wait_all();
    queue_api::acc_wait_all_device(device);
    queue_api::acc_wait_all_async(queue);
    queue_api::acc_wait_all_device_async(queue, device);
    queue_api::acc_set_default_async(queue);
    streams::acc_get_cuda_stream(queue) -> u64;
}

/// Routines whose arguments are each read one way: as an address, a count or a queue.
macro_rules! address_routines {
    ($($name:ident($($parameter:ident . $reading:ident),* $(; $($integer:ident),*)?) $(-> $result:ty)?;)*) => {$(
        #[unsafe(export_name = concat!(stringify!($name), "_"))]
        extern "C" fn $name($($parameter: Any),* $($(, $integer: &i32)*)?) $(-> $result)? {
            data_api::$name($($parameter.$reading()),* $($(, *$integer)*)?)
        }
    )*};
}

address_routines! {
    acc_malloc(bytes.bytes) -> u64;
    acc_free(data.address);
    acc_map_data(host.address, device.address, bytes.bytes);
    acc_unmap_data(data.address);
    acc_hostptr(data.address) -> u64;
    acc_memcpy_to_device(to.address, from.address, bytes.bytes);
    acc_memcpy_to_device_async(to.address, from.address, bytes.bytes, queue.queue);
    acc_memcpy_from_device(to.address, from.address, bytes.bytes);
    acc_memcpy_from_device_async(to.address, from.address, bytes.bytes, queue.queue);
    acc_memcpy_device(to.address, from.address, bytes.bytes);
    acc_memcpy_device_async(to.address, from.address, bytes.bytes, queue.queue);
    acc_memcpy_d2d(to.address, from.address, bytes.bytes; to_device, from_device);
    acc_memcpy_d2d_async(to.address, from.address, bytes.bytes; to_device, from_device, queue);
}

#[unsafe(no_mangle)]
extern "C" fn acc_is_present_(data: Any, bytes: Any) -> i32 {
    let (host, bytes) = data.range(&bytes);
    with_runtime(|runtime| runtime.follow_declared(|base| base == host));
    data_api::acc_is_present(host, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn acc_deviceptr_(data: Any) -> u64 {
    with_runtime(|runtime| runtime.follow_declared(|base| base == data.address()));
    data_api::acc_deviceptr(data.address())
}

#[unsafe(no_mangle)]
extern "C" fn acc_set_cuda_stream_(queue: &i32, stream: &u64) {
    streams::acc_set_cuda_stream(*queue, *stream);
}

#[unsafe(no_mangle)]
extern "C" fn acc_get_default_async_() -> i64 {
    queue_api::acc_get_default_async().into()
}

/// Fortran counts from 1; -1 still means that no queue was named.
#[unsafe(no_mangle)]
unsafe extern "C" fn acc_wait_any_(count: &i32, queues: Any) -> i32 {
    let (first, step) = queues.layout().map_or((0, 0), |layout| (layout.first, layout.element_bytes));
    // SAFETY: the program passes `count` integers of at least four bytes.
    let queues = Vec::from_iter((0..(*count).max(0) as u64).map(|at| unsafe { *((first + at * step) as *const i32) }));
    // SAFETY: there are `count` of them.
    let index = unsafe { queue_api::acc_wait_any(*count, queues.as_ptr()) };
    index + i32::from(index >= 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn acc_wait_any_device_(count: &i32, queues: Any, _device: &i32) -> i32 {
    // SAFETY: the same arguments.
    unsafe { acc_wait_any_(count, queues) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn acc_get_property_string_(
    number: &i32,
    kind: &i32,
    property: &i32,
    string: *mut u8,
    length: usize,
) {
    let text = device_api::acc_get_property_string(*number, *kind, *property);
    // SAFETY: the runtime gives null or a C string, and gfortran passes the variable's length after the arguments.
    let (text, string) = unsafe {
        (if text.is_null() { c"" } else { CStr::from_ptr(text) }, std::slice::from_raw_parts_mut(string, length))
    };
    let padded = text.to_bytes().iter().copied().chain(std::iter::repeat(b' '));
    string.iter_mut().zip(padded).for_each(|(place, byte)| *place = byte);
}
