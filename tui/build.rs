//! Builds the runtime library, which the binary carries because `cargo install` installs nothing else.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Names a library that is built already.
const PREBUILT: &str = "ACCSCOPE_RUNTIME_LIBRARY";
const LIBRARY: &str = "libaccscope_rt.so";

/// What Cargo and Clippy set for this script would make the inner build differ between `check`, `clippy` and `build`.
const NOT_INHERITED: [&str; 11] = [
    "RUSTC_WRAPPER",
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_",
    "CARGO_CFG_",
    "CARGO_FEATURE_",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "DEBUG",
    "OPT_LEVEL",
    "OUT_DIR",
    "PROFILE",
];

fn path_in(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("Cargo sets {variable}")).into()
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn build_runtime() -> PathBuf {
    let workspace = path_in("CARGO_MANIFEST_DIR").join("..");
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. Every profile shares this folder, and the outer build does not lock it.
    let target_folder = path_in("OUT_DIR").ancestors().nth(4).expect("OUT_DIR is in a target folder").join("embedded");
    let mut cargo = Command::new(path_in("CARGO"));
    cargo.current_dir(&workspace).args(["build", "--locked", "--package=accscope-runtime", "--profile=runtime"]);
    cargo.arg("--target").arg(path_in("TARGET")).arg("--target-dir").arg(&target_folder);
    for (name, _) in env::vars_os() {
        if NOT_INHERITED.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    assert!(cargo.status().expect("cargo starts").success(), "the runtime library did not build");

    let library = target_folder.join(path_in("TARGET")).join("runtime").join(LIBRARY);
    let rule = fs::read_to_string(library.with_extension("d")).expect("Cargo lists the library's sources");
    for source in rule.replace("\\ ", "\0").split_whitespace().skip(1) {
        watch(source.replace('\0', " ").as_ref());
    }
    for manifest in ["Cargo.toml", "Cargo.lock", "engine/runtime/Cargo.toml"] {
        watch(&workspace.join(manifest));
    }
    library
}

fn main() {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    // `setup.sh demo` sets it, and a later build must not keep that library.
    println!("cargo::rerun-if-env-changed=CARGO_PROFILE_RUNTIME_OPT_LEVEL");
    let prebuilt = env::var_os(PREBUILT).filter(|path| !path.is_empty()).map(PathBuf::from);
    let library = prebuilt.inspect(|path| watch(path)).unwrap_or_else(build_runtime);
    let bytes = fs::read(&library).unwrap_or_else(|error| panic!("cannot read {}: {error}", library.display()));
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    println!("cargo::rustc-env=RUNTIME_DIGEST={:016x}", hasher.finish());
    fs::write(path_in("OUT_DIR").join(LIBRARY), bytes).expect("OUT_DIR is writable");
}
