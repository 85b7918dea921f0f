//! A recursive-descent parser that marks tokens and gathers facts as it goes. The only tree that it builds is the small
//! one for `indexing`.
//!
//! The driver has the last word on what is valid, so the parser accepts more than the language does.
//! A function body that it cannot follow costs only the kernels that reach that function.

mod body;
mod declarations;
mod names;
mod parser;
mod records;
mod scope;
mod summary;

use self::parser::{OpenItem, Parsed, Parser};
use super::fault::Fault;
use super::lex::token::{Kind, Tokens, sym};
use super::unit::Unit;

pub(crate) fn parse(tokens: Tokens, pointer_bytes: u64) -> Result<Unit, Fault> {
    let mut parser = Parser::new(tokens, pointer_bytes);
    parser.skip_pragmas();
    while parser.token.kind != Kind::End {
        parser.item().map_err(|fault| *fault)?;
    }
    Ok(parser.into_unit())
}

impl Parser {
    fn item(&mut self) -> Parsed {
        while self.eat(sym::SEMICOLON) {}
        if self.token.kind == Kind::End {
            return Ok(());
        }
        let start = self.at;
        self.open.obstacle = self.pragmas.obstacle.clone();
        self.declaration()?;
        let OpenItem { mut item, declares, uses, obstacle, constant_bytes, .. } = std::mem::take(&mut self.open);
        item.tokens = start..self.last_read() + 1;
        item.mentions.sort_unstable();
        item.mentions.dedup();
        // The last one declared is the function, if the item defines one.
        for entity in &declares {
            self.entities[entity.index()].items.push(self.items.len() as u32);
            if self.facts[entity.index()].obstacle.is_none() {
                self.facts[entity.index()].obstacle.clone_from(&obstacle);
            }
        }
        if let Some(last) = declares.last() {
            self.entities[last.index()].uses |= uses;
            self.facts[last.index()].constant_bytes += constant_bytes;
        }
        self.items.push(item);
        Ok(())
    }
}
