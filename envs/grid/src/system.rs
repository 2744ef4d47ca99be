//! All that the settings load, which never changes and which every copy of the env shares.

use std::ops::Range;
use std::path::PathBuf;

use rlgrid_core::{Error, Result, require};
use rlgrid_feeder::{LoadId, TimedControls};

use crate::battery::Battery;
use crate::curves::{self, Curves, Fits, Point};
use crate::datacenter::{GPUS_PER_SERVER, replicas_at};
use crate::monitoring::{self, Monitored};
use crate::network::{self, Attachment, Stage};
use crate::overlay::Trace;
use crate::profile::{self, Profile};
use crate::settings::{
    Connection, Control, GridSettings, MAX_GPUS, ProfileSettings, Ramp, SiteSettings,
};
use crate::shape;
use crate::shifting::{self, Route};
use crate::timeline::Timeline;

const USUAL_INITIAL_BATCH: u32 = 128;

pub(crate) struct System {
    pub settings: GridSettings,
    pub stages: Vec<Stage>,
    /// The feeder's own controls, if they act during an episode.
    pub controls: Option<TimedControls>,
    pub monitored: Vec<Monitored>,
    /// The nodes whose voltages each tick needs: the monitored ones, and then the local ones that
    /// the rules read.
    pub watched: Vec<usize>,
    pub sites: Vec<Site>,
    /// The models of all sites, in order.
    pub models: Vec<Model>,
    /// The models that actions and baselines move.
    pub controlled: Range<usize>,
    pub pv: Vec<Plant>,
    pub loads: Vec<Plant>,
    pub batteries: Vec<Battery>,
    /// The user's own power trace for the training job.
    pub trace: Option<Trace>,
    /// The time that the measured profiles span, if it is longer than an episode.
    pub timeline: Option<Timeline>,
    pub log2_batches: Vec<f64>,
    /// The levels that a random scenario's models may start at.
    pub initial_levels: Vec<usize>,
    /// Whether the feeder's own controls chose a tap or a capacitor's steps.
    pub settled: bool,
    /// The feeder's files.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

pub(crate) struct Site {
    pub name: String,
    pub base_kw: f64,
    /// Over all its phases, with its models at their initial replicas and batches.
    pub typical_kw: f64,
    pub servers: u32,
    /// Further servers, for the replicas that it takes from other sites.
    pub spare_servers: u32,
    /// The ways in which it can shift replicas; none if load shifting is off.
    pub routes: Vec<Route>,
    /// The phases of its bus among the local voltages, if load shifting is on.
    pub sensed: Range<usize>,
    /// An index into `env.zones`.
    pub zone: Option<usize>,
    pub branches: Vec<LoadId>,
    /// Its part of [`System::models`].
    pub models: Range<usize>,
}

/// One model at one site.
pub(crate) struct Model {
    pub name: String,
    pub site: usize,
    pub gpus_per_replica: u32,
    pub replicas: u32,
    pub ramps: Vec<Ramp>,
    pub deadline: f64,
    pub initial_level: usize,
    /// Whether the settings gave that level, so that no scenario draws another.
    pub starts_fixed: bool,
    pub fits: Fits,
    /// The measurements at each batch level.
    pub points: Vec<Point>,
    /// Tokens per second from one replica at each level.
    pub throughputs: Vec<f64>,
    /// Fitted throughput at each level, as a share of that at the highest.
    pub throughput_shares: Vec<f64>,
}

impl Model {
    pub fn servers_for(&self, replicas: u32) -> u64 {
        (u64::from(replicas) * u64::from(self.gpus_per_replica)).div_ceil(GPUS_PER_SERVER.into())
    }

    /// Tokens per second from its initial replicas at the highest level.
    pub fn max_throughput(&self) -> f64 {
        self.points[self.points.len() - 1].throughput() * f64::from(self.replicas)
    }

    /// Fitted tokens per second from one replica at the highest level.
    pub fn top_throughput(&self) -> f64 {
        self.fits.throughput.at(f64::from(self.points[self.points.len() - 1].batch).log2())
    }
}

/// A solar plant or an extra load.
pub(crate) struct Plant {
    pub profile: Profile,
    pub branches: Vec<LoadId>,
}

impl System {
    pub fn new(settings: GridSettings) -> Result<Self> {
        let mut circuit = network::read_feeder(&settings)?;
        settings.validate()?;
        let zones = monitoring::zones_by_bus(&circuit, &settings)?;
        let catalog = curves::catalog(settings.gpu_curves.as_deref(), &settings.sites)
            .map_err(|error| error.context("`env.gpu_curves`"))?;

        let (mut sites, mut models) = (Vec::new(), Vec::new());
        for (at, site) in settings.sites.iter().enumerate() {
            let in_site = |e: Error| e.context(format!("`env.sites[{at}]` (`{}`)", site.name()));
            let served = served_models(&settings, at, &catalog).map_err(in_site)?;
            let attachment = site_attachment(site, &served);
            let branches = attachment.connect(&mut circuit).map_err(in_site)?;
            sites.push(Site {
                name: site.name().to_owned(),
                base_kw: site.base_kw,
                typical_kw: attachment.typical_kw * branches.len() as f64,
                servers: servers(site, &served, settings.episode_seconds).map_err(in_site)?,
                spare_servers: 0,
                routes: Vec::new(),
                sensed: 0..0,
                zone: zones.get(&site.bus.0.to_lowercase()).copied(),
                branches,
                models: models.len()..models.len() + served.len(),
            });
            models.extend(served);
        }

        let gpus: u64 = sites.iter().map(|site| u64::from(site.servers * GPUS_PER_SERVER)).sum();
        require!(
            gpus <= MAX_GPUS.into(),
            "there are {gpus} GPUs in `env.sites`; the limit is {MAX_GPUS}"
        );

        let (seconds, mut rows_left) = (settings.episode_seconds, profile::MAX_ROWS);
        let mut read = |key, list, shape| Profile::list(key, list, shape, seconds, &mut rows_left);
        let mut pv = read("env.pv", &settings.pv, shape::builtin_pv as _)?;
        let mut loads = read("env.loads", &settings.loads, shape::builtin_load as _)?;
        let measured = pv.iter_mut().chain(&mut loads).filter_map(Profile::measured);
        let timeline = Timeline::align(measured, &settings)?;

        let mut plants =
            |key: &str, list: &[ProfileSettings], profiles, sign: f64, power_factor| {
                let connect = |(at, profile): (usize, Profile)| {
                    let typical_kw = sign * profile.typical_kw();
                    let branches = Attachment::of_profile(&list[at], power_factor, typical_kw)
                        .connect(&mut circuit)
                        .map_err(|error| error.context(format!("`{key}[{at}]`")))?;
                    Ok(Plant { profile, branches })
                };
                Vec::into_iter(profiles).enumerate().map(connect).collect::<Result<Vec<_>>>()
            };
        let pv = plants("env.pv", &settings.pv, pv, -1.0, 0.999_999)?;
        let loads = plants("env.loads", &settings.loads, loads, 1.0, 0.96)?;

        let mut local = Vec::new();
        let connect = |at: usize| {
            Battery::connect(&settings, at, &sites, &mut circuit, &mut local)
                .map_err(|error| error.context(format!("`env.batteries[{at}]`")))
        };
        let batteries = (0..settings.batteries.len()).map(connect).collect::<Result<_>>()?;
        if settings.shifting.control != Control::Off {
            for (at, site) in sites.iter_mut().enumerate() {
                site.spare_servers = spare_servers(site.servers, settings.shifting.spare_share);
                site.routes = shifting::routes(&models, at);
                site.sensed = network::watch(&circuit, &settings.sites[at].bus, &mut local)?;
            }
            require!(
                sites.iter().any(|site| !site.routes.is_empty()),
                "`env.shifting.control` would do nothing, since no two of `env.sites` serve the same \
                 model; `--preset shifting` gives `grid-ieee34` two that do"
            );
        }
        let trace = settings.overlay_trace.as_deref().map(|file| Trace::read(file, &mut rows_left));
        let trace = trace.transpose().map_err(|error| error.context("`env.overlay_trace`"))?;

        let settled = network::settle_controls(&mut circuit, &settings)?;
        let files = circuit.files().to_vec();
        let warnings = circuit.warnings().iter().map(ToString::to_string).collect();
        let draws = settings.scenarios.random && models.iter().any(|model| !model.starts_fixed);
        let drawn = settings.scenarios.initial_batches.iter().filter(|_| draws);
        let initial_levels = drawn.map(|&batch| level_of(&settings, batch)).collect::<Result<_>>();
        let own_site = sites.iter().find(|site| Some(&site.name) == settings.site.as_ref());
        let monitored = monitoring::monitored(&circuit, &settings, &zones)?;
        let watched: Vec<usize> = monitored.iter().map(|at| at.node).chain(local).collect();
        Ok(Self {
            stages: network::tap_stages(&mut circuit, &settings, &watched)?,
            controls: network::timed_controls(&circuit, &settings)?,
            monitored,
            watched,
            controlled: own_site.map_or(0..models.len(), |site| site.models.clone()),
            log2_batches: settings.batch_levels.iter().map(|&b| f64::from(b).log2()).collect(),
            initial_levels: initial_levels
                .map_err(|e| e.context("`env.scenarios.initial_batches`"))?,
            sites,
            models,
            pv,
            loads,
            batteries,
            trace,
            timeline,
            settled,
            files,
            warnings,
            settings,
        })
    }

    /// Whether a tick depends on more than its own second and batch levels.
    pub fn has_memory(&self) -> bool {
        let shifts = self.settings.shifting.control != Control::Off;
        shifts || self.controls.is_some() || !self.batteries.is_empty()
    }

    pub fn top_level(&self) -> usize {
        self.log2_batches.len() - 1
    }

    /// The voltage limits, each moved inwards by `margin` as far as the middle.
    pub fn band_within(&self, margin: f64) -> [f64; 2] {
        let [low, high] = self.settings.voltage_limits;
        let middle = low.midpoint(high);
        [middle.min(low + margin), middle.max(high - margin)]
    }

    /// Each model's name, with its site's in front if another site serves it too.
    pub fn model_labels(&self) -> Vec<String> {
        let label = |model: &Model| {
            if self.models.iter().filter(|other| other.name == model.name).count() > 1 {
                format!("{}/{}", self.sites[model.site].name, model.name)
            } else {
                model.name.clone()
            }
        };
        self.models.iter().map(label).collect()
    }
}

pub(crate) fn level_of(settings: &GridSettings, batch: u32) -> Result<usize> {
    let level = settings.batch_levels.iter().position(|&level| level == batch);
    level.ok_or_else(|| Error::input(format!("batch {batch} is not in `env.batch_levels`")))
}

fn served_models(settings: &GridSettings, site: usize, catalog: &[Curves]) -> Result<Vec<Model>> {
    let levels = &settings.batch_levels;
    let usual = levels.iter().copied().min_by_key(|batch| batch.abs_diff(USUAL_INITIAL_BATCH));
    let mut models = Vec::new();
    for served in &settings.sites[site].models {
        let name = &served.model;
        let unknown = || Error::unknown("model", name, catalog.iter().map(|curves| &curves.name));
        let curves = catalog.iter().find(|curves| curves.name == *name).ok_or_else(unknown)?;
        let point = |&batch: &u32| {
            let point = curves.points.iter().find(|point| point.batch == batch).copied();
            point.ok_or_else(|| {
                Error::input(format!(
                    "the curves of `{name}` lack batch {batch} of `env.batch_levels`"
                ))
            })
        };
        let points = levels.iter().map(point).collect::<Result<Vec<_>>>()?;
        let fitted = |batch: u32| curves.fits.throughput.at(f64::from(batch).log2());
        let top = fitted(levels[levels.len() - 1]);
        require!(
            top > 0.0,
            "the fitted throughput of `{name}` is not positive at the largest batch"
        );
        let no_deadline = || Error::input(format!("model `{name}` needs `deadline_seconds`"));
        models.push(Model {
            name: name.clone(),
            site,
            gpus_per_replica: curves.gpus_per_replica,
            replicas: served.replicas,
            ramps: served.ramps.clone(),
            deadline: served
                .deadline_seconds
                .or(curves.deadline_seconds)
                .ok_or_else(no_deadline)?,
            initial_level: served
                .initial_batch
                .or(usual)
                .map_or(Ok(0), |b| level_of(settings, b))?,
            starts_fixed: served.initial_batch.is_some(),
            fits: curves.fits,
            throughputs: points.iter().map(Point::throughput).collect(),
            points,
            throughput_shares: levels.iter().map(|&batch| fitted(batch) / top).collect(),
        });
    }
    Ok(models)
}

/// How many servers a site has, given that its models must fit at every second.
fn servers(site: &SiteSettings, models: &[Model], seconds: u32) -> Result<u32> {
    let needed_at = |t: u32| -> u64 {
        models.iter().map(|m| m.servers_for(replicas_at(m.replicas, &m.ramps, t))).sum()
    };
    let seconds = if models.iter().all(|model| model.ramps.is_empty()) { 1 } else { seconds };
    let at_start = models.iter().map(|model| model.servers_for(model.replicas)).sum();
    let (needed, when) = (0..seconds).fold((at_start, 0), |most, t| match needed_at(t) {
        needed if needed > most.0 => (needed, t),
        _ => most,
    });
    let gpus = needed * u64::from(GPUS_PER_SERVER);
    require!(
        gpus <= site.max_gpus().into(),
        "its models need {gpus} GPUs in whole servers at second {when}, but it can hold {}",
        site.max_gpus()
    );
    Ok(site.gpus.map_or(needed as u32, |gpus| gpus / GPUS_PER_SERVER))
}

/// A share of some servers, rounded up, but not for the error in a product such as 0.3 × 150.
fn spare_servers(servers: u32, share: f64) -> u32 {
    (share * f64::from(servers) - 1e-6).ceil() as u32
}

fn site_attachment<'a>(site: &'a SiteSettings, models: &[Model]) -> Attachment<'a> {
    let watts = |m: &Model| {
        f64::from(m.replicas) * f64::from(m.gpus_per_replica) * m.points[m.initial_level].gpu_watts
    };
    let one_branch = site.connection == Connection::Delta && site.phases.len() == 2;
    let branches = if one_branch { 1.0 } else { site.phases.len() as f64 };
    Attachment {
        bus: &site.bus,
        phases: Some(&site.phases),
        connection: site.connection,
        power_factor: site.power_factor,
        constant_power_pu: [0.95, 1.05],
        typical_kw: site.base_kw + models.iter().map(watts).sum::<f64>() / 1000.0 / branches,
    }
}
