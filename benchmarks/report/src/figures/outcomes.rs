//! Figures that set the policies' results side by side.

use rlgrid_chart::{Axes, Mark};
use rlgrid_core::Metric;
use rlgrid_study::results::extend_distinct;
use rlgrid_study::stats::{mean, sorted};

use super::{Figure, axis_label};
use crate::comparison::{Comparison, PolicyRow};
use crate::text::Digits;
use crate::{labels, tables};

fn styled(mark: Mark, row: &PolicyRow) -> Mark {
    mark.style(row.style).priority(row.priority)
}

pub fn bars(comparison: &Comparison, metric: &Metric) -> Axes {
    let digits = tables::digits(comparison, metric);
    let bars = comparison.rows.iter().map(|row| {
        let (value, label) = (row.estimate(&metric.name).value(), row.marked_label());
        styled(Mark::bar(&label, value, comparison.interval(row, metric), digits.show(value)), row)
    });
    Axes::default().title(axis_label(metric)).marks(bars)
}

pub fn differences(comparison: &Comparison) -> Option<Figure> {
    let pairs = tables::brief_pairs(comparison);
    let panel = |metric: &Metric| {
        let cells = tables::difference_cells(comparison, &pairs, metric);
        let dots = pairs.iter().zip(cells).filter_map(|(pair, cell)| {
            let difference = pair.differences.get(metric.name.as_str())?;
            let (label, caption) =
                (tables::pair_label(comparison, pair), format!("{} {}", cell.text, cell.mark));
            let dot = Mark::dot(&label, difference.mean?, difference.ci, caption);
            let [policy, against] = [pair.policy, pair.against].map(|at| &comparison.rows[at]);
            Some(
                dot.style(policy.style)
                    .priority(against.priority)
                    .hollow(!difference.is_established()),
            )
        });
        Axes::default().title(axis_label(metric)).marks(dots).x_guides([0.0])
    };
    let metrics = tables::differenced(comparison, &pairs).into_iter();
    let panels = metrics.filter(|metric| comparison.compares(metric)).map(panel).collect();
    let caption = "Differences on the same episodes, with 95% intervals: ✓ better, ✗ worse, ? not established.";
    Figure::of_panels("differences", "Paired differences", caption, panels)
}

pub fn reward_terms(comparison: &Comparison) -> Option<Figure> {
    let mut terms = Vec::new();
    extend_distinct(&mut terms, comparison.rows.iter().flat_map(|c| &c.candidate.terms));
    if terms.len() < 2 || comparison.rewards_differ {
        return None;
    }
    let panel = |term: &&String| {
        let total = |row: &PolicyRow| {
            let at = row.candidate.terms.iter().position(|own| own == *term)?;
            let episodes = row.candidate.trials.iter().flat_map(|trial| &trial.episodes);
            Some(mean(&episodes.map(|record| record.terms[at]).collect::<Vec<_>>()))
        };
        let totals: Vec<_> = comparison.serious().filter_map(|c| Some((c, total(c)?))).collect();
        let digits = Digits::fitting(totals.iter().map(|total| total.1));
        let bar = |&(c, total): &(&PolicyRow, f64)| {
            styled(Mark::bar(&c.label, total, None, digits.show(total)), c)
        };
        let is_paid = totals.iter().any(|total| total.1 != 0.0);
        is_paid.then(|| Axes::default().title(labels::words(term)).marks(totals.iter().map(bar)))
    };
    let caption = "Each term's sum over an episode, on average. Together they make the return.";
    Figure::of_panels(
        "reward-terms",
        "Reward terms",
        caption,
        terms.iter().filter_map(panel).collect(),
    )
}

/// `None` if the baseline to divide by did not play.
pub fn per_episode(
    comparison: &Comparison,
    metric: &Metric,
    relative_to: Option<&str>,
) -> Option<Axes> {
    let episode = comparison.episode_noun();
    let values = |row: &PolicyRow| row.candidate.by_episode(&metric.name);
    let is_divisor =
        |c: &&PolicyRow| c.candidate.baseline && Some(c.candidate.policy.as_str()) == relative_to;
    let mut axes = Axes::new(&episode, axis_label(metric));
    if relative_to.is_some() {
        let name = &comparison.rows.iter().find(is_divisor)?.label;
        axes = Axes::new(&episode, format!("{} relative to {name}", metric.label)).guides([1.0]);
        // An episode in which the baseline scores nearly 0 would flatten all the others.
        if comparison.serious().flat_map(values).all(|value| value >= 0.0 || value.is_nan()) {
            axes = axes.log_y();
        }
    }
    let dots = comparison.serious().filter(|c| !is_divisor(c)).filter_map(|row| {
        let mut own = values(row);
        if relative_to.is_some() {
            let divisor =
                comparison.rows.iter().filter(is_divisor).find(|c| c.group == row.group)?;
            own.iter_mut().zip(values(divisor)).for_each(|(value, divisor)| *value /= divisor);
        }
        let points = own.into_iter().enumerate().map(|(episode, value)| [episode as f64, value]);
        Some(styled(Mark::points(&row.label, points), row))
    });
    Some(axes.marks(dots))
}

pub fn distribution(comparison: &Comparison, metric: &Metric) -> Axes {
    let staircases = comparison.serious().map(|row| {
        let mut values = sorted(row.candidate.by_episode(&metric.name));
        values.retain(|value| value.is_finite());
        let share = |below: usize| below as f64 / values.len() as f64;
        let steps =
            values.iter().enumerate().flat_map(|(at, &x)| [[x, share(at)], [x, share(at + 1)]]);
        styled(Mark::line(&row.label, steps), row)
    });
    Axes::new(axis_label(metric), "share of episodes at or below").marks(staircases)
}

pub fn scatter(comparison: &Comparison, x: &Metric, y: &Metric) -> Axes {
    let dots = comparison.serious().flat_map(|row| {
        let [xs, ys] = [x, y].map(|metric| row.candidate.scores(&metric.name));
        let paired = row.seeds() > 1 && xs.len() == row.seeds() && ys.len() == xs.len();
        let seeds = xs.into_iter().zip(ys).map(Into::into).filter(|_| paired);
        let center = [x, y].map(|metric| row.estimate(&metric.name).value());
        let label = row.marked_label();
        [Mark::points(&label, seeds).faint(), Mark::points(&label, [center])]
            .map(|m| styled(m, row))
    });
    Axes::new(axis_label(x), axis_label(y)).marks(dots)
}
