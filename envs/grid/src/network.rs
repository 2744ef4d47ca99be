//! The feeder with the datacenters, PV and loads attached, and its taps.

use std::collections::BTreeMap;
use std::ops::Range;

use rlgrid_core::{Error, Result, require};
use rlgrid_feeder::{
    AddedLoad, BusName, Circuit, ControlState, LoadId, Network, ReducedNetwork, ReducedSolver,
    TimedControls,
};

use crate::settings::{Connection, GridSettings, ProfileSettings, within};

const RATIO_PER_TAP_STEP: f64 = 0.00625;
const MAX_TAP_STEPS: i32 = 80;

/// Something to connect, with the same load on each of its branches.
pub(crate) struct Attachment<'a> {
    pub bus: &'a BusName,
    /// All that the bus has, if `None`.
    pub phases: Option<&'a [u16]>,
    pub connection: Connection,
    pub power_factor: f64,
    /// Outside this range of voltage it stops drawing constant power.
    pub constant_power_pu: [f64; 2],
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
            constant_power_pu: [0.85, 1.05],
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
            let [vmin_pu, vmax_pu] = self.constant_power_pu;
            let load = load.power_factor(self.power_factor).vmin_pu(vmin_pu).vmax_pu(vmax_pu);
            circuit.add_load(load.typical_kw(self.typical_kw)).map_err(Error::input)
        };
        branches.into_iter().map(add).collect()
    }
}

/// Adds the live phases of a bus to the `local` nodes, and returns where they are among those.
pub(crate) fn watch(
    circuit: &Circuit,
    bus: &BusName,
    local: &mut Vec<usize>,
) -> Result<Range<usize>> {
    let (start, nodes) = (local.len(), circuit.nodes());
    let is_live = |&at: &usize| nodes[at].is_energized() && (1..=3).contains(&nodes[at].phase());
    local.extend(circuit.bus(&bus.0).map_err(Error::input)?.nodes().filter(is_live));
    Ok(start..local.len())
}

/// The feeder that the settings name, at their source voltage.
pub(crate) fn read_feeder(settings: &GridSettings) -> Result<Circuit> {
    let mut circuit = match (&settings.feeder, &settings.builtin_feeder) {
        (Some(file), _) if settings.settle_controls == Some(false) => {
            Circuit::read_as_declared(&file.0).map_err(in_setting("env.feeder"))?
        }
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

pub(crate) fn in_setting(key: &str) -> impl Fn(rlgrid_feeder::Error) -> Error + '_ {
    move |error| Error::input(error).context(format!("`{key}`"))
}

/// Lets the feeder's controls come to rest, unless the settings or its file turn them off. Returns
/// whether any decides something that `env.taps` does not.
pub(crate) fn settle_controls(circuit: &mut Circuit, settings: &GridSettings) -> Result<bool> {
    const REMEDY: &str = "set `env.settle_controls = false`, and give the taps in `env.taps`";
    if !settings.settle_controls.unwrap_or(circuit.has_controls_on()) {
        return Ok(false);
    }
    let settling = circuit.settle_controls().map_err(|e| Error::input(format!("{e}; {REMEDY}")))?;
    let is_given = |element: &str| {
        let transformer = element.strip_prefix("transformer.").unwrap_or_default();
        settings.taps.keys().any(|name| name.eq_ignore_ascii_case(transformer))
    };
    let free: Vec<_> = settling.controls.iter().filter(|c| !is_given(&c.element)).collect();
    let restless = free.iter().filter(|control| control.state == ControlState::Unsettled);
    let restless: Vec<&str> = restless.map(|control| control.name.as_str()).collect();
    require!(
        restless.is_empty(),
        "at typical power, the feeder's controls hunt or its power flow diverges ({}); {REMEDY}",
        restless.join(", ")
    );
    Ok(!free.is_empty())
}

/// The network at one setting of the taps.
pub(crate) struct Stage {
    /// The second from which it holds.
    pub from: u32,
    pub network: Network,
    pub reduced: Option<ReducedNetwork>,
}

/// A stage for `env.taps`, and one for each change in the schedule.
pub(crate) fn tap_stages(
    circuit: &mut Circuit,
    settings: &GridSettings,
    watched: &[usize],
) -> Result<Vec<Stage>> {
    let reduces =
        settings.tolerance_pu >= ReducedSolver::MIN_TOLERANCE_PU && !settings.timed_controls;
    let mut stage = |key: &str, from: u32, taps: &BTreeMap<String, i32>| {
        for (transformer, &step) in taps {
            let key = format!("{key}.{transformer}");
            within(&key, step, -MAX_TAP_STEPS, MAX_TAP_STEPS)?;
            let ratio = 1.0 + RATIO_PER_TAP_STEP * f64::from(step);
            circuit.set_tap(transformer, ratio).map_err(in_setting(&key))?;
        }
        let network = Network::new(circuit).map_err(Error::input)?;
        let reduced = reduces.then(|| ReducedNetwork::new(&network, watched)).flatten();
        Result::Ok(Stage { from, network, reduced })
    };
    let mut stages = vec![stage("env.taps", 0, &settings.taps)?];
    for (at, change) in settings.tap_schedule.iter().enumerate() {
        stages.push(stage(&format!("env.tap_schedule[{at}].taps"), change.at, &change.taps)?);
    }
    Ok(stages)
}

/// The feeder's own controls at the start of an episode, if they are to act during it.
pub(crate) fn timed_controls(
    circuit: &Circuit,
    settings: &GridSettings,
) -> Result<Option<TimedControls>> {
    if !settings.timed_controls {
        return Ok(None);
    }
    let controls = TimedControls::new(circuit, settings.tolerance_pu);
    let controls = controls.map_err(in_setting("env.timed_controls"))?;
    require!(
        controls.devices().next().is_some(),
        "`env.timed_controls` would do nothing, since the feeder has no `RegControl` or `CapControl`"
    );
    Ok(Some(controls))
}
