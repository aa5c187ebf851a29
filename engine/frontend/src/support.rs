//! The files that lowered programs are built with.

pub struct SupportFile {
    /// `include/` holds headers, which go first on the include path. `fortran/` holds modules, listed in build
    /// order. `c/` holds sources to build with `-O2 -fopenacc -foffload=nvptx-none` into the support library.
    pub path: &'static str,
    pub text: &'static str,
}

macro_rules! support_files {
    ($($path:literal,)*) => {
        &[$(SupportFile { path: $path, text: include_str!(concat!("../support/", $path)) },)*]
    };
}

pub const SUPPORT_FILES: &[SupportFile] = support_files![
    "include/openacc.h", //
    "include/openacc_lib.h",
    "include/acc_callback.h",
    "include/acc_prof.h",
    "include/accscope_atomics.h",
    "include/accscope_random.h",
    "include/curand_kernel.h",
    "include/openacc_curand.h",
    "include/accel.h",
    "include/accelmath.h",
    "c/accscope_lanes.c",
    "c/accscope_new.c",
    "c/accscope_nvidia.c",
    "c/accscope_openmp.c",
    "c/accscope_print.c",
    "c/accscope_random.c",
    "c/accscope_routine_memory.c",
    "c/accscope_start.c",
    "fortran/openacc.f90",
    "fortran/accel_lib.f90",
    "fortran/accscope_lowering.f90",
    "fortran/accscope_logicals.f90",
    "fortran/atomics.c",
    "fortran/externals.c",
    "fortran/ieee.c",
    "fortran/refuse.c",
];
