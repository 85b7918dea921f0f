//! Recorded fills, copies and host writes as tasks.

use uberkernel::foreign::{ImageTransfer, Memory, Operations, Pixels};
use uberkernel::{Batch, ScalarType, TaskId};

use super::bindings::Bindings;
use super::session::Session;
use crate::Failure;
use crate::commands::{Bytes, Command, Origin, Place, Rect};

pub struct Copier<'a> {
    session: &'a Session,
    bindings: &'a Bindings,
    operations: Operations<'a>,
}

impl<'a> Copier<'a> {
    pub fn new(session: &'a Session, bindings: &'a Bindings, commands: &[Command]) -> Result<Self, Failure> {
        let host_data = commands.iter().filter_map(|command| match (command, command.origin()) {
            (_, Some(Origin::Host(bytes))) => Some(bytes),
            (Command::Fill { to, pattern }, _) if as_element(pattern, *to).is_none() => Some(pattern),
            _ => None,
        });
        Ok(Self { session, bindings, operations: Operations::new(&session.engine, host_data)? })
    }

    fn origin(&self, origin: &Origin) -> Result<Memory, Failure> {
        match origin {
            Origin::Device(place) => self.bindings.exact(*place),
            Origin::Host(bytes) => Ok(self.operations.host_data(bytes)?),
        }
    }

    /// Gives the task of a fill, if the pattern is its value.
    pub fn push(&mut self, batch: &mut Batch, command: &Command) -> Result<Option<TaskId>, Failure> {
        match command {
            Command::Fill { to, pattern } => return self.fill(batch, *to, pattern),
            Command::Copy { from, to } => self.copy(batch, from, *to)?,
            Command::CopyRect { from, from_rect, to, to_rect } => {
                self.copy_rect(batch, (from, *from_rect), (*to, *to_rect))?
            }
            Command::Pixels { transfer, from, to, pixels } => {
                self.transfer(batch, *transfer, from.as_ref(), *to, *pixels)?
            }
            Command::Launch(_) => return Err(Failure::internal("a launch is taken for a transfer")),
        }
        Ok(None)
    }

    fn fill(&mut self, batch: &mut Batch, place: Place, pattern: &Bytes) -> Result<Option<TaskId>, Failure> {
        let (engine, to) = (&self.session.engine, self.bindings.exact(place)?);
        if let Some(value) = as_element(pattern, place) {
            return Ok(Some(batch.push(engine.fill_bytes(to.region(), &value))?));
        }
        // Only a copy can reach a buffer that kernels may not write.
        let between = (!to.is_open_to_kernels()).then(|| engine.any_temporary(ScalarType::UChar, place.bytes));
        let between = between.transpose()?.map(Memory::from);
        let kernel = self.session.own_kernels()?.kernel("fill_pattern")?;
        let task = kernel.task(place.bytes / 4).arg(between.as_ref().unwrap_or(&to).arg());
        batch.push(task.arg(self.operations.host_data(pattern)?.arg()).arg(pattern.len() / 4))?;
        between.map(|between| self.operations.copy(batch, &between, &to)).transpose()?;
        Ok(None)
    }

    fn copy(&mut self, batch: &mut Batch, from: &Origin, to: Place) -> Result<(), Failure> {
        let to = self.bindings.exact(to)?;
        match from {
            Origin::Device(from) => self.operations.copy(batch, &self.bindings.exact(*from)?, &to)?,
            Origin::Host(bytes) => self.operations.write(batch, bytes, &to)?,
        };
        Ok(())
    }

    fn copy_rect(
        &mut self,
        batch: &mut Batch,
        (from, from_rect): (&Origin, Rect),
        (to, to_rect): (Place, Rect),
    ) -> Result<(), Failure> {
        let from_start = from.place().map_or(0, |place| place.start);
        let [row_bytes, rows, slices] = to_rect.region;
        let pitches = [from_rect.row_pitch, from_rect.slice_pitch, to_rect.row_pitch, to_rect.slice_pitch];
        let is_in_words = pitches.iter().chain(&[from_start, to.start, row_bytes]).all(|bytes| bytes.is_multiple_of(4));
        let (from, to) = (self.origin(from)?, self.bindings.exact(to)?);
        if !from.is_open_to_kernels() || !to.is_open_to_kernels() {
            for (from_row, to_row) in from_rect.row_starts().zip(to_rect.row_starts()) {
                let (from, to) = (from.part(from_row, row_bytes)?, to.part(to_row, row_bytes)?);
                self.operations.copy(batch, &from, &to)?;
            }
            return Ok(());
        }
        let width = if is_in_words { 4 } else { 1 };
        let kernel = self.session.own_kernels()?.kernel(&format!("copy_rect{width}"))?;
        let task = kernel.task([row_bytes / width, rows, slices]).arg(from.arg()).arg(to.arg());
        batch.push(pitches.iter().fold(task, |task, pitch| task.arg(pitch / width)))?;
        Ok(())
    }

    fn transfer(
        &mut self,
        batch: &mut Batch,
        transfer: ImageTransfer,
        from: Option<&Origin>,
        to: Place,
        pixels: Pixels,
    ) -> Result<(), Failure> {
        let (from, to) = (from.map(|from| self.origin(from)).transpose()?, self.bindings.exact(to)?);
        self.operations.transfer_pixels(batch, transfer, (from.as_ref(), &to), pixels)?;
        Ok(())
    }
}

/// The pattern as a value that the engine can fill with. Four bytes are best, since that is what most kernels' items take.
fn as_element(pattern: &[u8], place: Place) -> Option<Vec<u8>> {
    let repeats_every = |width: usize| pattern.len() <= width || pattern[width..] == pattern[..pattern.len() - width];
    let fits = |&width: &usize| repeats_every(width) && (place.start | place.bytes).is_multiple_of(width);
    let width = if pattern.len() == 8 { 8 } else { [4, 8, 2, 1].into_iter().find(fits)? };
    Some(pattern.iter().copied().cycle().take(width).collect())
}
