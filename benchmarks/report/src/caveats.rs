//! Whatever qualifies a result. Every form of a report takes its sentences from here.

use rlgrid_core::{Better, Metric, Split};
use rlgrid_study::results::extend_distinct;
use rlgrid_study::stats::Difference;
use serde::Serialize;

use crate::comparison::{Comparison, PolicyRow};
use crate::labels;
use crate::text::{Digits, count};

/// Marks a policy of which the env has something to say.
pub const CAUTION: char = '†';
/// The page and the JSON list them all.
pub const MAX_FAILURES: usize = 5;

/// A bound that a learner was trained to keep.
#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    pub metric: String,
    pub limit: f64,
    /// Whether the mean keeps it.
    pub met: bool,
    /// How many seeds keep it.
    pub seeds_meeting: usize,
    #[serde(skip)]
    is_floor: bool,
}

impl Limit {
    /// Such as `≤ 0.02: met by 3 of 3 seeds`.
    pub fn describe(&self, seeds: usize) -> String {
        let outcome = match (self.met, self.seeds_meeting) {
            (false, _) => "not met".to_owned(),
            (true, meeting) if meeting < seeds => {
                format!("met on average, by {meeting} of {seeds} seeds")
            }
            (true, _) => "met".to_owned(),
        };
        format!("{} {}: {outcome}", if self.is_floor { '≥' } else { '≤' }, self.limit)
    }
}

/// What a difference shows, in words for programs and as a mark for tables.
pub fn verdict(difference: Difference, metric: &Metric) -> (&'static str, &'static str) {
    let is_higher = difference.mean.is_some_and(|mean| mean > 0.0);
    match (metric.better, is_higher) {
        _ if !difference.is_established() => ("not established", "?"),
        (Better::Higher, true) | (Better::Lower, false) => ("better", "✓"),
        (Better::Higher, false) | (Better::Lower, true) => ("worse", "✗"),
        _ => ("different", "≠"),
    }
}

impl PolicyRow<'_> {
    /// What the env says of a policy whose metrics, with any seed, are out of bounds.
    pub fn cautions(&self) -> impl Iterator<Item = &str> {
        self.candidate.metrics.iter().filter_map(|metric| {
            let caution = metric.caution.as_ref()?;
            let scores = self.candidate.scores(&metric.name);
            scores.iter().any(|&score| caution.applies(score)).then_some(caution.message.as_str())
        })
    }

    /// Its label, with the mark of a caution if it has one.
    pub fn marked_label(&self) -> String {
        self.cautions().next().map_or(self.label.clone(), |_| format!("{} {CAUTION}", self.label))
    }

    pub fn limit(&self, metric: &Metric) -> Option<Limit> {
        let &(_, limit) = self.candidate.limits.iter().find(|limit| limit.0 == metric.name)?;
        let is_floor = metric.better == Better::Higher;
        let keeps = |value: f64| if is_floor { value >= limit } else { value <= limit };
        let seeds_meeting =
            self.candidate.scores(&metric.name).into_iter().filter(|&s| keeps(s)).count();
        let met = keeps(self.estimate(&metric.name).value());
        Some(Limit { metric: metric.name.clone(), limit, met, seeds_meeting, is_floor })
    }

    /// How the study chose a baseline's settings, if it did.
    pub fn tuning(&self) -> Option<String> {
        let tuning = self.candidate.tuning.as_ref()?;
        let chosen = labels::settings(&tuning.settings);
        Some(format!(
            "tuned for the return in {} on {}, which chose {}",
            count(tuning.trials, "trial"),
            count(tuning.episodes as usize, "validation episode"),
            if chosen.is_empty() { "its defaults" } else { &chosen }
        ))
    }
}

impl Comparison<'_> {
    /// All that qualifies one row, for a program.
    pub fn qualifiers(&self, row: &PolicyRow) -> Vec<String> {
        let cautions = row.cautions().map(str::to_owned);
        cautions.chain(self.of_row(row)).chain(self.of_table()).collect()
    }

    /// The same for a whole table. Each sentence stands once, after the rows that it concerns.
    pub fn caveats(&self) -> Vec<String> {
        let cautions = self.grouped(|row| row.cautions().map(str::to_owned).collect());
        let cautions = cautions.into_iter().map(|caution| format!("{CAUTION} {caution}"));
        cautions.chain(self.grouped(|row| self.of_row(row))).chain(self.of_table()).collect()
    }

    fn grouped(&self, of: impl Fn(&PolicyRow) -> Vec<String>) -> Vec<String> {
        let each: Vec<Vec<String>> = self.rows.iter().map(of).collect();
        let mut sentences = Vec::new();
        extend_distinct(&mut sentences, each.iter().flatten());
        let attributed = |sentence: &String| {
            let rows = self.rows.iter().zip(&each).filter(|row| row.1.contains(sentence));
            match rows.map(|row| row.0.name.as_str()).collect::<Vec<_>>() {
                names if names.len() == each.len() && names.len() > 1 => {
                    format!("All rows: {sentence}")
                }
                names if names.len() == 1 && sentence.starts_with(names[0]) => sentence.clone(),
                names => format!("{}: {sentence}", names.join(", ")),
            }
        };
        sentences.into_iter().map(attributed).collect()
    }

    fn of_row(&self, row: &PolicyRow) -> Vec<String> {
        let candidate = row.candidate;
        let mut all = Vec::new();
        if candidate.in_sample && !candidate.qualifiers.iter().any(|own| own.contains("in-sample"))
        {
            all.push(
                "in-sample, since it was trained or tuned on data that it played here".to_owned(),
            );
        }
        extend_distinct(&mut all, candidate.qualifiers.iter().chain(&candidate.warnings).cloned());
        all.extend(row.tuning());
        for metric in &self.metrics {
            let Some(limit) = row.limit(metric) else { continue };
            let value = row.estimate(&metric.name).value();
            let value = Digits::fitting([value]).show(value);
            all.push(format!("{} is {value}; limit {}", metric.label, limit.describe(row.seeds())));
        }
        let is_trial = candidate.variant.as_ref().is_some_and(|name| name.starts_with("trial"));
        if is_trial && self.split == Split::Validation {
            all.push(
                "chosen by a sweep on these episodes, which flatters it; test it on others"
                    .to_owned(),
            );
        }
        if !candidate.baseline && row.seeds() == 1 && !self.pairs.is_empty() {
            all.push(
                "one seed, so what is established holds for this policy, not its algorithm"
                    .to_owned(),
            );
        }
        all
    }

    fn of_table(&self) -> Vec<String> {
        let facts = [
            (self.rewards_differ, "The policies' rewards differ, so their returns do not compare."),
            (
                self.has_groups(),
                "The env's settings or data differ: compare only rows that share them.",
            ),
            (
                self.episodes == 1 && !self.pairs.is_empty(),
                "There is one episode, so a difference holds for that episode alone.",
            ),
        ];
        let mut all: Vec<String> = facts.iter().filter(|f| f.0).map(|f| f.1.to_owned()).collect();
        let listed = self.failures.iter().take(MAX_FAILURES);
        all.extend(
            listed.map(|failure| {
                format!("{} failed and is left out: {}", failure.run, failure.error)
            }),
        );
        if self.failures.len() > MAX_FAILURES {
            all.push(format!("In all, {} runs are left out.", self.failures.len()));
        }
        all
    }
}
