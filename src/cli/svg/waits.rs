//! What waits for what: by kernel as a list, and by task as arrows between tiles.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::{Explanation, Order, TaskReport};

use super::canvas::{Area, CHARACTER, MARGIN, Style, Svg, WIDTH, shorten};
use crate::cli::console::counted;

// Past these a picture says no more.
const MOST_ROWS: usize = 12;
const MOST_ARROWS: usize = 48;
const NAME_WIDTH: f64 = 220.0;
const ARROW_WIDTH: f64 = 50.0;

fn tasks(plan: &Explanation) -> impl Iterator<Item = &TaskReport> {
    plan.launches.iter().flat_map(|launch| &launch.tasks)
}

fn way(order: Order) -> &'static str {
    match order {
        Order::Chain => "within a fused kernel",
        Order::Pipeline => "at a work-group barrier",
        Order::Link => "for other work-groups of the launch",
        _ => "for an earlier launch",
    }
}

/// A row for each pair of kernels, those with the most waits first.
pub fn by_kernel(svg: &mut Svg, plan: &Explanation, colour: impl Fn(&TaskReport) -> &'static str) {
    let by_number: HashMap<_, _> = tasks(plan).map(|task| (task.task, task)).collect();
    let mut kinds = BTreeMap::new();
    for (later, wait) in tasks(plan).filter_map(|task| Some((task, task.waits.as_ref()?))) {
        if let Some(&earlier) = by_number.get(&wait.task) {
            kinds.entry((&earlier.kernel, &later.kernel, way(wait.order))).or_insert((0, [earlier, later], wait)).0 +=
                1;
        }
    }
    let mut rows: Vec<_> = kinds.into_values().collect();
    rows.sort_by_key(|&(count, [_, later], _)| (Reverse(count), later.task));
    if rows.is_empty() {
        return;
    }
    svg.line(Style::Strong, "dependencies");
    for &(count, pair, wait) in rows.iter().take(MOST_ROWS) {
        let boxes =
            [MARGIN, MARGIN + NAME_WIDTH + ARROW_WIDTH].map(|x| Area { x, y: svg.y, width: NAME_WIDTH, height: 18.0 });
        for (area, task) in boxes.into_iter().zip(pair) {
            svg.rectangle(area, colour(task), None);
            svg.text(area.x + 4.0, area.y + 13.0, Style::Plain, &shorten(&task.kernel, NAME_WIDTH - CHARACTER));
        }
        let (middle, x) = (svg.y + 9.0, boxes[1].x + NAME_WIDTH + 10.0);
        svg.arrow([MARGIN + NAME_WIDTH, middle], [boxes[1].x, middle], 0.0, None);
        let who = counted(count, "task waits", "tasks wait");
        let words = format!("{who} {}, first because of {}", way(wait.order), wait.buffer);
        svg.text(x, svg.y + 13.0, Style::Faint, &shorten(&words, WIDTH - MARGIN - x));
        svg.y += 22.0;
    }
    if rows.len() > MOST_ROWS {
        svg.line(Style::Faint, &format!("and {}", counted(rows.len() - MOST_ROWS, "more pair", "more pairs")));
    }
    svg.y += 10.0;
}

/// `tiles` has the area of each task that is drawn. Tasks that share a tile need no arrow.
pub fn by_task(svg: &mut Svg, plan: &Explanation, tiles: &HashMap<usize, Area>) {
    let waits = tasks(plan).filter_map(|task| Some((task.task, task.waits.as_ref()?)));
    let waits: Vec<_> = waits.filter(|(_, wait)| !matches!(wait.order, Order::Chain | Order::Pipeline)).collect();
    let in_sight =
        waits.iter().filter_map(|&(task, wait)| Some((task, wait, [tiles.get(&wait.task)?, tiles.get(&task)?])));
    let mut drawn = 0;
    for (task, wait, [from, to]) in in_sight.take(MOST_ARROWS) {
        let tooltip = format!("the wait of task {task} for task {}, because of {}", wait.task, wait.buffer);
        let at = |area: &Area, across: f64, down: f64| [area.x + area.width * across, area.y + area.height * down];
        if to.y >= from.y + from.height {
            svg.arrow(at(from, 0.5, 1.0), at(to, 0.5, 0.0), 0.0, Some(&tooltip));
        } else {
            svg.arrow(at(from, 0.7, 1.0), at(to, 0.3, 1.0), 24.0, Some(&tooltip));
        }
        drawn += 1;
    }
    if drawn > 0 {
        let all = counted(waits.len(), "wait", "waits");
        svg.line(
            Style::Faint,
            &format!("an arrow leads to the task that waits; they show {drawn} of {all} between tiles"),
        );
    }
}
