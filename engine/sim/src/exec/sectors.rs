//! Counts the sectors and lines that a warp touches.

use super::lanes::WARP;
use crate::memory::SECTOR;

/// Compares all pairs, which vectors do faster than they could sort. Any past the first `count` are repeats.
#[inline(always)]
pub fn distinct_nearby(sectors: &[u32; WARP], count: usize) -> (u64, u64) {
    const PART: usize = 8;
    let (mut distinct_sectors, mut distinct_lines) = (0u32, 0u32);
    for start in (0..WARP).step_by(PART).take_while(|&start| start < count) {
        // The least difference from any earlier lane.
        let mut nearest = [u32::MAX; PART];
        for &earlier in &sectors[..start] {
            for lane in 0..PART {
                nearest[lane] = nearest[lane].min(sectors[start + lane] ^ earlier);
            }
        }
        for earlier in 0..PART - 1 {
            for lane in 0..PART {
                let not_earlier = if lane > earlier { 0 } else { u32::MAX };
                nearest[lane] = nearest[lane].min(sectors[start + lane] ^ sectors[start + earlier] | not_earlier);
            }
        }
        for difference in nearest {
            distinct_sectors += u32::from(difference != 0);
            distinct_lines += u32::from(difference >= (LINE / SECTOR) as u32);
        }
    }
    (distinct_sectors.into(), distinct_lines.into())
}

pub const LINE: u64 = 128;
