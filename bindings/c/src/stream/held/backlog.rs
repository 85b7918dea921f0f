//! The commands that are held now.

use std::sync::Arc;

use uberkernel::foreign::Memory;
use uberkernel::{Batch, TaskId};

use super::Template;
use crate::Failure;
use crate::commands::Argument;
use crate::record::Recording;
use crate::stream::events::Run;
use crate::translate::{self, Binding, Bindings, Session};

#[derive(Default)]
pub struct Backlog {
    pub templates: Vec<Arc<Template>>,
    /// Those of all its launches, one after another.
    pub scalars: Vec<u8>,
    pub launches: usize,
    /// The commands have gone to the driver already, and are only recorded.
    pub is_rehearsal: bool,
    /// It is made with the first event.
    pub run: Option<Arc<Run>>,
    pub has_profiles: bool,
}

/// A backlog written out in full.
pub struct Piece {
    pub recording: Recording,
    /// By slot. A rehearsal has none.
    memories: Vec<Memory>,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.templates.len()
    }

    pub fn is_empty(&self) -> bool {
        self.templates.is_empty()
    }

    pub fn push(&mut self, template: Arc<Template>, scalars: &[u8]) {
        self.launches += usize::from(template.command.launch().is_some());
        self.templates.push(template);
        self.scalars.extend_from_slice(scalars);
    }

    pub fn piece(&self) -> Piece {
        let (mut recording, mut memories, mut scalars) = (Recording::default(), Vec::new(), &self.scalars[..]);
        for template in &self.templates {
            let mut command = template.command.clone();
            for place in command.places_mut() {
                let slot = recording.whole(&template.storages[place.slot]).slot;
                memories.extend(template.memories.get(place.slot).filter(|_| slot == memories.len()).cloned());
                place.slot = slot;
            }
            for argument in command.launch_mut().into_iter().flat_map(|launch| &mut launch.arguments) {
                if let Argument::Bytes(bytes) = argument {
                    let (own, later) = scalars.split_at(bytes.len());
                    bytes.copy_from_slice(own);
                    scalars = later;
                }
            }
            recording.push(command, 0);
        }
        Piece { recording, memories }
    }

    /// With the task of each launch.
    pub fn batch(&self, piece: &Piece, session: &Session) -> Result<(Batch, Vec<TaskId>), Failure> {
        let kernels = self.templates.iter().filter_map(|template| template.kernel.as_ref());
        translate::batch_of(session, &piece.recording.commands, &piece.bindings(session)?, kernels)
    }
}

impl Piece {
    pub fn bindings(&self, session: &Session) -> Result<Bindings, Failure> {
        Bindings::new(session, self.memories.iter().cloned().map(Binding::Memory).collect())
    }
}
