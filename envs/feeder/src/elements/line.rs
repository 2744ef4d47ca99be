//! `Line`: a π section.

use super::earth::{Earth, EarthModel};
use super::geometry::Geometry;
use super::line_code::{Constants, LineCode};
use super::model::{Model, admittance_of};
use super::{Class, Edit, Element, Study};
use std::sync::Arc;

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
}

impl Line {
    fn new(study: &Study) -> Self {
        Self {
            constants: Constants::new(study.frequency),
            length: 1.0,
            length_unit: None,
            constants_unit: None,
            has_code: false,
            geometry: None,
            earth_model: study.earth_model,
        }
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
                model: self.earth_model,
                resistivity: self.constants.resistivity,
                frequency,
            };
            (geometry.constants(&earth)?, self.length_unit)
        } else {
            let mut constants = self.constants.clone();
            if constants.is_symmetric {
                constants.rebuild_for_line();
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
                    self.constants.rebuild_for_line();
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
                    self.constants.rebuild_for_line();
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
                    self.length = 0.001;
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
                }
            }
        }
        Ok(())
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
