//! Declarators: the stars, brackets and parentheses round a name.

use smallvec::SmallVec;

use super::attribute::Attributes;
use super::specifiers::Specifiers;
use crate::source::lex::token::{Kind, sym};
use crate::source::parse::parser::{MAX_DEPTH, Parsed, Parser};
use crate::source::parse::records::Parameter;
use crate::source::parse::scope::{Binding, Variable};
use crate::source::typing::types::{Shape, Type};

pub(super) struct Declarator {
    /// The token of the name.
    pub name: Option<usize>,
    pub ty: Type,
    /// Its own and those of the specifiers.
    pub attributes: Attributes,
    /// The token of the `(`, and the parameters.
    pub parameters: Option<(usize, Vec<Parameter>)>,
}

enum Step {
    /// With the pointer's own qualifiers.
    Pointer(Type),
    Array(Option<u32>),
    Function,
}

/// From the name outwards.
type Steps = SmallVec<[Step; 4]>;

impl Parser {
    /// Reads a declarator, which may have no name or be empty.
    pub(super) fn declarator(&mut self, specifiers: &Specifiers) -> Parsed<Declarator> {
        let mut found =
            Declarator { name: None, ty: specifiers.ty, attributes: specifiers.attributes, parameters: None };
        let mut steps = Steps::new();
        self.steps(&mut found, &mut steps)?;
        if found.attributes.hides_layout {
            found.ty.shape = Shape::Unknown;
        }
        for step in steps.into_iter().rev() {
            found.ty = match step {
                Step::Pointer(qualifiers) => Type { shape: self.types.pointer_to(found.ty).shape, ..qualifiers },
                Step::Array(length) => self.types.array_of(found.ty, length),
                Step::Function => self.types.function_returning(found.ty),
            };
        }
        if self.types.dimensions(found.ty) > MAX_DEPTH {
            return Err(self.too_deep());
        }
        Ok(found)
    }

    fn steps(&mut self, found: &mut Declarator, steps: &mut Steps) -> Parsed {
        self.attributes(&mut found.attributes)?;
        if self.eat(sym::STAR) {
            let mut qualifiers = Type::UNKNOWN;
            self.attributes(&mut found.attributes)?;
            while self.qualifier(&mut qualifiers) {
                self.attributes(&mut found.attributes)?;
            }
            self.nested(|this| this.steps(found, steps))?;
            steps.push(Step::Pointer(qualifiers));
            return Ok(());
        }
        if self.token.kind == Kind::Identifier {
            found.name = Some(self.advance());
        } else if self.sees_inner_declarator() {
            self.advance();
            self.nested(|this| this.steps(found, steps))?;
            self.expect(sym::RPAREN)?;
        }
        loop {
            if steps.len() > MAX_DEPTH {
                return Err(self.too_deep());
            }
            self.attributes(&mut found.attributes)?;
            if self.eat(sym::LBRACKET) {
                while self.eat(sym::STATIC) || self.qualifier(&mut { Type::UNKNOWN }) {}
                let length = if self.sees(sym::RBRACKET) { None } else { self.nested(Self::conditional)?.value };
                self.expect(sym::RBRACKET)?;
                steps.push(Step::Array(length.and_then(|length| u32::try_from(length.value).ok())));
            } else if self.sees(sym::LPAREN) {
                let open = self.advance();
                self.scopes.enter();
                let parameters = self.nested(Self::parameters)?;
                self.scopes.leave();
                if steps.is_empty() {
                    found.parameters = Some((open, parameters));
                }
                steps.push(Step::Function);
            } else if matches!(self.token.symbol, sym::ASM | sym::GNU_ASM | sym::GNU_ASM_SHORT) {
                // The label may be the linker's name for any function, the driver's among them.
                return Err(self.fault("an `asm` label renames a symbol"));
            } else {
                return Ok(());
            }
        }
    }

    /// Whether a `(` here groups a declarator, and does not open the parameters of a function with no name.
    fn sees_inner_declarator(&mut self) -> bool {
        if !self.sees(sym::LPAREN) {
            return false;
        }
        let next = self.peek();
        let is_attribute = matches!(next.symbol, sym::ATTRIBUTE | sym::ATTRIBUTE_SHORT);
        is_attribute || (next.symbol != sym::RPAREN && !self.starts_type(next))
    }

    fn parameters(&mut self) -> Parsed<Vec<Parameter>> {
        let mut parameters = Vec::new();
        while !self.sees(sym::RPAREN) && !self.eat(sym::ELLIPSIS) {
            let specifiers = self.specifiers()?;
            let Declarator { name, mut ty, .. } = self.declarator(&specifiers)?;
            if let (Shape::Array(..), Some(element)) = (ty.shape, self.types.target(ty)) {
                ty = self.types.pointer_to(element);
            }
            if let Some(at) = name {
                self.scopes.bind(self.name_at(at), Binding::Variable(Variable::new(ty)));
            }
            if ty.shape != Shape::Void {
                parameters.push(Parameter { name, ty, type_name: specifiers.name });
            }
            if !self.eat(sym::COMMA) {
                break;
            }
        }
        self.expect(sym::RPAREN)?;
        Ok(parameters)
    }
}
