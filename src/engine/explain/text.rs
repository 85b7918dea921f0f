//! An explanation as text: a summary, then the launches, folded where they would not fit a screen.

use std::fmt;

use rustc_hash::FxHashSet;

use super::fold::fold;
use super::report::{CompiledReport, Explanation, LaunchReport, Limit, Order, TaskReport, Wait};
use crate::engine::tune::trials::Trial;

const SCREEN_LINES: usize = 60;

/// How many of each a text shows.
#[derive(Clone, Copy)]
struct Room {
    warnings: usize,
    names: usize,
    limits: usize,
    kernels_in_launch: usize,
}

const SUMMARY: Room = Room { warnings: 3, names: 8, limits: 5, kernels_in_launch: 8 };
const ALL: Room = Room { warnings: usize::MAX, names: usize::MAX, limits: usize::MAX, kernels_in_launch: usize::MAX };

fn count<N: fmt::Display>(number: N, one: &str, many: &str) -> String {
    let digits = number.to_string();
    format!("{digits} {}", if digits == "1" { one } else { many })
}

/// The first few, and a last that counts the rest.
fn first_few(all: impl ExactSizeIterator<Item = String>, most: usize, rest: impl Fn(usize) -> String) -> Vec<String> {
    let more = all.len().saturating_sub(most);
    all.take(most).chain((more > 0).then(|| rest(more))).collect()
}

/// `64`, or `8 to 64`.
fn extremes(values: impl Iterator<Item = u64>) -> String {
    let (least, most) = values.fold((u64::MAX, 0), |(least, most), value| (least.min(value), most.max(value)));
    if least == most { least.to_string() } else { format!("{least} to {most}") }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (launches, runs) = (count(self.launches, "launch", "launches"), count(self.runs, "run", "runs"));
        write!(f, "`{}` took {:.1} µs in {launches}, at best of {runs}", self.strategy, self.least_us)
    }
}

impl fmt::Display for CompiledReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", count(self.steps, "step", "steps"), count(self.workers, "work-group", "work-groups"))?;
        match (self.full_waits, self.partial_waits) {
            (0, 0) => Ok(()),
            (full, partial) => {
                write!(f, ", with {} for all and {partial} for neighbours", count(full, "wait", "waits"))
            }
        }
    }
}

impl Wait {
    /// Why no cheaper way keeps the order.
    pub(super) fn reasons(&self) -> impl Iterator<Item = String> {
        let whys = [
            ("that takes another launch", &self.why_wave),
            ("they do not share a work-group", &self.why_no_pipeline),
            ("they are not fused", &self.why_no_chain),
        ];
        whys.into_iter().filter_map(|(what, why)| Some(format!("{what}, since {}", why.as_ref()?)))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let room = if f.alternate() { ALL } else { SUMMARY };
        let mut lines = self.overview(room);
        lines.extend(self.limit_lines(room));
        lines.extend((!self.launches.is_empty()).then(String::new));
        let left = if f.alternate() { usize::MAX } else { SCREEN_LINES.saturating_sub(lines.len()) };
        lines.extend(self.each_task(left).unwrap_or_else(|| self.folded(room, left)));
        f.write_str(&lines.join("\n"))
    }
}

impl Explanation {
    fn overview(&self, room: Room) -> Vec<String> {
        let (tasks, launches) = (count(self.tasks, "task", "tasks"), count(self.launches.len(), "launch", "launches"));
        let mut lines = vec![format!("{tasks} in {launches} on {} ({})", self.device, self.strategy)];
        if self.host_loops > 0 {
            let loops = count(self.host_loops, "loop", "loops");
            lines.push(format!("the host runs {loops}, whose launches count once here, and are made in every round"));
        }
        let listed: usize = self.launches.iter().map(|launch| launch.tasks.len()).sum();
        let has_loops = self.host_loops > 0
            || self.launches.iter().any(|launch| !launch.teams.is_empty() || launch.compiled.is_some());
        if has_loops && listed < self.tasks {
            lines.push(format!("the launches below list {}, which loops repeat", count(listed, "task", "tasks")));
        }
        if !self.trials.is_empty() {
            let standing = if self.settled { "settled on" } else { "not settled yet, and now on" };
            lines.push(format!("{standing} `{}`:", self.running));
            lines.extend(self.trials.iter().map(|trial| format!("  {trial}")));
        }
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        lines.extend(first_few(warnings, room.warnings, |more| format!("and {more} more such warnings")));
        let names = |all: &[String]| {
            first_few(all.iter().map(|name| format!("`{name}`")), room.names, |more| format!("and {more} more"))
                .join(", ")
        };
        if !self.unstored.is_empty() {
            lines.push(format!("temporaries that stay in registers: {}", names(&self.unstored)));
        }
        if self.scratch_bytes > 0 {
            lines.push(format!("temporaries in memory take {} bytes", self.scratch_bytes));
        }
        if !self.could_be_temporary.is_empty() {
            let names = names(&self.could_be_temporary);
            lines.push(format!(
                "could be temporaries that stay in registers, if nothing reads them after a run: {names}"
            ));
        }
        lines
    }

    fn limit_lines(&self, room: Room) -> Vec<String> {
        if self.limits.is_empty() {
            return Vec::new();
        }
        let mut lines = vec![String::new(), "What limits it, most costly first:".into()];
        for (number, limit) in (1..).zip(&self.limits).take(room.limits) {
            let Limit { subject, reasons, remedies, .. } = limit;
            lines.push(format!("{number}. {}: {subject}", cost(&[limit])));
            lines.extend(reasons.iter().map(|reason| format!("   {reason}")));
            lines.extend((!remedies.is_empty()).then(|| format!("   to lift it: {}", remedies.join("; or "))));
        }
        if let Some(rest @ [_, ..]) = self.limits.get(room.limits..) {
            let costs = fold(rest, |limit| limit.order).into_iter().map(|alike| cost(&alike));
            lines.push(format!("and {} more, for {}", rest.len(), costs.collect::<Vec<_>>().join(" and ")));
        }
        lines
    }

    /// `None` if that takes more than `most` lines.
    fn each_task(&self, most: usize) -> Option<Vec<String>> {
        let mut lines = Vec::new();
        // Once for each kernel is enough to read.
        let (mut advised, mut explained) = (FxHashSet::default(), FxHashSet::default());
        for (number, launch) in self.launches.iter().enumerate() {
            lines.push(format!("launch {number}, dependency level {}: {}", launch.wave, describe_launches(&[launch])));
            for task in &launch.tasks {
                lines.push(describe_task(task, launch.stitched));
                if let Some(wait) = &task.waits {
                    let is_new = advised.insert((&task.kernel, &wait.buffer));
                    let advice = if is_new { format!(": {}", wait.advice) } else { String::new() };
                    lines.push(format!("    waits for task {} because of `{}`{advice}", wait.task, wait.buffer));
                    let reasons = wait.reasons().filter(|why| explained.insert((&task.kernel, why.clone())));
                    lines.extend(reasons.map(|why| format!("    {why}")));
                }
                if lines.len() > most {
                    return None;
                }
            }
        }
        Some(lines)
    }

    /// Launches of the same kernels as one, and within them the tasks of each kernel.
    fn folded(&self, room: Room, most: usize) -> Vec<String> {
        let kinds = fold(self.launches.iter().enumerate(), |&(_, launch)| {
            let mut kernels: Vec<_> = launch.tasks.iter().map(|task| &task.kernel).collect();
            kernels.sort_unstable();
            kernels.dedup();
            (launch.stitched, launch.linked, launch.teams.is_empty(), launch.compiled.is_some(), kernels)
        });
        let (mut lines, mut hidden) = (Vec::new(), self.launches.len());
        for alike in kinds {
            let launches: Vec<_> = alike.iter().map(|&(_, launch)| launch).collect();
            let which = match alike.len() - 1 {
                0 => format!("launch {}", alike[0].0),
                more => format!("launch {} and {more} like it", alike[0].0),
            };
            let by_kernel = fold(launches.iter().flat_map(|launch| &launch.tasks), |&task| &task.kernel);
            let rest = |more| format!("  and {}", count(more, "more kernel", "more kernels"));
            let tasks = first_few(by_kernel.iter().map(|tasks| describe_tasks(tasks)), room.kernels_in_launch, rest);
            // The heading, and the last line.
            if lines.len() + tasks.len() + 2 > most {
                break;
            }
            lines.push(format!("{which}: {}", describe_launches(&launches)));
            lines.extend(tasks);
            hidden -= alike.len();
        }
        let others = (hidden > 0).then(|| format!("and {}; ", count(hidden, "other launch", "other launches")));
        lines.push(others.unwrap_or_default() + "`explain --all` lists every task");
        lines
    }
}

/// Of some limits of one order.
fn cost(limits: &[&Limit]) -> String {
    let number = limits.iter().map(|limit| limit.count).fold(0, usize::saturating_add);
    let amount = match limits[0].order {
        Order::Wave => count(number, "launch", "launches"),
        Order::Read => count(number, "read", "reads"),
        Order::Link => count(number, "wait on a counter", "waits on counters in a row"),
        Order::Pipeline | Order::Chain => count(number, "barrier", "barriers in a row"),
    };
    if limits.iter().any(|limit| limit.depends_on_flags) { format!("up to {amount}") } else { amount }
}

/// There is at least one, and they are alike.
fn describe_launches(launches: &[&LaunchReport]) -> String {
    let each = |value: fn(&LaunchReport) -> u64| extremes(launches.iter().map(|launch| value(launch)));
    let tasks = count(each(|launch| launch.tasks.len() as u64), "task", "tasks");
    let kind = match &launches[0].reason {
        Some(reason) if launches.iter().all(|launch| launch.reason.as_ref() == Some(reason)) => {
            format!("solo, because {reason}")
        }
        Some(reason) => format!("solo, the first because {reason}"),
        None if !launches[0].teams.is_empty() => {
            let grids = count(each(|launch| launch.teams.len() as u64), "persistent grid", "persistent grids");
            let workers = extremes(launches.iter().flat_map(|launch| &launch.teams).map(|&workers| workers.into()));
            format!(
                "stitched, {tasks} in conditions and loops, run by {grids} of {}",
                count(workers, "work-group", "work-groups")
            )
        }
        None if launches[0].linked => format!("stitched, {tasks} with waits on counters"),
        None => {
            launches[0].compiled.as_ref().map_or(format!("stitched, {tasks}"), |it| format!("{tasks} compiled as {it}"))
        }
    };
    let work_items = count(each(|launch| launch.work_items), "work-item", "work-items");
    format!("{kind}; {work_items} in work-groups of {}", each(|launch| launch.group_size))
}

/// There is at least one, and they have one kernel.
fn describe_tasks(tasks: &[&TaskReport]) -> String {
    let items = count(extremes(tasks.iter().map(|task| task.items)), "item", "items");
    let mut line = format!("  {} of {}: {items}", count(tasks.len(), "task", "tasks"), tasks[0].kernel);
    let how_many = |is: fn(&TaskReport) -> bool| tasks.iter().filter(|task| is(task)).count();
    for (number, what) in [
        (how_many(|task| task.chain.is_some()), "fused"),
        (how_many(|task| task.pipeline != task.chain), "in shared work-groups"),
        (how_many(|task| task.links > 0), "waiting on counters"),
    ] {
        match number {
            0 => {}
            all if all == tasks.len() => line += &format!(", {what}"),
            some => line += &format!(", {some} {what}"),
        }
    }
    line
}

fn describe_task(task: &TaskReport, is_stitched: bool) -> String {
    let mut line = format!("  task {} {}", task.task, task.name);
    line.extend((task.name != task.kernel).then(|| format!(" ({})", task.kernel)));
    line += &format!(": {}", count(task.items, "item", "items"));
    if is_stitched {
        line += &format!(" run by {}", count(task.width.saturating_sub(task.padding), "work-item", "work-items"));
        line.extend((task.padding > 0).then(|| format!(", beside {} idle", task.padding)));
    }
    line.extend(task.chain.map(|first| format!(", fused with task {first}")));
    let pipeline = task.pipeline.filter(|_| task.pipeline != task.chain);
    line.extend(pipeline.map(|first| format!(", in the work-group of task {first}")));
    line.extend((task.links > 0).then(|| format!(", waiting on {}", count(task.links, "counter", "counters"))));
    line
}
