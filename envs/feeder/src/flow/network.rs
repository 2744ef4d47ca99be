//! A circuit compiled for solving.

use std::collections::HashMap;
use std::sync::Arc;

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

#[derive(Debug)]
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
    /// If some bus's voltage is undetermined. A power flow that diverges is not an error here:
    /// [`Solver::solve`] reports it.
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
    /// If some bus's voltage is undetermined.
    pub fn unsolved(circuit: &Circuit) -> Result<Self> {
        let compiled = Arc::new(Compiled::new(circuit)?);
        Ok(Self { start: Arc::new(OperatingPoint::flat(&compiled)), compiled })
    }
}

impl Compiled {
    fn new(circuit: &Circuit) -> Result<Self> {
        let added = circuit.added.iter().map(|(load, ends)| (*ends, load.branch()));
        let (holders, others): (Vec<_>, Vec<_>) =
            circuit.parts.iter().partition(|part| part.model.target.is_some());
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
        let declared = holders.iter().chain(&others).flat_map(|part| {
            part.model.branches.iter().map(|branch| (branch.ends.map(|k| part.nodes[k]), *branch))
        });
        let branches: Vec<_> = added.chain(declared).collect();

        let stamps = branches.iter().flat_map(|&([from, to], branch)| {
            let y = branch.admittance();
            [(from, from, y), (to, to, y), (from, to, -y), (to, from, -y)]
        });
        let elements = circuit.parts.iter().flat_map(|part| part.entries(&part.model.admittance));
        let layout = Layout::new(circuit, elements.chain(stamps.filter(|s| s.2 != Complex::ZERO)))?;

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
        let mut varying: Vec<_> = placed.by_ref().take(adjustable).collect();
        append_merged(&mut varying, placed);
        Ok(Self {
            loads: Loads::new(&varying),
            holding: Holding::new(targets, &varying, &layout),
            added: circuit.added.iter().map(|(load, _)| load.clone()).collect(),
            per_volt,
            layout,
        })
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
