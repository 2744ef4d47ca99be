//! `Vsource`: a balanced voltage behind its short-circuit impedance.

use super::model::{Model, SQRT_3, admittance_of};
use super::shape::Shapes;
use super::{Class, Edit, Element, Study};
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::{Complex, Matrix};
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "vsource",
    "bus1 basekv pu angle frequency phases mvasc3 mvasc1 x1r1 x0r0 isc3 isc1 r1 x1 r0 x0 scantype \
     sequence bus2 z1 z0 z2 puz1 puz0 puz2 basemva yearly daily duty model puzideal spectrum \
     basefreq enabled like",
    |study| Box::new(Source::new(study.frequency)),
);

/// Which properties fix the impedance: the kind that was set last.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Given {
    Power,
    Current,
    Ohms,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub pu: f64,
    kv: f64,
    degrees: f64,
    frequency: f64,
    base_frequency: f64,
    phases: usize,
    rotation: f64,
    given: Given,
    /// Three-phase and single-phase short-circuit levels.
    mva: [f64; 2],
    amps: [f64; 2],
    /// In the positive and the zero sequence.
    x_over_r: [f64; 2],
    z1: Complex,
    z0: Complex,
    z2: Option<Complex>,
    /// Whether `z0` and `z2` were stated as such. Otherwise `z1` sets them too.
    has_z0: bool,
    has_z2: bool,
    shapes: Shapes,
    /// Positive, negative and zero sequence.
    per_unit: [Option<Complex>; 3],
    base_mva: f64,
}

impl Source {
    pub const DEFAULT_BUS: &str = "sourcebus";

    fn new(frequency: f64) -> Self {
        let mut source = Self {
            pu: 1.0,
            kv: 115.0,
            degrees: 0.0,
            frequency,
            base_frequency: frequency,
            phases: 3,
            rotation: 1.0,
            given: Given::Power,
            mva: [2000.0, 2100.0],
            amps: [0.0; 2],
            x_over_r: [4.0, 3.0],
            z1: Complex::ZERO,
            z0: Complex::ZERO,
            z2: None,
            has_z0: false,
            has_z2: false,
            shapes: Shapes::default(),
            per_unit: [None; 3],
            base_mva: 100.0,
        };
        source.reconcile();
        source
    }

    /// Derives the impedances and short-circuit levels from those that were given.
    fn reconcile(&mut self) {
        let kv_squared = self.kv * self.kv;
        let factors = [SQRT_3, if self.phases == 1 { 1.0 } else { SQRT_3 }];
        let mva_per_amp = factors.map(|factor| factor * self.kv / 1e3);
        if self.given == Given::Current {
            self.mva = [self.amps[0] * mva_per_amp[0], self.amps[1] * mva_per_amp[1]];
        }
        if self.given == Given::Ohms {
            if let [Some(z1), z2, z0] = self.per_unit.map(|z| Some(z? * kv_squared / self.base_mva))
            {
                (self.z1, self.z2, self.z0) = (z1, z2, z0.unwrap_or(z1));
            }
            if self.phases == 1 {
                (self.z0, self.z2) = (self.z1, None);
            }
            let self_impedance = (2.0 * self.z1 + self.z0) / 3.0;
            self.mva = [self.z1, self_impedance].map(|z| kv_squared / z.norm());
        } else {
            let [along_z1, along_z0] = self.x_over_r.map(|ratio| Complex::cis(ratio.atan()));
            self.z1 = along_z1 * kv_squared / self.mva[0];
            // The length of z0 that gives |2·z1 + z0| its value.
            let twice = 2.0 * self.z1 / along_z0;
            let reach = (3.0 * kv_squared / self.mva[1]).powi(2) - twice.im * twice.im;
            self.z0 = along_z0 * (reach.sqrt() - twice.re);
            self.z2 = None;
        }
        self.amps = [self.mva[0] / mva_per_amp[0], self.mva[1] / mva_per_amp[1]];
    }

    fn admittance(&self, frequency_ratio: f64) -> Result<Matrix> {
        // Past this ratio to `z1`, inverting the phase matrix would leave only rounding errors.
        const UNGROUNDED: f64 = 1e8;
        let (n, z2) = (self.phases, self.z2.unwrap_or(self.z1));
        let impedance = Matrix::from_sequences(n, [self.z1, z2, self.z0]);
        let impedance = impedance.map(|z| Complex::new(z.re, z.im * frequency_ratio));
        if n == 1 || self.z0.norm() <= UNGROUNDED * self.z1.norm() {
            return admittance_of(&impedance);
        }
        // As much of `z1` as OpenDSS's phase matrix keeps beside so large a `z0`.
        let z1 = impedance[(0, 0)] - impedance[(0, 1)];
        ensure!(
            z1 != Complex::ZERO && z2 == self.z1,
            "its zero-sequence impedance is too large beside the others; use `x0=1e6` or less"
        );
        let common = impedance[(0, 0)] + impedance[(0, 1)] * (n - 1) as f64;
        let common = Complex::from_polar(common.norm().min(UNGROUNDED * z1.norm()), common.arg());
        let mutual = (common.inv() - z1.inv()) / n as f64;
        Ok(Matrix::from_fn(n, |i, j| if i == j { z1.inv() + mutual } else { mutual }))
    }
}

/// 1, -1 or 0, for the positive, negative and zero sequence.
pub fn rotation(sequence: Value) -> Result<f64> {
    Ok(match sequence.initial_choice(&["positive", "negative", "zero"])? {
        "positive" => 1.0,
        "negative" => -1.0,
        _ => 0.0,
    })
}

pub fn refuse_shapes(shapes: &Shapes, study: &Study) -> Result<()> {
    ensure!(shapes.at_repeating(study)?.is_none(), "a shape on a source is not supported");
    Ok(())
}

impl Element for Source {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "bus1" => edit.connect(0, value)?,
            "bus2" => edit.connect(1, value)?,
            "basekv" => self.kv = value.positive()?,
            "pu" => self.pu = value.non_negative()?,
            "angle" => self.degrees = value.number()?,
            "frequency" => self.frequency = value.positive()?,
            "basefreq" => self.base_frequency = value.positive()?,
            "phases" => self.phases = value.count(limits::CONDUCTORS)?,
            "mvasc3" => self.mva[0] = value.positive()?,
            "mvasc1" => self.mva[1] = value.positive()?,
            "isc3" => self.amps[0] = value.positive()?,
            "isc1" => self.amps[1] = value.positive()?,
            "x1r1" => self.x_over_r[0] = value.number()?,
            "x0r0" => self.x_over_r[1] = value.number()?,
            "r1" => {
                self.z1.re = value.number()?;
                self.z2.iter_mut().for_each(|z2| z2.re = self.z1.re);
            }
            "x1" => {
                self.z1.im = value.number()?;
                self.z2.iter_mut().for_each(|z2| z2.im = self.z1.im);
            }
            "r0" => self.z0.re = value.number()?,
            "x0" => self.z0.im = value.number()?,
            "z1" => {
                self.z1 = value.complex()?;
                self.z0 = if self.has_z0 { self.z0 } else { self.z1 };
                self.z2 = self.z2.filter(|_| self.has_z2);
            }
            "z0" => (self.z0, self.has_z0) = (value.complex()?, true),
            "z2" => (self.z2, self.has_z2) = (Some(value.complex()?), true),
            "daily" | "yearly" => drop(self.shapes.set(property, value, edit)),
            "puz1" => self.per_unit[0] = Some(value.complex()?),
            "puz2" => self.per_unit[1] = Some(value.complex()?),
            "puz0" => self.per_unit[2] = Some(value.complex()?),
            "basemva" => self.base_mva = value.positive()?,
            "sequence" => self.rotation = rotation(value)?,
            "model" => {
                let model = value.choice(&["thevenin", "ideal"])?;
                ensure!(model == "thevenin", "only `thevenin` is supported");
            }
            _ => {}
        }
        match property {
            "mvasc3" | "mvasc1" => self.given = Given::Power,
            "isc3" | "isc1" => self.given = Given::Current,
            "r1" | "x1" | "r0" | "x0" | "z1" | "z0" | "z2" | "puz1" | "puz0" | "puz2" => {
                self.given = Given::Ohms;
            }
            _ => {}
        }
        Ok(())
    }

    fn end_edit(&mut self, _: &mut Edit) -> Result<()> {
        self.reconcile();
        Ok(())
    }

    fn become_copy(&mut self, _: &Study) -> Result<()> {
        ensure!(
            self.given != Given::Current,
            "OpenDSS does not copy `isc3` or `isc1`; state each property instead"
        );
        Ok(())
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        let (own, solved) = (self.frequency, study.frequency);
        ensure!(
            own == solved,
            "it runs at {own} Hz and the circuit at {solved} Hz; put \
             `Set DefaultBaseFrequency` before the circuit"
        );
        ensure!(self.z0.is_finite(), "no impedance gives these short-circuit levels");
        refuse_shapes(&self.shapes, study)?;
        let admittance = self.admittance(solved / self.base_frequency)?;

        let apart = 360.0 / self.phases as f64;
        let chord = if self.phases == 1 { 1.0 } else { 2.0 * (apart / 2.0).to_radians().sin() };
        let emf = |phase: usize| {
            let degrees = self.degrees - self.rotation * apart * phase as f64;
            Complex::from_polar(1e3 * self.kv * self.pu / chord, degrees.to_radians())
        };
        let currents = admittance.times(&(0..self.phases).map(emf).collect::<Vec<_>>());
        let injection = currents.iter().copied().chain(currents.iter().map(|i| -i)).collect();
        Ok(Some(Model { injection, ..Model::shunt_or_series(&admittance) }))
    }
}
