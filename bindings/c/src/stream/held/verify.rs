//! `exec --verify`: compares each new piece with the program's own kernels, on copies of its buffers.

use std::io::Write;

use rustc_hash::FxHashMap;
use uberkernel::Batch;
use uberkernel::foreign;
use uberkernel::foreign::exec::{DIFFERENCE, Settings};
use uberkernel::harness::VerifyOptions;

use super::backlog::Piece;
use crate::Failure;
use crate::stream::policy::Outline;
use crate::translate::{Kernels, Session, Translation};

/// By signature, whether such a piece may be merged.
#[derive(Default)]
pub struct Verifier(FxHashMap<u64, bool>);

impl Verifier {
    /// A difference is left in a file for the command. The program goes on with its own launches.
    pub fn check(&mut self, settings: &Settings, session: &Session, piece: (&Piece, &Batch), outline: Outline) -> bool {
        *self.0.entry(outline.signature).or_insert_with(|| {
            let text = match difference(session, piece) {
                Ok(None) => return true,
                Ok(Some(text)) => text,
                Err(failure) => format!("a sequence of {} commands could not be verified: {failure}", outline.commands),
            };
            let file = settings
                .folder
                .as_ref()
                .and_then(|it| tempfile::Builder::new().suffix(DIFFERENCE).tempfile_in(it).ok());
            file.and_then(|file| file.keep().ok()).map(|(mut file, _)| file.write_all(text.as_bytes()));
            false
        })
    }
}

fn difference(session: &Session, (piece, batch): (&Piece, &Batch)) -> Result<Option<String>, Failure> {
    let own = Translation::of(session, &piece.recording, &piece.bindings(session)?, Kernels::AsBuilt)?.batch;
    // SAFETY: they are the program's own commands.
    let found = unsafe { foreign::verify_against(&session.engine, batch, Some(&own), &VerifyOptions::default())? };
    Ok((!found.equal).then(|| found.to_string()))
}
