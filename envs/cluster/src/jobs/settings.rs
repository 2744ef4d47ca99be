//! The env's settings.

use rlgrid_core::{FilePath, Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prices::{Quantity, Source};
use crate::settings::BuiltinPrices;
use crate::{YEAR, clocks};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    /// A `sacct` dump or an SWF log. Without one, the jobs are synthetic.
    pub jobs: Option<FilePath>,
    /// The size of the machine. If it is unset, the log's header gives it, or else its widest job.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub cores: Option<u32>,
    /// How many consecutive jobs a training episode plays.
    #[schemars(range(min = 1))]
    pub episode_jobs: u32,
    /// Whether validation and the test play every job, so that none is held out.
    pub whole_log: bool,
    /// Whether, in training episodes, the reward `cost` pays for a job's wait as its cost falls or
    /// rises. That changes an episode's return only by a constant, and is far easier to learn from.
    pub shaped_training: bool,

    /// For how many hours a job that could start may be held back, by a policy or a baseline.
    #[schemars(range(min = 0, max = YEAR))]
    pub hold_hours: f64,
    /// A job that has waited this many hours is overdue, and a policy must start the oldest such job
    /// or reserve for it before any other. If it is unset, no job is overdue.
    #[schemars(range(min = 0, max = YEAR))]
    pub overdue_hours: Option<f64>,
    /// What `price-aware` charges for holding a job an hour, as a share of what the whole
    /// machine costs in an hour at the mean price.
    #[schemars(range(min = 0, max = 1e6))]
    pub hold_penalty: f64,
    /// What `price-aware-sjf` charges for the same.
    #[schemars(range(min = 0, max = 1e6))]
    pub sjf_hold_penalty: f64,

    /// What a core draws while it runs a job, in watts.
    #[schemars(range(min = 1e-3, max = 1e7))]
    pub core_busy_watts: f64,
    /// What a core draws while it is idle or booting, in watts.
    #[schemars(range(min = 0, max = 1e7))]
    pub core_idle_watts: f64,
    /// What a core draws while it is off, in watts.
    #[schemars(range(min = 0, max = 1e7))]
    pub core_off_watts: f64,
    /// A core that has been idle for this many seconds goes off.
    pub idle_timeout_seconds: u32,
    /// How many seconds a job waits if any of its cores was off.
    pub boot_seconds: u32,
    /// The most that the machine may draw, in watts. It limits how many cores jobs may hold.
    #[schemars(range(min = 0))]
    pub power_cap_watts: Option<f64>,

    /// A file of electricity prices. Without one, they are built in.
    pub prices: Option<FilePath>,
    /// The column of `prices` to use, or a part of its name.
    pub price_column: Option<String>,
    /// The zone to use, where `prices` has rows or columns for several.
    pub price_zone: Option<String>,
    /// The unit of `prices`, such as `USD/MWh` or `ct/kWh`, where the file does not give it.
    pub price_unit: Option<String>,
    /// The hour of the prices and of `carbon`, counted from 0, at which the log starts. If it is
    /// unset, the log's date decides.
    pub price_start: Option<u32>,
    /// A file of the grid's carbon intensity. Without one, it is always 380 g/kWh.
    pub carbon: Option<FilePath>,
    /// The column of `carbon` to use, or a part of its name.
    pub carbon_column: Option<String>,
    /// The zone to use, where `carbon` has rows or columns for several.
    pub carbon_zone: Option<String>,
    /// Which series the forecast, the price-aware baselines and the reward `cost` follow.
    pub objective: Objective,
    /// The site's clock, such as `Europe/Berlin`. Local times are on it, and others are brought to it.
    pub time_zone: Option<String>,
    /// Whether to interpolate over gaps in `prices` and `carbon` rather than refuse them.
    pub fill_gaps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Objective {
    /// The price of electricity.
    Price,
    /// Its carbon intensity.
    Carbon,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            jobs: None,
            cores: None,
            episode_jobs: 512,
            whole_log: false,
            shaped_training: false,
            hold_hours: 24.0,
            overdue_hours: None,
            hold_penalty: 0.01,
            sjf_hold_penalty: 0.03,
            core_busy_watts: 15.0,
            core_idle_watts: 5.0,
            core_off_watts: 0.0,
            idle_timeout_seconds: 0,
            boot_seconds: 0,
            power_cap_watts: None,
            prices: None,
            price_column: None,
            price_zone: None,
            price_unit: None,
            price_start: None,
            carbon: None,
            carbon_column: None,
            carbon_zone: None,
            objective: Objective::Price,
            time_zone: None,
            fill_gaps: false,
        }
    }
}

impl Settings {
    /// Refuses settings that contradict each other, or that the others leave without effect.
    pub fn validate(&self) -> Result<()> {
        require!(
            self.core_off_watts <= self.core_idle_watts
                && self.core_idle_watts <= self.core_busy_watts,
            "`env.core_idle_watts` must be from `env.core_off_watts` to `env.core_busy_watts`"
        );
        require!(
            self.objective == Objective::Price || self.carbon.is_some(),
            "`env.objective=carbon` needs `env.carbon`"
        );
        require!(
            !self.fill_gaps || self.prices.is_some() || self.carbon.is_some(),
            "`env.fill_gaps` needs `env.prices` or `env.carbon`"
        );
        Ok(())
    }

    /// How many of the machine's cores can be busy at once without breaking the power cap.
    pub fn usable_cores(&self, cores: u32) -> Result<u32> {
        let Some(cap) = self.power_cap_watts else { return Ok(cores) };
        let all_idle = f64::from(cores) * self.core_idle_watts;
        let per_core = self.core_busy_watts - self.core_idle_watts;
        require!(
            cap >= all_idle + per_core,
            "`env.power_cap_watts` must be at least {}, which one busy core of {cores} needs",
            all_idle + per_core
        );
        // A cap that is meant to be exact must not lose a core to rounding.
        Ok(((cap - all_idle) / per_core + 1e-9).min(cores.into()) as u32)
    }

    pub fn source(&self, quantity: Quantity) -> Result<Source<'_>> {
        let (path, column, zone, unit) = match quantity {
            Quantity::Price => {
                (&self.prices, &self.price_column, &self.price_zone, self.price_unit.as_deref())
            }
            Quantity::Carbon => (&self.carbon, &self.carbon_column, &self.carbon_zone, None),
        };
        Ok(Source {
            quantity,
            path: path.as_deref(),
            builtin: BuiltinPrices::Year,
            column: column.as_deref(),
            zone: zone.as_deref(),
            unit,
            site: clocks::site_zone(self.time_zone.as_deref())?,
            fill_gaps: self.fill_gaps,
        })
    }
}
