//! A whole figure.

use crate::export::{ExportError, Files};
use crate::mark::Shape;
use crate::{Axes, Mark, draw};

/// Panels in a grid.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub(crate) title: String,
    pub(crate) header: Vec<String>,
    pub(crate) panels: Vec<Axes>,
    pub(crate) columns: usize,
    pub(crate) narrow: bool,
}

/// One value that a chart shows.
#[derive(Clone, Copy, Debug)]
pub struct Datum<'a> {
    /// Its panel's title.
    pub panel: &'a str,
    /// Its mark's label.
    pub series: &'a str,
    /// The labels of the horizontal and the vertical axis.
    pub axes: [&'a str; 2],
    /// Its place across; a row has none.
    pub x: Option<f64>,
    /// What that place stands for, on an axis of names.
    pub x_name: Option<&'a str>,
    /// Its place upwards.
    pub y: Option<f64>,
    /// The value of a row or of a coloured cell.
    pub value: Option<f64>,
    /// The ends of a whisker, a band or a span.
    pub interval: Option<[f64; 2]>,
}

impl Chart {
    /// A chart with no panels yet. The title names the document and is not drawn, since a figure in
    /// print has a caption.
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

    /// Adds short facts, which are written above the panels.
    #[must_use]
    pub fn header(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        self.header.extend(facts);
        self
    }

    /// The chart as an SVG document.
    pub fn svg(&self) -> String {
        draw::svg(self)
    }

    /// The chart in every format.
    pub fn files(&self) -> Result<Files, ExportError> {
        Files::from_svg(self.svg())
    }

    /// Every value that it shows, on the scale or off it.
    pub fn data(&self) -> Vec<Datum<'_>> {
        let of_panel = self.panels.iter().map(|axes| axes.marks.iter().map(move |m| (axes, m)));
        of_panel.flatten().flat_map(|(axes, mark)| data(axes, mark)).collect()
    }

    /// Whether it is [narrow](Self::narrow).
    pub fn is_narrow(&self) -> bool {
        self.narrow
    }

    /// Whether it has nothing to show.
    pub fn is_empty(&self) -> bool {
        self.panels.iter().flat_map(|axes| &axes.marks).all(|mark| mark.extent().is_empty())
    }

    /// Gives panels in the same place the same ranges, so that the charts compare at a glance.
    pub fn share_ranges(charts: &mut [&mut Self]) {
        for at in 0..charts.iter().map(|chart| chart.panels.len()).max().unwrap_or(0) {
            let panels = || charts.iter().filter_map(|chart| chart.panels.get(at));
            let [xs, ys] =
                [0, 1].map(|axis| panels().flat_map(|a| a.reach(axis)).collect::<Vec<_>>());
            for axes in charts.iter_mut().filter_map(|chart| chart.panels.get_mut(at)) {
                axes.x.covers.extend(&xs);
                axes.y.covers.extend(&ys);
            }
        }
    }
}

fn data<'a>(axes: &'a Axes, mark: &'a Mark) -> Vec<Datum<'a>> {
    let datum = |x: Option<f64>, y, value, interval| Datum {
        panel: &axes.title,
        series: &mark.label,
        axes: [&axes.x.label, &axes.y.label],
        x,
        x_name: x.and_then(|x| axes.x.names.get(x as usize)).map(String::as_str),
        y,
        value,
        interval,
    };
    match &mark.shape {
        Shape::Line(points) | Shape::Points(points) => {
            points.iter().map(|&[x, y]| datum(Some(x), Some(y), None, None)).collect()
        }
        Shape::Band(band) => band
            .iter()
            .map(|&[x, low, high]| datum(Some(x), None, None, Some([low, high])))
            .collect(),
        Shape::Cells(cells) => {
            cells.iter().map(|&[x, y, value]| datum(Some(x), Some(y), Some(value), None)).collect()
        }
        Shape::Span(ends) => vec![datum(None, None, None, Some(*ends))],
        Shape::Row(row) => vec![datum(None, None, Some(row.value), row.interval)],
    }
}
