//! How often the loops of a plan repeat its launches and its tasks, if no flag skips them or ends a loop.

use crate::schedule::{Check, Flow, Op};
use crate::work::Work;

/// The loops of a flow, as a tree whose root is the whole run.
pub(super) struct Repeats {
    /// An outer loop comes before those within it.
    loops: Vec<Loop>,
    /// The innermost loop around each launch or task.
    innermost: Vec<usize>,
}

struct Loop {
    outer: usize,
    /// The position of its first operation.
    start: usize,
    /// Of its body, over all rounds of the loops around it.
    runs: usize,
}

impl Repeats {
    /// Of the launches, which only the host's loops repeat.
    pub fn of_launches(flow: Option<&Flow>) -> Self {
        flow.map_or_else(|| Self::of(&Flow::default()), Self::of)
    }

    /// Of the tasks, by their index.
    pub fn of_tasks(work: &Work) -> Self {
        // A batch that has been planned has a flow.
        let (flow, stretches) = Flow::of_work(work).unwrap_or_default();
        let of_stretches = Self::of(&flow);
        let mut innermost = vec![0; work.tasks().len()];
        for (stretch, &around) in stretches.iter().zip(&of_stretches.innermost) {
            stretch.tasks.iter().for_each(|&task| innermost[task.index()] = around);
        }
        Self { innermost, ..of_stretches }
    }

    fn of(flow: &Flow) -> Self {
        let (mut loops, mut open) = (vec![Loop { outer: 0, start: 0, runs: 1 }], 0);
        let mut innermost = vec![0; flow.ops.len()];
        // Backwards, since the jump that makes a loop stands at its end.
        for (position, op) in flow.ops.iter().enumerate().rev() {
            while loops[open].start > position {
                open = loops[open].outer;
            }
            match *op {
                Op::Run(number) => innermost[number] = open,
                Op::Check(Check { counter: Some(counter), go_on: start, .. }) if start <= position => {
                    let ends_round = |op: &&Op| matches!(op, Op::Check(Check { counter: Some(other), .. }) if other.of == counter.of);
                    let turns =
                        (counter.most as usize).div_ceil(flow.ops[start..=position].iter().filter(ends_round).count());
                    loops.push(Loop { outer: open, start, runs: loops[open].runs.saturating_mul(turns) });
                    open = loops.len() - 1;
                }
                Op::Check(_) => {}
            }
        }
        Self { loops, innermost }
    }

    pub fn runs(&self, index: usize) -> usize {
        self.together([index; 2])
    }

    /// How often one follows the other, which is once in each round of the loops that hold both.
    pub fn together(&self, pair: [usize; 2]) -> usize {
        let [mut a, mut b] = pair.map(|index| self.innermost.get(index).copied().unwrap_or(0));
        while a != b {
            (a, b) = (a.min(b), self.loops[a.max(b)].outer);
        }
        self.loops[a].runs
    }
}
