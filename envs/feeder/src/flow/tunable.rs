//! A power flow whose loads, taps and banks change in place.

use std::sync::Arc;

use super::factor::Elimination;
use super::lanes::Slot;
use super::network::{Compiled, Network, solving_order};
use super::solver::{OperatingPoint, Solver};
use crate::circuit::{Circuit, Part};
use crate::error::Result;
use crate::matrix::Complex;

#[derive(Clone, Debug)]
pub struct Tunable {
    pub solver: Solver,
    elimination: Arc<Elimination>,
    /// The part, row and column of each of the elimination's variables.
    variables: Arc<[[usize; 3]]>,
    /// By part: where its branches are among the solver's.
    first_branches: Arc<[usize]>,
}

impl Tunable {
    /// The admittances of the `tuned` parts may change later.
    pub fn new(circuit: &Circuit, tuned: &[usize]) -> Result<Self> {
        let (compiled, elimination) = Compiled::new(circuit, Some(tuned))?;
        let is_live = |node: usize| compiled.layout.slots[node] != Slot::GROUND;
        let variables = tuned.iter().flat_map(|&index| {
            let live = circuit.parts[index]
                .all_entries()
                .filter(move |e| is_live(e.1.0) && is_live(e.1.1));
            live.map(move |([row, column], _)| [index, row, column])
        });
        let variables = variables.collect();
        let mut first_branches = vec![0; circuit.parts.len()];
        let mut next = circuit.added.len();
        for index in solving_order(circuit) {
            first_branches[index] = next;
            next += circuit.parts[index].model.branches.len();
        }
        Ok(Self {
            solver: Solver::new(&Network::flat(compiled)),
            elimination: Arc::new(elimination),
            variables,
            first_branches: first_branches.into(),
        })
    }

    /// Whether a source reaches every node of the part, so that a change to it can make none live.
    pub fn reaches(&self, part: &Part) -> bool {
        let slots = &self.solver.network.compiled.layout.slots;
        part.nodes.iter().flatten().all(|&node| slots[node] != Slot::GROUND)
    }

    /// Takes the tuned parts' present admittances. If this fails, it must be built anew.
    pub fn refactorise(&mut self, circuit: &Circuit) -> bool {
        let value =
            |&[part, row, column]: &[usize; 3]| circuit.parts[part].model.admittance[(row, column)];
        let network = &mut self.solver.network;
        let layout = &mut Arc::make_mut(&mut network.compiled).layout;
        let elimination = Arc::make_mut(&mut self.elimination);
        let is_sound =
            elimination.refactorise(self.variables.iter().map(value), &mut layout.factors).is_ok()
                && layout.drive(&mut self.solver.work);
        let start: &mut OperatingPoint = Arc::make_mut(&mut network.start);
        start.voltages.copy_from_slice(&layout.driven);
        is_sound
    }

    /// Sets what the branches of the part at `index` draw in all, at rated voltage.
    pub fn set_demand(&mut self, index: usize, part: &Part, kva: Complex) {
        let Some(branch) = part.model.branches.first() else { return };
        let per_kva = 1e3 / (part.model.phases as f64 * branch.rated_volts * branch.rated_volts);
        for slot in (self.first_branches[index]..).take(part.model.branches.len()).map(Slot::nth) {
            let mut admittance = kva.conj() * per_kva;
            if part.model.target.is_some() {
                // The solver has found its reactive power.
                admittance.im = slot.get(&self.solver.point.rated).im;
            }
            slot.set(&mut self.solver.point.rated, admittance);
        }
    }

    /// The voltage on each conductor of the part at `index`, and the current into it.
    pub fn measure(&self, index: usize, part: &Part, [volts, amps]: &mut [Vec<Complex>; 2]) {
        volts.clear();
        volts.extend(part.nodes.iter().map(|&node| self.solver.phasor(node)));
        amps.clear();
        amps.extend(part.model.admittance.rows().map(|row| {
            row.iter().zip(&*volts).map(|(admittance, volts)| admittance * volts).sum::<Complex>()
        }));
        amps.resize(volts.len(), Complex::ZERO);
        amps.iter_mut().zip(&part.model.injection).for_each(|(current, own)| *current -= own);
        for (k, branch) in (self.first_branches[index]..).zip(&part.model.branches) {
            let [from, to] = branch.ends;
            let (across, rated) =
                (volts[from] - volts[to], Slot::nth(k).get(&self.solver.point.rated));
            let [active, reactive] = branch.law.factors(across.norm() / branch.rated_volts);
            let current = Complex::new(rated.re * active, rated.im * reactive) * across;
            amps[from] += current;
            amps[to] -= current;
        }
    }
}
