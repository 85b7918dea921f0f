//! Whether a kernel's accesses would coalesce better if neighbouring work-items differed in y, and not in x.
//!
//! Code that was ported from nested loops often has `a[x * n + y]`. The answer bears only on speed, so it may be a guess.

use super::Indexing;
use super::term::{RangeFact, Term, TermId};
use crate::source::lex::token::sym;

/// A GPU fetches this much at once. Items whose accesses are further apart share nothing.
const SECTOR_BYTES: u64 = 32;

impl Indexing {
    pub(super) fn coalesces_along_y(&self) -> bool {
        let [along_x, along_y] = [0, 1].map(|axis| {
            let distances = self.distances(axis);
            let of_buffers = self.accesses.iter().filter(|access| !access.site.is_pixel());
            of_buffers.map(|access| distances[access.at[0].index()].min(SECTOR_BYTES)).sum::<u64>()
        });
        (1..=along_x / 2).contains(&along_y)
    }

    /// For each term, about how much it differs between neighbours along an axis.
    fn distances(&self, axis: usize) -> Vec<u64> {
        let mut distances: Vec<u64> = Vec::new();
        for term in self.terms.all() {
            let of = |operand: TermId| distances[operand.index()];
            let distance = match term {
                Term::Range(RangeFact::GlobalId | RangeFact::LocalId, own) => (own == axis).into(),
                Term::Counter(counter) => of(self.counters[counter].first),
                Term::Binary(sym::STAR, left, right, _) => {
                    of(left).saturating_mul(self.magnitude(right)).max(of(right).saturating_mul(self.magnitude(left)))
                }
                Term::Binary(sym::SHL, left, count, _) => of(left).saturating_mul(1 << self.magnitude(count).min(32)),
                other => other.operands().map(of).fold(0, u64::max),
            };
            distances.push(distance);
        }
        distances
    }

    /// A factor that is no constant is taken to be the length of a row.
    fn magnitude(&self, id: TermId) -> u64 {
        match self.terms.get(id) {
            Term::Constant(value) => value.unsigned_abs().try_into().unwrap_or(u64::MAX),
            Term::Convert(inner, _) | Term::Within(inner, _) => self.magnitude(inner),
            _ => SECTOR_BYTES,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::source::analyse_text;

    #[test]
    fn only_kernels_that_mostly_go_down_columns_are_turned() {
        for (body, is_turned) in [
            ("a[x * n + y] -= b[x * n] * a[y];", true),
            ("*(a + 1024 * (x + 1) + y) = b[(x << 10) + y];", true),
            ("for (int k = 0; k < n; k++) a[x * n + y] += b[x * n + k] * b[k * n + y];", true),
            ("a[y * n + x] = b[y * n + x + 1];", false),
            ("a[x * n + y] = b[y * n + x];", false),
            ("a[x * n] = b[x * n];", false),
            ("a[2 * x + y * n] = 1;", false),
        ] {
            let text = format!(
                "kernel void k(global float *a, global float *b, int n) {{ int x = get_global_id(0), y = get_global_id(1); {body} }}"
            );
            assert_eq!(analyse_text(text.as_bytes()).unwrap().kernels[0].indexing.prefers_columns, is_turned, "{body}");
        }
    }
}
