//! Turns 256 RGBA pictures of different sizes to grey, resizes them, and takes a histogram of each.

#[path = "../common/mod.rs"]
mod common;
mod workload;

use std::process::ExitCode;

use common::Workload;
use workload::{PICTURES, Thumbnails};

fn main() -> ExitCode {
    common::on_default_device(|engine| Thumbnails::new(engine, PICTURES)?.show(engine, "thumbnails"))
}

#[cfg(test)]
mod tests {
    use uberkernel::Strategy;

    use super::*;

    #[test]
    fn thumbnails_equal_the_hosts() {
        common::device_test(|engine| {
            assert_eq!(Thumbnails::new(engine, 20)?.run(engine, Strategy::Stitched)?, 1);
            assert!(Thumbnails::new(engine, 20)?.run(engine, Strategy::Auto)? <= 3);
            assert_eq!(Thumbnails::new(engine, 2)?.run(engine, Strategy::Separate)?, 6);
            Ok(())
        });
    }
}
