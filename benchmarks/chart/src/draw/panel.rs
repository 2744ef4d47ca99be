//! A panel's scales, and the text around it.

use super::legend::Legend;
use super::{GAP, MARGIN, NORMAL, SMALL, marks};
use crate::Axes;
use crate::canvas::{Anchor, Canvas, Point};
use crate::font::{self, Paragraph};
use crate::mark::{Mark, Row, Shape, is_drawable};
use crate::scale::Scale;
use crate::style::{GRID, INK, SOFT_INK};

const TICK: f64 = 3.0;
/// About what a vertical axis takes, for text that is laid out before that is known.
const AXIS: f64 = 80.0;
const COLOR_KEY: f64 = 70.0;

/// The edges of a plotting area.
pub struct Frame {
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

/// Axes whose sizes are known.
pub struct Panel<'a> {
    pub axes: &'a Axes,
    pub legend: Legend<'a>,
    /// Of the plotting area alone.
    pub height: f64,
    pub x: Scale,
    y: Scale,
    title: Paragraph,
    x_label: Paragraph,
    y_label: Paragraph,
    x_ticks: Vec<Paragraph>,
    y_ticks: Vec<Paragraph>,
}

pub fn rows(axes: &Axes) -> impl Iterator<Item = (&Mark, &Row)> {
    axes.marks.iter().filter_map(|mark| match &mark.shape {
        Shape::Row(row) => Some((mark, row)),
        _ => None,
    })
}

fn most(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

impl<'a> Panel<'a> {
    /// The horizontal axis reaches `xs`. A panel of rows takes the height that they need.
    pub fn new(axes: &'a Axes, xs: &[f64], width: f64, mut height: f64) -> Self {
        let names: Vec<String> = rows(axes).map(|(mark, _)| mark.label.clone()).collect();
        let count = names.len();
        let y = if count == 0 {
            let margin =
                if axes.has(|shape| matches!(shape, Shape::Cells(_))) { 0.0 } else { 0.06 };
            Scale::fitting(&axes.reach(1), axes.y.log, margin, (height / 24.0) as usize)
        } else {
            let mut rows = Scale::columns(names, count);
            (rows.start, rows.end) = (rows.end, rows.start);
            rows
        };
        let y_ticks: Vec<_> =
            y.ticks.iter().map(|tick| Paragraph::new(&tick.1, SMALL, 0.4 * width)).collect();
        if count > 0 {
            height = count as f64 * (most(y_ticks.iter().map(Paragraph::height)) + GAP);
        }

        let captions = most(rows(axes).map(|(_, row)| font::width(&row.caption, SMALL)));
        let room = width - most(y_ticks.iter().map(|tick| tick.width)) - captions - AXIS / 2.0;
        let x = if axes.x.names.is_empty() {
            let dotted =
                axes.has(|s| matches!(s, Shape::Points(_) | Shape::Row(Row { bar: false, .. })));
            let ticks = (room / 55.0).clamp(3.0, 10.0) as usize;
            Scale::fitting(xs, axes.x.log, if dotted { 0.05 } else { 0.0 }, ticks)
        } else {
            Scale::columns(axes.x.names.clone(), (room / 64.0).max(1.0) as usize)
        };
        let slot = if axes.x.names.is_empty() { width } else { room / x.ticks.len() as f64 - GAP };
        let shows = |[across, up]: Point| x.shows(across) && y.shows(up);
        Self {
            axes,
            legend: Legend::new(axes, shows, width - AXIS),
            height,
            title: Paragraph::new(
                &axes.title,
                NORMAL,
                width - if count > 0 { MARGIN } else { AXIS },
            ),
            x_label: Paragraph::new(&axes.x.label, NORMAL, room),
            y_label: Paragraph::new(&axes.y.label, NORMAL, height + MARGIN),
            x_ticks: x.ticks.iter().map(|tick| Paragraph::new(&tick.1, SMALL, slot)).collect(),
            y_ticks,
            x,
            y,
        }
    }

    pub fn without_x_labels(self) -> Self {
        Self { x_label: Paragraph::default(), x_ticks: Vec::new(), ..self }
    }

    pub fn above(&self) -> f64 {
        self.title.height() + self.legend.height + GAP
    }

    pub fn below(&self) -> f64 {
        GAP + most(self.x_ticks.iter().map(Paragraph::height)) + self.x_label.height()
    }

    pub fn left(&self) -> f64 {
        self.y_label.height() + most(self.y_ticks.iter().map(|tick| tick.width)) + 2.0 * GAP
    }

    pub fn right(&self) -> f64 {
        let key =
            if self.axes.has(|shape| matches!(shape, Shape::Cells(_))) { COLOR_KEY } else { 0.0 };
        key + most(rows(self.axes).map(|(_, row)| font::width(&row.caption, SMALL))) + 2.0 * MARGIN
    }

    pub fn shows(&self, [x, y]: Point) -> bool {
        self.x.shows(x) && self.y.shows(y)
    }

    /// From values to pixels.
    pub fn place(&self, frame: &Frame, [x, y]: Point) -> Point {
        [
            frame.left + self.x.share(x) * (frame.right - frame.left),
            frame.bottom - self.y.share(y) * (frame.bottom - frame.top),
        ]
    }

    /// `edge` is the left edge of its column.
    pub fn draw(&self, canvas: &mut Canvas, edge: f64, frame: &Frame) {
        let &Frame { left, right, top, bottom } = frame;
        let has_rows = rows(self.axes).next().is_some();
        let heading =
            [if has_rows { edge } else { left }, top - self.above() + self.title.height() / 2.0];
        canvas.text(&self.title, heading, Anchor::Start, INK);
        self.legend.draw(canvas, [left, top - GAP - self.legend.height]);

        let across = |value: f64| self.place(frame, [value, self.y.start])[0];
        let up = |value: f64| self.place(frame, [self.x.start, value])[1];
        for (at, x) in self.x.ticks.iter().map(|tick| across(tick.0)).enumerate() {
            canvas.rule([x, top], [x, bottom + TICK], GRID);
            if let Some(text) = self.x_ticks.get(at) {
                canvas.text(
                    text,
                    [x, bottom + TICK + text.height() / 2.0],
                    Anchor::Middle,
                    SOFT_INK,
                );
            }
        }
        for (y, text) in self.y.ticks.iter().map(|tick| up(tick.0)).zip(&self.y_ticks) {
            if !has_rows {
                canvas.rule([left - TICK, y], [right, y], GRID);
            }
            canvas.text(text, [left - GAP, y], Anchor::End, if has_rows { INK } else { SOFT_INK });
        }
        canvas.stroke(&[[left, top], [left, bottom], [right, bottom]], SOFT_INK, 0.8, "none");
        let under = bottom + self.below() - self.x_label.height() / 2.0;
        canvas.text(&self.x_label, [left.midpoint(right), under], Anchor::Middle, INK);
        let beside = [edge + self.y_label.height() / 2.0, top.midpoint(bottom)];
        canvas.text(&self.y_label, beside, Anchor::Upright, INK);

        marks::draw(canvas, self, frame);
        let guides = |values: &'a [f64]| values.iter().copied().filter(|&value| is_drawable(value));
        let level = guides(&self.axes.y.guides).map(up).map(|y| [[left, y], [right, y]]);
        let upright = guides(&self.axes.x.guides).map(across).map(|x| [[x, top], [x, bottom]]);
        level.chain(upright).for_each(|ends| canvas.stroke(&ends, INK, 0.8, "5 4"));
    }
}
