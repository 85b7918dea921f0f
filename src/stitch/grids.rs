//! The words of the table that tell a grid what to do.
//!
//! In a launch of grids, the map gives each group the position of its grid's [`GRID_FIELDS`]. Its flow is a list of
//! operations, each a superstep or a check, with the [`OP_FIELDS`]. A superstep has a map and records of its own, as a launch has.

use std::ops::Range;

use super::encoder::{Encoder, Numbers};
use super::record::{COUNTER_WORDS, HEADER_WORDS};
use crate::error::Result;
use crate::schedule::{Check, GRID_COPY_WORDS, Grid, Op, Problem, Stitched};

/// `COUNTERS` is the first of its own two, counted from the launch's first. All its words lie before `END`.
pub(super) const GRID_FIELDS: [&str; 4] = ["WORKERS", "COUNTERS", "FIRST_OP", "END"];
/// From word 1 on. `GROUPS` is 0 for a check, and `MOST` for one that ends no round. The end of the flow is at 0.
/// A superstep's map ends at `LAST`, which stands for all later groups too. A check has its flag where a record has its first pointer.
pub(super) const OP_FIELDS: [&str; 11] =
    ["GROUPS", "MAP", "LAST", "GO_ON", "EXIT", "MOST", "DEPTH", "LOOP", "FLAG_BYTES", "STOPS_IF_ZERO", "IS_RACED"];
const SUPERSTEP_WORDS: usize = 5;
const CHECK_WORDS: usize = HEADER_WORDS + 2;
/// One lets groups join the grid, and the other counts their arrivals at the ends of supersteps.
const COUNTERS_OF_A_GRID: u32 = 2;

/// The buffer of counters starts with a `ulong` for each loop, to which grids add its rounds.
pub(crate) const ROUNDS_BYTES: u64 = 8;

pub(super) fn counters_for_rounds(loops: usize) -> u32 {
    (ROUNDS_BYTES as usize * loops).div_ceil(COUNTER_WORDS * size_of::<u32>()) as u32
}

/// Whether the groups of these launches are to keep their grids' words in local memory. A CPU's cache serves as well.
pub(crate) fn grids_fit_local_memory(problem: Problem<'_>, launches: &[&Stitched]) -> Result<bool> {
    Ok(!problem.profile.loops_over_items && Encoder::trial(problem, launches)?.most_words_of_a_grid <= GRID_COPY_WORDS)
}

impl Encoder<'_> {
    /// Appends the launch's map, and then each grid. Returns how many counters they take.
    pub(super) fn grids(&mut self, launch: &Stitched, grids: &[Grid], numbers: &Numbers) -> Result<u32> {
        let mut map = self.table.words.len();
        self.table.words.resize(map + (launch.work_items / launch.group) as usize, 0);
        let mut counters = 0;
        for grid in grids {
            let header = self.table.words.len();
            self.table.words[map..][..grid.workers as usize].fill(header as u32);
            map += grid.workers as usize;
            self.table.words.extend([grid.workers, counters, (header + GRID_FIELDS.len()) as u32, 0]);
            counters += if grid.workers > 1 { COUNTERS_OF_A_GRID } else { 0 };
            self.flow(launch, grid, numbers)?;
            self.table.words[header + GRID_FIELDS.len() - 1] = self.table.words.len() as u32;
            self.most_words_of_a_grid = self.most_words_of_a_grid.max(self.table.words.len() - header);
        }
        Ok(counters)
    }

    fn flow(&mut self, launch: &Stitched, grid: &Grid, numbers: &Numbers) -> Result<()> {
        let mut positions = Vec::with_capacity(grid.flow.ops.len() + 1);
        for op in &grid.flow.ops {
            positions.push(self.table.words.len() as u32);
            let words =
                if let Op::Run(stretch) = *op { SUPERSTEP_WORDS * grid.supersteps[stretch].len() } else { CHECK_WORDS };
            self.table.words.resize(self.table.words.len() + words, 0);
        }
        positions.push(0);
        for (op, bounds) in grid.flow.ops.iter().zip(positions.windows(2)) {
            match op {
                Op::Run(stretch) => {
                    self.supersteps(launch, &grid.supersteps[*stretch], [bounds[0], bounds[1]], numbers)?
                }
                Op::Check(check) => {
                    let words = self.check(grid, check, &positions);
                    self.table.words[bounds[0] as usize..][..CHECK_WORDS].copy_from_slice(&words);
                }
            }
        }
        Ok(())
    }

    /// Writes their operations from `first` on, and appends their maps and records.
    fn supersteps(
        &mut self,
        launch: &Stitched,
        supersteps: &[(Range<usize>, u32)],
        [first, after]: [u32; 2],
        numbers: &Numbers,
    ) -> Result<()> {
        for (number, (places, work_items)) in supersteps.iter().enumerate() {
            let at = first as usize + number * SUPERSTEP_WORDS;
            let go_on = if number + 1 == supersteps.len() { after } else { (at + SUPERSTEP_WORDS) as u32 };
            let places = &launch.places[places.clone()];
            let last = places.iter().map(|place| place.first / launch.group).fold(0, u32::max);
            let map = self.map_and_records(launch, places, last + 1, numbers)?;
            self.table.words[at..][..SUPERSTEP_WORDS].copy_from_slice(&[
                0,
                work_items / launch.group,
                map,
                last,
                go_on,
            ]);
        }
        Ok(())
    }

    fn check(&self, grid: &Grid, check: &Check, positions: &[u32]) -> [u32; CHECK_WORDS] {
        let [most, depth, number] =
            check.counter.map_or([0; 3], |counter| [counter.most, counter.depth as u32, counter.of.index() as u32]);
        let [bytes, stops_if_zero, is_raced] = check.flag.map_or([0; 3], |flag| {
            [flag.span.bytes as u32, flag.stops_if_zero.into(), grid.is_raced(flag.span).into()]
        });
        let fields: [u32; OP_FIELDS.len()] = [
            0,
            0,
            0,
            positions[check.go_on],
            positions[check.exit],
            most,
            depth,
            number,
            bytes,
            stops_if_zero,
            is_raced,
        ];
        let mut words = [0; CHECK_WORDS];
        words[0] = 1 << 20;
        words[1..=fields.len()].copy_from_slice(&fields);
        words[HEADER_WORDS..].copy_from_slice(&check.flag.map_or([0; 2], |flag| self.pointer(flag.span)));
        words
    }
}
