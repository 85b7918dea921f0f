//! The build that each binary came from. Libraries keep binaries from run to run, so this goes to the disk cache too.

use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};
use uberkernel::foreign;

use super::programs::Build;
use crate::lock;

type Subject = [u8; 32];

static KNOWN: Mutex<FxHashMap<Subject, Arc<Build>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn subject(binary: &[u8]) -> Subject {
    blake3::derive_key("uberkernel: the source of a program binary", binary)
}

/// On disk it is a line of JSON, and then the text.
pub fn note(binary: &[u8], build: &Arc<Build>) {
    let subject = subject(binary);
    let earlier = lock(&KNOWN).insert(subject, build.clone());
    if earlier.is_none_or(|earlier| !Arc::ptr_eq(&earlier, build))
        && let Ok(facts) = serde_json::to_vec(&**build)
    {
        foreign::store_note(&subject, [&facts, &b"\n"[..], &build.text].concat());
    }
}

pub fn build_of(binary: &[u8]) -> Option<Arc<Build>> {
    let subject = subject(binary);
    if let Some(build) = lock(&KNOWN).get(&subject) {
        return Some(build.clone());
    }
    let note = foreign::load_note(&subject)?;
    let end = note.iter().position(|&byte| byte == b'\n')?;
    let mut build: Build = serde_json::from_slice(&note[..end]).ok()?;
    build.text = note[end + 1..].to_vec();
    Some(lock(&KNOWN).entry(subject).or_insert(Arc::new(build)).clone())
}
