//! Checks that what an env declares refers to things that exist.

use rlgrid_core::plot::{Figure, Panel};
use rlgrid_core::{
    AlgorithmEntry, Blueprint, EnvEntry, Episode, Error, Registry, Result, Split, require,
};

use super::{Checked, passed, skipped};

pub(super) fn presets(registry: &Registry, blueprint: &Blueprint) -> Checked {
    let env = registry.get::<EnvEntry>(blueprint.config().env.name())?;
    let presets = &blueprint.spec().env.presets;
    let mut absent = Vec::new();
    for preset in presets {
        let place = format!("preset `{}`", preset.name.as_deref().unwrap_or("(default)"));
        env.catalog.resolve("env", &preset.config["env"]).map_err(|e| e.context(&place))?;
        let Some(algorithm) = &preset.algorithm else { continue };
        // It may be one that this build leaves out.
        let Ok(entry) = registry.get::<AlgorithmEntry>(algorithm) else {
            absent.push(algorithm.as_str());
            continue;
        };
        entry.build(&preset.config["algo"]).map_err(|e| e.context(entry.title()).context(place))?;
    }
    absent.sort_unstable();
    absent.dedup();
    match (presets.is_empty(), absent.join(", ").as_str()) {
        (true, _) => skipped("it has none"),
        (_, "") => passed("the env and the algorithms have their settings"),
        (_, absent) => passed(format!("except for algorithms that this build lacks: {absent}")),
    }
}

pub(super) fn plots(blueprint: &Blueprint) -> Checked {
    let plots = &blueprint.spec().env.plots;
    for plot in plots {
        figure(blueprint, &plot.figure).map_err(|e| e.context(format!("plot `{}`", plot.name)))?;
    }
    if plots.is_empty() { skipped("it has none") } else { passed("all that they draw exists") }
}

fn figure(blueprint: &Blueprint, figure: &Figure) -> Result<()> {
    let spec = blueprint.spec();
    let signal = |name: &String| spec.env.schema.find(name).map(drop);
    let metric = |name: &String| {
        let known = || spec.metrics.iter().map(|metric| &metric.name);
        known().find(|known| *known == name).map(drop).ok_or(Error::unknown(
            "metric",
            name,
            known(),
        ))
    };
    match figure {
        Figure::Trace(trace) => sources(&trace.panels).try_for_each(signal),
        Figure::RewardMap(map) => map.signals.iter().try_for_each(signal),
        Figure::Training(panels) | Figure::Periods { panels, .. } => {
            sources(panels).try_for_each(metric)
        }
        Figure::Bars(names) => names.iter().try_for_each(metric),
        Figure::PerEpisode { metric: name, .. } | Figure::Distribution(name) => metric(name),
        Figure::Scatter { x, y } => metric(x).and(metric(y)),
        Figure::Picture { .. } => {
            let mut task = blueprint.task()?;
            task.reset(Episode::held_out(Split::Test, 0))?;
            require!(
                task.render()?.is_some_and(|svg| svg.contains("<svg")),
                "`render` gives no SVG"
            );
            Ok(())
        }
        _ => Ok(()),
    }
}

/// All but reward terms, which depend on the reward that the user picks.
fn sources(panels: &[Panel]) -> impl Iterator<Item = &String> {
    let all = panels.iter().flat_map(|panel| &panel.series).map(|series| &series.source);
    all.filter(|source| !source.starts_with("reward/"))
}
