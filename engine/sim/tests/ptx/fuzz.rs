//! Damaged PTX must end in an error, a fault or a result, and never in a panic, a crash or a hang.

use crate::rig::{PREAMBLE, Random, Rig, entry, options, seeds, shape};
use crate::witness::Witness;
use accscope_device::{Arguments, Launch, Options};
use accscope_trace::QueueId;
use std::time::Duration;

const DECLARATIONS: &str = r#"
.file 1 "a\303.c"
.extern .func (.param .u64 out) malloc (.param .u64 in) ; .extern .func free (.param .u64 in) ;
.shared .align 8 .b8 common [ 2048 ] ;
.const .align 8 .u64 numbers [ 3 ] = { 1 , -2 , 0x30 } ;
.func ( .param .u64 out ) sum ( .param .u32 n ) { .local .align 8 .b8 frame [ 16 ] ; .reg .pred %p ; .reg .u32 %n ; .reg .u64 %a ;
  ld.param.u32 %n , [ n ] ; cvt.u64.u32 %a , %n ; st.local.u64 [ frame + 8 ] , %a ; setp.lt.u32 %p , %n , 2 ; @ %p bra done ;
  { .param .u32 m ; sub.u32 %n , %n , 1 ; st.param.u32 [ m ] , %n ; call ( %a ) , sum , ( m ) ; }
  done : st.param.u64 [ out ] , %a ; ret ; }
.global .align 8 .u64 table [ 2 ] = { generic ( numbers ) + 8 , sum } ;
"#;

const BODY: &str = "
.loc 1 2 3
.reg .v2 .u32 %pair ; .local .align 4 .b8 stack [ 64 ] ; and.b32 %r2 , %x , 7 ; mad.wide.u32 %d1 , %x , 8 , %in ; ld.v2.u32 %pair , [ %d1 ] ;
again : cvta.shared.u64 %d2 , common ; cvt.s64.s32 %d3 , %x ; shl.b64 %d3 , %d3 , 3 ; add.u64 %d2 , %d2 , %d3 ; st.u64 [ %d2 ] , %d1 ;
  cvta.local.u64 %d7 , stack ; mad.wide.s32 %d7 , %r2 , 4 , %d7 ; st.u16 [ %d7 + 2 ] , %pair.x ; ld.s8 %r7 , [ stack + 3 ] ;
  add.u32 %r2 , %r2 , 3 ; setp.lt.s32 %p1 | %p2 , %r2 , 12 ; @ %p1 bra again ;
bar.sync 0 ; mov.b64 { %r3 , %r4 } , %d2 ; shfl.sync.bfly.b32 %r3 , %r3 , 4 , 31 , -1 ; shfl.sync.down.b32 %r4 | %p3 , %r4 , 4 , 31 , -1 ;
mov.b64 %d4 , { %r3 , %r4 } ; vote.sync.ballot.b32 %r5 , ! %p3 , -1 ; div.s32 %r6 , %x , %r5 ; rem.s32 %r6 , %x , %r5 ; bfe.s32 %r6 , %r6 , %r2 , 5 ;
cvt.rn.f64.s32 %g0 , %r6 ; neg.f64 %g1 , %g0 ; fma.rn.f64 %g0 , %g1 , 1.5 , 0d4000000000000000 ; cvt.rzi.u16.f64 %h0 , %g0 ; selp.u64 %d4 , %d4 , 9 , %p3 ;
ld.global.u64 %d5 , [ table + 8 ] ; @ ! %p2 bra past ; call ( %result ) , %d5 , ( %r2 ) ; past : and.pred %p1 , %p2 , %p3 ;
atom.cas.b64 %d6 , [ %in + 16 ] , 0 , %d4 ; red.add.u32 [ %d2 ] , 1 ; membar.gl ; barrier.sync 1 , %r0 ;
mov.u64 %d8 , 24 ; call ( %d9 ) , malloc , ( %d8 ) ; st.u32 [ %d9 + 20 ] , %r7 ; call free , ( %d9 ) ; @ %p1 exit ;";

/// Tokens that the sample lacks.
const STRANGERS: &str = "4294967296 -9223372036854775808 0 1 33 99999 _ \" /* // é \\ . .pred .f16 .v4 .alias .entry < > trap ret %p<3> %laneid mov.pred mul.hi.u8 abs.b16 mov.b16 cvt.u8.f32 set.u64.lt.f32 slct.f64.f32 st.param.pred";

/// Most changes put a token of the same sort in a token's place, so that the text gets past the parser.
fn damage(sample: &str, random: &mut Random) -> String {
    let mut tokens: Vec<&str> = sample.split_inclusive([' ', '\n']).filter(|token| *token != " ").collect();
    let all: Vec<&str> = tokens.iter().copied().chain(STRANGERS.split_inclusive(' ')).collect();
    let sort = |token: &str| {
        token.chars().next().map(|first| {
            if first.is_ascii_digit() || first == '-' {
                '0'
            } else if first.is_alphabetic() {
                'a'
            } else {
                first
            }
        })
    };
    for _ in 0..=random.below(4) {
        let (at, other) = (random.below(tokens.len()), random.below(tokens.len()));
        match random.below(12) {
            0 => tokens[at] = "",
            1 => tokens.insert(at, all[random.below(all.len())]),
            2 => tokens.swap(at, other),
            3 => tokens[at] = tokens[at].get(..random.below(8)).unwrap_or_default(),
            _ => {
                let alike: Vec<&str> = all.iter().copied().filter(|token| sort(token) == sort(tokens[at])).collect();
                tokens[at] = alike.get(random.below(alike.len() + 1)).unwrap_or(&"");
            }
        }
    }
    tokens.concat()
}

/// Whether the kernel ran to its end.
fn survives(text: &'static str, timeout: Duration, lanes: u32) -> bool {
    let mut rig = Rig::simulated_with(Options { timeout: Some(timeout), ..options() }, 1);
    let Ok(kernel) = rig.device.load(&[text]).and_then(|image| rig.device.kernel(image, "test")) else { return false };
    let bytes = [rig.upload(&[3; 512]), rig.upload(&[0; 512]), 0].iter().flat_map(|word| word.to_le_bytes()).collect();
    let launch = Launch {
        kernel: kernel.id,
        schedule: shape(2, 1, lanes),
        arguments: &Arguments { bytes, relocations: Vec::new() },
    };
    rig.device
        .launch_watched(QueueId::default(), &launch, &mut Witness::default())
        .is_ok_and(|launched| launched.fault.is_none())
}

#[test]
fn damaged_ptx_is_survived() {
    let sample = format!("{PREAMBLE}{DECLARATIONS}{}", entry("test", BODY)).leak();
    assert!(survives(sample, Duration::from_secs(20), 160));
    for seed in seeds(300) {
        let text = &*damage(sample, &mut Random(seed << 32)).leak();
        let outcome =
            std::panic::catch_unwind(|| survives(text, Duration::from_millis(2), [32, 160][seed as usize % 2]));
        assert!(outcome.is_ok(), "seed {seed}:\n{text}");
    }
}
