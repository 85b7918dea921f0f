//! All the memory of one engine, and each buffer's place in it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::arenas::Arenas;
pub(crate) use super::arenas::Contents;
use super::compound::Compound;
use super::free_list::Block;
use super::staging::{Lease, Staging};
use crate::device::{Device, Mem, Queue};
use crate::engine::session::{Session, lock};
use crate::error::{Mistake, Result};
use crate::source::ScalarType;
use crate::work::Profile;

/// It lives as long as any buffer, module or plan does, and its address tells engines apart.
pub(crate) struct Heap {
    /// First, so that its work has ended when the rest is dropped.
    session: Session,
    state: Mutex<State>,
    staging: Arc<Staging>,
    /// How many buffers have ever been the source of a constant arena.
    watched_buffers: AtomicU64,
    /// How many runs may have written to any buffer.
    writes_anywhere: AtomicU64,
}

#[derive(Default)]
struct State {
    arenas: Arenas,
    /// The root of all temporaries, which nothing ever touches.
    stand_in: Option<Arc<Mem>>,
    ids: u32,
    free_ids: Vec<u32>,
    /// By arena and start, so that one that comes back as an argument is known again.
    exported: BTreeMap<(usize, u64), Weak<Allocation>>,
}

impl Heap {
    pub fn new(session: Session) -> Result<Arc<Self>> {
        let staging = Staging::new(session.device())?;
        let (state, watched_buffers, writes_anywhere) = Default::default();
        Ok(Arc::new(Self { session, state, staging, watched_buffers, writes_anywhere }))
    }

    #[inline]
    pub fn session(&self) -> &Session {
        &self.session
    }

    #[inline]
    pub fn device(&self) -> &Device {
        self.session.device()
    }

    #[inline]
    pub fn profile(&self) -> &Profile {
        self.device().profile()
    }

    pub fn arena_bytes(&self) -> u64 {
        lock(&self.state).arenas.bytes()
    }

    pub fn watched_buffers(&self) -> u64 {
        self.watched_buffers.load(Ordering::SeqCst)
    }

    /// Call it with the queue held, along with the command that writes.
    pub fn note_write_anywhere(&self) {
        self.writes_anywhere.fetch_add(1, Ordering::Relaxed);
    }

    pub fn lease(&self, bytes: usize) -> Result<Lease> {
        self.staging.lease(self.device(), bytes)
    }

    /// Enqueues a write of bytes that may change as soon as this returns.
    pub fn upload(&self, queue: &mut Queue, to: (&Mem, u64), bytes: &[u8]) -> Result<()> {
        self.staging.upload(self.device(), queue, to, bytes)
    }

    pub fn allocate(self: &Arc<Self>, scalar: ScalarType, len: usize, contents: Contents) -> Result<Arc<Allocation>> {
        let bytes = self.bytes_of(scalar, len)?;
        let (block, root) = lock(&self.state).arenas.allocate(&self.session, bytes, contents)?;
        let home = if contents == Contents::ZerosAlone { Home::OwnArena } else { Home::SharedArena };
        Ok(self.number(home, root, block, scalar, bytes))
    }

    pub fn temporary(self: &Arc<Self>, scalar: ScalarType, len: usize) -> Result<Arc<Allocation>> {
        let bytes = self.bytes_of(scalar, len)?;
        let root = match &mut lock(&self.state).stand_in {
            Some(root) => root.clone(),
            none => none.insert(Arc::new(self.device().buffer(1)?)).clone(),
        };
        Ok(self.number(Home::Nowhere, root, Block { arena: 0, start: 0, bytes }, scalar, bytes))
    }

    /// Some bytes of a root that is no arena.
    pub fn part_of_scratch(self: &Arc<Self>, root: Arc<Mem>, start: u64, bytes: u64) -> Arc<Allocation> {
        self.number(Home::Scratch, root, Block { arena: 0, start, bytes }, ScalarType::UChar, bytes)
    }

    fn bytes_of(&self, scalar: ScalarType, len: usize) -> Result<u64, Mistake> {
        let most = self.device().info().max_buffer_bytes;
        let bytes = (len as u64).checked_mul(scalar.size() as u64).filter(|&bytes| bytes <= most);
        bytes.ok_or(Mistake::BufferTooLarge { len, scalar, most })
    }

    fn number(
        self: &Arc<Self>,
        home: Home,
        root: Arc<Mem>,
        block: Block,
        scalar: ScalarType,
        bytes: u64,
    ) -> Arc<Allocation> {
        let mut state = lock(&self.state);
        let id = state.free_ids.pop().unwrap_or(state.ids);
        state.ids = state.ids.max(id + 1);
        Arc::new(Allocation {
            heap: self.clone(),
            root,
            block,
            bytes,
            scalar,
            home,
            id,
            object: OnceLock::new(),
            name: Mutex::default(),
            compound: OnceLock::new(),
            version: AtomicU64::new(0),
            is_watched: AtomicBool::new(false),
            is_exported: AtomicBool::new(false),
        })
    }

    pub(super) fn is_arena(&self, mem: &Mem) -> bool {
        lock(&self.state).arenas.contains(mem)
    }

    /// The exported buffer that holds this byte of an arena.
    pub(super) fn exported_at(&self, arena: &Mem, byte: u64) -> Option<Arc<Allocation>> {
        let up_to_byte = (arena.key(), 0)..=(arena.key(), byte);
        let nearest = lock(&self.state).exported.range(up_to_byte).next_back()?.1.clone();
        nearest.upgrade().filter(|found| byte < found.base() + found.bytes)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    SharedArena,
    OwnArena,
    /// A plan's memory for its temporaries.
    Scratch,
    /// It is a temporary, to which each plan gives a place or none.
    Nowhere,
}

/// One buffer's place.
// What a `push` reads comes first, so that it shares a cache line with the count of references.
#[repr(C)]
pub(crate) struct Allocation {
    pub(super) heap: Arc<Heap>,
    id: u32,
    pub(super) scalar: ScalarType,
    pub(super) home: Home,
    pub(super) root: Arc<Mem>,
    pub(super) bytes: u64,
    /// With the padding after it, which is its own.
    pub(super) block: Block,
    /// Its sub-buffer, and the flag of that object's destruction.
    object: OnceLock<(Arc<Mem>, Arc<AtomicBool>)>,
    pub(super) name: Mutex<Option<String>>,
    pub(super) compound: OnceLock<Box<Compound>>,
    /// Counts writes, once it is watched, so that a constant arena knows when its copy is old.
    pub(super) version: AtomicU64,
    is_watched: AtomicBool,
    /// Other code has a handle, and may write at any time.
    is_exported: AtomicBool,
}

impl Allocation {
    /// Unique among live buffers and reused, so that a batch can find them in a list.
    #[inline]
    pub fn id(&self) -> usize {
        self.id as usize
    }

    /// Its start in its arena.
    #[inline]
    pub fn base(&self) -> u64 {
        self.block.start
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline]
    pub fn root(&self) -> &Mem {
        &self.root
    }

    #[inline]
    pub fn is_temporary(&self) -> bool {
        self.home == Home::Nowhere
    }

    /// It as a memory object of its own.
    pub fn object(&self) -> Result<Arc<Mem>> {
        if let Some((mem, _)) = self.object.get() {
            return Ok(mem.clone());
        }
        let mem = self.root.sub_buffer(self.base(), self.bytes.max(1))?;
        let is_destroyed = mem.watch_destruction()?;
        Ok(self.object.get_or_init(|| (Arc::new(mem), is_destroyed)).0.clone())
    }

    pub(super) fn note_export(self: &Arc<Self>) {
        self.is_exported.store(true, Ordering::Relaxed);
        lock(&self.heap.state).exported.insert((self.root.key(), self.base()), Arc::downgrade(self));
    }

    /// Asks plans to count their writes to it. Call it with the queue held, so that no run sees the
    /// flag before the count that announces it.
    pub fn watch(&self) {
        if !self.is_watched.swap(true, Ordering::SeqCst) {
            self.heap.watched_buffers.fetch_add(1, Ordering::SeqCst);
        }
    }

    pub fn is_watched(&self) -> bool {
        self.is_watched.load(Ordering::SeqCst)
    }

    /// The count of writes to it; `None` if other code can write unseen.
    pub fn version(&self) -> Option<u64> {
        let counts = [&self.version, &self.heap.writes_anywhere].map(|count| count.load(Ordering::Relaxed));
        (!self.is_exported.load(Ordering::Relaxed)).then_some(counts[0] + counts[1])
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let is_destroyed = self.object.take().map(|(_, is_destroyed)| is_destroyed);
        let mut state = lock(&self.heap.state);
        if self.is_exported.load(Ordering::Relaxed) {
            state.exported.remove(&(self.root.key(), self.base()));
        }
        state.free_ids.push(self.id);
        if matches!(self.home, Home::SharedArena | Home::OwnArena) {
            state.arenas.release(self.block, is_destroyed);
        }
    }
}
