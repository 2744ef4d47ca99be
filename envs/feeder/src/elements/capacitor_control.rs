//! `CapControl`: the settings that switch a capacitor bank.

use super::regulator::Sensed;
use super::{Class, Edit, Element};
use crate::error::Result;
use crate::limits;
use crate::script::Value;

pub const CLASS: Class = Class::control(
    "capcontrol",
    "element terminal capacitor type ptratio ctratio onsetting offsetting delay voltoverride vmax \
     vmin delayoff deadtime ctphase ptphase vbus eventlog usermodel userdata pctminkvar reset \
     controlsignal basefreq enabled like",
    |_| Box::new(CapacitorControl::default()),
);

/// What the on and off settings are compared with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    Current,
    Voltage,
    Kvar,
    PowerFactor,
    /// A clock, a signal or a user's model, none of which runs in a snapshot.
    Schedule,
}

#[derive(Clone, Debug)]
pub struct CapacitorControl {
    pub capacitor: String,
    /// Where it measures, as `class.name`.
    pub element: String,
    pub terminal: usize,
    pub trigger: Trigger,
    pub on: Option<f64>,
    pub off: Option<f64>,
    pub pt_ratio: f64,
    pub ct_ratio: f64,
    pub pt_phase: Sensed,
    pub ct_phase: Sensed,
    /// Whether a voltage outside `voltage_range` switches the bank, whatever the trigger says.
    pub voltage_overrides: bool,
    pub voltage_range: [f64; 2],
    pub override_bus: Option<String>,
    /// The share of the bank's size that the load must reach before a poor power factor closes it.
    pub least_percent_kvar: f64,
    pub on_delay: f64,
    pub off_delay: f64,
}

impl Default for CapacitorControl {
    fn default() -> Self {
        Self {
            capacitor: String::new(),
            element: String::new(),
            terminal: 0,
            trigger: Trigger::Current,
            on: None,
            off: None,
            pt_ratio: 60.0,
            ct_ratio: 60.0,
            pt_phase: Sensed::Phase(0),
            ct_phase: Sensed::Phase(0),
            voltage_overrides: false,
            voltage_range: [115.0, 126.0],
            override_bus: None,
            least_percent_kvar: 50.0,
            on_delay: 15.0,
            off_delay: 15.0,
        }
    }
}

impl Element for CapacitorControl {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "capacitor" => {
                self.capacitor = value.name();
                edit.library.find("capacitor", &self.capacitor)?;
            }
            "element" => self.element = value.name(),
            "terminal" => self.terminal = value.count(limits::WINDINGS)? - 1,
            "type" => {
                // OpenDSS reads only the first letter.
                let initial = value.text().get(..1).map_or(value, Value::bare);
                self.trigger = match initial
                    .choice(&["current", "voltage", "kvar", "pf", "time", "follow"])?
                {
                    "current" => Trigger::Current,
                    "voltage" => Trigger::Voltage,
                    "kvar" => Trigger::Kvar,
                    "pf" => Trigger::PowerFactor,
                    _ => Trigger::Schedule,
                };
            }
            "usermodel" => self.trigger = Trigger::Schedule,
            "onsetting" => self.on = Some(value.number()?),
            "offsetting" => self.off = Some(value.number()?),
            "ptratio" => self.pt_ratio = value.non_negative()?,
            "ctratio" => self.ct_ratio = value.non_negative()?,
            "ptphase" => self.pt_phase = Sensed::parse(value)?,
            "ctphase" => self.ct_phase = Sensed::parse(value)?,
            "voltoverride" => self.voltage_overrides = value.yes()?,
            "vmin" => self.voltage_range[0] = value.number()?,
            "vmax" => self.voltage_range[1] = value.number()?,
            "vbus" => self.override_bus = Some(value.name()),
            "pctminkvar" => self.least_percent_kvar = value.number()?,
            "delay" => self.on_delay = value.number()?,
            "delayoff" => self.off_delay = value.number()?,
            _ => {}
        }
        Ok(())
    }
}
