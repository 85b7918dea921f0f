//! Manifests, through the command line and from a program.

#![cfg(feature = "cli")]

mod control;
mod data;
mod division;
mod examples;
mod format;
mod hiding;
mod library;
mod mistakes;
mod params;
mod saving;
mod structs;
#[path = "../support/mod.rs"]
mod support;
mod temporaries;
mod touches;
