//! What keys and clicks do.

use super::runs::{MIB, Script, one_run, two_runs};
use super::{mouse, press};
use crate::viewer::index::Newer;
use crate::viewer::screen::Screen;
use crate::viewer::{App, Exit};
use accscope_trace::{Direction, EventKind, LaunchDetail, MapAction, Site};
use ratatui::crossterm::event::{MouseButton, MouseEventKind};
use std::time::Duration;

const CLICK: MouseEventKind = MouseEventKind::Down(MouseButton::Left);

#[track_caller]
fn shows(screen: String, wanted: &[&str]) {
    wanted.iter().for_each(|text| assert!(screen.contains(text), "no {text:?} in\n{screen}"));
}

fn place_of(app: &mut App, text: &str) -> (u16, u16) {
    let screen = press(app, "");
    let found =
        screen.lines().zip(0..).find_map(|(line, row)| Some((line[..line.find(text)?].chars().count() as u16, row)));
    found.unwrap_or_else(|| panic!("no {text:?} in\n{screen}"))
}

#[test]
fn the_timeline_zooms_to_a_microsecond_and_back() {
    let mut app = one_run();
    shows(press(&mut app, &format!("2{}", "+".repeat(30))), &["1.00 µs of "]);
    let before = app.view().timeline.window.span(Default::default()).start;
    press(&mut app, "L");
    assert!((200..=250).contains(&(app.view().timeline.window.span(Default::default()).start - before)));
    shows(press(&mut app, "0"), &["The whole run"]);
}

#[test]
fn a_wait_names_its_work_and_the_queue_behind_that() {
    let mut app = one_run();
    press(&mut app, "2g/wait\nnn");
    let screen = press(&mut app, "");
    shows(
        screen,
        &["wait for async(2)", "Waited for █ kernel columns_14_gpu on async(2)", "upload field 8.00 MiB on async(1)"],
    );
    shows(press(&mut app, "w"), &["▶ async(2)", "2,112 gangs × 128 lanes"]);
}

#[test]
fn the_present_table_follows_the_cursor_both_ways() {
    let mut script = Script::new("", |_| {});
    let site = script.writer.site(&Site::default()).unwrap();
    let array = ("a", 4096, MIB);
    script.begin(site, 0);
    script.map(MapAction::Create, array, 1);
    script.copy(Direction::HostToDevice, array);
    script.begin(site, 0);
    script.map(MapAction::Retain, array, 2);
    script.launch(1000, &LaunchDetail::default());
    script.map(MapAction::Release, array, 1);
    script.add(0, EventKind::End);
    script.copy(Direction::DeviceToHost, ("a", 4096 + 800, 8));
    script.map(MapAction::Delete, array, 0);
    let recording = script.finish();
    let after = |event| {
        let entry = recording.index.present.entries_after(&recording.events, event, 0).next();
        entry.map(|entry| (entry.structured, entry.newer))
    };
    use Newer::*;
    let expected = [
        (1, Host),
        (1, Neither),
        (1, Neither),
        (2, Neither),
        (2, MaybeDevice),
        (1, MaybeDevice),
        (1, MaybeDevice),
        (1, Partly),
    ];
    assert_eq!(Vec::from_iter((2..10).rev().filter_map(after)), Vec::from_iter(expected.into_iter().rev()));
    assert_eq!((after(1), after(10)), (None, None));
}

#[test]
fn a_long_run_opens_a_part_at_a_time_with_the_whole_report() {
    let mut script = Script::new("", |run| run.device = accscope_trace::DeviceKind::Cuda);
    let site = script.writer.site(&Site::default()).unwrap();
    script.begin(site, 0);
    script.map(MapAction::Create, ("kept", 4096, MIB), 1);
    script.map(MapAction::Retain, ("kept", 4096, MIB), 2);
    for call in 0..1000 {
        script.begin(site, 0);
        script.launch(1000 + call * 37, &LaunchDetail::default());
        script.copy(Direction::HostToDevice, ("other", 64 * MIB, 8 * call));
        script.wait();
        script.add(0, EventKind::End);
    }
    let (kind, variable) = (accscope_trace::FindingKind::Race, "late".into());
    script.writer.finding(&accscope_trace::Finding { kind, variable, event: 4321, ..Default::default() }).unwrap();
    let (recording, whole) = script.in_parts(1000);
    assert_eq!(recording.report.json(), whole.json());
    assert_eq!((recording.part(), recording.events.len()), ((0, 6), 1000));

    let mut app = App::new(vec![recording], None);
    shows(press(&mut app, "2}}"), &["Part 3 of 6", "inside    many "]);
    let replay = press(&mut app, "7gr");
    assert!(replay.contains("part 5 of 6") && replay.contains("event 4,322 of 5,004"), "{replay}");
    let recording = app.recording();
    let kept = recording.index.present.entries_after(&recording.events, 500, 0).next().unwrap();
    assert_eq!((kept.structured, kept.newer), (2, Newer::Unknown));
}

#[test]
fn memory_is_in_use_until_the_work_on_it_ends() {
    let mut script = Script::new("", |_| {});
    let site = script.writer.site(&Site::default()).unwrap();
    script.begin(site, 1);
    for _ in 0..2 {
        script.map(MapAction::Create, ("a", 4096, MIB), 1);
        script.launch(1_000_000, &LaunchDetail::default());
        script.map(MapAction::Delete, ("a", 4096, MIB), 0);
    }
    let memory = script.finish().index.memory;
    assert_eq!([memory.at(900_000), memory.at(1_900_000), memory.at(2_100_000), memory.peak()], [MIB, MIB, 0, MIB]);
}

#[test]
fn copies_within_the_device_are_not_called_overhead() {
    let mut script = Script::new("", |_| {});
    let site = script.writer.site(&Site::default()).unwrap();
    script.begin(site, 0);
    script.copy(Direction::DeviceToDevice, ("a", 4096, 64 * MIB));
    shows(press(&mut App::new(vec![script.finish()], None), ""), &["○ other      1.69 ms 100%"]);
    shows(press(&mut one_run(), ""), &["○ overhead"]);
}

#[test]
fn a_replay_plays_at_its_speed_and_stops_at_the_end() {
    let mut app = one_run();
    shows(press(&mut app, "3llh+ "), &["playing  10 events a second", "event 2 of"]);
    assert!(!app.play_for(Duration::from_millis(60)) && app.play_for(Duration::from_millis(960)));
    shows(press(&mut app, ""), &["event 12 of"]);
    app.play_for(Duration::from_secs(60));
    assert!(!app.is_playing());
    shows(press(&mut app, ""), &["paused", "nothing is mapped"]);
}

#[test]
fn a_finding_leads_to_its_line_and_its_moment() {
    let mut app = one_run();
    shows(press(&mut app, "7j\n"), &["i▶15│      allocate(work(levels))"]);
    shows(press(&mut app, "\x1br"), &["hot-device-malloc", "▶ █ kernel columns_14_gpu", "heap   5.00 MiB"]);
    shows(press(&mut app, "\x1bkt"), &["upload field 8.00 MiB", "redundant-transfer"]);
}

#[test]
fn tables_sort_and_filter() {
    let mut app = one_run();
    let lines = |app: &App| {
        Vec::from_iter(app.view().regions.rows.iter().map(|&row| app.recording().report.regions[row].site.line))
    };
    press(&mut app, "4");
    assert_eq!(lines(&app), [13, 12, 9, 22, 20]);
    press(&mut app, "S");
    assert_eq!(lines(&app), [20, 22, 9, 12, 13]);
    let title = place_of(&mut app, "down");
    mouse(&mut app, CLICK, title);
    assert_eq!(lines(&app)[0], 22);
    press(&mut app, "/UPD\n");
    assert_eq!(lines(&app), [22, 12]);
    shows(press(&mut app, "/quux"), &["No regions to show"]);
    press(&mut app, "\x1b");
    assert_eq!((lines(&app).len(), app.exit), (5, None));
    press(&mut app, "q");
    assert_eq!(app.exit, Some(Exit::Quit));
}

#[test]
fn a_search_goes_round_the_source() {
    let mut app = one_run();
    shows(press(&mut app, "6/ALLOCATE\n"), &["▶15│"]);
    shows(press(&mut app, "nn"), &["▶15│"]);
    shows(press(&mut app, "N"), &["▶18│"]);
    shows(press(&mut app, "/quux\n"), &["nothing matches \"quux\""]);
}

#[test]
fn the_mouse_picks_tabs_runs_and_events_and_zooms_and_pans() {
    let mut app = two_runs();
    let tab = place_of(&mut app, "2Time");
    mouse(&mut app, CLICK, tab);
    let (column, row) = place_of(&mut app, "columns_14");
    shows(mouse(&mut app, CLICK, (column + 1, row)), &["kernel columns_14_gpu  took 1.40 ms"]);
    mouse(&mut app, MouseEventKind::ScrollUp, (column, row));
    let zoomed = app.view().timeline.window.span(Default::default());
    assert_eq!(zoomed.duration(), app.recording().extent().end / 2);
    mouse(&mut app, MouseEventKind::Drag(MouseButton::Left), (column - 9, row));
    assert_eq!(app.view().timeline.window.span(Default::default()).start, zoomed.start + zoomed.duration() / 63 * 10);
    press(&mut app, "8");
    let run = place_of(&mut app, "  scratch ");
    shows(mouse(&mut app, CLICK, (run.0 + 2, run.1)), &["run 2 of 2"]);
    shows(press(&mut app, "\n"), &["▶ columns.f90:13", "scratch 5.00 MiB"]);
    assert_eq!(app.screen, Screen::Regions);
}
