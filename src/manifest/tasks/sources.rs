//! Registers a manifest's sources, and finds their kernels by name.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::manifest::eval::{Loop, Scope, with_slashes};
use crate::manifest::syntax::{Checked, Kind, Locate, Node, keys, limits, listing, quoted};
use crate::source::has_outside_comments;
use crate::{Engine, Kernel, Source, suggest};

#[derive(Default)]
pub struct Kernels {
    /// By `source.kernel`.
    qualified: FxHashMap<String, Kernel>,
    /// The qualified names that each bare name may mean.
    bare: FxHashMap<String, Vec<String>>,
    /// The files that the sources were read from, headers too.
    pub files: Vec<PathBuf>,
}

impl Kernels {
    pub fn register(engine: &Engine, section: Option<Node>, scope: Scope) -> Checked<Self> {
        let mut sources = Vec::new();
        let mut names = FxHashSet::default();
        for (key, entry) in section.map(Node::entries).transpose()?.into_iter().flatten() {
            let subject = || format!("source {}", quoted(key.raw()));
            let rounds = entry.allow(keys::SOURCE).and_then(|entry| Loop::of(entry, scope)).about(subject)?;
            if sources.len() + rounds.len > limits::SOURCES {
                return Err(key.mistake(format!("there are more sources than the limit of {}", limits::SOURCES)));
            }
            rounds.run(scope, |scope| {
                let name = scope.text(key)?.into_owned();
                if !names.insert(name.clone()) {
                    return Err(key.mistake(format!("source {} is declared twice", quoted(&name))));
                }
                sources.push((describe(&name, entry, scope).at(entry).about(subject)?, name, entry));
                Ok(())
            })?;
        }

        let mut kernels = Self::default();
        for (source, name, entry) in sources {
            let module = engine.register(source).at(entry).about(|| format!("source {}", quoted(&name)))?;
            kernels.files.extend_from_slice(module.files());
            for kernel in module.kernels() {
                let qualified = format!("{name}.{}", kernel.name());
                kernels.bare.entry(kernel.name().to_owned()).or_default().push(qualified.clone());
                kernels.qualified.insert(qualified, kernel);
            }
        }
        Ok(kernels)
    }

    pub fn find(&self, name: &str) -> Checked<&Kernel> {
        if let Some(kernel) = self.qualified.get(name) {
            return Ok(kernel);
        }
        match self.bare.get(name).map(Vec::as_slice) {
            Some([only]) => Ok(&self.qualified[only]),
            Some(several) => Err(format!("kernel `{name}` is ambiguous: write {}", listing(several, " or ")).into()),
            None => {
                let mut known: Vec<_> =
                    if name.contains('.') { self.qualified.keys().collect() } else { self.bare.keys().collect() };
                known.sort_unstable();
                let mut hint = suggest::hint(name, known.iter().map(|name| name.as_str()));
                if hint.is_empty() {
                    hint = if known.is_empty() {
                        "; no source has a kernel".into()
                    } else {
                        format!("; there are {}", listing(&known, ", "))
                    };
                }
                Err(format!("there is no kernel {}{hint}", quoted(name)).into())
            }
        }
    }
}

fn describe(name: &str, entry: Node, scope: Scope) -> Checked<Source> {
    let mut source =
        match entry.one_of(&["path", "code", "ready"])?.ok_or("a source needs `path`, `code` or `ready`")? {
            ("path", paths) => {
                let paths: Vec<_> =
                    paths.one_or_many().map(|path| scope.relative_path(path)).collect::<Checked<_>>()?;
                if paths.is_empty() {
                    return Err("`path` is an empty list".into());
                }
                Source::files(paths).name(name)
            }
            ("code", node) => {
                let lines: Vec<_> = node.one_or_many().map(Node::string).collect::<Checked<_>>()?;
                Source::code(intact(scope.code(&lines.join("\n")), node)?).name(name)
            }
            (_, ready) => Source::ready(scope.text(ready)?),
        };
    source = source.base_dir(&scope.folder.path);
    for (key, value) in entry.get("defines").map(Node::entries).transpose()?.into_iter().flatten() {
        let text = match value.kind() {
            Kind::String | Kind::Number => scope.setting(value.raw()),
            Kind::Bool => u8::from(value.boolean()?).to_string(),
            Kind::Null => String::new(),
            Kind::List | Kind::Object => return Err(value.expected("a string or a number")),
        };
        source = source.define(intact(key.raw().into(), key)?, intact(text, value)?);
    }
    for folder in entry.get("include_dirs").into_iter().flat_map(Node::one_or_many) {
        source = source.include_dir(scope.relative_path(folder)?);
    }
    let mut is_folder = false;
    for option in entry.get("options").into_iter().flat_map(Node::one_or_many) {
        let option = intact(scope.setting(option.string()?), option)?;
        is_folder |= option.starts_with("-I") && !option.contains("-D");
        source = source.option(if is_folder { with_slashes(&option) } else { option.clone() });
        is_folder = option == "-I";
    }
    Ok(source)
}

/// OpenCL C from the manifest. A character that was lost in decoding would change a string literal, but no comment.
fn intact(code: String, node: Node) -> Checked<String> {
    if node.may_be_damaged() && has_outside_comments(&code, char::REPLACEMENT_CHARACTER) {
        return Err(node.mistake("a character outside a comment cannot be read"));
    }
    Ok(code)
}
