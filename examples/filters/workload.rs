//! A neighbourhood filter and two point filters on a 3-D image, with temporaries between them.

use uberkernel::{Batch, ChannelType, Channels, Engine, Image, ImageFormat, ImageKind, Source};

use crate::common::{Result, Workload, expect_close, noise};

const GAIN: f32 = 1.5;
const LIMIT: f32 = 0.5;

pub struct Filters {
    batch: Batch,
    /// The same work as one kernel.
    #[allow(dead_code, reason = "only the benchmark runs it")]
    pub by_hand: Batch,
    input: Vec<f32>,
    output: Image,
    side: usize,
}

impl Filters {
    pub fn new(engine: &Engine, side: usize) -> Result<Self> {
        let module = engine.register(Source::code(include_str!("filters.cl")).name("filters"))?;
        let (kind, format, size) = (ImageKind::Image3d, ImageFormat::new(Channels::R, ChannelType::Float), [side; 3]);
        let (from, output) = (engine.image(kind, format, &size)?, engine.image(kind, format, &size)?);
        let (smoothed, brightened) =
            (engine.temporary_image(kind, format, &size)?, engine.temporary_image(kind, format, &size)?);
        smoothed.set_name("smoothed");
        brightened.set_name("brightened");
        let input = noise(1, side.pow(3));
        from.write(&input)?;

        let (mut batch, mut by_hand) = (Batch::new(), Batch::new());
        batch.push(module.kernel("smooth")?.task(size).arg(&from).arg(&smoothed))?;
        batch.push(module.kernel("brighten")?.task(size).arg(&smoothed).arg(&brightened).arg(GAIN))?;
        batch.push(module.kernel("clip")?.task(size).arg(&brightened).arg(&output).arg(LIMIT))?;
        by_hand.push(module.kernel("all_in_one")?.task(size).arg(&from).arg(&output).arg(GAIN).arg(LIMIT))?;
        Ok(Self { batch, by_hand, input, output, side })
    }

    fn expected(&self, at: usize) -> f32 {
        let mut sum = 2.0 * self.input[at];
        for stride in [1, self.side, self.side * self.side] {
            let position = at / stride % self.side;
            sum += self.input[if position > 0 { at - stride } else { at }];
            sum += self.input[if position + 1 < self.side { at + stride } else { at }];
        }
        (0.125 * sum * GAIN).clamp(-LIMIT, LIMIT)
    }
}

impl Workload for Filters {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, _: &Engine) -> Result {
        let expected: Vec<f32> = (0..self.input.len()).map(|at| self.expected(at)).collect();
        expect_close("the filtered volume", &self.output.read()?, &expected)
    }
}
