//! One launch a task, in every way that OpenCL offers, as an expert would write it: a buffer for each
//! array, a kernel object for each task with its arguments set beforehand, no events, and one wait.
//! The host reads each flag when it comes to it.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use super::replica::Replica;
use crate::Result;
use crate::device::baseline::CommandBuffer;
use crate::device::{Device, Event, KernelObject, Queue};
use crate::engine::{MAX_LAUNCHES_AHEAD, Preparer, SoloLaunch, is_zero};
use crate::schedule::{Flow, Graph, Levels};
use crate::source::Uses;
use crate::work::{Id, Task};

/// Runs the batch once and waits for it.
pub(super) type Run = Box<dyn FnMut() -> Result<()>>;

/// The ways to run one strategy, of which the fastest counts; or why there are none.
pub(super) type Ways = Result<Vec<Run>, String>;

struct Prepared {
    launch: SoloLaunch,
    kernel: KernelObject,
    level: u32,
    /// Tasks of different components are independent. They are numbered from 0.
    component: usize,
}

/// Every task, ready to launch. Whoever makes one promises that they stay within their arguments.
pub(super) struct Launches {
    replica: Rc<Replica>,
    tasks: Vec<Prepared>,
    flow: Flow,
    /// The positions in `tasks` of each that the flow runs.
    stretches: Vec<Range<usize>>,
    launches_of_first_run: OnceCell<usize>,
}

impl Launches {
    /// # Safety
    /// As for [`Plan::run`](crate::Plan::run), for every run made from the result.
    pub unsafe fn new(replica: Rc<Replica>) -> Result<Rc<Self>> {
        let recording = &*replica.recording;
        let graph = Graph::new(recording.work(), &recording.cases());
        let (levels, leaders) = (Levels::of(&graph), graph.components());
        let mut preparer = Preparer::new(replica.engine.heap(), recording);
        let mut components = std::collections::HashMap::new();
        let mut tasks = Vec::new();
        for (id, _) in recording.work().tasks().entries().filter(|(_, task)| task.range.items() > 0) {
            let launch = preparer.prepare(id)?;
            let next = components.len();
            let component = *components.entry(leaders[id]).or_insert(next);
            tasks.push(Prepared { kernel: launch.dedicated(recording)?, launch, level: levels.level(id), component });
        }
        let (flow, stretches) = Flow::of_work(recording.work())?;
        let positions = |ids: &[Id<Task>]| {
            let first = tasks.partition_point(|task: &Prepared| task.launch.task() < ids[0]);
            first..first + ids.len()
        };
        let stretches = stretches.iter().map(|stretch| positions(&stretch.tasks)).collect();
        Ok(Rc::new(Self { replica, tasks, flow, stretches, launches_of_first_run: OnceCell::new() }))
    }

    pub fn len(&self) -> usize {
        self.launches_of_first_run.get().map_or(self.tasks.len(), |&launches| launches)
    }

    /// Hands over each task when its turn comes. Flags are read on the first queue.
    fn follow(&self, queues: &mut [Queue], mut take: impl FnMut(&Prepared, &mut [Queue]) -> Result<()>) -> Result<()> {
        let recording = &self.replica.recording;
        let mut cursor = self.flow.start(recording.work().control().loops);
        let (mut launches, mut ahead) = (0, 0);
        while let Some(stretch) = cursor.next(|flag| is_zero(&mut queues[0], recording, flag))? {
            if ahead > MAX_LAUNCHES_AHEAD {
                queues.iter().try_for_each(Queue::finish)?;
                ahead = 0;
            }
            let tasks = &self.tasks[self.stretches[stretch].clone()];
            tasks.iter().try_for_each(|task| take(task, queues))?;
            (launches, ahead) = (launches + tasks.len(), ahead + tasks.len());
        }
        self.launches_of_first_run.get_or_init(|| launches);
        Ok(())
    }

    fn device(&self) -> &Device {
        self.replica.engine.heap().device()
    }

    fn enqueue(&self, task: &Prepared, queue: &mut Queue) -> Result<()> {
        // SAFETY: the promise made to `new`; and the kernel object is this task's own.
        unsafe { task.launch.enqueue_as(&task.kernel, queue, &self.replica.recording) }
    }

    fn new_queue(&self, is_in_order: bool) -> Result<Queue, String> {
        let queue = if is_in_order { self.device().queue() } else { self.device().out_of_order_queue() };
        queue.map_err(|_| "the device has no such queue".to_owned())
    }

    /// Copies for unaligned slices must stay in order with their launch, and with other tasks' copies.
    pub fn check_can_reorder(&self) -> Result<(), String> {
        if self.tasks.iter().any(|task| task.launch.has_copies()) {
            Err("some tasks take copies by the driver or reads by the host, which must run in order".into())
        } else if self.flow.flags().next().is_some() {
            Err("the host reads flags, which must be done in order".into())
        } else if self.replica.recording.uses(Uses::WAITS) {
            Err("a kernel's work-groups may wait for each other, and then need the whole device".into())
        } else {
            Ok(())
        }
    }

    fn check_runs_each_once(&self) -> Result<(), String> {
        self.flow.checks().next().map_or(Ok(()), |_| Err("the batch has conditions or loops".into()))
    }

    /// Each set of dependent tasks goes to one of the queues, in turn.
    pub fn over_queues(self: &Rc<Self>, mut queues: Vec<Queue>) -> Run {
        let this = self.clone();
        queues.truncate(this.tasks.iter().map(|task| task.component + 1).max().unwrap_or(1));
        Box::new(move || {
            let count = queues.len();
            this.follow(&mut queues, |task, queues| this.enqueue(task, &mut queues[task.component % count]))?;
            queues[1..].iter().try_for_each(Queue::flush)?;
            queues.iter().try_for_each(Queue::finish)
        })
    }

    pub fn in_order(self: &Rc<Self>) -> Ways {
        Ok(vec![self.over_queues(vec![self.new_queue(true)?])])
    }

    pub fn multi_queue(self: &Rc<Self>) -> Ways {
        self.check_can_reorder()?;
        [2, 4, 8]
            .into_iter()
            .map(|count| Ok(self.over_queues((0..count).map(|_| self.new_queue(true)).collect::<Result<_, _>>()?)))
            .collect()
    }

    /// Of so many tasks from the first on: a barrier between levels, or events where barriers are slow.
    pub fn out_of_order(self: &Rc<Self>, tasks: usize) -> Ways {
        const FEW_LEVELS: u32 = 32;
        self.check_runs_each_once()?;
        self.check_can_reorder()?;
        let (this, mut queue) = (self.clone(), self.new_queue(false)?);
        let mut order: Vec<usize> = (0..tasks.min(this.tasks.len())).collect();
        order.sort_by_key(|&task| this.tasks[task].level);
        let uses_events =
            self.device().profile().barriers_slow_queue && self.tasks.iter().any(|task| task.level > FEW_LEVELS);
        Ok(vec![Box::new(move || {
            let mut last_level = None;
            for (number, level) in order.chunk_by(|&a, &b| this.tasks[a].level == this.tasks[b].level).enumerate() {
                if uses_events {
                    last_level = Some(this.enqueue_after(last_level, level, &mut queue)?);
                    continue;
                }
                if number > 0 {
                    queue.barrier()?;
                }
                level.iter().try_for_each(|&task| this.enqueue(&this.tasks[task], &mut queue))?;
            }
            queue.finish()
        })])
    }

    /// Gives an event that ends when all these tasks have.
    fn enqueue_after(&self, earlier: Option<Event>, tasks: &[usize], queue: &mut Queue) -> Result<Event> {
        let mut events = Vec::with_capacity(tasks.len());
        for &task in tasks {
            queue.want_event();
            queue.after(earlier.iter().cloned().collect(), |queue| self.enqueue(&self.tasks[task], queue))?;
            events.push(queue.event()?);
        }
        match &events[..] {
            [only] => Ok(only.clone()),
            _ => queue.after(events, Queue::event),
        }
    }

    /// Recorded for an in-order queue, and for an out-of-order one with a chain for each set of dependent tasks.
    pub fn command_buffer(self: &Rc<Self>) -> Ways {
        self.check_runs_each_once()?;
        let in_order = self
            .record(self.new_queue(true)?)
            .map_err(|error| error.to_string())?
            .ok_or("the device has no cl_khr_command_buffer")?;
        self.check_can_reorder()?;
        let out_of_order = self.new_queue(false).ok().and_then(|queue| self.record(queue).ok().flatten());
        let run = |mut buffer: CommandBuffer| -> Run {
            let this = self.clone();
            Box::new(move || {
                let _keeps_kernels_alive = &this;
                // SAFETY: the promise made to `new`.
                unsafe { buffer.run() }
            })
        };
        Ok([in_order].into_iter().chain(out_of_order).map(run).collect())
    }

    fn record(&self, queue: Queue) -> Result<Option<CommandBuffer>> {
        let Some(mut buffer) = self.device().command_buffer(queue)? else { return Ok(None) };
        let mut last = vec![None; self.tasks.len()];
        for task in &self.tasks {
            last[task.component] =
                Some(buffer.record(&task.kernel, task.launch.range(), last[task.component].as_slice())?);
        }
        buffer.finalize().map(|()| Some(buffer))
    }

    /// Tells the time on the device of each launch, in nanoseconds. Tasks that take copies are not timed.
    pub fn profile(&self, mut note: impl FnMut(Id<Task>, u64)) -> Result<()> {
        let mut queues = [self.device().profiling_queue()?];
        let mut events = Vec::new();
        let mut collect = |events: &mut Vec<(Id<Task>, Event)>, queue: &Queue| {
            queue.finish()?;
            events.drain(..).try_for_each(|(task, event)| event.nanoseconds().map(|time| note(task, time)))
        };
        self.follow(&mut queues, |task, queues| {
            let queue = &mut queues[0];
            if task.launch.has_copies() {
                return self.enqueue(task, queue);
            }
            queue.want_event();
            self.enqueue(task, queue)?;
            events.push((task.launch.task(), queue.event()?));
            if events.len() < MAX_LAUNCHES_AHEAD { Ok(()) } else { collect(&mut events, queue) }
        })?;
        collect(&mut events, &queues[0])
    }
}
