//! The JSON form of a report. Other programs depend on it: add fields, and never change or remove one.

use crate::{CallCost, Distribution, HeapArray, Kernel, Line, Region, Report, Variable};
use accscope_trace::{Finding, Schedule};
use serde_json::{Value, json};

/// The fields of two objects together.
pub(crate) fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

fn percentiles(durations: &Distribution) -> Value {
    if durations.count() == 0 {
        return Value::Null;
    }
    let [p50, p90, p99] = [50.0, 90.0, 99.0].map(|percent| durations.percentile(percent));
    json!({"min": durations.min(), "p50": p50, "p90": p90, "p99": p99, "max": durations.max()})
}

fn variable(variable: &Variable) -> Value {
    json!({
        "name": variable.name,
        "bytes": variable.bytes,
        "h2d_bytes": variable.h2d_bytes,
        "d2h_bytes": variable.d2h_bytes,
        "uploads": variable.uploads,
        "downloads": variable.downloads,
        "transfer_ns": variable.transfer_ns,
        "allocations": variable.allocations,
    })
}

fn finding(finding: &Finding) -> Value {
    let step = |step: &accscope_trace::Step| json!({"file": step.location.file, "line": step.location.line, "text": step.text});
    json!({
        "kind": finding.kind,
        "severity": finding.severity(),
        "variable": finding.variable,
        "file": finding.location.file,
        "line": finding.location.line,
        "message": finding.message,
        "help": finding.help,
        "steps": Value::from_iter(finding.steps.iter().map(step)),
        "stack": finding.stack,
        "count": finding.count.max(1),
        "wasted_bytes": finding.wasted_bytes,
        "wasted_ns": finding.wasted_ns,
    })
}

fn function((name, cost): (&str, CallCost)) -> Value {
    merged(json!(cost), json!({"name": name}))
}

fn line(line: &Line) -> Value {
    json!({
        "file": line.location.file,
        "line": line.location.line,
        "time_ns": line.time_ns,
        "bytes": line.bytes(),
        "coalescing": line.coalescing(),
        "idle_lanes": line.idle_lanes(),
    })
}

fn heap_array(array: &HeapArray) -> Value {
    let HeapArray { names, location, calls, largest_request } = array;
    json!({"names": names, "file": location.file, "line": location.line, "mallocs": calls, "bytes": largest_request})
}

/// A library call has no schedule that we know of.
fn schedule(schedule: Option<Schedule>) -> Value {
    json!(schedule.filter(|schedule| schedule.gangs > 0))
}

impl Report {
    /// The same for every simulated run of a program, but for `host_ns`, and the functions that have nothing else.
    pub fn json(&self) -> Value {
        let totals = json!({
            "elapsed_ns": self.elapsed_ns,
            "active_ns": self.active_ns,
            "heap_needed_bytes": self.heap_needed_bytes(),
            "setup_ns": self.setup_ns,
            "memory_peak_bytes": self.memory_peak_bytes,
        });
        let routine = |site: &accscope_trace::Site| json!({"file": site.file, "line": site.line, "function": site.function, "loops": site.loops});
        let whole_variable = |whole: &Variable| {
            self.with_unknowns(merged(variable(whole), json!({"latency_ns": percentiles(&whole.latency)})))
        };
        json!({
            "device": {"kind": self.run.device, "name": self.run.device_name},
            "times": self.basis(),
            "complete": self.complete,
            "problem": self.problem(),
            "rank": self.run.rank,
            "settings": self.run.settings,
            "unknown": self.run.unknown,
            "totals": self.with_unknowns(merged(json!(self.totals), totals)),
            "regions": Value::from_iter(self.regions.iter().map(|region| self.region_json(region))),
            "variables": Value::from_iter(self.variables.iter().map(whole_variable)),
            "functions": Value::from_iter(self.functions().into_iter().map(function)),
            "lines": Value::from_iter(self.lines.iter().filter(|line| line.time_ns > 0).map(line)),
            "routines": Value::from_iter(self.routines.iter().map(routine)),
            "findings": Value::from_iter(self.findings.iter().map(finding)),
            "suppressed": Value::from_iter(self.suppressed.iter().map(finding)),
        })
    }

    fn region_json(&self, region: &Region) -> Value {
        let site = &region.site;
        let fields = json!({
            "file": site.file,
            "line": site.line,
            "construct": site.construct,
            "function": site.function,
            "calls": region.calls,
            "latency_ns": percentiles(&region.latency),
            "schedule": schedule(region.schedule),
            "kernels": Value::from_iter(region.kernels.iter().map(|kernel| self.kernel_json(kernel))),
            "loops": site.loops,
            "implied": site.implied,
            "scratch": Value::from_iter(region.scratch.iter().map(|(name, bytes)| json!({"name": name, "bytes": bytes}))),
            "variables": Value::from_iter(region.variables.iter().map(|part| self.with_unknowns(variable(part)))),
        });
        self.with_unknowns(merged(json!(region.counters), fields))
    }

    fn kernel_json(&self, kernel: &Kernel) -> Value {
        self.with_unknowns(json!({
            "name": kernel.name,
            "line": kernel.line,
            "launches": kernel.launches,
            "kernel_ns": kernel.ns,
            "schedule": schedule(Some(kernel.schedule)),
            "bound": kernel.bound,
            "occupancy": kernel.occupancy,
            "occupancy_limit": kernel.occupancy_limit,
            "registers": Some(kernel.registers).filter(|&count| count > 0),
            "heap_arrays": Value::from_iter(kernel.heap_arrays.iter().map(heap_array)),
            "device_mallocs": kernel.device_mallocs,
            "heap_peak_bytes": kernel.heap_peak_bytes,
            "scratch_peak_bytes": kernel.scratch_peak_bytes,
        }))
    }

    fn with_unknowns(&self, mut object: Value) -> Value {
        for (field, value) in object.as_object_mut().into_iter().flatten() {
            if !value.is_array() && !self.knows(field) {
                *value = Value::Null;
            }
        }
        object
    }
}
