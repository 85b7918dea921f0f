//! Writes the input of `manifest.json`, which normalises and histograms a folder of frames:
//!
//! ```sh
//! cargo run --example frames
//! uberkernel run examples/frames/manifest.json --out results
//! ```

mod generate;

use std::path::Path;

fn main() -> std::io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/frames/input");
    generate::write_frames(&folder)?;
    println!("wrote {} frames to {}", generate::FRAMES, folder.display());
    Ok(())
}
