//! The queues, programs, buffers and user events that the program makes and releases, and the start and end of its process.

use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::{Duration, Instant};

use rustc_hash::{FxBuildHasher, FxHashMap};
use uberkernel::foreign::exec::Counter;
use uberkernel::foreign::{self, BuiltSource, Busy};

use super::builds::notes;
use super::calls::make_up_for_skipped_waits;
use super::counters::Counters;
use super::device::Device;
use super::queues::Queue;
use super::{IS_ON, OPEN_USER_EVENTS, SETTINGS, STREAM, Stream, events, is_on, send_all, with_stream};
use crate::driver::function;
use crate::objects::memory::Storage;
use crate::objects::programs::key_of;
use crate::{Handle, Key, Status, lock};

/// In all, a process's builds wait this long for the cache's uber-kernels, so that a short program gains from its first launch.
const MAX_LOAD_WAIT: Duration = Duration::from_millis(80);

/// A program that makes a queue for each small job would pay for a device each time. So after this many, a device is set up only
/// once one of its queues has had so many commands.
const EAGER_DEVICES: usize = 4;
const DORMANT_COMMANDS: usize = 256;

/// The sources that the program has built, by their keys.
static SOURCES: Mutex<FxHashMap<u64, Weak<BuiltSource>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
static LOAD_WAIT_LEFT: Mutex<Duration> = Mutex::new(MAX_LOAD_WAIT);

/// Programs that are being loaded from the cache.
#[derive(Default)]
pub struct Loading(Vec<Receiver<()>>);

impl Loading {
    pub fn wait(self) {
        for loaded in self.0 {
            let (start, left) = (Instant::now(), *lock(&LOAD_WAIT_LEFT));
            _ = loaded.recv_timeout(left);
            *lock(&LOAD_WAIT_LEFT) = left.saturating_sub(start.elapsed());
        }
    }
}

/// # Safety
/// The driver has just made the queue.
pub unsafe fn add_queue(queue: Handle) {
    static START: Once = Once::new();
    let Some(settings) = &*SETTINGS else { return };
    START.call_once(|| {
        let (devices, dormant, devices_made, timer) = Default::default();
        let counters = Counters::in_folder(settings.folder.as_deref());
        *lock(&STREAM) = Some(Stream { settings, devices, dormant, devices_made, timer, counters });
        IS_ON.store(true, Ordering::Relaxed);
        // SAFETY: the library is never unloaded.
        unsafe {
            libc::pthread_atfork(Some(before_fork), None, Some(in_forked_child));
            libc::atexit(before_exit);
        }
    });
    let loading = with_stream(|stream| {
        stream.counters.add(Counter::Queues, 1);
        // SAFETY: the caller's promise.
        let queue = unsafe { Queue::ask(queue) }?;
        if let Some(device) = stream.devices.iter_mut().find(|device| device.home == queue.home()) {
            device.queues.add(queue);
            return None;
        }
        let home = queue.home();
        stream.dormant.push((queue, 0));
        (stream.devices_made < EAGER_DEVICES || settings.holds_all).then(|| stream.set_up(home))?
    });
    // Its commands would not follow those that the program believes to have ended.
    make_up_for_skipped_waits();
    Loading(loading.flatten().into_iter().collect()).wait();
}

impl Stream {
    /// Counts a command of a queue that has no device yet, and gives the device once it is worth setting up.
    pub(super) fn count_dormant(&mut self, queue: Handle) -> Option<usize> {
        let (known, commands) = self.dormant.iter_mut().find(|(known, _)| known.key == queue as Key)?;
        *commands += 1;
        let home = (*commands == DORMANT_COMMANDS).then(|| known.home())?;
        self.set_up(home);
        self.device_of(queue)
    }

    /// Makes a device for the dormant queues of this context and device.
    fn set_up(&mut self, home: [Key; 2]) -> Option<Receiver<()>> {
        let (first, _) = self.dormant.iter().find(|(queue, _)| queue.home() == home)?;
        // SAFETY: we hold the queue.
        let mut device = unsafe { Device::new(first, self.settings) }.ok()?;
        for (mut queue, commands) in self.dormant.extract_if(.., |(queue, _)| queue.home() == home) {
            if commands > 0 {
                queue.note_given();
            }
            device.queues.add(queue);
        }
        let sources = Vec::from_iter(lock(&SOURCES).keys().copied());
        let loading = recall(&mut device, &sources);
        self.devices.push(device);
        self.devices_made += 1;
        loading
    }
}

/// Call it when the program lets go of the queue, which flushes it.
pub fn remove_queue(queue: Handle) {
    let ended = with_stream(|stream| {
        stream.end_sequences(None);
        stream.dormant.retain(|(known, _)| known.key != queue as Key);
        let at = stream.device_of(queue)?;
        let is_idle = stream.devices[at].is_idle();
        (!stream.devices[at].remove_queue(queue)).then_some(())?;
        let mut device = stream.devices.remove(at);
        device.tuner.leave_notes(&device.builds.loaded.session.engine);
        Some((device, is_idle))
    });
    if is_on() {
        // SAFETY: the program still holds it. Our references may keep the driver from flushing it by itself.
        _ = function!(clFlush).map(|flush| unsafe { flush(queue) });
    }
    // To drop it waits for all that is in its main queue, which the program may not have waited for.
    if let Some((device, busy)) = ended.flatten().filter(|(_, is_idle)| !is_idle).zip(Busy::begin()) {
        _ = std::thread::Builder::new().spawn(move || drop((device, busy)));
    }
}

/// Call it before the program builds one of its own.
pub fn before_build() {
    with_stream(|stream| {
        stream.end_sequences(None);
        stream.devices.iter_mut().for_each(|device| device.sender.release_kernels());
    });
}

/// Starts to load what earlier processes have built for a source that the program is building.
pub fn add_source(source: &Arc<BuiltSource>) -> Loading {
    if SETTINGS.as_ref().is_none_or(|settings| settings.holds_all) {
        return Loading::default();
    }
    let (key, mut sources) = (key_of(source), lock(&SOURCES));
    if sources.len().is_power_of_two() {
        sources.retain(|_, source| source.strong_count() > 0);
    }
    sources.insert(key, Arc::downgrade(source));
    drop(sources);
    let loading = with_stream(|stream| stream.devices.iter_mut().filter_map(|device| recall(device, &[key])).collect());
    Loading(loading.unwrap_or_default())
}

/// Takes over what the cache knows of these sources. A recipe is loaded once the program has built all of its own.
fn recall(device: &mut Device, keys: &[u64]) -> Option<Receiver<()>> {
    for &key in keys {
        let mut experience = notes::experience(&device.session().engine, key);
        let ways = device.tuner.adopt(key, &mut experience.findings);
        for (id, needed) in experience.recipes {
            let find = |key| Some((key, lock(&SOURCES).get(&key)?.upgrade()?));
            if let Some(sources) = needed.into_iter().map(find).collect::<Option<Vec<_>>>() {
                device.builds.add_stored(id, &ways, sources.into_iter());
            }
        }
    }
    // A build of the program's waits for the loading anyway, which hides this.
    device.builds.start().inspect(|_| _ = foreign::prepare_uploads(&device.session().engine))
}

/// Lets go of a storage, which the program can no longer reach, or whose references it is watching.
pub fn forget_storage(storage: &Storage) {
    let imports = with_stream(|stream| {
        let forget = |device: &mut Device| {
            let import = device.templates.forget(storage.number)?;
            if device.lead.note_release(storage.bytes) || storage.is_watched() {
                device.send(&mut stream.counters);
            }
            device.sender.forget(storage.number);
            Some(import)
        };
        Vec::from_iter(stream.devices.iter_mut().filter_map(forget))
    });
    // It is dropped outside the lock, since the program's destructor may then be called.
    drop(imports);
}

pub fn add_user_event() {
    OPEN_USER_EVENTS.fetch_add(1, Ordering::Relaxed);
    with_stream(|stream| {
        stream.end_sequences(None);
        stream.devices.iter_mut().for_each(|device| device.queues.forget_events());
    });
}

pub fn note_user_event_set(status: Status) {
    // The commands that depend on a failed one must fail too, which only the driver can see to.
    if status != opencl_sys::CL_COMPLETE {
        return;
    }
    OPEN_USER_EVENTS.fetch_sub(1, Ordering::Relaxed);
}

/// The program may take the end of its next wait to mean that a callback has run.
pub fn note_callback(event: Handle) {
    let queue = events::find(event).map(|ours| ours.about.queue.handle());
    with_stream(|stream| {
        for device in &mut stream.devices {
            queue.and_then(|queue| device.queues.get(queue)).map(Queue::note_given);
            device.cutter.note_visible(false);
        }
    });
}

extern "C" fn before_fork() {
    send_all();
}

/// It has none of our threads, and no driver lets it use its parent's queues.
extern "C" fn in_forked_child() {
    IS_ON.store(false, Ordering::Relaxed);
}

/// What is still held stays so. Only a later call could show that, and such a call sends it.
extern "C" fn before_exit() {
    with_stream(|stream| {
        for device in &mut stream.devices {
            device.tuner.leave_notes(&device.builds.loaded.session.engine);
        }
    });
}
