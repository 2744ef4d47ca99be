//! The tables of one env.

use rlgrid_core::{Better, Metric};

use crate::comparison::{CAUTION, Comparison, Contender};
use crate::table::{Cell, Table};
use crate::text::Digits;
use rlgrid_study::stats::{SEEDS_TO_CLAIM, improvement_interval, probability_of_improvement};

/// Past this many learners, only the first is compared with the others.
const MOST_PAIRED: usize = 4;

pub fn headline(comparison: &Comparison) -> Table {
    by_policy(comparison, &comparison.headline().collect::<Vec<_>>())
}

pub fn every_metric(comparison: &Comparison) -> Table {
    by_policy(comparison, &comparison.metrics).transposed("metric")
}

pub fn caption(comparison: &Comparison) -> String {
    let over = match comparison.has_seeds() {
        true => "over seeds, or over episodes for a single policy",
        false => "over episodes",
    };
    let best = if comparison.contenders.len() > 1 { "; the best is in bold" } else { "" };
    format!("{}. Means with 95% bootstrap intervals {over}{best}.", comparison.scope())
}

fn by_policy(comparison: &Comparison, metrics: &[&Metric]) -> Table {
    let contenders = &comparison.contenders;
    let mut rows: Vec<Vec<Cell>> = contenders.iter().map(|c| vec![name(c)]).collect();
    for metric in metrics {
        let estimates: Vec<_> = contenders.iter().map(|c| c.estimate(&metric.name)).collect();
        let digits = Digits::fitting(estimates.iter().map(|estimate| estimate.value()));
        // A policy that is flagged, say for leaving work undone, wins nothing by it. Flags are
        // counted, so that one which all share hides no other.
        let fewest = contenders.iter().map(|contender| contender.cautions().count()).min();
        let eligible = |contender: &Contender| Some(contender.cautions().count()) == fewest;
        let values =
            estimates.iter().zip(contenders).filter_map(|(e, c)| e.mean.filter(|_| eligible(c)));
        let best = values.max_by(|a, b| (a * sign(metric)).total_cmp(&(b * sign(metric))));
        // What looks equal is marked alike, and where all are equal none is best.
        let is_best = |cell: &Cell| best.is_some_and(|best| digits.show(best) == cell.text);
        let cells: Vec<_> =
            estimates.iter().map(|e| Cell::number(e.value(), e.ci, digits)).collect();
        let ranked = metric.better != Better::Neither && !cells.iter().all(is_best);
        for ((row, cell), contender) in rows.iter_mut().zip(cells).zip(contenders) {
            row.push(Cell { best: ranked && eligible(contender) && is_best(&cell), ..cell });
        }
    }
    let header = [Cell::text("policy")].into_iter().chain(metrics.iter().map(|m| Cell::heading(m)));
    let divider = contenders.iter().position(|c| !c.entrant.baseline).filter(|&row| row > 0);
    Table { header: header.collect(), rows, divider }
}

pub fn name(contender: &Contender) -> Cell {
    let hint = contender.entrant.description.clone();
    let mark = if contender.is_cautioned() { format!(" {CAUTION}") } else { String::new() };
    Cell { color: Some(contender.color), hint, ..Cell::text(contender.label.clone() + &mark) }
}

/// What to multiply by so that more is better.
pub fn sign(metric: &Metric) -> f64 {
    if metric.better == Better::Lower { -1.0 } else { 1.0 }
}

/// The chance that one policy's run beats another's.
pub struct Chance {
    pub probability: f64,
    pub interval: [f64; 2],
    /// Whether there are enough seeds, and the interval lies above a half.
    pub claimed: bool,
}

impl Chance {
    /// `None` if either has no scores on some task.
    pub fn of(x: &[Vec<f64>], y: &[Vec<f64>], y_is_baseline: bool) -> Option<Self> {
        let fewest = |tasks: &[Vec<f64>]| tasks.iter().map(Vec::len).min().unwrap_or(0);
        (fewest(x) > 0 && fewest(y) > 0).then(|| {
            let interval = improvement_interval(x, y);
            let enough =
                fewest(x) >= SEEDS_TO_CLAIM && (y_is_baseline || fewest(y) >= SEEDS_TO_CLAIM);
            let probability = probability_of_improvement(x, y);
            Self { probability, interval, claimed: enough && interval[0] > 0.5 }
        })
    }

    pub fn cell(&self) -> Cell {
        Cell {
            best: self.claimed,
            ..Cell::number(self.probability, Some(self.interval), Digits::Fixed(2))
        }
    }
}

/// For each learner against each other policy, the probability of improvement on each metric.
pub fn improvements(comparison: &Comparison) -> Option<Table> {
    let metrics: Vec<_> = comparison.headline().filter(|m| m.better != Better::Neither).collect();
    let compared = if comparison.learners().count() > MOST_PAIRED { 1 } else { MOST_PAIRED };
    let mut rows = Vec::new();
    for x in comparison.learners().take(compared).filter(|learner| learner.seeds() > 1) {
        for y in comparison.serious().filter(|other| other.label != x.label) {
            let chance = |metric: &&Metric| {
                let [x_scores, y_scores] = [x, y].map(|contender| {
                    let scores = contender.entrant.scores(&metric.name);
                    [scores.iter().map(|score| score * sign(metric)).collect()]
                });
                Chance::of(&x_scores, &y_scores, y.entrant.baseline)
                    .map_or(Cell::figure("n/a"), |c| c.cell())
            };
            rows.push([name(x), name(y)].into_iter().chain(metrics.iter().map(chance)).collect());
        }
    }
    let headings =
        metrics.iter().map(|metric| Cell { aside: String::new(), ..Cell::heading(metric) });
    let header = [Cell::text("policy"), Cell::text("beats")].into_iter().chain(headings).collect();
    (!rows.is_empty()).then_some(Table { header, rows, divider: None })
}

/// Where each learner's policies came from.
pub fn runs(comparisons: &[Comparison]) -> Option<Table> {
    let whole = |value: f64| Cell::figure(Digits::Fixed(0).show(value));
    let mut rows = Vec::new();
    for learner in comparisons.iter().flat_map(Comparison::learners) {
        for training in learner.entrant.trials.iter().filter_map(|trial| trial.training.as_ref()) {
            let (hash, seconds) = (&training.weights_sha256, training.seconds.unwrap_or(f64::NAN));
            rows.push(vec![
                Cell::text(&learner.entrant.env),
                Cell { hint: training.source.clone(), ..name(learner) },
                Cell::figure(training.seed.to_string()),
                whole(training.steps as f64),
                Cell::number(seconds, None, Digits::Fixed(1)),
                whole(training.policy_step as f64),
                Cell {
                    hint: hash.clone(),
                    ..Cell::figure(hash.chars().take(16).collect::<String>())
                },
            ]);
        }
    }
    let figures = ["seed", "steps", "wall seconds", "policy from step", "SHA-256 of the weights"]
        .map(Cell::figure);
    let header = ["env", "policy"].map(Cell::text).into_iter().chain(figures).collect();
    (!rows.is_empty()).then_some(Table { header, rows, divider: None })
}
