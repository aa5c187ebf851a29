//! Writes a trace in constant memory. An existing file is replaced only by one that opens.

use crate::codec::{Field, Output, ROOM, put_number};
use crate::contents::{self, Block};
use crate::format::{HEADER_BYTES, Layout, MAX_BLOCK_BYTES, header, tag};
use crate::live_file::LiveFile;
use crate::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Small, because damage loses the block that it falls in.
const BLOCK_BYTES: usize = 128 << 10;
const REMEMBERED_LAUNCHES: usize = 4096;

enum Sink {
    Live(LiveFile),
    Packed { file: NamedTempFile, block: Vec<u8>, block_limit: usize, compressor: zstd::bulk::Compressor<'static> },
}

pub struct Writer {
    path: PathBuf,
    sink: Sink,
    /// The start of the latest event.
    origin: u64,
    events: u64,
    sites: u32,
    queues: u16,
    stacks: u32,
    names: FxHashMap<String, NameId>,
    name_count: u32,
    recent_launches: FxHashMap<LaunchDetail, LaunchId>,
    launch_count: u32,
    /// Of a packed trace: those written, and the one being filled.
    blocks: Vec<Block>,
    block: Block,
}

fn write_error(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Write { path: path.to_owned(), cause }
}

fn record(tag: u8, payload: &[u8]) -> Vec<u8> {
    let mut length = [0; 10];
    let used = put_number(payload.len() as u64, &mut length);
    [&[tag], &length[..used], payload].concat()
}

fn json_record(tag: u8, value: &impl Serialize) -> Vec<u8> {
    record(tag, &serde_json::to_vec(value).expect("records have string keys"))
}

/// A source file's record, made before the run is timed: a large file takes a millisecond.
pub struct EncodedSource(Vec<u8>);

impl From<&SourceFile> for EncodedSource {
    fn from(source: &SourceFile) -> Self {
        EncodedSource(json_record(tag::SOURCE, source))
    }
}

impl Writer {
    /// For a running program: each record is in the file at once, and stays if the process is killed.
    pub fn live(path: &Path, run: &RunInfo) -> Result<Writer, Error> {
        let temporary = temporary_beside(path, FileKind::TRACE).map_err(write_error(path))?;
        let mut file = temporary.as_file().try_clone().and_then(LiveFile::new).map_err(write_error(path))?;
        file.append(&header(Layout::Live)).map_err(write_error(path))?;
        let writer = Writer::start(path, Sink::Live(file), run)?;
        temporary.persist(path).map_err(|failure| write_error(path)(failure.error))?;
        Ok(writer)
    }

    /// Compressed. Nothing appears at `path` until [`Writer::close`].
    pub fn packed(path: &Path, run: &RunInfo) -> Result<Writer, Error> {
        let open = || {
            let mut file = temporary_beside(path, FileKind::TRACE)?;
            file.write_all(&header(Layout::Packed))?;
            let mut compressor = zstd::bulk::Compressor::new(3)?;
            compressor.include_checksum(true)?;
            Ok(Sink::Packed { file, block: Vec::new(), block_limit: 1 << 10, compressor })
        };
        Writer::start(path, open().map_err(write_error(path))?, run)
    }

    fn start(path: &Path, sink: Sink, run: &RunInfo) -> Result<Writer, Error> {
        let mut writer = Writer {
            path: path.to_owned(),
            sink,
            origin: 0,
            events: 0,
            sites: 0,
            queues: 0,
            stacks: 0,
            names: FxHashMap::default(),
            name_count: 0,
            recent_launches: FxHashMap::default(),
            launch_count: 0,
            blocks: Vec::new(),
            block: Block { offset: HEADER_BYTES as u64, ..Block::default() },
        };
        writer.json(tag::RUN, run)?;
        writer.flush_block().map_err(write_error(path))?;
        Ok(writer)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn source(&mut self, source: &SourceFile) -> Result<(), Error> {
        self.json(tag::SOURCE, source)
    }

    pub fn encoded_source(&mut self, source: &EncodedSource) -> Result<(), Error> {
        self.append(&source.0)
    }

    pub fn site(&mut self, site: &Site) -> Result<SiteId, Error> {
        self.json(tag::SITE, site)?;
        self.sites += 1;
        Ok(SiteId(self.sites - 1))
    }

    /// The same id for the same name.
    pub fn name(&mut self, name: &str) -> Result<NameId, Error> {
        match self.names.get(name) {
            Some(&id) => Ok(id),
            None => self.new_name(name),
        }
    }

    /// An id of its own, whatever others are spelled alike.
    pub fn new_name(&mut self, name: &str) -> Result<NameId, Error> {
        self.json(tag::NAME, &name)?;
        self.names.entry(name.to_owned()).or_insert(NameId(self.name_count));
        self.name_count += 1;
        Ok(NameId(self.name_count - 1))
    }

    /// Defines the next queue after [`QueueId::SYNC`].
    pub fn queue(&mut self, name: &str) -> Result<QueueId, Error> {
        self.next_queue(tag::QUEUE, &name)
    }

    /// The same, on another device than the first.
    pub fn device_queue(&mut self, queue: &DeviceQueue) -> Result<QueueId, Error> {
        self.next_queue(tag::DEVICE_QUEUE, queue)
    }

    fn next_queue(&mut self, tag: u8, queue: &impl Serialize) -> Result<QueueId, Error> {
        let too_many = || write_error(&self.path)(io::Error::other("a trace holds at most 65,535 queues"));
        self.queues = self.queues.checked_add(1).ok_or_else(too_many)?;
        self.json(tag, queue)?;
        Ok(QueueId(self.queues))
    }

    pub fn stack(&mut self, stack: &Stack) -> Result<StackId, Error> {
        self.json(tag::STACK, stack)?;
        self.stacks += 1;
        Ok(StackId(self.stacks))
    }

    /// The id of an equal, recent launch if there is one.
    pub fn launch(&mut self, detail: &LaunchDetail) -> Result<LaunchId, Error> {
        match self.recent_launches.get(detail) {
            Some(&id) => Ok(id),
            None => self.new_launch(detail),
        }
    }

    fn new_launch(&mut self, detail: &LaunchDetail) -> Result<LaunchId, Error> {
        self.json(tag::LAUNCH, detail)?;
        if self.recent_launches.len() == REMEMBERED_LAUNCHES {
            self.recent_launches.clear();
        }
        self.recent_launches.insert(detail.clone(), LaunchId(self.launch_count));
        self.launch_count += 1;
        Ok(LaunchId(self.launch_count - 1))
    }

    /// The index that the next event will have.
    pub fn event_count(&self) -> u64 {
        self.events
    }

    pub fn event(&mut self, event: &Event) -> Result<(), Error> {
        self.tagged_event(tag::EVENT, event)
    }

    /// For device work that has not finished. Returns the index to give [`Writer::complete`].
    pub fn pending_event(&mut self, event: &Event) -> Result<u64, Error> {
        self.tagged_event(tag::PENDING_EVENT, event)?;
        // Time costs nothing while the device works.
        if let Sink::Live(file) = &mut self.sink {
            file.warm();
        }
        Ok(self.events - 1)
    }

    pub fn complete(&mut self, index: u64, device: Span) -> Result<(), Error> {
        let distance = self.events - index;
        self.compact(tag::COMPLETION, |output| {
            distance.put(output);
            device.put(output);
        })
    }

    pub fn finding(&mut self, finding: &Finding) -> Result<(), Error> {
        self.json(tag::FINDING, finding)
    }

    pub fn rename(&mut self, id: NameId, name: &str) -> Result<(), Error> {
        self.json(tag::RENAME, &(id, name))
    }

    pub fn lines(&mut self, lines: &Lines) -> Result<(), Error> {
        self.json(tag::LINES, lines)
    }

    pub fn ending(&mut self, ending: &Ending) -> Result<(), Error> {
        self.json(tag::ENDING, ending)
    }

    /// Copies a record from another trace, keeping every id as it was there.
    pub fn copy(&mut self, record: &Record) -> Result<(), Error> {
        match record {
            Record::Run(run) => self.json(tag::RUN, run),
            Record::Source(source) => self.source(source),
            Record::Site(site) => self.site(site).map(drop),
            Record::Name(name) => self.new_name(name).map(drop),
            Record::Rename(id, name) => self.rename(*id, name),
            Record::Lines(lines) => self.lines(lines),
            Record::Queue(name) => self.queue(name).map(drop),
            Record::DeviceQueue(queue) => self.device_queue(queue).map(drop),
            Record::Launch(detail) => self.new_launch(detail).map(drop),
            Record::Stack(stack) => self.stack(stack).map(drop),
            Record::Event(event) => self.event(event),
            Record::Finding(finding) => self.finding(finding),
            Record::Ending(ending) => self.ending(ending),
        }
    }

    /// Ends a packed trace with its index, and with what [`Reader::indexed`] will hand back. No event may be pending.
    pub fn close_indexed(mut self, summary: &[u8]) -> Result<(), Error> {
        self.flush_block().map_err(write_error(&self.path))?;
        let offset = self.block.offset;
        let mut footer = json_record(tag::INDEX, &self.blocks);
        // A reader can make its own.
        footer.extend(record(tag::SUMMARY, if summary.len() < MAX_BLOCK_BYTES / 2 { summary } else { &[] }));
        self.append(&footer)?;
        self.flush_block().map_err(write_error(&self.path))?;
        if let Sink::Packed { file, .. } = &mut self.sink {
            file.write_all(&contents::trailer(offset)).map_err(write_error(&self.path))?;
        }
        self.close()
    }

    pub fn close(mut self) -> Result<(), Error> {
        let flushed = self.flush_block();
        flushed
            .and_then(|()| match self.sink {
                Sink::Live(file) => file.close(),
                Sink::Packed { file, .. } => file.persist(&self.path).map(drop).map_err(|failure| failure.error),
            })
            .map_err(write_error(&self.path))
    }

    fn tagged_event(&mut self, tag: u8, event: &Event) -> Result<(), Error> {
        self.events += 1;
        self.compact(tag, |output| event.put(output))
    }

    #[inline(always)]
    fn compact(&mut self, tag: u8, fill: impl FnOnce(&mut Output)) -> Result<(), Error> {
        let mut spare = None;
        let room = match &mut self.sink {
            Sink::Live(file) => file.room(),
            Sink::Packed { .. } => None,
        };
        let mut output = Output::new(room.unwrap_or_else(|| spare.insert([0; ROOM])), self.origin);
        fill(&mut output);
        self.origin = output.origin;
        let length = output.finish();
        match (&mut spare, &mut self.sink) {
            (Some(record), _) => {
                record[0] = tag;
                return self.append(&record[..length]);
            }
            (None, Sink::Live(file)) => file.publish(tag, length),
            (None, Sink::Packed { .. }) => unreachable!("only a live file lends room"),
        }
        Ok(())
    }

    fn json(&mut self, tag: u8, value: &impl Serialize) -> Result<(), Error> {
        self.append(&json_record(tag, value))
    }

    fn append(&mut self, record: &[u8]) -> Result<(), Error> {
        match &mut self.sink {
            Sink::Live(file) => file.append(record),
            Sink::Packed { block, block_limit, .. } => {
                block.extend_from_slice(record);
                self.block.defines |= record[0] != tag::EVENT;
                if block.len() < *block_limit { Ok(()) } else { self.flush_block() }
            }
        }
        .map_err(write_error(&self.path))
    }

    fn flush_block(&mut self) -> io::Result<()> {
        if let Sink::Packed { file, block, block_limit, compressor } = &mut self.sink
            && !block.is_empty()
        {
            let frame = compressor.compress(block)?;
            let file = file.as_file_mut();
            file.write_all(&(frame.len() as u32).to_le_bytes())?;
            file.write_all(&frame)?;
            block.clear();
            let offset = self.block.offset + 4 + frame.len() as u64;
            let next = Block { offset, first_event: self.events, origin: self.origin, defines: false };
            self.blocks.push(std::mem::replace(&mut self.block, next));
            // Blocks start small and grow, so that a short trace that is cut still has its first part.
            *block_limit = (*block_limit + *block_limit / 2).min(BLOCK_BYTES);
        }
        Ok(())
    }
}
