//! A recursive-descent parser that builds no tree: it marks tokens and gathers facts as it goes.
//!
//! The driver has the last word on what is valid, so the parser accepts more than the language does.
//! A function body that it cannot follow costs only the kernels that reach that function.

mod attribute;
mod call;
mod declaration;
mod declarator;
mod expression;
mod function;
mod loops;
mod packing;
mod pragma;
mod scope;
mod specifiers;
mod statement;
mod summary;

use self::expression::Operand;
use self::function::{Body, Signature};
use self::pragma::Pragmas;
use self::scope::{Facts, Scopes};
use super::flow::{Flow, Node};
use super::frame::FrameBuilder;
use super::token::{Kind, Symbol, Token, Tokens, sym};
use super::types::Types;
use super::unit::{Entity, EntityId, Item, LocalVariable, Mark, Unit};
use super::usage::Usage;
use super::{Fault, Uses};

const MAX_DEPTH: usize = 256;

type Parsed<T = ()> = Result<T, Box<Fault>>;

pub(crate) fn parse(tokens: Tokens, pointer_bytes: u64) -> Result<Unit, Fault> {
    let mut parser = Parser {
        at: 0,
        token: tokens.list[0],
        depth: 0,
        marks: vec![Mark::Plain; tokens.list.len()],
        scopes: Scopes::new(tokens.symbols.len()),
        types: Types::new(pointer_bytes),
        flow: Flow::default(),
        usage: Usage::default(),
        entities: Vec::new(),
        facts: Vec::new(),
        items: Vec::new(),
        locals: Vec::new(),
        signatures: Vec::new(),
        open: OpenItem::default(),
        body: None,
        frame: FrameBuilder::default(),
        largest_constant: 0,
        waiting: Vec::new(),
        last_value: None,
        pragmas: Pragmas::default(),
        tokens,
    };
    parser.skip_pragmas();
    while parser.token.kind != Kind::End {
        parser.item().map_err(|fault| *fault)?;
    }
    Ok(parser.into_unit())
}

/// What has been learnt of the item being read.
#[derive(Default)]
struct OpenItem {
    item: Item,
    declares: Vec<EntityId>,
    uses: Uses,
    obstacle: Option<String>,
    /// Says more than a syntax fault that follows it would.
    foreign_syntax: Option<String>,
    constant_bytes: u64,
}

struct Parser {
    tokens: Tokens,
    at: usize,
    /// The token at `at`, which is never a pragma.
    token: Token,
    depth: usize,
    marks: Vec<Mark>,
    scopes: Scopes,
    types: Types,
    flow: Flow,
    usage: Usage,
    entities: Vec<Entity>,
    /// One for each entity.
    facts: Vec<Facts>,
    items: Vec<Item>,
    locals: Vec<LocalVariable>,
    signatures: Vec<Signature>,
    open: OpenItem,
    body: Option<Body>,
    /// Of the function whose body is being read.
    frame: FrameBuilder,
    /// Among the expressions since the latest loop began.
    largest_constant: u64,
    /// Left operands and their binary operators, innermost last.
    waiting: Vec<(Operand, Symbol)>,
    /// What the latest expression statement may point at.
    last_value: Option<Node>,
    pragmas: Pragmas,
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

    /// The index of the last token that was consumed.
    fn last_read(&self) -> usize {
        self.tokens.list[..self.at].iter().rposition(|token| token.kind != Kind::Pragma).unwrap_or(0)
    }

    /// Consumes the current token and gives its index.
    #[inline]
    fn advance(&mut self) -> usize {
        let at = self.at;
        if self.token.kind != Kind::End {
            self.at += 1;
            self.token = self.tokens.list[self.at];
            if self.token.kind == Kind::Pragma {
                self.skip_pragmas();
            }
        }
        at
    }

    /// The token after the current one.
    fn peek(&self) -> Token {
        self.tokens.list[self.at + 1..].iter().copied().find(|token| token.kind != Kind::Pragma).unwrap_or(Token::END)
    }

    #[inline]
    fn sees(&self, symbol: Symbol) -> bool {
        self.token.symbol == symbol
    }

    #[inline]
    fn eat(&mut self, symbol: Symbol) -> bool {
        let sees = self.sees(symbol);
        if sees {
            self.advance();
        }
        sees
    }

    #[inline]
    fn expect(&mut self, symbol: Symbol) -> Parsed<usize> {
        if self.sees(symbol) {
            Ok(self.advance())
        } else {
            Err(self.unexpected(&format!("`{}`", self.tokens.symbols.text(symbol))))
        }
    }

    fn expect_name(&mut self) -> Parsed<usize> {
        if self.token.kind == Kind::Identifier { Ok(self.advance()) } else { Err(self.unexpected("a name")) }
    }

    #[cold]
    fn unexpected(&self, wanted: &str) -> Box<Fault> {
        self.fault(&format!("expected {wanted}, found `{}`", self.tokens.text(self.token)))
    }

    fn fault(&self, message: &str) -> Box<Fault> {
        Box::new(Fault::syntax(format!("{}: {message}", self.tokens.place(self.token))))
    }

    #[cold]
    fn too_deep(&self) -> Box<Fault> {
        Box::new(Fault::limit(self.fault(&format!("nesting passes the limit of {MAX_DEPTH} levels")).message))
    }

    /// The reason, with the current file and line.
    fn placed(&self, reason: &str) -> String {
        format!("{reason} ({})", self.tokens.place(self.token))
    }

    /// Keeps the kernels that reach the open item solo.
    fn obstruct(&mut self, reason: &str) {
        if self.open.obstacle.is_none() {
            self.open.obstacle = Some(self.placed(reason));
        }
    }

    /// An obstacle whose syntax the parser does not know.
    fn obstruct_with_foreign_syntax(&mut self, reason: &str) {
        self.obstruct(reason);
        let placed = self.placed(reason);
        self.open.foreign_syntax.get_or_insert(placed);
    }

    /// Runs `inner` one level of nesting further in, which bounds the use of the stack.
    #[inline]
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// Passes over a bracketed group unread, taking every name in it as mentioned and written.
    fn skip_group(&mut self, open: Symbol, close: Symbol) -> Parsed {
        self.skip_up_to_group_end(open, close)?;
        self.expect(close).map(drop)
    }

    fn skip_up_to_group_end(&mut self, open: Symbol, close: Symbol) -> Parsed {
        self.expect(open)?;
        let mut depth = 0usize;
        loop {
            match self.token.symbol {
                _ if self.token.kind == Kind::End => return self.expect(close).map(drop),
                symbol if symbol == open => depth += 1,
                symbol if symbol == close && depth == 0 => return Ok(()),
                symbol if symbol == close => depth -= 1,
                symbol => {
                    self.flow.write(self.scopes.node(symbol));
                    self.usage.name(self.scopes.parameter(symbol));
                    if let Some(entity) = self.scopes.entity(symbol) {
                        self.mention(entity, self.at);
                    }
                }
            }
            self.advance();
        }
    }
}
