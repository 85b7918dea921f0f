//! The JSON Schema, with the tests that hold it to the parser.

/// The JSON Schema of a manifest, for editors and validators.
pub const SCHEMA: &str = include_str!("schema.json");

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::SCHEMA;
    use crate::manifest::eval::words;
    use crate::manifest::syntax::keys::*;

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
            ("/$defs/buffer_element", ELEMENT),
            ("/$defs/touches", TOUCHES),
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
            ("/$defs/buffer/properties/type/examples", names(words::TYPES)),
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
