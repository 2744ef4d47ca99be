//! `Line`: a π section.

use std::sync::Arc;

use super::earth::{Earth, EarthModel};
use super::geometry::Geometry;
use super::line_code::{Constants, LineCode};
use super::model::{Model, admittance_of};
use super::{Class, Edit, Element, Library, Study};
use crate::error::{Result, bail, ensure};
use crate::limits;
use crate::matrix::Matrix;
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "line",
    "bus1 bus2 linecode length phases r1 x1 r0 x0 c1 c0 rmatrix xmatrix cmatrix switch rg xg rho \
     geometry units spacing wires earthmodel cncables tscables b1 b0 seasons ratings linetype \
     normamps emergamps faultrate pctperm repair basefreq enabled like",
    |study| Box::new(Line::new(study)),
);

#[derive(Clone, Debug)]
pub struct Line {
    constants: Constants,
    length: f64,
    /// Of the length and of the constants, in metres. They are converted only if both are known.
    length_unit: Option<f64>,
    constants_unit: Option<f64>,
    has_code: bool,
    /// Replaces the constants.
    geometry: Option<Arc<Geometry>>,
    earth_model: EarthModel,
    /// The one that its geometry was worked out with, once it has been.
    applied_earth_model: Option<EarthModel>,
    /// With `spacing` and no `rho`, OpenDSS applies the earth model of the line before.
    is_spaced: bool,
    has_resistivity: bool,
    /// Whether sequence values have been set since the matrices were built.
    has_new_sequences: bool,
    has_capacitance: bool,
    /// A copy has its original's matrices, even if they lag behind the sequence values.
    keeps_matrices: bool,
}

impl Line {
    fn new(study: &Study) -> Self {
        let mut constants = Constants::new(study.frequency);
        constants.rebuild_for_line(study.is_positive_sequence);
        Self {
            constants,
            length: 1.0,
            length_unit: None,
            constants_unit: None,
            has_code: false,
            geometry: None,
            earth_model: study.earth_model,
            applied_earth_model: None,
            is_spaced: false,
            has_resistivity: false,
            has_new_sequences: false,
            has_capacitance: false,
            keeps_matrices: false,
        }
    }

    fn rebuild(&mut self, study: &Study) {
        self.constants.rebuild_for_line(study.is_positive_sequence);
        (self.has_new_sequences, self.keeps_matrices) = (false, false);
    }

    /// Values given on the line itself are per its own unit of length.
    fn take_own_constants(&mut self) {
        (self.length_unit, self.constants_unit, self.has_code) = (None, None, false);
        self.geometry = None;
    }

    /// The impedance and the shunt admittance per unit of the line's length.
    fn per_length(&self, frequency: f64) -> Result<[Matrix; 2]> {
        let (matrices, scale) = if let Some(geometry) = &self.geometry {
            let earth = Earth {
                model: self.applied_earth_model.unwrap_or(self.earth_model),
                resistivity: self.constants.resistivity,
                frequency,
            };
            (geometry.constants(&earth)?, self.length_unit)
        } else {
            let mut constants = self.constants.clone();
            if constants.is_symmetric && !self.keeps_matrices {
                constants.rebuild_for_line(false);
            }
            (constants.at(frequency), self.length_unit.zip(self.constants_unit).map(|(a, b)| a / b))
        };
        Ok(matrices.map(|matrix| matrix.map(|entry| entry * scale.unwrap_or(1.0))))
    }
}

impl Element for Line {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "bus1" => edit.connect(0, value)?,
            "bus2" => edit.connect(1, value)?,
            "length" => self.length = value.number()?,
            "linecode" => {
                let code: &LineCode = edit.library.get("linecode", value)?;
                let sequences = self.constants.sequences;
                self.constants = code.constants.clone();
                if self.constants.is_symmetric {
                    self.rebuild(edit.study);
                } else {
                    self.constants.sequences = sequences;
                }
                (self.constants_unit, self.has_code) = (code.unit, true);
                self.geometry = None;
            }
            "phases" if self.geometry.is_some() => {
                let order = self.geometry.as_ref().map_or(0, |geometry| geometry.order());
                ensure!(value.count(limits::CONDUCTORS)? == order, "its geometry has {order}");
            }
            "phases" => {
                let (phases, present) = (value.count(limits::CONDUCTORS)?, self.constants.phases);
                if phases != present {
                    ensure!(self.constants.is_symmetric, "its impedance matrix has {present}");
                    self.constants.phases = phases;
                    self.rebuild(edit.study);
                }
            }
            "units" => {
                self.length_unit = value.length_unit()?;
                if !self.has_code {
                    self.constants_unit = self.constants_unit.or(self.length_unit);
                }
            }
            "switch" => {
                if value.yes()? {
                    self.constants.sequences = [[1.0, 1.0], [1.0, 1.0], [1.1, 1.0]];
                    self.constants.is_symmetric = true;
                    (self.length, self.has_new_sequences) = (0.001, true);
                    self.take_own_constants();
                }
            }
            "geometry" => {
                self.geometry =
                    Some(Arc::new(edit.library.get::<Geometry>("linegeometry", value)?.clone()))
            }
            "spacing" => {
                self.geometry =
                    Some(Arc::new(Geometry::spaced(edit.library.get("linespacing", value)?)))
            }
            "wires" | "cncables" | "tscables" => {
                let Some(geometry) = &mut self.geometry else { bail!("`spacing` must come first") };
                Arc::make_mut(geometry).string(property, value, edit.library)?;
            }
            "earthmodel" => self.earth_model = EarthModel::parse(value)?,
            _ => {
                if self.constants.set(property, value)? {
                    self.take_own_constants();
                    self.has_new_sequences = self.constants.is_symmetric;
                    self.has_capacitance |= property.starts_with(['c', 'b']);
                }
            }
        }
        match property {
            "geometry" | "spacing" => {
                (self.is_spaced, self.applied_earth_model) = (property == "spacing", None);
            }
            "rho" => (self.has_resistivity, self.applied_earth_model) = (true, None),
            "earthmodel" => self.applied_earth_model = None,
            _ => {}
        }
        Ok(())
    }

    fn become_copy(&mut self, study: &Study) -> Result<()> {
        ensure!(
            self.geometry.is_none(),
            "OpenDSS does not copy a line's geometry; state each property instead"
        );
        self.take_own_constants();
        self.constants.forget_earth();
        (self.earth_model, self.has_resistivity) = (study.earth_model, false);
        self.keeps_matrices |= std::mem::take(&mut self.has_new_sequences);
        Ok(())
    }

    fn prepare(&mut self, _: &Library, study: &mut Study) {
        const METRES_PER_KFT: f64 = 304.8;
        if self.geometry.is_some() {
            if self.applied_earth_model.is_none() {
                let last = std::mem::replace(&mut study.last_earth_model, self.earth_model);
                let inherits = self.is_spaced && !self.has_resistivity;
                self.applied_earth_model = Some(if inherits { last } else { self.earth_model });
            }
        } else if self.has_new_sequences && self.constants.is_symmetric {
            // A capacitance that was not stated is per thousand feet, whatever the line's unit.
            if let (false, Some(unit)) = (self.has_capacitance, self.length_unit) {
                self.constants.scale_capacitance(unit / METRES_PER_KFT);
            }
            self.has_capacitance = true;
            self.rebuild(study);
        }
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        let [impedance, charging] = self.per_length(study.frequency)?;
        let length = self.length;
        ensure!(length > 0.0, "its length must be positive");

        let n = impedance.order();
        let series = admittance_of(&impedance.map(|z| z * length))?.between_terminals();
        let admittance = Matrix::from_fn(2 * n, |i, j| {
            let share = if i / n == j / n { length / 2.0 } else { 0.0 };
            series[(i, j)] + charging[(i % n, j % n)] * share
        });
        Ok(Some(Model { series, ..Model::passive(n, 2, admittance) }))
    }
}
