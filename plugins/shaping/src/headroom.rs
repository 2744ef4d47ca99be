//! A grid observer whose size does not grow with the feeder.

use rlgrid_plugin_sdk::{
    Error, NoSettings, Observer, Result, Signal, Signals, Space, Tick, Wiring,
};

pub struct Headroom {
    voltage: Signal,
    /// For each phase, its positions in `voltage`.
    phases: Vec<Vec<usize>>,
    limits: [f64; 2],
    batch: Signal,
    largest_batch: f64,
    latency: Signal,
    deadlines: Vec<f64>,
}

impl Headroom {
    pub fn new(_: NoSettings, wiring: &mut Wiring) -> Result<Self> {
        let voltage = wiring.signal("voltage_pu")?;
        let labels = wiring.labels("voltage_pu", "phase")?;
        let mut nodes: Vec<usize> = (0..labels.len()).collect();
        nodes.sort_by_key(|&node| &labels[node]);
        let limits = wiring.constant("voltage_limits")?.try_into();
        Ok(Self {
            voltage,
            phases: nodes.chunk_by(|&a, &b| labels[a] == labels[b]).map(Vec::from).collect(),
            limits: limits.map_err(|_| Error::input("`voltage_limits` is not a pair"))?,
            batch: wiring.signal("batch")?,
            largest_batch: wiring.constant("batch_levels")?.iter().copied().fold(2.0, f64::max),
            latency: wiring.signal("latency")?,
            deadlines: wiring.constant("deadline")?.to_vec(),
        })
    }
}

impl Observer for Headroom {
    fn space(&self) -> Space {
        Space::unbounded(2 * (self.phases.len() + self.deadlines.len()))
    }

    fn observe(&mut self, signals: Signals, _: Tick, observation: &mut [f32]) -> Result<()> {
        let ([low, high], voltage) = (self.limits, &signals[self.voltage]);
        // As shares of the band, negative once a limit is crossed.
        let room = self.phases.iter().flat_map(|nodes| {
            let voltages = nodes.iter().map(|&node| voltage[node]);
            let least = voltages.clone().fold(f64::INFINITY, f64::min);
            let most = voltages.fold(f64::NEG_INFINITY, f64::max);
            [least - low, high - most].map(|room| room / (high - low))
        });
        let batches = signals[self.batch].iter().map(|b| b.max(1.0).log(self.largest_batch));
        let latencies = signals[self.latency].iter().zip(&self.deadlines).map(|(l, d)| l / d);
        for (slot, value) in observation.iter_mut().zip(room.chain(batches).chain(latencies)) {
            *slot = value as f32;
        }
        Ok(())
    }
}
