//! `WireData`, `CNData` and `TSData`: bare wires, and cables with a concentric neutral or a tape.

use std::f64::consts::{PI, TAU};

use super::earth::EPSILON_0;
use super::{Class, Edit, Element};
use crate::error::{Error, Result, ensure};
use crate::script::Value;

pub const WIRE_CLASS: Class = Class::data(
    "wiredata",
    "rdc rac runits gmrac gmrunits radius radunits normamps emergamps diam seasons ratings \
     capradius like",
    |_| Box::new(Conductor::default()),
);

pub const CONCENTRIC_CLASS: Class = Class::data(
    "cndata",
    "k diastrand gmrstrand rstrand epsr inslayer diains diacable rdc rac runits gmrac gmrunits \
     radius radunits normamps emergamps diam seasons ratings capradius like",
    |_| Box::new(Conductor { kind: Kind::Concentric, ..Conductor::default() }),
);

pub const TAPE_CLASS: Class = Class::data(
    "tsdata",
    "diashield tapelayer tapelap epsr inslayer diains diacable rdc rac runits gmrac gmrunits \
     radius radunits normamps emergamps diam seasons ratings capradius like",
    |_| Box::new(Conductor { kind: Kind::Tape, ..Conductor::default() }),
);

/// Of a solid round wire.
const GMR_PER_RADIUS: f64 = 0.7788;
const AC_PER_DC: f64 = 1.02;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Kind {
    #[default]
    Bare,
    Concentric,
    Tape,
}

/// As declared. Each value that is left out follows from its partner, if it has one.
#[derive(Clone, Debug, Default)]
pub struct Conductor {
    kind: Kind,
    dc: Option<f64>,
    ac: Option<f64>,
    gmr: Option<f64>,
    radius: Option<f64>,
    capacitive_radius: Option<f64>,
    /// In metres.
    resistance_unit: Option<f64>,
    gmr_unit: Option<f64>,
    radius_unit: Option<f64>,
    permittivity: Option<f64>,
    insulation_thickness: Option<f64>,
    insulation_diameter: Option<f64>,
    cable_diameter: Option<f64>,
    strands: Option<f64>,
    strand_diameter: Option<f64>,
    strand_gmr: Option<f64>,
    strand_resistance: Option<f64>,
    tape_diameter: Option<f64>,
    tape_thickness: Option<f64>,
    tape_percent_lap: Option<f64>,
}

/// A conductor in metres, and ohms per metre.
#[derive(Clone, Copy, Debug)]
pub struct Wire {
    pub dc: f64,
    pub ac: f64,
    pub gmr: f64,
    pub capacitive_radius: f64,
    pub screen: Option<Screen>,
}

/// The grounded conductor around a cable.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub resistance: f64,
    pub gmr: f64,
    pub radius: f64,
    /// `None` for a tape.
    pub strands: Option<f64>,
    /// To the core, in farads per metre.
    pub capacitance: f64,
}

fn given(value: Option<f64>, property: &str) -> Result<f64> {
    value.ok_or_else(|| Error::new(format!("the conductor needs `{property}`")))
}

impl Conductor {
    pub fn wire(&self) -> Result<Wire> {
        let units = [self.resistance_unit, self.gmr_unit, self.radius_unit];
        let units @ [per, gmr_unit, radius_unit] = units.map(|unit| unit.unwrap_or(1.0));
        Ok(Wire {
            dc: given(self.dc, "rdc")? / per,
            ac: given(self.ac, "rac")? / per,
            gmr: given(self.gmr, "gmrac")? * gmr_unit,
            capacitive_radius: given(self.capacitive_radius.or(self.radius), "diam")? * radius_unit,
            screen: if self.kind == Kind::Bare { None } else { Some(self.screen(units)?) },
        })
    }

    fn screen(&self, [per, gmr_unit, radius_unit]: [f64; 3]) -> Result<Screen> {
        let length = |value, property| given(value, property).map(|x| x * radius_unit);
        let outer = length(self.insulation_diameter, "diains")? / 2.0;
        let inner = outer - length(self.insulation_thickness, "inslayer")?;
        ensure!(inner > 0.0, "the cable's insulation is thicker than its radius");
        let capacitance = TAU * EPSILON_0 * self.permittivity.unwrap_or(2.3) / (outer / inner).ln();

        if self.kind == Kind::Tape {
            const COPPER_OHM_METRES: f64 = 2.3718e-8;
            let diameter = length(self.tape_diameter, "diashield")?;
            let thickness = length(self.tape_thickness, "tapelayer")?;
            let lap = (50.0 / (100.0 - self.tape_percent_lap.unwrap_or(20.0))).sqrt();
            let resistance = COPPER_OHM_METRES / (PI * diameter * thickness * lap);
            let radius = (diameter - thickness) / 2.0;
            return Ok(Screen { resistance, gmr: radius, radius, strands: None, capacitance });
        }
        let k = self.strands.unwrap_or(2.0);
        let diameters =
            length(self.cable_diameter, "diacable")? - length(self.strand_diameter, "diastrand")?;
        let radius = diameters / 2.0;
        let strand_gmr = given(self.strand_gmr, "gmrstrand")? * gmr_unit;
        Ok(Screen {
            resistance: given(self.strand_resistance, "rstrand")? / per / k,
            gmr: radius * (strand_gmr * k / radius).powf(1.0 / k),
            radius,
            strands: Some(k),
            capacitance,
        })
    }
}

impl Element for Conductor {
    fn set(&mut self, property: &str, value: Value, _: &mut Edit) -> Result<()> {
        match property {
            "rdc" => {
                let dc = *self.dc.insert(value.non_negative()?);
                self.ac.get_or_insert(dc * AC_PER_DC);
            }
            "rac" => {
                let ac = *self.ac.insert(value.non_negative()?);
                self.dc.get_or_insert(ac / AC_PER_DC);
            }
            "gmrac" => {
                let gmr = *self.gmr.insert(value.positive()?);
                self.radius.get_or_insert(gmr / GMR_PER_RADIUS);
            }
            "radius" | "diam" => {
                let radius = value.positive()? / if property == "diam" { 2.0 } else { 1.0 };
                self.radius = Some(radius);
                self.gmr.get_or_insert(radius * GMR_PER_RADIUS);
                self.capacitive_radius.get_or_insert(radius);
            }
            "diastrand" => {
                let diameter = *self.strand_diameter.insert(value.positive()?);
                self.strand_gmr.get_or_insert(diameter / 2.0 * GMR_PER_RADIUS);
            }
            "runits" => self.resistance_unit = value.length_unit()?,
            "gmrunits" => {
                self.gmr_unit = value.length_unit()?;
                self.radius_unit = self.radius_unit.or(self.gmr_unit);
            }
            "radunits" => {
                self.radius_unit = value.length_unit()?;
                self.gmr_unit = self.gmr_unit.or(self.radius_unit);
            }
            "capradius" => self.capacitive_radius = Some(value.positive()?),
            "epsr" => self.permittivity = Some(value.positive()?),
            "inslayer" => self.insulation_thickness = Some(value.positive()?),
            "diains" => self.insulation_diameter = Some(value.positive()?),
            "diacable" => self.cable_diameter = Some(value.positive()?),
            "k" => self.strands = Some(value.positive()?),
            "gmrstrand" => self.strand_gmr = Some(value.positive()?),
            "rstrand" => self.strand_resistance = Some(value.non_negative()?),
            "diashield" => self.tape_diameter = Some(value.positive()?),
            "tapelayer" => self.tape_thickness = Some(value.positive()?),
            "tapelap" => self.tape_percent_lap = Some(value.non_negative()?),
            _ => {}
        }
        Ok(())
    }
}
