//! The devices of a feeder that a program can read and set.

use super::Simulation;
use crate::circuit::Part;
use crate::elements::{
    Capacitor, Element, Generator, Load, PvSystem, Reactive, Storage, Switching, Transformer,
};
use crate::error::{Result, bail, ensure};

/// A sort of device, and the meaning of its setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A transformer that a `RegControl` names. Its setting is the ratio on its second winding.
    Regulator,
    /// Its setting is the number of its steps that are closed.
    Capacitor,
    /// Its setting is the kW that it discharges, or if negative charges. That is cut to what its
    /// energy allows for a step.
    Battery,
    /// Its setting is the kvar that it generates, within its own limits.
    Pv,
    /// It has no setting, only a multiplier.
    Load,
    /// Likewise.
    Generator,
}

/// Names a device in every simulation of the same circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    kind: DeviceKind,
    part: usize,
}

impl Simulation {
    /// Those in service, in the script's order.
    pub fn devices(&self, kind: DeviceKind) -> Vec<Device> {
        let is_of_kind = |&part: &usize| {
            let element = &self.circuit.parts[part].object.element;
            match kind {
                DeviceKind::Regulator => {
                    element.as_a::<Transformer>().is_some()
                        && self.roles.tuned.binary_search(&part).is_ok()
                }
                DeviceKind::Capacitor => element.as_a::<Capacitor>().is_some(),
                DeviceKind::Battery => element.as_a::<Storage>().is_some(),
                DeviceKind::Pv => element.as_a::<PvSystem>().is_some(),
                DeviceKind::Load => element.as_a::<Load>().is_some(),
                DeviceKind::Generator => element.as_a::<Generator>().is_some(),
            }
        };
        (0..self.circuit.parts.len()).filter(is_of_kind).map(|part| Device { kind, part }).collect()
    }

    fn part(&self, device: Device) -> &Part {
        &self.circuit.parts[device.part]
    }

    fn view<T: Element>(&self, device: Device) -> Option<&T> {
        self.part(device).object.element.as_a()
    }

    /// In lower case, without its class.
    pub fn name(&self, device: Device) -> &str {
        &self.part(device).object.name
    }

    /// The least and the greatest setting that [`set`](Self::set) takes.
    pub fn range(&self, device: Device) -> [f64; 2] {
        if let Some(transformer) = self.view::<Transformer>(device) {
            [transformer.windings[1].min_tap, transformer.windings[1].max_tap]
        } else if let Some(bank) = self.view::<Capacitor>(device) {
            [0.0, bank.steps.len() as f64]
        } else if let Some(battery) = self.view::<Storage>(device) {
            [-battery.rated_kw, battery.rated_kw]
        } else if let Some(pv) = self.view::<PvSystem>(device) {
            let [generated, absorbed] = pv.inverter.kvar_limits();
            [-absorbed, generated]
        } else {
            [0.0; 2]
        }
    }

    /// As the script, a control or [`set`](Self::set) last left it.
    pub fn setting(&self, device: Device) -> f64 {
        match device.kind {
            DeviceKind::Regulator => {
                self.view::<Transformer>(device).map_or(0.0, |t| t.windings[1].tap)
            }
            DeviceKind::Capacitor => {
                self.steps_closed(device).filter(|&closed| closed).count() as f64
            }
            DeviceKind::Battery => -self.demand_kva(device)[0],
            DeviceKind::Pv => -self.demand_kva(device)[1],
            DeviceKind::Load | DeviceKind::Generator => 0.0,
        }
    }

    /// Changes a setting for the next solution. A tap or a bank refactorises only the part of the
    /// matrix that depends on it.
    ///
    /// # Errors
    /// If `setting` is outside the device's [`range`](Self::range), or it has none.
    pub fn set(&mut self, device: Device, setting: f64) -> Result<()> {
        const ROUNDING: f64 = 1e-9;
        let ([least, most], index) = (self.range(device), device.part);
        ensure!(
            (least - ROUNDING..=most + ROUNDING).contains(&setting),
            "{} cannot be set to {setting}; its range is {least} to {most}",
            self.part(device).object
        );
        let (hours, id) = (self.circuit.study.step_seconds / 3600.0, self.part(device).object.id);
        let element = self.element_mut(index);
        if let Some(transformer) = element.as_a_mut::<Transformer>() {
            let before = std::mem::replace(&mut transformer.windings[1].tap, setting);
            if before == setting { Ok(()) } else { self.remodel(index, false) }
        } else if let Some(bank) = element.as_a_mut::<Capacitor>() {
            let count = setting.round() as usize;
            if (bank.last_step, bank.closed_steps()) != (count, count) {
                bank.set_closed_steps(count);
                self.remodel(index, false)?;
            }
            self.switch(Switching::whole(id, 0, false))
        } else if let Some(battery) = element.as_a_mut::<Storage>() {
            battery.command(setting, hours);
            self.dispatch(index)
        } else if let Some(pv) = element.as_a_mut::<PvSystem>() {
            pv.inverter.reactive = Reactive::Kvar(setting);
            self.update_demand(index)
        } else {
            bail!("{} has no setting", self.part(device).object)
        }
    }

    /// Gives a load, a generator or a PV system a multiplier in place of its shape's, from now on.
    ///
    /// # Errors
    /// For any other device, and unless `multiplier` is finite.
    pub fn set_multiplier(&mut self, device: Device, multiplier: f64) -> Result<()> {
        ensure!(multiplier.is_finite(), "a multiplier cannot be {multiplier}");
        let element = self.element_mut(device.part);
        if let Some(load) = element.as_a_mut::<Load>() {
            load.shapes.held = Some(multiplier);
        } else if let Some(generator) = element.as_a_mut::<Generator>() {
            generator.shapes.held = Some(multiplier);
        } else if let Some(pv) = element.as_a_mut::<PvSystem>() {
            pv.inverter.shapes.held = Some(multiplier);
        } else {
            bail!("{} has no multiplier", self.part(device).object);
        }
        self.dispatch(device.part)
    }

    /// The kW and kvar that a load, generator or inverter now draws at its rated voltage. They are
    /// negative for generation.
    pub fn demand_kva(&self, device: Device) -> [f64; 2] {
        let kva =
            self.part(device).object.element.demand_kva(&self.circuit.study).unwrap_or_default();
        [kva.re, kva.im]
    }

    /// Whether each step of a capacitor bank is in service. Empty for any other device.
    pub fn steps_closed(&self, device: Device) -> impl Iterator<Item = bool> {
        let is_connected = !self.part(device).is_switched_out();
        let steps = self.view::<Capacitor>(device).into_iter().flat_map(|bank| &bank.steps);
        steps.map(move |step| is_connected && step.is_closed)
    }

    /// A battery's energy, and its capacity. Zeros for any other device.
    pub fn stored_kwh(&self, device: Device) -> [f64; 2] {
        self.view::<Storage>(device).map_or([0.0; 2], |battery| [battery.kwh, battery.rated_kwh])
    }
}
