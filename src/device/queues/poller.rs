//! A thread that notes when events end, by asking the driver again and again.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::device::api::handle::Event;
use crate::device::exit::InDriver;
use crate::error::{Invariant, Result};

/// To wake takes longer than a short run, so the thread sleeps only after this long with no news.
const SPIN_TIME: Duration = Duration::from_millis(5);

/// When an event was seen to have ended, and its status.
pub(super) type Ending = OnceLock<(Instant, i32)>;
type Watched = (Event, Weak<Ending>);

/// Both parts are there until it is dropped.
pub(crate) struct Poller(Option<(Sender<Watched>, JoinHandle<()>)>);

impl Poller {
    pub fn start() -> Result<Self> {
        let (sender, receiver) = channel();
        let thread = std::thread::Builder::new().name("uberkernel timer".into()).spawn(move || poll(&receiver));
        Ok(Self(Some((sender, thread.ok().or_internal("no thread can be started to time runs")?))))
    }

    /// Events must end in the order in which they are given, and their queue must have been flushed.
    pub(super) fn watch(&self, event: Event) -> Result<Arc<Ending>> {
        let ending = Arc::default();
        let sent = self.0.as_ref().and_then(|(sender, _)| sender.send((event, Arc::downgrade(&ending))).ok());
        sent.or_internal("the thread that times runs has ended").map(|()| ending)
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            drop(thread.join());
        }
    }
}

fn poll(receiver: &Receiver<Watched>) {
    let (mut watched, mut last_news) = (VecDeque::new(), Instant::now());
    loop {
        let quiet_time = last_news.elapsed();
        let may_sleep = quiet_time > SPIN_TIME;
        let next =
            if may_sleep && watched.is_empty() { receiver.recv().map_err(Into::into) } else { receiver.try_recv() };
        match next {
            Ok(new) => {
                watched.push_back(new);
                last_news = Instant::now();
            }
            Err(TryRecvError::Disconnected) => return,
            Err(TryRecvError::Empty) if may_sleep => std::thread::sleep((quiet_time / 64).min(SPIN_TIME)),
            Err(TryRecvError::Empty) => std::thread::yield_now(),
        }
        let Some((event, ending)) = watched.front() else { continue };
        let Some(_holds_up_exit) = InDriver::begin() else { return std::mem::forget(watched) };
        match (ending.upgrade(), event.final_status()) {
            (Some(_), None) => continue,
            (Some(ending), Some(status)) => drop(ending.set((Instant::now(), status))),
            (None, _) => {}
        }
        watched.pop_front();
        last_news = Instant::now();
    }
}
