//! Which nodes are monitored, and the zones that they lie in.

use std::collections::{HashMap, HashSet};

use rlgrid_core::{Error, Result, require};
use rlgrid_feeder::{Circuit, Monitoring};

use crate::network::in_setting;
use crate::settings::GridSettings;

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
        for name in circuit.buses_matching(&zone.buses).map_err(in_setting(&key))? {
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
    let GridSettings { monitored_buses, monitored_kv, excluded_buses, .. } = settings;
    let nodes = Monitoring { monitored_buses, monitored_kv, excluded_buses }.nodes(circuit);
    let describe = |node: usize| {
        let place = circuit.nodes()[node];
        let bus = circuit.buses()[place.bus()].name();
        Monitored { node, bus: bus.to_owned(), phase: place.phase(), zone: zones.get(bus).copied() }
    };
    let mut monitored: Vec<_> = nodes.map_err(Error::input)?.into_iter().map(describe).collect();
    monitored.sort_by_key(|node| node.phase);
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
