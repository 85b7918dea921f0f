//! One thread at a time that builds programs for a plan, which runs on meanwhile.

use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

use crate::device::InDriver;
use crate::engine::session::lock;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Background(Mutex<Option<JoinHandle<Result<()>>>>);

impl Background {
    pub fn is_busy(&self) -> bool {
        lock(&self.0).as_ref().is_some_and(|thread| !thread.is_finished())
    }

    pub fn wait(&self) {
        while self.is_busy() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Does nothing while it is busy, or once the process is ending. False if the last job failed or this one cannot
    /// start; the caller is then to do the work itself, and so gets the error.
    pub fn offer(&self, job: impl FnOnce() -> Result<()> + Send + 'static) -> bool {
        // A driver's compiler runs on this stack, so it is as large as a main thread's.
        const STACK_BYTES: usize = 8 << 20;
        let mut thread = lock(&self.0);
        if thread.take_if(|thread| thread.is_finished()).is_some_and(|last| !matches!(last.join(), Ok(Ok(())))) {
            return false;
        }
        if thread.is_none() {
            let Some(build) = InDriver::begin() else { return true };
            let job = move || {
                let _holds_up_exit = build;
                job()
            };
            *thread =
                std::thread::Builder::new().name("uberkernel build".into()).stack_size(STACK_BYTES).spawn(job).ok();
        }
        thread.is_some()
    }
}

impl Drop for Background {
    /// The job uses the engine's context.
    fn drop(&mut self) {
        drop(lock(&self.0).take().map(JoinHandle::join));
    }
}
