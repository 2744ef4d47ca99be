//! A grid reward that prices the datacenters' emissions.

use rlgrid_plugin_sdk::{Result, Reward, Signal, Signals, Tick, Wiring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The grid's carbon intensity in kg/kWh, period by period, repeating. The default is made up.
    #[schemars(length(min = 1))]
    intensity: Vec<f64>,
    /// The length of a period, in seconds.
    #[schemars(extend("exclusiveMinimum" = 0))]
    period: f64,
    /// Charged for each kg emitted.
    carbon: f64,
    /// Charged for each squared pu outside the voltage limits.
    voltage: f64,
    /// Paid for each model at its top throughput.
    throughput: f64,
}

impl Default for Settings {
    fn default() -> Self {
        let intensity = vec![0.2, 0.3, 0.6, 0.4];
        Self { intensity, period: 900.0, carbon: 0.2, voltage: 1000.0, throughput: 0.05 }
    }
}

pub struct Carbon {
    settings: Settings,
    second: Signal,
    site_kw: Signal,
    squared_violation: Signal,
    throughput: Signal,
    top_throughput: Vec<f64>,
}

impl Carbon {
    pub fn new(settings: Settings, wiring: &mut Wiring) -> Result<Self> {
        Ok(Self {
            settings,
            site_kw: wiring.signal("site_kw")?,
            second: wiring.signal("second")?,
            squared_violation: wiring.signal("squared_violation")?,
            throughput: wiring.signal("throughput")?,
            top_throughput: wiring.constant("top_throughput")?.to_vec(),
        })
    }
}

impl Reward for Carbon {
    fn terms(&self) -> Vec<String> {
        ["carbon", "voltage", "throughput"].map(String::from).into()
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        let Settings { intensity, period, carbon, voltage, throughput } = &self.settings;
        let intensity = intensity[(signals.get(self.second) / period) as usize % intensity.len()];
        // A tick lasts one second.
        let kwh = signals[self.site_kw].iter().sum::<f64>() / 3600.0;
        let served = signals[self.throughput].iter().zip(&self.top_throughput);
        terms[0] = -carbon * intensity * kwh;
        terms[1] = -voltage * signals.get(self.squared_violation);
        terms[2] = throughput * served.map(|(rate, top)| rate / top).sum::<f64>();
        Ok(())
    }
}
