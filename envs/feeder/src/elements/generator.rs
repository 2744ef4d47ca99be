//! `Generator`: an injection of power, which may hold its voltage.

use super::model::{
    Connection, Model, Opening, SQRT_3, VoltageTarget, kvar_per_kw, power_factor_of,
};
use super::shape::Shapes;
use super::{Class, Edit, Element, Library, Study};
use crate::error::{Result, bail, ensure};
use crate::flow::{Curve, Law};
use crate::matrix::Complex;
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "generator",
    "phases bus1 kv kw pf kvar model vminpu vmaxpu yearly daily duty dispmode dispvalue conn \
     status class vpu maxkvar minkvar pvfactor forceon kva mva xd xdp xdpp h d usermodel userdata \
     shaftmodel shaftdata dutystart debugtrace balanced xrdp usefuel fuelkwh %fuel %reserve \
     refuel dynamiceq dynout spectrum basefreq enabled like",
    |_| Box::new(Generator::default()),
);

#[derive(Clone, Debug)]
pub struct Generator {
    connection: Connection,
    kw: f64,
    kvar: f64,
    power_factor: f64,
    model: usize,
    vmin: f64,
    vmax: f64,
    target_pu: f64,
    kvar_range: [f64; 2],
    is_variable: bool,
    pub shapes: Shapes,
}

impl Default for Generator {
    fn default() -> Self {
        Self {
            connection: Connection::unstated(),
            kw: 1000.0,
            kvar: 60.0,
            power_factor: 0.88,
            model: 1,
            vmin: 0.9,
            vmax: 1.1,
            target_pu: 1.0,
            kvar_range: [-120.0, 120.0],
            is_variable: true,
            shapes: Shapes::default(),
        }
    }
}

impl Element for Generator {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "bus1" => edit.connect(0, value)?,
            "phases" | "kv" | "conn" => self.connection.set(property, value)?,
            "kw" => self.kw = value.number()?,
            "pf" => self.power_factor = value.power_factor()?,
            "kvar" => {
                self.kvar = value.number()?;
                self.power_factor = power_factor_of(self.kw, self.kvar).unwrap_or(1.0);
            }
            "model" => {
                self.model = value.count(7)?;
                ensure!(self.model != 6, "a user's model is not supported");
            }
            "vminpu" => self.vmin = value.non_negative()?,
            "vmaxpu" => self.vmax = value.positive()?,
            "vpu" => self.target_pu = value.positive()?,
            "minkvar" => self.kvar_range[0] = value.number()?,
            "maxkvar" => self.kvar_range[1] = value.number()?,
            "status" => self.is_variable = value.choice(&["variable", "fixed"])? == "variable",
            "yearly" | "daily" | "duty" => {
                let shape = self.shapes.set(property, value, edit);
                if let Some(peak) = shape.map_or(Ok(None), |shape| shape.actual_peak())? {
                    (self.kw, self.kvar) = (peak.re, peak.im);
                }
            }
            "dispvalue" if value.number()? > 0.0 => bail!("dispatch is not supported"),
            "balanced" | "usefuel" if value.yes()? => bail!("it is not supported"),
            _ => {}
        }
        if matches!(property, "kw" | "pf") && self.power_factor != 0.0 {
            self.kvar = self.kw * kvar_per_kw(self.power_factor);
        }
        if matches!(property, "kw" | "pf" | "kvar") {
            self.kvar_range = [-2.0 * self.kvar, 2.0 * self.kvar];
        }
        Ok(())
    }

    fn prepare(&mut self, library: &Library, _: &mut Study) {
        self.shapes.refresh(library);
    }

    fn demand_kva(&self, study: &Study) -> Result<Complex> {
        let mut kva = Complex::new(self.kw, self.kvar);
        if self.is_variable {
            kva *= study.generation_multiplier;
            match self.shapes.at(study)?.map(|reading| (reading.value, reading.is_actual)) {
                Some((actual, true)) => kva = actual,
                Some((factor, false)) => kva = Complex::new(kva.re * factor.re, kva.im * factor.im),
                None => {}
            }
        }
        if matches!(self.model, 4 | 5) && !study.loads_are_admittances {
            kva.im = self.kvar;
        }
        Ok(-kva)
    }

    fn become_copy(&mut self, _: &Study) -> Result<()> {
        self.connection.become_copy(false);
        Ok(())
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        self.connection.check_copy()?;
        let share = self.connection.impedance_share();
        let power = Curve::power_in_band(self.vmin, self.vmax).with_impedance_share(share);
        let (impedance, limits) = (Curve::constant(share), [0.0, self.vmin, self.vmax]);
        let law = match self.model {
            3 if study.loads_are_admittances => {
                bail!("model 3 is not supported with `LoadModel=admittance`")
            }
            model if model == 2 || study.loads_are_admittances => {
                Law::new([0.0; 3], [impedance; 2])
            }
            1 => Law::new(limits, [power; 2]),
            3 => Law::unlimited_power(),
            4 => Law::new(limits, [power, Curve { normal: power.normal, ..impedance }]),
            5 => Law::new(limits, [power, impedance]),
            _ => {
                // In OpenDSS, its reactive power changes sign once its current is limited.
                let mut law = Law::current_limited(self.vmin);
                law.curves[1].low = law.curves[1].low.map(|coefficient| -coefficient);
                law
            }
        };
        let mut model = self.connection.drawing(self.demand_kva(study)?, law);
        model.opening = Opening::Never;
        if self.model == 3 {
            let [least, most] = self.kvar_range;
            ensure!(least <= most, "`minkvar` is above `maxkvar`");
            let phases = self.connection.phases;
            let volts = 1e3 * self.connection.kv / if phases > 1 { SQRT_3 } else { 1.0 };
            let var_range = self.kvar_range.map(|kvar| 1e3 * kvar / phases as f64);
            model.target = Some(VoltageTarget { volts: volts * self.target_pu, var_range });
        }
        Ok(Some(model))
    }
}
