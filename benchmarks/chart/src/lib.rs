//! Charts, as SVG and PNG.
//!
//! ```
//! use rlgrid_chart::{Axes, Chart, Mark};
//!
//! let sag = (0..3600).map(|t| [f64::from(t), 1.0 - f64::from(t) / 50_000.0]);
//! let axes = Axes::new("second", "voltage (pu)").mark(Mark::line("lowest", sag)).guides([0.95]);
//! assert!(Chart::new("Voltage").panel(axes).svg()?.contains("lowest"));
//! # Ok::<(), rlgrid_core::Error>(())
//! ```

mod draw;
mod font;
mod palette;
mod png;
mod scale;
mod scene;
mod svg;
#[doc(hidden)]
pub mod text;

use rlgrid_core::Result;

#[doc(hidden)]
pub use self::palette::{GREY, css_color};

/// Panels under one title.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    title: String,
    /// Short facts, written under the title.
    header: Vec<String>,
    panels: Vec<Axes>,
    columns: usize,
    narrow: bool,
}

impl Chart {
    /// A chart with no panels yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), columns: 1, ..Self::default() }
    }

    /// Adds a panel.
    #[must_use]
    pub fn panel(self, axes: Axes) -> Self {
        self.panels([axes])
    }

    /// Adds panels.
    #[must_use]
    pub fn panels(mut self, panels: impl IntoIterator<Item = Axes>) -> Self {
        self.panels.extend(panels);
        self
    }

    /// Sets how many panels stand side by side. A single column shares its horizontal axis, where
    /// the panels give that the same label.
    #[must_use]
    pub fn columns(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    /// Makes it half as wide, to fit one column of a paper.
    #[must_use]
    pub fn narrow(self) -> Self {
        Self { narrow: true, ..self }
    }

    #[doc(hidden)]
    pub fn header(self, header: Vec<String>) -> Self {
        Self { header, ..self }
    }

    /// The chart as an SVG document.
    pub fn svg(&self) -> Result<String> {
        Ok(svg::write(&draw::scene(self, true)?, &self.title))
    }

    /// The chart as a PNG file, at 192 dots per inch.
    pub fn png(&self) -> Result<Vec<u8>> {
        png::write(&draw::scene(self, true)?)
    }

    /// SVG for a page that gives the title itself.
    #[doc(hidden)]
    pub fn untitled_svg(&self) -> Result<String> {
        Ok(svg::write(&draw::scene(self, false)?, &self.title))
    }

    #[doc(hidden)]
    pub fn is_narrow(&self) -> bool {
        self.narrow
    }

    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.panels.iter().flat_map(|axes| &axes.marks).all(|mark| mark.extent().is_empty())
    }

    /// Gives panels in the same place the same ranges, so that the charts compare at a glance.
    #[doc(hidden)]
    pub fn share_ranges(charts: &mut [&mut Self]) {
        for at in 0..charts.iter().map(|chart| chart.panels.len()).max().unwrap_or(0) {
            let marks = charts.iter().filter_map(|c| c.panels.get(at)).flat_map(|a| &a.marks);
            let points: Vec<[f64; 2]> = marks.flat_map(Mark::extent).collect();
            for axes in charts.iter_mut().filter_map(|chart| chart.panels.get_mut(at)) {
                axes.x.covers.extend(points.iter().map(|point| point[0]));
                axes.y.covers.extend(points.iter().map(|point| point[1]));
            }
        }
    }
}

/// One pair of axes, which fit themselves to what is drawn on them.
#[derive(Clone, Debug, Default)]
pub struct Axes {
    title: String,
    x: Axis,
    y: Axis,
    marks: Vec<Mark>,
}

#[derive(Clone, Debug, Default)]
struct Axis {
    label: String,
    log: bool,
    guides: Vec<f64>,
    /// Values that it must reach, besides those drawn.
    covers: Vec<f64>,
    /// What 0, 1, ... stand for, if they are no numbers.
    names: Vec<String>,
}

impl Axes {
    /// Empty linear axes.
    pub fn new(x_label: impl Into<String>, y_label: impl Into<String>) -> Self {
        let axis = |label| Axis { label, ..Axis::default() };
        Self { x: axis(x_label.into()), y: axis(y_label.into()), ..Self::default() }
    }

    /// Sets the panel's own heading.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Draws a mark over the earlier ones.
    #[must_use]
    pub fn mark(self, mark: Mark) -> Self {
        self.marks([mark])
    }

    /// Draws marks over the earlier ones.
    #[must_use]
    pub fn marks(mut self, marks: impl IntoIterator<Item = Mark>) -> Self {
        self.marks.extend(marks);
        self
    }

    /// Rules dashed lines at these heights.
    #[must_use]
    pub fn guides(mut self, heights: impl IntoIterator<Item = f64>) -> Self {
        self.y.guides.extend(heights);
        self
    }

    /// Rules upright dashed lines at these places.
    #[must_use]
    pub fn x_guides(mut self, places: impl IntoIterator<Item = f64>) -> Self {
        self.x.guides.extend(places);
        self
    }

    #[doc(hidden)]
    pub fn x_names(mut self, names: Vec<String>) -> Self {
        self.x.names = names;
        self
    }

    /// Makes the horizontal axis logarithmic. Values that are not positive sit on its edge.
    #[must_use]
    pub fn log_x(mut self) -> Self {
        self.x.log = true;
        self
    }

    /// Makes the vertical axis logarithmic. Values that are not positive sit on its edge.
    #[must_use]
    pub fn log_y(mut self) -> Self {
        self.y.log = true;
        self
    }
}

/// Something drawn on [`Axes`]. Values that are not finite are left out. Marks with the same label
/// share a colour and an entry in the legend; an empty label has no entry.
#[derive(Clone, Debug)]
pub struct Mark {
    label: String,
    color: Option<usize>,
    dashed: bool,
    faint: bool,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Line(Vec<[f64; 2]>),
    Points(Vec<[f64; 2]>),
    Band(Vec<[f64; 3]>),
    /// Shades the whole height between two places.
    Span([f64; 2]),
    /// A horizontal bar in the next free row, named on the axis and with its value written out.
    Bar {
        value: f64,
        interval: Option<[f64; 2]>,
        caption: String,
    },
    /// Coloured cells of a grid: x, y and the value.
    Cells(Vec<[f64; 3]>),
}

impl Mark {
    fn new(label: impl Into<String>, shape: Shape) -> Self {
        Self { label: label.into(), color: None, dashed: false, faint: false, shape }
    }

    /// A line through `[x, y]` points.
    pub fn line(label: impl Into<String>, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self::new(label, Shape::Line(finite(points)))
    }

    /// A dot at each `[x, y]`.
    pub fn points(label: impl Into<String>, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self::new(label, Shape::Points(finite(points)))
    }

    /// A shaded band through `[x, low, high]` points.
    pub fn band(label: impl Into<String>, points: impl IntoIterator<Item = [f64; 3]>) -> Self {
        Self::new(label, Shape::Band(finite(points)))
    }

    #[doc(hidden)]
    pub fn bar(label: &str, value: f64, interval: Option<[f64; 2]>, caption: String) -> Self {
        Self::new(label, Shape::Bar { value, interval, caption })
    }

    #[doc(hidden)]
    pub fn span(label: &str, ends: [f64; 2]) -> Self {
        Self::new(label, Shape::Span(ends)).color(GREY)
    }

    #[doc(hidden)]
    pub fn cells(label: &str, cells: impl IntoIterator<Item = [f64; 3]>) -> Self {
        Self::new(label, Shape::Cells(finite(cells)))
    }

    /// Takes the colour at this place in the palette.
    #[must_use]
    pub fn color(self, index: usize) -> Self {
        Self { color: Some(index), ..self }
    }

    /// Dashes a line.
    #[must_use]
    pub fn dashed(self) -> Self {
        Self { dashed: true, ..self }
    }

    /// Draws it thin and pale, as a background to others.
    #[must_use]
    pub fn faint(self) -> Self {
        Self { faint: true, ..self }
    }

    /// The points that the axes must reach.
    fn extent(&self) -> Vec<[f64; 2]> {
        match &self.shape {
            Shape::Line(points) | Shape::Points(points) => points.clone(),
            Shape::Band(band) => band.iter().flat_map(|&[x, a, b]| [[x, a], [x, b]]).collect(),
            Shape::Cells(cells) => cells.iter().map(|&[x, y, _]| [x, y]).collect(),
            Shape::Span(_) => Vec::new(),
            Shape::Bar { value, .. } if !value.is_finite() => Vec::new(),
            Shape::Bar { value, interval, .. } => finite(
                [0.0, *value]
                    .into_iter()
                    .chain(interval.iter().flatten().copied())
                    .map(|x| [x, 0.0]),
            ),
        }
    }
}

/// Stays far enough from overflow that an axis can take differences.
fn is_drawable(value: f64) -> bool {
    value.abs() < 1e100
}

fn finite<const N: usize>(points: impl IntoIterator<Item = [f64; N]>) -> Vec<[f64; N]> {
    points.into_iter().filter(|point| point.iter().copied().all(is_drawable)).collect()
}
