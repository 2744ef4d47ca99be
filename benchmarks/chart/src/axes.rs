//! One panel of a chart.

use crate::Mark;
use crate::mark::{Priority, Shape, cell_edges};
use crate::scale::bounds;

/// One pair of axes, which fit themselves to what is drawn on them.
#[derive(Clone, Debug, Default)]
pub struct Axes {
    pub(crate) title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) marks: Vec<Mark>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Axis {
    pub label: String,
    pub log: bool,
    pub guides: Vec<f64>,
    /// Values that it must reach, besides those drawn.
    pub covers: Vec<f64>,
    /// What 0, 1, ... stand for, if they are no numbers.
    pub names: Vec<String>,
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

    /// Names the places 0, 1, ... of the horizontal axis.
    #[must_use]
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

    pub(crate) fn has(&self, is: fn(&Shape) -> bool) -> bool {
        self.marks.iter().any(|mark| is(&mark.shape))
    }

    /// The values that the horizontal (0) or vertical (1) axis must reach.
    pub(crate) fn reach(&self, dimension: usize) -> Vec<f64> {
        let extent = |mark: &Mark, dimension: usize| match &mark.shape {
            Shape::Cells(cells) => cell_edges(cells, dimension),
            _ => mark.extent().iter().map(|point| point[dimension]).collect(),
        };
        let of = |priority| self.marks.iter().filter(move |mark| mark.priority == priority);
        let main =
            [0, 1].map(|d| of(Priority::Main).flat_map(|m| extent(m, d)).collect::<Vec<_>>());
        let is_near = |mark: &&Mark| {
            [&self.x, &self.y].into_iter().enumerate().all(|(dimension, axis)| {
                let (low, high) = bounds(main[dimension].iter().copied());
                let slack = (high - low).max(0.5 * low.abs().max(high.abs()));
                let near = low - slack..=high + slack;
                axis.log || extent(mark, dimension).iter().all(|value| near.contains(value))
            })
        };
        let others: Vec<&Mark> = match main[0].is_empty() {
            true => self.marks.iter().collect(),
            false => of(Priority::Minor).filter(is_near).collect(),
        };
        let axis = [&self.x, &self.y][dimension];
        let values = main[dimension].iter().chain(&axis.covers).chain(&axis.guides).copied();
        values.chain(others.into_iter().flat_map(|mark| extent(mark, dimension))).collect()
    }
}
