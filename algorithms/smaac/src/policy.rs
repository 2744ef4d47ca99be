//! A trained actor with its pilot.

use burn::module::Module;
use burn::tensor::Device;
use rlgrid_core::{Archive, Episode, Percept, Policy, Result, Setup, random, require};

use crate::config::SmaacConfig;
use crate::networks::action_len;
use crate::pilot::LowLevelController;
use crate::update::Chooser;
use crate::wiring::Wiring;

pub(crate) struct GoalPolicy {
    config: SmaacConfig,
    wiring: Wiring,
    chooser: Chooser,
    device: Device,
    pilot: LowLevelController,
}

impl GoalPolicy {
    pub fn new(config: &SmaacConfig, setup: &Setup, weights: Archive) -> Result<Self> {
        let (wiring, device) =
            (Wiring::new(config, setup.task)?, rlgrid_burn::device(setup.backend)?);
        // Its first weights are thrown away, but drawing them must not disturb another run's.
        let blank = rlgrid_burn::seeded(&device, &mut random::stream(0, "weights", 0), |d| {
            Ok(Chooser::new(config, &wiring, d))
        })?;
        let chooser = rlgrid_burn::with_weights(blank, &weights)?.valid();
        Ok(Self {
            config: config.clone(),
            wiring,
            chooser,
            device: device.without_autodiff(),
            pilot: LowLevelController::default(),
        })
    }
}

impl Policy for GoalPolicy {
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()> {
        let Self { config, wiring, pilot, .. } = self;
        let (grid, state) = (&wiring.grid, wiring.state(percept.signals)?);
        let fits = percept.observation.len() == wiring.observation_len()
            && action.len() == grid.positions() + grid.lines.len();
        require!(fits, "the observation or the action is not of the policy's grid");
        if pilot.wants_goal(grid, &state) {
            let no_noise = vec![0.0; action_len(config, wiring)];
            let goal = self.chooser.choose(wiring, percept.observation, no_noise, &self.device)?;
            pilot.adopt(config, grid, &state, &goal);
        }
        pilot.act(config, grid, &state, action);
        Ok(())
    }

    fn reset(&mut self, _: &Episode) {
        self.pilot = LowLevelController::default();
    }
}
