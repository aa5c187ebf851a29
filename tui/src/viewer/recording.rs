//! One trace in memory, or one part of a long one, with everything that the screens look up in it.

use super::index::Index;
use super::sources::Sources;
use accscope_analysis::{Analyzer, LongTrace, Part, Report, RetimeError};
use accscope_fix::Suggestion;
use accscope_trace::{Catalog, Error, Event, Finding, Location, Reader, Record, Span, Trace};
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::mpsc;

/// Small enough to stay in the cache between being decoded and being indexed.
const BATCH_EVENTS: usize = 4096;
const QUEUED_BATCHES: usize = 16;

pub struct Recording {
    pub(super) catalog: Catalog,
    pub(super) events: Vec<Event>,
    pub(super) index: Index,
    pub(super) sources: Sources,
    pub report: Report,
    parts: Option<Parts>,
    /// By finding, once it has been shown.
    suggestions: RefCell<HashMap<usize, Rc<Option<Suggestion>>>>,
}

struct Parts {
    reader: Reader,
    all: Vec<Part>,
    lasting: Vec<Event>,
    shown: usize,
}

pub(super) struct Batch {
    /// Each after so many of the events.
    records: Vec<(usize, Record)>,
    events: Vec<Event>,
}

impl Batch {
    /// `None` at the end of what has been written.
    pub fn read(reader: &mut Reader) -> Option<Batch> {
        let (mut records, mut events) = (Vec::new(), Vec::with_capacity(BATCH_EVENTS));
        while events.len() < BATCH_EVENTS {
            match reader.next_record() {
                Some(Record::Event(event)) => events.push(event),
                Some(record) => records.push((events.len(), record)),
                None => break,
            }
            reader.read_events(&mut events, BATCH_EVENTS);
        }
        (events.len() + records.len() > 0).then_some(Batch { records, events })
    }
}

/// An analyzer with a catalog of its own, so that it can lag behind the reader and still see what `report` does.
#[derive(Default)]
pub(super) struct Analysis {
    pub analyzer: Analyzer,
    catalog: Catalog,
}

impl Analysis {
    pub fn new(reader: &Reader) -> Analysis {
        Analysis { analyzer: Analyzer::default(), catalog: reader.catalog().clone() }
    }

    pub fn add(&mut self, batch: &Batch) {
        let mut done = 0;
        for (position, record) in &batch.records {
            self.analyzer.extend(&batch.events[done..*position], &self.catalog);
            self.catalog.add(record.clone());
            done = *position;
        }
        self.analyzer.extend(&batch.events[done..], &self.catalog);
    }
}

impl Recording {
    pub(super) fn new(catalog: Catalog) -> Recording {
        let report = Analyzer::default().report(&catalog);
        Recording {
            catalog,
            events: Vec::new(),
            index: Index::default(),
            sources: Sources::default(),
            report,
            parts: None,
            suggestions: RefCell::default(),
        }
    }

    /// One thread decodes and another analyses, while this one stores and indexes.
    pub fn open(path: &Path) -> Result<Recording, Error> {
        if let Some(LongTrace { reader, report, parts, lasting }) = LongTrace::open(path) {
            let mut recording = Recording::new(reader.catalog().clone());
            recording.parts = Some(Parts { reader, all: parts, lasting, shown: 0 });
            recording.set_report(report);
            recording.load_part(0);
            return Ok(recording);
        }
        let mut reader = Reader::open(path)?;
        let (mut recording, mut analysis) = (Recording::new(reader.catalog().clone()), Analysis::new(&reader));
        let ((to_analyse, decoded), (to_index, analysed)) =
            (mpsc::sync_channel(QUEUED_BATCHES), mpsc::sync_channel(QUEUED_BATCHES));
        std::thread::scope(|scope| {
            let (reader, analysis) = (&mut reader, &mut analysis);
            scope
                .spawn(move || std::iter::from_fn(|| Batch::read(reader)).try_for_each(|batch| to_analyse.send(batch)));
            scope.spawn(move || {
                decoded.into_iter().inspect(|batch| analysis.add(batch)).try_for_each(|batch| to_index.send(batch))
            });
            analysed.into_iter().for_each(|batch| recording.absorb(batch));
        });
        let report = analysis.analyzer.report(reader.catalog());
        recording.set_report(report.named_after(path));
        Ok(recording)
    }

    /// The run as it would be with these `KEY=VALUE` changes, if there are any.
    pub fn retimed(path: &Path, changes: &[String]) -> Result<Recording, RetimeError> {
        if changes.is_empty() {
            return Ok(Recording::open(path)?);
        }
        let (report, Trace { catalog, events }) = Report::retimed_with_events(path, changes)?;
        let mut recording = Recording { events, ..Recording::new(catalog) };
        recording.index.extend(&recording.events, &recording.catalog);
        recording.set_report(report);
        Ok(recording)
    }

    /// Returns what is wrong with the file there, if anything.
    pub(super) fn load_part(&mut self, number: usize) -> Option<String> {
        let Parts { reader, all, lasting, shown } = self.parts.as_mut()?;
        let (part, end) = (all.get(number)?, all.get(number + 1).map_or(self.report.events, |next| next.first_event));
        (*shown, self.index) = (number, Index::default());
        self.events.clear();
        self.events.extend(part.inherited.iter().filter_map(|&place| lasting.get(place as usize)));
        self.index.inherit(&self.events, &self.catalog);
        reader.seek(part.first_event);
        let mut own = reader.take(end.saturating_sub(part.first_event) as usize).peekable();
        while own.peek().is_some() {
            crate::system::reserve_huge(&mut self.events, BATCH_EVENTS);
            self.events.extend(own.by_ref().take(BATCH_EVENTS));
            self.index.extend(&self.events, &self.catalog);
        }
        reader.catalog().damage.clone()
    }

    /// The one in memory, and how many there are.
    pub(super) fn part(&self) -> (usize, usize) {
        self.parts.as_ref().map_or((0, 1), |parts| (parts.shown, parts.all.len()))
    }

    pub(super) fn part_with(&self, number: u64) -> usize {
        self.parts.as_ref().map_or(0, |parts| parts.all.partition_point(|part| part.first_event <= number) - 1)
    }

    /// The run's number for the part's first own event, and its place in memory.
    fn first_own(&self) -> (u64, usize) {
        let part = self.parts.as_ref().map(|parts| &parts.all[parts.shown]);
        part.map_or((0, 0), |part| (part.first_event, part.inherited.len()))
    }

    /// The run's number for an event in memory.
    pub(super) fn number_of(&self, event: usize) -> u64 {
        let (number, place) = self.first_own();
        number + event.saturating_sub(place) as u64
    }

    /// The place in memory of an event of the run. A number beyond the end stands for the last.
    pub(super) fn numbered(&self, number: u64) -> Option<usize> {
        let (first, place) = self.first_own();
        let last = self.last_event().filter(|_| self.part_with(number) == self.part().0)?;
        Some(last.min(place.saturating_add((number - first) as usize)))
    }

    pub(super) fn absorb(&mut self, batch: Batch) {
        batch.records.into_iter().for_each(|(_, record)| self.catalog.add(record));
        crate::system::reserve_huge(&mut self.events, batch.events.len());
        self.events.extend_from_slice(&batch.events);
        self.index.extend(&self.events, &self.catalog);
    }

    pub(super) fn set_report(&mut self, report: Report) {
        self.sources.update(&report);
        self.report = report;
        self.suggestions.take();
    }

    pub(super) fn suggestion(&self, finding: usize) -> Rc<Option<Suggestion>> {
        let suggest = || Rc::new(accscope_fix::suggest(&self.report, &self.report.findings[finding]));
        self.suggestions.borrow_mut().entry(finding).or_insert_with(suggest).clone()
    }

    /// Of the timeline.
    pub(super) fn extent(&self) -> Span {
        let (shown, count) = self.part();
        let start = self.events.get(self.first_own().1).filter(|_| shown > 0).map_or(0, |event| event.host.start);
        Span::new(start, self.index.end.max(if shown + 1 == count { self.report.elapsed_ns } else { start }))
    }

    /// What the timeline covers.
    pub(super) fn scope(&self) -> String {
        match self.part() {
            (_, 1) => "The whole run".into(),
            (shown, count) => format!("Part {} of {count}", shown + 1),
        }
    }

    pub(super) fn last_event(&self) -> Option<usize> {
        self.events.len().checked_sub(1)
    }

    pub(super) fn span(&self, event: usize) -> Span {
        self.index.place(&self.events, event).1
    }

    pub(super) fn event_of(&self, finding: &Finding) -> Option<usize> {
        self.numbered(finding.event)
    }

    pub(super) fn findings_at(&self, event: usize) -> impl Iterator<Item = &Finding> {
        self.report.findings.iter().filter(move |finding| self.event_of(finding) == Some(event))
    }

    /// A kernel's own line, or else that of its directive.
    pub(super) fn location(&self, event: usize) -> Location {
        let event = &self.events[event];
        let mut location = self.catalog.site(event.site).location();
        if let accscope_trace::EventKind::Launch { detail, .. } = event.kind {
            location.line = location.line.max(self.catalog.launch(detail).line);
        }
        location
    }
}
