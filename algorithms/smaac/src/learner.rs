//! The training loop: pilots fly the envs, and their transitions feed the updates.

use burn::tensor::Device;
use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Algorithm, Archive, Budget, Result, Scalars, Setup, Status, VecEnv, require};
use serde::{Deserialize, Serialize};

use crate::config::SmaacConfig;
use crate::networks::action_len;
use crate::pilot::LowLevelController;
use crate::replay::{Pending, Replay};
use crate::search::explore;
use crate::update::{Chooser, Model, normal};
use crate::wiring::Wiring;

/// Iterations end at multiples of this many vector steps, so that a stop is never far off.
const ITERATION_STEPS: u64 = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Flight {
    pilot: LowLevelController,
    pending: Option<Pending>,
}

pub(crate) struct Smaac {
    config: SmaacConfig,
    wiring: Wiring,
    model: Model,
    /// The model's latest, kept because goals are drawn more often than it changes.
    chooser: Chooser,
    acting_device: Device,
    adapter: Option<String>,
    replay: Replay,
    flights: Vec<Flight>,
    stream: Stream,
    actions: Vec<f64>,
}

impl Smaac {
    pub fn new(config: &SmaacConfig, setup: &Setup) -> Result<Self> {
        let wiring = Wiring::new(config, setup.task)?;
        let replay =
            Replay::new(config.buffer_size, wiring.observation_len(), action_len(config, &wiring))?;
        let device = rlgrid_burn::device(setup.backend)?;
        let model = Model::new(
            config,
            &wiring,
            device.clone(),
            &mut random::stream(setup.seed, "weights", 0),
        )?;
        Ok(Self {
            config: config.clone(),
            chooser: model.chooser(),
            acting_device: device.without_autodiff(),
            adapter: rlgrid_burn::adapter(setup.backend),
            flights: vec![Flight::default(); config.n_envs],
            stream: random::stream(setup.seed, "smaac", 0),
            actions: vec![0.0; config.n_envs * setup.task.env.actions.width()],
            wiring,
            model,
            replay,
        })
    }

    /// Whether the last vector step passed a multiple of `restart_steps`, with most of a period left.
    fn is_restart_due(&self, steps: u64, budget: Budget) -> bool {
        let (period, n_envs) = (self.config.restart_steps, self.config.n_envs as u64);
        period > 0
            && steps >= period
            && steps % period < n_envs
            && budget.total.is_none_or(|total| total.saturating_sub(steps) > period / 2)
    }

    /// The search is local, so where it ends depends on its start. The replay holds little else.
    fn restart(&mut self) -> Result<()> {
        self.model = self.model.redrawn(&self.config, &self.wiring, &mut self.stream)?;
        self.chooser = self.model.chooser();
        self.replay.clear();
        Ok(())
    }

    /// Takes one step in every env, and counts the transitions that it completed.
    fn step(&mut self, envs: &mut VecEnv) -> Result<u64> {
        let Self { config, wiring, replay, flights, .. } = self;
        let (grid, mut completed) = (&wiring.grid, 0);
        let states = (0..flights.len())
            .map(|env| wiring.state(envs.percept(env).signals))
            .collect::<Result<Vec<_>>>()?;

        let asking: Vec<usize> = (0..flights.len())
            .filter(|&env| flights[env].pilot.wants_goal(grid, &states[env]))
            .collect();
        if !asking.is_empty() {
            let observations: Vec<f32> =
                asking.iter().flat_map(|&env| envs.percept(env).observation).copied().collect();
            let len = action_len(config, wiring);
            let noise = normal(asking.len() * len, &mut self.stream);
            let mut goals =
                self.chooser.choose(wiring, &observations, noise, &self.acting_device)?;
            for (&env, goal) in asking.iter().zip(goals.chunks_mut(len)) {
                if config.exploration_eps > 0.0 && self.stream.random_bool(config.exploration_eps) {
                    explore(grid, goal, &mut self.stream);
                }
                let (flight, observation) = (&mut flights[env], envs.percept(env).observation);
                if flight.pilot.adopt(config, grid, &states[env], goal)
                    && let Some(earlier) = flight.pending.replace(Pending::new(observation, goal))
                {
                    replay.push(config, &earlier, observation, false);
                    completed += 1;
                }
            }
        }
        let rows = self.actions.chunks_mut(envs.spec().env.actions.width());
        for ((flight, state), action) in flights.iter_mut().zip(&states).zip(rows) {
            let given_up = flight.pilot.act(config, grid, state, action);
            if let Some(pending) = flight.pending.as_mut().filter(|_| config.store_reached_goals) {
                given_up.iter().for_each(|&at| pending.keep_busbars(&grid.controlled[at], state));
            }
        }

        envs.step(&self.actions)?;
        for (env, (flight, outcome)) in flights.iter_mut().zip(envs.outcomes()).enumerate() {
            if let Some(pending) = &mut flight.pending {
                pending.extend(outcome.discounted_reward, outcome.discount);
                if matches!(outcome.status, Status::Terminated | Status::Truncated) {
                    replay.push(
                        config,
                        pending,
                        envs.reached(env).observation,
                        outcome.status == Status::Terminated,
                    );
                    completed += 1;
                }
            }
            if outcome.status != Status::Running {
                *flight = Flight::default();
            }
        }
        Ok(completed)
    }
}

impl Algorithm for Smaac {
    fn iterate(&mut self, envs: &mut VecEnv, budget: Budget, log: &mut Scalars) -> Result<()> {
        loop {
            let before = envs.steps();
            if self.is_restart_due(before, budget) {
                self.restart()?;
            }
            let completed = self.step(envs)?;
            let due = match self.config.train_freq {
                0 => completed,
                every => envs.steps() / every - before / every,
            };
            if due > 0 && self.replay.len() > self.config.learning_starts {
                let rate = self.config.learning_rate.at(Budget::new(before, budget.total)) as f32;
                for _ in 0..due {
                    let batch = self.replay.sample(self.config.batch_size, &mut self.stream);
                    self.model.update(
                        &self.config,
                        &self.wiring,
                        batch,
                        rate,
                        &mut self.stream,
                        log,
                    )?;
                }
                self.chooser = self.model.chooser();
            }
            let iteration_ends =
                (envs.steps() / envs.n_envs() as u64).is_multiple_of(ITERATION_STEPS);
            if iteration_ends || Budget::new(envs.steps(), budget.total).is_spent() {
                log.set("train/replay_size", self.replay.len() as f64);
                return Ok(());
            }
        }
    }

    fn device(&self) -> Option<String> {
        self.adapter.clone()
    }

    fn weights(&self) -> Result<Archive> {
        Ok(rlgrid_burn::weights(&self.chooser))
    }

    fn init_from(&mut self, weights: Archive) -> Result<()> {
        self.model.set_chooser(&weights)?;
        self.chooser = self.model.chooser();
        Ok(())
    }

    fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.nest("model", self.model.save()?);
        state.nest("replay", self.replay.save()?);
        state.put("flights", &self.flights)?;
        state.put("stream", &self.stream)?;
        Ok(state)
    }

    fn restore(&mut self, mut state: Archive) -> Result<()> {
        self.model.restore(state.take("model"))?;
        self.replay.restore(&state.take("replay"))?;
        (self.chooser, self.stream) = (self.model.chooser(), state.get("stream")?);
        self.flights = state.get("flights")?;
        require!(
            self.flights.len() == self.config.n_envs,
            "the saved run has another `algo.n_envs`"
        );
        self.flights.iter().try_for_each(|flight| flight.pilot.check(&self.wiring.grid))
    }

    fn envs_restarted(&mut self) {
        self.flights.fill(Flight::default());
    }
}
