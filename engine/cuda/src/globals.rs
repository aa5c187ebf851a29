//! Makes a second copy of a program's code use the first one's variables.

use accscope_device::DeviceAddress;

const REGISTER: &str = "%accscope_global";

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '%' | '.')
}

/// The variables in global memory that the module defines or uses. Its private ones count only if `with_private`.
pub fn names(module: &str, with_private: bool) -> impl Iterator<Item = &str> {
    module.lines().filter_map(move |line| {
        let (linkage, declaration) = line.split_once(".global ")?;
        let is_wanted =
            [".visible ", ".extern ", ".weak ", ".common "].contains(&linkage) || with_private && linkage.is_empty();
        declaration.split(['[', ';', '=']).next()?.split_whitespace().last().filter(|_| is_wanted)
    })
}

/// Puts an address in the place of each of these variables, in the instructions that GCC writes.
pub fn redirected(module: &str, address_of: &dyn Fn(&str) -> Option<DeviceAddress>) -> String {
    let redirect = |line: &str| {
        line.trim_start().starts_with(|first: char| first == '@' || first.is_ascii_lowercase()).then_some(())?;
        // The first word is the operation, or else the predicate.
        let mut words = line.split(|it| !is_name_character(it)).filter(|it| !it.is_empty()).skip(1);
        let (name, address) = words.find_map(|word| Some((word, address_of(word)?)))?;
        let (before, after) = line.split_at(name.as_ptr() as usize - line.as_ptr() as usize);
        let after = &after[name.len()..];
        let (offset, after) = after.split_at(after.find(|it: char| !it.is_ascii_digit() && !"+-".contains(it))?);
        let address = address.wrapping_add_signed(offset.trim_start_matches('+').parse().unwrap_or(0));
        Some(format!("{{ .reg .u64 {REGISTER}; mov.u64 {REGISTER},{address}; {before}{REGISTER}{after} }}"))
    };
    module.lines().flat_map(|line| [redirect(line).unwrap_or(line.into()), "\n".into()]).collect()
}

#[test]
fn only_instructions_change() {
    let module = ".visible .global .align 8 .u64 ld[2];\n.global .u8 own[1] =\n{1};\nld.global.u64 %r1,[ld+8];\n@ %r2 cvta.global.u64 %r3,own;\n";
    assert_eq!(Vec::from_iter(names(module, false)), ["ld"]);
    assert_eq!(Vec::from_iter(names(module, true)), ["ld", "own"]);
    let changed = redirected(module, &|name| [("ld", 100), ("own", 200)].iter().find(|it| it.0 == name).map(|it| it.1));
    assert!(changed.starts_with(".visible .global .align 8 .u64 ld[2];\n.global .u8 own[1] =\n{1};\n{"));
    assert!(changed.contains(",108; ld.global.u64 %r1,[%accscope_global]; }"));
    assert!(changed.contains(",200; @ %r2 cvta.global.u64 %r3,%accscope_global; }"));
}
