//! A figure in a report.

use std::path::Path;

use rlgrid_core::Result;

use crate::text::file_stem;
use rlgrid_chart::Chart;
use rlgrid_study::files;

/// One view, or several between which the page has tabs.
pub struct Exhibit {
    pub name: String,
    pub title: String,
    pub caption: String,
    pub views: Vec<(String, View)>,
}

pub enum View {
    Chart(Chart),
    /// An env's own SVG.
    Picture(String),
}

impl Exhibit {
    /// Leaves out charts with nothing on them, and is `None` if that leaves no view.
    pub fn new(
        name: &str,
        title: &str,
        caption: String,
        mut views: Vec<(String, View)>,
    ) -> Option<Self> {
        views.retain(|view| !matches!(&view.1, View::Chart(chart) if chart.is_empty()));
        let (name, title) = (name.to_owned(), title.to_owned());
        (!views.is_empty()).then_some(Self { name, title, caption, views })
    }

    pub fn single(
        name: &str,
        title: &str,
        caption: String,
        draw: impl FnOnce(Chart) -> Chart,
    ) -> Option<Self> {
        Self::new(name, title, caption, vec![(String::new(), View::Chart(draw(Chart::new(title))))])
    }

    /// A chart for each policy, on the same axes.
    pub fn tabs(
        name: &str,
        title: &str,
        caption: String,
        mut charts: Vec<(String, Chart)>,
    ) -> Option<Self> {
        Chart::share_ranges(&mut charts.iter_mut().map(|tab| &mut tab.1).collect::<Vec<_>>());
        let views = charts.into_iter().map(|(label, chart)| (label, View::Chart(chart)));
        Self::new(name, title, caption, views.collect())
    }

    pub fn is_narrow(&self) -> bool {
        self.views.iter().all(|view| matches!(&view.1, View::Chart(chart) if chart.is_narrow()))
    }

    /// Each view with the stem of its file's name.
    pub fn files(&self) -> impl Iterator<Item = (String, &View)> {
        self.views.iter().map(|(label, view)| (file_stem(&format!("{} {label}", self.name)), view))
    }
}

impl View {
    pub fn save(&self, folder: &Path, stem: &str) -> Result<()> {
        match self {
            Self::Chart(chart) => save_chart(chart, folder, stem),
            Self::Picture(svg) => files::write(&folder.join(format!("{stem}.svg")), svg),
        }
    }
}

/// Two or three panels abreast, whichever leaves the last row fuller; a single one is narrow.
pub fn arranged(chart: Chart, panels: Vec<rlgrid_chart::Axes>) -> Chart {
    let count = panels.len();
    let chart = chart.panels(panels).columns(if matches!(count, 2 | 4) { 2 } else { 3 });
    if count == 1 { chart.narrow() } else { chart }
}

/// Writes `STEM.svg` and `STEM.png`.
pub fn save_chart(chart: &Chart, folder: &Path, stem: &str) -> Result<()> {
    files::write(&folder.join(format!("{stem}.svg")), chart.svg()?)?;
    files::write(&folder.join(format!("{stem}.png")), chart.png()?)
}
