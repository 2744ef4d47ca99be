//! Turns a script's objects into buses, nodes and parts.

use std::collections::HashMap;
use std::sync::Arc;

use super::part::{Part, model_of};
use super::{Bus, Circuit, Node};
use crate::elements::{CLASSES, Model, Object};
use crate::error::{Error, Result, bail, ensure, excerpt};
use crate::limits;
use crate::script::Script;

/// A bus's index and a node's number. `None` is ground.
type Pin = Option<(usize, u16)>;

impl Circuit {
    /// The finished circuit of a script.
    pub(crate) fn assemble(script: &Script) -> Result<Self> {
        let mut circuit = Self::wire(script)?;
        circuit.refuse_islands(script)?;
        circuit.assign_bases(script)?;
        if let Some(bus) = circuit.buses.iter().find(|bus| bus.base_kv == 0.0) {
            bail!(
                "bus `{}` has no base voltage; list the feeder's line-to-line kV with \
                 `Set VoltageBases=[...]`",
                bus.name
            );
        }
        circuit.warn_of_dead_buses();
        Ok(circuit)
    }

    /// The circuit part of the way through a script, which may have no bases yet.
    pub(crate) fn wire_unfinished(script: &Script) -> Result<Self> {
        const ANY_BASES_KV: [f64; 4] = [0.4, 4.0, 40.0, 400.0];
        let mut circuit = Self::wire(script)?;
        if circuit.legal_bases_kv.is_empty() {
            circuit.legal_bases_kv = ANY_BASES_KV.into();
        }
        circuit.assign_bases(script)?;
        Ok(circuit)
    }

    /// The circuit's connections, without voltage bases.
    pub(crate) fn wire(script: &Script) -> Result<Self> {
        let has_circuit = script.library.position("vsource", "source").is_some();
        ensure!(has_circuit, "there is no `New Circuit`; is this the feeder's master file?");
        let in_service = || script.library.objects.iter().filter(|object| object.is_enabled);
        let mut circuit = Self {
            buses: Vec::new(),
            bus_index: HashMap::new(),
            nodes: Vec::new(),
            parts: Vec::new(),
            added: Vec::new(),
            controls: Arc::new(
                in_service().filter(|o| CLASSES[o.class].is_control).cloned().collect(),
            ),
            mode_origin: script.mode_origin.clone(),
            legal_bases_kv: script.legal_bases_kv.iter().flatten().copied().collect(),
            script_warnings: script.warnings.len(),
            study: script.study,
            warnings: script.warnings.clone(),
            files: Arc::default(),
        };

        let mut placed = Vec::new();
        let mut entries = 0;
        for object in in_service().filter(|object| CLASSES[object.class].is_wired) {
            let model = model_of(object, &script.study)?;
            entries += (model.terminals * model.conductors).pow(2);
            let most = limits::PRIMITIVE_ENTRIES;
            ensure!(entries <= most, "the elements' matrices may have {most} entries in all");
            let pins = circuit.pins(object, &model).map_err(|error| object.blame(error))?;
            placed.push((object, model, pins));
        }

        for (index, bus) in circuit.buses.iter_mut().enumerate() {
            bus.leading_phase = bus.phases.first().copied().unwrap_or(0);
            bus.phases.sort_unstable();
            bus.phases.dedup();
            bus.first_node = circuit.nodes.len();
            let node = |phase| Node { bus: index, phase, is_energized: false };
            circuit.nodes.extend(bus.phases().map(node));
        }
        ensure!(circuit.nodes.len() <= limits::NODES, "a feeder may have {} nodes", limits::NODES);

        for (object, model, pins) in placed {
            let node = |pin: Pin| pin.and_then(|(bus, phase)| circuit.buses[bus].node(phase));
            let nodes = pins.into_iter().map(node).collect();
            circuit.parts.push(Arc::new(Part { object: object.clone(), model, nodes }));
        }
        Ok(circuit)
    }

    pub(crate) fn primitive_entries(&self) -> usize {
        self.parts.iter().map(|part| part.nodes.len().pow(2)).sum()
    }

    /// Where each conductor of an object goes. Buses are created as they are met.
    fn pins(&mut self, object: &Object, model: &Model) -> Result<Vec<Pin>> {
        let mut pins = Vec::with_capacity(model.terminals * model.conductors);
        for terminal in 0..model.terminals {
            let Some(text) = object.buses.get(terminal).filter(|text| !text.is_empty()) else {
                ensure!(
                    terminal == 1 && model.is_shunt_by_default,
                    "it has no bus {}",
                    terminal + 1
                );
                pins.resize(2 * model.conductors, None);
                continue;
            };
            let (name, numbers) = split_bus(text)?;
            let bus = self.bus_index.get(name).copied().unwrap_or_else(|| self.add_bus(name));
            for conductor in 0..model.conductors {
                let default = if conductor < model.phases { conductor as u16 + 1 } else { 0 };
                let phase = Some(numbers.get(conductor).copied().unwrap_or(default));
                let phase = phase.filter(|&phase| phase != 0);
                self.buses[bus].phases.extend(phase);
                pins.push(phase.map(|phase| (bus, phase)));
            }
        }
        Ok(pins)
    }

    fn add_bus(&mut self, name: &str) -> usize {
        let (name, phases) = (name.to_owned(), Vec::new());
        self.bus_index.insert(name.clone(), self.buses.len());
        self.buses.push(Bus {
            name,
            base_kv: 0.0,
            phases,
            first_node: 0,
            leading_phase: 0,
            awaits_base: false,
        });
        self.buses.len() - 1
    }
}

/// The name and the node numbers in `bus.1.2`.
pub fn split_bus(text: &str) -> Result<(&str, Vec<u16>)> {
    let mut pieces = text.trim_end_matches('.').split('.');
    let Some(name) = pieces.next().filter(|name| !name.is_empty()) else {
        bail!("the bus `{}` lacks a name", excerpt(text));
    };
    let numbers = pieces.map(|piece| piece.trim().parse()).collect::<Result<_, _>>();
    let bad =
        |_| Error::new(format!("expected node numbers after the dots in `{}`", excerpt(text)));
    Ok((name, numbers.map_err(bad)?))
}
