//! One report for a run of several processes. Counts and bytes are summed, and a peak is the largest. Ranks run side by
//! side, so only the slowest one's times count; other processes are taken to run in turn.

use crate::totals::grow;
use crate::{CallCost, CallPath, Counters, Region, Report, Variable};
use accscope_trace::SiteId;
use std::collections::BTreeMap;

impl Report {
    /// `None` if there are none.
    pub fn of_processes(mut reports: Vec<Report>) -> Option<Report> {
        let mut time_of_rank = BTreeMap::new();
        for report in &reports {
            grow(time_of_rank.entry(report.run.rank).or_default(), report.active_ns);
        }
        let slowest = time_of_rank.into_iter().filter(|(rank, _)| rank.is_some()).max_by_key(|(_, ns)| *ns);
        let is_timed = |report: &Report| report.run.rank.is_none() || report.run.rank == slowest.and_then(|it| it.0);
        reports.sort_by_key(|report| !is_timed(report));
        let mut reports = reports.into_iter();
        let mut whole = reports.next()?;
        reports.for_each(|report| whole.absorb(is_timed(&report), report));
        (whole.label, whole.run.rank) = (whole.run.label.clone(), None);
        Some(whole)
    }

    fn absorb(&mut self, is_timed: bool, other: Report) {
        let counted = |counters: Counters| if is_timed { counters } else { counters.without_times() };
        self.totals.add(&counted(other.totals));
        if is_timed {
            grow(&mut self.active_ns, other.active_ns);
            grow(&mut self.elapsed_ns, other.elapsed_ns);
            grow(&mut self.setup_ns, other.setup_ns);
            grow(&mut self.host_ns, other.host_ns);
            self.lines = crate::lines::merged(std::mem::take(&mut self.lines).into_iter().chain(other.lines));
        }
        self.events += other.events;
        self.memory_peak_bytes = self.memory_peak_bytes.max(other.memory_peak_bytes);
        if self.complete && !other.complete {
            (self.complete, self.ending, self.damage) = (false, other.ending, other.damage);
        }
        let mut ids = BTreeMap::new();
        for region in other.regions {
            ids.insert(region.id, self.absorb_region(Region { counters: counted(region.counters), ..region }));
        }
        self.regions.sort_by_key(|region| region.site.location());
        absorb_variables(&mut self.variables, other.variables);
        self.variables.sort_by_key(|variable| std::cmp::Reverse(variable.moved_bytes()));
        for (own, others) in [(&mut self.findings, other.findings), (&mut self.suppressed, other.suppressed)] {
            for mut finding in others {
                finding.site = finding.site.and_then(|site| ids.get(&site).copied());
                match own.iter_mut().find(|known| known.identity() == finding.identity()) {
                    Some(known) => grow(&mut known.count, finding.count),
                    None => own.push(finding),
                }
            }
            own.sort_by_key(|finding| std::cmp::Reverse(finding.severity()));
        }
        let untimed =
            |cost: CallCost| if is_timed { cost } else { CallCost { time_ns: 0, device_ns: 0, host_ns: 0, ..cost } };
        self.call_paths.extend(other.call_paths.into_iter().map(|path| CallPath { cost: untimed(path.cost), ..path }));
        for source in other.sources {
            self.sources.extend(self.source(&source.path).is_none().then_some(source));
        }
    }

    /// Returns its id in this report.
    fn absorb_region(&mut self, other: Region) -> SiteId {
        let Some(own) = self.regions.iter_mut().find(|own| own.site == other.site) else {
            let id = SiteId(self.regions.iter().map(|region| region.id.0 + 1).max().unwrap_or(0));
            self.regions.push(Region { id, ..other });
            return id;
        };
        own.calls += other.calls;
        own.counters.add(&other.counters);
        absorb_variables(&mut own.variables, other.variables);
        for kernel in other.kernels {
            match own.kernels.iter_mut().find(|known| (&known.name, known.line) == (&kernel.name, kernel.line)) {
                Some(known) => known.heap_needed_bytes = known.heap_needed_bytes.max(kernel.heap_needed_bytes),
                None => own.kernels.push(kernel),
            }
        }
        own.id
    }
}

fn absorb_variables(own: &mut Vec<Variable>, others: Vec<Variable>) {
    for variable in others {
        match own.iter_mut().find(|known| known.name == variable.name) {
            Some(known) => known.add(&variable),
            None => own.push(variable),
        }
    }
}

impl Counters {
    fn without_times(self) -> Counters {
        Counters {
            kernel_ns: 0,
            time_ns: 0,
            upload_ns: 0,
            download_ns: 0,
            copy_ns: 0,
            wait_ns: 0,
            allocation_ns: 0,
            ..self
        }
    }
}
