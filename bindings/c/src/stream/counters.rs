//! What this process has counted for the report. It lies in a shared file, so it outlasts a crash or an `_exit`.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::Instant;

use uberkernel::foreign::exec::{COUNTERS, Counter, Reason};

const COUNT: usize = Reason::FIRST + Reason::ALL.len();

/// With no report, it counts nothing.
#[derive(Default)]
pub struct Counters {
    values: Option<&'static mut [u64; COUNT]>,
    first_launch: Option<Instant>,
}

impl Counters {
    pub fn in_folder(folder: Option<&Path>) -> Self {
        let map = |folder| {
            let (file, _) = tempfile::Builder::new().suffix(COUNTERS).tempfile_in(folder).ok()?.keep().ok()?;
            // To write to a mapped hole on a full disk would end the process.
            std::io::Write::write_all(&mut &file, &[0; 8 * COUNT]).ok()?;
            let access = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: the file is that long and ours alone, and it is never unmapped.
            unsafe {
                let first = libc::mmap(std::ptr::null_mut(), 8 * COUNT, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
                (first != libc::MAP_FAILED).then(|| &mut *first.cast())
            }
        };
        Self { values: folder.and_then(map), first_launch: None }
    }

    pub fn add(&mut self, counter: Counter, count: usize) {
        self.values.iter_mut().for_each(|values| values[counter as usize] += count as u64);
    }

    pub fn note_launch(&mut self) {
        self.add(Counter::Launches, 1);
        self.first_launch.get_or_insert_with(Instant::now);
    }

    /// For launches that have each gone to the driver by themselves.
    pub fn note_unmerged(&mut self, reason: Reason, launches: usize) {
        self.add(Counter::Sent, launches);
        self.values.iter_mut().for_each(|values| values[Reason::FIRST + reason as usize] += launches as u64);
    }

    pub fn note_wait(&mut self) {
        if let Some((values, first_launch)) = self.values.as_mut().zip(self.first_launch) {
            values[Counter::Nanoseconds as usize] = first_launch.elapsed().as_nanos() as u64;
        }
    }
}
