//! `CapControl`: the settings that switch a capacitor bank.

use super::library::Switching;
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
    /// The hour of the day.
    Time,
    /// By the property that chose it.
    Unsupported(&'static str),
}

#[derive(Clone, Debug)]
pub struct CapacitorControl {
    pub capacitor: Option<usize>,
    /// Where it measures.
    pub element: Option<usize>,
    pub terminal: usize,
    pub trigger: Trigger,
    /// To close and to open.
    pub settings: [f64; 2],
    pub power_factors: [f64; 2],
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
    /// How long a bank must stay open, and the time at which it last opened.
    pub dead_time: f64,
    pub opened_at: f64,
}

impl Default for CapacitorControl {
    fn default() -> Self {
        Self {
            capacitor: None,
            element: None,
            terminal: 0,
            trigger: Trigger::Current,
            settings: [300.0, 200.0],
            power_factors: [0.95, -0.95],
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
            dead_time: 300.0,
            opened_at: f64::NEG_INFINITY,
        }
    }
}

impl Element for CapacitorControl {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "capacitor" => self.capacitor = Some(edit.library.find("capacitor", &value.name())?),
            "element" => self.element = Some(edit.library.find_element(value)?),
            "terminal" => self.terminal = value.count(limits::WINDINGS)? - 1,
            "type" => {
                let types = ["current", "voltage", "kvar", "pf", "time", "follow"];
                self.trigger = match value.initial_choice(&types)? {
                    "current" => Trigger::Current,
                    "voltage" => Trigger::Voltage,
                    "kvar" => Trigger::Kvar,
                    "pf" => Trigger::PowerFactor,
                    "time" => Trigger::Time,
                    _ => Trigger::Unsupported("type=follow"),
                };
            }
            "usermodel" => self.trigger = Trigger::Unsupported("usermodel"),
            "onsetting" | "offsetting" => {
                let which = usize::from(property == "offsetting");
                self.settings[which] = value.number()?;
                // As in OpenDSS, a power factor counts only after `type=pf`.
                if self.trigger == Trigger::PowerFactor {
                    self.power_factors[which] = self.settings[which];
                }
            }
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
            "deadtime" => self.dead_time = value.number()?,
            _ => {}
        }
        Ok(())
    }

    /// Every edit closes the bank's terminal, though not its steps.
    fn end_edit(&mut self, edit: &mut Edit) -> Result<()> {
        edit.library.switch(self.capacitor.map(|bank| Switching::whole(bank, 0, false)));
        Ok(())
    }

    fn reset(&mut self) -> Option<Switching> {
        self.opened_at = f64::NEG_INFINITY;
        self.capacitor.map(|bank| Switching::whole(bank, 0, false))
    }
}
