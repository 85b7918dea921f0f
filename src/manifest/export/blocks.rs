//! The conditions and loops of a saved batch, as groups.

use super::memory::Declared;
use super::tasks;
use crate::engine::Recording;
use crate::work::{Block, Id, Item, Task};
use crate::{Error, Result};

/// An entry of `tasks` for each item. A group has a line for each of its own.
pub fn entries(
    recording: &Recording,
    declared: &Declared,
    items: &[Item],
    entry_of: &mut dyn FnMut(Id<Task>) -> Result<String>,
) -> Result<Vec<String>> {
    let flag = |span| tasks::flag(recording, span, declared);
    let entry = |item: &Item| {
        let (keys, inner) = match item {
            Item::Task(task) => return entry_of(*task),
            Item::Block(block) => match &**block {
                Block::When(when, inner) => (format!("\"when\": {}", flag(when.span)?), &inner[..]),
                Block::Loop { most, rounds, .. } => match &rounds[..] {
                    [] => ("\"repeat\": 0".into(), &[][..]),
                    [round] => {
                        let mut keys = format!("\"repeat\": {most}");
                        if let Some(stop) = round.stop {
                            keys += &format!(
                                ", \"{}\": {}",
                                if stop.stops_if_zero { "while" } else { "until" },
                                flag(stop.span)?
                            );
                        }
                        (keys, &round.items[..])
                    }
                    _ => return Err(Error::Input("a loop that has a flag and uses its index cannot be saved".into())),
                },
            },
        };
        let lines = entries(recording, declared, inner, entry_of)?.join(",\n    ").replace('\n', "\n  ");
        Ok(format!("{{{keys}, \"tasks\": [\n      {lines}\n    ]}}"))
    };
    items.iter().map(entry).collect()
}
