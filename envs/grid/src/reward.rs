//! The grid's reward. Like a plugin's, it reads nothing but signals.

use rlgrid_core::{
    Entry, Registry, Result, Reward, Signal, Signals, Snapshot, Tick, Wiring, require,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const NAME: &str = "grid";
/// Each is named after its weight. Checkpoints hold them in order, so a new one goes last.
const TERMS: [&str; 9] =
    ["voltage", "throughput", "latency", "switch", "safe", "clip", "violation", "tokens", "miss"];
/// The seconds since its last change with which a model starts an episode.
const LONG_AGO: f64 = 999.0;

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let description = "Grid: voltage, throughput, latency and switching, weighed together";
    registry.add(Entry::reward(NAME, description, GridReward::new))
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum SwitchMode {
    /// The size of the change in log2(batch).
    Magnitude,
    /// 1 for any change.
    Binary,
    /// Up to 1, fading with the time since the model's last change.
    Cooldown,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Weights {
    /// The cost of the sum of squared distances from the band.
    #[schemars(range(min = 0, max = 1e12))]
    voltage: f64,
    /// The cost of the plain sum of those distances, which `violation_integral` measures.
    #[schemars(range(min = 0, max = 1e12))]
    violation: f64,
    /// Above 0, the plain sum s costs as knee × ln(1 + s / knee), so that deep violations, which
    /// no action can mend, do not drown the rest of the reward.
    #[schemars(range(min = 0, max = 1e12))]
    violation_knee: f64,
    /// The reward for each model's fitted throughput, as a share of that at the largest batch.
    #[schemars(range(min = 0, max = 1e12))]
    throughput: f64,
    /// The reward for the tokens served, as a share of the initial replicas' at the largest batch.
    #[schemars(range(min = 0, max = 1e12))]
    tokens: f64,
    /// The cost of each model's latency over its deadline, in deadlines.
    #[schemars(range(min = 0, max = 1e12))]
    latency: f64,
    /// The cost of each model that misses its deadline.
    #[schemars(range(min = 0, max = 1e12))]
    miss: f64,
    /// The cost of changing a batch size.
    #[schemars(range(min = 0, max = 1e12))]
    switch: f64,
    /// How a change is measured.
    switch_mode: SwitchMode,
    /// The time constant of the `cooldown` mode.
    #[schemars(range(min = 1e-3, max = 1e6))]
    cooldown_seconds: f64,
    /// The reward for the share of nodes inside the band.
    #[schemars(range(min = 0, max = 1e12))]
    safe: f64,
    /// Charge only the violation beyond OFO's at the same second. It needs `env.library`.
    ofo_baseline: bool,
    /// Above 0, no tick's reward is less than minus this.
    #[schemars(range(min = 0, max = 1e12))]
    clip: f64,
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            voltage: 0.0,
            violation: 400.0,
            violation_knee: 0.0,
            throughput: 0.0,
            tokens: 0.7,
            latency: 0.0,
            miss: 1.5,
            switch: 0.15,
            switch_mode: SwitchMode::Magnitude,
            cooldown_seconds: 30.0,
            safe: 0.0,
            ofo_baseline: false,
            clip: 0.0,
        }
    }
}

struct GridReward {
    weights: Weights,
    violation: Signal,
    squared_violation: Signal,
    ofo_violation: Signal,
    ofo_squared_violation: Signal,
    violating_fraction: Signal,
    throughput: Signal,
    throughput_share: Signal,
    latency: Signal,
    batch_change: Signal,
    /// The position and deadline of each controlled model.
    models: Vec<(usize, f64)>,
    top_throughput: f64,
    seconds_since_change: Vec<f64>,
}

impl GridReward {
    fn new(weights: Weights, wiring: &mut Wiring) -> Result<Self> {
        require!(
            matches!(weights.switch_mode, SwitchMode::Cooldown)
                || weights.cooldown_seconds == Weights::default().cooldown_seconds,
            "`reward.cooldown_seconds` would do nothing, since `reward.switch_mode` is not `cooldown`"
        );
        require!(
            !weights.ofo_baseline || wiring.scalar("has_library")? > 0.0,
            "`reward.ofo_baseline` needs `env.library`, which holds OFO's violations"
        );
        let (controlled, tops) =
            (wiring.constant("controlled")?, wiring.constant("top_throughput")?);
        let deadlines = wiring.constant("deadline")?.iter().copied().enumerate();
        let models: Vec<(usize, f64)> = deadlines.filter(|&(at, _)| controlled[at] > 0.0).collect();
        // OFO's violation already stands for the part that comes with the scenario.
        let charged = if weights.ofo_baseline { "" } else { "charged_" };
        Ok(Self {
            weights,
            violation: wiring.signal(&format!("{charged}violation"))?,
            squared_violation: wiring.signal(&format!("{charged}squared_violation"))?,
            ofo_violation: wiring.signal("ofo_violation")?,
            ofo_squared_violation: wiring.signal("ofo_squared_violation")?,
            violating_fraction: wiring.signal("violating_fraction")?,
            throughput: wiring.signal("throughput")?,
            throughput_share: wiring.signal("throughput_share")?,
            latency: wiring.signal("latency")?,
            batch_change: wiring.signal("batch_change")?,
            top_throughput: models.iter().map(|&(at, _)| tops[at]).sum::<f64>().max(1.0),
            seconds_since_change: vec![LONG_AGO; models.len()],
            models,
        })
    }

    /// The terms `voltage` and `violation`.
    fn voltage_terms(&self, signals: Signals) -> [f64; 2] {
        let Weights { voltage, violation, violation_knee: knee, ofo_baseline, .. } = self.weights;
        let costs = |sum: Signal, squared_sum: Signal| {
            let sum = signals.get(sum);
            let felt = if knee > 0.0 { knee * (sum / knee).ln_1p() } else { sum };
            [voltage * signals.get(squared_sum), violation * felt]
        };
        let excused = match ofo_baseline {
            true => costs(self.ofo_violation, self.ofo_squared_violation),
            false => [0.0; 2],
        };
        let charged = costs(self.violation, self.squared_violation);
        [excused[0] - charged[0], excused[1] - charged[1]]
    }
}

impl Reward for GridReward {
    fn terms(&self) -> Vec<String> {
        TERMS.map(String::from).into()
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        let weights = self.weights;
        let [mut throughput, mut tokens, mut latency, mut miss, mut switch] = [0.0; 5];
        for (&(at, deadline), since) in self.models.iter().zip(&mut self.seconds_since_change) {
            throughput += weights.throughput * signals[self.throughput_share][at];
            tokens += weights.tokens * signals[self.throughput][at] / self.top_throughput;
            let lateness = signals[self.latency][at] - deadline;
            if lateness > 0.0 {
                latency -= weights.latency * lateness / deadline;
                miss -= weights.miss;
            }
            let change = signals[self.batch_change][at].abs();
            if change > 0.0 {
                let size = match weights.switch_mode {
                    SwitchMode::Magnitude => change,
                    SwitchMode::Binary => 1.0,
                    SwitchMode::Cooldown => (-*since / weights.cooldown_seconds).exp(),
                };
                switch -= weights.switch * size;
            }
            *since = if change > 0.0 { 0.0 } else { *since + 1.0 };
        }
        let [voltage, violation] = self.voltage_terms(signals);
        let safe = weights.safe * (1.0 - signals.get(self.violating_fraction));
        let total = voltage + throughput + latency + switch + safe + violation + tokens + miss;
        let clip = if weights.clip > 0.0 { (-weights.clip - total).max(0.0) } else { 0.0 };
        terms.copy_from_slice(&[
            voltage, throughput, latency, switch, safe, clip, violation, tokens, miss,
        ]);
        Ok(())
    }

    fn reset(&mut self, _: Signals) -> Result<()> {
        self.seconds_since_change.fill(LONG_AGO);
        Ok(())
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.seconds_since_change).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.seconds_since_change = snapshot.read()?;
        Ok(())
    }
}
