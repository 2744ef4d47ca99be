//! Lays a chart out, and has `plotters` draw it.

mod legend;
mod marks;

use std::convert::Infallible;

use plotters::coord::Shift;
use plotters::drawing::DrawingAreaErrorKind;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use rlgrid_core::{Error, Result};

use self::legend::Legend;
use super::palette::{GRID, INK, SOFT_INK};
use super::scale::Scale;
use super::scene::{PX, Scene};
use super::{Axes, Chart, Mark, Shape, font};

type Area<'a> = DrawingArea<&'a mut Scene, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<Infallible>>;

const WIDTH: i32 = 1000 * PX;
const MARGIN: i32 = 10 * PX;
const SMALL: i32 = 11 * PX;
const NORMAL: i32 = 12 * PX;
const LARGE: i32 = 15 * PX;
/// The height of a line of text.
const LINE: i32 = 20 * PX;
const TICK: i32 = 3 * PX;

/// A panel whose sizes are known.
struct Panel<'a> {
    axes: &'a Axes,
    x: Scale,
    y: Scale,
    legend: Legend<'a>,
    shows_x: bool,
    /// Of the plotting area alone.
    height: i32,
}

impl Panel<'_> {
    fn above(&self) -> i32 {
        let title = if self.axes.title.is_empty() { 0 } else { LINE };
        title + self.legend.height() + LINE / 4
    }

    fn below(&self) -> i32 {
        match (self.shows_x, self.axes.x.label.is_empty()) {
            (false, _) => LINE / 4,
            (true, true) => LINE,
            (true, false) => 2 * LINE,
        }
    }

    fn left(&self) -> i32 {
        let widest = self.y.ticks.iter().map(|tick| font::width(&tick.1, SMALL)).max();
        let label = if self.axes.y.label.is_empty() { 0 } else { LINE };
        label + widest.unwrap_or(0) + 2 * TICK + PX
    }
}

pub fn scene(chart: &Chart, titled: bool) -> Result<Scene> {
    let chart = &colored(chart.clone());
    let width = if chart.narrow { WIDTH / 2 } else { WIDTH };
    let inner = width - 2 * MARGIN;
    let columns = chart.columns.clamp(1, chart.panels.len().clamp(1, 4));
    let column_width = inner / columns as i32;
    let mut panels = measure(chart, columns, column_width);

    let mut shared = Legend::default();
    if panels.len() > 1 && panels.iter().all(|panel| panel.legend.is_like(&panels[0].legend)) {
        shared = Legend::of(panels[0].axes, inner);
        panels.iter_mut().for_each(|panel| panel.legend = Legend::default());
    }

    // Panels in a row share their top and bottom edges, and panels in a column their left edge.
    let most = |row: &[Panel], of: fn(&Panel) -> i32| row.iter().map(of).max().unwrap_or(0);
    let rows = panels.chunks(columns).map(|row| {
        (row, most(row, |p| p.above()), most(row, |p| p.height), most(row, |p| p.below()))
    });
    let rows: Vec<_> = rows.collect();
    let left = |column| panels.iter().skip(column).step_by(columns).map(Panel::left).max();
    let mut top = MARGIN + if titled { LINE * 3 / 2 } else { 0 };
    let header = wrapped(&chart.header, inner);
    let body: i32 = rows.iter().map(|row| row.1 + row.2 + row.3 + MARGIN).sum();
    let size = (width as u32, (top + header.len() as i32 * LINE + shared.height() + body) as u32);
    let mut scene = Scene { size, elements: Vec::new() };

    let root = (&mut scene).into_drawing_area();
    let mut draw = || -> Drawn {
        if titled {
            let title = font::fit(&chart.title, LARGE, inner);
            root.draw_text(&title, &style(LARGE, INK, HPos::Left), (MARGIN, MARGIN + LINE / 2))?;
        }
        for line in &header {
            root.draw_text(line, &style(SMALL, SOFT_INK, HPos::Left), (MARGIN, top + LINE / 2))?;
            top += LINE;
        }
        shared.draw(&root, (MARGIN, top))?;
        top += shared.height();
        for &(row, above, height, below) in &rows {
            for (column, panel) in row.iter().enumerate() {
                let corner = (MARGIN + column as i32 * column_width, top);
                let area = root.clone().shrink(corner, (column_width, above + height + below));
                draw_panel(&area, panel, [above, below, left(column).unwrap_or(0)])?;
            }
            top += above + height + below + MARGIN;
        }
        Ok(())
    };
    draw().map_err(|error| Error::failure(format!("cannot draw `{}`: {error}", chart.title)))?;
    drop(root);
    Ok(scene)
}

fn wrapped(facts: &[String], width: i32) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for fact in facts {
        match lines.last_mut().map(|line| (format!("{line}  ·  {fact}"), line)) {
            Some((longer, line)) if font::width(&longer, SMALL) <= width => *line = longer,
            _ => lines.push(font::fit(fact, SMALL, width)),
        }
    }
    lines
}

/// Gives each mark without a colour that of its label's place in its panel.
fn colored(mut chart: Chart) -> Chart {
    for axes in &mut chart.panels {
        let mut labels = Vec::new();
        for Mark { label, color, .. } in &mut axes.marks {
            if !labels.contains(&&*label) {
                labels.push(&*label);
            }
            *color = color.or(labels.iter().position(|known| **known == *label));
        }
    }
    chart
}

fn measure(chart: &Chart, columns: usize, width: i32) -> Vec<Panel<'_>> {
    let panels = &chart.panels;
    let stacked = columns == 1
        && panels.len() > 1
        && panels.iter().all(|a| a.x.label == panels[0].x.label && bar_names(a).is_empty());
    let measured = panels.iter().enumerate().map(|(at, axes)| {
        let names = bar_names(axes);
        let height = match names.len() as i32 {
            0 if stacked => 150 * PX,
            0 if panels.len() > 2 => 190 * PX,
            0 => 260 * PX,
            bars => bars * 22 * PX + 6 * PX,
        };
        let sharers = if stacked { &panels[..] } else { std::slice::from_ref(axes) };
        let xs: Vec<f64> = sharers.iter().flat_map(|axes| marks::reach(axes, 0)).collect();
        let has = |is: fn(&Shape) -> bool| axes.marks.iter().any(|mark| is(&mark.shape));
        let x_margin = if has(|shape| matches!(shape, Shape::Points(_))) { 0.04 } else { 0.0 };
        let y_margin = if has(|shape| matches!(shape, Shape::Cells(_))) { 0.0 } else { 0.05 };
        let room = width - if names.is_empty() { 0 } else { width / 3 };
        let x = if axes.x.names.is_empty() {
            Scale::fitting(&xs, axes.x.log, x_margin, (room / (62 * PX)).max(3) as usize)
        } else {
            let names: Vec<_> =
                axes.x.names.iter().map(|n| font::fit(n, SMALL, room / 4)).collect();
            let widest = names.iter().map(|name| font::width(name, SMALL)).max().unwrap_or(0);
            Scale::columns(names, ((room - 90 * PX) / (widest + 8 * PX)).max(1) as usize)
        };
        let y = if names.is_empty() {
            let ticks = (height / (28 * PX)) as usize;
            Scale::fitting(&marks::reach(axes, 1), axes.y.log, y_margin, ticks)
        } else {
            Scale::rows(names.iter().map(|name| font::fit(name, SMALL, width / 3)).collect())
        };
        let legend = Legend::of(axes, width - 90 * PX);
        Panel { axes, x, y, legend, shows_x: !stacked || at + 1 == panels.len(), height }
    });
    measured.collect()
}

fn bar_names(axes: &Axes) -> Vec<&str> {
    let bars = axes.marks.iter().filter(|mark| matches!(mark.shape, Shape::Bar { .. }));
    bars.map(|mark| mark.label.as_str()).collect()
}

fn draw_panel(area: &Area, panel: &Panel, [above, below, left]: [i32; 3]) -> Drawn {
    let (axes, width) = (panel.axes, area.dim_in_pixel().0 as i32);
    let title = font::fit(&axes.title, NORMAL, width - left);
    area.draw_text(&title, &style(NORMAL, INK, HPos::Left), (left, LINE / 2))?;
    panel.legend.draw(area, (left, above - panel.legend.height() - LINE / 4))?;

    let mut plot = ChartBuilder::on(area)
        .margin_top(above)
        .margin_right(2 * MARGIN + marks::room_to_the_right(axes))
        .x_label_area_size(below)
        .y_label_area_size(left)
        .build_cartesian_2d(panel.x.clone(), panel.y.clone())?;
    let hidden = |_: &f64| String::new();
    let mut mesh = plot.configure_mesh();
    mesh.bold_line_style(GRID.stroke_width(PX as u32))
        .axis_style(SOFT_INK.mix(0.6).stroke_width(PX as u32 - 1))
        .set_all_tick_mark_size(TICK)
        .label_style(style(SMALL, SOFT_INK, HPos::Left))
        .axis_desc_style(style(NORMAL, INK, HPos::Left))
        .y_desc(font::fit(&axes.y.label, NORMAL, panel.height + LINE * 3 / 2));
    if panel.shows_x {
        mesh.x_desc(font::fit(&axes.x.label, NORMAL, width - left));
    } else {
        mesh.x_label_formatter(&hidden);
    }
    if !bar_names(axes).is_empty() {
        mesh.disable_y_mesh();
    }
    mesh.draw()?;
    marks::draw(plot.plotting_area(), axes)
}

/// Text that is centred on its line.
fn style(size: i32, color: RGBColor, anchor: HPos) -> TextStyle<'static> {
    ("sans-serif", f64::from(size)).into_font().color(&color).pos(Pos::new(anchor, VPos::Center))
}
