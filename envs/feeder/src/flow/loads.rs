//! The currents of all voltage-dependent branches, four at a time.

use std::sync::Arc;

use super::lanes::{LANES, Lanes, Phasors, Slot};
use super::law::Law;
use crate::matrix::Complex;

/// A load or generator between two nodes.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub ends: [Slot; 2],
    pub rated_volts: f64,
    /// The admittance at rated voltage, as stamped into the matrix.
    pub stamped: Complex,
    pub law: Law,
}

/// Four [`Curve`](super::law::Curve)s.
#[derive(Clone, Debug)]
struct Curves {
    high: Lanes,
    normal: [Lanes; 3],
    low: [Lanes; 2],
    collapsed: Lanes,
}

impl Curves {
    #[inline(always)]
    fn at(&self, u: Lanes, inverse: Lanes, [vlow, vmin, vmax]: [Lanes; 3]) -> Lanes {
        let normal = self.normal[0] + inverse * (self.normal[1] + inverse * self.normal[2]);
        let low = self.low[0] + inverse * self.low[1];
        u.above(vlow, u.above(vmin, u.above(vmax, self.high, normal), low), self.collapsed)
    }
}

/// Four branches.
#[derive(Clone, Debug)]
struct Batch {
    per_volt: Lanes,
    limits: [Lanes; 3],
    curves: [Curves; 2],
    stamped: Phasors,
}

/// Every branch, laid out for vector instructions.
#[derive(Clone, Debug)]
pub struct Loads {
    pub branches: Arc<[Branch]>,
    ends: Vec<[Slot; 2]>,
    batches: Vec<Batch>,
    /// The branches that need a logarithm or an exponential.
    irregular: Vec<(Slot, Law)>,
}

/// Room for the intermediate results of a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scratch {
    across: Phasors,
    factors: Phasors,
    u: Lanes,
}

impl Loads {
    pub fn new(branches: &[Branch]) -> Self {
        let batch = |chunk: &[Branch]| {
            let lanes = |field: &dyn Fn(&Branch) -> f64| {
                Lanes::from_fn(|lane| chunk.get(lane).map_or(0.0, field))
            };
            Batch {
                per_volt: lanes(&|b| 1.0 / b.rated_volts),
                limits: [0, 1, 2].map(|k| lanes(&|b| b.law.limits[k])),
                curves: [0, 1].map(|c| Curves {
                    high: lanes(&|b| b.law.curves[c].high),
                    normal: [0, 1, 2].map(|k| lanes(&|b| b.law.curves[c].normal[k])),
                    low: [0, 1].map(|k| lanes(&|b| b.law.curves[c].low[k])),
                    collapsed: lanes(&|b| b.law.curves[c].collapsed),
                }),
                stamped: Phasors { re: lanes(&|b| b.stamped.re), im: lanes(&|b| b.stamped.im) },
            }
        };
        let irregular = branches.iter().enumerate().filter(|(_, b)| !b.law.is_polynomial());
        Self {
            branches: branches.into(),
            ends: branches.iter().map(|branch| branch.ends).collect(),
            batches: branches.chunks(LANES).map(batch).collect(),
            irregular: irregular.map(|(index, branch)| (Slot::nth(index), branch.law)).collect(),
        }
    }

    pub fn stamped(&self) -> Vec<Phasors> {
        self.batches.iter().map(|batch| batch.stamped).collect()
    }

    pub fn scratch(&self) -> Vec<Scratch> {
        vec![Scratch::default(); self.batches.len()]
    }

    /// Adds to `currents` what the stamped admittances draw beyond the true loads, whose
    /// admittances at rated voltage are `rated`.
    #[inline(always)]
    pub fn inject(
        &self,
        rated: &[Phasors],
        voltages: &[Phasors],
        scratch: &mut [Scratch],
        currents: &mut [Phasors],
    ) {
        for (ends, scratch) in self.ends.chunks(LANES).zip(&mut *scratch) {
            for (lane, [from, to]) in ends.iter().enumerate() {
                scratch.across.set_lane(lane, from.get(voltages) - to.get(voltages));
            }
        }
        for (batch, scratch) in self.batches.iter().zip(&mut *scratch) {
            let u = scratch.across.norm_sqr().sqrt() * batch.per_volt;
            let inverse = Lanes::splat(1.0) / u;
            scratch.u = u;
            scratch.factors.re = batch.curves[0].at(u, inverse, batch.limits);
            scratch.factors.im = batch.curves[1].at(u, inverse, batch.limits);
        }
        for (slot, law) in &self.irregular {
            let (scratch, lane) = (&mut scratch[slot.group()], slot.lane());
            let factors = scratch.factors.lane(lane);
            let [active, reactive] = law.refine(scratch.u.0[lane], [factors.re, factors.im]);
            scratch.factors.set_lane(lane, Complex::new(active, reactive));
        }
        for ((batch, rated), scratch) in self.batches.iter().zip(rated).zip(&mut *scratch) {
            let actual =
                Phasors { re: rated.re * scratch.factors.re, im: rated.im * scratch.factors.im };
            scratch.across = (batch.stamped - actual) * scratch.across;
        }
        for (ends, scratch) in self.ends.chunks(LANES).zip(&*scratch) {
            for (lane, &[from, to]) in ends.iter().enumerate() {
                let excess = scratch.across.lane(lane);
                from.add(currents, excess);
                if to != Slot::GROUND {
                    to.add(currents, -excess);
                }
            }
        }
    }
}
