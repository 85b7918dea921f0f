//! The library as an embedding program uses it.

mod builds;
mod chains;
mod compiled;
mod control;
mod embedding;
mod faults;
mod functions;
mod harness;
mod hazards;
mod images;
mod links;
mod mistakes;
mod operations;
mod plans;
mod settling;
#[path = "../support/mod.rs"]
mod support;
mod temporaries;
mod touches;
mod transfers;

/// `to = from + k`, one element an item.
const ADD: &str = "kernel void add(global const int *from, global int *to, int k) {
    to[get_global_id(0)] = from[get_global_id(0)] + k;
}";
