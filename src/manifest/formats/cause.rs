//! How the reader of a format fails.

/// A failure, as the cause alone. The caller adds the file's path.
pub type Parsed<T> = Result<T, Box<dyn std::error::Error>>;
