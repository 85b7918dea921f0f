//! A log as a batch.

use std::collections::{BTreeMap, BTreeSet};

use uberkernel::{Batch, Kernel, TaskId};

use super::bindings::Bindings;
use super::copies::Copier;
use super::launches::Launcher;
use super::session::Session;
use crate::Failure;
use crate::recording::{Command, Log};

#[derive(Default)]
pub struct Translation {
    pub batch: Batch,
    /// By the name of a kernel, its launches in order.
    pub launches: BTreeMap<String, Vec<(TaskId, Kernel)>>,
    /// What a replay does otherwise than the program might.
    pub notes: BTreeSet<String>,
}

impl Translation {
    pub fn of(session: &Session, log: &Log, bindings: &Bindings) -> Result<Self, Failure> {
        let mut translation = Self::default();
        let (mut launcher, mut copier) = (Launcher::new(session, bindings), Copier::new(session, bindings));
        for command in &log.commands {
            let batch = &mut translation.batch;
            match command {
                Command::Launch(launch) => launcher.push(&mut translation, launch)?,
                Command::Fill { to, pattern } => copier.fill(batch, to, pattern)?,
                Command::Copy { from, to } => copier.copy(batch, from, to)?,
                Command::CopyRect { from, from_rect, to, to_rect } => {
                    copier.copy_rect(batch, (from, *from_rect), (to, *to_rect))?
                }
                Command::Pixels { transfer, from, to, pixels } => {
                    copier.transfer(batch, *transfer, from.as_ref(), to, *pixels)?
                }
                Command::Order => {}
            }
        }
        let writes: Vec<usize> = log.commands.iter().filter_map(Command::host_data).map(|bytes| bytes.len()).collect();
        if !writes.is_empty() {
            let (count, bytes) = (writes.len(), writes.iter().sum::<usize>());
            let what = if count == 1 { "1 host write is".into() } else { format!("{count} host writes are") };
            translation
                .notes
                .insert(format!("{what} replayed with the {bytes} bytes that the host had during the capture"));
        }
        Ok(translation)
    }
}
