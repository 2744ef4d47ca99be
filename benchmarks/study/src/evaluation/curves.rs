//! Learning curves from a run's logs.

use std::collections::BTreeMap;
use std::path::Path;

use rlgrid_harness::internal::RunFolder;

use crate::results::{Curve, VALIDATION, curve};

const STRETCHES: usize = 50;
const NOT_MEASURES: [&str; 4] = ["step", "episode", "scenario", "ending"];

/// Each column of the run's episodes and validations. A team's agents follow one another, as they
/// did in training. A log that cannot be read only leaves its curves out.
pub fn read(run: &RunFolder) -> BTreeMap<String, Curve> {
    let mut curves: BTreeMap<String, Curve> = BTreeMap::new();
    let mut start = 0.0;
    for run in [run.clone()].into_iter().chain(run.agents()) {
        let (Ok(status), true) = (run.status(), run.episodes_file().is_file()) else { continue };
        let steps = status.steps.max(1) as f64;
        for (prefix, path) in [("", run.episodes_file()), (VALIDATION, run.validation_file())] {
            match averaged(&path, steps) {
                Ok(columns) => columns.into_iter().for_each(|(name, points)| {
                    let shifted = points.into_iter().map(|[step, value]| [start + step, value]);
                    curves.entry(format!("{prefix}{name}")).or_default().extend(curve(shifted));
                }),
                Err(error) if path.exists() => {
                    tracing::warn!("cannot read {}: {error}", path.display())
                }
                Err(_) => {}
            }
        }
        start += steps;
    }
    curves
}

/// For each column, the mean step and mean value in each stretch of the run that has any.
fn averaged(path: &Path, steps: f64) -> csv::Result<Vec<(String, Vec<[f64; 2]>)>> {
    // A run that is still training may have written half a row.
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_path(path)?;
    let header = reader.headers()?.clone();
    let mut sums = vec![[[0.0; 3]; STRETCHES]; header.len()];
    let mut row = csv::StringRecord::new();
    while reader.read_record(&mut row)? {
        let (Ok(step), true) = (row[0].parse::<f64>(), row.len() == header.len()) else { continue };
        let stretch = ((step / steps * STRETCHES as f64) as usize).min(STRETCHES - 1);
        for (sums, cell) in sums.iter_mut().zip(&row) {
            if let Some(value) = cell.parse().ok().filter(|value: &f64| value.is_finite()) {
                let [steps, values, count] = sums[stretch];
                sums[stretch] = [steps + step, values + value, count + 1.0];
            }
        }
    }
    let columns = header.iter().zip(sums).filter(|(name, _)| !NOT_MEASURES.contains(name));
    let means = |sums: [[f64; 3]; STRETCHES]| {
        sums.iter()
            .filter(|sum| sum[2] > 0.0)
            .map(|sum| [sum[0] / sum[2], sum[1] / sum[2]])
            .collect()
    };
    Ok(columns.map(|(name, sums)| (name.to_owned(), means(sums))).collect())
}
