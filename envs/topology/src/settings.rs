//! The envs' settings.

use rlgrid_core::{FilePath, Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::baselines::ExpertSettings;
use crate::folder::Names;
use crate::grid::Grid;
use crate::nameplate::Physics;
use crate::opponent::Attack;
use crate::rules::RuleChanges;
use crate::split::SplitSettings;
use crate::synthetic::GeneratorSettings;
use crate::world::{Extras, Origin};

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
        /// `unitary`: do nothing, or set one whole substation. `direct`: any switching, every step.
        /// `listed`: an entry of `action_list`.
        actions: Actions = Actions::Unitary,
        /// A JSON list of actions, each in the form of Grid2Op's `as_serializable_dict`.
        action_list: Option<FilePath> = None,
        /// Attacks in place of any opponent's. The first action of an episode is step 1.
        attacks: Vec<ScriptedAttack> = Vec::new(),
        /// The baseline `expert`.
        expert: ExpertSettings = ExpertSettings::default(),
        /// With unitary or listed actions, the policy decides only at the start and in danger.
        gate: bool = true,
        /// What counts as danger.
        danger: Danger = Danger::default(),
        /// With unitary or listed actions, a step that would do nothing closes an open line if it may.
        reconnect: bool = false,
        /// With unitary or listed actions, a step that would do nothing puts a split substation back
        /// on one busbar, if every line is closed and the peak loading is below this.
        #[schemars(range(min = 0))]
        restore_rho: f64 = 0.0,
        /// The unitary actions to keep, each a substation and its elements' busbars, as in
        /// `"3:112122"`. An empty list keeps them all.
        #[schemars(length(max = 100_000))]
        shortlist: Vec<String> = Vec::new(),
        /// Fills an empty `shortlist` with at most this many actions, which win in simulation on
        /// training episodes. With 0 it stays empty.
        shortlist_size: usize = 0,
        /// A substation with more unitary actions keeps those that best relieve the training data.
        #[schemars(range(min = 2))]
        max_actions_per_substation: usize = 256,
        /// The steps of one window. A chronic with fewer plays whole.
        #[schemars(range(min = 1))]
        window_steps: usize = 864,
        /// Which windows of a validation or test chronic are played: `all`, the `hardest` for
        /// doing nothing, or `auto`, which is `all` if the first chronic has at most five.
        evaluation: Evaluation = Evaluation::Auto,
        /// How training draws windows: `prioritised` favours those in which the agent died early.
        sampling: Sampling = Sampling::Prioritised,
        /// How many training chronics are in play at a time, as they take turns. If unset it is
        /// all, or 8 of a folder whose training chronics take over 16 MiB.
        #[schemars(range(min = 1))]
        pool: Option<usize> = None,
        /// The memory, in MiB, in which chronics are kept once they have been loaded.
        cache_mib: u32 = 512,
        /// The step at which reports draw the grid; the episode's last if unset.
        picture_step: Option<u64> = None,
    }
    FolderSettings {
        /// The Grid2Op environment folder.
        data: Option<FilePath> = None,
        /// Which environment to play, if `data` is a folder of several. They take turns if it is unset.
        mix: Option<String> = None,
        /// Which of Grid2Op's backends to follow where they disagree.
        physics: Physics = Physics::Lightsim2grid,
        /// `off` plays without the folder's opponent.
        opponent: Switch = Switch::On,
        /// One of Grid2Op's action classes, such as `PlayableAction`, in place of the folder's.
        action_class: Option<String> = None,
        /// The level of `difficulty_levels.json`; `competition`, or else the highest, if unset.
        difficulty: Option<String> = None,
        /// Amperes in line order, in place of the folder's.
        thermal_limits: Vec<f64> = Vec::new(),
        /// Draws maintenance at random, if the folder asks for that.
        random_maintenance: bool = true,
        /// `generated` plays chronics that vary around the mean day of the folder's first.
        chronics: Chronics = Chronics::Folder,
        /// The generated chronics.
        generator: GeneratorSettings = GeneratorSettings::FOR_FOLDERS,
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
    Listed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Chronics {
    Folder,
    Generated,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScriptedAttack {
    /// The first step in which the line is open.
    #[schemars(range(min = 1))]
    step: u32,
    /// The line's id or name.
    line: LineRef,
    /// For how many steps it is held open.
    #[schemars(range(min = 1))]
    duration: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a line's id or name")]
enum LineRef {
    Id(usize),
    Name(String),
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
    #[schemars(range(min = 0))]
    rho: f64,
    /// The same, for a small line.
    #[schemars(range(min = 0))]
    small_line_rho: f64,
    /// A line is small if its thermal limit is below this many amperes.
    #[schemars(range(min = 0))]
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
    pub fn validate(&self, grid: &Grid, extras: &Extras) -> Result<()> {
        require!(
            (self.actions == Actions::Listed) == self.action_list.is_some(),
            "`env.actions=listed` and `env.action_list` need each other"
        );
        self.refuse_idle_rules(grid, extras)
    }

    /// Refuses a change to a rule about something that the grid does not have.
    fn refuse_idle_rules(&self, grid: &Grid, extras: &Extras) -> Result<()> {
        let rules = &self.rules;
        let storage = (!grid.plate.storage.is_empty(), "storage");
        let alarms = (extras.watch.attention.is_some(), "alarms");
        let alerts = (!extras.watch.alertable.is_empty(), "alerts");
        let files = (!matches!(extras.origin, Origin::Builtin { .. }), "initial states");
        for (key, is_set, (is_there, what)) in [
            ("INIT_STORAGE_CAPACITY", rules.init_storage_capacity.is_some(), storage),
            ("ACTIVATE_STORAGE_LOSS", rules.activate_storage_loss.is_some(), storage),
            ("ALARM_BEST_TIME", rules.alarm_best_time.is_some(), alarms),
            ("ALARM_WINDOW_SIZE", rules.alarm_window_size.is_some(), alarms),
            ("ALERT_TIME_WINDOW", rules.alert_time_window.is_some(), alerts),
            (
                "IGNORE_INITIAL_STATE_TIME_SERIE",
                rules.ignore_initial_state_time_serie.is_some(),
                files,
            ),
        ] {
            require!(is_there || !is_set, "`env.rules.{key}` is set, but the grid has no {what}");
        }
        Ok(())
    }

    pub fn scripted_attacks(&self, grid: &Grid) -> Result<Vec<Attack>> {
        let lines = Names::new("line", &grid.line_names);
        let resolve = |&ScriptedAttack { step, ref line, duration }: &ScriptedAttack| {
            Ok(Attack { step, line: lines.id(&serde_json::json!(line))?, duration })
        };
        let attacks: Result<_> = self.attacks.iter().map(resolve).collect();
        attacks.map_err(|error| error.context("`env.attacks`"))
    }
}
