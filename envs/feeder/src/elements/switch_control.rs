//! `SwtControl`, `Fuse`, `Relay` and `Recloser`. Nothing trips in a snapshot, but any of them can
//! declare the element that it switches to be open.

use super::{Class, Edit, Element, Library};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::script::Value;

pub const CLASS: Class = Class::control(
    "swtcontrol",
    "switchedobj switchedterm action lock delay normal state reset basefreq enabled like",
    |_| Box::new(SwitchControl { waits_for_controls: true, ..SwitchControl::default() }),
);

pub const fn protection(name: &'static str) -> Class {
    let properties = "monitoredobj monitoredterm switchedobj switchedterm type action state like";
    Class::data(name, properties, |_| Box::new(SwitchControl::default())).lenient()
}

#[derive(Clone, Debug, Default)]
pub struct SwitchControl {
    /// As `class.name`.
    pub target: String,
    pub terminal: usize,
    /// Whether `action` waits for controls to act, rather than taking effect at once.
    waits_for_controls: bool,
    is_locked: bool,
    /// Whether that action is to open.
    action: Option<bool>,
    /// Whether each phase, or the one entry for all, is to be open at the end of the line.
    state: Vec<bool>,
}

fn is_open(value: Value) -> Result<bool> {
    Ok(value.choice(&["open", "closed", "trip"])? != "closed")
}

impl SwitchControl {
    /// Whether it opens or closes its element when controls act, if either.
    pub fn pending(&self) -> Option<bool> {
        self.action.filter(|_| !self.is_locked)
    }
}

impl Element for SwitchControl {
    fn set(&mut self, property: &str, value: Value, _: &mut Edit) -> Result<()> {
        match property {
            "monitoredobj" | "switchedobj" => self.target = value.name(),
            "monitoredterm" | "switchedterm" => self.terminal = value.count(limits::WINDINGS)? - 1,
            "lock" => self.is_locked = value.yes()?,
            _ if self.is_locked => {}
            "action" | "normal" if self.waits_for_controls => self.action = Some(is_open(value)?),
            "action" | "state" => {
                self.state = value.items()?.into_iter().map(is_open).collect::<Result<_>>()?;
                ensure!(self.state.len() <= limits::CONDUCTORS, "there are too many phases");
                self.action = None;
            }
            _ => {}
        }
        Ok(())
    }

    fn end_edit(&mut self, library: &mut Library) -> Result<()> {
        if self.state.is_empty() || self.target.is_empty() {
            return Ok(());
        }
        let target = self.target.split_once('.');
        let (class, name) = target.ok_or_else(|| Error::new("expected class.name to switch"))?;
        let index = library.find(class, name)?;
        let switches = &mut library.objects[index].switches;
        let is_ganged = self.state.iter().all(|&is_open| is_open == self.state[0]);
        for (phase, is_open) in self.state.drain(..).enumerate() {
            switches.set(self.terminal, Some(phase).filter(|_| !is_ganged), is_open);
        }
        Ok(())
    }
}
