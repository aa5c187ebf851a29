//! Trace files as a whole: what is written reads back, and no damage does more than end the reading early.
//!
//! The cases are seeded. To fuzz for longer, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

mod arbitrary;

use accscope_trace::*;
use arbitrary::{definitions, events, records};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::path::Path;

fn bytes_of(records: &[Record], live: bool) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace");
    let mut writer = if live { Writer::live } else { Writer::packed }(&path, &RunInfo::default()).unwrap();
    records.iter().for_each(|record| writer.copy(record).unwrap());
    writer.close().unwrap();
    std::fs::read(path).unwrap()
}

fn read_file(path: &Path) -> Result<(Vec<Record>, Catalog), Error> {
    let mut reader = Reader::open(path)?;
    Ok((std::iter::from_fn(|| reader.next_record()).collect(), reader.into_catalog()))
}

fn read(bytes: &[u8]) -> Result<(Vec<Record>, Catalog), Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_file(file.path())
}

fn seeded() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { config.cases } else { 16 };
    let rng_seed = if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed };
    ProptestConfig { cases, rng_seed, ..config }
}

/// Replaces some bytes at a place with others.
type Edit = (Index, usize, Vec<u8>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let byte = prop_oneof![any::<u8>(), 0..12u8, Just(0xFF), Just(0x80), Just(b'9'), Just(b'[')];
    let overwrite = (any::<Index>(), Just(1), prop::collection::vec(byte.clone(), 1));
    let splice = (any::<Index>(), 0..12usize, prop::collection::vec(byte, 0..12));
    prop::collection::vec(prop_oneof![3 => overwrite, 1 => splice], 1..4)
}

fn edited(bytes: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for (place, removed, inserted) in edits {
        let start = place.index(bytes.len());
        bytes.splice(start..(start + removed).min(bytes.len()), inserted.iter().copied());
    }
    bytes
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn records_read_back(written in records(), live: bool) {
        let (records, catalog) = read(&bytes_of(&written, live)).unwrap();
        prop_assert_eq!(records, written);
        prop_assert!(catalog.is_complete());
    }

    #[test]
    fn device_times_may_come_late_and_packing_keeps_them(events in events(), delay in 0..20usize) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace");
        let mut writer = Writer::live(&path, &RunInfo::default()).unwrap();
        definitions().iter().chain(&arbitrary::stacks()).for_each(|record| writer.copy(record).unwrap());
        let mut pending = Vec::new();
        for mut event in events.iter().copied() {
            match event.kind.device_span_mut().map(std::mem::take) {
                Some(span) => pending.push((writer.pending_event(&event).unwrap(), span)),
                None => writer.event(&event).unwrap(),
            }
            // Out of order, as work on several queues finishes.
            if pending.len() > delay {
                let (index, span) = pending.swap_remove(delay / 2);
                writer.complete(index, span).unwrap();
            }
        }
        pending.into_iter().for_each(|(index, span)| writer.complete(index, span).unwrap());
        // Never closed, as when the program is killed.
        prop_assert_eq!(&Trace::open(&path).unwrap().events, &events);
        let mut reader = Reader::open(&path).unwrap();
        let mut writer = Writer::packed(&path, &reader.catalog().run).unwrap();
        std::iter::from_fn(|| reader.next_record()).for_each(|record| writer.copy(&record).unwrap());
        writer.close_indexed(b"totals").unwrap();
        let packed = Trace::open(&path).unwrap();
        prop_assert_eq!((&packed.events, packed.catalog.damage), (&events, None));
        let (mut indexed, summary) = Reader::indexed(&path).unwrap();
        prop_assert_eq!((&summary[..], &indexed.catalog().names), (&b"totals"[..], &packed.catalog.names));
        for first in [events.len(), 0, events.len() / 2] {
            indexed.seek(first as u64);
            prop_assert_eq!(&Vec::from_iter(&mut indexed)[..], &events[first..]);
        }
    }

    #[test]
    fn a_cut_file_gives_its_first_records_and_is_not_complete(written in records(), live: bool, cuts: [Index; 8]) {
        let bytes = bytes_of(&written, live);
        for cut in cuts.map(|cut| cut.index(bytes.len())) {
            match read(&bytes[..cut]) {
                Ok((records, catalog)) => prop_assert!(written.starts_with(&records) && !catalog.is_complete()),
                Err(Error::NotATrace(_)) => prop_assert!(cut < 12),
                Err(error) => prop_assert!(cut < bytes_of(&[], live).len() && matches!(error, Error::Unreadable(_))),
            }
        }
    }

    #[test]
    fn damage_to_a_packed_file_is_never_read_as_data(written in records(), damages in prop::collection::vec(edits(), 16)) {
        let bytes = bytes_of(&written, false);
        for (records, catalog) in damages.iter().flat_map(|edits| read(&edited(&bytes, edits))) {
            prop_assert!(written.starts_with(&records));
            prop_assert!(records.len() == written.len() || !catalog.is_complete());
        }
    }

    /// A live file has no checksums, so here the damage reaches every decoder.
    #[test]
    fn whatever_is_read_from_a_damaged_file_can_be_looked_up(written in records(), damages in prop::collection::vec(edits(), 32)) {
        let bytes = bytes_of(&written, true);
        for (records, catalog) in damages.iter().flat_map(|edits| read(&edited(&bytes, edits))) {
            for record in records {
                let Record::Event(event) = record else { continue };
                prop_assert!((event.site.0 as usize) < catalog.sites.len());
                prop_assert!(usize::from(event.queue.0) <= catalog.queues.len());
                prop_assert!(event.stack.0 as usize <= catalog.stacks.len());
                match event.kind {
                    EventKind::Launch { detail, .. } => prop_assert!((detail.0 as usize) < catalog.launches.len()),
                    EventKind::Transfer { variable, .. } => prop_assert!((variable.0 as usize) < catalog.names.len()),
                    _ => {}
                }
            }
        }
    }
}

#[test]
fn a_cut_file_says_so_and_keeps_most_of_what_is_left() {
    let event = |at: u64| Event { host: Span::instant(at.pow(3)), ..arbitrary::one_of_each()[0] };
    let written: Vec<_> = definitions().into_iter().chain((0..20_000).map(event).map(Record::Event)).collect();
    let bytes = bytes_of(&written, false);
    let (records, catalog) = read(&bytes[..bytes.len() * 9 / 10]).unwrap();
    assert!(catalog.damage.unwrap().contains("cut short"));
    assert!(records.len() > written.len() / 2, "{}", records.len());
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let mut bytes = bytes_of(&[], false);
    bytes[8..10].copy_from_slice(&(FORMAT_VERSION + 1).to_le_bytes());
    let message = read(&bytes).unwrap_err().to_string();
    assert!(message.contains(&format!("has trace format {}, from a newer accscope", FORMAT_VERSION + 1)), "{message}");
}

/// The samples are never written again: they stand for the traces that users have kept.
#[test]
fn the_samples_of_each_format_still_read() {
    for (format, stacks, stack) in [(1, Vec::new(), StackId::UNKNOWN), (2, arbitrary::stacks(), StackId(2))] {
        let events = arbitrary::one_of_each().into_iter().map(|event| Record::Event(Event { stack, ..event }));
        let expected = [definitions(), stacks, events.collect(), arbitrary::closing()].concat();
        for layout in ["live", "packed"] {
            let name = format!("tests/samples/format-{format}-{layout}.acctrace");
            assert_eq!(read_file(&Path::new(env!("CARGO_MANIFEST_DIR")).join(&name)).unwrap().0, expected, "{name}");
        }
    }
}
