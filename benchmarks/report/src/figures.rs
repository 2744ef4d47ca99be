//! The figures of a report, and their files.

mod behaviour;
mod gallery;
mod learning;
mod outcomes;
pub mod periods;
mod shift;
mod sweep;

use std::path::Path;

use rlgrid_chart::{Axes, Chart, Priority};
use rlgrid_core::plot::Panel;
use rlgrid_core::{Error, Metric, Result};
use rlgrid_study::files;
use rlgrid_study::results::extend_distinct;

pub use self::gallery::Gallery;
use crate::across::Across;
use crate::comparison::{Comparison, PolicyRow};
use crate::table::arrow;
use crate::text::Stems;
use crate::{Report, csv, labels};

/// One view, or several between which the page has tabs.
pub struct Figure {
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

impl Figure {
    /// Leaves out charts with nothing on them, and is `None` if that leaves no view.
    pub fn new(
        name: &str,
        title: &str,
        caption: &str,
        mut views: Vec<(String, View)>,
    ) -> Option<Self> {
        views.retain(|view| !matches!(&view.1, View::Chart(chart) if chart.is_empty()));
        let (name, title, caption) = (name.to_owned(), title.to_owned(), caption.to_owned());
        (!views.is_empty()).then_some(Self { name, title, caption, views })
    }

    /// Two panels abreast; a single one is narrow.
    pub fn of_panels(name: &str, title: &str, caption: &str, panels: Vec<Axes>) -> Option<Self> {
        let chart = if panels.len() == 1 { Chart::new(title).narrow() } else { Chart::new(title) };
        let view = View::Chart(chart.panels(panels).columns(2));
        Self::new(name, title, caption, vec![(String::new(), view)])
    }

    /// A chart for each policy. The main ones have the same axes, unless their rewards differ.
    fn tabs(
        comparison: &Comparison,
        (name, title): (&str, &str),
        caption: &str,
        mut charts: Vec<(&PolicyRow, Chart)>,
    ) -> Option<Self> {
        if !comparison.rewards_differ {
            let main = charts.iter_mut().filter(|tab| tab.0.priority == Priority::Main);
            Chart::share_ranges(&mut main.map(|tab| &mut tab.1).collect::<Vec<_>>());
        }
        let views = charts.into_iter().map(|(own, chart)| (own.label.clone(), View::Chart(chart)));
        Self::new(name, title, caption, views.collect())
    }

    pub fn is_narrow(&self) -> bool {
        self.views.iter().all(|view| matches!(&view.1, View::Chart(chart) if chart.is_narrow()))
    }
}

/// Such as `cost (EUR) ↓`.
pub fn axis_label(metric: &Metric) -> String {
    let unit = if metric.unit.is_empty() { String::new() } else { format!(" ({})", metric.unit) };
    format!("{}{unit}{}", labels::metric(metric), arrow(metric))
}

fn declared_axes(x_label: &str, panel: &Panel) -> Axes {
    let axes = Axes::new(x_label, &panel.y_label).guides(panel.guides.iter().copied());
    if panel.log { axes.log_y() } else { axes }
}

/// A metric's label, or else a code name as words.
fn series_label(comparison: &Comparison, source: &str) -> String {
    let words = || labels::words(source.trim_start_matches("reward/"));
    comparison.metric(source).map_or_else(words, |metric| metric.label.clone())
}

/// Figures of one subject, such as an env.
pub struct Set {
    pub subject: String,
    pub gallery: Gallery,
    caveats: Vec<String>,
}

/// Every figure of a report.
pub struct Figures {
    /// One set for each ranking.
    pub sweeps: Vec<Set>,
    /// One set for each comparison.
    pub comparisons: Vec<Set>,
    pub front: Option<Set>,
    pub shifts: Vec<Set>,
    pub across: Option<Set>,
}

/// One view of a figure, under the stem of its files' names.
pub struct FigureFile<'a> {
    pub stem: String,
    pub view: &'a View,
    pub caption: String,
    pub caveats: &'a [String],
}

impl Figures {
    pub fn of(report: &Report) -> Self {
        let of_env = |env: &str, figure: Option<Figure>| {
            let (comparisons, mut caveats) = (report.comparisons.iter(), Vec::new());
            extend_distinct(
                &mut caveats,
                comparisons.filter(|c| c.env == env).flat_map(Comparison::caveats),
            );
            Set {
                subject: env.to_owned(),
                gallery: vec![("", figure.into_iter().collect())],
                caveats,
            }
        };
        let of_comparison = |comparison: &Comparison| Set {
            subject: comparison.title(),
            // The shifts of a test are drawn together.
            gallery: if comparison.shift.is_empty() { gallery::of(comparison) } else { Vec::new() },
            caveats: comparison.caveats(),
        };
        let of_all = |across: Across| Set {
            subject: "all".to_owned(),
            gallery: vec![("", across.figures())],
            caveats: across.part().inherited,
        };
        let shifts = shift::figures(&report.comparisons).into_iter();
        Self {
            sweeps: report.rankings.iter().map(|r| of_env(&r.env, sweep::effects(r))).collect(),
            comparisons: report.comparisons.iter().map(of_comparison).collect(),
            front: report.front.as_ref().map(|front| of_env(&front.env, front.figure())),
            shifts: shifts.map(|(env, figure)| of_env(env, Some(figure))).collect(),
            across: Across::new(&report.comparisons).filter(Across::has_several_envs).map(of_all),
        }
    }

    pub fn filed(&self) -> Vec<FigureFile<'_>> {
        let (mut stems, mut filed) = (Stems::default(), Vec::new());
        let sets = self.sweeps.iter().chain(&self.comparisons).chain(&self.front);
        for Set { subject, gallery, caveats } in sets.chain(&self.shifts).chain(&self.across) {
            for Figure { name, title, caption, views } in gallery.iter().flat_map(|shelf| &shelf.1)
            {
                filed.extend(views.iter().map(|(label, view)| {
                    let whose = if label.is_empty() {
                        subject.clone()
                    } else {
                        format!("{label} on {subject}")
                    };
                    let caption = format!("{title} ({whose}). {caption}").trim_end().to_owned();
                    FigureFile {
                        stem: stems.unique(&format!("{subject} {name} {label}")),
                        view,
                        caption,
                        caveats,
                    }
                }));
            }
        }
        filed
    }
}

impl FigureFile<'_> {
    pub fn save(&self, folder: &Path) -> Result<()> {
        match self.view {
            View::Chart(chart) => write(chart, self.caveats, folder, &self.stem),
            View::Picture(svg) => files::write(&folder.join(format!("{}.svg", self.stem)), svg),
        }
    }
}

/// Writes `STEM.svg`, `STEM.png`, `STEM.pdf`, and the chart's data as `STEM.csv`.
pub fn save_chart(chart: &Chart, folder: &Path, stem: &str) -> Result<()> {
    write(chart, &[], folder, stem)
}

fn write(chart: &Chart, caveats: &[String], folder: &Path, stem: &str) -> Result<()> {
    let drawn = chart.files().map_err(|error| Error::failure(error).context(stem))?;
    let data = csv::chart(chart, caveats)?;
    let all =
        [("svg", drawn.svg.into_bytes()), ("png", drawn.png), ("pdf", drawn.pdf), ("csv", data)];
    all.into_iter()
        .try_for_each(|(kind, bytes)| files::write(&folder.join(format!("{stem}.{kind}")), bytes))
}
