//! `rlg powerflow`

mod day;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use rlgrid_core::{Error, Result};
use rlgrid_feeder::{
    Bus, Circuit, ControlReport, ControlState, Network, Settling, Simulation, Solver,
};
use serde_json::{Map, Value, json};

use crate::options::Globals;
use crate::output;

const TOLERANCE_PU: f64 = 1e-8;

const EXAMPLES: &str = "\
Examples:
  rlg powerflow ieee13
  rlg powerflow feeders/Master.dss --controls off --json
  rlg powerflow feeders/Master.dss --steps 96 --step-seconds 900

A power flow that diverges, or whose controls do not settle, exits with status 1.";

/// Solve an OpenDSS feeder and print its voltages
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Powerflow {
    /// The feeder's master file, or a built-in feeder: ieee13, ieee34 or ieee123
    #[arg(value_name = "FILE.dss")]
    feeder: PathBuf,
    /// Whether regulators and capacitor controls act [default: on, unless the file turns them off]
    #[arg(long)]
    controls: Option<Controls>,
    /// Play this many steps of the feeder's daily shapes, from midnight
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    steps: Option<u32>,
    /// The length of a step
    #[arg(long, value_name = "S", default_value_t = 3600.0, requires = "steps")]
    step_seconds: f64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Controls {
    /// Let them settle
    On,
    /// Leave taps and capacitors as declared, whatever `Solve` lines the file has
    Off,
}

impl Powerflow {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let mut circuit = self.read().map_err(Error::input)?;
        if let Some(steps) = self.steps {
            let mut day = Simulation::daily(&circuit, self.step_seconds).map_err(Error::input)?;
            if let Some(controls) = self.controls {
                day.set_controls_on(controls == Controls::On);
            }
            return day::play(day, steps, globals.json);
        }
        let controls_act = self.controls.map_or(circuit.has_controls_on(), |c| c == Controls::On);
        let settling =
            controls_act.then(|| circuit.settle_controls()).transpose().map_err(Error::input)?;
        circuit.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));

        let network = Network::unsolved(&circuit)
            .map_err(|cause| Error::input(format!("{}: {cause}", self.feeder.display())))?;
        let mut solver = Solver::new(&network);
        let outcome = solver.solve(TOLERANCE_PU);
        let restless = reports(settling.as_ref()).filter(|r| r.state == ControlState::Unsettled);
        let restless: Vec<_> = restless.map(|report| report.name.as_str()).collect();
        // The voltages of whichever flow came last are not an answer.
        let is_steady = outcome.is_ok() && restless.is_empty();
        if globals.json {
            let voltages = solver.voltages_pu().iter().enumerate().filter(|_| is_steady);
            let voltages = voltages.map(|(node, &pu)| (circuit.node_name(node), pu.into()));
            output::json(&json!({
                "converged": outcome.is_ok(),
                "iterations": outcome.unwrap_or_else(|diverged| diverged.iterations),
                "controls_settled": settling.as_ref().map(Settling::is_settled),
                "controls": reports(settling.as_ref()).map(control_json).collect::<Vec<_>>(),
                "voltages_pu": voltages.collect::<Map<_, _>>(),
            }))?;
        } else if let (Ok(iterations), true) = (outcome, is_steady) {
            output::line(table(&circuit, solver.voltages_pu(), settling.as_ref(), iterations))?;
        }
        outcome.map_err(Error::failure)?;
        if !is_steady {
            return Err(Error::failure(format!(
                "the controls do not settle, so the feeder has no steady state; widen the band of {}",
                restless.join(", ")
            )));
        }
        Ok(())
    }

    fn read(&self) -> rlgrid_feeder::Result<Circuit> {
        match self.feeder.to_str().filter(|name| Circuit::BUILTIN.contains(name)) {
            Some(name) if !self.feeder.is_file() => Circuit::builtin(name),
            _ if self.controls == Some(Controls::Off) => Circuit::read_as_declared(&self.feeder),
            _ => Circuit::read(&self.feeder),
        }
    }
}

fn reports(settling: Option<&Settling>) -> impl Iterator<Item = &ControlReport> {
    settling.into_iter().flat_map(|settling| &settling.controls)
}

fn control_json(report: &ControlReport) -> Value {
    json!({
        "name": report.name,
        "element": report.element,
        "position": report.position,
        "reading": report.reading,
        "state": match report.state {
            ControlState::InBand => "in_band",
            ControlState::AtLimit => "at_limit",
            _ => "unsettled",
        },
    })
}

fn table(
    circuit: &Circuit,
    voltages_pu: &[f64],
    settling: Option<&Settling>,
    iterations: usize,
) -> String {
    let bus_row = |bus: &Bus| {
        let cell = |wanted: fn(u16) -> bool| {
            let nodes = bus.phases().zip(bus.nodes()).filter(|&(phase, _)| wanted(phase));
            let cells = nodes.map(|(phase, node)| format!("{phase}: {:.5}", voltages_pu[node]));
            cells.collect::<Vec<_>>().join("  ")
        };
        let base = format!("{:8.3} kV", bus.base_kv());
        let [a, b, c] = [cell(|p| p == 1), cell(|p| p == 2), cell(|p| p >= 3)];
        [bus.name().to_owned(), base, a, b, c]
    };
    let control_row = |report: &ControlReport| {
        let state = match report.state {
            ControlState::InBand => "in band",
            ControlState::AtLimit => "at its limit",
            _ => "did not settle",
        };
        let position = format!("{} at {}", report.element, (report.position * 1e6).round() / 1e6);
        [report.name.clone(), position, format!("reads {:.2}", report.reading), state.to_owned()]
    };
    let heading = "bus, line-to-neutral base, and each node's voltage in pu";
    let mut text = output::section(heading, circuit.buses().iter().map(bus_row));
    text += &output::section("controls", reports(settling).map(control_row));

    let (nodes, extremes) = (voltages_pu.len(), extremes(circuit, voltages_pu));
    text += &format!("\n{nodes} nodes converged in {iterations} iterations; {extremes}");
    text.trim_start().to_owned()
}

/// The lowest and the highest voltage of the energized nodes, in words.
fn extremes(circuit: &Circuit, voltages_pu: &[f64]) -> String {
    let live = || (0..voltages_pu.len()).filter(|&node| circuit.nodes()[node].is_energized());
    let by_voltage = |a: &usize, b: &usize| voltages_pu[*a].total_cmp(&voltages_pu[*b]);
    let nodes = [("lowest", live().min_by(by_voltage)), ("highest", live().max_by(by_voltage))];
    let words = nodes.into_iter().filter_map(|(which, node)| {
        Some(format!("{which} {:.5} pu at {}", voltages_pu[node?], circuit.node_name(node?)))
    });
    words.collect::<Vec<_>>().join("; ")
}
