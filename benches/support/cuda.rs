//! Builds and runs `cuda_graphs.cu`.

use std::path::PathBuf;
use std::process::Command;

use uberkernel::Engine;

use crate::common::Result;
use crate::one_liners::Shape;

/// The quickest graph for a shape.
#[derive(Clone, Copy)]
pub struct Graph {
    pub chains: usize,
    pub median_us: f64,
}

pub struct Peer {
    program: PathBuf,
    _folder: tempfile::TempDir,
}

impl Peer {
    /// `None`, with a note of why, where there is nothing to compare with.
    pub fn build(engine: &Engine) -> Result<Option<Self>> {
        if !engine.device().platform.contains("NVIDIA") {
            eprintln!("No CUDA graphs: the device is not NVIDIA's.");
            return Ok(None);
        }
        let is_there = |nvcc: &&str| Command::new(nvcc).arg("--version").output().is_ok();
        let Some(nvcc) = ["nvcc", "/usr/local/cuda/bin/nvcc"].into_iter().find(is_there) else {
            eprintln!("No CUDA graphs: nvcc is not on the PATH.");
            return Ok(None);
        };
        let folder = tempfile::tempdir()?;
        let (source, program) = (folder.path().join("cuda_graphs.cu"), folder.path().join("cuda_graphs"));
        std::fs::write(&source, include_str!("../cuda_graphs.cu"))?;
        // OpenCL's square root need not be correctly rounded, so CUDA's is spared that too.
        output(Command::new(nvcc).args(["-O3", "-arch=native", "--prec-sqrt=false", "-o"]).args([&program, &source]))?;
        Ok(Some(Self { program, _folder: folder }))
    }

    /// One process times them all, on CUDA's first device.
    pub fn time(&self, shapes: &[Shape]) -> Result<Vec<Graph>> {
        let arguments = shapes.iter().map(|shape| format!("{}x{}", shape.tasks, shape.items));
        let graph = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, _, chains, median_us] => Ok(Graph { chains: chains.parse()?, median_us: median_us.parse()? }),
            _ => Err(format!("cuda_graphs printed `{line}`").into()),
        };
        output(Command::new(&self.program).args(arguments))?.lines().map(graph).collect()
    }
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
