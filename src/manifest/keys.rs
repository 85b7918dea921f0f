//! The keys of each kind of object. The parser accepts these and no others, and a test holds the schema to them.

pub type Keys = &'static [&'static str];

pub const MANIFEST: Keys = &["$schema", "version", "sources", "buffers", "images", "tasks", "outputs"];
pub const SOURCE: Keys = &["path", "code", "ready", "defines", "include_dirs", "options", "count", "each", "index"];
pub const BUFFER: Keys =
    &["type", "len", "shape", "channels", "data", "fill", "random", "file", "expect", "count", "each", "index"];
pub const IMAGE: Keys =
    &["kind", "type", "channels", "size", "buffer", "data", "fill", "random", "file", "count", "each", "index"];
pub const RANDOM: Keys = &["seed", "min", "max"];
pub const TASK: Keys =
    &["kernel", "name", "global", "local", "offset", "args", "solo", "count", "repeat", "each", "index"];
pub const FILL: Keys = &["fill", "value", "name", "solo", "count", "repeat", "each", "index"];
pub const COPY: Keys = &["copy", "to", "name", "solo", "count", "repeat", "each", "index"];
pub const GROUP: Keys = &["tasks", "count", "repeat", "each", "index"];
pub const SLICE: Keys = &["buffer", "start", "len", "access"];
pub const IMAGE_ARGUMENT: Keys = &["image", "access"];
pub const SAMPLER: Keys = &["normalized", "addressing", "filter"];
pub const OUTPUT: Keys = &["buffer", "image", "file", "count", "each", "index"];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;
    use crate::manifest::{SCHEMA, words};

    #[test]
    fn the_schema_has_the_parsers_keys() {
        let schema: Value = serde_json::from_str(SCHEMA).unwrap();
        let objects = [
            ("", MANIFEST),
            ("/$defs/source", SOURCE),
            ("/$defs/buffer", BUFFER),
            ("/$defs/image", IMAGE),
            ("/$defs/random", RANDOM),
            ("/$defs/task", TASK),
            ("/$defs/fill", FILL),
            ("/$defs/copy", COPY),
            ("/$defs/group", GROUP),
            ("/$defs/slice", SLICE),
            ("/$defs/image_argument", IMAGE_ARGUMENT),
            ("/$defs/sampler", SAMPLER),
            ("/$defs/output", OUTPUT),
        ];
        for (pointer, keys) in objects {
            let object = schema.pointer(pointer).unwrap();
            let listed: BTreeSet<_> = object["properties"].as_object().unwrap().keys().map(String::as_str).collect();
            assert_eq!(listed, keys.iter().copied().collect(), "{pointer}");
            assert_eq!(object["additionalProperties"], false, "{pointer}");
        }
    }

    #[test]
    fn the_schema_has_the_parsers_words() {
        fn names<T>(table: &[(&str, T)]) -> Value {
            table.iter().map(|(name, _)| *name).collect()
        }
        let schema: Value = serde_json::from_str(SCHEMA).unwrap();
        let tables = [
            ("/$defs/buffer/properties/type/examples", names(words::SCALARS)),
            ("/$defs/buffer/properties/channels/examples", names(words::PIXELS)),
            ("/$defs/image/properties/kind/examples", names(words::IMAGE_KINDS)),
            ("/$defs/image/properties/type/examples", names(words::CHANNEL_TYPES)),
            ("/$defs/image/properties/channels/examples", names(words::CHANNELS)),
            ("/$defs/sampler/properties/addressing/examples", names(words::ADDRESSING)),
            ("/$defs/sampler/properties/filter/examples", names(words::FILTERS)),
            ("/$defs/access/examples", names(words::ACCESS)),
        ];
        for (pointer, words) in tables {
            assert_eq!(schema.pointer(pointer), Some(&words), "{pointer}");
        }
    }
}
