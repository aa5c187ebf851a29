//! Passes over whole arrays, on several threads if they are large.

use std::ops::Range;

/// A thread's share is at least this, and a multiple of it.
const SMALLEST_SHARE: usize = 2 << 20;
/// More cannot get more from the memory.
const MOST_THREADS: usize = 12;

pub const BLOCK: usize = 2048;

fn share_of(bytes: usize) -> usize {
    static THREADS: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS));
    bytes.div_ceil(*THREADS).max(1).next_multiple_of(SMALLEST_SHARE)
}

fn side_by_side<T: Send, R: Send>(mut shares: impl Iterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let own = shares.next();
    std::thread::scope(|scope| {
        let others = Vec::from_iter(shares.map(|share| scope.spawn(|| work(share))));
        let others = others.into_iter().map(|thread| thread.join().expect("no pass panics"));
        own.map(&work).into_iter().chain(others).collect()
    })
}

/// Of slices of one length.
pub fn copy(to: &mut [u8], from: &[u8]) {
    if from.len() <= SMALLEST_SHARE {
        return to.copy_from_slice(from);
    }
    let share = share_of(from.len());
    side_by_side(to.chunks_mut(share).zip(from.chunks(share)), |(to, from)| to.copy_from_slice(from));
}

/// Of slices of one length.
pub fn are_equal(one: &[u8], other: &[u8]) -> bool {
    let share = share_of(one.len());
    !side_by_side(one.chunks(share).zip(other.chunks(share)), |(one, other)| one == other).contains(&false)
}

fn add_run(runs: &mut Vec<Range<usize>>, run: Range<usize>) {
    match runs.last_mut() {
        Some(last) if last.end == run.start => last.end = run.end,
        _ => runs.push(run),
    }
}

fn runs_from<const UNIT: usize>(start: usize, one: &[u8], other: &[u8]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    for (start, (one, other)) in (start..).step_by(BLOCK).zip(one.chunks(BLOCK).zip(other.chunks(BLOCK))) {
        if one != other {
            let ((ours, our_rest), (theirs, their_rest)) = (one.as_chunks::<UNIT>(), other.as_chunks::<UNIT>());
            let differing = (start..).step_by(UNIT).zip(ours.iter().zip(theirs)).filter(|(_, (a, b))| a != b);
            differing.for_each(|(at, _)| add_run(&mut runs, at..at + UNIT));
            if our_rest != their_rest {
                add_run(&mut runs, start + ours.len() * UNIT..start + one.len());
            }
        }
    }
    runs
}

/// The runs of whole `unit`s, of 1, 2, 4, 8 or [`BLOCK`] bytes, in which two slices differ.
pub fn differing_runs(one: &[u8], other: &[u8], unit: usize) -> Vec<Range<usize>> {
    let find = [runs_from::<1>, runs_from::<2>, runs_from::<4>, runs_from::<8>, runs_from::<BLOCK>]
        [unit.ilog2().min(4) as usize];
    let share = share_of(one.len());
    let shares = (0..).step_by(share).zip(one.chunks(share).zip(other.chunks(share)));
    let mut runs = Vec::new();
    for run in side_by_side(shares, |(start, (one, other))| find(start, one, other)).into_iter().flatten() {
        add_run(&mut runs, run);
    }
    runs
}

#[test]
fn runs_cover_whole_units_across_shares() {
    assert_eq!(differing_runs(b"abcdefghi", b"aXXdefghX", 2), [0..4, 8..9]);
    let (zeros, mut other) = (vec![0; 2 * SMALLEST_SHARE], vec![0; 2 * SMALLEST_SHARE]);
    other[SMALLEST_SHARE - 1..SMALLEST_SHARE + 1].fill(1);
    other[9] = 1;
    assert_eq!(differing_runs(&zeros, &other, 8), [8..16, SMALLEST_SHARE - 8..SMALLEST_SHARE + 8]);
    assert!(!are_equal(&zeros, &other));
    copy(&mut other, &zeros);
    assert!(are_equal(&zeros, &other));
}
