//! The batch that transforms blocks, and its inverse on the host.

use uberkernel::{Batch, Buffer, Engine, Source};

use crate::common::{Result, Workload, expect_equal};

pub const BLOCK: usize = 1024;
pub const BLOCKS: usize = 256;

/// Words drawn from a short list, which compress much as prose does.
pub fn generated_text(len: usize) -> Vec<u8> {
    let words = "a batch gives the results of its tasks one by one on an in-order queue and sooner each kernel \
                 runs over some range with arguments while every wave holds work that depends upon nothing else";
    let (words, mut random) = (words.split(' ').collect::<Vec<_>>(), fastrand::Rng::with_seed(1));
    std::iter::repeat_with(|| words[random.usize(..words.len())].bytes().chain(*b" ")).flatten().take(len).collect()
}

struct Block {
    ranks: Buffer<u8>,
    origin: Buffer<u32>,
    counts: Buffer<u32>,
}

pub struct Compression {
    batch: Batch,
    input: Vec<u8>,
    blocks: Vec<Block>,
}

impl Compression {
    pub fn new(engine: &Engine, input: Vec<u8>) -> Result<Self> {
        let bwt = engine.register(Source::ready("bwt").define("MAX_BLOCK", BLOCK))?;
        let (sort, last_column) = (bwt.kernel("sort_rotations")?, bwt.kernel("last_column")?);
        let move_to_front = bwt.kernel("move_to_front")?;
        let histogram = engine.register(Source::ready("histogram"))?.kernel("histogram")?;

        let whole = engine.buffer_from(&input)?;
        let (mut batch, mut blocks) = (Batch::new(), Vec::new());
        for start in (0..input.len()).step_by(BLOCK) {
            let len = BLOCK.min(input.len() - start);
            let bytes = whole.slice(start..start + len)?;
            let (order, last) = (engine.buffer::<u16>(len)?, engine.buffer::<u8>(len)?);
            let block = Block { ranks: engine.buffer(len)?, origin: engine.buffer(1)?, counts: engine.buffer(256)? };
            batch.push(sort.task(256).local(256).arg(&bytes).arg(len).arg(&order))?;
            batch.push(last_column.task(len).arg(&bytes).arg(&order).arg(&last).arg(&block.origin))?;
            batch.push(move_to_front.task(len).arg(&last).arg(&block.ranks))?;
            batch.push(histogram.task(256).local(256).arg(&block.ranks).arg(len).arg(&block.counts))?;
            blocks.push(block);
        }
        Ok(Self { batch, input, blocks })
    }

    /// For each block, how often each rank came: what an entropy coder would start from.
    pub fn histograms(&self, engine: &Engine) -> Result<Vec<Vec<u32>>> {
        let counts = engine.read_many(self.blocks.iter().map(|block| &block.counts))?;
        (0..self.blocks.len()).map(|index| Ok(counts.get(index)?.to_vec())).collect()
    }
}

impl Workload for Compression {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, engine: &Engine) -> Result {
        let histograms = self.histograms(engine)?;
        for (index, (block, original)) in self.blocks.iter().zip(self.input.chunks(BLOCK)).enumerate() {
            let (ranks, mut histogram) = (block.ranks.read()?, [0; 256]);
            ranks.iter().for_each(|&rank| histogram[usize::from(rank)] += 1);
            expect_equal(&format!("histogram {index}"), &histograms[index], &histogram)?;
            let restored = undo_sort(&undo_move_to_front(&ranks), block.origin.read()?[0] as usize);
            expect_equal(&format!("restored block {index}"), &restored, original)?;
        }
        Ok(())
    }
}

fn undo_move_to_front(ranks: &[u8]) -> Vec<u8> {
    let mut list: Vec<u8> = (0..=255).collect();
    let byte = |&rank: &u8| {
        list[..=usize::from(rank)].rotate_right(1);
        list[0]
    };
    ranks.iter().map(byte).collect()
}

/// A stable sort of the last column leads from each row to that of the next rotation.
fn undo_sort(last: &[u8], origin: usize) -> Vec<u8> {
    let mut next: Vec<usize> = (0..last.len()).collect();
    next.sort_by_key(|&row| last[row]);
    let rows = std::iter::successors(next.get(origin), |&&row| next.get(row));
    rows.take(last.len()).map(|&row| last[row]).collect()
}
