//! `count`, `repeat` and `each`: how many times an entry stands, and what its strings see each time.

use std::rc::Rc;

use super::fault::{Checked, Locate, quoted};
use super::folder::Match;
use super::json::Node;
use super::scope::{Round, Scope};
use super::{keys, limits};

pub struct Loop<'a> {
    pub len: usize,
    /// The index's name; none if the entry is not a loop, and so stands once.
    name: Option<&'a str>,
    files: Option<Rc<[Match]>>,
}

impl<'a> Loop<'a> {
    pub fn of(entry: Node<'a>, scope: Scope) -> Checked<Self> {
        let index = entry.get("index");
        let Some((key, value)) = entry.one_of(keys::LOOPS)? else {
            return match index {
                Some(index) => Err(index.mistake("`index` needs a `count`, `repeat` or `each` beside it")),
                None => Ok(Self { len: 1, name: None, files: None }),
            };
        };
        let name = Some(index.map_or(Ok("i"), index_name)?);
        if key == "each" {
            let files = scope.folder.list(&scope.text(value)?).at(value)?;
            return Ok(Self { len: files.len(), name, files: Some(files) });
        }
        match scope.size(value).about(|| format!("`{key}`"))? {
            len @ ..=limits::ENTRIES => Ok(Self { len, name, files: None }),
            len => Err(value.mistake(format!("`{key}` is {len}, and the limit is {}", limits::ENTRIES))),
        }
    }

    pub fn round<'r>(&'r self, index: usize, outer: Option<&'r Round<'r>>) -> Round<'r> {
        Round { outer, name: self.name, index, file: self.files.as_ref().map(|files| &files[index]) }
    }

    pub fn run(&self, scope: Scope, mut body: impl FnMut(Scope) -> Checked<()>) -> Checked<()> {
        (0..self.len).try_for_each(|index| body(Scope { round: Some(&self.round(index, scope.round)), ..scope }))
    }
}

fn index_name(node: Node<'_>) -> Checked<&str> {
    let name = node.string()?;
    let is_word = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_taken = ["name", "file", "nan", "inf", "infinity"].contains(&name.to_lowercase().as_str());
    if is_word && !is_taken {
        Ok(name)
    } else {
        Err(node.mistake(format!("{} cannot name an index; try `t`", quoted(name))))
    }
}
