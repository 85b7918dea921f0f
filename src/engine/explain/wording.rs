//! Each cause in a plan as words, with the user's names, and what would lift it.

use super::report::Order;
use crate::engine::record::Recording;
use crate::schedule::{
    Alone, Break, Clash, HostReason, Inquiry, LevelCause, LongestWait, NoPipeline, Position, Problem, Promise, Reason,
};
use crate::work::{Id, Task};

const LET_AUTO_CHOOSE: &str = "let `auto` choose the strategy";
const TIME_THE_OTHERS: &str = "`bench` shows whether another strategy is faster than this guess";

/// What a task waits for longest, and what keeps the two in order.
#[derive(Clone, Copy)]
pub(crate) struct Dependency {
    pub wait: LongestWait,
    /// The earlier task, and the one that waits.
    pub pair: [Position; 2],
    pub order: Order,
    /// Set where they are in different launches.
    pub cause: Option<LevelCause>,
}

#[derive(Clone, Copy)]
pub(crate) struct Wording<'a> {
    pub recording: &'a Recording,
    pub problem: Problem<'a>,
}

impl Wording<'_> {
    pub fn kernel(self, task: Id<Task>) -> String {
        format!("`{}`", self.recording.kernel(task).full_name())
    }

    pub fn solo_reason(self, task: Id<Task>, reason: Reason) -> String {
        match (reason, self.recording.kernel(task).obstacle()) {
            (Reason::Obstacle, Some(obstacle)) => obstacle.to_string(),
            (Reason::FasterAlone, _) => Alone::of(self.problem, self.problem.work.task(task)).to_string(),
            _ => reason.to_string(),
        }
    }

    pub fn level_cause(self, cause: LevelCause) -> String {
        match cause {
            LevelCause::Solo(task, reason) => {
                format!("{cause}: {}, because {}", self.kernel(task), self.solo_reason(task, reason))
            }
            _ => cause.to_string(),
        }
    }

    /// Why the two cannot run in one work-item.
    pub fn broken_rule(self, tasks: [Id<Task>; 2], cause: Break) -> String {
        let [first, second] = tasks.map(|task| self.problem.work.task(task).range);
        let cooperative = tasks.into_iter().find(|&task| self.recording.kernel(task).info().uses.is_cooperative());
        match (cause, cause.line(), cooperative) {
            (_, Some((task, statement)), _) => format!("{cause}, at {}", self.recording.kernel(task).place(statement)),
            (Break::NotFree, _, Some(task)) => {
                format!("{} uses barriers, local memory or work-group functions", self.kernel(task))
            }
            (Break::Ranges, ..) if first.global != second.global => {
                format!("{cause}, {} and {}", first.dims(first.global), second.dims(second.global))
            }
            (Break::Ranges, ..) => format!("{cause} in their offsets or dimensions"),
            _ => cause.to_string(),
        }
    }

    /// What two tasks both touch, and who may write it, with any promise that would lift the wait.
    pub fn clash(self, wait: LongestWait, clash: Option<Clash>) -> (String, String) {
        let Some(clash) = clash else {
            let arguments = self.problem.work.arguments_of(self.problem.work.task(wait.task));
            let span = wait.parameter.and_then(|parameter| arguments[usize::from(parameter)].span());
            let buffer = span.map(|span| self.recording.resource_name(span.resource));
            let follows_address = |task| self.problem.case(self.problem.work.task(task)).reaches_any_buffer();
            let unnamed = match follows_address(wait.on) || follows_address(wait.task) {
                true => "any buffer, through a pointer from memory",
                false => "printf output or program state",
            };
            return (buffer.unwrap_or(unnamed.into()), "such tasks keep their order".into());
        };
        let tasks = [wait.on, wait.task];
        let who = [format!("task {}", wait.on), "this task".into()];
        let writers = (0..2).filter_map(|side| {
            Some(format!("{} may write it through `{}`", who[side], self.parameter(tasks[side], clash.writers[side]?)))
        });
        let mut advice = writers.collect::<Vec<_>>().join(", and ");
        advice.extend(self.promise(tasks, clash).map(|promise| format!("; {promise}")));
        (self.recording.resource_name(clash.resource), advice)
    }

    pub fn promise(self, tasks: [Id<Task>; 2], clash: Clash) -> Option<String> {
        let writer = |side: usize| {
            Some(format!("`{}` of {}", self.parameter(tasks[side], clash.writers[side]?), self.kernel(tasks[side])))
        };
        let mut writers: Vec<String> = (0..2).filter_map(writer).collect();
        writers.dedup();
        let writers = writers.join(" and ");
        Some(match clash.promise? {
            Promise::MayOnlyRead => {
                format!(
                    "a pointer could not be followed; if nothing is written through {writers}, give it access \"read\""
                )
            }
            Promise::OnlyReads => format!("with these arguments no item writes, so give {writers} access \"read\""),
            Promise::Apart => {
                "the two touch different elements, so pass slices, or give each its range as `touches`".into()
            }
            Promise::Accumulates => {
                "both change it only by atomics; if their order does not matter, give both access \"shared\"".into()
            }
        })
    }

    fn parameter(self, task: Id<Task>, parameter: usize) -> String {
        self.recording.kernel(task).info().params[parameter].name.clone()
    }
}

pub(super) fn remedy_of_wait(inquiry: Inquiry<'_>, Dependency { pair, cause, .. }: Dependency) -> Vec<String> {
    let Some(cause) = cause else {
        return vec!["take fewer dependent steps, or give the batch independent tasks to run beside them".into()];
    };
    let smaller = match inquiry.why_no_pipeline(pair) {
        NoPipeline::Size { most, .. } if cause == LevelCause::LinksOff => {
            Some(format!("use tasks of at most {most} items"))
        }
        _ => None,
    };
    remedy(cause).map(String::from).into_iter().chain(smaller).collect()
}

pub(super) fn remedy(cause: LevelCause) -> Option<&'static str> {
    Some(match cause {
        LevelCause::Solo(_, reason) => return solo_remedy(reason),
        LevelCause::Constant => "declare that parameter `global const` in place of `constant`",
        LevelCause::Image => "pass the values in a buffer in place of an image",
        LevelCause::Output => "take out the `printf`",
        LevelCause::Address => "pass each buffer as an argument, and keep indices in place of pointers",
        LevelCause::Families => "give the sources the same build options and pragmas",
        LevelCause::GroupSizes(_) | LevelCause::NeighboursGroupSizes(_) => {
            "give the kernels with barriers or local memory the same `local` size"
        }
        LevelCause::LinksOff => "`UBERKERNEL_LINKS=on`, if the device keeps a work-group running while others spin",
        LevelCause::Strategy(_) => LET_AUTO_CHOOSE,
        LevelCause::Quicker | LevelCause::LocalMemory => TIME_THE_OTHERS,
        LevelCause::Full => "use slices of fewer buffers, fewer images, or less `constant` data",
        LevelCause::Programs | LevelCause::Control | LevelCause::Between | LevelCause::Watchdog => return None,
    })
}

pub(super) fn host_remedy(reason: HostReason) -> Option<&'static str> {
    match reason {
        HostReason::Strategy(_) => Some(LET_AUTO_CHOOSE),
        HostReason::Solo(Reason::FasterAlone) | HostReason::Quicker | HostReason::InnerBlocks => {
            Some("`bench` shows whether `stitched`, which keeps it on the device, is faster")
        }
        HostReason::Solo(reason) => solo_remedy(reason),
        HostReason::Programs => remedy(LevelCause::Families),
        HostReason::GroupSizes(sizes) => remedy(LevelCause::GroupSizes(sizes)),
        HostReason::Output => remedy(LevelCause::Output),
        HostReason::Address => remedy(LevelCause::Address),
        HostReason::SkipsBarriers => solo_remedy(Reason::SkipsBarriers),
        HostReason::Cached => Some("pass those values in a `global` buffer"),
        HostReason::Full => remedy(LevelCause::Full),
        HostReason::Watchdog => Some("put a short loop inside a long one, or use a GPU that drives no display"),
        HostReason::UnreadableFlag | HostReason::Empty => None,
    }
}

fn solo_remedy(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::Separate => LET_AUTO_CHOOSE,
        Reason::Requested => "do not mark it solo, unless the kernel needs it",
        Reason::FasterAlone => TIME_THE_OTHERS,
        Reason::Overrun => "guard the kernel with `if (i < n)`, or make the buffer as long as the range",
        Reason::SkipsBarriers => "let every work-item reach each barrier, and guard only its reads and writes",
        Reason::HostRead => "copy the element to a buffer of its own first, and take the scalar from there",
        Reason::HugeRange => "split the range into several tasks",
        Reason::NonUniformGroups => "round `global` up to a multiple of `local`, and guard the kernel",
        Reason::GroupSize => "use a smaller `local` size",
        Reason::TinyGroups => "use a larger `local` size, or PoCL 7",
        Reason::LocalMemory => "use less local memory",
        Reason::Arguments => "pass fewer buffers or images, or less `constant` data",
        Reason::DriverCall | Reason::Obstacle | Reason::SubGroups | Reason::NothingToShare | Reason::Rejected => {
            return None;
        }
    })
}
