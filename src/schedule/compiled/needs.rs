//! How far a task's workers must wait for those of an earlier task.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::schedule::fusion::{Conflict, Indices, Surveyor};
use crate::schedule::problem::Problem;
use crate::source::{NO_BYTES, hull};
use crate::work::{Argument, By, CompiledLoop, Given, Id, NdRange, Span, Task, Wait};

/// Beyond this many neighbours on each side, one counter for all is as quick.
const MAX_REACH: u32 = 4;
/// These bound the time that planning takes. Further pairs go by their byte ranges alone.
const MAX_PAIRS: usize = 2048;
const MAX_BANDS: usize = 16_384;
const MAX_INDICES_PER_STEP: usize = 8;

/// Tasks that touch the same bytes with the same work-items, or the reads of one flag.
#[derive(Clone, Copy)]
pub(super) enum Class {
    Like(Id<Task>),
    Flag(Span),
}

/// By parameter.
type Spans = SmallVec<[Option<Span>; 4]>;
/// For each worker, the bytes that it may touch through one argument.
type Bands = Rc<[[i128; 2]]>;

pub(super) struct Needs<'a> {
    problem: Problem<'a>,
    /// It has no statements.
    pub team: CompiledLoop,
    surveyor: Surveyor<'a>,
    classes: By<Class>,
    by_contents: FxHashMap<(Indices, Spans), Id<Class>>,
    known: FxHashMap<[Id<Class>; 2], Wait>,
    bands: FxHashMap<(Indices, usize), Option<Bands>>,
    /// Indices that move on with each round will have moved again by the next run, so they are not worth a proof.
    has_steady_indices: bool,
    /// Some answer holds only for the tasks' present scalars.
    pub has_used_indices: bool,
}

impl<'a> Needs<'a> {
    /// For these tasks, whose code has so many steps.
    pub fn new(problem: Problem<'a>, team: CompiledLoop, (tasks, steps): (&[Id<Task>], usize)) -> Self {
        let (classes, by_contents, known, bands, has_steady_indices, has_used_indices) = Default::default();
        let surveyor = Surveyor::new(problem);
        let needs =
            Self { problem, team, surveyor, classes, by_contents, known, bands, has_steady_indices, has_used_indices };
        let distinct = FxHashSet::from_iter(tasks.iter().map(|&task| needs.indices(task))).len();
        Self { has_steady_indices: distinct <= MAX_INDICES_PER_STEP * steps, ..needs }
    }

    pub fn class_of(&mut self, id: Id<Task>) -> Id<Class> {
        let spans = self.problem.work.arguments_of(self.problem.work.task(id)).iter().map(Argument::span);
        let contents = (self.indices(id), spans.collect());
        *self.by_contents.entry(contents).or_insert_with(|| self.classes.push(Class::Like(id)))
    }

    pub fn class_of_flag(&mut self, flag: Span) -> Id<Class> {
        self.classes.push(Class::Flag(flag))
    }

    /// For an earlier and a later one, with no wait between them so far.
    pub fn between(&mut self, pair: [Id<Class>; 2]) -> Wait {
        if let Some(&known) = self.known.get(&pair) {
            return known;
        }
        let is_affordable = self.known.len() < MAX_PAIRS;
        let need = match pair.map(|class| self.classes[class]) {
            [Class::Like(earlier), Class::Like(later)] => {
                self.between_tasks([earlier, later], is_affordable && self.has_steady_indices)
            }
            [Class::Flag(flag), Class::Like(task)] | [Class::Like(task), Class::Flag(flag)] => {
                let arguments = self.problem.work.arguments_of(self.problem.work.task(task));
                let mut spans = arguments.iter().filter_map(Argument::touched);
                if spans.any(|span| span.touch.writes() && span.overlaps(flag)) { Wait::All } else { Wait::Nothing }
            }
            [Class::Flag(_), Class::Flag(_)] => Wait::Nothing,
        };
        self.known.extend(is_affordable.then_some((pair, need)));
        need
    }

    fn between_tasks(&mut self, tasks: [Id<Task>; 2], may_use_indices: bool) -> Wait {
        let conflicts = Vec::from_iter(self.surveyor.conflicts(tasks));
        if conflicts.is_empty() || !may_use_indices {
            return if conflicts.is_empty() { Wait::Nothing } else { Wait::All };
        }
        // Equal ranges give each item to the same work-item.
        let need = if self.surveyor.check(tasks, &|_| false).is_ok() && self.surveyor.agree_on_types(tasks) {
            Wait::Nothing
        } else if self.team.workers == 1 {
            Wait::All
        } else {
            let by_conflict = conflicts.iter().map(|conflict| self.by_bands(tasks, conflict).unwrap_or(Wait::All));
            by_conflict.fold(Wait::Nothing, Wait::max)
        };
        self.has_used_indices |= need != Wait::All;
        need
    }

    fn by_bands(&mut self, tasks: [Id<Task>; 2], conflict: &Conflict) -> Option<Wait> {
        conflict.arguments.iter().all(|argument| matches!(argument, Argument::Global(_))).then_some(())?;
        let [earlier, later] = [0, 1].map(|side| self.bands(tasks[side], conflict.parameters[side]));
        let (earlier, later) = (earlier?, later?);
        let shift = i128::from(conflict.spans[1].start) - i128::from(conflict.spans[0].start);
        let meet = |[start, end]: [i128; 2], [first, past]: [i128; 2]| {
            start < end && first < past && start + shift < past && first < end + shift
        };
        // What the earlier task's workers touch up to each one, and from each one on.
        let grow = |all: &mut [i128; 2], band: &[i128; 2]| Some(std::mem::replace(all, hull(*all, *band)));
        let before = Vec::from_iter(earlier.iter().scan(NO_BYTES, grow));
        let mut after = Vec::from_iter(earlier.iter().rev().scan(NO_BYTES, grow));
        after.reverse();
        let is_enough = |&reach: &u32| {
            later.iter().enumerate().all(|(worker, &own)| {
                let left = worker.checked_sub(reach as usize).map(|first| before[first]);
                left.into_iter().chain(after.get(worker + reach as usize).copied()).all(|far| !meet(own, far))
            })
        };
        (0..=MAX_REACH).find(is_enough).map(Wait::Within)
    }

    fn bands(&mut self, id: Id<Task>, parameter: usize) -> Option<Bands> {
        let (problem, workers, key) = (self.problem, u64::from(self.team.workers), (self.indices(id), parameter));
        let is_affordable = self.bands.len() * workers as usize <= MAX_BANDS;
        let new = match self.bands.entry(key) {
            Entry::Occupied(known) => return known.get().clone(),
            Entry::Vacant(new) => Some(new).filter(|_| is_affordable)?,
        };
        let (task, case) = (problem.work.task(id), problem.case(problem.work.task(id)));
        let band = self.team.band(&task.range, case.is_cooperative(), problem.profile.warp);
        let unit = if case.is_cooperative() { task.range.local_sides().map(u64::from) } else { [1; 3] };
        let extent = |worker: u64| match ids_of(&task.range, unit, worker * band..(worker + 1) * band) {
            Some(ids) => case.kernel.indexing.extent(&Given(problem.work, task), ids, parameter),
            None => Some(NO_BYTES),
        };
        new.insert((0..workers).map(extent).collect()).clone()
    }

    fn indices(&self, id: Id<Task>) -> Indices {
        self.surveyor.key(self.problem.work.task(id))
    }
}

/// A box round the ids of some units of a range, which are counted row by row. `None` if it has none of them.
fn ids_of(range: &NdRange, unit: [u64; 3], units: std::ops::Range<u64>) -> Option<[[i128; 2]; 3]> {
    let sides = [0, 1, 2].map(|axis| range.global[axis] / unit[axis]);
    let mut ends = [units.start, units.end.min(sides.iter().product()) - 1];
    (ends[0] <= ends[1]).then(|| {
        [0, 1, 2].map(|axis| {
            let rows = ends.map(|end| end / sides[axis]);
            let [first, last] =
                if rows[0] == rows[1] { ends.map(|end| end % sides[axis]) } else { [0, sides[axis] - 1] };
            ends = rows;
            [first * unit[axis], (last + 1) * unit[axis] - 1].map(i128::from)
        })
    })
}
