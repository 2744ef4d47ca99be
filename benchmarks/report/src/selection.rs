//! The rows, columns and names that a user chose for a report.

use rlgrid_core::{Error, Metric, Result, require};
use rlgrid_study::Results;
use rlgrid_study::results::{Candidate, extend_distinct};

use crate::labels;

/// What a report shows. By default that is everything, under its own name.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The policies, in order: each a row's label, old or new, or an algorithm's or a baseline's name.
    pub rows: Vec<String>,
    /// The metrics of the tables, in order.
    pub columns: Vec<String>,
    /// New names for rows, policies or metrics, each as `OLD=NEW`.
    pub renames: Vec<String>,
    /// The two metrics whose trade-off to draw.
    pub front: Option<[String; 2]>,
}

impl Selection {
    pub(crate) fn check(&self, results: &Results) -> Result<()> {
        let (mut rows, mut metrics) = (Vec::new(), Vec::new());
        for (candidate, label) in labels::tables(results).into_iter().flatten() {
            let renamed = self.row_name(candidate, &label);
            extend_distinct(&mut rows, [label, candidate.policy.clone(), renamed]);
            extend_distinct(
                &mut metrics,
                candidate.metrics.iter().map(|metric| metric.name.clone()),
            );
        }
        if let Some(row) = self.rows.iter().find(|row| !rows.contains(row)) {
            return Err(Error::unknown("row", row, rows).context("--rows"));
        }
        if let Some(column) = self.columns.iter().find(|column| !metrics.contains(column)) {
            return Err(Error::unknown("metric", column, metrics).context("--columns"));
        }
        for rename in &self.renames {
            let (old, new) = rename.rsplit_once('=').unwrap_or_default();
            require!(!new.trim().is_empty(), "--rename takes OLD=NEW, not `{rename}`");
            let known = || rows.iter().chain(&metrics);
            if known().all(|name| new_name(rename, name).is_none()) {
                return Err(Error::unknown("row or metric", old, known()).context("--rename"));
            }
        }
        Ok(())
    }

    pub(crate) fn renamed(&self, old: &str) -> Option<&str> {
        self.renames.iter().rev().find_map(|rename| new_name(rename, old))
    }

    /// A policy's new name also replaces it at the head of a longer label.
    pub(crate) fn row_name(&self, candidate: &Candidate, label: &str) -> String {
        let details = label.strip_prefix(&candidate.policy).filter(|_| candidate.arm.is_none());
        match (self.renamed(label), self.renamed(&candidate.policy).zip(details)) {
            (Some(name), _) => name.to_owned(),
            (None, Some((policy, details))) => format!("{policy}{details}"),
            (None, None) => label.to_owned(),
        }
    }

    /// Where a row with these names stands, if it is shown.
    pub(crate) fn place(&self, names: &[&str]) -> Option<usize> {
        let chosen = names.iter().find_map(|name| self.rows.iter().position(|row| row == name));
        chosen.or(self.rows.is_empty().then_some(0))
    }

    /// The metrics with their labels filled in, and with the chosen ones as the headline.
    pub(crate) fn metrics(&self, mut metrics: Vec<Metric>) -> Vec<Metric> {
        let place = |metric: &Metric| self.columns.iter().position(|name| *name == metric.name);
        for metric in &mut metrics {
            metric.label =
                self.renamed(&metric.name).map_or_else(|| labels::metric(metric), str::to_owned);
            metric.detail =
                if self.columns.is_empty() { metric.detail } else { place(metric).is_none() };
        }
        metrics.sort_by_key(|metric| place(metric).unwrap_or(usize::MAX));
        metrics
    }
}

/// Either side may hold an `=` of its own, so the old name decides where to split.
fn new_name<'a>(rename: &'a str, old: &str) -> Option<&'a str> {
    rename.strip_prefix(old)?.strip_prefix('=')
}
