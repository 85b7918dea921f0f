//! A thread that sends what is held once the program pauses, since it may have flushed a queue and gone on to other work.

use std::thread::Thread;
use std::time::Duration;

use uberkernel::foreign::Busy;

use super::with_stream;

const TICK: Duration = Duration::from_micros(500);
/// No command is held for more ticks than this, however busy the program is.
const MAX_TICKS: usize = 20;
/// With nothing held for this many, the thread sleeps until something is.
const IDLE_TICKS: usize = 200;

#[derive(Default)]
pub struct Timer {
    thread: Option<Thread>,
    is_awake: bool,
    /// The commands that have been held so far, and that number at the last tick.
    held: [u64; 2],
    /// For how many the backlog has grown, or been empty.
    ticks: usize,
}

impl Timer {
    /// For a command that is held, and whether it is the first of its piece. False if there is no thread, so that it must be sent now.
    pub fn note_held(&mut self, is_first: bool) -> bool {
        if self.thread.is_none() {
            let thread = std::thread::Builder::new().name("uberkernel send".into()).spawn(run);
            self.thread = thread.ok().map(|thread| thread.thread().clone());
        }
        self.held[0] += 1;
        self.ticks = if is_first { 0 } else { self.ticks };
        if !std::mem::replace(&mut self.is_awake, true) {
            self.thread.iter().for_each(Thread::unpark);
        }
        self.thread.is_some()
    }

    /// Says whether to send.
    fn tick(&mut self) -> bool {
        let has_paused = self.held[0] == self.held[1];
        self.held[1] = self.held[0];
        self.ticks += 1;
        self.is_awake &= self.ticks < IDLE_TICKS;
        has_paused || self.ticks >= MAX_TICKS
    }
}

fn run() {
    while let Some(busy) = Busy::begin() {
        let is_awake = with_stream(|stream| {
            if stream.timer.tick() {
                stream.devices.iter_mut().filter(|it| it.holds_commands()).for_each(|it| it.send(&mut stream.counters));
            }
            stream.timer.is_awake
        });
        drop(busy);
        if is_awake == Some(true) { std::thread::sleep(TICK) } else { std::thread::park() }
    }
}
