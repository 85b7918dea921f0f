//! From what the parser gathered to the facts of each kernel.

use std::cell::OnceCell;
use std::sync::Arc;

use super::parser::Parser;
use super::records::{Parameter, Signature};
use super::scope::Formal;
use crate::source::builtins::Uses;
use crate::source::entity::EntityId;
use crate::source::indexing::analyse;
use crate::source::kernel::{KernelInfo, Param, ParamKind, Space, ValueType};
use crate::source::lex::token::sym;
use crate::source::stack::estimate::{Stack, stacks};
use crate::source::stack::frame::Frame;
use crate::source::sync;
use crate::source::typing::scalar::ScalarType;
use crate::source::typing::structs::Structs;
use crate::source::typing::types::Shape;
use crate::source::unit::{Mark, Unit};

impl Parser {
    pub(super) fn into_unit(mut self) -> Unit {
        self.settle_functions();
        self.spread_uses();
        let shared_end = self.place_called_locals();
        let signatures = std::mem::take(&mut self.signatures);
        let mut seen = vec![usize::MAX; self.entities.len() + self.items.len()];
        let structs = OnceCell::new();
        let mut kernels: Vec<KernelInfo> = signatures
            .iter()
            .enumerate()
            .map(|(index, signature)| self.kernel(signature, shared_end, &structs, (&mut seen, index)))
            .collect();
        let stacks = self.stacks();
        // Kernels that each inline the same helpers must not cost more than the text does.
        let mut budget = (1 << 20) + 8 * self.tokens.list.len();
        // It goes through each loop several times.
        let mut sync_budget = 8 * budget;
        for (kernel, signature) in kernels.iter_mut().zip(&signatures) {
            let source = (&self.tree, &self.tokens);
            let findings = sync::analyse(source, (signature.entity, kernel.uses), &mut sync_budget);
            kernel.uses |= findings.uses();
            let waits = findings.waiting_loop.zip(Some("a loop may wait for another work-group to write memory"));
            let races = findings
                .racing_fold
                .zip(Some("a reduction has neither barriers nor `volatile`, so each build may give another result"));
            if let Some((at, why)) = waits.or(races) {
                kernel.obstacle.get_or_insert(format!("{why} ({})", self.tokens.place(self.tokens.list[at as usize])));
            }
            kernel.private_bytes = stacks[signature.entity.index()].bytes(kernel.uses);
            let (own, pointer_bytes) = ((signature.entity, &kernel.params[..]), self.types.pointer_bytes);
            kernel.indexing = Arc::new(analyse(source, own, &findings.divergence, pointer_bytes, &mut budget));
        }
        let Self { tokens, marks, entities, items, locals, pragmas, .. } = self;
        Unit { tokens, marks, entities, items, locals, lasting_pragmas: pragmas.lasting, kernels }
    }

    fn stacks(&self) -> Vec<Stack> {
        let functions = self.facts.iter().map(|facts| facts.function.as_ref());
        let frames: Vec<&[Frame]> = functions.map(|function| function.map_or(&[][..], |own| &own.frames)).collect();
        stacks(&self.entities, &frames)
    }

    fn settle_functions(&mut self) {
        for (entity, facts) in self.entities.iter_mut().zip(&mut self.facts) {
            let Some(function) = &facts.function else { continue };
            entity.keeps_name = function.builtin.is_some() && !function.is_kernel();
            if function.forbids_inlining {
                // The keyword would become `always_inline`, which contradicts the user's attribute.
                function.kernel_keywords.iter().for_each(|&keyword| self.marks[keyword] = Mark::Dropped);
            }
            if !function.is_defined {
                for formal in &function.parameters {
                    self.flow.lose(Some(formal.node));
                    self.usage.name(Some(formal.id));
                }
                if function.is_called && function.builtin.is_none() {
                    facts.obstacle = Some(format!(
                        "it calls `{}`, which the source does not define",
                        self.tokens.symbols.text(entity.name)
                    ));
                }
            }
        }
        self.flow.settle();
        self.usage.settle();
        for (entity, facts) in self.entities.iter_mut().zip(&mut self.facts) {
            if facts.memory.is_some_and(|memory| self.flow.is_written(memory)) {
                entity.uses |= Uses::PROGRAM_STATE;
                facts.obstacle = Some(format!(
                    "it uses `{}`, a program-scope variable that is written",
                    self.tokens.symbols.text(entity.name)
                ));
            }
        }
    }

    /// The entities that an item names. Prototypes that share a line name nothing.
    fn mentions(&self, item: usize) -> impl Iterator<Item = EntityId> {
        let item = &self.items[item];
        let is_definition = self.tokens.list[item.tokens.end - 1].symbol == sym::RBRACE;
        item.mentions.iter().copied().filter(move |other| is_definition || self.facts[other.index()].function.is_none())
    }

    /// Gives each entity the uses of all that it names. The way is through items, since one may declare thousands.
    fn spread_uses(&mut self) {
        let mut named_by = vec![Vec::new(); self.entities.len()];
        let mut declared = vec![Vec::new(); self.items.len()];
        for item in 0..self.items.len() {
            self.mentions(item).for_each(|entity| named_by[entity.index()].push(item));
        }
        for (index, entity) in self.entities.iter().enumerate() {
            entity.items.iter().for_each(|&item| declared[item as usize].push(index));
        }
        let mut item_uses = vec![Uses::empty(); self.items.len()];
        let mut changed: Vec<usize> =
            (0..self.entities.len()).filter(|&entity| !self.entities[entity].uses.is_empty()).collect();
        while let Some(used) = changed.pop() {
            let uses = self.entities[used].uses;
            for &item in &named_by[used] {
                if !item_uses[item].contains(uses) {
                    item_uses[item] |= uses;
                    for &user in &declared[item] {
                        self.entities[user].uses |= uses;
                        changed.push(user);
                    }
                }
            }
        }
        for (entity, facts) in self.entities.iter().zip(&mut self.facts) {
            if entity.keeps_name && (entity.uses.needs_item() || entity.uses.contains(Uses::IMAGES)) {
                facts.obstacle = Some(format!(
                    "its `{}` overloads a built-in function and needs ids",
                    self.tokens.symbols.text(entity.name)
                ));
            }
        }
    }

    /// Kernels that other kernels call may be live together, so their locals lie side by side.
    fn place_called_locals(&mut self) -> u64 {
        let called =
            self.facts.iter().filter_map(|facts| facts.function.as_ref()).filter(|function| function.is_called);
        let locals: Vec<_> = called.flat_map(|function| function.locals.iter().copied()).collect();
        self.place_locals(&locals, 0)
    }

    fn place_locals(&mut self, locals: &[(usize, u64)], start: u64) -> u64 {
        locals.iter().fold(start, |end, &(index, align)| {
            self.locals[index].offset = end.next_multiple_of(align);
            self.locals[index].offset + self.locals[index].bytes
        })
    }

    fn kernel(
        &mut self,
        signature: &Signature,
        shared_end: u64,
        structs: &OnceCell<Structs>,
        (seen, stamp): (&mut [usize], usize),
    ) -> KernelInfo {
        let entity = &self.entities[signature.entity.index()];
        let mut kernel = KernelInfo {
            name: self.tokens.symbols.text(entity.name).to_owned(),
            params: signature
                .parameters
                .iter()
                .enumerate()
                .map(|(index, (parameter, formal))| self.param(index, parameter, *formal, structs))
                .collect(),
            uses: entity.uses,
            obstacle: None,
            fetched: Vec::new(),
            entity: Some(signature.entity),
            local_bytes: 0,
            private_bytes: 0,
            constant_bytes: 0,
            indexing: Arc::default(),
        };
        let mut own_locals = Vec::new();
        let mut stack = vec![signature.entity];
        seen[signature.entity.index()] = stamp;
        while let Some(entity) = stack.pop() {
            let facts = &self.facts[entity.index()];
            kernel.obstacle = kernel.obstacle.or_else(|| facts.obstacle.clone());
            kernel.constant_bytes += facts.constant_bytes;
            match &facts.function {
                Some(function) if function.is_called && !function.locals.is_empty() => kernel.local_bytes = shared_end,
                Some(function) if entity == signature.entity => own_locals.clone_from(&function.locals),
                _ => {}
            }
            let mut is_new = |index: usize| std::mem::replace(&mut seen[index], stamp) != stamp;
            for &item in &self.entities[entity.index()].items {
                if is_new(self.entities.len() + item as usize) {
                    stack.extend(self.mentions(item as usize).filter(|other| is_new(other.index())));
                }
            }
        }
        kernel.local_bytes = self.place_locals(&own_locals, kernel.local_bytes);
        if signature.parameters.iter().any(|(own, _)| !own.ty.is_pointer() && self.types.holds_address(own.ty)) {
            kernel.uses |= Uses::ANY_ADDRESS;
        }
        for param in &kernel.params {
            match param.kind {
                ParamKind::Pointer { space: Space::Local, .. } => kernel.uses |= Uses::LOCAL_PARAMETERS,
                ParamKind::Image(_) => kernel.uses |= Uses::IMAGES,
                ParamKind::Value(ValueType::Bytes(size)) if size.is_none() || param.spelling.0.is_empty() => {
                    kernel.obstacle.get_or_insert_with(|| {
                        format!("the layout of its parameter `{}` could not be worked out", param.name)
                    });
                }
                _ => {}
            }
        }
        kernel
    }

    fn param(&self, index: usize, parameter: &Parameter, formal: Formal, structs: &OnceCell<Structs>) -> Param {
        let number = |shape| match shape {
            Shape::Number(scalar, lanes) => Some((scalar, lanes)),
            Shape::Bool => Some((ScalarType::Char, 1)),
            Shape::Enum => Some((ScalarType::Int, 1)),
            _ => None,
        };
        let kind = match (parameter.ty.shape, self.types.target(parameter.ty)) {
            (_, Some(target)) => ParamKind::Pointer {
                space: if target.space == Space::Private { Space::Global } else { target.space },
                element: number(self.types.innermost(target).shape),
                is_written: target.space != Space::Constant && self.flow.is_written(formal.node),
            },
            (Shape::Number(scalar, lanes), _) => ParamKind::Value(ValueType::Number(scalar, lanes)),
            (Shape::Enum, _) => ParamKind::Value(ValueType::Number(ScalarType::Int, 1)),
            (Shape::Image(image), _) => ParamKind::Image(image),
            (Shape::Sampler, _) => ParamKind::Sampler,
            _ => ParamKind::Value(ValueType::Bytes(
                self.types.layout(parameter.ty).and_then(|layout| layout.size.try_into().ok()),
            )),
        };
        let spelling = match (kind, parameter.type_name.map(|(at, keyword)| (self.marks[at], keyword))) {
            (ParamKind::Value(value @ ValueType::Number(..)), _) => (value.to_string(), None),
            (ParamKind::Value(_), Some((Mark::Name(entity), keyword))) => (format!("{keyword} "), Some(entity)),
            _ => (String::new(), None),
        };
        let name =
            parameter.name.map_or_else(|| format!("#{index}"), |at| self.tokens.text(self.tokens.list[at]).to_owned());
        let layout = match self.types.target(parameter.ty).unwrap_or(parameter.ty).shape {
            Shape::Record(record) if self.types.records[record].layout.is_some() => {
                Some(structs.get_or_init(|| Structs::new(&self.types, &self.tokens)).get(record))
            }
            _ => None,
        };
        Param {
            name,
            kind,
            is_used: self.usage.is_used(formal.id),
            writes: self.flow.writes(formal.node),
            spelling,
            layout,
        }
    }
}
