//! The envs' settings.

use rlgrid_core::{FilePath, Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::RuleChanges;
use crate::split::SplitSettings;
use crate::synthetic::GeneratorSettings;

/// Declares [`Settings`], and for each kind of env a type with its own settings before those.
/// Serde's `flatten` would do the same, but its errors do not name the setting.
macro_rules! settings {
    (shared $shared:tt $($kind:ident $own:tt)+) => {
        settings!(@declare Settings {} $shared);
        $(settings!(@declare $kind $own $shared); settings!(@share $kind $shared);)+
    };
    (@declare $kind:ident
        { $($(#[$own_doc:meta])+ $own:ident: $own_type:ty = $own_default:expr,)* }
        { $($(#[$doc:meta])+ $name:ident: $type:ty = $default:expr,)+ }
    ) => {
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $kind {
            $($(#[$own_doc])+ pub $own: $own_type,)*
            $($(#[$doc])+ pub $name: $type,)+
        }

        impl Default for $kind {
            fn default() -> Self {
                Self { $($own: $own_default,)* $($name: $default,)+ }
            }
        }
    };
    (@share $kind:ident { $($(#[$doc:meta])+ $name:ident: $type:ty = $default:expr,)+ }) => {
        impl From<$kind> for Settings {
            fn from(all: $kind) -> Self {
                Self { $($name: all.$name,)+ }
            }
        }
    };
}

settings! {
    shared {
        /// Every episode plays the chronic of this name whole, from its first row.
        chronic: Option<String> = None,
        /// How the chronics divide among training, validation and test.
        split: SplitSettings = SplitSettings::default(),
        /// Changes to the grid's own rules, under Grid2Op's names.
        rules: RuleChanges = RuleChanges::default(),
        /// `unitary`: do nothing, or set one whole substation. `direct`: any orders, every step.
        actions: Actions = Actions::Unitary,
        /// With unitary actions, the policy decides only at the start and in danger.
        gate: bool = true,
        /// What counts as danger.
        danger: Danger = Danger::default(),
        /// With unitary actions, a step that would do nothing closes an open line if it may.
        reconnect: bool = false,
        /// A substation with more unitary actions keeps those that best relieve the training data.
        max_actions_per_substation: usize = 256,
        /// The steps of one window. A chronic with fewer plays whole.
        window_steps: usize = 864,
        /// Which windows of a validation or test chronic are played: `all`, the `hardest` for
        /// doing nothing, or `auto`, which is `all` if the first chronic has at most five.
        evaluation: Evaluation = Evaluation::Auto,
        /// How training draws windows: `prioritised` favours those in which the agent died early.
        sampling: Sampling = Sampling::Prioritised,
        /// The memory, in MiB, in which chronics are kept once they have been loaded.
        cache_mib: u32 = 512,
        /// The step at which reports draw the grid; the episode's last if unset.
        picture_step: Option<u64> = None,
    }
    FolderSettings {
        /// The Grid2Op environment folder.
        data: Option<FilePath> = None,
        /// The level of `difficulty_levels.json`; `competition`, or else the highest, if unset.
        difficulty: Option<String> = None,
        /// Amperes in line order, in place of the folder's.
        thermal_limits: Vec<f64> = Vec::new(),
        /// Draws maintenance at random, if the folder asks for that.
        random_maintenance: bool = true,
    }
    BuiltinSettings {
        /// The generated chronics.
        generator: GeneratorSettings = GeneratorSettings::default(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Actions {
    Unitary,
    Direct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Evaluation {
    Auto,
    All,
    Hardest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sampling {
    Prioritised,
    Uniform,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Danger {
    /// The loading from which a line is in danger.
    rho: f64,
    /// The same, for a small line.
    small_line_rho: f64,
    /// A line is small if its thermal limit is below this many amperes.
    small_line_amps: f64,
}

impl Default for Danger {
    fn default() -> Self {
        Self { rho: 0.9, small_line_rho: 0.85, small_line_amps: 400.0 }
    }
}

impl Danger {
    pub fn threshold(self, limit_a: f64) -> f64 {
        if limit_a < self.small_line_amps { self.small_line_rho } else { self.rho }
    }
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let Danger { rho, small_line_rho, small_line_amps } = self.danger;
        for (key, value) in
            [("rho", rho), ("small_line_rho", small_line_rho), ("small_line_amps", small_line_amps)]
        {
            let usable = value >= 0.0 && value.is_finite();
            require!(usable, "`env.danger.{key}` is {value}, but must be 0 or more");
        }
        require!(self.window_steps >= 1, "`env.window_steps` must be at least 1");
        require!(
            self.max_actions_per_substation >= 2,
            "`env.max_actions_per_substation` must be at least 2"
        );
        Ok(())
    }
}
