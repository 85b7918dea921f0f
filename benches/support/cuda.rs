//! Builds and runs a program of `benches/cuda`.

use std::process::Command;

use uberkernel::Engine;

use crate::common::Result;

/// Runs the program with this text on CUDA's first device, and gives the two numbers of each line that it prints.
/// There are none, with a note of why, where there is nothing to compare with.
pub fn run_peer(engine: &Engine, text: &str, arguments: impl Iterator<Item = String>) -> Result<Vec<[f64; 2]>> {
    if !engine.device().platform.contains("NVIDIA") {
        eprintln!("No CUDA graphs: the device is not NVIDIA's.");
        return Ok(Vec::new());
    }
    let is_there = |nvcc: &&str| Command::new(nvcc).arg("--version").output().is_ok();
    let Some(nvcc) = ["nvcc", "/usr/local/cuda/bin/nvcc"].into_iter().find(is_there) else {
        eprintln!("No CUDA graphs: nvcc is not on the PATH.");
        return Ok(Vec::new());
    };
    let folder = tempfile::tempdir()?;
    let (source, program) = (folder.path().join("peer.cu"), folder.path().join("peer"));
    std::fs::write(&source, text)?;
    std::fs::write(folder.path().join("timing.cuh"), include_str!("../cuda/timing.cuh"))?;
    // OpenCL's square root need not be correctly rounded, so CUDA's is spared that too.
    output(Command::new(nvcc).args(["-O3", "-arch=native", "--prec-sqrt=false", "-o"]).args([&program, &source]))?;
    let numbers = |line: &str| {
        let (first, second) = line.split_once(' ').ok_or_else(|| format!("the CUDA program printed `{line}`"))?;
        Ok([first.parse()?, second.parse()?])
    };
    output(Command::new(&program).args(arguments))?.lines().map(numbers).collect()
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
