//! The policies that played the same episodes of one env, named so that they can be told apart.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rlgrid_core::{Baseline, Better, Metric, Split};
use serde_json::Value;

use crate::text::count;
use rlgrid_chart::GREY;
use rlgrid_study::Estimate;
use rlgrid_study::config::flatten;
use rlgrid_study::results::{Entrant, Results, extend_distinct};
use rlgrid_study::stats::SEEDS_TO_CLAIM;

/// Marks a policy of which the env has something to say.
pub const CAUTION: char = '†';

pub struct Comparison<'a> {
    pub env: &'a str,
    pub split: Split,
    pub episodes: usize,
    pub review: Option<&'a str>,
    /// The baselines, then the learners.
    pub contenders: Vec<Contender<'a>>,
    pub metrics: Vec<&'a Metric>,
}

pub struct Contender<'a> {
    pub entrant: &'a Entrant,
    pub label: String,
    pub color: usize,
    estimates: BTreeMap<&'a str, Estimate>,
}

impl Contender<'_> {
    pub fn estimate(&self, metric: &str) -> Estimate {
        self.estimates.get(metric).copied().unwrap_or_default()
    }

    pub fn seeds(&self) -> usize {
        self.entrant.trials.len()
    }

    /// What the env says of a policy whose metrics, with any seed, are out of bounds.
    pub fn cautions(&self) -> impl Iterator<Item = &str> {
        self.entrant.metrics.iter().filter_map(|metric| {
            let caution = metric.caution.as_ref()?;
            let applies =
                self.entrant.scores(&metric.name).iter().any(|&score| caution.applies(score));
            applies.then_some(caution.message.as_str())
        })
    }

    pub fn is_cautioned(&self) -> bool {
        self.cautions().next().is_some()
    }

    pub fn is_random(&self) -> bool {
        self.entrant.baseline && self.entrant.policy == Baseline::RANDOM
    }
}

impl<'a> Comparison<'a> {
    pub fn all(results: &'a Results) -> Vec<Self> {
        let mut contests = Vec::new();
        extend_distinct(&mut contests, results.entrants.iter().map(Entrant::contest));
        let entrants = |contest| results.entrants.iter().filter(move |e| e.contest() == contest);
        let mut all: Vec<_> =
            contests.into_iter().map(|c| Self::new(entrants(c).collect())).collect();

        // A learner has one colour throughout a report; baselines take those that are left.
        let mut learners = Vec::new();
        extend_distinct(
            &mut learners,
            all.iter().flat_map(Self::learners).map(|c| c.label.clone()),
        );
        for comparison in &mut all {
            let mut spare = learners.len()..;
            for contender in comparison.contenders.iter_mut().rev().filter(|c| !c.is_random()) {
                let known = learners.iter().position(|label| *label == contender.label);
                let place = known.or_else(|| spare.next()).unwrap_or(0);
                contender.color = place + usize::from(place >= GREY);
            }
        }
        all
    }

    fn new(mut entrants: Vec<&'a Entrant>) -> Self {
        entrants.sort_by_key(|e| (!e.baseline, e.policy != Baseline::RANDOM));
        let (env, split, episodes, review) = entrants[0].contest();
        let mut metrics: Vec<&Metric> = Vec::new();
        for metric in entrants.iter().flat_map(|entrant| &entrant.metrics) {
            if metrics.iter().all(|known| known.name != metric.name) {
                metrics.push(metric);
            }
        }
        let contender = |(&entrant, label): (&&'a Entrant, String)| {
            let names = entrant.metrics.iter().map(|metric| metric.name.as_str());
            let estimates = names.map(|name| (name, Estimate::of(entrant, name))).collect();
            Contender { entrant, label, color: GREY, estimates }
        };
        let contenders = entrants.par_iter().zip(labels(&entrants)).map(contender).collect();
        Self { env, split, episodes, review, contenders, metrics }
    }

    pub fn learners(&self) -> impl Iterator<Item = &Contender<'a>> {
        self.contenders.iter().filter(|contender| !contender.entrant.baseline)
    }

    /// All but `random`, which would only stretch a figure's axes, unless it has too little company.
    pub fn serious(&self) -> impl Iterator<Item = &Contender<'a>> {
        self.contenders.iter().filter(|c| !c.is_random() || self.contenders.len() <= 2)
    }

    pub fn headline(&self) -> impl Iterator<Item = &'a Metric> {
        self.metrics.iter().copied().filter(|metric| !metric.detail)
    }

    pub fn metric(&self, name: &str) -> Option<&'a Metric> {
        self.metrics.iter().copied().find(|metric| metric.name == name)
    }

    pub fn has_seeds(&self) -> bool {
        self.contenders.iter().any(|contender| contender.seeds() > 1)
    }

    /// The one metric by which to rank: the return, or if that means different things for different
    /// policies, the env's first metric with a direction.
    pub fn score(&self) -> &'a Metric {
        let own = self.metrics.iter().skip(1).find(|metric| metric.better != Better::Neither);
        own.filter(|_| self.differs_in("reward")).unwrap_or(&self.metrics[0])
    }

    fn differs_in(&self, section: &str) -> bool {
        let settings = |contender: &Contender<'a>| &contender.entrant.config[section];
        self.contenders.iter().any(|contender| settings(contender) != settings(&self.contenders[0]))
    }

    /// The env's name, and the review's title if it is one.
    pub fn title(&self) -> String {
        self.review.map_or(self.env.to_owned(), |title| format!("{}, {title}", self.env))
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
            (_, Some(most)) if most > 1 => format!("{episodes}, {most} seeds"),
            _ => episodes,
        }
    }

    /// What the env says of itself.
    pub fn notes(&self) -> Vec<&'a String> {
        let mut notes = Vec::new();
        extend_distinct(&mut notes, self.contenders.iter().flat_map(|c| &c.entrant.notes));
        notes
    }

    /// The env's own doubts.
    pub fn env_warnings(&self) -> Vec<String> {
        let mut all = Vec::new();
        extend_distinct(&mut all, self.contenders.iter().flat_map(|c| c.entrant.warnings.clone()));
        all
    }

    /// What a reader must know before concluding anything from the table.
    pub fn caveats(&self) -> Vec<String> {
        let mut messages = Vec::new();
        extend_distinct(&mut messages, self.contenders.iter().flat_map(Contender::cautions));
        let caution = |message: &str| {
            let flagged = self.contenders.iter().filter(|c| c.cautions().any(|own| own == message));
            let labels: Vec<_> = flagged.map(|contender| contender.label.as_str()).collect();
            format!("{CAUTION} {}: {message}", labels.join(", "))
        };
        let mut caveats: Vec<String> = messages.into_iter().map(caution).collect();
        let fewest = self.learners().map(Contender::seeds).min();
        caveats.extend(fewest.filter(|_| self.contenders.len() > 1).and_then(too_few_seeds));
        if self.differs_in("reward") {
            caveats
                .push("The policies' rewards differ, so their returns do not compare.".to_owned());
        }
        if self
            .contenders
            .iter()
            .any(|c| c.entrant.baseline && !c.is_random() && c.label != c.entrant.policy)
        {
            caveats.push(
                "A baseline scores differently under these settings: compare only rows that share them."
                    .to_owned(),
            );
        }
        caveats
    }
}

pub fn too_few_seeds(seeds: usize) -> Option<String> {
    (seeds < SEEDS_TO_CLAIM).then(|| {
        format!(
            "Too few seeds ({seeds}) to claim a difference between policies; that takes at least \
             {SEEDS_TO_CLAIM}."
        )
    })
}

/// Each entrant's policy; where two share one, with the settings in which they differ.
fn labels(entrants: &[&Entrant]) -> Vec<String> {
    const LONGEST: usize = 90;
    let settings: Vec<BTreeMap<String, Value>> =
        entrants.iter().map(|e| flatten(&e.config)).collect();
    let mut labels: Vec<String> = Vec::new();
    for (entrant, own) in entrants.iter().zip(&settings) {
        let namesakes = || entrants.iter().zip(&settings).filter(|e| e.0.policy == entrant.policy);
        let differences: Vec<String> = own
            .iter()
            .filter(|&(key, value)| namesakes().any(|(_, other)| other.get(key) != Some(value)))
            .map(|(key, value)| format!("{key}={}", rlgrid_study::config::show(value)))
            .collect();
        let mut label = entrant.policy.clone();
        if let Some(variant) = &entrant.variant {
            label = format!("{label} ({variant})");
        } else if !differences.is_empty() {
            let all = differences.join(", ");
            let more = if all.chars().count() > LONGEST { "…" } else { "" };
            label = format!("{label} ({}{more})", all.chars().take(LONGEST).collect::<String>());
        }
        let numbered = |n| if n == 1 { label.clone() } else { format!("{label} #{n}") };
        labels.extend((1..).map(numbered).find(|label| !labels.contains(label)));
    }
    labels
}
