//! Manifests, through the command line and from a program.

#![cfg(feature = "cli")]

mod control;
mod division;
#[cfg(unix)]
mod each;
mod encoding;
mod examples;
mod files;
mod format;
mod hiding;
mod large;
mod library;
mod mistakes;
mod params;
mod random;
mod raw;
mod records;
mod saving;
mod structs;
#[path = "../support/mod.rs"]
mod support;
mod temporaries;
mod touches;
