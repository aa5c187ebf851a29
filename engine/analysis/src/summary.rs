//! A long trace carries the result of the one pass over its events, and is cut into parts that can be read alone.

use crate::{Analyzer, Ranges, Report, slot};
use accscope_trace::{Catalog, Ending, Error, Event, EventKind, MapAction, Reader, Record, SourceFile, Writer};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// About 350 MiB in the viewer.
pub const PART_EVENTS: u64 = 4_000_000;
/// A part is this many times as long as what it inherits, or longer.
const LEAST_OWN_SHARE: u64 = 32;

/// What decides a summary's meaning. One from other code is worked out again.
const AUTHOR: u64 = {
    macro_rules! hash {
        ($($file:literal)*) => { 0 $(^ xxhash_rust::const_xxh3::xxh3_64(include_bytes!(concat!($file, ".rs"))))* };
    }
    xxhash_rust::const_xxh3::xxh3_64(env!("CARGO_PKG_VERSION").as_bytes())
        ^ hash!("summary" "analyzer" "calls" "clock" "distribution" "first_use" "kernels" "ranges" "report")
        ^ hash!("../../trace/src/event" "../../trace/src/launch")
        ^ hash!("findings/mod" "findings/habits" "findings/mappings" "findings/ordering" "findings/transfers")
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Part {
    pub first_event: u64,
    /// Earlier events that still hold at its start: open regions and ranges, blocks, and mappings with their counts then.
    /// Each is a place in [`LongTrace::lasting`].
    pub inherited: Vec<u32>,
}

/// Each event with its number.
#[derive(Default)]
struct InForce {
    /// By thread: regions, then ranges.
    open: Vec<[Vec<(u64, Event)>; 2]>,
    /// By device and address.
    blocks: FxHashMap<(usize, u64), (u64, Event)>,
    /// By device.
    mappings: Vec<Ranges<(u64, Event)>>,
}

impl InForce {
    fn add(&mut self, number: u64, event: &Event, device: usize) {
        let [regions, ranges] = slot(&mut self.open, event.thread.into());
        let mappings = slot(&mut self.mappings, device);
        match event.kind {
            EventKind::Begin => regions.push((number, *event)),
            EventKind::End => _ = regions.pop(),
            EventKind::RangeBegin { .. } => ranges.push((number, *event)),
            EventKind::RangeEnd => _ = ranges.pop(),
            EventKind::Allocate { address, .. } => _ = self.blocks.insert((device, address), (number, *event)),
            EventKind::Free { address, .. } => _ = self.blocks.remove(&(device, address)),
            EventKind::Map { action: MapAction::Create, host_address, bytes, .. } => {
                _ = mappings.insert(host_address, bytes, (number, *event))
            }
            EventKind::Map { action: MapAction::Delete, host_address, .. } => _ = mappings.remove_holding(host_address),
            EventKind::Map {
                action: MapAction::Retain | MapAction::Release,
                host_address,
                structured,
                dynamic,
                ..
            } => {
                if let Some((
                    _,
                    Event { kind: EventKind::Map { structured: own_structured, dynamic: own_dynamic, .. }, .. },
                )) = mappings.holding_mut(host_address)
                {
                    (*own_structured, *own_dynamic) = (structured, dynamic);
                }
            }
            _ => {}
        }
    }

    fn events(&self) -> Vec<&(u64, Event)> {
        let mappings = self.mappings.iter().flat_map(Ranges::values);
        let mut all = Vec::from_iter(self.open.iter().flatten().flatten().chain(self.blocks.values()).chain(mappings));
        all.sort_by_key(|(number, _)| *number);
        all
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Summary {
    analyzer: Analyzer,
    /// After the first.
    parts: Vec<Part>,
    lasting: Vec<Event>,
}

#[derive(Default)]
struct Summariser {
    summary: Summary,
    in_force: InForce,
    /// By an event's number: the place of its latest form among the lasting events.
    places: FxHashMap<u64, u32>,
    events: u64,
    part_events: u64,
    next_part: u64,
}

impl Summariser {
    fn add(&mut self, event: &Event, catalog: &Catalog) {
        if self.events == self.next_part {
            let lasting = &mut self.summary.lasting;
            let inherited = Vec::from_iter(self.in_force.events().into_iter().map(|(number, event)| {
                let place = self.places.entry(*number).or_insert(u32::MAX);
                if lasting.get(*place as usize) != Some(event) {
                    *place = lasting.len() as u32;
                    lasting.push(*event);
                }
                *place
            }));
            self.next_part += self.part_events.max(inherited.len() as u64 * LEAST_OWN_SHARE);
            self.summary.parts.push(Part { first_event: self.events, inherited });
        }
        self.summary.analyzer.add(event, catalog);
        self.in_force.add(self.events, event, catalog.device_of(event.queue));
        self.events += 1;
    }
}

fn summarise(reader: &mut Reader, part_events: u64) -> Summary {
    let mut summariser = Summariser { part_events, next_part: part_events, ..Summariser::default() };
    while let Some(event) = reader.next() {
        summariser.add(&event, reader.catalog());
    }
    summariser.summary
}

/// Compresses the trace at `path` in place, and summarises it if it has more than `part_events`. `amend` gets the
/// ending that the program wrote, if it wrote one, and the time of its last event.
pub fn pack(path: &Path, part_events: u64, amend: impl FnOnce(Option<Ending>, u64) -> Ending) -> Result<(), Error> {
    repack(path, part_events, &FxHashMap::default(), amend)
}

/// Gives each source file of the trace at `path` the path that `new_path` has for it, if any.
pub fn move_sources(path: &Path, mut new_path: impl FnMut(&SourceFile) -> Option<String>) -> Result<(), Error> {
    let mut reader = Reader::open(path)?;
    while reader.next().is_some() {}
    let catalog = reader.into_catalog();
    let moved = FxHashMap::from_iter(catalog.sources.iter().filter_map(|it| Some((it.path.clone(), new_path(it)?))));
    match catalog.ending.filter(|_| !moved.is_empty() && catalog.damage.is_none()) {
        Some(ending) => repack(path, PART_EVENTS, &moved, |_, _| ending),
        None => Ok(()),
    }
}

fn repack(
    path: &Path,
    part_events: u64,
    moved: &FxHashMap<String, String>,
    amend: impl FnOnce(Option<Ending>, u64) -> Ending,
) -> Result<(), Error> {
    let mut reader = Reader::open(path)?;
    let mut writer = Writer::packed(path, &reader.catalog().run)?;
    let (mut ending, mut last_ns, mut events) = (None, 0, 0);
    while let Some(mut record) = reader.next_record() {
        for file in record.files_mut() {
            moved.get(file).into_iter().for_each(|new| file.clone_from(new));
        }
        if let Record::Event(event) = &record {
            last_ns = last_ns.max(event.host.end).max(event.kind.device_span().map_or(0, |span| span.end));
            events += 1;
        }
        match record {
            Record::Ending(written) => ending = Some(written),
            other => writer.copy(&other)?,
        }
    }
    writer.ending(&amend(ending, last_ns))?;
    if events <= part_events {
        return writer.close();
    }
    let summary = summarise(&mut Reader::open(path)?, part_events);
    writer.close_indexed(&postcard::to_stdvec(&(AUTHOR, summary)).expect("all lengths are known"))
}

/// A trace with an index, whose events stay in the file.
pub struct LongTrace {
    pub reader: Reader,
    pub report: Report,
    pub parts: Vec<Part>,
    /// What parts inherit. Most of it is the same for all, so it is kept once.
    pub lasting: Vec<Event>,
}

impl LongTrace {
    pub fn open(path: &Path) -> Option<LongTrace> {
        let (mut reader, stored) = Reader::indexed(path)?;
        let own = postcard::take_from_bytes::<u64>(&stored).ok().filter(|(author, _)| *author == AUTHOR);
        let summary = own
            .and_then(|(_, rest)| postcard::from_bytes(rest).ok())
            .unwrap_or_else(|| summarise(&mut reader, PART_EVENTS));
        let report = summary.analyzer.report(reader.catalog()).named_after(path);
        let parts = [Part::default()].into_iter().chain(summary.parts).collect();
        Some(LongTrace { reader, report, parts, lasting: summary.lasting })
    }
}
