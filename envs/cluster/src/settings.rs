//! The env's settings.

use rlgrid_core::{FilePath, Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cheapest::Rule;
use crate::log::{Clock, JobLog};
use crate::prices::{self, Source};
use crate::workload::{Burst, Distribution, Quantity};
use crate::{MAX_HOURS, WEEK, clocks};

pub(crate) const MAX_NODES: u32 = 100_000;
pub(crate) const MAX_CORES: u32 = 4096;
pub(crate) const MAX_JOB_HOURS: u32 = 100_000;
pub(crate) const MAX_JOBS_PER_HOUR: u32 = 1_000_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// How many nodes the cluster has. Unset, the header of `jobs` gives it, or else it is 335 or
    /// as many as the widest job took.
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub nodes: Option<u32>,
    /// How many cores each node has. Unset, the header of `jobs` gives it, or else it is 96 or as
    /// many as a job took on one node.
    #[schemars(range(min = 1, max = MAX_CORES))]
    pub cores_per_node: Option<u32>,
    /// What a powered node draws with no job, in watts.
    #[schemars(range(min = 0))]
    pub idle_watts: f64,
    /// What a node draws with every core busy, in watts.
    #[schemars(range(min = 1e-3, max = 1e7))]
    pub full_watts: f64,
    /// How many waiting jobs the dispatcher considers.
    #[schemars(range(min = 1, max = 250_000))]
    pub queue_slots: u32,
    /// How many more may wait behind the queue; further jobs are lost.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub backlog_cap: u32,
    /// A job that waits more hours than this is lost.
    #[schemars(range(min = 0, max = MAX_HOURS))]
    pub max_age: u32,
    /// The order in which the dispatcher tries waiting jobs.
    pub order: Order,
    /// What the policy chooses each hour.
    pub actions: Actions,
    /// The choices of `actions = "share"`.
    #[schemars(length(min = 1, max = 1000), inner(range(min = 0, max = 1)))]
    pub shares: Vec<f64>,
    /// The settings of the baseline `cheapest-hours`.
    pub cheapest_hours: Rule,

    /// The length of every episode. Unset, training takes 336 hours and evaluation its whole split.
    #[schemars(range(min = 1, max = MAX_HOURS))]
    pub episode_hours: Option<u32>,
    /// Tests on the last so many months, or as many as the prices have, with all the jobs, even if
    /// training saw some of them.
    #[schemars(range(min = 1, max = 600))]
    pub eval_months: Option<u32>,
    /// Whether a training episode takes over the jobs, nodes and time of the one before.
    pub carry_over: bool,

    /// A file of electricity prices. Unset, they are built in.
    pub prices: Option<FilePath>,
    /// The column of `prices` to use, or a part of its name, such as a bidding zone.
    pub price_column: Option<String>,
    /// The zone to use, where `prices` has rows or columns for several.
    pub price_zone: Option<String>,
    /// The unit of `prices`, such as `USD/MWh` or `ct/kWh`, where the file does not give it.
    pub price_unit: Option<String>,
    /// The site's clock, such as `Europe/Berlin`. Local times are on it, and others are brought to it.
    pub time_zone: Option<String>,
    /// Whether to interpolate over gaps in `prices` rather than refuse them.
    pub fill_gaps: bool,
    /// Which prices are built in, for want of `prices`.
    pub builtin_prices: BuiltinPrices,
    /// Starts every episode at this hour of the prices, counted from 0, and at the first of the
    /// jobs. The first step is billed at the hour after it.
    pub price_start: Option<u32>,

    /// A `sacct` dump, an SWF log, or a CSV with the header `hour,duration,nodes,cores`.
    pub jobs: Option<FilePath>,
    /// How `jobs` is played. Unset, it is `exact`, or `packed` if that spares over 2% of the work.
    pub replay: Option<Replay>,
    /// Whether logged jobs that never started are played too, for one hour each.
    pub keep_unstarted: bool,
    /// Whether logged jobs that are wider than the machine are left out rather than refused.
    pub skip_oversized: bool,
    /// Hours to add to the times in `jobs` to bring them to the clock of `prices`.
    #[schemars(range(min = -(MAX_HOURS as i64), max = MAX_HOURS))]
    pub jobs_shift_hours: i32,
    /// Multiplies the arrivals.
    #[schemars(range(min = 0, max = 1000))]
    pub arrival_scale: f64,

    /// How the synthetic workload is drawn; `flat` if neither this nor `jobs` is set.
    pub generator: Option<Distribution>,
    /// Synthetic jobs per hour.
    pub job_count: Quantity,
    /// The duration of a synthetic job, in hours.
    pub job_hours: Quantity,
    /// The nodes of a synthetic job.
    pub job_nodes: Quantity,
    /// The cores on each node of a synthetic job.
    pub job_cores: Quantity,
    /// A file with a run time `[D-]HH:MM:SS` on each line, to draw from in place of `job_hours`.
    pub durations: Option<FilePath>,
    /// Floods of small jobs on top of the synthetic workload.
    pub small_bursts: Burst,
    /// Batches of long, wide jobs on top of the synthetic workload.
    pub heavy_bursts: Burst,

    /// How many hours the dashboard shows.
    #[schemars(range(min = 1, max = MAX_HOURS))]
    pub dashboard_hours: u32,
    /// The dashboard's panels, from top to bottom.
    pub dashboard: Vec<DashboardPanel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    /// By queue slot. New jobs take freed slots, and so may overtake old ones.
    Slots,
    /// Oldest first, passing over jobs that do not fit.
    Oldest,
    /// Oldest first, and no job passes one that does not fit.
    Strict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Actions {
    /// The share of the waiting work for which to power nodes. Idle nodes are always off.
    Share,
    /// PowerSched's `[kind, m, refill]`.
    Nodes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BuiltinPrices {
    /// Synthetic years with daily and weekly shape, spells of weather, and negative hours.
    Year,
    /// PowerSched's daily sine from 16 to 24.
    Sine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Replay {
    /// Every job in the hour of its submission.
    Exact,
    /// The same, but many short jobs in one hour run one after another, in jobs of an hour.
    Packed,
    /// PowerSched's grouping: an hour's like jobs of under an hour become one.
    Grouped,
    /// Random jobs with the log's statistics for each hour of the day.
    Hourly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DashboardPanel {
    Price,
    Nodes,
    Jobs,
    Terms,
    Reward,
}

impl Default for Settings {
    fn default() -> Self {
        use DashboardPanel::{Jobs, Nodes, Price, Reward, Terms};
        Self {
            nodes: None,
            cores_per_node: None,
            idle_watts: 150.0,
            full_watts: 450.0,
            queue_slots: 2500,
            backlog_cap: 50_000,
            max_age: 336,
            order: Order::Slots,
            actions: Actions::Share,
            shares: vec![0.0, 0.25, 0.5, 1.0],
            cheapest_hours: Rule::default(),
            episode_hours: None,
            eval_months: None,
            carry_over: false,
            prices: None,
            price_column: None,
            price_zone: None,
            price_unit: None,
            time_zone: None,
            fill_gaps: false,
            builtin_prices: BuiltinPrices::Year,
            price_start: None,
            jobs: None,
            replay: None,
            keep_unstarted: false,
            skip_oversized: false,
            jobs_shift_hours: 0,
            arrival_scale: 1.0,
            generator: None,
            job_count: Quantity::new(20.0, 0, 1500),
            job_hours: Quantity::new(4.0, 1, 170),
            job_nodes: Quantity::new(2.0, 1, 16),
            job_cores: Quantity::new(48.0, 1, 96),
            durations: None,
            small_bursts: Burst::SMALL,
            heavy_bursts: Burst::HEAVY,
            dashboard_hours: 336,
            dashboard: vec![Price, Nodes, Jobs, Terms, Reward],
        }
    }
}

impl Settings {
    pub fn nodes(&self) -> u32 {
        self.nodes.unwrap_or(335)
    }

    pub fn cores_per_node(&self) -> u32 {
        self.cores_per_node.unwrap_or(96)
    }

    pub fn cores(&self) -> u64 {
        u64::from(self.nodes()) * u64::from(self.cores_per_node())
    }

    pub fn quantities(&self) -> [(&'static str, Quantity); 4] {
        [
            ("job_count", self.job_count),
            ("job_hours", self.job_hours),
            ("job_nodes", self.job_nodes),
            ("job_cores", self.job_cores),
        ]
    }

    pub fn price_source(&self) -> Result<Source<'_>> {
        Ok(Source {
            quantity: prices::Quantity::Price,
            path: self.prices.as_deref(),
            builtin: self.builtin_prices,
            column: self.price_column.as_deref(),
            zone: self.price_zone.as_deref(),
            unit: self.price_unit.as_deref(),
            site: clocks::site_zone(self.time_zone.as_deref())?,
            fill_gaps: self.fill_gaps,
        })
    }

    /// Whether every episode starts at the log's first hour, whatever the clock of the prices shows.
    pub fn starts_with_the_log(&self) -> bool {
        self.price_start.is_some() && self.replay != Some(Replay::Hourly)
    }

    pub fn training_hours(&self) -> usize {
        self.episode_hours.map_or(2 * WEEK, |hours| hours as usize)
    }

    pub fn validate(&self) -> Result<()> {
        require!(
            self.idle_watts <= self.full_watts,
            "`env.idle_watts` must be at most `env.full_watts`"
        );
        self.require_effects()?;
        require!(
            self.eval_months.is_none() || self.episode_hours.is_none(),
            "set `env.eval_months` or `env.episode_hours`, not both"
        );
        self.job_count.validate("job_count", 0, MAX_JOBS_PER_HOUR)?;
        self.job_hours.validate("job_hours", 1, MAX_JOB_HOURS)?;
        self.job_nodes.validate("job_nodes", 1, MAX_NODES)?;
        self.job_cores.validate("job_cores", 1, MAX_CORES)?;
        self.small_bursts.validate("small_bursts")?;
        self.heavy_bursts.validate("heavy_bursts")
    }

    /// Refuses a setting that the others leave without effect.
    fn require_effects(&self) -> Result<()> {
        let (default, has_log) = (Self::default(), self.jobs.is_some());
        for (key, is_set) in [
            ("replay", self.replay.is_some()),
            ("keep_unstarted", self.keep_unstarted),
            ("skip_oversized", self.skip_oversized),
            ("jobs_shift_hours", self.jobs_shift_hours != 0),
        ] {
            require!(!is_set || has_log, "`env.{key}` needs `env.jobs`");
        }
        // A limit on the nodes is checked against the log itself.
        let mut job_nodes = self.job_nodes;
        job_nodes.max = default.job_nodes.max;
        for (key, is_set) in [
            ("generator", self.generator.is_some()),
            ("durations", self.durations.is_some()),
            ("small_bursts", self.small_bursts.happens()),
            ("heavy_bursts", self.heavy_bursts.happens()),
            ("job_count", self.job_count != default.job_count),
            ("job_hours", self.job_hours != default.job_hours),
            ("job_nodes", job_nodes != default.job_nodes),
            ("job_cores", self.job_cores != default.job_cores),
        ] {
            require!(
                !is_set || !has_log,
                "`env.{key}` is for synthetic jobs, but `env.jobs` gives a log; leave out one of \
                 them, or the preset that sets it"
            );
        }
        require!(
            self.time_zone.is_none() || has_log || self.prices.is_some(),
            "`env.time_zone` needs `env.prices` or `env.jobs`"
        );
        require!(
            self.actions == Actions::Share || self.shares == default.shares,
            "`env.shares` needs `env.actions=share`"
        );
        Ok(())
    }

    /// Refuses a setting that this log leaves without effect, or that would cut its jobs.
    pub fn validate_for_log(&self, log: &JobLog) -> Result<()> {
        require!(
            self.jobs_shift_hours == 0
                || !(self.starts_with_the_log() || log.clock == Clock::Script),
            "`env.jobs_shift_hours` has no effect where episodes start at the log's first hour, as \
             with `env.price_start` or a file of `hour,duration,nodes,cores`"
        );
        let (limit, default) = (self.job_nodes.max, Self::default().job_nodes.max);
        require!(
            limit == default || log.jobs.iter().all(|job| job.nodes <= limit),
            "{} has jobs wider than `env.job_nodes.max`, and logged jobs are never cut; unset it",
            log.name
        );
        Ok(())
    }

    /// The energy of an hour with so many nodes on and so many cores busy.
    pub fn energy_mwh(&self, on_nodes: f64, busy_cores: f64) -> f64 {
        let busy_nodes = busy_cores / f64::from(self.cores_per_node());
        (self.idle_watts * on_nodes + (self.full_watts - self.idle_watts) * busy_nodes) * 1e-6
    }

    /// The least energy in which so many core-hours can be done: on full nodes.
    pub fn work_mwh(&self, core_hours: f64) -> f64 {
        self.energy_mwh(core_hours / f64::from(self.cores_per_node()), core_hours)
    }
}
