//! Conditions and loops as a list of operations with jumps. The host follows it here, and a grid in `templates/grids`.

use crate::error::Result;
use crate::work::{Block, By, Flag, Id, Item, Loop, MAX_DEPTH, Span, Task, Work};

#[derive(Clone, Debug, Default)]
pub(crate) struct Flow {
    pub ops: Vec<Op>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    /// With the number of a command, or of a stretch.
    Run(usize),
    Check(Check),
}

/// Goes to one of two positions in the flow, either of which may be its end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Check {
    pub flag: Option<Flag>,
    /// Set where it ends a round.
    pub counter: Option<RoundCounter>,
    pub go_on: usize,
    pub exit: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RoundCounter {
    pub of: Id<Loop>,
    pub most: u32,
    /// The number of loops around it. Those of one depth take turns in one count.
    pub depth: usize,
}

/// What stands around some items.
#[derive(Clone, Copy)]
pub(super) struct Nest {
    loops: usize,
    pub most_runs: f64,
}

impl Nest {
    pub const OUTSIDE: Self = Self { loops: 0, most_runs: 1.0 };
}

/// Tasks with no check between them, none with an empty range. There is at least one.
pub(crate) struct Stretch {
    pub tasks: Vec<Id<Task>>,
    pub most_runs: f64,
}

type WriteItems<'a> = &'a mut dyn FnMut(&mut Flow, &[&Item], Nest) -> Result<()>;

impl Flow {
    /// The items as they are written, with the stretches that it runs.
    pub fn in_order(work: &Work, items: &[&Item]) -> Result<(Self, Vec<Stretch>)> {
        let (mut flow, mut stretches) = (Self::default(), Vec::new());
        flow.write_in_order(work, items, Nest::OUTSIDE, &mut stretches)?;
        Ok((flow, stretches))
    }

    /// One that runs so many commands, each once.
    pub fn through(commands: usize) -> Self {
        Self { ops: (0..commands).map(Op::Run).collect() }
    }

    /// All of a work, as it is written.
    pub fn of_work(work: &Work) -> Result<(Self, Vec<Stretch>)> {
        Self::in_order(work, &Vec::from_iter(&work.outline()?))
    }

    fn write_in_order(&mut self, work: &Work, items: &[&Item], nest: Nest, stretches: &mut Vec<Stretch>) -> Result<()> {
        let running = |item: &&Item| match item {
            Item::Task(task) if work.task(*task).range.items() > 0 => Some(*task),
            _ => None,
        };
        for up_to_block in items.split_inclusive(|item| item.block().is_some()) {
            let tasks: Vec<Id<Task>> = up_to_block.iter().filter_map(running).collect();
            if !tasks.is_empty() {
                self.push_run(stretches.len());
                stretches.push(Stretch { tasks, most_runs: nest.most_runs });
            }
            if let Some(block) = up_to_block.last().and_then(|item| item.block()) {
                self.write_block(block, nest, &mut |flow, items, nest| {
                    flow.write_in_order(work, items, nest, stretches)
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn push_run(&mut self, number: usize) {
        self.ops.push(Op::Run(number));
    }

    pub(super) fn write_block(&mut self, block: &Block, nest: Nest, write_items: WriteItems<'_>) -> Result<()> {
        let start = self.ops.len();
        let mut checks = Vec::new();
        match block {
            Block::When(flag, items) => {
                checks.push(start);
                self.ops.push(Op::Check(Check { flag: Some(*flag), counter: None, go_on: start + 1, exit: 0 }));
                write_items(self, &Vec::from_iter(items), nest)?;
            }
            Block::Loop { id, most, rounds } => {
                let counter = Some(RoundCounter { of: *id, most: *most, depth: nest.loops });
                let turns = (f64::from(*most) / rounds.len() as f64).ceil();
                let inside = Nest { loops: nest.loops + 1, most_runs: nest.most_runs * turns };
                for (number, round) in (1..).zip(rounds).take(*most as usize) {
                    write_items(self, &Vec::from_iter(&round.items), inside)?;
                    let go_on = if number == rounds.len() { start } else { self.ops.len() + 1 };
                    checks.push(self.ops.len());
                    self.ops.push(Op::Check(Check { flag: round.stop, counter, go_on, exit: 0 }));
                }
            }
        }
        let end = self.ops.len();
        for position in checks {
            if let Op::Check(check) = &mut self.ops[position] {
                check.exit = end;
            }
        }
        Ok(())
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.ops.iter().filter_map(|op| if let Op::Check(check) = op { Some(check) } else { None })
    }

    pub fn flags(&self) -> impl Iterator<Item = Span> {
        self.checks().filter_map(|check| Some(check.flag?.span))
    }

    /// For work with this many loops.
    pub fn start(&self, loops: usize) -> Cursor<'_> {
        Cursor { ops: &self.ops, at: 0, counts: [0; MAX_DEPTH], rounds: By::repeat(0, loops) }
    }
}

/// One run of a flow by the host.
pub(crate) struct Cursor<'a> {
    ops: &'a [Op],
    at: usize,
    counts: [u32; MAX_DEPTH],
    /// Of the loops that have ended.
    pub rounds: By<Loop, u64>,
}

impl Cursor<'_> {
    /// The number of what is to run next. `is_zero` reads a flag, once all before it has run.
    pub fn next(&mut self, mut is_zero: impl FnMut(Span) -> Result<bool>) -> Result<Option<usize>> {
        loop {
            let check = match self.ops.get(self.at) {
                None => return Ok(None),
                Some(Op::Check(check)) => check,
                Some(&Op::Run(number)) => {
                    self.at += 1;
                    return Ok(Some(number));
                }
            };
            let mut stops = check.counter.is_some_and(|counter| {
                self.counts[counter.depth] += 1;
                self.counts[counter.depth] == counter.most
            });
            if let Some(flag) = check.flag.filter(|_| !stops) {
                stops = is_zero(flag.span)? == flag.stops_if_zero;
            }
            if let Some(counter) = check.counter.filter(|_| stops) {
                self.rounds[counter.of] += u64::from(std::mem::take(&mut self.counts[counter.depth]));
            }
            self.at = if stops { check.exit } else { check.go_on };
        }
    }
}
