//! The tables for other programs, at full precision. An undefined value is an empty cell.

use rlgrid_chart::Chart;
use rlgrid_core::{Error, Result};
use rlgrid_study::results::{Entrant, extend_distinct};

use crate::caveats::verdict;
use crate::comparison::{Comparison, Contender};
use crate::json::each_difference;
use crate::labels;
use crate::text::csv_text;

pub const SUMMARY: &str = "env,policy,split,episodes,seeds,metric,unit,mean,iqm,ci_low,ci_high";
pub const DIFFERENCES: &str =
    "env,policy,against,split,metric,unit,mean,ci_low,ci_high,established,verdict";
pub const EPISODES: &str = "env,policy,seed,split,episode,scenario,terminated,cause";
/// The last columns of those three.
const CONTEXT: &str = "settings,in_sample,qualifiers";
const CHART: &str = "panel,series,x_label,x,y_label,y,value,low,high,qualifiers";

fn columns(header: &str) -> Vec<String> {
    header.split(',').map(str::to_owned).collect()
}

fn texts<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(str::to_owned).into()
}

/// The cells of [`CONTEXT`] for a line about one policy or two.
fn context(comparison: &Comparison, policies: &[&Contender]) -> Vec<String> {
    let mut qualifiers = Vec::new();
    extend_distinct(&mut qualifiers, policies.iter().flat_map(|c| comparison.qualifiers(c)));
    let in_sample = policies.iter().any(|contender| contender.entrant.in_sample);
    vec![labels::settings(comparison.shift), in_sample.to_string(), qualifiers.join(" | ")]
}

/// A line for each env, policy and metric.
pub fn summary(comparisons: &[Comparison]) -> Result<Vec<u8>> {
    let mut rows = vec![[columns(SUMMARY), columns(CONTEXT)].concat()];
    for comparison in comparisons {
        for contender in &comparison.contenders {
            let (entrant, context) = (contender.entrant, context(comparison, &[contender]));
            let seeds = if entrant.baseline { 0 } else { contender.seeds() }.to_string();
            let episodes = comparison.episodes.to_string();
            let who = texts([comparison.env, &contender.name, split(entrant), &episodes, &seeds]);
            for metric in &entrant.metrics {
                let estimate = contender.estimate(&metric.name);
                let numbers =
                    [[estimate.mean, estimate.iqm].map(number), ends(estimate.ci)].concat();
                rows.push(
                    [&who[..], &texts([&metric.name, &metric.unit]), &numbers, &context].concat(),
                );
            }
        }
    }
    write(rows)
}

/// A line for each learner, each policy beside it, and each metric.
pub fn differences(comparisons: &[Comparison]) -> Result<Vec<u8>> {
    let mut rows = vec![[columns(DIFFERENCES), columns(CONTEXT)].concat()];
    for comparison in comparisons {
        for (both @ [policy, against], metric, difference) in each_difference(comparison) {
            let [low, high] = ends(difference.ci);
            let cells = texts([
                comparison.env,
                &policy.name,
                &against.name,
                split(policy.entrant),
                &metric.name,
                &metric.unit,
                &number(difference.mean),
                &low,
                &high,
                &difference.is_established().to_string(),
                verdict(difference, metric).0,
            ]);
            rows.push([cells, context(comparison, &both)].concat());
        }
    }
    write(rows)
}

/// A line for each env, policy, seed and episode, with its metrics and reward terms.
pub fn episodes(comparisons: &[Comparison]) -> Result<Vec<u8>> {
    let contenders =
        || comparisons.iter().flat_map(|c| c.contenders.iter().map(move |own| (c, own)));
    let entrants = || contenders().map(|(_, contender)| contender.entrant);
    let (mut metrics, mut terms) = (Vec::new(), Vec::new());
    extend_distinct(&mut metrics, entrants().flat_map(|e| &e.metrics).map(|m| m.name.clone()));
    extend_distinct(&mut terms, entrants().flat_map(|entrant| &entrant.terms));
    let term_names = terms.iter().map(|term| format!("reward/{term}")).collect();
    let mut rows =
        vec![[columns(EPISODES), metrics.clone(), term_names, columns(CONTEXT)].concat()];
    for (comparison, contender) in contenders() {
        let (entrant, context) = (contender.entrant, context(comparison, &[contender]));
        let metrics: Vec<_> =
            metrics.iter().map(|n| entrant.metrics.iter().position(|m| m.name == *n)).collect();
        let terms: Vec<_> =
            terms.iter().map(|n| entrant.terms.iter().position(|t| t == *n)).collect();
        for trial in &entrant.trials {
            for record in &trial.episodes {
                let mut row = vec![
                    entrant.env.clone(),
                    contender.name.clone(),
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
                row.extend_from_slice(&context);
                rows.push(row);
            }
        }
    }
    write(rows)
}

/// A line for each value that a chart shows. The first also holds what qualifies them all.
pub fn chart(chart: &Chart, caveats: &[String]) -> Result<Vec<u8>> {
    let mut rows = vec![columns(CHART)];
    for datum in chart.data() {
        let x = datum.x_name.map_or_else(|| number(datum.x), str::to_owned);
        let ([x_label, y_label], [low, high]) = (datum.axes, ends(datum.interval));
        let [y, value] = [datum.y, datum.value].map(number);
        let qualifiers = if rows.len() == 1 { caveats.join(" | ") } else { String::new() };
        let (panel, series) = (datum.panel, datum.series);
        rows.push(texts([
            panel,
            series,
            x_label,
            &x,
            y_label,
            &y,
            &value,
            &low,
            &high,
            &qualifiers,
        ]));
    }
    write(rows)
}

fn split(entrant: &Entrant) -> &'static str {
    if entrant.review.is_some() { "review" } else { entrant.split.name() }
}

fn number(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map(|value| value.to_string()).unwrap_or_default()
}

fn ends(interval: Option<[f64; 2]>) -> [String; 2] {
    [0, 1].map(|end| number(interval.map(|ends| ends[end])))
}

fn write(rows: Vec<Vec<String>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer
            .write_record(row.iter().map(|cell| csv_text(cell).into_owned()))
            .map_err(Error::failure)?;
    }
    writer.into_inner().map_err(Error::failure)
}
