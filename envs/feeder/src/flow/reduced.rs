//! The power flow of a reduced network, from one set of powers to the next.
//!
//! A solve first settles the added loads among themselves, which takes a small corner of the matrix.
//! It then applies only those changes of residual that are large enough to matter. The others wait,
//! and the solve ends when all of them together could not move any voltage by the tolerance.

use super::lanes::{SINGLES, Singles, Slot};
use super::reduction::{
    BLOCK, Batch, Column, MAX_BRANCHES, MAX_ROWS, Pairs, ReducedNetwork, Reduction,
};
use super::solver::Solver;
use crate::error::{Result, ensure};

const MAX_BATCHES: usize = MAX_BRANCHES / SINGLES;
const MAX_ROUNDS: usize = 16;
const MAX_SETTLING_STEPS: usize = 8;

/// Finds the watched voltages of a [`ReducedNetwork`] several times as fast as a [`Solver`] finds
/// them all. Only [`new`](Self::new), `clone` and [`state`](Self::state) allocate.
///
/// ```
/// use rlgrid_feeder::{AddedLoad, Circuit, Network, ReducedNetwork, ReducedSolver, Solver};
///
/// let mut circuit = Circuit::builtin("ieee13")?;
/// let site = circuit.add_load(AddedLoad::wye("671", 1, 2.4))?;
/// let (network, node) = (Network::new(&circuit)?, circuit.node("675", 1)?);
/// let mut reduced = ReducedSolver::new(&ReducedNetwork::new(&network, &[node]).unwrap());
///
/// let (mut solver, mut voltages) = (Solver::new(&network), [0.0]);
/// solver.set_kw(site, 500.0);
/// assert!(reduced.solve(&solver, 1e-5, &mut voltages));
/// solver.solve(1e-9)?;
/// assert!((voltages[0] - solver.voltages_pu()[node]).abs() < 1e-5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ReducedSolver {
    network: ReducedNetwork,
    /// Each row's voltage, less that at the start.
    deviations: Vec<Pairs>,
    /// The residuals that gave those.
    applied: Vec<Pairs>,
    arch: pulp::Arch,
}

impl ReducedSolver {
    /// It works in single precision, which can meet no smaller tolerance.
    pub const MIN_TOLERANCE_PU: f64 = 4e-6;

    /// A solver at the network's start.
    pub fn new(network: &ReducedNetwork) -> Self {
        Self {
            deviations: vec![Pairs::default(); network.0.start.len()],
            applied: network.0.start_currents.clone(),
            network: network.clone(),
            arch: pulp::Arch::new(),
        }
    }

    /// Goes back to the network's start, forgetting every earlier solve.
    pub fn reset(&mut self) {
        self.deviations.fill(Pairs::default());
        self.applied.copy_from_slice(&self.network.0.start_currents);
    }

    /// Writes the watched nodes' magnitudes under the added loads' powers in `powers`, a solver of
    /// the same network. If it returns `false`, it has written nothing and is back at the start;
    /// `powers` itself may still find a solution.
    pub fn solve(&mut self, powers: &Solver, tolerance_pu: f64, voltages_pu: &mut [f64]) -> bool {
        struct Solve<'a>(&'a mut ReducedSolver, &'a Solver, f32, &'a mut [f64]);

        impl pulp::WithSimd for Solve<'_> {
            type Output = bool;

            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, _: S) -> bool {
                let has_converged = self.0.iterate(self.1, self.2);
                if has_converged {
                    self.0.measure(self.3);
                }
                has_converged
            }
        }

        // With half of the tolerance, its worst error is about that of a `Solver`.
        let (arch, bound) = (self.arch, (tolerance_pu / 2.0) as f32);
        let has_converged = arch.dispatch(Solve(self, powers, bound, voltages_pu));
        if !has_converged {
            self.reset();
        }
        has_converged
    }

    #[inline(always)]
    fn iterate(&mut self, powers: &Solver, tolerance: f32) -> bool {
        let Self { network: ReducedNetwork(network), deviations, applied, .. } = self;
        let network = &**network;
        let mut rated = [Pairs::default(); MAX_BATCHES];
        rated.iter_mut().zip(&network.batches).for_each(|(rated, batch)| *rated = batch.rated);
        for at in 0..network.added {
            let admittance = Slot::nth(at).get(&powers.point.rated);
            let [re, im] = &mut rated[at / SINGLES];
            (re.0[at % SINGLES], im.0[at % SINGLES]) = (admittance.re as f32, admittance.im as f32);
        }

        let mut pending = Pending::default();
        let (inner, all) = (network.inner_batches(), network.branches.div_ceil(SINGLES));
        pending.update(network, inner, &rated, deviations, applied);
        for round in 1..=MAX_ROUNDS {
            pending.settle(network, &rated, deviations, applied, tolerance);
            // What is left to wait comes to less in each round.
            let least = 4.0 * tolerance / (network.branches * round * round) as f32;
            let reviewed = if round == 1 { inner } else { all };
            pending.apply(network, reviewed, least, deviations, applied);
            if pending.update(network, all, &rated, deviations, applied) <= tolerance {
                return true;
            }
        }
        false
    }

    #[inline(always)]
    fn measure(&self, voltages_pu: &mut [f64]) {
        let Reduction { start, watched, .. } = &*self.network.0;
        let mut magnitudes = [Singles::default(); MAX_ROWS / SINGLES];
        for ((out, start), by) in magnitudes.iter_mut().zip(start).zip(&self.deviations) {
            let (re, im) = (start[0] + by[0], start[1] + by[1]);
            *out = (re * re + im * im).sqrt();
        }
        for (voltage, &(row, scale)) in voltages_pu.iter_mut().zip(watched) {
            *voltage = f64::from(magnitudes[row / SINGLES].0[row % SINGLES]) * scale;
        }
    }

    /// What it remembers, for [`restore`](Self::restore).
    pub fn state(&self) -> Vec<f32> {
        self.deviations.iter().chain(&self.applied).flatten().flat_map(|lanes| lanes.0).collect()
    }

    /// Returns to a [`state`](Self::state) in the same network. Later solves repeat bit for bit.
    ///
    /// # Errors
    /// If the state is of another network, or damaged. The solver is then unchanged.
    pub fn restore(&mut self, state: &[f32]) -> Result<()> {
        let fits = 2 * SINGLES * (self.deviations.len() + self.applied.len()) == state.len();
        ensure!(fits, "the saved power flow is of another feeder");
        ensure!(state.iter().all(|x| x.is_finite()), "the saved power flow is damaged");
        let own = self.deviations.iter_mut().chain(&mut self.applied).flatten();
        own.zip(state.chunks(SINGLES)).for_each(|(lanes, saved)| lanes.0.copy_from_slice(saved));
        Ok(())
    }
}

impl Reduction {
    /// The whole blocks that hold the added loads. The largest other branches fill them up.
    #[inline(always)]
    fn inner_batches(&self) -> usize {
        self.added.div_ceil(BLOCK * SINGLES) * BLOCK
    }

    #[inline(always)]
    fn blocks(&self) -> impl Iterator<Item = &[Column]> {
        self.columns.chunks_exact(self.branches)
    }
}

/// The changes of residual that have not been applied, by batch.
#[derive(Default)]
struct Pending {
    changes: [Pairs; MAX_BATCHES],
    /// The furthest that each could move a voltage.
    effects: [Singles; MAX_BATCHES],
}

impl Pending {
    /// Works out the first `batches` at these voltages, and returns the sum of their effects.
    #[inline(always)]
    fn update(
        &mut self,
        network: &Reduction,
        batches: usize,
        rated: &[Pairs],
        deviations: &[Pairs],
        applied: &[Pairs],
    ) -> f32 {
        let mut total = Singles::default();
        for (at, batch) in network.batches[..batches].iter().enumerate() {
            let residual = batch.residual(&rated[at], &network.start[at], &deviations[at]);
            self.changes[at] = minus(&residual, &applied[at]);
            self.effects[at] = batch.effect(&self.changes[at]);
            total = total + self.effects[at];
        }
        total.0.iter().sum()
    }

    /// Corrects the inner batches' changes for the voltages that they themselves will cause.
    #[inline(always)]
    fn settle(
        &mut self,
        network: &Reduction,
        rated: &[Pairs],
        deviations: &[Pairs],
        applied: &[Pairs],
        tolerance: f32,
    ) {
        let inner = network.inner_batches();
        let mut moved: f32 = self.effects[..inner].iter().flat_map(|lanes| lanes.0).sum();
        let mut trial = [[Pairs::default(); BLOCK]; MAX_BATCHES / BLOCK];
        for _ in 0..MAX_SETTLING_STEPS {
            // The next correction would be about a tenth of this one.
            if moved <= 3.0 * tolerance {
                return;
            }
            for (sums, columns) in trial[..inner / BLOCK].iter_mut().zip(network.blocks()) {
                let mut sum = [Pairs::default(); BLOCK];
                for (columns, [re, im]) in columns.chunks(SINGLES).zip(&self.changes[..inner]) {
                    for ((column, &re), &im) in columns.iter().zip(&re.0).zip(&im.0) {
                        accumulate(&mut sum, column, [re, im]);
                    }
                }
                *sums = sum;
            }
            let mut total = Singles::default();
            for (at, batch) in network.batches[..inner].iter().enumerate() {
                let deviation = plus(&deviations[at], &trial.as_flattened()[at]);
                let residual = batch.residual(&rated[at], &network.start[at], &deviation);
                let change = minus(&residual, &applied[at]);
                total = total + batch.effect(&minus(&change, &self.changes[at]));
                (self.changes[at], self.effects[at]) = (change, batch.effect(&change));
            }
            moved = total.0.iter().sum();
        }
    }

    /// Applies those changes of the first `batches` whose effect is above `least`.
    #[inline(always)]
    fn apply(
        &self,
        network: &Reduction,
        batches: usize,
        least: f32,
        deviations: &mut [Pairs],
        applied: &mut [Pairs],
    ) {
        let (mut chosen, mut count) = ([0u8; MAX_BRANCHES + 1], 0);
        for (at, applied) in applied[..batches].iter_mut().enumerate() {
            let (effects, [re, im]) = (self.effects[at], self.changes[at]);
            let taken = |part| effects.above(Singles::splat(least), part, Singles::default());
            *applied = plus(applied, &[taken(re), taken(im)]);
            for (lane, &effect) in effects.0.iter().enumerate() {
                chosen[count] = (at * SINGLES + lane) as u8;
                count += usize::from(effect > least);
            }
        }
        for (rows, columns) in deviations.chunks_exact_mut(BLOCK).zip(network.blocks()) {
            let mut sum = [Pairs::default(); BLOCK];
            for at in chosen[..count].iter().map(|&at| usize::from(at)) {
                let [re, im] = &self.changes[at / SINGLES];
                accumulate(&mut sum, &columns[at], [re.0[at % SINGLES], im.0[at % SINGLES]]);
            }
            for k in 0..BLOCK {
                rows[k] = plus(&rows[k], &sum[k]);
            }
        }
    }
}

impl Batch {
    /// What the branches draw beyond their linearisation, plus what they drew at the start.
    #[inline(always)]
    fn residual(&self, rated: &Pairs, start: &Pairs, deviation: &Pairs) -> Pairs {
        let [re, im] = plus(start, deviation);
        let u = (re * re + im * im).sqrt();
        let inverse = Singles::splat(1.0) / u;
        let mut factors = [self.factor(0, u, inverse), self.factor(1, u, inverse)];
        if !self.irregular.is_empty() {
            factors = self.refine(u, factors);
        }
        let (g, b) = (rated[0] * factors[0], rated[1] * factors[1]);
        let [along, across] = &self.slopes;
        [
            g * re - b * im - (along[0] * deviation[0] + across[0] * deviation[1]),
            g * im + b * re - (along[1] * deviation[0] + across[1] * deviation[1]),
        ]
    }

    #[inline(always)]
    fn factor(&self, part: usize, u: Singles, inverse: Singles) -> Singles {
        let ([high, z, i, p, a, b, collapsed], [vlow, vmin, vmax]) =
            (self.curves[part], self.limits);
        let (normal, low) = (z + inverse * (i + inverse * p), a + inverse * b);
        u.above(vlow, u.above(vmin, u.above(vmax, high, normal), low), collapsed)
    }

    #[inline(never)]
    fn refine(&self, u: Singles, mut factors: Pairs) -> Pairs {
        for (lane, law) in &self.irregular {
            let refined = law.refine(u.0[*lane].into(), factors.map(|part| part.0[*lane].into()));
            [factors[0].0[*lane], factors[1].0[*lane]] = refined.map(|factor| factor as f32);
        }
        factors
    }

    #[inline(always)]
    fn effect(&self, change: &Pairs) -> Singles {
        change[0].abs() * self.reach[0] + change[1].abs() * self.reach[1]
    }
}

#[inline(always)]
fn accumulate(sum: &mut [Pairs; BLOCK], [of_re, of_im]: &Column, [re, im]: [f32; 2]) {
    let (re, im) = (Singles::splat(re), Singles::splat(im));
    for k in 0..BLOCK {
        sum[k][0] = sum[k][0] + (of_re[k][0] * re + of_im[k][0] * im);
        sum[k][1] = sum[k][1] + (of_re[k][1] * re + of_im[k][1] * im);
    }
}

#[inline(always)]
fn plus(a: &Pairs, b: &Pairs) -> Pairs {
    [a[0] + b[0], a[1] + b[1]]
}

#[inline(always)]
fn minus(a: &Pairs, b: &Pairs) -> Pairs {
    [a[0] - b[0], a[1] - b[1]]
}
