//! The number of a function, type or variable within its source.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EntityId(pub(super) u32);

impl EntityId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
