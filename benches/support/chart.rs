//! The sweep as a chart: time by the number of tasks, and time by their size.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::Measured;
use crate::common::Result;
use crate::one_liners::{Shape, readable};

const INK: RGBColor = RGBColor(0x24, 0x29, 0x2f);
const GRID: RGBColor = RGBColor(0xe4, 0xe7, 0xeb);

type Series = (&'static str, RGBColor, fn(&Measured) -> Option<f64>);

const SERIES: [Series; 4] = [
    ("best OpenCL baseline", RGBColor(0xd5, 0x5e, 0x00), |row| Some(row.baseline_us)),
    ("best CUDA graph", RGBColor(0x00, 0x9e, 0x73), |row| row.graph.map(|graph| graph.median_us)),
    ("uberkernel", RGBColor(0x00, 0x72, 0xb2), |row| Some(row.auto_us)),
    ("one empty launch", RGBColor(0x99, 0x99, 0x99), |row| Some(row.floor_us)),
];

/// The shapes that share one number, along the other.
struct Panel {
    title: &'static str,
    axis: &'static str,
    place: fn(Shape) -> Option<usize>,
}

const PANELS: [Panel; 2] = [
    Panel {
        title: "Tasks of 1,000 floats",
        axis: "tasks",
        place: |shape| (shape.items == 1000).then_some(shape.tasks),
    },
    Panel { title: "8 tasks", axis: "floats a task", place: |shape| (shape.tasks == 8).then_some(shape.items) },
];

pub fn draw(path: &Path, device: &str, rows: &[Measured]) -> Result {
    let points = |panel: &Panel| {
        let mut points: Vec<_> = rows.iter().filter_map(|row| Some(((panel.place)(row.shape)?, row))).collect();
        points.sort_by_key(|(place, _)| *place);
        points.dedup_by_key(|(place, _)| *place);
        points
    };
    let panels: Vec<_> =
        PANELS.iter().map(|panel| (panel, points(panel))).filter(|(_, points)| points.len() > 1).collect();
    if panels.is_empty() {
        return Err("a chart needs two shapes of 1,000 items, or two of 8 tasks".into());
    }
    let mut svg = String::new();
    {
        let whole = SVGBackend::with_string(&mut svg, (480 * panels.len() as u32, 420)).into_drawing_area();
        whole.fill(&WHITE)?;
        let body = whole.margin(8, 0, 0, 0).titled(&format!("Time for one batch on {device}"), font(20))?;
        for (area, (panel, points)) in body.split_evenly((1, panels.len())).iter().zip(&panels) {
            draw_panel(area, panel, points)?;
        }
        whole.present()?;
    }
    Ok(std::fs::write(path, svg).map_err(|error| format!("{}: {error}", path.display()))?)
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

fn draw_panel(area: &DrawingArea<SVGBackend<'_>, Shift>, panel: &Panel, points: &[(usize, &Measured)]) -> Result {
    let lines = SERIES.map(|(_, _, time)| {
        points.iter().filter_map(|(place, row)| Some((*place as f64, time(row)?))).collect::<Vec<_>>()
    });
    let (least, most) =
        lines.iter().flatten().fold((f64::MAX, 0f64), |(low, high), &(_, us)| (low.min(us), high.max(us)));
    let (first, last) = (points[0].0 as f64, points[points.len() - 1].0 as f64);
    let mut chart = ChartBuilder::on(area)
        .caption(panel.title, font(17))
        .margin(12)
        .margin_right(24)
        .x_label_area_size(44)
        .y_label_area_size(56)
        .build_cartesian_2d((first / 1.2..last * 1.2).log_scale(), (least / 2.0..most * 2.0).log_scale())?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .label_style(font(14))
        .x_labels(7)
        .y_labels(7)
        .x_desc(panel.axis)
        .x_label_formatter(&|&place| {
            if place < 1e6 { readable(place.round() as usize) } else { format!("{}M", place / 1e6) }
        })
        .y_label_formatter(&|&us| if us < 1e3 { format!("{us} µs") } else { format!("{} ms", us / 1e3) })
        .draw()?;
    for ((name, colour, _), line) in SERIES.into_iter().zip(lines).filter(|(_, line)| !line.is_empty()) {
        let style = colour.filled().stroke_width(2);
        let drawn = chart.draw_series(LineSeries::new(line, style).point_size(3))?;
        drawn.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).background_style(WHITE.mix(0.85)).label_font(font(15)).draw()?;
    Ok(())
}
