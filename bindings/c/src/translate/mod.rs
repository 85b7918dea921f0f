//! Commands as a batch of the engine's. `launches` translates kernels, and `copies` all the other commands.

mod bindings;
mod copies;
mod launches;
mod session;

use std::collections::{BTreeMap, BTreeSet};

use uberkernel::{Batch, Kernel, TaskId};

pub use self::bindings::{Binding, Bindings};
use self::copies::Copier;
pub use self::launches::Kernels;
use self::launches::Launcher;
pub use self::session::Session;
use crate::commands::Command;
use crate::record::Recording;
use crate::{Failure, Key};

#[derive(Default)]
pub struct Translation {
    pub batch: Batch,
    /// By the name of a kernel, its launches in order.
    pub launches: BTreeMap<String, Vec<LaunchTask>>,
    /// Each fill whose pattern is the value of a task, by its place among the commands.
    pub fills: Vec<(usize, TaskId)>,
    /// Why kernels run solo, where the engine cannot say.
    pub notes: BTreeSet<String>,
    /// The programs of which the batch holds kernel objects.
    pub own_programs: BTreeSet<Key>,
}

/// The task of a launch.
pub struct LaunchTask {
    /// Its place among the commands.
    pub command: usize,
    pub id: TaskId,
    pub kernel: Kernel,
    /// Only the driver knows its work-group size, so it runs solo.
    pub lacks_group: bool,
}

impl Translation {
    pub fn of(
        session: &Session,
        recording: &Recording,
        bindings: &Bindings,
        kernels: Kernels,
    ) -> Result<Self, Failure> {
        let mut translation = Self::default();
        let (mut launcher, mut copier) =
            (Launcher::new(session, bindings, kernels), Copier::new(session, bindings, &recording.commands)?);
        for (index, command) in recording.commands.iter().enumerate() {
            let pushed = match command {
                Command::Launch(launch) => launcher.push(&mut translation, index, launch),
                transfer => copier
                    .push(&mut translation.batch, transfer)
                    .map(|fill| translation.fills.extend(fill.map(|task| (index, task)))),
            };
            pushed.map_err(|failure| failure.at(recording.sites[index]))?;
        }
        Ok(translation)
    }
}

/// The batch of commands whose launches have these kernels, and the task of each launch. It registers none of the program's sources.
pub fn batch_of<'k>(
    session: &Session,
    commands: &[Command],
    bindings: &Bindings,
    mut kernels: impl Iterator<Item = &'k Kernel>,
) -> Result<(Batch, Vec<TaskId>), Failure> {
    let (mut batch, mut copier, mut tasks) = (Batch::new(), Copier::new(session, bindings, commands)?, Vec::new());
    for command in commands {
        if let Command::Launch(launch) = command {
            let kernel = kernels.next().ok_or_else(|| Failure::internal("a launch has no kernel"))?;
            tasks.push(batch.push(launches::task_of(bindings, kernel, launch)?.0)?);
        } else {
            copier.push(&mut batch, command)?;
        }
    }
    Ok((batch, tasks))
}
