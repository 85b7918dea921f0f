//! Smooths, brightens and clips a 3-D image: three kernels, and one pass over memory.

#[path = "../common/mod.rs"]
mod common;
mod workload;

use std::process::ExitCode;

use common::Workload;
use workload::Filters;

fn main() -> ExitCode {
    common::on_default_device(|engine| {
        let filters = Filters::new(engine, 128)?;
        filters.show(engine, "filters")?;
        println!("never written: {}", engine.plan(filters.batch())?.unstored().join(", "));
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use uberkernel::Strategy;

    use super::*;

    #[test]
    fn three_filters_are_one_pass_and_equal_the_hosts() {
        common::device_test(|engine| {
            for (strategy, launches) in [(Strategy::Auto, 1), (Strategy::Separate, 3)] {
                assert_eq!(Filters::new(engine, 12)?.run(engine, strategy)?, launches);
            }
            assert_eq!(engine.plan(Filters::new(engine, 12)?.batch())?.unstored(), ["smoothed", "brightened"]);
            Ok(())
        });
    }
}
