//! The trials of a sweep, from the best to the worst on validation episodes.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rlgrid_core::{Better, Metric};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::estimate::Estimate;
use crate::stats::mean;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    pub env: String,
    /// The algorithm or the baseline whose settings vary; empty if it is not known.
    #[serde(default)]
    pub policy: String,
    /// Whether it is a baseline, which trains nothing and so has one score in place of seeds.
    #[serde(default)]
    pub baseline: bool,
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

    /// An entry for each trial, the best first.
    pub fn json(&self) -> Value {
        let entry = |(at, (standing, score)): (usize, (&Standing, Estimate))| {
            let settings: Value =
                self.keys.iter().zip(standing.values.iter().map(|text| typed(text))).collect();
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

/// A value of a varied setting, as `--set` reads it.
pub fn typed(text: &str) -> Value {
    match text.parse::<toml::Value>() {
        Ok(value) if !value.is_datetime() => json!(value),
        _ => json!(text),
    }
}
