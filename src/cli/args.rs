//! The commands, their flags and their help.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, Parser, Subcommand, ValueHint, value_parser};
use clap_complete::Shell;

use super::Host;
use crate::Strategy;

/// Runs thousands of short tasks of unmodified OpenCL kernels in one launch
#[derive(Parser)]
#[command(
    name = "uberkernel",
    version,
    propagate_version = true,
    after_help = "\
Examples:
  uberkernel exec -- ./solver             speed up an unchanged OpenCL program
  uberkernel run job.json --out results   run a manifest and save its outputs
  uberkernel verify job.json              check that stitching changes no result
  uberkernel bench job.json               compare its speed with plain launches
  uberkernel check kernels/*.cl           see which kernels can be stitched
  uberkernel trace -- python solver.py    see whether a program would get faster
  uberkernel selftest                     check a device before its first use

Exit status: 0 for success, 1 when results differ or the device fails, 2 for bad input."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Options {
    /// The device: its index in `devices`, `gpu`, `cpu`, or part of its name [default: UBERKERNEL_DEVICE, or a GPU if there is one]
    #[arg(long, global = true)]
    pub device: Option<String>,
    /// Pad each task to a multiple of this many work-items [default: the device's warp width]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub warp: Option<u32>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Log to standard error; repeat for more detail (RUST_LOG works too)
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    #[arg(skip)]
    pub host: Host,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run an unchanged OpenCL program, and merge its launches where that is faster
    #[command(after_help = "\
Examples:
  uberkernel exec -- ./solver 1024
  uberkernel exec --lazy-waits --report - -- python solver.py

The input, output, signals and exit status are those of the program. Its first runs fill a cache, and later ones gain more.")]
    #[cfg(target_os = "linux")]
    Exec(Exec),
    /// Run a manifest once, and save or preview its outputs
    #[command(after_help = "\
Examples:
  uberkernel run job.json --set n=2048
  uberkernel run job.json --out results --strategy separate")]
    Run(Run),
    /// Check that a manifest gives the same results with and without stitching
    #[command(after_help = "\
Examples:
  uberkernel verify job.json
  uberkernel verify job.json --rtol 1e-5 --atol 1e-8 --json")]
    Verify(Verify),
    /// Time a manifest with stitching, and with one launch for each task
    #[command(after_help = "\
Examples:
  uberkernel bench job.json --only auto,in-order
  uberkernel bench job.json --samples 200 --per-kernel --svg times.svg")]
    Bench(Bench),
    /// Show which launches a manifest becomes, and what slows it down
    #[command(after_help = "\
Examples:
  uberkernel explain job.json --svg plan.svg
  uberkernel explain job.json --settle --all
  uberkernel explain job.json --strategy stitched --source")]
    Explain(Explain),
    /// Tell which kernels of some OpenCL C files can be stitched, and test that they build together
    #[command(after_help = "\
Examples:
  uberkernel check kernels/*.cl
  uberkernel check fft.cl -D N=256 -I include --prelude types.h --option -cl-std=CL2.0")]
    Check(Check),
    /// Run an unchanged OpenCL program, count the launches between its waits, and predict what `exec` would merge
    #[command(after_help = "\
Examples:
  uberkernel trace -- python solver.py
  uberkernel trace --out job -- ./solver 1024 && uberkernel bench job/manifest.json

The exit status is that of the program.")]
    #[cfg(target_os = "linux")]
    Trace(Trace),
    /// Check that a device does all that uberkernel counts on, and print a report
    #[command(after_help = "\
Examples:
  uberkernel selftest
  uberkernel selftest --device gpu --only ordering --json")]
    Selftest(Selftest),
    /// List the OpenCL devices and their limits
    #[command(after_help = "Example:\n  uberkernel devices --json")]
    Devices,
    /// Print the JSON Schema of a manifest
    #[command(after_help = "Example:\n  uberkernel schema > manifest.schema.json")]
    Schema,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(uberkernel completions bash)")]
    Completions {
        /// The shell to complete for
        shell: Shell,
    },
}

#[derive(Args)]
pub struct Job {
    /// The JSON file that describes the batch, or `-` for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub manifest: PathBuf,
    /// Override one of the manifest's `params` with a number or an expression
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    pub overrides: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value, such as n=2048")?;
    Ok((name.trim().into(), value.into()))
}

#[derive(Args)]
pub struct Planning {
    /// How tasks become launches: `auto` aims for speed, `stitched` makes the fewest launches, and `separate` makes one
    /// for each task. The others are the candidates that `auto` chooses from
    #[arg(long, default_value = "auto")]
    #[arg(value_parser = PossibleValuesParser::new(Strategy::NAMES.map(|(_, name)| name)).try_map(|name| name.parse::<Strategy>()))]
    pub strategy: Strategy,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub job: Job,
    /// Save each output as DIR/NAME.npy instead of printing a preview
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    pub job: Job,
    #[command(flatten)]
    pub tolerance: Tolerance,
}

#[derive(Args)]
pub struct Tolerance {
    /// Let floats differ by this many units in the last place
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub ulp: u64,
    /// The relative tolerance: floats may differ by atol + rtol * |expected|, as in NumPy's isclose
    #[arg(long, value_name = "X", default_value_t = 0.0, allow_hyphen_values = true)]
    pub rtol: f64,
    /// The absolute tolerance, which is added to the relative one
    #[arg(long, value_name = "X", default_value_t = 0.0, allow_hyphen_values = true)]
    pub atol: f64,
}

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    pub job: Job,
    /// Draw the times as a chart
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub svg: Option<PathBuf>,
    /// Time each strategy this many times
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub samples: Option<u32>,
    /// Also report the time spent in each kernel
    #[arg(long)]
    pub per_kernel: bool,
    /// Time only these: auto, stitched, fresh, in-order, out-of-order, multi-queue, command-buffer, sub-devices
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    pub only: Vec<String>,
    #[command(flatten)]
    pub tolerance: Tolerance,
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub job: Job,
    /// First run the tasks until autotuning has finished, and show the plan that won
    #[arg(long, conflicts_with = "strategy")]
    pub settle: bool,
    /// List every task, warning and cause of slowness instead of a summary that fits the screen
    #[arg(long)]
    pub all: bool,
    /// Also print the generated OpenCL C
    #[arg(long)]
    pub source: bool,
    /// Draw the launches and the dependencies between their tasks
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub svg: Option<PathBuf>,
    #[command(flatten)]
    pub planning: Planning,
}

#[derive(Args)]
pub struct Check {
    /// OpenCL C files, each of which is compiled as a source of its own
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::FilePath)]
    pub files: Vec<PathBuf>,
    /// Define a macro, whose value is 1 unless you give one
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Look for included files in this folder
    #[arg(short = 'I', long = "include-dir", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub include_dirs: Vec<PathBuf>,
    /// Put this file before each source
    #[arg(long = "prelude", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub preludes: Vec<PathBuf>,
    /// Pass a build option to the driver
    #[arg(long = "option", value_name = "OPTION", allow_hyphen_values = true)]
    pub build_options: Vec<String>,
}

#[derive(Args)]
pub struct Exec {
    /// Let clFinish and clWaitForEvents return early, where the program can tell only by its clock
    #[arg(long)]
    pub lazy_waits: bool,
    /// Also run each new sequence on copies, with and without merging, and end with status 1 if they differ
    #[arg(long)]
    pub verify: bool,
    /// Merge all that can be merged, and wait for builds, even where that is slower; for tests
    #[arg(long)]
    pub hold_all: bool,
    /// Write what was merged, and why the rest was not, as JSON; `-` gives a summary on standard error
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub report: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Trace {
    /// Save the sequence that has the most launches in all, as DIR/manifest.json, with its sources and its buffers' contents
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Selftest {
    /// Run only the checks whose names hold this text
    #[arg(long, value_name = "TEXT")]
    pub only: Option<String>,
    /// Take a check that needs longer than this for a hang
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u64).range(1..))]
    pub time_limit: u64,
    /// Run the first of the checks, as a child process does
    #[arg(long, hide = true)]
    pub in_this_process: bool,
}
