//! Figures of training, averaged over seeds.

use rlgrid_core::plot::{Figure, Panel, Plot, Series};

use crate::comparison::{Comparison, Contender};
use crate::exhibit::{Exhibit, arranged};
use crate::figures::{axis_label, declared_axes};
use rlgrid_chart::{Axes, Chart, Mark};
use rlgrid_study::results::{Curve, VALIDATION};
use rlgrid_study::stats::{self, PROFILE_RESAMPLES};

const STEPS: &str = "training step";

/// The return of every learner; if `detailed`, the other headline metrics and the reward terms too.
pub fn curves(comparison: &Comparison, detailed: bool) -> Vec<Exhibit> {
    let metrics = comparison.headline().take(if detailed { usize::MAX } else { 1 });
    let panels = metrics.map(|metric| {
        let marks = comparison.learners().flat_map(|learner| {
            let (label, color) = (&learner.label, learner.color);
            let validation = format!("{VALIDATION}{}", metric.name);
            let validation =
                over_seeds(learner, &validation, &format!("{label}, validation"), color, false)
                    .pop();
            over_seeds(learner, &metric.name, label, color, false)
                .into_iter()
                .chain(validation.map(Mark::dashed))
        });
        Axes::new(STEPS, "").title(axis_label(metric)).marks(marks)
    });
    let panels: Vec<_> = panels.collect();
    let draw = |chart: Chart| {
        if panels.len() == 1 { chart.panels(panels) } else { arranged(chart, panels) }
    };
    let overview = Exhibit::single("learning", "Learning curves", caption(comparison), draw);

    let terms = [Panel::new("sum over an episode", vec![Series::new("reward/*")])];
    let plot =
        Plot::new("learning-terms", "Reward terms in training", Figure::Training(Vec::new()));
    let has_terms =
        detailed && comparison.learners().any(|learner| learner.entrant.terms.len() > 1);
    overview
        .into_iter()
        .chain(has_terms.then(|| dashboard(comparison, &plot, &terms)).flatten())
        .collect()
}

/// An env's own panels, once for each learner.
pub fn dashboard(comparison: &Comparison, plot: &Plot, panels: &[Panel]) -> Option<Exhibit> {
    let charts = comparison.learners().map(|learner| {
        let axes = panels.iter().map(|panel| {
            let lines = panel.series.iter().flat_map(|series| {
                columns(learner, series)
                    .into_iter()
                    .map(|(column, label)| (column, label, series.cumulative))
            });
            let marks = lines.enumerate().flat_map(|(color, (column, label, cumulative))| {
                over_seeds(learner, &column, &label, color, cumulative)
            });
            declared_axes(STEPS, panel).marks(marks)
        });
        let chart =
            Chart::new(format!("{}: {}", plot.title, learner.label)).panels(axes).columns(2);
        (learner.label.clone(), chart)
    });
    Exhibit::tabs(&plot.name, &plot.title, caption(comparison), charts.collect())
}

fn caption(comparison: &Comparison) -> String {
    let bands = if comparison.has_seeds() {
        " Lines are means over seeds, and bands their 95% intervals."
    } else {
        ""
    };
    format!("Training episodes, exploration included, averaged over stretches of the run.{bands}")
}

/// The columns of the log that a series stands for, with their names in the legend.
fn columns(learner: &Contender, series: &Series) -> Vec<(String, String)> {
    let column = match series.source.as_str() {
        "reward/*" => {
            return learner
                .entrant
                .terms
                .iter()
                .map(|t| (format!("reward/{t}"), t.clone()))
                .collect();
        }
        "reward/" => "return",
        source => source,
    };
    let label =
        if series.label.is_empty() { column.trim_start_matches("reward/") } else { &series.label };
    vec![(column.to_owned(), label.to_owned())]
}

/// A band and a line, at the steps of the most detailed seed.
fn over_seeds(
    learner: &Contender,
    column: &str,
    label: &str,
    color: usize,
    cumulative: bool,
) -> Vec<Mark> {
    let trainings = learner.entrant.trials.iter().filter_map(|trial| trial.training.as_ref());
    let mut curves: Vec<Curve> =
        trainings.filter_map(|t| t.curves.get(column)).filter(|c| !c.is_empty()).cloned().collect();
    if cumulative {
        for curve in &mut curves {
            (1..curve.len()).for_each(|at| curve[at][1] += curve[at - 1][1]);
        }
    }
    let Some(finest) = curves.iter().max_by_key(|curve| curve.len()) else { return Vec::new() };
    let (mut line, mut band) = (Vec::new(), Vec::new());
    for &[step, _] in finest {
        let values = [curves.iter().map(|curve| height(curve, step)).collect::<Vec<_>>()];
        line.push([f64::from(step), stats::mean(&values[0])]);
        if curves.len() > 1 {
            let [low, high] = stats::bootstrap(&values, PROFILE_RESAMPLES, |v| stats::mean(&v[0]));
            band.push([f64::from(step), low, high]);
        }
    }
    vec![Mark::band(label, band).color(color), Mark::line(label, line).color(color)]
}

/// Interpolates linearly, and is level beyond the ends.
fn height(curve: &Curve, step: f32) -> f64 {
    let after = curve.partition_point(|point| point[0] < step);
    let [[x0, y0], [x1, y1]] =
        [after.saturating_sub(1), after.min(curve.len() - 1)].map(|at| curve[at]);
    f64::from(if x1 > x0 { y0 + (y1 - y0) * (step - x0) / (x1 - x0) } else { y1 })
}
