//! A plan described, as data and as text.

use std::fmt;

use serde::Serialize;

use crate::schedule::Strategy;

/// A plan, described. `Display` gives it as text.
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
    /// What looks like a mistake.
    pub warnings: Vec<String>,
    /// The temporaries that never reach memory.
    pub unstored: Vec<String>,
    /// The device memory that the other temporaries take together.
    pub scratch_bytes: u64,
    /// The buffers and images that would never reach memory if they were temporaries.
    pub could_be_temporary: Vec<String>,
}

/// The runs that one strategy has had.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// The strategy.
    pub strategy: Strategy,
    /// The launches in one of its runs.
    pub launches: usize,
    /// How many of its runs were timed.
    pub runs: u32,
    /// The time of the quickest.
    pub least_us: f64,
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (launches, runs) = (count(self.launches, "launch", "launches"), count(self.runs as usize, "run", "runs"));
        write!(f, "`{}` took {:.1} µs in {launches}, at best of {runs}", self.strategy, self.least_us)
    }
}

/// One launch of a plan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LaunchReport {
    /// Whether it is of an uber-kernel.
    pub stitched: bool,
    /// Whether some of its tasks wait for others on counters.
    pub linked: bool,
    /// Launches of one wave do not depend on each other.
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
    /// The first task of its pipeline, whose steps share one range. A chain counts as one too.
    pub pipeline: Option<usize>,
    /// The first task of its chain, whose tasks each work-item runs one after another.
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
    /// How to lift the wait, if it is not needed.
    pub advice: String,
    /// What puts the two in order.
    pub order: Order,
    /// Why the two are not in one chain, with the line of source where that shows.
    pub why_no_chain: Option<String>,
    /// Why that takes a wave, where it does.
    pub why_wave: Option<String>,
}

/// The ways to put two dependent tasks in order, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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

fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

fn names(all: &[String]) -> String {
    const SHOWN: usize = 20;
    let shown: Vec<String> = all.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.join(", ") + &if all.len() > SHOWN { format!(" and {} more", all.len() - SHOWN) } else { String::new() }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in {} on {} ({})",
            count(self.tasks, "task", "tasks"),
            count(self.launches.len(), "launch", "launches"),
            self.device,
            self.strategy
        )?;
        if !self.trials.is_empty() {
            write!(
                f,
                "\n{} `{}`:",
                if self.settled { "settled on" } else { "not settled yet, and now on" },
                self.running
            )?;
            self.trials.iter().try_for_each(|trial| write!(f, "\n  {trial}"))?;
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))?;
        if !self.unstored.is_empty() {
            write!(f, "\nunstored: {}", names(&self.unstored))?;
        }
        if self.scratch_bytes > 0 {
            write!(f, "\nstored temporaries take {} bytes", self.scratch_bytes)?;
        }
        if !self.could_be_temporary.is_empty() {
            let names = names(&self.could_be_temporary);
            write!(f, "\ncould be temporary, and then unstored, if nothing reads them after a run: {names}")?;
        }
        let mut explained = std::collections::HashSet::new();
        let mut advised = std::collections::HashSet::new();
        for (number, launch) in self.launches.iter().enumerate() {
            let kind = launch.reason.as_ref().map_or_else(
                || {
                    format!(
                        "stitched{}, {}",
                        if launch.linked { " and linked" } else { "" },
                        count(launch.tasks.len(), "task", "tasks")
                    )
                },
                |reason| format!("solo, because {reason}"),
            );
            write!(
                f,
                "\n\nlaunch {number}, wave {}: {kind}; {} work-items in groups of {}",
                launch.wave, launch.work_items, launch.group_size
            )?;
            for task in &launch.tasks {
                let name = if task.name == task.kernel {
                    task.name.clone()
                } else {
                    format!("{} ({})", task.name, task.kernel)
                };
                write!(f, "\n  task {} {name}: {} items", task.task, task.items)?;
                if launch.stitched {
                    write!(f, " on ids {}..{}, padding {}", task.start, task.start + task.width, task.padding)?;
                }
                task.chain.map_or(Ok(()), |first| write!(f, ", in the chain of task {first}"))?;
                let pipeline = task.pipeline.filter(|_| task.pipeline != task.chain);
                pipeline.map_or(Ok(()), |first| write!(f, ", in the pipeline of task {first}"))?;
                if task.links > 0 {
                    write!(f, ", after {}", count(task.links, "link", "links"))?;
                }
                if let Some(wait) = &task.waits {
                    write!(f, "\n    waits for task {} because of `{}`", wait.task, wait.buffer)?;
                    // Once for each kernel is enough to read.
                    if advised.insert(&task.kernel) {
                        write!(f, ": {}", wait.advice)?;
                    }
                    if let Some(why) = wait.why_no_chain.as_ref().filter(|why| explained.insert((&task.kernel, *why))) {
                        write!(f, "\n    they are no chain, since {why}")?;
                    }
                    if let Some(why) = wait.why_wave.as_ref().filter(|why| explained.insert((&task.kernel, *why))) {
                        write!(f, "\n    that takes a wave, since {why}")?;
                    }
                }
            }
        }
        Ok(())
    }
}
