//! A scenario: all that differs between episodes, apart from the noise of each tick.

use rand::seq::IndexedRandom;
use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Result, Split, require};
use serde::{Deserialize, Serialize};

use crate::datacenter::GPUS_PER_SERVER;
use crate::settings::{Overlay, Ramp, Range, ScenarioSettings, Spread};
use crate::shape::{DrawnShape, HOUR, uniform};
use crate::system::{System, level_of};
use crate::timeline::Timeline;

/// The part of the hour in which random ramps happen.
const RAMP_SPAN: Range = [500.0, 3000.0];
/// Random ramps end at least this long before a training job starts.
const CALM_BEFORE_OVERLAY: f64 = 800.0;

/// Every draw, resolved, so that a stored scenario plays the same whatever the settings become.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scenario {
    pub seed: u64,
    pub pv: Variation,
    pub load: Variation,
    pub overlay: Overlay,
    pub site_seeds: Vec<u64>,
    /// For each model of each site.
    pub initial_batches: Vec<u32>,
    /// Likewise.
    pub ramps: Vec<Vec<Ramp>>,
    /// The second of the system's [`Timeline`] at which it begins.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub profile_start: u32,
    /// For each battery, in place of its `initial_charge`; or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub initial_charges: Vec<f64>,
}

fn is_zero(second: &u32) -> bool {
    *second == 0
}

/// How a scenario changes all PV, or all extra loads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Variation {
    pub scale: f64,
    pub shift: f64,
    pub warp: f64,
    /// One for each plant, in place of its built-in shape; or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shapes: Vec<DrawnShape>,
}

impl Default for Variation {
    fn default() -> Self {
        Self { scale: 1.0, shift: 0.0, warp: 1.0, shapes: Vec::new() }
    }
}

impl Variation {
    fn draw(stream: &mut Stream, ranges: [Range; 3]) -> Self {
        let [scale, shift, warp] = ranges.map(|range| uniform(stream, range));
        Self { scale, shift, warp, shapes: Vec::new() }
    }
}

impl Scenario {
    /// The scenario of this seed. Each part has its own stream, so that turning one off leaves the
    /// others as they were.
    pub fn draw(system: &System, rules: &ScenarioSettings, split: Split, seed: u64) -> Self {
        let stream = |purpose| random::stream(seed, purpose, 0);
        let mut scenario = Self::configured(system, seed);
        if let Some(timeline) = &system.timeline {
            scenario.profile_start = timeline.draw_start(&mut stream("profile start"), split);
        }
        if !rules.random {
            return scenario;
        }
        let stretch = f64::from(system.settings.episode_seconds) / HOUR;
        if rules.overlay.random && scenario.overlay.gpus > 0 {
            scenario.overlay =
                draw_overlay(&mut stream("overlay"), rules, scenario.overlay, stretch);
        }
        if rules.ramps.random {
            scenario.draw_ramps(&mut stream("ramps"), system, rules, stretch);
        }

        let scales = &mut stream("scales");
        scenario.pv = Variation::draw(scales, [rules.pv_scale, rules.pv_shift, rules.pv_warp]);
        scenario.load =
            Variation::draw(scales, [rules.load_scale, rules.load_shift, rules.load_warp]);
        if rules.random_shapes {
            let shapes = &mut stream("shapes");
            scenario.load.shapes = vec![DrawnShape::load(shapes); system.loads.len()];
            scenario.pv.shapes = system.pv.iter().map(|_| DrawnShape::pv(shapes)).collect();
        }

        let batches = &mut stream("batches");
        for (batch, model) in scenario.initial_batches.iter_mut().zip(&system.models) {
            let drawn = system.initial_levels.choose(batches).filter(|_| !model.starts_fixed);
            *batch = drawn.map_or(*batch, |&level| system.settings.batch_levels[level]);
        }
        scenario
    }

    fn configured(system: &System, seed: u64) -> Self {
        let System { settings, models, .. } = system;
        Self {
            seed,
            overlay: settings.overlay,
            site_seeds: settings.sites.iter().map(|site| site.seed).collect(),
            initial_batches: models
                .iter()
                .map(|m| settings.batch_levels[m.initial_level])
                .collect(),
            ramps: models.iter().map(|model| model.ramps.clone()).collect(),
            ..Self::default()
        }
    }

    fn draw_ramps(
        &mut self,
        stream: &mut Stream,
        system: &System,
        rules: &ScenarioSettings,
        stretch: f64,
    ) {
        let ramp = |replicas: u32, target: f64, [start, end]: Range| Ramp {
            target: (target as u32).max(replicas.min(1)),
            start: start * stretch,
            end: end * stretch,
        };
        self.site_seeds.fill_with(|| stream.random_range(0..10_000));
        self.ramps.iter_mut().for_each(Vec::clear);
        if rules.profile == Spread::Narrow {
            let start = uniform(stream, RAMP_SPAN);
            let time = [start, start + uniform(stream, rules.ramps.duration)];
            let factor = uniform(stream, [0.15, 0.3]);
            for (ramps, model) in self.ramps.iter_mut().zip(&system.models) {
                ramps.push(ramp(
                    model.replicas,
                    (factor * f64::from(model.replicas)).floor(),
                    time,
                ));
            }
            return;
        }

        let spans = ramp_spans(&self.overlay, stretch);
        for (at, site) in system.sites.iter().enumerate() {
            let models = &system.models[site.models.clone()];
            let training_gpus = if at == 0 { self.overlay.gpus } else { 0 };
            let room = (site.servers * GPUS_PER_SERVER).saturating_sub(training_gpus);
            let in_use =
                models.iter().map(|m| f64::from(m.replicas) * f64::from(m.gpus_per_replica));
            let [least_up, most_up] = rules.ramps.up_factor;
            let up = [least_up, most_up.min(f64::from(room) / in_use.sum::<f64>())];
            let count = rules.ramps.counts.choose(stream).copied().unwrap_or(0);
            for time in draw_ramp_times(stream, &spans, count, rules.ramps.duration) {
                let goes_up = stream.random_bool(rules.ramps.up_probability) && up[0] < up[1];
                let factor = uniform(stream, if goes_up { up } else { rules.ramps.down_factor });
                for (ramps, model) in self.ramps[site.models.clone()].iter_mut().zip(models) {
                    let target = (factor * f64::from(model.replicas)).round_ties_even();
                    ramps.push(ramp(model.replicas, target, time));
                }
            }
        }
    }

    /// Checks that a stored scenario can be played on `system`.
    pub fn check(&self, system: &System) -> Result<()> {
        let models = system.models.len();
        require!(
            self.site_seeds.len() == system.sites.len()
                && self.initial_batches.len() == models
                && self.ramps.len() == models,
            "scenario {} is for other sites or models",
            self.seed
        );
        require!(
            self.profile_start <= system.timeline.as_ref().map_or(0, Timeline::last_start),
            "scenario {} starts {} s into the profiles, which are not that long",
            self.seed,
            self.profile_start
        );
        self.initial_batches.iter().try_for_each(|&b| level_of(&system.settings, b).map(drop))
    }
}

fn draw_overlay(
    stream: &mut Stream,
    rules: &ScenarioSettings,
    full: Overlay,
    stretch: f64,
) -> Overlay {
    if !stream.random_bool(rules.overlay.probability) {
        return Overlay { gpus: 0, ..full };
    }
    let duration = uniform(stream, rules.overlay.duration);
    let start = match rules.profile {
        Spread::Broad => uniform(stream, [0.0, HOUR - duration]),
        Spread::Narrow => uniform(stream, [500.0, 1500.0]),
    };
    Overlay {
        gpus: (f64::from(full.gpus) * uniform(stream, rules.overlay.gpu_share)) as u32,
        peak_watts: full.peak_watts * uniform(stream, rules.overlay.intensity),
        start: start * stretch,
        end: (start + duration) * stretch,
    }
}

/// The parts of the hour that are open to ramps: well before the training job, and after it.
fn ramp_spans(overlay: &Overlay, stretch: f64) -> Vec<Range> {
    let [first, last] = RAMP_SPAN;
    let before = [first, (overlay.start / stretch - CALM_BEFORE_OVERLAY).min(last)];
    let after = [(overlay.end / stretch).max(first), last];
    let spans: Vec<Range> = [before, after].into_iter().filter(|span| span[0] < span[1]).collect();
    if overlay.gpus == 0 || spans.is_empty() { vec![RAMP_SPAN] } else { spans }
}

/// Shares `count` ramps among the spans by width, and gives each its own band of a span.
fn draw_ramp_times(
    stream: &mut Stream,
    spans: &[Range],
    count: u32,
    duration: Range,
) -> Vec<Range> {
    let width = |span: &Range| span[1] - span[0];
    let total: f64 = spans.iter().map(width).sum();
    let mut counts: Vec<u32> =
        spans.iter().map(|s| (f64::from(count) * width(s) / total) as u32).collect();
    let widest = (0..spans.len()).max_by(|&a, &b| width(&spans[a]).total_cmp(&width(&spans[b])));
    counts[widest.unwrap_or(0)] += count - counts.iter().sum::<u32>();

    let mut times = Vec::new();
    for (span, count) in spans.iter().zip(counts) {
        let band = width(span) / f64::from(count);
        for from in
            (0..count).filter(|_| band >= duration[0]).map(|n| span[0] + f64::from(n) * band)
        {
            let length = uniform(stream, [duration[0], duration[1].min(band)]);
            let start = uniform(stream, [from, from + band - length]);
            times.push([start, start + length]);
        }
    }
    times
}
