//! What recording costs a program on a GPU, by the program's own clock.

use crate::workshop::median;
use accscope_settings::environment::{DEVICE, TRACE};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use std::process::Command;

#[derive(clap::Args)]
pub struct Args {
    /// The time is the last number on the last line of output that holds this text
    #[arg(long)]
    line: String,
    /// Runs with recording, and as many without
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Built with the wrappers, with checks=off
    program: PathBuf,
    #[arg(last = true)]
    arguments: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let time = |trace: PathBuf| {
        let run = Command::new(&args.program).args(&args.arguments).env(DEVICE, "cuda").env(TRACE, trace).output();
        let run = run.with_context(|| format!("cannot start {}", args.program.display()))?;
        let printed = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
        ensure!(run.status.success(), "the program failed:\n{printed}");
        let line = printed.lines().rfind(|line| line.contains(&args.line)).unwrap_or_default();
        let number = line.split([' ', ',']).filter_map(|word| word.parse::<f64>().ok()).next_back();
        number.with_context(|| format!("the program printed no line with `{}` and a number", args.line))
    };
    // In pairs, because the host's speed drifts.
    let pairs = (0..args.runs).map(|_| Ok([time(PathBuf::new())?, time(folder.path().join("run.acctrace"))?]));
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    let mut costs: Vec<f64> = pairs.iter().map(|[without, with]| 100.0 * (with / without - 1.0)).collect();
    costs.sort_by(f64::total_cmp);
    let [without, with] = [0, 1].map(|column| median(pairs.iter().map(|pair| pair[column]).collect()));
    println!("Median time: {without} without recording, {with} with it.");
    let (least, most) = (costs[0], costs[costs.len() - 1]);
    println!("Cost of recording: {:+.1}%; the pairs range from {least:+.1}% to {most:+.1}%.", median(costs));
    Ok(())
}
