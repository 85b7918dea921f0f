//! Generates chains of element-wise steps, and near misses of them.

use std::ops::Range;

use fastrand::Rng;

/// Buffers are numbered: first those that are kept, and then the temporaries.
pub const KEPT: usize = 5;
pub const BUFFERS: usize = KEPT + 6;
pub const LEN: usize = 24_576;
const MAX_COUNT: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Line,
    Plane,
    Quads,
    Strides,
}

/// For each layout, the kernels whose items keep to their own elements, and those that nearly do.
pub const KERNELS: [(Layout, &[&str], &[&str]); 4] = [
    (
        Layout::Line,
        &["guarded", "returning", "grouped", "by_bytes", "adding", "in_some_rounds", "in_some_cases"],
        &["neighbour", "reversed", "scattered", "narrow", "wrapping", "counting"],
    ),
    (Layout::Plane, &["rows", "rows_by_hand"], &["transposed"]),
    (Layout::Quads, &["channels", "vectors", "loading"], &["halved"]),
    (Layout::Strides, &["striding", "striding_by_groups"], &["striding_back"]),
];

/// A slice to the end of a buffer, and the offset that the kernel adds.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub buffer: usize,
    pub start: usize,
    pub offset: usize,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kernel: &'static str,
    pub is_near_miss: bool,
    pub input: Operand,
    pub output: Operand,
    pub count: usize,
    pub scalar: u32,
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub layout: Layout,
    pub global: [usize; 2],
    pub steps: Vec<Step>,
    /// Each operand promises its elements with `touches`.
    pub has_touches: bool,
}

impl Step {
    fn elements(&self, operand: Operand) -> Range<usize> {
        operand.start + operand.offset..operand.start + operand.offset + self.count
    }
}

impl Recipe {
    /// Its kernels and buffers, which decide the code of its chains. [`Self::resized`] gives it a range.
    pub fn new(rng: &mut Rng, has_temporaries: bool) -> Self {
        loop {
            let (layout, true_steps, near_misses) = KERNELS[rng.usize(..KERNELS.len() + 2) % KERNELS.len()];
            let mut steps: Vec<Step> = Vec::new();
            for position in 0..rng.usize(2..8) {
                let is_near_miss = rng.u8(..4) == 0;
                let kernel = *rng.choice(if is_near_miss { near_misses } else { true_steps }).unwrap();
                // Mostly the last output, and otherwise an earlier one, which then has a second reader.
                let earlier = position.saturating_sub(if rng.u8(..5) == 0 { rng.usize(2..5) } else { 1 });
                let from = steps.get(earlier).map_or(rng.usize(..KEPT), |step| step.output.buffer);
                let to = if has_temporaries && rng.u8(..4) > 0 { rng.usize(KEPT..BUFFERS) } else { rng.usize(..KEPT) };
                let [input, output] = [from, to].map(|buffer| Operand { buffer, start: 0, offset: 0 });
                steps.push(Step { kernel, is_near_miss, input, output, count: 4, scalar: 0 });
            }
            let recipe = Self { layout, global: [0; 2], steps, has_touches: false };
            if recipe.is_defined() && recipe.steps.last().is_some_and(|last| last.output.buffer < KEPT) {
                return recipe;
            }
        }
    }

    /// With a new range, and new places in its buffers. Two steps mostly mean the same elements, in different ways.
    pub fn resized(&self, rng: &mut Rng) -> Self {
        loop {
            let mut recipe = self.clone();
            let most = [200, 3000, MAX_COUNT][rng.usize(..3)];
            let mut count = rng.usize(16..most) / 4 * 4;
            recipe.global = match self.layout {
                Layout::Line => [count.next_multiple_of(32), 1],
                Layout::Quads => [(count / 4).next_multiple_of(32), 1],
                Layout::Strides => [(count / rng.usize(1..6)).next_multiple_of(32), 1],
                Layout::Plane => {
                    let width = 8 * rng.usize(1..12);
                    let height = (count / width).max(1).next_multiple_of(4);
                    count = width * height;
                    [width, height]
                }
            };
            let firsts: [usize; BUFFERS] = std::array::from_fn(|_| 4 * rng.usize(..100));
            for step in &mut recipe.steps {
                for operand in [&mut step.input, &mut step.output] {
                    let is_astray = operand.buffer < KEPT && rng.u8(..12) == 0;
                    let first = firsts[operand.buffer] + if is_astray { 4 * rng.usize(1..9) } else { 0 };
                    operand.start = 4 * rng.usize(..=first / 4) * usize::from(rng.bool());
                    operand.offset = first - operand.start;
                }
                (step.count, step.scalar) = (count, rng.u32(..));
            }
            if recipe.is_defined() {
                return recipe;
            }
        }
    }

    /// With other scalars, some of them part of an index.
    pub fn changed(&self, rng: &mut Rng) -> Self {
        loop {
            let mut recipe = self.clone();
            let step = &mut recipe.steps[rng.usize(..self.steps.len())];
            let (shift, buffer) = (4 * rng.usize(1..4), step.output.buffer);
            step.scalar = rng.u32(..);
            match rng.u8(..4) {
                0 => step.input.offset += shift,
                1 if self.layout != Layout::Plane && step.count > shift => {
                    step.input.offset += shift;
                    step.count -= shift;
                }
                2 => {
                    let operands = recipe.steps.iter_mut().flat_map(|step| [&mut step.input, &mut step.output]);
                    operands.filter(|operand| operand.buffer == buffer).for_each(|operand| operand.offset += shift);
                }
                _ => {}
            }
            if recipe.is_defined() {
                return recipe;
            }
        }
    }

    /// Whether no step has a race, and none reads a part of a temporary that nothing wrote.
    fn is_defined(&self) -> bool {
        let mut written: Vec<Range<usize>> =
            (0..BUFFERS).map(|buffer| 0..if buffer < KEPT { LEN } else { 0 }).collect();
        self.steps.iter().all(|step| {
            let [input, output] = [step.input, step.output].map(|operand| step.elements(operand));
            let has = |buffer: usize, part: &Range<usize>| {
                written[buffer].start <= part.start && part.end <= written[buffer].end
            };
            let adds = matches!(step.kernel, "adding" | "counting" | "in_some_rounds" | "in_some_cases");
            let is_defined = (step.input.buffer != step.output.buffer || (!step.is_near_miss && input == output))
                && has(step.input.buffer, &input)
                && (!adds || has(step.output.buffer, &output));
            if !has(step.output.buffer, &output) {
                written[step.output.buffer] = output;
            }
            is_defined
        })
    }
}
