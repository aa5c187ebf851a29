//! Adds the checks of host accesses that GCC leaves out.
//!
//! GCC does not check an access that it knows to lie inside a global, `static` or module variable: a scalar, or an
//! element at a constant subscript. In x86-64 assembly each of those is an operand `name(%rip)`. Before it goes a call
//! of a small function that consults the shadow as GCC's own checks do, and keeps every register and flag.

use crate::arguments::starts_with;
use std::collections::BTreeSet;
use std::ffi::OsString;

/// A call overwrites what lies below the stack pointer.
pub(crate) const FLAGS: [&str; 2] = ["-S", "-mno-red-zone"];

/// With these flags the assembly has another form, or compiling and assembling apart would change what is written.
pub(crate) fn can_be_checked(flags: &[OsString]) -> bool {
    const OBSTACLES: [&str; 12] = [
        "-masm",
        "-m32",
        "-mx32",
        "-flto",
        "-Wa,",
        "-Xassembler",
        "-gz",
        "-gsplit-dwarf",
        "-save-temps",
        "--coverage",
        "-fprofile",
        "-ftest-coverage",
    ];
    cfg!(target_arch = "x86_64") && !flags.iter().any(|flag| OBSTACLES.iter().any(|start| starts_with(flag, start)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    stores: bool,
    bytes: u32,
}

impl Access {
    fn verb(self) -> &'static str {
        if self.stores { "store" } else { "load" }
    }

    fn check(self) -> String {
        format!("accscope_static_{}{}", self.verb(), self.bytes)
    }
}

/// The size of an instruction's memory operand. Where the name does not tell, it is the least possible.
fn operand_bytes(name: &str, operands: &str) -> u32 {
    let of_letter = |letter: Option<char>| "bwlq".find(letter.unwrap_or('b')).map_or(1, |index| 1 << index);
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let name = name.strip_prefix('v').unwrap_or(name);
    let source = name.split_once('2').filter(|_| name.starts_with("cvt")).map_or(name, |(source, _)| source);
    if !operands.contains("mm") && !name.starts_with("cvt") {
        let extends = name.len() == 6 && (name.starts_with("movz") || name.starts_with("movs"));
        return match name {
            _ if name.starts_with("set") || name.starts_with('f') => 1,
            _ if extends => of_letter(name.chars().nth(4)),
            _ => of_letter(name.chars().next_back()),
        };
    }
    match source {
        _ if source.ends_with("si") => of_letter(name.chars().next_back()).max(4),
        _ if has(&["movhp", "movlp"]) || source.ends_with("sd") => 8,
        "movq" | "movddup" | "pinsrq" | "pextrq" | "pbroadcastq" => 8,
        "movd" | "pinsrd" | "pextrd" | "pbroadcastd" | "insertps" | "extractps" => 4,
        _ if source.ends_with("ss") => 4,
        _ if name.starts_with("cvt") || has(&["pmov", "pinsr", "pextr", "broadcast", "insert", "extract", "{"]) => 1,
        _ if operands.contains("%zmm") => 64,
        _ if operands.contains("%ymm") => 32,
        _ => 16,
    }
}

/// The operand and what is done to it, if the line touches a variable by name.
fn access_on(line: &str) -> Option<(&str, Access)> {
    let (name, operands) = line.strip_prefix('\t')?.split_once('\t')?;
    let operand = operands.split(", ").find(|operand| operand.ends_with("(%rip)"))?;
    // A conditional move reads its operand even where the program does not.
    let is_no_access = [".", "lea", "cmov", "nop", "prefetch"].iter().any(|start| name.starts_with(start));
    if is_no_access || operand.contains(['@', '*']) || operand.contains(".L") {
        return None;
    }
    let moves = ["mov", "set", "fst", "fist", "pextr", "extract"];
    let stores = operands.ends_with(operand) && moves.iter().any(|it| name.trim_start_matches('v').starts_with(it));
    Some((operand, Access { stores, bytes: operand_bytes(name, operands) }))
}

pub(crate) fn add_checks(assembly: &[u8]) -> Vec<u8> {
    let (mut checked, mut needed, mut is_users) = (Vec::with_capacity(assembly.len()), BTreeSet::new(), false);
    for line in assembly.split_inclusive(|&byte| byte == b'\n') {
        is_users = line.starts_with(b"#APP") || is_users && !line.starts_with(b"#NO_APP");
        let text = (!is_users && !line.starts_with(b"\t.")).then(|| str::from_utf8(line).ok()).flatten();
        if let Some((operand, access)) = text.and_then(|text| access_on(text.split('#').next()?.trim_end())) {
            // The check finds the address in the instruction that it returns to.
            checked.extend(format!("\tcall\t{}\n\tnopl\t{operand}\n", access.check()).bytes());
            needed.insert(access);
        }
        checked.extend(line);
    }
    checked.extend(needed.into_iter().flat_map(|access| definition(access).into_bytes()));
    checked
}

fn definition(access: Access) -> String {
    const { assert!(accscope_abi::SHADOW_OFFSET.is_power_of_two()) };
    let size = if access.bytes <= 16 { access.bytes.to_string() } else { "_n".into() };
    include_str!("../support/static_access.s")
        .replace("CHECK", &access.check())
        .replace("REPORT", &format!("__asan_report_{}{size}_noabort", access.verb()))
        .replace("BYTES", &access.bytes.to_string())
        .replace("SHADOW_BIT", &accscope_abi::SHADOW_OFFSET.ilog2().to_string())
}

#[test]
fn instructions_give_the_size_and_direction_of_their_access() {
    let check = |line: &str| access_on(&format!("\t{line}")).map(|(_, access)| access.check().split_off(16));
    let cases = [
        ("movsd\tx(%rip), %xmm0", "load8"),
        ("movss\t%xmm0, 4+x(%rip)", "store4"),
        ("movl\t$0, x(%rip)", "store4"),
        ("addq\t$1, x(%rip)", "load8"),
        ("cmpb\t$0, x(%rip)", "load1"),
        ("movzwl\tx(%rip), %eax", "load2"),
        ("movslq\tx(%rip), %rax", "load4"),
        ("cvtss2sd\tx(%rip), %xmm0", "load4"),
        ("cvtsi2sdq\tx(%rip), %xmm0", "load8"),
        ("cvttsd2sil\tx(%rip), %eax", "load8"),
        ("vfmadd231sd\tx(%rip), %xmm1, %xmm0", "load8"),
        ("movhpd\tx(%rip), %xmm0", "load8"),
        ("movaps\t%xmm0, x(%rip)", "store16"),
        ("vmovupd\t%ymm0, x(%rip)", "store32"),
    ];
    cases.into_iter().for_each(|(line, expected)| assert_eq!(check(line).as_deref(), Some(expected), "{line}"));
    let unchecked =
        ["leaq\tx(%rip), %rax", "mulsd\t.LC0(%rip), %xmm0", "movq\tx@GOTPCREL(%rip), %rax", "call\t*f(%rip)"];
    assert_eq!(unchecked.map(check), [const { None }; 4]);
}
