//! Which nodes of a feeder are held to the band.

use std::borrow::Cow;
use std::collections::HashSet;

use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};

use crate::circuit::{Bus, Circuit};
use crate::elements::SQRT_3;
use crate::error::{Error, Result, bail, ensure};

/// A bus is at a voltage level if its base is within this share of it, so that 12.5 finds 12.47.
const LEVEL_TOLERANCE: f64 = 0.01;

/// A bus in a setting. Many are called by a number, which users write without quotes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct BusName(pub String);

impl<'de> Deserialize<'de> for BusName {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a bus name without phases, such as \"671\"")]
        enum Written {
            Text(String),
            Number(u64),
        }
        Ok(Self(match Written::deserialize(from)? {
            Written::Text(text) => text,
            Written::Number(number) => number.to_string(),
        }))
    }
}

impl JsonSchema for BusName {
    fn schema_name() -> Cow<'static, str> {
        "BusName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": ["string", "integer"] })
    }
}

/// The settings by which the envs choose buses. Errors name a field as `env.FIELD`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Monitoring<'a> {
    /// Names or patterns. If there are none, every bus is a candidate.
    pub monitored_buses: &'a [BusName],
    /// Voltage levels, line to line. If there are none, every level is a candidate.
    pub monitored_kv: &'a [f64],
    /// Names or patterns of candidates to leave out.
    pub excluded_buses: &'a [BusName],
}

impl Monitoring<'_> {
    /// The energized phases 1 to 3 of the chosen buses, as ascending indices of [`Circuit::nodes`].
    ///
    /// # Errors
    /// If a name, a pattern or a level matches no bus, or no node is left.
    pub fn nodes(&self, circuit: &Circuit) -> Result<Vec<usize>> {
        let named = |key: &str, names| {
            let found = circuit.buses_matching(names).map_err(|error| error.about(key))?;
            Ok::<HashSet<&str>, Error>(found.into_iter().collect())
        };
        let included = named("`env.monitored_buses`", self.monitored_buses)?;
        let excluded = named("`env.excluded_buses`", self.excluded_buses)?;
        check_levels(circuit, self.monitored_kv)?;
        let is_chosen = |bus: &Bus| {
            (included.is_empty() || included.contains(bus.name()))
                && (self.monitored_kv.is_empty()
                    || self.monitored_kv.iter().any(|&kv| is_at(bus, kv)))
                && !excluded.contains(bus.name())
        };
        let is_monitored = |&index: &usize| {
            let node = circuit.nodes()[index];
            (1..=3).contains(&node.phase())
                && node.is_energized()
                && is_chosen(&circuit.buses()[node.bus()])
        };
        let nodes: Vec<_> = (0..circuit.nodes().len()).filter(is_monitored).collect();
        ensure!(
            !nodes.is_empty(),
            "`env.monitored_buses`, `env.monitored_kv` and `env.excluded_buses` leave no node to monitor"
        );
        Ok(nodes)
    }
}

impl Circuit {
    /// The names of the buses that `names` match. Each is a name, or a pattern such as `x_*`.
    ///
    /// # Errors
    /// If one matches no bus.
    pub fn buses_matching(&self, names: &[BusName]) -> Result<Vec<&str>> {
        let mut found = Vec::new();
        for BusName(name) in names {
            if !name.contains(['*', '?', '[']) {
                found.push(self.bus(name)?.name());
                continue;
            }
            let pattern = glob::Pattern::new(&name.to_lowercase())
                .map_err(|error| Error::new(format!("`{name}`: {}", error.msg)))?;
            let before = found.len();
            found.extend(self.buses().iter().map(Bus::name).filter(|bus| pattern.matches(bus)));
            ensure!(found.len() > before, "the pattern `{name}` matches no bus");
        }
        Ok(found)
    }
}

fn is_at(bus: &Bus, kv: f64) -> bool {
    (bus.base_kv() * SQRT_3 - kv).abs() <= LEVEL_TOLERANCE * kv
}

fn check_levels(circuit: &Circuit, levels: &[f64]) -> Result<()> {
    let is_absent = |&&kv: &&f64| !circuit.buses().iter().any(|bus| is_at(bus, kv));
    let Some(absent) = levels.iter().find(is_absent) else { return Ok(()) };
    let rounded = |bus: &Bus| (bus.base_kv() * SQRT_3 * 1e3).round() / 1e3;
    let mut present: Vec<f64> = circuit.buses().iter().map(rounded).collect();
    present.sort_by(f64::total_cmp);
    present.dedup();
    bail!("`env.monitored_kv`: no bus is at {absent} kV line to line; the feeder has {present:?}")
}
