//! Writes the entry points of CUDA's libraries from their tables, and says how the runtime is linked.

fn main() {
    let folder = std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    let write = |name, text| std::fs::write(std::path::Path::new(&folder).join(name), text).expect("it is writable");
    write("library_entries.rs", accscope_libraries::entry_points());
    write("library_statuses.rs", accscope_libraries::status_tables());
    // `dlclose` of a user's library must not end the trace, and our own calls must not reach libgomp's functions.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete,-Bsymbolic");
    println!("cargo::rerun-if-changed=build.rs");
}
