//! Makes two buffers trade places in every task of a recording.

use super::changes::Stale;
use super::rebind::staleness;
use crate::engine::memory::View;
use crate::engine::record::recording::Recording;
use crate::engine::record::span_index::{Slot, SpanIndex};
use crate::engine::record::validate::binding::check_pointer;
use crate::engine::record::validate::builtin_rules::check_width;
use crate::error::{Mistake, Subject};
use crate::work::{Argument, Span, Touch};

impl Recording {
    pub fn swap(&mut self, a: View, b: View) -> Result<Stale, Mistake> {
        if (a.bytes, a.scalar) != (b.bytes, b.scalar) || a.overlaps(&b) {
            return Err(Mistake::SwapOfUnlike);
        }
        let can_trade = a.is_whole() && b.is_whole() && self.images().is_empty();
        let are_known = self.find(&a.memory).is_some() && self.find(&b.memory).is_some();
        let stale = if are_known { staleness(&a.memory, &b.memory) } else { Stale::Memory };
        let counts = self.objects.counts();
        let [a, b] = [a, b].map(|view| self.objects.span(&mut self.work, view, Touch::Read));
        if can_trade {
            // Dependencies stay as they are. So do the slots, within one arena or if each buffer takes over the other's.
            if stale == Stale::Nothing {
                let other = |own: Span, other: Span| (own.resource, self.memories()[other.resource].clone());
                let replacements = [other(a, b), other(b, a)];
                self.objects.replace(&mut self.work, &replacements);
            } else {
                self.objects.trade(&mut self.work, a.resource, b.resource);
            }
            return Ok(stale.max(Stale::Addresses));
        }
        let moves = self.moves(a, b).inspect_err(|_| self.objects.rewind(&mut self.work, counts))?;
        for (slot, argument) in moves {
            self.replace_argument(slot, argument);
        }
        for flag in self.work.control_mut().flags_mut() {
            if let Some((from, to)) = [(a, b), (b, a)].into_iter().find(|(from, _)| flag.overlaps(*from)) {
                (flag.resource, flag.start) = (to.resource, flag.start - from.start + to.start);
            }
        }
        Ok(Stale::Memory)
    }

    /// What each argument that lies in one of the spans becomes.
    fn moves(&mut self, a: Span, b: Span) -> Result<Vec<(Slot, Argument)>, Mistake> {
        let is_cut = |flag: Span, by: Span| flag.overlaps(by) && (flag.start < by.start || flag.end() > by.end());
        if self.work.control().flags().any(|flag| is_cut(flag, a) || is_cut(flag, b)) {
            return Err(Mistake::SwapCutsArgument);
        }
        let index = self.spans.get_or_insert_with(|| SpanIndex::new(&self.work));
        let mut moves = Vec::new();
        for (from, to, slots) in [(a, b, index.near(a)), (b, a, index.near(b))] {
            for (task, position) in slots {
                let mut argument = self.work.arguments_of(self.work.task(task))[position];
                let least_width = argument.fetched().map_or(1, |element| element.bytes);
                let is_image = matches!(argument, Argument::Image { .. });
                let Some(span) = argument.span_mut().filter(|span| span.overlaps(from)) else { continue };
                if is_image || span.start < from.start || span.end() > from.end() {
                    return Err(Mistake::SwapCutsArgument);
                }
                span.resource = to.resource;
                span.start = span.start - from.start + to.start;
                let param = &self.kernel(task).info().params[position];
                let width =
                    self.work.task(task).operation.elements().map_or(least_width, |elements| elements.width.into());
                check_pointer(param.kind, None, span.start)
                    .and_then(|()| check_width(span.start, span.bytes, width))
                    .map_err(|mistake| mistake.about(Subject::Parameter(self.label(task), param.name.clone())))?;
                moves.push(((task, position), argument));
            }
        }
        Ok(moves)
    }
}
