//! Loads, stores, state spaces, atomics and the heap.

use crate::rig::{Rig, options, shape};
use crate::witness::{Sight, Witness};
use accscope_device::FaultKind;

on_both!(
    widths,
    patterns,
    neighbours,
    vectors,
    private_arrays,
    mixed_spaces,
    atomics,
    compare_and_swap_loop,
    spin_lock,
    heap_blocks
);

pub const HEAP: &str = ".extern .func (.param .u64 out) malloc (.param .u64 in); .extern .func free (.param .u64 in);";

pub fn malloc(to: &str, bytes: u64) -> String {
    format!(
        "{{ .param .u64 in; .param .u64 out; st.param.u64 [in], {bytes}; call (out), malloc, (in); ld.param.u64 {to}, [out]; }}"
    )
}

pub fn free(pointer: &str) -> String {
    format!("{{ .param .u64 in; st.param.u64 [in], {pointer}; call free, (in); }}")
}

fn widths(rig: &mut Rig) {
    let input: Vec<u64> = (0..64u64).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    let bytes: Vec<u8> = input.iter().flat_map(|word| word.to_le_bytes()).collect();
    for (of, width) in [("u8", 1), ("s8", 1), ("u16", 2), ("s16", 2), ("u32", 4), ("s32", 4), ("u64", 8)] {
        let body = format!(
            "mad.wide.u32 %d1, %x, {width}, %in; ld.{of} %result, [%d1]; not.b64 %d2, %result; st.{of} [%d1], %d2;"
        );
        let outcome = rig.run("", &body, shape(1, 1, 64), &input);
        outcome.expect(|x| {
            let high =
                bytes[x as usize * width..][..width].iter().fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56);
            if of.starts_with('s') { (high as i64 >> (64 - 8 * width)) as u64 } else { high >> (64 - 8 * width) }
        });
        let expected = input.iter().enumerate().map(|(index, &word)| if index < 8 * width { !word } else { word });
        assert_eq!(outcome.input, expected.collect::<Vec<_>>(), "{of}");
    }
}

fn patterns(rig: &mut Rig) {
    let input: Vec<u64> = (0..1024).map(|index| 3 * index).collect();
    type Index = fn(u64) -> u64;
    let patterns: [(&str, Index); 6] = [
        ("mov.u32 %r2, 5;", |_| 5),
        ("mul.lo.u32 %r2, %x, 7;", |x| 7 * x),
        ("sub.u32 %r2, 500, %x;", |x| 500 - x),
        ("div.u32 %r2, %x, 50; mad.lo.u32 %r2, %r2, 9, %x;", |x| x + x / 50 * 9),
        ("rem.u32 %r2, %x, 50;", |x| x % 50),
        ("mul.lo.u32 %r2, %x, %x; rem.u32 %r2, %r2, 1000;", |x| x * x % 1000),
    ];
    for (index, expected) in patterns {
        let body = format!(
            "{index} mad.wide.u32 %d1, %r2, 8, %in; rem.u32 %r3, %x, 37; setp.ne.u32 %p0, %r3, 9; @%p0 ld.u64 %result, [%d1+8];"
        );
        rig.run("", &body, shape(1, 1, 128), &input).expect(|x| if x % 37 == 9 { 0 } else { 3 * expected(x) + 3 });
    }
}

/// Accesses through one register share their runs of addresses, but only while it is unchanged.
fn neighbours(rig: &mut Rig) {
    let body = "div.u32 %r2, %x, 50; mad.lo.u32 %r2, %r2, 9, %x; mad.wide.u32 %d1, %r2, 8, %in;
        ld.u64 %d2, [%d1+16]; ld.u64 %d3, [%d1]; ld.u32 %d4, [%d1+8]; add.u64 %d1, %d1, 80; ld.u64 %d1, [%d1];
        mad.lo.u64 %d2, %d2, 1000, %d3; mad.lo.u64 %d2, %d2, 1000, %d4; mad.lo.u64 %result, %d2, 1000, %d1;";
    let input: Vec<u64> = (0..200).collect();
    rig.run("", body, shape(1, 1, 128), &input).expect(|x| (x + x / 50 * 9) * 1_001_001_001 + 2_000_001_010);
}

fn vectors(rig: &mut Rig) {
    let body =
        ".reg .v2 .u32 %pair, %copy; mad.wide.u32 %d1, %x, 16, %in; ld.v2.u32 %pair, [%d1]; mov.v2.u32 %copy, %pair;
        ld.v4.u32 {%r2, %r3, %r4, %r5}, [%d1]; st.v2.u32 [%d1+8], %copy; mov.u32 %r6, %copy.y; mov.b64 %d2, {%r6, %r4};
        mov.b64 {%r7, %r8}, %d2; mov.b32 {%h0, %h1}, %r7; mov.b32 %r7, {%h1, %h0}; mov.b64 %result, {%r7, %r8};";
    let input: Vec<u64> = (0..32).flat_map(|x| [(x + 1) << 32 | 9, x]).collect();
    let outcome = rig.run("", body, shape(1, 1, 32), &input);
    outcome.expect(|x| x << 32 | (x + 1) << 16);
    assert!(outcome.input.chunks(2).all(|pair| pair[0] == pair[1]));
}

/// Filled at one index in all lanes, in two widths, and read at a different one in each.
fn private_arrays(rig: &mut Rig) {
    let body = ".local .align 8 .b8 frame[64]; cvta.local.u64 %d1, frame; mov.u32 %r2, 0;
        fill: mad.wide.u32 %d2, %r2, 4, %d1; mad.lo.u32 %r3, %id, 100, %r2; st.u32 [%d2], %r3;
        add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 16; @%p0 bra fill;
        and.b32 %r3, %x, 1; setp.ne.u32 %p0, %r3, 0; @%p0 st.u8 [%d1+7], 1;
        and.b32 %r2, %x, 7; shr.u32 %r2, %r2, 1; mad.wide.u32 %d2, %r2, 8, %d1; ld.u64 %result, [%d2];";
    rig.run("", body, shape(2, 2, 64), &[]).expect(|id| {
        let low = 100 * id + (id & 6);
        u64::from(id % 8 == 1) << 56 | (low + 1) << 32 | low
    });
}

/// One generic pointer, into a different space in each lane.
fn mixed_spaces(rig: &mut Rig) {
    let body = ".local .align 8 .b8 frame[8]; .shared .align 8 .b8 common[512];
        cvta.local.u64 %d1, frame; cvta.shared.u64 %d2, common; mad.wide.u32 %d2, %x, 8, %d2; mad.wide.u32 %d3, %x, 8, %in;
        st.u64 [%d1], 1; st.u64 [%d2], 2; rem.u32 %r2, %x, 3; setp.eq.u32 %p0, %r2, 0; setp.eq.u32 %p1, %r2, 1;
        selp.u64 %d4, %d2, %d3, %p1; selp.u64 %d4, %d1, %d4, %p0; ld.u64 %result, [%d4]; st.u64 [%d4], 50;
        ld.local.u64 %d5, [frame]; cvta.to.shared.u64 %d2, %d2; ld.shared.u64 %d6, [%d2];
        mad.lo.u64 %result, %d5, 100, %result; mad.lo.u64 %result, %d6, 10000, %result;";
    rig.run("", body, shape(1, 1, 64), &[3; 64]).expect(|x| [25_001, 500_102, 20_103][x as usize % 3]);
}

fn atomics(rig: &mut Rig) {
    let body = "sub.s32 %r2, %id, 100; cvt.s64.s32 %d1, %r2; mov.u32 %r3, 1; shl.b32 %r3, %r3, %x; not.b32 %r4, %r3;
        atom.add.u32 %r5, [%in], 1; cvt.u64.u32 %result, %r5; red.add.u64 [%in+8], %d1;
        atom.min.s32 %r5, [%in+16], %r2; atom.max.u32 %r5, [%in+24], %r2; atom.min.s64 %d2, [%in+32], %d1;
        atom.or.b32 %r5, [%in+40], %r3; atom.and.b32 %r5, [%in+48], %r4; atom.xor.b64 %d2, [%in+56], 5;
        atom.inc.u32 %r5, [%in+64], 99; atom.dec.u32 %r5, [%in+72], 99; atom.exch.b64 %d2, [%in+80], 8;
        atom.add.f32 %f0, [%in+88], 0f3f000000; atom.add.f64 %g0, [%in+96], 0.25; atom.cas.b32 %r5, [%in+104], 0, 6;";
    let mut outcome = rig.run("", body, shape(5, 1, 63), &[0, 0, 0, 0, 0, 0, u64::MAX, 0, 0, 0, 0, 0, 0, 0]);
    let (word, float32, float64) = (u64::from(u32::MAX), 157.5f32.to_bits().into(), 78.75f64.to_bits());
    let least = -100i64 as u64;
    assert_eq!(outcome.input, [315, 17_955, least & word, word, least, word, !word, 5, 15, 85, 8, float32, float64, 6]);
    outcome.results.sort_unstable();
    outcome.expect(|ticket| ticket);
}

/// How GCC adds doubles.
fn compare_and_swap_loop(rig: &mut Rig) {
    let body = "ld.u64 %d1, [%in];
        retry: mov.b64 %d2, %d1; mov.b64 %g0, %d2; add.f64 %g0, %g0, 0d3fe0000000000000; mov.b64 %d3, %g0;
        atom.cas.b64 %d1, [%in], %d2, %d3; setp.ne.u64 %p0, %d1, %d2; @%p0 bra retry;";
    assert_eq!(rig.run("", body, shape(6, 2, 64), &[0]).expect(|_| 0).input, [384f64.to_bits()]);
}

/// The lock is taken in one function and released in another, as in libatomic, and all lanes want it.
fn spin_lock(rig: &mut Rig) {
    let functions = ".func lock (.reg .u64 %at) { .reg .pred %p; .reg .u32 %old;
            spin: atom.cas.b32 %old, [%at], 0, 1; setp.ne.u32 %p, %old, 0; @%p bra spin; membar.sys; ret; }
        .func unlock (.reg .u64 %at) { membar.sys; st.volatile.u32 [%at], 0; ret; }";
    let body = "call lock, (%in); ld.volatile.u64 %d1, [%in+8]; add.u64 %d1, %d1, 1; st.volatile.u64 [%in+8], %d1; call unlock, (%in);
        bar.warp.sync 0xffffffff; shfl.sync.bfly.b32 %r2, %x, 1, 31, 0xffffffff; cvt.u64.u32 %result, %r2;";
    assert_eq!(rig.run(functions, body, shape(3, 2, 64), &[0, 0]).expect(|id| (id % 64) ^ 1).input, [0, 384]);
}

fn heap_blocks(rig: &mut Rig) {
    let body = format!(
        "{} {} cvt.u64.u32 %d3, %id; st.u64 [%d1+16], %d3; st.u64 [%d2], 5; barrier.sync 0;
        ld.u64 %result, [%d1+16]; ld.u64 %d3, [%d2]; add.u64 %result, %result, %d3; {} {}",
        malloc("%d1", 24),
        malloc("%d2", 8),
        free("%d1"),
        free("0")
    );
    let heap = rig.run(HEAP, &body, shape(4, 1, 64), &[]).expect(|id| id + 5).launched.heap;
    assert_eq!(
        (heap.calls, heap.frees, heap.failures, heap.largest_request, heap.live_bytes),
        (512, 256, 0, 24, 256 * 8)
    );
}

#[test]
fn shared_host_memory_is_reachable_and_its_pages_are_reported() {
    static READ_ONLY: u64 = 5;
    let mut device = Rig::simulator(options(), 2);
    device.share_host_memory();
    let mut rig = Rig { device: Box::new(device) };
    let kernel = rig.kernel("", "mad.wide.u32 %d1, %id, 8, %extra; ld.u64 %result, [%d1]; st.u64 [%d1], 9;");
    let mut host = vec![7u64; 4096];
    let skipped = host.as_ptr().align_offset(4096) + 256;
    let start = host[skipped..].as_mut_ptr().expose_provenance() as u64;
    let outcome = rig.launch(kernel, shape(8, 1, 128), &[], start);
    assert_eq!(outcome.expect(|_| 7).launched.host_pages, [start - 2048, start + 2048, start + 6144]);
    assert_eq!(host.iter().filter(|&&word| word == 9).count(), 1024);
    for (address, write) in [(8, false), ((&raw const READ_ONLY).addr() as u64, true)] {
        let fault = rig.launch(kernel, shape(1, 1, 1), &[], address).launched.fault.unwrap();
        assert_eq!(fault.kind, FaultKind::BadAddress { address, bytes: 8, write });
    }
}

#[test]
fn only_blocks_that_no_store_can_reach_are_offered_as_constant() {
    let is_offered = |store: &str, extra: fn(u64) -> u64| {
        let (mut rig, mut witness) = (Rig::simulated(1), Witness::default());
        let declarations = ".shared .align 8 .b8 __oacc_bcast[8];";
        let kernel = rig.kernel(declarations, &format!("ld.u64 %result, [%in+8]; setp.eq.u32 %p1, %gang, 9; {store}"));
        let outcome = rig.launch_watched(kernel, shape(3, 1, 32), &[0, 5], extra, Some(&mut witness));
        witness.sights().contains(&Sight::Constant(outcome.input_address + 8..outcome.input_address + 16))
    };
    let (elsewhere, same) = (|_| 0, |input| input);
    for store in [
        "@%p1 st.u32 [%extra+4], 1;",
        "mad.wide.u32 %d1, %x, 4, %extra; @%p1 red.add.u32 [%d1], 1;",
        "selp.u64 %d1, %extra, %out, %p1; @%p1 st.u8 [%d1], 1;",
        "st.shared.u64 [__oacc_bcast], %extra; bar.sync 0; ld.shared.u64 %extra, [__oacc_bcast]; @%p1 st.u8 [%extra], 1;",
        "mov.b64 {%r2, %r3}, %extra; shfl.sync.idx.b32 %r2, %r2, 0, 31, -1; mov.b64 %d1, {%r2, %r3}; @%p1 st.u8 [%d1], 1;",
    ] {
        assert_eq!([is_offered(store, elsewhere), is_offered(store, same)], [true, false], "{store}");
    }
    // Pointers that are only known as the kernel runs.
    for pointer in ["ld.u64 %d1, [%mine];", "ld.u64 %d1, [%out];", "ld.shared.u64 %d1, [__oacc_bcast];"] {
        assert!(!is_offered(&format!("{pointer} @%p1 st.u8 [%d1], 1;"), elsewhere), "{pointer}");
    }
}
