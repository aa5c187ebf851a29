//! Generated kernels in GCC's idioms must do the same as machine code as in the interpreter: give the same results and
//! counts, and show a checker the same accesses and barriers in the same order.

use crate::rig::{Random, Rig, options, seeds, shape};
use crate::witness::{Sight, Witness};
use accscope_device::Device;
use accscope_device::watch::Watch;
use accscope_sim::Tiering;
use accscope_trace::LineWork;
use accscope_trace::{Schedule, Work};

pub const DECLARATIONS: &str = ".shared .align 8 .b8 __oacc_bcast[512];
    .func (.param .u32 out) halve (.param .u32 in) { .reg .pred %p; .reg .b32 %r;
        ld.param.u32 %r, [in]; setp.lt.u32 %p, %r, 16; @%p bra done; shr.u32 %r, %r, 9;
        { .param .u32 a; .param .u32 b; st.param.u32 [a], %r; call (b), halve, (a); ld.param.u32 %r, [b]; }
        add.u32 %r, %r, 1; done: st.param.u32 [out], %r; ret; }";
/// `%p7` holds in all lanes but the first, `%r15` counts rows, and `%r14` is a row's length.
const START: &str = "setp.ne.u32 %p7, %x, 0; mov.u32 %r2, %x; mov.u32 %r3, %gang; mov.u32 %r4, 3; mov.u32 %r5, %y;
    mov.u64 %d2, %in; cvt.u64.u32 %d3, %id; mov.u32 %r15, 0; setp.lt.u32 %p2, %x, 9; setp.eq.u32 %p3, %gang, 1;
    cvta.shared.u64 %d8, __oacc_bcast; .local .align 8 .b8 frame[32]; cvta.local.u64 %d9, frame;
    st.u64 [%d9], 0; st.u64 [%d9+8], 0;
    row: add.u32 %r14, %r15, %gang; mad.wide.u32 %d1, %r14, 8, %in; ld.u32 %r14, [%d1]; rem.u32 %r14, %r14, LENGTHS;";
const END: &str = "bar.warp.sync -1; add.u32 %r15, %r15, 1; setp.lt.u32 %p1, %r15, 40; @%p1 bra row;";

/// `R`, `D` and `P` stand for any of a few registers, `V` for an operand, and `L` for a label of the statement's own.
/// `B` stands for more statements, which some of the lanes may not run.
const ANYWHERE: [&str; 36] = [
    "sub.u32 R, V, V; max.s32 R, R, V;",
    "div.u32 R, R, V; rem.u32 R, V, 11;",
    "rem.s32 R, R, V;",
    "add.u32 R, V, 0x7fffffb0; shr.s32 R, R, 3;",
    "cvt.u64.u32 %d1, V; mul.lo.u64 D, D, %d1; min.u64 D, D, D;",
    "cvt.s64.s32 %d1, V; setp.gt.s64 P, %d1, D; selp.u64 D, D, %d1, P;",
    "setp.ge.s32 %p1, V, V; or.pred P, P, %p1;",
    "cvt.rn.f64.s32 %g0, V; cvt.rn.f64.u32 %g1, V; fma.rn.f64 %g0, %g0, 0.25, %g1; max.f64 %g0, %g0, %g1; cvt.rzi.s32.f64 R, %g0;",
    "cvt.rn.f32.s32 %f0, V; mul.f32 %f0, %f0, 0.5; setp.lt.f32 P, %f0, 9.0; cvt.rzi.s32.f32 R, %f0;",
    "mov.u32 %r8, %r2; mov.u32 %r2, %r5; mov.u32 %r5, %r8;",
    "st.u32 [%d9+4], R; ld.u32 R, [%d9+8]; st.u64 [%d9+8], D;",
    "{ .param .u32 a; .param .u32 b; st.param.u32 [a], R; call (b), halve, (a); ld.param.u32 R, [b]; }",
    "add.u32 %r8, %x, %r15; mad.wide.u32 %d1, %r8, 4, %in; ld.u32 R, [%d1];",
    "div.u32 %r8, %x, 29; add.u32 %r8, %r8, %x; mad.wide.u32 %d1, %r8, 2, %in; ld.u16 %r8, [%d1]; add.u32 R, R, %r8;",
    "mad.wide.u32 %d1, %r15, 1, %in; ld.u8 R, [%d1];",
    "and.b32 %r8, V, 7; mad.wide.u32 %d1, %r8, 4, %extra; atom.add.u32 %r9, [%d1], V;",
    "atom.max.u32 R, [%extra+32], V;",
    "add.u32 R, R, V;",
    "mad.lo.u32 R, V, 5, R;",
    "and.b32 R, V, 0x35;",
    "mov.u32 R, V;",
    "mov.u64 D, D;",
    "mad.wide.s32 D, R, 8, D;",
    "cvt.u32.u64 R, D;",
    "popc.b32 R, R;",
    "setp.lt.u32 P, R, V;",
    "xor.pred P, P, P; mov.pred P, P;",
    "selp.u32 R, V, R, P;",
    "and.b32 %r8, V, 127; mad.wide.u32 %d1, %r8, 8, %in; ld.u32 R, [%d1+4]; ld.u64 D, [%d1];",
    "ld.u64 %d1, [%mine]; add.u64 %d1, %d1, D; st.u64 [%mine], %d1;",
    "st.u32 [%d8+16], R; ld.u32 R, [%d8+16]; ld.u64 D, [%d8+16];",
    "and.b32 %r8, V, 3; mad.wide.u32 %d1, %r8, 8, %d8; st.u64 [%d1+8], D; ld.u64 D, [%d8+16];",
    "@%p7 bra L; B L:",
    "@P bra L; B L:",
    "and.b32 %r8, %x, 31; setp.ne.u32 %p1, %r8, 0; @%p1 bra L; B L:",
    "setp.ge.u32 %p1, %x, %r14; @%p1 bra L; B L:",
];
const TOGETHER: [&str; 9] = [
    "and.b32 %r13, V, 3; L: B sub.u32 %r13, %r13, 1; setp.lt.u32 %p1, %r13, 4; @%p1 bra L;",
    "mov.u32 %r13, 0; Lagain: B @P bra L; add.u32 %r13, %r13, 1; setp.lt.u32 %p1, %r13, 3; @%p1 bra Lagain; L: add.u32 R, R, %r13;",
    "@%p7 bra L; B st.u32 [%d8], %r3; st.u64 [%d8+8], %d2; L: bar.sync 0; ld.u32 %r3, [%d8]; ld.u64 %d2, [%d8+8]; bar.sync 0;",
    "@%p7 bra L; B L: bar.warp.sync -1; shfl.sync.idx.b32 %r4, %r4, 0, 31, -1;",
    "mov.b64 {%r8, %r9}, %d3; shfl.sync.idx.b32 %r8, %r8, 0, 31, -1; shfl.sync.idx.b32 %r9, %r9, 0, 31, -1; mov.b64 %d3, {%r8, %r9};",
    "shfl.sync.down.b32 R, R, 2, 31, -1;",
    "add.u32 %r8, %y, 1; bar.sync %r8, %r0;",
    "mov.u32 %r13, %x; setp.ge.u32 %p1, %r13, %r14; @%p1 bra L; Lagain: B add.u32 %r13, %r13, %r0; setp.lt.u32 %p1, %r13, %r14; @%p1 bra Lagain; L:",
    "mov.u64 %d5, D; SUM mov.u64 D, %d5;",
];

fn sum_across_warp() -> String {
    let butterfly = |distance| {
        let shuffle = |half| format!("shfl.sync.bfly.b32 {half}, {half}, {distance}, 31, -1;");
        format!("mov.b64 {{%r8, %r9}}, %d5; {} {} mov.b64 %d6, {{%r8, %r9}};", shuffle("%r8"), shuffle("%r9"))
            + "add.u64 %d5, %d5, %d6;"
    };
    [16, 8, 4, 2, 1].map(butterfly).concat()
}

fn statements(random: &mut Random, depth: usize, labels: &mut usize) -> String {
    let mut text = String::new();
    for _ in 0..[10, 3, 2][depth] {
        let pattern = match depth {
            0 if random.below(2) == 0 => TOGETHER[random.below(TOGETHER.len())],
            2 => ANYWHERE[random.below(ANYWHERE.len() - 4)],
            _ => ANYWHERE[random.below(ANYWHERE.len())],
        };
        *labels += 1;
        let label = *labels;
        for letter in pattern.replace("SUM", &sum_across_warp()).chars() {
            text += &match letter {
                'R' => format!("%r{}", 2 + random.below(4)),
                'D' => format!("%d{}", 2 + random.below(2)),
                'P' => format!("%p{}", 2 + random.below(2)),
                'V' => ["%x", "%y", "%r14", "%r15", "%r2", "%r3", "%r4", "7", "%r0"][random.below(9)].into(),
                'L' => format!("label{label}_"),
                'B' => statements(random, depth + 1, labels),
                other => other.into(),
            };
        }
    }
    text
}

/// What one launch gave, counted and showed.
type Launch = (Vec<u64>, Vec<u64>, Option<Work>, Vec<Sight>);

/// Later launches find machine code that was made for the first, with other pointers. Also returns the
/// instructions that ran as machine code.
fn run(body: &str, schedule: Schedule, tiering: Tiering) -> ([Launch; 3], Vec<LineWork>, u64) {
    let mut rig = Rig { device: Box::new(Rig::simulator(options(), 1)) };
    rig.device.set_tiering(tiering);
    let kernel = rig.kernel(DECLARATIONS, body);
    let input: Vec<_> = (0..128u64).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 7).collect();
    let launches = [true, false, true].map(|is_watched| {
        let (mut witness, counters) = (Witness::default(), rig.upload(&[0; 5]));
        let watch = is_watched.then_some(&mut witness as &mut dyn Watch);
        let outcome = rig.launch_watched(kernel, schedule, &input, |_| counters, watch);
        assert_eq!(outcome.launched.fault, None, "{body}");
        let mut sights = witness.sights();
        sights.retain(|sight| !matches!(sight, Sight::Constant(_)));
        // A barrier with nothing since the last orders nothing, and one of a gang's only worker is the gang's.
        let is_barrier = |sight: &Sight| schedule.workers == 1 && matches!(sight, Sight::Barrier(_));
        sights.iter_mut().filter(|sight| is_barrier(sight)).for_each(|sight| *sight = Sight::Barrier(None));
        sights.dedup_by(|a, b| is_barrier(a) && is_barrier(b));
        (outcome.results, rig.download(counters, 5), outcome.launched.work, sights)
    });
    (launches, rig.device.work_by_line(kernel.id, &|at| Some(at.clone())), rig.device.compiled_instructions())
}

/// A kernel's body, with its workers and lanes.
pub fn generate(seed: u64) -> (String, u32, u32) {
    let random = &mut Random(seed << 32);
    let (workers, lanes) = [(1, 32), (1, 128), (1, 64), (2, 32), (2, 64), (1, 160), (1, 32)][seed as usize % 7];
    let start = START.replace("LENGTHS", ["3", "11", "150"][random.below(3)]);
    let result = ["%r2", "%r5", "0"][random.below(3)];
    let body = format!(
        "{start} {} {END} ld.u64 %result, [%mine]; mad.wide.u32 %result, {result}, 3, %result;",
        statements(random, 0, &mut 0)
    );
    (body, workers, lanes)
}

#[test]
fn generated_kernels_match_the_interpreter() {
    for seed in seeds(14) {
        let (body, workers, lanes) = generate(seed);
        let (expected, expected_lines, compiled) = run(&body, shape(2, workers, lanes), Tiering::Never);
        assert_eq!(compiled, 0);
        for tiering in [Tiering::Early, Tiering::AtOnce] {
            let (launches, lines, compiled) = run(&body, shape(2, workers, lanes), tiering);
            assert_eq!(compiled > 0, tiering.compiles(), "seed {seed}, {tiering:?}");
            for (found, expected) in launches.iter().zip(&expected) {
                assert_eq!((&found.0, &found.1), (&expected.0, &expected.1), "seed {seed}, {tiering:?}: {body}");
                assert_eq!(found.2, expected.2, "seed {seed}, {tiering:?}: {body}");
                let differing = found.3.iter().zip(&expected.3).find(|(found, expected)| found != expected);
                assert_eq!((differing, found.3.len()), (None, expected.3.len()), "seed {seed}, {tiering:?}: {body}");
            }
            assert_eq!(lines, expected_lines, "seed {seed}, {tiering:?}");
        }
    }
}
