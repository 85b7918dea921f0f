//! Declaration specifiers: storage, qualifiers and the base type, with structs, unions and enums.

use super::attribute::Attributes;
use crate::source::builtins::{USES_PIPES, USES_SPECIAL_IMAGES};
use crate::source::kernel::{ImageAccess, ImageType, Space};
use crate::source::lex::token::{Kind, Symbol, sym};
use crate::source::parse::parser::{Parsed, Parser};
use crate::source::parse::scope::{Binding, Tag, Variable};
use crate::source::typing::constant::Constant;
use crate::source::typing::scalar::ScalarType;
use crate::source::typing::types::{Field, Record, Shape, Type, special_image};
use crate::source::unit::Mark;

#[derive(Clone, Copy)]
pub(super) struct Specifiers {
    pub ty: Type,
    pub is_typedef: bool,
    pub is_static: bool,
    pub is_extern: bool,
    /// The token of `kernel`.
    pub kernel_keyword: Option<usize>,
    pub attributes: Attributes,
    /// The token of the typedef name or tag, and the keyword before a tag.
    pub name: Option<(usize, &'static str)>,
}

/// The keywords that make up an arithmetic type.
#[derive(Default)]
struct Words {
    base: Option<Symbol>,
    longs: u32,
    is_short: bool,
    is_unsigned: bool,
    any: bool,
}

impl Words {
    fn shape(&self) -> Shape {
        use ScalarType::*;
        let by_sign = |signed, unsigned| Shape::Number(if self.is_unsigned { unsigned } else { signed }, 1);
        match (self.base, self.longs) {
            (Some(sym::VOID), _) => Shape::Void,
            (Some(sym::FLOAT), _) => Shape::Number(Float, 1),
            (Some(sym::DOUBLE), 0) => Shape::Number(Double, 1),
            (Some(sym::CHAR), _) => by_sign(Char, UChar),
            (Some(sym::DOUBLE), _) | (_, 2..) => Shape::Arithmetic,
            (_, 1) => by_sign(Long, ULong),
            _ if self.is_short => by_sign(Short, UShort),
            _ => by_sign(Int, UInt),
        }
    }
}

impl Parser {
    /// Consumes one type qualifier, if there is one.
    pub(super) fn qualifier(&mut self, ty: &mut Type) -> bool {
        match self.token.symbol {
            sym::CONST | sym::GNU_CONST => ty.is_const = true,
            sym::GLOBAL | sym::GLOBAL_LONG => ty.space = Space::Global,
            sym::LOCAL | sym::LOCAL_LONG => ty.space = Space::Local,
            sym::CONSTANT | sym::CONSTANT_LONG => ty.space = Space::Constant,
            sym::RESTRICT | sym::GNU_RESTRICT | sym::GNU_RESTRICT_SHORT => self.marks[self.at] = Mark::Restrict,
            sym::VOLATILE | sym::GNU_VOLATILE => ty.is_volatile = true,
            sym::PRIVATE | sym::PRIVATE_LONG | sym::GENERIC | sym::GENERIC_LONG => {}
            _ => return false,
        }
        self.advance();
        true
    }

    pub(super) fn specifiers(&mut self) -> Parsed<Specifiers> {
        let mut found = Specifiers {
            ty: Type::INT,
            is_typedef: false,
            is_static: false,
            is_extern: false,
            kernel_keyword: None,
            attributes: Attributes::default(),
            name: None,
        };
        let (mut words, mut named, mut access) = (Words::default(), None::<Type>, None);
        let mut is_pipe = false;
        let start = self.at;
        while self.token.kind == Kind::Identifier || (self.sees_attributes() && named.is_none() && !words.any) {
            if self.qualifier(&mut found.ty) {
                continue;
            }
            let word = self.token.symbol;
            match word {
                sym::TYPEDEF => found.is_typedef = true,
                sym::STATIC => found.is_static = true,
                sym::EXTERN => found.is_extern = true,
                sym::AUTO | sym::REGISTER | sym::INLINE | sym::GNU_INLINE | sym::GNU_INLINE_SHORT | sym::EXTENSION => {}
                sym::KERNEL | sym::KERNEL_LONG => {
                    found.kernel_keyword = Some(self.at);
                    self.marks[self.at] = Mark::KernelKeyword;
                }
                sym::KERNEL_EXEC | sym::KERNEL_EXEC_LONG => {
                    // The standard's macro for `kernel` with two hints.
                    found.kernel_keyword = Some(self.at);
                    let keyword = self.advance();
                    self.skip_group(sym::LPAREN, sym::RPAREN)?;
                    self.marks[keyword..self.at].fill(Mark::Dropped);
                    self.marks[keyword] = Mark::KernelKeyword;
                    continue;
                }
                sym::READ_ONLY | sym::READ_ONLY_LONG => access = Some((self.at, ImageAccess::ReadOnly)),
                sym::WRITE_ONLY | sym::WRITE_ONLY_LONG => access = Some((self.at, ImageAccess::WriteOnly)),
                sym::READ_WRITE | sym::READ_WRITE_LONG => access = Some((self.at, ImageAccess::ReadWrite)),
                sym::ATTRIBUTE | sym::ATTRIBUTE_SHORT | sym::LBRACKET => {
                    self.attributes(&mut found.attributes)?;
                    continue;
                }
                sym::STRUCT | sym::UNION | sym::ENUM => {
                    named = Some(self.nested(|this| this.tagged_type(&mut found.name))?);
                    continue;
                }
                sym::TYPEOF | sym::TYPEOF_SHORT => {
                    self.advance();
                    named = Some(self.type_of_operand()?);
                    continue;
                }
                _ if word.is_specifier() => {
                    if named.is_some() {
                        return Err(self.unexpected("a name"));
                    }
                    words.any = true;
                    match word {
                        sym::LONG => words.longs += 1,
                        sym::SHORT => words.is_short = true,
                        sym::UNSIGNED => words.is_unsigned = true,
                        sym::SIGNED => {}
                        _ => words.base = Some(word),
                    }
                }
                _ if words.any || named.is_some() => break,
                _ if self.sees_pipe() => is_pipe = true,
                name => {
                    named = Some(match self.lookup(name) {
                        Binding::Typedef(ty, entity) => {
                            entity.inspect(|&entity| self.mention(entity, self.at));
                            ty
                        }
                        Binding::Undeclared(_)
                            if self.peek().kind == Kind::Identifier || self.peek().symbol == sym::STAR =>
                        {
                            Type::UNKNOWN
                        }
                        _ => break,
                    });
                    found.name = Some((self.at, ""));
                }
            }
            self.advance();
        }
        if self.at == start {
            return Err(self.unexpected("a declaration"));
        }
        let base = named.unwrap_or(Type::of(words.shape()));
        let space = if found.ty.space == Space::Private { base.space } else { found.ty.space };
        found.ty = base.qualified_as(Type { space, ..found.ty });
        if let (Shape::Image(image), Some((at, _))) = (base.shape, found.name) {
            found.ty.shape = Shape::Image(self.mark_image(image, at, access));
        }
        if is_pipe {
            self.obstruct(USES_PIPES);
            // The driver describes it as a global pointer.
            found.ty = self.types.pointer_to(Type { space: Space::Global, ..Type::of(Shape::Void) });
        }
        Ok(found)
    }

    /// `pipe` is a keyword only from OpenCL C 2.0 on.
    fn sees_pipe(&mut self) -> bool {
        self.tokens.text(self.token) == "pipe"
            && matches!(self.lookup(self.token.symbol), Binding::Undeclared(_))
            && self.starts_type(self.peek())
    }

    fn mark_image(&mut self, image: ImageType, at: usize, access: Option<(usize, ImageAccess)>) -> ImageType {
        if special_image(self.tokens.text(self.tokens.list[at])).is_some() {
            self.obstruct(USES_SPECIAL_IMAGES);
        }
        let qualified = ImageType { access: access.map_or(image.access, |(_, access)| access), ..image };
        if let Some((qualifier, _)) = access {
            self.marks[qualifier] = Mark::Dropped;
        }
        if self.marks[at] == Mark::Plain || qualified != image {
            self.marks[at] = Mark::ImageType(qualified);
        }
        qualified
    }

    /// A type with no declared name, as in a cast.
    pub(crate) fn type_name(&mut self) -> Parsed<Type> {
        let specifiers = self.specifiers()?;
        Ok(self.declarator(&specifiers)?.ty)
    }

    fn tagged_type(&mut self, name: &mut Option<(usize, &'static str)>) -> Parsed<Type> {
        let keyword = self.token.symbol;
        self.advance();
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let fresh = |this: &mut Self| match keyword {
            sym::ENUM => Type::of(Shape::Enum),
            _ => {
                this.types.records.push(Record::default());
                Type::of(Shape::Record(this.types.records.len() - 1))
            }
        };
        let ty = if self.token.kind == Kind::Identifier {
            let at = self.advance();
            *name = Some((
                at,
                match keyword {
                    sym::ENUM => "enum ",
                    sym::UNION => "union ",
                    _ => "struct ",
                },
            ));
            let declares = self.sees(sym::LBRACE) || self.sees(sym::SEMICOLON);
            match self.scopes.tag(self.name_at(at)).filter(|tag| !declares || tag.scope == self.scopes.depth()) {
                Some(tag) if declares => {
                    self.redeclare(tag.entity, at);
                    tag.ty
                }
                Some(tag) => {
                    self.mention(tag.entity, at);
                    tag.ty
                }
                None => {
                    let tag = Tag { ty: fresh(self), entity: self.declare(at), scope: self.scopes.depth() };
                    self.scopes.bind_tag(self.name_at(at), tag);
                    tag.ty
                }
            }
        } else {
            fresh(self)
        };
        let packing = self.pragmas.packing.current;
        if !self.eat(sym::LBRACE) {
            return Ok(ty);
        }
        let Shape::Record(record) = ty.shape else {
            let fits_int = self.enumerators()?;
            self.attributes(&mut attributes)?;
            let ty = if fits_int && !attributes.is_packed { ty } else { Type::ARITHMETIC };
            if let Some((name, tag)) =
                name.map(|(at, _)| self.name_at(at)).and_then(|name| Some((name, self.scopes.tag(name)?)))
            {
                self.scopes.bind_tag(name, Tag { ty, ..tag });
            }
            return Ok(ty);
        };
        let fields = self.fields()?;
        self.attributes(&mut attributes)?;
        let is_union = keyword == sym::UNION;
        let placed = packing
            .filter(|_| !attributes.hides_layout)
            .and_then(|most| self.types.record_layout(&fields, is_union, attributes.is_packed, attributes.align, most));
        let mut named = Vec::with_capacity(fields.len());
        for field in &fields {
            match (field.name, field.ty.shape) {
                (Some(name), _) => named.push((name, field.ty)),
                // A member that is left out has an unknown type, which is safe.
                (None, Shape::Record(inner)) => named.extend(self.types.records[inner].fields.iter().take(256)),
                _ => {}
            }
        }
        named.sort_by_key(|(name, _)| name.index());
        let holds_address = fields.iter().any(|field| self.types.holds_address(field.ty));
        let holds_array = fields.iter().any(|field| self.types.holds_array(field.ty));
        let (layout, offsets) = placed.unzip();
        let members = fields.into_iter().zip(offsets.unwrap_or_default()).collect();
        self.types.records[record] = Record { fields: named, layout, members, is_union, holds_array, holds_address };
        Ok(ty)
    }

    fn fields(&mut self) -> Parsed<Vec<Field>> {
        let mut fields = Vec::new();
        while !self.eat(sym::RBRACE) {
            if self.eat(sym::SEMICOLON) {
                continue;
            }
            let specifiers = self.specifiers()?;
            loop {
                let declarator = self.declarator(&specifiers)?;
                let mut ty = declarator.ty;
                if self.eat(sym::COLON) {
                    self.conditional()?;
                    ty = Type::ARITHMETIC;
                }
                let Attributes { is_packed, align, .. } = declarator.attributes;
                // `struct tag {...};` inside a struct declares a tag, not a member.
                if declarator.name.is_some() || specifiers.name.is_none() {
                    fields.push(Field { name: declarator.name.map(|at| self.name_at(at)), ty, is_packed, align });
                }
                if !self.eat(sym::COMMA) {
                    break;
                }
            }
            if !self.sees(sym::RBRACE) {
                self.expect(sym::SEMICOLON)?;
            }
        }
        Ok(fields)
    }

    /// False if a value is known to need more than 32 bits.
    fn enumerators(&mut self) -> Parsed<bool> {
        let (mut value, mut fits_int) = (Some(Constant::int(0)), true);
        while !self.sees(sym::RBRACE) {
            let at = self.expect_name()?;
            self.attributes(&mut Attributes::default())?;
            if self.eat(sym::ASSIGN) {
                value = self.conditional()?.value;
            }
            fits_int &= value.is_none_or(|value| value.as_int().is_some() || u32::try_from(value.value).is_ok());
            // The type of a larger one is the compiler's choice.
            value = value.and_then(Constant::as_int).map(Constant::int);
            let entity = Some(self.declare(at));
            self.scopes.bind(
                self.name_at(at),
                Binding::Variable(Variable {
                    entity,
                    value,
                    ..Variable::new(if value.is_some() { Type::INT } else { Type::ARITHMETIC })
                }),
            );
            value = value.and_then(|value| value.as_int()?.checked_add(1)).map(Constant::int);
            if !self.eat(sym::COMMA) {
                break;
            }
        }
        self.expect(sym::RBRACE)?;
        Ok(fits_int)
    }
}
