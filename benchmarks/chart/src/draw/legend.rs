//! Legends, above the panel so that they hide nothing.

use super::marks::{self, LINE_WIDTH};
use super::{GAP, SMALL};
use crate::canvas::{Anchor, Canvas, Point};
use crate::font::Paragraph;
use crate::mark::Shape;
use crate::style::{self, INK};
use crate::{Axes, Mark};

const SWATCH: f64 = 30.0;

#[derive(Default)]
pub struct Legend<'a> {
    entries: Vec<Entry<'a>>,
    pub height: f64,
}

struct Entry<'a> {
    marks: Vec<&'a Mark>,
    text: Paragraph,
    corner: Point,
    has_markers: bool,
}

impl<'a> Legend<'a> {
    /// An entry for each label, in rows no wider than `room`. It says so if the panel `shows` less
    /// than all of a series.
    pub fn new(axes: &'a Axes, shows: impl Fn(Point) -> bool, room: f64) -> Self {
        let (mut legend, [mut left, mut top]) = (Self::default(), [0.0, 0.0]);
        for first in &axes.marks {
            let label = &first.label;
            let is_listed = legend.entries.iter().any(|entry| entry.marks[0].label == *label);
            if label.is_empty()
                || is_listed
                || matches!(first.shape, Shape::Row(_) | Shape::Cells(_))
            {
                continue;
            }
            let marks: Vec<&Mark> = axes.marks.iter().filter(|mark| mark.label == *label).collect();
            let solid = marks.iter().filter(|mark| !matches!(mark.shape, Shape::Band(_)));
            let shown: Vec<bool> = solid.flat_map(|mark| mark.extent()).map(&shows).collect();
            let aside = match (shown.contains(&true), shown.contains(&false)) {
                (_, false) => "",
                (true, true) => " (partly off scale)",
                (false, true) => " (off scale)",
            };
            let text = Paragraph::new(&format!("{label}{aside}"), SMALL, room - SWATCH - GAP);
            let width = SWATCH + GAP + text.width;
            if left > 0.0 && left + width > room {
                (left, top) = (0.0, legend.height);
            }
            legend.height = legend.height.max(top + text.height() + GAP / 2.0);
            let has_markers = marks::has_points(axes, first) || marks::has_company(axes, first);
            legend.entries.push(Entry { marks, text, corner: [left, top], has_markers });
            left += width + 2.0 * GAP;
        }
        legend
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let key = |entry: &Entry| (entry.text.lines.concat(), entry.marks[0].style);
        self.entries.iter().map(key).eq(other.entries.iter().map(key))
    }

    pub fn draw(&self, canvas: &mut Canvas, [left, top]: Point) {
        for Entry { marks, text, corner, has_markers } in &self.entries {
            let (x, y) = (left + corner[0], top + corner[1] + text.height() / 2.0);
            let style = marks[0].style.unwrap_or(0);
            let color = style::css_color(style);
            if let Some(Shape::Line(points)) =
                marks.iter().map(|mark| &mark.shape).find(|shape| matches!(shape, Shape::Line(_)))
            {
                let dashes = marks::dashes(style, points.len());
                canvas.stroke(&[[x, y], [x + SWATCH, y]], &color, LINE_WIDTH, dashes);
            }
            if marks.iter().all(|mark| matches!(mark.shape, Shape::Band(_) | Shape::Span(_))) {
                canvas.block([x, y - GAP], [x + SWATCH, y + GAP], &color, 0.3);
            } else if *has_markers {
                let opacity = if marks.iter().all(|mark| mark.faint) { marks::FAINT } else { 1.0 };
                canvas.markers(&[[x + SWATCH / 2.0, y]], style, &color, 3.8, opacity);
            }
            canvas.text(text, [x + SWATCH + GAP, y], Anchor::Start, INK);
        }
    }
}
