//! Moving between screens with the selection, to findings, and to matches of a search.

use super::list::{contains, find_round};
use super::{App, Pick};
use crate::viewer::Recording;
use crate::viewer::screen::Screen;
use accscope_analysis::{Region, title};
use accscope_trace::{Event, EventKind, Location};

/// The moment and the line that a selection stands for.
#[derive(Default)]
struct Focus {
    /// As the run numbers it.
    event: Option<u64>,
    location: Option<Location>,
}

impl Focus {
    fn of_event(recording: &Recording, event: Option<usize>) -> Focus {
        let event = event.filter(|&event| event < recording.events.len());
        Focus { event: event.map(|it| recording.number_of(it)), location: event.map(|event| recording.location(event)) }
    }

    fn of(recording: &Recording, pick: Pick) -> Focus {
        match pick {
            Pick::Region(region) => {
                let region = &recording.report.regions[region];
                let slowest = recording.index.slowest_call(region.id).map(|event| recording.number_of(event));
                Focus { event: slowest, location: Some(region.site.location()) }
            }
            Pick::Finding(finding) => {
                let finding = &recording.report.findings[finding];
                Focus { event: Some(finding.event), location: Some(finding.location.clone()) }
            }
        }
    }
}

/// Names are matched once, so that going through millions of events compares no text.
fn event_matcher(recording: &Recording, query: &str) -> impl Fn(&Event) -> bool + use<> {
    let catalog = &recording.catalog;
    let names = Vec::from_iter(catalog.names.iter().map(|name| contains(name, query)));
    let launches = Vec::from_iter(catalog.launches.iter().map(|launch| contains(&launch.name, query)));
    let sites = Vec::from_iter(
        catalog.sites.iter().map(|site| contains(&title(site), query) || contains(&site.function, query)),
    );
    let waits = query == "wait";
    move |event| match event.kind {
        EventKind::Begin => !waits && sites[event.site.0 as usize],
        EventKind::Launch { detail, .. } => launches[detail.0 as usize],
        EventKind::Transfer { variable: name, .. }
        | EventKind::Allocate { variable: name, .. }
        | EventKind::RangeBegin { name }
        | EventKind::Call { name } => names[name.0 as usize],
        EventKind::Wait { .. } => waits,
        _ => false,
    }
}

impl App {
    /// The selected row of the comparison, in the current run if it has that region.
    fn compared(&self) -> Option<(usize, usize)> {
        let comparison = self.comparison.as_ref()?;
        let matched = comparison.regions.get(self.compare.regions.row)?;
        let in_run = |run: usize| {
            let wanted = comparison.region(matched, run)?;
            let is_it = |region: &Region| region.site == wanted.site;
            Some((run, self.recordings[run].report.regions.iter().position(is_it)?))
        };
        in_run(self.current).or_else(|| (0..self.recordings.len()).find_map(in_run))
    }

    /// The region or finding that is selected.
    fn pick(&self) -> Option<Pick> {
        let (recording, view) = (self.recording(), self.view());
        match self.screen {
            Screen::Overview => view.overview.pick(),
            Screen::Regions => view.regions.selected().map(Pick::Region),
            Screen::Findings => view.findings.selected().map(Pick::Finding),
            Screen::Compare => self.compared().map(|(_, region)| Pick::Region(region)),
            Screen::Source => {
                let (marks, line) =
                    (&recording.sources.files.get(view.source.file)?.marks, view.source.line.row as u32 + 1);
                let finding = marks.get(&line).and_then(|mark| mark.finding).map(Pick::Finding);
                finding.or_else(|| view.source_region(recording).map(Pick::Region))
            }
            _ => None,
        }
    }

    fn focus(&self) -> Focus {
        let (recording, view) = (self.recording(), self.view());
        match self.screen {
            Screen::Timeline => Focus::of_event(recording, view.timeline.selected),
            Screen::Replay => Focus::of_event(recording, Some(view.replay.event)),
            Screen::Calls => view.calls.selected().map_or_else(Focus::default, |row| {
                let first = Focus::of_event(recording, recording.numbered(row.first_event));
                Focus { location: row.location.clone().or(first.location), event: Some(row.first_event) }
            }),
            Screen::Variables => {
                let transfers = view.transfers(recording);
                let transfer = transfers.get(view.transfer.row);
                Focus::of_event(recording, transfer.map(|&event| event as usize))
            }
            _ => self.pick().map(|pick| Focus::of(recording, pick)).unwrap_or_default(),
        }
    }

    fn enter_compared_run(&mut self) {
        if let Some((run, _)) = self.compared().filter(|_| self.screen == Screen::Compare) {
            self.current = run;
        }
    }

    pub(super) fn follow_to(&mut self, screen: Screen) {
        self.enter_compared_run();
        let focus = self.focus();
        if self.arrive(screen, focus).is_some() {
            return self.show(screen);
        }
        self.notice = Some(match screen {
            Screen::Source => "the trace has no source line for this".into(),
            _ if self.recording().part().1 > 1 => "this part of the run has no event for this".into(),
            _ => "the trace has no event for this".into(),
        });
    }

    fn arrive(&mut self, screen: Screen, focus: Focus) -> Option<()> {
        if let (Screen::Timeline | Screen::Replay, Some(number)) = (screen, focus.event) {
            self.show_part(self.recording().part_with(number));
        }
        let (recording, view) = (&self.recordings[self.current], &mut self.views[self.current]);
        let event = focus.event.and_then(|number| recording.numbered(number));
        match screen {
            Screen::Timeline => view.timeline.go_to(recording, event?),
            Screen::Replay => view.replay.go_to(event?),
            _ => view.source.go_to(&recording.sources, &focus.location?)?,
        }
        Some(())
    }

    /// Shows the selected region or finding in its own table.
    pub(super) fn open(&mut self) {
        self.enter_compared_run();
        match self.pick() {
            Some(Pick::Region(region)) => {
                self.show(Screen::Regions);
                self.views[self.current].regions.select(region);
            }
            Some(Pick::Finding(finding)) => {
                self.show(Screen::Findings);
                self.views[self.current].findings.select(finding);
            }
            None => {}
        }
    }

    pub(super) fn step_to_finding(&mut self, forward: bool) {
        let (recording, view) = (self.recording(), self.view());
        // In order of time, or of place on the source screen.
        let key = |focus: &Focus| match self.screen {
            Screen::Source => (None, focus.location.clone()),
            _ => (focus.event, None),
        };
        let here = match self.screen {
            Screen::Source => (None, view.source.location(&recording.sources)),
            _ => key(&self.focus()),
        };
        let findings = &recording.report.findings;
        let mut all = Vec::from_iter((0..findings.len()).map(|at| (at, Focus::of(recording, Pick::Finding(at)))));
        all.sort_by_key(|(at, focus)| (key(focus), if forward { *at } else { findings.len() - at }));
        if !forward {
            all.reverse();
        }
        let beyond = if forward { std::cmp::Ordering::Greater } else { std::cmp::Ordering::Less };
        let next = all.iter().position(|(_, focus)| key(focus).cmp(&here) == beyond).unwrap_or(0);
        let Some((finding, focus)) = all.into_iter().nth(next) else {
            return self.notice = Some("there are no findings".into());
        };
        self.views[self.current].findings.select(finding);
        self.arrive(self.screen, focus);
    }

    pub(super) fn step_to_match(&mut self, forward: bool) -> Option<()> {
        let from = self.focus().event.and_then(|number| self.recording().numbered(number)).unwrap_or(usize::MAX);
        let (recording, view, query) = (&self.recordings[self.current], &mut self.views[self.current], &self.query);
        match self.screen {
            Screen::Source => {
                let passes = |file: usize, row: usize| contains(&recording.sources.files[file].lines[row].0, query);
                view.source.seek(&recording.sources, forward, passes)
            }
            Screen::Calls => view.calls.seek(forward, query),
            Screen::Output => self.output.as_mut()?.seek(forward, query),
            Screen::Compare => {
                let (regions, cursor) = (&self.comparison.as_ref()?.regions, &mut self.compare.regions);
                cursor.row = find_round(regions.len(), cursor.row, forward, |at| contains(&regions[at].title, query))?;
                Some(())
            }
            screen => {
                let (events, passes) = (&recording.events, event_matcher(recording, query));
                let event = find_round(events.len(), from, forward, |at| {
                    passes(&events[at]) && recording.numbered(recording.number_of(at)) == Some(at)
                })?;
                let found = Focus::of_event(recording, Some(event));
                self.arrive(screen, found)
            }
        }
    }
}
