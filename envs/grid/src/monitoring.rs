//! Which nodes are monitored, and the zones that they lie in.

use std::collections::{HashMap, HashSet};

use rlgrid_core::{Error, Result, require};
use rlgrid_feeder::{Bus, Circuit};

use crate::network::in_setting;
use crate::settings::{BusName, GridSettings};

/// A bus is at a voltage level if its base is within this share of it, so that 12.5 finds 12.47.
const LEVEL_TOLERANCE: f64 = 0.01;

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

/// The buses that the setting `key` names. Each name or pattern must match at least one.
fn matching<'a>(circuit: &'a Circuit, key: &str, names: &[BusName]) -> Result<Vec<&'a str>> {
    let mut found = Vec::new();
    for BusName(name) in names {
        if !name.contains(['*', '?', '[']) {
            found.push(circuit.bus(name).map_err(in_setting(key))?.name());
            continue;
        }
        let pattern = glob::Pattern::new(&name.to_lowercase())
            .map_err(|error| Error::input(format!("`{key}`: `{name}`: {}", error.msg)))?;
        let before = found.len();
        found.extend(circuit.buses().iter().map(Bus::name).filter(|bus| pattern.matches(bus)));
        require!(found.len() > before, "`{key}`: the pattern `{name}` matches no bus");
    }
    Ok(found)
}

/// The zone of each bus that has one, by its name in lower case.
pub(crate) fn zones_by_bus(
    circuit: &Circuit,
    settings: &GridSettings,
) -> Result<HashMap<String, usize>> {
    let mut zones = HashMap::new();
    for (at, zone) in settings.zones.iter().enumerate() {
        let key = format!("env.zones[{at}].buses");
        for name in matching(circuit, &key, &zone.buses)? {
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

/// The live nodes of the chosen buses: phase 1 in the feeder's order, then 2, then 3.
pub(crate) fn monitored(
    circuit: &Circuit,
    settings: &GridSettings,
    zones: &HashMap<String, usize>,
) -> Result<Vec<Monitored>> {
    let named = |key, names| matching(circuit, key, names).map(HashSet::<&str>::from_iter);
    let included = named("env.monitored_buses", &settings.monitored_buses)?;
    let excluded = named("env.excluded_buses", &settings.excluded_buses)?;
    check_levels(circuit, &settings.monitored_kv)?;
    let is_chosen = |bus: &Bus| {
        let levels = &settings.monitored_kv;
        (included.is_empty() || included.contains(bus.name()))
            && (levels.is_empty() || levels.iter().any(|&kv| is_at(bus, kv)))
            && !excluded.contains(bus.name())
    };

    let mut monitored = Vec::new();
    for (at, node) in circuit.nodes().iter().enumerate() {
        let (bus, phase) = (&circuit.buses()[node.bus()], node.phase());
        if (1..=3).contains(&phase) && node.is_energized() && is_chosen(bus) {
            let zone = zones.get(bus.name()).copied();
            monitored.push(Monitored { node: at, bus: bus.name().to_owned(), phase, zone });
        }
    }
    monitored.sort_by_key(|node| node.phase);
    require!(
        !monitored.is_empty(),
        "`env.monitored_buses`, `env.monitored_kv` and `env.excluded_buses` leave no node to monitor"
    );
    let watched: HashSet<usize> = monitored.iter().filter_map(|node| node.zone).collect();
    for (at, zone) in settings.zones.iter().enumerate() {
        require!(
            watched.contains(&at),
            "`env.zones[{at}]`: zone `{}` has no monitored bus",
            zone.name
        );
    }
    Ok(monitored)
}

fn line_to_line_kv(bus: &Bus) -> f64 {
    bus.base_kv() * 3f64.sqrt()
}

fn is_at(bus: &Bus, kv: f64) -> bool {
    (line_to_line_kv(bus) - kv).abs() <= LEVEL_TOLERANCE * kv
}

fn check_levels(circuit: &Circuit, levels: &[f64]) -> Result<()> {
    let is_absent = |&&kv: &&f64| !circuit.buses().iter().any(|bus| is_at(bus, kv));
    let Some(absent) = levels.iter().find(is_absent) else { return Ok(()) };
    let rounded = |bus| (line_to_line_kv(bus) * 1e3).round() / 1e3;
    let mut present: Vec<f64> = circuit.buses().iter().map(rounded).collect();
    present.sort_by(f64::total_cmp);
    present.dedup();
    Err(Error::input(format!(
        "`env.monitored_kv`: no bus is at {absent} kV line to line; the feeder has {present:?}"
    )))
}
