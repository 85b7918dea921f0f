//! The formats that are read and written.

use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Npy,
    Png,
    Raw,
}

impl Format {
    /// What the file's extension says, unless the manifest says `"raw": true`.
    pub fn of(path: &Path, is_raw: bool) -> Self {
        match path.extension() {
            _ if is_raw => Self::Raw,
            Some(extension) if extension.eq_ignore_ascii_case("npy") => Self::Npy,
            Some(extension) if extension.eq_ignore_ascii_case("png") => Self::Png,
            _ => Self::Raw,
        }
    }
}
