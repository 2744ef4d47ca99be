//! Lays a chart's panels out in a grid.

mod legend;
mod marks;
mod panel;

use self::legend::Legend;
use self::panel::{Frame, Panel};
use crate::Chart;
use crate::canvas::{Anchor, Canvas};
use crate::font::Paragraph;
use crate::mark::Shape;
use crate::style::INK;

/// Across a page of 7 inches, small text is then 7 points high.
const WIDTH: f64 = 840.0;
const SMALL: f64 = 12.0;
const NORMAL: f64 = 13.0;
const MARGIN: f64 = 10.0;
const GAP: f64 = 5.0;

pub fn svg(chart: &Chart) -> String {
    let chart = &styled(chart.clone());
    let width = if chart.narrow { WIDTH / 2.0 } else { WIDTH };
    let inner = width - 2.0 * MARGIN;
    let columns = chart.columns.clamp(1, chart.panels.len().clamp(1, 4));
    let column_width = inner / columns as f64;
    let mut panels = measure(chart, columns, column_width);

    let (mut canvas, mut top) = (Canvas::default(), MARGIN);
    let header = Paragraph::new(&chart.header.join(" · "), SMALL, inner);
    canvas.text(&header, [MARGIN, top + header.height() / 2.0], Anchor::Start, INK);
    top += header.height() + if header.lines.is_empty() { 0.0 } else { GAP };
    if let [first, others @ ..] = &panels[..]
        && others.iter().all(|panel| panel.legend.is_like(&first.legend))
    {
        let shared = Legend::new(first.axes, |point| first.shows(point), inner);
        shared.draw(&mut canvas, [MARGIN, top]);
        top += shared.height;
        panels.iter_mut().for_each(|panel| panel.legend = Legend::default());
    }

    // Panels in a row share their top and bottom edges, and panels in a column their sides.
    for row in panels.chunks(columns) {
        let most = |of: fn(&Panel) -> f64| row.iter().map(of).fold(0.0, f64::max);
        let plot_top = top + most(|panel| panel.above());
        let bottom = plot_top + most(|panel| panel.height);
        for (column, panel) in row.iter().enumerate() {
            let stack = || panels.iter().skip(column).step_by(columns);
            let edge = MARGIN + column as f64 * column_width;
            let left = edge + stack().map(Panel::left).fold(0.0, f64::max);
            let right = edge + column_width - stack().map(Panel::right).fold(0.0, f64::max);
            panel.draw(&mut canvas, edge, &Frame { left, right, top: plot_top, bottom });
        }
        top = bottom + most(|panel| panel.below()) + MARGIN;
    }
    canvas.document(&chart.title, width, top.ceil())
}

/// Gives each mark without a style that of its label's place in its panel.
fn styled(mut chart: Chart) -> Chart {
    for axes in &mut chart.panels {
        let mut labels = Vec::new();
        for mark in &mut axes.marks {
            if !labels.contains(&mark.label) {
                labels.push(mark.label.clone());
            }
            mark.style = mark.style.or(labels.iter().position(|known| *known == mark.label));
        }
    }
    chart
}

fn measure(chart: &Chart, columns: usize, width: f64) -> Vec<Panel<'_>> {
    let panels = &chart.panels;
    let has_rows = panels.iter().any(|axes| axes.has(|shape| matches!(shape, Shape::Row(_))));
    let stacked = columns == 1
        && panels.len() > 1
        && !has_rows
        && panels.iter().all(|axes| axes.x.label == panels[0].x.label);
    let height = match panels.len() {
        _ if stacked => 130.0,
        1 | 2 => 230.0,
        _ => 170.0,
    };
    let measured = panels.iter().enumerate().map(|(at, axes)| {
        let sharers = if stacked { &panels[..] } else { std::slice::from_ref(axes) };
        let xs: Vec<f64> = sharers.iter().flat_map(|axes| axes.reach(0)).collect();
        let panel = Panel::new(axes, &xs, width, height);
        if stacked && at + 1 < panels.len() { panel.without_x_labels() } else { panel }
    });
    measured.collect()
}
