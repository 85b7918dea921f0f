//! `__attribute__((...))`.

use super::{Parsed, Parser};
use crate::source::Uses;
use crate::source::token::{Kind, sym};
use crate::source::unit::Mark;

#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    pub align: Option<u32>,
    pub is_packed: bool,
    /// Changes the type in a way that we do not model.
    pub hides_layout: bool,
}

impl Parser {
    #[inline]
    pub(super) fn attributes(&mut self, found: &mut Attributes) -> Parsed {
        while matches!(self.token.symbol, sym::ATTRIBUTE | sym::ATTRIBUTE_SHORT) {
            self.attribute_list(found)?;
        }
        Ok(())
    }

    fn attribute_list(&mut self, found: &mut Attributes) -> Parsed {
        let start = self.advance();
        self.expect(sym::LPAREN)?;
        self.expect(sym::LPAREN)?;
        let mut keeps_any = false;
        while !self.sees(sym::RPAREN) {
            if !self.eat(sym::COMMA) {
                let first = self.at;
                if self.attribute(found)? {
                    keeps_any = true;
                } else {
                    self.marks[first..self.at].fill(Mark::Dropped);
                }
            }
        }
        self.expect(sym::RPAREN)?;
        let end = self.expect(sym::RPAREN)?;
        if !keeps_any {
            self.marks[start..=end].fill(Mark::Dropped);
        }
        Ok(())
    }

    /// False for one that only a kernel may have.
    fn attribute(&mut self, found: &mut Attributes) -> Parsed<bool> {
        if self.token.kind != Kind::Identifier {
            return Err(self.unexpected("an attribute"));
        }
        let name = self.tokens.text(self.token).trim_matches('_').to_owned();
        self.advance();
        match name.as_str() {
            "aligned" => {
                let mut align = None;
                if self.eat(sym::LPAREN) {
                    align = self
                        .nested(Self::conditional)?
                        .value
                        .and_then(|value| u32::try_from(value.value).ok())
                        .filter(|value| value.is_power_of_two());
                    self.expect(sym::RPAREN)?;
                }
                // Without a number it means the compiler's largest, which differs between drivers.
                found.hides_layout |= align.is_none();
                found.align = found.align.max(align);
            }
            "packed" => found.is_packed = true,
            "ext_vector_type" | "vector_size" | "mode" => found.hides_layout = true,
            _ if name.ends_with("reqd_sub_group_size") => {
                self.open.uses |= Uses::SUB_GROUPS;
                self.obstruct("it requires a sub-group size");
            }
            "address_space" | "cleanup" | "alias" | "blocks" => {
                self.obstruct(&format!("it uses the attribute `{name}`"))
            }
            _ if name.starts_with("opencl_") && name != "opencl_unroll_hint" => {
                self.obstruct(&format!("it uses the attribute `{name}`"))
            }
            _ => {}
        }
        if self.sees(sym::LPAREN) {
            self.skip_group(sym::LPAREN, sym::RPAREN)?;
        }
        Ok(!(matches!(name.as_str(), "reqd_work_group_size" | "work_group_size_hint" | "vec_type_hint")
            || name.starts_with("amdgpu_")))
    }
}
