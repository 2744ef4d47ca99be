//! The trials of a sweep, from the best to the worst on validation episodes.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rlgrid_core::{Better, Metric};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::comparison::{CAUTION, too_few_seeds};
use crate::estimate::Estimate;
use crate::results::extend_distinct;
use crate::stats::mean;
use crate::table::{Cell, Table, Terminal};
use crate::text::{Digits, count};

/// How many trials a terminal shows.
const MOST_PRINTED: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    pub env: String,
    /// The settings that vary.
    pub keys: Vec<String>,
    /// How many there are, finished or not.
    pub trials: usize,
    /// How many each trial should have.
    pub seeds: usize,
    pub episodes: u64,
    /// The metric that ranks.
    pub metric: String,
    pub metrics: Vec<Metric>,
    pub rewards_differ: bool,
    /// The trials with a finished run.
    pub standings: Vec<Standing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub trial: usize,
    /// One for each key.
    pub values: Vec<String>,
    /// Those that finished.
    pub seeds: Vec<u64>,
    /// For each of them, the pooled metrics that are defined.
    pub scores: Vec<BTreeMap<String, f64>>,
}

impl Standing {
    pub fn scores(&self, metric: &str) -> Vec<f64> {
        self.scores.iter().filter_map(|scores| scores.get(metric).copied()).collect()
    }

    pub fn mean(&self, metric: &str) -> f64 {
        mean(&self.scores(metric))
    }
}

impl Ranking {
    /// A trial gains no place by a seed that failed, nor by what the env flags, such as work undone.
    /// Flags are counted, so that one which all trials share hides no other.
    #[must_use]
    pub fn sorted(mut self) -> Self {
        let mut standings = std::mem::take(&mut self.standings);
        let sign =
            if self.ranked().is_some_and(|m| m.better == Better::Lower) { 1.0 } else { -1.0 };
        let tier = |s: &Standing| {
            let defined = s.scores(&self.metric).len();
            (defined == 0, self.cautions(s).count(), defined < self.seeds)
        };
        let loss = |standing: &Standing| sign * standing.mean(&self.metric);
        standings.sort_by(|a, b| tier(a).cmp(&tier(b)).then(loss(a).total_cmp(&loss(b))));
        Self { standings, ..self }
    }

    pub fn is_whole(&self) -> bool {
        self.standings.iter().all(|standing| standing.values.len() == self.keys.len())
    }

    pub fn ranked(&self) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == self.metric)
    }

    pub fn cautions<'a>(&'a self, standing: &'a Standing) -> impl Iterator<Item = &'a str> {
        self.metrics.iter().filter_map(|metric| {
            let caution = metric.caution.as_ref()?;
            let applies = standing.scores(&metric.name).iter().any(|&s| caution.applies(s));
            applies.then_some(caution.message.as_str())
        })
    }

    /// The ranking metric of the first `most` trials.
    pub fn estimates(&self, most: usize) -> Vec<Estimate> {
        let standings = self.standings.par_iter().take(most);
        standings.map(|standing| Estimate::over_seeds(standing.scores(&self.metric))).collect()
    }

    /// The first `most` trials, with the ranking metric before the other headline metrics.
    pub fn table(&self, most: usize) -> Table {
        let shown = &self.standings[..most.min(self.standings.len())];
        let name = |standing: &Standing| {
            let mark = self.cautions(standing).next().map(|_| format!(" {CAUTION}"));
            let mut cell = Cell::text(format!("{}{}", standing.trial, mark.unwrap_or_default()));
            if standing.seeds.len() < self.seeds {
                cell.aside = count(standing.seeds.len(), "seed");
            }
            cell
        };
        let row =
            |s: &Standing| [name(s)].into_iter().chain(s.values.iter().map(Cell::text)).collect();
        let mut rows: Vec<Vec<Cell>> = shown.iter().map(row).collect();
        let mut header = vec![Cell::text("trial")];
        header.extend(self.keys.iter().map(Cell::text));

        let compares = |metric: &Metric| !(self.rewards_differ && metric.name == "return");
        let others =
            self.metrics.iter().filter(|m| !m.detail && m.name != self.metric && compares(m));
        let mut estimates = self.estimates(most).into_iter();
        for metric in self.ranked().into_iter().chain(others) {
            let digits = Digits::fitting(shown.iter().map(|standing| standing.mean(&metric.name)));
            header.push(Cell::heading(metric));
            for (row, standing) in rows.iter_mut().zip(shown) {
                // The ranking metric's column uses up the intervals.
                let interval = estimates.next().and_then(|estimate| estimate.ci);
                row.push(Cell::number(standing.mean(&metric.name), interval, digits));
            }
        }
        Table { header, rows, divider: None }
    }

    /// Such as `the best 12 of 40 trials by return on 20 validation episodes, 3 seeds`.
    pub fn scope(&self, most: usize) -> String {
        let trials = count(self.trials, "trial");
        let trials = match self.standings.len() {
            ranked if ranked > most => format!("the best {most} of {trials}"),
            ranked if ranked < self.trials => format!("{ranked} of {trials}"),
            _ => trials,
        };
        let episodes = count(self.episodes as usize, "validation episode");
        format!("{trials} by {} on {episodes}, {}", self.metric, count(self.seeds, "seed"))
    }

    /// What a reader must know before taking the first trial for the best.
    pub fn caveats(&self, most: usize) -> Vec<String> {
        let mut cautions = Vec::new();
        extend_distinct(
            &mut cautions,
            self.standings.iter().take(most).flat_map(|s| self.cautions(s)),
        );
        let mut caveats: Vec<_> = cautions
            .iter()
            .map(|message| format!("{CAUTION} ranks after the rest: {message}"))
            .collect();
        if self.standings.iter().any(|standing| standing.seeds.len() < self.seeds) {
            caveats.push("A trial that lacks seeds ranks after those with all.".to_owned());
        }
        if self.rewards_differ {
            caveats.push(format!(
                "The rewards differ, so returns do not compare. {} alone ranks; --metric picks another.",
                self.metric
            ));
        }
        caveats.extend(too_few_seeds(self.seeds).filter(|_| self.standings.len() > 1));
        caveats
    }

    pub fn terminal(&self, terminal: Terminal) -> String {
        let table = self.table(MOST_PRINTED);
        let footer = table.key("seeds").into_iter().chain(self.caveats(MOST_PRINTED));
        terminal.section(&self.env, &self.scope(MOST_PRINTED), &table, footer)
    }

    /// An entry for each trial, the best first.
    pub fn json(&self) -> Value {
        let entry = |(at, (standing, score)): (usize, (&Standing, Estimate))| {
            let typed = |text: &String| match text.parse::<toml::Value>() {
                Ok(value) if !value.is_datetime() => json!(value),
                _ => json!(text),
            };
            let settings: Value = self.keys.iter().zip(standing.values.iter().map(typed)).collect();
            let metrics: Value =
                self.metrics.iter().map(|m| (&m.name, standing.mean(&m.name))).collect();
            json!({
                "rank": at + 1,
                "trial": standing.trial,
                "settings": settings,
                "seeds": standing.seeds,
                "score": score,
                "metrics": metrics,
                "cautions": self.cautions(standing).collect::<Vec<_>>(),
            })
        };
        self.standings.iter().zip(self.estimates(usize::MAX)).enumerate().map(entry).collect()
    }
}
