//! Reads a folder's opponent, and what its agent may warn of.

use std::collections::BTreeMap;
use std::path::Path;

use rand_distr::Geometric;
use rlgrid_core::{Error, Result, require};
use serde::Deserialize;
use serde_json::Value;

use super::actions::Names;
use super::config::{Config, Entry};
use super::read_object;
use crate::grid::Grid;
use crate::opponent::{Budget, Opponent, Strategy, Timing};
use crate::rules::{ActionClass, OrderKind};
use crate::warnings::Watch;

/// The opponent's part of the configuration.
pub(super) struct OpponentConfig {
    class: Option<Entry>,
    action_class: Option<Entry>,
    budget_class: Option<Entry>,
    options: Option<Entry>,
    budget: Result<Budget>,
}

impl OpponentConfig {
    /// Takes its keys. They are judged only once they are needed.
    pub fn take(config: &mut Config) -> Self {
        let start = config.number_or("opponent_init_budget", 0.0);
        let per_step = config.number_or("opponent_budget_per_ts", 0.0);
        let max_duration = config.count_or("opponent_attack_duration", 0);
        let cooldown = config.count_or("opponent_attack_cooldown", 99_999);
        let budget = || {
            let (start, per_step) = (start? as f32, per_step? as f32);
            Ok(Budget {
                start,
                per_step,
                cost: 1.0,
                max_duration: max_duration?,
                cooldown: cooldown?,
            })
        };
        Self {
            class: config.take("opponent_class"),
            action_class: config.take("opponent_action_class"),
            budget_class: config.take("opponent_budget_class"),
            options: config.take("kwargs_opponent"),
            budget: budget(),
        }
    }

    /// The lines of each area that may be attacked.
    fn areas(&self, grid: &Grid) -> Result<Vec<Vec<usize>>> {
        let options = self.options.as_ref().map(Entry::open).transpose()?;
        let Some(entry) = options.and_then(|mut options| options.take("lines_attacked")) else {
            return Ok(Vec::new());
        };
        let (given, lines) = (entry.literal()?, Names::new("line", &grid.line_names));
        let lists = match given {
            Value::Array(lists) if lists.iter().all(Value::is_array) => lists.as_slice(),
            list => std::slice::from_ref(list),
        };
        lists.iter().map(|list| lines.ids(list).map_err(|cause| entry.error(cause))).collect()
    }

    /// `None` if it never attacks. Grid2Op's defaults leave it without a budget and without orders.
    pub fn build(self, grid: &Grid, step_minutes: u32) -> Result<Option<Opponent>> {
        let (Some(class), Some(action_class), Some(budget_class)) =
            (&self.class, &self.action_class, &self.budget_class)
        else {
            return Ok(None);
        };
        let orders =
            ActionClass::named(action_class.class()?).map_err(|e| action_class.error(e))?;
        let cost = match budget_class.class()? {
            "BaseActionBudget" => 1.0,
            "UnlimitedBudget" => 0.0,
            "NeverAttackBudget" => return Ok(None),
            _ => return Err(budget_class.unmodelled()),
        };
        if class.class()? == "BaseOpponent" || !orders.allows(OrderKind::SetLineStatus) {
            return Ok(None);
        }
        let areas = self.areas(grid)?;
        let lines = areas.concat();
        let options = || -> Result<Config> {
            require!(
                !lines.is_empty(),
                "{}",
                class.error("`kwargs_opponent` has no `lines_attacked`")
            );
            self.options.as_ref().expect("the lines came from it").open()
        };
        let strategy = match class.class()? {
            "RandomLineOpponent" => options().map(|_| Strategy::RandomLine(lines.clone()))?,
            "WeightedRandomOpponent" => weighted(options()?, lines.clone())?,
            "GeometricOpponent" => {
                Strategy::Geometric(lines.clone(), timing(options()?, step_minutes)?)
            }
            "GeometricOpponentMultiArea" => {
                require!(
                    areas.iter().all(|a| !a.is_empty()),
                    "{}",
                    class.error("an area has no lines")
                );
                Strategy::MultiArea(areas, timing(options()?, step_minutes)?)
            }
            _ => return Err(class.unmodelled()),
        };
        Ok(Some(Opponent::Budgeted(Budget { cost, ..self.budget? }, strategy)))
    }
}

fn weighted(mut options: Config, lines: Vec<usize>) -> Result<Strategy> {
    let period = options.count_or("attack_period", 288)?;
    require!(period > 0, "{}", options.error("`attack_period` must be positive"));
    let scales = options.take("rho_normalization").map(|entry| entry.parse::<Vec<f64>>());
    let scales = scales.transpose()?.filter(|scales| !scales.is_empty());
    let scales = scales.unwrap_or_else(|| vec![1.0; lines.len()]);
    require!(
        scales.len() == lines.len() && scales.iter().all(|scale| (1e-9..1e9).contains(scale)),
        "{}",
        options.error("`rho_normalization` needs a positive number for each attacked line")
    );
    Ok(Strategy::WeightedRandom { lines, scales, period })
}

fn timing(mut options: Config, step_minutes: u32) -> Result<Timing> {
    let per_hour = 60.0 / f64::from(step_minutes);
    let every = options.number_or("attack_every_xxx_hour", 24.0)?;
    let average = options.number_or("average_attack_duration_hour", 4.0)?;
    let least = options.number_or("minimum_attack_duration_hour", 2.0)?;
    let preference = options.number_or("pmax_pmin_ratio", 4.0)?;
    let law = |hours: f64| {
        let mean = Some(per_hour * hours).filter(|steps| (1.0..1e9).contains(steps));
        mean.and_then(|steps| Geometric::new(1.0 / steps).ok()).ok_or_else(|| {
            options.error(
                "`minimum_attack_duration_hour`, `average_attack_duration_hour` and \
                 `attack_every_xxx_hour` must each exceed the one before by at least a step",
            )
        })
    };
    require!(
        (1e-9..1e9).contains(&preference),
        "{}",
        options.error("`pmax_pmin_ratio` must be positive")
    );
    let least_duration = (least * per_hour) as u32;
    Ok(Timing {
        wait: law(every - average)?,
        least_duration,
        overrun: law(average - least)?,
        preference,
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AlertsInfo {
    /// Grid2Op numbers the zones in the order of their names.
    fixed: BTreeMap<String, Value>,
    by_line: Option<String>,
}

/// Reads `alerts_info.json`, if it is there, and the budget for alarms.
pub(super) fn read_watch(
    path: &Path,
    grid: &Grid,
    config: &mut Config,
    opponent: &OpponentConfig,
) -> Result<Watch> {
    let mut watch = Watch::default();
    let (is_on, amounts) =
        (config.take("has_attention_budget"), config.take("kwargs_attention_budget"));
    if !path.exists() {
        return Ok(watch);
    }
    let info = AlertsInfo::deserialize(Value::from(read_object(path)?));
    let info = info.map_err(|cause| Error::reading(path, cause))?;
    let lines = Names::new("line", &grid.line_names);
    for (name, given) in info.fixed {
        let given = given.as_array().map_or(std::slice::from_ref(&given), Vec::as_slice);
        let ids: Result<_> = given.iter().map(|line| lines.id(line)).collect();
        watch.zones.push((name, ids.map_err(|error| error.context(path.display()))?));
    }
    match info.by_line.as_deref() {
        Some("opponent") => watch.alertable = opponent.areas(grid)?.concat(),
        Some(_) => return Err(Error::reading(path, "`by_line` must be `opponent`")),
        None => {}
    }
    if let Some(entry) = is_on.filter(|_| !watch.zones.is_empty())
        && entry.parse::<bool>()?
    {
        let amounts = amounts.ok_or_else(|| entry.error("it needs `kwargs_attention_budget`"))?;
        watch.attention = Some(amounts.parse()?);
    }
    Ok(watch)
}
