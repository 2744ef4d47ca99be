//! The env's settings, and the competition's `[env_conf]` file that can supply them.

use std::fmt::Debug;
use std::path::Path;

use rlgrid_plugin_sdk::{Error, FilePath, Result, require, settings};
use rlgrid_tables::Text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const FILE_LIMIT_MIB: u64 = 1;
const MAX_MAPS: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// A TOML file whose `[env_conf]` table gives any of the next six settings.
    pub conf: Option<FilePath>,
    /// The numbers of the generated maps to train on.
    #[schemars(length(min = 1, max = MAX_MAPS), inner(range(min = 1, max = 10)))]
    pub map: Vec<i64>,
    /// Whether each training episode draws its map at random, or takes the next in the list.
    pub map_random: bool,
    /// How many other robots there are.
    #[schemars(range(min = 1, max = 4))]
    pub robot_count: i64,
    /// How many chargers there are.
    #[schemars(range(min = 1, max = 4))]
    pub charger_count: i64,
    /// How many steps an episode lasts.
    #[schemars(range(min = 1, max = 2000))]
    pub max_step: i64,
    /// How many steps a full battery lasts.
    #[schemars(range(min = 100, max = 999))]
    pub battery_max: i64,
    /// Whether to mask blocked moves. The competition's mask allows everything.
    pub true_mask: bool,
    /// Text maps to train on, in place of the generated ones.
    #[schemars(length(max = MAX_MAPS))]
    pub map_files: Vec<FilePath>,
    /// Text maps to validate on; by default `map_files`, or else generated maps 16 to 20.
    #[schemars(length(max = MAX_MAPS))]
    pub validation_map_files: Vec<FilePath>,
    /// Text maps to test on; by default `map_files`, or else generated maps 11 to 15.
    #[schemars(length(max = MAX_MAPS))]
    pub test_map_files: Vec<FilePath>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            conf: None,
            map: (1..=10).collect(),
            map_random: false,
            robot_count: 4,
            charger_count: 4,
            max_step: 1000,
            battery_max: 200,
            true_mask: false,
            map_files: Vec::new(),
            validation_map_files: Vec::new(),
            test_map_files: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfFile {
    env_conf: EnvConf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EnvConf {
    map: Option<Vec<i64>>,
    map_random: Option<bool>,
    robot_count: Option<i64>,
    charger_count: Option<i64>,
    max_step: Option<i64>,
    battery_max: Option<i64>,
}

impl Settings {
    /// The settings with those of `conf` filled in.
    pub fn resolved(mut self) -> Result<Self> {
        if let Some(path) = self.conf.clone() {
            let text = Text::read_at_most(&path, FILE_LIMIT_MIB)?;
            self.adopt(text.as_str()).map_err(|error| error.context(Path::display(&path)))?;
        }
        Ok(self)
    }

    fn adopt(&mut self, toml_text: &str) -> Result<()> {
        let file = toml::from_str::<ConfFile>(toml_text).map_err(Error::input)?.env_conf;
        let default = Self::default();
        take("map", file.map, &mut self.map, default.map)?;
        take("map_random", file.map_random, &mut self.map_random, default.map_random)?;
        take("robot_count", file.robot_count, &mut self.robot_count, default.robot_count)?;
        take("charger_count", file.charger_count, &mut self.charger_count, default.charger_count)?;
        take("max_step", file.max_step, &mut self.max_step, default.max_step)?;
        take("battery_max", file.battery_max, &mut self.battery_max, default.battery_max)?;
        settings::check("env_conf", self)
    }
}

/// Takes the file's value for a setting, unless the user has also chosen a different one.
fn take<T: PartialEq + Debug>(key: &str, file: Option<T>, slot: &mut T, default: T) -> Result<()> {
    if let Some(value) = file {
        require!(
            *slot == default || *slot == value,
            "`env_conf.{key}` is {value:?}, but `env.{key}` is {slot:?}; give only one"
        );
        *slot = value;
    }
    Ok(())
}
