//! One trace in memory, with everything that the screens look up in it.

use super::index::Index;
use super::sources::Sources;
use accscope_analysis::{Analyzer, Report, RetimeError};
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
    /// By finding, once it has been shown.
    suggestions: RefCell<HashMap<usize, Rc<Option<Suggestion>>>>,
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
            suggestions: RefCell::default(),
        }
    }

    /// One thread decodes and another analyses, while this one stores and indexes.
    pub fn open(path: &Path) -> Result<Recording, Error> {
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

    /// The end of the timeline.
    pub(super) fn end(&self) -> u64 {
        self.index.end.max(self.report.elapsed_ns)
    }

    pub(super) fn last_event(&self) -> Option<usize> {
        self.events.len().checked_sub(1)
    }

    pub(super) fn span(&self, event: usize) -> Span {
        self.index.place(&self.events, event).1
    }

    pub(super) fn event_of(&self, finding: &Finding) -> Option<usize> {
        self.last_event().map(|last| last.min(finding.event as usize))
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
