//! The `[env]` table. The built-in systems are such tables too: see `systems/`.

mod control;
mod devices;
mod equipment;
mod inert;
mod scenarios;

use std::collections::BTreeMap;

use rlgrid_core::{Error, FilePath, Result, require};
use rlgrid_feeder::BusName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use control::{ActionMode, DroopSettings, OfoSettings, SearchSettings};
pub(crate) use devices::{BatterySettings, Control, RuleOutput, ShiftingSettings};
pub(crate) use equipment::{
    Connection, MAX_GPUS, Overlay, ProfileKind, ProfileSettings, Ramp, SiteSettings, TapChange,
    Zone,
};
pub(crate) use scenarios::{Range, ScenarioSettings, Spread, TrainingSettings};

pub(crate) const MAX_KW: f64 = 1e9;
const MAX_SECONDS: u32 = 86_400;
const MAX_MODELS: usize = 256;
const MAX_PROFILES: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GridSettings {
    /// The feeder's OpenDSS master file. It takes the place of `builtin_feeder`.
    pub feeder: Option<FilePath>,
    /// A feeder that needs no file: `ieee13`, `ieee34` or `ieee123`.
    pub builtin_feeder: Option<String>,
    /// The source's voltage in pu, in place of the feeder's own.
    #[schemars(range(min = 0.5, max = 1.5))]
    pub source_pu: Option<f64>,
    /// Let the feeder's regulator and capacitor controls settle once, at typical power, before
    /// `taps` apply. If unset they do, unless the feeder's file turns them off.
    pub settle_controls: Option<bool>,
    /// Let those controls also act during an episode, each after its own delay.
    pub timed_controls: bool,
    /// Tap steps by transformer; step n is the ratio 1 + 0.00625 n on winding 2.
    pub taps: BTreeMap<String, i32>,
    /// Tap changes during an episode, as `{ at = SECOND, taps = { NAME = STEP } }`.
    #[schemars(length(max = 100))]
    pub tap_schedule: Vec<TapChange>,
    /// The band in which to hold every monitored node, in pu.
    #[schemars(inner(range(min = 0, max = 2)))]
    pub voltage_limits: Range,
    /// Monitor only these buses, by name or by a pattern such as `"m1*"`; if empty, all.
    pub monitored_buses: Vec<BusName>,
    /// Monitor only buses at these base voltages, in kV line to line; if empty, at any.
    pub monitored_kv: Vec<f64>,
    /// Buses that are not monitored, by name or by pattern.
    pub excluded_buses: Vec<BusName>,
    /// Disjoint groups of buses, as `{ name, buses }`. A site belongs to the zone of its bus.
    pub zones: Vec<Zone>,
    /// The datacenters, as `{ bus, models = [{ model, replicas }] }`.
    pub sites: Vec<SiteSettings>,
    /// Solar plants, as `{ bus, peak_kw }` or `{ bus, csv }`.
    pub pv: Vec<ProfileSettings>,
    /// Loads besides the feeder's own, given like `pv`.
    pub loads: Vec<ProfileSettings>,
    /// Start every episode this many seconds into the `csv` profiles that are longer than one. If
    /// unset, each episode draws its start.
    pub profile_start: Option<u32>,
    /// Batteries, as `{ bus }` or `{ bus, kw, kwh }`.
    #[schemars(length(max = 256))]
    pub batteries: Vec<BatterySettings>,
    pub shifting: ShiftingSettings,
    pub overlay: Overlay,
    /// A CSV of seconds and one GPU's watts, which the training job repeats in place of the
    /// built-in trace. Its greatest value is scaled to `overlay.peak_watts`.
    pub overlay_trace: Option<FilePath>,
    /// A CSV of power and latency by model and batch, which adds to the built-in models.
    pub gpu_curves: Option<FilePath>,
    /// The batch sizes to choose from, ascending.
    #[schemars(length(min = 2, max = 64), inner(range(min = 1)))]
    pub batch_levels: Vec<u32>,
    /// The length of an episode; a tick is one second.
    #[schemars(range(min = 2, max = MAX_SECONDS))]
    pub episode_seconds: u32,
    /// How an action moves the batch sizes.
    pub actions: ActionMode,
    /// Train a policy for each site in turn, and evaluate them together.
    pub per_site: bool,
    /// Control this site alone; the others keep their initial batches.
    pub site: Option<String>,
    pub scenarios: ScenarioSettings,
    pub training: TrainingSettings,
    /// A library from `rlg scenarios` to train on, in place of fresh random scenarios.
    pub library: Option<FilePath>,
    /// A library to validate on.
    pub validation_library: Option<FilePath>,
    /// A library to test on.
    pub test_library: Option<FilePath>,
    pub droop: DroopSettings,
    pub ofo: OfoSettings,
    pub ofo_tuned: OfoSettings,
    pub search: SearchSettings,
    /// The power flow stops when no voltage moves by more than this, in pu.
    #[schemars(range(min = 1e-10, max = 1e-3))]
    pub tolerance_pu: f64,
}

impl Default for GridSettings {
    fn default() -> Self {
        Self {
            feeder: None,
            builtin_feeder: None,
            source_pu: None,
            settle_controls: None,
            timed_controls: false,
            taps: BTreeMap::new(),
            tap_schedule: Vec::new(),
            voltage_limits: [0.95, 1.05],
            monitored_buses: Vec::new(),
            monitored_kv: Vec::new(),
            excluded_buses: Vec::new(),
            zones: Vec::new(),
            sites: Vec::new(),
            pv: Vec::new(),
            loads: Vec::new(),
            profile_start: None,
            batteries: Vec::new(),
            shifting: ShiftingSettings::default(),
            overlay: Overlay::default(),
            overlay_trace: None,
            gpu_curves: None,
            batch_levels: vec![8, 16, 32, 64, 128, 256, 512],
            episode_seconds: 3600,
            actions: ActionMode::Delta,
            per_site: false,
            site: None,
            scenarios: ScenarioSettings::default(),
            training: TrainingSettings::default(),
            library: None,
            validation_library: None,
            test_library: None,
            droop: DroopSettings::default(),
            ofo: OfoSettings::default(),
            ofo_tuned: OfoSettings::tuned(),
            search: SearchSettings::default(),
            tolerance_pu: 1e-5,
        }
    }
}

impl GridSettings {
    /// Whether the policy has more to decide than batch sizes.
    pub fn policy_drives_devices(&self) -> bool {
        let mut controls = self.batteries.iter().map(|battery| battery.control);
        self.shifting.control == Control::Policy || controls.any(|c| c == Control::Policy)
    }

    /// Checks what the fields' own ranges cannot, and what needs neither feeder nor GPU curves.
    pub fn validate(&self) -> Result<()> {
        ordered("env.voltage_limits", self.voltage_limits)?;
        require!(self.batch_levels.is_sorted_by(|a, b| a < b), "`env.batch_levels` must ascend");
        require!(
            !self.sites.is_empty(),
            "`env.sites` is empty; `rlg describe grid-ieee34` shows how to place a datacenter"
        );
        let models = self.sites.iter().map(|site| site.models.len()).sum();
        at_most("models in `env.sites`", models, MAX_MODELS)?;
        at_most(
            "entries in `env.pv` and `env.loads`",
            self.pv.len() + self.loads.len(),
            MAX_PROFILES,
        )?;
        require!(
            self.tap_schedule.is_sorted_by(|a, b| a.at < b.at),
            "`env.tap_schedule` must be in order of `at`, with one entry for each time"
        );
        distinct("env.sites", self.sites.iter().map(SiteSettings::name))?;
        distinct("env.zones", self.zones.iter().map(|zone| zone.name.as_str()))?;
        for (at, site) in self.sites.iter().enumerate() {
            site.validate(&format!("env.sites[{at}]"))?;
        }
        for (key, list) in [("pv", &self.pv), ("loads", &self.loads)] {
            for (at, profile) in list.iter().enumerate() {
                profile.validate(&format!("env.{key}[{at}]"))?;
            }
        }
        for (at, battery) in self.batteries.iter().enumerate() {
            battery.validate(&format!("env.batteries[{at}]"))?;
        }
        require!(
            !self.timed_controls || self.tap_schedule.is_empty(),
            "`env.timed_controls` and `env.tap_schedule` exclude each other"
        );
        require!(
            self.shifting.control != Control::Policy || !(self.per_site || self.site.is_some()),
            "a shift changes two sites, so one site's policy cannot order it; set \
             `env.shifting.control` to `rule`"
        );
        if let Some(site) = &self.site {
            require!(!self.per_site, "`env.site` and `env.per_site` exclude each other");
            let names = || self.sites.iter().map(SiteSettings::name);
            if !names().any(|name| name == site) {
                return Err(Error::unknown("site", site, names()).context("`env.site`"));
            }
        }
        require!(self.overlay.start <= self.overlay.end, "`env.overlay.end` is before its `start`");
        self.scenarios.validate()?;
        inert::refuse(self)
    }
}

/// Refuses a setting outside `low..=high`, or NaN.
pub(crate) fn within<T>(key: &str, value: T, low: T, high: T) -> Result<()>
where
    T: PartialOrd + std::fmt::Debug,
{
    require!(
        low <= value && value <= high,
        "`{key}` is {value:?}, but must be from {low:?} to {high:?}"
    );
    Ok(())
}

fn ordered(key: &str, range: Range) -> Result<()> {
    require!(range[0] <= range[1], "`{key}` is {range:?}, but must be [least, greatest]");
    Ok(())
}

fn at_most(what: &str, count: usize, most: usize) -> Result<()> {
    require!(count <= most, "there are {count} {what}; the limit is {most}");
    Ok(())
}

fn distinct<'a>(key: &str, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for name in names {
        require!(!name.is_empty(), "`{key}` holds an empty name");
        require!(seen.insert(name), "`{key}` holds the name `{name}` twice");
    }
    Ok(())
}
