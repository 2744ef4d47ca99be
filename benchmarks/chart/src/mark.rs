//! What is drawn on axes.

use crate::GREY;

/// Something drawn on [`Axes`](crate::Axes). Values that are not finite are left out. Marks with the
/// same label share a style and an entry in the legend; an empty label has no entry.
#[derive(Clone, Debug)]
pub struct Mark {
    pub(crate) label: String,
    pub(crate) style: Option<usize>,
    pub(crate) faint: bool,
    pub(crate) hollow: bool,
    pub(crate) priority: Priority,
    pub(crate) shape: Shape,
}

/// How much say a mark has in the ranges of its axes. What runs off the scale is said to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// The axes reach it.
    Main,
    /// They reach it if it lies near the main marks.
    Minor,
    /// They ignore it.
    Ignored,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Line(Vec<[f64; 2]>),
    Points(Vec<[f64; 2]>),
    Band(Vec<[f64; 3]>),
    Span([f64; 2]),
    Row(Row),
    Cells(Vec<[f64; 3]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    pub caption: String,
    /// Whether it is a bar from zero, and not a dot.
    pub bar: bool,
}

impl Mark {
    fn new(label: impl Into<String>, shape: Shape) -> Self {
        Self {
            label: label.into(),
            style: None,
            faint: false,
            hollow: false,
            priority: Priority::Main,
            shape,
        }
    }

    /// A line through `[x, y]` points.
    pub fn line(label: impl Into<String>, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self::new(label, Shape::Line(drawable(points)))
    }

    /// A marker at each `[x, y]`.
    pub fn points(label: impl Into<String>, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self::new(label, Shape::Points(drawable(points)))
    }

    /// A shaded band through `[x, low, high]` points.
    pub fn band(label: impl Into<String>, points: impl IntoIterator<Item = [f64; 3]>) -> Self {
        Self::new(label, Shape::Band(drawable(points)))
    }

    /// A bar with a whisker in the next free row, which has the label at its left and the caption
    /// at its right.
    pub fn bar(label: &str, value: f64, interval: Option<[f64; 2]>, caption: String) -> Self {
        Self::new(label, Shape::Row(Row { value, interval, caption, bar: true }))
    }

    /// A row like that of a [bar](Self::bar), with a dot in its place.
    pub fn dot(label: &str, value: f64, interval: Option<[f64; 2]>, caption: String) -> Self {
        Self::new(label, Shape::Row(Row { value, interval, caption, bar: false }))
    }

    /// Shades the whole height between two places.
    pub fn span(label: &str, ends: [f64; 2]) -> Self {
        Self::new(label, Shape::Span(ends)).style(GREY)
    }

    /// Coloured cells of a grid, each `[x, y, value]`.
    pub fn cells(label: &str, cells: impl IntoIterator<Item = [f64; 3]>) -> Self {
        Self::new(label, Shape::Cells(drawable(cells)))
    }

    /// Takes the colour, the dashes and the marker at this place in the palette.
    #[must_use]
    pub fn style(self, index: usize) -> Self {
        Self { style: Some(index), ..self }
    }

    /// Draws it small and pale, as a background to others.
    #[must_use]
    pub fn faint(self) -> Self {
        Self { faint: true, ..self }
    }

    /// Sets whether its markers are only outlined.
    #[must_use]
    pub fn hollow(self, hollow: bool) -> Self {
        Self { hollow, ..self }
    }

    /// Sets how much say it has in the axes' ranges.
    #[must_use]
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// The points that axes must reach to show all of it.
    pub(crate) fn extent(&self) -> Vec<[f64; 2]> {
        match &self.shape {
            Shape::Line(points) | Shape::Points(points) => points.clone(),
            Shape::Band(band) => band.iter().flat_map(|&[x, a, b]| [[x, a], [x, b]]).collect(),
            Shape::Cells(cells) => cells.iter().map(|&[x, y, _]| [x, y]).collect(),
            Shape::Row(row) if is_drawable(row.value) => {
                let ends = row.interval.into_iter().flatten().chain(row.bar.then_some(0.0));
                drawable(ends.chain([row.value]).map(|x| [x, 0.0]))
            }
            Shape::Row(_) | Shape::Span(_) => Vec::new(),
        }
    }
}

/// The borders between a grid's cells along one dimension, halfway between their centres.
pub(crate) fn cell_edges(cells: &[[f64; 3]], dimension: usize) -> Vec<f64> {
    let mut centers: Vec<f64> = cells.iter().map(|cell| cell[dimension]).collect();
    centers.sort_unstable_by(f64::total_cmp);
    centers.dedup();
    let inner: Vec<f64> = centers.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
    let (Some(first), Some(last)) = (centers.first(), centers.last()) else { return Vec::new() };
    let start = inner.first().map_or(first - 0.5, |edge| 2.0 * first - edge);
    let end = inner.last().map_or(last + 0.5, |edge| 2.0 * last - edge);
    [&[start], &inner[..], &[end]].concat()
}

/// Stays far enough from overflow that an axis can take differences.
pub(crate) fn is_drawable(value: f64) -> bool {
    value.abs() < 1e100
}

fn drawable<const N: usize>(points: impl IntoIterator<Item = [f64; N]>) -> Vec<[f64; N]> {
    points.into_iter().filter(|point| point.iter().copied().all(is_drawable)).collect()
}
