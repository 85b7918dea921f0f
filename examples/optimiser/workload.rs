//! The batch of one Adam step, and the same step on the host.

use uberkernel::{Batch, Buffer, Engine, Source};

use crate::common::{Result, Workload, expect_close, noise};

/// The channels of ResNet-50's first layer.
pub const WIDTH: usize = 64;
const STEP: i32 = 10;
const LEARNING_RATE: f32 = 0.01;
const BETAS: (f32, f32) = (0.9, 0.999);
const EPSILON: f32 = 1e-8;

/// The number of values in each tensor of a ResNet-50 whose first layer has `width` channels.
pub fn tensor_sizes(width: usize) -> Vec<usize> {
    // Each is followed by a batch normalisation, with a scale and a shift for each channel.
    let convolution = |from: usize, to: usize, side: usize| [from * to * side * side, to, to];
    let (mut sizes, mut channels) = (convolution(3, width, 7).to_vec(), width);
    for (stage, blocks) in [3, 4, 6, 3].into_iter().enumerate() {
        let (narrow, wide) = (width << stage, (4 * width) << stage);
        sizes.extend(convolution(channels, wide, 1));
        for _ in 0..blocks {
            let block =
                [convolution(channels, narrow, 1), convolution(narrow, narrow, 3), convolution(narrow, wide, 1)];
            sizes.extend(block.as_flattened());
            channels = wide;
        }
    }
    sizes.extend([channels * 1000, 1000]);
    sizes
}

/// The weights, gradients, means and squares of a tensor, as they might be in the middle of training.
fn generate(tensor: usize, len: usize) -> [Vec<f32>; 4] {
    let mut state = [0, 1, 2, 3].map(|part| noise(4 * tensor + part, len));
    state[3].iter_mut().for_each(|square| *square = square.abs() + 0.01);
    state
}

pub struct Optimiser {
    batch: Batch,
    tensors: Vec<[Buffer<f32>; 3]>,
}

impl Optimiser {
    pub fn new(engine: &Engine, width: usize) -> Result<Self> {
        let adam = engine.register(Source::ready("adam"))?.kernel("adam")?;

        let (mut batch, mut tensors) = (Batch::new(), Vec::new());
        for (tensor, len) in tensor_sizes(width).into_iter().enumerate() {
            let [weights, gradients, means, squares] = generate(tensor, len).map(|values| engine.buffer_from(&values));
            let (weights, gradients, means, squares) = (weights?, gradients?, means?, squares?);
            let task = adam.task(len).arg(&weights).arg(&gradients).arg(&means).arg(&squares);
            batch.push(task.arg(corrected_rate()).arg(BETAS.0).arg(BETAS.1).arg(EPSILON))?;
            tensors.push([weights, means, squares]);
        }
        Ok(Self { batch, tensors })
    }
}

fn corrected_rate() -> f32 {
    LEARNING_RATE * (1.0 - BETAS.1.powi(STEP)).sqrt() / (1.0 - BETAS.0.powi(STEP))
}

impl Workload for Optimiser {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, _: &Engine) -> Result {
        let rate = corrected_rate();
        for (tensor, found) in self.tensors.iter().enumerate() {
            let [mut weights, gradients, mut means, mut squares] = generate(tensor, found[0].len());
            for (i, gradient) in gradients.into_iter().enumerate() {
                means[i] = BETAS.0 * means[i] + (1.0 - BETAS.0) * gradient;
                squares[i] = BETAS.1 * squares[i] + (1.0 - BETAS.1) * gradient * gradient;
                weights[i] -= rate * means[i] / (squares[i].sqrt() + EPSILON);
            }
            let expected = [("weights", weights), ("means", means), ("squares", squares)];
            for (found, (name, expected)) in found.iter().zip(expected) {
                expect_close(&format!("the buffer of {name} of tensor {tensor}"), &found.read()?, &expected)?;
            }
        }
        Ok(())
    }
}
