//! 256 pipelines of 16 dependent steps, and two ways to run them with a launch a wave.

use uberkernel::{Batch, Buffer, Engine, Kernel, Source, Strategy, Task};

use crate::common::{Result, Workload, expect_equal};
use crate::support::medians_us;

const PIPELINES: usize = 256;
const STEPS: usize = 16;
const ITEMS: usize = 1024;

/// Over a range of many pipelines that lie side by side, it is a whole wave.
const MIX: &str = "kernel void mix_in(global const uint *from, global uint *to, uint step) {
    uint i = get_global_id(0), first = i - i % ITEMS;
    to[i] = 3 * from[i] + from[first + (5 * i + 67 * step + 1) % ITEMS];
}";

pub struct Pipelines {
    batch: Batch,
    mix: Kernel,
    /// Steps go from one to the other and back.
    values: [Buffer<u32>; 2],
}

fn start() -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..PIPELINES * ITEMS).map(|_| random.u32(..)).collect()
}

fn expected() -> Vec<u32> {
    (0..STEPS).fold(start(), |from, step| {
        let other = |i: usize| from[i - i % ITEMS + (5 * i + 67 * step + 1) % ITEMS];
        (0..from.len()).map(|i| from[i].wrapping_mul(3).wrapping_add(other(i))).collect()
    })
}

impl Pipelines {
    pub fn new(engine: &Engine) -> Result<Self> {
        let mix = engine.register(Source::code(MIX).define("ITEMS", ITEMS))?.kernel("mix_in")?;
        let values = [engine.buffer_from(&start())?, engine.buffer(PIPELINES * ITEMS)?];
        let (mut pipelines, mut batch) = (Self { batch: Batch::new(), mix, values }, Batch::new());
        for nth in 0..PIPELINES * STEPS {
            batch.push(pipelines.task(nth / STEPS, nth % STEPS)?)?;
        }
        pipelines.batch = batch;
        Ok(pipelines)
    }

    fn task(&self, pipeline: usize, step: usize) -> Result<Task<'_>> {
        let part = |step: usize| self.values[step % 2].slice(pipeline * ITEMS..(pipeline + 1) * ITEMS);
        Ok(self.mix.task(ITEMS).arg(part(step)?).arg(part(step + 1)?).arg(step))
    }

    /// Times `auto` beside a launch a wave, each with one wait, and gives the lines of a table.
    pub fn beside_waves(&self, engine: &Engine) -> Result<String> {
        let mut whole = engine.plan(&self.batch)?;
        let launches = whole.launches();
        // SAFETY: each task reads and writes only its own pipeline's slices.
        let mut auto = || unsafe { whole.run() }.map_err(Into::into);
        let (mut plans, mut by_hand) = (self.plan_a_wave(engine)?, self.kernel_a_wave(engine)?);
        for way in [&mut auto as &mut dyn FnMut() -> Result, &mut plans, &mut by_hand] {
            self.values[0].write(&start())?;
            way()?;
            self.check(engine)?;
        }
        let [auto, plans, by_hand] = medians_us([&mut auto, &mut plans, &mut by_hand])?;
        let rows = [
            ("`auto`", launches, auto),
            ("a plan for each dependency level", STEPS, plans),
            ("a kernel merged by hand for each level", STEPS, by_hand),
        ];
        Ok(rows.map(|(name, launches, us)| format!("| {name} | {launches} | {us:.1} | {:.2} |", us / auto)).join("\n"))
    }

    fn plan_a_wave(&self, engine: &Engine) -> Result<impl FnMut() -> Result + use<>> {
        let plan = |step| {
            let mut wave = Batch::new();
            for pipeline in 0..PIPELINES {
                wave.push(self.task(pipeline, step)?)?;
            }
            Ok(engine.plan_with(&wave, Strategy::Stitched)?)
        };
        let (mut plans, mut last) = ((0..STEPS - 1).map(plan).collect::<Result<Vec<_>>>()?, plan(STEPS - 1)?);
        Ok(move || {
            // SAFETY: each task reads and writes only its own pipeline's slices.
            unsafe {
                plans.iter_mut().try_for_each(|plan| plan.start())?;
                Ok(last.run()?)
            }
        })
    }

    /// The least that a launch a wave can cost: no table, no events, and arguments set beforehand.
    fn kernel_a_wave(&self, engine: &Engine) -> Result<impl FnMut() -> Result + use<>> {
        let queue = engine.queue()?;
        let mut program = ocl::Program::builder();
        let program =
            program.src(MIX).cmplr_def("ITEMS", ITEMS as i32).devices(queue.device()).build(&queue.context())?;
        let values = [engine.export(&self.values[0])?, engine.export(&self.values[1])?];
        let kernel = |step: usize| {
            let mut kernel = ocl::Kernel::builder();
            kernel.program(&program).name("mix_in").queue(queue.clone());
            kernel.global_work_size(PIPELINES * ITEMS).local_work_size(256);
            kernel.arg(&values[step % 2]).arg(&values[(step + 1) % 2]).arg(step as u32).build()
        };
        let kernels = (0..STEPS).map(kernel).collect::<ocl::Result<Vec<_>>>()?;
        Ok(move || {
            let _in_use = &values;
            // SAFETY: the range is the length of the buffers.
            kernels.iter().try_for_each(|kernel| unsafe { kernel.enq() })?;
            Ok(queue.finish()?)
        })
    }
}

impl Workload for Pipelines {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, _: &Engine) -> Result {
        expect_equal("the pipelines' buffer", &self.values[STEPS % 2].read()?, &expected())
    }
}
