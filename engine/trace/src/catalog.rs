//! Everything in a trace but its events, and a whole trace in memory.

use crate::*;
use rustc_hash::FxHashMap;
use std::path::Path;

/// The reader checks each event's ids against this, so the look-ups below do not fail for events that it returned.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub run: RunInfo,
    pub sources: Vec<SourceFile>,
    pub sites: Vec<Site>,
    pub names: Vec<String>,
    pub launches: Vec<LaunchDetail>,
    /// Names of queues 1, 2 and so on.
    pub queues: Vec<String>,
    /// By queue, as far as the last one that is not the first device's.
    pub(crate) queue_devices: Vec<u8>,
    pub stacks: Vec<Stack>,
    pub findings: Vec<Finding>,
    pub lines: Lines,
    pub ending: Option<Ending>,
    /// Why reading stopped before the end of the file.
    pub damage: Option<String>,
    finding_slots: FxHashMap<(FindingKind, String, Location), usize>,
}

impl Catalog {
    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.0 as usize]
    }

    pub fn name(&self, id: NameId) -> &str {
        &self.names[id.0 as usize]
    }

    pub fn launch(&self, id: LaunchId) -> &LaunchDetail {
        &self.launches[id.0 as usize]
    }

    /// `sync`, `async(2)`, `stream 1`.
    pub fn queue_name(&self, id: QueueId) -> &str {
        id.0.checked_sub(1).map_or("sync", |index| &self.queues[usize::from(index)])
    }

    pub fn source(&self, path: &str) -> Option<&str> {
        self.sources.iter().find(|source| source.path == path).map(|source| source.text.as_str())
    }

    /// The program ended normally and the whole file was read.
    pub fn is_complete(&self) -> bool {
        self.damage.is_none() && self.ending.as_ref().is_some_and(|ending| ending.abnormal.is_none())
    }

    /// Takes in any record but an event.
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Run(run) => self.run = run,
            Record::Source(source) => self.sources.push(source),
            Record::Site(site) => self.sites.push(site),
            Record::Name(name) => self.names.push(name),
            Record::Rename(id, name) => {
                self.names.get_mut(id.0 as usize).into_iter().for_each(|it| it.clone_from(&name))
            }
            Record::Lines(lines) => self.lines.append(lines),
            Record::Queue(name) => self.queues.push(name),
            Record::DeviceQueue(DeviceQueue { name, device }) => {
                self.queues.push(name);
                self.queue_devices.resize(self.queues.len(), 0);
                self.queue_devices.push(device);
            }
            Record::Launch(launch) => self.launches.push(*launch),
            Record::Stack(stack) => self.stacks.push(stack),
            Record::Finding(mut finding) => {
                finding.site = finding.site.filter(|site| (site.0 as usize) < self.sites.len());
                let key = (finding.kind, finding.variable.clone(), finding.location.clone());
                let slot = *self.finding_slots.entry(key).or_insert(self.findings.len());
                match self.findings.get_mut(slot) {
                    // Its stack is that of the first time, as its event is.
                    Some(earlier) => *earlier = Finding { stack: std::mem::take(&mut earlier.stack), ..finding },
                    None => self.findings.push(finding),
                }
            }
            Record::Ending(ending) => self.ending = Some(ending),
            Record::Event(_) => {}
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub catalog: Catalog,
    pub events: Vec<Event>,
}

impl Trace {
    /// Reads the whole file, or as far as any damage. [`Reader`] does the same in constant memory.
    pub fn open(path: &Path) -> Result<Trace, Error> {
        let mut reader = Reader::open(path)?;
        let events = reader.by_ref().collect();
        Ok(Trace { catalog: reader.into_catalog(), events })
    }
}
