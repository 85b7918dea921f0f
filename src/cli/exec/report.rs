//! What all the processes of a program have counted.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cli::console::counted;
use crate::cli::program::about;
use crate::foreign::exec::{COUNTERS, Counter, Reason};

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    saw_opencl: bool,
    launches: u64,
    sent: u64,
    seconds: f64,
    /// The commonest first.
    not_merged: Vec<NotMerged>,
}

#[derive(Serialize, Deserialize)]
struct NotMerged {
    launches: u64,
    reason: String,
}

/// Empties the report's file, so that one that cannot be written is found before the run.
pub fn start(path: &Path) -> Result<File> {
    File::options().read(true).write(true).create(true).truncate(true).open(path).map_err(about(path))
}

/// The contents of each.
pub fn files_ending_in(folder: &Path, ending: &str) -> Result<Vec<Vec<u8>>> {
    let paths = fs::read_dir(folder).map_err(about(folder))?.flatten().map(|entry| entry.path());
    paths
        .filter(|path| path.to_string_lossy().ends_with(ending))
        .map(|path| fs::read(&path).map_err(about(&path)))
        .collect()
}

impl Report {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut report = Self::default();
        for bytes in files_ending_in(folder, COUNTERS)? {
            let counters = Vec::from_iter(bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned::<u64>));
            let count = |at: usize| counters.get(at).copied().unwrap_or(0);
            let not_merged = |(at, reason): (usize, &str)| NotMerged { launches: count(at), reason: reason.into() };
            report.add(Self {
                saw_opencl: count(Counter::Queues as usize) > 0,
                launches: count(Counter::Launches as usize),
                sent: count(Counter::Sent as usize),
                seconds: count(Counter::Nanoseconds as usize) as f64 / 1e9,
                not_merged: (Reason::FIRST..).zip(Reason::ALL).map(not_merged).collect(),
            });
        }
        Ok(report)
    }

    fn add(&mut self, other: Self) {
        self.saw_opencl |= other.saw_opencl;
        self.launches += other.launches;
        self.sent += other.sent;
        self.seconds += other.seconds;
        for new in other.not_merged.into_iter().filter(|new| new.launches > 0) {
            match self.not_merged.iter_mut().find(|known| known.reason == new.reason) {
                Some(known) => known.launches += new.launches,
                None => self.not_merged.push(new),
            }
        }
        self.not_merged.sort_by_key(|it| std::cmp::Reverse(it.launches));
    }

    /// Other commands that run at the same time, such as the ranks of an MPI job, may have written theirs.
    pub fn add_to(mut self, mut file: File) -> io::Result<()> {
        if file.metadata()?.is_file() {
            rustix::fs::flock(&file, rustix::fs::FlockOperation::LockExclusive)?;
            self.add(serde_json::from_reader(&file).unwrap_or_default());
            file.set_len(0).and_then(|()| file.rewind())?;
        }
        writeln!(file, "{}", serde_json::to_string_pretty(&self)?)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.saw_opencl {
            return f.write_str(
                "uberkernel saw no OpenCL call that makes a command queue. A program that is linked statically, or that \
                 clears LD_PRELOAD, cannot be reached",
            );
        }
        let launches = |count| counted(count as usize, "launch", "launches");
        let (asked, sent) = (launches(self.launches), launches(self.sent));
        writeln!(f, "uberkernel sent {asked} as {sent}, in {:.3} s from the first to the last wait", self.seconds)?;
        self.not_merged
            .iter()
            .take(4)
            .try_for_each(|it| writeln!(f, "  {} not merged: {}", launches(it.launches), it.reason))
    }
}
