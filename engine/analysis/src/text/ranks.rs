//! The parts of a report that only several MPI ranks have.

use super::comparison::Form;
use super::listing::{Room, list};
use super::table::{Table, Unit};
use super::{counted, ratio, top};
use crate::Comparison;
use crate::compare::Imbalance;
use crate::findings::groups::groups;
use accscope_trace::{Finding, Severity};

const REGION_ROWS: usize = 15;

impl Comparison {
    pub(super) fn imbalance_table(&self, form: Form) -> String {
        let over_ranks = |matched| Imbalance::of((0..self.runs.len()).map(|run| self.time_in(matched, run)));
        let mut rows: Vec<_> = self.regions.iter().map(|matched| (&matched.title, over_ranks(matched))).collect();
        if rows.is_empty() {
            return String::new();
        }
        rows.sort_by_key(|(_, time)| std::cmp::Reverse((time.excess(), time.most)));
        let (shown, rest) = top(&rows, form.limit(REGION_ROWS), "region");
        let slowest = |time: &Imbalance| if time.most > time.least { &self.runs[time.heaviest].label } else { "" };
        let table = Table::new(&rows[..shown])
            .text("region", |(title, _)| title.to_string())
            .figure("least", |(_, time)| Unit::Time.cell(Some(time.least)))
            .figure("mean", |(_, time)| Unit::Time.cell(Some(time.mean)))
            .figure("most", |(_, time)| Unit::Time.cell(Some(time.most)))
            .figure("imbalance", |(_, time)| ratio(time.most.max(1), time.mean))
            .text("slowest", |(_, time)| slowest(time).into());
        form.table(table) + if matches!(form, Form::Text(_)) { &rest } else { "" }
    }

    /// Each error and warning once, as the first rank that has it saw it.
    pub(super) fn findings_of_ranks(&self, form: Form) -> String {
        let Form::Text(options) = form else { return String::new() };
        // With the ranks that have it. One rank may have two findings of a kind on one variable and line.
        let mut distinct: Vec<(&Finding, Vec<usize>)> = Vec::new();
        for (rank, run) in self.runs.iter().enumerate() {
            for finding in
                run.report.findings.iter().filter(|finding| options.all || finding.severity() > Severity::Note)
            {
                let mut alike = distinct.iter_mut().filter(|(known, _)| known.identity() == finding.identity());
                match alike.find(|(_, ranks)| ranks.last() != Some(&rank)) {
                    Some((_, ranks)) => ranks.push(rank),
                    None => distinct.push((finding, vec![rank])),
                }
            }
        }
        let with_ranks = |(finding, ranks): &(&Finding, Vec<usize>)| {
            let others = ranks.len() as u64 - 1;
            let others = if others > 0 { format!(" and {}", counted(others, "other")) } else { String::new() };
            Finding {
                message: format!("on {}{others}, {}", self.runs[ranks[0]].label, finding.message),
                ..(*finding).clone()
            }
        };
        let findings = Vec::from_iter(distinct.iter().map(with_ranks));
        let report_of = |finding: &Finding| {
            let index = findings.iter().position(|it| std::ptr::eq(it, finding)).expect("a group holds these findings");
            &self.runs[distinct[index].1[0]].report
        };
        let groups = groups(&findings, options.all).into_iter().map(|group| (report_of(group[0]), group));
        list(&Vec::from_iter(groups), Room::FOR_DEFECTS, options)
    }
}
