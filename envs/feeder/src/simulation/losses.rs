//! The losses in lines, transformers and other series elements, as a quadratic form of the voltages.

use crate::circuit::{Circuit, Part};
use crate::matrix::Complex;

/// Ground is `None`.
type Node = Option<usize>;

#[derive(Debug, Default)]
pub struct Losses {
    /// By their number of conductors.
    lines: (Vec<Line<1>>, Vec<Line<2>>, Vec<Line<3>>),
    /// The admittances of other parts: between two nodes, with its mirror image folded in.
    entries: Vec<(usize, usize, Complex)>,
    /// The parts whose admittances may change.
    tuned: Vec<usize>,
}

/// A part whose losses depend only on the drop along each of its conductors.
#[derive(Debug)]
struct Line<const N: usize> {
    ends: [[Node; 2]; N],
    conductance: [[f64; N]; N],
}

impl<const N: usize> Line<N> {
    fn of(part: &Part) -> Option<Self> {
        let y = &part.model.admittance;
        let is_line = |i: usize, j: usize| {
            let (own, mutual) = (y[(i, j)].re, y[(i, N + j)]);
            let is_symmetric = (mutual - y[(N + j, i)]).norm() <= 1e-12 * mutual.norm();
            is_symmetric && [-mutual.re, -y[(N + i, j)].re, y[(N + i, N + j)].re] == [own; 3]
        };
        (y.order() == 2 * N && (0..N * N).all(|k| is_line(k / N, k % N))).then(|| Self {
            ends: std::array::from_fn(|k| [part.nodes[k], part.nodes[N + k]]),
            conductance: std::array::from_fn(|i| std::array::from_fn(|j| y[(i, j)].re)),
        })
    }

    #[inline]
    fn watts(&self, volts: &impl Fn(Node) -> Complex) -> f64 {
        let drops: [Complex; N] =
            std::array::from_fn(|k| volts(self.ends[k][0]) - volts(self.ends[k][1]));
        let mut watts = 0.0;
        for (row, a) in self.conductance.iter().zip(&drops) {
            let current: Complex = row.iter().zip(&drops).map(|(g, b)| b * g).sum();
            watts += a.re * current.re + a.im * current.im;
        }
        watts
    }
}

/// Those of a part's admittances that join two nodes, each with its mirror image folded in.
fn folded(part: &Part) -> impl Iterator<Item = (usize, usize, Complex)> {
    let y = &part.model.admittance;
    let ungrounded =
        move |from: usize| (from..y.order()).filter_map(move |k| Some((k, part.nodes[k]?)));
    ungrounded(0).flat_map(move |(i, row)| {
        ungrounded(i).map(move |(j, column)| {
            let mirror = if i == j { Complex::ZERO } else { y[(j, i)].conj() };
            (row, column, y[(i, j)] + mirror)
        })
    })
}

impl Losses {
    /// `tuned` is ascending.
    pub fn of(circuit: &Circuit, tuned: &[usize]) -> Self {
        let mut losses = Self::default();
        for (index, part) in circuit.parts.iter().enumerate() {
            if part.model.series.order() == 0 || !part.model.injection.is_empty() {
                continue;
            }
            if tuned.binary_search(&index).is_ok() {
                losses.tuned.push(index);
            } else if let Some(line) = Line::of(part) {
                losses.lines.0.push(line);
            } else if let Some(line) = Line::of(part) {
                losses.lines.1.push(line);
            } else if let Some(line) = Line::of(part) {
                losses.lines.2.push(line);
            } else {
                losses.entries.extend(folded(part).filter(|entry| entry.2 != Complex::ZERO));
            }
        }
        losses
    }

    #[inline]
    pub fn watts(&self, circuit: &Circuit, volts: impl Fn(Node) -> Complex) -> f64 {
        let of_entry = |(row, column, y): (usize, usize, Complex)| {
            (volts(Some(row)).conj() * y * volts(Some(column))).re
        };
        let tuned = self.tuned.iter().flat_map(|&index| folded(&circuit.parts[index]));
        self.lines.0.iter().map(|line| line.watts(&volts)).sum::<f64>()
            + self.lines.1.iter().map(|line| line.watts(&volts)).sum::<f64>()
            + self.lines.2.iter().map(|line| line.watts(&volts)).sum::<f64>()
            + self.entries.iter().copied().chain(tuned).map(of_entry).sum::<f64>()
    }
}
