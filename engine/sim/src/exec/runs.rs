//! Finds the contiguous stretches in a row of addresses, as a collapsed loop makes where it crosses to the next row.

use super::lanes::{Mask, WARPS, from_words, lanes_of, warps_of};
use super::row::{Row, lanes_where};
use std::cell::{Ref, RefCell};

/// With shorter runs than this, a request is cheaper lane by lane.
const SHORTEST_RUNS: u32 = 10;
pub const MEMOS: usize = 8;

/// Lanes next to each other whose addresses are too.
#[derive(Clone, Copy)]
pub struct Run {
    pub lane: usize,
    pub lanes: usize,
    pub address: u64,
}

impl Run {
    /// From the start of ascending runs to their end, if all are aligned to their elements' `bytes`.
    #[inline(always)]
    pub fn extent(runs: &[Run], displacement: u64, bytes: u64) -> Option<std::ops::Range<u64>> {
        let (first, last) = (runs.first()?, runs.last()?);
        let start = first.address.wrapping_add(displacement);
        let end = start.checked_add((last.address - first.address).saturating_add(last.lanes as u64 * bytes))?;
        runs.iter().all(|run| run.address.wrapping_add(displacement).is_multiple_of(bytes)).then_some(start..end)
    }
}

pub type Memos = [RefCell<Vec<Run>>; MEMOS + 1];

/// Where an access keeps its runs, and whether an earlier access in its block has left the same ones there. A stencil
/// reads many neighbours through one address register.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Memo(pub u32);

impl Memo {
    /// One that no other access shares.
    pub const OWN: Self = Self((MEMOS as u32) << 1);

    pub fn filled(self) -> Self {
        Self(self.0 | 1)
    }

    pub fn new(index: usize, is_filled: bool) -> Self {
        Self((index as u32) << 1 | u32::from(is_filled))
    }

    /// For an access that does not look for runs, so that later ones find none.
    pub fn clear(self, memos: &Memos) {
        memos[(self.0 >> 1) as usize].borrow_mut().clear();
    }

    /// In ascending order; none if the addresses are not that regular.
    #[inline(always)]
    pub fn runs<'a>(self, memos: &'a Memos, addresses: &Row, mask: Mask, width: u64) -> Ref<'a, Vec<Run>> {
        let memo = &memos[(self.0 >> 1) as usize];
        // Machine code may have served a few lanes without coming here.
        if self.0 & 1 == 0 || mask.count_ones() <= SHORTEST_RUNS {
            let mut runs = memo.borrow_mut();
            runs.clear();
            if find(addresses, mask, width, &mut runs).is_none() {
                runs.clear();
            }
        }
        memo.borrow()
    }
}

#[inline(always)]
fn find(addresses: &Row, mask: Mask, width: u64, runs: &mut Vec<Run>) -> Option<()> {
    let (followers, most_runs) = (mask & mask << 1, mask.count_ones().div_ceil(SHORTEST_RUNS));
    (most_runs > 1).then_some(())?;
    let (mut breaks, mut count) = ([0; WARPS], 0);
    for (warp, word) in warps_of(followers) {
        let (own, before) = addresses.with_neighbours::<u64>(warp);
        breaks[warp] = word
            & lanes_where(
                #[inline(always)]
                |lane| before[lane].get().wrapping_add(width) != own[lane].get(),
            );
        count += breaks[warp].count_ones();
        if count > most_runs {
            return None;
        }
    }
    let starts = Some(mask & !followers | from_words(breaks)).filter(|starts| starts.count_ones() <= most_runs)?;
    let mut end = 0;
    for lane in lanes_of(starts) {
        let lanes = 1 + ((mask & !starts) >> lane >> 1).trailing_ones() as usize;
        let address = Some(addresses.lanes::<u64>()[lane].get()).filter(|&address| address >= end)?;
        runs.push(Run { lane, lanes, address });
        end = address.checked_add(lanes as u64 * width)?;
    }
    Some(())
}
