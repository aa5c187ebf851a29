//! Everything that the user has chosen, and how actions change it. Nothing here draws.

mod calls;
mod input;
mod list;
mod navigation;
mod replay;
mod text;
mod timeline;

pub use input::Target;
pub use list::{Cursor, Listing, Order, Scroll, Subject};
pub use text::Output;
pub use timeline::Window;

use super::Recording;
use super::keys::Action;
use super::screen::Screen;
use accscope_analysis::Comparison;
use accscope_trace::{NameId, Span};
use ratatui::layout::Rect;
use std::borrow::Cow;
use std::cell::RefCell;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Quit,
    /// Ctrl-C, or a signal from outside. The terminal has been restored, and the signal is the caller's to act on.
    Signal(i32),
}

/// An index into the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    Region(usize),
    Finding(usize),
}

#[derive(Clone, Default)]
pub struct Overview {
    pub cursor: Cursor,
    /// The rows that the last frame had room for.
    pub rows: RefCell<Vec<Pick>>,
}

impl Overview {
    pub fn pick(&self) -> Option<Pick> {
        let rows = self.rows.borrow();
        rows.get(self.cursor.row).or(rows.last()).copied()
    }
}

#[derive(Default)]
pub struct Compare {
    pub regions: Cursor,
    pub runs: Cursor,
    pub window: Window,
    pub shows_whole_verdict: bool,
}

/// The state of the screens for one run.
#[derive(Clone)]
pub struct View {
    pub overview: Overview,
    pub timeline: timeline::Timeline,
    pub replay: replay::Replay,
    pub regions: Listing,
    pub variables: Listing,
    pub transfer: Cursor,
    pub source: text::SourcePlace,
    pub findings: Listing,
    pub explanation: Scroll,
    pub calls: calls::Calls,
    /// The selections have been put where the time goes.
    is_aimed: bool,
}

impl View {
    fn new() -> View {
        View {
            overview: Overview::default(),
            timeline: Default::default(),
            replay: Default::default(),
            regions: Listing::new(Subject::Regions),
            variables: Listing::new(Subject::Variables),
            transfer: Cursor::default(),
            source: Default::default(),
            findings: Listing::new(Subject::Findings),
            explanation: Scroll::default(),
            calls: Default::default(),
            is_aimed: false,
        }
    }

    /// Those of the selected variable.
    pub fn transfers<'a>(&self, recording: &'a Recording) -> Cow<'a, [u32]> {
        let name = self.variables.selected().map(|variable| &recording.report.variables[variable].name);
        let ids = recording.catalog.names.iter().zip(0..).filter(|(own, _)| Some(*own) == name);
        let lists = ids.map(|(_, id)| recording.index.transfers_of(NameId(id))).filter(|list| !list.is_empty());
        match &Vec::from_iter(lists)[..] {
            &[only] => only.into(),
            several => {
                let mut all = several.concat();
                all.sort();
                all.into()
            }
        }
    }

    /// The innermost region around the selected source line.
    pub fn source_region(&self, recording: &Recording) -> Option<usize> {
        let (source, line) = (recording.sources.files.get(self.source.file)?, self.source.line.row as u32 + 1);
        source.marks.range(..=line).rev().filter_map(|(_, mark)| mark.region).find(|&region| {
            let site = &recording.report.regions[region].site;
            line <= site.end_line.max(site.line)
        })
    }

    fn refresh(&mut self, recording: &Recording, query: &str) {
        let report = &recording.report;
        for listing in [&mut self.regions, &mut self.variables, &mut self.findings] {
            listing.rebuild(report, query);
        }
        self.overview.rows.get_mut().clear();
        self.timeline.selected = self.timeline.selected.filter(|&event| event < recording.events.len());
        self.replay.event = self.replay.event.min(recording.last_event().unwrap_or(0));
        if !self.is_aimed
            && let Some(region) = report.regions.iter().max_by_key(|region| region.counters.time_ns)
        {
            self.is_aimed = true;
            self.source.go_to(&recording.sources, &region.site.location());
            if let Some(event) = recording.index.slowest_call(region.id) {
                self.timeline.select(recording, event);
            }
        }
    }
}

pub struct App {
    pub(super) recordings: Vec<Recording>,
    pub(super) views: Vec<View>,
    pub(super) current: usize,
    pub(super) comparison: Option<Comparison>,
    pub(super) compare: Compare,
    pub(super) output: Option<Output>,
    /// The program is still running.
    pub(super) is_live: bool,
    pub(super) screen: Screen,
    /// In lower case.
    pub(super) query: String,
    pub(super) is_typing: bool,
    pub(super) shows_help: bool,
    /// Why the last key did nothing.
    pub(super) notice: Option<String>,
    pub(super) targets: Vec<(Rect, Target)>,
    pub(super) exit: Option<Exit>,
    history: Vec<Screen>,
    /// What the mouse button went down on, and the column where the mouse was last.
    held: Option<(Rect, Target, u16)>,
}

impl App {
    /// There is at least one recording. With several, `comparison` has a run for each, or is made from their reports.
    pub fn new(mut recordings: Vec<Recording>, comparison: Option<Comparison>) -> App {
        let from_reports = || Comparison::new(recordings.iter().map(|recording| recording.report.clone()).collect());
        let comparison = (recordings.len() > 1).then(|| comparison.unwrap_or_else(from_reports));
        for (recording, run) in recordings.iter_mut().zip(comparison.iter().flat_map(|comparison| &comparison.runs)) {
            recording.report.label.clone_from(&run.label);
        }
        let mut app = App {
            views: vec![View::new(); recordings.len()],
            recordings,
            current: 0,
            screen: if comparison.is_some() { Screen::Compare } else { Screen::Overview },
            comparison,
            compare: Compare::default(),
            output: None,
            is_live: false,
            query: String::new(),
            is_typing: false,
            shows_help: false,
            notice: None,
            targets: Vec::new(),
            exit: None,
            history: Vec::new(),
            held: None,
        };
        app.refresh();
        app
    }

    pub(super) fn recording(&self) -> &Recording {
        &self.recordings[self.current]
    }

    pub(super) fn view(&self) -> &View {
        &self.views[self.current]
    }

    pub(super) fn screens(&self) -> Vec<Screen> {
        use Screen::*;
        let mut screens = vec![Overview, Timeline, Replay, Regions, Variables, Source, Findings];
        screens.extend(self.comparison.as_ref().map(|_| Compare));
        screens.extend(self.output.as_ref().map(|_| Output));
        screens.extend(self.recordings.iter().any(|it| !it.report.call_paths.is_empty()).then_some(Calls));
        screens
    }

    pub(super) fn common_extent(&self) -> Span {
        let extents = self.recordings.iter().map(Recording::extent);
        extents.reduce(|all, own| Span::new(all.start.min(own.start), all.end.max(own.end))).unwrap_or_default()
    }

    /// The time axis of this screen, and all that it can show.
    fn window(&mut self) -> (&mut Window, Span) {
        let (common_extent, own_extent) = (self.common_extent(), self.recording().extent());
        match self.screen {
            Screen::Compare => (&mut self.compare.window, common_extent),
            _ => (&mut self.views[self.current].timeline.window, own_extent),
        }
    }

    /// After a live report has grown. What the user has not moved keeps to the costliest.
    pub(super) fn take_in_growth(&mut self) {
        let is_visited = |screen: &Screen| matches!(screen, Screen::Timeline | Screen::Source);
        let view = &mut self.views[self.current];
        view.is_aimed &= self.history.iter().chain([&self.screen]).any(is_visited);
        for listing in [&mut view.regions, &mut view.variables, &mut view.findings] {
            if listing.cursor.row == 0 {
                listing.rows.clear();
            }
        }
        self.refresh();
    }

    /// After a change of the search, the screen or the run.
    fn refresh(&mut self) {
        let query = if self.screen.filters() { &self.query } else { "" };
        self.views[self.current].refresh(&self.recordings[self.current], query);
        if self.screen == Screen::Calls || self.view().calls.rows.is_empty() {
            self.views[self.current].calls.rebuild(&self.recordings[self.current].report);
        }
    }

    pub(super) fn is_playing(&self) -> bool {
        self.screen == Screen::Replay && self.view().replay.is_playing
    }

    pub(super) fn play_for(&mut self, elapsed: Duration) -> bool {
        let last = self.recording().last_event().unwrap_or(0);
        self.is_playing() && self.views[self.current].replay.play_for(elapsed, last)
    }

    fn show_part(&mut self, part: usize) {
        let (shown, count) = self.recording().part();
        if part != shown && part < count {
            self.notice =
                self.recordings[self.current].load_part(part).map(|damage| format!("the trace is damaged ({damage})"));
            let view = &mut self.views[self.current];
            (view.timeline, view.replay, view.transfer, self.compare.window) = Default::default();
        }
    }

    fn show(&mut self, screen: Screen) {
        if screen != self.screen {
            self.history.push(std::mem::replace(&mut self.screen, screen));
            self.query.clear();
            self.refresh();
        }
    }

    pub(super) fn act(&mut self, action: Action) {
        let (screens, runs) = (self.screens(), self.recordings.len());
        let tab = screens.iter().position(|&screen| screen == self.screen).unwrap_or(0);
        match action {
            Action::Quit => self.exit = Some(Exit::Quit),
            Action::Interrupt => self.exit = Some(Exit::Signal(libc::SIGINT)),
            Action::Help => self.shows_help = true,
            Action::Show(screen) => self.show(screen),
            Action::NextScreen => self.show(screens[(tab + 1) % screens.len()]),
            Action::PreviousScreen => self.show(screens[(tab + screens.len() - 1) % screens.len()]),
            Action::NextRun => self.act(Action::ShowRun((self.current + 1) % runs)),
            Action::PreviousRun => self.act(Action::ShowRun((self.current + runs - 1) % runs)),
            Action::ShowRun(run) => {
                (self.current, self.compare.runs.row) = (run, run);
                self.refresh();
            }
            Action::NextPart => self.show_part(self.recording().part().0 + 1),
            Action::PreviousPart => self.show_part(self.recording().part().0.saturating_sub(1)),
            Action::Back => {
                if std::mem::take(&mut self.query).is_empty() {
                    self.screen = self.history.pop().unwrap_or(self.screen);
                }
                self.refresh();
            }
            Action::Search => {
                if self.screen == Screen::Overview {
                    self.show(Screen::Regions);
                }
                (self.is_typing, self.query) = (true, String::new());
                self.refresh();
            }
            Action::NextMatch | Action::PreviousMatch if !self.screen.filters() && !self.query.is_empty() => {
                if self.step_to_match(action == Action::NextMatch).is_none() {
                    self.notice = Some(format!("nothing matches \"{}\"", self.query));
                }
            }
            Action::FollowTo(screen) => self.follow_to(screen),
            Action::NextFinding | Action::PreviousFinding => self.step_to_finding(action == Action::NextFinding),
            Action::Open if self.screen.filters() || self.screen == Screen::Calls => self.follow_to(Screen::Source),
            Action::Open if self.screen != Screen::Timeline => self.open(),
            _ => self.act_on_screen(action),
        }
    }

    fn act_on_screen(&mut self, action: Action) {
        let common_extent = self.common_extent();
        let (recording, view) = (&self.recordings[self.current], &mut self.views[self.current]);
        let report = &recording.report;
        match (self.screen, action) {
            (Screen::Overview, _) => view.overview.cursor.act(action, view.overview.rows.get_mut().len()),
            (Screen::Timeline, _) => self.notice = view.timeline.act(action, recording).map(String::from),
            (Screen::Replay, _) => view.replay.act(action, recording),
            (Screen::Regions, _) => view.regions.act(action, report, &self.query),
            (Screen::Variables, Action::Left) => view.transfer.act(Action::Up, view.transfers(recording).len()),
            (Screen::Variables, Action::Right) => view.transfer.act(Action::Down, view.transfers(recording).len()),
            (Screen::Variables, Action::SelectTransfer(row)) => view.transfer.row = row,
            (Screen::Variables, _) => {
                view.variables.act(action, report, &self.query);
                view.transfer.row = 0;
            }
            (Screen::Calls, _) => view.calls.act(action, report),
            (Screen::Source, _) => view.source.act(action, &recording.sources),
            (Screen::Findings, Action::Left) => view.explanation.act(Action::PageUp),
            (Screen::Findings, Action::Right) => view.explanation.act(Action::PageDown),
            (Screen::Findings, _) => {
                view.findings.act(action, report, &self.query);
                view.explanation.act(Action::First);
            }
            (Screen::Compare, Action::Verdict) => self.compare.shows_whole_verdict ^= true,
            (Screen::Compare, Action::Left) => self.compare.window.act(Action::FarLeft, 0, common_extent),
            (Screen::Compare, Action::Right) => self.compare.window.act(Action::FarRight, 0, common_extent),
            (Screen::Compare, Action::More | Action::Less | Action::Reset) => {
                self.compare.window.act(action, 0, common_extent)
            }
            (Screen::Compare, _) => {
                self.compare
                    .regions
                    .act(action, self.comparison.as_ref().map_or(0, |comparison| comparison.regions.len()));
            }
            (Screen::Output, _) => self.output.iter_mut().for_each(|output| output.cursor.act(action, output.count())),
        }
    }
}
