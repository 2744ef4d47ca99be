//! A circuit compiled for solving.

use std::collections::HashMap;
use std::sync::Arc;

use super::factor::Elimination;
use super::holding::Holding;
use super::lanes::{Lanes, Slot};
use super::law::Law;
use super::layout::Layout;
use super::loads::{Branch, Loads};
use super::solver::{OperatingPoint, Solver};
use crate::circuit::{AddedLoad, Circuit};
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::Complex;

/// A circuit's factorised admittance matrix, at fixed taps. Clones share it.
#[derive(Clone, Debug)]
pub struct Network {
    pub(super) compiled: Arc<Compiled>,
    pub(super) start: Arc<OperatingPoint>,
}

#[derive(Clone, Debug)]
pub(super) struct Compiled {
    pub layout: Layout,
    /// One over each node's base voltage, by group.
    pub per_volt: Vec<Lanes>,
    /// The added loads come first, in the order of their ids.
    pub loads: Loads,
    pub added: Vec<AddedLoad>,
    pub holding: Holding,
}

impl Network {
    /// Factorises `circuit` as it stands, and solves it once for solvers to start from.
    ///
    /// # Errors
    /// If some bus's voltage is undetermined, or the script ends in another mode than a snapshot.
    /// A power flow that diverges is not an error here: [`Solver::solve`] reports it.
    pub fn new(circuit: &Circuit) -> Result<Self> {
        const START_TOLERANCE_PU: f64 = 1e-9;
        let unsolved = Self::unsolved(circuit)?;
        let mut solver = Solver::new(&unsolved);
        // On divergence the solver is back at the flat start, which then serves.
        let _ = solver.solve(START_TOLERANCE_PU);
        Ok(Self { start: Arc::new(solver.into_point()), ..unsolved })
    }

    /// As [`new`](Self::new), without the solve: solvers start with every load as an impedance.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn unsolved(circuit: &Circuit) -> Result<Self> {
        circuit.require_snapshot()?;
        Ok(Self::flat(Compiled::new(circuit, None)?.0))
    }

    pub(super) fn flat(compiled: Compiled) -> Self {
        Self { start: Arc::new(OperatingPoint::flat(&compiled)), compiled: Arc::new(compiled) }
    }
}

/// The parts in the order of their branches, after the added loads: those that hold a voltage
/// come first.
pub(super) fn solving_order(circuit: &Circuit) -> impl Iterator<Item = usize> {
    let those = move |holds: bool| {
        (0..circuit.parts.len()).filter(move |&k| circuit.parts[k].model.target.is_some() == holds)
    };
    those(true).chain(those(false))
}

impl Compiled {
    /// With `tuned` parts, ascending, every branch keeps a place of its own, and the entries of
    /// those parts are variables of the elimination.
    pub fn new(circuit: &Circuit, tuned: Option<&[usize]>) -> Result<(Self, Elimination)> {
        let added = circuit.added.iter().map(|(load, ends)| (*ends, load.branch()));
        let holders: Vec<_> = circuit.parts.iter().filter(|p| p.model.target.is_some()).collect();
        let most = limits::VOLTAGE_HOLDERS;
        ensure!(holders.len() <= most, "{most} generators may hold a voltage (model 3)");
        // These branches have powers that change, so each keeps a place of its own.
        let mut adjustable = circuit.added.len();
        let mut targets = Vec::new();
        for model in holders.iter().map(|part| &part.model).filter(|m| !m.branches.is_empty()) {
            let range = adjustable..adjustable + model.branches.len();
            adjustable = range.end;
            targets.extend(model.target.map(|target| (range, target)));
        }
        let declared = solving_order(circuit).map(|k| &circuit.parts[k]).flat_map(|part| {
            part.model.branches.iter().map(|branch| (branch.ends.map(|k| part.nodes[k]), *branch))
        });
        let branches: Vec<_> = added.chain(declared).collect();

        let stamps = branches.iter().flat_map(|&([from, to], branch)| {
            let y = branch.admittance();
            [(from, from, y), (to, to, y), (from, to, -y), (to, from, -y)]
        });
        let tuned_parts = tuned.unwrap_or_default();
        let variables = tuned_parts.iter().flat_map(|&k| circuit.parts[k].all_entries());
        let variables: Vec<_> = variables.map(|(_, entry)| entry).collect();
        let fixed =
            circuit.parts.iter().enumerate().filter(|(k, _)| tuned_parts.binary_search(k).is_err());
        let elements = fixed.flat_map(|(_, part)| part.entries(&part.model.admittance));
        let entries = elements.chain(stamps.filter(|s| s.2 != Complex::ZERO));
        let (layout, elimination) = Layout::new(circuit, entries, &variables)?;

        let mut per_volt = vec![Lanes::default(); layout.driven.len()];
        for (node, slot) in circuit.nodes().iter().zip(&layout.slots) {
            if *slot != Slot::GROUND {
                per_volt[slot.group()].0[slot.lane()] =
                    1e-3 / circuit.buses()[node.bus()].base_kv();
            }
        }

        let mut placed = branches.iter().map(|(ends, branch)| Branch {
            ends: ends.map(|node| node.map_or(Slot::GROUND, |node| layout.slots[node])),
            rated_volts: branch.rated_volts,
            stamped: branch.admittance(),
            law: branch.law,
        });
        let mut varying: Vec<_> =
            placed.by_ref().take(if tuned.is_some() { usize::MAX } else { adjustable }).collect();
        append_merged(&mut varying, placed);
        let compiled = Self {
            loads: Loads::new(&varying),
            holding: Holding::new(targets, &varying, &layout),
            added: circuit.added.iter().map(|(load, _)| load.clone()).collect(),
            per_volt,
            layout,
        };
        Ok((compiled, elimination))
    }
}

/// Appends the branches whose current the matrix does not already give, with like ones on the
/// same nodes as one.
fn append_merged(varying: &mut Vec<Branch>, branches: impl Iterator<Item = Branch>) {
    let mut latest: HashMap<[Slot; 2], usize> = HashMap::new();
    for branch in branches.filter(|b| b.law != Law::IMPEDANCE && b.stamped != Complex::ZERO) {
        match latest.get(&branch.ends).map(|&index| &mut varying[index]) {
            Some(twin) if twin.law == branch.law && twin.rated_volts == branch.rated_volts => {
                twin.stamped += branch.stamped;
            }
            _ => {
                latest.insert(branch.ends, varying.len());
                varying.push(branch);
            }
        }
    }
}
