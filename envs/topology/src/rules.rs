//! The rules of the game, under Grid2Op's names.

use rlgrid_core::{Error, Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! rules {
    ($($(#[$doc:meta])+ $name:ident: $kind:ty = $default:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub(crate) struct Rules {
            $(pub $name: $kind,)+
            #[serde(skip)]
            pub checks: Checks,
            #[serde(skip)]
            pub action_class: ActionClass,
        }

        /// Changes to the grid's own rules.
        #[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "SCREAMING_SNAKE_CASE")]
        pub(crate) struct RuleChanges {
            $($(#[$doc])+ pub $name: Option<$kind>,)+
        }

        impl Rules {
            pub const DEFAULT: Self =
                Self { $($name: $default,)+ checks: Checks::ALL, action_class: ActionClass::PLAYABLE };

            /// `prefix` comes before a parameter's name in an error.
            pub fn changed(self, changes: RuleChanges, prefix: &str) -> Result<Self> {
                let rules = Self { $($name: changes.$name.unwrap_or(self.$name),)+ ..self };
                rules.validate(prefix).map(|()| rules)
            }
        }
    };
}

rules! {
    /// Switches the overload protections off.
    no_overflow_disconnection: bool = false;
    /// A line trips when it is overloaded for more steps in a row than this.
    nb_timestep_overflow_allowed: u32 = 2;
    /// The loading above which those steps count.
    soft_overflow_threshold: f64 = 1.0;
    /// A line trips at once above this loading.
    hard_overflow_threshold: f64 = 2.0;
    /// The steps for which a tripped line cannot be closed.
    nb_timestep_reconnection: u32 = 10;
    /// The steps for which a switched line cannot be switched again.
    nb_timestep_cooldown_line: u32 = 0;
    /// The steps for which a switched substation cannot be switched again.
    nb_timestep_cooldown_sub: u32 = 0;
    /// The most lines that one action may touch, in each area.
    max_line_status_changed: u32 = 1;
    /// The most substations that one action may touch, in each area.
    max_sub_changed: u32 = 1;
    /// The most simulations in one step, or -1 for any number. One more is an error.
    max_simulate_per_step: i64 = -1;
    /// The most simulations in one episode, or -1 for any number. One more is an error.
    max_simulate_per_episode: i64 = -1;
    /// Passes over the `init_state.json` of a folder's chronics.
    ignore_initial_state_time_serie: bool = false;
    /// The share of its capacity with which a storage unit starts.
    init_storage_capacity: f64 = 0.5;
    /// Whether storage has standing losses and efficiencies.
    activate_storage_loss: bool = true;
    /// The steps before a blackout at which an alarm earns most.
    alarm_best_time: u32 = 12;
    /// The steps by which an alarm may miss that time and still earn something.
    alarm_window_size: u32 = 12;
    /// The steps after an attack within which a blackout is put down to it.
    alert_time_window: u32 = 12;
}

impl Rules {
    /// Those of the 2020 challenge.
    pub const COMPETITION: Self = Self {
        nb_timestep_overflow_allowed: 3,
        hard_overflow_threshold: 200.0,
        nb_timestep_reconnection: 12,
        nb_timestep_cooldown_line: 3,
        nb_timestep_cooldown_sub: 3,
        ..Self::DEFAULT
    };

    fn validate(&self, prefix: &str) -> Result<()> {
        for (key, value) in [
            ("HARD_OVERFLOW_THRESHOLD", self.hard_overflow_threshold),
            ("SOFT_OVERFLOW_THRESHOLD", self.soft_overflow_threshold),
            ("ALARM_WINDOW_SIZE", self.alarm_window_size.into()),
            ("ALERT_TIME_WINDOW", self.alert_time_window.into()),
        ] {
            require!(value > 0.0, "`{prefix}{key}` is {value}, but must be positive");
        }
        require!(
            (0.0..=1.0).contains(&self.init_storage_capacity),
            "`{prefix}INIT_STORAGE_CAPACITY` must be from 0 to 1"
        );
        Ok(())
    }

    /// Refuses more simulations than the rules allow, as Grid2Op does.
    pub fn allow_simulations(&self, in_step: u64, in_episode: u64) -> Result<()> {
        for (key, limit, used) in [
            ("MAX_SIMULATE_PER_STEP", self.max_simulate_per_step, in_step),
            ("MAX_SIMULATE_PER_EPISODE", self.max_simulate_per_episode, in_episode),
        ] {
            require!(
                u64::try_from(limit).ok().is_none_or(|limit| used <= limit),
                "the policy needs {used} simulations, but `{key}` allows {limit}; \
                 `env.rules.{key}=-1` lifts the limit"
            );
        }
        Ok(())
    }
}

/// What makes orders illegal: Grid2Op's `gamerules_class`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checks {
    /// Touching too many lines or substations.
    pub limits: bool,
    /// Touching one that is cooling down.
    pub cooldowns: bool,
    /// Ordering power from a disconnected storage unit.
    pub storage: bool,
}

impl Checks {
    pub const ALL: Self = Self { limits: true, cooldowns: true, storage: true };
    pub const NONE: Self = Self { limits: false, cooldowns: false, storage: false };
}

/// The keys of Grid2Op's actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OrderKind {
    SetBus,
    ChangeBus,
    SetLineStatus,
    ChangeLineStatus,
    Redispatch,
    SetStorage,
    Curtail,
    RaiseAlarm,
    RaiseAlert,
}

/// The kinds of order that a player may give: Grid2Op's `action_class`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ActionClass {
    pub name: &'static str,
    kinds: u16,
}

impl ActionClass {
    pub const PLAYABLE: Self = Self { name: "PlayableAction", kinds: u16::MAX };

    pub fn named(name: &str) -> Result<Self> {
        use OrderKind::*;
        let bit = |kind: OrderKind| 1u16 << kind as u16;
        let (set, change) = (bit(SetLineStatus), bit(ChangeLineStatus));
        let (set_all, change_all) = (set | bit(SetBus), change | bit(ChangeBus));
        let (topology, dispatch) = (set_all | change_all, bit(Redispatch));
        let power = dispatch | bit(Curtail) | bit(SetStorage);
        let classes = [
            ("PlayableAction", u16::MAX),
            ("CompleteAction", u16::MAX),
            ("BaseAction", u16::MAX),
            ("DontAct", 0),
            ("DispatchAction", dispatch),
            ("PowerlineSetAction", set),
            ("PowerlineSetAndDispatchAction", set | dispatch),
            ("PowerlineChangeAction", change),
            ("PowerlineChangeAndDispatchAction", change | dispatch),
            ("PowerlineChangeDispatchAndStorageAction", change | dispatch | bit(SetStorage)),
            ("TopologyAction", topology),
            ("TopologyAndDispatchAction", topology | dispatch),
            ("TopologySetAction", set_all),
            ("TopologySetAndDispatchAction", set_all | dispatch),
            ("TopologyChangeAction", change_all),
            ("TopologyChangeAndDispatchAction", change_all | dispatch),
            ("ActionWCCI2020", topology | dispatch),
            ("ActionNeurips2020", topology | dispatch),
            ("ActionICAPS2021", topology | dispatch | bit(Curtail) | bit(RaiseAlarm)),
            ("ActionWCCI2022", topology | power),
            ("ActionIDF2023", topology | power | bit(RaiseAlert)),
        ];
        let found = classes.into_iter().find(|class| class.0 == name);
        let unknown = || Error::unknown("action class", name, classes.map(|class| class.0));
        found.map(|(name, kinds)| Self { name, kinds }).ok_or_else(unknown)
    }

    #[inline]
    pub fn allows(self, kind: OrderKind) -> bool {
        self.kinds >> kind as u16 & 1 == 1
    }
}
