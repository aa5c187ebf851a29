//! Finds the same region in several runs, though its line, its clauses or its file's name may have changed.

use super::{MatchedRegion, Run};
use crate::Report;
use crate::words::{place, title};
use rustc_hash::FxHashMap;

/// What a region can be recognised by.
#[derive(Clone)]
struct Marks {
    /// The file's name, and the line.
    place: String,
    function: String,
    construct: String,
    /// The compute constructs stand in for one another.
    role: String,
    directive: String,
    /// The first lines of code that follow the directive.
    body: String,
}

const BODY_LINES: usize = 3;

fn marks_of(report: &Report) -> Vec<Marks> {
    let mut files: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    let squeezed = |line: &&str| line.split_whitespace().collect::<String>().to_lowercase();
    let is_code = |line: &String| !line.is_empty() && !line.starts_with(['#', '!', '/']);
    let marks = report.regions.iter().map(|region| {
        let site = &region.site;
        let lines =
            files.entry(&site.file).or_insert_with(|| report.source(&site.file).unwrap_or("").lines().collect());
        let mut from_here = lines.iter().skip((site.line as usize).wrapping_sub(1)).map(squeezed);
        let is_compute = ["parallel", "kernels", "serial"].iter().any(|word| site.construct.starts_with(word));
        Marks {
            place: place(&site.file, site.line),
            function: site.function.to_lowercase(),
            construct: site.construct.clone(),
            role: if is_compute { "compute".into() } else { site.construct.clone() },
            directive: from_here.next().unwrap_or_default(),
            body: from_here.filter(is_code).take(BODY_LINES).collect(),
        }
    });
    marks.collect()
}

type Key = for<'a> fn(&'a Marks) -> [&'a str; 4];

/// From the surest evidence to the weakest. Regions with equal keys pair off in source order.
const KEYS: [Key; 7] = [
    |marks| [&marks.place, &marks.construct, &marks.directive, &marks.body],
    |marks| [&marks.function, &marks.construct, &marks.directive, &marks.body],
    |marks| [&marks.function, &marks.role, &marks.body, ""],
    |marks| [&marks.function, &marks.construct, &marks.directive, ""],
    |marks| [&marks.place, &marks.role, "", ""],
    |marks| [&marks.function, &marks.role, "", ""],
    |marks| [&marks.role, "", "", ""],
];
/// Under the later keys, regions pair off only when both sides have the same number left.
const SURE_KEYS: usize = 1;

pub(super) fn match_regions(runs: &[Run]) -> Vec<MatchedRegion> {
    let mut rows: Vec<(Marks, MatchedRegion)> = Vec::new();
    for (run, Run { report, .. }) in runs.iter().enumerate() {
        let marks = marks_of(report);
        let mut is_placed = vec![false; marks.len()];
        for (strength, key) in KEYS.iter().enumerate() {
            let mut groups: FxHashMap<[&str; 4], (Vec<usize>, Vec<usize>)> = FxHashMap::default();
            for (row, (marks, _)) in rows.iter().enumerate().filter(|(_, (_, row))| row.per_run[run].is_none()) {
                groups.entry(key(marks)).or_default().0.push(row);
            }
            for (region, marks) in marks.iter().enumerate().filter(|(region, _)| !is_placed[*region]) {
                groups.entry(key(marks)).or_default().1.push(region);
            }
            let pairs: Vec<(usize, usize)> = (groups.into_values())
                .filter(|(rows, regions)| strength < SURE_KEYS || rows.len() == regions.len())
                .flat_map(|(rows, regions)| rows.into_iter().zip(regions))
                .collect();
            for (row, region) in pairs {
                rows[row].1.per_run[run] = Some(region);
                is_placed[region] = true;
            }
        }
        for (region, marks) in marks.into_iter().enumerate().filter(|(region, _)| !is_placed[*region]) {
            let mut per_run = vec![None; runs.len()];
            per_run[run] = Some(region);
            rows.push((marks, MatchedRegion { title: title(&report.regions[region].site), per_run }));
        }
    }
    rows.into_iter().map(|(_, row)| row).collect()
}
