//! Whatever another version of GCC writes in its dumps, the front end gives a result or a message.
//!
//! `ACCSCOPE_FUZZ_SECONDS` sets the length of the run, and `ACCSCOPE_FUZZ_SEED` where it starts.

mod gcc;

use accscope_frontend::{Compiled, Form, Input, Language, lower};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::process::Command;

const CPP: &str = "struct Grid { double *u; int n; double at(int i) const { return u[i]; } };
static int twice(int k) { return k > 3 ? 2 * k : k; }
double f(Grid &g, double *b, unsigned char c) { double s = 0, w[4];
#pragma acc kernels copy(b[0:g.n])
for (int i = 1; i < g.n; i++) { switch (c) { case 1: w[0] = 1; break; default: w[0] = twice(i); } s += b[i] = g.at(i - 1) * w[0]; }
return s; }
";
const FORTRAN: &str = "module m\ntype grid\nreal(8), allocatable :: u(:,:)\ncharacter(4) :: name = 'none'\nend type
integer, parameter :: levels(2) = [3, 4]\ncontains\nelemental real function half(x)\nreal(8), intent(in) :: x\nhalf = x/2\nend function
subroutine s(g, b, t)\ntype(grid) :: g\nreal :: b(:)\nreal, optional :: t\n!$acc kernels\ndo i = 1, size(b)
associate (c => g%u(:,i))\nif (present(t)) b(i) = sum(half(c)) + levels(2)*t\nend associate\nend do\n!$acc end kernels\nend subroutine\nend module
";

fn dump_fortran(text: &[u8]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.f90"), text).unwrap();
    let flags = ["-fsyntax-only", "-fdump-fortran-original", "-ffree-line-length-none", "a.f90"];
    let done = Command::new("gfortran").current_dir(&folder).args(flags).output().unwrap();
    let [dump, messages] = [done.stdout, done.stderr].map(|it| String::from_utf8(it).unwrap());
    if done.status.success() { Ok(dump) } else { Err(messages) }
}

#[test]
fn no_dump_breaks_its_parser() {
    let setting = |name| std::env::var(name).map_or(0, |text| text.parse::<u64>().unwrap());
    let (seconds, first, state) = (setting("ACCSCOPE_FUZZ_SECONDS"), setting("ACCSCOPE_FUZZ_SEED"), Cell::new(0_u64));
    let random = |below: usize| {
        state.set(state.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        (state.get() >> 33) as usize % below
    };
    let damage = |dump: &str| {
        let mut text = Vec::from_iter(dump.chars());
        for _ in 0..=random(6) {
            let ([at, from], length) = ([(); 2].map(|()| random(text.len())), [1, 1, 3, 40][random(4)]);
            let other = Vec::from_iter(text[from..].iter().copied().take(length * random(2)));
            text.splice(at..text.len().min(at + length * random(2)), other);
        }
        String::from_iter(text)
    };
    let (compiled, dumped) = (RefCell::new(HashMap::new()), RefCell::new(HashMap::new()));
    let compile_c = &|text: &[u8]| {
        let mut known = compiled.borrow_mut();
        let whole = known.entry(text.to_vec()).or_insert_with(|| gcc::compile(text, Language::Cpp));
        let whole = whole.as_ref().map_err(String::clone)?;
        Ok(Compiled { dumps: whole.dumps.each_ref().map(|it| damage(it)), object: whole.object.clone() })
    };
    let dump_fortran = &|text: &[u8]| {
        dumped.borrow_mut().entry(text.to_vec()).or_insert_with(|| dump_fortran(text)).clone().map(|it| damage(&it))
    };
    let (start, settings, mut lowered) = (std::time::Instant::now(), &Default::default(), [0, 0]);
    for seed in (first..).take_while(|seed| seed - first < 100 || start.elapsed().as_secs() < seconds) {
        state.set(seed << 32);
        let (text, language) = [(CPP, Language::Cpp), (FORTRAN, Language::Fortran(Form::Free))][seed as usize % 2];
        let input = Input { text: text.as_bytes(), path: "a", language, settings, flags: &[], dump_fortran, compile_c };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| lower(&input).is_ok()));
        lowered[seed as usize % 2] += usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")));
    }
    println!("{lowered:?} damaged dumps of C++ and Fortran were lowered");
    assert!(lowered.iter().all(|&count| count > 10), "{lowered:?}");
}
