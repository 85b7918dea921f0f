//! The `uberkernel` command. It is in the library so that the Python package can hold it too; it is not part of the API.

mod args;
mod commands;
mod console;
mod driver_talk;
#[cfg(target_os = "linux")]
mod exec;
mod loops;
#[cfg(target_os = "linux")]
mod program;
mod progress;
mod selftest;
mod signals;
mod status;
mod svg;
#[cfg(target_os = "linux")]
mod trace;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;
use log::LevelFilter;

use self::args::Cli;
use self::status::Status;
use crate::manifest::printable;
use crate::{Functions, Result};

/// What differs where the command is part of the capture library.
#[derive(Default)]
pub struct Host {
    /// A way to OpenCL that the library does not observe. It is asked for only by commands that use a device.
    pub functions: Option<fn() -> Result<&'static Functions>>,
    /// The capture library, if it is not installed beside the program.
    pub library: Option<PathBuf>,
    /// The words that start the command anew, if it is not a program of its own.
    pub command: Vec<OsString>,
}

/// Runs a command line, whose first word is the program's name, and gives the exit status. Bad usage ends the process.
pub fn main(words: impl IntoIterator<Item = OsString>, host: Host) -> u8 {
    let mut cli = parse(&Vec::from_iter(words));
    cli.options.host = host;
    let mut logger = env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn"));
    if cli.options.verbose > 0 {
        let level = [LevelFilter::Info, LevelFilter::Debug].get(usize::from(cli.options.verbose) - 1).copied();
        logger.filter_module("uberkernel", level.unwrap_or(LevelFilter::Trace));
    }
    progress::log_through(logger.format_timestamp(None).build());

    commands::execute(cli).unwrap_or_else(|error| {
        console::report(&error);
        Status::of(&error) as u8
    })
}

fn parse(words: &[OsString]) -> Cli {
    Cli::try_parse_from(words).unwrap_or_else(|error| {
        // Clap quotes the word at fault, which may be a file's name from a wildcard, amid colour codes of its own.
        let shown = words.iter().map(|word| printable(&word.to_string_lossy()).into_owned());
        Cli::try_parse_from(shown).err().unwrap_or(error).exit()
    })
}
