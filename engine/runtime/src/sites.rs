//! The site tables that the program carries. A site enters the trace when it first runs.

use crate::{Result, Runtime, Stop};
use accscope_abi::{Atomic, Directive, Global, Operand, SITE_INDEX_BITS, SitePlan, Unit};
use accscope_trace::{Finding, NameId, QueueId, Site, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Sites live as long as the process, so they are leaked and passed by plain reference.
pub struct KnownSite {
    pub id: SiteId,
    pub plan: &'static SitePlan,
    names: Vec<NameId>,
    unnamed: NameId,
}

impl KnownSite {
    pub fn operand(&self, index: usize) -> Option<&'static Operand> {
        self.plan.operands.get(index)
    }

    pub fn name(&self, index: usize) -> NameId {
        self.names.get(index).copied().unwrap_or(self.unnamed)
    }
}

#[derive(Default)]
pub struct Sites {
    units: FxHashMap<i64, &'static Unit>,
    by_number: FxHashMap<i64, &'static KnownSite>,
    by_id: FxHashMap<SiteId, &'static SitePlan>,
    /// Those that have run, and have a clause such as `copy(a[n])`.
    with_elements: Vec<&'static SitePlan>,
    /// Those at which a risk has been reported.
    pub with_risks: FxHashSet<SiteId>,
    /// Runtime calls that the front end did not see, such as those through a function pointer.
    unplaced: FxHashMap<&'static str, &'static KnownSite>,
}

impl Sites {
    pub fn add(&mut self, unit: Unit) -> &'static Unit {
        let unit = Box::leak(Box::new(unit));
        self.units.insert(unit.key, unit);
        unit
    }

    pub fn units(&self) -> impl Iterator<Item = &'static Unit> {
        self.units.values().copied()
    }

    /// In the order of their ids.
    pub fn plans_from(&self, first: usize) -> impl Iterator<Item = &'static SitePlan> {
        (first as u32..).map_while(|id| self.plan(SiteId(id)))
    }

    pub fn plan(&self, id: SiteId) -> Option<&'static SitePlan> {
        self.by_id.get(&id).copied()
    }

    /// The atomics that a region may run, each with whether it is written in it. The others are those of routines.
    pub fn atomics_within_reach(&self, plan: &'static SitePlan) -> impl Iterator<Item = (&'static Atomic, bool)> {
        let holds = |plan: &SitePlan, file: &str, atomic: &Atomic| {
            plan.directive == Directive::Compute
                && plan.site.file == file
                && (plan.site.line..=plan.site.end_line).contains(atomic.lines.start())
        };
        self.units.values().flat_map(move |&unit| {
            let all = unit.names.iter().flat_map(|(file, names)| names.atomics.iter().map(move |it| (file, it)));
            all.filter_map(move |(file, atomic)| {
                let is_own = holds(plan, file, atomic);
                (is_own || !unit.sites.iter().any(|other| holds(other, file, atomic))).then_some((atomic, is_own))
            })
        })
    }

    /// The `declare` of a device global, and its site's number.
    pub fn global(&self, symbol: &str) -> Option<(&'static Global, i64)> {
        self.units.values().find_map(|&unit| {
            let global = unit.globals.iter().find(|global| global.symbol == symbol || global.name == symbol)?;
            Some((global, unit.key + i64::from(global.site)))
        })
    }
}

impl Runtime {
    pub fn site(&mut self, number: i64) -> Result<&'static KnownSite> {
        if let Some(site) = self.sites.by_number.get(&number) {
            return Ok(site);
        }
        let key = number >> SITE_INDEX_BITS << SITE_INDEX_BITS;
        let found = self.sites.units.get(&key).and_then(|&unit| Some((unit, unit.sites.get((number - key) as usize)?)));
        let (unit, plan) = found.ok_or_else(|| {
            Stop::unsupported("this program has no table of its directives; link it with `accscope cc`, `c++` or `fc`")
        })?;
        unit.sources.iter().try_for_each(|source| self.recorder.include_source(&source.path))?;
        let site = self.define_site(plan)?;
        self.sites.by_number.insert(number, site);
        Ok(site)
    }

    /// Makes a runtime call's site the running one: that which was announced, or else one with no place.
    pub fn site_of_call(&mut self, announced: Option<i64>, name: &'static str) -> Result<&'static KnownSite> {
        let site = match announced {
            Some(number) => self.site(number)?,
            None => self.unplaced_site(name)?,
        };
        self.recorder.site = site.id;
        Ok(site)
    }

    /// A site with a construct's name but no place in the source.
    pub fn unplaced_site(&mut self, construct: &'static str) -> Result<&'static KnownSite> {
        if let Some(site) = self.sites.unplaced.get(construct) {
            return Ok(site);
        }
        let plan = SitePlan { site: Site { construct: construct.into(), ..Site::default() }, ..SitePlan::default() };
        let site = self.define_site(Box::leak(Box::new(plan)))?;
        self.sites.unplaced.insert(construct, site);
        Ok(site)
    }

    fn define_site(&mut self, plan: &'static SitePlan) -> Result<&'static KnownSite> {
        let id = self.recorder.define_site(&plan.site)?;
        self.sites.by_id.insert(id, plan);
        self.check(QueueId::SYNC, |checker| checker.program.sites.push(plan))?;
        self.sites.with_elements.extend(plan.operands.iter().any(|operand| operand.is_element).then_some(plan));
        let names = plan.operands.iter().map(|operand| self.recorder.name(&operand.name)).collect::<Result<_>>()?;
        let unnamed = self.recorder.name("(unnamed)")?;
        Ok(Box::leak(Box::new(KnownSite { id, plan, names, unnamed })))
    }

    pub fn with_hints(&self, mut finding: Finding) -> Finding {
        accscope_checker::explain_element_clause(&mut finding, &self.sites.with_elements);
        // In a continued directive, the variable may stand on a later line.
        let plan =
            finding.site.and_then(|site| self.sites.plan(site)).filter(|it| it.site.location() == finding.location);
        let mut operands = plan.into_iter().flat_map(|plan| &plan.operands);
        if let Some(operand) = operands.find(|it| it.name == finding.variable && it.line > 0) {
            let steps = finding.steps.iter_mut().filter(|step| step.location == finding.location);
            steps.for_each(|step| step.location.line = operand.line);
            (finding.location.line, finding.column) = (operand.line, operand.column);
        }
        finding
    }

    /// Fills in where and when a finding happened, as far as it does not say so itself.
    pub fn locate(&self, mut finding: Finding) -> Finding {
        let site = *finding.site.get_or_insert(self.recorder.site);
        if finding.location.file.is_empty() {
            finding.location = self.recorder.location_of(site);
        }
        if finding.count == 0 {
            (finding.event, finding.count) = (self.recorder.event_count().saturating_sub(1), 1);
        }
        finding
    }
}
