//! The counters of one launch: which each task waits for, and which it adds to.
//!
//! A task that few others stand beside has a counter of its own. A large set shares one, so that a
//! thousand tasks wait for a thousand others through two thousand words.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::sets::Sets;
use crate::error::{Error, Result};
use crate::schedule::command::{Counter, Link, Links, Place};
use crate::schedule::graph::dependencies::Graph;
use crate::schedule::graph::sets::Set;
use crate::work::Id;

const MAX_DIRECT_WAITS: usize = 4;

/// How to wait for a set.
enum Wait {
    /// For each of these places.
    Direct(SmallVec<[usize; MAX_DIRECT_WAITS]>),
    Shared(Id<Counter>),
}

struct Finder {
    links: Links,
    /// By place: the first place of its pipeline, and its own counter.
    leaders: Vec<usize>,
    own: Vec<Option<Id<Counter>>>,
}

/// `None` if its pipelines order all that needs it. The targets are left for the layout to fill in.
pub(super) fn find_links(graph: &Graph, sets: &mut Sets<'_>, launch: u32, places: &[Place]) -> Result<Option<Links>> {
    let mut leaders = Vec::with_capacity(places.len());
    for steps in places.chunk_by(|step, _| step.continues) {
        leaders.resize(leaders.len() + steps.len(), leaders.len());
    }
    let links = Links { by_place: vec![Link::default(); places.len()], ..Links::default() };
    let mut finder = Finder { links, leaders, own: vec![None; places.len()] };
    let mut waits: FxHashMap<Set, Wait> = FxHashMap::default();
    for (waiter, place) in places.iter().enumerate() {
        for edge in graph.edges_of(place.task) {
            if sets.reach(edge.on)?.last != launch {
                continue;
            }
            let wait = match waits.entry(edge.on) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(finder.wait_for(sets, edge.on, launch, waiter)?),
            };
            finder.add(waiter, wait);
        }
        let own_waits = &mut finder.links.by_place[waiter].waits;
        own_waits.sort_unstable();
        own_waits.dedup();
    }
    Ok((!finder.links.targets.is_empty()).then_some(finder.links))
}

impl Finder {
    /// `waiter` is the first place that waits for the set.
    fn wait_for(&mut self, sets: &Sets<'_>, set: Set, launch: u32, waiter: usize) -> Result<Wait> {
        let mut members: SmallVec<[usize; MAX_DIRECT_WAITS]> = SmallVec::new();
        for member in sets.members(set) {
            members.extend(Some(member?).filter(|member| member.launch == launch).map(|member| member.place as usize));
        }
        // Of the steps of one pipeline, the last stands for all.
        members.sort_unstable_by(|a, b| b.cmp(a));
        members.dedup_by_key(|member| self.leaders[*member]);
        if members.first().is_some_and(|&last| last >= waiter) {
            return Err(Error::Internal("a task would wait for one that starts after it".into()));
        }
        if members.len() <= MAX_DIRECT_WAITS {
            return Ok(Wait::Direct(members));
        }
        let counter = self.links.targets.push(0);
        members.into_iter().for_each(|member| self.links.by_place[member].posts.push(counter));
        Ok(Wait::Shared(counter))
    }

    fn add(&mut self, waiter: usize, wait: &Wait) {
        let members = match wait {
            Wait::Shared(counter) => return self.links.by_place[waiter].waits.push(*counter),
            Wait::Direct(members) => members,
        };
        for &member in members.iter().filter(|&&member| self.leaders[member] != self.leaders[waiter]) {
            let counter = *self.own[member].get_or_insert_with(|| {
                let counter = self.links.targets.push(0);
                self.links.by_place[member].posts.push(counter);
                counter
            });
            self.links.by_place[waiter].waits.push(counter);
        }
    }
}
