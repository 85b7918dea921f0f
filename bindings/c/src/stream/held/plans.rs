//! The plans of recent pieces. One whose templates come again needs only its new scalars.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use uberkernel::{Arg, Plan, TaskId, foreign};

use super::{Backlog, Template};
use crate::Key;
use crate::stream::policy::Way;

const MAX_PLANS: usize = 256;

pub struct Kept {
    pub plan: Plan,
    /// By launch.
    tasks: Vec<TaskId>,
    /// They keep the addresses in its key from being used again.
    templates: Vec<Arc<Template>>,
    /// Their numbers, once it has been kept.
    storages: FxHashSet<u64>,
    scalars: Vec<u8>,
    last_use: u64,
}

impl Kept {
    pub fn new(plan: Plan, tasks: Vec<TaskId>, backlog: &Backlog) -> Self {
        Self {
            plan,
            tasks,
            templates: backlog.templates.clone(),
            scalars: backlog.scalars.clone(),
            storages: FxHashSet::default(),
            last_use: 0,
        }
    }

    /// Whether it has never been kept.
    pub fn is_new(&self) -> bool {
        self.last_use == 0
    }

    /// `None` if they would take another program.
    fn with_scalars(mut self, scalars: &[u8]) -> Option<Self> {
        if self.scalars == scalars {
            return Some(self);
        }
        let launches = self.templates.iter().filter_map(|template| Some((template, template.kernel.as_ref()?)));
        let mut start = 0;
        for ((template, kernel), &task) in launches.zip(&self.tasks) {
            for (position, like) in template.scalars() {
                let range = start..start + like.len();
                start = range.end;
                if self.scalars[range.clone()] != scalars[range.clone()] {
                    self.plan.set_arg(task, kernel.parameters()[position].name(), Arg::bytes(&scalars[range])).ok()?;
                }
            }
        }
        self.scalars.copy_from_slice(scalars);
        foreign::update_if_built(&mut self.plan).then_some(self)
    }
}

#[derive(Default)]
pub struct Plans {
    by_templates: FxHashMap<(Way, Vec<Key>), Kept>,
    uses: u64,
}

fn key(way: Way, templates: &[Arc<Template>]) -> (Way, Vec<Key>) {
    (way, templates.iter().map(|template| Arc::as_ptr(template) as Key).collect())
}

impl Plans {
    pub fn take(&mut self, way: Way, backlog: &Backlog) -> Option<Kept> {
        self.by_templates.remove(&key(way, &backlog.templates))?.with_scalars(&backlog.scalars)
    }

    pub fn keep(&mut self, way: Way, mut kept: Kept) {
        let may_recur =
            |template: &Arc<Template>| template.is_shared && template.storages.iter().all(|it| it.is_held());
        // One that has been kept is forgotten with any of its buffers.
        if kept.is_new() {
            if !kept.templates.iter().all(may_recur) {
                return;
            }
            let storages = kept.templates.iter().flat_map(|template| &template.storages).map(|storage| storage.number);
            kept.storages = FxHashSet::from_iter(storages);
        }
        if self.by_templates.len() == MAX_PLANS {
            let oldest = self.by_templates.values().map(|kept| kept.last_use).min();
            self.by_templates.retain(|_, kept| Some(kept.last_use) != oldest);
        }
        self.uses += 1;
        self.by_templates.insert(key(way, &kept.templates), Kept { last_use: self.uses, ..kept });
    }

    /// For a storage that the program has let go of.
    pub fn forget(&mut self, storage: u64) {
        self.by_templates.retain(|_, kept| !kept.storages.contains(&storage));
    }
}
