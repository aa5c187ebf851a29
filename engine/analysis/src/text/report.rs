//! One run as text: a summary, the defects, the tables, what the compiler decided, and advice.

use super::listing::{Room, list};
use super::table::{Table, Unit};
use super::{TextOptions, counted, hanging, percent, place, printable, title, top, variable_name};
use crate::{Counters, Distribution, Kernel, Region, Report};
use accscope_settings::Settings;
use accscope_trace::{Severity, Site, units};
use std::cmp::Reverse;

const REGION_ROWS: usize = 15;
const OTHER_ROWS: usize = 10;
/// Defects that take more lines leave the rest of the report only so many rows in each table.
const CROWDING_LINES: usize = 80;
const CROWDED_ROWS: usize = 5;
/// For each row that a table may have.
const FEEDBACK_LINES: usize = 5;
const WITHOUT_MANAGED_MEMORY: &str = "not used, though -stdpar implies it: on a real GPU, data clauses move the data, \
    and each region copies what they have not mapped";

fn kernel_title(region: &Region, kernel: &Kernel) -> String {
    let place = place(&region.site.file, kernel.line);
    if place.is_empty() || kernel.line == 0 || kernel.detail.library.is_some() {
        // A C++ kernel's template arguments can fill several lines.
        return kernel.name.trim_start_matches("void ").split(['<', '(']).next().unwrap_or_default().into();
    }
    let is_earlier = |other: &&Kernel| other.line == kernel.line && other.first_event < kernel.first_event;
    match region.kernels.iter().filter(is_earlier).count() {
        0 => place,
        earlier => format!("{place} #{}", earlier + 1),
    }
}

/// The summary shows it.
fn is_coverage(finding: &accscope_trace::Finding) -> bool {
    finding.kind == accscope_trace::FindingKind::Verification && finding.site.is_none()
}

fn percentile(durations: &Distribution, percent: f64) -> String {
    Unit::Time.cell(Some(if durations.count() > 1 { durations.percentile(percent) } else { 0 }))
}

impl Report {
    pub fn text(&self, options: &TextOptions) -> String {
        let defects = self.findings_text(|severity| severity > Severity::Note, Room::FOR_DEFECTS, options);
        let is_crowded = defects.lines().count() > CROWDING_LINES;
        let options =
            &TextOptions { most_rows: if is_crowded { CROWDED_ROWS } else { options.most_rows }, ..options.clone() };
        let room_for_notes = if is_crowded { Room { lines: 0, ..Room::FOR_NOTES } } else { Room::FOR_NOTES };
        let sections = [
            self.summary(options),
            defects,
            self.region_table(options),
            self.kernel_table(options),
            self.line_table(options),
            self.temporary_table(options),
            self.host_line_table(options),
            self.variable_table(options),
            self.feedback(options),
            self.findings_text(|severity| severity == Severity::Note, room_for_notes, options),
        ];
        Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n")
    }

    /// `2 errors, 1 note`.
    pub fn finding_counts(&self) -> String {
        let counts =
            [Severity::Error, Severity::Warning, Severity::Note].map(|level| (self.count(level), level.name()));
        let present = counts.iter().filter(|(count, _)| *count > 0);
        let mut parts: Vec<String> = present.map(|(count, noun)| counted(*count as u64, noun)).collect();
        if parts.is_empty() {
            parts.push("none".into());
        }
        if !self.suppressed.is_empty() {
            parts.push(format!("{} suppressed", self.suppressed.len()));
        }
        parts.join(", ")
    }

    pub(super) fn known(&self, field: &str, value: u64) -> Option<u64> {
        self.knows(field).then_some(value)
    }

    fn summary(&self, options: &TextOptions) -> String {
        let rank = self.run.rank.map_or(String::new(), |rank| format!(", rank {rank}"));
        let mut text = options.bold(&format!("accscope: {}{rank}", self.headline())) + "\n";
        let defaults = Settings::default().pairs();
        let changed = self.run.settings.iter().filter(|(key, value)| defaults.get(*key) != Some(value));
        let host_ns = self.host_ns;
        let host_code = (options.host_time && self.is_modelled() && host_ns > 0).then(|| {
            format!("{}, measured on this machine and left out of the times above", units::nanoseconds(host_ns))
        });
        // The simulator records `managed` instead.
        let lacks_managed_memory = self.run.settings.get("memory").is_some_and(|memory| memory == "auto");
        let lines = [
            ("INCOMPLETE", self.problem().unwrap_or_default()),
            ("settings", Vec::from_iter(changed.map(|(key, value)| format!("{key}={value}"))).join(" ")),
            ("managed", if lacks_managed_memory { WITHOUT_MANAGED_MEMORY.into() } else { String::new() }),
            ("time", self.time_line()),
            ("spent on", self.split_line()),
            ("host code", host_code.unwrap_or_default()),
            ("moved", self.moved_line()),
            ("ran", self.ran_line()),
            ("memory", self.memory_line()),
            (
                "verified",
                self.findings.iter().find(|it| is_coverage(it)).map(|it| it.message.clone()).unwrap_or_default(),
            ),
            ("findings", self.finding_counts()),
        ];
        for (name, line) in lines.iter().filter(|(_, line)| !line.is_empty()) {
            text += &hanging(&format!("  {name:<11} "), line, options.width);
        }
        text
    }

    fn time_line(&self) -> String {
        if self.regions.is_empty() {
            return "no OpenACC directive or call ran".into();
        }
        let mut line = format!("{} in directives and on the device", units::nanoseconds(self.active_ns));
        if !self.is_modelled() {
            line += &format!(", of {} in all", units::nanoseconds(self.elapsed_ns));
        }
        if self.setup_ns > 0 {
            line += &format!("; start-up {}", units::nanoseconds(self.setup_ns));
        }
        line
    }

    fn split_line(&self) -> String {
        let totals = &self.totals;
        let mut parts = vec![
            ("kernels", totals.kernel_ns),
            ("uploads", totals.upload_ns),
            ("downloads", totals.download_ns),
            ("other copies", totals.copy_ns),
            ("allocation", totals.allocation_ns),
        ];
        let work = totals.work_ns();
        parts.push(("call overhead", self.active_ns.saturating_sub(work)));
        parts.retain(|(_, ns)| *ns > self.active_ns / 200);
        parts.sort_by_key(|(_, ns)| Reverse(*ns));
        let show = |(name, ns): &(&str, u64)| format!("{name} {}", percent(*ns, self.active_ns));
        let overlap = if work > self.active_ns.saturating_add(self.active_ns / 50) { " (queues overlap)" } else { "" };
        Vec::from_iter(parts.iter().map(show)).join(", ") + overlap
    }

    fn moved_line(&self) -> String {
        let moved = |field, way, bytes, transfers| match self.known(field, transfers) {
            None => format!("unknown {way}"),
            Some(0) => format!("nothing {way}"),
            Some(_) => format!("{} {way} in {}", units::bytes(bytes), counted(transfers, "transfer")),
        };
        let totals = &self.totals;
        let up = moved("h2d_bytes", "up", totals.h2d_bytes, totals.uploads);
        format!("{up}, {}", moved("d2h_bytes", "down", totals.d2h_bytes, totals.downloads))
    }

    fn ran_line(&self) -> String {
        let count = |field: &str, noun, count| {
            self.known(field, count).map_or_else(|| format!("{field} unknown"), |count| counted(count, noun))
        };
        let totals = &self.totals;
        let blocked = match totals.wait_ns {
            0 => String::new(),
            ns => format!(" (the host waited {})", units::nanoseconds(ns)),
        };
        format!(
            "{}, {}{blocked}, {}",
            count("launches", "launch", totals.launches),
            count("syncs", "sync", totals.syncs),
            count("allocations", "allocation", totals.allocations)
        )
    }

    fn memory_line(&self) -> String {
        let totals = &self.totals;
        let mut parts = vec![match self.known("memory_peak_bytes", self.memory_peak_bytes) {
            None => "peak unknown".into(),
            Some(peak) => format!("peak {}", units::bytes(peak)),
        }];
        match self.known("scratch_peak_bytes", totals.scratch_peak_bytes) {
            None => parts.push("scratch unknown".into()),
            Some(0) => {}
            Some(peak) => parts.push(format!("scratch {}", units::bytes(peak))),
        }
        match self.known("heap_peak_bytes", totals.heap_peak_bytes.max(totals.heap_failures)) {
            None => parts.push("device heap unknown".into()),
            Some(0) => {}
            Some(_) => parts.push(format!(
                "heap {} of {}, from {}",
                units::bytes(totals.heap_peak_bytes),
                units::bytes(self.run.heap_bytes),
                counted(totals.device_mallocs, "device malloc")
            )),
        }
        parts.join("; ")
    }

    fn findings_text(&self, wanted: fn(Severity) -> bool, room: Room, options: &TextOptions) -> String {
        let mut groups = crate::findings::groups::groups(&self.findings, options.all);
        groups.retain(|group| wanted(group[0].severity()) && !is_coverage(group[0]));
        list(&Vec::from_iter(groups.into_iter().map(|group| (self, group))), room, options)
    }

    fn regions_by_time(&self) -> Vec<&Region> {
        let mut regions: Vec<&Region> = self.regions.iter().collect();
        regions.sort_by_key(|region| Reverse(region.counters.time_ns));
        regions
    }

    fn region_table(&self, options: &TextOptions) -> String {
        let mut regions = self.regions_by_time();
        regions.retain(|region| options.all || region.counters != Counters::default());
        if regions.is_empty() {
            return String::new();
        }
        let (shown, rest) = top(&regions, options.limit(REGION_ROWS), "region");
        let table = Table::new(&regions[..shown])
            .text("region", |region| title(&region.site))
            .figure("calls", |region| Unit::Count.cell(self.known("calls", region.calls)))
            .figure("time", |region| Unit::Time.cell(Some(region.counters.time_ns)))
            .figure("%", |region| percent(region.counters.time_ns, self.totals.time_ns))
            .optional("p50", |region| percentile(&region.latency, 50.0))
            .optional("p99", |region| percentile(&region.latency, 99.0))
            .figure("up", |region| Unit::Bytes.cell(self.known("h2d_bytes", region.counters.h2d_bytes)))
            .figure("down", |region| Unit::Bytes.cell(self.known("d2h_bytes", region.counters.d2h_bytes)))
            .figure("syncs", |region| Unit::Count.cell(self.known("syncs", region.counters.syncs)))
            .optional("allocs", |region| Unit::Count.cell(self.known("allocations", region.counters.allocations)));
        table.without_unknowns().render(options) + &rest
    }

    fn kernel_table(&self, options: &TextOptions) -> String {
        let mut kernels: Vec<(&Region, &Kernel)> = self.kernels().collect();
        if kernels.is_empty() {
            return String::new();
        }
        kernels.sort_by_key(|(_, kernel)| Reverse(kernel.ns));
        let (shown, rest) = top(&kernels, options.limit(OTHER_ROWS), "kernel");
        let name = |(region, kernel): &(&Region, &Kernel)| kernel_title(region, kernel);
        let shape = |(_, kernel): &(&Region, &Kernel)| match kernel.schedule {
            schedule if schedule.gangs == 0 || !self.knows("schedule") => String::new(),
            schedule if schedule.workers <= 1 => format!("{} x {}", schedule.gangs, schedule.vector_length),
            schedule => format!("{} x {} x {}", schedule.gangs, schedule.workers, schedule.vector_length),
        };
        let table = Table::new(&kernels[..shown])
            .text("kernel", name)
            .figure("launches", |(_, kernel)| Unit::Count.cell(Some(kernel.launches)))
            .figure("time", |(_, kernel)| Unit::Time.cell(self.known("kernel_ns", kernel.ns)))
            .optional("each", |(_, kernel)| {
                Unit::Time.cell(Some(if kernel.launches > 1 { kernel.ns / kernel.launches } else { 0 }))
            })
            .figure("gangs x lanes", shape)
            .optional("mallocs", |(_, kernel)| Unit::Count.cell(Some(kernel.device_mallocs)))
            .figure("heap", |(_, kernel)| Unit::Bytes.cell(Some(kernel.heap_peak_bytes)))
            .figure("scratch", |(_, kernel)| Unit::Bytes.cell(Some(kernel.scratch_peak_bytes)))
            .optional("occupancy", |(_, kernel)| {
                let filled = kernel.occupancy.zip(kernel.occupancy_limit.as_ref());
                filled.map_or(String::new(), |(share, limit)| format!("{:.0}% ({limit})", 100.0 * share))
            })
            .optional("registers", |(_, kernel)| Unit::Count.cell(Some(kernel.registers.into())))
            .text("bound by", |(_, kernel)| kernel.bound.clone().unwrap_or_default());
        table.without_unknowns().render(options) + &rest
    }

    fn variable_table(&self, options: &TextOptions) -> String {
        if self.variables.is_empty() {
            return String::new();
        }
        let (shown, rest) = top(&self.variables, options.limit(OTHER_ROWS), "variable");
        let table = Table::new(&self.variables[..shown])
            .text("variable", |variable| variable_name(&variable.name).into())
            .figure("size", |variable| Unit::Bytes.cell(Some(variable.bytes)))
            .figure("up", |variable| Unit::Bytes.cell(self.known("h2d_bytes", variable.h2d_bytes)))
            .figure("times", |variable| Unit::Count.cell(Some(variable.uploads)))
            .figure("down", |variable| Unit::Bytes.cell(self.known("d2h_bytes", variable.d2h_bytes)))
            .figure("times", |variable| Unit::Count.cell(Some(variable.downloads)))
            .figure("time", |variable| Unit::Time.cell(Some(variable.transfer_ns)))
            .optional("p50", |variable| percentile(&variable.latency, 50.0))
            .optional("p99", |variable| percentile(&variable.latency, 99.0))
            .optional("allocs", |variable| Unit::Count.cell(self.known("allocations", variable.allocations)));
        table.without_unknowns().render(options) + &rest
    }

    /// Each loop's schedule and the clauses that were implied, for the regions that take the most time.
    fn feedback(&self, options: &TextOptions) -> String {
        let mut regions = self.regions_by_time();
        regions.retain(|region| !region.site.loops.is_empty() || !region.site.implied.is_empty());
        if regions.is_empty() {
            return String::new();
        }
        let (rows, mut lines) = (options.limit(OTHER_ROWS), 0);
        let sites = regions.iter().map(|region| &region.site).take(rows).chain(self.routines.iter().take(rows));
        let fits = |(_, text): &(&Site, String)| {
            let is_first = lines == 0;
            lines += text.lines().count();
            is_first || lines <= rows.saturating_mul(FEEDBACK_LINES)
        };
        let mut shown = Vec::from_iter(sites.map(|site| (site, feedback_on(site, options.width))).take_while(fits));
        let (_, rest) = top(&regions, shown.len().min(rows), "region");
        shown.sort_by_key(|(site, _)| (&site.file, site.line));
        options.bold("loop schedules and implied clauses")
            + "\n"
            + &String::from_iter(shown.into_iter().map(|(_, text)| text))
            + &rest
    }
}

fn feedback_on(site: &Site, width: usize) -> String {
    let function = if site.function.is_empty() { String::new() } else { format!(", in {}", site.function) };
    let mut text = format!("{}\n", printable(&(title(site) + &function)));
    for report in &site.loops {
        let reason = if report.reason.is_empty() { String::new() } else { format!(": {}", report.reason) };
        let lead = format!("  {:<11} ", format!("line {}", report.line));
        text += &hanging(&lead, &format!("{}{reason}", report.schedule), width);
    }
    if !site.implied.is_empty() {
        let clauses: Vec<&str> = site.implied.iter().map(|implied| implied.clause.as_str()).collect();
        text += &hanging(&format!("  {:<11} ", "implied"), &clauses.join(" "), width);
    }
    text
}
