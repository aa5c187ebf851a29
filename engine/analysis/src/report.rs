//! What one run did, as data.

use crate::totals::grow;
use crate::{Analyzer, CallPath, Distribution, Kernel};
use accscope_trace::{
    DeviceKind, Ending, Error, Finding, Reader, RunInfo, Schedule, Severity, Site, SiteId, SourceFile, Trace,
};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A region counts its own events only: a `data` region leaves out the regions inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// The program's data, without the runtime's own bytes.
    pub h2d_bytes: u64,
    pub d2h_bytes: u64,
    pub launches: u64,
    pub syncs: u64,
    pub kernel_ns: u64,
    pub device_mallocs: u64,
    pub heap_peak_bytes: u64,
    pub scratch_peak_bytes: u64,
    /// Device work, and the host's overhead around it. Waiting for work is charged to the work.
    pub time_ns: u64,
    pub uploads: u64,
    pub downloads: u64,
    pub upload_ns: u64,
    pub download_ns: u64,
    /// Copies and fills within the device, and the runtime's own transfers.
    pub copy_ns: u64,
    /// How long the host was blocked. It overlaps the device times.
    pub wait_ns: u64,
    /// Device blocks for the program's data.
    pub allocations: u64,
    /// Allocating and freeing blocks of every purpose.
    pub allocation_ns: u64,
    pub heap_failures: u64,
}

impl Counters {
    /// Sums the counts and times, and keeps the greater peaks.
    pub fn add(&mut self, other: &Counters) {
        macro_rules! sum {
            ($($field:ident)*) => { $(grow(&mut self.$field, other.$field);)* };
        }
        sum!(h2d_bytes d2h_bytes launches syncs kernel_ns device_mallocs time_ns uploads downloads);
        sum!(upload_ns download_ns copy_ns wait_ns allocations allocation_ns heap_failures);
        self.heap_peak_bytes = self.heap_peak_bytes.max(other.heap_peak_bytes);
        self.scratch_peak_bytes = self.scratch_peak_bytes.max(other.scratch_peak_bytes);
    }

    pub fn moved_bytes(&self) -> u64 {
        self.h2d_bytes.saturating_add(self.d2h_bytes)
    }

    /// Kernels, copies and allocation, as if none overlapped another.
    pub fn work_ns(&self) -> u64 {
        [self.transfer_ns(), self.copy_ns, self.allocation_ns].into_iter().fold(self.kernel_ns, u64::saturating_add)
    }

    pub fn transfer_ns(&self) -> u64 {
        self.upload_ns.saturating_add(self.download_ns)
    }
}

/// A directive or runtime call that ran.
#[derive(Clone, Debug)]
pub struct Region {
    pub id: SiteId,
    pub site: Site,
    pub calls: u64,
    pub counters: Counters,
    /// The `time_ns` of each call.
    pub latency: Distribution,
    /// Of the launch that took the most time.
    pub schedule: Option<Schedule>,
    pub kernels: Vec<Kernel>,
    /// Every variable that it named, moved or not, in order of first use.
    pub variables: Vec<Variable>,
    /// The most scratch that each private array has taken, for all threads together.
    pub scratch: Vec<(String, u64)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    /// The most that blocks of this name held at once.
    pub bytes: u64,
    pub h2d_bytes: u64,
    pub d2h_bytes: u64,
    pub uploads: u64,
    pub downloads: u64,
    pub transfer_ns: u64,
    pub allocations: u64,
    /// Of each transfer. Kept for the whole run only, not per region.
    pub latency: Distribution,
}

impl Variable {
    pub fn moved_bytes(&self) -> u64 {
        self.h2d_bytes.saturating_add(self.d2h_bytes)
    }

    pub(crate) fn add(&mut self, other: &Variable) {
        self.bytes = self.bytes.max(other.bytes);
        grow(&mut self.h2d_bytes, other.h2d_bytes);
        grow(&mut self.d2h_bytes, other.d2h_bytes);
        grow(&mut self.transfer_ns, other.transfer_ns);
        self.uploads += other.uploads;
        self.downloads += other.downloads;
        self.allocations += other.allocations;
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    /// What to call this run beside others.
    pub label: String,
    pub run: RunInfo,
    pub ending: Option<Ending>,
    pub damage: Option<String>,
    pub complete: bool,
    pub events: u64,
    pub elapsed_ns: u64,
    /// While the host was in a directive or the device had work. It leaves out start-up and the program's host code,
    /// so it means the same on both devices.
    pub active_ns: u64,
    /// Starting the device, loading kernels and the like.
    pub setup_ns: u64,
    /// In the program's own host code, measured. On a GPU, only while the device had no work.
    pub host_ns: u64,
    /// Device memory in blocks, without the heap.
    pub memory_peak_bytes: u64,
    pub totals: Counters,
    /// In source order.
    pub regions: Vec<Region>,
    /// The most bytes moved first.
    pub variables: Vec<Variable>,
    /// The costliest on the device first.
    pub lines: Vec<crate::Line>,
    /// The device routines that ran, and have loops.
    pub routines: Vec<Site>,
    /// None if the trace has no stacks.
    pub call_paths: Vec<CallPath>,
    /// Errors in the order that they happened, then warnings and notes by the time to be saved.
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    pub sources: Vec<SourceFile>,
}

impl Report {
    /// Reads the trace in constant memory, as far as any damage.
    pub fn open(path: &Path) -> Result<Report, Error> {
        if let Some(long) = crate::LongTrace::open(path) {
            return Ok(long.report);
        }
        let (mut reader, mut analyzer) = (Reader::open(path)?, Analyzer::default());
        while let Some(event) = reader.next() {
            analyzer.add(&event, reader.catalog());
        }
        Ok(analyzer.report(reader.catalog()).named_after(path))
    }

    pub fn from_trace(trace: &Trace) -> Report {
        let mut analyzer = Analyzer::default();
        analyzer.extend(&trace.events, &trace.catalog);
        analyzer.report(&trace.catalog)
    }

    /// Takes the file's name as the label, unless the run has its own.
    pub fn named_after(mut self, path: &Path) -> Report {
        if self.label.is_empty() {
            self.label = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        self
    }

    pub fn is_modelled(&self) -> bool {
        self.run.is_modelled()
    }

    /// Where the times come from, as reports word it.
    pub fn basis(&self) -> &'static str {
        if self.is_modelled() { "modelled" } else { "measured" }
    }

    /// Whether the trace holds this field of the JSON report. An imported capture may not.
    pub fn knows(&self, field: &str) -> bool {
        let implied_by = match field {
            "heap_failures" | "heap_needed_bytes" => "device_mallocs",
            "uploads" | "upload_ns" => "h2d_bytes",
            "downloads" | "download_ns" => "d2h_bytes",
            "wait_ns" => "syncs",
            "allocation_ns" | "memory_peak_bytes" => "allocations",
            _ => field,
        };
        !self.run.unknown.iter().any(|unknown| unknown == field || unknown == implied_by)
    }

    /// Which device ran the program, and whether times are measured or modelled.
    pub fn headline(&self) -> String {
        let name = crate::printable(&self.run.device_name);
        match self.run.device {
            DeviceKind::Sim if name.to_lowercase().contains("simulat") => format!("{name}, times modelled"),
            DeviceKind::Sim => format!("simulated {}, times modelled", if name.is_empty() { "GPU" } else { &name }),
            DeviceKind::Cuda => format!("CUDA device {name}, times measured"),
            DeviceKind::Imported if self.is_modelled() => format!("imported export of {name}"),
            DeviceKind::Imported if name.is_empty() => "imported capture, times measured".into(),
            DeviceKind::Imported => format!("imported capture of {name}, times measured"),
        }
    }

    /// Why the trace is not the whole of a normal run, as a sentence without its full stop.
    pub fn problem(&self) -> Option<String> {
        let problem = match (&self.damage, &self.ending) {
            (Some(damage), _) => format!("the trace is damaged ({damage}); this is the part before the damage"),
            (None, None) => "the trace has no ending: the program was killed, or is still running".into(),
            (None, Some(ending)) => {
                format!("the program {}; this is what it did until then", ending.abnormal.as_ref()?)
            }
        };
        Some(crate::printable(&problem).into_owned())
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity() == severity).count()
    }

    pub fn source(&self, path: &str) -> Option<&str> {
        self.sources.iter().find(|source| source.path == path).map(|source| source.text.as_str())
    }

    /// The text of a line, counted from 1.
    pub fn source_line(&self, path: &str, line: u32) -> Option<&str> {
        self.source(path)?.lines().nth(line.checked_sub(1)? as usize)
    }

    /// A `heap-size` that serves every kernel that ran; 0 when none uses the heap.
    pub fn heap_needed_bytes(&self) -> u64 {
        self.kernels().map(|(_, kernel)| kernel.heap_needed_bytes).max().unwrap_or(0)
    }

    pub fn kernels(&self) -> impl Iterator<Item = (&Region, &Kernel)> {
        self.regions.iter().flat_map(|region| region.kernels.iter().map(move |kernel| (region, kernel)))
    }
}
