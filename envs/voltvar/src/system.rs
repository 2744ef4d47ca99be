//! A feeder made ready for control: what never changes from one episode to the next.

use rlgrid_core::{Error, Result, require};
use rlgrid_feeder::{Circuit, Device, DeviceKind, Monitoring, Simulation};

use crate::actions::Branch;
use crate::calendar::Calendar;
use crate::powergym;
use crate::settings::{DAY_SECONDS, Profiles, Shapes, VoltVarSettings};

pub(crate) struct Builtin {
    pub feeder: &'static str,
    pub description: &'static str,
    pub load_scale: f64,
    /// OpenDSS commands that add its devices.
    edits: &'static str,
    powergym: powergym::Defaults,
}

pub(crate) static BUILTIN: [Builtin; 3] = [
    Builtin {
        feeder: "ieee13",
        description: "Volt-VAR control of 9 devices on the IEEE 13-node feeder",
        load_scale: 1.5,
        edits: include_str!("../systems/ieee13.dss"),
        powergym: powergym::IEEE13,
    },
    Builtin {
        feeder: "ieee34",
        description: "Volt-VAR control of 13 devices on the IEEE 34-node feeder",
        load_scale: 1.0,
        edits: include_str!("../systems/ieee34.dss"),
        powergym: powergym::IEEE34,
    },
    Builtin {
        feeder: "ieee123",
        description: "Volt-VAR control of 17 devices on the IEEE 123-node feeder",
        load_scale: 1.4,
        edits: include_str!("../systems/ieee123.dss"),
        powergym: powergym::IEEE123,
    },
];

pub(crate) struct System {
    pub settings: VoltVarSettings,
    /// With capacitors closed, batteries idle and no vars from inverters.
    pub start: Simulation,
    /// Regulators, then capacitors, batteries and inverters.
    pub branches: Vec<Branch>,
    /// Each battery, with the kWh at which it starts a day.
    pub batteries: Vec<(Device, f64)>,
    pub pv: Vec<Device>,
    pub load_count: usize,
    /// The sum of the loads' declared kW.
    pub base_kw: f64,
    /// Indices of the circuit's nodes.
    pub monitored: Vec<usize>,
    pub calendar: Calendar,
    pub powergym: powergym::Defaults,
}

impl System {
    pub fn new(settings: VoltVarSettings, builtin: Option<&Builtin>) -> Result<Self> {
        let VoltVarSettings { step_seconds, levels, voltage_limits: [low, high], .. } = settings;
        require!(
            DAY_SECONDS.is_multiple_of(step_seconds),
            "`env.step_seconds` must divide a day of {DAY_SECONDS} s, and {step_seconds} does not"
        );
        require!(levels % 2 == 1, "`env.levels` must be odd, so that one level is zero");
        require!(low < high, "`env.voltage_limits` must give the lower limit first");

        let mut start = simulation(&settings, builtin)?;
        let branches = Branch::all(&start, &settings)?;
        for branch in &branches {
            start.set_default_charge(branch.device, 0.5);
            let setpoint = branch.at_reset(&start);
            branch.apply(&mut start, setpoint).map_err(Error::input)?;
        }
        let loads = start.devices(DeviceKind::Load);
        let base_kw: f64 = loads.iter().map(|&load| start.rated_kw(load)).sum();
        require!(base_kw > 0.0, "`env.feeder`: its loads must declare some kW in all");
        let batteries = start.devices(DeviceKind::Battery).into_iter();
        Ok(Self {
            batteries: batteries.map(|battery| (battery, start.stored_kwh(battery)[0])).collect(),
            pv: start.devices(DeviceKind::Pv),
            load_count: loads.len(),
            monitored: monitored(start.circuit(), &settings)?,
            calendar: Calendar::new(&start.shapes(), &settings)?,
            powergym: builtin.map_or(powergym::IEEE13, |system| system.powergym),
            base_kw,
            branches,
            start,
            settings,
        })
    }

    pub fn steps(&self) -> u32 {
        DAY_SECONDS / self.settings.step_seconds
    }

    /// The branches of one kind, with their places in the action.
    pub fn branches_of(&self, kind: DeviceKind) -> impl Iterator<Item = (usize, &Branch)> {
        self.branches.iter().enumerate().filter(move |(_, branch)| branch.kind == kind)
    }
}

fn simulation(settings: &VoltVarSettings, builtin: Option<&Builtin>) -> Result<Simulation> {
    let circuit = match (&settings.feeder, builtin) {
        // The script's own `Solve` lines would spend the batteries before the day begins.
        (Some(file), None) => Circuit::read_as_declared(&**file),
        (None, Some(system)) => Circuit::builtin_with(system.feeder, system.edits),
        (Some(_), Some(_)) => {
            return Err(Error::input(
                "`env.feeder`: for a feeder of your own, use `--env voltvar`",
            ));
        }
        (None, None) => {
            return Err(Error::input(
                "`voltvar` needs `env.feeder`, an OpenDSS master file; `voltvar-ieee13` needs none",
            ));
        }
    };
    let prepare = |mut circuit: Circuit| {
        if settings.profiles == Profiles::Generated {
            circuit.clear_shapes();
        }
        let mut simulation = match settings.shapes {
            Shapes::Daily => Simulation::daily(&circuit, settings.step_seconds.into())?,
            Shapes::Yearly => Simulation::yearly(&circuit, settings.step_seconds.into())?,
        };
        simulation.set_tolerance_pu(settings.tolerance_pu);
        // Switch controls decide which buses are live, and so which are monitored.
        simulation.settle_only(&[])?;
        Ok(simulation)
    };
    circuit.and_then(prepare).map_err(|error| Error::input(error).context("`env.feeder`"))
}

fn monitored(circuit: &Circuit, settings: &VoltVarSettings) -> Result<Vec<usize>> {
    let VoltVarSettings { monitored_buses, monitored_kv, excluded_buses, .. } = settings;
    let monitoring = Monitoring { monitored_buses, monitored_kv, excluded_buses };
    let mut nodes = monitoring.nodes(circuit).map_err(Error::input)?;
    let source = circuit.source_bus().filter(|_| monitored_buses.is_empty());
    nodes.retain(|&node| Some(circuit.nodes()[node].bus()) != source);
    require!(!nodes.is_empty(), "no node is left to monitor, besides those of the source");
    Ok(nodes)
}
