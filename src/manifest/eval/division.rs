//! A quotient of integers that the caller sets a parameter to, as in `--set dt=1/4`.
//!
//! A float gets the exact value and a size the whole one. Where the manifest's uses leave that in doubt, it is an error.

use std::cell::Cell;
use std::fmt;

use crate::manifest::syntax::Checked;

/// A division of integers that leaves a remainder.
#[derive(Clone, Copy)]
pub struct Truncation {
    pub dividend: i128,
    pub divisor: i128,
}

impl fmt::Display for Truncation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dividend, divisor } = *self;
        let (whole, exact) = (dividend / divisor, dividend as f64 / divisor as f64);
        write!(
            f,
            "the integer division {dividend} / {divisor} drops its remainder, but its result goes to a floating-point \
             value; write it as `1.0 * a / b` to get {exact}, or as `div(a, b)` to get {whole}"
        )
    }
}

/// A truncation in a parameter. Only the uses of that parameter, and of those made from it, tell whether it is meant.
pub struct Doubt {
    /// What an error calls the parameter.
    pub subject: String,
    pub truncation: Truncation,
    pub uses: Cell<Uses>,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Uses: u8 {
        const AS_INTEGER = 1;
        /// A floating-point value has taken the quotient without its remainder.
        const TRUNCATED = 2;
        /// A floating-point value has taken the exact quotient.
        const EXACT = 4;
    }
}

impl Doubt {
    pub fn note(&self, used: Uses) {
        self.uses.set(self.uses.get() | used);
    }

    /// A quotient that also serves as a size or a count is plainly an integer, so a float may take it as one.
    pub fn check(&self) -> Checked<()> {
        let uses = self.uses.get();
        if !uses.contains(if uses.contains(Uses::AS_INTEGER) { Uses::EXACT } else { Uses::TRUNCATED }) {
            return Ok(());
        }
        Err(format!("{}: {}", self.subject, self.truncation).into())
    }
}
