//! The program's names, sites and source, as findings need them.

use accscope_abi::{Atomic, FileNames, SitePlan, Unit};
use accscope_trace::{Location, NameId, QueueId, SiteId, SourceFile};
use std::path::Path;

#[derive(Default)]
pub struct Program {
    /// Each indexed by its id.
    pub names: Vec<String>,
    pub sites: Vec<&'static SitePlan>,
    /// From queue 1 on.
    pub queues: Vec<String>,
    pub sources: Vec<&'static SourceFile>,
    units: Vec<&'static Unit>,
}

impl Program {
    pub fn add_unit(&mut self, unit: &'static Unit) {
        self.sources.extend(&unit.sources);
        self.units.push(unit);
    }

    pub(crate) fn name(&self, id: NameId) -> &str {
        self.names.get(id.0 as usize).map_or("", String::as_str)
    }

    pub(crate) fn site(&self, id: SiteId) -> Option<&'static SitePlan> {
        self.sites.get(id.0 as usize).copied()
    }

    pub(crate) fn location(&self, id: SiteId) -> Location {
        self.site(id).map(|plan| plan.site.location()).unwrap_or_default()
    }

    /// `async(2)`, or a stream's name. The synchronous queue has none.
    pub(crate) fn queue(&self, id: QueueId) -> Option<&str> {
        self.queues.get(usize::from(id.0).checked_sub(1)?).map(String::as_str)
    }

    /// Line tables spell a path in their own way, so the source that shares the longest ending with it is taken.
    fn source(&self, file: &str) -> Option<&'static SourceFile> {
        let shared = |source: &SourceFile| {
            let (ours, theirs) = (Path::new(&source.path).components().rev(), Path::new(file).components().rev());
            ours.zip(theirs).take_while(|(ours, theirs)| ours == theirs).count()
        };
        self.sources.iter().copied().filter(|source| shared(source) > 0).max_by_key(|source| shared(source))
    }

    /// The same place as the trace spells it; `None` in a system header.
    pub(crate) fn in_source(&self, location: &Location) -> Option<Location> {
        let source = self.source(&location.file).filter(|_| location.line > 0)?;
        Some(Location { file: source.path.clone(), line: location.line })
    }

    /// A header may be in several units, each with other parts of it in its device code.
    pub(crate) fn names_in(&self, file: &str) -> impl Iterator<Item = &'static FileNames> {
        self.units.iter().filter_map(move |unit| unit.names.get(file))
    }

    /// The array that a line takes from the device heap, if that is known, and where it is written.
    pub(crate) fn allocation(&self, at: Location) -> (&'static str, Location) {
        let found = self.names_in(&at.file).find_map(|names| names.allocated_at(at.line).next());
        match found {
            Some(it) if !at.is_fortran() => (&it.name, Location { line: *it.lines.end(), ..at }),
            found => (found.map_or("", |it| &it.name), at),
        }
    }

    /// The `atomic` directive that governs a line.
    pub(crate) fn atomic_directive(&self, at: &Location) -> Option<&'static Atomic> {
        self.names_in(&at.file).flat_map(|names| &names.atomics).find(|atomic| atomic.lines.contains(&at.line))
    }
}
