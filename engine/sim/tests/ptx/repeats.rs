//! A launch that is taken for a repeat must give what the interpreter gives, which counts every launch.

use crate::rig::{Rig, entry, options, seeds, shape};
use crate::tiers::{DECLARATIONS, generate};
use accscope_device::{Arguments, Device, Launch};
use accscope_sim::Tiering;
use accscope_trace::{QueueId, Schedule};

const WORDS: u64 = 1024;
const LAUNCHES: u64 = 8;
/// `%in` changes once, before this launch, and `%extra` before each.
const CHANGE: u64 = 5;
/// It reads its table for large numbers only.
const LIBRARY: &str = ".const .u64 table[4] = {1, 2, 3, 4};
    .visible .func (.param .f64 out) curve (.param .f64 in) { .reg .pred %p; .reg .b64 %d, %t; .reg .f64 %g;
        ld.param.f64 %g, [in]; setp.lt.f64 %p, %g, 500.0; @%p bra done; cvt.rzi.u64.f64 %d, %g; and.b64 %d, %d, 24;
        mov.u64 %t, table; add.u64 %d, %d, %t; ld.u64 %d, [%d]; cvt.rn.f64.u64 %g, %d; done: st.param.f64 [out], %g; ret; }";

/// Returns how many launches were repeats.
fn compare(declarations: &str, body: &str, schedule: Schedule) -> u64 {
    let [expected, found] = [Tiering::Never, Tiering::Early].map(|tiering| {
        let mut rig = Rig { device: Box::new(Rig::simulator(options(), 1)) };
        rig.device.set_tiering(tiering);
        let image = rig.load(&[format!("{declarations}\n{}", entry("test", body)), LIBRARY.into()]);
        let kernel = rig.device.kernel(image, "test").unwrap().id;
        let words =
            |seed: u64| Vec::from_iter((0..WORDS).map(|index| (index * (2 * seed + 1) + seed) % (WORDS - 90 * seed)));
        let blocks @ [input, output, extra] = [0; 3].map(|seed| rig.upload(&words(seed)));
        let arguments =
            Arguments { bytes: blocks.iter().flat_map(|it| it.to_le_bytes()).collect(), relocations: vec![] };
        let launches = Vec::from_iter((0..LAUNCHES).map(|number| {
            (number == CHANGE).then(|| rig.overwrite(input, &words(number)));
            rig.overwrite(extra, &words(number));
            let launched = rig.device.launch(QueueId::default(), &Launch { kernel, schedule, arguments: &arguments });
            let launched = launched.unwrap();
            assert_eq!(launched.fault, None, "{body}");
            (launched.work, [output, extra].map(|block| rig.download(block, WORDS as usize)))
        }));
        (launches, rig.device.work_by_line(kernel, &|at| Some(at.clone())), rig.device.repeated_launches())
    });
    for (number, (found, expected)) in found.0.iter().zip(&expected.0).enumerate() {
        assert_eq!(found.0, expected.0, "launch {number} of {body}");
        assert!(found.1 == expected.1, "launch {number} of {body}");
    }
    assert_eq!((found.1, expected.2), (expected.1, 0), "{body}");
    found.2
}

#[test]
fn launches_repeat_only_while_what_steers_them_stays() {
    // `%d2` comes from `%in`, and `%d3` from `%extra`.
    let start = "mad.wide.u32 %d1, %id, 8, %in; ld.u64 %d2, [%d1]; mad.wide.u32 %d4, %id, 8, %extra; ld.u64 %d3, [%d4];
        .local .align 8 .b8 frame[16]; cvta.local.u64 %d9, frame; cvta.shared.u64 %d8, accscope_warps; mad.wide.u32 %d8, %x, 8, %d8;";
    let gather = "mad.lo.u64 %d1, INDEX, 8, %in; ld.u64 %d5, [%d1]; add.u64 %result, %d5, %d3;";
    let by = |index: &str| gather.replace("INDEX", index);
    let (always, until_it_changes, never) = (LAUNCHES - 2, CHANGE - 2, 0);
    let cases = [
        ("add.u64 %result, %d2, %d3;".into(), always),
        // A load that is put off until its lanes are used must not see a later store.
        ("st.u64 [%d4], %d2; add.u64 %result, %d3, 1;".into(), always),
        // The last lanes end at the block's end, and the first start at its start.
        ("ld.u64 %d5, [%d4+2048]; ld.u32 %d6, [%d1+4]; add.u64 %result, %d5, %d6;".into(), always),
        (by("%d2"), until_it_changes),
        (by("%d3"), never),
        ("setp.lt.u64 %p1, %d3, 99; @%p1 bra skip; mul.lo.u64 %result, %d3, %d3; skip:".into(), always),
        ("setp.lt.u64 %p1, %d3, 99; @%p1 bra skip; ld.u64 %result, [%d1]; skip:".into(), never),
        (format!("setp.lt.u64 %p1, %d3, 99; @%p1 bra skip; mov.u64 %d2, 0; skip: {}", by("%d2")), never),
        (format!("mov.u64 %d2, 0; again: add.u64 %d2, %d2, 8; setp.lt.u64 %p1, %d2, %d3; @%p1 bra again; shr.u64 %d2, %d2, 1; {}", by("%d2")), never),
        (format!("st.u64 [%d9], %d2; st.u64 [%d9+8], %d3; ld.u64 %d6, [%d9]; {}", by("%d6")), until_it_changes),
        (format!("st.u64 [%d9], %d2; st.u64 [%d9+8], %d3; ld.u64 %d6, [%d9+8]; {}", by("%d6")), never),
        (format!("st.u64 [%d8], %d3; ld.u64 %d6, [%d8]; {}", by("%d6")), never),
        (format!("shr.u64 %d6, %d2, 1; st.u64 [%d1], %d6; {}", by("%d2")), never),
        ("shr.u64 %d2, %d2, 7; mad.lo.u64 %d1, %d2, 8, %extra; add.u64 %d1, %d1, 8000; red.add.u64 [%d1], %d3;".into(), until_it_changes),
        ("shr.u64 %d1, %d2, 7; mad.lo.u64 %d1, %d1, 8, %extra; red.add.u64 [%d1], %d2;".into(), until_it_changes),
        (format!("atom.exch.b64 %d6, [%d4], 0; {}", by("%d6")), never),
        ("cvt.rn.f64.u64 %g0, %d3; { .param .f64 a; .param .f64 b; st.param.f64 [a], %g0; call (b), curve, (a); ld.param.f64 %result, [b]; }".into(), always),
    ];
    for (body, repeats) in cases {
        let start = if body.contains("red.") && !body.contains("%d3") {
            &start.replace("ld.u64 %d3, [%d4];", "")
        } else {
            start
        };
        let declarations = ".shared .align 8 .b8 accscope_warps[1024];";
        assert_eq!(compare(declarations, &format!("{start} {body}"), shape(6, 1, 128)), repeats, "{body}");
    }
}

#[test]
fn generated_kernels_repeat_exactly() {
    let repeats = seeds(30).map(generate).map(|(body, workers, lanes)| {
        // GCC uses its own buffer only to hand registers on.
        let [declarations, body] = [DECLARATIONS, &body].map(|text| text.replace("__oacc_bcast", "accscope_warps"));
        compare(&declarations, &body, shape(2, workers, lanes))
    });
    assert!(repeats.sum::<u64>() > 0);
}
