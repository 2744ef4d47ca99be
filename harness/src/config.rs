//! A run's resolved configuration, and the file that holds one.

use std::path::Path;
use std::time::Duration;

use rlgrid_core::settings::Catalog;
use rlgrid_core::{Choice, Error, FilePath, Result, TaskConfig, Teamwork, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::player::MAX_EPISODES;
use crate::table::normalised;
use crate::{Interval, Steps, files, relocation};

const VERSION: u64 = 1;
const FILE_LIMIT_MIB: u64 = 16;

/// Everything that decides a run's result, with every default filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RunConfig {
    /// The version of the configuration format.
    pub version: u64,
    /// How many decisions to train for, over all envs: a count such as `500k`, or `endless`.
    pub steps: Steps,
    /// The seed from which all of the run's randomness is drawn.
    pub seed: u64,
    /// The backend that runs the networks: `fused`, `ndarray`, `flex` or `wgpu`.
    pub backend: String,
    /// A policy, checkpoint or run whose weights to start from.
    pub init_from: Option<FilePath>,
    /// How often to save a checkpoint: in steps (`50k`), in wall time (`90s`, `30m`, `2h`) or
    /// `never`. A run also saves one when it stops.
    pub checkpoint_every: Interval,
    /// How many of the latest checkpoints to keep; 0 keeps all.
    pub keep_checkpoints: usize,
    /// How often, in steps, to play validation episodes and keep the best policy.
    pub validate_every: Interval,
    /// How many episodes a validation plays; by default, as many as the env suggests.
    #[schemars(range(min = 1, max = MAX_EPISODES))]
    pub validation_episodes: Option<u64>,
    /// The metric by which the best policy is chosen.
    pub validation_metric: String,
    /// How often, in steps, to write a row of the learner's metrics.
    pub log_every: Interval,
    /// How often to log a summary of the learner and of recent episodes.
    pub summary_every: Interval,
    /// How many resets and steps may fail before the run stops. After each, the env is rebuilt.
    pub max_env_failures: u64,
    /// After how many ticks to cut an episode that has not ended; by default, the env's limit.
    #[schemars(range(min = 1))]
    pub max_episode_ticks: Option<u64>,
    /// Allows a test on data that training or tuning used. The result is labelled in-sample.
    pub in_sample: bool,
    /// The wrappers, in order. Each is a table with its `name` and its settings.
    #[schemars(with = "Vec<Value>")]
    pub wrappers: Vec<Choice>,
    /// How the agents that an env declares are trained.
    pub agents: Teamwork,
    /// The simulator.
    #[schemars(skip)]
    pub env: Choice,
    /// The algorithm.
    #[schemars(skip)]
    pub algo: Choice,
    /// The observer.
    #[schemars(skip)]
    pub obs: Choice,
    /// The reward.
    #[schemars(skip)]
    pub reward: Choice,
}

impl Default for RunConfig {
    fn default() -> Self {
        Self {
            version: VERSION,
            steps: Steps(Some(100_000)),
            seed: 0,
            backend: "fused".to_owned(),
            init_from: None,
            checkpoint_every: Interval::Time(Duration::from_secs(300)),
            keep_checkpoints: 3,
            validate_every: Interval::Never,
            validation_episodes: None,
            validation_metric: "return".to_owned(),
            log_every: Interval::Steps(1000),
            summary_every: Interval::Time(Duration::from_secs(60)),
            max_env_failures: 100,
            max_episode_ticks: None,
            in_sample: false,
            wrappers: Vec::new(),
            agents: Teamwork::InTurn,
            env: Choice::default(),
            algo: Choice::default(),
            obs: Choice::default(),
            reward: Choice::default(),
        }
    }
}

impl RunConfig {
    /// The settings outside the four tables, with their defaults and descriptions.
    #[doc(hidden)]
    pub fn catalog() -> Catalog {
        Catalog::of(&Self::default())
    }

    /// Reads a run's `config.toml`.
    pub fn read(path: &Path) -> Result<Self> {
        rlgrid_core::settings::parse("", &read_table(path)?).map_err(|e| e.context(path.display()))
    }

    /// The text of a configuration file that gives this run again.
    pub fn to_toml(&self) -> Result<String> {
        table_to_toml(self.to_table())
    }

    /// Its env, observer and reward.
    pub fn task(&self) -> TaskConfig {
        let mut task = TaskConfig::default();
        task.env = self.env.clone();
        task.obs = Some(self.obs.clone());
        task.reward = Some(self.reward.clone());
        task.wrappers.clone_from(&self.wrappers);
        task.agents = Some(self.agents).filter(|&agents| agents != Teamwork::InTurn);
        task
    }

    /// As a configuration file holds it: TOML has no null, so unset settings are left out.
    #[doc(hidden)]
    pub fn to_table(&self) -> Value {
        normalised(&serde_json::to_value(self).unwrap_or_default())
    }

    pub(crate) fn validate(&self) -> Result<()> {
        require!(i64::try_from(self.seed).is_ok(), "`seed` must be at most {}", i64::MAX);
        for (key, interval) in
            [("validate_every", self.validate_every), ("log_every", self.log_every)]
        {
            require!(
                !matches!(interval, Interval::Time(_)),
                "`{key}` must be a count of steps, not a time, so that the run can be reproduced"
            );
        }
        let ranged = serde_json::json!({
            "validation_episodes": self.validation_episodes,
            "max_episode_ticks": self.max_episode_ticks,
        });
        Self::catalog().resolve("", &normalised(&ranged)).map(drop)
    }
}

/// Writes settings as a configuration file, leaving out those that are unset.
pub fn table_to_toml(table: Value) -> Result<String> {
    toml::to_string(&normalised(&table))
        .map_err(|error| Error::input(format!("the settings do not fit in TOML: {error}")))
}

/// Writes a configuration file, whose paths follow it if it is moved along with their files.
pub fn write_table(path: &Path, mut table: Value) -> Result<()> {
    relocation::stamp(&mut table, path);
    files::write_whole(path, table_to_toml(table)?)
}

/// Reads a configuration file of a version that this program knows.
pub fn read_table(path: &Path) -> Result<Value> {
    let text = files::read_text(path, FILE_LIMIT_MIB)?;
    let table: toml::Table = toml::from_str(&text).map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = 1 + before.matches('\n').count();
        let hint = text.lines().nth(line - 1).and_then(lookalike).unwrap_or_default();
        Error::input(format!("{}:{line}: {}{hint}", path.display(), error.message().trim_end()))
    })?;
    let mut table = from_toml("", table.into()).map_err(|error| error.context(path.display()))?;
    relocation::follow(&mut table, path);
    let version = table["version"].as_u64().unwrap_or(VERSION);
    require!(
        (1..=VERSION).contains(&version),
        "{} has format version {version}, but this rlg reads up to {VERSION}",
        path.display()
    );
    Ok(table)
}

/// Names what a word processor or a web page puts in place of TOML's own characters.
fn lookalike(line: &str) -> Option<&'static str> {
    line.chars().find_map(|character| match character {
        '\u{a0}' | '\u{202f}' => Some(" (the line has a no-break space; use a plain one)"),
        '“' | '”' | '„' | '‘' | '’' => {
            Some(" (the line has curly quotes; use straight ones)")
        }
        '−' | '–' => Some(" (the line has a typeset dash; use -)"),
        _ => None,
    })
}

/// Dates become text. JSON would turn `nan` and `inf` into null, which means "unset", so they are
/// refused.
pub(crate) fn from_toml(key: &str, value: toml::Value) -> Result<Value> {
    Ok(match value {
        toml::Value::String(text) => {
            require!(
                !text.contains(char::REPLACEMENT_CHARACTER),
                "setting `{key}` is not UTF-8; save the file as UTF-8 text"
            );
            text.into()
        }
        toml::Value::Integer(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Float(number) => {
            require!(number.is_finite(), "setting `{key}` is {number}, but must be finite");
            number.into()
        }
        toml::Value::Array(items) => {
            items.into_iter().map(|item| from_toml(key, item)).collect::<Result<_>>()?
        }
        toml::Value::Table(table) => {
            let entries = table.into_iter().map(|(name, value)| {
                let value = from_toml(format!("{key}.{name}").trim_start_matches('.'), value)?;
                Ok((name, value))
            });
            Value::Object(entries.collect::<Result<_>>()?)
        }
    })
}
