//! What a value may depend on.

use std::ops::{BitOr, BitOrAssign};

/// One bit for each loop that is open, the outermost first.
pub(super) type Loops = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Origin {
    /// Not 0 if it may differ between the work-items of a group. For a condition, the bits say which `if` is at fault.
    pub divergence: u64,
    /// The loops in which it was read from global memory.
    pub loaded: Loops,
    /// Those in which that was a volatile or an atomic read, so that it may show another work-group's write.
    pub polled: Loops,
    /// Those that compute it from its own earlier value, as they do a counter.
    pub stepped: Loops,
}

impl Origin {
    pub const NONE: Self = Self { divergence: 0, loaded: 0, polled: 0, stepped: 0 };
    /// The bit that stands for no `if` in particular.
    pub const OTHER_CAUSE: u64 = 1 << 63;
    pub const WORK_ITEM: Self = Self { divergence: Self::OTHER_CAUSE, ..Self::NONE };

    pub fn within(self, loops: Loops) -> Self {
        Self { loaded: self.loaded & loops, polled: self.polled & loops, stepped: self.stepped & loops, ..self }
    }

    pub fn uniform(self) -> Self {
        Self { divergence: 0, ..self }
    }

    /// What it passes on to a value that it only chooses, or that goes through memory.
    pub fn indirect(self) -> Self {
        Self { divergence: if self.divergence == 0 { 0 } else { Self::OTHER_CAUSE }, polled: self.polled, ..Self::NONE }
    }
}

impl BitOr for Origin {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            divergence: self.divergence | other.divergence,
            loaded: self.loaded | other.loaded,
            polled: self.polled | other.polled,
            stepped: self.stepped | other.stepped,
        }
    }
}

impl BitOrAssign for Origin {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
