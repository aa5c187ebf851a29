//! What an inquiry's result means to the user.

use super::Trial;
use super::inquiry::{Cause, Divergence};
use super::reach::Datum;
use crate::construct::Construct;
use crate::{Result, Runtime, pages};
use accscope_trace::{Finding, FindingKind, Step, units::counted};
use accscope_verify::Verdict;

const REGION_HELP: &str = "look for a missing `private`, `reduction` or `atomic`, iterations that depend on one \
    another, or a section that is too short; the simulator's checks tell which on a small input";
const ROUNDING_HELP: &str = "build with `-Mnofma` to take out fused multiply-adds; if it stays, a library function or \
    a reduction's order starts it, so keep the branch or conversion away from its threshold";

impl Runtime {
    /// Why a region may rightly differ from its serial reading, given equal inputs.
    fn why_unrepeatable(&self, construct: &Construct, trial: &Trial, datum: &Datum) -> Option<&'static str> {
        let (plan, name) = (construct.site.plan, self.recorder.name_of(datum.name));
        let is_updated = |line: u32| {
            let mut accesses = plan.kernels.iter().flat_map(|kernel| &kernel.accesses);
            accesses.any(|it| it.writes && (line..=line + 1).contains(&it.line) && name.starts_with(&it.variable))
        };
        let depends_on_order = self.sites.atomics_within_reach(plan).any(|(atomic, is_own)| {
            atomic.captures || atomic.only_writes || !is_own || is_updated(*atomic.lines.start())
        });
        match () {
            _ if plan.differs_on_host => Some("it asks where it runs, or has a static variable"),
            _ if plan.has_unseen_calls && self.sites.units().any(|unit| unit.routines_differ_on_host) => {
                Some("a routine that it may call asks where it runs")
            }
            _ if trial.repeats_in_gangs => Some("each gang repeats a part of it, which one serial run does not"),
            _ if depends_on_order => Some("its result may depend on the order of its atomics"),
            _ => None,
        }
    }

    /// A pointer in the region's data that leads somewhere else on the device than on the host.
    fn stale_pointer(&self, trial: &Trial) -> Option<&str> {
        let attachments = trial.data.iter().filter_map(|it| self.present.get(it.host)).flat_map(|it| &it.attachments);
        attachments.filter(|(slot, _)| pages::is_readable(**slot)).find_map(|(&slot, attachment)| {
            let (on_host, on_device) = (pages::word(slot), u64::from_le_bytes(*attachment.bytes.first_chunk()?));
            let is_stale = self.present.for_pointer(on_host).is_none_or(|it| it.translate(on_host) != on_device);
            let target = self.present.containing_device(on_device).filter(|_| is_stale)?;
            Some(self.recorder.name_of(target.variable))
        })
    }

    fn divergence(&self, construct: &Construct, trial: &Trial, found: &Divergence, cause: &Cause) -> Finding {
        let (datum, difference) = (&trial.data[found.datum], &found.difference);
        let (name, location) = (self.recorder.name_of(datum.name), self.recorder.location_of(construct.site.id));
        let element = datum.description.variable.element(name, difference.offset as i64, datum.before.len() as u64);
        let others = if difference.count > 1 {
            format!(" ({} differ)", counted(difference.count as u64, "element"))
        } else {
            String::new()
        };
        let values = match cause {
            Cause::ShortSection => format!("call {} writes {element} when run serially{others}", trial.call),
            _ => format!(
                "call {} leaves {element} = {} on the device, but {} when run serially{others}",
                trial.call, difference.device, difference.reference
            ),
        };
        let step = |text: String| Step { location: location.clone(), text };
        let (mut kind, mut variable) = (FindingKind::Divergence, name);
        let (why, steps, help) = match (cause, self.stale_pointer(trial)) {
            (Cause::Rounding, _) => {
                kind = FindingKind::AmplifiedRounding;
                let text = "rounding it in another way on the host changes it as much".into();
                ("rounding is amplified here".into(), vec![step(text)], ROUNDING_HELP.into())
            }
            (Cause::ShortSection, _) => {
                let location = self.recorder.location_of(self.present[datum.host].site);
                let steps = vec![Step { location, text: format!("`{name}` is mapped here") }];
                ("that is beyond the mapped section".into(), steps, format!("map all of `{name}` that the region uses"))
            }
            (&Cause::Input(index), _) => {
                let input = &trial.data[index];
                variable = self.recorder.name_of(input.name);
                let section = input.description.variable.section(variable, input.before.len() as u64);
                let (state, help) = match input.unset.iter().any(|run| run.start == input.newer[0].0) {
                    true => (
                        "only the host has set it",
                        format!("use `copyin({section})`, or add `update device({section})`"),
                    ),
                    false => {
                        ("the host wrote it last", format!("add `update device({section})` after the host changes it"))
                    }
                };
                let mapped = self.recorder.location_of(self.present[input.host].site);
                let steps = vec![
                    Step { location: mapped, text: format!("`{variable}` is mapped here") },
                    step(format!("given the device's `{variable}`, the serial run agrees")),
                ];
                (format!("the input `{variable}` differed already, and {state}"), steps, help)
            }
            (Cause::Region, Some(pointer)) => {
                variable = pointer;
                let help = format!("add `enter data attach({pointer})` after the host changes the pointer");
                (format!("the pointer `{pointer}` differed already, and the host wrote it last"), Vec::new(), help)
            }
            (Cause::Region, None) => {
                ("its inputs were equal, and rounding does not explain it".into(), Vec::new(), REGION_HELP.into())
            }
        };
        let message = format!("{values}: {why}");
        self.locate(Finding { kind, variable: variable.into(), message, steps, help, ..Finding::default() })
    }

    pub(super) fn conclude(
        &mut self,
        construct: &Construct,
        trial: &Trial,
        worst: Result<Option<(Divergence, Cause)>, &'static str>,
    ) -> Result<()> {
        let judged = worst.and_then(|worst| {
            let Some((found, cause)) = worst else { return Ok((Verdict::Same, None)) };
            let why_unrepeatable = match (found.difference.verdict, &cause) {
                (Verdict::Undecided, _) => Some("a structure differs in bytes that may be its padding"),
                (Verdict::Different, Cause::Region) => {
                    self.why_unrepeatable(construct, trial, &trial.data[found.datum])
                }
                _ => None,
            };
            let is_finding = found.difference.verdict >= Verdict::Amplified;
            why_unrepeatable.map_or(
                Ok((found.difference.verdict, is_finding.then(|| self.divergence(construct, trial, &found, &cause)))),
                Err,
            )
        });
        let Some(verifier) = &mut self.verifier else { return Ok(()) };
        let region = verifier.regions.entry(construct.site.id).or_default();
        let (verdict, finding) = match judged {
            Ok(judged) => judged,
            Err(obstacle) => {
                region.skip(obstacle);
                return Ok(());
            }
        };
        region.verified += 1;
        region.rounded += u64::from(verdict == Verdict::Rounding);
        let Some(finding) = finding else { return Ok(()) };
        // A stale input is one cause, whichever regions go on to read it.
        let is_same = |known: &&mut Finding| {
            (known.kind, &known.variable) == (finding.kind, &finding.variable)
                && (known.site == finding.site
                    || !known.steps.is_empty() && known.steps.first() == finding.steps.first())
        };
        if let Some(known) = verifier.regions.values_mut().flat_map(|region| &mut region.findings).find(is_same) {
            known.count += 1;
            return Ok(());
        }
        verifier.regions.entry(construct.site.id).or_default().findings.push(finding.clone());
        self.record_finding(&finding)
    }
}
