//! The figures of one env: those that it declares, and those that every env gets.

use rlgrid_chart::Axes;
use rlgrid_core::plot::{Figure as Kind, Plot};
use rlgrid_core::{Error, Metric, Result};

use super::{Figure, behaviour, learning, outcomes, periods};
use crate::comparison::Comparison;

/// Figures under headings.
pub type Gallery = Vec<(&'static str, Vec<Figure>)>;

pub fn of(comparison: &Comparison) -> Gallery {
    let mut plots: Vec<&Plot> = Vec::new();
    for plot in comparison.rows.iter().rev().flat_map(|c| &c.candidate.plots) {
        if plots.iter().all(|known| known.name != plot.name) {
            plots.push(plot);
        }
    }
    let declares = |is: fn(&Kind) -> bool| plots.iter().any(|plot| is(&plot.figure));
    let mut fallbacks = Vec::new();
    if !declares(|kind| matches!(kind, Kind::Bars(_))) && comparison.rows.len() > 1 {
        let headline = comparison.headline().map(|metric| metric.name.clone()).collect();
        fallbacks.push(Plot::new("metrics", "Headline metrics", Kind::Bars(headline)));
    }
    if let Some(score) = &comparison.score
        && !declares(|kind| matches!(kind, Kind::PerEpisode { .. }))
        && comparison.episodes > 1
    {
        let kind = Kind::PerEpisode { metric: score.name.clone(), relative_to: None };
        fallbacks.push(Plot::new("episodes", "Episode by episode", kind));
    }

    let (mut results, mut conduct) =
        (Vec::from_iter(outcomes::differences(comparison)), Vec::new());
    let mut training =
        learning::curves(comparison, !declares(|kind| matches!(kind, Kind::Training(_))));
    for plot in fallbacks.iter().chain(plots) {
        let shelf = match plot.figure {
            Kind::Training(_) => &mut training,
            Kind::Trace(_) | Kind::Picture { .. } | Kind::RewardMap(_) => &mut conduct,
            _ => &mut results,
        };
        match declared(comparison, plot) {
            Ok(figure) => shelf.extend(figure),
            Err(error) => {
                tracing::warn!("{}: the plot `{}` is left out: {error}", comparison.env, plot.name)
            }
        }
    }
    results.extend(outcomes::reward_terms(comparison));
    let all = [("Outcomes", results), ("Behaviour", conduct), ("Learning", training)];
    all.into_iter().filter(|(_, figures)| !figures.is_empty()).collect()
}

fn declared(comparison: &Comparison, plot: &Plot) -> Result<Option<Figure>> {
    // A return is not drawn beside one of another reward.
    let metric = |name: &str| -> Result<Option<&Metric>> {
        let known = comparison.metrics.iter().map(|metric| &metric.name);
        let metric =
            comparison.metric(name).ok_or_else(|| Error::unknown("metric", name, known))?;
        Ok(comparison.compares(metric).then_some(metric))
    };
    let figure = |caption: &str, panels: Vec<Option<Axes>>| {
        Figure::of_panels(&plot.name, &plot.title, caption, panels.into_iter().flatten().collect())
    };
    let with_seeds = |caption| if comparison.has_seeds() { caption } else { "" };
    let averaged = with_seeds("Each episode's value is the mean over seeds.");
    Ok(match &plot.figure {
        Kind::Bars(names) => {
            let panels =
                names.iter().map(|name| Ok(metric(name)?.map(|m| outcomes::bars(comparison, m))));
            let caption = format!(
                "Whiskers are 95% intervals {}. An arrow runs off the scale.",
                comparison.interval_scope()
            );
            figure(&caption, panels.collect::<Result<_>>()?)
        }
        Kind::PerEpisode { metric: name, relative_to } => {
            let axes = |metric| outcomes::per_episode(comparison, metric, relative_to.as_deref());
            figure(averaged, vec![metric(name)?.and_then(axes)])
        }
        Kind::Distribution(name) => {
            figure(averaged, vec![metric(name)?.map(|m| outcomes::distribution(comparison, m))])
        }
        Kind::Scatter { x, y } => {
            let axes = metric(x)?.zip(metric(y)?).map(|(x, y)| outcomes::scatter(comparison, x, y));
            figure(with_seeds("Pale markers are single seeds."), vec![axes])
        }
        Kind::Trace(trace) => behaviour::traces(comparison, plot, trace),
        Kind::Picture { tick } => behaviour::pictures(comparison, plot, *tick),
        Kind::RewardMap(map) => behaviour::reward_map(comparison, plot, map),
        Kind::Periods { kind, panels } => periods::figure(comparison, plot, kind, panels),
        Kind::Training(panels) => {
            learning::dashboard(comparison, (&plot.name, &plot.title), panels)
        }
        _ => None,
    })
}
