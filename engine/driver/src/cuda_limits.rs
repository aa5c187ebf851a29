//! accscope's headers and runtime take the place of the CUDA toolkit, and hold only a part of it. To the compiler the
//! rest looks like the user's mistake, so a failed build that names any of it says whose limit it is.

use crate::support_files::FILES;

/// How compilers and linkers say that they do not know a name.
const UNKNOWN: [&str; 14] = [
    "undefined reference",
    "not declared",
    "not been declared",
    "undeclared",
    "implicit declaration",
    "unknown type name",
    "does not name a type",
    "is not a member of",
    "has no member named",
    "no IMPLICIT type",
    "before it is defined",
    "Cannot open module file",
    "No such file",
    "cannot find -l",
];
const LIBRARIES: [&str; 10] =
    ["cublas", "cufft", "cusparse", "cusolver", "curand", "cutensor", "cudnn", "nccl", "nvtx", "nvml"];

fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn is_of_cuda(name: &str) -> bool {
    let follows =
        |prefix, next: fn(char) -> bool| name.strip_prefix(prefix).is_some_and(|rest: &str| rest.starts_with(next));
    // A name such as `cuda_step` is likely the user's own. Fortran's messages have no capitals.
    follows("cuda", |next| next.is_ascii_alphabetic())
        || follows("__cuda", |next| next.is_ascii_uppercase())
        || follows("cu", |next| next.is_ascii_uppercase())
        || LIBRARIES.iter().any(|library| name.to_ascii_lowercase().starts_with(library))
}

/// Then the user has only left out an `#include` or a `use`.
fn is_provided(name: &str) -> bool {
    let names = |text: &'static str| text.split(|letter| !is_word_letter(letter));
    FILES.iter().any(|(_, text)| names(text).any(|word| word.eq_ignore_ascii_case(name)))
}

fn missing_name(line: &str) -> Option<&str> {
    // The names that matter are quoted, but for a header or a library that is not found.
    let named = match (line.split_once("cannot find -l"), line.split_once("fatal error: ")) {
        (Some((_, rest)), _) | (_, Some((_, rest))) => rest,
        _ => line.split_once(['\'', '`', '‘'])?.1,
    };
    let mut words = named.split(|letter| !is_word_letter(letter)).filter(|word| !word.is_empty());
    let first = words.next()?.trim_end_matches('_');
    if line.contains("has no member named") && named.contains("cudaDeviceProp") {
        return words.next_back().filter(|_| !line.contains("did you mean"));
    }
    Some(first).filter(|name| is_of_cuda(name) && !is_provided(name))
}

/// The messages of a failed build, and a note if they name a part of CUDA that accscope lacks.
pub(crate) fn noted(messages: String) -> String {
    let plain = anstream::adapter::strip_str(&messages).to_string();
    let complaints = plain.lines().filter(|line| UNKNOWN.iter().any(|words| line.contains(words)));
    let names: std::collections::BTreeSet<_> =
        complaints.filter_map(missing_name).map(|name| format!("`{name}`")).collect();
    if names.is_empty() {
        return messages;
    }
    format!(
        "{}\nerror: unsupported: accscope does not provide {}\n  \
         = note: this is a limit of accscope, not a fault in the program\n  \
         = note: docs/cuda-interop.md lists what it has of the CUDA runtime, cuBLAS, cuFFT, cuRAND and NVTX\n",
        messages.trim_end(),
        Vec::from_iter(names).join(", ")
    )
}

#[test]
fn only_what_accscope_lacks_is_named() {
    for (line, name) in [
        ("a.c:(.text+0x9): undefined reference to `cudaGraphLaunch'", Some("cudaGraphLaunch")),
        ("a.f90:4: undefined reference to `cublaszgbmv_'", Some("cublaszgbmv")),
        ("a.cpp:3:5: error: ‘cuMemAlloc’ was not declared in this scope", Some("cuMemAlloc")),
        ("a.c:1:10: fatal error: cufftXt.h: No such file or directory", Some("cufftXt")),
        ("/usr/bin/ld: cannot find -lcusparse: No such file or directory", Some("cusparse")),
        ("Fatal Error: Cannot open module file ‘cusolverdn.mod’ for reading at (1)", Some("cusolverdn")),
        ("a.c:9:3: error: ‘struct cudaDeviceProp’ has no member named ‘maxTexture1D’", Some("maxTexture1D")),
        ("a.cpp:3:5: error: ‘cudaMalloc’ was not declared in this scope", None),
        ("cudafy.c:(.text+0x9): undefined reference to `cuda_step'", None),
        ("a.c:2:1: error: ‘current’ undeclared here", None),
    ] {
        assert_eq!(missing_name(line), name, "{line}");
    }
}
