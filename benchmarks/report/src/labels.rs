//! Which policies share a table, and names that tell them apart.

use std::collections::{BTreeMap, BTreeSet};

use rlgrid_core::{Baseline, Metric};
use rlgrid_harness::internal::{flatten, show};
use rlgrid_study::Results;
use rlgrid_study::results::{Candidate, Trial};
use serde_json::{Map, Value};

/// A code name as words.
pub fn words(name: &str) -> String {
    name.replace('_', " ")
}

pub fn metric(metric: &Metric) -> String {
    if metric.label.is_empty() { words(&metric.name) } else { metric.label.clone() }
}

/// Such as `env.load=2, env.noise=0`.
pub fn settings(settings: &Map<String, Value>) -> String {
    let each = settings.iter().map(|(key, value)| format!("{key}={}", show(value)));
    each.collect::<Vec<_>>().join(", ")
}

pub fn is_random(candidate: &Candidate) -> bool {
    candidate.baseline && candidate.policy == Baseline::RANDOM
}

pub fn share_reward(a: &Candidate, b: &Candidate) -> bool {
    flatten(&a.config["reward"]) == flatten(&b.config["reward"])
}

/// For each table, its policies with their labels.
pub fn tables(results: &Results) -> Vec<Vec<(&Candidate, String)>> {
    let mut tables: Vec<Vec<&Candidate>> = Vec::new();
    for candidate in &results.candidates {
        let fits = |other: &Candidate| {
            other.episode_set() == candidate.episode_set() && other.shift == candidate.shift
        };
        match tables.iter_mut().find(|table| fits(table[0])) {
            Some(table) if table.iter().any(|known| is_rescored(known, candidate)) => {}
            Some(table) => table.push(candidate),
            None => tables.push(vec![candidate]),
        }
    }
    tables.into_iter().map(labelled).collect()
}

/// Whether a baseline differs from another only in its return, which a table of several rewards
/// leaves out wherever the env has metrics of its own.
fn is_rescored(a: &Candidate, b: &Candidate) -> bool {
    let own_metrics = |trial: &Trial| {
        let measures = trial.episodes.iter().flat_map(|record| record.metrics.iter().skip(1));
        measures.map(|measure| measure.value().to_bits()).collect::<Vec<_>>()
    };
    (a.baseline && b.baseline && a.policy == b.policy && a.metrics.len() > 2)
        && (a.shares_env(b) && !share_reward(a, b))
        && own_metrics(&a.trials[0]) == own_metrics(&b.trials[0])
}

/// An arm has its name, and another candidate its policy's. Namesakes add what tells them apart.
fn labelled(candidates: Vec<&Candidate>) -> Vec<(&Candidate, String)> {
    let name = |candidate: &Candidate| match (&candidate.arm, &candidate.variant) {
        (Some(arm), _) => arm.clone(),
        (None, Some(variant)) => format!("{} ({variant})", candidate.policy),
        (None, None) => candidate.policy.clone(),
    };
    let names: Vec<String> = candidates.iter().map(|candidate| name(candidate)).collect();
    let settings: Vec<_> = candidates.iter().map(|candidate| own_settings(candidate)).collect();
    let mut labelled: Vec<(&Candidate, String)> = Vec::new();
    for (at, &candidate) in candidates.iter().enumerate() {
        let namesakes =
            || (0..names.len()).filter(|&other| other != at && names[other] == names[at]);
        let mut facts =
            differences(&settings[at], &namesakes().map(|n| &settings[n]).collect::<Vec<_>>());
        let twins = || namesakes().filter(|&n| settings[n] == settings[at]).map(|n| candidates[n]);
        let changed = candidate.inputs.iter().filter(|&(file, hash)| {
            twins().any(|twin| twin.inputs.get(file).is_some_and(|other| other != hash))
        });
        facts.extend(changed.map(|(file, hash)| format!("{file} {hash:.8}")));
        let label = match facts.is_empty() {
            true => names[at].clone(),
            false => format!("{} ({})", names[at], facts.join(", ")),
        };
        let numbered = |n| if n == 1 { label.clone() } else { format!("{label} #{n}") };
        let free = (1..).map(numbered).find(|label| labelled.iter().all(|known| known.1 != *label));
        labelled.extend(free.map(|label| (candidate, label)));
    }
    labelled
}

/// Without what a study tuned, or the observer that a baseline never looks through.
fn own_settings(candidate: &Candidate) -> BTreeMap<String, Value> {
    let mut settings = flatten(&candidate.config);
    let is_tuned =
        |key: &str| candidate.tuning.as_ref().is_some_and(|t| t.settings.contains_key(key));
    settings.retain(|key, _| !(is_tuned(key) || candidate.baseline && key.starts_with("obs.")));
    settings
}

/// Each setting in which `own` differs from another. Where the two have different rewards, say, the
/// reward's name says it all. A setting that the other lacks, as older results lack many, counts only
/// if nothing else tells the two apart.
fn differences(own: &BTreeMap<String, Value>, others: &[&BTreeMap<String, Value>]) -> Vec<String> {
    let mut keys = BTreeSet::new();
    for other in others {
        let differs = |key: &&String| {
            let name = format!("{}.name", key.split('.').next().unwrap_or_default());
            other.get(*key) != own.get(*key)
                && (**key == name || other.get(&name) == own.get(&name))
        };
        let (changed, added): (Vec<_>, Vec<_>) =
            own.keys().filter(differs).partition(|key| other.contains_key(*key));
        keys.extend(if changed.is_empty() { added } else { changed });
    }
    let fact = |key: &String| format!("{}={}", key.trim_end_matches(".name"), show(&own[key]));
    keys.into_iter().map(fact).collect()
}
