//! What `PVSystem` and `Storage` share: an inverter with limits on its power.

use super::library::Link;
use super::model::{Connection, Model, Opening, kvar_per_kw};
use super::shape::Shapes;
use super::xy_curve::XyCurve;
use super::{Edit, Library, Study};
use crate::error::{Result, bail, ensure};
use crate::flow::{Curve, Law};
use crate::matrix::Complex;
use crate::script::Value;

#[derive(Clone, Copy, Debug)]
pub enum Reactive {
    PowerFactor(f64),
    Kvar(f64),
}

#[derive(Clone, Debug)]
pub struct Inverter {
    pub connection: Connection,
    pub kva: f64,
    pub shapes: Shapes,
    /// What its panel or battery offers, at the terminals. Negative when charging.
    pub kw: f64,
    /// A control's ceiling on that.
    pub kw_limit: f64,
    pub reactive: Reactive,
    pub is_on: bool,
    /// A battery at rest keeps its idling loss, whatever the priority.
    pub is_idle: bool,
    /// The shares of its rating at which it starts and stops, in percent.
    pub percent_cut_in: f64,
    pub percent_cut_out: f64,
    pub limits_current: bool,
    efficiency_curve: Option<Link<XyCurve>>,
    /// Generated and absorbed.
    kvar_limits: [Option<f64>; 2],
    /// The last `kva` that was stated. A battery's `kwrated` changes its rating, but not this.
    default_kvar_limit: f64,
    vars_need_power: bool,
    /// What to keep at its rating. By default, the reactive power.
    keeps_watts: bool,
    pub keeps_power_factor: bool,
    is_impedance: bool,
    vmin: f64,
    vmax: f64,
}

impl Inverter {
    pub fn become_copy(&mut self) -> Result<()> {
        ensure!(
            !matches!(self.reactive, Reactive::Kvar(kvar) if kvar != 0.0),
            "OpenDSS does not copy an inverter's `kvar`; state each property instead"
        );
        self.connection.become_copy(false);
        Ok(())
    }

    pub fn new(kva: f64, percent_cut_off: f64) -> Self {
        Self {
            connection: Connection::unstated(),
            kva,
            shapes: Shapes::default(),
            kw: 0.0,
            kw_limit: f64::INFINITY,
            reactive: Reactive::PowerFactor(1.0),
            is_on: true,
            is_idle: false,
            percent_cut_in: percent_cut_off,
            percent_cut_out: percent_cut_off,
            limits_current: false,
            efficiency_curve: None,
            kvar_limits: [None; 2],
            default_kvar_limit: kva,
            vars_need_power: false,
            keeps_watts: false,
            keeps_power_factor: false,
            is_impedance: false,
            vmin: 0.9,
            vmax: 1.1,
        }
    }

    pub fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "bus1" => edit.connect(0, value)?,
            "phases" | "kv" | "conn" => self.connection.set(property, value)?,
            "daily" | "yearly" => drop(self.shapes.set(property, value, edit)),
            "effcurve" => self.efficiency_curve = Some(edit.library.link("xycurve", value)?),
            "kva" => [self.kva, self.default_kvar_limit] = [value.positive()?; 2],
            "%cutin" => self.percent_cut_in = value.number()?,
            "%cutout" => self.percent_cut_out = value.number()?,
            "pf" => self.reactive = Reactive::PowerFactor(value.power_factor()?),
            "kvar" => self.reactive = Reactive::Kvar(value.number()?),
            "kvarmax" => self.kvar_limits[0] = Some(value.number()?.abs()),
            "kvarmaxabs" => self.kvar_limits[1] = Some(value.number()?.abs()),
            "varfollowinverter" => self.vars_need_power = value.yes()?,
            "wattpriority" => self.keeps_watts = value.yes()?,
            "pfpriority" => self.keeps_power_factor = value.yes()?,
            "model" => self.is_impedance = value.count(2)? == 2,
            "vminpu" => self.vmin = value.non_negative()?,
            "vmaxpu" => self.vmax = value.positive()?,
            "limitcurrent" => self.limits_current = value.yes()?,
            "balanced" if value.yes()? => bail!("it is not supported"),
            "%pminnovars" | "%pminkvarmax" if value.number()? > 0.0 => bail!("it is not supported"),
            "controlmode" if value.choice(&["gfl", "gfm"])? == "gfm" => {
                bail!("a grid-forming inverter is not supported")
            }
            _ => {}
        }
        Ok(())
    }

    pub fn refresh(&mut self, library: &Library) {
        self.shapes.refresh(library);
        self.efficiency_curve.iter_mut().for_each(|curve| curve.refresh(library));
    }

    /// With this much power on its direct-current side.
    pub fn efficiency(&self, dc_kw: f64) -> Result<f64> {
        self.efficiency_curve.as_ref().map_or(Ok(1.0), |curve| curve.at(dc_kw / self.kva))
    }

    /// The direct-current power that it must have to be on, as things stand.
    pub fn threshold_kw(&self) -> f64 {
        self.kva * if self.is_on { self.percent_cut_out } else { self.percent_cut_in } / 100.0
    }

    /// The most that it generates, and the most that it absorbs.
    pub fn kvar_limits(&self) -> [f64; 2] {
        let generated = self.kvar_limits[0].unwrap_or(self.default_kvar_limit);
        [generated, self.kvar_limits[1].unwrap_or(generated)]
    }

    /// The reactive power that its rating leaves beside `kw`, or the other way round.
    pub fn headroom(&self, kw: f64) -> f64 {
        (self.kva * self.kva - kw * kw).max(0.0).sqrt()
    }

    /// Generated at rated voltage.
    pub fn output_kva(&self) -> Complex {
        let mut kw = self.kw.min(self.kw_limit);
        let wanted = match self.reactive {
            _ if self.vars_need_power && !self.is_on => 0.0,
            Reactive::PowerFactor(power_factor) => kw * kvar_per_kw(power_factor),
            Reactive::Kvar(kvar) => kvar,
        };
        let [generated, absorbed] = self.kvar_limits();
        let kvar = wanted.max(-absorbed).min(generated);
        let keeps_power_factor = self.keeps_power_factor && !self.is_idle;
        if keeps_power_factor && kvar != wanted {
            kw *= kvar / wanted;
        }

        let output = Complex::new(kw, kvar);
        if output.norm_sqr() <= self.kva * self.kva {
            output
        } else if keeps_power_factor {
            output * self.kva / output.norm()
        } else if self.keeps_watts || self.is_idle {
            Complex::new(kw.abs().min(self.kva).copysign(kw), self.headroom(kw).copysign(kvar))
        } else {
            Complex::new(self.headroom(kvar).copysign(kw), kvar.abs().min(self.kva).copysign(kvar))
        }
    }

    /// With `holds_current`, it keeps its power above `vmaxpu` and its current below `vminpu`.
    pub fn model(&self, study: &Study, holds_current: bool) -> Result<Model> {
        self.connection.check_copy()?;
        ensure!(
            !(self.limits_current && self.connection.is_one_delta_branch()),
            "`limitcurrent` on a one-phase delta is not supported"
        );
        let share = self.connection.impedance_share();
        let law = if self.is_impedance || study.loads_are_admittances {
            Law::new([0.0; 3], [Curve::constant(share); 2])
        } else if holds_current {
            Law::current_limited(self.vmin)
        } else {
            let power = Curve::power_in_band(self.vmin, self.vmax).with_impedance_share(share);
            Law::new([0.0, self.vmin, self.vmax], [power; 2])
        };
        let model = self.connection.drawing(-self.output_kva(), law);
        Ok(Model { opening: Opening::WholeTerminal, ..model })
    }
}
