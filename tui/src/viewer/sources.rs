//! The source files that a trace carries, split into lines, with what the report says of each line.

use super::highlight::{Carry, Language};
use accscope_analysis::{Line, Report};
use accscope_trace::{Location, LoopReport};
use std::collections::BTreeMap;

const TAB_STOP: usize = 4;

#[derive(Clone, Default)]
pub struct Mark {
    pub time_ns: u64,
    pub bytes: u64,
    /// The costliest of the report's regions that start here.
    pub region: Option<usize>,
    /// The gravest of the report's findings here.
    pub finding: Option<usize>,
    pub schedule: Option<LoopReport>,
    /// What the line itself costs, if no region starts here.
    pub cost: Option<Line>,
}

impl Mark {
    pub fn longest_ns(&self) -> u64 {
        self.cost.as_ref().map_or(self.time_ns, |line| line.time_ns.max(line.host_ns))
    }
}

pub struct Source {
    pub path: String,
    pub language: Language,
    pub lines: Vec<(Box<str>, Carry)>,
    /// By line, counted from 1.
    pub marks: BTreeMap<u32, Mark>,
    /// Of its lines, on the device and in host code.
    pub time_ns: u64,
}

#[derive(Default)]
pub struct Sources {
    pub files: Vec<Source>,
    pub longest_ns: u64,
}

pub fn without_tabs(line: &str) -> String {
    let mut pieces = line.split('\t');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text += &" ".repeat(TAB_STOP - text.chars().count() % TAB_STOP);
        text += piece;
    }
    text
}

impl Source {
    fn new(path: &str, text: &str) -> Source {
        let (language, mut carry) = (Language::of(path), Carry::Nothing);
        let lines = text.trim_start_matches('\u{feff}').lines().map(|line| {
            let after = language.carry_after(line, carry);
            (without_tabs(line).into(), std::mem::replace(&mut carry, after))
        });
        Source { path: path.into(), language, lines: lines.collect(), marks: BTreeMap::new(), time_ns: 0 }
    }
}

impl Sources {
    pub fn position(&self, path: &str) -> Option<usize> {
        self.files.iter().position(|file| file.path == path)
    }

    /// The file, if it has that line.
    pub fn holding(&self, location: &Location) -> Option<&Source> {
        let file = &self.files[self.position(&location.file)?];
        (1..=file.lines.len()).contains(&(location.line as usize)).then_some(file)
    }

    fn mark(&mut self, path: &str, line: u32) -> Option<&mut Mark> {
        let file = self.files.iter_mut().find(|file| file.path == path)?;
        (1..=file.lines.len()).contains(&(line as usize)).then(|| file.marks.entry(line).or_default())
    }

    pub fn update(&mut self, report: &Report) {
        let time_in = |path: &str| {
            let lines = report.lines.iter().filter(|line| line.location.file == path);
            lines.fold(0, |sum: u64, line| sum.saturating_add(line.time_ns).saturating_add(line.host_ns))
        };
        // A file keeps its place while a live trace grows.
        let mut added = Vec::from_iter(report.sources.iter().filter(|source| self.position(&source.path).is_none()));
        added.sort_by_cached_key(|source| std::cmp::Reverse(time_in(&source.path)));
        self.files.extend(added.into_iter().map(|source| Source::new(&source.path, &source.text)));
        for file in &mut self.files {
            (file.time_ns, file.marks) = (time_in(&file.path), BTreeMap::new());
        }
        for (at, region) in report.regions.iter().enumerate() {
            let (site, counters) = (&region.site, &region.counters);
            if let Some(mark) = self.mark(&site.file, site.line) {
                mark.time_ns = mark.time_ns.saturating_add(counters.time_ns);
                mark.bytes = mark.bytes.saturating_add(counters.moved_bytes());
                if mark.region.is_none_or(|other| report.regions[other].counters.time_ns < counters.time_ns) {
                    mark.region = Some(at);
                }
            }
        }
        for site in report.regions.iter().map(|region| &region.site).chain(&report.routines) {
            for scheduled in &site.loops {
                self.mark(&site.file, scheduled.line).into_iter().for_each(|it| it.schedule = Some(scheduled.clone()));
            }
        }
        for line in &report.lines {
            let mark = self.mark(&line.location.file, line.location.line).filter(|mark| mark.region.is_none());
            mark.into_iter().for_each(|mark| mark.cost = Some(line.clone()));
        }
        for (at, finding) in report.findings.iter().enumerate() {
            if let Some(mark) = self.mark(&finding.location.file, finding.location.line) {
                mark.finding.get_or_insert(at);
            }
        }
        let marks = self.files.iter().flat_map(|file| file.marks.values());
        self.longest_ns = marks.map(Mark::longest_ns).max().unwrap_or(0);
    }
}
