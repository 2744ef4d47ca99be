//! `Isource`: an ideal source of balanced current.

use super::model::{Model, Opening};
use super::shape::Shapes;
use super::source::{refuse_shapes, rotation};
use super::{Class, Edit, Element, Study};
use crate::error::Result;
use crate::limits;
use crate::matrix::Complex;
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "isource",
    "bus1 amps angle frequency phases scantype sequence yearly daily duty bus2 spectrum basefreq \
     enabled like",
    |study| {
        let (frequency, shapes) = (study.frequency, Shapes::default());
        Box::new(CurrentSource {
            amps: 0.0,
            degrees: 0.0,
            frequency,
            phases: 3,
            rotation: 1.0,
            shapes,
        })
    },
);

#[derive(Clone, Debug)]
struct CurrentSource {
    amps: f64,
    degrees: f64,
    frequency: f64,
    phases: usize,
    rotation: f64,
    shapes: Shapes,
}

impl Element for CurrentSource {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "bus1" => edit.connect(0, value)?,
            "bus2" => edit.connect(1, value)?,
            "amps" => self.amps = value.number()?,
            "angle" => self.degrees = value.number()?,
            "frequency" => self.frequency = value.positive()?,
            "phases" => self.phases = value.count(limits::CONDUCTORS)?,
            "sequence" => self.rotation = rotation(value)?,
            "daily" | "yearly" => drop(self.shapes.set(property, value, edit)),
            _ => {}
        }
        Ok(())
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        refuse_shapes(&self.shapes, study)?;
        let apart = 360.0 / self.phases.max(3) as f64;
        let currents = (0..self.phases).map(|phase| {
            let degrees = self.degrees - self.rotation * apart * phase as f64;
            Complex::from_polar(self.amps, degrees.to_radians())
        });
        // One of another frequency is there for a study of harmonics.
        let is_live = self.amps != 0.0 && (self.frequency - study.frequency).abs() < 1e-3;
        let both_ends = currents.clone().chain(currents.map(|current| -current));
        Ok(Some(Model {
            phases: self.phases,
            conductors: self.phases,
            terminals: 2,
            is_shunt_by_default: true,
            opening: Opening::Never,
            injection: both_ends.filter(|_| is_live).collect(),
            ..Model::default()
        }))
    }
}
