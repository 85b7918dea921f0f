//! What an engine remembers of the last few batches that it planned, for one that is recorded anew in the same shape.

use std::sync::{Arc, Mutex};

use crate::engine::session::lock;
use crate::engine::tune::timing::RunsInFlight;
use crate::engine::tune::trials::Trials;
use crate::schedule::{Correction, Problem, Schedule, Strategy, review_all};
use crate::work::{By, Case, Shape};

const MAX_SHAPES: usize = 64;
/// Of all shapes together.
const MAX_TASKS: usize = 1 << 16;

/// Least recently used first.
#[derive(Default)]
pub(super) struct Shapes(Mutex<Vec<Known>>);

struct Known {
    shape: Shape,
    cases: By<Case>,
    strategy: Strategy,
    memory: SharedMemory,
}

pub(super) type SharedMemory = Arc<Mutex<ShapeMemory>>;

/// What the plans of one shape and strategy share.
#[derive(Default)]
pub(super) struct ShapeMemory {
    /// The last that was made, with the strategy and what was then known of the kernels.
    schedule: Option<(Strategy, By<Case>, Arc<Schedule>)>,
    /// The values with which the shape was last reviewed, and what that found.
    review: Option<(Vec<u8>, Vec<Correction>)>,
    pub trials: Option<Trials>,
    pub in_flight: RunsInFlight,
    /// The tuning cache has the outcome of the trials.
    pub has_told_cache: bool,
    /// Its first plan has looked for tasks that pass the end of a buffer.
    pub has_warned: bool,
}

impl ShapeMemory {
    pub fn review(&mut self, problem: Problem<'_>) -> Vec<Correction> {
        let work = problem.work;
        let has_same_indices = |values| !work.tasks().ids().any(|task| problem.has_new_index(task, values));
        let corrections = match &self.review {
            Some((values, known)) if values == work.values() || has_same_indices(values) => return known.clone(),
            _ => review_all(problem),
        };
        self.review = Some((work.values().to_vec(), corrections.clone()));
        corrections
    }

    pub fn schedule_for(&self, problem: Problem<'_>) -> Option<Arc<Schedule>> {
        let (strategy, cases, schedule) = self.schedule.as_ref()?;
        let holds = *strategy == problem.strategy && **cases == **problem.cases;
        (holds && schedule.survives(problem, problem.work.tasks().ids())).then(|| schedule.clone())
    }

    pub fn keep(&mut self, problem: Problem<'_>, schedule: &Arc<Schedule>) {
        self.schedule = Some((problem.strategy, problem.cases.clone(), schedule.clone()));
    }
}

impl Known {
    fn is_for(&self, problem: Problem<'_>) -> bool {
        let is_same_kernel = |(a, b): (&Case, &Case)| Arc::ptr_eq(&a.kernel, &b.kernel);
        self.strategy == problem.strategy
            && self.cases.len() == problem.cases.len()
            && self.cases.iter().zip(problem.cases.iter()).all(is_same_kernel)
            && self.shape.is_that_of(problem.work, problem.profile)
    }
}

impl Shapes {
    /// An empty one for a new shape.
    pub fn memory_of(&self, problem: Problem<'_>) -> SharedMemory {
        let tasks = problem.work.tasks().len();
        if tasks > MAX_TASKS {
            return SharedMemory::default();
        }
        let mut all = lock(&self.0);
        if let Some(at) = all.iter().rposition(|known| known.is_for(problem)) {
            let memory = all[at].memory.clone();
            all[at..].rotate_left(1);
            return memory;
        }
        let mut shape = Shape::default();
        while all.len() == MAX_SHAPES || tasks + all.iter().map(|known| known.shape.tasks()).sum::<usize>() > MAX_TASKS
        {
            // Fresh pages would cost more than the copy does, but a far larger shape's are given back.
            shape = Some(all.remove(0).shape).filter(|old| old.tasks() <= 2 * tasks).unwrap_or_default();
        }
        shape.copy_from(problem.work);
        let memory = SharedMemory::default();
        all.push(Known { shape, cases: problem.cases.clone(), strategy: problem.strategy, memory: memory.clone() });
        memory
    }
}
