//! What a manifest may ask for. `docs/manifest.md` states each of these.

pub const MANIFEST_BYTES: u64 = 256 << 20;
pub const JSON_VALUES: usize = 50_000_000;
/// Of JSON, of parentheses and of braces alike.
pub const NESTING: usize = 64;
pub const EXPRESSION_BYTES: usize = 4096;
/// Of one `count` or `each`, of all buffers, and of all tasks that differ.
pub const ENTRIES: usize = 5_000_000;
/// Of one `repeat`.
pub const ROUNDS: usize = u32::MAX as usize;
/// Of all tasks, with the rounds that no flag can spare. More is taken for a slip, since nothing can stop a launch.
pub const UNROLLED_TASKS: usize = 500_000_000;
pub const SOURCES: usize = 4096;
pub const IMAGES: usize = 65_536;
/// Leaves room for an extension in a file name of 255 bytes.
pub const NAME_BYTES: usize = 240;
pub const DIMENSIONS: usize = 32;
pub const NPY_HEADER_BYTES: usize = 1 << 20;
pub const PNG_PIXELS: u64 = 1 << 28;
/// How long a sequence of buffers may be in which each is sized by one declared after it.
pub const FORWARD_REFERENCES: usize = 32;
