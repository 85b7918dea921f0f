//! Made-up camera frames of different shapes, as `.npy` files.

use std::path::Path;
use std::{fs, io};

pub const FRAMES: usize = 300;

/// The shape and values of one frame: a bright spot on a noisy background.
pub fn frame(number: usize) -> ([usize; 2], Vec<u16>) {
    let (height, width) = (24 + number * 7 % 61, 32 + number * 13 % 83);
    let mut noise = fastrand::Rng::with_seed(number as u64);
    let mut pixel = |row: usize, column: usize| {
        let distance = row.abs_diff(height / 2).pow(2) + column.abs_diff(width / 3).pow(2);
        (10 * number + 2_000_000 / (50 + distance)) as u16 + noise.u16(..500)
    };
    ([height, width], (0..height * width).map(|index| pixel(index / width, index % width)).collect())
}

pub fn write_frames(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for number in 0..FRAMES {
        let ([height, width], values) = frame(number);
        let header = format!("{{'descr': '<u2', 'fortran_order': False, 'shape': ({height}, {width})}}");
        let mut bytes = b"\x93NUMPY\x01\x00\x76\x00".to_vec();
        bytes.extend(format!("{header:<117}\n").bytes());
        bytes.extend(values.into_iter().flat_map(u16::to_le_bytes));
        fs::write(folder.join(format!("frame{number:03}.npy")), bytes)?;
    }
    Ok(())
}
