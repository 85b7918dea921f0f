//! What the plain loop and the ported one have in common.

pub const KERNEL: &str = include_str!("heat.cl");
pub const SIDE: usize = 64;
pub const GROUP: [usize; 2] = [16, 16];

/// One simulation, on buffers of `ocl`'s or of the engine's.
pub struct Plate<B> {
    pub current: B,
    pub next: B,
    pub residual: B,
}

/// The time step grows towards the limit of stability.
pub fn rate(step: usize) -> f32 {
    0.24 - 2.0 / (step + 10) as f32
}
