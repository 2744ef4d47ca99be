//! `Generator`: an injection of power, which may hold its voltage.

use super::model::{Connection, Model, SQRT_3, VoltageTarget, kvar_per_kw, power_factor_of};
use super::passed_over::refuse_actual_shape;
use super::{Class, Edit, Element, Study};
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
struct Generator {
    connection: Connection,
    kw: f64,
    kvar: f64,
    power_factor: f64,
    model: usize,
    vmin: f64,
    vmax: f64,
    target_pu: f64,
    kvar_range: [f64; 2],
    follows_multiplier: bool,
}

impl Default for Generator {
    fn default() -> Self {
        Self {
            connection: Connection::default(),
            kw: 1000.0,
            kvar: 60.0,
            power_factor: 0.88,
            model: 1,
            vmin: 0.9,
            vmax: 1.1,
            target_pu: 1.0,
            kvar_range: [-120.0, 120.0],
            follows_multiplier: true,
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
            "status" => {
                self.follows_multiplier = value.choice(&["variable", "fixed"])? == "variable"
            }
            "yearly" | "daily" | "duty" => refuse_actual_shape(value, edit.library)?,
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

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        let multiplier = if self.follows_multiplier { study.generation_multiplier } else { 1.0 };
        let (power, limits) =
            (Curve::power_in_band(self.vmin, self.vmax), [0.0, self.vmin, self.vmax]);
        let impedance = Curve::constant(1.0);
        let mut kva = Complex::new(self.kw, self.kvar) * multiplier;
        let law = match self.model {
            1 => Law::new(limits, [power; 2]),
            2 => Law::IMPEDANCE,
            3 => Law::unlimited_power(),
            4 | 5 => {
                kva.im = self.kvar;
                let normal = if self.model == 4 { power.normal } else { impedance.normal };
                Law::new(limits, [power, Curve { normal, ..impedance }])
            }
            _ => Law::current_limited(self.vmin),
        };
        let mut model = self.connection.drawing(-kva, law);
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
