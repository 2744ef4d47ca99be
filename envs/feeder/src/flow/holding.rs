//! Generators that hold their voltage by varying their reactive power, within limits.

use std::ops::Range;

use super::lanes::{Phasors, Slot};
use super::layout::Layout;
use super::loads::Branch;
use crate::elements::VoltageTarget;
use crate::limits;
use crate::matrix::Complex;

#[derive(Clone, Debug)]
struct Holder {
    /// Among the network's branches.
    branches: Range<usize>,
    /// The phase node of each.
    nodes: Vec<Slot>,
    volts: f64,
    /// Of each branch's susceptance at rated voltage, which is positive when generating.
    range: [f64; 2],
}

#[derive(Clone, Debug, Default)]
pub struct Holding {
    holders: Vec<Holder>,
    /// By rows: how each holder's voltage rises with each holder's susceptance.
    sensitivity: Vec<f64>,
}

impl Holding {
    pub fn new(
        targets: Vec<(Range<usize>, VoltageTarget)>,
        branches: &[Branch],
        layout: &Layout,
    ) -> Self {
        let holder = |(range, target): (Range<usize>, VoltageTarget)| Holder {
            nodes: branches[range.clone()].iter().map(|branch| branch.ends[0]).collect(),
            volts: target.volts,
            range: target.var_range.map(|var| var / branches[range.start].rated_volts.powi(2)),
            branches: range,
        };
        let holders: Vec<_> = targets.into_iter().map(holder).collect();
        let mut sensitivity = vec![0.0; holders.len().pow(2)];
        for (column, cause) in holders.iter().enumerate() {
            let mut work = layout.factors.workspace();
            for Branch { ends: [from, to], rated_volts, .. } in &branches[cause.branches.clone()] {
                let across = from.get(&layout.driven) - to.get(&layout.driven);
                let current = -Complex::I * rated_volts * Complex::cis(across.arg());
                from.add(&mut work, current);
                to.add(&mut work, -current);
            }
            let rise = layout.factors.solve(&mut work);
            for (row, effect) in holders.iter().enumerate() {
                let along =
                    |n: &Slot| (n.get(rise) * Complex::cis(-n.get(&layout.driven).arg())).re;
                sensitivity[row * holders.len() + column] = effect.mean(along);
            }
        }
        Self { holders, sensitivity }
    }

    pub fn is_empty(&self) -> bool {
        self.holders.is_empty()
    }

    /// Moves the reactive powers towards the targets. Returns the largest per-unit change of
    /// voltage that a whole `stride` would bring.
    pub fn adjust(&self, voltages: &[Phasors], stride: f64, rated: &mut [Phasors]) -> f64 {
        const SWEEPS: usize = 20;
        // Loads respond too, which the sensitivities do not know: a full step overshoots.
        const CAUTION: f64 = 0.5;
        let count = self.holders.len();
        let [mut shortfalls, mut steps] = [[0.0; limits::VOLTAGE_HOLDERS]; 2];
        for (shortfall, holder) in shortfalls.iter_mut().zip(&self.holders) {
            *shortfall = holder.volts - holder.mean(|node| node.get(voltages).norm());
        }
        // Gauss-Seidel, with each unknown kept in its range.
        for (k, holder) in (0..SWEEPS).flat_map(|_| self.holders.iter().enumerate()) {
            let row = &self.sensitivity[k * count..][..count];
            if row[k] > 0.0 {
                let rise: f64 = row.iter().zip(&steps).map(|(slope, step)| slope * step).sum();
                let present = Slot::nth(holder.branches.start).get(rated).im;
                let wanted = present + steps[k] + (shortfalls[k] - rise) / row[k];
                steps[k] = wanted.max(holder.range[0]).min(holder.range[1]) - present;
            }
        }
        let mut change = 0.0;
        for (k, holder) in self.holders.iter().enumerate() {
            let step = Complex::new(0.0, CAUTION * stride * steps[k]);
            holder.branches.clone().for_each(|branch| Slot::nth(branch).add(rated, step));
            change =
                f64::max(change, (self.sensitivity[k * count + k] * steps[k] / holder.volts).abs());
        }
        change
    }
}

impl Holder {
    fn mean(&self, value: impl Fn(&Slot) -> f64) -> f64 {
        self.nodes.iter().map(value).sum::<f64>() / self.nodes.len() as f64
    }
}
