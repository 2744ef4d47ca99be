//! The figures of one env: those that it declares, and those that every env gets.

use rlgrid_core::plot::{Figure, Panel, Plot, RewardMap, Trace};
use rlgrid_core::{Error, Metric, Result};

use crate::comparison::{Comparison, Contender};
use crate::exhibit::{Exhibit, View, arranged};
use crate::table::arrow;
use crate::text::Digits;
use crate::{learning, periods};
use rlgrid_chart::{Axes, Chart, Mark};
use rlgrid_study::config;
use rlgrid_study::results::{Entrant, extend_distinct, points};
use rlgrid_study::stats::{mean, sorted};

/// Figures under headings.
pub type Gallery = Vec<(&'static str, Vec<Exhibit>)>;

pub fn gallery(comparison: &Comparison) -> Gallery {
    let mut plots: Vec<&Plot> = Vec::new();
    for plot in comparison.contenders.iter().rev().flat_map(|c| &c.entrant.plots) {
        if plots.iter().all(|known| known.name != plot.name) {
            plots.push(plot);
        }
    }
    let declares = |is: fn(&Figure) -> bool| plots.iter().any(|plot| is(&plot.figure));
    let headline = || comparison.headline().map(|metric| metric.name.clone()).collect();
    let bars = Plot::new("metrics", "Headline metrics", Figure::Bars(headline()));
    let per_episode =
        Figure::PerEpisode { metric: comparison.score().name.clone(), relative_to: None };
    let per_episode = Plot::new("episodes", "Episode by episode", per_episode);
    let fallbacks = [
        (!declares(|f| matches!(f, Figure::Bars(_))) && comparison.contenders.len() > 1)
            .then_some(&bars),
        (!declares(|f| matches!(f, Figure::PerEpisode { .. })) && comparison.episodes > 1)
            .then_some(&per_episode),
    ];
    let detailed = !declares(|figure| matches!(figure, Figure::Training(_)));

    let (mut outcomes, mut behaviour) = (Vec::new(), Vec::new());
    let mut training = learning::curves(comparison, detailed);
    for plot in fallbacks.into_iter().flatten().chain(plots) {
        let shelf = match plot.figure {
            Figure::Training(_) => &mut training,
            Figure::Trace(_) | Figure::Picture { .. } | Figure::RewardMap(_) => &mut behaviour,
            _ => &mut outcomes,
        };
        match declared(comparison, plot) {
            Ok(exhibit) => shelf.extend(exhibit),
            Err(error) => {
                tracing::warn!("{}: the plot `{}` is left out: {error}", comparison.env, plot.name)
            }
        }
    }
    outcomes.extend(reward_terms(comparison));
    let all = [("Outcomes", outcomes), ("Behaviour", behaviour), ("Learning", training)];
    all.into_iter().filter(|(_, exhibits)| !exhibits.is_empty()).collect()
}

fn declared(comparison: &Comparison, plot: &Plot) -> Result<Option<Exhibit>> {
    let known = || comparison.metrics.iter().map(|metric| &metric.name);
    let metric =
        |name: &str| comparison.metric(name).ok_or_else(|| Error::unknown("metric", name, known()));
    let single = |caption: &str, panels: Vec<Axes>| {
        Exhibit::single(&plot.name, &plot.title, caption.to_owned(), |chart| {
            arranged(chart, panels)
        })
    };
    let averaged =
        if comparison.has_seeds() { "Each episode's value is the mean over seeds." } else { "" };
    Ok(match &plot.figure {
        Figure::Trace(trace) => traces(comparison, plot, trace),
        Figure::Training(panels) => learning::dashboard(comparison, plot, panels),
        Figure::Bars(names) => {
            let panels = names.iter().map(|name| Ok(bars(comparison, metric(name)?)));
            single("Whiskers are 95% intervals.", panels.collect::<Result<_>>()?)
        }
        Figure::PerEpisode { metric: name, relative_to } => {
            let axes = per_episode(comparison, metric(name)?, relative_to.as_deref());
            single(averaged, axes.into_iter().collect())
        }
        Figure::Distribution(name) => {
            single(averaged, vec![distribution(comparison, metric(name)?)])
        }
        Figure::Scatter { x, y } => {
            let caption = if comparison.has_seeds() { "Pale dots are single seeds." } else { "" };
            single(caption, vec![scatter(comparison, metric(x)?, metric(y)?)])
        }
        Figure::Picture { tick } => pictures(comparison, plot, *tick),
        Figure::RewardMap(map) => reward_map(comparison, plot, map),
        Figure::Periods { kind, panels } => periods::figure(comparison, plot, kind, panels),
        _ => None,
    })
}

/// Such as `cost (EUR) ↓`.
pub fn axis_label(metric: &Metric) -> String {
    let unit = if metric.unit.is_empty() { String::new() } else { format!(" ({})", metric.unit) };
    format!("{}{unit}{}", metric.name, arrow(metric))
}

fn bars(comparison: &Comparison, metric: &Metric) -> Axes {
    let estimates = || comparison.contenders.iter().map(|c| (c, c.estimate(&metric.name)));
    let digits = Digits::fitting(estimates().map(|(_, estimate)| estimate.value()));
    let bars = estimates().map(|(contender, estimate)| {
        let value = estimate.value();
        Mark::bar(&contender.label, value, estimate.ci, digits.show(value)).color(contender.color)
    });
    Axes::new("", "").title(axis_label(metric)).marks(bars)
}

fn reward_terms(comparison: &Comparison) -> Option<Exhibit> {
    let mut terms = Vec::new();
    extend_distinct(&mut terms, comparison.contenders.iter().flat_map(|c| &c.entrant.terms));
    let panel = |term: &&String| {
        let total = |contender: &Contender| {
            let Some(at) = contender.entrant.terms.iter().position(|t| t == *term) else {
                return f64::NAN;
            };
            let episodes = contender.entrant.trials.iter().flat_map(|trial| &trial.episodes);
            mean(&episodes.map(|record| record.terms[at]).collect::<Vec<_>>())
        };
        let totals: Vec<_> =
            comparison.serious().map(|contender| (contender, total(contender))).collect();
        let digits = Digits::fitting(totals.iter().map(|total| total.1));
        let bar = |&(c, total): &(&Contender, f64)| {
            Mark::bar(&c.label, total, None, digits.show(total)).color(c.color)
        };
        totals
            .iter()
            .any(|total| total.1 != 0.0)
            .then(|| Axes::new("", "").title(*term).marks(totals.iter().map(bar)))
    };
    let panels: Vec<Axes> = terms.iter().filter_map(panel).collect();
    let caption = "Each term's sum over an episode, on average. Together they make the return.";
    let exhibit = Exhibit::single("reward-terms", "Reward terms", caption.to_owned(), |c| {
        arranged(c, panels)
    });
    exhibit.filter(|_| terms.len() > 1)
}

/// `None` if the baseline to divide by did not play.
fn per_episode(
    comparison: &Comparison,
    metric: &Metric,
    relative_to: Option<&str>,
) -> Option<Axes> {
    let episode = comparison.episode_noun();
    let (mut axes, mut divisors) =
        (Axes::new(&episode, axis_label(metric)), vec![1.0; comparison.episodes]);
    if let Some(name) = relative_to {
        divisors = comparison
            .contenders
            .iter()
            .find(|c| c.entrant.policy == name)?
            .entrant
            .by_episode(&metric.name);
        axes = Axes::new(&episode, format!("{} relative to {name}", metric.name)).guides([1.0]);
        // An episode in which the baseline scores nearly 0 would flatten all the others.
        let mut values = comparison.serious().flat_map(|c| c.entrant.by_episode(&metric.name));
        if values.all(|value| value >= 0.0 || value.is_nan()) {
            axes = axes.log_y();
        }
    }
    let dots =
        comparison.serious().filter(|c| Some(c.label.as_str()) != relative_to).map(|contender| {
            let values = contender.entrant.by_episode(&metric.name).into_iter().zip(&divisors);
            let points = values
                .enumerate()
                .map(|(episode, (value, divisor))| [episode as f64, value / divisor]);
            Mark::points(&contender.label, points).color(contender.color)
        });
    Some(axes.marks(dots))
}

fn distribution(comparison: &Comparison, metric: &Metric) -> Axes {
    let staircases = comparison.serious().map(|contender| {
        let mut values = sorted(contender.entrant.by_episode(&metric.name));
        values.retain(|value| value.is_finite());
        let share = |below: usize| below as f64 / values.len() as f64;
        let steps =
            values.iter().enumerate().flat_map(|(at, &x)| [[x, share(at)], [x, share(at + 1)]]);
        Mark::line(&contender.label, steps).color(contender.color)
    });
    Axes::new(axis_label(metric), "share of episodes at or below").marks(staircases)
}

fn scatter(comparison: &Comparison, x: &Metric, y: &Metric) -> Axes {
    let dots = comparison.contenders.iter().flat_map(|contender| {
        let [xs, ys] = [x, y].map(|metric| contender.entrant.scores(&metric.name));
        let paired = contender.seeds() > 1 && xs.len() == contender.seeds() && ys.len() == xs.len();
        let seeds = xs.into_iter().zip(ys).map(Into::into).filter(|_| paired);
        let center = [x, y].map(|metric| contender.estimate(&metric.name).value());
        [Mark::points(&contender.label, seeds).faint(), Mark::points(&contender.label, [center])]
            .map(|mark| mark.color(contender.color))
    });
    Axes::new(axis_label(x), axis_label(y)).marks(dots)
}

/// Learners first, since the first tab is the one that is open.
pub fn showcased<'a>(comparison: &'a Comparison<'a>) -> impl Iterator<Item = &'a Contender<'a>> {
    comparison.learners().chain(comparison.serious().filter(|c| c.entrant.baseline))
}

pub fn showcase_caption(comparison: &Comparison) -> String {
    let mut episodes = Vec::new();
    extend_distinct(&mut episodes, showcased(comparison).map(|c| c.entrant.showcase.episode));
    let seed = if comparison.has_seeds() { " Learners play with their first seed." } else { "" };
    match episodes[..] {
        [_] if comparison.episodes == 1 => seed.trim().to_owned(),
        [episode] if showcased(comparison).count() == 1 => format!("Episode {episode}.{seed}"),
        [episode] => {
            format!("Episode {episode}, in which the policies' returns differ most.{seed}")
        }
        _ => {
            let each = showcased(comparison)
                .map(|c| format!("{} plays {}", c.label, c.entrant.showcase.episode));
            format!("The episodes differ: {}.{seed}", each.collect::<Vec<_>>().join(", "))
        }
    }
}

pub fn declared_axes(x_label: &str, panel: &Panel) -> Axes {
    let axes = Axes::new(x_label, &panel.y_label).guides(panel.guides.iter().copied());
    if panel.log { axes.log_y() } else { axes }
}

fn traces(comparison: &Comparison, plot: &Plot, trace: &Trace) -> Option<Exhibit> {
    let charts = showcased(comparison).filter_map(|contender| {
        let recorded = contender.entrant.showcase.traces.get(&plot.name)?;
        let panels = trace.panels.iter().zip(recorded).map(|(panel, lines)| {
            let marks = lines.iter().map(|(label, curve)| Mark::line(label, points(curve)));
            declared_axes(&trace.x_label, panel).marks(marks)
        });
        let chart = Chart::new(format!("{}: {}", plot.title, contender.label))
            .header(header(contender.entrant, &trace.header))
            .panels(panels);
        Some((contender.label.clone(), chart))
    });
    Exhibit::tabs(&plot.name, &plot.title, showcase_caption(comparison), charts.collect())
}

/// The named metrics of the episode that is shown, and then the reward's settings.
fn header(entrant: &Entrant, names: &[String]) -> Vec<String> {
    let Some(record) = entrant.showcased().filter(|_| !names.is_empty()) else { return Vec::new() };
    let figures = names.iter().filter_map(|name| {
        let at = entrant.metrics.iter().position(|metric| metric.name == *name)?;
        let value = record.metrics[at].value();
        let fact =
            format!("{name} {} {}", Digits::fitting([value]).show(value), entrant.metrics[at].unit);
        Some(fact.trim_end().to_owned())
    });
    let weights = config::flatten(&entrant.config["reward"]).into_iter();
    figures
        .chain(weights.map(|(key, value)| format!("reward.{key} {}", config::show(&value))))
        .collect()
}

fn pictures(comparison: &Comparison, plot: &Plot, tick: Option<u64>) -> Option<Exhibit> {
    let views = showcased(comparison).filter_map(|contender| {
        let svg = contender.entrant.showcase.pictures.get(&plot.name)?;
        Some((contender.label.clone(), View::Picture(svg.clone())))
    });
    let when = tick.map_or("At the end".to_owned(), |tick| {
        format!("At tick {tick}, or the end if that is sooner")
    });
    Exhibit::new(
        &plot.name,
        &plot.title,
        format!("{when}. {}", showcase_caption(comparison)),
        views.collect(),
    )
}

fn reward_map(comparison: &Comparison, plot: &Plot, map: &RewardMap) -> Option<Exhibit> {
    let (mut rewards, mut views) = (Vec::new(), Vec::new());
    for Contender { entrant, label, .. } in showcased(comparison) {
        let Some(cells) = entrant.showcase.reward_maps.get(&plot.name) else { continue };
        if !rewards.contains(&&entrant.config["reward"]) {
            rewards.push(&entrant.config["reward"]);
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
    Exhibit::new(&plot.name, &plot.title, caption.to_owned(), views)
}
