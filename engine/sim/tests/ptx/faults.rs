//! What stops a kernel on the simulator, and how that is told.

use crate::memory::{HEAP, free, malloc};
use crate::rig::{PREAMBLE, Rig, options, shape};
use accscope_device::{Arguments, Error, Fault, FaultKind, Launch, Options};
use accscope_trace::{Purpose, QueueId};
use std::time::Duration;

fn fault_of(declarations: &str, body: &str) -> Fault {
    let mut rig = Rig::simulated_with(Options { timeout: Some(Duration::from_secs(20)), ..options() }, 2);
    rig.run(declarations, body, shape(2, 1, 160), &[0; 4]).launched.fault.expect("a fault")
}

#[test]
fn the_programs_own_faults_are_put_in_words() {
    let endless = ".func endless { call endless; ret; }";
    let greedy = ".func greedy { .local .b8 frame[65536]; call greedy; ret; }";
    let assert = ".const .b8 text[4] = {97, 60, 98, 0}; .extern .func __assert_func;";
    for (declarations, body, words) in [
        ("", "trap;", "a trap"),
        (".func abort { trap; }", "call abort;", "`abort`"),
        (assert, "cvta.const.u64 %d1, text; call __assert_func, (%d1, %r1, %d1, %d1);", "the assertion `a<b` failed"),
        (endless, "call endless;", "calls are nested"),
        (greedy, "call greedy;", "512 KiB"),
        ("", "setp.lt.u32 %p0, %x, 64; @%p0 bar.sync 1; @!%p0 bar.sync 2;", "a barrier that never completes"),
        ("", "bar.sync 1, 192;", "a barrier that never completes"),
        ("", "bar.sync 16;", "barrier 16"),
        ("", "ld.u32 %r2, [%in+2];", "misaligned"),
        ("", "call %in;", "not a device function"),
        (HEAP, &free("%in"), "not a live block"),
        (HEAP, &[malloc("%d1", 8), free("%d1"), free("%d1")].concat(), "not a live block"),
    ] {
        let kind = fault_of(declarations, body).kind;
        assert!(matches!(&kind, FaultKind::Other(text) if text.contains(words)), "{body}: {kind:?}");
    }
}

#[test]
fn a_sequential_loop_stops_at_the_first_step_outside_its_block() {
    for (step, offset) in [(8, 8000), (-8, -8), (24, 8008)] {
        let body = format!("add.u64 %d1, %in, 4000; again: ld.u64 %d2, [%d1]; add.u64 %d1, %d1, {step}; bra again;");
        let outcome = Rig::simulated(1).run("", &body, shape(1, 1, 1), &[0; 1000]);
        let address = outcome.input_address.wrapping_add_signed(offset);
        assert_eq!(outcome.launched.fault.unwrap().kind, FaultKind::BadAddress { address, bytes: 8, write: false });
    }
}

#[test]
fn a_shuffle_whose_partners_wait_at_a_barrier_never_completes() {
    let kind = fault_of("", "setp.lt.u32 %p1, %x, 9; @%p1 shfl.sync.bfly.b32 %r2, %x, 1, 31, -1; bar.sync 0;").kind;
    assert!(matches!(&kind, FaultKind::Other(text) if text.contains("shuffle that never completes")), "{kind:?}");
}

#[test]
fn private_memory_has_bounds() {
    let stack = fault_of("", ".local .b8 frame[16]; st.u8 [frame+16], 1;");
    assert_eq!(stack.kind, FaultKind::OutsidePrivate { write: true });
    let shared = fault_of(".shared .b8 few[16];", "ld.u8 %r2, [few+-1];");
    assert_eq!(shared.kind, FaultKind::OutsidePrivate { write: false });
}

#[test]
fn what_the_simulator_lacks_is_named_only_when_reached() {
    for (body, name) in [
        ("wmma.load.a %r2, [%in];", "wmma.load.a"),
        ("add.rz.f32 %f0, %f0, %f0;", "add.rz.f32"),
        ("call absent;", "absent"),
        ("add.u32 %r2 %r2;", "add.u32 %r2 %r2"),
    ] {
        let kind = fault_of("", body).kind;
        assert!(matches!(&kind, FaultKind::Unsupported(text) if text.contains(name)), "{kind:?}");
        let skipped = format!("setp.eq.u64 %p0, %extra, 0; @%p0 bra past; {body} past: mov.u64 %result, 1;");
        Rig::simulated(1).run("", &skipped, shape(1, 1, 32), &[]).expect(|_| 1);
    }
}

#[test]
fn an_endless_kernel_ends_at_the_timeout() {
    let mut rig = Rig::simulated_with(Options { timeout: Some(Duration::from_millis(50)), ..options() }, 2);
    for body in
        ["forever: bra forever;", "forever: bar.sync 0; atom.add.u32 %r2, [%in], 1; st.u32 [%mine], %r2; bra forever;"]
    {
        let fault = rig.run("", body, shape(100, 2, 32), &[0]).launched.fault.unwrap();
        assert!(matches!(&fault.kind, FaultKind::Other(text) if text.contains("timeout")), "{fault:?}");
    }
}

#[test]
fn a_bad_address_names_the_lowest_thread_and_the_calls() {
    let put = ".file 1 \"put.c\"\n.func put (.reg .u64 %at) {\n.loc 1 7 0\nst.u64 [%at], 1; ret; }";
    let body = "\n.loc 1 20 0\nmad.wide.u32 %d1, %id, 8, %in; call put, (%d1);";
    for threads in [1, 4] {
        let outcome = Rig::simulated(threads).run(put, body, shape(400, 2, 64), &[0; 1000]);
        let fault = outcome.launched.fault.unwrap();
        assert_eq!(fault.kind, FaultKind::BadAddress { address: outcome.input_address + 8000, bytes: 8, write: true });
        assert_eq!(fault.thread, Some([7, 1, 40]));
        assert_eq!(fault.stack.iter().map(ToString::to_string).collect::<Vec<_>>(), ["put.c:7", "put.c:20"]);
    }
}

#[test]
fn wild_stale_and_host_pointers_fault() {
    let mut rig = Rig::simulated(1);
    let (live, stale) = (rig.upload(&[0; 4]), rig.upload(&[0]));
    rig.device.release(stale).unwrap();
    assert!(rig.device.release(stale).is_err());
    rig.upload(&[0]);
    for stride in [0, 8, 24, -8] {
        let kernel = rig.kernel("", &format!("mad.wide.s32 %d1, %x, {stride}, %extra; ld.u64 %result, [%d1];"));
        for address in
            [0, stale, live - 8, live + 32, live + (40 << 30), u64::MAX - 7, (&raw const stride).addr() as u64]
        {
            let kind = rig.launch(kernel, shape(1, 1, 128), &[], address).launched.fault.unwrap().kind;
            assert_eq!(kind, FaultKind::BadAddress { address, bytes: 8, write: false });
        }
    }
    let use_after_free = [malloc("%d1", 8), free("%d1"), "ld.u64 %result, [%d1];".into()].concat();
    assert!(matches!(fault_of(HEAP, &use_after_free).kind, FaultKind::BadAddress { .. }));
}

#[test]
fn limits_are_refused() {
    let mut rig = Rig::simulated(1);
    let free_bytes = rig.device.free_bytes();
    assert_eq!(rig.device.allocate(free_bytes + 1, Purpose::Mapping), Err(Error::OutOfMemory));
    let large = rig.device.allocate(5 << 30, Purpose::Mapping).unwrap();
    let kernel = rig.kernel("", "st.u64 [%extra], 3; ld.u64 %result, [%extra];");
    rig.launch(kernel, shape(1, 1, 32), &[], large + (5 << 30) - 8).expect(|_| 3);
    for schedule in [shape(0, 1, 32), shape(1, 33, 32), shape(u32::MAX, 1, 32)] {
        let launch = Launch { kernel: kernel.id, schedule, arguments: &Arguments::default() };
        assert!(matches!(rig.device.launch(QueueId::default(), &launch), Err(Error::Unsupported(_))));
    }
    let damaged = rig.device.load(&[format!("{PREAMBLE}.global .u32 [3];").leak()]);
    assert!(matches!(damaged, Err(Error::Unsupported(text)) if text.contains(".global .u32 [3];")));
}

#[test]
fn many_blocks_stay_apart_and_their_addresses_come_back_late() {
    let mut rig = Rig::simulated(1);
    let blocks: Vec<u64> = (0..70_000).map(|index| rig.upload(&[index])).collect();
    let body = "mul.wide.u32 %d1, %id, 4000; add.u64 %d1, %d1, %in; ld.u64 %d1, [%d1]; ld.u64 %result, [%d1];";
    let kernel = rig.kernel("", body);
    let outcome = rig.launch(kernel, shape(1, 1, 128), &blocks, 0);
    outcome.expect(|id| 500 * id);
    let free_bytes = rig.device.free_bytes();
    blocks.iter().for_each(|&block| rig.device.release(block).unwrap());
    assert_eq!(rig.device.free_bytes() - free_bytes, 70_000 * 256);
    assert_eq!(rig.upload(&[0]), blocks[0]);
}
