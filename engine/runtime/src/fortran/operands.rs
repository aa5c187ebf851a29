//! Operands, as `accscope_lowering.f90` declares them.

use super::descriptor::{Descriptor, Dimension, Layout};
use crate::construct::{describe, describe_operand, describe_value};
use crate::section::{Section, Shape};

/// `section` is null for the whole array. A descriptor that is passed as an argument has lost its lower bounds.
#[unsafe(no_mangle)]
unsafe extern "C" fn acs_array_(
    index: i32,
    whole: *const Descriptor,
    lower_bounds: *const i64,
    element_bits: i64,
    slot: u64,
    slot_bytes: i64,
    section: *const Descriptor,
) {
    // SAFETY: gfortran passes its descriptors, and a lower bound for each dimension.
    let (mut whole, mut section, lower_bounds) = unsafe {
        let (whole, section) = (Layout::of(whole), Layout::of(if section.is_null() { whole } else { section }));
        let lower_bounds = std::slice::from_raw_parts(lower_bounds, whole.dimensions.len());
        (whole, section, lower_bounds)
    };
    // A polymorphic array's descriptor may give the declared type's size.
    let element_bytes = element_bits as u64 / 8;
    (whole.element_bytes, section.element_bytes) = (element_bytes, element_bytes);
    describe_array(index, &whole, &section, lower_bounds, slot, slot_bytes);
}

/// A pointer may step over the other components of an array's elements, and gfortran would pass a packed copy of it.
/// So it comes as the address of its first element, and of the next along each dimension. `bounds` has each
/// dimension's own two, and then the section's first, last and step.
#[unsafe(no_mangle)]
unsafe extern "C" fn accscope_pointer(
    index: i32,
    rank: i32,
    bounds: *const [i64; 5],
    addresses: *const u64,
    element_bits: u64,
    slot: u64,
    slot_bytes: i64,
) {
    // SAFETY: a component's slot is its descriptor.
    if unsafe { (slot as *const Descriptor).as_ref() }.is_some_and(|it| !it.is_defined(rank)) {
        return accscope_scalar(index, 0, 0, slot, slot_bytes as u64);
    }
    // SAFETY: the front end passes arrays of these sizes.
    let (bounds, addresses) = unsafe {
        (std::slice::from_raw_parts(bounds, rank as usize), std::slice::from_raw_parts(addresses, rank as usize + 1))
    };
    let (mut whole, mut section, mut start) = (Vec::new(), Vec::new(), addresses[0]);
    for (&[lower, upper, first, last, step], next) in bounds.iter().zip(&addresses[1..]) {
        let stride = if upper > lower { next.wrapping_sub(addresses[0]) as i64 } else { element_bits as i64 / 8 };
        whole.push(Dimension { stride, lower, upper });
        section.push(Dimension {
            stride: stride * step,
            lower: 1,
            upper: (last - first + step).checked_div(step).unwrap_or(0),
        });
        start = start.wrapping_add_signed((first - lower).wrapping_mul(stride));
    }
    let lower_bounds: Vec<_> = bounds.iter().map(|[lower, ..]| *lower).collect();
    let (whole, section) =
        (Layout::in_bytes(addresses[0], element_bits / 8, &whole), Layout::in_bytes(start, element_bits / 8, &section));
    describe_array(index, &whole, &section, &lower_bounds, slot, slot_bytes);
}

fn describe_array(index: i32, whole: &Layout, section: &Layout, lower_bounds: &[i64], slot: u64, slot_bytes: i64) {
    let ((host, bytes), (whole_start, whole_bytes)) = (section.range(), whole.range());
    // An assumed size is marked by an upper bound of -1, which may lie above the lower one.
    let whole_bytes = if whole.dimensions.last().is_some_and(|last| last.upper == -1) { 0 } else { whole_bytes };
    let extents = whole.dimensions.iter().map(|dimension| dimension.extent());
    let shape = Shape {
        element_bytes: whole.element_bytes,
        whole: if whole_bytes > 0 { whole_start } else { 0 },
        whole_bytes,
        dimensions: lower_bounds.iter().copied().zip(extents).collect(),
        ..Shape::default()
    };
    let (base, runs, slot_bytes) = (whole.first, section.runs(), slot_bytes as u64);
    let section = Section { host, bytes, base, slot, slot_bytes, shape, runs, ..Section::default() };
    describe_operand(index, section);
}

#[unsafe(no_mangle)]
extern "C" fn accscope_scalar(index: i32, host: u64, bits: u64, slot: u64, slot_bytes: u64) {
    let bytes = bits / 8;
    let shape = Shape { element_bytes: bytes, whole: host, whole_bytes: bytes, ..Shape::default() };
    describe_operand(index, Section { host, bytes, base: host, slot, slot_bytes, shape, ..Section::default() });
}

/// Makes the last operand, a scalar or a contiguous array so far, one of many along a further dimension.
#[unsafe(no_mangle)]
extern "C" fn accscope_dimension(lower: i64, upper: i64) {
    describe(|description| {
        let Some((_, Section { host, bytes, shape, .. })) = description.sections.last_mut() else { return };
        let extent = (upper - lower + 1).max(0);
        *bytes *= extent as u64;
        (shape.whole, shape.whole_bytes) = (if *bytes > 0 { *host } else { 0 }, *bytes);
        shape.dimensions.push((lower, extent));
    });
}

/// `accscope_operand_value` for an integer of any kind. Reading it here keeps it from the checks of host code: the
/// program itself may read only the device's copy.
#[unsafe(no_mangle)]
unsafe extern "C" fn acs_value_(value: *const Descriptor) {
    // SAFETY: gfortran passes its descriptor.
    let layout = unsafe { Layout::of(value) };
    describe_value(layout.integer().unwrap_or(0), layout.first);
}

/// `acc_is_present` under a name that no procedure of the program's has.
#[unsafe(no_mangle)]
extern "C" fn accscope_is_present(host: u64, bytes: u64) -> i32 {
    crate::entry::data_api::acc_is_present(host, bytes)
}

/// The class(*) container starts with the array's descriptor, so only the Fortran interface differs.
#[unsafe(no_mangle)]
unsafe extern "C" fn acs_object_array_(
    index: i32,
    whole: *const Descriptor,
    lower_bounds: *const i64,
    element_bits: i64,
    slot: u64,
    slot_bytes: i64,
    section: *const Descriptor,
) {
    // SAFETY: the same arguments.
    unsafe { acs_array_(index, whole, lower_bounds, element_bits, slot, slot_bytes, section) }
}
