//! A plan described, as data.

use serde::Serialize;

use crate::engine::tune::trials::Trial;
use crate::schedule::Strategy;

/// A plan, described. `{}` gives it as text of at most 60 lines, and `{:#}` lists every task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The device's name.
    pub device: String,
    /// How the plan was made.
    pub strategy: Strategy,
    /// The strategy that these launches come from. It is never `Auto`.
    pub running: Strategy,
    /// Whether these launches are the final ones.
    pub settled: bool,
    /// The strategies that `Auto` has timed so far, in the order in which it tried them.
    pub trials: Vec<Trial>,
    /// The number of tasks.
    pub tasks: usize,
    /// The launches, in order.
    pub launches: Vec<LaunchReport>,
    /// How many loops the host runs. The launches of each are listed once, and made in every round.
    pub host_loops: usize,
    /// What holds it back, most costly first by the cost model.
    pub limits: Vec<Limit>,
    /// What looks like a mistake.
    pub warnings: Vec<String>,
    /// The temporaries that never reach memory.
    pub unstored: Vec<String>,
    /// The device memory that the other temporaries take together.
    pub scratch_bytes: u64,
    /// The buffers and images that would never reach memory if they were temporaries.
    pub could_be_temporary: Vec<String>,
}

/// Something that makes a plan slower than one launch of independent tasks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Limit {
    /// What it costs: `Wave` for launches, `Read` for reads by the host, and `Link` or `Pipeline` for waits on counters or at barriers, one after another.
    pub order: Order,
    /// How many of those, over all rounds of its loops.
    pub count: usize,
    /// Whether a flag may make them fewer.
    pub depends_on_flags: bool,
    /// The first task that it holds up.
    pub task: usize,
    /// What happens, such as which kernel waits for which.
    pub subject: String,
    /// Why, for that first task.
    pub reasons: Vec<String>,
    /// What would lift it; empty if nothing is known to.
    pub remedies: Vec<String>,
}

/// One launch of a plan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LaunchReport {
    /// Whether it is of an uber-kernel.
    pub stitched: bool,
    /// Whether some of its tasks wait for others on counters.
    pub linked: bool,
    /// For each persistent grid that runs conditions or loops in it, the number of its work-groups.
    pub teams: Vec<u32>,
    /// Set if it is a compiled loop.
    pub compiled: Option<CompiledReport>,
    /// Its dependency level. Launches of one level do not depend on each other.
    pub wave: usize,
    /// Its physical work-items.
    pub work_items: u64,
    /// Its physical group size.
    pub group_size: u64,
    /// Why its task is solo.
    pub reason: Option<String>,
    /// Its tasks.
    pub tasks: Vec<TaskReport>,
}

/// A persistent kernel that was generated for one sequence of tasks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CompiledReport {
    /// The number of its work-groups.
    pub workers: u32,
    /// The steps in its code, which has those of a round once.
    pub steps: usize,
    /// Before how many of those all its work-groups wait for each other.
    pub full_waits: usize,
    /// Before how many each waits only for its neighbours.
    pub partial_waits: usize,
}

/// One task of a launch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskReport {
    /// Its index in the batch.
    pub task: usize,
    /// Its own name, or else its kernel's.
    pub name: String,
    /// `source.kernel`.
    pub kernel: String,
    /// The items of its own range.
    pub items: u64,
    /// Where its padded range of `get_global_id(0)` starts.
    pub start: u64,
    /// The length of that range. A work-item may run several items.
    pub width: u64,
    /// The work-items in that range that run nothing.
    pub padding: u64,
    /// The first of the dependent tasks that share its work-items, fused or with a barrier between them.
    pub pipeline: Option<usize>,
    /// The first of the tasks that it is fused with.
    pub chain: Option<usize>,
    /// How many counters it waits on. One may stand for many tasks.
    pub links: usize,
    /// What it waits for longest.
    pub waits: Option<Wait>,
}

/// Why a task must follow another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// The earlier task.
    pub task: usize,
    /// The buffer or image that both touch.
    pub buffer: String,
    /// Which task may write it, and the promise that would lift the wait, if the source allows one.
    pub advice: String,
    /// What puts the two in order.
    pub order: Order,
    /// Why the two are not fused, with the line of source where that shows.
    pub why_no_chain: Option<String>,
    /// Why the two do not share a work-group, where one launch could hold both.
    pub why_no_pipeline: Option<String>,
    /// Why that takes another launch, where it does.
    pub why_wave: Option<String>,
}

/// The ways to put two dependent tasks in order, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Order {
    /// Each work-item runs both.
    Chain,
    /// One group runs both, with a barrier between them.
    Pipeline,
    /// They share a launch, and the later waits on a counter.
    Link,
    /// They are in different launches.
    Wave,
    /// The host reads a flag between them. Only a [`Limit`] has this, and counts the most that a run can take.
    Read,
}

/// A task that has a launch of its own.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SoloTask {
    /// Its index in the batch.
    pub task: usize,
    /// Its own name, or else its kernel's.
    pub name: String,
    /// Why.
    pub reason: String,
}
