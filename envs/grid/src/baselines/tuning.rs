//! What a study may tune of a baseline, and whether that has been done already.

use rlgrid_core::{Baseline, Error, Result};
use serde_json::Value;

use crate::settings::GridSettings;

/// Keys of a baseline's table, with the values to try, in the order of their effect.
type Choices = &'static [(&'static str, &'static [f64])];

pub(super) const OFO: Choices = &[
    ("throughput_weight", &[1e-3, 1e-2, 0.1, 0.7]),
    ("latency_margin", &[0.0, 0.25, 0.4, 0.5]),
    ("latency_step", &[0.2, 3.0, 40.0]),
    ("voltage_weight", &[1e6, 1e7, 5e7]),
    ("primal_step", &[0.02, 0.1, 0.5]),
    ("voltage_margin_pu", &[0.0, 3e-4]),
];

pub(super) const SEARCH: Choices = &[
    ("voltage_margin_pu", &[0.0, 3e-4, 1e-3]),
    ("switch", &[0.003, 0.01, 0.03]),
    ("violation", &[100.0, 400.0, 1600.0]),
    ("miss", &[0.5, 1.5, 5.0]),
];

/// Settings that no tuned baseline's validation episodes depend on.
const UNRELATED: [&str; 9] = [
    "actions",
    "per_site",
    "training",
    "library",
    "test_library",
    "droop",
    "ofo",
    "ofo_tuned",
    "search",
];

/// Completes the declaration of the baseline whose settings are the table `name`.
pub(super) fn declare(
    baseline: Baseline,
    name: &str,
    choices: Choices,
    settings: &GridSettings,
) -> Result<Baseline> {
    let ours = serde_json::to_value(settings).map_err(Error::failure)?;
    let all_defaults = crate::all_defaults()?;
    let same_task = |defaults: &&Value| {
        let keys = defaults.as_object().into_iter().flatten();
        keys.filter(|(key, _)| !UNRELATED.contains(&key.as_str())).all(|(k, v)| ours[k] == *v)
    };
    // A study may start as a copy of any built-in system, whose values are no choice of the user's.
    let shared_with = |defaults: &&Value| {
        choices.iter().filter(|(key, _)| defaults[name][key] == ours[name][key]).count()
    };
    let origin = all_defaults.iter().max_by_key(|d| (shared_with(d), same_task(d)));
    let origin = origin.unwrap_or(&Value::Null);

    let mut baseline = baseline.reading(name);
    baseline.tuned = same_task(&origin) && origin[name] == ours[name];
    for (key, values) in choices.iter().filter(|(key, _)| origin[name][key] == ours[name][key]) {
        baseline = baseline.tuning(&format!("{name}.{key}"), values.iter().copied());
    }
    Ok(baseline)
}
