//! The calls that GCC itself emits, with the tables and codes of its offloading ABI.

use super::directives::device_pointer;
use crate::Stop;
use crate::arguments::{Passing, Variable};
use crate::construct::{with_open, with_thread};
use crate::images::{Image, ImageKernel, ImageVariable};
use crate::process::{announce, stop, with_runtime};
use std::ffi::{CStr, c_char};

const NVPTX_TARGET: i32 = 5;
const DIMENSIONS_TAG: u32 = 1;
const USE_DEVICE_KINDS: [u8; 2] = [0x0e, 0x10];

#[repr(C)]
struct Table<T> {
    start: *const T,
    count: u32,
}

#[repr(C)]
struct Module {
    text: *const u8,
    bytes: usize,
}

#[repr(C)]
struct KernelDescription {
    name: *const c_char,
    dimensions: [u16; 3],
}

#[repr(C)]
struct DeviceTables {
    modules: Table<Module>,
    variable_names: Table<*const c_char>,
    kernels: Table<KernelDescription>,
}

#[repr(C)]
struct HostTables {
    functions: *const usize,
    functions_end: *const usize,
    variables: *const [u64; 2],
    variables_end: *const [u64; 2],
}

/// # Safety
/// `start` must point to `count` values that outlive the slice, unless `count` is 0.
unsafe fn slice<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// Copied, because a shared library that holds them may be unloaded.
fn keep(text: &[u8]) -> &'static str {
    String::from_utf8_lossy(text.strip_suffix(&[0]).unwrap_or(text)).into_owned().leak()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_offload_register_ver(version: u32, host: &HostTables, target: i32, device: *const usize) {
    if target != NVPTX_TARGET {
        return;
    }
    // SAFETY: these are the tables that GCC's mkoffload wrote. From library version 2 on, one word precedes them.
    let image = unsafe {
        let device = &*device.add(usize::from(version >> 16 > 1)).cast::<DeviceTables>();
        let name = |text| keep(CStr::from_ptr(text).to_bytes());
        let kernels = slice(device.kernels.start, device.kernels.count as usize);
        let names = slice(device.variable_names.start, device.variable_names.count as usize);
        let functions = slice(host.functions, host.functions_end.offset_from_unsigned(host.functions));
        if kernels.len() != functions.len() {
            eprintln!(
                "accscope: this program's link took device code from an archive's member that it did not use, so regions \
                 would run the wrong kernels; this is a limit of accscope's toolchain\n  name the objects in place of the archive"
            );
            libc::_exit(crate::stop::REFUSED_STATUS);
        }
        let modules = slice(device.modules.start, device.modules.count as usize);
        let kernel = |(kernel, &host_function): (&KernelDescription, &usize)| ImageKernel {
            host_function,
            name: name(kernel.name),
            dimensions: kernel.dimensions.map(u32::from),
        };
        let variable =
            |(&text, &[host, bytes]): (&*const c_char, &[u64; 2])| ImageVariable { name: name(text), host, bytes };
        // Later versions list variables of their own after the program's.
        let variable_count = host.variables_end.offset_from_unsigned(host.variables);
        Image {
            modules: modules.iter().map(|module| keep(slice(module.text, module.bytes))).collect(),
            kernels: kernels.iter().zip(functions).map(kernel).collect(),
            variables: names.iter().zip(slice(host.variables, variable_count)).map(variable).collect(),
        }
    };
    // The runtime holds the host's addresses of `declare` variables for good.
    if !image.variables.is_empty() {
        crate::loader::keep_loaded(std::ptr::from_ref(host).cast());
    }
    announce(|announced| announced.images.push(image));
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_offload_unregister_ver() {}

fn passing(kind: u8) -> Option<Passing> {
    Some(match kind {
        // Plain, forced, `always` and implicit data clauses; the two low bits give the directions.
        0x00..=0x03 | 0x80..=0x83 | 0x11..=0x13 | 0x60..=0x63 => {
            Passing::Data { to_device: kind & 1 != 0, to_host: kind & 2 != 0 }
        }
        0x04 | 0x1d => Passing::Pointer,
        0x05 => Passing::Descriptor,
        0x06 => Passing::Present,
        0x08 | 0x0d => Passing::Word,
        0x0b | 0x0f => Passing::IfPresent,
        0x0c => Passing::Value,
        _ => return None,
    })
}

fn foreign_object() {
    stop(Stop::unsupported(
        "part of this program was compiled by GCC with -fopenacc directly; compile every file with `accscope cc`, `c++` or `fc`",
    ));
}

/// Variadic in C: a tag, then a value for each of gangs, workers and lanes whose bit the tag sets. Integer arguments
/// lie in the same places either way, and words that the caller did not pass are not used.
#[unsafe(no_mangle)]
unsafe extern "C" fn GOACC_parallel_keyed(
    _flags: i32,
    host_version: unsafe extern "C" fn(*mut u64),
    count: usize,
    addresses: *mut u64,
    sizes: *const u64,
    kinds: *const u16,
    tag: u32,
    first: u32,
    second: u32,
    third: u32,
) {
    match with_thread(|thread| thread.open.last().map(|construct| construct.on_device)) {
        Some(true) => {}
        // SAFETY: GCC's host version of a region takes the same table of addresses.
        Some(false) => return unsafe { host_version(addresses) },
        None => return foreign_object(),
    }
    let mut values = [first, second, third].into_iter();
    let is_given = |axis: u32| tag >> 28 == DIMENSIONS_TAG && tag & (1 << axis) != 0;
    let requested = [0, 1, 2].map(|axis| if is_given(axis) { values.next().unwrap_or(0) } else { 0 });
    // SAFETY: GCC passes three arrays of `count` values.
    let (addresses, sizes, kinds) = unsafe { (slice(addresses, count), slice(sizes, count), slice(kinds, count)) };
    let variables = (0..count).map(|index| -> crate::Result<Variable> {
        let [kind, alignment] = kinds[index].to_le_bytes();
        let passing = passing(kind).ok_or_else(|| {
            Stop::unsupported(format!(
                "GCC passes a variable in a way that accscope does not know (map kind {kind:#x})"
            ))
        })?;
        Ok(Variable { passing, host: addresses[index], bytes: sizes[index], alignment: 1 << alignment.min(8) })
    });
    with_open(|open| {
        with_runtime(|runtime| {
            let mut meant = Vec::with_capacity(count);
            for listed in variables {
                meant.push(runtime.as_meant(open, listed?));
            }
            runtime.launch(open, host_version as usize, &meant, requested)
        })
    });
}

/// Fortran's `host_data`, whose addresses are replaced in place. gfortran also calls this for a module's `declare`,
/// whose variables are device globals and need nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn GOACC_data_start(
    _flags: i32,
    count: usize,
    addresses: *mut u64,
    _sizes: *const u64,
    kinds: *const u16,
) {
    for index in 0..count {
        // SAFETY: GCC passes arrays of `count` values.
        let (address, kind) = unsafe { (&mut *addresses.add(index), *kinds.add(index) as u8) };
        if USE_DEVICE_KINDS.contains(&kind) {
            *address = device_pointer(None, *address).unwrap_or(*address);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn GOACC_data_end() {}

/// The front end leaves none of these directives to GCC. Defining them keeps libgomp from running one unseen.
macro_rules! never_emitted {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            foreign_object();
        }
    )*};
}

never_emitted!(GOACC_enter_data GOACC_exit_data GOACC_enter_exit_data GOACC_update GOACC_wait GOACC_declare);
