//! The shapes of launches and of rectangular copies.

use uberkernel::Dims;

/// The NDRange of a launch.
#[derive(Clone, Copy, Hash)]
pub struct Range {
    pub global: Dims,
    pub local: Option<Dims>,
    pub offset: Option<Dims>,
}

impl Range {
    /// A list is empty where the call gave none.
    pub fn new(global: &[usize], local: &[usize], offset: &[usize]) -> Self {
        let dims = |sides: &[usize]| match *sides {
            [x] => Some(Dims::from(x)),
            [x, y] => Some([x, y].into()),
            [x, y, z] => Some([x, y, z].into()),
            _ => None,
        };
        // Some drivers take a work-group size of zeros to mean none.
        let local = dims(local).filter(|_| !local.contains(&0));
        Self { global: dims(global).unwrap_or(0.into()), local, offset: dims(offset) }
    }
}

/// Rows of bytes, in slices.
#[derive(Clone, Copy, Hash)]
pub struct Rect {
    /// The bytes of a row, the rows of a slice, and the slices.
    pub region: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Rect {
    /// A pitch of 0 leaves no gap.
    pub fn new(region: [usize; 3], [row_pitch, slice_pitch]: [usize; 2]) -> Self {
        let row_pitch = if row_pitch == 0 { region[0] } else { row_pitch };
        Self { region, row_pitch, slice_pitch: if slice_pitch == 0 { row_pitch * region[1] } else { slice_pitch } }
    }

    pub fn start(self, [byte, row, slice]: [usize; 3]) -> usize {
        byte + row * self.row_pitch + slice * self.slice_pitch
    }

    /// From the start of its first row to the end of its last.
    pub fn bytes(self) -> usize {
        let [bytes, rows, slices] = self.region;
        if self.region.contains(&0) { 0 } else { self.start([bytes, rows - 1, slices - 1]) }
    }

    /// Without the gaps.
    pub fn packed_bytes(self) -> usize {
        self.region.iter().fold(1, |bytes, &side| bytes.saturating_mul(side))
    }

    pub fn row_starts(self) -> impl Iterator<Item = usize> {
        (0..self.region[2]).flat_map(move |slice| (0..self.region[1]).map(move |row| self.start([0, row, slice])))
    }
}
