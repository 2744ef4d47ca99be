//! `Load`: OpenDSS's eight models, and its five ways to state a power.

use super::model::{Connection, Model, Opening, kvar_per_kw, power_factor_of};
use super::shape::Shapes;
use super::{Class, Edit, Element, Library, Mode, Study};
use crate::error::{Result, bail, ensure};
use crate::flow::{Curve, Law};
use crate::matrix::{Complex, Matrix};
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "load",
    "phases bus1 kv kw pf model yearly daily duty growth conn kvar rneut xneut status class \
     vminpu vmaxpu vminnorm vminemerg xfkva allocationfactor kva %mean %stddev cvrwatts cvrvars \
     kwh kwhdays cfactor cvrcurve numcust zipv %seriesrl relweight vlowpu puxharm xrharm spectrum \
     basefreq enabled like",
    |_| Box::new(Load::default()),
);

/// Which properties fix the power: the kind that was set last.
#[derive(Clone, Copy, Debug)]
enum Given {
    Kw,
    KwAndKvar,
    Kva,
    /// A share of a transformer's rating, or of a bill.
    Allocation,
}

#[derive(Clone, Debug)]
pub struct Load {
    connection: Connection,
    given: Given,
    pub kw: f64,
    kvar: f64,
    kvar_is_stale: bool,
    kva: f64,
    power_factor: f64,
    transformer_kva: f64,
    allocation_factor: f64,
    billed_kwh: f64,
    billed_days: f64,
    peak_over_average: f64,
    model: usize,
    /// `vlowpu`, `vminpu` and `vmaxpu`.
    limits: [f64; 3],
    cvr_exponents: [f64; 2],
    zipv: Option<[f64; 7]>,
    status: &'static str,
    pub shapes: Shapes,
    /// Whether `pf` was stated after `kvar`. It then outlasts a shape of actual values.
    has_power_factor: bool,
    has_growth_shape: bool,
    has_cvr_shape: bool,
    /// From the neutral to ground. A negative resistance means none.
    neutral: Complex,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            connection: Connection::unstated(),
            given: Given::Kw,
            kw: 10.0,
            kvar: 10.0 * kvar_per_kw(0.88),
            kvar_is_stale: false,
            kva: 10.0 / 0.88,
            power_factor: 0.88,
            transformer_kva: 0.0,
            allocation_factor: 0.5,
            billed_kwh: 0.0,
            billed_days: 30.0,
            peak_over_average: 4.0,
            model: 1,
            limits: [0.5, 0.95, 1.05],
            cvr_exponents: [1.0, 2.0],
            zipv: None,
            status: "variable",
            shapes: Shapes::default(),
            has_power_factor: false,
            has_growth_shape: false,
            has_cvr_shape: false,
            neutral: Complex::new(-1.0, 0.0),
        }
    }
}

impl Load {
    /// `LoadMult`, if it applies.
    fn multiplier(&self, study: &Study) -> f64 {
        let applies =
            self.status == "variable" || (self.status == "exempt" && study.mode == Mode::Yearly);
        if applies { study.load_multiplier } else { 1.0 }
    }

    /// Whether it ignores shapes and multipliers.
    pub fn is_fixed(&self) -> bool {
        self.status == "fixed"
    }

    fn set_shape(&mut self, property: &str, name: Value, edit: &Edit) -> Result<()> {
        let Some(shape) = self.shapes.set(property, name, edit) else { return Ok(()) };
        if let Some(peak) = shape.actual_peak()? {
            (self.kw, self.kvar) = (peak.re, peak.im);
            self.given = if self.has_power_factor { Given::Kw } else { Given::KwAndKvar };
        }
        if property == "daily" {
            self.shapes.yearly.get_or_insert(shape);
        }
        Ok(())
    }

    /// The neutral's impedance, whose current OpenDSS cancels unless loads are admittances.
    fn grounding(&self, conductors: usize) -> Matrix {
        const SOLID_SIEMENS: f64 = 1e6;
        if self.connection.is_delta || self.neutral.re < 0.0 {
            return Matrix::default();
        }
        let mut matrix = Matrix::zeros(conductors);
        matrix[(conductors - 1, conductors - 1)] =
            if self.neutral == Complex::ZERO { SOLID_SIEMENS.into() } else { self.neutral.inv() };
        matrix
    }

    fn law(&self, multiplier: f64) -> Result<Law> {
        let limits @ [_, vmin, vmax] = self.limits;
        let mix = |shares| Curve::load(shares, limits);
        // Out of band, most models behave as constant power does.
        let in_band = |normal| Curve { normal, ..mix(Law::CONSTANT_POWER) };
        let [impedance, current, power] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], Law::CONSTANT_POWER];
        Ok(match self.model {
            1 => Law::load(power, limits),
            2 => Law::IMPEDANCE,
            3 => Law::new(limits, [in_band(power), in_band(impedance)]),
            4 if self.cvr_exponents == [1.0, 2.0] => {
                Law::new(limits, [in_band(current), in_band(impedance)])
            }
            4 => Law { exponents: Some(self.cvr_exponents), ..Law::load(power, limits) },
            5 => Law::load(current, limits),
            6 | 7 => {
                // Their reactive power ignores the multiplier, until the voltage collapses.
                let normal = if self.model == 6 { power } else { impedance };
                let active = Curve { collapsed: 1.0, ..Curve::power_in_band(vmin, vmax) };
                let reactive = Curve { normal, collapsed: multiplier, ..Curve::constant(1.0) };
                Law::new(limits, [active, reactive])
            }
            _ => {
                let Some([zp, ip, pp, zq, iq, pq, cutoff]) = self.zipv else {
                    bail!("model 8 needs `zipv`");
                };
                let law = Law::new(limits, [mix([zp, ip, pp]), mix([zq, iq, pq])]);
                Law { cutoff: Some(cutoff).filter(|&cutoff| cutoff > 0.0), ..law }
            }
        })
    }
}

impl Element for Load {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "bus1" => edit.connect(0, value)?,
            "phases" | "kv" | "conn" => self.connection.set(property, value)?,
            "kw" => (self.kw, self.given) = (value.number()?, Given::Kw),
            "kvar" => (self.kvar, self.given) = (value.number()?, Given::KwAndKvar),
            "kva" => (self.kva, self.given) = (value.number()?, Given::Kva),
            "pf" => (self.power_factor, self.kvar_is_stale) = (value.power_factor()?, true),
            "yearly" | "daily" | "duty" => self.set_shape(property, value, edit)?,
            "growth" => self.has_growth_shape = true,
            "cvrcurve" => self.has_cvr_shape = true,
            "rneut" => self.neutral.re = value.number()?,
            "xneut" => self.neutral.im = value.number()?,
            "xfkva" => self.transformer_kva = value.number()?,
            "allocationfactor" => self.allocation_factor = value.number()?,
            "kwh" => self.billed_kwh = value.number()?,
            "kwhdays" => self.billed_days = value.positive()?,
            "cfactor" => self.peak_over_average = value.number()?,
            "model" => self.model = value.count(8)?,
            "vlowpu" => self.limits[0] = value.non_negative()?,
            "vminpu" => self.limits[1] = value.non_negative()?,
            "vmaxpu" => self.limits[2] = value.positive()?,
            "cvrwatts" => self.cvr_exponents[0] = value.number()?,
            "cvrvars" => self.cvr_exponents[1] = value.number()?,
            "zipv" => {
                let given = value.numbers()?;
                ensure!(given.len() <= 7, "expected 7 values");
                self.zipv = Some(std::array::from_fn(|k| given.get(k).copied().unwrap_or(0.0)));
            }
            "status" => self.status = value.choice(&["variable", "fixed", "exempt"])?,
            _ => {}
        }
        if matches!(property, "pf" | "kvar") {
            self.has_power_factor = property == "pf";
        }
        let allocated_kw = match property {
            "xfkva" | "allocationfactor" => {
                let kva = self.transformer_kva * self.allocation_factor;
                Some(kva * self.power_factor.abs()).filter(|_| self.transformer_kva > 0.0)
            }
            "kwh" | "kwhdays" | "cfactor" => {
                Some(self.billed_kwh / (24.0 * self.billed_days) * self.peak_over_average)
            }
            _ => return Ok(()),
        };
        self.given = Given::Allocation;
        if let Some(kw) = allocated_kw {
            (self.kw, self.kvar_is_stale) = (kw, true);
        }
        Ok(())
    }

    fn end_edit(&mut self, _: &mut Edit) -> Result<()> {
        let is_stale = std::mem::take(&mut self.kvar_is_stale);
        match self.given {
            Given::KwAndKvar => {
                self.power_factor =
                    power_factor_of(self.kw, self.kvar).unwrap_or(self.power_factor);
                return Ok(());
            }
            Given::Allocation if !is_stale => return Ok(()),
            Given::Kva => self.kw = self.kva * self.power_factor.abs(),
            Given::Kw | Given::Allocation => {}
        }
        self.kvar = self.kw * kvar_per_kw(self.power_factor);
        Ok(())
    }

    fn prepare(&mut self, library: &Library, _: &mut Study) {
        self.shapes.refresh(library);
    }

    fn demand_kva(&self, study: &Study) -> Result<Complex> {
        let declared = Complex::new(self.kw, self.kvar) * self.multiplier(study);
        let reading = if self.is_fixed() { None } else { self.shapes.at(study)? };
        let mut kva = match reading.map(|reading| (reading.value, reading.is_actual)) {
            None => declared,
            Some((factor, false)) => Complex::new(declared.re * factor.re, declared.im * factor.im),
            Some((kva, true)) if kva.im == 0.0 && self.has_power_factor => {
                Complex::new(kva.re, kva.re * kvar_per_kw(self.power_factor))
            }
            Some((kva, true)) => kva,
        };
        if matches!(self.model, 6 | 7) && !study.loads_are_admittances {
            kva.im = self.kvar;
        }
        Ok(kva)
    }

    fn become_copy(&mut self, _: &Study) -> Result<()> {
        self.connection.become_copy(true);
        Ok(())
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        self.connection.check_copy()?;
        ensure!(!(self.has_growth_shape && study.has_growth), "load growth is not supported");
        ensure!(
            !(self.has_cvr_shape && self.model == 4 && study.mode == Mode::Yearly),
            "`cvrcurve` is not supported"
        );
        let is_admittance = study.loads_are_admittances;
        let law = if is_admittance { Law::IMPEDANCE } else { self.law(self.multiplier(study))? };
        let mut model = self.connection.drawing(self.demand_kva(study)?, law);
        if is_admittance {
            model.admittance = self.grounding(model.conductors);
        } else if model.phases > 1 {
            model.opening = Opening::Never;
        }
        Ok(Some(model))
    }
}
