//! Conditions and loops, as marks between the tasks. A loop's tasks stand once, however often they run.

use std::ops::Range;

use super::argument::Span;
use super::ids::Id;
use super::tasks::Task;

/// Of conditions and loops within each other.
pub(crate) const MAX_DEPTH: usize = 32;

/// Loops are numbered in the order in which they open.
pub(crate) enum Loop {}

/// One integer on the device, which can end a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Flag {
    pub span: Span,
    pub stops_if_zero: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Mark {
    pub before: Id<Task>,
    pub kind: MarkKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MarkKind {
    /// Opens a block that is still being recorded.
    Unfinished,
    /// Opens a block that the flag can skip.
    When(Flag),
    /// Opens a loop, which takes its rounds in turn, again and again, until it has made the most.
    Loop {
        id: Id<Loop>,
        most: u32,
    },
    /// Ends a round. A loop has several where they differ.
    Round(Option<Flag>),
    End,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Control {
    /// In the order in which they were written.
    pub marks: Vec<Mark>,
    pub loops: usize,
}

impl Control {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    pub fn flags(&self) -> impl Iterator<Item = Span> {
        self.marks.iter().filter_map(|mark| match mark.kind {
            MarkKind::When(flag) | MarkKind::Round(Some(flag)) => Some(flag.span),
            _ => None,
        })
    }

    pub fn flags_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        self.marks.iter_mut().filter_map(|mark| match &mut mark.kind {
            MarkKind::When(flag) | MarkKind::Round(Some(flag)) => Some(&mut flag.span),
            _ => None,
        })
    }

    /// Whether no mark stands between two tasks, so that whenever one runs the other does.
    #[inline]
    pub fn are_in_one_stretch(&self, [a, b]: [Id<Task>; 2]) -> bool {
        let marks_before = |task| self.marks.partition_point(|mark| mark.before <= task);
        self.is_empty() || marks_before(a) == marks_before(b)
    }

    /// The tasks of each loop that is in no other.
    pub fn looping_tasks(&self) -> Vec<Range<Id<Task>>> {
        let (mut ranges, mut depth, mut open) = (Vec::new(), 0, None);
        for &Mark { before, kind } in &self.marks {
            match kind {
                MarkKind::Round(_) => {}
                MarkKind::End => {
                    depth -= 1;
                    ranges.extend(open.take_if(|(outside, _)| *outside == depth).map(|(_, first)| first..before));
                }
                _ => {
                    open = open.or(matches!(kind, MarkKind::Loop { .. }).then_some((depth, before)));
                    depth += 1;
                }
            }
        }
        ranges
    }

    /// Keeps what comes before this task. A loop that is cut through ends there.
    pub fn cut_at(&mut self, end: Id<Task>) {
        self.marks.retain(|mark| mark.before <= end);
        // Each block that is open, with the rounds that it has ended.
        let mut open: Vec<(usize, u32)> = Vec::new();
        for (position, mark) in self.marks.iter().enumerate() {
            match mark.kind {
                MarkKind::Round(_) => open.last_mut().into_iter().for_each(|(_, rounds)| *rounds += 1),
                MarkKind::End => drop(open.pop()),
                _ => open.push((position, 0)),
            }
        }
        for (position, rounds) in open.into_iter().rev() {
            if let MarkKind::Loop { most, .. } = &mut self.marks[position].kind {
                *most = (*most).min(rounds + 1);
                self.marks.push(Mark { before: end, kind: MarkKind::Round(None) });
            }
            self.marks.push(Mark { before: end, kind: MarkKind::End });
        }
    }
}
