//! A sweep's ranking as a table.

use rlgrid_core::Metric;
use rlgrid_study::ranking::{Ranking, Standing};
use rlgrid_study::results::extend_distinct;

use crate::caveats::CAUTION;
use crate::comparison::RETURN;
use crate::labels;
use crate::part::{Captioned, Part};
use crate::table::{Cell, Table, Terminal};
use crate::text::{Digits, count};

/// How many trials a terminal shows.
pub const MAX_PRINTED: usize = 12;

/// The first `most` trials, with the ranking metric before the other headline metrics.
fn table(ranking: &Ranking, most: usize) -> Table {
    let shown = &ranking.standings[..most.min(ranking.standings.len())];
    let name = |standing: &Standing| {
        let mark = ranking.cautions(standing).next().map(|_| format!(" {CAUTION}"));
        let mut cell = Cell::text(format!("{}{}", standing.trial, mark.unwrap_or_default()));
        if standing.seeds.len() < ranking.seeds {
            cell.aside = count(standing.seeds.len(), "seed");
        }
        cell
    };
    let row = |s: &Standing| [name(s)].into_iter().chain(s.values.iter().map(Cell::text)).collect();
    let mut rows: Vec<Vec<Cell>> = shown.iter().map(row).collect();
    let mut header = vec![Cell::text("trial")];
    header.extend(ranking.keys.iter().map(Cell::text));

    let compares = |metric: &Metric| !(ranking.rewards_differ && metric.name == RETURN);
    let others =
        ranking.metrics.iter().filter(|m| !m.detail && m.name != ranking.metric && compares(m));
    let mut estimates = ranking.estimates(most).into_iter();
    for metric in ranking.ranked().into_iter().chain(others) {
        let digits = Digits::fitting(shown.iter().map(|standing| standing.mean(&metric.name)));
        header.push(Cell::heading(metric));
        for (row, standing) in rows.iter_mut().zip(shown) {
            // The ranking metric's column uses up the intervals.
            let interval = estimates.next().and_then(|estimate| estimate.ci);
            row.push(Cell::number(standing.mean(&metric.name), interval, digits));
        }
    }
    Table::new(header, rows)
}

/// Such as `the best 12 of 40 trials by return on 20 validation episodes, 3 seeds`.
pub fn scope(ranking: &Ranking, most: usize) -> String {
    let trials = count(ranking.trials, "trial");
    let trials = match ranking.standings.len() {
        ranked if ranked > most => format!("the best {most} of {trials}"),
        ranked if ranked < ranking.trials => format!("{ranked} of {trials}"),
        _ => trials,
    };
    let episodes = count(ranking.episodes as usize, "validation episode");
    let metric = ranking.ranked().map_or(ranking.metric.clone(), labels::metric);
    let policy =
        if ranking.policy.is_empty() { String::new() } else { format!(" of {}", ranking.policy) };
    let seeds = if ranking.baseline {
        String::new()
    } else {
        format!(", {}", count(ranking.seeds, "seed"))
    };
    format!("{trials}{policy} by {metric} on {episodes}{seeds}")
}

/// What a reader must know before taking the first trial for the best.
fn caveats(ranking: &Ranking, most: usize) -> Vec<String> {
    let mut cautions = Vec::new();
    extend_distinct(
        &mut cautions,
        ranking.standings.iter().take(most).flat_map(|s| ranking.cautions(s)),
    );
    let mut caveats: Vec<_> = cautions
        .iter()
        .map(|message| format!("{CAUTION} ranks after the rest: {message}"))
        .collect();
    if ranking.standings.iter().any(|standing| standing.seeds.len() < ranking.seeds) {
        caveats.push("A trial that lacks seeds ranks after those with all.".to_owned());
    }
    if ranking.rewards_differ {
        caveats.push(format!(
            "The rewards differ, so returns do not compare. The trials are ranked by {} alone.",
            ranking.ranked().map_or(ranking.metric.clone(), labels::metric)
        ));
    }
    if ranking.standings.len() > 1 {
        caveats.push("The order is that of the means, and establishes no difference.".to_owned());
    }
    caveats
}

pub fn part(ranking: &Ranking, most: usize) -> Part {
    let table = table(ranking, most);
    let has_intervals = table.has(|cell| !cell.spread.is_empty());
    let key = if has_intervals { "± gives the 95% interval over seeds." } else { "" }.to_owned();
    let trials = Captioned { name: "trials", caption: scope(ranking, most), table, key };
    Part::new(&ranking.env, vec![trials], caveats(ranking, most))
}

pub fn terminal(ranking: &Ranking, terminal: Terminal) -> String {
    part(ranking, MAX_PRINTED).terminal(terminal)
}
