//! One day on a feeder. Between steps the feeder already carries the coming step's powers, so that
//! the observation can give them and a baseline can try settings on a copy.

use std::sync::Arc;

use rlgrid_core::Episode;
use rlgrid_feeder::{DeviceKind, Result, Simulation, Violation};

use crate::profiles::RandomDay;
use crate::settings::{DAY_SECONDS, Profiles};
use crate::system::System;

/// How far outside the band every node counts, for the rest of a day on which the flow diverged.
pub(crate) const DIVERGED_PU: f64 = 0.1;

/// What one step costs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Costs {
    /// The distance outside the band, summed over the nodes, in pu·s.
    pub violation: f64,
    pub losses_kw: f64,
    /// In the network and in the batteries.
    pub lost_kwh: f64,
    /// The change in what the batteries lack of their starting energy.
    pub shortfall_kwh: f64,
    pub tap_switches: f64,
    pub capacitor_switches: f64,
    /// The steps that are charged for a divergence: this one and all that remain.
    pub diverged_steps: u32,
}

impl Costs {
    /// Of the feeder's last solution, after its devices moved between these setpoints.
    pub fn of(
        system: &System,
        feeder: &Simulation,
        [from, to]: [&[f64]; 2],
        band: [f64; 2],
    ) -> Result<Self> {
        let seconds = f64::from(system.settings.step_seconds);
        let voltages = feeder.voltages_pu();
        let voltages = system.monitored.iter().map(|&node| voltages[node]);
        let moved =
            |kind| system.branches_of(kind).fold(0.0, |n, (k, _)| n + (to[k] - from[k]).abs());
        let losses_kw = feeder.losses_kw();
        let mut costs = Self {
            violation: Violation::of(voltages, band).sum * seconds,
            losses_kw,
            lost_kwh: losses_kw * seconds / 3600.0,
            tap_switches: moved(DeviceKind::Regulator),
            capacitor_switches: moved(DeviceKind::Capacitor),
            ..Self::default()
        };
        for &(battery, starting_kwh) in &system.batteries {
            let shortfall = |kwh: f64| (starting_kwh - kwh).max(0.0);
            let [kwh, lost_kwh] = feeder.coming_kwh(battery)?;
            costs.lost_kwh += lost_kwh;
            costs.shortfall_kwh += shortfall(kwh) - shortfall(feeder.stored_kwh(battery)[0]);
        }
        Ok(costs)
    }

    pub fn switches(&self) -> f64 {
        self.tap_switches + self.capacitor_switches
    }
}

/// Totals over the feeder.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Powers {
    /// At rated voltage.
    pub load_kw: f64,
    pub pv_kw: f64,
}

pub(crate) struct Simulator {
    pub system: Arc<System>,
    pub feeder: Simulation,
    /// The index of the day in the feeder's shapes.
    pub day: u32,
    random: Option<RandomDay>,
    /// Those that have been played.
    pub steps: u32,
    /// By branch.
    pub setpoints: Vec<f64>,
    last_setpoints: Vec<f64>,
    /// By branch: a battery's kW or an inverter's kvar in the last step.
    pub outputs: Vec<f64>,
    pub costs: Costs,
    pub powers: Powers,
    pub coming: Powers,
}

impl Simulator {
    /// Before any episode.
    pub fn new(system: &Arc<System>) -> Self {
        let zeros = vec![0.0; system.branches.len()];
        Self {
            system: Arc::clone(system),
            feeder: system.start.clone(),
            day: 0,
            random: None,
            steps: 0,
            setpoints: zeros.clone(),
            last_setpoints: zeros.clone(),
            outputs: zeros,
            costs: Costs::default(),
            powers: Powers::default(),
            coming: Powers::default(),
        }
    }

    /// Solves an episode's midnight, with the regulators settled.
    pub fn start(system: &Arc<System>, episode: &Episode) -> Result<Self> {
        let profiles = system.settings.profiles;
        let random = (profiles != Profiles::Shapes).then(|| {
            let has_own_shapes = profiles == Profiles::Generated;
            RandomDay::new(episode.stream("profiles"), system.load_count, has_own_shapes)
        });
        let mut this = Self { day: system.calendar.day(episode), random, ..Self::new(system) };
        this.powers = this.set_powers(0)?;
        // If midnight has no solution, the first step gives the policy its chance to find one.
        if this.feeder.settle_only(&[DeviceKind::Regulator])? {
            this.costs.losses_kw = this.feeder.losses_kw();
        }
        this.setpoints = system.branches.iter().map(|branch| branch.read(&this.feeder)).collect();
        this.coming = this.set_powers(1)?;
        Ok(this)
    }

    pub fn step(&mut self, action: &[f64]) -> Result<()> {
        let Self { system, feeder, setpoints, last_setpoints, outputs, .. } = self;
        std::mem::swap(setpoints, last_setpoints);
        for (k, branch) in system.branches.iter().enumerate() {
            setpoints[k] = branch.decode(action[k], last_setpoints[k]);
            // What a battery or an inverter can give changes from step to step, unless it rests.
            let is_running = !branch.is_switched() && setpoints[k] != 0.0;
            if is_running || setpoints[k] != last_setpoints[k] {
                branch.apply(feeder, setpoints[k])?;
            }
            if !branch.is_switched() {
                // Adding zero turns -0 into 0.
                outputs[k] = feeder.setting(branch.device) + 0.0;
            }
        }
        self.costs = if feeder.solve()? {
            let band = system.settings.voltage_limits;
            let costs = Costs::of(system, feeder, [last_setpoints, setpoints], band)?;
            feeder.store_energy()?;
            costs
        } else {
            let diverged_steps = system.steps() - self.steps;
            let seconds = f64::from(diverged_steps * system.settings.step_seconds);
            let violation = DIVERGED_PU * system.monitored.len() as f64 * seconds;
            Costs { violation, diverged_steps, ..Costs::default() }
        };
        self.steps += 1;
        self.powers = self.coming;
        self.coming = self.set_powers(self.steps + 1)?;
        Ok(())
    }

    fn set_powers(&mut self, step: u32) -> Result<Powers> {
        let Self { system, feeder, random, .. } = self;
        let (seconds, scale) = (step * system.settings.step_seconds, system.settings.load_scale);
        // What comes after the last step is this day's first, since the next may be a test day.
        let of_day = if seconds > DAY_SECONDS { seconds - DAY_SECONDS } else { seconds };
        let clock = f64::from(self.day * DAY_SECONDS + of_day);
        let load_kw = if let Some(random) = random {
            let (sunlight, loads) = random.at(seconds);
            feeder.set_sunlight(sunlight);
            feeder.set_seconds(clock)?;
            feeder.scale_loads(loads.map(|own| own * scale))
        } else {
            feeder.set_seconds(clock)?;
            feeder.scale_loads(std::iter::repeat(scale))
        };
        let pv_kw = system.pv.iter().fold(0.0, |kw, &pv| kw + feeder.available_kw(pv));
        Ok(Powers { load_kw, pv_kw })
    }
}
