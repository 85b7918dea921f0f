//! Writes out the part of a source that some kernels need, renamed and with virtual ids.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::edits::Splices;
use super::images::{Wants, handle_name};
use crate::source::{EntityId, Item, Kind, Mark, Token, Unit, Uses, sym};

pub(super) fn entity_name(unit: &Unit, source: usize, id: EntityId) -> String {
    let entity = &unit.entities[id.index()];
    let name = unit.tokens.symbols.text(entity.name);
    match (entity.keeps_name, entity.is_nested) {
        (true, _) => name.to_owned(),
        (_, true) => format!("uk{source}_{}_{name}", id.index()),
        _ => format!("uk{source}_{name}"),
    }
}

/// What a call to a function with these uses passes before the user's arguments, and how it declares that.
pub(super) fn hidden_arguments(uses: Uses) -> (Vec<&'static str>, Vec<&'static str>) {
    let item = uses.needs_item().then_some(("uk_self", "UK_SELF"));
    item.into_iter().chain(uses.contains(Uses::IMAGES).then_some(("UK_IMAGES", "UK_IMAGE_SLOTS"))).unzip()
}

pub(super) fn rewrite(
    unit: &Unit,
    source: usize,
    kernels: impl IntoIterator<Item = EntityId>,
    wants: &mut Wants,
) -> String {
    write(unit, source, None, &unit.items_needed_by(kernels), wants)
}

/// The functions of one kernel once more, as the source of this `number`, and all with the virtual work-item. They share
/// the types and the constants of the text that [`rewrite`] gives, which must come first.
pub(super) fn edited_copy(
    unit: &Unit,
    [source, number]: [usize; 2],
    kernel: EntityId,
    splices: &Splices,
    wants: &mut Wants,
) -> String {
    let (mut items, mut functions) = (unit.items_needed_by([kernel]), FxHashSet::default());
    items.retain(|&item| {
        let declared = |mark: &Mark| if let Mark::Parameters(function) = *mark { Some(function) } else { None };
        let mut own = unit.marks[unit.items[item].tokens.clone()].iter().filter_map(declared).peekable();
        let has_any = own.peek().is_some();
        functions.extend(own);
        has_any
    });
    write(unit, source, Some(&Edited { number, functions, splices }), &items, wants)
}

struct Edited<'a> {
    number: usize,
    functions: FxHashSet<EntityId>,
    splices: &'a Splices,
}

fn write(unit: &Unit, source: usize, copy: Option<&Edited<'_>>, items: &[usize], wants: &mut Wants) -> String {
    let mut writer =
        Writer { unit, source, copy, wants, text: String::new(), depth: 0, last: None, pending_break: false };
    let mut pragmas = unit.lasting_pragmas.iter().copied().peekable();
    let mut end = 0;
    for item in items.iter().map(|&item| &unit.items[item]) {
        while let Some(pragma) = pragmas.next_if(|&pragma| pragma < item.tokens.end) {
            if pragma < item.tokens.start {
                writer.tokens(pragma..pragma + 1);
            }
        }
        writer.item(item);
        end = item.tokens.end;
    }
    writer.text.push_str(&unit.closing_pragmas(end).join("\n"));
    with_warnings_silenced(unit, writer.text.trim())
}

/// A warning may be an error unless it is silenced. Where the user's pragma stood does not matter, since the
/// driver has accepted the source, so it covers all of this text and no other.
fn with_warnings_silenced(unit: &Unit, text: &str) -> String {
    if unit.tokens.silenced_warnings.is_empty() {
        return text.to_owned();
    }
    let mut seen = FxHashSet::default();
    let mut silenced = String::from("#pragma clang diagnostic push\n");
    for &warning in unit.tokens.silenced_warnings.iter().filter(|&&warning| seen.insert(warning)) {
        let _ = writeln!(silenced, "#pragma clang diagnostic ignored {}", unit.tokens.symbols.text(warning));
    }
    format!("{silenced}{text}\n#pragma clang diagnostic pop")
}

/// Every kernel that has no obstacle, as the first source of an uber-kernel.
#[cfg(any(test, feature = "internals"))]
pub(crate) fn rewrite_all(unit: &Unit) -> String {
    let kernels = unit.kernels.iter().filter(|kernel| kernel.obstacle.is_none()).filter_map(|kernel| kernel.entity);
    rewrite(unit, 0, kernels, &mut Wants::default())
}

struct Writer<'a> {
    unit: &'a Unit,
    source: usize,
    copy: Option<&'a Edited<'a>>,
    wants: &'a mut Wants,
    text: String,
    depth: usize,
    /// The token last written on this line.
    last: Option<Token>,
    /// A token that started a line was dropped.
    pending_break: bool,
}

impl Writer<'_> {
    fn item(&mut self, item: &Item) {
        for pieces in if self.copy.is_none() { &item.hoisted[..] } else { &[] } {
            self.end_line();
            pieces.iter().for_each(|piece| self.tokens(piece.clone()));
            self.text.push(';');
        }
        self.end_line();
        let mut start = item.tokens.start;
        for hole in &item.holes {
            self.tokens(start..hole.start.max(start));
            start = hole.end.max(start);
        }
        self.tokens(start..item.tokens.end);
        self.end_line();
        self.text.push('\n');
    }

    fn end_line(&mut self) {
        if self.last.take().is_some() {
            self.text.push('\n');
        }
    }

    /// Keeps the user's line breaks and spaces, and adds a space where two tokens would run together.
    fn space_before(&mut self, token: Token) {
        if std::mem::take(&mut self.pending_break) || token.has(Token::STARTS_LINE) || token.kind == Kind::Pragma {
            self.end_line();
        }
        let stands_alone = |token: Token| {
            matches!(
                token.symbol,
                sym::LBRACE
                    | sym::RBRACE
                    | sym::LPAREN
                    | sym::RPAREN
                    | sym::LBRACKET
                    | sym::RBRACKET
                    | sym::COMMA
                    | sym::SEMICOLON
            )
        };
        let may_merge = |last: Token| {
            let are_alike = (last.kind == Kind::Punctuator) == (token.kind == Kind::Punctuator);
            (are_alike || last.kind == Kind::Number || (last.symbol == sym::DOT && token.kind == Kind::Number))
                // The two halves of the `::` in an attribute's name.
                && (last.symbol, token.symbol) != (sym::COLON, sym::COLON)
                && !stands_alone(last)
                && !stands_alone(token)
        };
        match self.last.replace(token) {
            None => self.text.extend(std::iter::repeat_n("    ", self.depth.min(16))),
            Some(last) if (token.has(Token::SPACE_BEFORE) || may_merge(last)) && !self.text.ends_with(' ') => {
                self.text.push(' ')
            }
            Some(_) => {}
        }
    }

    fn name(&mut self, name: &str) {
        let after_prefix = name.strip_prefix("uk").or_else(|| name.strip_prefix("UK"));
        if after_prefix.is_some_and(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('_')) {
            self.text.push_str("uk_user_");
        }
        self.text.push_str(name);
    }

    fn tokens(&mut self, range: Range<usize>) {
        let unit = self.unit;
        let mut declared_locals = Vec::new();
        let mut skipped = None;
        for at in range {
            let (token, mark) = (unit.tokens.list[at], unit.marks[at]);
            if mark == Mark::Dropped || skipped == Some(at) {
                self.pending_break |= token.has(Token::STARTS_LINE);
                continue;
            }
            if let Mark::LocalEnd(local) = mark {
                let local = &unit.locals[local as usize];
                let _ = write!(self.text, " = UK_POOL({})", local.offset);
                declared_locals.push(local);
            }
            self.depth = self.depth.saturating_sub(usize::from(token.symbol == sym::RBRACE));
            self.space_before(token);
            self.depth += usize::from(token.symbol == sym::LBRACE);
            let splice = self.copy.and_then(|copy| copy.splices.get(&at));
            if let Some(splice) = splice {
                self.text.push_str(&splice.before);
                if let Some(call) = &splice.call {
                    self.text.push_str(call);
                    skipped = Some(at + 1);
                    continue;
                }
                if let Some(between) = splice.between {
                    self.spell(token, mark);
                    self.text.push_str(between);
                }
            }
            match mark {
                Mark::Parameters(function) | Mark::Arguments(function) => {
                    let forced = if self.copy.is_some() { Uses::WORK_ITEM } else { Uses::empty() };
                    let (arguments, parameters) = hidden_arguments(unit.entities[function.index()].uses | forced);
                    let hidden = if mark == Mark::Arguments(function) { arguments } else { parameters };
                    let is_void =
                        unit.tokens.list[at + 1].symbol == sym::VOID && unit.tokens.list[at + 2].symbol == sym::RPAREN;
                    skipped = (is_void && !hidden.is_empty()).then_some(at + 1);
                    self.open_list(&hidden, at + usize::from(is_void));
                }
                Mark::WorkItemArguments => self.open_list(&["uk_self"], at),
                Mark::ImageArguments => self.open_list(&["UK_IMAGES"], at),
                _ => self.spell(token, mark),
            }
            self.text.push_str(splice.map_or("", |splice| &splice.after));
            if token.symbol == sym::SEMICOLON {
                for local in declared_locals.drain(..) {
                    self.text.push_str(" UK_CHECK_SIZE(*");
                    self.name(unit.tokens.symbols.text(local.name));
                    let _ = write!(self.text, ", {});", local.bytes);
                }
            } else if token.kind == Kind::Pragma {
                self.end_line();
            }
        }
    }

    /// Writes `(` and what goes before the user's own list, which starts after the token `at`.
    fn open_list(&mut self, hidden: &[&str], at: usize) {
        let has_more = !hidden.is_empty() && self.unit.tokens.list[at + 1].symbol != sym::RPAREN;
        let _ = write!(self.text, "({}{}", hidden.join(", "), if has_more { ", " } else { "" });
    }

    fn spell(&mut self, token: Token, mark: Mark) {
        let text = self.unit.tokens.text(token);
        match mark {
            Mark::Name(entity) => {
                let copy = self.copy.filter(|copy| copy.functions.contains(&entity));
                self.text.push_str(&entity_name(self.unit, copy.map_or(self.source, |copy| copy.number), entity));
            }
            Mark::KernelKeyword => self.text.push_str("UK_BODY"),
            Mark::Restrict => self.text.push_str("UK_RESTRICT"),
            Mark::Folded(i32::MIN) => self.text.push_str("(-2147483647 - 1)"),
            Mark::Folded(value) => drop(write!(self.text, "({value})")),
            Mark::Builtin => {
                if text.contains("image") {
                    self.wants.image_functions.insert(text.to_owned());
                }
                let _ = write!(self.text, "uk_{text}");
            }
            Mark::ImageType(image) => {
                self.wants.image_types.insert(image);
                self.text.push_str(&handle_name(image));
            }
            Mark::Local => {
                self.text.push_str("(*");
                self.name(text);
                self.text.push(')');
            }
            _ => self.name(text),
        }
    }
}
