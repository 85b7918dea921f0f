//! The source that each binary came from. Libraries keep binaries from run to run, so this goes to the disk cache too.

use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};
use uberkernel::foreign::{self, BuiltSource};

use crate::lock;

type Subject = [u8; 32];

static KNOWN: Mutex<FxHashMap<Subject, Arc<BuiltSource>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn subject(binary: &[u8]) -> Subject {
    blake3::derive_key("uberkernel: the source and the headers of a program binary", binary)
}

pub fn note(binary: &[u8], source: &Arc<BuiltSource>) {
    let subject = subject(binary);
    let earlier = lock(&KNOWN).insert(subject, source.clone());
    if earlier.is_none_or(|earlier| !Arc::ptr_eq(&earlier, source))
        && let Ok(note) = serde_json::to_vec(&**source)
    {
        foreign::store_note(&subject, note);
    }
}

pub fn source_of(binary: &[u8]) -> Option<Arc<BuiltSource>> {
    let subject = subject(binary);
    if let Some(source) = lock(&KNOWN).get(&subject) {
        return Some(source.clone());
    }
    let source = serde_json::from_slice(&foreign::load_note(&subject)?).ok()?;
    Some(lock(&KNOWN).entry(subject).or_insert(Arc::new(source)).clone())
}
