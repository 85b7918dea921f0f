//! The values that `random` gives. Stored manifests rely on them, so they never change.

use crate::ScalarType;
use crate::manifest::eval::{Scope, Wanted};
use crate::manifest::formats::Array;
use crate::manifest::syntax::{Checked, Locate, Node, Number, keys, number};

pub struct Random {
    generator: Generator,
    scalar: ScalarType,
    bounds: Bounds,
}

/// Both ends are included.
enum Bounds {
    Integers { min: i128, spread: u64 },
    Reals { min: f64, max: f64 },
}

/// Wang Yi's wyrand. It is written out here, since a crate may change its numbers in any release.
struct Generator(u64);

impl Generator {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0x8bb8_4b93_962e_acc9);
        (product >> 64) as u64 ^ product as u64
    }

    /// From 0 to `most`, by Lemire's method: scale a draw, and draw again if it is one of the few that would bias it.
    fn up_to(&mut self, most: u64) -> u64 {
        let Some(choices) = most.checked_add(1) else { return self.next() };
        let biased = choices.wrapping_neg() % choices;
        loop {
            let scaled = u128::from(self.next()) * u128::from(choices);
            if scaled as u64 >= biased {
                return (scaled >> 64) as u64;
            }
        }
    }
}

impl Random {
    pub fn new(node: Node, array: &Array, scope: Scope) -> Checked<Self> {
        node.allow(keys::RANDOM)?;
        let generator = Generator(seed(node, array, scope)?);
        Ok(Self { generator, scalar: array.scalar(), bounds: bounds(node, array.scalar(), scope)? })
    }

    /// Fills `piece` with the next values.
    pub fn fill(&mut self, piece: &mut [u8]) {
        for slot in piece.chunks_exact_mut(self.scalar.size()) {
            let element = match self.bounds {
                Bounds::Integers { min, spread } => {
                    number::encode_bits(min + i128::from(self.generator.up_to(spread)), self.scalar)
                }
                Bounds::Reals { min, max } => {
                    let share = (self.generator.next() >> 11) as f64 / (1u64 << 53) as f64;
                    let value = (min * (1.0 - share) + max * share).clamp(min, max);
                    // From a double, the `half` crate rounds once on some processors and twice on others.
                    let value = if self.scalar == ScalarType::Half { f64::from(value as f32) } else { value };
                    number::encode_real(value, self.scalar)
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
