//! The built-in grids, which play generated chronics under the competition rules.

use rlgrid_core::{Error, Result};
use serde::Deserialize;

use crate::grid::Grid;
use crate::nameplate::Nameplate;
use crate::rules::Rules;
use crate::settings::BuiltinSettings;
use crate::synthetic::{Climate, Generated, GeneratorSettings};
use crate::world::{Case, Extras, Origin, World};

#[derive(Clone, Copy)]
pub(crate) struct Builtin {
    pub env: &'static str,
    pub about: &'static str,
    figures: &'static str,
    presets: &'static str,
    generator: GeneratorSettings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Figures {
    grid: Nameplate,
    climate: Climate,
}

impl Builtin {
    pub const ALL: [Self; 2] = [
        Self {
            env: "topology-case5",
            about: "Topology control of a 5-substation grid: a smoke test",
            figures: include_str!("../grids/case5.toml"),
            presets: "",
            generator: GeneratorSettings::new(80, 7, 1.0),
        },
        Self {
            env: "topology-case14",
            about: "Topology control of the IEEE 14-bus grid",
            figures: include_str!("../grids/case14.toml"),
            presets: include_str!("../presets-case14.toml"),
            // At the real loads, doing nothing survives most windows.
            generator: GeneratorSettings::new(1000, 3, 1.08),
        },
    ];

    pub fn defaults(self) -> BuiltinSettings {
        BuiltinSettings { generator: self.generator, ..BuiltinSettings::default() }
    }

    pub fn open(self, settings: BuiltinSettings) -> Result<World> {
        let Figures { mut grid, climate } = toml::from_str(self.figures).map_err(Error::failure)?;
        (grid.has_costs, grid.has_ramps) = (true, true);
        for unit in grid.generators.iter_mut().filter(|unit| !unit.is_renewable()) {
            (unit.ramp_up, unit.ramp_down) = (unit.max_mw, unit.max_mw);
        }
        let case = Case {
            grid: Grid::new(grid)?,
            rules: Rules::COMPETITION,
            source: Box::new(Generated::new(climate, settings.generator)),
            extras: Extras::new(Origin::Builtin { seed: settings.generator.seed }, self.presets),
        };
        World::new(case, settings.into())
    }
}
