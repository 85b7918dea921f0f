//! A benchmark as a bar a strategy. The scale is logarithmic, since times may differ by hundreds of times.

use crate::harness::Benchmark;

use super::canvas::{Area, MARGIN, Style, Svg, WIDTH};
use crate::cli::console::counted;

const OURS: &str = "#3b82c4";
const BASELINE: &str = "#b5b5b5";
const FLOOR: &str = "#d9534f";
const LEFT: f64 = MARGIN + 125.0;
const RIGHT: f64 = WIDTH - 230.0;
const ROW: f64 = 30.0;

pub fn draw(benchmark: &Benchmark) -> Svg {
    let mut title = counted(benchmark.tasks, "task", "tasks");
    if !benchmark.speedup.is_nan() {
        title += &format!(": auto runs at {:.2} times the speed of the best baseline", benchmark.speedup);
    }
    let mut svg = Svg::new(&title, &benchmark.device);
    let floor = format!("one empty kernel, {}", duration(benchmark.floor_us));
    svg.legend(&[
        ("uberkernel, median", OURS),
        ("baseline, median", BASELINE),
        ("10th to 90th percentile", "#1a1a1a"),
        (&floor, FLOOR),
    ]);

    let mut rows: Vec<_> = benchmark.strategies.iter().collect();
    rows.sort_by(|(_, a), (_, b)| a.median_us.total_cmp(&b.median_us));
    let decade = |time: f64| time.max(0.01).log10();
    let low = (decade(rows.iter().map(|(_, timing)| timing.p10_us).fold(benchmark.floor_us, f64::min)) - 0.1).floor();
    let high = decade(rows.iter().map(|(_, timing)| timing.p90_us).fold(benchmark.floor_us, f64::max)).ceil();
    let x = |time: f64| LEFT + (RIGHT - LEFT) * (decade(time) - low) / (high - low);

    let (top, height) = (svg.y, ROW * rows.len() as f64);
    for power in low as i32..=high as i32 {
        let time = 10f64.powi(power);
        svg.rectangle(Area { x: x(time), y: top, width: 1.0, height }, "#e2e2e2", None);
        svg.text(x(time) - 12.0, top + height + 16.0, Style::Faint, &duration(time));
    }
    for (name, timing) in rows {
        let y = svg.y;
        let bar = Area { x: LEFT, y: y + 5.0, width: x(timing.median_us) - LEFT, height: ROW - 10.0 };
        svg.rectangle(bar, if timing.baseline { BASELINE } else { OURS }, None);
        let spread = Area {
            x: x(timing.p10_us),
            y: y + ROW / 2.0 - 1.0,
            width: x(timing.p90_us) - x(timing.p10_us),
            height: 2.0,
        };
        svg.rectangle(spread, "#1a1a1a", None);
        svg.text(MARGIN, y + 19.0, Style::Strong, name);
        let label = format!("{}, {}", duration(timing.median_us), counted(timing.launches, "launch", "launches"));
        svg.text(x(timing.p90_us) + 8.0, y + 19.0, Style::Plain, &label);
        svg.y += ROW;
    }
    svg.rectangle(Area { x: x(benchmark.floor_us), y: top, width: 1.5, height }, FLOOR, None);
    svg.text(LEFT, top + height + 34.0, Style::Faint, "time for one run, on a logarithmic scale; shorter is better");
    svg.y += 34.0;
    svg
}

fn duration(microseconds: f64) -> String {
    let (value, suffix) = match microseconds {
        ..1e3 => (microseconds, "µs"),
        ..1e6 => (microseconds / 1e3, "ms"),
        _ => (microseconds / 1e6, "s"),
    };
    format!("{} {suffix}", (value * 10.0).round() / 10.0)
}
