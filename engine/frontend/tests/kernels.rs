//! The lowering's decisions in their text form, and what the site table says of them.

mod gcc;

use accscope_frontend::{Form, Input, Language, Lowered, lower};
use accscope_settings::Settings;

/// The source lies in a file, where the table's columns come from.
fn lowered(code: &str) -> Lowered {
    let source = format!(
        "void f(double *restrict a, double *restrict b, int n, int m) {{\ndouble s = 0, w[n];\n{code}\nb[0] = s;\n}}\n"
    );
    let path = format!("{}/kernel_{}.c", env!("CARGO_TARGET_TMPDIR"), source.len());
    std::fs::write(&path, &source).unwrap();
    let (text, settings) = (source.replace("\\\n", ""), &Settings::default());
    let (text, path, language) = (text.as_bytes(), path.as_str(), Language::C);
    let (dump_fortran, compile_c) = (&|_: &[u8]| Err(String::new()), &|text: &[u8]| gcc::compile(text, language));
    lower(&Input { text, path, language, settings, flags: &[], dump_fortran, compile_c })
        .unwrap_or_else(|errors| panic!("{errors}"))
}

const I: &str = "for (int i = 0; i < n; i++)";
const J: &str = "for (int j = 0; j < m; j++)";

#[test]
fn kernels_read_as_text() {
    let regions = [
        format!("#pragma acc parallel loop collapse(2)\n{I}\n{J} a[i * m + j] = 0;"),
        format!("#pragma acc parallel loop gang reduction(+:s)\n{I}\n#pragma acc loop vector\n{J} s += a[j];"),
        format!("#pragma acc parallel loop gang private(w)\n{I} {{ w[0] = i; a[i] = w[0]; }}"),
        format!("#pragma acc parallel loop tile(4) reduction(max:b[0:m])\n{I} b[i % m] = a[i];"),
    ];
    insta::assert_snapshot!(regions.map(|code| format!("{code}\n\n{}\n", lowered(&code).kernels)).concat());
}

#[test]
fn short_loops_over_a_threads_own_array_are_unrolled() {
    let unrolled = |fill: &str| {
        let sum = "for (int k = 0; k < 3; k++) for (int l = k; l < 3; l++) b[i] += t[l];";
        let code =
            format!("#pragma acc parallel loop gang vector\n{I} {{\ndouble t[3];\n{fill} t[k] = a[i + k];\n{sum}\n}}");
        lowered(&code).kernels.matches("unroll 3").count()
    };
    assert_eq!(unrolled("for (int k = 0; k < 3; k++)"), 3);
    assert_eq!(unrolled("for (int k = 0; k <= 3; k++)"), 0);
    assert_eq!(unrolled("for (int k = 0; k < m; k++)"), 0);
}

#[test]
fn the_site_table_has_each_loop_access_and_clause() {
    let nest =
        format!("#pragma acc parallel loop gang copyin(a[0:n])\n{I}\n#pragma acc loop vector\n{J}\n  b[j] = a[i];");
    let continued = "#pragma acc update self(b[0:m], \\\n   a[ 0 : n ])";
    let accscope_abi::Unit { sites, names, .. } = lowered(&format!("{nest}\n{continued}")).unit;
    let site = |line| sites.iter().find(|it| it.site.line == line).unwrap();
    let kernel = &site(3).kernels[0];
    let loops = Vec::from_iter(kernel.loops.iter().map(|it| (it.line, it.parent, it.gang, it.vector, it.collapsed)));
    assert_eq!(loops, [(4, None, true, false, 1), (6, Some(0), false, true, 1)]);
    let store = kernel.accesses.iter().find(|it| it.writes).unwrap();
    assert_eq!((&*store.variable, &*store.text, store.reads, store.within), ("b", "b[j]", false, Some(1)));
    let mentions = names.values().flat_map(|file| &file.mentions).filter(|it| it.line == 7);
    assert_eq!(
        Vec::from_iter(mentions.map(|it| (&*it.name, it.column, it.may_be(true)))),
        [("b", 3, true), ("a", 10, false)]
    );
    let places = |line| {
        let named = site(line).operands.iter().filter(|it| it.line > 0);
        Vec::from_iter(named.map(|it| (it.name.as_str(), it.line, it.column)))
    };
    assert_eq!((places(3), places(8)), (vec![("a", 3, 39)], vec![("b", 8, 25), ("a", 9, 4)]));
}

#[test]
fn fortran_accesses_have_their_own_lines_and_columns() {
    let source = "subroutine s(a, aa, n)\nreal a(n), aa(n)\n!$acc kernels\ndo i = 2, n\n\
                  if (A(i) > 0) a(i) = aa(i) + & ! a(i)\n   a( i - 1 )\nend do\naa = a\n!$acc end kernels\nend\n";
    let folder = tempfile::tempdir().unwrap();
    let [path, probe] = ["s.f90", "probe.f90"].map(|name| folder.path().join(name));
    std::fs::write(&path, source).unwrap();
    let dump_fortran = &|text: &[u8]| {
        std::fs::write(&probe, text).unwrap();
        let flags = ["-fsyntax-only", "-fdump-fortran-original", "-ffree-line-length-none"];
        let done = std::process::Command::new("gfortran").args(flags).arg(&probe).output().unwrap();
        Ok(String::from_utf8(done.stdout).unwrap())
    };
    let (text, path, language) = (source.as_bytes(), path.to_str().unwrap(), Language::Fortran(Form::Free));
    let (settings, compile_c) = (&Settings::default(), &|_: &[u8]| Err(String::new()));
    let unit = lower(&Input { text, path, language, settings, flags: &[], dump_fortran, compile_c }).unwrap().unit;
    let mentions = unit.names[path].mentions.iter().filter(|it| it.name.starts_with('a'));
    let places = Vec::from_iter(mentions.map(|it| (&*it.name, it.may_be(true), it.line, it.column)));
    let in_loop = [("a", false, 5, 5), ("a", true, 5, 15), ("aa", false, 5, 22), ("a", false, 6, 4)];
    assert_eq!(places, [&in_loop[..], &[("aa", true, 8, 1), ("a", false, 8, 6)]].concat());
}
