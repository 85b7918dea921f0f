//! The words in which the device's copy of a table differs from the host's, as plain data.

use std::ops::Range;

/// A command costs about as much as uploading this many more words.
const WORDS_PER_COMMAND: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Dirty(Vec<Range<usize>>);

impl Dirty {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mark(&mut self, words: Range<usize>) {
        match self.0.last_mut() {
            Some(last)
                if words.start <= last.end + WORDS_PER_COMMAND && last.start <= words.end + WORDS_PER_COMMAND =>
            {
                *last = last.start.min(words.start)..last.end.max(words.end);
            }
            _ => self.0.push(words),
        }
    }

    /// Notes that the table `old`, which may be empty, has become `new`.
    pub fn mark_differences(&mut self, old: &[u32], new: &[u32]) {
        const CHUNK: usize = 64;
        let common = old.len().min(new.len());
        for (index, (old, new)) in old[..common].chunks(CHUNK).zip(new[..common].chunks(CHUNK)).enumerate() {
            if old != new {
                self.mark(index * CHUNK..index * CHUNK + new.len());
            }
        }
        if new.len() > common {
            self.mark(common..new.len());
        }
    }

    /// What to upload of a table of this length, in order and in few pieces.
    pub fn pieces(&mut self, len: usize) -> &[Range<usize>] {
        let mut marks = std::mem::take(&mut self.0);
        marks.sort_unstable_by_key(|words| words.start);
        for words in marks.into_iter().filter(|words| words.start < len) {
            self.mark(words.start..words.end.min(len));
        }
        &self.0
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn near_changes_share_an_upload_and_far_ones_do_not() {
        let mut dirty = Dirty::default();
        for words in [100_000..100_001, 5..6, 100_900..100_902, 200..201, 300_000..300_001] {
            dirty.mark(words);
        }
        assert_eq!(dirty.pieces(100_901), [5..201, 100_000..100_901]);
    }

    #[test]
    fn a_table_that_is_the_same_or_only_shorter_needs_no_upload() {
        let mut dirty = Dirty::default();
        dirty.mark_differences(&[7; 500], &[7; 500]);
        dirty.mark_differences(&[7; 500], &[7; 130]);
        assert!(dirty.is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn uploading_the_pieces_gives_the_new_table(
            versions in prop::collection::vec((1..80_000usize, prop::collection::vec(0..80_000usize, 0..4)), 1..4)
        ) {
            let mut host = vec![0u32; 50_000];
            let mut device = host.clone();
            let mut dirty = Dirty::default();
            for (len, changed) in versions {
                let mut new = host.clone();
                new.resize(len, 9);
                changed.into_iter().for_each(|word| new[word % len] += 1);
                dirty.mark_differences(&host, &new);
                host = new;
            }
            device.resize(host.len(), u32::MAX);
            for words in dirty.pieces(host.len()) {
                device[words.clone()].copy_from_slice(&host[words.clone()]);
            }
            prop_assert!(device == host);
        }
    }
}
