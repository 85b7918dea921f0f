//! The `uberkernel` command.

mod args;
mod commands;
mod console;
mod driver_talk;
mod progress;
mod signals;
mod status;
mod svg;

use std::process::ExitCode;

use clap::Parser;
use log::LevelFilter;

use crate::args::Cli;
use crate::status::Status;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut logger = env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn"));
    if cli.options.verbose > 0 {
        let level = [LevelFilter::Info, LevelFilter::Debug].get(usize::from(cli.options.verbose) - 1).copied();
        logger.filter_module("uberkernel", level.unwrap_or(LevelFilter::Trace));
    }
    progress::log_through(logger.format_timestamp(None).build());

    let status = commands::execute(cli).unwrap_or_else(|error| {
        console::report(&error);
        Status::of(&error)
    });
    ExitCode::from(status as u8)
}
