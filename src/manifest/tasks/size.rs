//! Counts the tasks of a manifest before any is recorded.

use super::action::Action;
use super::rounds::{self, Size};
use crate::manifest::eval::{Loop, Scope};
use crate::manifest::syntax::{Checked, Node, keys, limits};

/// Refuses loops that multiply past a limit, without recording anything.
///
/// What makes no task counts as one, since it takes time to find that out.
pub fn size(list: Node, scope: Scope) -> Checked<Size> {
    let mut total = Size::default();
    for entry in list.list()? {
        let action = Action::of(entry)?;
        let rounds = Loop::of(entry, scope)?;
        let (has_flag, are_alike) = (rounds::stop(entry)?.is_some(), rounds::are_alike(entry, &rounds));
        let mut add = |body: Size, times: usize| {
            let grow =
                |total: usize, body: usize, times| total.saturating_add(body.max(1).saturating_mul(times).max(1));
            total.least = grow(total.least, body.least, if are_alike { times.min(1) } else { times });
            total.unrolled =
                grow(total.unrolled, body.unrolled, if are_alike && has_flag { times.min(1) } else { times });
            let limits = [(total.least, limits::ENTRIES), (total.unrolled, limits::UNROLLED_TASKS)];
            match limits.into_iter().find(|(tasks, limit)| tasks > limit) {
                Some((_, limit)) => {
                    Err(entry.mistake(format!("this entry brings the number of tasks above the limit of {limit}")))
                }
                None => Ok(()),
            }
        };
        match action {
            Action::Group(inner) if is_fixed(inner) => add(size(inner, scope)?, rounds.len)?,
            Action::Group(inner) if rounds.len > 0 => {
                let (different, times) = if are_alike { (1, rounds.len) } else { (rounds.len, 1) };
                rounds.run_first(different, scope, |scope| add(size(inner, scope)?, times))?;
            }
            _ => add(Size::default(), rounds.len)?,
        }
    }
    Ok(total)
}

/// Whether the loops in a list are the same whatever the indices around it.
fn is_fixed(list: Node) -> bool {
    list.one_or_many().all(|entry| {
        let is_plain = |key: &&str| {
            entry.get(key).is_none_or(|value| value.is_literal() || (*key == "each" && !value.raw().contains('{')))
        };
        keys::LOOPS.iter().all(is_plain) && entry.get("tasks").is_none_or(is_fixed)
    })
}
