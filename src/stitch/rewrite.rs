//! Writes out the part of a source that some kernels need, renamed and with virtual ids.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashSet;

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
    let mut writer = Writer { unit, source, wants, text: String::new(), depth: 0, last: None, pending_break: false };
    let mut pragmas = unit.lasting_pragmas.iter().copied().peekable();
    let mut end = 0;
    for item in unit.items_needed_by(kernels).into_iter().map(|item| &unit.items[item]) {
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
        for pieces in &item.hoisted {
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
        let mut skipped_void = None;
        for at in range {
            let (token, mark) = (unit.tokens.list[at], unit.marks[at]);
            if mark == Mark::Dropped || skipped_void == Some(at) {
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
            match mark {
                Mark::Parameters(function) | Mark::Arguments(function) => {
                    let (arguments, parameters) = hidden_arguments(unit.entities[function.index()].uses);
                    let hidden = if mark == Mark::Arguments(function) { arguments } else { parameters };
                    let is_void =
                        unit.tokens.list[at + 1].symbol == sym::VOID && unit.tokens.list[at + 2].symbol == sym::RPAREN;
                    skipped_void = (is_void && !hidden.is_empty()).then_some(at + 1);
                    self.open_list(&hidden, at + usize::from(is_void));
                }
                Mark::WorkItemArguments => self.open_list(&["uk_self"], at),
                Mark::ImageArguments => self.open_list(&["UK_IMAGES"], at),
                _ => self.spell(token, mark),
            }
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
            Mark::Name(entity) => self.text.push_str(&entity_name(self.unit, self.source, entity)),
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
