//! Queues that take a part of another queue's work for a while.

use super::queue::Queue;
use crate::device::context::Device;
use crate::error::Result;

#[derive(Default)]
pub(crate) struct ExtraQueues(Vec<Queue>);

impl ExtraQueues {
    /// Gives `commands` this many queues, which start after all that the main one holds. Its later
    /// commands follow theirs, even after an error.
    pub fn beside(
        &mut self,
        device: &Device,
        main: &mut Queue,
        count: usize,
        commands: impl FnOnce(&mut [Queue]) -> Result<()>,
    ) -> Result<()> {
        while self.0.len() < count {
            let mut extra = device.queue()?;
            extra.share_ledger_of(main);
            self.0.push(extra);
        }
        let extra_queues = &mut self.0[..count];
        if !main.is_idle() {
            let start = main.event()?;
            main.flush()?;
            extra_queues.iter_mut().for_each(|extra| extra.wait_for(start.clone()));
        }
        let outcome = commands(extra_queues);
        main.join(extra_queues).and(outcome)
    }

    /// For when the main queue, which follows them, has been given up: to release a queue is to wait for it.
    pub fn abandon(&mut self) {
        self.0.drain(..).for_each(std::mem::forget);
    }
}
