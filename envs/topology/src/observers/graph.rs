//! SMAAC's observation: for each position its features over the last steps, oldest first; then the
//! busbar of each position, from which the graph's edges follow.

use rlgrid_core::{Observer, Result, Signal, Signals, Snapshot, Space, Tick, Wiring, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Position, busbar_code, positions};

/// Active power; and on line ends, loading, danger, overload time and maintenance.
type Features = [f32; 5];

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// How many steps of features each position has.
    #[schemars(range(min = 1, max = 288))]
    history: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { history: 6 }
    }
}

pub(super) struct Graph {
    positions: Vec<Position>,
    danger_rho: Vec<f64>,
    rho: Signal,
    overflow: Signal,
    maintenance: Signal,
    topology: Signal,
    history: usize,
    /// Laid out as in the observation.
    features: Vec<Features>,
}

impl Graph {
    pub fn new(Settings { history }: Settings, wiring: &mut Wiring) -> Result<Self> {
        let positions = positions(wiring)?;
        Ok(Self {
            danger_rho: wiring.constant("danger_rho")?.to_vec(),
            rho: wiring.signal("rho")?,
            overflow: wiring.signal("timestep_overflow")?,
            maintenance: wiring.signal("time_next_maintenance")?,
            topology: wiring.signal("topo_vect")?,
            features: vec![Features::default(); positions.len() * history],
            positions,
            history,
        })
    }

    fn present(&self, position: Position, signals: Signals) -> Features {
        let power = position.power.read(signals);
        position.line.map_or([power, 0.0, 0.0, 0.0, 0.0], |line| {
            let rho = signals[self.rho][line];
            let danger = (rho >= self.danger_rho[line]).into();
            let overflow = signals[self.overflow][line] as f32 / 3.0;
            [power, rho as f32, danger, overflow, (signals[self.maintenance][line] == 0.0).into()]
        })
    }

    /// Drops the oldest `steps` of each position, and repeats the present in their place.
    fn push(&mut self, steps: usize, signals: Signals) {
        // Each position's oldest steps slide into its neighbour's newest, which are rewritten.
        self.features.copy_within(steps.., 0);
        for (at, &position) in self.positions.iter().enumerate() {
            let (present, end) = (self.present(position, signals), (at + 1) * self.history);
            self.features[end - steps..end].fill(present);
        }
    }

    fn write(&self, signals: Signals, observation: &mut [f32]) {
        let (features, busbars) = observation.split_at_mut(self.features.as_flattened().len());
        features.copy_from_slice(self.features.as_flattened());
        busbars
            .iter_mut()
            .zip(&signals[self.topology])
            .for_each(|(slot, &b)| *slot = busbar_code(b));
    }
}

impl Observer for Graph {
    fn space(&self) -> Space {
        Space::unbounded(self.features.as_flattened().len() + self.positions.len())
    }

    fn observe(&mut self, signals: Signals, tick: Tick, observation: &mut [f32]) -> Result<()> {
        self.push(1, signals);
        if tick != Tick::Wait {
            self.write(signals, observation);
        }
        Ok(())
    }

    fn reset(&mut self, signals: Signals, observation: &mut [f32]) -> Result<()> {
        self.push(self.history, signals);
        self.write(signals, observation);
        Ok(())
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.features).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let features: Vec<Features> = snapshot.read()?;
        require!(features.len() == self.features.len(), "the saved history has another shape");
        self.features = features;
        Ok(())
    }
}
