//! The CUDA runtime and its libraries beside OpenACC.

use crate::harness::{Folder, Output, Report, counts, run};

/// The programs check their own results.
fn holds(name: &str, device: &str) -> Report {
    let (output, report) = run(&format!("interop/{name}"), &["--device", device]);
    assert_eq!(output.succeeds().stdout, "all hold\n");
    assert_eq!(report.findings("error"), [""; 0]);
    report
}

fn runtime_calls(device: &str) {
    let report = holds("runtime.c", device);
    // Up: the pipeline's 4096 floats, and 3 rows of 5 bytes. Down: the same, and 4096 ints.
    assert_eq!(report.counts()[..3], [16_384 + 15, 2 * 16_384 + 15, 2]);
    // From pinned memory a copy does not block; into ordinary memory it does.
    assert_eq!(counts(report.region("cudaMemcpyAsync(field")), [16_384, 0, 0, 0]);
    assert_eq!(counts(report.region("cudaMemcpy(back")), [0, 16_384, 0, 1]);
    assert_eq!(report.region("cudaMemcpy(back")["variables"][0]["name"], "back");
}

fn blas_routines(device: &str) {
    let report = holds("blas.cpp", device);
    // Twelve calls in each precision; then two kernels and two calls.
    assert_eq!(report.counts()[2], 2 * 12 + 4);
    assert_eq!(counts(report.region("cublasDdot(blas, 64")), [0, 0, 1, 0]);
    assert_eq!(report.region("cublasDdot(blas, 64")["kernels"][0]["name"], "cublasDdot");
}

fn fortran_modules(device: &str) {
    let report = holds("modules.f90", device);
    // Up: a, b, and the memset's value for all of b. Down: c, and its first column.
    assert_eq!(report.counts()[..3], [3 * 512, 512 + 64, 5]);
    assert_eq!(counts(report.region("cublasDnrm2")), [0, 0, 1, 1]);
}

fn transforms(device: &str) {
    let report = holds("fft.c", device);
    assert_eq!(counts(report.region("cufftExecC2C")), [0, 0, 1, 0]);
    assert_eq!(report.region("cufftExecC2C")["kernels"][0]["name"], "cufftExecC2C");
}

fn fortran_libraries(device: &str) {
    let report = holds("libraries.f90", device);
    assert_eq!(report.region("call dgemm('t'")["kernels"][0]["name"], "cublasDgemm");
    // Six routines on the device, two transforms, a loop and three draws. Those on host arrays launch nothing.
    assert_eq!(report.counts()[2], 12);
}

fn random_numbers(device: &str) {
    assert_eq!(holds("random.c", device).region("curandGenerate(on_device")["kernels"][0]["name"], "curandGenerate");
}

/// The masks are set on the device only, and nothing but the results is copied.
fn prefix_counts(device: &str) {
    assert_eq!(holds("prefix_counts.f90", device).counts()[..2], [0, 4 * (1000 + 3 * 60)]);
}

#[test]
fn curand_gives_nvidias_numbers() {
    random_numbers("sim");
}

/// The three numbers are those that NVIDIA's own header gives.
fn random_numbers_in_kernels(device: &str) {
    for (name, mismatches) in [("curand_device.cpp", "0 0\n"), ("curand_device.f90", "")] {
        let (output, report) = run(&format!("interop/{name}"), &["--device", device]);
        assert_eq!(output.succeeds().stdout, format!("{mismatches}0.8981 0.0030 1.9201\n"));
        assert_eq!(report.findings("error"), [""; 0]);
    }
}

#[test]
fn kernels_draw_nvidias_numbers() {
    random_numbers_in_kernels("sim");
}

#[test]
fn count_prefix_runs_on_the_device() {
    prefix_counts("sim");
}

#[test]
fn cuda_runtime_calls_are_recorded_and_ordered() {
    runtime_calls("sim");
}

#[test]
fn cublas_routines_match_plain_loops() {
    blas_routines("sim");
    holds("blas_shapes.cpp", "sim");
}

#[test]
fn cufft_matches_the_definition() {
    transforms("sim");
    let (_, report) = run("interop/fft.c", &["-O0", "-DFORGET_STREAM"]);
    assert!(report.findings("error").contains(&"missing-wait to".into()), "{:?}", report.findings("error"));
}

#[test]
fn nvidias_fortran_modules_work() {
    fortran_modules("sim");
    fortran_libraries("sim");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_gpu_gives_the_same_results_and_counts() {
    runtime_calls("cuda");
    blas_routines("cuda");
    fortran_modules("cuda");
    holds("blas_shapes.cpp", "cuda");
    transforms("cuda");
    random_numbers("cuda");
    random_numbers_in_kernels("cuda");
    prefix_counts("cuda");
    fortran_libraries("cuda");
}

#[test]
fn a_stream_that_does_not_wait_for_the_event_is_found() {
    let (_, report) = run("interop/runtime.c", &["-DFORGET_EVENT"]);
    assert!(report.findings("error").contains(&"missing-wait field".into()), "{:?}", report.findings("error"));
}

#[test]
fn managed_pages_migrate_for_cublas() {
    let (output, report) = run("interop/managed.cpp", &["--set", "memory=managed"]);
    assert_eq!(output.succeeds().stdout, "1534\n");
    assert_eq!(report.counts()[..3], [4096, 4096, 2]);
    assert_eq!(report.region("cublasDscal")["h2d_bytes"], 4096);
}

#[test]
fn mistakes_are_named() {
    for (mistake, finding, words, stdout) in [
        ("no-host-data", "host-pointer y", "host_data use_device(y)", ""),
        ("too-long", "out-of-bounds x", "reaches 248 B", ""),
        ("leading", "invalid-call", "the leading dimension of A is 3", "status 7\n"),
        ("unset", "uninitialized-read unset", "`cublasDgemm` uses", "status 0\n"),
        ("spectrum", "out-of-bounds y", "cufftExecD2Z reaches 144 B", ""),
        ("plan", "invalid-call", "its plan is made for cufftExecD2Z", "status 4\n"),
        ("direction", "invalid-call", "`one` should be device memory", "status 1\n"),
        ("free", "invalid-call", "not one that cudaMalloc returned", "status 1\n"),
        ("async-queue", "missing-wait x", "default stream", "status 0\n"),
    ] {
        let (output, report) = run("interop/mistakes.c", &["--", mistake]);
        assert_eq!(report.findings("error").first().map(String::as_str), Some(finding), "{}", output.stderr);
        assert!(Vec::from_iter(output.stderr.split_whitespace()).join(" ").contains(words), "{}", output.stderr);
        assert_eq!(output.stdout, stdout, "{mistake}");
    }
    assert_eq!(run("interop/mistakes.c", &[]).1.findings("error"), [""; 0]);
}

#[test]
fn other_calls_are_named_as_accscopes_limit() {
    let folder = Folder::new();
    for (file, text, name) in [
        (
            "graph.c",
            "#include <cuda_runtime.h>\nint cudaGraphLaunch();\nint main() { cudaGraphLaunch(); }",
            "cudaGraphLaunch",
        ),
        ("solve.cpp", "#include <cublas_v2.h>\nint main() { cublasDgbmv(); }", "cublasDgbmv"),
        ("sparse.f90", "use cusparse\nend", "cusparse"),
    ] {
        std::fs::write(folder.path(file), text).unwrap();
        let output = folder.accscope(&["run", file]);
        assert_ne!(output.code, Some(0));
        assert!(output.stderr.contains(&format!("unsupported: accscope does not provide `{name}`")), "{output:?}");
    }
}

/// A toolkit in miniature: its structure has another layout than ours, its NVTX is inline, and its library has versions.
#[test]
fn a_toolkit_lends_its_headers_and_keeps_its_other_users() {
    let folder = Folder::new();
    folder.write("probe.c", "#include <cuda_runtime_api.h>\n");
    let ours = folder.accscope(&["cc", "-E", "-P", "probe.c"]).succeeds().stdout;
    let declarations =
        &ours[ours.find("typedef enum cudaError").unwrap()..ours.find("int accscope_device_name").unwrap()];
    let declarations = declarations.replace("char name[256];", "int first; char name[256]; char uuid[16];");
    folder
        .write("cuda/cuda_runtime_api.h", format!("#include <stddef.h>\n#define CUDART_VERSION 12090\n{declarations}"));
    folder.write("cuda/crt/host_defines.h", "");
    let inline =
        "#ifdef NVTX_NO_IMPL\nvoid nvtxMarkA(const char *);\n#else\nstatic void nvtxMarkA(const char *s) {}\n#endif\n";
    folder.write("cuda/nvtx3/nvToolsExt.h", inline);
    folder.write("cudart.c", "int cudaGetDeviceCount(int *count) { *count = 77; return 0; }");
    folder.write(
        "other.c",
        "int cudaGetDeviceCount(int *);\nint other(void) { int n; cudaGetDeviceCount(&n); return n; }",
    );
    for words in ["cudart.c -o libcudart.so -Wl,--default-symver", "other.c -o libother.so ./libcudart.so"] {
        Output::of(folder.command("gcc").args(["-shared", "-fPIC"]).args(words.split(' '))).succeeds();
    }
    folder.write(
        "main.c",
        r#"#include <cuda_runtime_api.h>
        #include <nvtx3/nvToolsExt.h>
        #include <stdio.h>
        int other(void);
        int main(void) {
          struct cudaDeviceProp device;
          int count;
          cudaGetDeviceCount(&count), cudaGetDeviceProperties(&device, 0), nvtxMarkA("milestone");
          printf("%d %d %d %d %.6s\n", count, other(), device.first, device.warpSize, device.name);
        }"#,
    );
    folder.accscope(&["cc", "-Icuda", "main.c", "./libother.so", "./libcudart.so", "-o", "main"]).succeeds();
    assert_eq!(folder.run(&["./main"]).0.succeeds().stdout, "1 77 0 32 NVIDIA\n");
    folder.accscope(&["export", "run.acctrace", "--to", "perfetto", "-o", "run.json"]).succeeds();
    assert!(std::fs::read_to_string(folder.path("run.json")).unwrap().contains("milestone"));
}
