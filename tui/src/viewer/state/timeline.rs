//! The part of the run that is in view, and the selection in it.

use crate::viewer::Recording;
use crate::viewer::index::{Lane, Track};
use crate::viewer::keys::Action;
use accscope_analysis::share_of;
use accscope_trace::Span;
use std::cell::Cell;

const NARROWEST_NS: u64 = 1000;

#[derive(Clone, Default)]
pub struct Window {
    /// `None` shows the whole run, however it grows.
    zoomed: Option<Span>,
    /// In the last frame.
    columns: Cell<u16>,
}

impl Window {
    pub fn span(&self, whole: Span) -> Span {
        self.zoomed.unwrap_or(Span::new(whole.start, whole.end.max(whole.start.saturating_add(NARROWEST_NS))))
    }

    pub fn is_whole(&self) -> bool {
        self.zoomed.is_none()
    }

    /// The time at the left of each column, and at the right of the last.
    pub fn edges(&self, whole: Span, columns: u16) -> Vec<u64> {
        self.columns.set(columns);
        (0..=columns).map(|column| self.time_at(whole, column)).collect()
    }

    pub fn time_at(&self, whole: Span, column: u16) -> u64 {
        let span = self.span(whole);
        span.start.saturating_add(share_of(span.duration(), column.into(), self.columns.get().into()))
    }

    fn column_ns(&self, whole: Span) -> u64 {
        (self.span(whole).duration() / u64::from(self.columns.get().max(1))).max(1)
    }

    fn set(&mut self, start: u64, width: u64, whole: Span) {
        let width = width.max(NARROWEST_NS);
        let start = (width < whole.duration()).then(|| start.clamp(whole.start, whole.end - width));
        self.zoomed = start.map(|start| Span::new(start, start + width));
    }

    /// `anchor` stays in its column.
    pub fn zoom(&mut self, closer: bool, anchor: u64, whole: Span) {
        let span = self.span(whole);
        let width = if closer { (span.duration() / 2).max(NARROWEST_NS) } else { span.duration().saturating_mul(2) };
        let anchor = anchor.clamp(span.start, span.end);
        self.set(anchor.saturating_sub(share_of(anchor - span.start, width, span.duration())), width, whole);
    }

    pub fn pan(&mut self, columns: i32, whole: Span) {
        let (span, by) = (self.span(whole), self.column_ns(whole).saturating_mul(columns.unsigned_abs().into()));
        self.set(
            if columns < 0 { span.start.saturating_sub(by) } else { span.start.saturating_add(by) },
            span.duration(),
            whole,
        );
    }

    /// Makes the span a third of the view, in its middle.
    fn fit(&mut self, span: Span, whole: Span) {
        let width = span.duration().saturating_mul(3).max(NARROWEST_NS);
        self.set(span.start.saturating_sub((width - span.duration()) / 2), width, whole);
    }

    fn reveal(&mut self, time: u64, whole: Span) {
        let span = self.span(whole);
        if !(span.start..span.end).contains(&time) {
            self.set(time.saturating_sub(span.duration() / 3), span.duration(), whole);
        }
    }

    pub fn act(&mut self, action: Action, anchor: u64, whole: Span) {
        let quarter = i32::from(self.columns.get() / 4).max(1);
        match action {
            Action::More | Action::Less => self.zoom(action == Action::More, anchor, whole),
            Action::FarLeft => self.pan(-quarter, whole),
            Action::FarRight => self.pan(quarter, whole),
            Action::PageUp => self.pan(-4 * quarter, whole),
            Action::PageDown => self.pan(4 * quarter, whole),
            Action::Reset => self.zoomed = None,
            _ => {}
        }
    }
}

#[derive(Clone, Default)]
pub struct Timeline {
    pub window: Window,
    pub lanes: super::Cursor,
    /// Zooming keeps this time in place.
    pub cursor: u64,
    pub selected: Option<usize>,
}

impl Timeline {
    fn lane<'a>(&self, recording: &'a Recording) -> Option<&'a Lane> {
        recording.index.lanes().nth(self.lanes.row)
    }

    fn enter_lane(&mut self, recording: &Recording, track: Track) {
        self.lanes.row = recording.index.lanes().position(|lane| lane.track == track).unwrap_or(self.lanes.row);
    }

    pub fn select(&mut self, recording: &Recording, event: usize) {
        let (track, span) = recording.index.place(&recording.events, event);
        self.enter_lane(recording, track);
        (self.selected, self.cursor) = (Some(event), span.start);
        self.window.reveal(span.start, recording.extent());
    }

    /// Selects the event, and zooms in if it would be too small to see.
    pub fn go_to(&mut self, recording: &Recording, event: usize) {
        self.select(recording, event);
        if recording.span(event).duration() < self.window.column_ns(recording.extent()) {
            self.fit(recording, event);
        }
    }

    fn fit(&mut self, recording: &Recording, event: usize) {
        let mut span = recording.span(event);
        if span.duration() == 0
            && let Some((lane, position)) = recording.index.enclosing(&recording.events, event).pop()
        {
            span = lane.span(&recording.events, position);
        }
        self.window.fit(span, recording.extent());
    }

    /// Selects what is nearest to `time` in the current lane.
    pub fn pick(&mut self, recording: &Recording, time: u64) {
        self.cursor = time;
        let nearest = |lane: &Lane| Some(lane.event(lane.nearest(&recording.events, time)?));
        self.selected = self.lane(recording).and_then(nearest);
    }

    fn step(&mut self, recording: &Recording, action: Action) -> Option<()> {
        let (lane, events) = (self.lane(recording)?, &recording.events[..]);
        let last = lane.count().checked_sub(1)?;
        let here = lane.nearest(events, self.cursor)?;
        // A step moves by at least a column, so that it shows at any zoom.
        let (start, column) = (lane.span(events, here).start, self.window.column_ns(recording.extent()));
        let position = match action {
            Action::First => 0,
            Action::Last => last,
            _ if self.selected.is_none() => here,
            Action::Left => lane.started_before(events, start.saturating_sub(column - 1)).saturating_sub(1),
            _ => lane.started_before(events, start.saturating_add(column)).min(last),
        };
        (self.selected, self.cursor) = (Some(lane.event(position)), lane.span(events, position).start);
        self.window.reveal(self.cursor, recording.extent());
        Some(())
    }

    /// Returns what to tell the user, if there was nothing to do.
    pub fn act(&mut self, action: Action, recording: &Recording) -> Option<&'static str> {
        let whole = recording.extent();
        match action {
            Action::Left | Action::Right | Action::First | Action::Last => _ = self.step(recording, action),
            Action::Up | Action::Down | Action::Select(_) => {
                self.lanes.act(action, recording.index.lanes().count());
                self.pick(recording, self.cursor);
            }
            Action::Open => {
                let event = self.selected?;
                let on_host = matches!(self.lane(recording)?.track, Track::Host { .. });
                match recording.events[event].kind.device_span() {
                    Some(_) if on_host => self.window.fit(recording.events[event].host, whole),
                    _ => self.fit(recording, event),
                }
            }
            Action::Awaited => {
                match recording.index.awaited(&recording.events, &recording.catalog, self.selected?).first() {
                    Some(backlog) => self.select(recording, backlog.last),
                    None => return Some("select a wait that had work to wait for"),
                }
            }
            _ => self.window.act(action, self.cursor, whole),
        }
        let span = self.window.span(whole);
        if !(span.start..=span.end).contains(&self.cursor) {
            self.pick(recording, span.start + span.duration() / 2);
        }
        None
    }
}
