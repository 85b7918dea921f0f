//! The batch that exchanges halos, and what it must leave in them.

use uberkernel::{Access, Arg, Batch, Buffer, Engine, Source};

use crate::common::{Result, Workload, expect_equal, noise};

pub const SIDE: usize = 100;
const VARIABLES: usize = 3;

pub struct Halo {
    batch: Batch,
    side: usize,
    grids: Vec<(Vec<f32>, Buffer<f32>)>,
}

impl Halo {
    /// Each grid is a cube of `side` cells within a halo one cell thick. It is periodic, so it is its own neighbour.
    pub fn new(engine: &Engine, side: usize) -> Result<Self> {
        let module = engine.register(Source::ready("halo"))?;
        let (pack, unpack) = (module.kernel("pack")?, module.kernel("unpack")?);

        let (padded, last) = (side + 2, side as i32);
        let (mut batch, mut grids, mut arrivals) = (Batch::new(), Vec::new(), Vec::new());
        for values in (0..VARIABLES).map(|seed| noise(seed, padded.pow(3))) {
            let grid = engine.buffer_from(&values)?;
            let directions = (0..27).map(|nth| [nth % 3 - 1, nth / 3 % 3 - 1, nth / 9 - 1]);
            for direction in directions.filter(|&direction| direction != [0; 3]) {
                let size = direction.map(|way| if way == 0 { side } else { 1 });
                let from = direction.map(|way| if way == 1 { last } else { 1 });
                let to = [0, 1, 2].map(|axis| from[axis] - direction[axis] * last);
                let message = engine.buffer::<f32>(size.iter().product())?;
                batch.push(pack.task(size).arg(&grid).arg(padded).arg(padded).arg(from).arg(&message))?;
                arrivals.push((grid.clone(), size, to, message));
            }
            grids.push((values, grid));
        }
        // A program of many ranks would end the batch here, send the messages, and unpack in a second one.
        for (grid, size, to, message) in arrivals {
            // No two boxes overlap. Without this promise, the 26 writes to a grid would run one after another.
            let grid = Arg::from(grid).access(Access::Shared);
            batch.push(unpack.task(size).arg(grid).arg(padded).arg(padded).arg(to).arg(message))?;
        }
        Ok(Self { batch, side, grids })
    }
}

impl Workload for Halo {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, _: &Engine) -> Result {
        let (side, padded) = (self.side, self.side + 2);
        let wrapped = |at: usize| (at % padded + side - 1) % side + 1;
        let source = |at: usize| (wrapped(at / padded / padded) * padded + wrapped(at / padded)) * padded + wrapped(at);
        for (index, (values, grid)) in self.grids.iter().enumerate() {
            let expected: Vec<f32> = (0..values.len()).map(|at| values[source(at)]).collect();
            expect_equal(&format!("variable {index}"), &grid.read()?, &expected)?;
        }
        Ok(())
    }
}
