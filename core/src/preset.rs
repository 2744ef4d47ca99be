//! Settings that an env recommends.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

/// A fragment of a run's configuration, laid over the defaults and under the user's settings.
///
/// Presets without a name apply by themselves; a named one applies with `--preset NAME`. Several
/// may share a name, to give each algorithm its own part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Preset {
    /// What `--preset` calls it.
    pub name: Option<String>,
    /// The only algorithm that it applies to.
    pub algorithm: Option<String>,
    /// If it is set, the preset applies only when the user chooses this reward, or a sum with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward: Option<String>,
    /// One line for `rlg describe`.
    pub description: String,
    /// Laid out like a configuration file: `steps`, and the tables `env`, `algo`, `obs`, `reward`.
    pub config: Value,
}

impl Preset {
    /// Reads presets from TOML.
    ///
    /// ```
    /// let presets = rlgrid_core::Preset::parse(r#"
    ///     [[preset]]
    ///     algorithm = "ppo"
    ///     config.steps = 100_000
    ///     config.algo = { n_envs = 8, gamma = 0.98 }
    /// "#)?;
    /// assert_eq!(presets[0].config["algo"]["n_envs"], 8);
    /// # Ok::<(), rlgrid_core::Error>(())
    /// ```
    pub fn parse(toml_text: &str) -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            preset: Vec<Preset>,
        }
        let file = toml::from_str::<File>(toml_text);
        file.map(|file| file.preset).map_err(|error| Error::input(error).context("presets"))
    }
}
