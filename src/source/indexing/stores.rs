//! The stores that can wait until a work-item has run other items too.

use super::{Access, Indexing, Site, TokenAt};
use crate::source::typing::scalar::ScalarType;

/// The text `p[i]` or `*p`, through which an item writes one whole element at most once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Store {
    pub tokens: [TokenAt; 2],
    pub scalar: ScalarType,
    pub lanes: u8,
    /// It is the target of an operator such as `+=`.
    pub reads_first: bool,
}

impl Indexing {
    /// All the writes of a kernel that has no loop, in order. `None` unless each is a [`Store`] after which the item reads nothing
    /// through that parameter.
    pub fn final_stores(&self) -> Option<Vec<Store>> {
        (!self.parameters.is_empty() && self.parameters.iter().all(|used| used.lost_at.is_none())).then_some(())?;
        let store = |(at, write): (usize, &Access)| {
            let Site::Element { first, last, lanes } = write.site else { return None };
            let (before, after) = (&self.accesses[..at], &self.accesses[at + 1..]);
            let is_same_text = |other: &&Access| other.site.key() == Some(last);
            let reads_first = before.last().filter(is_same_text).is_some_and(|other| !other.is_write);
            let is_once = self.accesses.iter().filter(is_same_text).count() == 1 + usize::from(reads_first);
            let is_final = after.iter().all(|later| later.is_write || later.parameter != write.parameter);
            let scalar = write.scalar.filter(|&scalar| scalar != ScalarType::Half)?;
            (write.is_whole && is_once && is_final).then_some(Store {
                tokens: [first, last],
                scalar,
                lanes,
                reads_first,
            })
        };
        self.accesses.iter().enumerate().filter(|(_, access)| access.is_write).map(store).collect()
    }
}
