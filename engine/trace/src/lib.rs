//! The event model and the trace file. Both devices, and the importer, write the same events.
//!
//! ```
//! use accscope_trace::{Event, EventKind, QueueId, RunInfo, Site, Span, StackId, Trace, Writer};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("example.acctrace");
//! let mut writer = Writer::packed(&path, &RunInfo::default())?;
//! let site = writer.site(&Site { file: "a.c".into(), line: 3, construct: "wait".into(), ..Site::default() })?;
//! let kind = EventKind::Wait { all: true, implicit: false };
//! writer.event(&Event { host: Span::new(10, 25), site, thread: 0, queue: QueueId::SYNC, stack: StackId::UNKNOWN, kind })?;
//! writer.close()?;
//!
//! let trace = Trace::open(&path)?;
//! assert_eq!(trace.catalog.site(trace.events[0].site).line, 3);
//! assert_eq!(trace.events[0].host.duration(), 15);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalog;
mod codec;
mod contents;
mod device;
mod event;
mod finding;
mod format;
mod launch;
mod lines;
#[expect(unsafe_code)]
mod live_file;
mod reader;
mod replace;
mod roster;
mod run;
mod site;
mod stack;
pub mod units;
mod writer;

pub use catalog::{Catalog, Trace};
pub use device::DeviceQueue;
pub use event::*;
pub use finding::*;
pub use format::{Error, FORMAT_VERSION, Record};
pub use launch::*;
pub use lines::*;
pub use reader::Reader;
pub use replace::{FileKind, replace_file, start_of, temporary_beside};
pub use roster::{Enrolled, Roster, of_rank};
pub use run::*;
pub use site::*;
pub use stack::*;
pub use writer::{EncodedSource, Writer};
