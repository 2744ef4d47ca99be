//! The settings that all three algorithms take, and the checks on settings.

use std::fmt::Display;
use std::ops::RangeInclusive;

use rlgrid_core::random::stream;
use rlgrid_core::{Error, Result, Setup, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::network::{Activation, Init, Network, NetworkSpec};
use crate::schedule::Schedule;

const MOST_ENVS: usize = 4096;
/// Of all the activations in one pass through a network: 1 GiB.
const MOST_ACTIVATIONS: usize = 1 << 28;

/// How a network's outputs cover a MultiDiscrete space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MultiDiscrete {
    /// An output per choice of each branch; the branches choose independently.
    Branch,
    /// An output per combination of choices.
    Flatten,
}

/// Declares an algorithm's settings: the shared ones, then its own. Serde's `flatten` would do,
/// but its errors do not name the setting.
macro_rules! config {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// How many envs are stepped together.
            pub n_envs: usize,
            /// The discount per tick.
            pub gamma: f64,
            /// Adam's step size; "lin_x" falls from x to 0 over the run.
            pub learning_rate: $crate::schedule::Schedule,
            /// The transitions in one gradient step.
            pub batch_size: usize,
            $($own)*
            /// The widths of each network's hidden layers.
            pub hidden: Vec<usize>,
            /// The function after each hidden layer.
            pub activation: $crate::network::Activation,
            /// A registered Burn module to use in place of the perceptron.
            pub module: Option<String>,
            /// The term that keeps Adam's denominator from zero.
            pub adam_eps: f64,
            /// Whether to standardise observations by their running mean and variance.
            pub norm_obs: bool,
            /// Whether to divide rewards by the running deviation of the discounted return.
            pub norm_reward: bool,
            /// The largest size of a standardised observation.
            pub clip_obs: f64,
            /// The largest size of a scaled reward.
            pub clip_reward: f64,
            /// How the outputs cover MultiDiscrete actions.
            pub multi_discrete: $crate::config::MultiDiscrete,
            /// 1 collects with the last iteration's policy while the learner updates; 0 takes turns.
            pub actor_lag: u32,
        }

        impl $name {
            pub fn shared(&self) -> $crate::config::Shared<'_> {
                $crate::config::Shared {
                    n_envs: self.n_envs,
                    gamma: self.gamma,
                    learning_rate: self.learning_rate,
                    batch_size: self.batch_size,
                    hidden: &self.hidden,
                    activation: self.activation,
                    module: self.module.as_deref(),
                    adam_eps: self.adam_eps,
                    norm_obs: self.norm_obs,
                    norm_reward: self.norm_reward,
                    clip_obs: self.clip_obs,
                    clip_reward: self.clip_reward,
                    multi_discrete: self.multi_discrete,
                    actor_lag: self.actor_lag,
                }
            }
        }
    };
}
pub(crate) use config;

/// The settings that [`config!`] gives every algorithm.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    pub n_envs: usize,
    pub gamma: f64,
    pub learning_rate: Schedule,
    pub batch_size: usize,
    pub hidden: &'a [usize],
    pub activation: Activation,
    pub module: Option<&'a str>,
    pub adam_eps: f64,
    pub norm_obs: bool,
    pub norm_reward: bool,
    pub clip_obs: f64,
    pub clip_reward: f64,
    pub multi_discrete: MultiDiscrete,
    pub actor_lag: u32,
}

impl Shared<'_> {
    pub fn check(&self, setup: &Setup) -> Result<()> {
        within("n_envs", self.n_envs, 1..=MOST_ENVS)?;
        within("gamma", self.gamma, 0.0..=1.0)?;
        learning_rate("learning_rate", self.learning_rate, setup)?;
        within("batch_size", self.batch_size, 1..=1 << 24)?;
        positive("adam_eps", self.adam_eps)?;
        within("actor_lag", self.actor_lag, 0..=1)?;
        self.check_scaling()
    }

    pub fn check_scaling(&self) -> Result<()> {
        positive("clip_obs", self.clip_obs)?;
        positive("clip_reward", self.clip_reward)
    }

    pub fn spec(&self, layout: &Layout, outputs: usize) -> NetworkSpec {
        let spec = NetworkSpec::new(layout.inputs, self.hidden, outputs);
        spec.activation(self.activation).module(self.module)
    }

    /// A fresh network, whose weights come from the stream called `name`.
    pub fn network(
        &self,
        setup: &Setup,
        name: &str,
        layout: &Layout,
        outputs: usize,
        init: Init,
    ) -> Result<Box<dyn Network>> {
        let spec = self.spec(layout, outputs).init(init);
        let network = spec.build(setup.backend, &mut stream(setup.seed, name, 0))?;
        let units = spec.inputs + spec.hidden.iter().sum::<usize>() + spec.outputs;
        for (key, rows) in [("batch_size", self.batch_size), ("n_envs", self.n_envs)] {
            let most = MOST_ACTIVATIONS / units;
            require!(rows <= most, "`algo.{key}` is {rows}; with this network the limit is {most}");
        }
        Ok(network)
    }
}

pub fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    let (low, high) = (range.start(), range.end());
    require!(range.contains(&value), "`algo.{key}` must be from {low} to {high}, not {value}");
    Ok(())
}

/// Requires a number that is positive and finite in single precision too.
pub fn positive(key: &str, value: f64) -> Result<()> {
    require!(
        value > 0.0 && (value as f32).is_normal(),
        "`algo.{key}` must be positive, from 1e-37 to 1e38, not {value:?}"
    );
    Ok(())
}

/// Refuses a falling schedule in a run without an end, and gives its first value.
pub fn scheduled(key: &str, schedule: Schedule, setup: &Setup) -> Result<f64> {
    require!(
        setup.total_steps.is_some() || matches!(schedule, Schedule::Constant(_)),
        "`algo.{key}` falls to 0 at the run's end, but this run has none; give it a plain number"
    );
    Ok(schedule.initial())
}

pub fn learning_rate(key: &str, schedule: Schedule, setup: &Setup) -> Result<()> {
    let rate = scheduled(key, schedule, setup)?;
    require!(rate > 0.0 && rate <= 1.0, "`algo.{key}` must be above 0 and at most 1, not {rate:?}");
    Ok(())
}

/// Refuses a buffer of more than `most_gib`; `keys` names the settings that size it.
pub fn fits_in_memory(keys: &str, bytes: f64, most_gib: f64) -> Result<()> {
    let gib = bytes / f64::from(1 << 30);
    require!(gib <= most_gib, "{keys} would need {gib:.1} GiB; the limit is {most_gib} GiB");
    Ok(())
}

/// An empty vector with room for `len` elements, or an error where memory is short.
pub fn reserved<T>(keys: &str, len: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    let short = |_| Error::input(format!("there is not enough memory for {keys}"));
    vector.try_reserve_exact(len).map_err(short)?;
    Ok(vector)
}
