//! The program's names, sites and source, as findings need them.

use accscope_abi::{Atomic, SitePlan, Unit};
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
    atomics: Vec<&'static Atomic>,
}

/// The text after `acc`, in lower case, if the line is a directive.
pub(crate) fn directive(line: &str) -> Option<String> {
    let line = line.trim_start().to_ascii_lowercase();
    let after = |marker: &str| line.split_once(marker).map(|(_, rest)| rest);
    let pragma = line
        .strip_prefix('#')
        .and_then(|rest| rest.trim_start().strip_prefix("pragma")?.trim_start().strip_prefix("acc"));
    let sentinel =
        line.get(1..).filter(|_| line.starts_with(['!', 'c', '*'])).and_then(|rest| rest.strip_prefix("$acc"));
    pragma.or(sentinel).or_else(|| after("_pragma(\"acc")).map(|rest| rest.trim().to_owned())
}

impl Program {
    pub fn add_unit(&mut self, unit: &'static Unit) {
        self.sources.extend(&unit.sources);
        self.atomics.extend(&unit.atomics);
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

    /// `async(2)`, or a stream's name, in backquotes.
    pub(crate) fn queue(&self, id: QueueId) -> String {
        let name = usize::from(id.0).checked_sub(1).and_then(|index| self.queues.get(index));
        name.map_or("the synchronous queue".into(), |name| format!("`{name}`"))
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

    pub(crate) fn lines(&self, file: &str) -> Vec<&'static str> {
        self.source(file).map(|source| source.text.lines().collect()).unwrap_or_default()
    }

    /// The `malloc` behind `new` lies in a header, and so is placed on its region's directive.
    pub(crate) fn allocation_line(&self, location: Location, region: SiteId) -> Location {
        let Some(site) = self.site(region).map(|plan| &plan.site).filter(|site| site.location() == location) else {
            return location;
        };
        let allocates = |line: &&str| crate::naming::mentions(line, false).iter().any(|word| word.name == "new");
        let lines = self.lines(&site.file);
        let line =
            (site.line..=site.end_line).find(|&line| lines.get((line as usize).wrapping_sub(1)).is_some_and(allocates));
        Location { line: line.unwrap_or(location.line), ..location }
    }

    /// The `atomic` directive that governs a line.
    pub(crate) fn atomic_directive(&self, location: &Location) -> Option<&'static Atomic> {
        const LONGEST_CONSTRUCT: u32 = 12;
        let is_above = |atomic: &&Atomic| {
            location.line.checked_sub(atomic.location.line).is_some_and(|distance| distance <= LONGEST_CONSTRUCT)
                && self.source(&atomic.location.file).is_some_and(|source| source.path == location.file)
        };
        let atomic = self.atomics.iter().copied().filter(is_above).max_by_key(|atomic| atomic.location.line)?;
        let lines = self.lines(&location.file);
        let ends_statement = |line: &&&str| match line.trim() {
            line if line.is_empty() || line.starts_with(['#', '!', '/']) => false,
            line if is_fortran(&location.file) => !line.contains('&'),
            line => line.contains(';'),
        };
        // The directive's own line counts only where a macro holds both it and its statement.
        let own_line =
            usize::from(lines.get(atomic.location.line as usize - 1).is_some_and(|line| directive(line).is_some()));
        let between = lines.iter().take(location.line as usize - 1).skip(atomic.location.line as usize - 1 + own_line);
        // In C, a capture has a second statement only in braces.
        let has_two = atomic.captures && (is_fortran(&location.file) || between.clone().any(|line| line.contains('{')));
        let is_over = between.clone().any(|line| line.contains('}'));
        (!is_over && between.filter(ends_statement).count() <= usize::from(has_two)).then_some(atomic)
    }
}

pub(crate) fn is_fortran(file: &str) -> bool {
    Path::new(file).extension().is_some_and(|extension| extension.to_string_lossy().starts_with(['f', 'F']))
}
