//! The runs of all the traced processes, and what `exec` would make of them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cli::console::counted;
use crate::cli::program::about;
use crate::foreign::exec::LAUNCHES_TO_DECIDE;

/// A run of fewer launches has little overhead to save.
const LONG_RUN: usize = 8;

/// A line of `runs.jsonl`. Each number is of launches.
#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Run {
        run: usize,
        ended_by: String,
    },
    Saved {
        saved: usize,
        cost: usize,
    },
    /// Without and with lazy waits.
    Forecast {
        exec_saves: [usize; 2],
    },
    Unsaved {
        unsaved: usize,
        why: String,
    },
}

#[derive(Default, Serialize)]
pub struct Summary {
    launches: usize,
    runs: usize,
    longest_run: usize,
    launches_in_long_runs: usize,
    /// The launches that `exec` would save at best, without and with `--lazy-waits`.
    exec_saves: usize,
    lazy_exec_saves: usize,
    /// The number of runs that each call ended.
    ended_by: BTreeMap<String, usize>,
    saved_launches: usize,
    pub manifest: Option<PathBuf>,
    /// Why no longer run was saved.
    unsaved: Option<String>,
    /// The folder of the costliest run that was saved.
    #[serde(skip)]
    pub job: Option<PathBuf>,
}

impl Summary {
    pub fn read(scratch: &Path) -> Result<Self> {
        let mut summary = Self::default();
        let (mut longest_unsaved, mut saved_cost) = (0, 0);
        for process in fs::read_dir(scratch).map_err(about(scratch))?.flatten().map(|entry| entry.path()) {
            let Ok(file) = File::open(process.join("runs.jsonl")) else { continue };
            // A process that was killed may have left half a line.
            for line in BufReader::new(file).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
                match line {
                    Line::Run { run, ended_by } => summary.count(run, ended_by),
                    Line::Saved { saved, cost } if cost > saved_cost => {
                        (summary.saved_launches, summary.job, saved_cost) = (saved, Some(process.join("job")), cost);
                    }
                    Line::Forecast { exec_saves: [plain, lazy] } => {
                        (summary.exec_saves, summary.lazy_exec_saves) =
                            (summary.exec_saves + plain, summary.lazy_exec_saves + lazy);
                    }
                    Line::Unsaved { unsaved, why } if unsaved > longest_unsaved => {
                        (longest_unsaved, summary.unsaved) = (unsaved, Some(why));
                    }
                    Line::Saved { .. } | Line::Unsaved { .. } => {}
                }
            }
        }
        summary.unsaved.take_if(|_| longest_unsaved <= saved_cost);
        Ok(summary)
    }

    fn count(&mut self, launches: usize, ended_by: String) {
        self.launches += launches;
        self.runs += 1;
        self.longest_run = self.longest_run.max(launches);
        self.launches_in_long_runs += if launches >= LONG_RUN { launches } else { 0 };
        *self.ended_by.entry(ended_by).or_default() += 1;
    }

    fn forecast(&self) -> String {
        let is_worth_it = |saved: usize| saved >= self.launches / 8;
        let left = |saved: usize| counted(self.launches.saturating_sub(saved), "launch", "launches");
        let (plain, lazy) = (self.exec_saves, self.lazy_exec_saves);
        if self.launches < LAUNCHES_TO_DECIDE {
            format!(
                "`exec` would gain nothing, since it needs about {LAUNCHES_TO_DECIDE} launches to find out whether merging pays"
            )
        } else if is_worth_it(plain) {
            format!("`exec` could send them as {}, and with `--lazy-waits` as {}, at best", left(plain), left(lazy))
        } else if is_worth_it(lazy) {
            format!("`exec` would gain little, but `exec --lazy-waits` could send them as {} at best", left(lazy))
        } else {
            "`exec` would gain little, even with `--lazy-waits`, since few launches are in sequences that recur".into()
        }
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
            self.forecast(),
        ];
        if !was_to_save {
            lines.push("`--out DIR` saves the costliest sequence, for `bench`".into());
        } else if let Some(why) = &self.unsaved {
            lines.push(format!("a costlier sequence was not saved: {why}"));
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
