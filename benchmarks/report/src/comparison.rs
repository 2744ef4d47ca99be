//! The policies of one table, with their estimates and their differences.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rlgrid_chart::{GREY, Priority};
use rlgrid_core::{Better, Metric, Result, Split, require};
use rlgrid_study::results::{Entrant, extend_distinct};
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
    pub contenders: Vec<Contender<'a>>,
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
pub struct Contender<'a> {
    pub entrant: &'a Entrant,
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

/// One contender minus another, each by its place.
pub struct Pair<'a> {
    pub policy: usize,
    pub against: usize,
    pub differences: BTreeMap<&'a str, Difference>,
}

impl Contender<'_> {
    pub fn estimate(&self, metric: &str) -> Estimate {
        self.estimates.get(metric).copied().unwrap_or_default()
    }

    pub fn seeds(&self) -> usize {
        self.entrant.trials.len()
    }

    pub fn is_random(&self) -> bool {
        labels::is_random(self.entrant)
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
            for contender in comparison.contenders.iter_mut().rev().filter(|c| !c.is_random()) {
                let known = learners.iter().position(|name| *name == contender.name);
                let place = known.or_else(|| spare.next()).unwrap_or(0);
                contender.style = place + usize::from(place >= GREY);
            }
        }
        all
    }

    /// `None` if the user chose none of its rows.
    fn new(
        table: Vec<(&'a Entrant, String)>,
        failures: &'a [Failure],
        selection: &Selection,
    ) -> Option<Self> {
        let contenders = contenders(&table, selection);
        let first = contenders.first()?.entrant;
        let rewards_differ = contenders.iter().any(|c| !labels::share_reward(c.entrant, first));
        let mut metrics: Vec<Metric> = Vec::new();
        for metric in contenders.iter().flat_map(|contender| &contender.entrant.metrics) {
            if metrics.iter().all(|known| known.name != metric.name) {
                metrics.push(metric.clone());
            }
        }
        let can_rank =
            |m: &&Metric| m.better != Better::Neither && !(rewards_differ && m.name == RETURN);
        let score = metrics.iter().find(can_rank).map(|metric| metric.name.clone());
        let limits = || contenders.iter().flat_map(|contender| &contender.entrant.limits);
        for metric in &mut metrics {
            metric.detail &= limits().all(|limit| limit.0 != metric.name);
            metric.detail |= rewards_differ && score.is_some() && metric.name == RETURN;
        }
        let metrics = selection.metrics(metrics);
        let (env, split, episodes, review) = first.contest();
        let mut comparison = Self {
            env,
            split,
            episodes,
            review,
            shift: &first.shift,
            pairs: pairs(&contenders),
            contenders,
            score: metrics.iter().find(|metric| Some(&metric.name) == score.as_ref()).cloned(),
            metrics,
            rewards_differ,
            failures,
        };
        for at in comparison.rivals().into_iter().skip(MAIN_RIVALS) {
            comparison.contenders[at].priority = Priority::Minor;
        }
        let has_company = comparison.contenders.len() > 2;
        for random in comparison.contenders.iter_mut().filter(|c| c.is_random() && has_company) {
            random.priority = Priority::Ignored;
        }
        Some(comparison)
    }

    pub fn check_names(&self) -> Result<()> {
        for (at, Contender { name, .. }) in self.contenders.iter().enumerate() {
            let is_taken = self.contenders[..at].iter().any(|other| other.name == *name);
            require!(!is_taken, "--rename gives two rows of {} the name `{name}`", self.title());
        }
        Ok(())
    }

    /// The places of the baselines but `random`, from the best to the worst: by their return, if they
    /// share a reward, and otherwise by the score.
    pub fn rivals(&self) -> Vec<usize> {
        let baselines: Vec<_> =
            self.contenders.iter().map(|c| c.entrant).filter(|e| e.baseline).collect();
        let share_reward = baselines.iter().all(|other| labels::share_reward(other, baselines[0]));
        let metric = self.metric(RETURN).filter(|_| share_reward).or(self.score.as_ref());
        let loss = |at: &usize| {
            let loss = |m: &Metric| Some(-sign(m) * self.contenders[*at].estimate(&m.name).mean?);
            metric.and_then(loss).unwrap_or(f64::INFINITY)
        };
        let is_rival =
            |&at: &usize| self.contenders[at].entrant.baseline && !self.contenders[at].is_random();
        let mut places: Vec<usize> = (0..self.contenders.len()).filter(is_rival).collect();
        places.sort_by(|a, b| loss(a).total_cmp(&loss(b)));
        places
    }

    pub fn learners(&self) -> impl Iterator<Item = &Contender<'a>> {
        self.contenders.iter().filter(|contender| !contender.entrant.baseline)
    }

    /// All but `random`, unless it has too little company.
    pub fn serious(&self) -> impl Iterator<Item = &Contender<'a>> {
        self.contenders.iter().filter(|contender| contender.priority != Priority::Ignored)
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
        self.contenders.iter().any(|contender| contender.seeds() > 1)
    }

    /// The interval to show. Beside one over seeds, which holds for these very episodes, a single
    /// policy's interval over episodes would invite a false comparison.
    pub fn interval(&self, contender: &Contender, metric: &Metric) -> Option<[f64; 2]> {
        contender.estimate(&metric.name).ci.filter(|_| contender.seeds() > 1 || !self.has_seeds())
    }

    /// What those intervals are over.
    pub fn interval_scope(&self) -> &'static str {
        if self.has_seeds() { "over seeds, on these episodes" } else { "over episodes" }
    }

    pub fn has_groups(&self) -> bool {
        self.contenders.iter().any(|contender| contender.group != self.contenders[0].group)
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
        let seeds = || self.learners().map(Contender::seeds);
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
        extend_distinct(&mut notes, self.contenders.iter().flat_map(|c| &c.entrant.notes));
        notes
    }
}

fn contenders<'a>(table: &[(&'a Entrant, String)], selection: &Selection) -> Vec<Contender<'a>> {
    let contender = |&(entrant, ref label): &(&'a Entrant, String)| {
        let name = selection.row_name(entrant, label);
        let place = selection.place(&[&name, label, &entrant.policy])?;
        let metrics = entrant.metrics.iter().map(|metric| metric.name.as_str());
        let contender = Contender {
            entrant,
            label: if entrant.in_sample { format!("{name} (in-sample)") } else { name.clone() },
            name,
            group: table.iter().position(|other| other.0.shares_env(entrant))?,
            style: GREY,
            priority: Priority::Main,
            estimates: metrics.map(|metric| (metric, Estimate::of(entrant, metric))).collect(),
        };
        Some((place, contender))
    };
    let mut placed: Vec<_> = table.iter().filter_map(contender).collect();
    placed.sort_by_key(|(place, c)| (*place, c.group, !c.entrant.baseline, !c.is_random()));
    placed.into_iter().map(|(_, contender)| contender).collect()
}

fn pairs<'a>(contenders: &[Contender<'a>]) -> Vec<Pair<'a>> {
    let places = || 0..contenders.len();
    let pair = |(policy, against): (usize, usize)| {
        let (a, b) = (contenders[policy].entrant, contenders[against].entrant);
        let metrics = a.metrics.iter().map(|metric| metric.name.as_str());
        let comparable = metrics.filter(|&metric| metric != RETURN || labels::share_reward(a, b));
        let differences = comparable.filter_map(|m| Some((m, Difference::of(a, b, m)?))).collect();
        Pair { policy, against, differences }
    };
    let learners = places().filter(|&at| !contenders[at].entrant.baseline);
    let all = learners.flat_map(|policy| places().map(move |against| (policy, against)));
    all.filter(|&(a, b)| a != b && contenders[a].group == contenders[b].group).map(pair).collect()
}
