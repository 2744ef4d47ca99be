//! The devices of a feeder that a program can read and set.

use std::collections::HashMap;

use super::Simulation;
use crate::circuit::Part;
use crate::elements::{
    Capacitor, Element, Load, Object, PvSystem, Reactive, Regulator, Storage, Switching,
    Transformer,
};
use crate::error::{Result, bail, ensure};

/// A sort of device, and the meaning of its setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A transformer that a `RegControl` names. Its setting is the ratio on the winding that the
    /// control taps.
    Regulator,
    /// Its setting is the number of its steps that are closed.
    Capacitor,
    /// Its setting is the kW that it discharges, or if negative charges. That is cut to what its
    /// energy allows for a step.
    Battery,
    /// Its setting is the kvar that it generates. That is cut to what its rating leaves beside its kW.
    Pv,
    /// It has no setting: see [`Simulation::scale_loads`].
    Load,
}

/// Names a device in every simulation of the same circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    kind: DeviceKind,
    part: usize,
    /// The one that a regulator taps.
    winding: usize,
}

impl Simulation {
    /// Those in service, in the script's order.
    pub fn devices(&self, kind: DeviceKind) -> Vec<Device> {
        let regulators = self.circuit.controls.iter().filter_map(|c| c.element.as_a::<Regulator>());
        let tapped: HashMap<_, _> =
            regulators.filter_map(|r| Some((r.transformer?, r.tap_winding))).collect();
        let device = |part: usize| {
            let Object { id, element, .. } = &self.circuit.parts[part].object;
            let winding = tapped.get(id).copied().unwrap_or(0);
            let is_of_kind = match kind {
                DeviceKind::Regulator => element
                    .as_a::<Transformer>()
                    .is_some_and(|t| tapped.contains_key(id) && winding < t.windings.len()),
                DeviceKind::Capacitor => element.as_a::<Capacitor>().is_some(),
                DeviceKind::Battery => element.as_a::<Storage>().is_some(),
                DeviceKind::Pv => element.as_a::<PvSystem>().is_some(),
                DeviceKind::Load => element.as_a::<Load>().is_some(),
            };
            is_of_kind.then_some(Device { kind, part, winding })
        };
        (0..self.circuit.parts.len()).filter_map(device).collect()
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
            let winding = &transformer.windings[device.winding];
            [winding.min_tap, winding.max_tap]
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
                self.view::<Transformer>(device).map_or(0.0, |t| t.windings[device.winding].tap)
            }
            DeviceKind::Capacitor => {
                self.steps_closed(device).filter(|&closed| closed).count() as f64
            }
            DeviceKind::Battery => -self.demand_kva(device)[0],
            DeviceKind::Pv => -self.demand_kva(device)[1],
            DeviceKind::Load => 0.0,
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
            let before = std::mem::replace(&mut transformer.windings[device.winding].tap, setting);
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
            let headroom = pv.inverter.headroom(pv.inverter.kw);
            pv.inverter.reactive = Reactive::Kvar(setting.min(headroom).max(-headroom));
            self.update_demand(index)
        } else {
            bail!("{} has no setting", self.part(device).object)
        }
    }

    /// The kW and kvar that a load or an inverter now draws at its rated voltage. They are negative
    /// for generation.
    #[inline]
    pub fn demand_kva(&self, device: Device) -> [f64; 2] {
        let (kva, scale) = self.demands[device.part];
        [kva.re * scale, kva.im * scale]
    }

    /// A load's declared kW, a PV system's `Pmpp`, or a battery's `kWRated`. Otherwise zero.
    pub fn rated_kw(&self, device: Device) -> f64 {
        let load = || self.view::<Load>(device).map(|load| load.kw);
        let pv = || self.view::<PvSystem>(device).map(|pv| pv.peak_kw);
        let battery = || self.view::<Storage>(device).map(|battery| battery.rated_kw);
        load().or_else(pv).or_else(battery).unwrap_or(0.0)
    }

    /// The kW that a PV system offers now. Zero for any other device.
    pub fn available_kw(&self, device: Device) -> f64 {
        self.view::<PvSystem>(device).map_or(0.0, |pv| pv.inverter.kw)
    }

    /// The mean voltage across the phases of a load or an inverter, over its rated voltage.
    pub fn terminal_pu(&self, device: Device) -> f64 {
        self.branch_voltages_pu(device.part).sum::<f64>() / self.part(device).model.phases as f64
    }

    /// Into how many equal steps a regulator or a bank divides its [`range`](Self::range). Zero for
    /// any other device.
    pub fn step_count(&self, device: Device) -> usize {
        match self.view::<Transformer>(device) {
            Some(transformer) => transformer.windings[device.winding].tap_count.round() as usize,
            None => self.view::<Capacitor>(device).map_or(0, |bank| bank.steps.len()),
        }
    }

    /// Whether it carries power from one bus to another, as a series capacitor does.
    pub fn is_in_series(&self, device: Device) -> bool {
        self.part(device).model.series.order() > 0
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

    /// The energy that a battery will hold after [`store_energy`](Self::store_energy), and the kWh
    /// that it loses on the way. Zeros for any other device.
    ///
    /// # Errors
    /// As `store_energy`.
    pub fn coming_kwh(&self, device: Device) -> Result<[f64; 2]> {
        let Some(battery) = self.view::<Storage>(device) else { return Ok([0.0; 2]) };
        let (kw, hours) = (self.absorbed_kw(device.part), self.circuit.study.step_seconds / 3600.0);
        let kwh = battery.kwh_after(kw, hours).map_err(|e| self.part(device).object.blame(e))?;
        Ok([kwh, kw * hours - (kwh - battery.kwh)])
    }

    /// Charges a battery to this share of its capacity, unless the script says what it holds.
    pub fn set_default_charge(&mut self, device: Device, share: f64) {
        let battery = self.element_mut(device.part).as_a_mut::<Storage>();
        if let Some(battery) = battery.filter(|battery| !battery.has_own_kwh) {
            battery.kwh = share * battery.rated_kwh;
        }
    }
}
