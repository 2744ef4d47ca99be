//! Draws marks on a plotting area.

use super::panel::{Frame, Panel, rows};
use super::{GAP, MARGIN, NORMAL, SMALL};
use crate::canvas::{Anchor, Canvas, Point};
use crate::font::Paragraph;
use crate::mark::{Row, Shape, cell_edges, is_drawable};
use crate::scale::Scale;
use crate::style::{self, INK, SOFT_INK};
use crate::{Axes, Mark};

pub const LINE_WIDTH: f64 = 1.6;
pub const FAINT: f64 = 0.4;
/// A line with more points than this is thin and solid, since dashes would read as noise.
const CROWDED: usize = 400;
/// The pixels from one of a line's markers to the next.
const MARKER_SPACING: f64 = 90.0;

pub fn dashes(style: usize, points: usize) -> &'static str {
    style::dashes(if points > CROWDED { 0 } else { style })
}

/// Whether the series of a mark has points of its own.
pub fn has_points(axes: &Axes, mark: &Mark) -> bool {
    axes.marks.iter().any(|m| m.label == mark.label && matches!(m.shape, Shape::Points(_)))
}

/// Whether there is another series, from which markers must tell that of a mark.
pub fn has_company(axes: &Axes, mark: &Mark) -> bool {
    axes.marks.iter().any(|other| other.label != mark.label)
}

pub fn draw(canvas: &mut Canvas, panel: &Panel, frame: &Frame) {
    let marks = &panel.axes.marks;
    let is_shading = |mark: &&Mark| matches!(mark.shape, Shape::Band(_) | Shape::Span(_));
    for mark in marks.iter().filter(is_shading).chain(marks.iter().filter(|m| !is_shading(m))) {
        let has_area = matches!(mark.shape, Shape::Line(_) | Shape::Band(_));
        if has_area && !mark.extent().into_iter().all(|point| panel.shows(point)) {
            let mut whole = Canvas::default();
            shape(&mut whole, panel, frame, mark);
            canvas.clipped(whole, [frame.left, frame.top], [frame.right, frame.bottom]);
        } else {
            shape(canvas, panel, frame, mark);
        }
    }
    for (at, (mark, row)) in rows(panel.axes).enumerate() {
        draw_row(canvas, panel, frame, mark, row, at as f64);
    }
}

fn shape(canvas: &mut Canvas, panel: &Panel, frame: &Frame, mark: &Mark) {
    let style = mark.style.unwrap_or(0);
    let (color, place) = (style::css_color(style), |point: &Point| panel.place(frame, *point));
    match &mark.shape {
        Shape::Line(points) if points.len() > 1 => {
            let line: Vec<Point> = points.iter().map(place).collect();
            let width = if mark.faint || line.len() > CROWDED { 0.9 } else { LINE_WIDTH };
            canvas.stroke(&line, &color, width, dashes(style, line.len()));
            if !has_points(panel.axes, mark) && has_company(panel.axes, mark) {
                canvas.markers(&spaced(&line, frame, style), style, &color, 3.2, 1.0);
            }
        }
        Shape::Line(points) | Shape::Points(points) => {
            let shown: Vec<Point> = points.iter().filter(|p| panel.shows(**p)).map(place).collect();
            let (radius, opacity) = match points.len() {
                _ if mark.faint => (2.6, FAINT),
                0..=12 => (4.2, 1.0),
                _ => (2.9, 0.9),
            };
            canvas.markers(&shown, style, &color, radius, if mark.hollow { 0.0 } else { opacity });
        }
        Shape::Band(band) if !band.is_empty() => {
            let edge = |end: usize| band.iter().map(move |point| place(&[point[0], point[end]]));
            canvas.fill(&edge(1).chain(edge(2).rev()).collect::<Vec<_>>(), &color, 0.18);
        }
        Shape::Span(ends) => {
            let [from, to] = ends.map(|x| place(&[x, 0.0])[0]);
            canvas.block([from, frame.top], [to, frame.bottom], &color, 0.18);
        }
        Shape::Cells(cells) => heat_map(canvas, panel, frame, cells, &mark.label),
        Shape::Band(_) | Shape::Row(_) => {}
    }
}

/// Places along a line for its markers, staggered by style so that lines which coincide all show.
fn spaced(line: &[Point], frame: &Frame, style: usize) -> Vec<Point> {
    let mut next = frame.left + MARKER_SPACING * (0.2 + 0.382 * style as f64).fract();
    let mut places = Vec::new();
    for (&[x0, y0], &[x1, y1]) in line.iter().zip(&line[1..]) {
        while next < x1.min(frame.right) {
            places.extend((next >= x0).then(|| [next, y0 + (y1 - y0) * (next - x0) / (x1 - x0)]));
            next += MARKER_SPACING;
        }
    }
    if places.is_empty() { vec![line[line.len() / 2]] } else { places }
}

/// What runs off the scale ends in an arrowhead, and its caption still gives the value.
fn draw_row(canvas: &mut Canvas, panel: &Panel, frame: &Frame, mark: &Mark, row: &Row, at: f64) {
    let color = style::css_color(mark.style.unwrap_or(0));
    let across = |value: f64| panel.place(frame, [value, at])[0].min(frame.right).max(frame.left);
    let y = panel.place(frame, [0.0, at])[1];
    let edge = frame.right + panel.right() - MARGIN;
    canvas.text(&Paragraph::line(&row.caption, SMALL), [edge, y], Anchor::End, INK);
    if !is_drawable(row.value) {
        return;
    }
    let (x, shown, half) = (across(row.value), panel.x.shows(row.value), 6.5);
    let neck = if shown { x } else { x - 10f64.copysign(panel.x.share(row.value)) };
    if row.bar {
        canvas.block(
            [across(0.0), y - half],
            [neck, y + half],
            &color,
            if shown { 0.8 } else { 0.3 },
        );
    }
    if !shown {
        return canvas.fill(&[[neck, y - half], [x, y], [neck, y + half]], &color, 1.0);
    }
    if let Some(ends) = row.interval {
        canvas.stroke(&ends.map(|end| [across(end), y]), INK, 1.0, "none");
        for x in ends.into_iter().filter(|&end| panel.x.shows(end)).map(across) {
            canvas.rule([x, y - 3.0], [x, y + 3.0], INK);
        }
    }
    if !row.bar {
        canvas.markers(&[[x, y]], 0, &color, 3.8, if mark.hollow { 0.0 } else { 1.0 });
    }
}

fn heat_map(canvas: &mut Canvas, panel: &Panel, frame: &Frame, cells: &[[f64; 3]], label: &str) {
    const SHADES: u32 = 48;
    // Neighbours overlap by this much, or smoothing would leave a seam between them.
    const OVERLAP: f64 = 0.4;
    let edges = [0, 1].map(|dimension| cell_edges(cells, dimension));
    let key = Scale::fitting(&cells.iter().map(|cell| cell[2]).collect::<Vec<_>>(), false, 0.0, 7);
    for cell in cells {
        let [[left, right], [low, high]] = [0, 1].map(|dimension| {
            let edges = &edges[dimension];
            let after =
                edges.partition_point(|&edge| edge < cell[dimension]).clamp(1, edges.len() - 1);
            [edges[after - 1], edges[after]]
        });
        let [[left, top], [right, bottom]] =
            [[left, high], [right, low]].map(|p| panel.place(frame, p));
        let color = style::ramp(key.share(cell[2]));
        canvas.block(
            [left - OVERLAP, top - OVERLAP],
            [right + OVERLAP, bottom + OVERLAP],
            &color,
            1.0,
        );
    }

    let (left, height) = (frame.right + MARGIN, frame.bottom - frame.top);
    for shade in (0..SHADES).map(|shade| f64::from(shade) / f64::from(SHADES)) {
        let top = frame.top + height * shade;
        canvas.block([left, top], [left + MARGIN, frame.bottom], &style::ramp(1.0 - shade), 1.0);
    }
    for (value, text) in &key.ticks {
        let at = [left + MARGIN + GAP, frame.bottom - height * key.share(*value)];
        canvas.text(&Paragraph::line(text, SMALL), at, Anchor::Start, SOFT_INK);
    }
    let at = [frame.right + panel.right() - MARGIN, frame.top + height / 2.0];
    canvas.text(&Paragraph::line(label, NORMAL), at, Anchor::Upright, INK);
}
