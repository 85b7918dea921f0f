//! The free blocks of all arenas, as plain data.

use std::collections::{BTreeMap, BTreeSet};

/// Some bytes of one arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub arena: u64,
    pub start: u64,
    pub bytes: u64,
}

impl Block {
    pub fn end(self) -> u64 {
        self.start + self.bytes
    }
}

/// It holds each block twice: by place, to merge it with its neighbours, and by size, to find the best fit.
#[derive(Default)]
pub(super) struct FreeList {
    by_place: BTreeMap<(u64, u64), u64>,
    by_size: BTreeSet<(u64, u64, u64)>,
}

impl FreeList {
    /// The start of the smallest free block that is large enough. It stays free.
    pub fn best_fit(&self, bytes: u64) -> Option<Block> {
        self.by_size.range((bytes, 0, 0)..).next().map(|&(_, arena, start)| Block { arena, start, bytes })
    }

    /// Takes the start of a free block, or all of it. `None` if there is no such block.
    pub fn take(&mut self, block: Block) -> Option<()> {
        let rest = self.by_place.get(&(block.arena, block.start))?.checked_sub(block.bytes)?;
        self.remove(block.arena, block.start);
        self.insert(Block { start: block.end(), bytes: rest, ..block });
        Some(())
    }

    /// Gives the block with the free neighbours that it has been merged with.
    pub fn release(&mut self, mut block: Block) -> Block {
        block.bytes += self.remove(block.arena, block.end());
        let before = self.by_place.range((block.arena, 0)..(block.arena, block.start)).next_back();
        if let Some((&(_, start), &bytes)) = before
            && start + bytes == block.start
        {
            block.start = start;
            block.bytes += self.remove(block.arena, start);
        }
        self.insert(block);
        block
    }

    fn insert(&mut self, Block { arena, start, bytes }: Block) {
        if bytes > 0 {
            self.by_place.insert((arena, start), bytes);
            self.by_size.insert((bytes, arena, start));
        }
    }

    /// Gives the size of the block that started there, which is 0 if none did.
    pub fn remove(&mut self, arena: u64, start: u64) -> u64 {
        let bytes = self.by_place.remove(&(arena, start)).unwrap_or(0);
        self.by_size.remove(&(bytes, arena, start));
        bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn block(arena: u64, start: u64, bytes: u64) -> Block {
        Block { arena, start, bytes }
    }

    #[test]
    fn the_smallest_block_that_fits_is_chosen() {
        let mut list = FreeList::default();
        for free in [block(0, 0, 100), block(1, 50, 30), block(1, 0, 10)] {
            list.release(free);
        }
        assert_eq!(list.best_fit(20), Some(block(1, 50, 20)));
        assert_eq!(list.best_fit(31), Some(block(0, 0, 31)));
        assert_eq!(list.best_fit(101), None);
        assert_eq!(list.take(block(1, 50, 31)), None);
    }

    #[test]
    fn blocks_of_two_arenas_never_merge() {
        let mut list = FreeList::default();
        list.release(block(0, 0, 8));
        assert_eq!(list.release(block(1, 8, 8)), block(1, 8, 8));
        assert_eq!(list.release(block(0, 8, 8)), block(0, 0, 16));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn blocks_never_overlap_and_all_room_comes_back(actions in prop::collection::vec((any::<bool>(), 1..200u64), 0..100)) {
            let whole = block(0, 0, 2000);
            let mut list = FreeList::default();
            list.release(whole);
            let mut held: Vec<Block> = Vec::new();
            for (frees, number) in actions {
                if frees && !held.is_empty() {
                    list.release(held.swap_remove(number as usize % held.len()));
                } else if let Some(new) = list.best_fit(number) {
                    prop_assert_eq!(list.take(new), Some(()));
                    prop_assert!(new.end() <= whole.end());
                    prop_assert!(held.iter().all(|old| old.end() <= new.start || new.end() <= old.start));
                    held.push(new);
                }
            }
            for block in held {
                list.release(block);
            }
            prop_assert_eq!(list.best_fit(whole.bytes), Some(whole));
        }
    }
}
