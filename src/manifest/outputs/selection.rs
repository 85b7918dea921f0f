//! The list of `outputs`: which buffers and images are results, and the file that each goes to.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::Batch;
use crate::manifest::buffers::Declaration;
use crate::manifest::eval::{Arrays, Loop, Memory, Round, Scope, check_name};
use crate::manifest::formats::{Array, Foreign, Format, png};
use crate::manifest::syntax::{Checked, Kind, Locate, Node, keys, limits};

pub struct Selected {
    pub array: usize,
    /// Its name in the output folder.
    pub file: String,
    pub format: Format,
}

/// Everything that a task may write, but for temporaries.
pub fn written_by(batch: &Batch, arrays: &Arrays) -> Vec<Selected> {
    let is_written = |&array: &usize| match &arrays.memory[array] {
        Memory::Buffer(buffer) => batch.writes(buffer),
        Memory::Image(image) => batch.writes_image(image),
    };
    (0..arrays.list.len())
        .filter(|&array| !arrays.list[array].is_temporary)
        .filter(is_written)
        .map(|array| Selected { array, file: format!("{}.npy", arrays.list[array].name), format: Format::Npy })
        .collect()
}

pub fn listed(list: Node, declarations: &[Declaration], scope: Scope) -> Checked<Vec<Selected>> {
    let by_key: FxHashMap<_, _> =
        declarations.iter().map(|declaration| (declaration.key.raw(), declaration.entry)).collect();
    let mut selector = Selector::default();
    for entry in list.list()? {
        selector.expand(entry, &by_key, scope).at(entry).about(|| "`outputs`")?;
    }
    Ok(selector.selected)
}

#[derive(Default)]
struct Selector {
    selected: Vec<Selected>,
    contents_of_file: FxHashMap<String, (usize, Format)>,
    rounds: usize,
}

impl Selector {
    fn expand(&mut self, entry: Node, by_key: &FxHashMap<&str, Node>, scope: Scope) -> Checked<()> {
        let name = match entry.kind() {
            Kind::String => entry,
            Kind::Object => entry.allow(keys::OUTPUT)?.one_of(&["buffer", "image"])?.ok_or("`buffer` is missing")?.1,
            _ => return Err(entry.expected("a buffer's name")),
        };
        let pattern = name.string()?;
        let has_loop = keys::LOOPS.iter().chain(&["index"]).any(|key| entry.get(key).is_some());
        let declared = || by_key.get(pattern).or_else(|| by_key.get(without_extension(pattern)?)).copied();
        // A name spelt as it was declared, such as `y{i}`, takes the loop of its declaration.
        if let Some(looping) = if has_loop { Some(entry) } else { declared() } {
            return Loop::of(looping, scope)?.run(scope, |scope| self.add(entry, name, scope));
        }
        if !pattern.contains("{i}") {
            return self.add(entry, name, scope);
        }
        // Buffers that were declared one by one: `{i}` runs from 0 for as long as there is one.
        for index in 0.. {
            let round = Round { outer: None, name: Some("i"), index, file: None };
            match self.add(entry, name, Scope { round: Some(&round), ..scope }) {
                Err(fault) if index > 0 && fault.missing().is_some() => break,
                other => other?,
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: Node, name: Node, scope: Scope) -> Checked<()> {
        self.rounds += 1;
        if self.rounds > limits::ENTRIES {
            return Err(format!("there are more outputs than the limit of {}", limits::ENTRIES).into());
        }
        let text = scope.text(name)?;
        let stem = without_extension(&text).filter(|_| scope.arrays.find(&text).is_none());
        let array = scope.arrays.position("buffer", stem.unwrap_or(&text)).at(name)?;
        if scope.arrays.list[array].is_temporary {
            return Err(name
                .mistake(format!("{} is `temporary`, so it cannot be an output", scope.arrays.list[array].subject())));
        }
        let is_raw = entry.flag("raw")?;
        let file = match entry.get("file") {
            Some(node) => scope.text(node).and_then(|file| check_name(&file).map(|()| file).at(node))?.into_owned(),
            None if stem.is_some() => text.into_owned(),
            None if is_raw => format!("{text}.bin"),
            None => format!("{text}.npy"),
        };
        let format = choose_format(&scope.arrays.list[array], &file, is_raw)?;
        match self.contents_of_file.insert(file.clone(), (array, format)) {
            None => self.selected.push(Selected { array, file, format }),
            Some(earlier) if earlier == (array, format) => {}
            Some((other, _)) => {
                let first = &scope.arrays.list[other].name;
                let second = &scope.arrays.list[array].name;
                return Err(format!("`{first}` and `{second}` would both be written to {file}").into());
            }
        }
        Ok(())
    }
}

/// The format of an output, which must be what its file's name promises.
fn choose_format(array: &Array, file: &str, is_raw: bool) -> Checked<Format> {
    let format = Format::of(Path::new(file), is_raw);
    if format == Format::Png {
        png::check_writable(array)?;
    }
    // A kernel may well have written text, or any other format, into a buffer of bytes.
    let may_hold_anything = is_raw || (array.element.size() == 1 && array.image().is_none());
    match Foreign::by_name(Path::new(file)) {
        Some(foreign) if !may_hold_anything => Err(format!("{file}: {}", foreign.refusal_to_write()).into()),
        _ => Ok(format),
    }
}

fn without_extension(name: &str) -> Option<&str> {
    name.strip_suffix(".png").or_else(|| name.strip_suffix(".npy"))
}
