//! Where one task's accesses go, counted from the start of each argument.

use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::footprint::Footprint;
use crate::schedule::problem::Problem;
use crate::source::{Affine, Evaluator, Excess, NO_BYTES, Reached, TokenAt};
use crate::work::{Argument, Case, Given, Id, Image, NdRange, Span, Task};

const MAX_REMEMBERED: usize = 4096;

/// What a task does through one argument.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::large_enum_variant, reason = "most are known, and there is one for each parameter only")]
pub(super) enum Reach {
    Nothing,
    /// With the first statement that has a part in it.
    Known(Footprint, TokenAt),
    /// With the statement at fault, where there is one.
    Unknown(Option<TokenAt>),
}

/// An access that some item makes.
pub(super) struct Visit {
    /// Its position among the kernel's accesses.
    pub access: usize,
    /// `None` only if its argument's reach is unknown.
    pub footprint: Option<Footprint>,
    /// It is at one place within its item's window.
    pub is_fixed: bool,
    /// Every item within the footprint's bounds makes it, up to the `stride_end`.
    pub is_exact: bool,
    pub stride_end: Option<i128>,
    /// Each round of the kernel's stride loop moves it as far as a whole range of items would.
    pub goes_by_rounds: bool,
}

pub(super) struct Survey {
    /// By parameter.
    pub reaches: Vec<Reach>,
    /// By parameter: from the first byte that any item may touch to past the last. It is empty for none, and `None` if unknown.
    pub extents: Vec<Option<[i128; 2]>>,
    pub visits: Vec<Visit>,
    pub strides_by_range: bool,
}

/// All that a survey depends on: the kernel, the range, whether the driver picks its groups, the deciding scalars and the sizes of images.
pub(in crate::schedule) type Key = (Id<Case>, NdRange, bool, SmallVec<[u8; 64]>);

/// Makes surveys, once for all tasks that are alike.
pub(crate) struct Surveyor<'a> {
    pub(super) problem: Problem<'a>,
    known: FxHashMap<Key, Rc<Survey>>,
    /// Their keys also hold the sizes of the arguments.
    known_excesses: FxHashMap<Key, Rc<[[Excess; 2]]>>,
    known_extents: FxHashMap<(Key, usize), Option<[i128; 2]>>,
    /// By case and parameter, whether no task writes through it.
    pub(super) unwritten: FxHashMap<(Id<Case>, usize), bool>,
}

impl<'a> Surveyor<'a> {
    pub fn new(problem: Problem<'a>) -> Self {
        let (known, known_excesses, known_extents, unwritten) = Default::default();
        Self { problem, known, known_excesses, known_extents, unwritten }
    }

    /// Whether one item may take long. A loop that strides over the range does not count.
    pub fn has_long_items(&mut self, task: Id<Task>) -> bool {
        self.problem.case(self.problem.work.task(task)).has_long_loops() && !self.survey(task).strides_by_range
    }

    pub(super) fn survey(&mut self, task: Id<Task>) -> Rc<Survey> {
        let (work, task) = (self.problem.work, self.problem.work.task(task));
        let (key, case) = (self.key(task), self.problem.case(task));
        remembered(&mut self.known, key, || Rc::new(Survey::new(case, &Given(work, task))))
    }

    /// By parameter, how far the task goes before and after each buffer argument that is `wanted`.
    pub(super) fn excesses(&mut self, task: Id<Task>, wanted: impl Fn(Span) -> bool) -> Rc<[[Excess; 2]]> {
        let (work, task) = (self.problem.work, self.problem.work.task(task));
        let size = |argument: &Argument| argument.buffer().filter(|&span| wanted(span)).map(|span| span.bytes);
        let (sizes, mut key) = (|| work.arguments_of(task).iter().map(size), self.key(task));
        for (parameter, bytes) in (0u64..).zip(sizes()) {
            bytes.into_iter().for_each(|bytes| key.3.extend_from_slice(&(parameter << 48 | bytes).to_ne_bytes()));
        }
        remembered(&mut self.known_excesses, key, || {
            let given = Given(work, task);
            let mut evaluator = Evaluator::new(&self.problem.case(task).kernel.indexing, &given);
            let excess = |(at, bytes): (usize, Option<u64>)| bytes.map(|bytes| evaluator.excess(at, bytes));
            sizes().enumerate().map(excess).map(Option::unwrap_or_default).collect()
        })
    }

    /// From the first byte that the task may touch through a pointer to past the last, even where it has no footprint.
    pub(super) fn extent(&mut self, task: Id<Task>, parameter: usize) -> Option<[i128; 2]> {
        let (work, task) = (self.problem.work, self.problem.work.task(task));
        let (key, indexing) = ((self.key(task), parameter), &self.problem.case(task).kernel.indexing);
        let ids = task.range.global.map(|side| [0, i128::from(side) - 1]);
        remembered(&mut self.known_extents, key, || indexing.extent(&Given(work, task), ids, parameter))
    }

    pub(in crate::schedule) fn key(&self, task: &Task) -> Key {
        let (work, indexing) = (self.problem.work, &self.problem.case(task).kernel.indexing);
        let mut facts = SmallVec::new();
        for (parameter, argument) in work.arguments_of(task).iter().enumerate() {
            match *argument {
                Argument::Value(value) if indexing.decides(parameter) => facts.extend_from_slice(work.value(value)),
                Argument::Image { image, .. } => {
                    facts.extend_from_slice(bytemuck::bytes_of(&work.images()[image].size))
                }
                _ => {}
            }
        }
        (task.case, task.range, task.leaves_group_to_driver, facts)
    }
}

fn remembered<K: Eq + Hash, T: Clone>(known: &mut FxHashMap<K, T>, key: K, make: impl FnOnce() -> T) -> T {
    if known.len() == MAX_REMEMBERED {
        known.clear();
    }
    known.entry(key).or_insert_with(make).clone()
}

impl Survey {
    fn new(case: &Case, given: &Given<'_>) -> Self {
        let indexing = &case.kernel.indexing;
        let mut evaluator = Evaluator::new(indexing, given);
        let is_fetched = |parameter| case.kernel.fetched.iter().any(|&(position, _)| position == parameter);
        let first_reach = |parameter: usize| match indexing.parameters.get(parameter).filter(|_| !is_fetched(parameter))
        {
            Some(used) => used.lost_at.map_or(Reach::Nothing, |at| Reach::Unknown(Some(at))),
            None => Reach::Unknown(None),
        };
        let first_extent = |parameter| matches!(first_reach(parameter), Reach::Nothing).then_some(NO_BYTES);
        let mut survey = Self {
            reaches: (0..case.kernel.params.len()).map(first_reach).collect(),
            extents: (0..case.kernel.params.len()).map(first_extent).collect(),
            visits: Vec::new(),
            strides_by_range: evaluator.strides_by_range(),
        };
        for (position, access) in indexing.accesses.iter().enumerate() {
            let Some(reached) = evaluator.reach(access) else { continue };
            let at = match given.image(access.parameter) {
                Some(_) if access.takes_sampler && !case.has_plain_samplers() => None,
                Some(image) => pixel_number(image, &reached),
                None => reached.at[0],
            };
            let (footprint, is_fixed) = at.and_then(|at| Footprint::of(&at, access.bytes, &reached)).unzip();
            survey.reaches[access.parameter].add(footprint, access.statement);
            let extent = &mut survey.extents[access.parameter];
            *extent = extent
                .zip(reached.offsets())
                .map(|([start, end], [first, last])| [start.min(first), end.max(last + i128::from(access.bytes))]);
            let Reached { is_exact, stride_end, .. } = reached;
            // The stride loop is the outermost.
            let moves_by_range = |at: Affine| {
                let ((stride, rounds), items) = (at.loops(&reached.bounds)[0], i128::from(given.1.range.items()));
                stride != 0 && rounds > 1 && at.id_factors().is_some_and(|[by_id, ..]| by_id * items == stride)
            };
            survey.visits.push(Visit {
                access: position,
                footprint,
                is_fixed: is_fixed == Some(true),
                is_exact,
                stride_end,
                goes_by_rounds: stride_end.is_some() && footprint.is_some() && at.is_some_and(moves_by_range),
            });
        }
        survey
    }
}

impl Reach {
    fn add(&mut self, footprint: Option<Footprint>, statement: TokenAt) {
        let joined = match *self {
            Self::Nothing => footprint.map(|footprint| Self::Known(footprint, statement)),
            Self::Known(known, first) => footprint.and_then(|footprint| known.with(&footprint)).map(|both| {
                // The statement to blame for a miss is the one that made the window wider.
                Self::Known(both, if both.is_exclusive() || !known.is_exclusive() { first } else { statement })
            }),
            Self::Unknown(_) => return,
        };
        *self = joined.unwrap_or(Self::Unknown(Some(statement)));
    }
}

/// Pixels counted row by row. `None` if a coordinate may lie outside, where a sampler gives some other pixel.
fn pixel_number(image: &Image, reached: &Reached) -> Option<Affine> {
    let mut number = Affine::of(0);
    for axis in (0..image.kind.dimensions()).rev() {
        let (coordinate, side) = (reached.at[axis]?, i128::from(image.size[axis]));
        let values = coordinate.range(&reached.bounds);
        number = coordinate.plus(side, &number).filter(|_| *values.start() >= 0 && *values.end() < side)?;
    }
    Some(number)
}
