//! Kernels that break a rule of OpenCL and still work in a launch of their own. Each gives that launch's values.

mod addresses;
mod barriers;
mod bounds;
mod waits;

use uberkernel::{Batch, Engine, Plan, Strategy};

use crate::support::run;

/// Runs the batch once under each fixed strategy, and under `auto` until that has tried the others.
fn after_every_run(engine: &Engine, batch: &Batch, check: impl Fn(&Plan)) {
    for (strategy, runs) in
        [(Strategy::Separate, 1), (Strategy::Stitched, 2), (Strategy::Queues, 1), (Strategy::Auto, 8)]
    {
        let mut plan = engine.plan_with(batch, strategy).unwrap();
        for _ in 0..runs {
            run(&mut plan);
            check(&plan);
        }
    }
}
