//! The memory in which plans keep their stored temporaries.

use std::sync::{Arc, Mutex, Weak};

use crate::device::Mem;
use crate::engine::memory::{Heap, Memory};
use crate::engine::record::Recording;
use crate::engine::session::lock;
use crate::error::{Error, Result};
use crate::schedule::{Scratch, ScratchLayout};

/// Up to this size the last one is kept, for a batch that is recorded anew each frame.
const MAX_SPARE_BYTES: u64 = 256 << 20;
/// How many of the latest a new plan may share.
const MAX_KNOWN: usize = 16;

/// What a plan with temporaries really runs.
pub(crate) struct Placed {
    pub recording: Recording,
    _memory: Arc<ScratchMemory>,
}

/// Where a plan's scratch memory comes from.
pub(crate) enum Supply<'a> {
    Shared(&'a ScratchPool),
    Own,
    /// It only shows which programs the plan needs, so the driver is not made to allocate it.
    NeverUsed,
}

impl Placed {
    /// `None` if the recording has no temporaries.
    pub fn new(heap: &Arc<Heap>, supply: Supply<'_>, recording: &Recording, scratch: &Scratch) -> Result<Option<Self>> {
        if scratch.is_empty() {
            return Ok(None);
        }
        let memory = match supply {
            Supply::Shared(pool) => pool.memory_for(heap, recording, &scratch.layout)?,
            Supply::Own => Arc::new(ScratchMemory::new(heap, recording, &scratch.layout)?.allocated(heap)?),
            Supply::NeverUsed => Arc::new(ScratchMemory::new(heap, recording, &scratch.layout)?),
        };
        Ok(Some(Self { recording: recording.placed(scratch, &memory.memories)?, _memory: memory }))
    }
}

struct ScratchMemory {
    layout: ScratchLayout,
    roots: Vec<Arc<Mem>>,
    /// The layout's buffers, and then its images.
    memories: Vec<Memory>,
}

/// Plans with the same layout share their memory. That is safe because a run that does not wait holds the queue throughout.
#[derive(Default)]
pub(crate) struct ScratchPool(Mutex<Known>);

#[derive(Default)]
struct Known {
    in_use: Vec<Weak<ScratchMemory>>,
    spare: Option<Arc<ScratchMemory>>,
}

impl ScratchPool {
    fn memory_for(
        &self,
        heap: &Arc<Heap>,
        recording: &Recording,
        layout: &ScratchLayout,
    ) -> Result<Arc<ScratchMemory>> {
        let mut known = lock(&self.0);
        if let Some(found) = known.in_use.iter().filter_map(Weak::upgrade).find(|memory| memory.layout == *layout) {
            return Ok(found);
        }
        known.spare = None;
        let memory = Arc::new(ScratchMemory::new(heap, recording, layout)?.allocated(heap)?);
        known.in_use.insert(0, Arc::downgrade(&memory));
        known.in_use.truncate(MAX_KNOWN);
        known.spare = (layout.bytes() <= MAX_SPARE_BYTES).then(|| memory.clone());
        Ok(memory)
    }
}

impl ScratchMemory {
    fn new(heap: &Arc<Heap>, recording: &Recording, layout: &ScratchLayout) -> Result<Self> {
        let (info, needed, held) = (heap.device().info(), layout.bytes(), heap.arena_bytes());
        if needed > info.global_memory.saturating_sub(held) {
            let all = info.global_memory;
            return Err(Error::device_full(format!(
                "temporaries need {needed} bytes at once, with {held} of its {all} in use"
            )));
        }
        let root =
            |&bytes: &u64| heap.device().buffer(bytes.next_multiple_of(128).min(info.max_buffer_bytes)).map(Arc::new);
        let roots = layout.roots.iter().map(root).collect::<Result<Vec<_>>>()?;
        let buffers = layout
            .buffers
            .iter()
            .map(|piece| heap.part_of_scratch(roots[piece.root].clone(), piece.start, piece.bytes));
        let images =
            layout.images.iter().map(|&(like, ..)| recording.images()[like].like(heap, None).map(Memory::Image));
        let memories = buffers.map(|buffer| Ok(Memory::Own(buffer))).chain(images).collect::<Result<_>>()?;
        Ok(Self { layout: layout.clone(), roots, memories })
    }

    /// Drivers allocate at the first use, and only then say that they cannot.
    fn allocated(self, heap: &Heap) -> Result<Self> {
        self.roots.iter().try_for_each(|root| heap.session().queue().zero(root, 0, 128))?;
        Ok(self)
    }
}
