//! The flags of nvc, nvc++ and nvfortran, as GCC or accscope spells them. Each is honoured, has no bearing on results,
//! or draws a warning.

use super::accelerator;
use super::meaning::Meaning;
use crate::Tool;

/// Libraries whose calls the runtime provides itself.
const PROVIDED_LIBRARIES: &[&str] = &[
    "-lcudart",
    "-lcudart_static",
    "-lcudadevrt",
    "-lcublas",
    "-lcublasLt",
    "-lcufft",
    "-lcurand",
    "-lcutensor",
    "-lnvToolsExt",
    "-lnvhpcwrapnvtx",
    "-lacchost",
    "-laccdevice",
    "-lcudafor",
];

/// After `-M` or `-Mno`: optimisations, listings, and what GCC does anyway.
const HARMLESS_M: &str = "anno asmkeyword autoinline builtin cache_align concur contiguous cudalib defaultunit depchk \
    dse dwarf1 dwarf2 dwarf3 dwarf4 extract fma fpapprox fpmisalign fprelaxed frame func32 idiom info inform inline \
    iomutex ipa keepasm large_arrays list loop32 lre m128 main movnt neginfo pre prefetch propcond reentrant \
    ref_externals rpath safe_lastval safeptr scalarsse signextend smart smartalloc stride0 target_temps uniform \
    unixlogical unroll vect zerotrip dalign llvm i4";

/// After `-Mno` alone: the default.
const OFF_BY_DEFAULT_M: &str =
    "chkptr chkstk daz dclchk dlines flushz instrument onetrip r8 r8intrinsics recursive save second_underscore upcase";

const HARMLESS: &str = "-tp -cudalib -acclibs -cudaforlibs -traceback -notraceback -static-nvidia -Bstatic_pgi \
    -Bdynamic -dynamic -silent -i4 -r4 -Kieee -Knoieee -nostdpar -noswitcherror -nvmalloc -nonvmalloc -g77libs \
    -pgf77libs --no_restrict --gnu --gnu_extensions --exceptions --diag_suppress --diag_warning --diag_error \
    --diag_remark --display_error_number --brief_diagnostics --remarks --zc_eh --rtti";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|own| own == word)
}

/// `-M` followed by one of these is GCC's, and the rest of the word may be its value.
fn is_dependency_flag(flag: &str) -> bool {
    ["-M", "-MM", "-MD", "-MMD", "-MP", "-MG"].contains(&flag)
        || ["-MF", "-MT", "-MQ"].iter().any(|prefix| flag.starts_with(prefix))
}

/// `None` when GCC knows the flag as it is.
pub(super) fn translate(flag: &str, tool: Tool) -> Option<Meaning> {
    let (name, value) = flag.split_once(['=', ':']).unwrap_or((flag, ""));
    let options = Vec::from_iter(value.split([',', ':']).filter(|option| !option.is_empty()));
    if let Some(meaning) = accelerator::translate(name, &options) {
        return Some(meaning);
    }
    let mut meaning = Meaning::default();
    if let Some(flags) = for_fortran(name, value) {
        meaning.flags.extend(flags.split(' ').filter(|it| tool == Tool::Fortran && !it.is_empty()).map(String::from));
    } else if let Some(flags) = for_any(name, &options, tool) {
        meaning.flags.extend(flags.split_whitespace().map(String::from));
    } else if let Some(folder) = flag.strip_prefix("-R").filter(|folder| !folder.is_empty()) {
        meaning.flags.push(format!("-Wl,-rpath,{folder}"));
    } else if let Some(instead) = not_honoured(name) {
        meaning.lose(flag, instead);
    } else if let Some(word) = name.strip_prefix("-M").filter(|_| !is_dependency_flag(flag)) {
        let is_off = |word| is_in(HARMLESS_M, word) || is_in(OFF_BY_DEFAULT_M, word);
        if !is_in(HARMLESS_M, word) && !word.strip_prefix("no").is_some_and(is_off) {
            meaning.lose_unknown(flag);
        }
    } else {
        let chooses_release = name.strip_prefix("-V").is_some_and(|rest| rest.starts_with(char::is_numeric));
        return (is_in(HARMLESS, name) || chooses_release || PROVIDED_LIBRARIES.contains(&flag)).then_some(meaning);
    }
    Some(meaning)
}

fn for_fortran(name: &str, value: &str) -> Option<String> {
    let flags = match name {
        "-r8" | "-Mr8" => "-fdefault-real-8 -fdefault-double-8",
        "-i8" => "-fdefault-integer-8",
        "-byteswapio" | "-Mbyteswapio" => "-fconvert=swap",
        "-Mpreprocess" => "-cpp",
        "-Mfree" | "-Mfreeform" | "-Mnofixed" => "-ffree-form",
        "-Mfixed" | "-Mnofree" | "-Mnofreeform" => "-ffixed-form",
        "-Mextend" => "-ffixed-line-length-132",
        "-Mbackslash" | "-Mstandard" => "-fno-backslash",
        "-Mnobackslash" => "-fbackslash",
        "-Mrecursive" => "-frecursive",
        "-Msave" => "-fno-automatic",
        "-Mdclchk" => "-fimplicit-none",
        "-Mdlines" => "-fd-lines-as-code",
        "-Mbounds" => "-fcheck=bounds",
        "-Mnobounds" => "-fcheck=no-bounds",
        "-Mcray" => "-fcray-pointer",
        "-Mstack_arrays" => "-fstack-arrays",
        "-Mnostack_arrays" => "-fno-stack-arrays",
        "-Msecond_underscore" => "-fsecond-underscore",
        "-Mallocatable" if value == "95" => "-fno-realloc-lhs",
        "-Mallocatable" => "-frealloc-lhs",
        "-Minit-real" | "-Minit-integer" => return Some(format!("-f{}={value}", &name["-M".len()..])),
        _ => return None,
    };
    Some(flags.into())
}

fn for_any(name: &str, options: &[&str], tool: Tool) -> Option<&'static str> {
    let is_all_or = |wanted: &[&str]| options.is_empty() || options.iter().any(|option| wanted.contains(option));
    Some(match name {
        "-noacc" => "-fno-openacc",
        "-nomp" | "-Mnoopenmp" => "-fno-openmp",
        "-fast" | "-fastsse" => "-O2",
        "-O4" => "-O3",
        "-gopt" => "-g",
        "-KPIC" | "-Kpic" => "-fPIC",
        "-Msyntax-only" => "-fsyntax-only",
        "-dryrun" => "-###",
        "--restrict" if tool == Tool::Cpp => "-Drestrict=__restrict__",
        "--restrict" => "",
        "--no_exceptions" => "-fno-exceptions",
        "--no_warnings" => "-w",
        "-c89" => "-std=gnu89",
        "-c99" | "-c9x" => "-std=gnu99",
        "-c11" | "-c1x" => "-std=gnu11",
        "-c17" | "-c18" => "-std=gnu17",
        "--c++03" => "-std=gnu++03",
        "--c++11" | "--c++0x" => "-std=gnu++11",
        "--c++14" => "-std=gnu++14",
        "--c++17" => "-std=gnu++17",
        "--c++20" => "-std=gnu++20",
        "--c++23" => "-std=gnu++23",
        "-c++libs" | "-pgc++libs" => "-lstdc++",
        "-fortranlibs" | "-pgf90libs" => "-lgfortran",
        "-module" => "-J",
        "-rpath" => "-Xlinker -rpath -Xlinker",
        "-soname" => "-Xlinker -soname -Xlinker",
        "-Bstatic" => "-static",
        "-C" if tool == Tool::Fortran => "-fcheck=bounds",
        "-alias" if options == ["traditional"] => "-fno-strict-aliasing",
        "-alias" => "",
        "-Ktrap" if options == ["none"] => "",
        "-Msafeptr" if is_all_or(&["all"]) => accscope_frontend::SAFE_POINTERS,
        "-Mnofma" => "-ffp-contract=off",
        "-Mfcon" => "-fsingle-precision-constant",
        "-Muchar" => "-funsigned-char",
        "-Mschar" => "-fsigned-char",
        "-Minfo" if is_all_or(&["accel", "acc", "stdpar", "all"]) => super::SCHEDULES,
        _ => return None,
    })
}

/// What happens instead.
fn not_honoured(name: &str) -> Option<&'static str> {
    Some(match name {
        // The simulator computes in the program's own threads, where a trap would stop device code too.
        "-Ktrap" => "floating-point exceptions do not stop the program",
        "-Mdaz" | "-Mflushz" => "subnormal numbers are kept",
        "-Mchkptr" | "-Mchkstk" => "the host's pointers and stack are not checked",
        "-Minstrument" | "-Mprof" => "procedures are not timed, but NVTX ranges are",
        "-Mpcast" => "results are not compared",
        "-Mupcase" => "names are folded to lower case",
        "-Monetrip" => "a loop may run no times",
        "-Mr8intrinsics" => "`real` and `cmplx` give the default kind",
        "-i2" | "-Mnoi4" => "the default integer has 4 bytes",
        _ => return None,
    })
}

/// The flag's value may be the next word, and neither matters here.
pub(super) fn is_ignored_with_value(flag: &str) -> bool {
    ["-tp", "--diag_suppress", "--diag_warning", "--diag_error", "--diag_remark"].contains(&flag)
}
