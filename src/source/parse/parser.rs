//! The parser's state, and its moves over the tokens. The grammar is in the files beside it.

use super::body::operand::Operand;
use super::records::{Body, Pragmas, Signature};
use super::scope::{Facts, Scopes};
use crate::source::builtins::Uses;
use crate::source::entity::EntityId;
use crate::source::fault::Fault;
use crate::source::indexing::tree::Tree;
use crate::source::lex::token::{Kind, Symbol, Token, Tokens};
use crate::source::pointers::flow::{Flow, Node};
use crate::source::pointers::usage::Usage;
use crate::source::stack::frame::FrameBuilder;
use crate::source::typing::types::Types;
use crate::source::unit::{Entity, Item, LocalVariable, Mark};

pub(super) const MAX_DEPTH: usize = 256;

pub(super) type Parsed<T = ()> = Result<T, Box<Fault>>;

/// What has been learnt of the item being read.
#[derive(Default)]
pub(super) struct OpenItem {
    pub item: Item,
    pub declares: Vec<EntityId>,
    pub uses: Uses,
    pub obstacle: Option<String>,
    /// Says more than a syntax fault that follows it would.
    pub foreign_syntax: Option<String>,
    pub constant_bytes: u64,
}

pub(super) struct Parser {
    pub tokens: Tokens,
    pub at: usize,
    /// The token at `at`, which is never a pragma.
    pub token: Token,
    pub depth: usize,
    pub marks: Vec<Mark>,
    pub scopes: Scopes,
    pub types: Types,
    pub flow: Flow,
    pub usage: Usage,
    pub tree: Tree,
    pub entities: Vec<Entity>,
    /// One for each entity.
    pub facts: Vec<Facts>,
    pub items: Vec<Item>,
    pub locals: Vec<LocalVariable>,
    pub signatures: Vec<Signature>,
    pub open: OpenItem,
    pub body: Option<Body>,
    /// Of the function whose body is being read.
    pub frame: FrameBuilder,
    /// Among the expressions since the latest loop began.
    pub largest_constant: u64,
    /// Left operands and their binary operators, innermost last.
    pub waiting: Vec<(Operand, Symbol)>,
    /// What the latest expression statement may point at.
    pub last_value: Option<Node>,
    pub pragmas: Pragmas,
}

impl Parser {
    pub fn new(tokens: Tokens, pointer_bytes: u64) -> Self {
        Self {
            at: 0,
            token: tokens.list[0],
            depth: 0,
            marks: vec![Mark::Plain; tokens.list.len()],
            scopes: Scopes::new(tokens.symbols.len()),
            types: Types::new(pointer_bytes),
            flow: Flow::default(),
            usage: Usage::default(),
            tree: Tree::new(),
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
        }
    }

    /// The index of the last token that was consumed.
    pub fn last_read(&self) -> usize {
        self.tokens.list[..self.at].iter().rposition(|token| token.kind != Kind::Pragma).unwrap_or(0)
    }

    /// Consumes the current token and gives its index.
    #[inline]
    pub fn advance(&mut self) -> usize {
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
    pub fn peek(&self) -> Token {
        self.tokens.list[self.at + 1..].iter().copied().find(|token| token.kind != Kind::Pragma).unwrap_or(Token::END)
    }

    #[inline]
    pub fn sees(&self, symbol: Symbol) -> bool {
        self.token.symbol == symbol
    }

    #[inline]
    pub fn eat(&mut self, symbol: Symbol) -> bool {
        let sees = self.sees(symbol);
        if sees {
            self.advance();
        }
        sees
    }

    #[inline]
    pub fn expect(&mut self, symbol: Symbol) -> Parsed<usize> {
        if self.sees(symbol) {
            Ok(self.advance())
        } else {
            Err(self.unexpected(&format!("`{}`", self.tokens.symbols.text(symbol))))
        }
    }

    pub fn expect_name(&mut self) -> Parsed<usize> {
        if self.token.kind == Kind::Identifier { Ok(self.advance()) } else { Err(self.unexpected("a name")) }
    }

    #[cold]
    pub fn unexpected(&self, wanted: &str) -> Box<Fault> {
        self.fault(&format!("expected {wanted}, found `{}`", self.tokens.text(self.token)))
    }

    pub fn fault(&self, message: &str) -> Box<Fault> {
        Box::new(Fault::syntax(format!("{}: {message}", self.tokens.place(self.token))))
    }

    #[cold]
    pub fn too_deep(&self) -> Box<Fault> {
        Box::new(Fault::limit(self.fault(&format!("nesting passes the limit of {MAX_DEPTH} levels")).message))
    }

    /// The reason, with the current file and line.
    pub fn placed(&self, reason: &str) -> String {
        format!("{reason} ({})", self.tokens.place(self.token))
    }

    /// Keeps the kernels that reach the open item solo.
    pub fn obstruct(&mut self, reason: &str) {
        if self.open.obstacle.is_none() {
            self.open.obstacle = Some(self.placed(reason));
        }
    }

    /// An obstacle whose syntax the parser does not know.
    pub fn obstruct_with_foreign_syntax(&mut self, reason: &str) {
        self.obstruct(reason);
        let placed = self.placed(reason);
        self.open.foreign_syntax.get_or_insert(placed);
    }

    /// Runs `inner` one level of nesting further in, which bounds the use of the stack.
    #[inline]
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// Passes over a bracketed group unread, taking every name in it as mentioned and written.
    pub fn skip_group(&mut self, open: Symbol, close: Symbol) -> Parsed {
        self.skip_up_to_group_end(open, close)?;
        self.expect(close).map(drop)
    }

    pub fn skip_up_to_group_end(&mut self, open: Symbol, close: Symbol) -> Parsed {
        self.expect(open)?;
        let mut depth = 0usize;
        loop {
            match self.token.symbol {
                _ if self.token.kind == Kind::End => return self.expect(close).map(drop),
                symbol if symbol == open => depth += 1,
                symbol if symbol == close && depth == 0 => return Ok(()),
                symbol if symbol == close => depth -= 1,
                symbol => {
                    self.flow.lose(self.scopes.node(symbol));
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
