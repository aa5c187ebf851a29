//! A comparison as text or Markdown: the runs, the regions in which they differ, and the verdict.

use super::table::{Table, Unit, markdown_text};
use super::{TextOptions, hanging, percent, printable, ratio, top};
use crate::{Comparison, Counters, MatchedRegion, Report, Run};
use std::borrow::Cow;

const REGION_ROWS: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Text(&'a TextOptions),
    Markdown,
}

impl Form<'_> {
    pub fn table<T>(self, table: Table<T>) -> String {
        match self {
            Form::Text(options) => table.render(options),
            Form::Markdown => table.markdown(),
        }
    }

    pub fn limit(self, rows: usize) -> usize {
        match self {
            Form::Text(options) => options.limit(rows),
            Form::Markdown => rows,
        }
    }

    fn heading(self, text: &str) -> String {
        match self {
            Form::Text(options) => options.bold(text) + "\n",
            Form::Markdown => format!("**{}**\n\n", markdown_text(text)),
        }
    }

    /// `names`: the user's own words that the sentence may have between backticks.
    fn item(self, sentence: &str, names: &[Cow<str>]) -> String {
        match self {
            Form::Text(options) => hanging("- ", sentence, options.width),
            Form::Markdown => format!("- {}\n", markdown_sentence(sentence, names)),
        }
    }
}

/// Names and options between backticks become code. Any other backtick is the user's, and stays a character.
fn markdown_sentence(sentence: &str, names: &[Cow<str>]) -> String {
    let (mut markdown, mut rest) = (String::new(), sentence);
    while let Some((before, after)) = rest.split_once('`') {
        markdown += &markdown_text(before);
        let option = after.split('`').next().filter(|option| option.starts_with("--set "));
        let candidates = names.iter().map(Cow::as_ref).chain(option).filter(|name| !name.is_empty());
        let closed = candidates.filter_map(|name| Some((name, after.strip_prefix(name)?.strip_prefix('`')?)));
        let code = closed.max_by_key(|(name, _)| name.len());
        markdown += &code.map_or("\\`".into(), |(name, _)| markdown_code(name));
        rest = code.map_or(after, |(_, rest)| rest);
    }
    markdown + &markdown_text(rest)
}

/// The fence is longer than any run of backticks in the text.
fn markdown_code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}

/// The columns that runs and regions share.
fn with_counters<'a, T>(table: Table<'a, T>, of: impl Fn(&T) -> (&Report, Counters)) -> Table<'a, T> {
    let cell = |unit: Unit, field: &'static str, value: fn(&Counters) -> u64| {
        let of = &of;
        move |item: &T| {
            let (report, counters) = of(item);
            unit.cell(report.known(field, value(&counters)))
        }
    };
    table
        .optional("kernels", cell(Unit::Time, "kernel_ns", |counters| counters.kernel_ns))
        .figure("up", cell(Unit::Bytes, "h2d_bytes", |counters| counters.h2d_bytes))
        .figure("down", cell(Unit::Bytes, "d2h_bytes", |counters| counters.d2h_bytes))
        .optional("launches", cell(Unit::Count, "launches", |counters| counters.launches))
        .figure("syncs", cell(Unit::Count, "syncs", |counters| counters.syncs))
        .figure("heap", cell(Unit::Bytes, "heap_peak_bytes", |counters| counters.heap_peak_bytes))
        .figure("scratch", cell(Unit::Bytes, "scratch_peak_bytes", |counters| counters.scratch_peak_bytes))
}

impl Comparison {
    pub fn text(&self, options: &TextOptions) -> String {
        self.render(Form::Text(options))
    }

    pub fn markdown(&self) -> String {
        self.render(Form::Markdown)
    }

    fn render(&self, form: Form) -> String {
        let mut headlines: Vec<String> = Vec::new();
        for headline in self.runs.iter().map(|run| run.report.headline()) {
            if !headlines.contains(&headline) {
                headlines.push(headline);
            }
        }
        let what = super::counted(self.runs.len() as u64, if self.is_ranks() { "rank" } else { "run" });
        let head = form.heading(&format!("accscope: {what}; {}", headlines.join("; "))) + &self.run_table(form);
        let variables = self.runs.iter().filter_map(Run::first_error).map(|error| &error.variable);
        let names = Vec::from_iter(self.runs.iter().map(|run| &run.label).chain(variables).map(|name| printable(name)));
        let items = self.verdict.iter().map(|sentence| form.item(sentence, &names));
        let verdict = form.heading("verdict") + &String::from_iter(items);
        let sections = match self.is_ranks() {
            true => vec![head, self.imbalance_table(form), self.findings_of_ranks(form), verdict],
            false => vec![head, self.spreads(form), self.region_table(form), verdict],
        };
        Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n")
    }

    fn run_table(&self, form: Form) -> String {
        let fastest = self.fastest().map(|run| self.runs[run].time_ns);
        let standing = |run: &Run| match fastest {
            _ if !run.report.complete => "stopped".into(),
            Some(fastest) if run.is_sound() => format!("{}x", ratio(run.time_ns.max(1), fastest)),
            _ => "wrong".into(),
        };
        let is_mixed = self.runs.iter().any(|run| run.report.is_modelled() != self.runs[0].report.is_modelled());
        let basis = |run: &Run| if is_mixed { run.report.basis() } else { "" }.to_owned();
        let table = Table::new(&self.runs)
            .text(if self.is_ranks() { "rank" } else { "run" }, |run| run.label.clone())
            .figure("time", |run| Unit::Time.cell(Some(run.time_ns)))
            .text("", basis)
            .figure("ratio", standing)
            .figure("host code", |run| Unit::Time.cell(Some(run.host_ns)));
        form.table(with_counters(table, |run| (&run.report, run.report.totals)))
    }

    fn spreads(&self, form: Form) -> String {
        let repeated: Vec<_> = self.runs.iter().filter_map(|run| Some((run, run.spread?))).collect();
        if repeated.is_empty() {
            return String::new();
        }
        let table = Table::new(&repeated)
            .text("repeats of", |(run, _)| run.label.clone())
            .figure("count", |(_, spread)| spread.repeats.to_string())
            .figure("least", |(_, spread)| Unit::Time.show(spread.min_ns))
            .figure("median", |(run, _)| Unit::Time.show(run.time_ns))
            .figure("most", |(_, spread)| Unit::Time.show(spread.max_ns))
            .figure("spread", |(run, spread)| percent(spread.max_ns - spread.min_ns, run.time_ns));
        form.table(table)
    }

    fn region_table(&self, form: Form) -> String {
        // One region would only repeat the totals.
        if self.regions.len() < 2 {
            return String::new();
        }
        let (shown, rest) = top(&self.regions, form.limit(REGION_ROWS), "region");
        let mut rows: Vec<(Option<&MatchedRegion>, &Run, &crate::Region)> = Vec::new();
        for matched in &self.regions[..shown] {
            let mut heading = Some(matched);
            for (index, run) in self.runs.iter().enumerate() {
                rows.extend(self.region(matched, index).map(|region| (heading.take(), run, region)));
            }
        }
        let moved = rows.windows(2).any(|pair| pair[1].0.is_none() && pair[0].2.site.line != pair[1].2.site.line);
        let table = Table::new(&rows)
            .sections(|(heading, ..)| heading.map(|matched| matched.title.clone()))
            .text("region", |(_, run, _)| format!("  {}", run.label))
            .figure("line", |(.., region)| if moved { region.site.line.to_string() } else { String::new() })
            .figure("time", |(.., region)| Unit::Time.cell(Some(region.counters.time_ns)))
            .optional("calls", |(.., region)| Unit::Count.cell(Some(region.calls)));
        let table =
            form.table(with_counters(table, |(_, run, region)| (&run.report, region.counters)).without_unknowns());
        match form {
            Form::Text(_) => table + &rest,
            Form::Markdown => table,
        }
    }
}

#[test]
fn a_backtick_in_a_name_stays_a_character() {
    let names = ["a`<b>".into(), "a".into(), "`".into()];
    let markdown = markdown_sentence("`a`<b>` beats `a` and ``` at x`<i>.c: use `--set pool=on`.", &names);
    assert_eq!(markdown, r"`` a`<b> `` beats `a` and `` ` `` at x\`\<i\>.c: use `--set pool=on`.");
}
