//! `Load`: OpenDSS's eight models, and its five ways to state a power.

use super::model::{Connection, Model, kvar_per_kw, power_factor_of};
use super::passed_over::refuse_actual_shape;
use super::{Class, Edit, Element, Library, Study};
use crate::error::{Result, bail, ensure};
use crate::flow::{Curve, Law};
use crate::matrix::Complex;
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
    kw: f64,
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
    follows_multiplier: bool,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            connection: Connection::default(),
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
            follows_multiplier: true,
        }
    }
}

impl Load {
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
                // Their reactive power ignores the load multiplier.
                ensure!(multiplier != 0.0, "model {} needs a load multiplier", self.model);
                let fixed = 1.0 / multiplier;
                let normal = if self.model == 6 { power } else { impedance }.map(|x| x * fixed);
                let curves =
                    [Curve::power_in_band(vmin, vmax), Curve { normal, ..Curve::constant(fixed) }];
                Law::new(limits, curves.map(|curve| Curve { collapsed: 1.0, ..curve }))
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
            "yearly" | "daily" | "duty" => refuse_actual_shape(value, edit.library)?,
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
                self.zipv = value.numbers()?.try_into().ok();
                ensure!(self.zipv.is_some(), "expected 7 values");
            }
            "status" => {
                self.follows_multiplier =
                    value.choice(&["variable", "fixed", "exempt"])? == "variable";
            }
            _ => {}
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

    fn end_edit(&mut self, _: &mut Library) -> Result<()> {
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

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        let multiplier = if self.follows_multiplier { study.load_multiplier } else { 1.0 };
        let kva = Complex::new(self.kw, self.kvar) * multiplier;
        Ok(Some(self.connection.drawing(kva, self.law(multiplier)?)))
    }
}
