//! Dual-clip PPO (Ye et al., 2020): a new algorithm with every `rlg` command.
//!
//! ```sh
//! cargo run --release -p dual-clip -- bench --env cartpole --algo ppo,dual-clip
//! ```

use rlgrid::algorithms::ppo::{PpoConfig, Variant, clipped_objective};
use rlgrid::parts::check;
use rlgrid::schemars::JsonSchema;
use rlgrid::serde::{Deserialize, Serialize};
use rlgrid::{Algorithm, AlgorithmConfig, Archive, Entry, Policy, Result, Setup};
// The macros below need these names in scope.
use rlgrid::{schemars, serde_json, typetag};

/// Where the advantage is negative, PPO's objective has no floor, and one action that has become
/// far likelier can swamp a minibatch. This stops the objective at `bound` times the advantage.
struct DualClip {
    bound: f32,
}

impl Variant for DualClip {
    fn objective(&self, ratio: f32, advantage: f32, clip_range: f32) -> (f32, f32) {
        if advantage < 0.0 && ratio > self.bound {
            (self.bound * advantage, 0.0)
        } else {
            clipped_objective(ratio, advantage, clip_range)
        }
    }
}

/// The doc comments here are what `describe dual-clip` prints.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(crate = "rlgrid::serde")]
struct Config {
    #[serde(flatten)]
    ppo: PpoConfig,
    /// The ratio beyond which an action with a negative advantage costs no more.
    dual_clip: f32,
}

impl Default for Config {
    fn default() -> Self {
        Self { ppo: PpoConfig::default(), dual_clip: 3.0 }
    }
}

#[typetag::serde(name = "dual-clip")]
impl AlgorithmConfig for Config {
    fn n_envs(&self) -> usize {
        self.ppo.n_envs()
    }

    fn gamma(&self) -> f64 {
        self.ppo.gamma()
    }

    fn parent(&self) -> Option<&str> {
        Some("ppo")
    }

    fn fallback_preset(&self) -> serde_json::Value {
        self.ppo.fallback_preset()
    }

    fn learns_within(&self, steps: u64) -> Result<()> {
        self.ppo.learns_within(steps)
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        check::within("dual_clip", self.dual_clip, 1.0..=1e6)?;
        self.ppo.build_variant(setup, DualClip { bound: self.dual_clip })
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        self.ppo.policy(setup, weights)
    }
}

rlgrid::register!(|registry| registry.add(Entry::algorithm::<Config>("PPO with a second clip")));

fn main() -> std::process::ExitCode {
    rlgrid::main()
}
