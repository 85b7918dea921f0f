//! `__attribute__((...))` and `[[...]]`.

use crate::source::attributes::{Treatment, treatment};
use crate::source::builtins::Uses;
use crate::source::lex::token::{Kind, sym};
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::unit::Mark;

#[derive(Clone, Copy, Default)]
pub(crate) struct Attributes {
    pub align: Option<u32>,
    pub is_packed: bool,
    /// Changes the type in a way that we do not model.
    pub hides_layout: bool,
    pub forbids_inlining: bool,
    pub is_overloadable: bool,
}

impl Parser {
    #[inline]
    pub(crate) fn sees_attributes(&self) -> bool {
        matches!(self.token.symbol, sym::ATTRIBUTE | sym::ATTRIBUTE_SHORT)
            || (self.sees(sym::LBRACKET) && self.peek().symbol == sym::LBRACKET)
    }

    #[inline]
    pub(crate) fn attributes(&mut self, found: &mut Attributes) -> Parsed {
        while self.sees_attributes() {
            self.attribute_list(found)?;
        }
        Ok(())
    }

    fn attribute_list(&mut self, found: &mut Attributes) -> Parsed {
        let start = self.at;
        let (open, close) = if self.sees(sym::LBRACKET) {
            (sym::LBRACKET, sym::RBRACKET)
        } else {
            self.advance();
            (sym::LPAREN, sym::RPAREN)
        };
        self.expect(open)?;
        self.expect(open)?;
        let mut keeps_any = false;
        while !self.sees(close) {
            if self.eat(sym::COMMA) {
                continue;
            }
            let first = self.at;
            if self.attribute(found)? == Treatment::Drop {
                self.drop_tokens(first..self.at);
            } else {
                keeps_any = true;
            }
        }
        self.expect(close)?;
        let end = self.expect(close)?;
        if !keeps_any {
            self.drop_tokens(start..end + 1);
        }
        Ok(())
    }

    /// Without its name space and its underscores, so that `gnu::__const__` is `const`.
    fn attribute_name(&mut self) -> Parsed<String> {
        let mut name = self.expect_name()?;
        if self.eat(sym::COLON) {
            self.expect(sym::COLON)?;
            name = self.expect_name()?;
        }
        Ok(self.tokens.text(self.tokens.list[name]).trim_matches('_').to_owned())
    }

    fn attribute(&mut self, found: &mut Attributes) -> Parsed<Treatment> {
        let name = self.attribute_name()?;
        match name.as_str() {
            "aligned" => {
                let align = self.alignment()?;
                // Without a number it means the compiler's largest, which differs between drivers.
                found.hides_layout |= align.is_none();
                found.align = found.align.max(align);
            }
            "packed" => found.is_packed = true,
            "ext_vector_type" | "vector_size" | "mode" => found.hides_layout = true,
            "noinline" | "optnone" => found.forbids_inlining = true,
            "overloadable" => found.is_overloadable = true,
            "alias" | "weakref" => self.lose_sight_of_aliased(),
            _ if name.ends_with("reqd_sub_group_size") => {
                self.open.uses |= Uses::SUB_GROUPS;
                self.obstruct("it requires a sub-group size");
            }
            _ => {}
        }
        let treatment = treatment(&name);
        if treatment == Treatment::RunSolo {
            self.obstruct(&format!("it uses the attribute `{name}`, whose meaning stitching may change"));
        }
        if self.sees(sym::LPAREN) {
            self.skip_group(sym::LPAREN, sym::RPAREN)?;
        }
        Ok(treatment)
    }

    fn alignment(&mut self) -> Parsed<Option<u32>> {
        if !self.eat(sym::LPAREN) {
            return Ok(None);
        }
        let constant = self.nested(Self::conditional)?.value;
        self.expect(sym::RPAREN)?;
        let bytes = constant.and_then(|constant| u32::try_from(constant.value).ok());
        Ok(bytes.filter(|bytes| bytes.is_power_of_two()))
    }

    /// The variable named in `("name")` can be written under its other name.
    fn lose_sight_of_aliased(&mut self) {
        let quoted = self.peek();
        if quoted.kind == Kind::String
            && let Some(name) = self.tokens.symbols.get(self.tokens.text(quoted).trim_matches('"').as_bytes())
        {
            self.flow.lose(self.scopes.node(name));
        }
    }

    /// A pragma among them is no part of the attribute, and stays.
    fn drop_tokens(&mut self, tokens: std::ops::Range<usize>) {
        for at in tokens.filter(|&at| self.tokens.list[at].kind != Kind::Pragma) {
            self.marks[at] = Mark::Dropped;
        }
    }
}
