//! What is changed in an object file after GCC has written it.

use crate::compiler::finish;
use crate::error::Result;
use crate::files;
use accscope_abi::Unit;
use object::elf::{self, SectionHeader64};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

/// Only their ends have names, so `--gc-sections` would take these tables for unused.
const TABLES: [&str; 3] = [".gnu.offload_funcs", ".gnu.offload_vars", accscope_abi::SECTION];
/// In an object with checked host code: a call of the checks, or the flag among those recorded for debuggers.
const SIGNS_OF_CHECKS: [&str; 2] = ["__asan_", "-fsanitize=kernel-address"];

pub(crate) fn add_unit(object: &Path, unit: &Unit, scratch: &Path) -> Result<()> {
    files::write(&scratch.join("unit"), unit.encode())?;
    let section = accscope_abi::SECTION;
    let mut objcopy = Command::new(crate::unpacked::program("objcopy"));
    objcopy
        .arg(format!("--add-section={section}=unit"))
        .arg(format!("--set-section-flags={section}=alloc,load,readonly,data,contents"));
    let bytes = files::read(object)?;
    if SIGNS_OF_CHECKS.iter().any(|sign| memchr::memmem::find(&bytes, sign.as_bytes()).is_some()) {
        objcopy.arg(format!("--add-symbol=accscope_has_host_checks={section}:0,weak,object"));
    }
    finish(objcopy.current_dir(scratch).arg(files::absolute(object)?))?.or_messages()?;
    let mut bytes = files::read(object)?;
    forget_openmp(&mut bytes);
    retain_tables(&mut bytes);
    files::write(object, bytes)
}

/// An object records its flags for the device's compiler, which refuses OpenMP beside OpenACC even when OpenMP is only
/// used on the host. So that flag is blanked in the record.
fn forget_openmp(bytes: &mut [u8]) {
    const RECORDED: &[u8] = b" '-fopenmp'";
    let in_record = |&place: &usize| {
        let start = memchr::memrchr(0, &bytes[..place]).unwrap_or(0);
        memchr::memmem::find(&bytes[start..place], b"'-foffload-abi=").is_some()
    };
    let place = memchr::memmem::find_iter(bytes, RECORDED).find(in_record);
    place.into_iter().for_each(|place| bytes[place..place + RECORDED.len()].fill(b' '));
}

/// Sets `SHF_GNU_RETAIN`, which objcopy cannot.
fn retain_tables(bytes: &mut [u8]) {
    const RETAIN: u64 = 1 << 21;
    const GNU_ABI: u8 = 3;
    let Ok(file) = ElfFile64::<LittleEndian>::parse(&*bytes) else { return };
    let tables = file.sections().filter(|section| section.name().is_ok_and(|name| TABLES.contains(&name)));
    let headers = tables.map(|section| std::ptr::from_ref(section.elf_section_header()).addr() - bytes.as_ptr().addr());
    for header in Vec::from_iter(headers) {
        let flags = &mut bytes[header + offset_of!(SectionHeader64<LittleEndian>, sh_flags)..];
        flags.iter_mut().zip(RETAIN.to_le_bytes()).for_each(|(byte, bit)| *byte |= bit);
    }
    bytes[offset_of!(elf::Ident, os_abi)] = GNU_ABI;
}
