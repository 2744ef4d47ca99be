//! The feeder with the datacenters, PV and loads attached, and the nodes that are monitored.

use std::collections::{BTreeMap, HashMap, HashSet};

use rlgrid_core::{Error, Result, require};
use rlgrid_feeder::{AddedLoad, Circuit, LoadId, Network};

use crate::settings::{BusName, Connection, GridSettings, ProfileSettings, within};

const RATIO_PER_TAP_STEP: f64 = 0.00625;
const MOST_TAP_STEPS: i32 = 80;

/// Something to connect, with the same load on each of its branches.
pub(crate) struct Attachment<'a> {
    pub bus: &'a BusName,
    /// All that the bus has, if `None`.
    pub phases: Option<&'a [u16]>,
    pub connection: Connection,
    pub power_factor: f64,
    /// Below this voltage it stops drawing constant power.
    pub vmin_pu: f64,
    /// For each branch; negative for generation.
    pub typical_kw: f64,
}

impl<'a> Attachment<'a> {
    pub fn of_profile(settings: &'a ProfileSettings, power_factor: f64, typical_kw: f64) -> Self {
        Self {
            bus: &settings.bus,
            phases: settings.phases.as_deref(),
            connection: settings.connection,
            power_factor: settings.power_factor.unwrap_or(power_factor),
            vmin_pu: 0.85,
            typical_kw,
        }
    }

    /// Adds one single-phase load for each branch.
    pub fn connect(&self, circuit: &mut Circuit) -> Result<Vec<LoadId>> {
        let name = self.bus.0.as_str();
        let bus = circuit.bus(name).map_err(Error::input)?;
        let present = || bus.phases().filter(|phase| (1..=3).contains(phase)).collect();
        let (phases, kv): (Vec<u16>, _) =
            (self.phases.map_or_else(present, <[u16]>::to_vec), bus.base_kv());
        let between = |a: u16, b: u16| AddedLoad::delta(name, a, b, kv * 3f64.sqrt());
        let branches = match (self.connection, phases.as_slice()) {
            (_, []) => return Err(Error::input(format!("bus `{name}` has none of phases 1 to 3"))),
            (Connection::Wye, _) => phases.iter().map(|&p| AddedLoad::wye(name, p, kv)).collect(),
            (Connection::Delta, &[a, b]) => vec![between(a, b)],
            (Connection::Delta, &[a, b, c]) => vec![between(a, b), between(b, c), between(c, a)],
            (Connection::Delta, _) => {
                return Err(Error::input(format!(
                    "a delta at bus `{name}` needs two or three phases"
                )));
            }
        };
        let add = |load: AddedLoad| {
            let load = load.power_factor(self.power_factor).vmin_pu(self.vmin_pu);
            circuit.add_load(load.typical_kw(self.typical_kw)).map_err(Error::input)
        };
        branches.into_iter().map(add).collect()
    }
}

/// The feeder that the settings name, at their source voltage.
pub(crate) fn read_feeder(settings: &GridSettings) -> Result<Circuit> {
    let mut circuit = match (&settings.feeder, &settings.builtin_feeder) {
        (Some(file), _) => Circuit::read(&file.0).map_err(in_setting("env.feeder"))?,
        (None, Some(name)) => Circuit::builtin(name).map_err(in_setting("env.builtin_feeder"))?,
        (None, None) => {
            return Err(Error::input(
                "set `env.feeder` to an OpenDSS file; `rlg describe grid-ieee34` shows a whole system",
            ));
        }
    };
    if let Some(source_pu) = settings.source_pu {
        circuit.set_source_pu(source_pu).map_err(in_setting("env.source_pu"))?;
    }
    Ok(circuit)
}

fn in_setting(key: &str) -> impl Fn(rlgrid_feeder::Error) -> Error + '_ {
    move |error| Error::input(error).context(format!("`{key}`"))
}

/// The factored network for each setting of the taps, with the second from which it holds.
pub(crate) fn tap_stages(
    mut circuit: Circuit,
    settings: &GridSettings,
) -> Result<Vec<(u32, Network)>> {
    let mut stage = |key: &str, at: u32, taps: &BTreeMap<String, i32>| {
        for (transformer, &step) in taps {
            let key = format!("{key}.{transformer}");
            within(&key, step, -MOST_TAP_STEPS, MOST_TAP_STEPS)?;
            let ratio = 1.0 + RATIO_PER_TAP_STEP * f64::from(step);
            circuit.set_tap(transformer, ratio).map_err(in_setting(&key))?;
        }
        Ok((at, Network::new(&circuit).map_err(Error::input)?))
    };
    let mut stages = vec![stage("env.taps", 0, &settings.taps)?];
    for (at, change) in settings.tap_schedule.iter().enumerate() {
        stages.push(stage(&format!("env.tap_schedule[{at}].taps"), change.at, &change.taps)?);
    }
    Ok(stages)
}

/// One element of the voltage vector.
#[derive(Debug)]
pub(crate) struct Monitored {
    /// Its index among the circuit's nodes.
    pub node: usize,
    pub bus: String,
    pub phase: u16,
    /// An index into `env.zones`.
    pub zone: Option<usize>,
}

/// The zone of each bus that has one, by its name in lower case.
pub(crate) fn zones_by_bus(
    circuit: &Circuit,
    settings: &GridSettings,
) -> Result<HashMap<String, usize>> {
    let mut zones = HashMap::new();
    for (at, zone) in settings.zones.iter().enumerate() {
        let key = format!("env.zones[{at}].buses");
        for bus in &zone.buses {
            let name = circuit.bus(&bus.0).map_err(in_setting(&key))?.name();
            let first = *zones.entry(name.to_owned()).or_insert(at);
            require!(
                first == at,
                "`{key}`: bus `{name}` is also in `{}`",
                settings.zones[first].name
            );
        }
    }
    Ok(zones)
}

/// The live nodes of all buses but the excluded: phase 1 in the feeder's order, then 2, then 3.
pub(crate) fn monitored(
    circuit: &Circuit,
    settings: &GridSettings,
    zones: &HashMap<String, usize>,
) -> Result<Vec<Monitored>> {
    let excluded = settings.excluded_buses.iter().map(|bus| circuit.bus(&bus.0).map(|b| b.name()));
    let excluded: HashSet<&str> =
        excluded.collect::<Result<_, _>>().map_err(in_setting("env.excluded_buses"))?;
    let mut monitored = Vec::new();
    for (at, node) in circuit.nodes().iter().enumerate() {
        let (bus, phase) = (circuit.buses()[node.bus()].name(), node.phase());
        if (1..=3).contains(&phase) && node.is_energized() && !excluded.contains(bus) {
            let zone = zones.get(bus).copied();
            monitored.push(Monitored { node: at, bus: bus.to_owned(), phase, zone });
        }
    }
    monitored.sort_by_key(|node| node.phase);
    require!(!monitored.is_empty(), "`env.excluded_buses` leaves no node to monitor");
    for (at, zone) in settings.zones.iter().enumerate() {
        let watched = monitored.iter().any(|node| node.zone == Some(at));
        require!(watched, "`env.zones[{at}]`: zone `{}` has no monitored bus", zone.name);
    }
    Ok(monitored)
}
