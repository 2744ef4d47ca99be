//! How each metric moves as a test's settings shift.

use rlgrid_chart::{Axes, Mark, Priority};
use rlgrid_core::Metric;
use rlgrid_harness::internal::show;
use rlgrid_study::results::extend_distinct;

use super::sweep::spans_widely;
use super::{Figure, axis_label};
use crate::comparison::{Comparison, PolicyRow, RETURN};
use crate::labels;

/// A figure for each env that was tested under shifts.
pub fn figures<'a>(comparisons: &[Comparison<'a>]) -> Vec<(&'a str, Figure)> {
    let shifted = || comparisons.iter().filter(|c| !c.shift.is_empty() && c.review.is_none());
    let test = |comparison: &Comparison<'a>| {
        (comparison.env, comparison.split, comparison.shift.keys().collect::<Vec<_>>())
    };
    let mut tests = Vec::new();
    extend_distinct(&mut tests, shifted().map(test));
    let of_test = |own: &(&'a str, _, _)| {
        Some((own.0, figure(shifted().filter(|c| test(c) == *own).collect())?))
    };
    tests.iter().filter_map(of_test).collect()
}

fn figure(mut tests: Vec<&Comparison>) -> Option<Figure> {
    let first = *tests.first()?;
    let keys = first.shift.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    let number =
        |test: &Comparison| test.shift.values().next()?.as_f64().filter(|_| test.shift.len() == 1);
    let is_numeric = tests.iter().all(|test| number(test).is_some());
    if is_numeric {
        tests
            .sort_by(|a, b| number(a).partial_cmp(&number(b)).unwrap_or(std::cmp::Ordering::Equal));
    }
    let place = |(at, test): (usize, &&Comparison)| {
        number(test).filter(|_| is_numeric).unwrap_or(at as f64)
    };
    let places: Vec<f64> = tests.iter().enumerate().map(place).collect();
    let values = |test: &&Comparison| test.shift.values().map(show).collect::<Vec<_>>().join(", ");

    let all = || tests.iter().flat_map(|test| test.serious());
    let mut policies: Vec<&PolicyRow> = Vec::new();
    for row in all() {
        if policies.iter().all(|known| known.label != row.label) {
            policies.push(row);
        }
    }
    let panel = |metric: &Metric| {
        let marks = policies.iter().flat_map(|policy| {
            let estimates = || {
                tests.iter().zip(&places).filter_map(|(test, &x)| {
                    Some((
                        x,
                        test.serious().find(|c| c.label == policy.label)?.estimate(&metric.name),
                    ))
                })
            };
            let line = || estimates().map(|(x, estimate)| [x, estimate.value()]);
            let band = estimates()
                .filter_map(|(x, estimate)| estimate.ci.map(|[low, high]| [x, low, high]));
            let band = Mark::band(&policy.label, band.filter(|_| policy.seeds() > 1))
                .priority(Priority::Minor);
            let [line, dots] =
                [Mark::line(&policy.label, line()), Mark::points(&policy.label, line())];
            [band, line.priority(policy.priority), dots.priority(policy.priority)]
                .map(|mark| mark.style(policy.style))
        });
        let axes = Axes::new(&keys, axis_label(metric)).marks(marks);
        match is_numeric {
            true if spans_widely(&places) => axes.log_x(),
            true => axes,
            false => axes.x_names(tests.iter().map(values).collect()),
        }
    };
    let share_reward = all().all(|c| labels::share_reward(c.candidate, first.rows[0].candidate));
    let panels = first.headline().filter(|metric| share_reward || metric.name != RETURN).map(panel);
    let caption = "The same policies under changed settings. Bands are 95% intervals over seeds.";
    Figure::of_panels("shift", &format!("Results against {keys}"), caption, panels.collect())
}
