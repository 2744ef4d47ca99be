//! How a sweep's score depends on each setting.

use rlgrid_chart::{Axes, GREY, Mark};
use rlgrid_study::ranking::{Ranking, Standing};
use rlgrid_study::results::extend_distinct;

use super::{Figure, axis_label};

/// Positive values that span more than this factor get a logarithmic axis.
const LOGARITHMIC_SPAN: f64 = 15.0;

pub fn effects(ranking: &Ranking) -> Option<Figure> {
    let (label, best) = (axis_label(ranking.ranked()?), ranking.standings.first()?);
    let mut by_number: Vec<&Standing> = ranking.standings.iter().collect();
    by_number.sort_by_key(|standing| standing.trial);
    let panel = |(at, key): (usize, &String)| {
        let mut names = Vec::new();
        extend_distinct(&mut names, by_number.iter().map(|standing| standing.values[at].clone()));
        let numbers: Option<Vec<f64>> = names.iter().map(|name| name.parse().ok()).collect();
        let x = |standing: &Standing| {
            let place = names.iter().position(|name| *name == standing.values[at]).unwrap_or(0);
            numbers.as_ref().map_or(place as f64, |numbers| numbers[place])
        };
        let center = |standing: &Standing| [x(standing), standing.mean(&ranking.metric)];
        let seeds = by_number.iter().filter(|_| ranking.seeds > 1).flat_map(|standing| {
            standing.scores(&ranking.metric).into_iter().map(|score| [x(standing), score])
        });
        let axes = Axes::new(key, &label).marks([
            Mark::points(if ranking.seeds > 1 { "one seed" } else { "" }, seeds)
                .faint()
                .style(GREY),
            Mark::points(
                if ranking.seeds > 1 { "a trial's mean" } else { "a trial" },
                by_number.iter().map(|s| center(s)),
            )
            .style(0),
            Mark::points(format!("the best, trial {}", best.trial), [center(best)]).style(1),
        ]);
        match &numbers {
            None => axes.x_names(names.clone()),
            Some(all) if spans_widely(all) => axes.log_x(),
            Some(_) => axes,
        }
    };
    let panels = ranking.keys.iter().enumerate().map(panel).collect();
    let caption = "Every trial appears in each panel, whatever its other settings.";
    Figure::of_panels("sweep", "The score against each setting", caption, panels)
}

pub fn spans_widely(values: &[f64]) -> bool {
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    least > 0.0 && values.iter().any(|&value| value > least * LOGARITHMIC_SPAN)
}
