//! The observation. Like a plugin's observer, it reads nothing but signals.

use std::f64::consts::TAU;

use rlgrid_core::{
    Entry, NoSettings, Observer, Registry, Result, Signal, Signals, Space, Tick, Wiring,
};

use crate::settings::DAY_SECONDS;

pub(crate) const NAME: &str = "voltvar";
/// The distance from 1 pu that is observed as 1.
const VOLTAGE_SCALE_PU: f64 = 0.05;

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let description = "Volt-VAR: voltages, devices, and the coming step's time, load and sun";
    registry.add(Entry::observer(NAME, description, VoltVarObserver::new))
}

struct VoltVarObserver {
    voltages: Signal,
    /// For each device: its place among the signals, and the value that is observed as 1.
    devices: Vec<(usize, f64)>,
    seconds: Signal,
    step_seconds: f64,
    /// The coming load and PV, each with the kW that is observed as 1.
    powers: [(Signal, f64); 2],
}

impl VoltVarObserver {
    fn new(_: NoSettings, wiring: &mut Wiring) -> Result<Self> {
        let half_ranges = wiring.constant("tap_steps")?.iter().map(|steps| steps / 2.0);
        let mut devices: Vec<_> = wiring.signal("taps")?.range().zip(half_ranges).collect();
        let bank_steps = wiring.constant("capacitor_steps")?.iter().copied();
        devices.extend(wiring.signal("capacitors")?.range().zip(bank_steps));
        for shares in ["soc", "inverter_setpoint"] {
            devices.extend(wiring.signal(shares)?.range().map(|place| (place, 1.0)));
        }
        let peak_kw: f64 = wiring.constant("pv_peak_kw")?.iter().sum();
        let base_kw = wiring.scalar("base_kw")?;
        Ok(Self {
            voltages: wiring.signal("voltage_pu")?,
            devices,
            seconds: wiring.signal("seconds")?,
            step_seconds: wiring.scalar("step_seconds")?,
            powers: [
                (wiring.signal("next_load_kw")?, base_kw),
                (wiring.signal("next_pv_kw")?, if peak_kw > 0.0 { peak_kw } else { 1.0 }),
            ],
        })
    }
}

impl Observer for VoltVarObserver {
    fn space(&self) -> Space {
        Space::unbounded(self.voltages.width() + self.devices.len() + 2 + self.powers.len())
    }

    fn observe(&mut self, signals: Signals, _: Tick, observation: &mut [f32]) -> Result<()> {
        let (voltages, rest) = observation.split_at_mut(self.voltages.width());
        for (observed, pu) in voltages.iter_mut().zip(&signals[self.voltages]) {
            *observed = ((pu - 1.0) * VOLTAGE_SCALE_PU.recip()) as f32;
        }
        let devices = self.devices.iter().map(|&(place, unit)| signals.buffer()[place] / unit);
        let days = (signals.get(self.seconds) + self.step_seconds) / f64::from(DAY_SECONDS);
        let (sine, cosine) = libm::sincos(TAU * days);
        let powers = self.powers.map(|(kw, unit)| signals.get(kw) / unit);
        for (observed, value) in rest.iter_mut().zip(devices.chain([sine, cosine]).chain(powers)) {
            *observed = value as f32;
        }
        Ok(())
    }
}
