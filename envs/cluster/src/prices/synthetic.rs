//! The built-in prices. They span three years, so that a whole year can be held out.

use std::f64::consts::TAU;

use rand_distr::StandardNormal;
use rlgrid_core::random::{self, RngExt, Stream};

use crate::{DAY, YEAR};

const HOURS: usize = 3 * YEAR;

pub(super) fn sine() -> Vec<f64> {
    let price = |hour: usize| 20.0 * (1.0 + 0.2 * (TAU * (hour % DAY) as f64 / DAY as f64).sin());
    (0..HOURS).map(price).collect()
}

/// A market with much wind and sun, in which the price follows the demand that they leave unmet.
/// It starts on a Monday, 1 January.
pub(super) fn years() -> Vec<f64> {
    let mut stream = random::stream(0, "built-in prices", 0);
    let [mut wind, mut cloud, mut fuel, mut noise] = [40.0, 30.0, 700.0, 3.0].map(Spell::new);
    let price = |hour: usize| {
        let [wind, cloud, fuel, noise] =
            [&mut wind, &mut cloud, &mut fuel, &mut noise].map(|spell| spell.next(&mut stream));
        let winter = (TAU * (hour + 10 * DAY) as f64 / YEAR as f64).cos();
        let bump = |peak: f64, width: f64| (-(((hour % DAY) as f64 - peak) / width).powi(2)).exp();
        let activity = [1.0, 1.0, 1.0, 1.0, 0.95, 0.5, 0.3][hour / DAY % 7];
        let daytime = 0.22 * bump(8.0, 2.4) + 0.2 * bump(13.0, 4.0) + 0.2 * bump(19.0, 2.8);
        let demand = 0.62 + 0.04 * winter + 0.12 * bump(19.5, 3.0) + activity * (0.08 + daytime);
        let sun = (0.36 - 0.2 * winter) * bump(12.8, 3.6 - 0.8 * winter) * (1.0 - 0.25 * cloud);
        let gale = 0.75 / (1.0 + (1.0 - 0.35 * winter - wind).exp());
        let unmet = demand - sun.max(0.0) - gale + 0.025 * noise;
        let supply_curve = match unmet {
            ..0.1 => 130.0 * (unmet - 0.1),
            0.1..0.35 => 300.0 * (unmet - 0.1),
            _ => 75.0 + 120.0 * (unmet - 0.35) + 900.0 * (unmet - 0.75).max(0.0).powi(2),
        };
        (100.0 * supply_curve * (0.1 * fuel).exp()).round() / 100.0
    };
    (0..HOURS).map(price).collect()
}

/// Standard normal noise that drifts rather than jumps.
struct Spell {
    memory: f64,
    value: f64,
}

impl Spell {
    fn new(lasting_hours: f64) -> Self {
        Self { memory: (-1.0 / lasting_hours).exp(), value: 0.0 }
    }

    fn next(&mut self, stream: &mut Stream) -> f64 {
        let shock: f64 = stream.sample(StandardNormal);
        self.value = self.memory * self.value + (1.0 - self.memory.powi(2)).sqrt() * shock;
        self.value
    }
}
