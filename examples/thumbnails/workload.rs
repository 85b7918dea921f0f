//! The batch that makes thumbnails, and the same work on the host.

use uberkernel::{Batch, Buffer, Engine, Source};

use crate::common::{Result, Workload, expect_equal};

pub const PICTURES: usize = 256;
const SIDE: usize = 32;

struct Picture {
    width: usize,
    height: usize,
    rgba: Vec<u8>,
}

impl Picture {
    /// Gradients and noise, from 64 x 48 to 124 x 108 pixels. The first 256 all differ in size.
    fn generate(index: usize) -> Self {
        let (width, height) = (64 + 4 * (index % 16), 48 + 4 * ((index + index / 16) % 16));
        let mut random = fastrand::Rng::with_seed(index as u64);
        let pixel = |at| [(at % width * 255 / width) as u8, (at / width * 255 / height) as u8, random.u8(..), 255];
        Self { width, height, rgba: (0..width * height).flat_map(pixel).collect() }
    }

    fn thumbnail(&self) -> Vec<u8> {
        let luma = |x: usize, y: usize| {
            let pixel = &self.rgba[4 * (y.min(self.height - 1) * self.width + x.min(self.width - 1))..];
            ((77.0 * f64::from(pixel[0]) + 150.0 * f64::from(pixel[1]) + 29.0 * f64::from(pixel[2])) / 256.0).round()
        };
        let position = |at: usize, side: usize| (at as f64 + 0.5) * side as f64 / SIDE as f64 - 0.5;
        let pixel = |at: usize| {
            let (x, y) = (position(at % SIDE, self.width), position(at / SIDE, self.height));
            let row = |y| luma(x as usize, y) * (1.0 - x.fract()) + luma(x as usize + 1, y) * x.fract();
            (row(y as usize) * (1.0 - y.fract()) + row(y as usize + 1) * y.fract()).round() as u8
        };
        (0..SIDE * SIDE).map(pixel).collect()
    }
}

pub struct Thumbnails {
    batch: Batch,
    results: Vec<(Picture, Buffer<u8>, Buffer<u32>)>,
}

impl Thumbnails {
    pub fn new(engine: &Engine, pictures: usize) -> Result<Self> {
        let module = engine.register(Source::ready("picture"))?;
        let (grey, resize) = (module.kernel("grey")?, module.kernel("resize")?);
        let histogram = engine.register(Source::ready("histogram"))?.kernel("histogram")?;

        let (mut batch, mut results) = (Batch::new(), Vec::new());
        for picture in (0..pictures).map(Picture::generate) {
            let (width, height) = (picture.width, picture.height);
            let (rgba, luma) = (engine.buffer_from(&picture.rgba)?, engine.buffer::<u8>(width * height)?);
            let (small, counts) = (engine.buffer::<u8>(SIDE * SIDE)?, engine.buffer::<u32>(256)?);
            batch.push(grey.task(width * height).arg(&rgba).arg(&luma))?;
            batch.push(resize.task([SIDE, SIDE]).arg(&luma).arg(width).arg(height).arg(&small))?;
            batch.push(histogram.task(256).local(256).arg(&small).arg(SIDE * SIDE).arg(&counts))?;
            results.push((picture, small, counts));
        }
        Ok(Self { batch, results })
    }
}

impl Workload for Thumbnails {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, _: &Engine) -> Result {
        for (index, (picture, small, counts)) in self.results.iter().enumerate() {
            let (thumbnail, mut histogram) = (picture.thumbnail(), [0; 256]);
            thumbnail.iter().for_each(|&luma| histogram[usize::from(luma)] += 1);
            expect_equal(&format!("thumbnail {index}"), &small.read()?, &thumbnail)?;
            expect_equal(&format!("histogram {index}"), &counts.read()?, &histogram)?;
        }
        Ok(())
    }
}
