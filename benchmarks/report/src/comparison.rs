//! The policies of one table, with their estimates and their differences.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rlgrid_chart::{GREY, Priority};
use rlgrid_core::{Better, Metric, Result, Split, require};
use rlgrid_study::results::{Candidate, extend_distinct};
use rlgrid_study::stats::Difference;
use rlgrid_study::{Estimate, Failure, Results};
use serde_json::{Map, Value};

use crate::text::count;
use crate::{Selection, labels};

pub const RETURN: &str = "return";
/// How many of the best baselines set a figure's axes, with the learners.
const MAIN_RIVALS: usize = 2;

/// Policies that played one env for the same number of episodes.
pub struct Comparison<'a> {
    pub env: &'a str,
    pub split: Split,
    pub episodes: usize,
    pub review: Option<&'a str>,
    pub shift: &'a Map<String, Value>,
    /// Group by group: the baselines, then the learners, unless the user chose an order.
    pub rows: Vec<PolicyRow<'a>>,
    /// Each learner against each other policy of its group.
    pub pairs: Vec<Pair<'a>>,
    pub metrics: Vec<Metric>,
    /// The one metric by which to rank: the return or, where rewards differ, the env's first metric
    /// with a direction.
    pub score: Option<Metric>,
    pub rewards_differ: bool,
    pub failures: &'a [Failure],
}

/// A row of a table.
pub struct PolicyRow<'a> {
    pub candidate: &'a Candidate,
    /// What tells it from the others.
    pub name: String,
    /// What a reader sees: the name, and whether it is in-sample.
    pub label: String,
    /// Those of one group played under the same env settings and data.
    pub group: usize,
    /// Its place in the charts' palette.
    pub style: usize,
    /// Its say in a figure's axes: less for a poor baseline, and none for `random`.
    pub priority: Priority,
    estimates: BTreeMap<&'a str, Estimate>,
}

/// One row minus another, each by its place.
pub struct Pair<'a> {
    pub policy: usize,
    pub against: usize,
    pub differences: BTreeMap<&'a str, Difference>,
}

impl PolicyRow<'_> {
    pub fn estimate(&self, metric: &str) -> Estimate {
        self.estimates.get(metric).copied().unwrap_or_default()
    }

    pub fn seeds(&self) -> usize {
        self.candidate.trials.len()
    }

    pub fn is_random(&self) -> bool {
        labels::is_random(self.candidate)
    }
}

/// What to multiply by so that more is better.
pub fn sign(metric: &Metric) -> f64 {
    if metric.better == Better::Lower { -1.0 } else { 1.0 }
}

impl<'a> Comparison<'a> {
    pub fn all(results: &'a Results, selection: &Selection) -> Vec<Self> {
        let tables = labels::tables(results).into_par_iter();
        let mut all: Vec<Self> =
            tables.filter_map(|table| Self::new(table, &results.failures, selection)).collect();

        // A learner has one style throughout a report; baselines take those that are left.
        let mut learners = Vec::new();
        extend_distinct(&mut learners, all.iter().flat_map(Self::learners).map(|c| c.name.clone()));
        for comparison in &mut all {
            let mut spare = learners.len()..;
            for row in comparison.rows.iter_mut().rev().filter(|c| !c.is_random()) {
                let known = learners.iter().position(|name| *name == row.name);
                let place = known.or_else(|| spare.next()).unwrap_or(0);
                row.style = place + usize::from(place >= GREY);
            }
        }
        all
    }

    /// `None` if the user chose none of its rows.
    fn new(
        table: Vec<(&'a Candidate, String)>,
        failures: &'a [Failure],
        selection: &Selection,
    ) -> Option<Self> {
        let rows = rows(&table, selection);
        let first = rows.first()?.candidate;
        let rewards_differ = rows.iter().any(|c| !labels::share_reward(c.candidate, first));
        let mut metrics: Vec<Metric> = Vec::new();
        for metric in rows.iter().flat_map(|row| &row.candidate.metrics) {
            if metrics.iter().all(|known| known.name != metric.name) {
                metrics.push(metric.clone());
            }
        }
        let can_rank =
            |m: &&Metric| m.better != Better::Neither && !(rewards_differ && m.name == RETURN);
        let score = metrics.iter().find(can_rank).map(|metric| metric.name.clone());
        let limits = || rows.iter().flat_map(|row| &row.candidate.limits);
        for metric in &mut metrics {
            metric.detail &= limits().all(|limit| limit.0 != metric.name);
            metric.detail |= rewards_differ && score.is_some() && metric.name == RETURN;
        }
        let metrics = selection.metrics(metrics);
        let (env, split, episodes, review) = first.episode_set();
        let mut comparison = Self {
            env,
            split,
            episodes,
            review,
            shift: &first.shift,
            pairs: pairs(&rows),
            rows,
            score: metrics.iter().find(|metric| Some(&metric.name) == score.as_ref()).cloned(),
            metrics,
            rewards_differ,
            failures,
        };
        for at in comparison.rivals().into_iter().skip(MAIN_RIVALS) {
            comparison.rows[at].priority = Priority::Minor;
        }
        let has_company = comparison.rows.len() > 2;
        for random in comparison.rows.iter_mut().filter(|c| c.is_random() && has_company) {
            random.priority = Priority::Ignored;
        }
        Some(comparison)
    }

    pub fn check_names(&self) -> Result<()> {
        for (at, PolicyRow { name, .. }) in self.rows.iter().enumerate() {
            let is_taken = self.rows[..at].iter().any(|other| other.name == *name);
            require!(!is_taken, "--rename gives two rows of {} the name `{name}`", self.title());
        }
        Ok(())
    }

    /// The places of the baselines but `random`, from the best to the worst: by their return, if they
    /// share a reward, and otherwise by the score.
    pub fn rivals(&self) -> Vec<usize> {
        let baselines: Vec<_> =
            self.rows.iter().map(|c| c.candidate).filter(|e| e.baseline).collect();
        let share_reward = baselines.iter().all(|other| labels::share_reward(other, baselines[0]));
        let metric = self.metric(RETURN).filter(|_| share_reward).or(self.score.as_ref());
        let loss = |at: &usize| {
            let loss = |m: &Metric| Some(-sign(m) * self.rows[*at].estimate(&m.name).mean?);
            metric.and_then(loss).unwrap_or(f64::INFINITY)
        };
        let is_rival = |&at: &usize| self.rows[at].candidate.baseline && !self.rows[at].is_random();
        let mut places: Vec<usize> = (0..self.rows.len()).filter(is_rival).collect();
        places.sort_by(|a, b| loss(a).total_cmp(&loss(b)));
        places
    }

    pub fn learners(&self) -> impl Iterator<Item = &PolicyRow<'a>> {
        self.rows.iter().filter(|row| !row.candidate.baseline)
    }

    /// All but `random`, unless it has too little company.
    pub fn serious(&self) -> impl Iterator<Item = &PolicyRow<'a>> {
        self.rows.iter().filter(|row| row.priority != Priority::Ignored)
    }

    pub fn headline(&self) -> impl Iterator<Item = &Metric> {
        self.metrics.iter().filter(|metric| !metric.detail)
    }

    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }

    /// Whether a metric means the same in every row.
    pub fn compares(&self, metric: &Metric) -> bool {
        !(self.rewards_differ && metric.name == RETURN)
    }

    pub fn has_seeds(&self) -> bool {
        self.rows.iter().any(|row| row.seeds() > 1)
    }

    /// The interval to show. Beside one over seeds, which holds for these very episodes, a single
    /// policy's interval over episodes would invite a false comparison.
    pub fn interval(&self, row: &PolicyRow, metric: &Metric) -> Option<[f64; 2]> {
        row.estimate(&metric.name).ci.filter(|_| row.seeds() > 1 || !self.has_seeds())
    }

    /// What those intervals are over.
    pub fn interval_scope(&self) -> &'static str {
        if self.has_seeds() { "over seeds, on these episodes" } else { "over episodes" }
    }

    pub fn has_groups(&self) -> bool {
        self.rows.iter().any(|row| row.group != self.rows[0].group)
    }

    /// The env's name, with the review's title or the shift if there is one.
    pub fn title(&self) -> String {
        let shift = labels::settings(self.shift);
        let parts = [self.env, self.review.unwrap_or_default(), &shift];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }

    pub fn episode_noun(&self) -> String {
        self.review.map_or_else(|| format!("{} episode", self.split), |_| "episode".to_owned())
    }

    /// Such as `50 test episodes, 3 seeds`.
    pub fn scope(&self) -> String {
        let episodes = count(self.episodes, &self.episode_noun());
        let seeds = || self.learners().map(PolicyRow::seeds);
        match (seeds().min(), seeds().max()) {
            (Some(least), Some(most)) if least < most => {
                format!("{episodes}, {least} to {most} seeds")
            }
            (_, Some(most)) => format!("{episodes}, {}", count(most, "seed")),
            _ => episodes,
        }
    }

    /// What the env says of itself.
    pub fn notes(&self) -> Vec<&'a String> {
        let mut notes = Vec::new();
        extend_distinct(&mut notes, self.rows.iter().flat_map(|c| &c.candidate.notes));
        notes
    }
}

fn rows<'a>(table: &[(&'a Candidate, String)], selection: &Selection) -> Vec<PolicyRow<'a>> {
    let row = |&(candidate, ref label): &(&'a Candidate, String)| {
        let name = selection.row_name(candidate, label);
        let place = selection.place(&[&name, label, &candidate.policy])?;
        let metrics = candidate.metrics.iter().map(|metric| metric.name.as_str());
        let row = PolicyRow {
            candidate,
            label: if candidate.in_sample { format!("{name} (in-sample)") } else { name.clone() },
            name,
            group: table.iter().position(|other| other.0.shares_env(candidate))?,
            style: GREY,
            priority: Priority::Main,
            estimates: metrics.map(|metric| (metric, Estimate::of(candidate, metric))).collect(),
        };
        Some((place, row))
    };
    let mut placed: Vec<_> = table.iter().filter_map(row).collect();
    placed.sort_by_key(|(place, c)| (*place, c.group, !c.candidate.baseline, !c.is_random()));
    placed.into_iter().map(|(_, row)| row).collect()
}

fn pairs<'a>(rows: &[PolicyRow<'a>]) -> Vec<Pair<'a>> {
    let places = || 0..rows.len();
    let pair = |(policy, against): (usize, usize)| {
        let (a, b) = (rows[policy].candidate, rows[against].candidate);
        let metrics = a.metrics.iter().map(|metric| metric.name.as_str());
        let comparable = metrics.filter(|&metric| metric != RETURN || labels::share_reward(a, b));
        let differences = comparable.filter_map(|m| Some((m, Difference::of(a, b, m)?))).collect();
        Pair { policy, against, differences }
    };
    let learners = places().filter(|&at| !rows[at].candidate.baseline);
    let all = learners.flat_map(|policy| places().map(move |against| (policy, against)));
    all.filter(|&(a, b)| a != b && rows[a].group == rows[b].group).map(pair).collect()
}
