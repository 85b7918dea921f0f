//! The batch that filters volumes, and the same filters on the host.

use uberkernel::{Arg, Batch, Buffer, ChannelType, Channels, Engine, Image, ImageFormat, ImageKind, Source};

use crate::common::{Result, Workload, expect_close, noise};

pub const VOLUMES: usize = 256;
pub const SIZE: [usize; 3] = [16, 16, 16];

#[derive(Clone, Copy, Debug)]
pub enum Storage {
    Buffers,
    Images,
}

enum Volume {
    Buffer(Buffer<f32>),
    Image(Image),
}

impl Volume {
    fn new(engine: &Engine, storage: Storage, size: [usize; 3], values: &[f32]) -> Result<Self> {
        Ok(match storage {
            Storage::Buffers => Self::Buffer(engine.buffer_from(values)?),
            Storage::Images => {
                let image =
                    engine.image(ImageKind::Image3d, ImageFormat::new(Channels::R, ChannelType::Float), &size)?;
                image.write(values)?;
                Self::Image(image)
            }
        })
    }

    fn arg(&self) -> Arg {
        match self {
            Self::Buffer(buffer) => buffer.into(),
            Self::Image(image) => image.into(),
        }
    }

    fn read(&self) -> uberkernel::Result<Vec<f32>> {
        match self {
            Self::Buffer(buffer) => buffer.read(),
            Self::Image(image) => image.read(),
        }
    }
}

pub struct Volumes {
    batch: Batch,
    size: [usize; 3],
    results: Vec<(Vec<f32>, Volume)>,
}

impl Volumes {
    pub fn new(engine: &Engine, storage: Storage, count: usize, size: [usize; 3]) -> Result<Self> {
        let module = engine.register(Source::ready(match storage {
            Storage::Buffers => "volume",
            Storage::Images => "volume_image",
        }))?;
        let (blur, laplacian) = (module.kernel("blur")?, module.kernel("laplacian")?);

        let zeros = vec![0.0; size.iter().product()];
        let volume = |values: &[f32]| Volume::new(engine, storage, size, values);
        let (mut batch, mut results) = (Batch::new(), Vec::new());
        for values in (0..count).map(|seed| noise(seed, zeros.len())) {
            let (input, smooth, edges) = (volume(&values)?, volume(&zeros)?, volume(&zeros)?);
            batch.push(blur.task(size).arg(input.arg()).arg(smooth.arg()))?;
            batch.push(laplacian.task(size).arg(smooth.arg()).arg(edges.arg()))?;
            results.push((values, edges));
        }
        Ok(Self { batch, size, results })
    }
}

impl Workload for Volumes {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, _: &Engine) -> Result {
        for (index, (input, edges)) in self.results.iter().enumerate() {
            let smooth = convolve(input, self.size, [1.0 / 27.0; 4]);
            let expected = convolve(&smooth, self.size, [-6.0, 1.0, 0.0, 0.0]);
            expect_close(&format!("volume {index}"), &edges.read()?, &expected)?;
        }
        Ok(())
    }
}

/// `weights` are those of the centre, a face, an edge and a corner of a 3 x 3 x 3 neighbourhood.
fn convolve(volume: &[f32], [width, height, depth]: [usize; 3], weights: [f64; 4]) -> Vec<f32> {
    let moved = |at: usize, by: isize, side: usize| at.saturating_add_signed(by).min(side - 1);
    let voxel = |at: usize| {
        let (x, y, z) = (at % width, at / width % height, at / width / height);
        let term = |[dx, dy, dz]: [isize; 3]| {
            let value = volume[(moved(z, dz, depth) * height + moved(y, dy, height)) * width + moved(x, dx, width)];
            weights[(dx.abs() + dy.abs() + dz.abs()) as usize] * f64::from(value)
        };
        (0..27).map(|nth| term([nth % 3 - 1, nth / 3 % 3 - 1, nth / 9 - 1])).sum::<f64>() as f32
    };
    (0..volume.len()).map(voxel).collect()
}
