//! Puts the cost of each source line into the trace, as the program ends.

use crate::stacks::source_for;
use crate::{Result, Runtime};
use accscope_trace::{KernelLines, Lines, Location};

impl Runtime {
    /// Of the current device.
    pub fn record_kernel_lines(&mut self) -> Result<()> {
        let units = Vec::from_iter(self.sites.units());
        let sources = Vec::from_iter(units.iter().flat_map(|unit| &unit.sources).map(|it| it.path.as_str()));
        let known = std::cell::RefCell::new(rustc_hash::FxHashMap::default());
        let users_line = |at: &Location| {
            let file = *known.borrow_mut().entry(at.file.clone()).or_insert_with(|| source_for(&at.file, &sources));
            file.filter(|_| at.line > 0).map(|file| Location { file: file.into(), line: at.line })
        };
        let mut kernels = Vec::new();
        for (kernel, (site, name)) in std::mem::take(&mut self.images.launched) {
            let mut lines = self.device.work_by_line(kernel, &users_line);
            for line in lines.iter_mut().filter(|line| line.mallocs > 0) {
                let at = line.location.clone().unwrap_or_else(|| self.recorder.location_of(site));
                let names = units.iter().find_map(|unit| unit.names.get(&at.file));
                line.arrays =
                    names.into_iter().flat_map(|it| it.allocated_at(at.line)).map(|it| it.name.clone()).collect();
            }
            kernels.push(KernelLines { site, name, lines });
        }
        kernels.sort_by(|one, other| (one.site, &one.name).cmp(&(other.site, &other.name)));
        let ran =
            std::collections::BTreeSet::from_iter(kernels.iter().flat_map(|it| &it.lines).flat_map(|it| &it.location));
        let routines = units.iter().flat_map(|unit| &unit.sites).map(|plan| &plan.site).filter(|site| {
            let within = |at: &&&Location| at.file == site.file && at.line <= site.end_line;
            site.construct == "routine"
                && !site.loops.is_empty()
                && ran.range::<&Location, _>(&site.location()..).next().filter(within).is_some()
        });
        let mut routines = Vec::from_iter(routines.cloned());
        routines.sort_by_key(|site| site.location());
        routines.dedup();
        ran.iter().try_for_each(|at| self.recorder.include_source(&at.file))?;
        self.recorder.lines(&Lines { kernels, routines, host: Vec::new() })
    }
}
