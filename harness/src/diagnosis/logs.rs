//! What a run's `progress.csv` and status show of trouble in the learner.

use std::collections::HashMap;

use serde_json::Value;

use super::Symptom;
use crate::folder::{RunFolder, RunStatus};

/// Each column's finite numbers, in order. A log that is missing or cut short gives what it has.
struct Progress(HashMap<String, Vec<f64>>);

impl Progress {
    fn read(run: &RunFolder) -> Self {
        let mut columns: HashMap<String, Vec<f64>> = HashMap::new();
        if let Ok(mut reader) = csv::Reader::from_path(run.progress_file()) {
            for row in reader.deserialize::<HashMap<String, Option<f64>>>().flatten() {
                for (name, value) in row {
                    columns
                        .entry(name)
                        .or_default()
                        .extend(value.filter(|value| value.is_finite()));
                }
            }
        }
        Self(columns)
    }

    fn column(&self, name: &str) -> &[f64] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn largest(&self, name: &str) -> Option<f64> {
        self.column(name).iter().map(|value| value.abs()).reduce(f64::max)
    }

    /// The median size over the last quarter of the run.
    fn lately(&self, name: &str) -> Option<f64> {
        let column = self.column(name);
        let mut last: Vec<f64> =
            column[column.len() * 3 / 4..].iter().map(|value| value.abs()).collect();
        last.sort_by(f64::total_cmp);
        last.get(last.len() / 2).copied()
    }
}

pub(super) fn symptoms(run: &RunFolder, status: &RunStatus, algo: &Value) -> Vec<Symptom> {
    let progress = Progress::read(run);
    let calmer = match algo.get("target_update_interval") {
        Some(_) => {
            "a smaller algo.learning_rate or algo.gamma, or a larger algo.target_update_interval"
        }
        None => "a smaller algo.learning_rate",
    };
    let mut symptoms = Vec::new();
    if let Some(error) = &status.error {
        symptoms.push(match error.contains("NaN") || error.contains("inf") {
            true => Symptom::new("values diverged until they were not finite", error, calmer),
            false => Symptom::new("the run failed", error, "`rlg check` on its env"),
        });
    }
    if let Some((value, earned)) =
        progress.lately("train/value_mean").zip(progress.largest("train/return_mean"))
        && value > 10.0 * earned.max(1.0)
    {
        let evidence = format!(
            "the values have a size of {value:.3e}, where the real returns never passed {earned:.3e}"
        );
        symptoms.push(Symptom::new("the values are diverging", evidence, calmer));
    }
    if let Some(kl) = progress.largest("train/approx_kl").filter(|&kl| kl > 2.0) {
        let evidence = format!(
            "one update moved the policy by a KL divergence of {kl:.3e}, where 0.01 is usual"
        );
        symptoms.push(Symptom::new(
            "the updates are too large",
            evidence,
            "a smaller algo.learning_rate, or algo.target_kl=0.02",
        ));
    }
    if let Some(rate) =
        progress.largest("train/learning_rate").filter(|&rate| rate > 0.0 && rate < 1e-6)
    {
        let evidence = format!("the learning rate never passed {rate:.1e}");
        symptoms.push(Symptom::new(
            "the updates are too small",
            evidence,
            "algo.learning_rate=3e-4",
        ));
    }
    symptoms
}
