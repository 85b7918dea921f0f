//! What one process leaves for the next in the disk cache. A note that is missing, damaged or overwritten costs only time.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uberkernel::{Engine, foreign};

use super::Recipe;
use crate::stream::policy::Findings;

const MAX_RECIPES: usize = 64;
/// A build that has been started this often most likely crashes the compiler.
const MAX_TRIES: u8 = 3;

/// What is known of the kernels of one source.
#[derive(Default, Serialize, Deserialize)]
pub struct Experience {
    /// The id of each recipe that has one of them, with the keys of all its sources. The oldest is first.
    pub recipes: Vec<(u64, Vec<u64>)>,
    pub findings: Findings,
}

/// Of the builds of a recipe.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    pub tries: u8,
    pub is_built: bool,
}

impl Progress {
    pub fn is_worth_a_try(&self) -> bool {
        !self.is_built && self.tries < MAX_TRIES
    }
}

fn subject(topic: &str, key: u64) -> [u8; 32] {
    blake3::derive_key("uberkernel exec", &[topic.as_bytes(), &key.to_le_bytes()].concat())
}

fn load<T: DeserializeOwned>(engine: &Engine, topic: &str, key: u64) -> Option<T> {
    serde_json::from_slice(&foreign::load_device_note(engine, subject(topic, key))?).ok()
}

fn store(engine: &Engine, topic: &str, key: u64, note: &impl Serialize) {
    foreign::store_device_note(engine, subject(topic, key), serde_json::to_vec(note).unwrap_or_default());
}

pub fn experience(engine: &Engine, source: u64) -> Experience {
    load(engine, "experience", source).unwrap_or_default()
}

pub fn update_experience(engine: &Engine, source: u64, change: impl FnOnce(&mut Experience)) {
    let mut known = experience(engine, source);
    change(&mut known);
    known.recipes.drain(..known.recipes.len().saturating_sub(MAX_RECIPES));
    store(engine, "experience", source, &known);
}

pub fn recipe(engine: &Engine, id: u64) -> Option<Recipe> {
    load(engine, "recipe", id)
}

/// Gives it as the cache has it now, or `None` if the cache cannot be written.
pub fn keep_recipe(engine: &Engine, id: u64, new: &Recipe) -> Option<Recipe> {
    store(engine, "recipe", id, new);
    keep_progress(engine, id, &Progress::default());
    recipe(engine, id)
}

/// Lists a recipe under each of its sources.
pub fn list_recipe(engine: &Engine, id: u64, sources: Vec<u64>) {
    for &source in sources.iter().filter(|&&it| experience(engine, it).recipes.iter().all(|known| known.0 != id)) {
        update_experience(engine, source, |known| known.recipes.push((id, sources.clone())));
    }
}

pub fn progress(engine: &Engine, id: u64) -> Progress {
    load(engine, "progress", id).unwrap_or_default()
}

pub fn keep_progress(engine: &Engine, id: u64, progress: &Progress) {
    store(engine, "progress", id, progress);
}
