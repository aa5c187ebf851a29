//! gfortran's array descriptor, the same since GCC 8.

const HIGHEST_RANK: usize = 15;
const INTEGER: i8 = 1;

#[repr(C)]
pub struct Descriptor {
    data: u64,
    offset: i64,
    element_bytes: u64,
    version: i32,
    rank: i8,
    of: i8,
    attribute: i16,
    span: i64,
}

impl Descriptor {
    /// Whether gfortran has filled it in. That of an undefined pointer holds whatever was in its memory.
    pub fn is_defined(&self, rank: i32) -> bool {
        self.version == 0 && i32::from(self.rank) == rank
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dimension {
    /// In a descriptor, in elements.
    pub stride: i64,
    pub lower: i64,
    pub upper: i64,
}

impl Dimension {
    /// 0 also for the last dimension of an assumed-size array.
    pub fn extent(&self) -> i64 {
        (self.upper - self.lower + 1).max(0)
    }
}

/// Where the elements of a variable or section lie.
pub struct Layout<'a> {
    pub first: u64,
    pub element_bytes: u64,
    pub dimensions: &'a [Dimension],
    strides_are_bytes: bool,
    of: i8,
}

impl<'a> Layout<'a> {
    /// # Safety
    /// It must be a descriptor that gfortran made, which its dimensions follow.
    pub unsafe fn of(descriptor: *const Descriptor) -> Layout<'a> {
        // SAFETY: the caller's promise.
        let (header, dimensions) = unsafe {
            let rank = usize::try_from((*descriptor).rank).unwrap_or(0).min(HIGHEST_RANK);
            (&*descriptor, std::slice::from_raw_parts(descriptor.add(1).cast(), rank))
        };
        Layout {
            first: header.data,
            element_bytes: header.element_bytes,
            dimensions,
            strides_are_bytes: false,
            of: header.of,
        }
    }

    /// With strides in bytes, which need be no multiple of the element's.
    pub fn in_bytes(first: u64, element_bytes: u64, dimensions: &'a [Dimension]) -> Layout<'a> {
        Layout { first, element_bytes, dimensions, strides_are_bytes: true, of: 0 }
    }

    fn step(&self, dimension: &Dimension) -> i64 {
        dimension.stride.wrapping_mul(if self.strides_are_bytes { 1 } else { self.element_bytes as i64 })
    }

    /// The lowest address and the bytes from there to the end of the highest element.
    pub fn range(&self) -> (u64, u64) {
        if self.dimensions.iter().any(|dimension| dimension.extent() == 0) {
            return (self.first, 0);
        }
        let reaches =
            self.dimensions.iter().map(|dimension| (dimension.extent() - 1).saturating_mul(self.step(dimension)));
        reaches.fold((self.first, self.element_bytes), |(start, bytes), reach| {
            (start.wrapping_add_signed(reach.min(0)), bytes.saturating_add(reach.unsigned_abs()))
        })
    }

    /// Visits the start and size of each contiguous piece, lowest first.
    pub fn for_each_run(&self, mut visit: impl FnMut(u64, u64)) {
        let ((start, bytes), mut run, mut outer) = (self.range(), self.element_bytes, self.dimensions);
        while let [inner, rest @ ..] = outer
            && (inner.extent() <= 1 || self.step(inner).unsigned_abs() == run)
        {
            (run, outer) = (run.saturating_mul(inner.extent() as u64), rest);
        }
        if run >= bytes { visit(start, bytes) } else { self.walk(start, outer, &mut |start| visit(start, run)) }
    }

    fn walk(&self, start: u64, dimensions: &[Dimension], visit: &mut dyn FnMut(u64)) {
        let Some((slowest, faster)) = dimensions.split_last() else { return visit(start) };
        for index in 0..slowest.extent() as u64 {
            self.walk(start + index * self.step(slowest).unsigned_abs(), faster, visit);
        }
    }

    /// The pieces of a section that has gaps; none when it has no gap.
    pub fn runs(&self) -> Vec<(u64, u64)> {
        let (whole, mut runs) = (self.range(), Vec::new());
        self.for_each_run(|start, bytes| runs.extend(Some((start, bytes)).filter(|&run| run != whole)));
        runs
    }

    /// The value of an integer scalar of any kind.
    pub fn integer(&self) -> Option<i64> {
        // SAFETY: the descriptor gives the address and size of a live scalar.
        unsafe {
            match (self.of, self.dimensions.len(), self.element_bytes) {
                (INTEGER, 0, 1) => Some((self.first as *const i8).read().into()),
                (INTEGER, 0, 2) => Some((self.first as *const i16).read_unaligned().into()),
                (INTEGER, 0, 4) => Some((self.first as *const i32).read_unaligned().into()),
                (INTEGER, 0, 8 | 16) => Some((self.first as *const i64).read_unaligned()),
                _ => None,
            }
        }
    }
}

#[test]
fn sections_are_cut_at_their_gaps() {
    let layout = |dimensions: &[(i64, i64)]| {
        let dimensions: Vec<_> =
            dimensions.iter().map(|&(stride, upper)| Dimension { stride, lower: 1, upper }).collect();
        let layout = Layout { first: 1000, element_bytes: 8, dimensions: &dimensions, strides_are_bytes: false, of: 0 };
        (layout.range(), layout.runs())
    };
    assert_eq!(layout(&[(1, 4), (4, 3)]), ((1000, 96), vec![]));
    assert_eq!(layout(&[(1, 2), (4, 3)]), ((1000, 80), vec![(1000, 16), (1032, 16), (1064, 16)]));
    assert_eq!(layout(&[(7, 1), (-2, 2)]), ((984, 24), vec![(984, 8), (1000, 8)]));
    assert_eq!(layout(&[(2, 5), (10, 0)]), ((1000, 0), vec![]));
}
