//! Packs and unpacks the halos of 3 variables on a 100 x 100 x 100 grid, for each of 26 neighbours.

#[path = "../common/mod.rs"]
mod common;
mod workload;

use std::process::ExitCode;

use common::Workload;
use workload::{Halo, SIDE};

fn main() -> ExitCode {
    common::on_default_device(|engine| Halo::new(engine, SIDE)?.show(engine, "halo exchange"))
}

#[cfg(test)]
mod tests {
    use uberkernel::Strategy;

    use super::*;

    #[test]
    fn halos_hold_the_opposite_cells() {
        common::device_test(|engine| {
            assert!(Halo::new(engine, 12)?.run(engine, Strategy::Stitched)? <= 2);
            assert!(Halo::new(engine, 12)?.run(engine, Strategy::Auto)? <= 2);
            assert_eq!(Halo::new(engine, 3)?.run(engine, Strategy::Separate)?, 2 * 78);
            Ok(())
        });
    }
}
