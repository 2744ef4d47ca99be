//! The tables for other programs, at full precision. An undefined value is an empty cell.

use rlgrid_chart::Chart;
use rlgrid_core::{Error, Result};
use rlgrid_study::results::{Candidate, extend_distinct};

use crate::caveats::verdict;
use crate::comparison::{Comparison, PolicyRow};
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
fn context(comparison: &Comparison, policies: &[&PolicyRow]) -> Vec<String> {
    let mut qualifiers = Vec::new();
    extend_distinct(&mut qualifiers, policies.iter().flat_map(|c| comparison.qualifiers(c)));
    let in_sample = policies.iter().any(|row| row.candidate.in_sample);
    vec![labels::settings(comparison.shift), in_sample.to_string(), qualifiers.join(" | ")]
}

/// A line for each env, policy and metric.
pub fn summary(comparisons: &[Comparison]) -> Result<Vec<u8>> {
    let mut rows = vec![[columns(SUMMARY), columns(CONTEXT)].concat()];
    for comparison in comparisons {
        for row in &comparison.rows {
            let (candidate, context) = (row.candidate, context(comparison, &[row]));
            let seeds = if candidate.baseline { 0 } else { row.seeds() }.to_string();
            let episodes = comparison.episodes.to_string();
            let who = texts([comparison.env, &row.name, split(candidate), &episodes, &seeds]);
            for metric in &candidate.metrics {
                let estimate = row.estimate(&metric.name);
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
                split(policy.candidate),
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
    let policies = || comparisons.iter().flat_map(|c| c.rows.iter().map(move |own| (c, own)));
    let candidates = || policies().map(|(_, row)| row.candidate);
    let (mut metrics, mut terms) = (Vec::new(), Vec::new());
    extend_distinct(&mut metrics, candidates().flat_map(|e| &e.metrics).map(|m| m.name.clone()));
    extend_distinct(&mut terms, candidates().flat_map(|candidate| &candidate.terms));
    let term_names = terms.iter().map(|term| format!("reward/{term}")).collect();
    let mut rows =
        vec![[columns(EPISODES), metrics.clone(), term_names, columns(CONTEXT)].concat()];
    for (comparison, row) in policies() {
        let (candidate, context) = (row.candidate, context(comparison, &[row]));
        let metrics: Vec<_> =
            metrics.iter().map(|n| candidate.metrics.iter().position(|m| m.name == *n)).collect();
        let terms: Vec<_> =
            terms.iter().map(|n| candidate.terms.iter().position(|t| t == *n)).collect();
        for trial in &candidate.trials {
            for record in &trial.episodes {
                let mut cells = vec![
                    candidate.env.clone(),
                    row.name.clone(),
                    trial.seed().map(|seed| seed.to_string()).unwrap_or_default(),
                    split(candidate).to_owned(),
                    record.episode.index.to_string(),
                    record.scenario.clone().unwrap_or_default(),
                    record.terminated.to_string(),
                    record.cause.clone().unwrap_or_default(),
                ];
                cells.extend(
                    metrics.iter().map(|at| number(at.map(|at| record.metrics[at].value()))),
                );
                cells.extend(terms.iter().map(|at| number(at.map(|at| record.terms[at]))));
                cells.extend_from_slice(&context);
                rows.push(cells);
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

fn split(candidate: &Candidate) -> &'static str {
    if candidate.review.is_some() { "review" } else { candidate.split.name() }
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
