//! Light tasks beside a kernel that needs many registers, which would slow them if it shared their uber-kernel.

use uberkernel::{Batch, Buffer, Engine, Source};

use crate::common::{Result, Workload, expect_equal, noise};

const LIVE_VALUES: usize = 128;
const ROUNDS: usize = 4;
const HUNGRY_ITEMS: usize = 1024;

const KERNELS: &str = "
kernel void light(global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = 2.0f * x[i];
}

// Every value lives across a loop of unknown length, so each needs a register.
kernel void hungry(global const float *x, global float *y, int rounds) {
    size_t i = get_global_id(0);
    float live[LIVE_VALUES], sum = 0.0f;
    #pragma unroll
    for (int k = 0; k < LIVE_VALUES; k++) live[k] = x[i + k];
    for (int pass = 0; pass < rounds; pass++) {
        #pragma unroll
        for (int k = 0; k < LIVE_VALUES; k++) live[k] = fma(live[(k + 17) % LIVE_VALUES], 0.5f, live[k]);
    }
    #pragma unroll
    for (int k = 0; k < LIVE_VALUES; k++) sum += live[k];
    y[i] = sum;
}";

pub struct BesideHungry {
    batch: Batch,
    /// Each output, with the values that it must hold.
    results: Vec<(Buffer<f32>, Vec<f32>)>,
}

impl BesideHungry {
    /// One hungry task, and a light task of each of these lengths.
    pub fn new(engine: &Engine, lengths: &[usize]) -> Result<Self> {
        let module = engine.register(Source::code(KERNELS).define("LIVE_VALUES", LIVE_VALUES))?;
        let (light, hungry) = (module.kernel("light")?, module.kernel("hungry")?);

        let mut batch = Batch::new();
        let (x, y) = (noise(0, HUNGRY_ITEMS + LIVE_VALUES - 1), engine.buffer::<f32>(HUNGRY_ITEMS)?);
        batch.push(hungry.task(HUNGRY_ITEMS).local(128).arg(engine.buffer_from(&x)?).arg(&y).arg(ROUNDS))?;
        let mut results = vec![(y, x.windows(LIVE_VALUES).map(hungry_on_host).collect())];
        for (seed, &len) in lengths.iter().enumerate() {
            let (x, y) = (noise(seed, len), engine.buffer::<f32>(len)?);
            batch.push(light.task(len).arg(engine.buffer_from(&x)?).arg(&y))?;
            results.push((y, x.iter().map(|x| 2.0 * x).collect()));
        }
        Ok(Self { batch, results })
    }
}

fn hungry_on_host(x: &[f32]) -> f32 {
    let mut live = x.to_vec();
    for k in (0..ROUNDS).flat_map(|_| 0..LIVE_VALUES) {
        live[k] = live[(k + 17) % LIVE_VALUES].mul_add(0.5, live[k]);
    }
    live.iter().sum()
}

impl Workload for BesideHungry {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, _: &Engine) -> Result {
        let mut results = self.results.iter().enumerate();
        results.try_for_each(|(task, (y, expected))| expect_equal(&format!("output {task}"), &y.read()?, expected))
    }
}
