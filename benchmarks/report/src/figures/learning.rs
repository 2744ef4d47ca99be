//! Figures of training, averaged over seeds.

use rlgrid_chart::{Axes, Chart, Mark};
use rlgrid_core::Metric;
use rlgrid_core::plot::{Panel, Series};
use rlgrid_study::results::{Curve, VALIDATION};
use rlgrid_study::stats::{mean, sorted};

use super::{Figure, axis_label, declared_axes, series_label};
use crate::comparison::{Comparison, PolicyRow, RETURN};
use crate::labels;

const STEPS: &str = "training step";

/// The return of every learner, and the score if that is another metric; if `detailed`, the other
/// headline metrics and the reward terms too.
pub fn curves(comparison: &Comparison, detailed: bool) -> Vec<Figure> {
    let is_score =
        |metric: &Metric| comparison.score.as_ref().is_some_and(|s| s.name == metric.name);
    let is_drawn = |m: &&Metric| m.name == RETURN || is_score(m) || (detailed && !m.detail);
    let (learners, mut panels) = (comparison.learners().collect::<Vec<_>>(), Vec::new());
    for metric in comparison.metrics.iter().filter(is_drawn) {
        // Returns under different rewards get a panel each.
        let together = if comparison.compares(metric) { learners.len().max(1) } else { 1 };
        for learners in learners.chunks(together) {
            for (prefix, title) in [("", "training episodes"), (VALIDATION, "validation episodes")]
            {
                let column = format!("{prefix}{}", metric.name);
                let marks: Vec<Mark> = learners
                    .iter()
                    .flat_map(|c| over_seeds(c, &column, &c.label, c.style, false))
                    .collect();
                if !marks.is_empty() {
                    panels.push(Axes::new(STEPS, axis_label(metric)).title(title).marks(marks));
                }
            }
        }
    }
    let overview = Figure::of_panels("learning", "Learning curves", &caption(comparison), panels);

    let terms = [Panel::new("sum over an episode", vec![Series::new("reward/*")])];
    let has_terms = detailed && learners.iter().any(|learner| learner.candidate.terms.len() > 1);
    let terms = has_terms
        .then(|| dashboard(comparison, ("learning-terms", "Reward terms in training"), &terms));
    overview.into_iter().chain(terms.flatten()).collect()
}

/// An env's own panels, once for each learner.
pub fn dashboard(
    comparison: &Comparison,
    (name, title): (&str, &str),
    panels: &[Panel],
) -> Option<Figure> {
    let charts = comparison.learners().map(|learner| {
        let axes = panels.iter().map(|panel| {
            let lines = panel.series.iter().flat_map(|series| {
                let columns = columns(comparison, learner, series).into_iter();
                columns.map(|(column, label)| (column, label, series.cumulative))
            });
            let marks = lines.enumerate().flat_map(|(style, (column, label, cumulative))| {
                over_seeds(learner, &column, &label, style, cumulative)
            });
            declared_axes(STEPS, panel).marks(marks)
        });
        let chart =
            Chart::new(format!("{title}: {}", learner.label)).header([learner.label.clone()]);
        (learner, chart.panels(axes).columns(2))
    });
    Figure::tabs(comparison, (name, title), &caption(comparison), charts.collect())
}

fn caption(comparison: &Comparison) -> String {
    let bands = " Lines are means over seeds, and bands reach from the lowest seed to the highest.";
    let bands = if comparison.has_seeds() { bands } else { "" };
    format!(
        "Training episodes include exploration, and are averaged over stretches of the run.{bands}"
    )
}

/// The columns of the log that a series stands for, with their names in the legend.
fn columns(comparison: &Comparison, learner: &PolicyRow, series: &Series) -> Vec<(String, String)> {
    let column = match series.source.as_str() {
        "reward/*" => {
            let terms = learner.candidate.terms.iter();
            return terms.map(|term| (format!("reward/{term}"), labels::words(term))).collect();
        }
        "reward/" => RETURN,
        source => source,
    };
    let label = if series.label.is_empty() {
        series_label(comparison, column)
    } else {
        series.label.clone()
    };
    vec![(column.to_owned(), label)]
}

/// A band and a line, at the steps of the most detailed seed.
fn over_seeds(
    learner: &PolicyRow,
    column: &str,
    label: &str,
    style: usize,
    cumulative: bool,
) -> Vec<Mark> {
    let trainings = learner.candidate.trials.iter().filter_map(|trial| trial.training.as_ref());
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
        let values = sorted(curves.iter().map(|curve| height(curve, step)).collect());
        line.push([f64::from(step), mean(&values)]);
        if let [low, .., high] = values[..] {
            band.push([f64::from(step), low, high]);
        }
    }

    vec![Mark::band(label, band).style(style), Mark::line(label, line).style(style)]
}

/// Interpolates linearly, and is level beyond the ends.
fn height(curve: &Curve, step: f32) -> f64 {
    let after = curve.partition_point(|point| point[0] < step);
    let [[x0, y0], [x1, y1]] =
        [after.saturating_sub(1), after.min(curve.len() - 1)].map(|at| curve[at]);
    f64::from(if x1 > x0 { y0 + (y1 - y0) * (step - x0) / (x1 - x0) } else { y1 })
}
