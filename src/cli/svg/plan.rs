//! A plan as rows of tiles, read like lines of text: a tile is one task, or has a stripe for each of a sequence.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::{Explanation, LaunchReport, TaskReport};
use indicatif::HumanCount;

use super::canvas::{Area, CHARACTER, MARGIN, Style, Svg, WIDTH, shorten};
use super::waits;
use crate::cli::console::counted;

const COLOURS: [&str; 12] = [
    "#7fb2e5", "#f5a962", "#8fd18a", "#ef8a8a", "#bfa3e0", "#e8d15f", "#6fd0cc", "#f2a9d2", "#c49c83", "#b5cf5b",
    "#8f9bf0", "#5fb89a",
];
const OTHER: &str = "#9aa5b1";
const PADDING: &str = "#d4d4d4";
const LEFT: f64 = MARGIN + 90.0;
const LINE: f64 = WIDTH - MARGIN - LEFT;
const ROW: f64 = 18.0;
const LABEL: f64 = 14.0;
const NARROWEST_TILE: f64 = 5.0;

// Past these a picture says no more, so tiles are merged and the rest is counted.
const MOST_TILES: usize = 4096;
const MOST_STRIPES: usize = 16;
const MOST_SECTIONS: usize = 64;
const MOST_REASONS: usize = 3;

/// The tasks that one tile stands for.
struct Tile<'a> {
    tasks: Vec<&'a TaskReport>,
    /// In work-items.
    width: u64,
    /// The number beside a row that starts with this tile.
    position: u64,
}

pub fn draw(plan: &Explanation) -> Svg {
    let title =
        format!("{} in {}", counted(plan.tasks, "task", "tasks"), counted(plan.launches.len(), "launch", "launches"));
    let mut svg = Svg::new(&title, &format!("strategy {} on {}", plan.strategy, plan.device));
    let palette = palette(plan);
    let mut legend = palette.clone();
    if plan.launches.iter().flat_map(|launch| &launch.tasks).any(|task| colour(&palette, task) == OTHER) {
        legend.push(("other kernels", OTHER));
    }
    legend.push(("padding", PADDING));
    svg.legend(&legend);
    waits::by_kernel(&mut svg, plan, |task| colour(&palette, task));

    let (mut first, mut areas) = (0, HashMap::new());
    for section in plan.launches.chunk_by(|a, b| !a.stitched && !b.stitched).take(MOST_SECTIONS) {
        let tiles = match section {
            [launch] if launch.stitched => stitched(&mut svg, first, launch),
            _ => solo(&mut svg, first, section),
        };
        areas.extend(lay_out(&mut svg, tiles, &palette));
        first += section.len();
    }
    if first < plan.launches.len() {
        svg.line(
            Style::Strong,
            &format!("and {}", counted(plan.launches.len() - first, "more launch", "more launches")),
        );
    }
    waits::by_task(&mut svg, plan, &areas);
    svg
}

/// A colour for each of the kernels with the most tasks.
fn palette(plan: &Explanation) -> Vec<(&str, &'static str)> {
    let mut uses = BTreeMap::new();
    for task in plan.launches.iter().flat_map(|launch| &launch.tasks) {
        uses.entry(task.kernel.as_str()).or_insert((0, task.task)).0 += 1;
    }
    let mut kernels: Vec<_> = uses.into_iter().collect();
    kernels.sort_by_key(|&(_, (count, first))| (Reverse(count), first));
    kernels.into_iter().map(|(kernel, _)| kernel).zip(COLOURS).collect()
}

fn colour(palette: &[(&str, &'static str)], task: &TaskReport) -> &'static str {
    palette.iter().find(|(kernel, _)| *kernel == task.kernel).map_or(OTHER, |(_, colour)| colour)
}

fn stitched<'a>(svg: &mut Svg, number: usize, launch: &'a LaunchReport) -> Vec<Tile<'a>> {
    let LaunchReport { wave: level, work_items, group_size, tasks, .. } = launch;
    let (count, items) = (counted(tasks.len(), "task", "tasks"), HumanCount(*work_items));
    svg.line(
        Style::Strong,
        &format!(
            "launch {number}, stitched, dependency level {level}: {count} on {items} work-items \
             in work-groups of {group_size}"
        ),
    );
    let has_steps = tasks.iter().any(|task| task.pipeline.is_some());
    let stripes = if has_steps { "; the tasks of a striped tile run in turn, from the top down" } else { "" };
    svg.line(Style::Faint, &format!("each row starts at the get_global_id(0) beside it{stripes}"));
    let mut tasks: Vec<_> = tasks.iter().collect();
    tasks.sort_by_key(|task| (task.start, task.task));
    let ranges = tasks.chunk_by(|a, b| a.start == b.start);
    ranges.map(|steps| Tile { tasks: steps.to_vec(), width: steps[0].width, position: steps[0].start }).collect()
}

fn solo<'a>(svg: &mut Svg, first: usize, launches: &'a [LaunchReport]) -> Vec<Tile<'a>> {
    let heading = match launches.len() {
        1 => format!("launch {first}, solo"),
        len => format!(
            "launches {first} to {}, solo: a tile is a launch, and each row starts at the launch beside it",
            first + len - 1
        ),
    };
    svg.line(Style::Strong, &heading);
    let mut reasons = BTreeMap::new();
    for reason in launches.iter().filter_map(|launch| launch.reason.as_deref()) {
        *reasons.entry(reason).or_insert(0) += 1;
    }
    for (reason, count) in reasons.iter().take(MOST_REASONS) {
        svg.line(Style::Faint, &format!("{}: {reason}", counted(*count, "launch", "launches")));
    }
    if reasons.len() > MOST_REASONS {
        svg.line(
            Style::Faint,
            &format!("and {}", counted(reasons.len() - MOST_REASONS, "more reason", "more reasons")),
        );
    }
    let tile = |(launch, number): (&'a LaunchReport, u64)| Tile {
        tasks: launch.tasks.iter().collect(),
        width: launch.work_items,
        position: number,
    };
    launches.iter().zip(first as u64..).map(tile).filter(|tile| !tile.tasks.is_empty()).collect()
}

/// Gives each task with the area of its tile.
fn lay_out(svg: &mut Svg, tiles: Vec<Tile>, palette: &[(&str, &'static str)]) -> Vec<(usize, Area)> {
    let merged = tiles.len().div_ceil(MOST_TILES).max(1);
    if merged > 1 {
        svg.line(Style::Faint, &format!("a tile stands for {merged} NDRanges, and shows the first"));
    }
    let total: f64 = tiles.iter().map(|tile| tile.width as f64).sum();
    let rows = tiles.len().div_ceil(16).clamp(1, 41) as f64;
    let scale = rows * LINE / total.max(1.0);
    let stripes = tiles.iter().map(|tile| tile.tasks.len()).max().unwrap_or(1).min(MOST_STRIPES);
    let height = ROW.max(3.0 * stripes as f64);
    let label_height = if stripes > 1 { LABEL } else { 0.0 };
    let has_waits = tiles.iter().flat_map(|tile| &tile.tasks).any(|task| task.waits.is_some());
    let gap = if has_waits { 24.0 } else { 3.0 };

    let (mut x, mut areas) = (0.0, Vec::new());
    svg.y += label_height;
    for (index, group) in tiles.chunks(merged).enumerate() {
        let width = (scale * group.iter().map(|tile| tile.width as f64).sum::<f64>()).clamp(NARROWEST_TILE, LINE);
        // A row may run a little into the margin, so that one small tile does not start another.
        if x + width > LINE + MARGIN / 2.0 {
            (x, svg.y) = (0.0, svg.y + height + gap + label_height);
        }
        if index == 0 || x == 0.0 {
            svg.text(LEFT - 6.0, svg.y + 13.0, Style::Tick, &HumanCount(group[0].position).to_string());
        }
        let area = Area { x: LEFT + x, y: svg.y, width: width - 1.0, height };
        draw_tile(svg, &group[0], area, palette);
        label_steps(svg, &group[0], area);
        areas.extend(group.iter().flat_map(|tile| &tile.tasks).map(|task| (task.task, area)));
        x += width;
    }
    svg.y += height + 14.0;
    areas
}

/// Above a tile of several tasks, as much as fits of `sequence of 12 tasks`.
fn label_steps(svg: &mut Svg, tile: &Tile, area: Area) {
    let [first, _, ..] = tile.tasks[..] else { return };
    let is_fused = first.chain.is_some() && tile.tasks.iter().all(|task| task.chain == first.chain);
    let (kind, count) = (if is_fused { "fusion" } else { "sequence" }, HumanCount(tile.tasks.len() as u64));
    let labels = [format!("{kind} of {count} tasks"), format!("{kind} ×{count}"), kind.into(), format!("×{count}")];
    if let Some(label) = labels.iter().find(|label| CHARACTER * label.chars().count() as f64 <= area.width) {
        svg.text(area.x, area.y - 3.0, Style::Faint, label);
    }
}

fn draw_tile(svg: &mut Svg, tile: &Tile, area: Area, palette: &[(&str, &'static str)]) {
    let height = area.height / tile.tasks.len().min(MOST_STRIPES) as f64;
    for (stripe, task) in tile.tasks.iter().take(MOST_STRIPES).enumerate() {
        let area = Area { y: area.y + height * stripe as f64, height, ..area };
        let TaskReport { task: number, name, kernel, items, width, padding, .. } = task;
        let busy = width.saturating_sub(*padding);
        let mut tooltip = format!(
            "task {number}, {name}: {kernel} on an NDRange of {items}; work-items: {busy} busy, {padding} idle"
        );
        if let Some(wait) = &task.waits {
            tooltip += &format!("; waits for task {} on {}", wait.task, wait.buffer);
        }
        svg.rectangle(area, colour(palette, task), Some(&tooltip));
        let idle = area.width * (*padding as f64 / (*width).max(1) as f64).min(0.9);
        if *padding > 0 {
            svg.rectangle(Area { x: area.x + area.width - idle, width: idle, ..area }, PADDING, None);
        }
        let room = area.width - idle - 3.0;
        if height >= 12.0 && room >= CHARACTER * number.to_string().len() as f64 {
            let label =
                if room > 12.0 * CHARACTER { shorten(&format!("{number} {name}"), room) } else { number.to_string() };
            svg.text(area.x + 2.0, area.y + height / 2.0 + 4.0, Style::Plain, &label);
        }
    }
}
