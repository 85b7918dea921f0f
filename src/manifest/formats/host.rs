//! Host memory whose size the input decides.

use crate::AnyBuffer;

/// Values go to and from the device in pieces of at most this size, so that the host holds no second copy of them.
/// It is a whole number of pixels of any type and any number of channels.
pub const PIECE_BYTES: usize = 6 << 20;

/// Slices of at most [`PIECE_BYTES`] that make up the buffer.
pub fn pieces(buffer: &AnyBuffer) -> impl Iterator<Item = crate::Result<AnyBuffer>> {
    let len = PIECE_BYTES / buffer.scalar_type().size();
    (0..buffer.len()).step_by(len).map(move |start| buffer.slice(start..buffer.len().min(start + len)))
}

/// Appends zeros, with an error in place of an abort if the host has no room.
pub fn grow(bytes: &mut Vec<u8>, more: usize) -> Result<(), String> {
    let reserved = bytes.try_reserve(more).or_else(|_| bytes.try_reserve_exact(more));
    reserved.map_err(|_| format!("the host has no memory for {more} more bytes"))?;
    bytes.resize(bytes.len() + more, 0);
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failure_names_the_host() {
        let error = super::grow(&mut Vec::new(), isize::MAX as usize).unwrap_err();
        assert!(error.starts_with("the host has no memory"), "{error}");
    }
}
