//! The runs of all the traced processes, and what they say of a capture's prospects.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cli::console::counted;

/// A run of fewer launches has little overhead to save.
const LONG_RUN: usize = 8;

/// A line of `runs.jsonl`. Each number is of launches.
#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Run { run: usize, ended_by: String },
    Saved { saved: usize },
    Unsaved { unsaved: usize, why: String },
}

#[derive(Default, Serialize)]
pub struct Summary {
    launches: usize,
    runs: usize,
    longest_run: usize,
    launches_in_long_runs: usize,
    /// The number of runs that each call ended.
    ended_by: BTreeMap<String, usize>,
    saved_launches: usize,
    pub manifest: Option<PathBuf>,
    /// Why no longer run was saved.
    unsaved: Option<String>,
    /// The folder of the longest run that was saved.
    #[serde(skip)]
    pub job: Option<PathBuf>,
}

impl Summary {
    pub fn read(scratch: &Path) -> Result<Self> {
        let mut summary = Self::default();
        let mut longest_unsaved = 0;
        for process in fs::read_dir(scratch).map_err(super::about(scratch))?.flatten().map(|entry| entry.path()) {
            let Ok(file) = File::open(process.join("runs.jsonl")) else { continue };
            // A process that was killed may have left half a line.
            for line in BufReader::new(file).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
                match line {
                    Line::Run { run, ended_by } => summary.count(run, ended_by),
                    Line::Saved { saved } if saved > summary.saved_launches => {
                        (summary.saved_launches, summary.job) = (saved, Some(process.join("job")));
                    }
                    Line::Unsaved { unsaved, why } if unsaved > longest_unsaved => {
                        (longest_unsaved, summary.unsaved) = (unsaved, Some(why));
                    }
                    Line::Saved { .. } | Line::Unsaved { .. } => {}
                }
            }
        }
        summary.unsaved.take_if(|_| longest_unsaved <= summary.saved_launches);
        Ok(summary)
    }

    fn count(&mut self, launches: usize, ended_by: String) {
        self.launches += launches;
        self.runs += 1;
        self.longest_run = self.longest_run.max(launches);
        self.launches_in_long_runs += if launches >= LONG_RUN { launches } else { 0 };
        *self.ended_by.entry(ended_by).or_default() += 1;
    }

    pub fn text(&self, was_to_save: bool) -> String {
        let launches = |count| counted(count, "launch", "launches");
        if self.launches == 0 {
            return "saw no launch of an OpenCL kernel".into();
        }
        let mut endings: Vec<_> = self.ended_by.iter().collect();
        endings.sort_by_key(|&(_, &runs)| std::cmp::Reverse(runs));
        let endings: Vec<String> = endings.iter().map(|(call, runs)| format!("{call} ({runs})")).collect();
        let runs = counted(self.runs, "sequence", "sequences");
        let mut lines = vec![
            format!(
                "{} in {runs} between waits; the longest has {}",
                launches(self.launches),
                launches(self.longest_run)
            ),
            format!("the sequences end at {}", endings.join(", ")),
            match (100 * self.launches_in_long_runs).div_ceil(self.launches) {
                0 => format!(
                    "no sequence has {LONG_RUN} launches, so a capture gains little until some of those waits go"
                ),
                share => {
                    format!(
                        "{share}% of the launches are in sequences of {LONG_RUN} or more, which a capture could replay"
                    )
                }
            },
        ];
        if !was_to_save {
            lines.push("`--out DIR` saves the longest sequence, for `bench`".into());
        } else if let Some(why) = &self.unsaved {
            lines.push(format!("the longest sequence was not saved: {why}"));
        }
        if let Some(manifest) = &self.manifest {
            lines.push(format!(
                "saved {}; next: uberkernel bench {}",
                launches(self.saved_launches),
                manifest.display()
            ));
        }
        lines.join("\n")
    }
}
