//! The rules of the game, under Grid2Op's names.

use rlgrid_core::{Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! rules {
    ($($(#[$doc:meta])+ $name:ident: $kind:ty = $default:expr, $competition:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub(crate) struct Rules {
            $(pub $name: $kind,)+
            /// Whether neither cooldowns nor the limits per step make an action illegal.
            #[serde(skip)]
            pub always_legal: bool,
        }

        /// Changes to the grid's own rules.
        #[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "SCREAMING_SNAKE_CASE")]
        pub(crate) struct RuleChanges {
            $($(#[$doc])+ $name: Option<$kind>,)+
        }

        impl Rules {
            pub const DEFAULT: Self = Self { $($name: $default,)+ always_legal: false };
            pub const COMPETITION: Self = Self { $($name: $competition,)+ always_legal: false };

            /// `prefix` comes before a parameter's name in an error.
            pub fn changed(self, changes: RuleChanges, prefix: &str) -> Result<Self> {
                let rules = Self { $($name: changes.$name.unwrap_or(self.$name),)+ ..self };
                let hard = rules.hard_overflow_threshold;
                require!(hard > 0.0, "`{prefix}HARD_OVERFLOW_THRESHOLD` is {hard}, but must be positive");
                Ok(rules)
            }
        }
    };
}

rules! {
    /// Switches the overload protections off.
    no_overflow_disconnection: bool = false, false;
    /// A line trips when it is overloaded for more steps in a row than this.
    nb_timestep_overflow_allowed: u32 = 2, 3;
    /// A line trips at once above this loading.
    hard_overflow_threshold: f64 = 2.0, 200.0;
    /// The steps for which a tripped line cannot be closed.
    nb_timestep_reconnection: u32 = 10, 12;
    /// The steps for which a switched line cannot be switched again.
    nb_timestep_cooldown_line: u32 = 0, 3;
    /// The steps for which a switched substation cannot be switched again.
    nb_timestep_cooldown_sub: u32 = 0, 3;
    /// The most lines that one action may touch.
    max_line_status_changed: u32 = 1, 1;
    /// The most substations that one action may touch.
    max_sub_changed: u32 = 1, 1;
}
