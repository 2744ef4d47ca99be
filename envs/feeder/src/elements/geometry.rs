//! `LineGeometry` and `LineSpacing`: line constants from where the conductors hang or lie.

use std::f64::consts::TAU;

use super::conductor::{Conductor, Screen, Wire};
use super::earth::{EPSILON_0, Earth};
use super::{Class, Edit, Element, Library};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::matrix::{Complex, Matrix};
use crate::script::Value;

pub const CLASS: Class = Class::data(
    "linegeometry",
    "nconds nphases cond wire x h units normamps emergamps reduce spacing wires cncable tscable \
     cncables tscables seasons ratings linetype like",
    |_| Box::new(Geometry::default()),
);

pub const SPACING_CLASS: Class =
    Class::data("linespacing", "nconds nphases x h units like", |_| Box::new(Spacing::default()));

const FOOT: f64 = 0.3048;

#[derive(Clone, Debug)]
pub struct Spacing {
    count: usize,
    phases: usize,
    /// `x` and `h`.
    coordinates: [Vec<f64>; 2],
    unit: f64,
}

impl Default for Spacing {
    fn default() -> Self {
        Self { count: 3, phases: 3, coordinates: Default::default(), unit: FOOT }
    }
}

impl Element for Spacing {
    fn set(&mut self, property: &str, value: Value, _: &mut Edit) -> Result<()> {
        match property {
            "nconds" => (self.count, self.unit) = (value.count(limits::CONDUCTORS)?, FOOT),
            "nphases" => self.phases = value.count(limits::CONDUCTORS)?,
            "x" => self.coordinates[0] = value.numbers()?,
            "h" => self.coordinates[1] = value.numbers()?,
            _ => self.unit = value.length_unit()?.unwrap_or(1.0),
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Position {
    /// `x` and `h`.
    at: [f64; 2],
    unit: Option<f64>,
    wire: Option<Wire>,
}

#[derive(Clone, Debug, Default)]
pub struct Geometry {
    positions: Vec<Position>,
    /// The first conductors are phases, and the rest neutrals. By default, all are phases.
    phases: Option<usize>,
    active: usize,
    /// A conductor that states no unit takes the one stated last.
    last_unit: Option<f64>,
    /// Whether the neutrals are grounded all along, and so eliminated.
    is_reduced: bool,
}

impl Geometry {
    /// What a line with `spacing=` starts from.
    pub fn spaced(spacing: &Spacing) -> Self {
        let mut geometry =
            Self { phases: Some(spacing.phases), is_reduced: true, ..Self::default() };
        geometry.space(spacing);
        geometry
    }

    fn space(&mut self, spacing: &Spacing) {
        self.positions.resize(spacing.count, Position::default());
        for (k, position) in self.positions.iter_mut().enumerate() {
            position.at = [0, 1].map(|axis| spacing.coordinates[axis].get(k).map_or(0.0, |x| *x));
            position.unit = Some(spacing.unit);
        }
        self.last_unit = Some(spacing.unit);
    }

    fn phases(&self) -> usize {
        self.phases.unwrap_or(usize::MAX).min(self.positions.len())
    }

    /// The conductors of a line that uses it.
    pub fn order(&self) -> usize {
        if self.is_reduced { self.phases() } else { self.positions.len() }
    }

    /// Sets `wires`, `cncables` or `tscables`. After cables, `wires` names only the neutrals.
    pub fn string(&mut self, property: &str, names: Value, library: &Library) -> Result<()> {
        let names = names.items()?;
        let is_cabled = self.positions.first().and_then(|p| p.wire?.screen).is_some();
        let first = if property == "wires" && is_cabled { self.phases() } else { 0 };
        let room = self.positions.len() - first;
        let fits = names.len() == room || (property != "wires" && names.len() < room);
        ensure!(fits, "expected {room} names");
        for (position, name) in self.positions[first..].iter_mut().zip(names) {
            position.wire = Some(find_wire(property, name, library)?);
        }
        Ok(())
    }

    /// The series impedance and the shunt admittance per metre.
    pub fn constants(&self, earth: &Earth) -> Result<[Matrix; 2]> {
        ensure!(!self.positions.is_empty(), "its geometry has no conductors");
        let mut wires = Vec::new();
        for (number, position) in (1..).zip(&self.positions) {
            let at = position.at.map(|x| x * position.unit.unwrap_or(FOOT));
            let wire = position.wire;
            let wire = wire.ok_or_else(|| Error::new(format!("conductor {number} has no wire")))?;
            let is_apart = wires.iter().all(|(other, _)| *other != at);
            ensure!(is_apart, "conductor {number} is in the same place as another");
            wires.push((at, wire));
        }
        let has_cables = wires.iter().any(|(_, wire)| wire.screen.is_some());
        let capacitance =
            if has_cables { cable_capacitance(&wires) } else { air_capacitance(&wires)? };
        let mut impedance = impedance(&wires, earth);
        (self.order()..impedance.order()).rev().for_each(|k| impedance.eliminate(k));
        let omega = Complex::new(0.0, TAU * earth.frequency);
        Ok([
            Matrix::from_fn(self.order(), |i, j| impedance[(i, j)]),
            Matrix::from_fn(self.order(), |i, j| capacitance[(i, j)] * omega),
        ])
    }
}

fn find_wire(property: &str, name: Value, library: &Library) -> Result<Wire> {
    let class = match property.trim_end_matches('s') {
        "cncable" => "cndata",
        "tscable" => "tsdata",
        _ => "wiredata",
    };
    library.get::<Conductor>(class, name)?.wire()
}

fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// Among the wires, followed by the cables' screens.
fn impedance(wires: &[([f64; 2], Wire)], earth: &Earth) -> Matrix {
    let screens =
        wires.iter().enumerate().filter_map(|(k, (_, wire))| Some((k, Some(wire.screen?))));
    let conductors: Vec<(usize, Option<Screen>)> =
        (0..wires.len()).map(|k| (k, None)).chain(screens).collect();
    Matrix::from_fn(conductors.len(), |i, j| {
        let [(a, screen_a), (b, screen_b)] = [conductors[i], conductors[j]];
        let ((at_a, wire), (at_b, _)) = (wires[a], wires[b]);
        let centres = distance(at_a, at_b);
        let (resistance, mean_distance) = match (screen_a, screen_b) {
            (None, None) if i == j => (earth.resistance(wire.dc, wire.ac), wire.gmr),
            (Some(screen), _) if i == j => (screen.resistance, screen.gmr),
            (Some(screen), None) | (None, Some(screen)) => match screen.strands {
                _ if a == b => (0.0, screen.radius),
                Some(k) => (0.0, centres * (1.0 - (screen.radius / centres).powf(k)).powf(1.0 / k)),
                None => (0.0, centres),
            },
            _ => (0.0, centres),
        };
        resistance + earth.mutual(at_a, at_b, mean_distance)
    })
}

fn cable_capacitance(wires: &[([f64; 2], Wire)]) -> Matrix {
    Matrix::from_fn(wires.len(), |i, j| {
        wires[i].1.screen.filter(|_| i == j).map_or(0.0, |screen| screen.capacitance).into()
    })
}

/// By the method of images.
fn air_capacitance(wires: &[([f64; 2], Wire)]) -> Result<Matrix> {
    let is_aloft = wires.iter().all(|([_, height], _)| *height > 0.0);
    ensure!(is_aloft, "a bare conductor's height must be above zero");
    let potentials = Matrix::from_fn(wires.len(), |i, j| {
        let ((a, wire), ([x, height], _)) = (wires[i], wires[j]);
        let direct = if i == j { wire.capacitive_radius } else { distance(a, [x, height]) };
        ((distance(a, [x, -height]) / direct).ln() / (TAU * EPSILON_0)).into()
    });
    potentials.inverse().ok_or_else(|| Error::new("its geometry gives no capacitance"))
}

impl Element for Geometry {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "nconds" => {
                self.positions = vec![Position::default(); value.count(limits::CONDUCTORS)?];
                (self.active, self.last_unit) = (0, None);
            }
            "nphases" => self.phases = Some(value.count(limits::CONDUCTORS)?),
            "reduce" => self.is_reduced = value.yes()?,
            "normamps" | "emergamps" | "seasons" | "ratings" | "linetype" => {}
            _ if self.positions.is_empty() => return Err(Error::new("`nconds` must come first")),
            "cond" => {
                self.active = value.count(self.positions.len())? - 1;
                self.positions[self.active].unit.get_or_insert(self.last_unit.unwrap_or(FOOT));
            }
            "x" => self.positions[self.active].at[0] = value.number()?,
            "h" => self.positions[self.active].at[1] = value.number()?,
            "units" => {
                self.last_unit = value.length_unit()?.or(Some(1.0));
                self.positions[self.active].unit = self.last_unit;
            }
            "wire" | "cncable" | "tscable" => {
                self.positions[self.active].wire = Some(find_wire(property, value, edit.library)?);
            }
            "spacing" => {
                let spacing: &Spacing = edit.library.get("linespacing", value)?;
                let count = spacing.count;
                ensure!(count == self.positions.len(), "the spacing has {count} conductors");
                self.space(spacing);
            }
            _ => self.string(property, value, edit.library)?,
        }
        Ok(())
    }
}
