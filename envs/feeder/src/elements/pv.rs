//! `PVSystem`: a panel behind an inverter.

use super::inverter::Inverter;
use super::library::Link;
use super::model::Model;
use super::shape::Shapes;
use super::xy_curve::XyCurve;
use super::{Class, Edit, Element, Library, Study};
use crate::error::Result;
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

#[derive(Clone, Debug)]
pub struct PvSystem {
    pub inverter: Inverter,
    pub peak_kw: f64,
    pub percent_of_peak: f64,
    /// What the sun gives at the terminals, before any limit.
    pub available_kw: f64,
    irradiance: f64,
    temperature: f64,
    temperatures: Shapes,
    temperature_curve: Option<Link<XyCurve>>,
}

impl Default for PvSystem {
    fn default() -> Self {
        Self {
            inverter: Inverter::new(500.0, 20.0),
            peak_kw: 500.0,
            percent_of_peak: 100.0,
            available_kw: 0.0,
            irradiance: 1.0,
            temperature: 25.0,
            temperatures: Shapes::default(),
            temperature_curve: None,
        }
    }
}

impl PvSystem {
    fn panel_kw(&self, study: &Study) -> Result<f64> {
        let sun = self.inverter.shapes.at_repeating(study)?.map_or(1.0, |sun| sun.value.re);
        let temperature = self.temperatures.at_repeating(study)?;
        let temperature = temperature.map_or(self.temperature, |reading| reading.value.re);
        let derating = self.temperature_curve.as_ref().map_or(Ok(1.0), |c| c.at(temperature))?;
        Ok(self.irradiance * study.sunlight * sun * self.peak_kw * derating)
    }
}

impl Element for PvSystem {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "irradiance" => self.irradiance = value.non_negative()?,
            "pmpp" => self.peak_kw = value.non_negative()?,
            "%pmpp" | "pctpmpp" => self.percent_of_peak = value.non_negative()?,
            "temperature" => self.temperature = value.number()?,
            "tdaily" | "tyearly" => drop(self.temperatures.set(property, value, edit)),
            "p-tcurve" => self.temperature_curve = Some(edit.library.link("xycurve", value)?),
            _ => self.inverter.set(property, value, edit)?,
        }
        Ok(())
    }

    fn end_edit(&mut self, edit: &mut Edit) -> Result<()> {
        self.dispatch(edit.study)
    }

    fn prepare(&mut self, library: &Library, _: &mut Study) {
        self.inverter.refresh(library);
        self.temperatures.refresh(library);
        self.temperature_curve.iter_mut().for_each(|curve| curve.refresh(library));
    }

    fn dispatch(&mut self, study: &Study) -> Result<()> {
        let (panel_kw, inverter) = (self.panel_kw(study)?, &mut self.inverter);
        inverter.is_on = panel_kw >= inverter.threshold_kw();
        self.available_kw =
            if inverter.is_on { panel_kw * inverter.efficiency(panel_kw)? } else { 0.0 };
        inverter.kw = self.available_kw.min(self.peak_kw * self.percent_of_peak / 100.0);
        inverter.kw_limit = f64::INFINITY;
        Ok(())
    }

    fn demand_kva(&self, _: &Study) -> Result<Complex> {
        Ok(-self.inverter.output_kva())
    }

    fn become_copy(&mut self, _: &Study) -> Result<()> {
        self.inverter.become_copy()
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        self.inverter.model(study, self.inverter.limits_current).map(Some)
    }
}
