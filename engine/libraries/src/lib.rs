//! The interfaces of the CUDA runtime, cuBLAS, cuFFT, cuRAND and NVTX, each described once in `api/`.
//!
//! From those tables come the declarations in the headers of `include/` and the modules of `fortran/`, where a line
//! such as `@functions cufft` asks for them; the runtime's entry points; and the names that the linker sends there.
//! To add a call, add its row, and write a function of the same name in the runtime's `interop`. To add a BLAS
//! routine, add its row and say in `interop/cublas/routine.rs` which operation it is.

mod blas;
mod c;
mod curand_device;
mod fortran;
mod rust;
mod table;
mod types;

pub use rust::{entry_points, status_tables};
use table::{LIBRARIES, Library};

macro_rules! templates {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../", $path))),)*]
    };
}

/// Fortran is in build order.
const TEMPLATES: &[(&str, &str)] = templates![
    "include/accscope_complex.h",
    "include/accscope_properties.h",
    "include/cuComplex.h",
    "include/cublas.h",
    "include/cublas_api.h",
    "include/cublas_v2.h",
    "include/cuda.h",
    "include/cuda_profiler_api.h",
    "include/cuda_runtime.h",
    "include/cuda_runtime_api.h",
    "include/cufft.h",
    "include/curand.h",
    "include/nvToolsExt.h",
    "include/nvtx3/nvToolsExt.h",
    "include/nvtx3/nvtx3.hpp",
    "fortran/descriptors.h",
    "fortran/cudafor.f90",
    "fortran/cudafor_calls.c",
    "fortran/cublas.f90",
    "fortran/cufft.f90",
    "fortran/curand.f90",
    "fortran/curand_calls.c",
    "fortran/cutensorex.f90",
    "fortran/nvtx.f90",
];

fn library(name: &str) -> &'static Library {
    LIBRARIES.iter().find(|library| library.name == name).unwrap_or_else(|| panic!("there is no table for {name}"))
}

fn filled(template: &str, part: fn(&str, &Library) -> String) -> String {
    let line = |line: &str| match line.trim_start().strip_prefix('@').and_then(|request| request.split_once(' ')) {
        Some((wanted, name)) => part(wanted, library(name)),
        None => format!("{line}\n"),
    };
    template.lines().map(line).collect()
}

/// The path and text of each header and Fortran source.
pub fn files() -> impl Iterator<Item = (&'static str, String)> {
    let filled = TEMPLATES.iter().map(|&(path, template)| match path.strip_prefix("include/") {
        Some(name) => (path, c::header(name, &filled(template, c::part))),
        None => (path, filled(template, fortran::part)),
    });
    filled.chain([("fortran/curand_device.f90", curand_device::modules())])
}

/// The C symbols of the libraries. The runtime exports each as `__wrap_NAME`, for the linker's `--wrap`, so that they
/// hide nothing from a shared library that needs NVIDIA's own.
pub fn symbols() -> Vec<String> {
    let functions = LIBRARIES.iter().flat_map(|library| &library.functions).map(|function| function.name.clone());
    functions.chain(blas::forms(library("cublas"), &blas::C_FORMS).map(|form| form.function.name)).collect()
}
