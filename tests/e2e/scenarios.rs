//! `accscope check`, on the scenarios that the repository ships.

use crate::harness::{BINARY, Folder, Output, repository};
use std::fs;

#[test]
fn the_shipped_scenarios_pass() {
    let output = Folder::new().accscope(&["check", repository("scenarios").to_str().unwrap()]).succeeds();
    assert!(output.stdout.ends_with("\n40 passed, 0 failed\n"), "{}", output.stdout);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn the_shipped_scenarios_pass_on_a_gpu() {
    let scenarios = repository("scenarios");
    let output = Folder::new().accscope(&["check", "--device", "cuda", scenarios.to_str().unwrap()]).succeeds();
    assert!(output.stdout.contains("times measured"), "{}", output.stdout);
}

#[test]
fn a_transfer_that_moves_inside_the_loop_fails_the_check() {
    let folder = Folder::new();
    let source = fs::read_to_string(repository("scenarios/time-loop/heat.c")).unwrap();
    let scenario = "sources = ['heat.c']\ndefines = ['DATA_REGION']\nbaseline = 'baseline.toml'\nsuppress = ['redundant-transfer']\n";
    fs::write(folder.path("heat.c"), &source).unwrap();
    fs::write(folder.path("scenario.toml"), scenario).unwrap();
    assert_eq!(folder.accscope(&["check", "."]).code, Some(1), "there is no baseline yet");
    folder.accscope(&["check", ".", "--bless"]).succeeds();
    folder.accscope(&["check", "."]).succeeds();

    let last_step = "    relax(next, plate);\n";
    let edited = source
        .replace("copy(plate)", "copyin(plate)")
        .replace(last_step, &format!("{last_step}#pragma acc update self(plate)\n"));
    let line = 1 + edited.lines().position(|line| line.contains("update self")).unwrap();
    fs::write(folder.path("heat.c"), edited).unwrap();
    let failed = folder.accscope(&["check", "scenario.toml", "--junit", "junit.xml", "--sarif", "log.sarif"]);
    assert_eq!(failed.code, Some(1));
    assert!(failed.stdout.contains("scenario.toml:3: d2h-bytes rose from 256 KiB to 5.00 MiB"), "{}", failed.stdout);
    assert!(
        failed.stdout.contains(&format!("at heat.c:{line} (update, called 20 times), most for `plate`")),
        "{}",
        failed.stdout
    );
    assert!(fs::read_to_string(folder.path("junit.xml")).unwrap().contains("<failure message=\"d2h-bytes rose"));
    let log: serde_json::Value = serde_json::from_slice(&fs::read(folder.path("log.sarif")).unwrap()).unwrap();
    assert_eq!(log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"], line);

    folder.accscope(&["check", ".", "--bless"]).succeeds();
    folder.accscope(&["check", "."]).succeeds();
}

#[test]
fn a_program_that_does_not_build_fails_and_is_not_blessed() {
    let folder = Folder::new();
    fs::write(folder.path("broken.c"), "int main(void) { return missing; }\n").unwrap();
    fs::write(folder.path("scenario.toml"), "sources = ['broken.c']\nbaseline = 'baseline.toml'\n").unwrap();
    let output = folder.accscope(&["check", ".", "--bless"]);
    assert_eq!(output.code, Some(1));
    assert!(output.stdout.contains("broken.c:1:") && output.stdout.contains("missing"), "{}", output.stdout);
    assert!(!folder.path("baseline.toml").exists());
}

#[test]
fn a_missing_compiler_is_no_failed_expectation_and_standard_output_holds_only_the_report() {
    let folder = Folder::new();
    folder.write("a.f90", "end");
    folder
        .write("scenario.toml", Vec::from_iter("\u{feff}sources = 'a.f90'".encode_utf16().flat_map(u16::to_le_bytes)));
    let mut check = folder.command(BINARY);
    check.env("PATH", "").args(["check", ".", "--junit", "/dev/stdout"]);
    let output = Output::of(check.stdout(fs::File::create(folder.path("log")).unwrap()));
    assert_eq!(output.code, Some(2));
    assert!(output.stderr.ends_with("\n0 passed, 1 failed\n"), "{}", output.stderr);
    let log = fs::read_to_string(folder.path("log")).unwrap();
    assert!(log.starts_with("<?xml") && log.contains("gfortran is not installed"), "{log}");
}

const MAKEFILE: &str = "app: src/sum.o\n\t$(CC) $^ -o $@\nsrc/sum.o: src/sum.c\n\tcd src && $(CC) -c sum.c\n";
const SUM: &str = r#"#include <stdio.h>
#include <stdlib.h>
int main(void) {
    double step, sum = 0, last[2];
    int count;
    if (scanf("%d", &count) != 1 || fscanf(fopen("step.txt", "r"), "%lf", &step) != 1) return 3;
#pragma acc parallel loop gang reduction(+:sum) create(last)
    for (int i = 0; i < count; i++) {
        sum += step;
#ifdef RACE
        last[i % 2] = i;
#endif
    }
    printf("%s %.17g\n", getenv("WORD"), sum);
#ifndef SILENT
    fprintf(fopen("sum.txt", "w"), "%.17g\n", sum);
#endif
}
"#;
const PROJECT: &str = "project = '..'\nbuild = ['make']\nprogram = 'app'\nstdin = 'count.txt'\nenv.WORD = 'sum'\n\
    inputs = { 'step.txt' = 'tenth.txt' }\nexpect = { output = 'sum 100', relative = 1e-9, files = ['sum.txt'] }\n";

/// With the leavings of a build and a run without accscope, which must not count.
fn make_project(strategies: &str) -> Folder {
    let folder = Folder::new();
    let files =
        [("Makefile", MAKEFILE), ("src/sum.c", SUM), ("sum.txt", "100"), ("test/sum.txt", "\u{feff}1.0D+02\r\n")];
    let inputs = [("test/count.txt", "1000"), ("test/tenth.txt", "0.1"), ("test/near.txt", "0.1000000000001")];
    files.into_iter().chain(inputs).for_each(|(name, text)| folder.write(name, text));
    folder.write("test/scenario.toml", format!("{PROJECT}{strategies}"));
    Output::of(folder.command("make").arg("CC=gcc")).succeeds();
    folder
}

#[test]
fn a_project_is_built_and_run_in_copies_and_its_results_are_judged() {
    let folder = make_project(
        "[strategy.right]\n[strategy.strict]\ninputs.'step.txt' = 'near.txt'\nexpect.relative = 1e-13\n\
         [strategy.wrong]\ndefines = ['RACE', 'SILENT']\n[strategy.other-compiler]\nbuild = ['make', 'CC=gcc']\n\
         [strategy.unmade]\nbuild = ['true']\n",
    );
    let tree = || Output::of(folder.command("ls").args(["-lR", "--full-time", "."])).stdout;
    let (before, elsewhere) = (tree(), Folder::new());
    let log = elsewhere.path("log.sarif");
    let output = folder.accscope(&["check", "test", "--sarif", log.to_str().unwrap()]);
    for expected in [
        "ok    right",
        "scenario.toml:7: the output differs on its line 1",
        "scenario.toml:7: sum.txt differs from test/sum.txt on its line 1",
        "unexpected error: race(last)",
        "the program did not write sum.txt",
        "app ran no directive through accscope",
        "it made no app",
        "1 passed, 4 failed",
    ] {
        assert!(output.stdout.contains(expected), "{expected}:\n{}{}", output.stdout, output.stderr);
    }
    assert_eq!((output.code, tree()), (Some(1), before));
    assert!(fs::read_to_string(log).unwrap().contains("\"uri\": \"src/sum.c\""));
}

#[test]
fn compare_takes_a_scenario_and_its_traces_keep_the_output() {
    let folder = make_project("[strategy.tenth]\n[strategy.near]\ninputs.'step.txt' = 'near.txt'\n");
    let text = folder.accscope(&["compare", "test", "--vary", "pool=on,off", "-o", "runs"]).succeeds().stdout;
    assert!(text.contains("4 runs") && text.contains("printed the same output, within the tolerance"), "{text}");
    let traces = ["compare", "runs/1-tenth-pool-on.acctrace", "runs/3-near-pool-on.acctrace", "--markdown"];
    let text = folder.accscope(&traces).succeeds().stdout;
    assert!(text.contains("on line 1, \"sum 100.0000000") && text.contains("by a relative 1.0e-12 at most"), "{text}");

    let text = folder.accscope(&["compare", "test", "--strategy", "tenth", "--vary", "-DRACE"]).succeeds().stdout;
    assert!(text.contains("`-DRACE` is wrong, so its time does not count: race on `last` at sum.c:"), "{text}");
    let kept = folder.accscope(&["report", "runs/1-tenth-pool-on.acctrace", "--json"]).succeeds().stdout;
    assert!(kept.contains("\"src/sum.c\"") && !kept.contains("/project/src"), "{kept}");
}

#[test]
fn the_edit_that_sarif_suggests_makes_the_check_pass() {
    let folder = Folder::new();
    let source = "int a[9];\nint main(void) {\n#pragma acc parallel loop copy(a) async\n  for (int i = 0; i < 9; i++) a[i] = i;\n  \
        return a[8] - 8;\n}\n";
    folder.write("a.c", source);
    folder.write("scenario.toml", "sources = 'a.c'");
    assert_eq!(folder.accscope(&["check", ".", "--sarif", "log.sarif"]).code, Some(1));
    let log: serde_json::Value = serde_json::from_slice(&fs::read(folder.path("log.sarif")).unwrap()).unwrap();
    let change = &log["runs"][0]["results"][0]["fixes"][0]["artifactChanges"][0];
    assert_eq!(change["artifactLocation"]["uri"], "a.c", "{log:#}");
    let mut lines = Vec::from_iter(source.split_inclusive('\n'));
    for replacement in change["replacements"].as_array().unwrap().iter().rev() {
        let [start, end] =
            ["startLine", "endLine"].map(|it| replacement["deletedRegion"][it].as_u64().unwrap() as usize - 1);
        lines.splice(start..end, replacement["insertedContent"]["text"].as_str());
    }
    folder.write("a.c", lines.concat());
    folder.accscope(&["check", "."]).succeeds();
}
