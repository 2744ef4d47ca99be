//! The four observation modes. Like a plugin's observer, they read nothing but signals.

use rlgrid_core::{
    Entry, Error, Observer, Registry, Result, Signal, Signals, Space, Tick, Wiring, require,
};
use rlgrid_feeder::{Violation, envelope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::Range;

pub(crate) const DEFAULT: &str = "full-voltage";
const MODEL_FEATURES: usize = 5;
/// A usual regulator has this many taps on each side.
const TAPS_EACH_WAY: f64 = 16.0;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    FullVoltage,
    PerBus,
    PerZone,
    SystemOnly,
}

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    for (name, description, mode) in [
        (DEFAULT, "Grid: every monitored voltage, a summary, and the models", Mode::FullVoltage),
        (
            "per-bus-summary",
            "Grid: each bus's voltage range, summaries, and the models",
            Mode::PerBus,
        ),
        ("per-zone-summary", "Grid: a summary of each zone, and the models", Mode::PerZone),
        (
            "system-summary-only",
            "Grid: one summary of the feeder, and the models",
            Mode::SystemOnly,
        ),
    ] {
        let build = move |settings, wiring: &mut Wiring| GridObserver::new(mode, settings, wiring);
        registry.add(Entry::observer(name, description, build))?;
    }
    Ok(())
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ObserverSettings {
    /// See only this site's models and power; by default those of every controlled site.
    site: Option<String>,
}

/// Positions in the voltage vector.
type Nodes = Vec<usize>;

struct GridObserver {
    voltage: Signal,
    batch_log2: Signal,
    batch_change: Signal,
    latency: Signal,
    replicas: Signal,
    site_kw: Signal,
    /// The summary of all nodes, which the env has worked out already.
    feeder_summary: [Signal; 3],
    /// Shown one by one.
    nodes: Nodes,
    /// Each shown as its least and greatest voltage.
    buses: Vec<Nodes>,
    /// Each shown as its worst undervoltage, worst overvoltage and share outside the band.
    summaries: Vec<Nodes>,
    sites: Vec<usize>,
    models: Vec<SeenModel>,
    devices: Vec<Scaled>,
    limits: Range,
    log2_range: Range,
}

struct SeenModel {
    at: usize,
    deadline: f64,
    initial_replicas: f64,
}

/// An element of a signal, shown as a share of `full`.
struct Scaled {
    signal: Signal,
    at: usize,
    full: f64,
}

/// The charge and output of the batteries whose site is seen, and where the feeder's controls are.
fn devices(wiring: &mut Wiring, is_seen: impl Fn(&String) -> bool) -> Result<Vec<Scaled>> {
    let mut shown = Vec::new();
    if let Ok(sites) = wiring.labels("battery_kw", "site") {
        let ratings = wiring.constant("battery_kva")?;
        for at in (0..sites.len()).filter(|&at| is_seen(&sites[at])) {
            let kva = ratings[at];
            for (name, full) in
                [("battery_charge", 1.0), ("battery_kw", kva), ("battery_kvar", kva)]
            {
                shown.push(Scaled { signal: wiring.signal(name)?, at, full });
            }
        }
    }
    if let Ok(signal) = wiring.signal("control_position") {
        shown.extend((0..signal.width()).map(|at| Scaled { signal, at, full: TAPS_EACH_WAY }));
    }
    Ok(shown)
}

impl GridObserver {
    fn new(mode: Mode, settings: ObserverSettings, wiring: &mut Wiring) -> Result<Self> {
        let (site_names, site_of) =
            (wiring.labels("site_kw", "name")?, wiring.labels("batch", "site")?);
        let controlled = wiring.constant("controlled")?;
        let seen = |&model: &usize| match &settings.site {
            Some(site) => site_of[model] == *site,
            None => controlled[model] > 0.0,
        };
        let models: Vec<usize> = (0..site_of.len()).filter(seen).collect();
        if let Some(site) = settings.site.as_ref().filter(|_| models.is_empty()) {
            return Err(Error::unknown("site", site, site_names).context("`obs.site`"));
        }
        let hosts = |&site: &usize| models.iter().any(|&model| site_of[model] == site_names[site]);
        let sites: Vec<usize> = (0..site_names.len()).filter(hosts).collect();

        let (zone_of, site_zones) =
            (wiring.labels("voltage_pu", "zone")?, wiring.labels("site_kw", "zone")?);
        let all = || (0..zone_of.len()).collect::<Nodes>();
        let mut zones = groups(zone_of);
        zones.sort_by_key(|nodes| &zone_of[nodes[0]]);
        let (mut nodes, mut buses) = (Vec::new(), Vec::new());
        let summaries = match mode {
            Mode::FullVoltage => {
                let local = sites.len() == 1 && site_names.len() > 1;
                let own =
                    zones.into_iter().find(|z| local && zone_of[z[0]] == site_zones[sites[0]]);
                nodes = own.unwrap_or_else(all);
                vec![nodes.clone()]
            }
            Mode::PerBus => {
                buses = groups(wiring.labels("voltage_pu", "bus")?);
                if zones.is_empty() { vec![all()] } else { zones }
            }
            Mode::PerZone => {
                require!(!zones.is_empty(), "it needs `env.zones`, and this system has none");
                zones
            }
            Mode::SystemOnly => vec![all()],
        };

        let (deadlines, initial) =
            (wiring.constant("deadline")?, wiring.constant("initial_replicas")?);
        let model = |at| SeenModel {
            at,
            deadline: deadlines[at],
            initial_replicas: f64::max(initial[at], 1.0),
        };
        let sees_all = sites.len() == site_names.len();
        let is_seen = |site: &String| sees_all || sites.iter().any(|&at| site_names[at] == *site);
        let devices = devices(wiring, is_seen)?;
        let ends = |name| wiring.constant(name).map(|values| envelope(values.iter().copied()));
        Ok(Self {
            limits: ends("voltage_limits")?,
            log2_range: ends("batch_levels")?.map(f64::log2),
            voltage: wiring.signal("voltage_pu")?,
            batch_log2: wiring.signal("batch_log2")?,
            batch_change: wiring.signal("batch_change")?,
            latency: wiring.signal("latency")?,
            replicas: wiring.signal("replicas")?,
            site_kw: wiring.signal("site_kw")?,
            feeder_summary: [
                wiring.signal("undervoltage")?,
                wiring.signal("overvoltage")?,
                wiring.signal("violating_fraction")?,
            ],
            models: models.into_iter().map(model).collect(),
            devices,
            nodes,
            buses,
            summaries,
            sites,
        })
    }
}

/// The positions of each label but the empty one, in order of its first appearance.
fn groups(labels: &[String]) -> Vec<Nodes> {
    let mut places = std::collections::HashMap::new();
    let mut groups: Vec<Nodes> = Vec::new();
    for (at, label) in labels.iter().enumerate().filter(|(_, label)| !label.is_empty()) {
        let place = *places.entry(label).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(at);
    }
    groups
}

/// The part of an observation that is still to be written.
struct Cursor<'a>(&'a mut [f32]);

impl Cursor<'_> {
    fn write<const N: usize>(&mut self, values: [f64; N]) {
        let (slots, rest) = std::mem::take(&mut self.0).split_at_mut(N);
        slots.copy_from_slice(&values.map(|value| value as f32));
        self.0 = rest;
    }
}

impl Observer for GridObserver {
    fn space(&self) -> Space {
        let voltages = self.nodes.len() + 2 * self.buses.len() + 3 * self.summaries.len();
        Space::unbounded(voltages + MODEL_FEATURES * self.models.len() + self.devices.len())
    }

    fn observe(&mut self, signals: Signals, _: Tick, observation: &mut [f32]) -> Result<()> {
        let voltages = &signals[self.voltage];
        let (shown, rest) = observation.split_at_mut(self.nodes.len());
        if shown.len() == voltages.len() {
            shown.iter_mut().zip(voltages).for_each(|(slot, &voltage)| *slot = voltage as f32);
        } else {
            shown.iter_mut().zip(&self.nodes).for_each(|(slot, &at)| *slot = voltages[at] as f32);
        }

        let mut rest = Cursor(rest);
        for nodes in &self.buses {
            rest.write(envelope(nodes.iter().map(|&at| voltages[at])));
        }
        for nodes in &self.summaries {
            if nodes.len() == voltages.len() {
                rest.write(self.feeder_summary.map(|signal| signals.get(signal)));
                continue;
            }
            let violation = Violation::of(nodes.iter().map(|&at| voltages[at]), self.limits);
            rest.write([violation.under, violation.over, violation.fraction]);
        }
        let megawatts =
            self.sites.iter().map(|&at| signals[self.site_kw][at]).sum::<f64>() / 1000.0;
        let [least, greatest] = self.log2_range;
        for &SeenModel { at, deadline, initial_replicas } in &self.models {
            rest.write([
                (signals[self.batch_log2][at] - least) / (greatest - least),
                (signals[self.latency][at] / deadline).min(3.0),
                signals[self.replicas][at] / initial_replicas,
                megawatts,
                signals[self.batch_change][at] / (greatest - least),
            ]);
        }
        for &Scaled { signal, at, full } in &self.devices {
            rest.write([signals[signal][at] / full]);
        }
        Ok(())
    }
}
