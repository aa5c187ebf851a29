use crate::script::*;
use accscope_analysis::{Comparison, Report, Run, TextOptions};
use accscope_trace::*;

fn run(label: &str, ns: u64, change: impl FnOnce(&mut LaunchDetail)) -> Report {
    let mut script = Script::gpu();
    script.at(4, "parallel loop", |script| script.create(A).launch(ns, change).down(A).delete(A));
    script.trace.catalog.run.label = label.into();
    script.trace.catalog.ending = Some(Ending { output_hash: Some(1), ..Ending::default() });
    script.report()
}

fn malloc_and_scratch() -> Vec<Report> {
    let heap = HeapUse { calls: 65_536, largest_request: 1024, peak_bytes: 2 << 20, ..HeapUse::default() };
    vec![
        run("malloc", 8_000_000, |launch| launch.heap = heap),
        run("scratch", 83_000, |launch| launch.scratch_bytes = 2 << 20),
    ]
}

#[test]
fn the_verdict_names_the_winner_the_cause_and_the_heap() {
    let comparison = Comparison::new(malloc_and_scratch());
    let needed = comparison.runs[0].report.heap_needed_bytes() >> 20;
    let expected = [
        "`scratch` is fastest, at 200 µs measured: 40.6 times as fast as `malloc`.",
        "`malloc` loses its time in kernels, which call the device's malloc 65,536 times; most of it at plate.c:4 parallel loop.",
        &format!(
            "`malloc` needs a device heap of {needed} MiB, for a peak of 2.00 MiB; the 8.00 MiB that it had is enough."
        ),
        "`scratch` needs 2.00 MiB of scratch, and no device heap.",
        "The runs printed the same output.",
    ];
    assert_eq!(comparison.verdict, expected);
    let json = comparison.json();
    assert_eq!([&json["runs"][0]["label"], &json["fastest"]], ["malloc", "scratch"]);
    assert_eq!(json["runs"][1]["totals"]["scratch_peak_bytes"], 2 << 20);
    assert!(comparison.markdown().contains("| scratch | 200 µs | 1.00x | 83.0 µs | 97.7 KiB | 1 | 1 | - | 2.00 MiB |"));
}

#[test]
fn a_wrong_run_cannot_win_and_other_output_comes_first() {
    let mut runs: Vec<Run> = malloc_and_scratch().into_iter().map(Run::new).collect();
    runs[1].report.findings.push(Finding { kind: FindingKind::Race, variable: "t".into(), ..Finding::default() });
    runs[1].report.ending = Some(Ending { output_hash: Some(2), ..Ending::default() });
    (runs[0].output, runs[1].output) = (Some("start\nsum 1\n".into()), Some("start\nsum 2\n".into()));
    let lenient = Comparison::within(accscope_analysis::Tolerance { relative: 0.0, absolute: 1.0 }, runs.clone());
    assert_eq!(lenient.verdict.last().unwrap(), "The runs printed the same output, within the tolerance.");
    let comparison = Comparison::of_runs(runs);
    assert_eq!((comparison.fastest(), comparison.same_output), (Some(0), Some(false)));
    let ending = "`malloc`: on line 2, \"sum 2\" against \"sum 1\". Only numbers differ, by a relative 5.0e-1 at most.";
    assert!(comparison.verdict[0].ends_with(ending), "{}", comparison.verdict[0]);
    assert!(comparison.verdict.contains(&"`scratch` is wrong, so its time does not count: race on `t`.".into()));
}

#[test]
fn a_gap_within_the_spread_is_no_gap() {
    let repeated = |label, times: [u64; 3]| {
        Run::of_repeats(times.map(|ns| Run::new(run(label, ns * 1_000_000, |_| {}))).into()).unwrap()
    };
    let noisy = Comparison::of_runs(vec![repeated("x", [9, 5, 6]), repeated("y", [7, 8, 12])]);
    assert_eq!(noisy.runs[0].report.totals.kernel_ns, 6_000_000);
    assert!(noisy.verdict[0].starts_with("`x` and `y` take about the same time"), "{:?}", noisy.verdict);
    assert!(noisy.text(&TextOptions::default()).contains("x               3  5.12 ms  6.12 ms  9.12 ms     65%"));
    let steady = Comparison::of_runs(vec![repeated("x", [6, 5, 6]), repeated("y", [7, 8, 12])]);
    assert!(steady.verdict[0].starts_with("`x` is fastest"));
}

#[test]
fn regions_match_though_lines_and_clauses_change() {
    let program = |source: &str| {
        let mut script = Script::new(DeviceKind::Sim, source);
        for (text, line) in source.lines().zip(1..) {
            if let Some(directive) = text.strip_prefix("#pragma acc ") {
                script.at(line, directive.split(' ').next().unwrap(), |script| script.kernel(1_000));
            }
        }
        script.report()
    };
    let before = program("#pragma acc kernels\nx();x();\nx();\nx();\n#pragma acc kernels\ny();\n");
    let after = program(
        "#pragma acc kernels\nnew();\n#pragma acc data copy(a)\n\n#pragma acc kernels\nx(); x();\nx();\nx();\n#pragma acc parallel present(a)\ny();\n",
    );
    let comparison = Comparison::new(vec![before, after]);
    let lines = |matched| [0, 1].map(|run| comparison.region(matched, run).map_or(0, |region| region.site.line));
    let mut pairs = Vec::from_iter(comparison.regions.iter().map(lines));
    pairs.sort();
    assert_eq!(pairs, [[0, 1], [0, 3], [1, 5], [5, 9]]);
    assert_eq!([&comparison.runs[0].label, &comparison.runs[1].label], ["run #1", "run #2"]);
}

#[test]
fn ranks_show_their_imbalance() {
    let rank = |(ns, rank): (u64, u32)| {
        let mut script = Script::gpu();
        script.at(2, "enter data", |script| script.create(A).up(A)).at(4, "kernels", |script| script.kernel(ns));
        script.trace.catalog.run.rank = Some(rank);
        script.report()
    };
    let comparison = Comparison::new([881_000, 3_881_000, 881_000].into_iter().zip(0..).map(rank).collect());
    assert_eq!(
        [&comparison.json()["imbalance"]["max_over_mean"], &comparison.json()["imbalance"]["slowest_rank"]],
        [2.0, 1.0]
    );
    insta::assert_snapshot!(comparison.text(&TextOptions::default()));
}

#[test]
fn a_finding_of_one_rank_is_not_counted_for_others() {
    let rank = |rank: u32| {
        let mut script = Script::gpu();
        script.at(1, "enter data", |script| script.create(A));
        if rank == 1 {
            // The first upload is overwritten, and the second is never read.
            script.at(2, "update", |script| script.up(A).up(A));
        }
        script.at(3, "exit data", |script| script.delete(A)).trace.catalog.run.rank = Some(rank);
        script.report()
    };
    let text = Comparison::new(vec![rank(0), rank(1)]).text(&TextOptions::default());
    assert_eq!(text.matches("warning[redundant-transfer]: on rank 1, ").count(), 2, "{text}");
}

#[test]
fn one_run_timed_twice_has_no_output_to_compare() {
    let mentions_output = |processes: [u32; 2]| {
        let mut reports = malloc_and_scratch();
        reports.iter_mut().zip(processes).for_each(|(report, id)| report.run.process_id = id);
        Comparison::new(reports).verdict.concat().contains("printed")
    };
    assert_eq!([mentions_output([7, 7]), mentions_output([7, 8])], [false, true]);
}

#[test]
fn ranks_add_their_counts_and_the_slowest_gives_the_time() {
    let process = |rank, ns| {
        let mut report = run("job", ns, |_| {});
        report.run.rank = rank;
        report
    };
    let (quick, mut slow) = (process(Some(0), 1_000_000), process(Some(1), 3_000_000));
    slow.findings.push(Finding { kind: FindingKind::Race, ..Finding::default() });
    let (times, before) = ([quick.active_ns, slow.active_ns], process(None, 1_000_000));
    let whole = Report::of_processes(vec![before, quick, slow]).unwrap();
    assert_eq!((whole.active_ns, whole.totals.kernel_ns, whole.totals.launches), (times[0] + times[1], 4_000_000, 3));
    assert_eq!((whole.regions.len(), whole.regions[0].calls, whole.findings[0].kind), (1, 3, FindingKind::Race));
}

#[test]
fn host_time_counts_where_a_line_shows_it_and_not_where_the_machine_stalled() {
    let with_host = |label, kernel_ns, host_ms: u64, in_line_ms: u64| {
        let mut report = run(label, kernel_ns, |_| {});
        let location = Location { file: "plate.c".into(), line: 9 };
        report.lines.push(accscope_analysis::Line { location, host_ns: in_line_ms * 1_000_000, ..Default::default() });
        Report { host_ns: host_ms * 1_000_000, ..report }
    };
    let verdict = |in_line_ms| {
        Comparison::new(vec![with_host("quick", 50_000, 112, in_line_ms), with_host("slow", 900_000, 72, 20)]).verdict
    };
    assert!(verdict(22)[0].starts_with("`quick` is fastest"));
    assert!(verdict(60)[1].ends_with("in host code, 112 ms against 72.0 ms, as measured; most of it at plate.c:9."));
    let both = Comparison::new(vec![with_host("quick", 50_000, 72, 20), with_host("slow", 900_000, 112, 60)]).verdict;
    assert!(both[1].contains("plate.c:9. It also loses 850 µs in kernels"), "{both:?}");
}
