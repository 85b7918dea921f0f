//! The tuning cache: which strategy was fastest for a set of kernels, at each scale.
//!
//! It lies on disk beside the built programs, under a key that holds the device, the driver and our version. An entry
//! only says where the trials of a new plan start. So a stale or foreign one costs a few slow runs, and a damaged one is a miss.

use std::sync::Mutex;

use blake3::Hash;
use rustc_hash::FxHashMap;

use crate::device::Device;
use crate::engine::record::Recording;
use crate::engine::session::lock;
use crate::schedule::{Scale, Strategy};

const MAX_SCALES: usize = 16;
const MAX_SETS_IN_MEMORY: usize = 1024;

/// The strategies that beat the cost model's, oldest first.
type Winners = Vec<(Scale, Strategy)>;

/// The entries that this engine has used, which also serve where the disk cache is off.
#[derive(Default)]
pub(crate) struct TuningCache(Mutex<FxHashMap<Hash, Winners>>);

impl TuningCache {
    pub fn winner(&self, device: &Device, recording: &Recording, scale: Scale) -> Option<Strategy> {
        self.with_entry(device, key(device, recording), |winners| winner_at(winners, scale))
    }

    pub fn keep(&self, device: &Device, recording: &Recording, scale: Scale, fastest: Strategy) {
        let key = key(device, recording);
        let winner = Some(fastest).filter(|&strategy| strategy != Strategy::Auto);
        let changed = self.with_entry(device, key, |winners| {
            (winner_at(winners, scale) != winner).then_some(())?;
            winners.retain(|(other, _)| !other.is_like(scale));
            winners.extend(winner.map(|strategy| (scale, strategy)));
            winners.drain(..winners.len().saturating_sub(MAX_SCALES));
            serde_json::to_vec(winners).ok()
        });
        changed.into_iter().for_each(|note| device.store_note(key, note));
    }

    fn with_entry<T>(&self, device: &Device, key: Hash, work: impl FnOnce(&mut Winners) -> T) -> T {
        let mut entries = lock(&self.0);
        if entries.len() == MAX_SETS_IN_MEMORY && !entries.contains_key(&key) {
            entries.clear();
        }
        let load = || device.load_note(key).and_then(|note| serde_json::from_slice(&note).ok()).unwrap_or_default();
        work(entries.entry(key).or_insert_with(load))
    }
}

fn winner_at(winners: &Winners, scale: Scale) -> Option<Strategy> {
    winners.iter().rev().find(|(other, _)| other.is_like(scale)).map(|&(_, strategy)| strategy)
}

fn key(device: &Device, recording: &Recording) -> Hash {
    let digests = recording.case_kernels().iter().map(|case| case.kernel.digest());
    let mut kernels: Vec<_> = digests.map(|(source, index)| (*source.as_bytes(), index)).collect();
    kernels.sort_unstable();
    kernels.dedup();
    let has_control = !recording.work().control().is_empty();
    let (mut hasher, profile) = (blake3::Hasher::new_derive_key("uberkernel tuning"), device.profile());
    hasher
        .update(&[profile.links.is_some().into(), profile.has_chains.into(), has_control.into()])
        .update(&profile.warp.to_le_bytes());
    for (source, index) in kernels {
        hasher.update(&source).update(&index.to_le_bytes());
    }
    hasher.finalize()
}
