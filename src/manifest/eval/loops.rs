//! `count`, `repeat` and `each`: how many times an entry stands, and what its strings see each time.

use std::rc::Rc;

use super::expression;
use super::folder::Match;
use super::scope::{Round, Scope};
use crate::manifest::syntax::{Checked, Locate, Node, keys, limits, quoted};

pub const DEFAULT_INDEX: &str = "i";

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
        let name = Some(index.map_or(Ok(DEFAULT_INDEX), |index| index_name(index, scope))?);
        if key == "each" {
            let files = scope.folder.list(&scope.text(value)?).at(value)?;
            return Ok(Self { len: files.len(), name, files: Some(files) });
        }
        let limit = if key == "repeat" { limits::ROUNDS } else { limits::ENTRIES };
        match scope.size(value).about(|| format!("`{key}`"))? {
            len if len <= limit => Ok(Self { len, name, files: None }),
            len => Err(value.mistake(format!("`{key}` is {len}, and the limit is {limit}"))),
        }
    }

    pub fn index_name(&self) -> Option<&'a str> {
        self.name
    }

    pub fn round<'r>(&'r self, index: usize, outer: Option<&'r Round<'r>>) -> Round<'r> {
        Round { outer, name: self.name, index, file: self.files.as_ref().map(|files| &files[index]) }
    }

    pub fn run(&self, scope: Scope, body: impl FnMut(Scope) -> Checked<()>) -> Checked<()> {
        self.run_first(self.len, scope, body)
    }

    pub fn run_first(&self, rounds: usize, scope: Scope, mut body: impl FnMut(Scope) -> Checked<()>) -> Checked<()> {
        (0..rounds).try_for_each(|index| body(Scope { round: Some(&self.round(index, scope.round)), ..scope }))
    }
}

fn index_name<'a>(node: Node<'a>, scope: Scope) -> Checked<&'a str> {
    let name = node.string()?;
    if scope.params.value(name).is_some() {
        Err(node.mistake(format!("`{name}` is one of the `params`, so it cannot name an index too")))
    } else if expression::can_name_variable(name) {
        Ok(name)
    } else {
        Err(node.mistake(format!(
            "{} cannot name an index; use a word such as `t`, other than `name`, `file`, `nan` and `inf`",
            quoted(name)
        )))
    }
}
