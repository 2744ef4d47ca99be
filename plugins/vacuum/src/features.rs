//! The competition baseline's 69 features.

use rlgrid_plugin_sdk::{
    NoSettings, Observer, Result, Signal, Signals, Snapshot, Space, Tick, Wiring,
};

use crate::grid::{DIRTY, REACH, SIDE, VIEW};

const WIDTH: usize = 69;
/// Stands for the distance to the nearest dirt when none is in view.
const NO_DIRT: f64 = 200.0;
/// North, east, south and west.
const RAYS: [(i32, i32); 4] = [(0, -1), (1, 0), (0, 1), (-1, 0)];

pub struct Features {
    view: Signal,
    position: Signal,
    battery: Signal,
    step: Signal,
    score: Signal,
    total_dirt: Signal,
    legal: Signal,
    battery_max: f64,
    last_distance: f64,
}

impl Features {
    pub fn new(_: NoSettings, wiring: &mut Wiring) -> Result<Self> {
        Ok(Self {
            view: wiring.signal("view")?,
            position: wiring.signal("position")?,
            battery: wiring.signal("battery")?,
            step: wiring.signal("step")?,
            score: wiring.signal("score")?,
            total_dirt: wiring.signal("total_dirt")?,
            legal: wiring.signal("legal")?,
            battery_max: wiring.scalar("battery_max")?,
            last_distance: NO_DIRT,
        })
    }
}

fn offsets(radius: i32) -> impl Iterator<Item = (i32, i32)> {
    (-radius..=radius).flat_map(move |dz| (-radius..=radius).map(move |dx| (dx, dz)))
}

impl Observer for Features {
    fn space(&self) -> Space {
        Space::bounded(WIDTH, 0.0, 1.0)
    }

    fn reset(&mut self, signals: Signals, observation: &mut [f32]) -> Result<()> {
        self.last_distance = NO_DIRT;
        self.observe(signals, Tick::Decide, observation)
    }

    fn observe(&mut self, signals: Signals, _: Tick, observation: &mut [f32]) -> Result<()> {
        let view = &signals[self.view];
        let code =
            |(dx, dz): (i32, i32)| view[(dz + REACH) as usize * VIEW + (dx + REACH) as usize];
        let is_dirty = |offset: &(i32, i32)| code(*offset) == f64::from(DIRTY);
        let ray = |(dx, dz): (i32, i32)| {
            let first = (1..=REACH).find(|length| is_dirty(&(dx * length, dz * length)));
            first.map_or(1.0, |length| f64::from(length) / 30.0)
        };
        let nearest = offsets(REACH).filter(is_dirty).map(|(dx, dz)| dx * dx + dz * dz).min();
        let distance = nearest.map_or(NO_DIRT, |squared| f64::from(squared).sqrt());
        let progress = signals.get(self.score) / signals.get(self.total_dirt).max(1.0);

        let features = offsets(3)
            .map(|offset| code(offset) / 2.0)
            .chain([signals.get(self.step) / 2000.0, signals.get(self.battery) / self.battery_max])
            .chain([progress, 1.0 - progress])
            .chain(signals[self.position].iter().map(|place| place / f64::from(SIDE)))
            .chain(RAYS.map(ray))
            .chain([distance / 180.0, f64::from(distance < self.last_distance)])
            .chain(signals[self.legal].iter().copied());
        for (slot, feature) in observation.iter_mut().zip(features) {
            *slot = feature.clamp(0.0, 1.0) as f32;
        }
        self.last_distance = distance;
        Ok(())
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.last_distance).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.last_distance = snapshot.read()?;
        Ok(())
    }
}
