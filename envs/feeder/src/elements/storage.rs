//! `Storage`: a battery behind an inverter, and the rules that dispatch it.

use super::inverter::Inverter;
use super::model::Model;
use super::{Class, Edit, Element, Library, Study};
use crate::error::{Result, ensure};
use crate::matrix::Complex;
use crate::script::Value;

pub const CLASS: Class = Class::wired(
    "storage",
    "phases bus1 kv conn kw kvar pf kva %cutin %cutout effcurve varfollowinverter kvarmax \
     kvarmaxabs wattpriority pfpriority %pminnovars %pminkvarmax kwrated %kwrated kwhrated \
     kwhstored %stored %reserve state %discharge %charge %effcharge %effdischarge %idlingkw \
     %idlingkvar %r %x model vminpu vmaxpu balanced limitcurrent yearly daily duty dispmode \
     dischargetrigger chargetrigger timechargetrig class dynadll dynadata usermodel userdata \
     debugtrace kvdc kp pitol safevoltage safemode dynamiceq dynout controlmode amplimit \
     amplimitgain spectrum basefreq enabled like",
    |_| Box::new(Storage::default()),
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Charging,
    Idling,
    Discharging,
}

#[derive(Clone, Debug)]
pub struct Storage {
    pub inverter: Inverter,
    pub rated_kw: f64,
    pub rated_kwh: f64,
    pub kwh: f64,
    /// Whether the script says how much it holds.
    pub has_own_kwh: bool,
    has_own_kva: bool,
    reserve_kwh: f64,
    percent_reserve: f64,
    state: State,
    /// Of `rated_kw`: when charging, when discharging, at most, and lost all the time.
    percent_charge: f64,
    percent_discharge: f64,
    percent_limit: f64,
    percent_idling: f64,
    charge_efficiency: f64,
    discharge_efficiency: f64,
    dispatch_mode: &'static str,
    /// Levels of its shape. Zero means none.
    charge_trigger: f64,
    discharge_trigger: f64,
    charge_hour: f64,
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            inverter: Inverter::new(25.0, 0.0),
            rated_kw: 25.0,
            rated_kwh: 50.0,
            kwh: 50.0,
            has_own_kwh: false,
            has_own_kva: false,
            // As in OpenDSS, the reserve holds once `kwhrated` or `%reserve` is stated.
            reserve_kwh: 0.0,
            percent_reserve: 20.0,
            state: State::Idling,
            percent_charge: 100.0,
            percent_discharge: 100.0,
            percent_limit: 100.0,
            percent_idling: 1.0,
            charge_efficiency: 0.9,
            discharge_efficiency: 0.9,
            dispatch_mode: "default",
            charge_trigger: 0.0,
            discharge_trigger: 0.0,
            charge_hour: 2.0,
        }
    }
}

impl Storage {
    fn idling_kw(&self) -> f64 {
        self.percent_idling * self.rated_kw / 100.0
    }

    fn set_kw(&mut self, kw: f64) {
        let percent = 100.0 * kw.abs() / self.rated_kw;
        if kw > 0.0 {
            (self.state, self.percent_discharge) = (State::Discharging, percent);
        } else if kw < 0.0 {
            (self.state, self.percent_charge) = (State::Charging, percent);
        } else {
            self.state = State::Idling;
        }
    }

    /// Takes over from its own rules, with no more power than its energy allows for `hours`.
    pub fn command(&mut self, kw: f64, hours: f64) {
        let (spare, room) = (self.kwh - self.reserve_kwh, self.rated_kwh - self.kwh);
        let most_out = spare * self.discharge_efficiency / hours - self.idling_kw();
        let most_in = room / self.charge_efficiency / hours + self.idling_kw();
        self.dispatch_mode = "external";
        self.set_kw(kw.min(most_out.max(0.0)).max(-most_in.max(0.0)));
    }

    fn has_triggers(&self) -> bool {
        self.charge_trigger != 0.0 || self.discharge_trigger != 0.0
    }

    /// The state that its triggers ask for when its shape is at `level`.
    fn triggered(&self, level: f64, study: &Study) -> State {
        let [charge, discharge] =
            [self.charge_trigger, self.discharge_trigger].map(|t| Some(t).filter(|&t| t != 0.0));
        let (has_room, has_spare) = (self.kwh < self.rated_kwh, self.kwh > self.reserve_kwh);
        let carries_on = match self.state {
            State::Charging => charge.is_none_or(|trigger| level <= trigger && has_room),
            State::Discharging => discharge.is_none_or(|trigger| level >= trigger && has_spare),
            State::Idling => false,
        };
        let is_charge_hour = self.charge_hour > 0.0
            && (study.hour() % 24.0 - self.charge_hour).abs() < study.step_seconds / 3600.0;
        if carries_on {
            self.state
        } else if is_charge_hour {
            State::Charging
        } else if has_spare && discharge.is_some_and(|trigger| level > trigger) {
            State::Discharging
        } else if has_room && charge.is_some_and(|trigger| level < trigger) {
            State::Charging
        } else {
            State::Idling
        }
    }

    /// Changes its energy after `hours` with `terminal_kw` flowing in or out.
    pub fn store(&mut self, terminal_kw: f64, hours: f64) -> Result<()> {
        (self.kwh, self.state) = self.after(terminal_kw, hours)?;
        Ok(())
    }

    /// The energy that [`store`](Self::store) would leave.
    pub fn kwh_after(&self, terminal_kw: f64, hours: f64) -> Result<f64> {
        Ok(self.after(terminal_kw, hours)?.0)
    }

    fn after(&self, terminal_kw: f64, hours: f64) -> Result<(f64, State)> {
        const REFINEMENTS: usize = 50;
        if self.state == State::Idling {
            return Ok((self.kwh, self.state));
        }
        let is_charging = self.state == State::Charging;
        // The inverter's efficiency depends on the power that is sought.
        let mut dc_kw = terminal_kw.abs();
        for _ in 0..REFINEMENTS {
            let efficiency = self.inverter.efficiency(dc_kw)?;
            let refined =
                terminal_kw.abs() * if is_charging { efficiency } else { 1.0 / efficiency };
            if std::mem::replace(&mut dc_kw, refined) == refined {
                break;
            }
        }
        let gain_kw = if is_charging { dc_kw } else { -dc_kw } - self.idling_kw();
        let (kwh, limit) = if gain_kw >= 0.0 {
            (self.kwh + gain_kw * self.charge_efficiency * hours, self.rated_kwh)
        } else {
            (self.kwh + gain_kw / self.discharge_efficiency * hours, self.reserve_kwh)
        };
        ensure!(kwh.is_finite(), "its efficiency is zero or out of range");
        let is_past_limit = if gain_kw >= 0.0 { kwh > limit } else { kwh < limit };
        Ok(if is_past_limit { (limit, State::Idling) } else { (kwh, self.state) })
    }
}

impl Element for Storage {
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()> {
        match property {
            "kw" => self.set_kw(value.number()?),
            "kwrated" => self.rated_kw = value.positive()?,
            "%kwrated" => self.percent_limit = value.non_negative()?,
            "kwhrated" => [self.rated_kwh, self.kwh] = [value.non_negative()?; 2],
            "kwhstored" => self.kwh = value.number()?,
            "%stored" => self.kwh = value.number()? * 0.01 * self.rated_kwh,
            "%reserve" => self.percent_reserve = value.number()?,
            "%discharge" => self.percent_discharge = value.non_negative()?,
            "%charge" => self.percent_charge = value.non_negative()?,
            "%effcharge" => self.charge_efficiency = value.positive()? * 0.01,
            "%effdischarge" => self.discharge_efficiency = value.positive()? * 0.01,
            "%idlingkw" => self.percent_idling = value.non_negative()?,
            "dischargetrigger" => self.discharge_trigger = value.number()?,
            "chargetrigger" => self.charge_trigger = value.number()?,
            "timechargetrig" => self.charge_hour = value.number()?,
            "state" => {
                self.state = match value.initial_choice(&["charging", "discharging", "idling"])? {
                    "charging" => State::Charging,
                    "discharging" => State::Discharging,
                    _ => State::Idling,
                };
            }
            "dispmode" => {
                let modes = ["default", "external", "follow", "loadlevel", "price"];
                self.dispatch_mode = value.initial_choice(&modes)?;
            }
            _ => self.inverter.set(property, value, edit)?,
        }
        match property {
            "kva" => self.has_own_kva = true,
            "kwhstored" | "%stored" => self.has_own_kwh = true,
            "kwrated" if !self.has_own_kva => self.inverter.kva = self.rated_kw,
            "kwhrated" | "%reserve" => {
                self.reserve_kwh = self.rated_kwh * self.percent_reserve * 0.01;
            }
            _ => {}
        }
        Ok(())
    }

    fn end_edit(&mut self, edit: &mut Edit) -> Result<()> {
        self.dispatch(edit.study)
    }

    fn prepare(&mut self, library: &Library, _: &mut Study) {
        self.inverter.refresh(library);
    }

    fn dispatch(&mut self, study: &Study) -> Result<()> {
        let follows = self.dispatch_mode == "follow";
        let level = self.inverter.shapes.at_repeating(study)?.map_or(1.0, |level| level.value.re);
        if study.mode.follows_shapes() {
            self.state = match self.dispatch_mode {
                "follow" if level > 0.0 => State::Discharging,
                "follow" if level < 0.0 => State::Charging,
                "follow" => State::Idling,
                "default" if self.has_triggers() => self.triggered(level, study),
                _ => self.state,
            };
        }
        let (mut kw, can_run) = match self.state {
            State::Charging => (-self.percent_charge, self.kwh < self.rated_kwh),
            State::Discharging => (self.percent_discharge, self.kwh > self.reserve_kwh),
            State::Idling => (0.0, false),
        };
        kw = if follows { self.rated_kw * level } else { self.rated_kw * kw / 100.0 };
        let idling_kw = self.idling_kw() / self.inverter.efficiency(self.idling_kw())?;
        let most_kw = self.rated_kw * self.percent_limit / 100.0;

        let inverter = &mut self.inverter;
        let threshold = inverter.threshold_kw();
        let efficiency = inverter.efficiency(threshold)?;
        let gives = can_run && self.state == State::Discharging;
        let threshold = if gives { threshold * efficiency } else { threshold / efficiency };
        inverter.is_on = if can_run { kw.abs() } else { idling_kw } >= threshold;
        inverter.is_idle = !(can_run && inverter.is_on);
        if inverter.is_idle {
            (self.state, inverter.kw) = (State::Idling, -idling_kw);
        } else {
            inverter.kw = kw.max(-most_kw).min(most_kw);
        }
        Ok(())
    }

    fn demand_kva(&self, _: &Study) -> Result<Complex> {
        Ok(-self.inverter.output_kva())
    }

    fn become_copy(&mut self, _: &Study) -> Result<()> {
        self.inverter.become_copy()
    }

    fn model(&self, study: &Study) -> Result<Option<Model>> {
        let mode = self.dispatch_mode;
        ensure!(
            !(matches!(mode, "loadlevel" | "price") && self.has_triggers()),
            "`dispmode={mode}` is not supported"
        );
        ensure!(!study.loads_are_admittances, "it is not supported with `LoadModel=admittance`");
        // Unlike a PV system, it stays an impedance outside its band, whatever `limitcurrent` says.
        self.inverter.model(study, false).map(Some)
    }
}
