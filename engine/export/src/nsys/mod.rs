//! SQLite in the layout of `nsys export`.
//!
//! An event's number in its trace is the `correlationId` of all its rows. A range has the numbers of its first and
//! last events in `rangeId` and `int64Value`, so that nesting survives where modelled times are equal. Its
//! `uint32Value` is the host time that entering it took.
//!
//! It has the layout of schema 3.24.8. The rows of one operation share a `correlationId`.
//!
//! | In the trace | Tables |
//! |---|---|
//! | Region | an NVTX range such as `parallel loop@jacobi.c:12` in the domain `accscope`; `Compute Construct`, `Update`, `Enter Data` or `Exit Data` |
//! | Launch | `KERNEL`, `Enqueue Launch`, `cudaLaunchKernel` |
//! | Transfer | `MEMCPY` or `MEMSET`; `Enqueue Upload` or `Enqueue Download` with the variable and its bytes; `cudaMemcpyAsync` or `cudaMemsetAsync` |
//! | Wait | `SYNCHRONIZATION`, `Wait`, `cudaStreamSynchronize` or `cudaDeviceSynchronize` |
//! | Allocation | `CUDA_GPU_MEMORY_USAGE_EVENTS`, `Alloc` or `Free` (not for scratch), `cudaMalloc` or `cudaFree`; their `Async` forms when the pool served it |
//! | Device heap and scratch | NVTX marks at the launch, such as `device heap peak bytes`, with the value in `uint64Value` |
//! | The program's NVTX ranges | `NVTX_EVENTS`, in the default domain |
//!
//! The API rows carry the names of the equivalent CUDA runtime calls, because `nsys analyze` knows only those. The
//! runtime's own copies, such as attached pointers, are the kind `accscope-internal`, so Nsight's byte totals are the
//! program's data. A range spans its region on the host; the report's `time` is the region's own cost, so the two differ
//! for data regions and async work. No stock report shows the heap:
//!
//! ```text
//! sqlite3 app.sqlite "SELECT max(uint64Value) FROM NVTX_EVENTS JOIN StringIds ON id = textId
//!                     WHERE value = 'device heap peak bytes'"
//! ```

pub mod codes;
mod rows;

use crate::labels;
use crate::timeline::{Item, Process, Sink};
use accscope_trace::{Catalog, Event, QueueId};
use codes::{MACHINE, meta, nvtx};
use rows::{Ids, Rows, Strings};
use rusqlite::{Connection, params};
use std::collections::BTreeSet;
use std::io;
use std::path::Path;

pub struct Database {
    connection: Connection,
    strings: Strings,
    /// Of the process being written.
    threads: BTreeSet<u16>,
    end_ns: u64,
    started_unix_ns: Option<u64>,
    heap_bytes: u64,
    is_modelled: bool,
    unknown: BTreeSet<String>,
    abnormal: Option<String>,
}

impl Database {
    pub fn create(path: &Path) -> rusqlite::Result<Database> {
        let connection = Connection::open(path)?;
        // The file is a temporary one until it is whole, so it needs no journal.
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;")?;
        connection.set_prepared_statement_cache_capacity(32);
        connection.execute_batch(include_str!("schema.sql"))?;
        Ok(Database {
            connection,
            strings: Strings::default(),
            threads: BTreeSet::new(),
            end_ns: 0,
            started_unix_ns: None,
            heap_bytes: 0,
            is_modelled: false,
            unknown: BTreeSet::new(),
            abnormal: None,
        })
    }

    fn describe_process(&mut self, process: &Process, catalog: &Catalog) -> rusqlite::Result<()> {
        let (database, run, ids) = (&self.connection, &process.run, Ids::of(process));
        let known = |value: u64| (value > 0).then_some(value as i64);
        let multiprocessors = known(run.multiprocessors.into());
        database.execute("INSERT INTO PROCESSES VALUES (?, ?, ?)", params![ids.process, process.id, process.name])?;
        for ids in (0..catalog.device_count()).map(|device| ids.on_device(device)) {
            database.execute(
                "INSERT INTO TARGET_INFO_GPU (vmId, id, cuDevice, name, totalMemory, smCount, threadsPerWarp)
             VALUES (?1, ?2, ?2, ?3, ?4, ?5, 32)",
                params![MACHINE, ids.device, labels::device(run), known(run.memory_bytes), multiprocessors],
            )?;
            database.execute(
                "INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (?1, ?1, ?2, NULL, ?3)",
                params![ids.device, process.id, multiprocessors],
            )?;
        }
        for queue in (0..=catalog.queues.len()).map(|queue| QueueId(queue as u16)) {
            let stream = Ids::stream(queue);
            database.execute(
                "INSERT INTO TARGET_INFO_CUDA_STREAM VALUES (?, 0, 1, ?, 1, 0, 2)",
                params![stream, process.id],
            )?;
            database.execute(
                "INSERT INTO ACCSCOPE_QUEUES VALUES (?, ?, ?)",
                params![ids.process, stream, catalog.queue_name(queue)],
            )?;
        }
        for thread in std::mem::take(&mut self.threads) {
            let name = self.strings.id(database, &format!("{} thread {thread}", process.name))?;
            database.execute("INSERT INTO ThreadNames VALUES (?, 0, ?)", [name, ids.thread(thread)])?;
        }
        database.execute(
            "INSERT INTO NVTX_EVENTS (start, eventType, text, globalTid, domainId) VALUES (0, ?, ?, ?, ?)",
            params![nvtx::DOMAIN_CREATE, meta::OUR_PRODUCT, ids.thread(0), nvtx::OUR_DOMAIN],
        )?;
        Ok(())
    }

    fn describe_session(self) -> rusqlite::Result<()> {
        let database = &self.connection;
        database.execute("INSERT INTO ANALYSIS_DETAILS VALUES (?1, ?2, 0, ?2)", [MACHINE, self.end_ns as i64])?;
        database.execute(
            "INSERT INTO TARGET_INFO_SESSION_START_TIME
             SELECT ?1, utc, utc, 0 FROM (SELECT strftime('%Y-%m-%dT%H:%M:%S', ?1 / 1000000000, 'unixepoch') AS utc)",
            [self.started_unix_ns.unwrap_or(0) as i64],
        )?;
        let (unknown, heap_bytes) = (Vec::from_iter(self.unknown).join(","), self.heap_bytes.to_string());
        let facts = [
            (meta::PRODUCT, meta::OUR_PRODUCT),
            ("EXPORT_PRODUCT_VERSION", env!("CARGO_PKG_VERSION")),
            (meta::SCHEMA_VERSION, "3.24.8"),
            ("EXPORT_SCHEMA_VERSION_MAJOR", "3"),
            ("EXPORT_SCHEMA_VERSION_MINOR", "24"),
            ("EXPORT_SCHEMA_VERSION_MICRO", "8"),
            (meta::UNKNOWN, &unknown),
            (meta::MODELLED, if self.is_modelled { "true" } else { "false" }),
            (meta::HEAP_BYTES, &heap_bytes),
        ];
        for fact in facts.into_iter().chain(self.abnormal.as_deref().map(|reason| (meta::ABNORMAL, reason))) {
            database.execute("INSERT INTO META_DATA_EXPORT VALUES (?, ?)", fact)?;
        }
        database.execute_batch("COMMIT")?;
        self.connection.close().map_err(|(_, error)| error)
    }
}

impl Sink for Database {
    fn begin_process(&mut self, process: &Process) -> io::Result<()> {
        let run = &process.run;
        self.started_unix_ns = Some(self.started_unix_ns.unwrap_or(u64::MAX).min(run.started_unix_ns));
        self.heap_bytes = self.heap_bytes.max(run.heap_bytes);
        self.is_modelled |= run.is_modelled();
        self.unknown.extend(run.unknown.iter().cloned());
        Ok(())
    }

    fn item(&mut self, process: &Process, catalog: &Catalog, item: Item) -> io::Result<()> {
        self.threads.insert(match item {
            Item::Region { scope, .. } | Item::Range { scope, .. } => scope.thread,
            Item::Operation { event, .. } => event.thread,
        });
        let ids = Ids::of(process).on_device(match item {
            Item::Region { queue, .. } | Item::Operation { event: Event { queue, .. }, .. } => catalog.device_of(queue),
            Item::Range { .. } => 0,
        });
        let mut rows = Rows { database: &self.connection, strings: &mut self.strings, catalog, ids };
        rows.item(item).map_err(io::Error::other)
    }

    fn end_process(&mut self, process: &Process, catalog: &Catalog, end_ns: u64) -> io::Result<()> {
        self.end_ns = self.end_ns.max(end_ns);
        if !catalog.is_complete() {
            let reason = catalog.ending.as_ref().and_then(|ending| ending.abnormal.clone());
            self.abnormal = reason.or_else(|| Some("left a trace that stops early".into()));
        }
        self.describe_process(process, catalog).map_err(io::Error::other)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.describe_session().map_err(io::Error::other)
    }
}
