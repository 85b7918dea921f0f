//! Blurs 256 small volumes and takes the Laplacian of each, on buffers and then on 3-D images.

#[path = "../common/mod.rs"]
mod common;
mod workload;

use std::process::ExitCode;

use common::Workload;
use workload::{SIZE, Storage, VOLUMES, Volumes};

fn main() -> ExitCode {
    common::on_default_device(|engine| {
        Volumes::new(engine, Storage::Buffers, VOLUMES, SIZE)?.show(engine, "volumes on buffers")?;
        Volumes::new(engine, Storage::Images, VOLUMES, SIZE)?.show(engine, "volumes on images")
    })
}

#[cfg(test)]
mod tests {
    use uberkernel::Strategy;

    use super::*;

    /// By the strategies stitched, auto and separate.
    fn launches(engine: &uberkernel::Engine, storage: Storage) -> common::Result<[usize; 3]> {
        let run = |strategy| Volumes::new(engine, storage, 6, [8, 5, 3])?.run(engine, strategy);
        Ok([run(Strategy::Stitched)?, run(Strategy::Auto)?, run(Strategy::Separate)?])
    }

    #[test]
    fn buffers_equal_the_hosts() {
        common::device_test(|engine| {
            let launches = launches(engine, Storage::Buffers)?;
            assert!(matches!(launches, [1, 1 | 2, 12]), "{launches:?}");
            Ok(())
        });
    }

    #[test]
    fn images_equal_the_hosts() {
        common::device_test(|engine| {
            // A launch cannot read what it wrote to an image, so each filter takes one.
            assert_eq!(launches(engine, Storage::Images)?, [2, 2, 12]);
            Ok(())
        });
    }
}
