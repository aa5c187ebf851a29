//! A device heap that is too small.

use crate::{draft, quoted};
use accscope_trace::{Finding, FindingKind::HeapOverflow, Location, units};
use std::ops::RangeInclusive;

pub enum HeapShortage<'a> {
    /// `needed` runs from the size that is too small in any order of the threads, to one that holds in all.
    Overflow {
        name: &'a str,
        request: u64,
        needed: RangeInclusive<u64>,
        is_certain: bool,
        region: Location,
        at: Location,
    },
    /// The kernel was given null, and went on.
    Refusals { heap_bytes: u64, refused: u64, calls: u64, largest_request: u64, needed_bytes: u64, at: Location },
}

/// As `--set heap-size` takes it.
pub fn heap_size(bytes: u64) -> String {
    format!("{}MiB", bytes.div_ceil(1 << 20))
}

impl From<HeapShortage<'_>> for Finding {
    fn from(shortage: HeapShortage) -> Finding {
        match shortage {
            HeapShortage::Overflow { name, request, needed, is_certain, region, at } => {
                let array = quoted(name, "a temporary");
                let [request, least, most] = [request, *needed.start(), *needed.end()].map(units::bytes);
                let message = match is_certain {
                    true => format!(
                        "the device heap cannot hold {array} ({request} each) for all resident threads; that takes {most}"
                    ),
                    false => format!(
                        "the device heap may overflow with {array} ({request} each): it takes {least} to {most}, by \
                         how many threads hold one at once"
                    ),
                };
                let finding = draft(HeapOverflow, name, &at, message)
                    .step(&region, "this region's threads run together")
                    .here(format!("{request} is taken from the device heap for {array}"))
                    .help(format!(
                        "make it `private` to the loop, or raise the heap with `--set heap-size={}` \
                         (NV_ACC_CUDA_HEAPSIZE for NVIDIA's compilers)",
                        heap_size(*needed.end())
                    ));
                Finding { is_only_a_risk: !is_certain, ..finding }
            }
            HeapShortage::Refusals { heap_bytes, refused, calls, largest_request, needed_bytes, at } => {
                let [heap, largest] = [heap_bytes, largest_request].map(units::bytes);
                let [refused, calls] = [refused, calls].map(units::count);
                let message =
                    format!("the device heap ({heap}) refused {refused} of {calls} requests, of up to {largest}");
                let finding = draft(HeapOverflow, "", &at, message).help(format!(
                    "run with `--set heap-size={}`, or use private scratch: `--set temporaries=scratch`",
                    heap_size(needed_bytes.max(heap_bytes.saturating_mul(2)))
                ));
                Finding { is_only_a_risk: true, ..finding }
            }
        }
    }
}
