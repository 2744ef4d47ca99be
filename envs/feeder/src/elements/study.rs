//! The options of a script that bear on its elements, and its clock.

use super::EarthModel;
use crate::limits;

/// What `Solve` does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Snapshot,
    Daily,
    Yearly,
    /// One that is not built, by OpenDSS's name.
    Other(&'static str),
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot",
            Self::Daily => "daily",
            Self::Yearly => "yearly",
            Self::Other(name) => name,
        }
    }

    pub fn follows_shapes(self) -> bool {
        matches!(self, Self::Daily | Self::Yearly)
    }
}

/// When controls act.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ControlMode {
    Off,
    /// In the order of their delays, which take no time.
    Static,
    /// As the clock passes their delays.
    Time,
    /// At once, moving the clock on by their delays.
    Event,
}

#[derive(Clone, Copy, Debug)]
pub struct Study {
    /// In hertz.
    pub frequency: f64,
    pub load_multiplier: f64,
    pub generation_multiplier: f64,
    /// Scales the irradiance of every PV system.
    pub sunlight: f64,
    pub earth_model: EarthModel,
    /// Of the last line whose constants came from its conductors.
    pub last_earth_model: EarthModel,
    /// Whether each phase stands for all three of a balanced circuit.
    pub is_positive_sequence: bool,
    pub loads_are_admittances: bool,
    /// Whether the year is past 0, so that growth shapes apply.
    pub has_growth: bool,
    pub mode: Mode,
    /// The one in force, and the one that the script chose. Some modes of solution override it.
    pub control_mode: ControlMode,
    pub chosen_control_mode: ControlMode,
    pub control_rounds: usize,
    pub seconds: f64,
    pub step_seconds: f64,
    /// Steps that one `Solve` runs in a time series.
    pub steps: usize,
}

impl Study {
    pub fn new(frequency: f64) -> Self {
        Self {
            frequency,
            load_multiplier: 1.0,
            generation_multiplier: 1.0,
            sunlight: 1.0,
            earth_model: EarthModel::Deri,
            last_earth_model: EarthModel::Deri,
            is_positive_sequence: false,
            loads_are_admittances: false,
            has_growth: false,
            mode: Mode::Snapshot,
            control_mode: ControlMode::Static,
            chosen_control_mode: ControlMode::Static,
            control_rounds: *limits::CONTROL_ROUNDS.start(),
            seconds: 0.0,
            step_seconds: 3600.0,
            steps: 1,
        }
    }

    /// Zeroes the clock, and takes the mode's defaults.
    pub fn set_mode(&mut self, mode: Mode) {
        (self.mode, self.seconds, self.step_seconds) = (mode, 0.0, 3600.0);
        self.steps = if mode == Mode::Yearly { 8760 } else { 24 };
        self.control_mode = match mode {
            Mode::Other("dutycycle" | "dynamic") => ControlMode::Time,
            _ => self.chosen_control_mode,
        };
    }

    /// From the power in the modelled phases to that in the circuit.
    pub fn power_scale(&self) -> f64 {
        if self.is_positive_sequence { 3.0 } else { 1.0 }
    }

    /// Summed as in OpenDSS, since the last bit decides which point of a shape is nearest.
    pub fn hour(&self) -> f64 {
        let whole = (self.seconds / 3600.0).floor();
        whole + (self.seconds - 3600.0 * whole) / 3600.0
    }
}
