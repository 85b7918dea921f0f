//! The keys of each kind of object. The parser accepts these and no others, and a test holds the schema to them.

pub type Keys = &'static [&'static str];

pub const MANIFEST: Keys = &["$schema", "version", "params", "sources", "buffers", "images", "tasks", "outputs"];
pub const SOURCE: Keys = &["path", "code", "ready", "defines", "include_dirs", "options", "count", "each", "index"];
pub const BUFFER: Keys = &[
    "type",
    "len",
    "shape",
    "channels",
    "data",
    "fill",
    "random",
    "file",
    "raw",
    "expect",
    "temporary",
    "count",
    "each",
    "index",
];
pub const IMAGE: Keys = &[
    "kind",
    "type",
    "channels",
    "size",
    "buffer",
    "data",
    "fill",
    "random",
    "file",
    "raw",
    "temporary",
    "count",
    "each",
    "index",
];
pub const RANDOM: Keys = &["seed", "min", "max"];
pub const TASK: Keys = &[
    "kernel", "name", "global", "local", "offset", "args", "solo", "count", "repeat", "each", "index", "when", "until",
    "while",
];
pub const FILL: Keys = &["fill", "value", "name", "solo", "count", "repeat", "each", "index", "when", "until", "while"];
pub const COPY: Keys = &["copy", "to", "name", "solo", "count", "repeat", "each", "index", "when", "until", "while"];
pub const GROUP: Keys = &["tasks", "name", "count", "repeat", "each", "index", "when", "until", "while"];
pub const SLICE: Keys = &["buffer", "start", "len", "access", "touches"];
pub const PLAIN_SLICE: Keys = &["buffer", "start", "len"];
pub const ELEMENT: Keys = &["buffer", "at"];
pub const TOUCHES: Keys = &["start", "len"];
pub const IMAGE_ARGUMENT: Keys = &["image", "access"];
pub const SAMPLER: Keys = &["normalized", "addressing", "filter"];
pub const OUTPUT: Keys = &["buffer", "image", "file", "raw", "count", "each", "index"];

/// An entry has at most one of these, which makes it a loop.
pub const LOOPS: Keys = &["count", "repeat", "each"];
/// A buffer or an image has at most one of these, which gives its first values.
pub const CONTENTS: Keys = &["data", "fill", "random", "file"];
