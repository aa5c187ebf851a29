//! The simulator's short ways lose nothing, on any number of threads.

use crate::harness::{Folder, Output, program};

#[test]
fn defects_are_found_in_regular_stretches() {
    let folder = Folder::new();
    for threads in ["1", "5"] {
        let mut command = folder.command(env!("CARGO_BIN_EXE_accscope"));
        command.args(["run", "--device", "sim", "-O2", "-o", "run.acctrace"]).arg(program("simulator/shortcuts.c"));
        let output = Output::of(command.env("ACCSCOPE_THREADS", threads));
        assert_eq!(output.stdout, "1 1 840000 227991 4200\n", "{}", output.stderr);
        let mut found = folder.report("run.acctrace").findings("error");
        found.sort();
        let expected = [
            "race aliased",
            "race differing",
            "race far",
            "race gathered",
            "race peeked",
            "race shifted",
            "stale-device-read stale",
            "uninitialized-read copied",
            "uninitialized-read hole",
            "uninitialized-read unset_bin",
        ];
        assert_eq!(found, expected, "{}", output.stderr);
        for element in [
            "`copy[6399]`",
            "`hole[140333]`",
            "`far[104999]`",
            "`gathered[4321]`",
            "`stale[54400]`",
            "`unset_bin[71]`",
            "`peeked[13]`",
        ] {
            assert!(output.stderr.contains(element), "{element} is not in:\n{}", output.stderr);
        }
    }
}

#[test]
fn defects_are_found_late_in_a_time_loop() {
    let folder = Folder::new();
    let mut command = folder.command(env!("CARGO_BIN_EXE_accscope"));
    command.args(["run", "--device", "sim", "-O2", "-o", "run.acctrace"]).arg(program("simulator/time_loop.c"));
    let output = Output::of(&mut command);
    assert_eq!(output.stdout, "124 1176 239800\n", "{}", output.stderr);
    let mut found = folder.report("run.acctrace").findings("error");
    found.sort();
    let expected = [
        "race agreed",
        "race rewritten",
        "race scattered",
        "stale-device-read edited",
        "stale-device-read piped",
        "stale-device-read summed",
        "stale-host-read peeked",
        "uninitialized-read remade",
    ];
    assert_eq!(found, expected, "{}", output.stderr);
}
