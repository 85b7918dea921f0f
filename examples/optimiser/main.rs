//! Takes one Adam step over the 161 tensors of a model the size of ResNet-50.

#[path = "../common/mod.rs"]
mod common;
mod workload;

use std::process::ExitCode;

use common::Workload;
use workload::{Optimiser, WIDTH};

fn main() -> ExitCode {
    common::on_default_device(|engine| Optimiser::new(engine, WIDTH)?.show(engine, "optimiser"))
}

#[cfg(test)]
mod tests {
    use uberkernel::Strategy;

    use super::*;

    #[test]
    fn the_model_has_the_tensors_of_resnet_50() {
        let sizes = workload::tensor_sizes(WIDTH);
        assert_eq!((sizes.len(), sizes.iter().sum()), (161, 25_557_032usize));
        assert_eq!((sizes.iter().min(), sizes.iter().max()), (Some(&64), Some(&2_359_296)));
    }

    #[test]
    fn a_step_equals_the_hosts() {
        common::device_test(|engine| {
            assert_eq!(Optimiser::new(engine, 1)?.run(engine, Strategy::Stitched)?, 1);
            assert_eq!(Optimiser::new(engine, 1)?.run(engine, Strategy::Auto)?, 1);
            Ok(())
        });
    }
}
