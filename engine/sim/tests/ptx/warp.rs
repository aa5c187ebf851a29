//! Shuffles, votes and barriers.

use crate::rig::{Rig, shape};

on_both!(
    shuffles,
    shuffles_after_divergence,
    reductions_over_a_warp,
    votes,
    lanes_meet_after_branches,
    gang_barrier,
    worker_barriers,
    waiting_on_another_warp
);

fn shuffles(rig: &mut Rig) {
    type Source = fn(u64) -> Option<u64>;
    let cases: [(&str, &str, Source); 10] = [
        ("idx", "5, 31", |_| Some(5)),
        ("idx", "%r3, 31", |lane| Some(lane * 3 % 32)),
        ("idx", "1, 0x181f", |lane| Some(lane / 8 * 8 + 1)),
        ("down", "4, 31", |lane| (lane < 28).then_some(lane + 4)),
        ("down", "4, 0x101f", |lane| (lane % 16 < 12).then_some(lane + 4)),
        ("up", "3, 0", |lane| lane.checked_sub(3)),
        ("bfly", "1, 31", |lane| Some(lane ^ 1)),
        ("bfly", "4, 31", |lane| Some(lane ^ 4)),
        ("bfly", "16, 31", |lane| Some(lane ^ 16)),
        ("bfly", "9, 31", |lane| Some(lane ^ 9)),
    ];
    for (mode, operands, source) in cases {
        let body = format!(
            "mul.lo.u32 %r2, %x, %x; mul.lo.u32 %r3, %x, 3; shfl.sync.{mode}.b32 %r2|%p0, %r2, {operands}, -1;
            selp.u32 %r4, 1, 0, %p0; mov.b64 %result, {{%r2, %r4}};"
        );
        let kernel = rig.kernel("", &body);
        for length in [32, 128] {
            let expected = |x: u64| source(x % 32).map_or(x * x, |lane| 1 << 32 | (x / 32 * 32 + lane).pow(2));
            rig.launch(kernel, shape(1, 1, length), &[], 0).expect(expected);
        }
    }
}

fn shuffles_after_divergence(rig: &mut Rig) {
    // Each arm has its own copy of both steps.
    let arms = "mul.lo.u32 %r2, %x, %x; rem.u32 %r3, %x, 3; setp.eq.u32 %p0, %r3, 0; @%p0 bra other;
        shfl.sync.bfly.b32 %r4, %r2, 1, 31, -1; add.u32 %r2, %r2, %r4; shfl.sync.bfly.b32 %r4, %r2, 2, 31, -1; bra done;
        other: shfl.sync.bfly.b32 %r5, %r2, 1, 31, -1; sub.u32 %r5, %r2, %r5; mul.lo.u32 %r5, %r5, %r5;
        shfl.sync.bfly.b32 %r4, %r5, 2, 31, -1;
        done: cvt.u64.u32 %result, %r4;";
    let first =
        |x: u64| if x.is_multiple_of(3) { (x * x).abs_diff((x ^ 1).pow(2)).pow(2) } else { x * x + (x ^ 1).pow(2) };
    // The lower half of each warp shuffles alone, while the upper half already waits for it.
    let halves = "mov.u32 %r2, %x; and.b32 %r3, %x, 16; setp.eq.u32 %p0, %r3, 0; @%p0 bra lower;
        shfl.sync.bfly.b32 %r2, %r2, 16, 31, -1; bra done;
        lower: shfl.sync.bfly.b32 %r2, %r2, 3, 31, 0xffff; shfl.sync.bfly.b32 %r2, %r2, 16, 31, -1;
        done: cvt.u64.u32 %result, %r2;";
    for length in [32, 128] {
        rig.run("", arms, shape(1, 1, length), &[]).expect(|x| first(x ^ 2));
        rig.run("", halves, shape(1, 1, length), &[]).expect(|x| if x & 16 == 0 { x ^ 16 } else { x ^ 19 });
    }
}

/// The sums round, so the order of the additions shows.
fn reductions_over_a_warp(rig: &mut Rig) {
    let step = |distance| {
        format!(
            "mov.b64 {{%r2, %r3}}, %g0; shfl.sync.bfly.b32 %r2, %r2, {distance}, 31, -1;
            shfl.sync.bfly.b32 %r3, %r3, {distance}, 31, -1; mov.b64 %g1, {{%r2, %r3}}; add.f64 %g0, %g1, %g0;"
        )
    };
    fn sum(lane: u64, distances: &[u64]) -> f64 {
        let [earlier @ .., last] = distances else { return 1.0 / (lane + 1) as f64 };
        sum(lane, earlier) + sum(lane ^ last, earlier)
    }
    for (distances, length) in [([16, 8, 4, 2, 1], 32), ([16, 8, 4, 2, 1], 96), ([16, 8, 4, 4, 1], 64)] {
        let steps = distances.map(step).concat();
        let body =
            format!("add.u32 %r2, %x, 1; cvt.rn.f64.u32 %g0, %r2; rcp.rn.f64 %g0, %g0; {steps} mov.b64 %result, %g0;");
        rig.run("", &body, shape(1, 1, length), &[]).expect(|x| sum(x, &distances).to_bits());
    }
}

fn votes(rig: &mut Rig) {
    let body = "setp.lt.u32 %p0, %x, 40; vote.sync.ballot.b32 %r2, %p0, -1;
        vote.sync.all.pred %p1, %p0, -1; vote.sync.any.pred %p2, %p0, -1; vote.sync.uni.pred %p3, !%p0, -1;
        selp.u32 %r3, 1, 0, %p1; selp.u32 %r4, 2, 0, %p2; selp.u32 %r5, 4, 0, %p3;
        or.b32 %r3, %r3, %r4; or.b32 %r3, %r3, %r5; mov.b64 %result, {%r2, %r3};";
    rig.run("", body, shape(1, 1, 96), &[])
        .expect(|x| [7 << 32 | 0xffff_ffff, 2 << 32 | 0xff, 4 << 32][x as usize / 32]);
}

/// GCC's way to run code in one lane and broadcast its result, here with the lone lane's block placed last.
fn lanes_meet_after_branches(rig: &mut Rig) {
    let body = "mov.u32 %r2, 0; setp.eq.u32 %p0, %x, 0; @%p0 bra alone;
        meet: bar.warp.sync 0xffffffff; shfl.sync.idx.b32 %r2, %r2, 0, 31, 0xffffffff; cvt.u64.u32 %result, %r2; bra done;
        alone: add.u32 %r2, %r2, 7; mad.lo.u32 %r3, %y, 7, 1; setp.lt.u32 %p1, %r2, %r3; @%p1 bra alone; bra meet;
        done:";
    rig.run("", body, shape(1, 4, 32), &[]).expect(|id| id / 32 * 7 + 7);
}

/// A sum by halving, in shared memory.
fn gang_barrier(rig: &mut Rig) {
    let body =
        "cvta.shared.u64 %d1, sums; mad.lo.u32 %r2, %y, %r0, %x; mad.wide.u32 %d2, %r2, 4, %d1; st.u32 [%d2], %id;
        mul.lo.u32 %r3, %r0, %r1;
        halve: bar.sync 0; shr.u32 %r3, %r3, 1; setp.ge.u32 %p0, %r2, %r3; @%p0 bra skip;
        mad.wide.u32 %d3, %r3, 4, %d2; ld.u32 %r4, [%d2]; ld.u32 %r5, [%d3]; add.u32 %r4, %r4, %r5; st.u32 [%d2], %r4;
        skip: setp.ne.u32 %p1, %r3, 0; @%p1 bra halve;
        ld.shared.u32 %result, [sums];";
    let kernel = rig.kernel(".shared .align 4 .u32 sums[1024];", body);
    for (workers, length) in [(1, 32), (1, 128), (1, 1024), (8, 32), (4, 128)] {
        let threads = u64::from(workers * length);
        let sum = |id: u64| (0..threads).map(|thread| id / threads * threads + thread).sum();
        rig.launch(kernel, shape(3, workers, length), &[], 0).expect(sum);
    }
}

/// Each worker meets at its own barrier, a different number of times.
fn worker_barriers(rig: &mut Rig) {
    let body = "cvta.shared.u64 %d1, cells; mad.wide.u32 %d1, %y, 8, %d1; add.u32 %r2, %y, 1; mov.u32 %r3, 0;
        round: mul.lo.u32 %r4, %r3, 50; rem.u32 %r4, %r4, %r0; setp.eq.u32 %p0, %x, %r4; cvt.u64.u32 %d2, %r2; @%p0 st.u64 [%d1], %d2;
        barrier.sync %r2, %r0; ld.u64 %d2, [%d1]; add.u64 %result, %result, %d2; barrier.sync %r2, %r0;
        add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, %r2; @%p1 bra round;";
    let kernel = rig.kernel(".shared .align 8 .u64 cells[4];", body);
    for length in [64, 256] {
        rig.launch(kernel, shape(1, 4, length), &[], 0).expect(|id| (id / u64::from(length) + 1).pow(2));
    }
}

fn waiting_on_another_warp(rig: &mut Rig) {
    let body = "sub.u32 %r2, %r0, 1; setp.eq.u32 %p0, %x, %r2; @%p0 bra give;
        wait: ld.volatile.u64 %result, [%in]; setp.eq.u64 %p1, %result, 0; @%p1 bra wait;
        give: mov.u64 %result, 9; st.volatile.u64 [%in], %result;";
    let kernel = rig.kernel("", body);
    for length in [33, 257] {
        rig.launch(kernel, shape(1, 1, length), &[0], 0).expect(|_| 9);
    }
}
