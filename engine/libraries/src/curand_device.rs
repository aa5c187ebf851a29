//! The Fortran modules of cuRAND's device interface, over the support library's `accscope_random.c`.

use std::fmt::Write;

/// Each state's name and bytes. Its place here tells the support library which generator it is.
const STATES: [(&str, usize); 2] = [("curandStateXORWOW", 48), ("curandStatePhilox4_32_10", 64)];

/// The Fortran name, the support library's, the result's type, and whether it takes a mean and a deviation.
const DRAWS: [(&str, &str, &str, bool); 7] = [
    ("curandGetBits", "bits", "integer(4)", false),
    ("curand_uniform", "uniform", "real(4)", false),
    ("curand_uniform_double", "uniform_double", "real(8)", false),
    ("curand_normal", "normal", "real(4)", false),
    ("curand_normal_double", "normal_double", "real(8)", false),
    ("curand_log_normal", "log_normal", "real(4)", true),
    ("curand_log_normal_double", "log_normal_double", "real(8)", true),
];

const START: &str = "subroutine start(words, generator, seed, sequence, offset) bind(C, name='accscope_random_start')
!$acc routine seq
integer(8), intent(out) :: words(*)
integer(4), value :: generator
integer(8), value :: seed, sequence, offset
end subroutine
";

pub fn modules() -> String {
    let (mut declarations, mut interfaces, mut procedures) = (String::new(), START.to_string(), String::new());
    let scaling = |of: &str, is_scaled| match is_scaled {
        true => (", mean, deviation", format!("{of}, value :: mean, deviation\n")),
        false => ("", String::new()),
    };
    for (_, own, of, is_scaled) in DRAWS {
        let (arguments, declared) = scaling(of, is_scaled);
        let _ = writeln!(
            interfaces,
            "{of} function {own}(words{arguments}) bind(C, name='accscope_random_{own}')\n!$acc routine seq\n\
             integer(8) :: words(*)\n{declared}end function"
        );
    }
    for (generator, (state, bytes)) in STATES.into_iter().enumerate() {
        let _ =
            writeln!(declarations, "type, bind(C), public :: {state}\ninteger(8) :: words({})\nend type", bytes / 8);
        let mut generic = |name: &str, specific: &str| {
            let _ = writeln!(declarations, "interface {name}\nprocedure {specific}\nend interface");
        };
        // NVIDIA's module takes integers of either kind.
        for [seed, sequence, offset] in (0..8).map(|choice| [1, 2, 4].map(|bit| if choice & bit == 0 { 4 } else { 8 }))
        {
            let name = format!("init_{generator}_{seed}{sequence}{offset}");
            generic("curand_init", &name);
            let _ = writeln!(
                procedures,
                "subroutine {name}(seed, sequence, offset, state)\n!$acc routine seq\n\
                 integer({seed}), value :: seed\ninteger({sequence}), value :: sequence\ninteger({offset}), value :: offset\n\
                 type({state}), intent(out) :: state\n\
                 call start(state%words, {generator}, int(seed, 8), int(sequence, 8), int(offset, 8))\nend subroutine"
            );
        }
        for (name, own, of, is_scaled) in DRAWS {
            let ((arguments, declared), specific) = (scaling(of, is_scaled), format!("{own}_{generator}"));
            generic(name, &specific);
            let _ = writeln!(
                procedures,
                "{of} function {specific}(state{arguments})\n!$acc routine seq\ntype({state}), intent(inout) :: state\n\
                 {declared}{specific} = {own}(state%words{arguments})\nend function"
            );
        }
    }
    let public = DRAWS.map(|(name, ..)| name).join(", ");
    format!(
        "module curand_device\nimplicit none\nprivate\npublic :: curand_init, {public}\n{declarations}\
         interface\n{interfaces}end interface\ncontains\n{procedures}end module\n\n\
         module openacc_curand\nuse curand_device\nend module\n"
    )
}
