//! One operating point of a network, and the iteration that moves it.

use super::lanes::{LANES, Lanes, Phasors, Slot};
use super::loads::Scratch;
use super::network::{Compiled, Network};
use crate::circuit::LoadId;
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::Complex;

/// The power flow found no solution: most often, the feeder cannot carry the load.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error(
    "the power flow diverged: after {iterations} iterations a voltage still moved by \
     {change_pu:.1e} pu (tolerance {tolerance_pu:.1e})"
)]
#[non_exhaustive]
pub struct Diverged {
    /// Iterations made before giving up.
    pub iterations: usize,
    /// The largest change of a voltage in the last of them. Always finite.
    pub change_pu: f64,
    /// The change that would have counted as converged.
    pub tolerance_pu: f64,
}

/// All that a solver remembers between solves.
#[derive(Clone, Debug)]
pub(super) struct OperatingPoint {
    /// Of the added loads.
    kw: Vec<f64>,
    /// Each branch's admittance at rated voltage.
    pub rated: Vec<Phasors>,
    pub voltages: Vec<Phasors>,
    /// By node, from the last solve that converged.
    magnitudes_pu: Vec<f64>,
}

impl OperatingPoint {
    /// Typical powers, and the voltages with every load taken as an impedance.
    pub fn flat(compiled: &Compiled) -> Self {
        let mut point = Self {
            kw: compiled.added.iter().map(|load| load.typical_kw).collect(),
            rated: compiled.loads.stamped(),
            voltages: compiled.layout.driven.clone(),
            magnitudes_pu: vec![0.0; compiled.layout.slots.len()],
        };
        point.measure(compiled, &mut compiled.layout.factors.workspace());
        point
    }

    #[inline(always)]
    fn measure(&mut self, compiled: &Compiled, work: &mut [Phasors]) {
        for ((out, v), per_volt) in work.iter_mut().zip(&self.voltages).zip(&compiled.per_volt) {
            out.re = v.norm_sqr().sqrt() * *per_volt;
        }
        for (magnitude, slot) in self.magnitudes_pu.iter_mut().zip(&compiled.layout.slots) {
            *magnitude = slot.get(work).re;
        }
    }

    fn shape(&self) -> [usize; 4] {
        [self.kw.len(), self.rated.len(), self.voltages.len(), self.magnitudes_pu.len()]
    }

    fn copy_from(&mut self, other: &Self) {
        self.kw.clone_from(&other.kw);
        self.rated.clone_from(&other.rated);
        self.voltages.clone_from(&other.voltages);
        self.magnitudes_pu.clone_from(&other.magnitudes_pu);
    }

    fn numbers(&mut self) -> impl Iterator<Item = &mut f64> {
        let phasors = self.rated.iter_mut().chain(&mut self.voltages);
        let parts = phasors.flat_map(|p| p.re.0.iter_mut().chain(&mut p.im.0));
        self.kw.iter_mut().chain(parts).chain(&mut self.magnitudes_pu)
    }
}

/// Solves a [`Network`] again and again as its added loads change, each time from the last
/// solution. Only [`new`](Self::new), `clone` and [`state`](Self::state) allocate.
#[derive(Clone, Debug)]
pub struct Solver {
    pub(super) network: Network,
    pub(super) point: OperatingPoint,
    pub(super) work: Vec<Phasors>,
    scratch: Vec<Scratch>,
    arch: pulp::Arch,
}

impl Solver {
    /// A solver at the network's start: typical powers, solved.
    pub fn new(network: &Network) -> Self {
        Self {
            network: network.clone(),
            point: OperatingPoint::clone(&network.start),
            work: network.compiled.layout.factors.workspace(),
            scratch: network.compiled.loads.scratch(),
            arch: instruction_set(),
        }
    }

    /// Goes back to the start of the present network, forgetting every earlier solve.
    pub fn reset(&mut self) {
        self.point.copy_from(&self.network.start);
    }

    /// Sets an added load's active power, at its own power factor. Negative is generation.
    #[inline]
    pub fn set_kw(&mut self, load: LoadId, kw: f64) {
        self.set_power(load, kw, kw * self.network.compiled.added[load.0].kvar_per_kw);
    }

    /// Sets an added load's active and reactive power.
    #[inline]
    pub fn set_power(&mut self, load: LoadId, kw: f64, kvar: f64) {
        let per_kva = self.network.compiled.added[load.0].siemens_per_kva;
        self.point.kw[load.0] = kw;
        Slot::nth(load.0).set(&mut self.point.rated, Complex::new(kw, -kvar) * per_kva);
    }

    /// An added load's active power, as last set.
    pub fn kw(&self, load: LoadId) -> f64 {
        self.point.kw[load.0]
    }

    /// Gives the added loads the powers that they have in another solver of the same circuit.
    pub(crate) fn copy_powers_from(&mut self, other: &Self) {
        self.point.kw.copy_from_slice(&other.point.kw);
        for slot in (0..other.point.kw.len()).map(Slot::nth) {
            slot.set(&mut self.point.rated, slot.get(&other.point.rated));
        }
    }

    /// Iterates until no voltage phasor moves by more than `tolerance_pu`, and returns the number
    /// of iterations. The error that remains is typically a fifth of the tolerance or less.
    ///
    /// # Errors
    /// On divergence, [`voltages_pu`](Self::voltages_pu) keeps the last solution, and the next
    /// solve begins from the network's start.
    pub fn solve(&mut self, tolerance_pu: f64) -> Result<usize, Diverged> {
        struct Solve<'a>(&'a mut Solver, f64);

        impl pulp::WithSimd for Solve<'_> {
            type Output = Result<usize, Diverged>;

            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, _: S) -> Self::Output {
                self.0.iterate(self.1)
            }
        }

        let arch = self.arch;
        arch.dispatch(Solve(self, tolerance_pu))
            .inspect_err(|_| self.point.voltages.copy_from_slice(&self.network.start.voltages))
    }

    #[inline(always)]
    fn iterate(&mut self, tolerance_pu: f64) -> Result<usize, Diverged> {
        const HOPELESS_PU: f64 = 1e6;
        const MIN_STRIDE: f64 = 1.0 / 16.0;
        let Self { network, point, work, scratch, .. } = self;
        let compiled = &*network.compiled;
        let (mut stride, mut last_change) = (1.0, f64::INFINITY);
        let mut iterations = 0;
        loop {
            iterations += 1;
            work.fill(Phasors::default());
            compiled.loads.inject(&point.rated, &point.voltages, scratch, work);
            let corrections = compiled.layout.factors.solve(work);
            let mut change = advance(compiled, corrections, stride, &mut point.voltages);
            if !compiled.holding.is_empty() && change < HOPELESS_PU {
                change =
                    change.max(compiled.holding.adjust(&point.voltages, stride, &mut point.rated));
            }
            if change <= tolerance_pu {
                point.measure(compiled, work);
                return Ok(iterations);
            }
            if change >= HOPELESS_PU || iterations == limits::ITERATIONS {
                return Err(Diverged { iterations, change_pu: change, tolerance_pu });
            }
            // A load far from its stamped admittance overshoots; shorter strides settle it.
            if change > 0.9 * last_change && iterations > 2 {
                stride = f64::max(0.75 * stride, MIN_STRIDE);
            }
            last_change = change;
        }
    }

    /// The magnitude of each node's voltage to ground, per unit, in the order of
    /// [`Circuit::nodes`](crate::Circuit::nodes). Always finite.
    #[inline]
    pub fn voltages_pu(&self) -> &[f64] {
        &self.point.magnitudes_pu
    }

    /// A node's voltage to ground, in volts.
    pub(crate) fn phasor(&self, node: Option<usize>) -> Complex {
        let slots = &self.network.compiled.layout.slots;
        node.map_or(Slot::GROUND, |node| slots[node]).get(&self.point.voltages)
    }

    /// Carries on in another network of the same circuit, as when taps move. The added loads keep
    /// their powers, and the next solve starts from the present voltages.
    ///
    /// # Panics
    /// If `network` has other nodes or loads.
    pub fn switch_to(&mut self, network: &Network) {
        assert_eq!(self.point.shape(), network.start.shape(), "networks of different circuits");
        self.network.clone_from(network);
    }

    /// Becomes a copy of `other`, reusing its own memory.
    pub fn copy_from(&mut self, other: &Self) {
        self.network.clone_from(&other.network);
        self.point.copy_from(&other.point);
        self.work.resize(other.work.len(), Phasors::default());
        self.scratch.resize(other.scratch.len(), Scratch::default());
    }

    /// The powers and voltages, for [`restore`](Self::restore).
    pub fn state(&self) -> Vec<f64> {
        self.point.clone().numbers().map(|number| *number).collect()
    }

    /// Returns to a [`state`](Self::state) of the same circuit. In the same network, later solves
    /// repeat bit for bit.
    ///
    /// # Errors
    /// If the state is of another circuit, or damaged. The solver is then unchanged.
    pub fn restore(&mut self, state: &[f64]) -> Result<()> {
        let fits = self.point.numbers().count() == state.len();
        ensure!(fits, "the saved power flow is of another feeder");
        ensure!(state.iter().all(|x| x.is_finite()), "the saved power flow is damaged");
        self.point.numbers().zip(state).for_each(|(number, saved)| *number = *saved);
        Ok(())
    }

    pub(super) fn into_point(self) -> OperatingPoint {
        self.point
    }
}

/// The best one up to AVX2. With AVX-512 the compiler gathers and scatters lanes, and an iteration
/// takes up to twice as long.
fn instruction_set() -> pulp::Arch {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return pulp::Arch::V3(avx2);
    }
    pulp::Arch::new()
}

/// Moves `voltages` a `stride` of the way to the new estimate, and returns the largest distance
/// to it, per unit: `f64::MAX` if any is not finite.
#[inline(always)]
fn advance(
    compiled: &Compiled,
    corrections: &[Phasors],
    stride: f64,
    voltages: &mut [Phasors],
) -> f64 {
    let stride = Lanes::splat(stride);
    // A maximum can pass over a NaN, which a sum cannot.
    let (mut largest, mut total) = (Lanes::default(), Lanes::default());
    let estimates = compiled.layout.driven.iter().zip(corrections);
    for ((v, (driven, correction)), per_volt) in
        voltages.iter_mut().zip(estimates).zip(&compiled.per_volt)
    {
        let step = *driven + *correction - *v;
        *v = *v + Phasors { re: step.re * stride, im: step.im * stride };
        let distance = step.norm_sqr() * (*per_volt * *per_volt);
        largest = largest.max(distance);
        total = total + distance;
    }
    if (0..LANES).all(|lane| total.0[lane].is_finite()) {
        largest.0.into_iter().fold(0.0, f64::max).sqrt()
    } else {
        f64::MAX
    }
}
