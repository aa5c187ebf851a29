//! Reads a trace in constant memory, up to any damage, and follows one that is still being written.

use crate::codec::{Field, Input, take_number};
use crate::contents::{self, Block};
use crate::format::{HEADER_BYTES, Layout, MAGIC, MAX_BLOCK_BYTES, tag};
use crate::*;
use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::Path;

const LIVE_READ_BYTES: usize = 256 << 10;

/// An iterator of events. The catalog grows as they are read, and is whole once the iterator has ended.
pub struct Reader {
    file: File,
    layout: Layout,
    /// Live: where `buffer` starts in the file. Packed: where the next block starts.
    offset: u64,
    buffer: Vec<u8>,
    cursor: usize,
    /// The start of the latest event.
    origin: u64,
    /// Events from the oldest one that awaits its device span, each with whether it does.
    held: VecDeque<(Event, bool)>,
    following: bool,
    catalog: Catalog,
    /// The file's index, if it has been read. The catalog is then whole already.
    blocks: Vec<Block>,
}

/// The tag, and where the payload lies, of the whole record at the start of `bytes`.
fn whole_record(bytes: &[u8]) -> Option<(u8, std::ops::Range<usize>)> {
    let (&tag, mut rest) = bytes.split_first().filter(|(tag, _)| **tag != 0)?;
    let length = usize::try_from(take_number(&mut rest)?).ok()?;
    let start = bytes.len() - rest.len();
    (length <= rest.len()).then(|| (tag, start..start + length))
}

impl Reader {
    pub fn open(path: &Path) -> Result<Reader, Error> {
        let read_error = |cause| Error::Read { path: path.to_owned(), cause };
        // Opening a pipe with no writer would wait for ever.
        if path.metadata().is_ok_and(|file| file.file_type().is_fifo()) {
            return Err(read_error(std::io::Error::other("it is a pipe; save the trace as a file first")));
        }
        let file = File::open(path).map_err(read_error)?;
        let mut header = [0; HEADER_BYTES];
        if file.read_at(&mut header, 0).map_err(read_error)? < HEADER_BYTES || &header[..8] != MAGIC {
            return Err(Error::NotATrace(path.to_owned()));
        }
        let layout = match (u16::from_le_bytes([header[8], header[9]]), header[10]) {
            (version, _) if version > FORMAT_VERSION => return Err(Error::TooNew { path: path.to_owned(), version }),
            (1.., 0) => Layout::Live,
            (1.., 1) => Layout::Packed,
            _ => return Err(Error::NotATrace(path.to_owned())),
        };
        let mut reader = Reader {
            file,
            layout,
            offset: HEADER_BYTES as u64,
            buffer: Vec::new(),
            cursor: 0,
            origin: 0,
            held: VecDeque::new(),
            following: false,
            catalog: Catalog::default(),
            blocks: Vec::new(),
        };
        match reader.next_record() {
            Some(Record::Run(_)) => Ok(reader),
            _ => Err(Error::Unreadable(path.to_owned())),
        }
    }

    /// For a program that is still running: after the iterator ends, it yields whatever has been written since.
    pub fn follow(path: &Path) -> Result<Reader, Error> {
        Ok(Reader { following: true, ..Reader::open(path)? })
    }

    /// With the whole catalog, read by way of the index, and the summary. `None` if those are missing or damaged.
    pub fn indexed(path: &Path) -> Option<(Reader, Vec<u8>)> {
        let mut reader = Reader::open(path).ok()?;
        reader.enter(Block { offset: contents::index_offset(&reader.file)?, ..Block::default() });
        let [Some((tag::INDEX, index)), Some((tag::SUMMARY, summary))] = [(); 2].map(|()| reader.next_payload()) else {
            return None;
        };
        let blocks: Vec<Block> = serde_json::from_slice(reader.buffer.get(index)?).ok()?;
        let summary = reader.buffer[summary].to_vec();
        for block in blocks.iter().filter(|block| block.defines) {
            reader.enter(*block);
            reader.refill_packed().ok()?;
            while reader.cursor < reader.buffer.len() {
                let (tag, payload) = reader.next_payload()?;
                if tag != tag::EVENT {
                    reader.decode(tag, payload).ok()?;
                }
            }
        }
        reader.enter(*blocks.first()?);
        Some((Reader { blocks, ..reader }, summary))
    }

    /// Makes an indexed reader yield this event next. Damage that it met elsewhere no longer stops it.
    pub fn seek(&mut self, event: u64) {
        let before = self.blocks.partition_point(|block| block.first_event <= event);
        let Some(&block) = self.blocks[..before].last() else { return };
        self.enter(block);
        self.take((event - block.first_event) as usize).for_each(drop);
    }

    fn enter(&mut self, block: Block) {
        self.buffer.clear();
        (self.offset, self.origin, self.cursor, self.catalog.damage) = (block.offset, block.origin, 0, None);
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn into_catalog(self) -> Catalog {
        self.catalog
    }

    /// The next record, if it is a finished event that is in the buffer. Nearly all are, so this way is kept short.
    #[inline(always)]
    fn plain_event(&mut self) -> Option<Event> {
        let [tag::EVENT, length @ ..0x80, rest @ ..] = &self.buffer[self.cursor..] else { return None };
        if !self.held.is_empty() || self.catalog.damage.is_some() {
            return None;
        }
        let bytes = rest.get(..usize::from(*length))?;
        let event = Event::take(&mut Input { bytes, origin: self.origin, catalog: &self.catalog })?;
        self.origin = event.host.start;
        self.cursor += 2 + usize::from(*length);
        Some(event)
    }

    /// Appends events until there are `most`, or until [`Reader::next_record`] is needed to go on. Faster than that is.
    pub fn read_events(&mut self, events: &mut Vec<Event>, most: usize) {
        while events.len() < most
            && let Some(event) = self.plain_event()
        {
            events.push(event);
        }
    }

    /// Like `next`, but also yields the other records, after adding them to the catalog.
    pub fn next_record(&mut self) -> Option<Record> {
        loop {
            if let Some(&(event, false)) = self.held.front() {
                self.held.pop_front();
                return Some(Record::Event(event));
            }
            let Some((tag, payload)) = self.next_payload() else {
                let may_grow = self.following && self.catalog.ending.is_none();
                // Work that never finished keeps the empty span that it was written with.
                return if may_grow { None } else { self.held.pop_front().map(|(event, _)| Record::Event(event)) };
            };
            match self.decode(tag, payload) {
                Ok(Some(record)) => return Some(record),
                Ok(None) => {}
                Err(()) => self.catalog.damage = Some("a record cannot be read".into()),
            }
        }
    }

    fn decode(&mut self, tag: u8, payload: std::ops::Range<usize>) -> Result<Option<Record>, ()> {
        fn json<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, ()> {
            serde_json::from_slice(bytes).map_err(drop)
        }
        let bytes = &self.buffer[payload];
        let input = &mut Input { bytes, origin: self.origin, catalog: &self.catalog };
        let record = match tag {
            tag::EVENT | tag::PENDING_EVENT => {
                let event = Event::take(input).ok_or(())?;
                self.origin = event.host.start;
                if tag == tag::EVENT && self.held.is_empty() {
                    return Ok(Some(Record::Event(event)));
                }
                self.held.push_back((event, tag == tag::PENDING_EVENT));
                return Ok(None);
            }
            tag::COMPLETION => {
                let (distance, span) = u64::take(input).zip(Span::take(input)).ok_or(())?;
                let index = self.held.len().checked_sub(distance as usize).ok_or(())?;
                let (event, pending) = self.held.get_mut(index).ok_or(())?;
                *event.kind.device_span_mut().ok_or(())? = span;
                *pending = false;
                return Ok(None);
            }
            tag::INDEX | tag::SUMMARY => return Ok(None),
            _ if !self.blocks.is_empty() => return Ok(None),
            tag::RUN => Record::Run(json(bytes)?),
            tag::SOURCE => Record::Source(json(bytes)?),
            tag::SITE => Record::Site(json(bytes)?),
            tag::NAME => Record::Name(json(bytes)?),
            tag::RENAME => json(bytes).map(|(id, name)| Record::Rename(id, name))?,
            tag::LINES => Record::Lines(json(bytes)?),
            tag::QUEUE => Record::Queue(json(bytes)?),
            tag::DEVICE_QUEUE => Record::DeviceQueue(json(bytes)?),
            tag::LAUNCH => Record::Launch(json(bytes)?),
            tag::STACK => match json::<Stack>(bytes)? {
                stack if stack.caller.0 as usize <= self.catalog.stacks.len() => Record::Stack(stack),
                _ => return Err(()),
            },
            tag::FINDING => Record::Finding(json(bytes)?),
            tag::ENDING => Record::Ending(json(bytes)?),
            _ => return Err(()),
        };
        self.catalog.add(record.clone());
        Ok(Some(record))
    }

    fn next_payload(&mut self) -> Option<(u8, std::ops::Range<usize>)> {
        while self.catalog.damage.is_none() {
            if let Some((tag, payload)) = whole_record(&self.buffer[self.cursor..]) {
                let payload = self.cursor + payload.start..self.cursor + payload.end;
                self.cursor = payload.end;
                return Some((tag, payload));
            }
            let refilled = match self.layout {
                Layout::Live => self.refill_live(),
                Layout::Packed => self.refill_packed(),
            };
            match refilled {
                Ok(true) => {}
                Ok(false) => break,
                Err(damage) => self.catalog.damage = Some(damage),
            }
        }
        None
    }

    fn refill_live(&mut self) -> Result<bool, String> {
        self.offset += std::mem::take(&mut self.cursor) as u64;
        let mut wanted = LIVE_READ_BYTES;
        loop {
            self.buffer.resize(wanted, 0);
            let read = self.file.read_at(&mut self.buffer, self.offset).map_err(|error| error.to_string())?;
            self.buffer.truncate(read);
            match self.buffer.first() {
                None | Some(0) => return Ok(false),
                _ if whole_record(&self.buffer).is_some() => return Ok(true),
                _ if read < wanted || wanted >= MAX_BLOCK_BYTES => return Err("the file is cut short".into()),
                _ => wanted *= 4,
            }
        }
    }

    fn refill_packed(&mut self) -> Result<bool, String> {
        let damaged = || format!("the block at byte {} is damaged", self.offset);
        let cut = || format!("the file is cut short after byte {}", self.offset);
        if self.cursor < self.buffer.len() {
            return Err(damaged());
        }
        let mut length = [0; 4];
        match self.file.read_at(&mut length, self.offset).map_err(|error| error.to_string())? {
            0 => return Ok(false),
            4 => {}
            _ => return Err(cut()),
        }
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_BLOCK_BYTES {
            return Err(damaged());
        }
        let mut frame = vec![0; length];
        self.file.read_exact_at(&mut frame, self.offset + 4).map_err(|_| cut())?;
        let size = zstd::zstd_safe::get_frame_content_size(&frame).ok().flatten();
        let size = size.filter(|&size| size <= MAX_BLOCK_BYTES as u64).ok_or_else(damaged)?;
        self.buffer = zstd::bulk::decompress(&frame, size as usize).map_err(|_| damaged())?;
        self.cursor = 0;
        self.offset += 4 + length as u64;
        Ok(true)
    }
}

impl Iterator for Reader {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.plain_event() {
                return Some(event);
            }
            if let Record::Event(event) = self.next_record()? {
                return Some(event);
            }
        }
    }
}
