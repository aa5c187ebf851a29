//! The runtime's rules, and the settings that it applies.

use crate::harness::{BINARY, Folder, Output, Report, program, run};
use accscope_trace::{EventKind, Trace};

const ARRAY_BYTES: u64 = 64 * 4096;

fn check_actions(device: &str) {
    for transfers in ["transfers=staged", "transfers=pageable", "transfers=pinned"] {
        let (output, report) = run("runtime/actions.c", &["--device", device, "--set", transfers, "-lpthread"]);
        assert_eq!((output.succeeds().stdout.as_str(), report.findings("error")), ("ok\n", vec![]));
    }
}

#[test]
fn data_actions_hold_on_the_simulator() {
    check_actions("sim");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn data_actions_hold_on_the_gpu() {
    check_actions("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_gang_that_needs_more_registers_than_the_gpu_has_still_runs() {
    crate::harness::matches_serial("runtime/many_registers.c", &["--device", "cuda"]);
}

fn steps(setting: &str) -> Report {
    let (output, report) = run("runtime/steps.c", &["--device", "sim", "--set", setting]);
    assert_eq!(output.succeeds().stdout, format!("{}\n", 3 * 16 * 1024));
    report
}

#[test]
fn settings_change_what_they_name() {
    let elapsed = |report: &Report| report.0["totals"]["elapsed_ns"].as_u64().unwrap();
    let plain = steps("pool=on");
    assert_eq!(plain.counts(), [3 * ARRAY_BYTES, 3 * ARRAY_BYTES, 3, 1]);
    assert_eq!(steps("queues=sync").counts(), [3 * ARRAY_BYTES, 3 * ARRAY_BYTES, 3, 3]);
    assert!(elapsed(&steps("pool=off")) > elapsed(&plain));
    assert!(elapsed(&steps("transfers=pinned")) < elapsed(&plain));
    assert_eq!(plain.region("parallel loop")["schedule"]["gangs"], 512);
    assert_eq!(steps("num-gangs=7").region("parallel loop")["schedule"]["gangs"], 7);
}

#[test]
fn managed_pages_move_only_when_the_other_side_touches_them() {
    assert_eq!(steps("memory=managed").counts(), [ARRAY_BYTES, ARRAY_BYTES / 4, 3, 1]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn measured_work_lies_between_its_call_and_the_wait_for_it() {
    let folder = Folder::new();
    folder.run(&[program("counts/steps.c").to_str().unwrap(), "--device", "cuda"]).0.succeeds();
    let events = Trace::open(&folder.path("run.acctrace")).unwrap().events;
    let mut waited = 0;
    for (index, event) in events.iter().enumerate() {
        let Some(device) = event.kind.device_span() else { continue };
        let wait = events[index..].iter().find(|later| matches!(later.kind, EventKind::Wait { .. })).unwrap();
        assert!(
            event.host.start <= device.start && device.start < device.end && device.end <= wait.host.end,
            "{event:?}"
        );
        waited += 1;
    }
    assert!(waited >= 8);
}

#[test]
fn a_run_that_cannot_start_is_not_the_programs_fault() {
    let folder = Folder::new();
    folder.accscope(&["cc", program("runtime/steps.c").to_str().unwrap(), "-o", "steps"]).succeeds();
    for (name, value) in [("ACCSCOPE_TRACE", "absent/a.acctrace"), ("ACCSCOPE_SET", "pool=sometimes")] {
        let output = Output::of(folder.command("./steps").env(name, value));
        assert!(output.code == Some(2) && output.stderr.contains(value.split('=').next().unwrap()), "{output:?}");
    }
}

/// A folder with `app`, which takes the steps that its arguments name.
fn family() -> Folder {
    let folder = Folder::new();
    folder.accscope(&["cc", program("runtime/family.c").to_str().unwrap(), "-o", "app"]).succeeds();
    folder
}

/// Each trace's name, launches and errors. They are then removed.
fn take_traces(folder: &Folder) -> Vec<String> {
    let take = |name: String| {
        let report = folder.report(&name);
        std::fs::remove_file(folder.path(&name)).unwrap();
        format!("{name} {} {}", report.counts()[2], report.findings("error").join(" ")).trim().into()
    };
    folder.names().into_iter().filter(|name| name != "app").map(take).collect()
}

fn denying_errors(folder: &Folder, program: &str, args: &[&str]) -> Output {
    folder.accscope(&[&["run", program, "-o", "t", "--deny", "error", "--"], args].concat())
}

#[test]
fn every_process_of_a_run_keeps_its_trace_and_is_judged() {
    let folder = family();
    let cases: [(&str, &[&str], &[&str]); 5] = [
        ("./app", &["race", "./app clean clean"], &["t 1 race a", "t.process2 2"]),
        ("./app", &["./app race", "clean"], &["t 1 race a", "t.process2 1"]),
        ("sh", &["-c", "./app clean; ./app race; ./app clean"], &["t 1", "t.process2 1 race a", "t.process3 1"]),
        ("sh", &["-c", "PMI_RANK=0 ./app clean & PMI_RANK=1 ./app race; wait"], &["t.rank0 1", "t.rank1 1 race a"]),
        // The script ends while its program is at work.
        (
            "sh",
            &["-c", "./app clean 'mkdir up; sleep 1' race >/dev/null & until rmdir up; do sleep 0.1; done"],
            &["t 2 race a"],
        ),
    ];
    for (program, args, traces) in cases {
        let output = denying_errors(&folder, program, args);
        assert!(output.code == Some(1) && output.stderr.contains("error[race]"), "{args:?}: {}", output.stderr);
        assert_eq!(take_traces(&folder), traces, "{args:?}");
    }
    Output::of(folder.command("./app").env("ACCSCOPE_TRACE", "t").args(["./app race", "./app clean", "clean"]))
        .succeeds();
    assert_eq!(take_traces(&folder), ["t 1", "t.process2 1 race a", "t.process3 1"]);

    let launchers = [
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2", "t.rank0 1"),
        ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", "t.rank1 1"),
        ("SLURM_PROCID=0 SLURM_NTASKS=2", "t 1"),
        ("PALS_RANKID=3", "t.rank3 1"),
    ];
    for (variables, trace) in launchers {
        Output::of(
            folder.command("env").args(variables.split(' ')).args([BINARY, "run", "./app", "-o", "t", "--", "clean"]),
        )
        .succeeds();
        assert_eq!(take_traces(&folder), [trace], "{variables}");
    }
}

#[test]
fn a_forked_child_works_or_is_stopped() {
    let folder = family();
    assert_eq!(denying_errors(&folder, "./app", &["fork", "clean", "clean"]).succeeds().stdout, "63\n".repeat(3));
    assert_eq!(take_traces(&folder), ["t 2", "t.process2 1"]);
    denying_errors(&folder, "./app", &["clean", "fork", "true"]).succeeds();
    assert_eq!(take_traces(&folder), ["t 2"]);

    let output = denying_errors(&folder, "./app", &["clean", "fork", "clean"]);
    assert_eq!((output.code, output.stdout.as_str()), (Some(1), "63\n63\n"));
    assert!(output.stderr.contains("uses OpenACC after `fork`"), "{}", output.stderr);
    assert_eq!(take_traces(&folder), ["t 2", "t.process2 0 invalid-call"]);
}

fn check_two_devices(device: &str) -> Folder {
    let (folder, source) = (Folder::new(), program("runtime/two_devices.c"));
    let (output, report) = folder.run(&[source.to_str().unwrap(), "--device", device, "--set", "devices=2"]);
    assert_eq!(output.succeeds().stdout, "0 of 2\n4095 16382\n4095\n4096\n");
    assert_eq!((report.findings("error"), report.counts()[2]), (vec![], 3));
    folder
}

#[test]
fn each_device_has_its_own_data_queues_and_checks() {
    let folder = check_two_devices("sim");
    let Trace { catalog, events } = Trace::open(&folder.path("run.acctrace")).unwrap();
    let launches = events.iter().filter(|event| matches!(event.kind, EventKind::Launch { .. }));
    let queues = launches.map(|event| (catalog.device_of(event.queue), catalog.queue_name(event.queue)));
    assert_eq!(Vec::from_iter(queues), [(0, "async(1)"), (1, "GPU 1 async(1)"), (0, "sync")]);
    let again = folder.accscope(&["report", "run.acctrace", "--json", "--set", "pool=on"]).succeeds().stdout;
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&again).unwrap()["totals"],
        folder.report("run.acctrace").0["totals"]
    );

    let mistakes = [
        ("-DNO_WAIT", "missing-wait a"),
        ("-DNO_UPDATE", "stale-host-read edge"),
        ("-DWRONG_DEVICE", "not-present back"),
    ];
    for (mistake, finding) in mistakes {
        let errors = run("runtime/two_devices.c", &[mistake, "--set", "devices=2"]).1.findings("error");
        assert_eq!(errors.first().map(String::as_str), Some(finding), "{errors:?}");
    }
}

#[test]
fn verification_counts_the_regions_of_every_device() {
    let (output, report) = run("runtime/two_devices.c", &["--verify", "--set", "devices=2"]);
    assert!(output.stderr.contains("of 3 calls") && report.findings("error").is_empty(), "{}", output.stderr);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn two_devices_may_share_one_gpu() {
    check_two_devices("cuda");
}

#[test]
fn cudas_calls_copy_between_peers() {
    let (output, report) = run("runtime/peer_copies.f90", &["--set", "devices=2"]);
    assert_eq!(output.succeeds().stdout, "0 0\n101 0\n105050 0\n5050 0\n");
    assert_eq!(report.findings("error"), [""; 0]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_thread_that_waits_holds_up_no_other() {
    let source = program("runtime/waiting_thread.c");
    let printed = Folder::new().run(&[source.to_str().unwrap(), "--device", "cuda"]).0.succeeds().stdout;
    let completed = Vec::from_iter(printed.lines().map(|line| line.parse::<u32>().unwrap()));
    assert!(completed.len() == 3 && completed.iter().all(|&count| count > 500), "{printed}");
}

#[test]
fn devices_work_side_by_side() {
    let (output, report) = run("runtime/two_devices.f90", &["--set", "devices=2"]);
    let sum = |device: u32| (1..=100_000).fold(0, |total, i| (total * 3 + i + device) % 1009);
    assert_eq!((output.succeeds().stdout, report.findings("error")), (format!("{} {}\n", sum(0), sum(1)), vec![]));
    let [whole, kernels] = ["active_ns", "kernel_ns"].map(|field| report.0["totals"][field].as_u64().unwrap());
    assert!(whole < kernels * 3 / 4, "{whole} of {kernels}");
}
