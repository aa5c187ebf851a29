//! Random sequences of data actions, checked against a byte-by-byte model of the specification's rules.

use crate::present::Lookup;
use crate::section::{Lifetime, Section};
use crate::{Runtime, Stop};
use accscope_abi::Action;
use accscope_device::Options;
use accscope_settings::{Settings, Switch};
use accscope_sim::SimDevice;
use accscope_timing::Profile;
use accscope_trace::{FindingKind, QueueId};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use std::ops::Range;

const BYTES: usize = 24;

#[derive(Clone, Debug)]
enum Step {
    Open(Action, Range<usize>),
    Close,
    Enter(Action, Range<usize>),
    Exit(Action, Range<usize>, bool),
    Update(Action, Range<usize>),
    HostWrites(Range<usize>, u8),
    DeviceWrites(Range<usize>, u8),
}

fn step() -> impl Strategy<Value = Step> {
    let range = || (0..6usize, 1..4usize).prop_map(|(start, length)| 4 * start..(4 * (start + length)).min(BYTES));
    use Action::*;
    prop_oneof![
        (select(&[Copy, CopyIn, CopyOut, Create, Present, NoCreate]), range()).prop_map(|(a, r)| Step::Open(a, r)),
        Just(Step::Close),
        (select(&[CopyIn, Create]), range()).prop_map(|(a, r)| Step::Enter(a, r)),
        (select(&[CopyOut, Delete]), range(), any::<bool>()).prop_map(|(a, r, finalize)| Step::Exit(a, r, finalize)),
        (select(&[UpdateDevice, UpdateHost]), range()).prop_map(|(a, r)| Step::Update(a, r)),
        (range(), any::<u8>()).prop_map(|(r, value)| Step::HostWrites(r, value)),
        (range(), any::<u8>()).prop_map(|(r, value)| Step::DeviceWrites(r, value)),
    ]
}

struct Mapped {
    range: Range<usize>,
    structured: u32,
    dynamic: u32,
}

/// A byte is `None` where its value is not defined.
#[derive(Default)]
struct Model {
    host: [Option<u8>; BYTES],
    device: [Option<u8>; BYTES],
    mapped: Vec<Mapped>,
    /// Each open region's clause, and whether it took a reference.
    open: Vec<(Action, Range<usize>, bool)>,
}

type Outcome<T> = Result<T, FindingKind>;

impl Model {
    fn find(&self, range: &Range<usize>) -> Outcome<Option<usize>> {
        match self.mapped.iter().position(|m| m.range.start < range.end && range.start < m.range.end) {
            Some(at) if self.mapped[at].range.start > range.start || self.mapped[at].range.end < range.end => {
                Err(FindingKind::PartiallyPresent)
            }
            found => Ok(found),
        }
    }

    fn enter(&mut self, action: Action, range: &Range<usize>) -> Outcome<Option<&mut Mapped>> {
        let found = if action == Action::NoCreate { self.find(range).unwrap_or(None) } else { self.find(range)? };
        let at = match (found, action) {
            (Some(at), _) => at,
            (None, Action::Present) => return Err(FindingKind::NotPresent),
            (None, Action::NoCreate) => return Ok(None),
            (None, _) => {
                for byte in range.clone() {
                    self.device[byte] = self.host[byte].filter(|_| matches!(action, Action::Copy | Action::CopyIn));
                }
                self.mapped.push(Mapped { range: range.clone(), structured: 0, dynamic: 0 });
                self.mapped.len() - 1
            }
        };
        Ok(Some(&mut self.mapped[at]))
    }

    fn delete_if_unreferenced(&mut self, at: usize, action: Action, range: Range<usize>) {
        if self.mapped[at].structured == 0 && self.mapped[at].dynamic == 0 {
            if matches!(action, Action::Copy | Action::CopyOut) {
                self.host[range.clone()].copy_from_slice(&self.device[range]);
            }
            self.mapped.remove(at);
        }
    }

    fn apply(&mut self, step: Step) -> Outcome<()> {
        match step {
            Step::Open(action, range) => {
                let held = self.enter(action, &range)?.map(|mapped| mapped.structured += 1).is_some();
                self.open.push((action, range, held));
            }
            Step::Close => {
                if let Some((action, range, true)) = self.open.pop() {
                    let at = self.find(&range)?.unwrap();
                    self.mapped[at].structured -= 1;
                    self.delete_if_unreferenced(at, action, range);
                }
            }
            Step::Enter(action, range) => self.enter(action, &range)?.unwrap().dynamic += 1,
            Step::Exit(action, range, finalize) => {
                if let Some(at) = self.find(&range)? {
                    self.mapped[at].dynamic = if finalize { 0 } else { self.mapped[at].dynamic.saturating_sub(1) };
                    self.delete_if_unreferenced(at, action, range);
                }
            }
            Step::Update(action, range) => {
                self.find(&range)?.ok_or(FindingKind::NotPresent)?;
                let (to, from) = match action {
                    Action::UpdateDevice => (&mut self.device, &self.host),
                    _ => (&mut self.host, &self.device),
                };
                to[range.clone()].copy_from_slice(&from[range]);
            }
            Step::HostWrites(range, value) => self.host[range].fill(Some(value)),
            Step::DeviceWrites(range, value) if matches!(self.find(&range), Ok(Some(_))) => {
                self.device[range].fill(Some(value))
            }
            Step::DeviceWrites(..) => {}
        }
        Ok(())
    }
}

struct Real {
    runtime: Runtime,
    host: Vec<u8>,
    open: Vec<[Section; 1]>,
}

impl Real {
    fn new() -> Real {
        let settings = Settings { checks: Switch::Off, ..Settings::default() };
        let profile = Profile::load(&settings.machine).unwrap();
        let options = Options { heap_bytes: settings.heap_size, heap_as_scratch: false, timeout: None };
        let device = Box::new(SimDevice::new(profile.simulated_device(), options, 1));
        Real { runtime: Runtime::new(settings, device, Some(profile)).unwrap(), host: vec![0; BYTES], open: Vec::new() }
    }

    fn apply(&mut self, step: Step) -> crate::Result<()> {
        let (runtime, base, queue) = (&mut self.runtime, self.host.as_mut_ptr() as u64, QueueId::SYNC);
        let name = runtime.recorder.name("a")?;
        let section =
            |action, range: Range<usize>| [Section::new(action, name, base + range.start as u64, range.len() as u64)];
        match step {
            Step::Open(action, range) => {
                let mut sections = section(action, range);
                runtime.enter(&mut sections, Lifetime::Structured, queue).map(|()| self.open.push(sections))
            }
            Step::Close => {
                self.open.pop().map_or(Ok(()), |mut open| runtime.leave(&mut open, Lifetime::Structured, false, queue))
            }
            Step::Enter(action, range) => runtime.enter(&mut section(action, range), Lifetime::Dynamic, queue),
            Step::Exit(action, range, finalize) => {
                runtime.leave(&mut section(action, range), Lifetime::Dynamic, finalize, queue)
            }
            Step::Update(action, range) => runtime.update(&section(action, range), false, queue),
            Step::HostWrites(range, value) => {
                self.host[range].fill(value);
                Ok(())
            }
            Step::DeviceWrites(range, value) => {
                let [Section { host, bytes, .. }] = section(Action::Present, range);
                let Lookup::Present(key) = runtime.present.lookup(host, bytes) else { return Ok(()) };
                runtime.fill(queue, runtime.present[key].translate(host), value, bytes, name)
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(33), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    #[test]
    fn data_actions_follow_the_specification(steps in prop::collection::vec(step(), 1..60)) {
        let (mut model, mut real) = (Model { host: [Some(0); BYTES], ..Model::default() }, Real::new());
        for step in steps {
            let outcome = real.apply(step.clone()).map_err(|stop| match stop {
            Stop::Invalid(..) => FindingKind::InvalidCall,
                Stop::Finding(finding) => finding.kind,
                Stop::Fault(_) => FindingKind::DeviceFault,
Stop::Output(error) => panic!("{error}"),
            });
            prop_assert_eq!(outcome, model.apply(step));
            let base = real.host.as_ptr() as u64;
            let table: Vec<_> = real.runtime.present.iter().map(|e| (e.host - base, e.bytes, e.structured, e.dynamic)).collect();
            model.mapped.sort_by_key(|mapped| mapped.range.start);
            let expected: Vec<_> = model.mapped.iter().map(|m| (m.range.start as u64, m.range.len() as u64, m.structured, m.dynamic)).collect();
            prop_assert_eq!(real.runtime.memory.used_bytes, expected.iter().map(|entry| entry.1).sum::<u64>());
            prop_assert_eq!(table, expected);
            prop_assert!(model.host.iter().zip(&real.host).all(|(expected, actual)| expected.is_none_or(|value| value == *actual)));
        }
    }
}
