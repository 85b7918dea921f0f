//! Runs the stages of a Burrows-Wheeler compressor on each 1 KiB block of a file, and inverts them on the host.
//!
//! Its argument names the file. Without one, it takes 256 blocks of generated text.

#[path = "../common/mod.rs"]
mod common;
mod workload;

use std::process::ExitCode;

use common::Workload;
use workload::{BLOCK, BLOCKS, Compression, generated_text};

fn main() -> ExitCode {
    common::on_default_device(|engine| {
        let input = match std::env::args_os().nth(1) {
            Some(path) => std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?,
            None => generated_text(BLOCKS * BLOCK),
        };
        let (len, compression) = (input.len(), Compression::new(engine, input)?);
        compression.show(engine, "block compression")?;
        let bits = compression.histograms(engine)?.iter().fold(0.0, |bits, counts| bits + entropy_bits(counts));
        println!("{len} bytes became ranks with an entropy of {:.0} bytes", bits / 8.0);
        Ok(())
    })
}

fn entropy_bits(counts: &[u32]) -> f64 {
    let total = f64::from(counts.iter().sum::<u32>());
    counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count) * (total / f64::from(count)).log2()).sum()
}

#[cfg(test)]
mod tests {
    use uberkernel::Strategy;

    use super::*;

    /// Text, every byte value, a run, a period, and a last block that is short.
    fn mixed_input() -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(2);
        let binary = (0..BLOCK).map(|_| random.u8(..)).collect();
        [generated_text(4 * BLOCK), binary, vec![255; BLOCK], b"abcd".repeat(BLOCK / 4), generated_text(333)].concat()
    }

    #[test]
    fn the_host_restores_every_block() {
        common::device_test(|engine| {
            assert_eq!(Compression::new(engine, mixed_input())?.run(engine, Strategy::Stitched)?, 1);
            assert!(Compression::new(engine, mixed_input())?.run(engine, Strategy::Auto)? <= 4);
            assert_eq!(Compression::new(engine, generated_text(BLOCK + 1))?.run(engine, Strategy::Separate)?, 8);
            assert_eq!(Compression::new(engine, Vec::new())?.run(engine, Strategy::Auto)?, 0);
            Ok(())
        });
    }
}
