//! A report for other programs.

use rlgrid_core::{Metric, Split};
use rlgrid_study::Estimate;
use rlgrid_study::stats::Difference;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Report;
use crate::across::Across;
use crate::caveats::{Limit, verdict};
use crate::comparison::{Comparison, PolicyRow};
use crate::methods;

/// One policy's line in a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The env's name.
    pub env: String,
    /// The algorithm's or the baseline's name.
    pub policy: String,
    /// Its arm's name, or else its policy's with whatever tells it from a namesake.
    pub label: String,
    /// Where the episodes came from.
    pub split: Split,
    /// How many episodes each seed played.
    pub episodes: usize,
    /// The seeds that it was trained with; none for a baseline.
    pub seeds: Vec<u64>,
    /// By name, in the env's order. It is an object in JSON.
    #[serde(serialize_with = "as_object")]
    pub metrics: Vec<(String, Estimate)>,
    /// Whether it was trained or tuned on data that it played here.
    pub in_sample: bool,
    /// Sentences without which its figures would mislead.
    pub qualifiers: Vec<String>,
    /// The settings that a shifted test changed.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
    #[serde(skip_serializing_if = "Value::is_null")]
    tuning: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    limits: Vec<Limit>,
}

fn as_object<S: serde::Serializer>(
    metrics: &[(String, Estimate)],
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_map(metrics.iter().map(|(name, estimate)| (name, estimate)))
}

impl Report<'_> {
    /// A row for each env and policy, without those of reviews.
    pub fn rows(&self) -> Vec<Row> {
        self.of_review(None).flat_map(rows).collect()
    }

    fn of_review(&self, review: Option<&str>) -> impl Iterator<Item = &Comparison<'_>> {
        self.comparisons.iter().filter(move |comparison| comparison.review == review)
    }

    /// The document that `--json` prints, which `docs/reports.md` describes.
    #[doc(hidden)]
    pub fn json(&self) -> Map<String, Value> {
        let warnings = self.comparisons.iter().flat_map(|comparison| {
            let caveats = comparison.caveats().into_iter();
            caveats.map(|caveat| format!("{}: {caveat}", comparison.title()))
        });
        let inputs = methods::inputs(&self.comparisons).into_iter();
        let inputs =
            inputs.map(|i| json!({ "name": i.name, "sha256": i.sha256, "used_by": i.users }));
        let entries = [
            ("results", json!(self.rows())),
            ("differences", self.of_review(None).flat_map(differences).collect()),
            ("statistics", json!(Across::new(&self.comparisons).map(|across| across.json()))),
            ("warnings", warnings.collect()),
            ("failures", json!(self.results.failures)),
            ("inputs", inputs.collect()),
        ];
        let review =
            self.comparisons.iter().find_map(|comparison| comparison.review).map(|title| {
                let results: Vec<_> = self.of_review(Some(title)).flat_map(rows).collect();
                let differences: Value =
                    self.of_review(Some(title)).flat_map(differences).collect();
                (
                    "review",
                    json!({ "title": title, "results": results, "differences": differences }),
                )
            });
        let ranking = self.results.rankings.first().map(|ranking| ("ranking", ranking.json()));
        let front = self.front.as_ref().map(|front| ("front", json!(front.points)));
        let all = entries.into_iter().chain(review).chain(ranking).chain(front);
        all.map(|(key, value)| (key.to_owned(), value)).collect()
    }
}

fn rows(comparison: &Comparison) -> Vec<Row> {
    let row = |row: &PolicyRow| {
        let candidate = row.candidate;
        let names = candidate.metrics.iter().map(|metric| &metric.name);
        Row {
            env: candidate.env.clone(),
            policy: candidate.policy.clone(),
            label: row.name.clone(),
            split: comparison.split,
            episodes: comparison.episodes,
            seeds: candidate.trials.iter().filter_map(|trial| trial.seed()).collect(),
            metrics: names.map(|name| (name.clone(), row.estimate(name))).collect(),
            in_sample: candidate.in_sample,
            qualifiers: comparison.qualifiers(row),
            settings: candidate.shift.clone(),
            tuning: json!(candidate.tuning),
            limits: candidate.metrics.iter().filter_map(|metric| row.limit(metric)).collect(),
        }
    };
    comparison.rows.iter().map(row).collect()
}

/// Each learner, each policy beside it, and each metric in which they compare.
pub fn each_difference<'a>(
    comparison: &'a Comparison<'a>,
) -> impl Iterator<Item = ([&'a PolicyRow<'a>; 2], &'a Metric, Difference)> {
    comparison.pairs.iter().flat_map(|pair| {
        let both = [pair.policy, pair.against].map(|at| &comparison.rows[at]);
        let metrics = both[0].candidate.metrics.iter();
        metrics.filter_map(move |m| Some((both, m, *pair.differences.get(m.name.as_str())?)))
    })
}

fn differences(comparison: &Comparison) -> Vec<Value> {
    let entries = each_difference(comparison).map(|([policy, against], metric, difference)| {
        let mut entry = json!({
            "env": comparison.env,
            "policy": policy.name,
            "against": against.name,
            "metric": metric.name,
            "mean": difference.mean,
            "ci": difference.ci,
            "established": difference.is_established(),
            "verdict": verdict(difference, metric).0,
            "split": comparison.split,
            "in_sample": policy.candidate.in_sample || against.candidate.in_sample,
        });
        if !comparison.shift.is_empty() {
            entry["settings"] = json!(comparison.shift);
        }
        entry
    });
    entries.collect()
}
