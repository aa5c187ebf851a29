//! The simulator's counts of work and heap use, against values worked out by hand.

use crate::memory::{HEAP, free, malloc};
use crate::rig::{Rig, options, shape};
use accscope_device::{FaultKind, Options};
use accscope_trace::Work;
use std::collections::BTreeSet;
use std::ops::Range;

/// One count of a body, less that of the rig's own prologue and epilogue.
fn counter(body: &str, lanes: u32) -> impl Fn(fn(&Work) -> u64) -> u64 + use<> {
    let [with, without] = [body, ""].map(|body| {
        Rig::simulated(1).run("", body, shape(1, 1, lanes), &[0; 4096]).expect(|_| 0).launched.work.unwrap()
    });
    move |count| count(&with) - count(&without)
}

#[test]
fn instructions_count_once_for_each_warp_that_runs_them() {
    let body =
        "setp.ge.u32 %p0, %x, 40; @%p0 bra past; add.f64 %g0, %g0, %g0; div.rn.f32 %f0, %f0, %f0; mov.u32 %r2, 0;
        again: add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 3; @%p1 bra again;
        past: bar.sync 0;";
    let count = counter(body, 128);
    assert_eq!(count(|work| work.instructions), 4 * 3 + 2 * 12);
    assert_eq!(count(|work| work.lane_instructions), 128 * 3 + 40 * 12);
    assert_eq!(count(|work| work.longest_instructions), 15);
    assert_eq!([count(|work| work.float64), count(|work| work.float32_divisions), count(|work| work.moves)], [2; 3]);
    assert_eq!([count(|work| work.branches), count(|work| work.barriers)], [4 + 2 * 3, 4]);
}

#[test]
fn requests_count_their_sectors_and_lines() {
    // The index of each lane's double; then sectors, lines, bytes and footprint for two warps.
    for (index, expected) in [
        ("mov.u32 %r2, 3;", [2, 2, 16, 32]),
        ("mov.u32 %r2, %x;", [16, 4, 512, 512]),
        ("add.u32 %r2, %x, 1;", [18, 6, 512, 544]),
        ("sub.u32 %r2, 63, %x;", [16, 4, 512, 512]),
        ("mul.lo.u32 %r2, %x, 2;", [32, 8, 512, 1024]),
        ("mul.lo.u32 %r2, %x, 64;", [64, 64, 512, 2048]),
        ("div.u32 %r2, %x, 22; add.u32 %r2, %r2, %x;", [18, 6, 512, 544]),
        ("rem.u32 %r2, %x, 3; mul.lo.u32 %r2, %r2, 8;", [6, 4, 512, 96]),
    ] {
        let count = counter(&format!("{index} mad.wide.u32 %d1, %r2, 8, %in; ld.u64 %result, [%d1];"), 64);
        let counted = [
            count(|work| work.load_sectors),
            count(|work| work.lines),
            count(|work| work.requested_bytes),
            count(|work| work.read_footprint),
        ];
        assert_eq!((count(|work| work.global_loads), counted), (2, expected), "{index}");
    }
}

/// Whatever way a request takes, its counts are those of the addresses themselves.
#[test]
fn any_pattern_counts_as_its_addresses_do() {
    type Index = fn(u64) -> u64;
    let patterns: [(&str, Index); 5] = [
        ("add.u32 %r2, %x, 5;", |x| x + 5),
        ("mul.lo.u32 %r2, %x, 3;", |x| x * 3),
        ("div.u32 %r2, %x, 45; mad.lo.u32 %r2, %r2, 7, %x;", |x| x / 45 * 7 + x),
        ("mul.lo.u32 %r2, %x, %x; rem.u32 %r2, %r2, 1001;", |x| x * x % 1001),
        ("shr.u32 %r2, %x, 5;", |x| x >> 5),
    ];
    type Test = fn(&u64) -> bool;
    let masks: [(&str, Test); 3] = [
        ("setp.ge.u32 %p0, %x, 0;", |_| true),
        ("sub.u32 %r3, %x, 9; setp.lt.u32 %p0, %r3, 90;", |x| (9..99).contains(x)),
        ("rem.u32 %r3, %x, 3; setp.ne.u32 %p0, %r3, 0;", |x| x % 3 != 0),
    ];
    for ((text, index), (test, is_active)) in patterns.into_iter().flat_map(|it| masks.map(|mask| (it, mask))) {
        for width in [1, 2, 4, 8] {
            let load = format!("mad.wide.u32 %d1, %r2, {width}, %in; @%p0 ld.u{} %result, [%d1];", 8 * width);
            let count = counter(&format!("{text} {test} {load}"), 128);
            let distinct = |lanes: Range<u64>, unit: u64| {
                lanes.filter(is_active).map(|x| index(x) * width / unit).collect::<BTreeSet<_>>().len() as u64
            };
            let by_warp = |unit| (0..4).map(|warp| distinct(32 * warp..32 * warp + 32, unit)).sum::<u64>();
            assert_eq!(
                [count(|work| work.load_sectors), count(|work| work.lines), count(|work| work.read_footprint)],
                [by_warp(32), by_warp(128), distinct(0..128, 32) * 32],
                "{text} {test} {width}"
            );
        }
    }
}

#[test]
fn each_step_of_a_sequential_loop_counts() {
    // Lanes, the first offset and the step; then the sectors that 1,500 steps touch.
    for (lanes, first, step, sectors) in [(1, 0, 4, 188), (1, 31_996, -20, 937), (64, 4, 12, 563), (1, 8, 0, 1)] {
        let body = format!(
            "add.u64 %d1, %in, {first}; mov.u32 %r2, 0;
            again: ld.u32 %r3, [%d1]; st.u32 [%d1], %r3; add.u64 %d1, %d1, {step}; add.u32 %r2, %r2, 1;
            setp.lt.u32 %p0, %r2, 1500; @%p0 bra again;"
        );
        let (count, requests) = (counter(&body, lanes), 1500 * u64::from(lanes.div_ceil(32)));
        assert_eq!([count(|work| work.global_loads), count(|work| work.store_sectors)], [requests; 2]);
        assert_eq!([count(|work| work.read_footprint), count(|work| work.write_footprint)], [32 * sectors; 2]);
        assert_eq!(count(|work| work.longest_instructions), 2 + 6 * 1500);
    }
}

#[test]
fn only_dependent_loads_add_rounds() {
    // The prologue waits for the arguments first.
    let count = counter("ld.u64 %d1, [%in]; ld.u64 %d2, [%in+8]; add.u64 %d1, %d1, %in; ld.u64 %result, [%d1];", 64);
    assert_eq!([count(|work| work.load_rounds), count(|work| work.longest_load_rounds)], [4, 2]);
}

#[test]
fn results_and_counts_do_not_depend_on_the_threads() {
    let body = format!(
        "mov.u32 %r2, 0; work: add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 200; @%p0 bra work;
        atom.add.u64 %result, [%in], 1; cvt.rn.f32.u32 %f0, %id; atom.add.f32 %f0, [%in+8], %f0;
        setp.eq.u32 %p0, %x, 0; @!%p0 bra past; {} {} past:",
        malloc("%d1", 100),
        free("%d1")
    );
    let [alone, together] = [1, 5].map(|threads| Rig::simulated(threads).run(HEAP, &body, shape(700, 1, 32), &[0; 2]));
    assert_eq!(together.expect(|id| id).launched.work.unwrap().hottest_atomic, 700 * 32);
    assert_eq!(
        (alone.input, alone.launched.work, alone.launched.heap),
        (together.input, together.launched.work, together.launched.heap)
    );
}

#[test]
fn the_heap_serves_the_resident_gangs_together() {
    let body = |bytes| [malloc("%d1", bytes), free("%d1")].concat();
    let run = |options, gangs, bytes| {
        Rig::simulated_with(options, 2).run(HEAP, &body(bytes), shape(gangs, 1, 128), &[]).launched
    };
    assert_eq!(run(options(), 10, 256).heap.peak_bytes, 10 * 128 * 256);
    let full = run(options(), 100, 256);
    assert_eq!(
        (full.heap.peak_bytes, full.heap.calls, full.heap.live_bytes, full.fault),
        (64 * 128 * 256, 12_800, 0, None)
    );

    // The default heap of an H100 holds 3,778 blocks of this size, and 8,192 are wanted at once.
    let fault = run(options(), 100, 1032).fault.unwrap();
    let FaultKind::HeapOverflow { request: 1032, needed_bytes, is_certain: false } = fault.kind else {
        panic!("{fault:?}")
    };
    assert_eq!((fault.thread.unwrap()[0], *needed_bytes.end()), (3778 / 128, 18 << 20));
    let with_heap =
        |heap_bytes| run(Options { heap_bytes, ..options() }, 100, 1032).fault.map(|it| it.kind.is_only_a_risk());
    let sizes = [needed_bytes.start() - 1, *needed_bytes.start(), *needed_bytes.end()];
    assert_eq!(sizes.map(with_heap), [Some(false), Some(true), None]);

    let scratch = run(Options { heap_as_scratch: true, ..options() }, 100, 1032);
    assert_eq!((scratch.heap_scratch_bytes, scratch.heap.calls, scratch.fault), (64 * 128 * 1032, 0, None));
}

#[test]
fn each_line_gets_its_instructions_and_sectors() {
    let body =
        "\n.loc 1 5 0\nmad.wide.u32 %d1, %x, 8, %in;\n.loc 1 6 0\nld.u64 %d2, [%d1]; ld.u64 %d3, [%in];\n.loc 1 9 0\n";
    let mut rig = Rig::simulated(2);
    let kernel = rig.kernel(".file 1 \"lines.c\"", body);
    let launches = [2, 300].map(|gangs| rig.launch(kernel, shape(gangs, 1, 64), &[0; 64], 0).launched.work.unwrap());
    let lines = rig.device.work_by_line(kernel.id, &|at| Some(at.clone()));
    let numbered = lines.iter().filter_map(|it| {
        Some((it.location.as_ref()?.line, it.work.instructions, it.work.load_sectors + it.work.store_sectors))
    });
    let warps = 2 * 302;
    assert_eq!(
        numbered.collect::<Vec<_>>(),
        [(5, 14 * warps, 3 * warps), (6, 2 * warps, 9 * warps), (9, 2 * warps, 8 * warps)]
    );
    assert_eq!(
        lines.iter().map(|line| line.work.instructions).sum::<u64>(),
        launches[0].instructions + launches[1].instructions
    );
}
