//! The `uberkernel` command.

use std::process::ExitCode;

use uberkernel::cli::{self, Host};

fn main() -> ExitCode {
    cli::main(std::env::args_os(), Host::default()).into()
}
