//! A battery without losses, and the rule that drives it from the voltage at its bus.

use std::ops::Range;

use rlgrid_core::{Error, Result, require};
use rlgrid_feeder::{Circuit, LoadId};
use serde::{Deserialize, Serialize};

use crate::network::{self, Attachment};
use crate::settings::{BatterySettings, Control, GridSettings, RuleOutput};
use crate::shape::HOUR;
use crate::system::Site;

/// The size of a battery that the settings leave open.
const SHARE_OF_SITE: f64 = 0.2;
const HOURS_OF_ENERGY: f64 = 2.0;
/// Its inverter gives the ordered power at any voltage that a working feeder has.
const CONSTANT_POWER_PU: [f64; 2] = [0.8, 1.2];

/// Real power in kW and reactive power in kvar, over all phases. Positive goes to the grid.
pub(crate) type Power = [f64; 2];

pub(crate) struct Battery {
    pub settings: BatterySettings,
    /// The first site at its bus.
    pub site: Option<usize>,
    /// As the settings say, unless the policy controls another site alone.
    pub control: Control,
    /// Its kW, and its kVA.
    pub ratings: Power,
    pub kwh: f64,
    pub branches: Vec<LoadId>,
    /// The phases of its bus, among the local voltages.
    pub sensed: Range<usize>,
}

/// What a battery did in the last tick.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BatteryState {
    pub output: Power,
    pub stored_kwh: f64,
}

impl Battery {
    /// Connects `env.batteries[at]`, and adds the nodes of its bus to `local`.
    pub fn connect(
        all: &GridSettings,
        at: usize,
        sites: &[Site],
        circuit: &mut Circuit,
        local: &mut Vec<usize>,
    ) -> Result<Self> {
        let settings = all.batteries[at].clone();
        let branches = Attachment {
            bus: &settings.bus,
            phases: settings.phases.as_deref(),
            connection: settings.connection,
            power_factor: 1.0,
            constant_power_pu: CONSTANT_POWER_PU,
            typical_kw: 0.0,
        }
        .connect(circuit)?;

        let site = all.sites.iter().position(|s| s.bus.0.eq_ignore_ascii_case(&settings.bus.0));
        let usual_kw = site.map(|at| SHARE_OF_SITE * sites[at].typical_kw).filter(|&kw| kw > 0.0);
        let unsized_error = || Error::input("it needs `kw`, since no site at its bus draws power");
        let kw = settings.kw.or(usual_kw).ok_or_else(unsized_error)?;
        let kva = settings.kva.unwrap_or(kw);
        require!(kva >= kw, "its `kva` must be at least its {kw:.0} kW");
        require!(
            site.is_some() || !all.per_site || settings.control != Control::Policy,
            "with `env.per_site`, it must stand at a site's bus, or have `control = \"rule\"`"
        );
        let is_foreign = all.site.is_some() && site.map(|at| &sites[at].name) != all.site.as_ref();
        Ok(Self {
            site,
            control: match settings.control {
                Control::Policy if is_foreign => Control::Off,
                control => control,
            },
            ratings: [kw, kva],
            kwh: settings.kwh.unwrap_or(HOURS_OF_ENERGY * kw),
            branches,
            sensed: network::watch(circuit, &settings.bus, local)?,
            settings,
        })
    }

    /// The real (`part` 0) or reactive power of one of the policy's choices.
    pub fn power_at(&self, part: usize, level: usize) -> f64 {
        (2.0 * level as f64 / (self.settings.levels - 1) as f64 - 1.0) * self.ratings[part]
    }

    /// Droop on the least voltage at its bus.
    pub fn rule(&self, local_voltages: &[f64]) -> Power {
        let BatterySettings { deadband_pu, saturation_pu, rule_output, .. } = self.settings;
        let least = local_voltages[self.sensed.clone()].iter().copied().fold(f64::MAX, f64::min);
        let size = ((1.0 - least).abs() - deadband_pu) / (saturation_pu - deadband_pu);
        let share = if size > 0.0 { size.min(1.0).copysign(1.0 - least) } else { 0.0 };
        match rule_output {
            RuleOutput::Real => [share * self.ratings[0], 0.0],
            RuleOutput::Reactive => [0.0, share * self.ratings[1]],
        }
    }

    /// Follows an order for a second, as far as its energy allows. Reactive power gets what the
    /// real power leaves of the inverter's rating.
    pub fn run(&self, [kw, kvar]: Power, stored_kwh: f64) -> BatteryState {
        let kw = kw.min(stored_kwh * HOUR).max((stored_kwh - self.kwh) * HOUR);
        let headroom = (self.ratings[1].powi(2) - kw * kw).max(0.0).sqrt();
        BatteryState {
            output: [kw, kvar.clamp(-headroom, headroom)],
            stored_kwh: (stored_kwh - kw / HOUR).clamp(0.0, self.kwh),
        }
    }
}
