//! NVHPC's flags that say what is offloaded, where to, and how memory is shared: `-acc`, `-gpu` and their kin.

use super::meaning::Meaning;
use super::{CUDA, OPENACC, TARGET_ON_GPU};
use accscope_frontend::{STDPAR, TARGET_ON_HOST};

/// Options of `-gpu` that choose an architecture, tune code or allow an optimisation.
const TUNING: &str = "tesla nvidia mem fermi kepler kepler+ maxwell pascal volta ampere hopper debug nodebug lineinfo \
    nolineinfo fastmath nofastmath math_uniform nomath_uniform noflushz unroll nounroll rdc nordc lto nolto llvm nollvm \
    nvvm nonvvm keep nokeep keepbin keepgpu keepptx ptxinfo loadcache L1 L2 noL1 maxregcount stacklimit nostacklimit \
    safecache nosafecache tripcount device warn nowarn beta noautocompare noredundant O0 O1 O2 O3";

fn is_tuning(option: &str) -> bool {
    let follows = |prefix| option.strip_prefix(prefix).is_some_and(|rest: &str| rest.starts_with(char::is_numeric));
    ["", "cc", "cuda", "sm_", "compute_"].into_iter().any(follows)
        || ["ccall", "ccall-major", "ccnative", ""].contains(&option)
        || TUNING.split_whitespace().any(|known| known == option)
}

impl Meaning {
    fn add_gpu_option(&mut self, name: &str, option: &str) {
        let switch = |on: &str| if option == on { "on" } else { "off" };
        match option {
            "managed" => self.settings.push(("memory", "managed")),
            "unified" => self.settings.push(("memory", "unified")),
            "separate" | "nomanaged" => self.settings.push(("memory", "separate")),
            // These only say where `unified` takes its allocations from, or that it is not in use.
            "managedalloc" | "nomanagedalloc" | "nounified" => {}
            "pinned" | "pinnedalloc" | "pin" => self.settings.push(("transfers", "pinned")),
            "nopinned" | "nopinnedalloc" => self.settings.push(("transfers", "staged")),
            "implicitsections" => self.settings.push(("sections", "implicit")),
            "noimplicitsections" => self.settings.push(("sections", "explicit")),
            "gvmode" | "nogvmode" => self.settings.push(("gvmode", switch("gvmode"))),
            "deepcopy" | "nodeepcopy" => self.settings.push(("deepcopy", switch("deepcopy"))),
            "zeroinit" | "nozeroinit" => self.settings.push(("zeroinit", switch("zeroinit"))),
            "nofma" => self.flags.push("-ffp-contract=off".into()),
            "fma" => self.flags.push("-ffp-contract=fast".into()),
            "flushz" => self.lose(&format!("{name}={option}"), "subnormal numbers are kept"),
            "autocompare" | "redundant" => self.settings.extend([("verify", "on"), ("verify-calls", "all")]),
            "time" => self.lose(&format!("{name}={option}"), "`accscope run` reports the times"),
            "host" | "multicore" => {}
            _ if is_tuning(option) => {}
            _ => self.lose_unknown(&format!("{name}={option}")),
        }
    }

    fn add_acc_option(&mut self, option: &str) {
        let flag = format!("-acc={option}");
        match option {
            "sync" => self.settings.push(("queues", "sync")),
            "noautopar" => self.lose(&flag, "loops with no directive are still analysed, and may run in parallel"),
            "routineseq" => self.lose(&flag, "a procedure that another file calls on the device needs `acc routine`"),
            "gpu" | "host" | "multicore" | "autopar" | "noroutineseq" | "strict" | "verystrict" | "legacy" | "wait"
            | "nowait" | "required" | "norequired" => {}
            _ => self.lose_unknown(&flag),
        }
    }
}

/// `options`: what follows the `=`, cut at commas and colons.
pub(super) fn translate(name: &str, options: &[&str]) -> Option<Meaning> {
    let has = |wanted: &[&str]| options.iter().any(|option| wanted.contains(option));
    let names_gpu = has(&["gpu", "tesla", "nvidia"]);
    let names_only_host = has(&["host", "multicore"]) && !names_gpu;
    let mut meaning = Meaning::default();
    match name {
        "-acc" => {
            meaning.flags.push(OPENACC.into());
            options.iter().for_each(|option| meaning.add_acc_option(option));
        }
        "-gpu" | "-ta" | "-Mcuda" => {
            meaning.flags.extend((name != "-gpu").then(|| if name == "-ta" { OPENACC } else { CUDA }.into()));
            // `unified` shares all that `managed` does, whichever comes first.
            let is_overruled = |option: &str| ["managed", "nomanaged"].contains(&option) && has(&["unified"]);
            options.iter().filter(|it| !is_overruled(it)).for_each(|option| meaning.add_gpu_option(name, option));
        }
        "-cuda" => meaning.flags.push(CUDA.into()),
        "-stdpar" if names_only_host => {}
        "-stdpar" => meaning.flags.push(STDPAR.into()),
        "-mp" => {
            meaning.flags.extend(["-fopenmp", if names_gpu { TARGET_ON_GPU } else { TARGET_ON_HOST }].map(Into::into))
        }
        "-target" => meaning.flags.extend(names_gpu.then(|| TARGET_ON_GPU.into())),
        _ => return None,
    }
    if ["-acc", "-ta", "-target"].contains(&name) && (names_gpu || names_only_host) {
        meaning.settings.push(("target", if names_gpu { "gpu" } else { "host" }));
    }
    Some(meaning)
}
