//! The tables for other programs, at full precision. An undefined value is an empty cell.

use rlgrid_core::{Error, Result};

use crate::comparison::Comparison;
use crate::text::csv_text;
use rlgrid_study::results::{Entrant, extend_distinct};

/// A line for each env, policy and metric.
pub fn summary(comparisons: &[Comparison]) -> Result<Vec<u8>> {
    let header = "env,policy,split,episodes,seeds,metric,unit,mean,iqm,ci_low,ci_high";
    let mut rows: Vec<Vec<String>> = vec![header.split(',').map(str::to_owned).collect()];
    for comparison in comparisons {
        for contender in &comparison.contenders {
            let seeds = if contender.entrant.baseline { 0 } else { contender.seeds() };
            for metric in &contender.entrant.metrics {
                let (episodes, seeds) = (comparison.episodes.to_string(), seeds.to_string());
                let split = split(contender.entrant);
                let names = [
                    comparison.env,
                    &contender.label,
                    split,
                    &episodes,
                    &seeds,
                    &metric.name,
                    &metric.unit,
                ];
                let estimate = contender.estimate(&metric.name);
                let [low, high] = [0, 1].map(|end| estimate.ci.map(|ci| ci[end]));
                let numbers = [estimate.mean, estimate.iqm, low, high].map(number);
                rows.push(names.map(str::to_owned).into_iter().chain(numbers).collect());
            }
        }
    }
    write(rows)
}

/// A line for each env, policy, seed and episode, with its metrics and reward terms.
pub fn episodes(comparisons: &[Comparison]) -> Result<Vec<u8>> {
    let contenders = || comparisons.iter().flat_map(|comparison| &comparison.contenders);
    let (mut metrics, mut terms) = (Vec::new(), Vec::new());
    extend_distinct(&mut metrics, contenders().flat_map(|c| &c.entrant.metrics).map(|m| &m.name));
    extend_distinct(&mut terms, contenders().flat_map(|c| &c.entrant.terms));
    let header =
        "env,policy,seed,split,episode,scenario,terminated,cause".split(',').map(str::to_owned);
    let header = header.chain(metrics.iter().map(|name| name.to_string()));
    let mut rows: Vec<Vec<String>> =
        vec![header.chain(terms.iter().map(|term| format!("reward/{term}"))).collect()];
    for contender in contenders() {
        let entrant = contender.entrant;
        let metrics: Vec<_> =
            metrics.iter().map(|n| entrant.metrics.iter().position(|m| m.name == **n)).collect();
        let terms: Vec<_> =
            terms.iter().map(|n| entrant.terms.iter().position(|t| t == *n)).collect();
        for trial in &entrant.trials {
            for record in &trial.episodes {
                let mut row = vec![
                    entrant.env.clone(),
                    contender.label.clone(),
                    trial.seed().map(|seed| seed.to_string()).unwrap_or_default(),
                    split(entrant).to_owned(),
                    record.episode.index.to_string(),
                    record.scenario.clone().unwrap_or_default(),
                    record.terminated.to_string(),
                    record.cause.clone().unwrap_or_default(),
                ];
                row.extend(
                    metrics.iter().map(|at| number(at.map(|at| record.metrics[at].value()))),
                );
                row.extend(terms.iter().map(|at| number(at.map(|at| record.terms[at]))));
                rows.push(row);
            }
        }
    }
    write(rows)
}

pub fn split(entrant: &Entrant) -> &'static str {
    if entrant.review.is_some() { "review" } else { entrant.split.name() }
}

pub fn number(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map(|value| value.to_string()).unwrap_or_default()
}

pub fn write(rows: Vec<Vec<String>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer
            .write_record(row.iter().map(|cell| csv_text(cell).into_owned()))
            .map_err(Error::failure)?;
    }
    writer.into_inner().map_err(Error::failure)
}
