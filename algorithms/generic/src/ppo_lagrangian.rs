//! PPO with limits on the env's metrics (Ray et al., 2019), each enforced by a Lagrange multiplier
//! under proportional-integral control (Stooke et al., 2020).
//!
//! ```text
//! Â     = (Â_reward - Σ λ · Â_cost) / (1 + Σ λ)      each Â divided by its deviation
//! e     = (the metric's estimate - its limit) / the recent root mean square of that, within ±1
//! log λ = Σ over rollouts of multiplier_learning_rate · e  +  multiplier_gain · e
//! ```
//!
//! No quantity here has a unit, so one set of defaults serves every metric. The sign of a cost, and
//! of `e`, is reversed for a metric that is better when higher.

use std::collections::BTreeMap;

use rlgrid_core::random::{self, Stream};
use rlgrid_core::*;
use rlgrid_network::{Init, Network};
use rlgrid_parts::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ppo::{PpoConfig, Variant};

/// λ stays from 1/this to this, so that it soon recovers from a long time on either side of a limit.
const MAX_MULTIPLIER: f64 = 100.0;
/// What each rollout keeps of the running sums behind a metric's level, and behind the scales.
const LEVEL_DECAY: f64 = 0.8;
const SCALE_DECAY: f64 = 0.95;
/// GAE's λ for a cost that comes only at an episode's end, and must reach far back.
const FINAL_COST_LAMBDA: f32 = 0.98;

/// The settings of PPO-Lagrangian.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PpoLagrangianConfig {
    /// Those of PPO.
    #[serde(flatten)]
    pub ppo: PpoConfig,
    /// A limit on each of some of the env's metrics, in the metric's own unit: a floor if higher is
    /// better, and otherwise a ceiling.
    pub limits: BTreeMap<String, f64>,
    /// The first weight of each limit's cost, beside a weight of 1 for the reward.
    #[schemars(range(min = 0.01, max = MAX_MULTIPLIER))]
    pub multiplier_init: f64,
    /// The most that the logarithm of such a weight drifts in one rollout.
    #[schemars(range(min = 0, max = 10))]
    pub multiplier_learning_rate: f64,
    /// The most that the present excess adds to that logarithm, which damps its swings.
    #[schemars(range(min = 0, max = 10))]
    pub multiplier_gain: f64,
}

impl Default for PpoLagrangianConfig {
    fn default() -> Self {
        Self {
            ppo: PpoConfig::default(),
            limits: BTreeMap::new(),
            multiplier_init: 0.5,
            multiplier_learning_rate: 0.1,
            multiplier_gain: 0.5,
        }
    }
}

#[typetag::serde(name = "ppo-lagrangian")]
impl AlgorithmConfig for PpoLagrangianConfig {
    fn n_envs(&self) -> usize {
        self.ppo.common.n_envs
    }

    fn gamma(&self) -> f64 {
        self.ppo.common.gamma
    }

    fn parent(&self) -> Option<&str> {
        Some("ppo")
    }

    fn limits(&self) -> Vec<(String, f64)> {
        self.limits.clone().into_iter().collect()
    }

    fn fallback_preset(&self) -> serde_json::Value {
        CommonConfig::fallback_preset()
    }

    fn learns_within(&self, steps: u64) -> Result<()> {
        self.ppo.learns_within(steps)
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        self.ppo.build_variant(setup, Lagrangian::new(self, setup)?)
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        self.ppo.policy(setup, weights)
    }
}

/// A running mean that forgets.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Running {
    sum: f64,
    count: f64,
}

impl Running {
    fn add(&mut self, decay: f64, sum: f64, count: f64) {
        *self = Self { sum: decay * self.sum + sum, count: decay * self.count + count };
    }

    fn mean(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }

    /// `value` over the root of the mean, if that is of squares.
    fn scaled(self, value: f64) -> f64 {
        self.mean().filter(|&square| square > 0.0).map_or(0.0, |square| value / square.sqrt())
    }
}

/// How the decisions' costs make up a metric.
#[derive(Clone, Copy, PartialEq)]
enum Accrual {
    /// Each adds to an episode's total.
    Total,
    /// Each adds to a numerator and a denominator.
    Ratio,
    /// The env reports it only when an episode ends.
    Final,
}

/// Follows a metric from one rollout to the next.
///
/// Training episodes may be shorter or harder than those on which a limit is judged, and they are
/// played with noise. So their level tells only how the metric has moved since the last validation.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Gauge {
    /// The metric in training; for a total, its rate per decision.
    level: Running,
    /// The decisions of an episode in training.
    length: Running,
    /// What the last validation measured, the level then, and the metric's rise with the level.
    calibration: Option<(f64, f64, f64)>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Controller {
    gauge: Gauge,
    squared_cost: Running,
    squared_excess: Running,
    integral: f64,
    multiplier: f64,
}

struct Constraint {
    metric: Metric,
    /// The metric's position in an episode's record.
    position: usize,
    limit: f64,
    accrual: Accrual,
    /// 1 for a ceiling, and -1 for a floor.
    sign: f64,
    /// How many episodes' values the limit is on: a test's for a sum, and otherwise one.
    episodes: f64,
    critic: Box<dyn Network>,
    controller: Controller,
    log_names: [&'static str; 2],
}

impl Constraint {
    fn new(config: &PpoLagrangianConfig, setup: &Setup, name: &str, limit: f64) -> Result<Self> {
        let names = || setup.task.metrics.iter().map(|metric| &metric.name);
        let unknown = || Error::unknown("metric", name, names()).context("`algo.limits`");
        let position = names().position(|known| known == name).ok_or_else(unknown)?;
        let (metric, inputs) = (&setup.task.metrics[position], setup.task.observations.width());
        let (critic, integral) = (format!("cost critic {name}"), config.multiplier_init.ln());
        Ok(Self {
            metric: metric.clone(),
            position,
            limit,
            accrual: match &metric.sums {
                Some(sums) if sums.denominator.is_some() => Accrual::Ratio,
                Some(_) => Accrual::Total,
                None => Accrual::Final,
            },
            sign: if metric.better == Better::Higher { -1.0 } else { 1.0 },
            episodes: if metric.pool == Pool::Sum {
                setup.task.env.test_episodes as f64
            } else {
                1.0
            },
            critic: config.ppo.common.network(setup, &critic, inputs, 1, Init::Orthogonal(0.01))?,
            controller: Controller {
                integral,
                multiplier: config.multiplier_init,
                ..Controller::default()
            },
            log_names: ["multiplier", "estimate"]
                .map(|what| &*format!("limits/{name}/{what}").leak()),
        })
    }

    /// The metric's rise with the level, if episodes have this many decisions.
    fn unit(&self, length: f64) -> f64 {
        self.episodes * if self.accrual == Accrual::Total { length } else { 1.0 }
    }

    /// What a validation would measure now, with its margin.
    fn estimate(&self) -> Option<f64> {
        let Gauge { level, length, calibration } = self.controller.gauge;
        match (calibration, self.accrual) {
            (Some((measured, then, slope)), _) => Some(measured + slope * (level.mean()? - then)),
            (None, Accrual::Total) => Some(self.unit(length.mean()?) * level.mean()?),
            (None, _) => Some(self.unit(1.0) * level.mean()?),
        }
    }

    /// The metric over these episodes, moved towards breaking the limit by its standard error, since
    /// a test plays other episodes. The jackknife finds that error however the metric pools.
    fn cautious_measure(&self, episodes: &[EpisodeRecord]) -> f64 {
        let pooled = |left_out: Option<usize>| {
            let kept = episodes.iter().enumerate().filter(|(at, _)| Some(*at) != left_out);
            let count = kept.clone().count() as f64;
            let value =
                self.metric.pool.over(kept.map(|(_, record)| record.metrics[self.position]));
            if self.metric.pool == Pool::Sum { value * self.episodes / count } else { value }
        };
        let (measured, count) = (pooled(None), episodes.len());
        let shifts = (0..count).map(|at| pooled(Some(at)) - measured);
        let squares: f64 =
            shifts.filter(|shift| shift.is_finite()).map(|shift| shift * shift).sum();
        measured + self.sign * (squares * (1.0 - 1.0 / count as f64)).sqrt()
    }

    fn calibrate(&mut self, episodes: &[EpisodeRecord]) {
        let count = episodes.len() as f64;
        let measured = self.cautious_measure(episodes);
        let unit =
            self.unit(episodes.iter().map(|record| record.decisions as f64).sum::<f64>() / count);
        // An env may scale the costs of a short training episode up to those of a whole one.
        let least_unit =
            self.controller.gauge.length.mean().map_or(unit, |n| self.unit(n).min(unit));
        let gauge = &mut self.controller.gauge;
        if let Some(level) = gauge.level.mean().filter(|_| measured.is_finite()) {
            // The two are taken to be in proportion, as far as that is plausible.
            let slope = if measured * level > 0.0 {
                (measured / level).clamp(0.1 * least_unit, 10.0 * unit)
            } else {
                unit
            };
            gauge.calibration = Some((measured, level, slope));
        }
    }

    /// Reads one column of the rollout's costs. It moves the gauge, and writes the rewards, discounts
    /// and statuses of `costs` for the cost's critic.
    fn measure(
        &mut self,
        rollout: &RolloutBuffer,
        column: usize,
        gamma: f64,
        costs: &mut RolloutBuffer,
    ) {
        let (rows, accrual) = (rollout.statuses.len(), self.accrual);
        let parts = |row: usize| match rollout.costs[row * (rollout.costs.len() / rows) + column]
            .parts()
        {
            (above, _) if above.is_nan() || rollout.statuses[row] == Status::Failed => (0.0, 0.0),
            (above, _) if accrual == Accrual::Total => (above, 1.0),
            parts => parts,
        };
        let Controller { gauge, squared_cost, .. } = &mut self.controller;
        let (above, below) =
            (0..rows).map(parts).fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
        gauge.level.add(LEVEL_DECAY, above, below);
        let endings = rollout.statuses.iter().filter(|&&status| status != Status::Running).count();
        gauge.length.add(SCALE_DECAY, rows as f64, endings as f64);

        // A decision raises a ratio by as much as its numerator exceeds the ratio times its denominator.
        let level = gauge.level.mean().filter(|_| accrual != Accrual::Total).unwrap_or(0.0);
        let cost = |row| self.sign * (parts(row).0 - level * parts(row).1);
        let count = if accrual == Accrual::Final { endings } else { rows };
        squared_cost.add(SCALE_DECAY, (0..rows).map(|row| cost(row).powi(2)).sum(), count as f64);
        // This keeps the critic's targets near a size of 1.
        let scale = if accrual == Accrual::Final { 1.0 } else { (1.0 - gamma).max(1e-3).sqrt() };
        costs.clear();
        costs.n_envs = rollout.n_envs;
        costs.rewards.extend((0..rows).map(|row| (scale * squared_cost.scaled(cost(row))) as f32));
        costs.discounts.extend(&rollout.discounts);
        costs.statuses.extend(&rollout.statuses);
        if accrual == Accrual::Final {
            // The whole episode answers for it, and nothing after the episode does.
            costs.discounts.fill(1.0);
            let cut = costs.statuses.iter_mut().filter(|status| **status == Status::Truncated);
            cut.for_each(|status| *status = Status::Terminated);
        }
    }

    fn update_multiplier(&mut self, config: &PpoLagrangianConfig) {
        let Some(estimate) = self.estimate() else { return };
        let Controller { squared_excess, integral, multiplier, .. } = &mut self.controller;
        let (excess, bound) = (self.sign * (estimate - self.limit), MAX_MULTIPLIER.ln());
        squared_excess.add(SCALE_DECAY, excess * excess, 1.0);
        let error = squared_excess.scaled(excess).clamp(-1.0, 1.0);
        *integral = (*integral + config.multiplier_learning_rate * error).clamp(-bound, bound);
        *multiplier = (*integral + config.multiplier_gain * error).exp();
    }
}

struct Lagrangian {
    config: PpoLagrangianConfig,
    constraints: Vec<Constraint>,
    stream: Stream,
    costs: RolloutBuffer,
    estimates: Estimates,
}

impl Lagrangian {
    fn new(config: &PpoLagrangianConfig, setup: &Setup) -> Result<Self> {
        config.ppo.check(setup)?;
        require!(
            !config.limits.is_empty(),
            "`algo.limits` is empty; give a limit on one of the env's metrics, as in \
             `--set algo.limits.METRIC=0.02`, or use `ppo`"
        );
        settings::check("algo", config)?;
        let constraints =
            config.limits.iter().map(|(name, &limit)| Constraint::new(config, setup, name, limit));
        Ok(Self {
            config: config.clone(),
            constraints: constraints.collect::<Result<_>>()?,
            stream: random::stream(setup.seed, "cost minibatches", 0),
            costs: RolloutBuffer::default(),
            estimates: Estimates::default(),
        })
    }
}

impl Variant for Lagrangian {
    fn adjust_advantages(&mut self, input: UpdateInput, advantages: &mut [f32]) -> Result<()> {
        let Self { config, constraints, costs, estimates, stream } = self;
        let (rollout, PpoConfig { common, n_epochs, gae_lambda, .. }) =
            (input.rollout, &config.ppo);
        require!(
            rollout.costs.len() == rollout.statuses.len() * constraints.len(),
            "the envs do not report a cost for each of `algo.limits`"
        );
        math::standardize(advantages);
        let mut total_weight = 1.0;
        for (column, constraint) in constraints.iter_mut().enumerate() {
            constraint.measure(rollout, column, common.gamma, costs);
            if !input.critics_only {
                constraint.update_multiplier(config);
            }
            let (critic, is_final) =
                (&mut *constraint.critic, constraint.accrual == Accrual::Final);
            estimates.evaluate(critic, rollout);
            estimates
                .estimate(costs, if is_final { FINAL_COST_LAMBDA } else { *gae_lambda as f32 });
            for _ in 0..*n_epochs {
                estimates.fit(
                    critic,
                    rollout,
                    common.batch_size,
                    common.adam(input.budget),
                    stream,
                )?;
            }
            math::standardize(&mut estimates.advantages);
            let multiplier = constraint.controller.multiplier as f32;
            for (advantage, cost) in advantages.iter_mut().zip(&estimates.advantages) {
                *advantage -= multiplier * cost;
            }
            total_weight += multiplier;
        }
        advantages.iter_mut().for_each(|advantage| *advantage /= total_weight);
        Ok(())
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        for Constraint { metric, critic, controller, .. } in &mut self.constraints {
            state.network(&format!("limits.{}.critic", metric.name), &mut **critic)?;
            state.value(&format!("limits.{}.controller", metric.name), controller)?;
        }
        state.value("limits.stream", &mut self.stream)
    }

    fn log(&mut self, log: &mut Scalars) {
        for constraint in &self.constraints {
            let [multiplier, estimate] = constraint.log_names;
            log.set(multiplier, constraint.controller.multiplier);
            constraint.estimate().into_iter().for_each(|value| log.set(estimate, value));
        }
    }

    fn validated(&mut self, episodes: &[EpisodeRecord]) {
        self.constraints.iter_mut().for_each(|constraint| constraint.calibrate(episodes));
    }
}
