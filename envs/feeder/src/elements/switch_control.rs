//! `SwtControl`: opens or closes a terminal, at once or when controls act.

use super::library::Switching;
use super::{Class, Edit, Element};
use crate::error::Result;
use crate::limits;
use crate::script::Value;

pub const CLASS: Class = Class::control(
    "swtcontrol",
    "switchedobj switchedterm action lock delay normal state reset basefreq enabled like",
    |_| Box::new(SwitchControl { delay: 120.0, ..SwitchControl::default() }),
);

#[derive(Clone, Debug, Default)]
pub struct SwitchControl {
    pub target: Option<usize>,
    pub terminal: usize,
    pub delay: f64,
    is_locked: bool,
    /// As it last left its terminal. It does not see `Open` and `Close`.
    is_open: bool,
    wants_open: bool,
    is_normally_open: Option<bool>,
}

pub fn is_open(value: Value) -> Result<bool> {
    Ok(value.initial_choice(&["open", "closed", "trip"])? != "closed")
}

impl SwitchControl {
    /// Whether it will operate when controls act.
    pub fn is_pending(&self) -> bool {
        self.wants_open != self.is_open && !self.is_locked
    }

    pub fn operate(&mut self) -> Option<Switching> {
        self.is_open = self.wants_open;
        Some(Switching::whole(self.target?, self.terminal, self.is_open))
    }
}

impl Element for SwitchControl {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "switchedobj" => self.target = Some(edit.library.find_element(value)?),
            "switchedterm" => self.terminal = value.count(limits::WINDINGS)? - 1,
            "delay" => self.delay = value.number()?,
            "lock" => self.is_locked = value.yes()?,
            "reset" if value.yes()? => {
                self.is_locked = false;
                edit.library.switch(self.reset());
            }
            "action" | "normal" | "state" if !self.is_locked => {
                self.wants_open = is_open(value)?;
                if property == "normal" || self.is_normally_open.is_none() {
                    self.is_normally_open = Some(self.wants_open);
                }
                if property == "state" {
                    edit.library.switch(self.operate());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn reset(&mut self) -> Option<Switching> {
        if self.is_locked {
            return None;
        }
        self.wants_open = self.is_normally_open.unwrap_or(false);
        self.operate()
    }
}
