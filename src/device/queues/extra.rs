//! Queues that take a part of another queue's work for a while.

use super::queue::Queue;
use crate::device::context::Device;
use crate::error::Result;

#[derive(Default)]
pub(crate) struct Lanes(Vec<Queue>);

impl Lanes {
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
            let mut lane = device.queue()?;
            lane.share_ledger_of(main);
            self.0.push(lane);
        }
        let lanes = &mut self.0[..count];
        if !main.is_idle() {
            let start = main.event()?;
            main.flush()?;
            lanes.iter_mut().for_each(|lane| lane.wait_for(start.clone()));
        }
        let outcome = commands(lanes);
        main.join(lanes).and(outcome)
    }

    /// For when the main queue, which follows them, has been given up: to release a queue is to wait for it.
    pub fn abandon(&mut self) {
        self.0.drain(..).for_each(std::mem::forget);
    }
}
