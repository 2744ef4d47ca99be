//! A small network reduced to its nonlinear branches and the nodes that someone watches.
//!
//! Every branch is linearised at the network's start. What it draws beyond that is its *residual*
//! current, and all voltages are exactly linear in the residuals, through one dense matrix.

use std::collections::HashMap;
use std::sync::Arc;

use super::lanes::{Phasors, SINGLES, Singles, Slot};
use super::law::Law;
use super::loads::Branch;
use super::network::{Compiled, Network};
use super::solver::Solver;
use crate::matrix::Complex;

/// Past these sizes, the sparse factors are about as quick as the dense matrix.
pub(super) const MAX_BRANCHES: usize = 6 * BLOCK_ROWS;
pub(super) const MAX_ROWS: usize = 16 * BLOCK_ROWS;
/// Batches of rows whose sums fit in the processor's registers together.
pub(super) const BLOCK: usize = 3;
const BLOCK_ROWS: usize = BLOCK * SINGLES;

/// Eight complex numbers, as their real and their imaginary parts.
pub(super) type Pairs = [Singles; 2];

/// How a block of rows moves with the real and with the imaginary part of one residual.
pub(super) type Column = [[Pairs; BLOCK]; 2];

/// Eight branches. Voltages are per unit of a branch's rating, and currents are siemens times those.
#[derive(Clone, Debug)]
pub(super) struct Batch {
    pub rated: Pairs,
    pub limits: [Singles; 3],
    /// For active and reactive power: the numbers of a [`Curve`](super::Curve), in order.
    pub curves: [[Singles; 7]; 2],
    /// How the linearised current moves with the real and the imaginary part of the voltage.
    pub slopes: [Pairs; 2],
    /// The furthest that a unit of each part of the residual moves any row.
    pub reach: Pairs,
    /// The lanes that need a logarithm or an exponential.
    pub irregular: Vec<(usize, Law)>,
}

#[derive(Debug)]
pub(super) struct Reduction {
    /// The added loads come first, and then the others from the largest down.
    pub batches: Vec<Batch>,
    pub branches: usize,
    pub added: usize,
    /// The voltage of each row at the start: the branches, and then the other watched nodes.
    pub start: Vec<Pairs>,
    pub start_currents: Vec<Pairs>,
    /// By block of rows, and then by branch.
    pub columns: Vec<Column>,
    /// Each watched node's row, and the factor from that row's base to its own.
    pub watched: Vec<(usize, f64)>,
}

/// A [`Network`] reduced for a [`ReducedSolver`](crate::ReducedSolver). Clones share it.
#[derive(Clone, Debug)]
pub struct ReducedNetwork(pub(super) Arc<Reduction>);

/// A voltage that the reduction follows, between two nodes.
#[derive(Clone, Copy)]
struct Row {
    ends: [Slot; 2],
    base_volts: f64,
}

impl Row {
    fn of(branch: &Branch) -> Self {
        Self { ends: branch.ends, base_volts: branch.rated_volts }
    }

    fn read(&self, voltages: &[Phasors]) -> Complex {
        (self.ends[0].get(voltages) - self.ends[1].get(voltages)) / self.base_volts
    }
}

impl ReducedNetwork {
    /// Keeps the voltages of the `watched` nodes, which index [`Circuit::nodes`](crate::Circuit::nodes).
    /// `None` where a [`Solver`] serves better: if the network is large, close to collapse, or has
    /// generators that hold a voltage.
    pub fn new(network: &Network, watched: &[usize]) -> Option<Self> {
        let compiled = &*network.compiled;
        let (all, added) = (&compiled.loads.branches, compiled.added.len());
        if !compiled.holding.is_empty() || added == 0 || all.len() > MAX_BRANCHES {
            return None;
        }
        let mut branches = all.to_vec();
        let size = |branch: &Branch| branch.stamped.norm() * branch.rated_volts.powi(2);
        branches[added..].sort_by(|a, b| size(b).total_cmp(&size(a)));
        let mut rows: Vec<Row> = branches.iter().map(Row::of).collect();
        let watched = add_rows(compiled, watched, &mut rows)?;

        let mut solver = Solver::new(network);
        solver.solve(1e-9).ok()?;
        let start: Vec<Complex> = rows.iter().map(|row| row.read(&solver.point.voltages)).collect();
        let slopes: Vec<_> = branches.iter().zip(&start).map(|(b, &at)| slopes(b, at)).collect();
        let respond = |branch, unit| {
            let voltages = response(compiled, &branches, &slopes, (branch, unit))?;
            Some(rows.iter().map(|row| row.read(&voltages)).collect::<Vec<_>>())
        };
        let both = |branch| Some([respond(branch, Complex::ONE)?, respond(branch, Complex::I)?]);
        let responses: Vec<_> = (0..branches.len()).map(both).collect::<Option<_>>()?;

        let blocks = rows.len().div_ceil(BLOCK_ROWS);
        let column = |block: usize, response: &[Vec<Complex>; 2]| {
            let of_part = |part: usize, k| pack(&response[part], block * BLOCK + k, |&x| x);
            [0, 1].map(|part| std::array::from_fn(|k| of_part(part, k)))
        };
        let currents: Vec<_> = branches.iter().zip(&start).map(|(b, &at)| current(b, at)).collect();
        let batches = 0..branches.len().div_ceil(BLOCK_ROWS) * BLOCK;
        Some(Self(Arc::new(Reduction {
            batches: batches.clone().map(|at| batch(at, &branches, &slopes, &responses)).collect(),
            branches: branches.len(),
            added,
            start: (0..blocks * BLOCK).map(|at| pack(&start, at, |&x| x)).collect(),
            start_currents: batches.map(|at| pack(&currents, at, |&x| x)).collect(),
            columns: (0..blocks)
                .flat_map(|block| responses.iter().map(move |response| column(block, response)))
                .collect(),
            watched,
        })))
    }
}

/// Gives a row to each watched node that no branch already has against ground.
fn add_rows(
    compiled: &Compiled,
    watched: &[usize],
    rows: &mut Vec<Row>,
) -> Option<Vec<(usize, f64)>> {
    let mut known: HashMap<_, _> = rows.iter().map(|row| row.ends).zip(0..).collect();
    let place = |&node: &usize| {
        let slot = compiled.layout.slots[node];
        let per_volt = compiled.per_volt[slot.group()].0[slot.lane()];
        let ends = [slot, Slot::GROUND];
        let at = *known.entry(ends).or_insert_with(|| {
            rows.push(Row { ends, base_volts: if per_volt > 0.0 { 1.0 / per_volt } else { 1.0 } });
            rows.len() - 1
        });
        (rows.len() <= MAX_ROWS).then(|| (at, rows[at].base_volts * per_volt))
    };
    watched.iter().map(place).collect()
}

/// What a branch draws at its typical power.
fn current(branch: &Branch, voltage: Complex) -> Complex {
    let [active, reactive] = branch.law.factors(voltage.norm());
    Complex::new(branch.stamped.re * active, branch.stamped.im * reactive) * voltage
}

/// Any slopes give the same answers. These span a law's corners, so they suit both sides of one.
fn slopes(branch: &Branch, at: Complex) -> [Complex; 2] {
    const SPAN_PU: f64 = 0.01;
    [Complex::ONE, Complex::I].map(|unit| {
        let [above, below] = [SPAN_PU, -SPAN_PU].map(|by| current(branch, at + unit * by));
        (above - below) / (2.0 * SPAN_PU)
    })
}

/// The node voltages that one residual causes in the linearised network, if they can be found.
fn response(
    compiled: &Compiled,
    branches: &[Branch],
    slopes: &[[Complex; 2]],
    (cause, residual): (usize, Complex),
) -> Option<Vec<Phasors>> {
    const MAX_ITERATIONS: usize = 100;
    /// What single precision can hold.
    const PRECISION: f64 = 1e-7;
    let factors = &compiled.layout.factors;
    let (mut work, mut across) = (factors.workspace(), vec![Complex::ZERO; branches.len()]);
    for _ in 0..MAX_ITERATIONS {
        work.fill(Phasors::default());
        for (at, ((branch, slopes), x)) in branches.iter().zip(slopes).zip(&across).enumerate() {
            let own = if at == cause { residual } else { Complex::ZERO };
            let excess = branch.stamped * x - slopes[0] * x.re - slopes[1] * x.im - own;
            branch.ends[0].add(&mut work, excess * branch.rated_volts);
            branch.ends[1].add(&mut work, -excess * branch.rated_volts);
        }
        let voltages = factors.solve(&mut work);
        let (mut change, mut size) = (0.0, 0.0);
        for (x, branch) in across.iter_mut().zip(branches) {
            let before = std::mem::replace(x, Row::of(branch).read(voltages));
            change += (*x - before).norm_sqr();
            size += x.norm_sqr();
        }
        if size.is_finite() && change <= PRECISION * PRECISION * size {
            return Some(voltages.to_vec());
        }
    }
    None
}

fn batch(
    at: usize,
    branches: &[Branch],
    slopes: &[[Complex; 2]],
    responses: &[[Vec<Complex>; 2]],
) -> Batch {
    let curve = |part: usize, k: usize| {
        lanes(branches, at, |branch| {
            let super::Curve { high, normal: [z, i, p], low: [a, b], collapsed } =
                branch.law.curves[part];
            [high, z, i, p, a, b, collapsed][k]
        })
    };
    let furthest = |rows: &[Complex]| rows.iter().map(|x| x.norm_sqr()).fold(0.0, f64::max).sqrt();
    let own = branches.iter().skip(at * SINGLES).take(SINGLES).map(|branch| branch.law);
    Batch {
        rated: pack(branches, at, |branch| branch.stamped),
        limits: [0, 1, 2].map(|k| lanes(branches, at, |branch| branch.law.limits[k])),
        curves: [0, 1].map(|part| std::array::from_fn(|k| curve(part, k))),
        slopes: [0, 1].map(|part| pack(slopes, at, |slopes| slopes[part])),
        reach: [0, 1].map(|part| lanes(responses, at, |response| furthest(&response[part]))),
        irregular: own.enumerate().filter(|(_, law)| !law.is_polynomial()).collect(),
    }
}

/// A number from each item of the batch `at`, with zeros past the last.
fn lanes<T>(items: &[T], at: usize, number: impl Fn(&T) -> f64) -> Singles {
    Singles::from_fn(|lane| items.get(at * SINGLES + lane).map_or(0.0, &number) as f32)
}

fn pack<T>(items: &[T], at: usize, number: impl Fn(&T) -> Complex) -> Pairs {
    [lanes(items, at, |item| number(item).re), lanes(items, at, |item| number(item).im)]
}
