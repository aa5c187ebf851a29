//! `accscope fix`.

use crate::run_options::RunOptions;
use crate::trials::{Trials, bytes_of, text_of};
use crate::{progress, running, strategies, streams};
use accscope_analysis::Report;
use accscope_fix::{Files, Patched};
use accscope_settings::DeviceChoice;
use accscope_trace::{Finding, Severity, units};
use anyhow::{Context, bail, ensure};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  accscope fix jacobi.f90
  accscope fix main.c grid.c -I include --write -- input.dat
  accscope fix tests/scenario.toml --strategy small

The patch goes to standard output, and what it mends to standard error. The exit status is 1 if errors are left.";

/// Mend what the findings show, and prove the patch by running it on the simulator
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Sources in any order, with any objects and libraries; or a scenario
    #[arg(required = true, value_name = "SOURCE")]
    inputs: Vec<PathBuf>,
    /// Which of a scenario's strategies to run
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// Apply the patch to the sources
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    options: RunOptions,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (strategy, job) = match strategies::scenario(&args.inputs, args.strategy.as_slice())? {
        None => (Default::default(), args.options.job(&args.inputs, PathBuf::new())?),
        Some(scenario) => {
            let [strategy] = &scenario.strategies[..] else {
                bail!(
                    "a patch is proven for one strategy; choose it, such as --strategy {}",
                    scenario.strategies[0].name
                );
            };
            (strategy.clone(), args.options.amend(strategies::job(&scenario, strategy, PathBuf::new()))?)
        }
    };
    ensure!(
        job.device != DeviceChoice::Cuda,
        "a patch is proven on the simulator, whose checks a GPU lacks; leave out `cuda`"
    );
    let mut trials = Trials::new(running::driver()?, strategy, job)?;
    progress::while_building(|| trials.build())?;
    let reference = trials.reference()?;
    let (files, before) = trials.first()?;
    if let Err(cause) = &reference {
        let is_right =
            before.report.complete && before.report.count(Severity::Error) == 0 && !before.output.text.is_empty();
        if !is_right || !trials.repeats(&files, &before.output)? {
            bail!("there is no reference to prove a patch against: {cause}");
        }
    }
    let is_wrong = |patched: &Patched| reference.as_ref().is_ok_and(|it| !it.agrees_with(&patched.trial.output));
    let patched = accscope_fix::find_patch(&mut trials, files.clone(), before.clone(), reference.clone().ok())?;
    ensure!(
        patched.repairs.is_empty() || trials.repeats(&patched.files, &patched.trial.output)?,
        "the patched program's output varies from run to run, so nothing is proven"
    );

    let changed = Vec::from_iter(patched.files.iter().filter(|(name, text)| files[*name] != **text));
    for (name, text) in &changed {
        let name_in_diff = text_of(name.trim_start_matches('/').as_bytes());
        let diff = similar::TextDiff::from_lines(&files[*name], *text);
        let diff = diff.unified_diff().header(&format!("a/{name_in_diff}"), &format!("b/{name_in_diff}")).to_string();
        streams::print(bytes_of(&diff))?;
    }
    streams::tell(&summary(&before.report, &patched, is_wrong(&patched), trials.ignores_printing));
    if args.write && !changed.is_empty() {
        write(&files, &changed)?;
        streams::tell_line(format!(
            "accscope: changed {}",
            Vec::from_iter(changed.iter().map(|it| it.0.as_str())).join(", ")
        ));
    } else if !changed.is_empty() {
        streams::tell_line("To apply it, add --write.");
    }
    Ok(ExitCode::from(u8::from(patched.errors().next().is_some())))
}

fn title(finding: &Finding) -> String {
    let variable = if finding.variable.is_empty() { String::new() } else { format!(" of `{}`", finding.variable) };
    format!("{}{variable} at {}", finding.kind.name(), finding.location)
}

fn summary(before: &Report, patched: &Patched, is_wrong: bool, ignores_printing: bool) -> String {
    let (after, mut lines) = (&patched.trial.report, Vec::new());
    lines.extend(patched.repairs.iter().map(|it| ("fixed", format!("{}: {}", title(&it.finding), it.summary))));
    let left = after.findings.iter().filter(|it| it.severity() > Severity::Note);
    lines.extend(left.map(|it| ("not fixed", format!("{}: no edit could be proven; {}", title(it), it.help))));
    if !patched.repairs.is_empty() {
        let stopped = if before.complete { "" } else { " (until it stopped)" };
        let [old, new] =
            [before, after].map(|it| (units::nanoseconds(it.active_ns), units::bytes(it.totals.moved_bytes())));
        lines.push(("time", format!("{} before{stopped}, {} after, as modelled", old.0, new.0)));
        lines.push(("moved", format!("{} before{stopped}, {} after", old.1, new.1)));
        let reference = if is_wrong { "what it printed before" } else { "what it prints without OpenACC" };
        lines.push(("proof", format!("the patched program prints {reference}; that covers this input only")));
        let caveat = "what it prints varies, so only the files and text that the scenario expects were compared";
        lines.extend(ignores_printing.then(|| ("", caveat.into())));
    }
    if is_wrong {
        lines.push(("output", "it differs from that of the program without OpenACC".into()));
    }
    let heading = match (patched.repairs.is_empty(), lines.is_empty()) {
        (true, true) => "nothing to fix",
        (true, false) => "no patch",
        _ => "a proven patch",
    };
    lines.iter().fold(format!("accscope: {heading}\n"), |text, (name, line)| text + &format!("  {name:<11} {line}\n"))
}

/// Every file is written in full under another name before any is replaced.
fn write(originals: &Files, changed: &[(&String, &String)]) -> anyhow::Result<()> {
    let draft = |name: &str, text: &str| {
        let path = Path::new(name).canonicalize()?;
        ensure!(text_of(&std::fs::read(&path)?) == originals[name], "it has changed since it was read");
        let permissions = path.metadata()?.permissions();
        ensure!(!permissions.readonly(), "it is read-only");
        let mut draft = tempfile::Builder::new().prefix(".accscope-").tempfile_in(path.with_file_name(""))?;
        draft.write_all(&bytes_of(text))?;
        draft.as_file().set_permissions(permissions)?;
        Ok((draft, path))
    };
    let drafts = changed
        .iter()
        .map(|(name, text)| draft(name, text).with_context(|| format!("cannot write {name}, so nothing was changed")));
    for (draft, path) in drafts.collect::<anyhow::Result<Vec<_>>>()? {
        draft.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
