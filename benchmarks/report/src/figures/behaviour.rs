//! Figures of one episode that each policy played.

use rlgrid_chart::{Axes, Chart, Mark};
use rlgrid_core::plot::{Plot, RewardMap, Trace};
use rlgrid_harness::internal::{flatten, show};
use rlgrid_study::results::{Candidate, extend_distinct, points};

use super::{Figure, View, declared_axes, series_label};
use crate::comparison::{Comparison, PolicyRow};
use crate::labels;
use crate::text::Digits;

/// Learners first, since the first tab is the one that is open.
pub fn with_examples<'a>(
    comparison: &'a Comparison<'a>,
) -> impl Iterator<Item = &'a PolicyRow<'a>> {
    comparison.learners().chain(comparison.serious().filter(|c| c.candidate.baseline))
}

pub fn example_caption(comparison: &Comparison) -> String {
    let index =
        |c: &PolicyRow| c.candidate.example_record().map_or(0, |record| record.episode.index);
    let mut episodes = Vec::new();
    extend_distinct(&mut episodes, with_examples(comparison).map(index));
    let seed = if comparison.has_seeds() { " Learners play with their first seed." } else { "" };
    match episodes[..] {
        [_] if comparison.episodes == 1 => seed.trim().to_owned(),
        [episode] if with_examples(comparison).count() == 1 || comparison.rewards_differ => {
            format!("Episode {episode}.{seed}")
        }
        [episode] => {
            format!("Episode {episode}, in which the policies' returns differ most.{seed}")
        }
        _ => {
            let each = with_examples(comparison).map(|c| format!("{} plays {}", c.label, index(c)));
            format!("The episodes differ: {}.{seed}", each.collect::<Vec<_>>().join(", "))
        }
    }
}

pub fn traces(comparison: &Comparison, plot: &Plot, trace: &Trace) -> Option<Figure> {
    let charts = with_examples(comparison).filter_map(|row| {
        let recorded = row.candidate.example.traces.get(&plot.name)?;
        let panels = trace.panels.iter().zip(recorded).map(|(panel, lines)| {
            let marks =
                lines.iter().map(|(label, curve)| Mark::line(labels::words(label), points(curve)));
            declared_axes(&trace.x_label, panel).marks(marks)
        });
        let chart = Chart::new(format!("{}: {}", plot.title, row.label))
            .header([row.label.clone()])
            .header(header(comparison, row.candidate, &trace.header))
            .panels(panels);
        Some((row, chart))
    });
    Figure::tabs(
        comparison,
        (&plot.name, &plot.title),
        &example_caption(comparison),
        charts.collect(),
    )
}

/// The named metrics of the episode that is shown, and then the reward's settings.
fn header(comparison: &Comparison, candidate: &Candidate, names: &[String]) -> Vec<String> {
    let Some(record) = candidate.example_record().filter(|_| !names.is_empty()) else {
        return Vec::new();
    };
    let figures = names.iter().filter_map(|name| {
        let at = candidate.metrics.iter().position(|metric| metric.name == *name)?;
        let value = record.metrics[at].value();
        let name = series_label(comparison, name);
        let fact = format!(
            "{name} {} {}",
            Digits::fitting([value]).show(value),
            candidate.metrics[at].unit
        );
        Some(fact.trim_end().to_owned())
    });
    let weights = flatten(&candidate.config["reward"]).into_iter();
    figures.chain(weights.map(|(key, value)| format!("reward.{key} {}", show(&value)))).collect()
}

pub fn pictures(comparison: &Comparison, plot: &Plot, tick: Option<u64>) -> Option<Figure> {
    let views = with_examples(comparison).filter_map(|row| {
        let svg = row.candidate.example.pictures.get(&plot.name)?;
        Some((row.label.clone(), View::Picture(svg.clone())))
    });
    let when = tick.map_or("At the end".to_owned(), |tick| {
        format!("At tick {tick}, or the end if that is sooner")
    });
    Figure::new(
        &plot.name,
        &plot.title,
        &format!("{when}. {}", example_caption(comparison)),
        views.collect(),
    )
}

pub fn reward_map(comparison: &Comparison, plot: &Plot, map: &RewardMap) -> Option<Figure> {
    let (mut rewards, mut views) = (Vec::new(), Vec::new());
    for PolicyRow { candidate, label, .. } in with_examples(comparison) {
        let Some(cells) = candidate.example.reward_maps.get(&plot.name) else { continue };
        if !rewards.contains(&&candidate.config["reward"]) {
            rewards.push(&candidate.config["reward"]);
            let axes = Axes::new(&map.x_label, &map.y_label)
                .mark(Mark::cells("reward", cells.iter().copied()));
            views.push((label.clone(), View::Chart(Chart::new(&plot.title).panel(axes).narrow())));
        }
    }
    if let [(label, _)] = &mut views[..] {
        label.clear();
    }
    let caption =
        "The reward for one tick in made-up states; all else is as at an episode's start.";
    Figure::new(&plot.name, &plot.title, caption, views)
}
