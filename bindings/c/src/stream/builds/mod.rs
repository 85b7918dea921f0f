//! Gets the programs that pieces need, and never makes the program wait for a compiler.
//!
//! A piece is written down as a `recipe`. A `helper` process builds its programs into the disk cache, and outlives a short
//! program if it must. A thread here then loads them. The `notes` in the cache let the next process load them at once.

pub mod helper;
pub mod notes;
mod recipe;
mod spawn;

use std::hash::BuildHasher;
use std::io::Read;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use uberkernel::foreign::exec::{Reason, Settings};
use uberkernel::foreign::{self, BuiltSource, Busy};
use uberkernel::{Batch, Kernel, Strategy};

pub use self::recipe::Recipe;
use super::policy::{Outline, Way};
use crate::failure::observe;
use crate::objects::kernels::Function;
use crate::record::Recording;
use crate::translate::Session;
use crate::{Failure, lock};

/// A program whose sequences are ever new gains nothing from more.
const MAX_ORDERS: usize = 512;
/// A program that goes through many sizes would not meet them again.
const MAX_NEW_LOOPS: usize = 4;
const MAX_SIGNATURES: usize = 4096;
/// Pieces of one signature can still need other programs. Each of these numbers of misses brings a further recipe.
const MISSES: [usize; 3] = [2, 16, 256];
/// A driver's compiler runs on it, so it is as large as a main thread's.
const STACK_BYTES: usize = 8 << 20;

/// By their keys.
pub type Sources = FxHashMap<u64, Arc<BuiltSource>>;

/// A recipe that is to be loaded, for these ways.
pub struct Order {
    pub id: u64,
    /// `None` where the cache should have it.
    pub recipe: Option<Recipe>,
    pub ways: Vec<Way>,
}

/// What the threads that load share with the one that plans.
pub struct Loaded {
    pub session: Session,
    /// By the key of a function. It is `None` for one that must not be held.
    kernels: Mutex<FxHashMap<u64, Option<Kernel>>>,
    /// The engine has its own kernels, for fills and copies.
    has_transfers: AtomicBool,
    jobs: AtomicUsize,
}

impl Loaded {
    pub fn new(session: Session) -> Self {
        foreign::share_builds(&session.engine);
        Self { session, kernels: Mutex::default(), has_transfers: false.into(), jobs: 0.into() }
    }

    /// The engine's kernel for the function of this key, or nothing for a transfer.
    pub fn kernel(&self, function: Option<u64>) -> Result<Option<Kernel>, Reason> {
        match function {
            Some(key) => lock(&self.kernels).get(&key).ok_or(Reason::NotBuilt)?.clone().ok_or(Reason::Kernel).map(Some),
            None => self.has_transfers.load(Ordering::Acquire).then_some(None).ok_or(Reason::NotBuilt),
        }
    }

    /// It may compile. `None` is for a transfer.
    pub fn register(&self, function: Option<&Function>) -> Result<Option<Kernel>, Reason> {
        let Some(function) = function else {
            self.has_transfers.store(foreign::register_transfers(&self.session.engine).is_ok(), Ordering::Release);
            return self.kernel(None);
        };
        let (source, [key, _]) = function.build.source.as_ref().zip(function.keys()).ok_or(Reason::Kernel)?;
        let kernel = self.session.module(source).ok().and_then(|module| module.kernel(&function.name).ok());
        lock(&self.kernels).insert(key, kernel.filter(|kernel| !foreign::has_hidden_effects(kernel)));
        self.kernel(Some(key))
    }

    fn load(&self, recipe: &Recipe, sources: &Sources, ways: &[Way]) -> Result<(), Failure> {
        let batch = recipe.batch(self, sources)?;
        let mut strategies = ways.iter().flat_map(|&way| self.strategies(way, &batch));
        Ok(strategies
            .try_for_each(|strategy| foreign::build_ahead(&self.session.engine, &batch, strategy).map(drop))?)
    }

    /// Those that may send a batch this way, the best last.
    pub fn strategies(&self, way: Way, batch: &Batch) -> Vec<Strategy> {
        let compiles = way == Way::Stitched && foreign::suits_compiled_loop(&self.session.engine, batch);
        [way.strategy()].into_iter().chain(compiles.then_some(Strategy::Compiled)).collect()
    }
}

/// Decides which pieces get a recipe, and starts the threads that see to those.
pub struct Builds {
    pub loaded: Arc<Loaded>,
    settings: &'static Settings,
    ordered: FxHashSet<(u64, Way)>,
    /// By signature.
    misses: FxHashMap<u64, usize>,
    new_loops: usize,
    waiting: (Vec<Order>, Sources),
}

impl Builds {
    pub fn new(session: Session, settings: &'static Settings) -> Self {
        let (ordered, misses, waiting) = Default::default();
        Self { loaded: Arc::new(Loaded::new(session)), settings, ordered, misses, new_loops: 0, waiting }
    }

    pub fn has_orders(&self) -> bool {
        !self.waiting.0.is_empty()
    }

    pub fn is_busy(&self) -> bool {
        self.loaded.jobs.load(Ordering::Relaxed) > 0
    }

    /// For a piece whose programs are missing, or may be in a rehearsal. It gets a recipe once it has recurred.
    /// True if it has not yet.
    pub fn note_miss(
        &mut self,
        outline: Outline,
        recording: impl FnOnce() -> Recording,
        ways: &[Way],
        is_certain: bool,
    ) -> bool {
        if self.ordered.len() >= MAX_ORDERS {
            return false;
        }
        // Its first recipe may be under way.
        let is_certain = is_certain && !self.is_busy();
        if self.misses.len() == MAX_SIGNATURES {
            self.misses.clear();
        }
        let misses = self.misses.entry(outline.signature).or_default();
        *misses += if outline.repeats { MISSES[0] } else { 1 };
        let attempts = MISSES.iter().take_while(|&least| *misses >= *least).count();
        let ids = (0..if is_certain { attempts } else { attempts.min(1) })
            .map(|it| outline.signature.wrapping_add(it as u64));
        if let Some(mut order) = ids.into_iter().find_map(|id| self.order(id, ways)) {
            order.recipe = Recipe::of(&recording(), &mut self.waiting.1);
            self.waiting.0.push(order);
        }
        attempts == 0
    }

    /// For a piece that lacks only its compiled loop, whose code has the exact ranges of its launches.
    pub fn note_new_loop(&mut self, outline: Outline, recording: Recording) {
        let ranges = Vec::from_iter(recording.commands.iter().filter_map(|command| Some(command.launch()?.range)));
        let signature = FxBuildHasher.hash_one((outline.signature, ranges));
        if self.new_loops < MAX_NEW_LOOPS {
            let orders = self.ordered.len();
            self.note_miss(Outline { signature, ..outline }, || recording, &[Way::Stitched], false);
            self.new_loops += self.ordered.len() - orders;
        }
    }

    /// For a recipe that an earlier process has left, whose sources these are.
    pub fn add_stored(&mut self, id: u64, ways: &[Way], sources: impl Iterator<Item = (u64, Arc<BuiltSource>)>) {
        if let Some(order) = self.order(id, ways) {
            self.waiting.0.push(order);
            self.waiting.1.extend(sources);
        }
    }

    fn order(&mut self, id: u64, ways: &[Way]) -> Option<Order> {
        let ways = Vec::from_iter(ways.iter().copied().filter(|&way| self.ordered.insert((id, way))));
        (!ways.is_empty()).then_some(Order { id, recipe: None, ways })
    }

    /// Starts on the waiting orders. The result is disconnected once all that needs no compiler is loaded.
    pub fn start(&mut self) -> Option<Receiver<()>> {
        let busy = self.has_orders().then(Busy::begin)??;
        let ((orders, sources), (sender, receiver)) = (std::mem::take(&mut self.waiting), channel());
        self.loaded.jobs.fetch_add(1, Ordering::Relaxed);
        let job = Job { loaded: self.loaded.clone(), settings: self.settings, sources };
        let run = move || observe(|| job.run(orders, busy, sender));
        std::thread::Builder::new().name("uberkernel load".into()).stack_size(STACK_BYTES).spawn(run).ok()?;
        Some(receiver)
    }
}

struct Job {
    loaded: Arc<Loaded>,
    settings: &'static Settings,
    sources: Sources,
}

impl Job {
    /// `busy` holds up the exit until the helper has its work.
    fn run(&self, orders: Vec<Order>, busy: Busy, on_loaded: Sender<()>) -> Option<()> {
        let engine = &self.loaded.session.engine;
        let has_cache = foreign::cache_folder().is_some();
        let with_recipe = |Order { id, recipe, ways }| {
            if !has_cache {
                return Some((id, recipe?, ways));
            }
            recipe.iter().for_each(|recipe| notes::list_recipe(engine, id, recipe.sources()));
            // Only what the cache has kept can be built by another process.
            Some((id, notes::recipe(engine, id).or_else(|| notes::keep_recipe(engine, id, &recipe?))?, ways))
        };
        let is_ready = |(id, ..): &(u64, Recipe, Vec<Way>)| !has_cache || notes::progress(engine, *id).is_built;
        let (ready, mut missing): (Vec<_>, Vec<_>) = orders.into_iter().filter_map(with_recipe).partition(is_ready);
        missing.retain(|(id, ..)| notes::progress(engine, *id).is_worth_a_try());
        let recipes = Vec::from_iter(missing.iter().map(|(id, recipe, _)| (*id, recipe)));
        let helper = (!missing.is_empty()).then(|| helper::start(self.settings, engine, recipes, &self.sources));
        drop(busy);
        ready.iter().try_for_each(|(_, recipe, ways)| self.load(recipe, ways))?;
        drop(on_loaded);
        helper?.ok()?.read_to_end(&mut Vec::new()).ok()?;
        let _busy = Busy::begin()?;
        missing.into_iter().filter(is_ready).try_for_each(|(_, recipe, ways)| self.load(&recipe, &ways))
    }

    /// `None` once the process is ending. Pieces whose programs cannot be loaded are sent one by one.
    fn load(&self, recipe: &Recipe, ways: &[Way]) -> Option<()> {
        ways.iter().try_for_each(|&way| Busy::begin().map(|_busy| _ = self.loaded.load(recipe, &self.sources, &[way])))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.loaded.jobs.fetch_sub(1, Ordering::Relaxed);
        // The engine may end with this reference, which it must not do while the driver is being torn down.
        if Busy::begin().is_none() {
            std::mem::forget(self.loaded.clone());
        }
    }
}
