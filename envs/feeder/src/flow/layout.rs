//! Where each node sits in the solver's vectors, and the assembly of the nodal matrix.

use super::factor::{BlockMatrix, Elimination, Factors, Failure, GROUP};
use super::lanes::{Phasors, Slot};
use crate::circuit::{Circuit, Components};
use crate::error::{Error, Result};
use crate::matrix::Complex;

/// An entry of the nodal matrix, by node. `None` is ground.
pub type Entry = (Option<usize>, Option<usize>, Complex);

/// A factorised nodal matrix.
#[derive(Clone, Debug)]
pub struct Layout {
    /// By node. A node that no source reaches shares ground's slot, and so reads zero.
    pub slots: Vec<Slot>,
    pub factors: Factors,
    /// The voltages that the sources alone give.
    pub driven: Vec<Phasors>,
    injections: Vec<(Slot, Complex)>,
}

impl Layout {
    /// The `variables` are entries that may change later. Those between live nodes become the
    /// elimination's, in the same order.
    pub fn new(
        circuit: &Circuit,
        entries: impl Iterator<Item = Entry>,
        variables: &[(usize, usize, Complex)],
    ) -> Result<(Self, Elimination)> {
        let entries: Vec<_> = entries.filter_map(|(i, j, value)| Some((i?, j?, value))).collect();
        let injections: Vec<(usize, Complex)> = (circuit.parts.iter())
            .flat_map(|part| part.nodes.iter().zip(&part.model.injection))
            .filter_map(|(&node, &current)| Some((node?, current)))
            .collect();

        let ground = circuit.nodes().len();
        let mut components = Components::new(ground + 1);
        let couplings =
            entries.iter().chain(variables.iter().filter(|entry| entry.2 != Complex::ZERO));
        couplings.for_each(|&(i, j, _)| components.join(i, j));
        injections.iter().for_each(|&(node, _)| components.join(node, ground));

        let mut slots = vec![Slot::GROUND; ground];
        let mut groups = Vec::new();
        for bus in circuit.buses() {
            let live: Vec<_> = bus.nodes().filter(|&n| components.are_joined(n, ground)).collect();
            for nodes in live.chunks(GROUP) {
                for (lane, &node) in nodes.iter().enumerate() {
                    slots[node] = Slot::new(groups.len(), lane);
                }
                groups.push((bus, nodes.len()));
            }
        }
        if groups.is_empty() {
            return Err(Error::new("the circuit has no source in service"));
        }

        let mut matrix = BlockMatrix::zeros(groups.len());
        for (i, j, value) in entries.into_iter().filter(|&(i, ..)| slots[i] != Slot::GROUND) {
            matrix.add(slots[i], slots[j], value);
        }
        for (group, &(_, used)) in groups.iter().enumerate() {
            for spare in (used..GROUP).map(|lane| Slot::new(group, lane)) {
                matrix.add(spare, spare, Complex::ONE);
            }
        }
        for &(i, j, value) in variables {
            if slots[i] != Slot::GROUND && slots[j] != Slot::GROUND {
                matrix.add_variable(slots[i], slots[j], value);
            }
        }
        let (factors, elimination) = matrix.factorise().map_err(|failure| match failure {
            Failure::Singular { group } => Error::new(format!(
                "the voltage at bus `{}` is undetermined: it has no path to ground, or an \
                 impedance there is zero or out of range",
                groups[group].0.name()
            )),
            Failure::TooMeshed => Error::new("the network is too densely meshed to factorise"),
        })?;

        let mut work = factors.workspace();
        let injections =
            injections.into_iter().map(|(node, current)| (slots[node], current)).collect();
        let mut layout = Self { slots, factors, driven: Vec::new(), injections };
        if !layout.drive(&mut work) {
            return Err(Error::new("the circuit's voltages or impedances are out of range"));
        }
        Ok((layout, elimination))
    }

    /// Finds the voltages that the sources alone give, and returns whether they are finite.
    pub fn drive(&mut self, work: &mut [Phasors]) -> bool {
        work.fill(Phasors::default());
        self.injections.iter().for_each(|&(slot, current)| slot.add(work, current));
        self.driven.clear();
        self.driven.extend_from_slice(self.factors.solve(work));
        self.slots.iter().all(|slot| slot.get(&self.driven).norm_sqr().is_finite())
    }
}

/// The magnitude in volts at each node, with no load and no shunt: what sets the voltage bases.
pub fn unloaded_voltages(circuit: &Circuit) -> Result<Vec<f64>> {
    // Holds whatever only its loads or its line charging would tie to ground. It is resistive,
    // since a capacitance could resonate with the inductive ties of an ungrounded winding.
    const ANCHOR: Complex = Complex::new(4e-8, 0.0);
    let anchors = (0..circuit.nodes().len()).map(|node| (Some(node), Some(node), ANCHOR));
    let series = circuit.parts.iter().flat_map(|part| part.entries(&part.model.series));
    let (layout, _) = Layout::new(circuit, series.chain(anchors), &[])?;
    Ok(layout.slots.iter().map(|slot| slot.get(&layout.driven).norm()).collect())
}
