//! The values that `random` gives. Stored manifests rely on them, so they never change.

use crate::ScalarType;
use crate::manifest::eval::{Scope, Wanted};
use crate::manifest::formats::Array;
use crate::manifest::syntax::{Checked, Locate, Node, Number, keys, number};

pub struct Random {
    generator: fastrand::Rng,
    scalar: ScalarType,
    bounds: Bounds,
}

/// Both ends are included.
enum Bounds {
    Integers { min: i128, spread: u64 },
    Reals { min: f64, max: f64 },
}

impl Random {
    pub fn new(node: Node, array: &Array, scope: Scope) -> Checked<Self> {
        node.allow(keys::RANDOM)?;
        let generator = fastrand::Rng::with_seed(seed(node, array, scope)?);
        Ok(Self { generator, scalar: array.scalar(), bounds: bounds(node, array.scalar(), scope)? })
    }

    /// Fills `piece` with the next values.
    pub fn fill(&mut self, piece: &mut [u8]) {
        for slot in piece.chunks_exact_mut(self.scalar.size()) {
            let element = match self.bounds {
                Bounds::Integers { min, spread } => {
                    number::encode_bits(min + i128::from(self.generator.u64(..=spread)), self.scalar)
                }
                Bounds::Reals { min, max } => {
                    let share = (self.generator.u64(..) >> 11) as f64 / (1u64 << 53) as f64;
                    number::encode_real((min * (1.0 - share) + max * share).clamp(min, max), self.scalar)
                }
            };
            slot.copy_from_slice(&element);
        }
    }
}

fn seed(node: Node, array: &Array, scope: Scope) -> Checked<u64> {
    // Hashed, so that round 1 of seed 1 is not round 0 of seed 2.
    let mut seed = blake3::Hasher::new();
    match node.get("seed") {
        Some(given) => seed.update(&scope.number(given, Wanted::Integer)?.integer().at(given)?.to_le_bytes()),
        None => seed.update(array.name.as_bytes()),
    };
    seed.update(&scope.round.map_or(0, |round| round.index as u64).to_le_bytes());
    let mut state = [0; 8];
    seed.finalize_xof().fill(&mut state);
    Ok(u64::from_le_bytes(state))
}

fn bounds(node: Node, scalar: ScalarType, scope: Scope) -> Checked<Bounds> {
    let (lowest, highest) = if scalar.is_float() { (0, 1) } else { number::integer_range(scalar) };
    let bound = |key, default| -> Checked<Number> {
        let Some(given) = node.get(key) else { return Ok(Number::Integer(default)) };
        let value = scope.number(given, Wanted::for_type(scalar))?;
        // Whoever writes 256 for a `uchar` is used to ranges that exclude their end.
        if key == "max" && !scalar.is_float() && value == Number::Integer(highest + 1) {
            return Ok(Number::Integer(highest));
        }
        value.encode(scalar).at(given)?;
        if value.real().is_finite() { Ok(value) } else { Err(given.expected("a finite number")) }
    };
    let max = bound("max", highest)?;
    let min = bound("min", if node.get("max").is_some() { 0 } else { lowest })?;
    match (min, max) {
        (Number::Integer(min), Number::Integer(max)) if !scalar.is_float() && min <= max => {
            Ok(Bounds::Integers { min, spread: (max - min) as u64 })
        }
        _ if scalar.is_float() && min.real() <= max.real() => Ok(Bounds::Reals { min: min.real(), max: max.real() }),
        _ => Err(format!("`min` is {}, which is above `max`, {}", min.real(), max.real()).into()),
    }
}
