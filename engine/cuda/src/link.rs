//! Links a program's PTX modules, with our own device `malloc` and `free`, and our own start and end to each kernel.

use crate::arguments::{patch_parameter, store_patches};
use crate::driver::{cu, text_of};
use crate::globals::is_name_character;
use crate::stamps::{STAMP_PARAMETER, store_end, store_start};
use accscope_device::{Error, Result};
use cudarc::driver::sys::{CUjit_option, CUjitInputType, CUmodule};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::ffi::c_void;

const LOG_BYTES: usize = 8 << 10;

fn statements(module: &str) -> impl Iterator<Item = &str> {
    module.split_inclusive(['\n', ';'])
}

/// The function that a `call`, `.func` or `.entry` line names: its first word that is outside parentheses.
fn name_after<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    let (before, rest) = line.split_once(keyword)?;
    if before.ends_with(is_name_character) || before.contains("//") || before.contains('"') {
        return None;
    }
    let rest = rest.strip_prefix(".uni").unwrap_or(rest);
    let rest = rest.strip_prefix([' ', '\t'])?.trim_start();
    let rest = if rest.starts_with('(') { rest.split_once(')')?.1.trim_start_matches([',', ' ', '\t']) } else { rest };
    rest.split(|character| !is_name_character(character)).next().filter(|name| !name.is_empty())
}

pub fn kernel_names<'a>(modules: &[&'a str]) -> FxHashSet<&'a str> {
    modules.iter().flat_map(|module| statements(module)).filter_map(|line| name_after(line, ".entry")).collect()
}

/// The functions from which a call can reach the heap. An indirect call might.
pub fn heap_users(modules: &[&'static str]) -> FxHashSet<&'static str> {
    let mut callers: FxHashMap<&str, Vec<&'static str>> = FxHashMap::default();
    let mut current = "";
    for line in modules.iter().flat_map(|module| statements(module)) {
        if let Some(callee) = name_after(line, "call") {
            callers.entry(if callee.starts_with('%') { "malloc" } else { callee }).or_default().push(current);
        } else if let Some(name) = name_after(line, ".func").or_else(|| name_after(line, ".entry")) {
            current = name;
        }
    }
    let (mut users, mut pending) = (FxHashSet::default(), vec!["malloc", "free"]);
    while let Some(callee) = pending.pop() {
        pending.extend(callers.get(callee).into_iter().flatten().filter(|&&caller| users.insert(caller)));
    }
    users
}

fn bind_heap(module: &str) -> String {
    let mut bound = String::with_capacity(module.len() + 1);
    for line in statements(module) {
        match name_after(line, "call").or_else(|| name_after(line, ".func")) {
            Some(name @ ("malloc" | "free")) => {
                let at = name.as_ptr() as usize - line.as_ptr() as usize;
                bound.extend([&line[..at], "accscope_heap_", &line[at..]]);
            }
            // Fortran's answer to a failed `allocate`. Every thread would print it, and the finding says more.
            Some("_gfortran_os_error_at") if line.contains("call") && line.ends_with(';') => {
                bound.extend(line.split("call").next().into_iter().chain(["trap;"]))
            }
            _ => bound.push_str(line),
        }
    }
    bound
}

/// Gives every kernel more parameters, code at its start, and code before each return.
fn wrap_kernels(module: &str, parameters: &str, start: &str, end: &str) -> String {
    let (mut wrapped, mut in_kernel, mut opened) = (String::with_capacity(module.len()), false, false);
    for statement in statements(module) {
        let mut text = Cow::from(statement);
        if name_after(statement, ".entry").is_some() {
            (in_kernel, opened) = (true, false);
            text = text.replacen(')', &format!(", {parameters})"), 1).into();
        } else if name_after(statement, ".func").is_some() {
            in_kernel = false;
        }
        if in_kernel && !opened && text.contains('{') {
            opened = true;
            text = text.replacen('{', &format!("{{ {start}"), 1).into();
        } else if in_kernel && !opened && text.ends_with(';') {
            // Only a declaration.
            in_kernel = false;
        } else if in_kernel && text.trim() == "ret;" {
            wrapped.push_str(end);
        }
        wrapped.push_str(&text);
    }
    wrapped
}

/// GCC names an old architecture, which lacks the atomic addition of doubles that the front end writes.
fn raise_target(module: String) -> String {
    if !module.contains("atom.add.f64") {
        return module;
    }
    let older = ["sm_30", "sm_35", "sm_52", "sm_53"];
    older.iter().fold(module, |module, target| module.replacen(&format!(".target {target}"), ".target sm_60", 1))
}

/// The driver fuses a product into a sum unless its rounding is stated. GCC has fused what the flags allow, and the
/// simulator fuses no more.
fn state_rounding(module: String) -> String {
    module.replace("mul.f32 ", "mul.rn.f32 ").replace("mul.f64 ", "mul.rn.f64 ")
}

/// `heap` is the PTX that defines `accscope_heap_malloc` and `accscope_heap_free`, if the modules need them.
pub fn link(modules: &[&str], heap: Option<&str>, most_registers: Option<u32>) -> Result<CUmodule> {
    let mut log = vec![0u8; LOG_BYTES];
    // With line tables, Nsight Compute shows the user's source.
    let mut options = [
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        CUjit_option::CU_JIT_GENERATE_LINE_INFO,
        CUjit_option::CU_JIT_MAX_REGISTERS,
    ];
    let count = options.len() as u32 - u32::from(most_registers.is_none());
    let [yes, most_registers] = [1, most_registers.unwrap_or(0) as usize].map(std::ptr::without_provenance_mut);
    let mut values = [log.as_mut_ptr().cast::<c_void>(), LOG_BYTES as *mut c_void, yes, most_registers];
    let (mut state, mut module, none) = (std::ptr::null_mut(), std::ptr::null_mut(), std::ptr::null_mut());
    cu!(cuLinkCreate_v2(count, options.as_mut_ptr(), values.as_mut_ptr(), &mut state))?;
    let (parameters, start, end) =
        (format!("{STAMP_PARAMETER}, {}", patch_parameter()), store_start() + &store_patches(), store_end());
    let rewrite =
        |module: &&str| wrap_kernels(&state_rounding(raise_target(bind_heap(module))), &parameters, &start, &end);
    let mut texts = modules.iter().map(rewrite).chain(heap.map(String::from));
    let added = texts.try_for_each(|mut text| {
        text.push('\0');
        let (input, data) = (CUjitInputType::CU_JIT_INPUT_PTX, text.as_mut_ptr().cast());
        cu!(cuLinkAddData_v2(state, input, data, text.len(), c"device code".as_ptr(), 0, none, std::ptr::null_mut()))
    });
    let (mut image, mut size) = (std::ptr::null_mut(), 0);
    let loaded = added
        .and_then(|()| cu!(cuLinkComplete(state, &mut image, &mut size)))
        .and_then(|()| cu!(cuModuleLoadData(&mut module, image)));
    cu!(cuLinkDestroy(state))?;
    loaded.map(|()| module).map_err(|error| match error {
        Error::Unsupported(message) => Error::Unsupported(format!("{message}\n{}", text_of(&log))),
        other => other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "// BEGIN GLOBAL FUNCTION DECL: malloc
.extern .func (.param .u64 %value_out) malloc (.param .u64 %in_ar0);
.func (.param .u64 %value_out) my_malloc (.param .u64 %in_ar0)
{
 call (%value_in),malloc,(%out_arg1);
}
.entry allocates (.param .u64 %in_ar0)
{
@ %r3 call (%value_in), my_malloc, (%out_arg1);
}
.entry computes (.param .u64 %in_ar0)
{
 call exp, (%out_arg1);
}
";

    #[test]
    fn only_kernels_that_reach_malloc_use_the_heap() {
        assert_eq!(heap_users(&[MODULE]), ["my_malloc", "allocates"].into_iter().collect());
    }

    #[test]
    fn kernels_are_wrapped_and_functions_are_not() {
        let module = ".entry k (a);\n.global .u8 t[1] = {1};\n.entry k (a)\n{\nret;\n}\n.func f\n{\nret;\n}\n";
        let wrapped =
            ".entry k (a, b);\n.global .u8 t[1] = {1};\n.entry k (a, b)\n{ start;\nend;ret;\n}\n.func f\n{\nret;\n}\n";
        assert_eq!(wrap_kernels(module, "b", "start;", "end;"), wrapped);
    }

    #[test]
    fn a_failed_fortran_allocation_stops_without_a_word() {
        let declaration = ".extern .func _gfortran_os_error_at (.param .u64 %in_ar0);\n";
        let bound = bind_heap(&format!("{declaration}@%r1 call _gfortran_os_error_at,(%out_arg1);\n"));
        assert_eq!(bound, format!("{declaration}@%r1 trap;\n"));
    }

    #[test]
    fn only_the_heap_functions_are_renamed() {
        let expected =
            MODULE.replace(") malloc (", ") accscope_heap_malloc (").replace(",malloc,", ",accscope_heap_malloc,");
        assert_eq!(bind_heap(MODULE), expected);
    }
}
