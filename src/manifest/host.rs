//! Host memory whose size the input decides.

/// Appends zeros, with an error in place of an abort if the host has no room.
pub fn grow(bytes: &mut Vec<u8>, more: usize) -> Result<(), String> {
    let reserved = bytes.try_reserve(more).or_else(|_| bytes.try_reserve_exact(more));
    reserved.map_err(|_| format!("the host has no memory for {more} more bytes"))?;
    bytes.resize(bytes.len() + more, 0);
    Ok(())
}
