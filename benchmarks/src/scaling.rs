//! Time, memory and trace size at one and at ten times the mappings, events, data and queues.

use crate::simulator::{MIB, measure};
use crate::workshop::Workshop;
use anyhow::{Result, ensure};

const KINDS: [(&str, u32); 4] = [("objects", 100_000), ("regions", 100_000), ("kibibytes", 100_000), ("queues", 1000)];

pub fn run(workshop: &Workshop) -> Result<()> {
    let mut wrapper = workshop.accscope();
    wrapper.args(["cc", "-O2"]);
    let program = workshop.build(wrapper, &workshop.sources.join("programs/scaling.c"), "scaling")?;
    if workshop.build_only {
        return Ok(());
    }
    let trace = workshop.file("scaling.acctrace");
    println!("| Work | Seconds | MiB | Events | Bytes an event |\n|---|--:|--:|--:|--:|");
    for (kind, amount) in KINDS.into_iter().flat_map(|(kind, amount)| [(kind, amount), (kind, 10 * amount)]) {
        let mut command = workshop.accscope();
        command.args(["run", "--device", "sim", "--deny", "error", "-o"]).arg(&trace).arg(&program);
        let run = measure(command.args(["--", kind, &amount.to_string()]), &workshop.file("printed"))?;
        ensure!(run.answer == f64::from(amount), "{amount} {kind} gave {}", run.answer);
        let events = accscope_trace::Reader::open(&trace)?.count();
        let each = trace.metadata()?.len() as f64 / events as f64;
        println!("| {amount} {kind} | {:.2} | {:.0} | {events} | {each:.2} |", run.seconds, run.peak_bytes / MIB);
    }
    Ok(())
}
