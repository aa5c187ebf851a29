//! Shuffles in warps that have diverged. From sm_70 on, a lane waits for the lanes that its member mask names to reach
//! a shuffle with the same mask, which need not be the same instruction.
//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#data-movement-and-conversion-instructions-shfl-sync>

use super::collective::source_lane;
use super::lanes::{GROUP, Mask, Value, WARP, bits_of, lanes_of, warps_of, words};
use super::step::{Handler, Outcome, Step};

#[derive(Clone, Copy, Default)]
struct Letter {
    members: u32,
    /// In the warp.
    source: u8,
    /// The lane's own, and after the exchange its result.
    value: u32,
}

/// One group's shuffles in progress.
#[derive(Default)]
pub struct Mailbox {
    /// By lane; empty until it is first used.
    letters: Vec<Letter>,
    pub waiting: Mask,
}

impl Mailbox {
    /// Completes each shuffle whose living members are all waiting. Returns whether there was one.
    pub fn deliver(&mut self, alive: Mask) -> bool {
        let before = self.waiting;
        for (warp, mut left) in warps_of(before) {
            while let Some(first) = bits_of(left).next() {
                let members_of = |lane: usize| self.letters[warp * WARP + lane].members;
                let members = members_of(first);
                let party =
                    bits_of(left).filter(|&lane| members_of(lane) == members).fold(0, |party, lane| party | 1 << lane);
                left &= !party;
                if members & words(alive)[warp] & !party == 0 {
                    self.exchange(warp, party);
                }
            }
        }
        self.waiting != before
    }

    /// When no other lane can come: completes the shuffles all the same, if no value is missing.
    pub fn deliver_incomplete(&mut self) -> bool {
        let is_there =
            |lane: usize| self.waiting >> (lane / WARP * WARP + usize::from(self.letters[lane].source)) & 1 != 0;
        let can = lanes_of(self.waiting).all(is_there);
        warps_of(self.waiting).filter(|_| can).for_each(|(warp, party)| self.exchange(warp, party));
        can
    }

    /// PTX leaves a value from outside the party undefined.
    fn exchange(&mut self, warp: usize, party: u32) {
        let letters = &mut self.letters[warp * WARP..][..WARP];
        let posted: [u32; WARP] = std::array::from_fn(|lane| letters[lane].value);
        for lane in bits_of(party) {
            let source = usize::from(letters[lane].source);
            letters[lane].value = posted[if party >> source & 1 != 0 { source } else { lane }];
        }
        self.waiting &= !(Mask::from(party) << (warp * WARP));
    }
}

/// Whether every warp that runs has all its lanes running.
pub struct WholeWarps;

impl Handler for WholeWarps {
    #[inline(always)]
    fn full(step: &mut Step) -> Outcome {
        let active = &step.context.active;
        step.set(Value::flags(if active.count == active.warps as usize * WARP { Mask::MAX } else { 0 }));
        Ok(())
    }
}

/// The operand is the member mask of the shuffle that follows.
pub struct Members;

impl Handler for Members {
    fn full(step: &mut Step) -> Outcome {
        step.context.mailbox.letters.resize(GROUP, Letter::default());
        for lane in lanes_of(step.context.active.mask) {
            step.context.mailbox.letters[lane].members = step.lane(0, lane);
        }
        Ok(())
    }
}

/// The first half of a shuffle, with its operands.
pub struct Post;

impl Handler for Post {
    fn full(step: &mut Step) -> Outcome {
        for lane in lanes_of(step.context.active.mask) {
            let source = source_lane(step.op.immediates[0], lane % WARP, step.lane(1, lane), step.lane(2, lane));
            let value = step.lane(0, lane);
            let letter = &mut step.context.mailbox.letters[lane];
            (letter.value, letter.source) = (value, source.unwrap_or(lane % WARP) as u8);
        }
        step.context.mailbox.waiting |= step.context.active.mask;
        Ok(())
    }
}

pub struct StillWaiting;

impl Handler for StillWaiting {
    fn full(step: &mut Step) -> Outcome {
        step.set(Value::flags(step.context.mailbox.waiting));
        Ok(())
    }
}

/// The second half of a shuffle.
pub struct Collect;

impl Handler for Collect {
    fn full(step: &mut Step) -> Outcome {
        step.context.show_meeting();
        let (target, letters) = (step.target(), &step.context.mailbox.letters);
        lanes_of(step.context.active.mask).for_each(|lane| target.lanes()[lane].set(letters[lane].value));
        step.commit_any::<u32>(target);
        Ok(())
    }
}
