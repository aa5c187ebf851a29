//! `report` and `compare` on real programs, and the traces that the repository ships.

use crate::harness::{Folder, Report, program, repository, run};
use serde_json::Value;
use std::collections::BTreeMap;

fn json(folder: &Folder, args: &[&str]) -> Value {
    serde_json::from_str(&folder.accscope(&[args, &["--json"]].concat()).succeeds().stdout).unwrap()
}

fn source(name: &str) -> String {
    program("reports").join(name).to_str().unwrap().into()
}

#[test]
fn timing_a_trace_again_equals_running_again() {
    let (folder, source) = (Folder::new(), source("queues.c"));
    let (_, first) = folder.run(&[&source]);
    std::fs::rename(folder.path("run.acctrace"), folder.path("first.acctrace")).unwrap();
    assert_eq!(folder.run(&[&source]).1.0, first.0, "simulated reports repeat exactly");
    let profile = std::fs::read_to_string(repository("engine/timing/profiles/h100.toml")).unwrap();
    std::fs::write(folder.path("slow.toml"), profile.replace("\nlaunch_ns = ", "\nlaunch_ns = 10")).unwrap();
    for setting in ["transfers=pinned", "transfers=pageable", "pool=off", "queues=sync", "machine=slow.toml"] {
        let retimed = json(&folder, &["report", "first.acctrace", "--set", setting]);
        assert_ne!(retimed["totals"], first.0["totals"], "{setting}");
        assert_eq!(retimed["totals"], folder.run(&[&source, "--set", setting]).1.0["totals"], "{setting}");
    }
    let refused = folder.accscope(&["report", "first.acctrace", "--set", "temporaries=scratch"]);
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("`temporaries` changes what the program does"), "{}", refused.stderr);
}

#[test]
fn a_finding_stays_at_its_moment_when_waits_come_and_go() {
    let (folder, source) = (Folder::new(), source("queues.c"));
    let (trace, sync) = (folder.path("run.acctrace"), ["queues=sync".to_string()]);
    let moment = |report: accscope_analysis::Report| report.findings[0].event;
    assert_eq!(folder.run(&[&source, "-DUNSET"]).1.findings("error"), ["uninitialized-read a"]);
    let recorded = moment(accscope_analysis::Report::open(&trace).unwrap());
    let retimed = moment(accscope_analysis::Report::retimed(&trace, &sync).unwrap());
    folder.run(&[&source, "-DUNSET", "--set", &sync[0]]);
    assert_eq!(retimed, moment(accscope_analysis::Report::open(&trace).unwrap()));
    assert_ne!(retimed, recorded);
}

#[test]
fn every_combination_runs_and_other_output_is_noticed() {
    let varied = ["compare", &source("queues.c"), "--vary", "-DSTEPS=2,3", "--vary", "pool=on,off"];
    let comparison = json(&Folder::new(), &varied);
    let labels = Vec::from_iter(comparison["runs"].as_array().unwrap().iter().map(|run| run["label"].clone()));
    assert_eq!(labels, ["-DSTEPS=2 pool=on", "-DSTEPS=2 pool=off", "-DSTEPS=3 pool=on", "-DSTEPS=3 pool=off"]);
    assert_eq!(comparison["runs"][2]["totals"]["h2d_bytes"], 3 * 80_000);
    assert_eq!(comparison["same_output"], false);
    assert!(comparison["verdict"][0].as_str().unwrap().ends_with("on line 3, \"step 2: 8\" against nothing."));
}

#[test]
fn the_heap_that_the_verdict_asks_for_is_enough() {
    let (folder, source) = (Folder::new(), source("temporary.c"));
    let comparison = json(&folder, &["compare", &source, "--vary", "temporaries=malloc,scratch"]);
    assert_eq!(comparison["runs"][0]["findings"][0]["kind"], "heap-overflow");
    assert_eq!(comparison["fastest"], "temporaries=scratch");
    let needed = comparison["runs"][0]["totals"]["heap_needed_bytes"].as_u64().unwrap() >> 20;
    assert!((17..=32).contains(&needed), "{needed} MiB for 16 MiB of requests");
    let setting = format!("heap-size={needed}MiB");
    assert!(comparison["verdict"].to_string().contains(&setting), "{}", comparison["verdict"]);

    let enough = json(&folder, &["compare", &source, "--vary", "temporaries=malloc,scratch", "--set", &setting]);
    assert_eq!(enough["same_output"], true);
    // GCC's `malloc` may add a small header to each request.
    assert_eq!(enough["runs"][0]["totals"]["heap_peak_bytes"].as_u64().unwrap() >> 20, 16);
}

#[test]
fn mistakes_in_a_comparison_are_named() {
    let (folder, source) = (Folder::new(), source("queues.c"));
    let complaint = |args: &[&str]| {
        let output = folder.accscope(&[&["compare", source.as_str()], args].concat());
        assert_eq!(output.code, Some(2));
        output.stderr
    };
    assert!(complaint(&["--vary", "temporaries=malloc,scrach"]).contains("did you mean `scratch`?"));
    assert!(complaint(&["--vary", "pool"]).contains("write KEY=A,B"));
    assert!(complaint(&[]).contains("say what differs between them"));
}

/// The reports of each strategy of a scenario, from the GPU and from the simulator.
fn twins(scenario: &str) -> BTreeMap<String, [Report; 2]> {
    let folder = Folder::new();
    let twin = |entry: std::io::Result<std::fs::DirEntry>| {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let report =
            |device| folder.report(repository(&format!("traces/{device}/{scenario}/{file}")).to_str().unwrap());
        (file.trim_end_matches(".acctrace").to_owned(), ["gpu", "sim"].map(report))
    };
    repository("traces/gpu").join(scenario).read_dir().unwrap().map(twin).collect()
}

fn times(reports: &[Report; 2]) -> [f64; 2] {
    reports.each_ref().map(|report| report.0["totals"]["active_ns"].as_f64().unwrap())
}

#[test]
fn the_shipped_traces_agree_on_counts_overflows_and_ranking() {
    let (mut ranked_pairs, mut misranked) = (0, Vec::new());
    for scenario in ["matrix-product", "pointer-table", "cublas-stream", "small-structs", "temporaries", "time-loop"] {
        let mut twins = twins(scenario);
        for (name, [gpu, simulator]) in &twins {
            assert_eq!([&gpu.0["times"], &simulator.0["times"]], ["measured", "modelled"]);
            let overflows =
                |report: &Report| report.findings("error").iter().any(|error| error.starts_with("heap-overflow"));
            assert_eq!(
                (&gpu.0["complete"], overflows(gpu)),
                (&simulator.0["complete"], overflows(simulator)),
                "{name}"
            );
            assert!(gpu.0["complete"] == false || gpu.counts() == simulator.counts(), "{name}");
        }
        twins.retain(|_, [_, simulator]| simulator.findings("error").is_empty());
        for ((slow, slow_reports), (quick, quick_reports)) in
            twins.iter().flat_map(|a| twins.iter().map(move |b| (a, b)))
        {
            let ([slow_gpu, slow_model], [quick_gpu, quick_model]) = (times(slow_reports), times(quick_reports));
            if slow_gpu > 1.2 * quick_gpu {
                misranked.extend((slow_model <= quick_model).then(|| format!("{slow} is slower than {quick}")));
                ranked_pairs += 1;
            }
        }
    }
    assert!(ranked_pairs >= 20, "only {ranked_pairs} pairs differ");
    assert!(misranked.is_empty(), "on the GPU but not in the model: {misranked:?}");
}

#[test]
fn the_shipped_traces_agree_on_malloc_against_scratch() {
    let twins = twins("temporaries");
    for (malloc, scratch) in [("allocate-per-gang", "private-per-gang"), ("allocate-larger-heap", "private-per-lane")] {
        let [measured, modelled] = [0, 1].map(|device| times(&twins[malloc])[device] / times(&twins[scratch])[device]);
        assert!((0.5..2.0).contains(&(modelled / measured)), "{malloc}: {modelled} against {measured}");
    }
}

/// The stack of the first finding of a kind, as `function:line`, and each function's bytes and launches.
fn stack_and_functions(report: &Report, kind: &str) -> [String; 2] {
    let all = |value: &serde_json::Value| value.as_array().unwrap().clone().into_iter();
    let finding = all(&report.0["findings"]).find(|finding| finding["kind"] == kind).unwrap();
    let frames =
        all(&finding["stack"]).map(|frame| format!("{}:{}", frame["function"].as_str().unwrap(), frame["line"]));
    let mut functions = Vec::from_iter(all(&report.0["functions"]).map(|it| {
        format!("{} {} {} {}", it["name"].as_str().unwrap(), it["h2d_bytes"], it["d2h_bytes"], it["launches"])
    }));
    functions.sort();
    [Vec::from_iter(frames).join(" "), functions.join(", ")]
}

#[test]
fn costs_and_findings_have_the_stacks_that_led_to_them() {
    let folder = Folder::new();
    let report = folder.run(&[crate::harness::program("reports/calls.cpp").to_str().unwrap()]).1;
    let functions = "halo::fill<double> 0 40000 3, main 0 40000 3, mix 0 16000 2, settle 0 24000 1";
    assert_eq!(stack_and_functions(&report, "missing-wait"), ["halo::fill<double>:15 settle:20 main:27", functions]);
    let text = folder.accscope(&["report", "run.acctrace"]).succeeds().stdout;
    assert!(text.contains("note: in `halo::fill<double>`, called from `settle` (calls.cpp:20), from `main`"), "{text}");
    let tree = folder.accscope(&["report", "run.acctrace", "--calls", "--all"]).succeeds().stdout;
    let row = |start: &str, place: &str| tree.lines().any(|line| line.starts_with(start) && line.contains(place));
    assert!(row("  mix ", "calls.cpp:26") && row("      parallel loop ", "calls.cpp:9"), "{tree}");

    let report = folder.run(&[crate::harness::program("reports/calls.f90").to_str().unwrap()]).1;
    let functions = "calls 1600 0 0, place 1600 0 0, start 1200 0 0";
    // The leak is found at the end, when either way could have led to it.
    assert_eq!(stack_and_functions(&report, "leak"), ["place:6", functions]);
}

#[test]
fn costs_go_to_their_lines_functions_and_arrays() {
    let (_, Report(report)) = run("reports/costs.c", &[]);
    let all = |key: &str| report[key].as_array().unwrap().iter();
    let line =
        |number: u32| all("lines").find(|it| it["line"] == number).unwrap_or_else(|| panic!("{}", report["lines"]));
    let [dense, strided] = [27, 28].map(line);
    let number = |value: &serde_json::Value| value.as_f64().unwrap_or_else(|| panic!("{dense} {strided}"));
    assert!(number(&strided["time_ns"]) > 4.0 * number(&dense["time_ns"]), "{dense} {strided}");
    assert!(number(&strided["coalescing"]) < 0.5 * number(&dense["coalescing"]), "{dense} {strided}");
    let host_ns = number(&all("functions").find(|it| it["name"] == "dawdle").unwrap()["host_ns"]);
    assert!(host_ns > 1e8, "{host_ns}");
    assert_eq!(Vec::from_iter(all("variables").take(2).map(|it| &it["name"])), ["grid.flux", "grid.rho"]);
}

#[test]
fn a_report_of_many_errors_is_short_and_leaves_no_cause_out() {
    let defect = |index| {
        format!(
            "static double grid{index}[64];\n#pragma acc data copyin(grid{index})\n{{\n#pragma acc parallel loop\n\
             for (int i = 0; i < 64; i++) grid{index}[i] += i;\nsum += grid{index}[9];\n}}\n"
        )
    };
    let folder = Folder::new();
    let body = String::from_iter((0..25).map(defect));
    folder.write("many.c", format!("int main(void) {{\nvolatile double sum = 0;\n{body}}}\n"));
    assert_eq!(folder.run(&["many.c"]).1.findings("error").len(), 25);
    let text = folder.accscope(&["report", "run.acctrace"]).succeeds().stdout;
    assert!(text.lines().count() < 300, "{text}");
    for index in 0..25 {
        assert!(text.contains(&format!("add `update self(grid{index}")), "{index}\n{text}");
    }
}
