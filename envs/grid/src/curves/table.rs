//! Reads users' GPU curves: a table with a row for each model and batch size.

use std::path::Path;

use rlgrid_core::{Result, require};
use rlgrid_tables::{Row, Table, Text};

use super::{Curves, Fits, Latency, Logistic, Point};
use crate::units::{self, Units, unit_of};

const MAX_ROWS: usize = 10_000;
const MAX_MODELS: usize = 256;

const MODEL: &str = "model";
const BATCH: &str = "batch|batch_size";
const GPUS: &str = "gpus_per_replica";
const WATTS: &str = "gpu_power_mean_w|gpu_power_mean";
const LATENCY: &str = "itl_mean_s|itl_mean";
const MIXTURE: [&str; 6] =
    ["itl_loc", "itl_p1", "itl_sigma1", "itl_sigma2", "itl_scale1", "itl_scale2"];

/// One row.
struct Measured {
    point: Point,
    usable: bool,
    gpus_per_replica: u32,
    deadline: Option<f64>,
    throughput: f64,
    /// Of power, latency and throughput, where the table gives them.
    fits: [Option<Logistic>; 3],
}

/// Checks every row, and fits the curves of the models that are served.
pub(super) fn read(path: &Path, is_served: impl Fn(&str) -> bool) -> Result<Vec<Curves>> {
    let text = Text::read(path)?;
    let table = text.table(&[MODEL, BATCH, GPUS, WATTS, LATENCY])?;
    let name_column = table.column(MODEL)?;
    let mut models: Vec<(String, Vec<Measured>)> = Vec::new();
    for (count, row) in table.rows().enumerate() {
        let row = row?;
        require!(count < MAX_ROWS, "{} is over the limit of {MAX_ROWS} rows", path.display());
        let (name, measured) =
            (row.text(name_column), Cells { table: &table, row: &row }.measured()?);
        if name.is_empty() {
            return Err(row.cell_error(name_column, "is empty"));
        }
        let Some((_, rows)) = models.iter_mut().find(|model| model.0 == name) else {
            models.push((name.to_owned(), vec![measured]));
            continue;
        };
        let batch = measured.point.batch;
        if rows.iter().any(|earlier| earlier.point.batch == batch) {
            return Err(row.error(format!("`{name}` already has a row for batch {batch}")));
        }
        let other_deadline = |earlier: &Measured| {
            earlier.deadline.zip(measured.deadline).is_some_and(|(a, b)| a != b)
        };
        if rows[0].gpus_per_replica != measured.gpus_per_replica || rows.iter().any(other_deadline)
        {
            return Err(row.error(format!("`{name}` has another `{GPUS}` or `deadline_s` above")));
        }
        let other_fit = |earlier: &Measured| {
            let mut pairs = earlier.fits.iter().zip(&measured.fits);
            pairs.any(|(a, b)| a.zip(*b).is_some_and(|(a, b)| a != b))
        };
        if rows.iter().any(other_fit) {
            return Err(row.error(format!("`{name}` has other `fit_` figures above")));
        }
        rows.push(measured);
    }
    require!(
        (1..=MAX_MODELS).contains(&models.len()),
        "{} must hold 1 to {MAX_MODELS} models",
        path.display()
    );
    let example = models[0].0.clone();
    models.retain(|(name, _)| is_served(name));
    require!(
        !models.is_empty(),
        "no site serves a model of {}, such as `{example}`",
        path.display()
    );
    Ok(models.into_iter().map(|(name, rows)| curves(name, rows)).collect())
}

fn curves(name: String, mut rows: Vec<Measured>) -> Curves {
    rows.sort_by_key(|row| row.point.batch);
    let fit = |which: usize, value: fn(&Measured) -> f64| {
        rows.iter().find_map(|row| row.fits[which]).unwrap_or_else(|| {
            let points = rows.iter().map(|row| (f64::from(row.point.batch).log2(), value(row)));
            Logistic::fit(&points.collect::<Vec<_>>())
        })
    };
    Curves {
        name,
        gpus_per_replica: rows[0].gpus_per_replica,
        deadline_seconds: rows.iter().find_map(|row| row.deadline),
        fits: Fits {
            power: fit(0, |row| row.point.gpu_watts * f64::from(row.gpus_per_replica)),
            latency: fit(1, |row| row.point.latency.mean),
            throughput: fit(2, |row| row.throughput),
        },
        points: rows.iter().filter(|row| row.usable).map(|row| row.point).collect(),
    }
}

struct Cells<'r, 't, 'a> {
    table: &'t Table<'a>,
    row: &'r Row<'t, 'a>,
}

impl Cells<'_, '_, '_> {
    fn measured(&self) -> Result<Measured> {
        let (watts, seconds) = (Some(units::WATTS), Some(units::SECONDS));
        let mean = self.required(LATENCY, seconds, [1e-6, 1e3])?;
        let sd = self.optional("itl_sd_s|itl_sd", seconds, [0.0, 1e3])?;
        self.optional(MIXTURE[1], None, [0.0, 1.0])?;
        let latency = match self.group(MIXTURE, [0.0, 10.0])? {
            Some([shift, first_share, sigma1, sigma2, scale1, scale2]) => {
                let (sigmas, scales) = ([sigma1, sigma2], [scale1, scale2]);
                let mixture = Latency { mean, sd: 0.0, shift, first_share, sigmas, scales };
                Latency { sd: sd.unwrap_or_else(|| mixture.mixture_sd().min(1e3)), ..mixture }
            }
            None => Latency::from_moments(mean, sd.unwrap_or(0.0)),
        };
        let point = Point {
            batch: self.whole(BATCH)?,
            gpu_watts: self.required(WATTS, watts, [0.0, 1e5])?,
            gpu_watts_sd: self
                .optional("gpu_power_sd_w|gpu_power_sd", watts, [0.0, 1e5])?
                .unwrap_or(0.0),
            latency,
        };
        let fit = |quantity: &str| {
            let names = ["b0", "L", "k", "x0"].map(|part| format!("fit_{quantity}_{part}"));
            let parts = self.group(names.each_ref().map(String::as_str), [-1e12, 1e12])?;
            Result::Ok(parts.map(|[floor, rise, steepness, midpoint]| Logistic {
                floor,
                rise,
                steepness,
                midpoint,
            }))
        };
        Ok(Measured {
            point,
            usable: self.optional("feasible", None, [0.0, 1.0])? != Some(0.0),
            gpus_per_replica: self.whole(GPUS)?,
            deadline: self.optional(
                "deadline_s|deadline_seconds|deadline",
                seconds,
                [1e-6, 1e3],
            )?,
            throughput: self
                .optional("throughput_tok_s|throughput", None, [0.0, 1e12])?
                .unwrap_or(point.throughput()),
            fits: [fit("power")?, fit("itl")?, fit("thr")?],
        })
    }

    fn required(&self, names: &str, units: Option<Units>, [low, high]: [f64; 2]) -> Result<f64> {
        let column = self.table.column(names)?;
        let size = units.map_or(Ok(1.0), |units| unit_of(self.table, column, units))?;
        let value = self.row.number(column)? * size;
        let outside = || self.row.cell_error(column, format!("is not from {low} to {high}"));
        (low..=high).contains(&value).then_some(value).ok_or_else(outside)
    }

    fn optional(&self, names: &str, units: Option<Units>, range: [f64; 2]) -> Result<Option<f64>> {
        let given = self.table.find(names)?.filter(|&column| !self.row.is_missing(column));
        given.map(|_| self.required(names, units, range)).transpose()
    }

    fn whole(&self, names: &str) -> Result<u32> {
        self.row.count(self.table.column(names)?)?;
        Ok(self.required(names, None, [1.0, 1e6])? as u32)
    }

    /// Numbers that mean something only together: all of them, or none.
    fn group<const N: usize>(&self, names: [&str; N], range: [f64; 2]) -> Result<Option<[f64; N]>> {
        for column in names.iter().filter_map(|name| self.table.find(name).transpose()) {
            if unit_of(self.table, column?, units::SECONDS).is_ok_and(|size| size != 1.0) {
                return Err(self.table.error(format!("give {} in seconds", names.join(", "))));
            }
        }
        let given = names.iter().filter_map(|name| self.optional(name, None, range).transpose());
        let given: Vec<f64> = given.collect::<Result<_>>()?;
        if given.is_empty() {
            return Ok(None);
        }
        let partial = |_| self.row.error(format!("give all of {}, or none", names.join(", ")));
        given.try_into().map(Some).map_err(partial)
    }
}
