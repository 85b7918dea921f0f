//! The buffers and images of a recording, numbered as resources, roots and images.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::device::Mem;
use crate::engine::memory::{Allocation, ImageObject, Memory, View};
use crate::work::{By, Forbidden, Id, Image, Resource, Root, Span, Touch, Work};

#[derive(Clone, Default)]
pub(super) struct Objects {
    memories: By<Resource, Memory>,
    roots: By<Root, Arc<Mem>>,
    images: By<Image, Arc<ImageObject>>,
    /// For the engine's buffers, by their own id. An entry counts only if the resource that it names is that buffer.
    resource_by_id: Vec<Id<Resource>>,
    /// For all other memory, and for ids that would make the list much longer than the batch.
    resource_by_key: FxHashMap<usize, Id<Resource>>,
    root_by_key: FxHashMap<usize, Id<Root>>,
    /// Neighbours mostly share an arena.
    last_root: Option<(usize, Id<Root>)>,
    image_by_key: FxHashMap<usize, Id<Image>>,
}

/// How many of each there were at some time. The default is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    resources: usize,
    roots: usize,
    images: usize,
}

impl Objects {
    pub fn memories(&self) -> &By<Resource, Memory> {
        &self.memories
    }

    pub fn root(&self, root: Id<Root>) -> &Arc<Mem> {
        &self.roots[root]
    }

    pub fn images(&self) -> &By<Image, Arc<ImageObject>> {
        &self.images
    }

    #[inline]
    pub fn counts(&self) -> Counts {
        Counts { resources: self.memories.len(), roots: self.roots.len(), images: self.images.len() }
    }

    /// Forgets what came later, and keeps its own allocations.
    pub fn rewind(&mut self, work: &mut Work, to: Counts) {
        if !self.resource_by_key.is_empty() {
            for memory in &(*self.memories)[to.resources..] {
                self.resource_by_key.remove(&memory.key());
            }
        }
        for root in &(*self.roots)[to.roots..] {
            self.root_by_key.remove(&root.key());
        }
        for image in &(*self.images)[to.images..] {
            self.image_by_key.remove(&image.mem().key());
        }
        self.images.truncate(to.images);
        self.roots.truncate(to.roots);
        self.memories.truncate(to.resources);
        self.last_root = None;
        work.truncate_resources(to.resources, to.roots, to.images);
    }

    pub fn find(&self, memory: &Memory) -> Option<Id<Resource>> {
        match memory {
            Memory::Own(allocation) => self.find_own(allocation),
            _ => self.resource_by_key.get(&memory.key()).copied(),
        }
    }

    #[inline(always)]
    fn find_own(&self, allocation: &Arc<Allocation>) -> Option<Id<Resource>> {
        if let Some(&id) = self.resource_by_id.get(allocation.id())
            && matches!(self.memories.get(id), Some(Memory::Own(found)) if Arc::ptr_eq(found, allocation))
        {
            return Some(id);
        }
        if self.resource_by_key.is_empty() {
            return None;
        }
        self.resource_by_key.get(&(Arc::as_ptr(allocation) as usize)).copied()
    }

    #[inline(always)]
    pub fn own_resource(&mut self, work: &mut Work, allocation: Arc<Allocation>) -> Id<Resource> {
        if let Some(id) = self.find_own(&allocation) {
            return id;
        }
        // The commonest case, with nothing large moved through the stack.
        if let Some((key, root)) = self.last_root
            && key == allocation.root().key()
            && let Some(entry) = self.resource_by_id.get_mut(allocation.id())
        {
            *entry = work.push_resource(Resource {
                root,
                base: allocation.base(),
                bytes: allocation.bytes(),
                forbidden: Forbidden::empty(),
                is_temporary: allocation.is_temporary(),
                is_in_arena: !allocation.is_temporary(),
            });
            return self.memories.push_with(|| Memory::Own(allocation));
        }
        self.push(work, Memory::Own(allocation))
    }

    pub fn resource(&mut self, work: &mut Work, memory: Memory) -> Id<Resource> {
        self.find(&memory).unwrap_or_else(|| self.push(work, memory))
    }

    pub fn span(&mut self, work: &mut Work, view: View, touch: Touch) -> Span {
        Span::new(self.resource(work, view.memory), touch, view.start, view.bytes)
    }

    pub fn image(&mut self, work: &mut Work, image: Arc<ImageObject>) -> Id<Image> {
        *self.image_by_key.entry(image.mem().key()).or_insert_with(|| {
            work.push_image(image.shape().facts());
            self.images.push(image)
        })
    }

    /// Makes two whole buffers of one size trade places. Every span stays as it is.
    pub fn trade(&mut self, work: &mut Work, a: Id<Resource>, b: Id<Resource>) {
        self.memories.swap(a, b);
        work.resources_mut().swap(a, b);
        for id in [a, b] {
            let memory = self.memories[id].clone();
            self.resource_by_key.remove(&memory.key());
            self.remember(&memory, id);
        }
    }

    /// Each new buffer lies in the same arena as the old one, or like the old one is a root of its own.
    pub fn replace(&mut self, work: &mut Work, replacements: &[(Id<Resource>, Memory)]) {
        for &(id, _) in replacements {
            self.resource_by_key.remove(&self.memories[id].key());
            self.root_by_key.remove(&self.memories[id].root().key());
        }
        for (id, new) in replacements {
            let resource = &mut work.resources_mut()[*id];
            resource.base = new.base();
            self.roots[resource.root] = new.shared_root();
            self.root_by_key.insert(new.root().key(), resource.root);
            self.remember(new, *id);
            self.memories[*id] = new.clone();
        }
        self.last_root = None;
    }

    fn push(&mut self, work: &mut Work, memory: Memory) -> Id<Resource> {
        let id = work.push_resource(Resource {
            root: self.root_of(&memory),
            base: memory.base(),
            bytes: memory.bytes(),
            forbidden: memory.forbidden(),
            is_temporary: memory.is_temporary(),
            is_in_arena: matches!(memory, Memory::Own(_)) && !memory.is_temporary(),
        });
        self.remember(&memory, id);
        self.memories.push(memory)
    }

    fn remember(&mut self, memory: &Memory, id: Id<Resource>) {
        match memory {
            Memory::Own(allocation) if allocation.id() < self.resource_by_id.len() => {
                self.resource_by_id[allocation.id()] = id;
            }
            Memory::Own(allocation) if allocation.id() < 64 + 16 * self.memories.len() => {
                self.resource_by_id.resize((allocation.id() + 1).next_power_of_two(), id);
            }
            _ => drop(self.resource_by_key.insert(memory.key(), id)),
        }
    }

    fn root_of(&mut self, memory: &Memory) -> Id<Root> {
        let key = memory.root().key();
        match self.last_root {
            Some((last, root)) if last == key => root,
            _ => {
                let root = *self.root_by_key.entry(key).or_insert_with(|| self.roots.push(memory.shared_root()));
                self.last_root.insert((key, root)).1
            }
        }
    }
}
