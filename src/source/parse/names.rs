//! Declaring names, and noting where they are mentioned.

use super::parser::Parser;
use super::scope::{Binding, Facts};
use crate::source::builtins::{Uses, builtin};
use crate::source::entity::EntityId;
use crate::source::lex::token::{Kind, Symbol, Token};
use crate::source::unit::{Entity, Mark};

impl Parser {
    #[inline]
    pub(super) fn lookup(&mut self, name: Symbol) -> Binding {
        let binding = &mut self.scopes.names[name.index()];
        if matches!(binding, Binding::Unseen) {
            let text = self.tokens.symbols.text(name);
            *binding = self
                .types
                .builtin(text)
                .map_or_else(|| Binding::Undeclared(builtin(text)), |ty| Binding::Typedef(ty, None));
        }
        *binding
    }

    pub(super) fn starts_type(&mut self, token: Token) -> bool {
        token.kind == Kind::Identifier
            && (token.symbol.is_specifier() || matches!(self.lookup(token.symbol), Binding::Typedef(..)))
    }

    pub(super) fn name_at(&self, at: usize) -> Symbol {
        self.tokens.list[at].symbol
    }

    /// A new entity for the name at `at`, in the current scope.
    pub(super) fn declare(&mut self, at: usize) -> EntityId {
        let entity = self.new_entity(at, self.scopes.depth() > 0);
        self.redeclare(entity, at);
        entity
    }

    /// The entity of a name with linkage, which may have been declared before.
    pub(super) fn declare_linked(&mut self, at: usize) -> EntityId {
        let name = self.name_at(at);
        let entity = self.scopes.linked.get(&name).copied().unwrap_or_else(|| self.new_entity(at, false));
        self.scopes.linked.insert(name, entity);
        self.redeclare(entity, at);
        entity
    }

    pub(super) fn redeclare(&mut self, entity: EntityId, at: usize) {
        self.mention(entity, at);
        if self.scopes.depth() == 0 {
            self.open.declares.push(entity);
        }
    }

    fn new_entity(&mut self, at: usize, is_nested: bool) -> EntityId {
        self.entities.push(Entity {
            name: self.name_at(at),
            is_nested,
            keeps_name: false,
            uses: Uses::empty(),
            items: Vec::new(),
        });
        self.facts.push(Facts::default());
        EntityId(self.entities.len() as u32 - 1)
    }

    pub(super) fn mention(&mut self, entity: EntityId, at: usize) {
        self.marks[at] = Mark::Name(entity);
        self.open.item.mentions.push(entity);
        if self.entities[entity.index()].is_nested && !self.facts[entity.index()].is_hoisted {
            self.depend_on_block(Some(entity));
        }
    }

    /// Notes that the declaration being read leans on this entity of the function, or on a variable.
    pub(super) fn depend_on_block(&mut self, entity: Option<EntityId>) {
        if let Some(body) = &mut self.body {
            body.oldest_dependency = body.oldest_dependency.min(entity);
        }
    }
}
