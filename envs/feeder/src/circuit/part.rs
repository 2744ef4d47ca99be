//! An element in service, with its model and its nodes.

use crate::elements::{Model, Object, Opening, Study};
use crate::error::{Error, Result, ensure};
use crate::matrix::{Complex, Matrix};

#[derive(Clone, Debug)]
pub struct Part {
    pub object: Object,
    pub model: Model,
    /// By terminal and then conductor. `None` is ground.
    pub nodes: Vec<Option<usize>>,
}

impl Part {
    /// The entries of one of the part's matrices, by node.
    pub fn entries<'a>(
        &'a self,
        matrix: &'a Matrix,
    ) -> impl Iterator<Item = (Option<usize>, Option<usize>, Complex)> {
        matrix.nonzeros().map(|(i, j, value)| (self.nodes[i], self.nodes[j], value))
    }

    /// Every place in its admittance matrix that is between two nodes: the row and column, and
    /// the nodes with the entry.
    pub fn all_entries(&self) -> impl Iterator<Item = ([usize; 2], (usize, usize, Complex))> {
        let matrix = &self.model.admittance;
        let places =
            (0..matrix.order()).flat_map(move |i| (0..matrix.order()).map(move |j| (i, j)));
        places.filter_map(move |(i, j)| {
            Some(([i, j], (self.nodes[i]?, self.nodes[j]?, matrix[(i, j)])))
        })
    }

    /// Whether any phase of its first terminal is open.
    pub fn is_switched_out(&self) -> bool {
        self.object.switches.open_phases(0, self.model.phases) != 0
    }

    /// Follows a change to the object's properties or switches, but not to its connections.
    pub fn remodel(&mut self, study: &Study) -> Result<()> {
        self.model = model_of(&self.object, study)?;
        Ok(())
    }
}

/// An object's model, with its open conductors taken out.
pub fn model_of(object: &Object, study: &Study) -> Result<Model> {
    let checked = || {
        let mut model =
            object.element.model(study)?.ok_or_else(|| Error::new("it has no model"))?;
        let Model { phases, conductors, terminals, .. } = model;
        ensure!(
            object.switches.fit(terminals, conductors),
            "`Open` names a conductor that it lacks"
        );
        let is_open = |k: usize| object.switches.is_open(k / conductors, k % conductors, phases);
        let open_count = (0..terminals * conductors).filter(|&k| is_open(k)).count();
        let is_whole = model.opening == Opening::WholeTerminal && (0..phases).all(is_open);
        ensure!(
            open_count == 0 || model.opening == Opening::Any || is_whole,
            "opening these conductors is not supported, since OpenDSS does not cut their current; \
             use `Disable`"
        );
        for open in (0..terminals * conductors).filter(|&k| is_open(k)) {
            disconnect(&mut model, open);
        }
        // A shunt bank plays no part in finding the voltage bases.
        let bus_name =
            |terminal: usize| object.buses.get(terminal).and_then(|b| b.split('.').next());
        let is_shunt = bus_name(1).is_none_or(|second| Some(second) == bus_name(0));
        if model.is_shunt_by_default && model.injection.is_empty() && is_shunt {
            model.series = Matrix::default();
        }
        let is_finite = model.admittance.is_finite()
            && model.injection.iter().all(|current| current.is_finite())
            && model.branches.iter().all(|branch| branch.admittance().is_finite());
        ensure!(is_finite, "its values give an infinite or undefined admittance");
        Ok(model)
    };
    checked().map_err(|error| object.blame(error))
}

fn disconnect(model: &mut Model, conductor: usize) {
    model.branches.retain(|branch| !branch.ends.contains(&conductor));
    if let Some(&current) = model.injection.get(conductor) {
        let y = &model.admittance;
        let pivot = if y.order() > 0 { y[(conductor, conductor)] } else { Complex::ZERO };
        if pivot != Complex::ZERO {
            let others = model.injection.iter_mut().enumerate();
            others.for_each(|(k, other)| *other -= y[(k, conductor)] / pivot * current);
        }
        model.injection[conductor] = Complex::ZERO;
    }
    for matrix in [&mut model.admittance, &mut model.series] {
        if matrix.order() > 0 {
            matrix.eliminate(conductor);
        }
    }
}
