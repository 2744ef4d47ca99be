//! How far a set of voltages lies outside the band that they should keep to.

use serde::{Deserialize, Serialize};

/// The distances of some voltages from a band, in pu.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    /// The deepest undervoltage; 0 if there is none.
    pub under: f64,
    /// The highest overvoltage.
    pub over: f64,
    /// The share of the nodes that are outside.
    pub fraction: f64,
    /// The sum of their distances from the band.
    pub sum: f64,
    /// The sum of the squares of those.
    pub squared_sum: f64,
}

impl Violation {
    /// Measures `voltages` against the band from `low` to `high`.
    #[inline]
    pub fn of(voltages: impl Iterator<Item = f64>, [low, high]: [f64; 2]) -> Self {
        let (mut total, mut nodes, mut outside) = (Self::default(), 0u32, 0u32);
        for voltage in voltages {
            nodes += 1;
            let (distance, worst) = if voltage < low {
                (low - voltage, &mut total.under)
            } else if voltage > high {
                (voltage - high, &mut total.over)
            } else {
                continue;
            };
            *worst = worst.max(distance);
            total.sum += distance;
            total.squared_sum += distance * distance;
            outside += 1;
        }
        Self { fraction: f64::from(outside) / f64::from(nodes.max(1)), ..total }
    }
}

/// The least and the greatest of some voltages.
#[inline]
pub fn envelope(voltages: impl Iterator<Item = f64>) -> [f64; 2] {
    // Plain comparisons: no voltage is NaN, and `f64::min` would test each for it.
    voltages.fold([f64::MAX, f64::MIN], |[least, greatest], v| {
        [if v < least { v } else { least }, if v > greatest { v } else { greatest }]
    })
}
