//! `PVSystem`: a panel and its inverter, as an injection of power.

use super::model::{Connection, Model, kvar_per_kw};
use super::xy_curve::XyCurve;
use super::{Class, Edit, Element, Library, Study};
use crate::error::{Result, bail};
use crate::flow::{Curve, Law};
use crate::matrix::Complex;
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "pvsystem",
    "phases bus1 kv irradiance pmpp %pmpp temperature pf conn kvar kva %cutin %cutout effcurve \
     p-tcurve %r %x model vminpu vmaxpu balanced limitcurrent yearly daily duty tyearly tdaily \
     tduty class usermodel userdata debugtrace varfollowinverter dutystart wattpriority \
     pfpriority %pminnovars %pminkvarmax kvarmax kvarmaxabs kvdc kp pitol safevoltage safemode \
     dynamiceq dynout controlmode amplimit amplimitgain spectrum basefreq enabled like pctpmpp",
    |_| Box::new(PvSystem::default()),
);

#[derive(Clone, Copy, Debug)]
enum Reactive {
    PowerFactor(f64),
    Kvar(f64),
}

#[derive(Clone, Debug)]
struct PvSystem {
    connection: Connection,
    irradiance: f64,
    peak_kw: f64,
    percent_of_peak: f64,
    temperature: f64,
    temperature_curve: Option<XyCurve>,
    efficiency_curve: Option<XyCurve>,
    kva: f64,
    percent_cut_in: f64,
    percent_cut_out: f64,
    is_on: bool,
    reactive: Reactive,
    /// Generated and absorbed. By default, the inverter's rating.
    most_kvar: [Option<f64>; 2],
    vars_need_sun: bool,
    /// What to keep when the inverter is at its rating. By default, the reactive power.
    keeps_watts: bool,
    keeps_power_factor: bool,
    is_impedance: bool,
    vmin: f64,
    vmax: f64,
}

impl Default for PvSystem {
    fn default() -> Self {
        Self {
            connection: Connection::default(),
            irradiance: 1.0,
            peak_kw: 500.0,
            percent_of_peak: 100.0,
            temperature: 25.0,
            temperature_curve: None,
            efficiency_curve: None,
            kva: 500.0,
            percent_cut_in: 20.0,
            percent_cut_out: 20.0,
            is_on: true,
            reactive: Reactive::PowerFactor(1.0),
            most_kvar: [None; 2],
            vars_need_sun: false,
            keeps_watts: false,
            keeps_power_factor: false,
            is_impedance: false,
            vmin: 0.9,
            vmax: 1.1,
        }
    }
}

fn factor(curve: Option<&XyCurve>, x: f64) -> Result<f64> {
    curve.map_or(Ok(1.0), |curve| curve.at(x))
}

impl PvSystem {
    fn panel_kw(&self) -> Result<f64> {
        Ok(self.irradiance
            * self.peak_kw
            * factor(self.temperature_curve.as_ref(), self.temperature)?)
    }

    fn output_kva(&self) -> Result<Complex> {
        let panel = if self.is_on { self.panel_kw()? } else { 0.0 };
        let efficiency = factor(self.efficiency_curve.as_ref(), panel / self.kva)?;
        let mut kw = (panel * efficiency).min(self.peak_kw * self.percent_of_peak / 100.0);
        let wanted = match self.reactive {
            _ if self.vars_need_sun && !self.is_on => 0.0,
            Reactive::PowerFactor(power_factor) => kw * kvar_per_kw(power_factor),
            Reactive::Kvar(kvar) => kvar,
        };
        let [generated, absorbed] = self.most_kvar;
        let most = if wanted < 0.0 { absorbed.or(generated) } else { generated };
        let kvar = wanted.abs().min(most.unwrap_or(self.kva)).copysign(wanted);
        if self.keeps_power_factor && kvar != wanted {
            kw *= kvar / wanted;
        }

        let output = Complex::new(kw, kvar);
        let remainder = |used: f64| (self.kva * self.kva - used * used).max(0.0).sqrt();
        Ok(if output.norm() <= self.kva {
            output
        } else if self.keeps_power_factor {
            output * self.kva / output.norm()
        } else if self.keeps_watts {
            Complex::new(kw.min(self.kva), remainder(kw).copysign(kvar))
        } else {
            Complex::new(remainder(kvar), kvar.abs().min(self.kva).copysign(kvar))
        })
    }
}

impl Element for PvSystem {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        let curve = |library: &Library| library.get::<XyCurve>("xycurve", value).cloned().map(Some);
        match property {
            "bus1" => edit.connect(0, value)?,
            "phases" | "kv" | "conn" => self.connection.set(property, value)?,
            "irradiance" => self.irradiance = value.non_negative()?,
            "pmpp" => self.peak_kw = value.non_negative()?,
            "%pmpp" | "pctpmpp" => self.percent_of_peak = value.non_negative()?,
            "temperature" => self.temperature = value.number()?,
            "p-tcurve" => self.temperature_curve = curve(edit.library)?,
            "effcurve" => self.efficiency_curve = curve(edit.library)?,
            "kva" => self.kva = value.positive()?,
            "%cutin" => self.percent_cut_in = value.number()?,
            "%cutout" => self.percent_cut_out = value.number()?,
            "pf" => self.reactive = Reactive::PowerFactor(value.power_factor()?),
            "kvar" => self.reactive = Reactive::Kvar(value.number()?),
            "kvarmax" => self.most_kvar[0] = Some(value.number()?.abs()),
            "kvarmaxabs" => self.most_kvar[1] = Some(value.number()?.abs()),
            "varfollowinverter" => self.vars_need_sun = value.yes()?,
            "wattpriority" => self.keeps_watts = value.yes()?,
            "pfpriority" => self.keeps_power_factor = value.yes()?,
            "model" => self.is_impedance = value.count(2)? == 2,
            "vminpu" => self.vmin = value.non_negative()?,
            "vmaxpu" => self.vmax = value.positive()?,
            "balanced" | "limitcurrent" if value.yes()? => bail!("it is not supported"),
            "%pminnovars" | "%pminkvarmax" if value.number()? > 0.0 => bail!("it is not supported"),
            "controlmode" if value.choice(&["gfl", "gfm"])? == "gfm" => {
                bail!("a grid-forming inverter is not supported")
            }
            _ => {}
        }
        Ok(())
    }

    fn end_edit(&mut self, _: &mut Library) -> Result<()> {
        let threshold = if self.is_on { self.percent_cut_out } else { self.percent_cut_in };
        self.is_on = self.panel_kw()? >= self.kva * threshold / 100.0;
        Ok(())
    }

    fn model(&self, _: &Study) -> Result<Option<Model>> {
        let power = Curve::power_in_band(self.vmin, self.vmax);
        let law = Law::new([0.0, self.vmin, self.vmax], [power; 2]);
        let law = if self.is_impedance { Law::IMPEDANCE } else { law };
        Ok(Some(self.connection.drawing(-self.output_kva()?, law)))
    }
}
